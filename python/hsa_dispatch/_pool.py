"""Arrays that come without a call to the driver."""

from __future__ import annotations

from numpy.typing import DTypeLike

from . import _array, _gpu, _layout, _native, _stream


class Pool:
    """The GPU's memory, to which arrays return when they are dropped. `Gpu.pool` makes one.

    It keeps what it has until it is trimmed or dropped, or until any allocation runs short.
    """

    def __init__(self, gpu: _gpu.Gpu) -> None:
        self.gpu, self._native = gpu, _native.Pool(gpu.index)

    def empty(
        self,
        shape: _layout.ShapeLike,
        dtype: DTypeLike = "float32",
        *,
        stream: _stream.Stream | None = None,
    ) -> _array.Array:
        """An array that `stream`, or the default one, can use without waiting for another."""
        user = stream or self.gpu.default_stream
        return _array.allocate(shape, dtype, lambda size: self._native.allocate(user, size))

    @property
    def held_bytes(self) -> int:
        """The bytes of all its blocks, free or not."""
        return self._native.held_bytes()

    def trim(self, nbytes: int = 0) -> None:
        """Gives up free blocks until it holds at most `nbytes`, or none is free."""
        self._native.trim(nbytes)

    def __repr__(self) -> str:
        return f"<Pool of {self.held_bytes} bytes on GPU {self.gpu.index}>"


class Arena:
    """Memory from which arrays are cut in turn. Unlike views, they never wait for each other.

    `Gpu.arena` makes one. The memory is freed after the arena, its last array and their work.
    """

    def __init__(self, gpu: _gpu.Gpu, nbytes: int) -> None:
        self.gpu, self._native = gpu, _native.Arena(gpu.index, nbytes)

    def empty(self, shape: _layout.ShapeLike, dtype: DTypeLike = "float32") -> _array.Array:
        """The next array, which starts at a multiple of 256 bytes."""
        return _array.allocate(shape, dtype, self._native.allocate)

    @property
    def remaining(self) -> int:
        """The most bytes that one more array can have."""
        return self._native.remaining()

    def __repr__(self) -> str:
        return f"<Arena with {self.remaining} bytes left on GPU {self.gpu.index}>"
