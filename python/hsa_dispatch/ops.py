"""`vecadd`, `sgemm` and `conv2d` for float32 arrays, without rocBLAS, MIOpen or a compiler.

Each checks its shapes, queues its kernels on `stream` or the GPU's default one, and returns `out`,
which it allocates unless it is given. `Stream.fill` is the fourth operator.
"""

from __future__ import annotations

import functools
import operator
from typing import Literal

from . import _native
from ._array import Array
from ._copies import checked
from ._errors import InvalidInputError
from ._stream import Stream

__all__ = ["conv2d", "find_conv2d", "sgemm", "vecadd"]

Pair = int | tuple[int, int]


def vecadd(a: Array, b: Array, out: Array | None = None, *, stream: Stream | None = None) -> Array:
    """`a + b` for contiguous arrays of one shape. `out` may be either of them."""
    out = _output("vecadd", out, checked(a).shape, a)
    _check("vecadd", a=a, b=b, out=out)
    if b.shape != a.shape:
        raise InvalidInputError(f"vecadd: the shapes {a.shape} and {b.shape} differ")
    _check_apart("vecadd", out, *(it for it in (a, b) if it.address != out.address))
    stream = stream or a.gpu.default_stream
    _operators(stream._gpu).vecadd(stream, a, b, out)
    return out


def sgemm(
    a: Array,
    b: Array,
    out: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    stream: Stream | None = None,
) -> Array:
    """`alpha * a @ b + beta * out`. Each matrix has contiguous rows or contiguous columns."""
    _check("sgemm", contiguous=False, a=a, b=b)
    if (a.ndim, b.ndim) != (2, 2) or a.shape[1] != b.shape[0]:
        raise InvalidInputError(f"sgemm: cannot multiply the shapes {a.shape} and {b.shape}")
    if out is None and beta:
        raise InvalidInputError("sgemm: `beta` scales `out`, which is not given")
    result = out = _output("sgemm", out, (a.shape[0], b.shape[1]), a)
    _check("sgemm", contiguous=False, out=out)
    _check_apart("sgemm", out, a, b)
    # The library writes column-major, so rows take the transposed product.
    if _stored(out)[0]:
        a, b, out = b.T, a.T, out.T
    (a_is_transposed, lda), (b_is_transposed, ldb), (_, ldc) = map(_stored, (a, b, out))
    stream = stream or a.gpu.default_stream
    sizes, transposed = (a.shape[0], b.shape[1], a.shape[1]), (a_is_transposed, b_is_transposed)
    operators = _operators(stream._gpu)
    operators.sgemm(stream, (a, b, out), sizes, transposed, (lda, ldb, ldc), (alpha, beta))
    return result


def conv2d(
    images: Array,
    filters: Array,
    out: Array | None = None,
    *,
    padding: Pair = 0,
    stride: Pair = 1,
    dilation: Pair = 1,
    algorithm: Literal["direct", "gemm"] | None = None,
    stream: Stream | None = None,
) -> Array:
    """A forward convolution of NCHW `images` with KCYX `filters`, which are not flipped.

    Pairs are height, then width. Without `algorithm` it takes the winner of `find_conv2d`, or a guess.
    """
    convolution = _convolution(images, filters, padding, stride, dilation, algorithm)
    out = _output("conv2d", out, tuple(convolution.output_shape()), images)
    _check("conv2d", out=out)
    _check_apart("conv2d", out, images, filters)
    stream = stream or images.gpu.default_stream
    workspace = stream.gpu.empty(convolution.workspace_size())
    _operators(stream._gpu).conv2d(stream, convolution, (images, filters, out, workspace))
    return out


def find_conv2d(
    images: Array,
    filters: Array,
    *,
    padding: Pair = 0,
    stride: Pair = 1,
    dilation: Pair = 1,
    stream: Stream | None = None,
) -> dict[str, float]:
    """Times each algorithm for these shapes, and returns their seconds, fastest first.

    It waits for the stream, and does not touch the arrays. `conv2d` then takes the winner.
    """
    convolution = _convolution(images, filters, padding, stride, dilation, None)
    stream = stream or images.gpu.default_stream
    return dict(_operators(stream._gpu).find_conv2d(stream, convolution))


@functools.cache
def _operators(gpu: int) -> _native.Operators:
    return _native.Operators(gpu)


def _convolution(
    images: Array, filters: Array, padding: Pair, stride: Pair, dilation: Pair, name: str | None
) -> _native.Convolution:
    _check("conv2d", images=images, filters=filters)
    if (images.ndim, filters.ndim) != (4, 4):
        raise InvalidInputError(f"conv2d: {images.shape} and {filters.shape} are not NCHW and KCYX")
    pairs = _pair(padding), _pair(stride), _pair(dilation)
    return _native.Convolution(images.shape, filters.shape, *pairs, name)


def _pair(value: Pair) -> list[int]:
    pair = list(map(operator.index, value if isinstance(value, tuple | list) else (value, value)))
    if len(pair) != 2 or min(pair) < 0:
        raise InvalidInputError(f"conv2d: {value} is not one or two integers from 0 up")
    return pair


def _output(name: str, out: Array | None, shape: tuple[int, ...], like: Array) -> Array:
    if out is None:
        return like.gpu.empty(shape)
    if checked(out).shape != shape:
        raise InvalidInputError(f"{name}: `out` has the shape {out.shape}, not {shape}")
    return out


def _check(name: str, contiguous: bool = True, **arrays: Array) -> None:
    for role, array in arrays.items():
        if checked(array).dtype != "float32":
            raise InvalidInputError(f"{name}: `{role}` is {array.dtype}, not float32")
        if contiguous and not array.is_contiguous:
            raise InvalidInputError(f"{name}: `{role}` is not contiguous; `copy` it first")


def _check_apart(name: str, out: Array, *inputs: Array) -> None:
    if any(out._overlaps(array) for array in inputs):
        raise InvalidInputError(f"{name}: `out` overlaps an input")


def _stored(matrix: Array) -> tuple[bool, int]:
    """Whether it is the transpose of a column-major matrix, and that one's leading dimension."""
    for is_transposed, stored in enumerate((matrix, matrix.T)):
        (rows, columns), (down, across) = stored.shape, stored.stride()
        if 0 in stored.shape or (columns == 1 and (down == 1 or rows == 1)):
            return bool(is_transposed), max(rows, 1)
        if (down == 1 or rows == 1) and across >= rows:
            return bool(is_transposed), across
    raise InvalidInputError("sgemm: a matrix has neither contiguous rows nor columns; `copy` it")
