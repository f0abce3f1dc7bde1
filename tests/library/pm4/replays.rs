//! Patches, lifetimes, events, hooks and failures of a graph that runs as PM4.

use std::sync::mpsc::{self, Sender};
use std::thread;

use hsa_dispatch::{
    Buffer, ErrorKind, KernargPlace, Launch, LaunchHook, Param, Stream, StreamOptions, Wait,
};

use super::*;

/// A graph that folds its param into as many values of `state` as the param's last two bits say.
fn folding(stream: &Stream, state: &mut Buffer<u32>) -> (Graph, Param<u32>) {
    let ([fold], mut builder) = (kernels(stream.gpu(), ["fold"]), stream.graph());
    let value = builder.param(0u32);
    let grid = builder.map(value, |value| lanes(value % 4 + 1));
    builder.launch(&fold, grid, (state, value)).unwrap();
    (as_pm4(builder), value)
}

fn expected(values: impl Iterator<Item = u32> + Clone) -> Vec<u32> {
    (0..4).map(|lane| folded(values.clone().filter(|value| value % 4 >= lane))).collect()
}

#[test]
fn a_patch_leaves_the_buffers_of_replays_in_flight_alone_and_reuses_the_others() {
    on_pm4("large-bar", |gpu, device| {
        for place in [KernargPlace::Host, KernargPlace::Device] {
            let mut stream = StreamOptions::new().kernarg_place(place).create(gpu).unwrap();
            let mut state = gpu.zeroed::<u32>(4).unwrap();
            let ((mut graph, value), mut buffers) = (folding(&stream, &mut state), Vec::new());
            for round in 0..3 {
                let hold = device.hold();
                for next in 5 * round..5 * round + 5 {
                    graph.set(value, next).and_then(|()| replay(&mut stream, &graph)).unwrap();
                    buffers.push(graph.pm4().unwrap().words().as_ptr());
                }
                drop(hold);
                stream.synchronize().unwrap();
            }
            assert_eq!(state.to_vec().unwrap(), expected(0..15));
            buffers.sort();
            buffers.dedup();
            assert_eq!(buffers.len(), 5);
        }
    });
}

#[test]
fn a_buffer_that_missed_a_patch_catches_up() {
    on_pm4("", |gpu, device| {
        let ([fold], mut stream) = (kernels(gpu, ["fold"]), gpu.stream().unwrap());
        let (mut builder, mut state) = (stream.graph(), gpu.zeroed::<u32>(2).unwrap());
        let node = builder.launch(&fold, lanes(1), (&mut state, 0u32)).unwrap();
        let mut graph = as_pm4(builder);
        for round in 0..2 {
            let hold = device.hold();
            for value in 1..=3u32 {
                graph.set_arg(node, 1, value).and_then(|()| replay(&mut stream, &graph)).unwrap();
            }
            drop(hold);
            stream.synchronize().and_then(|()| graph.set_grid(node, lanes(2 - round))).unwrap();
        }
        assert_eq!(state.to_vec().unwrap(), [folded([1, 2, 3, 1, 2, 3]), folded([1, 2, 3])]);
    });
}

#[test]
fn a_host_that_is_far_ahead_waits_in_a_replay_and_a_timeout_there_changes_nothing() {
    on_pm4("", |gpu, device| {
        let mut stream = StreamOptions::new().wait(BRIEFLY).create(gpu).unwrap();
        let mut state = gpu.zeroed::<u32>(4).unwrap();
        let ((mut graph, value), hold) = (folding(&stream, &mut state), device.hold());
        for next in 0..511 {
            graph.set(value, next).and_then(|()| replay(&mut stream, &graph)).unwrap();
        }
        graph.set(value, 600).unwrap();
        refused(replay(&mut stream, &graph), ErrorKind::Timeout, &[]);
        drop(hold);
        stream.synchronize_with(PATIENTLY).unwrap();
        replay(&mut stream, &graph).unwrap();
        graph.set(value, 700).and_then(|()| replay(&mut stream, &graph)).unwrap();
        stream.synchronize_with(PATIENTLY).unwrap();
        assert_eq!(state.to_vec().unwrap(), expected((0..511).chain([600, 700])));
    });
}

#[test]
fn a_patch_without_memory_for_another_buffer_changes_nothing() {
    on_pm4("", |gpu, device| {
        let (mut stream, mut state) = (gpu.stream().unwrap(), gpu.zeroed::<u32>(4).unwrap());
        let ((mut graph, value), hold) = (folding(&stream, &mut state), device.hold());
        graph.set(value, 1).and_then(|()| replay(&mut stream, &graph)).unwrap();
        device.inject(virtual_gpu::Injection::AllocationFailures(100));
        refused(graph.set(value, 2), ErrorKind::OutOfResources, &[]);
        device.clear_injections();
        replay(&mut stream, &graph).unwrap();
        graph.set(value, 3).and_then(|()| replay(&mut stream, &graph)).unwrap();
        drop(hold);
        assert_eq!(state.to_vec().unwrap(), expected([1, 1, 3].into_iter()));
    });
}

