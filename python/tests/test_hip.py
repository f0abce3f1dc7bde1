"""DLPack with memory and streams of the real HIP, which needs a process of its own."""

import pytest
from support import ON_HARDWARE, START, run

WITH_HIP = f"""{START}
import ctypes, threading
from hip import Hip, Tensor, take
hip, blocker = Hip(gpu), Blocker(gpu)
"""


def test_memory_of_hip_is_an_argument_in_order_with_its_stream():
    script = """
        tensor, out = Tensor(hip, range(64)), gpu.zeros(64, "u4")
        hip.block(blocker)
        hip.add(tensor.address, tensor.address, 100)
        stream.launch(kernels.add, WAVE, out, tensor, 1000)
        with pytest.raises(TimeoutError):
            stream.synchronize(A_WHILE)
        assert tensor.loans == 1
        blocker.open()
        assert out.numpy().tolist() == list(range(1100, 1164))
        eventually(lambda: tensor.loans == 0)

        # Once it is imported, one call orders the later work in each direction.
        array, other = hsa.from_dlpack(tensor), gpu.stream()
        assert array.address == tensor.address
        for _ in range(20):
            other.launch(kernels.fold, WAVE, array, 1)
            stream.hand_to_hip(hip.stream, array)
            hip.add(tensor.address, tensor.address, 2)
            stream.wait_for_hip(hip.stream.value, array)
        expected = [folded([100 + lane] + [3] * 20) for lane in range(64)]
        assert array.numpy().tolist() == expected == hip.read(tensor.address)
        with refused(hsa.InvalidInputError, "not a hipStream_t"):
            stream.hand_to_hip(7)
    """
    run(script, WITH_HIP)


def test_our_memory_goes_to_hip_in_order_and_outlives_its_kernels():
    script = """
        array, out = gpu.array(range(64), "u4"), Tensor(hip, [0] * 64)
        assert array.__dlpack_device__() == (10, 0)
        blocker.block(stream)
        stream.launch(kernels.add, WAVE, array, array, 100)
        managed = take(array.__dlpack__(stream=hip.stream.value))
        hip.add(out.address, managed.tensor.data, 1000)
        time.sleep(A_WHILE)
        assert hip.library.hipStreamQuery(hip.stream) != 0
        blocker.open()
        assert hip.read(out.address) == list(range(1100, 1164))

        # A framework deletes a tensor while its kernels are queued. The checker would see a free.
        second = Blocker(gpu)
        hip.block(second)
        hip.add(out.address, managed.tensor.data, 2000)
        stream.synchronize()
        threading.Timer(6 * A_WHILE, second.open).start()
        del array
        managed.deleter(ctypes.addressof(managed))
        gpu.synchronize()
        assert hip.read(out.address) == list(range(2100, 2164))
    """
    run(script, WITH_HIP)


@pytest.mark.parametrize("options", ["check"] if ON_HARDWARE else ["check", "check,large-bar"])
def test_hip_copies_what_it_is_lent_and_lets_go_of_it(options):
    script = """
        import warnings
        from hip import Lent
        warnings.simplefilter("error")

        def through_hip(array):
            managed = take(array.__dlpack__(stream=hip.stream.value))
            hip.add(managed.tensor.data, managed.tensor.data, 1)
            values = hip.read(managed.tensor.data)
            back = hsa.from_dlpack(lent := Lent(managed.tensor.data, (64,)))
            assert not back.is_host and back.numpy().tolist() == values == array.numpy().tolist()
            del back
            eventually(lambda: lent.loans == 0)
            managed.deleter(ctypes.addressof(managed))
            return values

        theirs = Tensor(hip, range(64))
        assert through_hip(hsa.from_dlpack(theirs)) == list(range(1, 65))
        try:
            for round in range(8):
                assert through_hip(gpu.array(range(128), "u4")[64:]) == list(range(65, 129))
                gpu.synchronize()
                if round == 2:
                    mappings = len(open("/proc/self/maps").readlines())
            assert len(open("/proc/self/maps").readlines()) < mappings + 5
        except RuntimeWarning as warning:
            assert "hipMemcpy" in str(warning) and ".so.1.5." in hsa.runtime().path.name
    """
    run(script, WITH_HIP, HSA_DISPATCH_VIRTUAL=options)
