"""Modules, kernels and global variables."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _gpu, _native, _resident
from ._errors import InvalidInputError
from ._layout import as_dtype


@dataclass(frozen=True)
class Parameter:
    """What a kernel takes as one argument."""

    name: str | None
    """Compilers usually leave it out."""
    kind: Literal["value", "pointer", "local"]
    size: int
    dtype: str | None
    """The number that it is, is a vector of, or points to, if the file says."""
    is_readonly: bool
    """Whether it is a pointer through which the kernel only reads."""


@dataclass(frozen=True)
class Resources:
    """What a kernel needs of the GPU. Segments are in bytes."""

    kernarg_size: int
    group_segment_size: int
    """The fixed LDS of each group."""
    private_segment_size: int
    """The fixed scratch memory of each work-item."""
    max_group_size: int | None
    wavefront_size: int
    sgpr_count: int | None
    vgpr_count: int | None
    sgpr_spill_count: int | None
    vgpr_spill_count: int | None


@dataclass(frozen=True)
class Occupancy:
    """How much of a GPU one kernel can keep busy."""

    groups: int
    """The groups that the whole GPU holds at once, if it has no other work and no CU mask."""
    waves_per_simd: int
    max_waves_per_simd: int
    limit: str
    """What bounds it: "waves", "vector registers", "scalar registers", "LDS" or "barriers"."""


class Kernel(_native.Kernel):
    """A kernel of a module, which it keeps loaded."""

    __slots__ = ("__weakref__",)

    @property
    def gpu(self) -> _gpu.Gpu:
        """The GPU that it is loaded on."""
        return _gpu.gpu_at(self._gpu)

    @property
    def parameters(self) -> tuple[Parameter, ...] | None:
        """Its explicit parameters, or `None` if the file has no metadata."""
        found = self._parameters()
        return None if found is None else tuple(Parameter(*fields) for fields in found)

    @property
    def resources(self) -> Resources:
        """Its segments, limits and registers."""
        return Resources(**self._resources())

    def occupancy(self, grid: _native.Grid) -> Occupancy:
        """Its occupancy with the group size and the LDS of `grid`, whose extent does not count."""
        return Occupancy(*self._occupancy(grid))

    def typed(self, *types: str | None) -> Kernel:
        """The same kernel, with types for a file that has none, as for `extern "C"` in HIP.

        Each is a dtype's name such as `"float32"`, a pointer such as `"const f2*"` or `"void*"`, or
        `None` to leave the parameter as it is. Numbers are then converted and arrays checked.
        """
        return Kernel(self, [None if text is None else _declared(text) for text in types])

    def __repr__(self) -> str:
        return f"<Kernel {self.signature} on GPU {self._gpu}>"


def _declared(text: str) -> tuple[bool, str | None, bool]:
    words = text.replace("*", " * ").split()
    names = [word for word in words if word not in ("const", "*")]
    if len(names) != 1 or words.count("*") > 1:
        raise InvalidInputError(f'{text!r} is not a type such as "int32" or "const float32*"')
    # NumPy takes these for 64 bits, which a C programmer does not mean.
    name = {"float": "float32", "int": "int32", "uint": "uint32"}.get(names[0], names[0])
    return "*" in words, None if name == "void" else as_dtype(name).name, "const" in words


class Variable:
    """A `__device__` or `__constant__` variable. Using it waits for its module's launches."""

    def __init__(self, name: str, native: _native.Variable) -> None:
        self.name = name
        self.address = native.address
        """Its address on the GPU."""
        self.nbytes = native.size
        self._native = native

    def read(self, dtype: DTypeLike) -> NDArray[Any]:
        """Its contents as a flat array of `dtype`."""
        return np.frombuffer(self._native.read(), as_dtype(dtype)).copy()

    def write(self, values: ArrayLike, dtype: DTypeLike | None = None) -> None:
        """Overwrites it with values of the same size in bytes."""
        values = np.asarray(values, None if dtype is None else as_dtype(dtype))
        self._native.write(values.astype(as_dtype(values.dtype.newbyteorder("="))).tobytes())

    def __repr__(self) -> str:
        return f"<Variable {self.name}: {self.nbytes} bytes at {self.address:#x}>"


class Module:
    """The kernels and variables of a file, for one GPU. `Gpu.load` makes one."""

    def __init__(self, gpu: _gpu.Gpu, source: str | os.PathLike[str] | bytes) -> None:
        self.gpu = gpu
        is_data = isinstance(source, bytes | bytearray | memoryview)
        contents = bytes(source) if is_data else os.fsdecode(source)  # type: ignore[arg-type]
        self._native = _native.Module(gpu.index, contents)

    @property
    def kernel_names(self) -> list[str]:
        """The names of its kernels, as the source has them."""
        return self._native.kernel_names()

    def kernel(self, name: str) -> Kernel:
        """The kernel with this name: mangled, or as in the source with or without its parameters."""
        return Kernel(self._native.kernel(name), [])

    def resident(
        self,
        name: str,
        *,
        groups: int | None = 1,
        group_size: int | None = None,
        lds: int = 0,
        stack: int = 1024,
        idle: float | None = 0.01,
        capacity: int = 1000,
        priority: Literal["low", "normal", "high"] = "normal",
        compute_units: Iterable[int] | None = None,
        device_requests: bool = False,
    ) -> _resident.Resident:
        """Sets up the kernel that `HSAD_RESIDENT` has made under this name, on a queue of its own.

        With `None`, it has the most `groups` that fit, groups of one wave, or no `idle` time in
        seconds after which it ends. `capacity` calls can be posted without waiting.
        """
        options = {
            "groups": groups,
            "group_size": group_size,
            "lds": lds,
            "stack": stack,
            "idle": idle,
            "capacity": capacity,
            "priority": priority,
            "compute_units": None if compute_units is None else list(compute_units),
            "device_requests": device_requests,
        }
        return _resident.Resident(self, name, options)

    def variable(self, name: str) -> Variable:
        """The global variable with this name."""
        return Variable(name, self._native.variable(name))

    def __repr__(self) -> str:
        return f"<Module of {len(self.kernel_names)} kernels on GPU {self.gpu.index}>"
