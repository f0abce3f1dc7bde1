"""Arguments by the kernel's metadata."""

import ctypes
import math
import struct

import hsa_dispatch as hsa
import ml_dtypes
import numpy as np
import pytest
from support import ONE, ROOT, WAVE, kernels_of, refused

INTEGERS = {
    "signed char": "i1",
    "unsigned char": "u1",
    "short": "i2",
    "unsigned short": "u2",
    "int": "i4",
    "unsigned int": "u4",
    "long": "i8",
    "unsigned long": "u8",
}
RECORD = np.dtype([("whole", "i4"), ("fraction", "f4"), ("wide", "f8")])


@pytest.fixture
def opencl(gpu):
    return kernels_of(gpu, "kernels.cl")


@pytest.fixture
def stored(gpu, stream):
    """What a kernel stores to its first argument."""

    def launch(kernel, dtype, *values, size=1):
        out = gpu.zeros(size, dtype)
        stream.launch(kernel, ONE, out, *values)
        return out.numpy().tolist() if size > 1 else out.item()

    return launch


@pytest.mark.parametrize(("name", "dtype"), INTEGERS.items())
def test_an_integer_takes_its_parameters_whole_range_and_no_more(kernels, stored, name, dtype):
    kernel, limits = kernels.module.kernel(f"store<{name}>"), np.iinfo(dtype)
    for value in (limits.min, limits.max, True, np.int64(7), np.uint8(100), np.array(5)):
        assert stored(kernel, dtype, value) == value
    for value in (limits.min - 1, limits.max + 1, 10**50, -(10**50), 1.0, np.float32(2)):
        with refused(hsa.ArgumentError, f"argument 1 must be {np.dtype(dtype)}, which", "not fit"):
            stored(kernel, dtype, value)


def test_a_number_becomes_the_float_that_the_kernel_takes(kernels, opencl, stored):
    single, double = (kernels.module.kernel(f"store<{name}>") for name in ("float", "double"))
    for kernel, code in ((opencl.store_half, "e"), (single, "f"), (double, "d")):
        values = (0.1, 3, np.float64(0.3), np.float16(2.5), np.int8(-4), ml_dtypes.bfloat16(1.5))
        for value in (*values, -math.inf):
            [rounded] = struct.unpack(code, struct.pack(code, float(value)))
            assert stored(kernel, code, value) == rounded
        assert math.isnan(stored(kernel, code, math.nan))
    with refused(hsa.ArgumentError, "argument 1 (value) must be float16, which 70000 does not"):
        stored(opencl.store_half, "f2", 70000)
    with refused(hsa.ArgumentError, "must be float32, which 1e+39"):
        stored(single, "f4", 1e39)


def test_a_bool_is_0_or_1(kernels, stored):
    kernel = kernels.module.kernel("store<bool>")
    assert [stored(kernel, "?", value) for value in (True, 0, np.True_)] == [True, False, True]
    with refused(hsa.ArgumentError, "must be bool"):
        stored(kernel, "?", 2)


def test_without_types_a_number_becomes_the_size(kernels, stored):
    assert stored(kernels.plain, "i8", -2, np.int64(-3), 2**40, size=3) == [-2, -3, 2**40]
    assert stored(kernels.plain, "i8", 0xFFFF, 0xFFFFFFFF, 2**64 - 1, size=3) == [-1, -1, -1]
    bits = list(struct.unpack("<hiq", struct.pack("<efd", 1.5, 2.5, 3.5)))
    assert stored(kernels.plain, "i8", 1.5, np.float64(2.5), np.float32(3.5), size=3) == bits
    assert stored(kernels.plain, "i8", ml_dtypes.bfloat16(1), 0, 0, size=3)[0] == 0x3F80
    with refused(hsa.ArgumentError, "argument 1 must be a value of 2 bytes, which 65536"):
        stored(kernels.plain, "i8", 65536, 0, 0, size=3)


def test_typed_gives_the_types_that_the_file_lacks(kernels, stored):
    kernel = kernels.plain.typed("int64*", "bfloat16", "float", None)
    assert stored(kernel, "i8", 1, 1, 1, size=3) == [0x3F80, 0x3F800000, 1]
    with refused(hsa.ArgumentError, "must be an array of int64, but is one of float64"):
        stored(kernel, "f8", 1, 1, 1, size=3)
    assert kernels.plain_add.typed(None, "const void*").parameters[1].is_readonly
    for types in (["int32"], [None, "float64"], [None, "f2*"], [None] * 4 + ["i4"], ["f4**"]):
        with pytest.raises(hsa.InvalidInputError):
            kernels.plain.typed(*types)


