"""Graphs that are replayed as retained PM4."""

import hsa_dispatch as hsa
from support import ONE, refused, run

SCRIPT = """
try:
    gpu = hsa.gpu()
except hsa.Error as error:
    # A runtime that is too old for PM4 does not know this GPU either.
    assert "newer" in str(error), error
    sys.exit()
kernels, stream, blocker = kernels_of(gpu), gpu.stream(), Blocker(gpu)
state, copied, builder = gpu.zeros(1, "u4"), gpu.zeros(1, "u4"), stream.graph()
node = builder.launch(kernels.fold, ONE, state, 0)
builder.launch(kernels.add, ONE, copied, state, 0)
graph = builder.build(unsafe_pm4=True)
assert graph.pm4_refusal is None, graph.pm4_refusal
blocker.block(stream)
for value in (1, 2, 3):
    graph.set_arg(node, 1, value)
    stream.replay(graph)
blocker.open()
assert copied.item() == folded([1, 2, 3])
lines = graph.pm4_text().splitlines()
words = [int(word, 16) for line in lines for word in line.rsplit(": ", 1)[1].split()]
assert words == graph.pm4_words()
assert sum("DISPATCH_DIRECT" in line for line in lines) == 2
"""


def test_a_graph_runs_as_pm4_with_patches_in_flight():
    options = "target=gfx1100,harsh,check"
    run(SCRIPT, start="", HSA_DISPATCH_DEVICE="virtual", HSA_DISPATCH_VIRTUAL=options)


def test_a_graph_that_stays_with_aql_says_why(gpu, kernels, stream):
    state, builder = gpu.zeros(1, "u4"), stream.graph()
    builder.launch(kernels.fold, ONE, state, 5)
    graph = builder.build()
    assert "not built for PM4" in graph.pm4_refusal
    with refused(hsa.UnsupportedError, "not built for PM4"):
        graph.pm4_words()
    # An empty graph stays with AQL on any GPU.
    assert "PM4" in stream.graph().build(unsafe_pm4=True).pm4_refusal
