"""Shapes, strides and dtypes. Nothing here touches memory."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from types import EllipsisType
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from ._errors import InvalidInputError

ShapeLike = SupportsIndex | Iterable[SupportsIndex]
Index = SupportsIndex | slice | EllipsisType | None


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """NumPy's dtype, or by name one of ml_dtypes, such as `bfloat16` or `float8_e4m3fn`."""
    if isinstance(dtype, str) and dtype.startswith(("bfloat", "float8_")):
        # Importing it teaches NumPy the names.
        import ml_dtypes  # noqa: F401
    found = np.dtype(dtype)
    if found.hasobject or found.itemsize == 0 or found.subdtype or not found.isnative:
        raise InvalidInputError(
            f"an array cannot have the dtype {found}; use numbers or records of them, "
            "in the machine's byte order"
        )
    return found


def as_shape(shape: ShapeLike) -> tuple[int, ...]:
    if isinstance(shape, Iterable) and getattr(shape, "shape", None) != ():
        return tuple(map(operator.index, shape))
    return (operator.index(shape),)  # type: ignore[arg-type]


class Layout(NamedTuple):
    """Where an array's elements are in its buffer. All but the shape counts bytes."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int
    origin: int
    """The offset of the first element."""

    @staticmethod
    def dense(shape: tuple[int, ...], itemsize: int, origin: int = 0) -> Layout:
        """Row-major, with no gaps."""
        if min(shape, default=0) < 0:
            raise InvalidInputError(f"the shape {shape} has a negative size")
        strides = [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return Layout(shape, tuple(strides), itemsize, origin)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def extent(self) -> tuple[int, int, int]:
        """The offsets of the lowest byte, of the first element, and past the highest byte."""
        if 0 in self.shape:
            return self.origin, self.origin, self.origin
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides)]
        start = self.origin + sum(reach for reach in reaches if reach < 0)
        end = self.origin + sum(reach for reach in reaches if reach > 0) + self.itemsize
        return start, self.origin, end

    def is_dense(self) -> bool:
        expected = self.itemsize
        for size, stride in zip(self.shape[::-1], self.strides[::-1]):
            if size != 1 and stride != expected:
                return 0 in self.shape
            expected *= size
        return True

    def indexed(self, key: Index | tuple[Index, ...]) -> Layout:
        """NumPy's basic indexing."""
        parts = list(key) if isinstance(key, tuple) else [key]
        ellipses = [place for place, part in enumerate(parts) if part is Ellipsis]
        free = len(self.shape) - sum(part is not None for part in parts) + len(ellipses)
        if free < 0 or len(ellipses) > 1:
            raise IndexError(f"too many indices for the shape {self.shape}")
        place = ellipses[0] if ellipses else len(parts)
        parts[place : place + 1] = [slice(None)] * free

        shape, strides, origin = [], [], self.origin
        axes = iter(zip(self.shape, self.strides))
        for part in parts:
            size, stride = (1, 0) if part is None else next(axes)
            if part is None or isinstance(part, slice):
                chosen = range(size)[part or slice(None)]
                shape.append(len(chosen))
                strides.append(stride * chosen.step if len(chosen) > 1 else stride)
                origin += stride * chosen.start
            elif isinstance(part, int | np.integer) and not isinstance(part, bool):
                if not -size <= int(part) < size:
                    raise IndexError(f"index {part} is outside an axis of size {size}")
                origin += stride * (int(part) % size)
            else:
                raise IndexError("only integers, slices, None and ... index an array on the GPU")
        origin = self.origin if 0 in shape else origin
        return Layout(tuple(shape), tuple(strides), self.itemsize, origin)

    def transposed(self, axes: tuple[int, ...]) -> Layout:
        count = len(self.shape)
        order = [axis + count if axis < 0 else axis for axis in axes or range(count)[::-1]]
        if sorted(order) != list(range(count)):
            raise InvalidInputError(f"{axes} is no order of {count} axes")
        shape = tuple(self.shape[axis] for axis in order)
        return self._replace(shape=shape, strides=tuple(self.strides[axis] for axis in order))

    def reshaped(self, shape: tuple[int, ...]) -> Layout:
        known = math.prod(size for size in shape if size != -1)
        if shape.count(-1) == 1 and known > 0:
            filled = tuple(self.size // known if size == -1 else size for size in shape)
        else:
            filled = shape
        if math.prod(filled) != self.size:
            raise InvalidInputError(f"the shape {self.shape} cannot become {shape}")
        if not self.is_dense():
            raise InvalidInputError("only a contiguous array can be reshaped; `copy` it first")
        return Layout.dense(filled, self.itemsize, self.origin)

    def with_itemsize(self, itemsize: int) -> Layout:
        if itemsize == self.itemsize:
            return self
        is_row_dense = self.shape and (self.strides[-1] == self.itemsize or self.shape[-1] <= 1)
        if not is_row_dense or self.shape[-1] * self.itemsize % itemsize:
            raise InvalidInputError(
                f"the last axis is not a contiguous run of whole elements of {itemsize} bytes"
            )
        shape = (*self.shape[:-1], self.shape[-1] * self.itemsize // itemsize)
        return Layout(shape, (*self.strides[:-1], itemsize), itemsize, self.origin)


class Axis(NamedTuple):
    """An axis of a copy, with its stride in the destination and in the source."""

    size: int
    to: int
    source: int


def runs(to: Layout, source: Layout) -> tuple[int, list[Axis]]:
    """The longest run of bytes that is contiguous in both, and the axes along which it repeats."""
    axes = [Axis(*axis) for axis in zip(to.shape, to.strides, source.strides) if axis[0] != 1]
    merged = [Axis(to.itemsize, 1, 1)]
    for axis in sorted(axes, key=lambda axis: abs(axis.to)):
        inner = merged[-1]
        if (axis.to, axis.source) == (inner.size * inner.to, inner.size * inner.source):
            merged[-1] = inner._replace(size=inner.size * axis.size)
        else:
            merged.append(axis)
    return merged[0].size, merged[1:]
