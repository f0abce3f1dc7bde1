"""Arrays in the GPU's memory or in pinned host memory, and their views."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _dlpack, _gpu, _native
from ._errors import InvalidInputError, OutOfResourcesError
from ._layout import Index, Layout, ShapeLike, as_dtype, as_shape

BYTE = np.dtype(np.uint8)


class Array(_native.Memory):
    """Values that kernels can use. `Gpu.array`, `empty`, `zeros` and `hsa.from_dlpack` make one.

    The host and other streams wait for exactly the work that conflicts with theirs, and the memory
    is freed only after its last use. An array and all its views count as one for that.

    Indexing, `T`, `transpose`, `reshape`, `view` and `readonly` give views. A kernel gets the
    address of the first element, so pass it the strides of a view that is not contiguous.
    """

    __slots__ = ("__weakref__", "_dtype", "_layout", "_motion")
    _dtype: np.dtype[Any]
    _layout: Layout
    _motion: tuple[_native.Param, int, int] | None
    """If a graph's param indexes it: that, the bytes from one index to the next, and the indices."""

    def __new__(
        cls, memory: _native.Memory, layout: Layout, dtype: np.dtype[Any], readonly: bool = False
    ) -> Self:
        self = super().__new__(cls, memory, layout.extent(), readonly, name_of(dtype))
        self._layout, self._dtype = layout, dtype
        self._motion = getattr(memory, "_motion", None)
        return self

    @property
    def gpu(self) -> _gpu.Gpu:
        """The GPU that it was allocated for."""
        return _gpu.gpu_at(self._gpu)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next on each axis, as in NumPy."""
        return self._layout.strides

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._layout.size

    @property
    def nbytes(self) -> int:
        """The bytes of its elements."""
        return self.size * self._dtype.itemsize

    @property
    def is_contiguous(self) -> bool:
        """Whether it is row-major, with no gaps."""
        return self._layout.is_dense()

    # Views

    def __getitem__(self, key: Index | _native.Param | tuple[Index | _native.Param, ...]) -> Array:
        """One index may be a graph's param. The graph then moves the view, and only the graph."""
        parts = key if isinstance(key, tuple) else (key,)
        params = [part for part in parts if isinstance(part, _native.Param)]
        if len(params) + bool(self._motion) > 1:
            raise IndexError("only one param can move a view; map two indices to one")

        def with_param_as(index: Index) -> Layout:
            fixed = [index if isinstance(part, _native.Param) else part for part in parts]
            return self._layout.indexed(tuple(fixed))

        view = Array(
            self, with_param_as(operator.index(params[0].value) if params else 0), self.dtype
        )
        if params and view.size:
            # The param's axis is the one whose size tells a slice of nothing from a slice of all.
            none, whole = with_param_as(slice(0)), with_param_as(slice(None))
            axis = none.shape.index(0)
            view._motion = params[0], whole.strides[axis], whole.shape[axis]
        return view

    def transpose(self, *axes: ShapeLike) -> Array:
        """A view with its axes in this order, or reversed."""
        return Array(self, self._layout.transposed(_sizes(axes)), self._dtype)

    @property
    def T(self) -> Array:
        """A view with its axes reversed."""
        return self.transpose()

    def reshape(self, *shape: ShapeLike) -> Array:
        """A view of a contiguous array in another shape, of which one size may be -1."""
        return Array(self, self._layout.reshaped(_sizes(shape)), self._dtype)

    def view(self, dtype: DTypeLike) -> Array:
        """The same bytes as another dtype. If its size differs, so does the last axis."""
        dtype = as_dtype(dtype)
        return Array(self, self._layout.with_itemsize(dtype.itemsize), dtype)

    def readonly(self) -> Array:
        """A view that says that kernels only read it, so that they need not wait for each other."""
        return Array(self, self._layout, self._dtype, readonly=True)

    # Contents

    def numpy(self) -> NDArray[Any]:
        """Waits for the work that writes it, on whichever stream, and returns a row-major copy."""
        if self.is_contiguous:
            values = np.empty(self.shape, self._dtype)
            self._read(bytes_of(values))
            return values
        extent = np.empty(self._end - self._start, np.uint8)
        self._read(extent)
        return self._within(extent).copy()

    def item(self) -> Any:
        """The value of an array of one element, as a Python number."""
        return self.numpy().item()

    def write(self, values: ArrayLike) -> None:
        """Waits for the work that uses it, and assigns `values`, which broadcast as in NumPy."""
        if self.is_contiguous:
            return self._write(bytes_of(self._assignable(values)), None)
        extent, mask = np.zeros((2, self._end - self._start), np.uint8)
        self._within(extent)[...] = values
        shape, strides = (*self.shape, self._dtype.itemsize), (*self.strides, 1)
        np.ndarray(shape, np.uint8, mask, self._origin - self._start, strides)[...] = 1
        self._write(extent, mask)

    def __setitem__(self, key: Index | tuple[Index, ...], values: ArrayLike) -> None:
        self[key].write(values)

    def copy(self) -> Array:
        """A contiguous copy on the same GPU, made on its default stream."""
        copy = self.gpu.empty(self.shape, self._dtype, host=self.is_host)
        self.gpu.default_stream.copy(copy, self)
        return copy

    def allow_access(self, peer: _gpu.Gpu) -> None:
        """Lets kernels on another GPU use it. Copies need no such call."""
        self._allow_access(peer.index)

    def _part(self, offset: int, size: int) -> Array:
        """Bytes from its first element on."""
        return Array(self, Layout((size,), (1,), 1, self._origin + offset), BYTE)

    def _within(self, extent: NDArray[np.uint8]) -> NDArray[Any]:
        """Its elements in a copy of the bytes that it spans."""
        return np.ndarray(self.shape, self._dtype, extent, self._origin - self._start, self.strides)

    def _assignable(self, values: ArrayLike) -> NDArray[Any]:
        """Contiguous values of its shape and dtype."""
        fits = type(values) is np.ndarray and (values.shape, values.dtype) == (
            self.shape,
            self.dtype,
        )
        if fits and not self.is_host:
            return np.asarray(values, order="C")
        # They may be a view of this very memory if it is the host's.
        assigned = np.zeros(self.shape, self._dtype)
        assigned[...] = values
        return assigned

    # Protocols

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InvalidInputError("NumPy gets an array on the GPU only as a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lends it to another framework, whose `stream` then waits for the work on it so far."""
        return _dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.device_of(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an array on the GPU cannot be pickled; pickle its `numpy()`")

    def __repr__(self) -> str:
        """It does not show the values, as that would wait for the GPU."""
        facts = [f"{self.shape} {self._dtype}"]
        facts += [f"strides {self.strides}"] * (not self.is_contiguous)
        facts += ["read-only"] * self.is_readonly
        place = "in host memory" if self.is_host else f"on GPU {self._gpu}"
        return f"<Array {', '.join(facts)} at {self.address:#x} {place}>"

    # What Triton and its kernels' callers ask of a tensor, by PyTorch's names

    def data_ptr(self) -> int:
        """Its `address`, from which Triton learns how it is aligned."""
        # A view that a graph moves in uneven steps must not look aligned where it starts.
        return self.address | bool(self._motion and self._motion[1] % 16)

    def ptr_range(self) -> int:
        """How far it reaches from there. Below 2 GiB, Triton may use buffer instructions."""
        # Those cannot reach below the address.
        return self._end - self._origin if self._start == self._origin else sys.maxsize

    @overload
    def stride(self) -> tuple[int, ...]: ...
    @overload
    def stride(self, axis: SupportsIndex) -> int: ...
    def stride(self, axis: SupportsIndex | None = None) -> int | tuple[int, ...]:
        """Its strides in elements, or that of one axis."""
        itemsize = self._dtype.itemsize
        if any(stride % itemsize for stride in self.strides):
            raise InvalidInputError(f"the strides {self.strides} are not whole elements")
        strides = tuple(stride // itemsize for stride in self.strides)
        return strides if axis is None else strides[axis]

    def numel(self) -> int:
        """Its `size`."""
        return self.size

    clone = copy

    def copy_(self, source: Array) -> Self:
        """Copies `source` into it on the default stream."""
        self.gpu.default_stream.copy(self, source)
        return self

    def zero_(self) -> Self:
        """Clears it on the default stream."""
        self.gpu.default_stream.fill(self, np.zeros((), self._dtype))
        return self


def allocate(shape: ShapeLike, dtype: DTypeLike, memory: Callable[[int], _native.Memory]) -> Array:
    """`memory` allocates a number of bytes."""
    dtype = as_dtype(dtype)
    layout = Layout.dense(as_shape(shape), dtype.itemsize)
    size = layout.size * dtype.itemsize
    if size > sys.maxsize:
        raise OutOfResourcesError(f"{layout.shape} values of {dtype} exceed the address space")
    return Array(memory(size), layout, dtype)


def bytes_of(values: NDArray[Any]) -> NDArray[np.uint8]:
    """A view of contiguous values. The buffer protocol itself does not know every dtype."""
    return values.reshape(-1).view(np.uint8)


@functools.lru_cache(maxsize=64)
def name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works it out slowly each time."""
    return dtype.name


def _sizes(arguments: tuple[ShapeLike, ...]) -> tuple[int, ...]:
    """Those of `f(2, 3)` or `f((2, 3))`."""
    return tuple(size for argument in arguments for size in as_shape(argument))
