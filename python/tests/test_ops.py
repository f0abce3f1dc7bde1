"""The operators, against NumPy in double precision."""

import itertools

import hsa_dispatch as hsa
import numpy as np
import pytest
from hsa_dispatch import ops
from numpy.testing import assert_allclose, assert_array_equal
from support import refused

random = np.random.default_rng(3)


def normal(*shape):
    return random.standard_normal(shape, "f4")


def test_vecadd_adds_also_in_place(gpu):
    a, b = normal(3, 100), normal(3, 100)
    ours = gpu.array(a)
    assert_array_equal(ops.vecadd(ours, gpu.array(b)), a + b)
    assert_array_equal(ops.vecadd(ours, ours, ours), a + a)


@pytest.mark.parametrize("sizes", [(5, 7, 9), (1, 7, 3), (4, 1, 1), (3, 2, 0), (0, 2, 3)])
def test_sgemm_takes_rows_or_columns_with_gaps(gpu, stream, sizes):
    def stored(values, by_columns):
        room = gpu.zeros((12, 13))
        view = (room.T if by_columns else room)[1:, 2:][: len(values), : values.shape[1]]
        view.write(values)
        return view

    m, n, k = sizes
    a, b, c = normal(m, k), normal(k, n), normal(m, n)
    for orders in itertools.product([False, True], repeat=3):
        found = ops.sgemm(*map(stored, (a, b, c), orders), alpha=2, beta=-1, stream=stream)
        assert_allclose(found, 2 * a.astype("f8") @ b - c, atol=1e-5)
    assert_allclose(ops.sgemm(gpu.array(a), gpu.array(b)), a.astype("f8") @ b, atol=1e-5)


@pytest.mark.parametrize("algorithm", ["direct", "gemm", None])
def test_conv2d_matches_sliding_windows(gpu, algorithm):
    images, filters = normal(2, 3, 8, 9), normal(4, 3, 3, 2)
    padded = np.pad(images.astype("f8"), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]
    arrays, steps = (gpu.array(images), gpu.array(filters)), {"stride": (2, 1), "dilation": (1, 2)}
    if algorithm is None:
        assert set(ops.find_conv2d(*arrays, padding=1, **steps)) == {"direct", "gemm"}
    found = ops.conv2d(*arrays, padding=1, algorithm=algorithm, **steps)
    assert_allclose(found, np.einsum("nchwyx,kcyx->nkhw", windows, filters), atol=1e-5)


def test_what_does_not_fit_is_refused(gpu):
    square, tensor = gpu.zeros((4, 4)), gpu.zeros((1, 1, 2, 2))
    mistakes = {
        "shapes (4, 4) and (16,) differ": lambda: ops.vecadd(square, square.reshape(16)),
        "`b` is int32": lambda: ops.vecadd(square, square.view("i4")),
        "not contiguous": lambda: ops.vecadd(square, square.T),
        "vecadd: `out` overlaps": lambda: ops.vecadd(square[:2], square[:2], square[1:3]),
        "read-only": lambda: ops.vecadd(square, square, square.readonly()),
        "cannot multiply": lambda: ops.sgemm(square, square[:3]),
        "sgemm: `out` overlaps": lambda: ops.sgemm(square, square, square),
        "neither contiguous": lambda: ops.sgemm(square[::-1], square),
        "`beta` scales": lambda: ops.sgemm(square, square, beta=1),
        "not an algorithm": lambda: ops.conv2d(tensor, tensor, algorithm="fft"),
        "from 0 up": lambda: ops.conv2d(tensor, tensor, padding=-1),
        "NCHW": lambda: ops.conv2d(square, tensor),
    }
    for text, mistake in mistakes.items():
        with refused(hsa.InvalidInputError, text):
            mistake()
