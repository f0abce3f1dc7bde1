"""Recording a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _array, _copies, _gpu, _native, _stream
from ._native import Grid, Node, Param


class GraphBuilder(_native.GraphBuilder):
    """Records the work of a `Graph` with the calls of a stream. `Stream.graph` makes one.

    Each node is checked as it is added, and nothing runs. It follows all nodes before it, unless it
    names others or edges are derived.
    """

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

    def launch(
        self,
        kernel: _native.Kernel,
        grid: Grid | Param,
        /,
        *args: Any,
        after: Sequence[Node] | None = None,
    ) -> Node:
        """Records a launch, which follows only the nodes in `after` if that is given."""
        params = [(index, arg) for index, arg in enumerate(args) if isinstance(arg, Param)]
        arrays = [(index, arg) for index, arg in enumerate(args) if isinstance(arg, _array.Array)]
        motions = [(index, array._motion) for index, array in arrays if array._motion]
        values = [arg.value if isinstance(arg, Param) else arg for arg in args]
        grids = (grid.value, grid) if isinstance(grid, Param) else (grid, None)
        return self._launch(kernel, grids, values, params, motions, after)

    def copy(self, to: _array.Array, source: _array.Array | ArrayLike) -> Node | None:
        """Records a `Stream.copy`, and returns its last node. Values on the host are taken now."""
        return _copies.copy(self, to, source)

    def fill(self, to: _array.Array, value: ArrayLike | Param) -> Node | None:
        """Records a `Stream.fill`, and returns its last node."""
        return _copies.fill(self, to, value)

    def _copy_rows(self, to: _array.Array, source: _array.Array, rows: list[int]) -> Node:
        return self._copy(to, source, rows, (to._motion, source._motion))

    def _upload_flat(self, to: _array.Array, values: NDArray[np.uint8]) -> Node:
        return self._upload(to, values, to._motion)

    def _fill_flat(self, to: _array.Array, value: bytes | Param) -> Node:
        if isinstance(value, Param):
            return self._fill_with(to, value, to._motion)
        return self._fill(to, value, to._motion)

    def __repr__(self) -> str:
        return f"<GraphBuilder on GPU {self.gpu.index}>"
