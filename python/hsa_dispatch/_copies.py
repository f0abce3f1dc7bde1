"""Copies and fills of arrays in any layout, as the flat ones that the library has."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from . import _array, _native, _stream
from ._errors import InvalidInputError
from ._layout import Axis, runs

PATTERN_SIZES = (1, 2, 4, 8, 16)


def checked(array: _array.Array) -> _array.Array:
    if not isinstance(array, _array.Array):
        raise TypeError(f"expected an Array, not {type(array).__name__}; make one with `Gpu.array`")
    return array


def copy(on: _stream.Stream, to: _array.Array, source: _array.Array) -> None:
    if (checked(to).shape, to.dtype) != (checked(source).shape, source.dtype):
        raise InvalidInputError(
            f"cannot copy {source.shape} {source.dtype} to {to.shape} {to.dtype}"
        )
    if to.size == 0 or (to.address, to.strides) == (source.address, source.strides):
        return
    if to._overlaps(source):
        between = on.gpu.empty(to.shape, to.dtype)
        copy(on, between, source)
        source = between
    width, axes = runs(to._layout, source._layout)
    for at, source_at in _offsets(axes):
        on._copy(_part(to, at, width), _part(source, source_at, width))


def fill(on: _stream.Stream, to: _array.Array, value: ArrayLike) -> None:
    element = np.zeros((), checked(to).dtype)
    element[...] = value
    width, axes = runs(to._layout, to._layout)
    if to.size == 0:
        return
    if axes or element.itemsize not in PATTERN_SIZES:
        on.copy(to, element)
    else:
        on._fill(_part(to, 0, width), element.tobytes())


def _offsets(axes: list[Axis]) -> Iterator[tuple[int, int]]:
    for indices in itertools.product(*(range(axis.size) for axis in axes)):
        steps = list(zip(indices, axes))
        yield sum(n * axis.to for n, axis in steps), sum(n * axis.source for n, axis in steps)


def _part(array: _array.Array, offset: int, size: int) -> _native.Memory:
    start = array._origin + offset
    return _native.Memory(array, (start, start, start + size), False, "")
