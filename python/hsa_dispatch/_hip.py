"""HIP's devices and streams, if the process has loaded HIP. It is never loaded from here."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import operator
import os
from collections.abc import Iterator
from typing import Any

from . import _gpu, _native
from ._errors import HsaError, InvalidInputError, UnsupportedError


def is_loaded() -> bool:
    return _native.is_hip_loaded()


@functools.cache
def _library() -> ctypes.CDLL:
    """By its file, as Python loads HIP privately and wheels rename it."""
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            path = line.rstrip(b"\n").split(maxsplit=5)[-1]
            if os.path.basename(path).startswith(b"libamdhip64"):
                return ctypes.CDLL(os.fsdecode(path), os.RTLD_NOLOAD | os.RTLD_LAZY)
    raise UnsupportedError("this process has not loaded HIP (libamdhip64)")


def call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise HsaError(f"{name} failed with HIP's error {status}")


@functools.cache
def _ordinals() -> dict[str, int]:
    """HIP's devices by their PCI bus and slot. `HIP_VISIBLE_DEVICES` filters and reorders them."""
    count, address = ctypes.c_int(), ctypes.create_string_buffer(64)
    _library().hipGetDeviceCount(ctypes.byref(count))
    found = {}
    for ordinal in range(count.value):
        call("hipDeviceGetPCIBusId", address, len(address), ordinal)
        found[address.value.decode().lower()] = ordinal
    return found


def ordinal(gpu: _gpu.Gpu) -> int | None:
    """What HIP calls `gpu`, unless it is not loaded or does not see that GPU."""
    return _ordinals().get(gpu.properties.pci_address or "") if is_loaded() else None


def gpu_with(hip_ordinal: int) -> _gpu.Gpu:
    found = [gpu for gpu in _gpu.gpus() if ordinal(gpu) == hip_ordinal]
    return found[0] if found else _gpu.gpu(hip_ordinal)


@contextlib.contextmanager
def current_device(gpu: _gpu.Gpu) -> Iterator[None]:
    """HIP's default stream is that of the thread's current device."""
    wanted, before = ordinal(gpu), ctypes.c_int()
    if wanted is not None:
        call("hipGetDevice", ctypes.byref(before))
    if wanted in (None, before.value):
        yield
        return
    call("hipSetDevice", wanted)
    try:
        yield
    finally:
        call("hipSetDevice", before)


def cross(
    stream: _native.Stream, hip_stream: Any, uses: list[tuple[_native.Memory, bool]], to_hip: bool
) -> None:
    """Each of `uses` is an array, and whether HIP writes it."""
    with current_device(_gpu.gpu_at(stream._gpu)):
        _native.cross(stream, _handle_of(hip_stream), uses, to_hip)


def _handle_of(stream: Any) -> int:
    """The `hipStream_t` of PyTorch's or CuPy's stream, of a number or pointer, or 0 for `None`."""
    if isinstance(stream, ctypes.c_void_p):
        stream = stream.value
    for name in ("cuda_stream", "ptr"):
        stream = getattr(stream, name, stream)
    handle = 0 if stream is None else operator.index(stream)
    # 1 and 2 are HIP's legacy and per-thread streams. Nothing else is in the first page.
    if not (0 <= handle <= 2 or 4096 <= handle < 2**64):
        raise InvalidInputError(f"{handle} is not a hipStream_t")
    return handle
