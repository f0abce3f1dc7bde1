"""The runtime and its GPUs."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _array, _layout, _module, _native, _pool, _stream


@dataclass(frozen=True)
class Runtime:
    """The HSA runtime. A process has one, which stays up until the exit."""

    path: Path
    """The library that was loaded."""
    is_virtual: bool
    """Whether the GPUs are virtual. Their timings are then costs of the host alone."""
    gpu_count: int

    def now_ns(self) -> int:
        """The clock of `Event.timing`, in nanoseconds."""
        return _native.now_ns()


@dataclass(frozen=True)
class Properties:
    """The facts about a GPU that never change."""

    name: str
    """Its processor, such as `gfx90a`."""
    product: str
    uuid: str | None
    pci_address: str | None
    isas: list[str]
    compute_units: int
    dies: int
    max_clock_mhz: int
    wavefront_size: int
    max_waves_per_compute_unit: int
    max_group_size: int
    lds_bytes: int


class Gpu:
    """The place to allocate arrays, load modules and create streams. `hsa.gpu` gives one."""

    def __init__(self, index: int) -> None:
        facts = _native.properties(index)
        self.index = index
        """Its position in `hsa.gpus()`."""
        self.handle: int = facts.pop("handle")
        """Its `hsa_agent_t`."""
        self.properties = Properties(**facts)
        self.is_virtual = runtime().is_virtual
        # A dictionary, so that threads that race agree on one stream without a lock.
        self._default_stream: dict[None, _stream.Stream] = {}

    @property
    def target(self) -> str:
        """What to compile for, such as `gfx90a`."""
        return self.properties.name

    def load(self, source: str | os.PathLike[str] | bytes) -> _module.Module:
        """Loads a code object, an offload bundle, or a program or library that holds them.

        `source` is a path, or the file's contents.
        """
        return _module.Module(self, source)

    def stream(
        self,
        *,
        priority: Literal["low", "normal", "high"] = "normal",
        compute_units: Iterable[int] | None = None,
        queue_size: int | None = None,
    ) -> _stream.Stream:
        """A new stream with a queue of its own. Dropping it waits for its work.

        `compute_units` limits its kernels to those units. `queue_size` is a power of two of packets.
        """
        units = None if compute_units is None else list(compute_units)
        return _stream.Stream(self.index, priority, units, queue_size)

    @property
    def default_stream(self) -> _stream.Stream:
        """The stream of calls that name none. After a failure there is a new one."""
        return self._usable_stream() or self._default_stream.setdefault(None, self.stream())

    def _usable_stream(self) -> _stream.Stream | None:
        """The default stream, which is forgotten once the program has been told of its failure."""
        stream = self._default_stream.get(None)
        if stream is not None and stream._has_reported_failure():
            self._default_stream.clear()
            return None
        return stream

    def empty(
        self, shape: _layout.ShapeLike, dtype: DTypeLike = "float32", *, host: bool = False
    ) -> _array.Array:
        """An array that holds whatever was there before: on the GPU, or in pinned `host` memory."""
        return _array.allocate(
            shape, dtype, lambda size: _native.allocate(self.index, size, host, False)
        )

    def zeros(
        self, shape: _layout.ShapeLike, dtype: DTypeLike = "float32", *, host: bool = False
    ) -> _array.Array:
        """Like `empty`, filled with zeros."""
        return _array.allocate(
            shape, dtype, lambda size: _native.allocate(self.index, size, host, True)
        )

    def array(
        self, values: ArrayLike, dtype: DTypeLike | None = None, *, host: bool = False
    ) -> _array.Array:
        """A copy of `values` in row-major order, whatever their layout and byte order."""
        values = np.asarray(values, None if dtype is None else _layout.as_dtype(dtype))
        array = self.empty(values.shape, values.dtype.newbyteorder("="), host=host)
        array.write(values)
        return array

    def pool(self) -> _pool.Pool:
        """An empty pool, for temporary arrays."""
        return _pool.Pool(self)

    def arena(self, nbytes: int) -> _pool.Arena:
        """One allocation, to cut many arrays from."""
        return _pool.Arena(self, nbytes)

    def synchronize(self) -> None:
        """Waits for the work that its streams have queued so far, and fails if any of that does."""
        self._usable_stream()
        _native.synchronize(self.index)

    def __repr__(self) -> str:
        return f"<Gpu {self.index}: {'virtual ' * self.is_virtual}{self.target}>"


_GPUS: dict[int, Gpu] = {}


def runtime(*, device: str | None = None, library: str | os.PathLike[str] | None = None) -> Runtime:
    """Starts the runtime, or describes the one that runs. The first use of a GPU also starts it.

    `device` is `hardware`, `virtual[:TARGET]` or `auto`, and `library` a `libhsa-runtime64`. They
    win over `HSA_DISPATCH_DEVICE` and `HSA_DISPATCH_RUNTIME`, and must fit a runtime that runs.
    """
    return Runtime(*_native.start(device, library))


def gpu(which: int | str = 0) -> Gpu:
    """The GPU with this index, UUID or PCI address."""
    runtime()
    return gpu_at(_native.find_gpu(which if isinstance(which, str) else str(operator.index(which))))


def gpus() -> list[Gpu]:
    """Every GPU. `ROCR_VISIBLE_DEVICES` filters them; `HIP_VISIBLE_DEVICES` does not."""
    return [gpu_at(index) for index in range(runtime().gpu_count)]


def gpu_at(index: int) -> Gpu:
    """The one object for an index that the native module gave."""
    return _GPUS.get(index) or _GPUS.setdefault(index, Gpu(index))
