"""Copies and fills of arrays in any layout, as the flat and two-dimensional ones of the library.

Each function works on a stream or on a graph's builder, and returns the last node of the latter.
"""

from __future__ import annotations

import itertools
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _array, _gpu, _native
from ._errors import InvalidInputError
from ._layout import Axis, runs


class Target(Protocol):
    """The flat operations. Each is given an array's part as another array of bytes or elements."""

    @property
    def gpu(self) -> _gpu.Gpu: ...
    def _copy_rows(self, to: _array.Array, source: _array.Array, rows: list[int]) -> Any: ...
    def _upload_flat(self, to: _array.Array, values: NDArray[np.uint8]) -> Any: ...
    def _fill_flat(self, to: _array.Array, value: bytes | _native.Param) -> Any: ...


def checked(array: _array.Array) -> _array.Array:
    if not isinstance(array, _array.Array):
        raise TypeError(f"expected an Array, not {type(array).__name__}; make one with `Gpu.array`")
    return array


def copy(on: Target, to: _array.Array, source: _array.Array | ArrayLike) -> Any:
    if not isinstance(source, _array.Array):
        flat = to if checked(to).is_contiguous else on.gpu.empty(to.shape, to.dtype)
        node = on._upload_flat(flat, _array.bytes_of(to._assignable(source)))
        return node if flat is to else copy(on, to, flat)
    if (checked(to).shape, to.dtype) != (source.shape, source.dtype):
        raise InvalidInputError(
            f"cannot copy {source.shape} {source.dtype} to {to.shape} {to.dtype}"
        )
    may_meet = (to._motion or source._motion) and to._shares_buffer(source)
    if may_meet or to._overlaps(source):
        between = on.gpu.empty(to.shape, to.dtype)
        copy(on, between, source)
        source = between
    return _copy_runs(on, to, source, *runs(to._layout, source._layout))


def fill(on: Target, to: _array.Array, value: ArrayLike | _native.Param) -> Any:
    width, axes = runs(checked(to)._layout, to._layout)
    if to.size == 0:
        return None
    if axes:
        run = on.gpu.empty(width // to.dtype.itemsize, to.dtype)
        fill(on, run, value)
        return _copy_runs(on, to, run, width, [axis._replace(source=0) for axis in axes])
    run = to._part(0, width).view(to.dtype)
    if isinstance(value, _native.Param):
        return on._fill_flat(run, value)
    element = np.zeros((), to.dtype)
    element[...] = value
    return on._fill_flat(run, element.tobytes())


def _copy_runs(
    on: Target, to: _array.Array, source: _array.Array, width: int, axes: list[Axis]
) -> Any:
    """The longest axis that goes the same way in both becomes the rows. The others take a loop."""
    if to.size == 0:
        return None
    usable = [axis for axis in axes if abs(axis.to) >= width and axis.to * axis.source >= 0]
    count, to_pitch, pitch = rows = max(usable, default=Axis(1, width, width))
    if usable:
        axes.remove(rows)
    # Rows that run backwards are copied from the last one.
    first = count - 1 if to_pitch < 0 else 0
    node = None
    for indices in itertools.product(*(range(axis.size) for axis in axes)):
        steps = [*zip(indices, axes), (first, rows)]
        offsets = sum(n * axis.to for n, axis in steps), sum(n * axis.source for n, axis in steps)
        node = on._copy_rows(
            to._part(offsets[0], (count - 1) * abs(to_pitch) + width),
            source._part(offsets[1], (count - 1) * abs(pitch) + width),
            [count, width, abs(to_pitch), abs(pitch)],
        )
    return node
