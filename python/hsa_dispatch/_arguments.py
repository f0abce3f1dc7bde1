"""The arguments that the native module does not read itself: records, vectors and foreign tensors."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from . import _array, _dlpack, _module, _native, _stream
from ._layout import as_dtype

CTYPES_VALUES = (ctypes.Structure, ctypes.Union, ctypes.Array, ctypes._SimpleCData)


def convert(launcher: object, kernel: _module.Kernel, index: int, value: Any) -> object:
    """`value` as an array, a number, a pointer or bytes. `launcher` is what it is passed to."""
    parameter = kernel.parameters[index] if kernel.parameters else None
    kind = parameter.kind if parameter else None
    if isinstance(value, ctypes.c_void_p):
        value = _native.Pointer(value.value or 0)
        if kind in ("pointer", None):
            return value
    if kind in ("pointer", None) and (tensor := _foreign_tensor(value)) is not None:
        stream = launcher if isinstance(launcher, _stream.Stream) else kernel.gpu.default_stream
        return _dlpack.from_dlpack(tensor, stream=stream)
    if kind in ("value", None):
        try:
            converted = _by_value(parameter, value)
        except (TypeError, ValueError, OverflowError) as cause:
            raise kernel._refusal(index, f"does not fit: {cause}", None) from None
        if converted is not None:
            return converted
    raise kernel._refusal(index, *_explanation(parameter, value))


def _foreign_tensor(value: Any) -> Any:
    if hasattr(value, "data_ptr") and not hasattr(value, "__dlpack__"):
        # What `triton.reinterpret` wraps.
        value = getattr(value, "base", None)
    is_foreign = hasattr(value, "__dlpack_device__") and not isinstance(value, _array.Array)
    return value if is_foreign and value.__dlpack_device__()[0] != _dlpack.CPU else None


def _by_value(parameter: _module.Parameter | None, value: Any) -> bytes | bool | float | None:
    dtype = as_dtype(parameter.dtype) if parameter and parameter.dtype else None
    if isinstance(value, (*CTYPES_VALUES, bytearray, memoryview)):
        return bytes(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.generic) and parameter:
        if isinstance(value, np.bool_ | np.integer | np.floating):
            return value.item()
        # One of ml_dtypes, which keeps its bits where nothing says that they mean something else.
        if value.dtype.kind not in "cSUO" and not isinstance(value, np.void):
            is_kept = dtype is None and value.itemsize == parameter.size
            return value.tobytes() if is_kept else float(value)  # type: ignore[arg-type]
    if isinstance(value, complex | np.complexfloating) and parameter and parameter.size in (8, 16):
        return np.array(value, f"c{parameter.size}").tobytes()
    if isinstance(value, tuple | list | np.ndarray) and parameter and dtype:
        return _vector(np.asarray(value), dtype, parameter.size // dtype.itemsize)
    if isinstance(value, np.generic | np.ndarray):
        return value.astype(as_dtype(value.dtype.newbyteorder("="))).tobytes()
    return None


def _vector(values: np.ndarray, dtype: np.dtype[Any], lanes: int) -> bytes:
    # OpenCL pads a vector of three to four.
    if values.shape != (lanes,) and (values.shape, lanes) != ((3,), 4):
        raise ValueError(f"it has the shape {values.shape}, but the parameter is {lanes} {dtype}")
    if values.dtype.kind not in ("biu" if dtype.kind in "biu" else "biuf"):
        raise TypeError(f"{values.dtype} is not {dtype}")
    with np.errstate(over="ignore"):
        vector = values.astype(dtype)
    is_same = vector == values if dtype.kind in "biu" else np.isinf(vector) == np.isinf(values)
    if not is_same.all():
        raise OverflowError(f"{values} are not all {dtype}")
    return vector.tobytes().ljust(lanes * dtype.itemsize, b"\0")


def _explanation(parameter: _module.Parameter | None, value: Any) -> tuple[str, str | None]:
    given = "None" if value is None else f"of type {type(value).__name__}"
    if parameter is None:
        fix = "pass NumPy's sized numbers, such as `np.int32(7)`"
        return f"is {given}, and the file has no metadata to give its size", fix
    if parameter.kind == "local":
        return f"must be a size of local memory, but is {given}", None
    if parameter.kind == "value":
        return f"must be a value of {parameter.size} bytes, but is {given}", None
    if hasattr(value, "__dlpack__") or isinstance(value, list):
        return "is in the host's own memory", "copy it with `gpu.array`"
    is_address = type(value) is int and value >> 32 != 0
    return f"must be an array, but is {given}", "wrap it in `hsa.Pointer`" if is_address else None
