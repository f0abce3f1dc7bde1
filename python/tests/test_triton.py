"""Triton's kernels through `kernel[grid](...)`. The five standard ones are the library's tests' own."""

import importlib
import shutil
import sys

import hsa_dispatch as hsa
import hsa_dispatch.triton
import numpy as np
import pytest
import triton
import triton.language as tl
from hsa_dispatch.triton import argument, load, use
from numpy.testing import assert_array_equal
from support import ON_HARDWARE, ROOT, refused, run
from triton.tools.tensor_descriptor import TensorDescriptor

sys.path.append(str(ROOT / "tests/library/triton"))
cases, standard = map(importlib.import_module, ("cases", "kernels"))

TARGETS = ("gfx90a", "gfx942", "gfx1100", "gfx1201")


@pytest.fixture(autouse=True)
def driver(gpu):
    hsa_dispatch.triton.activate(gpu)


def on_the_gpu(gpu, case):
    return [gpu.array(it.bits) if isinstance(it, cases.Array) else it for it in case.arguments]


def error_of(case, out):
    return abs(out.numpy() - case.expected).max() / abs(case.expected).max()


@triton.jit
def fold(state, value, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(state + i, tl.load(state + i) * 31 + value)


@pytest.mark.parametrize("name", ["add", "softmax", "layer_norm", "product_f16", "attention"])
@pytest.mark.virtual_gpu(*TARGETS)
def test_a_standard_kernel_matches_numpy(gpu, name):
    case = cases.cases("gfx1151")[name]
    arguments = on_the_gpu(gpu, case)
    compiled = getattr(standard, case.kernel)[(case.groups,)](*arguments, **case.constants)
    assert compiled.metadata.target.arch == gpu.target
    assert error_of(case, arguments[0]) <= case.tolerance
    assert "torch" not in sys.modules
    assert not hsa._hip.is_loaded()


def test_autotune_picks_the_faster_configuration_and_restores_its_arrays(gpu):
    configs = [triton.Config({"ROUNDS": rounds}, num_warps=1) for rounds in (30_000, 3)]

    @triton.autotune(configs, key=[], restore_value=["total"], reset_to_zero=["out"])
    @triton.jit
    def slow(out, total, ROUNDS: tl.constexpr):
        value = tl.load(total)
        tl.store(total, value + 1)
        for _ in range(ROUNDS):
            value = value * value + 1
        tl.store(out, tl.load(out) + value)

    out, total = gpu.array([5], "i4"), gpu.array([1], "i4")
    with use(gpu.stream().graph()), refused(hsa.UnsupportedError, "launch it once before"):
        slow[(1,)](out, total)
    slow[(1,)](out, total)
    assert slow.best_config is configs[1]
    assert (out.item(), total.item()) == (26, 2)
    assert 0 < slow.configs_timings[configs[1]][0] < slow.configs_timings[configs[0]][0]
    assert triton.testing.do_bench(lambda: slow[(1,)](out, total), warmup=1, rep=1) > 0


@pytest.mark.skipif(ON_HARDWARE, reason="the driver may answer a trap with a reset of the GPU")
def test_device_print_and_device_assert(gpu, capfd):
    @triton.jit(debug=True)
    def checked(values):
        value = tl.load(values)
        tl.device_print("value", value)
        tl.device_assert(value < 10, "it is too large")
        tl.store(values, value + 5)

    values = gpu.array([7], "i4")
    checked[(1,)](values, num_warps=1)
    assert values.item() == 12
    assert "value: 7" in capfd.readouterr().out
    checked[(1,)](values, num_warps=1)
    with pytest.raises(hsa.QueueFailedError) as failure:
        values.numpy()
    assert "checked" in failure.value.kernels
    assert "it is too large" in "".join(capfd.readouterr())
    checked[(1,)](values.zero_(), num_warps=1)
    assert values.item() == 5


def test_launches_are_recorded_and_replayed(gpu, stream):
    state, expected = gpu.zeros(128, "u4"), np.zeros(128, "u4")
    with use(stream.graph()) as builder:
        for value in range(2, 12):
            fold[lambda meta: (128 // meta["BLOCK"],)](state, value, BLOCK=64)
        fold[(0,)](state, 99, BLOCK=64)
    graph = builder.build()
    assert (len(graph), state.numpy().any()) == (10, False)
    for _ in range(3):
        stream.replay(graph)
        for value in range(2, 12):
            expected = expected * 31 + value
    assert_array_equal(state, expected)


def test_a_recorded_launch_takes_params_unless_it_is_specialised_on_them(gpu, stream):
    @triton.jit(do_not_specialize=["offset"])
    def line(out, offset, slope):
        i = tl.program_id(0)
        tl.store(out + i, offset + slope * i)

    rows, builder = gpu.zeros((4, 5)), stream.graph()
    row, slope = builder.param(0), builder.param(0.0)
    with use(builder):
        length = builder.map(row, lambda it: it + 1)
        line[(length,)](rows[row], argument(row), argument(slope))
        with refused(hsa.ArgumentError, "fold", "`value`", "do_not_specialize"):
            fold[(1,)](gpu.zeros(64, "u4"), argument(row), BLOCK=64)
    graph = builder.build()
    graph.set(slope, 0.5)
    for index in range(4):
        graph.set(row, index)
        stream.replay(graph)
    assert_array_equal(rows, np.tril(np.arange(4)[:, None] + 0.5 * np.arange(5)))


def test_scalars_tuples_views_and_descriptors_arrive(gpu):
    @triton.jit
    def mixed(out, pair, wide: tl.float64, half: tl.float16, flag, large, one, absent, tiles):
        values, stride = pair
        tl.store(out, tl.load(values + stride))
        tl.store(out + 1, wide)
        tl.store(out + 2, half)
        tl.store(out + 3, flag)
        tl.store(out + 4, large + one)
        tl.store(out + 5, tl.sum(tiles.load([2, 4])))

    out, tiles = gpu.zeros(6, "f8"), np.arange(32, dtype="f4").reshape(4, 8)
    backwards = gpu.array([1, 2, 3, 4.5], "bfloat16")[::-2]
    descriptor = TensorDescriptor.from_tensor(gpu.array(tiles), [2, 4])
    pair = backwards, backwards.stride(0)
    mixed[(1,)](out, pair, 0.1, 1.5, True, 2**40, 1, None, descriptor)
    assert out.numpy().tolist() == [2, 0.1, 1.5, 1, 2**40 + 1, tiles[2:, 4:].sum()]


def test_a_kernel_compiled_ahead_of_time_loads_with_its_lds(gpu, stream, tmp_path):
    case = cases.softmax()
    source = standard.softmax.warmup(*on_the_gpu(gpu, case), **case.constants, grid=(1,))
    for name in ("softmax.hsaco", "softmax.json"):
        shutil.copy(source.metadata_group[name], tmp_path)
    for compiled in (load(source), load(tmp_path / "softmax.hsaco", gpu)):
        assert compiled.lds == source.metadata.shared > 0
        first, second = on_the_gpu(gpu, case), on_the_gpu(gpu, case)
        compiled[case.groups](*first)
        compiled.launch(stream, (case.groups,), *second)
        assert max(error_of(case, first[0]), error_of(case, second[0])) <= case.tolerance
        with refused(hsa.ArgumentError, "takes 3 arguments, but got 4", "constants"):
            compiled[1](*first, 1024)
    (tmp_path / "softmax.json").write_text("{}")
    with refused(hsa.InvalidInputError, "is not Triton's metadata"):
        load(tmp_path / "softmax.hsaco")
    (tmp_path / "softmax.json").unlink()
    with refused(hsa.FileError, "LDS size", "softmax.json"):
        load(tmp_path / "softmax.hsaco")


def test_a_triton_that_does_not_fit_gets_a_clear_message():
    run("""
        import abc, hsa_dispatch.triton
        sys.modules["triton"] = None
        with refused(hsa.UnsupportedError, "Triton cannot be imported", "pip install"):
            hsa_dispatch.triton.activate()
        del sys.modules["triton"]

        import triton
        triton.__version__ = "9.0.0"
        hsa_dispatch.triton.activate()
        driver = triton.runtime.driver.active
        misfit = "Triton 9.0.0 does not fit", "tried with Triton 3.9"
        with refused(AttributeError, *misfit):
            driver.get_something_new()
        with refused(hsa.UnsupportedError, *misfit):
            driver.launcher_cls(object(), object())
        type(driver).__abstractmethods__ = frozenset(["get_something_new"])
        with refused(hsa.UnsupportedError, misfit[0], "get_something_new", misfit[1]):
            hsa_dispatch.triton.activate()
    """)
