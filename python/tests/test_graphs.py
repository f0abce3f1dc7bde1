"""Graphs."""

import gc
import weakref

import hsa_dispatch as hsa
import numpy as np
import pytest
from support import ONE, WAVE, folded, refused


def test_a_graph_replays_in_order_with_patches(gpu, kernels, stream):
    state, other, builder = gpu.zeros(64, "u4"), gpu.zeros(64, "u4"), stream.graph()
    nodes = [builder.launch(kernels.fold, ONE, state, value) for value in (1, 2, 3)]
    graph = builder.build()
    assert graph.nodes == nodes
    assert state[0].item() == 0
    stream.replay(graph)
    graph.set_arg(nodes[1], 1, 20)
    graph.set_arg(nodes[2], 0, other)
    graph.set_grid(nodes[2], WAVE)
    gpu.stream().replay(graph)
    assert state[0].item() == folded([1, 2, 3, 1, 20])
    assert other.numpy().tolist() == [3] * 64


def test_after_names_the_only_dependencies(gpu, kernels, stream):
    zero, left, right = (gpu.zeros(64, "u4") for _ in range(3))
    builder = stream.graph()
    first = builder.launch(kernels.add, WAVE, left, zero, 1)
    second = builder.launch(kernels.add, WAVE, right, zero, 2, after=[])
    builder.launch(kernels.add, WAVE, zero, right, 10, after=[first, second])
    graph = builder.build()
    assert ["barrier=1" in line for line in str(graph).splitlines()] == [True, False, True]
    stream.replay(graph)
    assert (left[0].item(), zero[0].item()) == (1, 12)


def test_a_built_builder_and_foreign_nodes_are_refused(gpu, kernels, stream):
    builder, other, state = stream.graph(), stream.graph(), gpu.zeros(1, "u4")
    foreign = other.launch(kernels.fold, ONE, state, 1)
    with refused(hsa.InvalidInputError, "another graph"):
        builder.launch(kernels.fold, ONE, state, 1, after=[foreign])
    graph = builder.build()
    stream.replay(graph)
    with refused(hsa.InvalidInputError, "another graph"):
        graph.set_arg(foreign, 1, 2)
    for late in (builder.build, lambda: builder.launch(kernels.fold, ONE, state, 1)):
        with refused(hsa.InvalidInputError, "has been built"):
            late()


def test_a_step_is_written_once_and_its_params_reach_every_use(gpu, kernels, stream):
    def step(on, cache, out, position, scale):
        on.fill(cache[:, position], scale)
        on.copy(cache[1, position][::2], np.arange(32))
        on.launch(kernels.add, WAVE, cache[0, position], cache[1, position], position)
        rows = on.map(position, lambda it: hsa.Grid(items=64 * (it + 1), group_size=64))
        on.launch(kernels.add, rows, out[0], cache[0], on.map(scale, lambda it: it * 2))
        on.copy(out[1, 0], cache[0, position])
        on.copy(cache[1, 0], cache[0, position])
        on.launch(kernels.module.kernel("store<float>"), ONE, out[1, 1].view("f4"), position)

    direct, recorded = ([gpu.zeros((2, 5, 64), "u4") for _ in range(2)] for _ in range(2))
    builder = stream.graph()
    position, scale = builder.param(2), builder.param(0)
    step(builder, *recorded, position, scale)
    graph = builder.build()
    for row in range(5):
        step(stream, *direct, row, 100 + row)
        graph.set(position, row)
        graph.set(scale, np.int64(100 + row))
        stream.replay(graph)
    assert np.array_equal(recorded, direct)
    cache, out = np.array(recorded)
    assert (cache[0, 4, :4].tolist(), out[1, 1].view("f4")[0]) == ([4, 108, 5, 108], 4)
    assert (out[0] == cache[0] + 208).all()


def test_a_refused_value_changes_nothing(gpu, kernels, stream):
    rows, builder = gpu.zeros((3, 64), "u4"), stream.graph()
    index = builder.param(1)
    builder.launch(kernels.fold, builder.map(index, grid_of), rows[index], index)
    graph = builder.build()
    mistakes = {3: "below 3", -1: "uint32", 1.0: "uint32", 0: "cannot launch"}
    for value, text in mistakes.items():
        with refused(ValueError, text):
            graph.set(index, value)
    stream.replay_recorded(graph).wait()
    assert np.argwhere(rows.numpy()).tolist() == [[1, 0]]


def grid_of(items):
    return hsa.Grid(items=items, group_size=1)


def test_params_are_refused_where_they_do_not_belong(gpu, kernels, stream):
    state, builder = gpu.zeros((2, 2), "u4"), stream.graph()
    own, foreign = builder.param(1), stream.graph().param(1)
    mistakes = [
        lambda: builder.launch(kernels.fold, ONE, state, foreign),
        lambda: builder.launch(kernels.fold, ONE, state[foreign], 1),
        lambda: builder.launch(kernels.fold, ONE, builder.param(state), 1),
        lambda: builder.launch(kernels.fold, own, state, 1),
        lambda: builder.fill(state.view("i2,i2"), own),
        lambda: builder.fill(state[own].readonly(), 1),
        lambda: builder.map(foreign, abs),
        lambda: stream.launch(kernels.fold, ONE, state, own),
        lambda: stream.fill(state, own),
        lambda: state[own, own],
    ]
    for mistake in mistakes:
        with pytest.raises((hsa.Error, TypeError, IndexError)):
            mistake()
    mapped = builder.map(own, abs)
    graph = builder.build()
    assert len(graph) == 0
    with refused(hsa.InvalidInputError, "mapped from another"):
        graph.set(mapped, 1)
    with refused(hsa.InvalidInputError, "another graph"):
        graph.set(foreign, 1)


def test_a_map_that_refers_to_its_own_graph_is_collected(gpu, stream):
    class Model:
        def __init__(self):
            builder, self.array = stream.graph(), gpu.zeros(1)
            self.param = builder.param(1)
            builder.fill(self.array, builder.map(self.param, lambda it: it + self.array.size))
            self.graph = builder.build()

    model = weakref.ref(Model())
    gc.collect()
    assert model() is None


def test_derived_edges_fence_only_what_conflicts(gpu, kernels, stream):
    arena, builder = gpu.arena(4096), stream.graph()
    source, left, right = (arena.empty(64, "u4") for _ in range(3))
    assert arena.remaining == 4096 - 3 * 256
    builder.derive_edges()
    builder.fill(source, 5)
    builder.launch(kernels.add, WAVE, left, source, 1)
    hidden = builder.launch(kernels.add, WAVE, right, hsa.Pointer(source.address), 2)
    builder.declare(hidden, source.readonly())
    builder.launch(kernels.add, WAVE, source, right, 3)
    graph = builder.build()
    assert ["barrier=1" in line for line in str(graph).splitlines()] == [True, True, False, True]
    fill, _, second, last = stream.replay_timed(graph)
    assert fill[0] <= fill[1] <= second[0] <= second[1] <= last[0]
    assert [array[0].item() for array in (source, left, right)] == [10, 6, 7]
    with pytest.raises(MemoryError):
        arena.empty(1024)