def test_records_pass_as_structs(kernels, stored):
    class Record(ctypes.Structure):
        _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_float), ("c", ctypes.c_double))

    values = (-1, 0.5, 1e100)
    record, swapped = np.array(values, RECORD), np.array(values, RECORD.newbyteorder())
    for value in (record, record[()], swapped, Record(*values), struct.pack("ifd", *values)):
        assert stored(kernels.store_record, RECORD, value) == values
    with refused(hsa.ArgumentError, "argument 1 must be a value of 16 bytes", "of 12 bytes"):
        stored(kernels.store_record, RECORD, np.zeros((), "i4,f8"))
    for value in (1, "text", None, np.array([None, None]), {}):
        with refused(hsa.ArgumentError, "argument 1 "):
            stored(kernels.store_record, RECORD, value)


def test_vectors_pass_as_sequences(opencl, stored):
    found = stored(opencl.store_vectors, "f4", (1, 2.5, 3, 4), np.array([5, 6, 7]), size=8)
    assert found[:5] == [1, 2.5, 3, 4, 7]
    for four, three in ((1.0, (1, 2, 3)), ((1, 2), (1, 2, 3)), ([1e39] * 4, (1, 2, 3))):
        with refused(hsa.ArgumentError, "argument 1 (four)"):
            stored(opencl.store_vectors, "f4", four, three, size=8)
    for three in ((1, 2, 256), (1.0, 2.0, 3.0)):
        with refused(hsa.ArgumentError, "argument 2 (three)"):
            stored(opencl.store_vectors, "f4", (1, 2, 3, 4), three, size=8)


def test_a_pointer_is_an_array_none_or_wrapped(gpu, kernels, stored):
    array = gpu.zeros(1)
    for value in (array, hsa.Pointer(array.address), ctypes.c_void_p(array.address)):
        assert stored(kernels.is_null, "u4", value) == 0
    assert stored(kernels.is_null, "u4", None) == 1
    with refused(hsa.ArgumentError, "argument 1 must be an array", "hsa.Pointer"):
        stored(kernels.is_null, "u4", array.address)
    with refused(hsa.ArgumentError, "argument 1 is in the host's own memory", "gpu.array"):
        stored(kernels.is_null, "u4", np.zeros(1, "f4"))
    with refused(hsa.ArgumentError, "array of float32, but is one of float64", "view"):
        stored(kernels.is_null, "u4", gpu.zeros(1, "f8"))
    assert stored(kernels.is_null, "i4", array.view("u1")) == 0


def test_a_local_pointer_is_a_size(gpu, opencl, stream):
    out = gpu.empty(64, "u4")
    stream.launch(opencl.through_local, WAVE, out, 256, 10)
    assert out.numpy().tolist() == list(range(73, 9, -1))
    for size in (-1, 1.5, out):
        with refused(hsa.ArgumentError, "argument 1 (room) must be a size of local memory"):
            stream.launch(opencl.through_local, WAVE, out, size, 10)


def test_a_wrong_count_names_the_signature(gpu, kernels, stream):
    for arguments in ((), (1.5,), [gpu.empty(1, "u4")] * 40):
        with refused(TypeError, f"takes 3 arguments, but got {len(arguments)}", "add(unsigned"):
            stream.launch(kernels.add, ONE, *arguments)
    for arguments in ((), (kernels.add,), (ONE, kernels.add), (kernels.add, (1, 1, 1))):
        with refused(TypeError, "takes a Kernel, a Grid"):
            stream.launch(*arguments)


def test_parameters_say_what_the_file_does(kernels, opencl):
    assert opencl.scale.parameters == (
        hsa.Parameter("out", "pointer", 8, "float32", False),
        hsa.Parameter("in", "pointer", 8, "float32", True),
        hsa.Parameter("factor", "value", 4, "float32", False),
    )
    assert [it.is_readonly for it in kernels.add.parameters] == [False, True, False]
    assert [it.dtype for it in kernels.plain.parameters] == [None] * 4


@pytest.mark.virtual_gpu("gfx90a")
def test_occupancy_names_its_limit(virtual_gpu):
    # A CDNA 2 compute unit has 64 KiB of LDS, and four SIMDs with eight wave slots each.
    kernel, units = kernels_of(virtual_gpu).reverse, virtual_gpu.properties.compute_units

    def occupancy(lds):
        return kernel.occupancy(hsa.Grid(groups=1, group_size=256, lds=lds))

    assert occupancy(1024) == hsa.Occupancy(8 * units, 8, 8, "waves")
    assert occupancy(32768) == hsa.Occupancy(2 * units, 2, 8, "LDS")
    with refused(hsa.GridError, "no occupancy", "LDS"):
        occupancy(65537)


@pytest.mark.virtual_gpu("gfx90a")
def test_without_metadata_numbers_must_have_a_size(virtual_gpu):
    module = virtual_gpu.load(ROOT / "tests/corpus/files/nometa.co")
    kernel, stream = module.kernel(module.kernel_names[0]), virtual_gpu.stream()
    assert kernel.parameters is None
    with refused(hsa.ArgumentError, "argument 1 is of type int", "no metadata", "np.int32(7)"):
        stream.prepare(kernel, ONE, virtual_gpu.empty(1), 7)
    assert stream.prepare(kernel, ONE, virtual_gpu.empty(1), np.int32(7)).kernel is kernel
