"""Any number of threads, on the same objects."""

import contextlib
import gc
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import hsa_dispatch as hsa
import numpy as np
import pytest
from support import A_WHILE, IS_FULL_SOAK, ONE, PATIENCE, WAVE, refused


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def in_threads(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def test_every_wait_releases_the_gil(gpu, kernels, blocker):
    # An earlier test's traceback may hold a failed stream, which `gpu.synchronize` would report.
    gc.collect()
    counter = gpu.zeros(1, "u8")
    waits = [
        lambda streams: streams[0].synchronize(),
        lambda streams: streams[0].record().wait(),
        lambda streams: gpu.synchronize(),
        lambda streams: blocker.written.numpy(),
        lambda streams: blocker.written.write(0),
        lambda streams: [streams[0].launch(kernels.count, ONE, counter) for _ in range(200)],
        lambda streams: kernels.module.variable("tally").read("u4"),
        lambda streams: streams.clear(),
    ]
    for wait in waits:
        blocker.flag.write(0)
        streams, opener = [gpu.stream(queue_size=64)], threading.Timer(A_WHILE, blocker.open)
        blocker.block(streams[0])
        start = time.monotonic()
        opener.start()
        wait(streams)
        assert time.monotonic() - start >= A_WHILE
        opener.join()


def test_no_increment_is_lost_on_shared_or_own_streams(gpu, kernels):
    """The kernel uses no atomic, so only the order between streams makes this right."""
    counter, shared, count = gpu.zeros(1, "u8"), gpu.stream(queue_size=64), kernels.count
    prepared, builder = shared.prepare(count, ONE, counter), shared.graph()
    builder.launch(count, ONE, counter)
    graph = builder.build()

    def work(index):
        stream, seen = shared if index % 2 else gpu.stream(queue_size=64), 0
        for step in range(40):
            stream.launch(count, ONE, counter)
            stream.submit(prepared)
            stream.replay(graph)
            if step % 10 == 0:
                assert seen < (seen := counter.item())

    in_threads(6, work)
    assert counter.item() == 6 * 40 * 3


def test_threads_write_their_own_columns_of_one_array(gpu):
    array = gpu.zeros((8, 6), "i4")
    in_threads(6, lambda index: [array[:, index].write(index + step) for step in range(10)])
    assert (array.numpy() == np.arange(6) + 9).all()


def test_a_stream_can_be_used_and_aborted_while_another_thread_waits(gpu, kernels, blocker):
    stream, counter, count = gpu.stream(queue_size=64), gpu.zeros(1, "u8"), kernels.count
    blocker.block(stream)
    with ThreadPoolExecutor(2) as pool:
        waiting = pool.submit(stream.synchronize)
        time.sleep(A_WHILE)
        stream.launch(count, ONE, counter)
        stuck = pool.submit(lambda: [stream.launch(count, ONE, counter) for _ in range(200)])
        time.sleep(A_WHILE)
        with pytest.raises(TimeoutError):
            stream.synchronize(A_WHILE)
        stream.abort()
        for future in (waiting, stuck):
            with refused(hsa.QueueFailedError, "aborted"):
                future.result(PATIENCE)


def test_random_calls_on_shared_objects_neither_crash_nor_race(gpu, kernels):
    """The checker fails this test if any of the work races, or uses memory that is gone."""
    add = kernels.add
    streams = [gpu.stream(queue_size=64) for _ in range(2)]
    arrays = [gpu.zeros(64, "u4") for _ in range(3)]
    prepared, builder = streams[0].prepare(add, WAVE, *arrays[:2], 1), streams[0].graph()
    node = builder.launch(add, WAVE, *arrays[1:], 1)
    graph = builder.build()

    def work(seed):
        choice, done = random.Random(seed).choice, 0
        calls = [
            lambda: choice(streams).launch(add, WAVE, choice(arrays), choice(arrays), 1),
            lambda: choice(streams).submit(prepared),
            lambda: choice(streams).replay(graph),
            lambda: prepared.set_arg(choice([0, 1]), choice(arrays)),
            lambda: graph.set_arg(node, choice([0, 1]), choice(arrays)),
            lambda: choice(streams).copy(choice(arrays), choice(arrays)),
            lambda: choice(streams).fill(choice(arrays), 3),
            lambda: choice(streams).wait(choice(streams).record()),
            lambda: choice(streams).synchronize(),
            lambda: choice(arrays).write(5),
            lambda: arrays.__setitem__(choice([0, 1, 2]), gpu.zeros(64, "u4")),
            lambda: check_uniform(choice(arrays)),
        ]
        for step in range(5000 if IS_FULL_SOAK else 250):
            with contextlib.suppress(hsa.QueueFailedError):
                choice(calls)()
                done += 1
            if seed == 0 and step % 100 == 50:
                old, streams[0] = streams[0], gpu.stream(queue_size=64)
                old.abort()
                arrays[:] = [gpu.zeros(64, "u4") for _ in range(3)]
                streams[1] = gpu.stream(queue_size=64)
        return done

    def check_uniform(array):
        assert len(set(array.numpy().tolist())) == 1

    assert min(in_threads(6, work)) > 50
