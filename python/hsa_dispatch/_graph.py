"""Recording a graph."""

from __future__ import annotations

from typing import Self

from . import _gpu, _native, _stream


class GraphBuilder(_native.GraphBuilder):
    """Records the work of a `Graph`. `Stream.graph` makes one."""

    __slots__ = ("stream",)
    stream: _stream.Stream
    """The stream that it was started on."""

    def __new__(cls, stream: _stream.Stream) -> Self:
        self = super().__new__(cls, stream)
        self.stream = stream
        return self

    @property
    def gpu(self) -> _gpu.Gpu:
        """The GPU that the graph will run on."""
        return self.stream.gpu

    def __repr__(self) -> str:
        return f"<GraphBuilder on GPU {self.gpu.index}>"
