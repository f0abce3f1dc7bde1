"""Launches, events, prepared launches and modules."""

import asyncio
import ctypes
import pickle

import hsa_dispatch as hsa
import numpy as np
import pytest
from support import A_WHILE, ONE, ROOT, WAVE, Kernels, code, folded, refused, run


def test_the_readmes_example_runs(gpu, tmp_path):
    blocks = (ROOT / "README.md").read_text().split("```")[1::2]
    [kernel] = [block[2:] for block in blocks if "kernel void vadd" in block]
    [example] = [block[7:] for block in blocks if block.startswith("python\n")]
    (tmp_path / "vadd.cl").write_text(kernel)
    (tmp_path / "vadd.hsaco").symlink_to(code(tmp_path / "vadd.cl", gpu.target))
    assert "[0. 2. 4.]" in run(example, start=f"os.chdir({str(tmp_path)!r})\n").stdout


def test_launches_run_in_order_through_a_small_ring(gpu, kernels):
    stream, state, fold = gpu.stream(queue_size=64), gpu.zeros(1, "u4"), kernels.fold
    for value in range(1000):
        stream.launch(fold, ONE, state, value)
    assert state.item() == folded(range(1000))


def test_grids_have_three_axes_and_lds(gpu, kernels, stream):
    z, y, x = np.indices((4, 6, 10), "u4")
    in_groups = hsa.Grid(groups=[2, 3, np.int64(2)], group_size=(5, 2, 2))
    assert repr(in_groups) == "Grid(items=(10, 6, 4), group_size=(5, 2, 2))"
    for grid in (in_groups, hsa.Grid(items=(10, 6, 4), group_size=(5, 2, 2))):
        out = gpu.empty(x.shape, "u4")
        stream.launch(kernels.coordinates, grid, out, 10, 6)
        assert (out.numpy() == x | y << 8 | z << 16).all()
    stream.launch(kernels.reverse, hsa.Grid(groups=1, group_size=240, lds=960), out)
    assert out.numpy().ravel().tolist() == list(range(240))[::-1]


def test_bad_grids_and_options_are_refused(gpu, kernels, stream):
    for sizes in ({}, {"items": 1, "groups": 1}):
        with refused(TypeError, "either `items` or `groups`"):
            hsa.Grid(**sizes, group_size=1)
    for items in (-1, 1.5, (), (1, 1, 1, 1), "12", 2**64):
        with refused(hsa.GridError, "`items` must be one to three integers"):
            hsa.Grid(items=items, group_size=1)
    for sizes in ({"items": 0}, {"items": 2**32}, {"items": 1, "lds": 2**20}):
        with refused(hsa.GridError, "cannot launch"):
            stream.launch(kernels.add_to_tally, hsa.Grid(**sizes, group_size=1), 0)
    for options in ({"priority": "urgent"}, {"queue_size": 100}, {"compute_units": [9999]}):
        with pytest.raises(hsa.InvalidInputError):
            gpu.stream(**options)
    with refused(hsa.InvalidInputError, "timeout"):
        stream.synchronize(-1)
    with refused(hsa.NoGpuError, "no GPU 99", "choose from"):
        hsa.gpu(99)


def test_a_stream_waits_for_a_writer_and_not_for_a_reader(gpu, kernels, stream, blocker):
    shared, other = gpu.zeros(64, "u4"), gpu.stream(priority="high", compute_units=range(4))
    outs = [gpu.empty(64, "u4") for _ in range(3)]
    blocker.block(stream)
    stream.launch(kernels.add, WAVE, outs[0], shared, 1)
    stream.launch(kernels.plain_add, WAVE, outs[0], shared.readonly(), 1)
    other.launch(kernels.add, WAVE, outs[1], shared, 2)
    assert outs[1][0].item() == 2

    stream.launch(kernels.plain_add, WAVE, outs[0], shared, 1)
    other.launch(kernels.add, WAVE, outs[2], shared, 3)
    with pytest.raises(TimeoutError):
        other.synchronize(A_WHILE)
    blocker.open()
    assert outs[2][0].item() == 3


def test_events_order_streams_and_have_times(gpu, kernels, stream, blocker):
    before, other = hsa.runtime().now_ns(), gpu.stream()
    start = stream.record()
    blocker.block(stream)
    kernel = stream.launch_recorded(kernels.count, ONE, gpu.zeros(1, "u8"))
    other.wait(kernel)
    end = other.record()
    with refused(hsa.WaitTimeoutError, "timed out") as timeout:
        end.wait(A_WHILE)
    assert timeout.value.fix
    assert not any([kernel.query(), end.query(), stream.query()])
    start.wait()
    blocker.open()
    end.wait()
    began, ended = kernel.timing()
    assert before < began <= ended <= hsa.runtime().now_ns()
    assert end.elapsed_since(start) > 0


def test_events_can_be_awaited_and_cancelled(gpu, kernels, stream, blocker):
    async def main():
        blocker.block(stream)
        events = [stream.record() for _ in range(200)]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(events[0], A_WHILE)
        asyncio.get_running_loop().call_later(A_WHILE, blocker.open)
        await asyncio.gather(*events)
        assert all(event.query() for event in events)

        doomed = gpu.stream()
        type(blocker)(gpu).block(doomed)
        asyncio.get_running_loop().call_later(A_WHILE, doomed.abort)
        with refused(hsa.QueueFailedError, "aborted"):
            await doomed.record()

    asyncio.run(main())


