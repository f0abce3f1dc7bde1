"""Lending our memory to HIP, and getting it back.

HIP's kernels take any address. But for its copies, memory that it did not allocate is the host's
to read, which crashes where the host cannot reach the GPU's memory: without a large BAR, as on the
virtual GPU. There HIP gets a mapping of its own, through a dma-buf.
"""

from __future__ import annotations

import ctypes
import os
import threading
import warnings
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import NamedTuple

from . import _gpu, _hip, _native
from ._errors import HsaError

OPAQUE_FD = 1
# `hsa_amd_pointer_type_t` for a mapping of a dma-buf.
GRAPHICS = 3


class Mapping(NamedTuple):
    external: c_void_p
    """HIP's `hipExternalMemory_t`."""
    base: c_void_p
    offset: int
    """Where the buffer is, as the runtime cuts small ones from one block."""


# By the address of the buffer.
_MAPPINGS: dict[int, Mapping] = {}
_MAPPING = threading.RLock()


def address_for_hip(memory: _native.Memory) -> int:
    """The address under which HIP can also copy it."""
    gpu, (start, size, is_ours) = _gpu.gpu_at(memory._gpu), memory._buffer
    if not is_ours or not size or memory.is_host or _hip.ordinal(gpu) is None:
        return memory.address
    runtime = ctypes.CDLL(str(_gpu.runtime().path))
    if not hasattr(runtime, "hsa_amd_portable_export_dmabuf"):
        text = "with this ROCm, HIP's kernels can use the array, but hipMemcpy cannot"
        warnings.warn(f"{text}; allocate it in HIP, or use ROCm 6", RuntimeWarning, stacklevel=4)
        return memory.address
    if _native.has_large_bar(gpu.index):
        return memory.address
    with _MAPPING, _hip.current_device(gpu):
        mapping = _MAPPINGS.get(start) or _MAPPINGS.setdefault(start, _map(runtime, start, size))
    return (mapping.base.value or 0) + mapping.offset + memory.address - start


def _map(runtime: ctypes.CDLL, start: int, size: int) -> Mapping:
    descriptor, offset, external, base = ctypes.c_int(), c_uint64(), c_void_p(), c_void_p()
    export = runtime.hsa_amd_portable_export_dmabuf
    if status := export(c_void_p(start), c_size_t(size), byref(descriptor), byref(offset)):
        raise HsaError(f"hsa_amd_portable_export_dmabuf failed with the status {status:#x}")
    try:
        # HIP's two descriptions, as words. HIP 6.3 copies the wrong bytes if the second has an offset.
        end = offset.value + size
        handle, whole = (
            (c_uint64 * 13)(OPAQUE_FD, descriptor.value, 0, end),
            (c_uint64 * 11)(0, end),
        )
        _hip.call("hipImportExternalMemory", byref(external), handle)
        _hip.call("hipExternalMemoryGetMappedBuffer", byref(base), external, whole)
    finally:
        os.close(descriptor.value)
    return Mapping(external, base, offset.value)


def take_back(index: int, start: int) -> None:
    """The native module calls this before it frees a buffer that was exported."""
    gpu = _gpu.gpu_at(index)
    if _hip.ordinal(gpu) is None:
        return
    with _hip.current_device(gpu):
        _hip.call("hipDeviceSynchronize")
        if mapping := _MAPPINGS.pop(start, None):
            with _MAPPING:
                _unmap(mapping)


def _unmap(mapping: Mapping) -> None:
    _hip.call("hipFree", mapping.base)
    _hip.call("hipDestroyExternalMemory", mapping.external)
    # HIP 7.2 leaves it mapped, which would keep the memory for good.
    runtime, info = ctypes.CDLL(str(_gpu.runtime().path)), (ctypes.c_uint32 * 14)(56)
    runtime.hsa_amd_pointer_info(mapping.base, info, None, None, None)
    if info[1] == GRAPHICS:
        runtime.hsa_amd_interop_unmap_buffer(mapping.base)
