//! A graph's params, its copies and fills, and its events and times.

use hsa_dispatch::{
    Arg, ArgPointers, ErrorKind, Grid, KernargPlace, Local, Param, StreamOptions, Wait,
};
use test_support::Compile;

use crate::copies::pattern;
use crate::support::*;

#[test]
fn each_replay_in_flight_keeps_the_values_that_were_set_before_it() {
    on_virtual("large-bar", |gpu, _| {
        for place in [KernargPlace::Host, KernargPlace::Device] {
            let ([fold], blocker) = (kernels(gpu, ["fold"]), Blocker::new(gpu));
            let mut stream = StreamOptions::new().kernarg_place(place).create(gpu).unwrap();
            let [mut state, mut history, mut tokens] =
                [1, 40, 40].map(|len| gpu.zeroed::<u32>(len).unwrap());
            let mut builder = stream.graph();
            let [often, seldom] = [0u32; 2].map(|value| builder.param(value));
            let (slot, double) =
                (builder.map(often, |it| it as usize), builder.map(often, |it| 2 * it));
            builder.launch(&fold, lanes(1), (&mut state, often)).unwrap();
            builder.launch(&fold, lanes(1), &[Arg::from(&mut state), Arg::new(&double)]).unwrap();
            builder.launch(&fold, lanes(1), (&mut state, seldom)).unwrap();
            let patched = builder.launch(&fold, lanes(1), (&mut state, 0u32)).unwrap();
            builder.copy(history.slice_mut_at(slot, 1).unwrap(), &state).unwrap();
            builder.fill(tokens.slice_mut_at(slot, 1).unwrap(), double).unwrap();
            let (mut graph, mut inputs, mut expected) = (builder.build(), Vec::new(), Vec::new());
            blocker.block(&mut stream);
            for round in 0..40 {
                graph.set(often, round).unwrap();
                if round % 7 == 0 {
                    graph.set(seldom, round).unwrap();
                }
                // By then there are frames that have never seen this word change.
                if round == 25 {
                    graph.set_arg(patched, 1, 9u32).unwrap();
                }
                replay(&mut stream, &graph).unwrap();
                if round % 10 == 9 {
                    blocker.open();
                    stream.synchronize().unwrap();
                }
                inputs.extend([round, 2 * round, round / 7 * 7, if round < 25 { 0 } else { 9 }]);
                expected.push(folded(inputs.iter().copied()));
            }
            assert_eq!(history.to_vec().unwrap(), expected);
            assert_eq!(tokens.to_vec().unwrap(), Vec::from_iter((0..80).step_by(2)));
        }
    });
}

#[test]
fn a_param_can_be_a_grid_with_its_lds_and_a_refused_value_changes_nothing() {
    let gpu = gpu();
    let ([reverse, set], mut stream) = (kernels(gpu, ["reverse", "set"]), gpu.stream().unwrap());
    let [mut out, mut marks] = [64, 10].map(|len| gpu.zeroed::<u32>(len).unwrap());
    let mut builder = stream.graph();
    let count = builder.param(2u32);
    let (slot, grid) = (
        builder.map(count, |it| it as usize % 100),
        builder.map(count, |it| lanes(it).lds(4 * it)),
    );
    builder.launch(&set, lanes(1), (marks.slice_mut_at(slot, 1).unwrap(), count)).unwrap();
    let node = builder.launch(&reverse, grid, (&mut out,)).unwrap();
    let mut graph = builder.build();
    for value in [3, 5] {
        graph.set(count, value).unwrap();
    }
    refused(graph.set(count, 10), ErrorKind::InvalidInput, &["starts at 10", "no more than 9"]);
    refused(graph.set(count, 2007), ErrorKind::Grid, &["reverse", "2007"]);
    refused(graph.set(slot, 1), ErrorKind::InvalidInput, &["mapped"]);
    refused(graph.set_grid(node, lanes(1)), ErrorKind::InvalidInput, &["comes from a param"]);
    replay(&mut stream, &graph).unwrap();
    assert_eq!(out.to_vec().unwrap()[..6], [4, 3, 2, 1, 0, 0]);
    assert_eq!(marks.to_vec().unwrap(), [0, 0, 0, 0, 0, 5, 0, 0, 0, 0]);
    assert_eq!(graph.packets()[1].to_dispatch().unwrap().group_segment_size, 20);
}

#[test]
fn building_a_launch_anew_keeps_what_its_params_have_set() {
    const SOURCE: &str =
        "kernel void stash(global uint *out, local uint *a, local uint *b, uint value) {
        *b = value; *out = *(volatile local uint *)b + (uint)b - (uint)a; }";
    let gpu = gpu();
    // SAFETY: the code has no constructors.
    let module =
        unsafe { gpu.load(Compile::opencl(SOURCE, &gpu.properties().name).build()) }.unwrap();
    let (mut stream, mut out) = (gpu.stream().unwrap(), gpu.zeroed::<u32>(2).unwrap());
    let mut builder = stream.graph();
    let (slot, size, value) = (builder.param(0), builder.param(Local(16)), builder.param(1u32));
    let args = (out.slice_mut_at(slot, 1).unwrap(), size, Local(4), value);
    builder.launch(&module.kernel("stash").unwrap(), lanes(1), args).unwrap();
    let mut graph = builder.build();
    replay(&mut stream, &graph).unwrap();
    graph.set(slot, 1).and(graph.set(value, 1000)).and(graph.set(size, Local(64))).unwrap();
    refused(graph.set(size, Local(1 << 20)), ErrorKind::Grid, &["LDS"]);
    replay(&mut stream, &graph).unwrap();
    assert_eq!(out.to_vec().unwrap(), [17, 1064]);
}

