"""Starting, Ctrl-C, forking, collecting and exiting, each in a process of its own."""

import signal

import pytest
from support import IS_FULL_SOAK, ON_HARDWARE, run

VIRTUAL = {"HSA_DISPATCH_DEVICE": "virtual"}


def test_importing_needs_no_runtime():
    script = """
        import hsa_dispatch.triton
        assert not {"triton", "torch"} & set(sys.modules)
        assert "libhsa-runtime" not in open("/proc/self/maps").read()
        with refused(hsa.NoRuntimeError, "/absent/libhsa-runtime64.so"):
            hsa.gpu()
    """
    run(script, start="", HSA_DISPATCH_RUNTIME="/absent/libhsa-runtime64.so")


def test_code_chooses_the_device_over_the_environment():
    script = """
        first, second = hsa.virtual.start("gfx90a", "gfx1030", options="vram=256")
        assert (first.target, second.target, hsa.gpu(1)) == ("gfx90a", "gfx1030", second)
        assert hsa.runtime().is_virtual and "vram" not in os.environ["HSA_DISPATCH_VIRTUAL"]
        here, there = first.array([1] * 64, "u4"), second.empty(64, "u4")
        with refused(hsa.ArgumentError, "allow_access"):
            second.default_stream.launch(kernels_of(second).add, WAVE, there, here, 1)
        here.allow_access(second)
        add, stream = kernels_of(second).add, second.default_stream
        before = hsa.virtual.counters()
        with hsa.virtual.held():
            event = stream.launch_recorded(add, WAVE, there, here, 1)
            time.sleep(A_WHILE)
            assert not event.query()
        event.wait()
        assert hsa.virtual.counters().global_stores - before.global_stores == 64
        stream.copy(here, there)
        assert here[0].item() == 2
        for again in (hsa.virtual.start, lambda: hsa.runtime(device="hardware")):
            with refused(hsa.InvalidInputError, "already runs"):
                again()
    """
    run(script, start="", HSA_DISPATCH_DEVICE="hardware")


def test_ctrl_c_ends_every_wait_and_the_work_goes_on():
    run("""
        import signal, threading
        blocker, counter, count = Blocker(gpu), gpu.zeros(1, "u8"), kernels.count
        stream, doomed, out = gpu.stream(queue_size=64), [gpu.stream()], gpu.zeros(1, "u4")
        blocker.block(stream)
        doomed[0].launch(blocker.kernel, ONE, blocker.flag, out)
        event, launched = stream.record(), 0

        def launch_until_full():
            global launched
            while True:
                stream.launch(count, ONE, counter)
                launched += 1

        def behind_another_thread():
            threading.Thread(target=blocker.written.numpy).start()
            time.sleep(A_WHILE)
            blocker.written.write(0)

        def drop_a_stream():
            doomed.clear()
            time.sleep(0)

        waits = [stream.synchronize, event.wait, gpu.synchronize, blocker.written.numpy]
        for wait in [*waits, launch_until_full, behind_another_thread, drop_a_stream]:
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(4 * A_WHILE, os.kill, [os.getpid(), signal.SIGINT]).start()
                wait()
        blocker.open()
        assert counter.item() == launched > 0
        with pytest.raises(hsa.QueueFailedError):
            out.numpy()
    """)


def test_a_handler_that_returns_leaves_the_wait_running():
    run("""
        import signal
        blocker, other, calls = Blocker(gpu), gpu.array([7]), []

        def handler(*_):
            with refused(hsa.InvalidInputError, "signal handler"):
                blocker.written.write(0)
            calls.append(other.item())
            blocker.open()

        signal.signal(signal.SIGALRM, handler)
        blocker.block(stream)
        signal.setitimer(signal.ITIMER_REAL, 4 * A_WHILE)
        assert (blocker.written.item(), calls) == (1, [7])
    """)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("raise RuntimeError", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("pytest.raises(TimeoutError, stream.synchronize, 0)", 0),
    ],
)
def test_a_program_that_gave_up_exits_despite_an_endless_kernel(ending, status):
    script = f"""
        import threading
        blocker = Blocker(gpu)
        blocker.block(stream)
        threading.Thread(target=blocker.written.numpy, daemon=True).start()
        {ending}
    """
    assert "panic" not in run(script, status=status).stderr


