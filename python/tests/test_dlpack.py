"""DLPack's capsules, layouts and deleters, in a process without HIP."""

import threading
import time

import hsa_dispatch as hsa
import numpy as np
import pytest
from hip import Lent, take
from numpy.testing import assert_array_equal
from support import A_WHILE, WAVE, eventually, refused, run


@pytest.fixture
def memory(gpu):
    return gpu.array(np.arange(64, dtype="u4"))


def lent(memory, *layout, offset=0, **options):
    return Lent(memory.address + offset, *layout, device=memory.__dlpack_device__(), **options)


def test_numpy_shares_pinned_memory_after_the_work_on_it(gpu, kernels, stream, blocker):
    array = gpu.zeros((8, 8), "u4", host=True)
    blocker.block(stream)
    stream.launch(kernels.add, WAVE, array, array, 5)
    threading.Timer(A_WHILE, blocker.open).start()
    shared = np.from_dlpack(array.T[::-2])
    assert (shared.shape, shared.strides, shared.sum()) == ((4, 8), (-8, 32), 160)
    shared[0, 0] = 10
    stream.launch(kernels.add, WAVE, array, array, 1)
    assert array[0, 7].item() == 11
    assert not np.from_dlpack(array.readonly()).flags.writeable
    del array
    gpu.synchronize()
    assert shared[0, 0] == 11


def test_device_memory_goes_to_the_cpu_only_as_a_copy(gpu, memory):
    assert_array_equal(np.from_dlpack(memory[::2], device="cpu"), np.arange(0, 64, 2))
    refusals = [
        lambda: memory.__dlpack__(dl_device=(1, 0), copy=False),
        lambda: memory.__dlpack__(dl_device=(2, 0)),
        memory.readonly().__dlpack__,
        memory.view("i2,i2").__dlpack__,
    ]
    for refusal in refusals:
        with pytest.raises(BufferError):
            refusal()
    with refused(ValueError, "no stream 1"):
        memory.__dlpack__(stream=1)


@pytest.mark.parametrize(
    ("dtype", "code"),
    [("f2", (2, 16)), ("bfloat16", (4, 16)), ("?", (6, 8)), ("float8_e4m3fn", (10, 8))],
)
def test_an_export_has_the_headers_layout(gpu, dtype, code):
    array = gpu.zeros((3, 5), dtype).T[1:]
    for copy in (None, True):
        managed = take(array.__dlpack__(copy=copy))
        tensor, strides = managed.tensor, [3, 1] if copy else [1, 5]
        assert (tensor.code, tensor.bits, tensor.lanes) == (*code, 1)
        assert (tensor.shape[: tensor.ndim], tensor.strides[:2]) == ([4, 3], strides)
        assert (tensor.data == array.address, tensor.device[0]) == (not copy, 10)
        managed.deleter(np.ctypeslib.ctypes.addressof(managed))


@pytest.mark.parametrize("flags", [None, 0, 1])
def test_an_import_has_the_producers_layout(memory, flags):
    values = np.arange(64, dtype="u4")
    cases = [
        (lent(memory, (4, 16), flags=flags), values.reshape(4, 16)),
        (lent(memory, (3, 2), (-8, 1), offset=80, flags=flags), [[20, 21], [12, 13], [4, 5]]),
        (lent(memory, (), flags=flags, byte_offset=28), 7),
        (lent(memory, (0, 3), flags=flags), np.empty((0, 3))),
    ]
    for tensor, expected in cases:
        array = hsa.from_dlpack(tensor)
        assert_array_equal(array, np.array(expected, "u4"), strict=True)
        assert array.is_readonly == (flags == 1)
        del array
        eventually(lambda tensor=tensor: tensor.loans == 0)


def test_a_tensor_that_does_not_fit_is_refused_and_deleted(memory):
    host = np.zeros(4, "u4")
    cases = {
        "is not memory of": Lent(host.ctypes.data, (4,)),
        "reach past the end": lent(memory, (2**33,)),
        "is not a tensor's": lent(memory, (2**62, 2**62), (4, 1)),
        "4 lanes": lent(memory, (4,), lanes=4),
        "code 3 and 32 bits": lent(memory, (4,), code=3),
        "-1 dimensions": lent(memory, (4,), ndim=-1),
        "device type 2": Lent(memory.address, (4,), device=(2, 0)),
    }
    for text, tensor in cases.items():
        with refused(hsa.Error, text):
            hsa.from_dlpack(tensor)
        eventually(lambda tensor=tensor: tensor.loans == 0)


def test_a_deleter_runs_after_the_last_use_and_may_call_us(gpu, kernels, stream, blocker, memory):
    class Calling(Lent):
        def delete(self, _):
            stream.synchronize()
            self.seen = out[0].item()

    tensor, out = Calling(memory.address, (64,)), gpu.zeros(64, "u4")
    blocker.block(stream)
    stream.launch(kernels.add, WAVE, out, tensor, 9)
    time.sleep(3 * A_WHILE)
    assert not hasattr(tensor, "seen")
    blocker.open()
    eventually(lambda: hasattr(tensor, "seen"))
    assert tensor.seen == 9


def test_our_own_tensor_comes_back_as_the_same_buffer(gpu, kernels, stream, memory):
    class Wrapper:
        __dlpack__, __dlpack_device__ = memory[8:].__dlpack__, memory.__dlpack_device__

    back = hsa.from_dlpack(Wrapper)
    stream.launch(kernels.add, WAVE, memory, memory, 1)
    assert back[0].item() == 9


def test_no_deleter_runs_once_the_interpreter_ends_or_in_a_forked_child():
    script = """
        from hip import Lent
        class Loud(Lent):
            def delete(self, _, write=os.write):
                write(1, b"deleted %d\\n" % self.shape)
        memory = gpu.zeros(64, "u4")
        tensors = [Loud(memory.address, (size,)) for size in (1, 2)]
        early, late = map(hsa.from_dlpack, tensors)
        if os.fork() == 0:
            del early
            time.sleep(A_WHILE)
            sys.exit()
        os.wait()
        stream.launch(kernels.fold, ONE, early, 1)
        del early
    """
    assert run(script).stdout == "deleted 1\n"