#[test]
fn a_launch_with_untyped_arguments_gets_its_params_afterwards() {
    let gpu = gpu();
    let ([set], mut stream, mut out) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(4).unwrap());
    let (values, mut builder) = ([0u64; 2], stream.graph());
    let pointers = values.each_ref().map(|value| std::ptr::from_ref(value).cast());
    // SAFETY: each points to eight bytes.
    let node = builder.launch(&set, lanes(1), unsafe { ArgPointers::new(&pointers) }).unwrap();
    let (start, value, grid) = (builder.param(0), builder.param(0u32), builder.param(lanes(1)));
    builder.set_arg(node, 0, out.slice_mut_at(start, 2).unwrap()).unwrap();
    builder.set_arg(node, 1, value).and(builder.set_grid(node, grid)).unwrap();
    let mut graph = builder.build();
    graph.set(start, 1).and(graph.set(value, 8)).and(graph.set(grid, lanes(2))).unwrap();
    replay(&mut stream, &graph).unwrap();
    assert_eq!(out.to_vec().unwrap(), [0, 8, 8, 0]);
}

#[test]
fn a_param_serves_only_its_own_graph_and_only_it_changes_its_uses() {
    let (gpu, kind) = (gpu(), ErrorKind::InvalidInput);
    let ([set], stream, mut out) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
    let [mut builder, mut other] = [(); 2].map(|()| stream.graph());
    let (own, foreign, wide) = (builder.param(1u32), other.param(1u32), builder.param(1u64));
    let mapped = builder.map(foreign, |_| lanes(1));
    refused(builder.launch(&set, lanes(1), (&mut out, foreign)), kind, &["another graph"]);
    refused(builder.launch(&set, mapped, (&mut out, own)), kind, &["another graph"]);
    refused(builder.fill(&mut out, foreign), kind, &["another graph"]);
    refused(builder.launch(&set, lanes(1), (&mut out, wide)), ErrorKind::Arguments, &["4 bytes"]);
    refused(out.slice_at(builder.param(usize::MAX), 1), kind, &[]);
    let (node, fill) = (
        builder.launch(&set, lanes(1), (&mut out, own)).unwrap(),
        builder.fill(&mut out, 2).unwrap(),
    );
    let mut graph = builder.build();
    refused(graph.set(foreign, 2), kind, &["another graph"]);
    refused(graph.set(Param::from(1u32), 2), kind, &["another graph"]);
    refused(graph.set_arg(node, 1, 2u32), kind, &["comes from a param"]);
    refused(graph.set_arg(node, 1, own), kind, &["builder"]);
    refused(graph.set_arg(fill, 1, 2u32), kind, &["a copy or a fill"]);
    refused(graph.set_grid(fill, Grid::items(1)), kind, &["a copy or a fill"]);
    assert_eq!(graph.len(), 2);
}

#[test]
fn a_graph_owns_what_it_uploads_and_reads_pinned_memory_at_each_replay() {
    let gpu = gpu();
    let (mut stream, mut pinned) = (gpu.stream().unwrap(), gpu.alloc_host::<u8>(1).unwrap());
    let (mut builder, mut out) = (stream.graph(), gpu.zeroed::<u8>(40_011).unwrap());
    builder.upload(out.slice_mut(1..11).unwrap(), &pattern(10)).unwrap();
    builder.upload(out.slice_mut(11..).unwrap(), &pattern(40_000)).unwrap();
    builder.upload(out.slice_mut(..0).unwrap(), &[]).unwrap();
    builder.copy(out.slice_mut(..1).unwrap(), &pinned).unwrap();
    refused(builder.copy(&mut out, &pinned), ErrorKind::InvalidInput, &["1 values"]);
    let graph = builder.build();
    for value in [5, 6] {
        pinned.as_mut_slice().unwrap()[0] = value;
        stream.fill(&mut out, 0).and(replay(&mut stream, &graph)).unwrap();
        assert!(out.to_vec().unwrap() == [vec![value], pattern(10), pattern(40_000)].concat());
    }
}

#[test]
fn a_replay_gives_an_event_and_the_times_of_more_nodes_than_the_ring_holds() {
    let gpu = gpu();
    let ([fold], mut stream, blocker) =
        (kernels(gpu, ["fold"]), small_stream(gpu, PATIENTLY), Blocker::new(gpu));
    let (mut builder, mut state) = (stream.graph(), gpu.alloc_host::<u32>(1).unwrap());
    builder.fill(&mut state, 0).unwrap();
    (0..150u32).for_each(|value| _ = builder.launch(&fold, lanes(1), (&mut state, value)).unwrap());
    let (graph, empty) = (builder.build(), stream.graph().build());
    // SAFETY: the kernel stays within the buffer.
    let (event, times) =
        unsafe { (stream.replay_recorded(&graph).unwrap(), stream.replay_timed(&graph).unwrap()) };
    event.wait(Wait::BLOCK).and(times.event().wait(Wait::BLOCK)).unwrap();
    let timings: Vec<_> = graph.nodes().map(|node| times.timing(node).unwrap()).collect();
    assert!(event.timing().unwrap().end_ns <= timings[0].start_ns);
    assert!(
        timings
            .windows(2)
            .all(|it| it[0].start_ns < it[0].end_ns && it[0].end_ns <= it[1].start_ns)
    );
    assert_eq!(state.as_slice().unwrap(), [folded(0..150)]);

    blocker.block(&mut stream);
    // SAFETY: the graph is empty.
    let (event, times) =
        unsafe { (stream.replay_recorded(&empty).unwrap(), stream.replay_timed(&empty).unwrap()) };
    refused(
        times.timing(graph.nodes().next().unwrap()),
        ErrorKind::InvalidInput,
        &["another graph"],
    );
    blocker.open_during(|| event.wait(Wait::BLOCK).unwrap());
}