def test_queued_work_finishes_at_the_exit_while_daemons_launch():
    script = """
        import atexit
        atexit.register(lambda: print(blocker.written.item(), last.query()))
        import threading, hsa_dispatch as hsa
        gpu = hsa.gpu()
        def launch_for_ever(stream, counter, count):
            while True:
                stream.launch(count, ONE, counter)
                gpu.empty(1)
        for _ in range(3):
            objects = gpu.stream(), gpu.zeros(1, "u8"), kernels_of(gpu).count
            threading.Thread(target=launch_for_ever, args=objects, daemon=True).start()
        blocker = Blocker(gpu)
        blocker.block(gpu.default_stream)
        last = gpu.default_stream.record()
        opener = threading.Timer(1.2, blocker.open)
        opener.daemon = True
        opener.start()
    """
    done = run(script, start="")
    assert (done.stdout, done.stderr) == ("1 True\n", "")


def test_objects_are_collected_in_any_order():
    run("""
        import gc, random
        for seed in range(12):
            own, stream = Kernels(gpu), gpu.stream()
            state, builder = gpu.zeros(64, "u4"), stream.graph()
            node = builder.launch(own.fold, WAVE, state[:], 1)
            graph, prepared = builder.build(), stream.prepare(own.add, WAVE, state, state, 1)
            stream.replay(graph)
            event, view = stream.submit_recorded(prepared), state[3]
            objects = [[it] for it in (own, stream, state, builder, node, graph, prepared, event)]
            del own, stream, state, builder, node, graph, prepared, event
            random.Random(seed).shuffle(objects)
            while objects:
                cycle = objects.pop()
                cycle.append(cycle)
                del cycle
                gc.collect(0)
            assert view.item() == 2
    """)


def test_a_forked_child_gets_errors_and_the_parent_goes_on():
    run("""
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        blocker, counter, count = Blocker(gpu), gpu.zeros(1, "u8"), kernels.count
        prepared, builder = stream.prepare(count, ONE, counter), stream.graph()
        blocker.block(stream)
        stream.launch(count, ONE, counter)
        stream.submit(prepared)
        event = stream.record()
        threading.Thread(target=counter.numpy).start()
        time.sleep(A_WHILE)
        if (child := os.fork()) == 0:
            calls = [hsa.gpu, gpu.stream, counter.numpy, stream.synchronize, event.query]
            calls += [lambda: gpu.empty(1), lambda: kernels.fold, builder.build, stream.abort]
            calls += [lambda: stream.launch(count, ONE, counter), lambda: stream.submit(prepared)]
            for call in [*calls, lambda: prepared.set_grid(ONE), counter.__dlpack__]:
                with refused(hsa.ForkedError, "forked child", "spawn"):
                    call()
            sys.exit(7)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        blocker.open()
        assert (status, counter.item()) == (7, 2)
    """)


def test_a_memory_fault_has_its_address():
    script = """
        out = gpu.zeros(1, "u4")
        stream.launch(kernels.store_at, ONE, out, -(2**36) % 2**64)
        with pytest.raises(hsa.MemoryFaultError) as fault:
            out.numpy()
        assert fault.value.address >> 12 == (out.address - 2**38) >> 12
        print("reported")
    """
    assert run(script, HSA_DISPATCH_VIRTUAL="", **VIRTUAL).stdout == "reported\n"


def test_memory_stays_flat():
    launches, arrays = (1_000_000, 10_000) if IS_FULL_SOAK or ON_HARDWARE else (30_000, 1000)
    script = f"""
        import gc, tracemalloc

        def resident():
            gpu.synchronize()
            gc.collect()
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        counter, count, fold = gpu.zeros(1, "u8"), kernels.count, kernels.fold
        def work(launches, arrays):
            for _ in range(launches):
                stream.launch(count, ONE, counter)
            for value in range(arrays):
                stream.launch(fold, ONE, gpu.empty(1024, "u4"), np.uint32(value))
                if value % 100 == 0:
                    stream.synchronize()

        # Enough to touch all of the stream's rings.
        work(20_000, 200)
        before, references = resident(), sys.getrefcount(counter)
        work({launches}, {arrays})
        growth = resident() - before
        print(growth)
        assert counter.item() == {launches} + 20_000 and sys.getrefcount(counter) == references
        assert growth < 1 << 20

        tracemalloc.start()
        for _ in range(200):
            stream.launch(count, ONE, counter)
        assert tracemalloc.get_traced_memory()[1] < 1024
    """
    print("growth in bytes:", run(script, HSA_DISPATCH_VIRTUAL="").stdout)