def test_a_prepared_launch_is_patched_and_keeps_its_arrays(gpu, kernels, stream):
    state, other = gpu.zeros(64, "u4"), gpu.zeros(64, "u4")
    prepared = stream.prepare(kernels.fold, ONE, state, 0)
    for value in range(300):
        prepared.set_arg(1, value)
        stream.submit(prepared)
    for index, value in ((1, -1), (1, other), (0, 5), (0, gpu.empty(1)), (2, 0)):
        with pytest.raises(hsa.Error, match=f"argument {index}|2 arguments"):
            prepared.set_arg(index, value)
    prepared.set_arg(0, other)
    prepared.set_grid(WAVE)
    gpu.stream().submit_recorded(prepared).wait()
    assert state[:2].numpy().tolist() == [folded(range(300)), 0]
    assert other.numpy().tolist() == [299] * 64

    stream.submit(stream.prepare(Kernels(gpu).add, WAVE, other, gpu.array([1] * 64, "u4"), 1))
    assert other.numpy().tolist() == [2] * 64


def test_a_trap_spoils_its_output_and_the_default_stream_is_replaced(gpu, kernels):
    out, failed = gpu.zeros(1, "u4"), gpu.default_stream
    failed.launch(kernels.trap, ONE, out)
    with pytest.raises(hsa.QueueFailedError) as failure:
        out.numpy()
    assert any("trap" in name for name in failure.value.kernels)
    assert pickle.loads(pickle.dumps(failure.value)).kernels == failure.value.kernels
    with pytest.raises(hsa.QueueFailedError):
        failed.record()
    assert out.zero_().item() == 0
    assert gpu.default_stream is not failed


def test_modules_load_from_paths_and_bytes_and_have_variables(gpu, stream, tmp_path):
    module = gpu.load(code("kernels.hip", gpu.target).read_bytes())
    tally = module.variable("tally")
    stream.launch(module.kernel("add_to_tally"), ONE, 3)
    assert tally.read("u4").tolist() == [10]
    tally.write(1, "u4")
    stream.launch(module.kernel("add_to_tally"), ONE, 3)
    assert tally.read("u2").tolist() == [4, 0]
    with refused(hsa.InvalidInputError, "4 bytes, not 8"):
        tally.write(1.0)
    with refused(LookupError, "fodl", "fold"):
        module.kernel("fodl")
    with refused(OSError, "absent.hsaco"):
        gpu.load(tmp_path / "absent.hsaco")
    with pytest.raises(hsa.CodeObjectError):
        gpu.load(b"not a code object")


def test_raw_handles_are_the_runtimes(gpu, kernels, stream):
    runtime, name = ctypes.CDLL(hsa.runtime().path), ctypes.create_string_buffer(64)
    assert runtime.hsa_agent_get_info(ctypes.c_uint64(gpu.handle), 0, name) == 0
    assert name.value.decode() == gpu.target
    kernel = kernels.add_to_tally
    event = stream.launch_recorded(kernel, ONE, 0)
    event.wait()
    assert runtime.hsa_signal_load_relaxed(ctypes.c_uint64(event.handle)) == 0
    assert runtime.hsa_queue_load_write_index_relaxed(ctypes.c_void_p(stream.handle)) == 1
    ring = ctypes.c_uint64.from_address(stream.handle + 8).value
    assert ctypes.c_uint64.from_address(ring + 32).value == kernel.handle
    assert hsa.gpu(gpu.properties.pci_address) is gpu


def test_everything_has_a_readable_repr_and_a_docstring(gpu, kernels, stream):
    builder, array = stream.graph(), gpu.empty((2, 3), "u4")
    node = builder.launch(kernels.fold, ONE, array, 1)
    expected = {
        "<Gpu ": gpu,
        "<Module of ": kernels.module,
        "<Kernel fold(unsigned int*, unsigned int) on GPU": kernels.fold,
        "<Variable tally: 4 bytes": kernels.module.variable("tally"),
        "<Array (3, 2) uint32, strides (4, 12), read-only at 0x": array.T.readonly(),
        "<Stream 0x": stream,
        "<Event 0x": stream.record(),
        "<Prepared launch of ": stream.prepare(kernels.fold, ONE, array, 1),
        "<GraphBuilder on GPU": builder,
        "<Node 0: ": node,
        "<Graph of 1 ": builder.build(),
    }
    for start, value in expected.items():
        assert repr(value).startswith(start)
        methods = [getattr(type(value), name) for name in dir(type(value)) if name[0] != "_"]
        assert all(method.__doc__ for method in methods if callable(method)), start
    assert all(getattr(hsa, name).__doc__ for name in hsa.__all__)


def test_each_kind_of_error_has_its_own_class():
    source = (ROOT / "crates/hsa-dispatch/src/error/mod.rs").read_text()
    lines = source.split("pub enum ErrorKind {\n")[1].split("}")[0].splitlines()
    kinds = [line.strip(" ,") for line in lines if "///" not in line]
    classes = {type(hsa._errors.make(kind, "", None, None, None, [])) for kind in kinds}
    assert len(classes - {hsa.Error}) == len(kinds)
    assert all(getattr(hsa, it.__name__) is it for it in classes)
