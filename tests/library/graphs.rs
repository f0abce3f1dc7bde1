//! Graphs: their packets, patches and replays.

use hsa_dispatch::{ErrorKind, LaunchOrdering, Scope, StreamOptions};

use crate::fences::{WITH_AGENT_ACQUIRES, headers};
use crate::support::*;

#[test]
fn a_chain_has_system_scope_at_its_ends_and_one_doorbell() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([fold], mut stream, mut state) =
            (kernels(gpu, ["fold"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
        let mut graph = stream.graph();
        (1..=3u32)
            .for_each(|value| _ = graph.launch(&fold, lanes(1), (&mut state, value)).unwrap());
        let (graph, log) = (graph.build(), device.record());
        replay(&mut stream, &graph).unwrap();
        device.observe();
        assert_eq!(log.doorbells().iter().map(|doorbell| doorbell.value).collect::<Vec<_>>(), [2]);
        assert_eq!(
            headers(&log, &mut stream)[..3],
            ["fold system/agent", "fold agent/agent", "fold agent/system"]
        );
        assert_eq!(state.to_vec().unwrap(), [folded(1..=3)]);
    });
}

#[test]
fn independent_launches_overlap_and_are_joined_at_the_end() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([set, add], mut stream) = (kernels(gpu, ["set", "add"]), gpu.stream().unwrap());
        let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| gpu.zeroed::<u32>(1).unwrap());
        let mut graph = stream.graph();
        let left = graph.launch_after(&[], &set, lanes(1), (&mut a, 1u32)).unwrap();
        graph.launch_after(&[left], &add, lanes(1), (&mut c, &a, 10u32)).unwrap();
        let right = graph.launch_after(&[], &set, lanes(1), (&mut b, 2u32)).unwrap();
        graph.launch_after(&[right], &add, lanes(1), (&mut d, &b, 20u32)).unwrap();
        let (graph, log) = (graph.build(), device.record());
        replay(&mut stream, &graph).unwrap();
        assert_eq!(
            headers(&log, &mut stream)[..5],
            [
                "set system/agent",
                "set agent/agent!",
                "add agent/agent",
                "add agent/agent!",
                "barrier none/system"
            ]
        );
        assert_eq!([c, d].map(|buffer| buffer.to_vec().unwrap()[0]), [11, 22]);
        let listing = graph.to_string();
        let names: Vec<_> = listing.lines().map(|line| line.split(':').next().unwrap()).collect();
        assert_eq!(names, ["node 0", "node 2", "node 1", "node 3", "join"]);
        assert!(
            listing.contains(
                "dispatch barrier=0 acquire=agent release=agent kernel=set items=[1, 1, 1]"
            )
        );
    });
}

#[test]
fn an_ordering_set_by_hand_survives_patches_and_can_be_undone() {
    let ([nothing], stream) = (kernels(gpu(), ["nothing"]), gpu().stream().unwrap());
    let mut graph = stream.graph();
    let [_, last] = [(); 2].map(|()| graph.launch(&nothing, lanes(1), ()).unwrap());
    let mut graph = graph.build();
    let bits = |graph: &hsa_dispatch::Graph| {
        graph.packets().iter().map(|packet| packet.header.0).collect::<Vec<_>>()
    };
    graph
        .set_ordering(last, Some(LaunchOrdering::new(Scope::None, Scope::None).with_barrier(false)))
        .unwrap();
    graph.set_grid(last, lanes(8)).unwrap();
    assert_eq!(bits(&graph), [0x0d02, 0x0002, 0x1103]);
    graph.set_ordering(last, None).unwrap();
    // On gfx1201 every launch acquires at system scope.
    let last = if gpu().properties().name == "gfx1201" { 0x1502 } else { 0x1302 };
    assert_eq!(bits(&graph), [0x0d02, last]);
    assert_eq!(graph.packets()[1].to_dispatch().unwrap().grid_size, [8, 1, 1]);
}

#[test]
fn a_graph_larger_than_the_ring_is_patched_while_it_is_in_flight() {
    let gpu = gpu();
    let ([fold], mut state) = (kernels(gpu, ["fold"]), gpu.zeroed::<u32>(1).unwrap());
    let mut streams =
        [small_stream(gpu, PATIENTLY), StreamOptions::new().wait(PATIENTLY).create(gpu).unwrap()];
    let mut graph = streams[0].graph();
    let mut values: Vec<u32> = (0..150).collect();
    let nodes: Vec<_> = values
        .iter()
        .map(|&value| graph.launch(&fold, lanes(1), (&mut state, value)).unwrap())
        .collect();
    let (mut graph, mut expected) = (graph.build(), Vec::new());
    for round in 0..20 {
        for index in [0, 149, round * 7] {
            values[index] = 1000 * round as u32 + 1;
            graph.set_arg(nodes[index], 1, values[index]).unwrap();
        }
        replay(&mut streams[round % 3 / 2], &graph).unwrap();
        expected.extend(&values);
    }
    drop(graph);
    assert_eq!(state.to_vec().unwrap(), [folded(expected)]);
}

#[test]
fn patching_reuses_its_memory_even_beside_an_idle_stream() {
    let gpu = gpu();
    let ([set], mut stream, mut out) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
    let ([nothing], mut idle) = (kernels(gpu, ["nothing"]), gpu.stream().unwrap());
    let neighbour = idle.prepare(&nothing, lanes(1), ()).unwrap();
    submit(&mut idle, &neighbour).unwrap();
    let mut graph = stream.graph();
    let node = graph.launch(&set, lanes(1), (&mut out, 0u32)).unwrap();
    let (mut graph, mut addresses) = (graph.build(), std::collections::HashSet::new());
    for value in 0..200u32 {
        graph
            .set_arg(node, 1, value)
            .and(replay(&mut stream, &graph))
            .and(stream.synchronize())
            .unwrap();
        addresses.insert(graph.packets()[0].to_dispatch().unwrap().kernarg_address);
    }
    assert!(addresses.len() <= 2, "{} blocks", addresses.len());
    assert_eq!(out.to_vec().unwrap(), [199]);
}

#[test]
fn an_empty_graph_does_nothing_and_a_foreign_node_is_refused() {
    let ([nothing], mut stream) = (kernels(gpu(), ["nothing"]), gpu().stream().unwrap());
    let foreign = stream.graph().launch(&nothing, lanes(1), ()).unwrap();
    let mut graph = stream.graph();
    refused(
        graph.launch_after(&[foreign], &nothing, lanes(1), ()),
        ErrorKind::InvalidInput,
        &["another graph"],
    );
    refused(graph.launch(&nothing, lanes(1), (1u32,)), ErrorKind::Arguments, &[]);
    let mut graph = graph.build();
    refused(graph.set_grid(foreign, lanes(1)), ErrorKind::InvalidInput, &["another graph"]);
    replay(&mut stream, &graph).unwrap();
    assert!(graph.is_empty() && stream.queue().write_index().unwrap() == 0);
}
