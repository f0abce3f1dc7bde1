"""Streams. Their launches, events and waits are native; here is what needs shapes or HIP."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from . import _array, _copies, _gpu, _graph, _hip, _native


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
        if isinstance(source, _array.Array):
            _copies.copy(self, to, source)
        elif _copies.checked(to).is_contiguous:
            self._upload(to, _array.bytes_of(to._assignable(source)))
        else:
            staged = self.gpu.empty(to.shape, to.dtype)
            self.copy(staged, source)
            self.copy(to, staged)

    def fill(self, to: _array.Array, value: ArrayLike) -> None:
        """Queues setting every element of an array to one value."""
        _copies.fill(self, to, value)

    def graph(self) -> _graph.GraphBuilder:
        """Starts a graph that this stream, or any other on its GPU, can replay."""
        return _graph.GraphBuilder(self)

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

    def __repr__(self) -> str:
        return f"<Stream {self.handle:#x} on GPU {self._gpu}>"


def _uses(arrays: tuple[_array.Array, ...]) -> list[tuple[_native.Memory, bool]]:
    return [(array, not _copies.checked(array).is_readonly) for array in arrays]
