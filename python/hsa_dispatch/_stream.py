"""Streams. Their launches, events and waits are native; here is what needs shapes or HIP."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _array, _copies, _gpu, _graph, _hip, _native
from ._errors import InvalidInputError

T = TypeVar("T")
U = TypeVar("U")


class Stream(_native.Stream):
    """Work that runs in order on one queue. `Gpu.stream` makes one, and threads may share it.

    Dropping it waits for its work. If a `synchronize` gave up on work that still runs, it aborts.
    """

    __slots__ = ("__weakref__",)

    @property
    def gpu(self) -> _gpu.Gpu:
        """The GPU that it runs on."""
        return _gpu.gpu_at(self._gpu)

    def copy(self, to: _array.Array, source: _array.Array | ArrayLike) -> None:
        """Queues a copy from an array of the same shape and dtype, in any layout and on any GPU.

        Values on the host are taken now, and broadcast as in NumPy.
        """
        _copies.copy(self, to, source)

    def fill(self, to: _array.Array, value: ArrayLike) -> None:
        """Queues setting every element of an array to one value."""
        _copies.fill(self, to, value)

    def graph(self) -> _graph.GraphBuilder:
        """Starts a graph that this stream, or any other on its GPU, can replay."""
        return _graph.GraphBuilder(self)

    def param(self, value: T) -> T:
        """`value` itself, so that one function can launch a step or record it with a builder."""
        return value

    def map(self, source: T, function: Callable[[T], U]) -> U:
        """`function(source)`, likewise."""
        return function(source)

    def wait_for_hip(self, hip_stream: Any = None, *arrays: _array.Array) -> None:
        """Makes later work wait for what a stream of HIP has queued so far. The host does not wait.

        `hip_stream` is a stream of PyTorch or CuPy, a `hipStream_t`, or `None` for HIP's default
        one. The host and other streams also wait before they use the `arrays` that its work uses.
        """
        _hip.cross(self, hip_stream, _uses(arrays), to_hip=False)

    def hand_to_hip(self, hip_stream: Any = None, *arrays: _array.Array) -> None:
        """Makes what a stream of HIP queues from now on wait for all work so far.

        It also waits for the work of other streams on `arrays`. The host does not wait.
        """
        _hip.cross(self, hip_stream, _uses(arrays), to_hip=True)

    def _copy_rows(self, to: _array.Array, source: _array.Array, rows: list[int]) -> None:
        self._copy(to, source, rows)

    def _upload_flat(self, to: _array.Array, values: NDArray[np.uint8]) -> None:
        self._upload(to, values)

    def _fill_flat(self, to: _array.Array, value: bytes | _native.Param) -> None:
        if isinstance(value, _native.Param):
            raise InvalidInputError("a param is for its graph's builder, and not for a stream")
        self._fill(to, value)

    def __repr__(self) -> str:
        return f"<Stream {self.handle:#x} on GPU {self._gpu}>"


def _uses(arrays: tuple[_array.Array, ...]) -> list[tuple[_native.Memory, bool]]:
    return [(array, not _copies.checked(array).is_readonly) for array in arrays]
