"""Graphs."""

import hsa_dispatch as hsa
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