#[test]
fn a_replay_outlives_its_graph_and_keeps_its_order_with_the_host_and_other_streams() {
    on_pm4("", |gpu, _| {
        let ([add], blocker) = (kernels(gpu, ["add"]), Blocker::new(gpu));
        let [mut first, mut second] = [(); 2].map(|()| gpu.stream().unwrap());
        let [mut input, mut middle, mut out] = [(); 3].map(|()| gpu.zeroed::<u32>(1).unwrap());
        let (mut builder, mut pinned) = (first.graph(), gpu.alloc_host::<u32>(1).unwrap());
        let [own_module] = kernels(gpu, ["add"]);
        builder.launch(&own_module, lanes(1), (&mut middle, &input, 10u32)).unwrap();
        builder.copy(&mut pinned, &middle).unwrap();
        let graph = as_pm4(builder);
        input.write(&[5]).unwrap();
        blocker.block(&mut first);
        // SAFETY: the kernel uses one value of each buffer.
        let event = unsafe { first.replay_recorded(&graph) }.unwrap();
        drop((graph, own_module, input));
        launch(&mut second, &add, lanes(1), (&mut out, &middle, 100u32)).unwrap();
        assert!(!event.query().unwrap());
        assert_eq!(blocker.open_during(|| pinned.to_vec().unwrap()), [15]);
        assert!(event.query().unwrap());
        assert_eq!(out.to_vec().unwrap(), [115]);
    });
}

#[test]
fn threads_replay_one_graph_whose_edges_have_just_changed() {
    on_pm4("", |gpu, _| {
        let ([count], shared) = (kernels(gpu, ["count"]), gpu.shared_queue().unwrap());
        let counters = [(); 2].map(|()| gpu.zeroed::<u64>(1).unwrap());
        // The recording stream is gone when the graph is built.
        let mut builder = gpu.stream().unwrap().graph();
        let node = builder.derive_edges().launch(&count, lanes(1), (&counters[0],)).unwrap();
        let mut graph = as_pm4(builder);
        graph.set_arg(node, 0, &counters[1]).unwrap();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let mut stream = StreamOptions::new().create_on(shared.producer()).unwrap();
                    (0..25).try_for_each(|_| replay(&mut stream, &graph)).unwrap();
                });
            }
        });
        assert_eq!(counters.map(|counter| counter.to_vec().unwrap()[0]), [0, 100]);
    });
}

#[test]
fn a_hook_sees_each_launch_and_a_timed_replay_takes_the_packets_as_they_are_now() {
    struct Hook(Sender<(String, u64)>);
    impl LaunchHook for Hook {
        fn after(&mut self, launch: Launch<'_>, id: u64) {
            self.0.send((launch.kernel.name().into(), id)).unwrap();
        }
    }
    on_pm4("", |gpu, _| {
        let ([set, fold], mut stream) = (kernels(gpu, ["set", "fold"]), gpu.stream().unwrap());
        let (mut builder, mut state) = (stream.graph(), gpu.zeroed::<u32>(1).unwrap());
        builder.launch(&set, lanes(1), (&mut state, 1u32)).unwrap();
        let node = builder.launch(&fold, lanes(1), (&mut state, 0u32)).unwrap();
        let mut graph = as_pm4(builder);
        for value in [2, 3u32] {
            replay(&mut stream, &graph).and_then(|()| graph.set_arg(node, 1, value)).unwrap();
            // SAFETY: the kernels use one value.
            let times = unsafe { stream.replay_timed(&graph) }.unwrap();
            assert_eq!(state.to_vec().unwrap(), [folded([1, value])]);
            times.event().wait(PATIENTLY).and_then(|()| times.timing(node)).unwrap();
        }
        let (sender, seen) = mpsc::channel();
        stream.set_hook(Some(Box::new(Hook(sender)))).unwrap();
        let id = stream.queue().write_index().unwrap();
        replay(&mut stream, &graph).unwrap();
        assert_eq!(Vec::from_iter(seen.try_iter()), [("set".into(), id), ("fold".into(), id)]);
    });
}

#[test]
fn a_timeout_and_a_trap_name_the_kernels_and_the_graph_runs_on_a_new_stream() {
    on_pm4("", |gpu, device| {
        let ([set, fold, nothing], mut stream) =
            (kernels(gpu, ["set", "fold", "nothing"]), small_stream(gpu, Wait::default()));
        let (mut state, [mut earlier, mut builder]) =
            (gpu.zeroed::<u32>(1).unwrap(), [(); 2].map(|()| stream.graph()));
        earlier.launch(&nothing, lanes(1), ()).unwrap();
        builder.launch(&set, lanes(1), (&mut state, 1u32)).unwrap();
        builder.launch(&fold, lanes(1), (&mut state, 2u32)).unwrap();
        let [earlier, graph] = [earlier, builder].map(as_pm4);
        // Every slot has had a packet whose kernel is not to be named.
        (0..70).try_for_each(|_| replay(&mut stream, &earlier)).unwrap();
        stream.synchronize().unwrap();

        let hold = device.hold();
        device.inject(virtual_gpu::Injection::QueueError(virtual_gpu::QueueError::Trap));
        replay(&mut stream, &graph).unwrap();
        let late = refused(stream.synchronize_with(BRIEFLY), ErrorKind::Timeout, &[]);
        drop(hold);
        let failure = refused(stream.synchronize(), ErrorKind::QueueFailed, &["trapped"]);
        assert_eq!([late.kernels(), failure.kernels()], [["set", "fold"]; 2]);
        refused(replay(&mut stream, &graph), ErrorKind::QueueFailed, &[]);
        refused(state.to_vec(), ErrorKind::QueueFailed, &[]);

        state.fill(0).and_then(|()| replay(&mut gpu.stream()?, &graph)).unwrap();
        assert_eq!(state.to_vec().unwrap(), [folded([1, 2])]);
    });
}
