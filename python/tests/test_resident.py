"""Resident kernels, with the functions of kernels/resident.hip."""

import ctypes
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import hsa_dispatch as hsa
import numpy as np
import pytest
from support import A_WHILE, code, eventually, folded, refused, run


@pytest.fixture
def module(gpu):
    return gpu.load(code("resident.hip", gpu.target, hsa.RESIDENT_HEADER))


def test_calls_take_arrays_in_order_with_streams(gpu, module, stream, blocker):
    values, partial = gpu.zeros(100, "f4"), gpu.empty(3, "f4")
    with module.resident("worker", groups=3, group_size=128) as worker:
        total = worker.function("total")
        blocker.block(stream)
        stream.copy(values, np.arange(100, dtype="f4"))
        ticket = total.post(partial, values, 100)
        with refused(hsa.WaitTimeoutError, "timed out"):
            ticket.result(A_WHILE)
        assert not ticket.query()
        blocker.open()
        assert (ticket.result(), total(partial, values, 10)) == (4950, 45)
        assert partial.numpy().tolist() == [18, 12, 15]
        worker.wait(stream.record())
        worker.record().wait()
    assert not worker.is_running
    assert (total.crew, [it.is_readonly for it in total.parameters]) == ("grid", [0, 1, 0])


def test_results_have_the_functions_types(module):
    worker = module.resident("worker")
    pair = struct.pack("if", -3, 0.5)
    cases = {"short": -7, "unsigned long": 2**64 - 1, "double": 0.1, "_Float16": 1.5, "bool": True}
    for name, value in {**cases, "Pair": pair}.items():
        result = worker.function(f"same<{name}>")(value)
        assert (result, type(result)) == (value, type(value))


def test_threads_share_a_kernel_that_keeps_ending(module):
    worker = module.resident("worker", idle=0)
    fold = worker.function("fold")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fold, [5] * 100))
    assert sorted(results) == sorted(folded([5] * count) for count in range(1, 101))
    eventually(lambda: not worker.is_running)
    launches = worker.launches
    assert (fold(1), worker.launches > launches) == (folded([5] * 100 + [1]), True)


def test_bad_calls_and_options_are_refused(gpu, module):
    worker = module.resident("worker", groups=None, group_size=256)
    total, floats = worker.function("total"), gpu.zeros(4, "f4")
    with refused(hsa.ArgumentError, "cannot call total", "array of float32"):
        total(floats, gpu.zeros(4, "i4"), 4)
    with refused(hsa.ArgumentError, "cannot call total", "takes 3 arguments"):
        total.post(floats)
    with refused(hsa.ArgumentError, "cannot call fold", "uint32"):
        worker.function("fold")(-1)
    with refused(hsa.NotFoundError, "totl", ", ".join(worker.function_names)):
        worker.function("totl")
    assert worker.groups > 1
    with refused(hsa.GridError, "cannot stay resident"):
        module.resident("worker", groups=worker.groups, group_size=256)


def test_another_thread_aborts_a_call_that_never_ends(gpu, module):
    worker, flag = module.resident("worker"), gpu.zeros(1, "u4", host=True)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(worker.function("await"), flag)
        time.sleep(A_WHILE)
        worker.abort()
        with refused(hsa.QueueFailedError, "aborted"):
            call.result()
    ctypes.c_uint32.from_address(flag.address).value = 1
    assert module.resident("worker").function("await")(flag) is None


def test_a_trap_names_its_function_and_a_stuck_call_does_not_hold_the_exit():
    done = run(
        """
        module = gpu.load(code("resident.hip", gpu.target, hsa.RESIDENT_HEADER))
        worker, flag = module.resident("worker", idle=None), gpu.zeros(1, "u4", host=True)
        worker.function("await").post(flag)
        module.resident("worker").function("trap")()
        """,
        status=1,
    )
    assert "trap in worker" in done.stderr
