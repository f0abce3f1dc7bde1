"""Arrays and their views, against NumPy."""

import copy
import pickle

import hsa_dispatch as hsa
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import WAVE, refused

DTYPES = ["?", "i1", "u2", "i8", "f2", "f4", "f8", "c16", ml_dtypes.bfloat16, "i2,f8", "S3"]


def random_view(random, shape):
    """A function that takes the same view of an array of ours or of NumPy's."""

    def index(size):
        if random.random() < 0.2:
            return int(random.integers(-size, size))
        ends = [None, None, None, *range(-size - 1, size + 2)]
        start, stop = (ends[random.integers(len(ends))] for _ in range(2))
        return slice(start, stop, [1, 1, 2, -1, -3][random.integers(5)])

    order = random.permutation(len(shape)).tolist()
    key = [index(shape[axis]) for axis in order][: random.integers(len(shape) + 1)]
    key.insert(random.integers(len(key) + 1), None)
    return lambda array: array.transpose(order)[(*key, ...)]


@pytest.mark.parametrize("host", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_values_come_back_from_any_layout(gpu, dtype, host):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype)
    layouts = [values, values.T, values[::-1, :, ::2], values[:0], values[1, 1, 1, ...]]
    for layout in (*layouts, np.broadcast_to(values[0, 0], (3, 4))):
        array = gpu.array(layout, host=host)
        assert (array.shape, array.dtype, array.is_host) == (layout.shape, layout.dtype, host)
        assert array.is_contiguous
        assert array.numpy().tolist() == layout.tolist()


def test_values_are_converted_as_by_numpy(gpu):
    assert_array_equal(gpu.array(np.arange(3, dtype=">i4")), np.arange(3, dtype="i4"), strict=True)
    assert gpu.array([1, 2.5], "bfloat16").view("u2").numpy().tolist() == [0x3F80, 0x4020]
    assert gpu.array([1, 2.5], "float16").view("u2").numpy().tolist() == [0x3C00, 0x4100]
    assert_array_equal(gpu.zeros((2, 3), "i2"), np.zeros((2, 3), "i2"), strict=True)
    assert [row.item() for row in gpu.array([4, 5])] == [4, 5]


def test_random_views_read_and_write_as_numpys_do(gpu):
    random = np.random.default_rng(1)
    mirror = np.arange(120, dtype="i2").reshape(4, 5, 6)
    array = gpu.array(mirror)
    for _ in range(150):
        view = random_view(random, mirror.shape)
        ours, theirs = view(array), view(mirror)
        assert_array_equal(ours.numpy(), theirs, strict=True)
        assert ours.is_contiguous == theirs.flags.c_contiguous
        if theirs.size:
            assert ours.address - array.address == theirs.ctypes.data - mirror.ctypes.data
        ours[...] = theirs[...] = random.integers(100, size=theirs.shape[-1:])
        assert_array_equal(array, mirror)


def test_random_copies_and_fills_in_a_stream_match_numpy(gpu, stream):
    random = np.random.default_rng(2)
    mirror = np.arange(60, dtype="f4").reshape(3, 4, 5)
    array = gpu.array(mirror)
    for step in range(60):
        view = random_view(random, mirror.shape)
        ours, theirs = view(array), view(mirror)
        if step % 3 == 0:
            stream.fill(ours, step)
            theirs[...] = step
        elif step % 3 == 1:
            theirs[...] = random.integers(100, size=theirs.shape)
            stream.copy(ours, theirs)
        else:
            stream.copy(ours, ours[..., ::-1])
            theirs[...] = theirs[..., ::-1].copy()
        assert_array_equal(ours.copy(), theirs)
    assert_array_equal(array, mirror)


def test_a_record_fills_an_array(gpu, stream):
    array = gpu.empty(5, "i2,f8")
    stream.fill(array, (1, 2.5))
    assert array.numpy().tolist() == [(1, 2.5)] * 5


def test_a_kernel_gets_the_first_element_of_a_view(gpu, kernels, stream):
    values = gpu.array(np.arange(192, dtype="u4")).reshape(3, -1)
    stream.launch(kernels.add, WAVE, values[::-1][0], values[1], 1000)
    assert values.reshape(192).numpy().tolist() == [*range(128), *range(1064, 1128)]


def test_a_read_only_view_refuses_writes(gpu, stream):
    array = gpu.zeros(4)
    view = array.readonly()[1:]
    writes = [lambda: view.write(1), lambda: stream.fill(view, 1), view[::2].zero_]
    for write in (*writes, lambda: stream.copy(view, gpu.zeros(3))):
        with refused(hsa.InvalidInputError, "read-only"):
            write()
    array[:] = 2
    assert view.numpy().tolist() == [2, 2, 2]


def test_bad_shapes_dtypes_and_indices_are_refused(gpu, stream):
    array = gpu.zeros((2, 3))
    for dtype in (object, "i4,O", ">f4", "U0", "(2,)f4"):
        with refused(hsa.InvalidInputError, "cannot have the dtype"):
            gpu.empty(1, dtype)
    with refused(hsa.InvalidInputError, "cannot have the dtype"):
        array.reshape(-1).view(object)
    for size in (2**45, 2**70):
        with pytest.raises(MemoryError):
            gpu.empty(size)
    for key in (2, (0, -4), (0, 0, 0), (..., ...), [0], 1.0, True):
        with pytest.raises(IndexError):
            array[key]
    mistakes = [
        lambda: gpu.empty((2, -1)),
        lambda: array.reshape(4),
        lambda: array.reshape(-2, -3),
        lambda: array.T.reshape(6),
        lambda: array.view("f8"),
        lambda: array.transpose(0, 0),
        lambda: array.write([1, 2]),
        lambda: stream.copy(array, array.T),
        lambda: stream.copy(array, array.view("i4")),
    ]
    for mistake in mistakes:
        with pytest.raises(ValueError, match=r"."):
            mistake()
    with refused(TypeError, "expected an Array"):
        stream.copy(np.zeros(3), array)
    assert not array.numpy().any()


def test_copying_makes_another_array_and_pickling_is_refused(gpu):
    array = gpu.array([1, 2])
    copies = [copy.copy(array), copy.deepcopy(array), array.clone()]
    array.zero_()
    assert [it.numpy().tolist() for it in copies] == [[1, 2]] * 3
    with refused(TypeError, "numpy()"):
        pickle.dumps(array)


def test_a_pool_reuses_memory_in_stream_order(gpu, kernels, stream):
    pool, total, addresses = gpu.pool(), gpu.zeros(64, "u4"), set()
    for value in range(50):
        temporary = pool.empty(64, "u4", stream=stream)
        addresses.add(temporary.address)
        stream.launch(kernels.add, WAVE, temporary, total, value)
        stream.copy(total, temporary)
        del temporary
    assert (total[0].item(), len(addresses), pool.held_bytes) == (sum(range(50)), 1, 4096)
    pool.trim()
    assert pool.held_bytes == 0
