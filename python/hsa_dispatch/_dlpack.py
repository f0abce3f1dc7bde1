"""DLPack in both directions, with its rules for streams.

The protocol speaks of HIP's streams, and ours are not. An import therefore has the producer order
HIP's default stream, which ours then waits for. Without HIP in the process, the host waits.
"""

from __future__ import annotations

from typing import Any

from . import _array, _hip, _lending, _native, _stream
from ._errors import InvalidInputError, UnsupportedError
from ._layout import Layout, as_dtype

CPU, ROCM, ROCM_HOST = 1, 10, 11
NO_ORDERING = -1

# DLPack's code and bits for each dtype. The 8-bit floats have the codes from 7 on.
MINIFLOATS = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
CODES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    **{f"complex{bits}": (5, bits) for bits in (64, 128)},
    "bool": (6, 8),
    **{f"float8_{name}": (code, 8) for code, name in enumerate(MINIFLOATS, 7)},
}
NAMES = {code: name for name, code in CODES.items()}


def from_dlpack(tensor: Any, /, *, stream: _stream.Stream | None = None) -> _array.Array:
    """An array on the memory of another framework's tensor, which it keeps alive. Nothing is copied.

    Work on the array follows what the framework had queued, through a packet on `stream` or the
    GPU's default one. To order later work, use `Stream.wait_for_hip` and `Stream.hand_to_hip`.
    """
    if isinstance(tensor, _array.Array):
        return tensor
    if not hasattr(tensor, "__dlpack_device__"):
        raise TypeError(f"{type(tensor).__name__} does not support DLPack")
    kind, ordinal = tensor.__dlpack_device__()
    if kind not in (ROCM, ROCM_HOST):
        raise UnsupportedError(
            f"the tensor is on DLPack's device type {int(kind)}, which is no AMD GPU's memory; "
            "copy it with `gpu.array`"
        )
    gpu = stream.gpu if stream and kind == ROCM_HOST else _hip.gpu_with(ordinal)
    with _hip.current_device(gpu):
        try:
            capsule = tensor.__dlpack__(stream=None, max_version=(1, 1))
        except TypeError:
            capsule = tensor.__dlpack__(stream=None)
    memory, shape, strides, code = _native.from_capsule(capsule, gpu.index)
    if code not in NAMES:
        raise UnsupportedError(f"no dtype has DLPack's code {code[0]} and {code[1]} bits")
    dtype = as_dtype(NAMES[code])
    in_bytes = tuple(stride * dtype.itemsize for stride in strides)
    layout = Layout(tuple(shape), in_bytes, dtype.itemsize, memory._origin)
    array = _array.Array(memory, layout, dtype)
    if _hip.ordinal(array.gpu) is not None:
        if stream is None or stream.gpu is not array.gpu:
            stream = array.gpu.default_stream
        # Its producer may still be writing it, even if we may not.
        _hip.cross(stream, None, [(array, True)], to_hip=False)
    return array


def device_of(array: _array.Array) -> tuple[int, int]:
    if array.is_host:
        return ROCM_HOST, 0
    ordinal = _hip.ordinal(array.gpu)
    return ROCM, array.gpu.index if ordinal is None else ordinal


def export(
    array: _array.Array,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    device, is_versioned = device_of(array), max_version is not None and max_version[0] >= 1
    if dl_device is not None and tuple(dl_device) != device:
        if tuple(dl_device) != (CPU, 0) or (copy is False and not array.is_host):
            raise BufferError(f"an array on {device} cannot be lent to the device {dl_device}")
        if not array.is_host:
            return array.numpy().__dlpack__(max_version=max_version)
        device = CPU, 0
    if stream in (1, 2):
        raise InvalidInputError(f"DLPack has no stream {stream} on ROCm")
    if (code := CODES.get(_array.name_of(array.dtype))) is None:
        raise BufferError(f"DLPack has no dtype {array.dtype}")
    if copy:
        array = array.copy()
    if array.is_readonly and not is_versioned:
        raise BufferError("a read-only array needs a consumer that knows DLPack 1")
    try:
        layout = list(array.shape), list(array.stride())
    except InvalidInputError as cause:
        raise BufferError(cause) from None

    if stream != NO_ORDERING or copy:
        is_for_host = stream == NO_ORDERING or (stream is None and array.is_host)
        if is_for_host or _hip.ordinal(array.gpu) is None:
            array._wait()
        else:
            array.gpu.default_stream.hand_to_hip(stream, array)
    array._note_export()
    address = _lending.address_for_hip(array)
    return _native.to_capsule(array, address, layout, code, device, is_versioned, bool(copy))
