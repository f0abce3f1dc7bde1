//! A failure sticks to the data that the failed work was to write.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hsa_dispatch::{
    Arg, Buffer, ErrorKind, Gpu, Kernel, Launch, LaunchHook, Stream, StreamOptions,
};

use crate::fences::headers;
use crate::support::*;

const FAILED: ErrorKind = ErrorKind::QueueFailed;

/// Queues a write of `buffer` behind a trap, and returns once that has happened, without asking.
fn spoil_unnoticed(gpu: Gpu, buffer: &mut Buffer<u32>) -> Stream {
    let ([trap, set], mut stream) = (kernels(gpu, ["trap", "set"]), small_stream(gpu, PATIENTLY));
    let (device, address) = (virtual_gpu::attached().unwrap(), stream.queue().as_raw() as u64);
    let hold = device.hold();
    launch(&mut stream, &trap, lanes(1), ()).unwrap();
    launch(&mut stream, &set, lanes(4), (buffer, 100u32)).unwrap();
    drop(hold);
    eventually(|| device.queues().iter().all(|queue| queue.address != address));
    stream
}

fn spoiled(gpu: Gpu, mut buffer: Buffer<u32>) -> Buffer<u32> {
    refused(spoil_unnoticed(gpu, &mut buffer).synchronize(), FAILED, &[]);
    buffer
}

fn of_each_kind(gpu: Gpu) -> [Buffer<u32>; 2] {
    [gpu.zeroed(4), gpu.alloc_host(4)].map(|buffer| spoiled(gpu, buffer.unwrap()))
}

#[track_caller]
fn assert_spoiled(buffer: &Buffer<u32>) {
    refused(buffer.to_vec(), FAILED, &["the work that wrote this buffer failed", "trapped"]);
}

#[test]
fn a_partial_or_empty_write_leaves_the_failure() {
    on_virtual("", |gpu, _| {
        let ([set, add], mut stream) = (kernels(gpu, ["set", "add"]), gpu.stream().unwrap());
        let mut other = gpu.zeroed::<u32>(4).unwrap();
        for mut buffer in of_each_kind(gpu) {
            for len in [0, 3] {
                let values = vec![7; len];
                buffer.slice_mut(..len).unwrap().write(&values).unwrap();
                buffer.slice_mut(..len).unwrap().fill(7).unwrap();
                assert_spoiled(&buffer);
                stream.upload(buffer.slice_mut(..len).unwrap(), &values).unwrap();
                stream.fill(buffer.slice_mut(..len).unwrap(), 7).unwrap();
                stream.copy(buffer.slice_mut(..len).unwrap(), other.slice(..len).unwrap()).unwrap();
                assert_spoiled(&buffer);
            }
            (0..2).for_each(|_| {
                launch(&mut stream, &set, lanes(1), (buffer.slice_mut(1..).unwrap(), 7u32)).unwrap()
            });
            assert_spoiled(&buffer);
            refused(
                launch(&mut stream, &add, lanes(4), (&mut other, &buffer, 1u32)),
                FAILED,
                &["an input"],
            );
            refused(stream.copy(&mut other, &buffer), FAILED, &["an input"]);
            refused(stream.download(&buffer), FAILED, &[]);
            // SAFETY: nothing uses the buffer.
            assert_spoiled(&unsafe { buffer.alias(..) }.unwrap());
            if buffer.host_pointer().is_some() {
                refused(buffer.as_mut_slice(), FAILED, &[]);
                assert_spoiled(&buffer);
            }
        }
    });
}

#[test]
fn whatever_covers_the_buffer_clears_it() {
    type Write = fn(&mut Stream, &Kernel, &mut Buffer<u32>) -> hsa_dispatch::Result<()>;
    let writes: [Write; 8] = [
        |_, _, buffer| buffer.write(&[7; 4]),
        |_, _, buffer| buffer.slice_mut(..4)?.fill(7),
        |stream, _, buffer| stream.upload(buffer, &[7; 4]),
        |stream, _, buffer| stream.fill(buffer, 7),
        |stream, _, buffer| stream.copy(buffer, &stream.gpu().upload(&[7; 4])?),
        |stream, set, buffer| launch(stream, set, lanes(4), (buffer, 7u32)),
        |stream, set, buffer| submit(stream, &stream.prepare(set, lanes(4), (buffer, 7u32))?),
        |stream, set, buffer| {
            launch(stream, set, lanes(1), (buffer.slice_mut(..1)?, 1u32))?;
            launch(stream, set, lanes(4), (buffer, 7u32))
        },
    ];
    on_virtual("", |gpu, _| {
        let ([set], mut stream) = (kernels(gpu, ["set"]), gpu.stream().unwrap());
        for write in writes {
            for mut buffer in of_each_kind(gpu) {
                write(&mut stream, &set, &mut buffer).unwrap();
                assert_eq!(buffer.to_vec().unwrap(), [7; 4]);
            }
        }
        // A fill of this size reads back what it has written.
        let mut large = spoiled(gpu, gpu.alloc(200_000).unwrap());
        stream.fill(&mut large, 7).unwrap();
        assert!(large.to_vec().unwrap() == vec![7; 200_000]);
    });
}

#[test]
fn a_launch_is_a_retry_only_once_the_program_knows_of_the_failure() {
    on_virtual("", |gpu, _| {
        let ([set, fold], mut stream) = (kernels(gpu, ["set", "fold"]), gpu.stream().unwrap());
        let mut buffer = gpu.zeroed::<u32>(4).unwrap();
        // Neither a drop nor a wait by the library tells the program anything.
        drop(spoil_unnoticed(gpu, &mut buffer));
        buffer.slice_mut(..1).unwrap().write(&[1]).unwrap();
        refused(
            launch(&mut stream, &fold, lanes(4), (&mut buffer, 1u32)),
            FAILED,
            &["an output", "trapped"],
        );
        assert_spoiled(&buffer);
        launch(&mut stream, &set, lanes(4), (&mut buffer, 2u32)).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [2; 4]);

        drop(spoil_unnoticed(gpu, &mut buffer));
        stream.fill(&mut buffer, 3).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [3; 4]);

        let blocker = Blocker::new(gpu);
        for by_timeout in [false, true] {
            let mut doomed = gpu.stream().unwrap();
            blocker.block(&mut doomed);
            launch(&mut doomed, &fold, lanes(4), (&mut buffer, 1u32)).unwrap();
            match by_timeout {
                true => drop(refused(doomed.synchronize_with(BRIEFLY), ErrorKind::Timeout, &[])),
                false => doomed.abort(),
            }
            drop(doomed);
            launch(&mut stream, &set, lanes(4), (&mut buffer, 4u32)).unwrap();
            assert_eq!(buffer.to_vec().unwrap(), [4; 4]);
        }
    });
}

#[test]
fn a_graph_may_read_the_buffer_only_after_it_has_replaced_it() {
    on_virtual("", |gpu, _| {
        let ([set, add], mut stream) = (kernels(gpu, ["set", "add"]), small_stream(gpu, PATIENTLY));
        let (mut buffer, mut out) =
            (spoiled(gpu, gpu.zeroed(4).unwrap()), gpu.zeroed::<u32>(4).unwrap());
        for shape in ["reads first", "side by side", "writes a part first"] {
            let mut graph = stream.graph();
            match shape {
                "reads first" => {}
                "side by side" => drop(graph.launch(&set, lanes(4), (&mut buffer, 5u32)).unwrap()),
                _ => drop(
                    graph.launch(&set, lanes(1), (buffer.slice_mut(..1).unwrap(), 5u32)).unwrap(),
                ),
            }
            match shape {
                "side by side" => {
                    graph.launch_after(&[], &add, lanes(4), (&mut out, &buffer, 1u32))
                }
                _ => graph.launch(&add, lanes(4), (&mut out, &buffer, 1u32)),
            }
            .unwrap();
            graph.launch(&set, lanes(4), (&mut buffer, 5u32)).unwrap();
            refused(replay(&mut stream, &graph.build()), FAILED, &["an input"]);
            assert_spoiled(&buffer);
            assert_eq!(out.to_vec().unwrap(), [0; 4], "{shape}");
        }
        // Longer than the ring, so that it is queued in parts.
        let mut graph = stream.graph();
        (0..100).for_each(|_| _ = graph.launch(&set, lanes(4), (&mut out, 0u32)).unwrap());
        graph.launch(&set, lanes(4), (&mut buffer, 5u32)).unwrap();
        graph.launch(&add, lanes(4), (&mut out, &buffer, 1u32)).unwrap();
        let (graph, blocker, mut hasty) =
            (graph.build(), Blocker::new(gpu), small_stream(gpu, BRIEFLY));
        blocker.block(&mut hasty);
        refused(replay(&mut hasty, &graph), ErrorKind::Timeout, &[]);
        blocker.open();
        hasty.synchronize_with(PATIENTLY).unwrap();
        assert_spoiled(&buffer);
        replay(&mut stream, &graph).unwrap();
        assert_eq!([&buffer, &out].map(|buffer| buffer.to_vec().unwrap()), [[5; 4], [6; 4]]);
    });
}

#[derive(Clone, Default)]
struct Counter(Arc<AtomicU32>);

impl LaunchHook for Counter {
    fn before(&mut self, _: Launch<'_>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
fn a_refused_launch_clears_no_failure_and_reaches_no_hook() {
    on_virtual("", |gpu, _| {
        let ([large], mut buffer) =
            (kernels(gpu, ["set_from_large"]), spoiled(gpu, gpu.zeroed(4).unwrap()));
        let (mut small, heard) =
            (StreamOptions::new().kernarg_bytes(4096).create(gpu).unwrap(), Counter::default());
        for hook in [None, Some(Box::new(heard.clone()) as _)] {
            small.set_hook(hook).unwrap();
            let args = [Arg::from(&mut buffer), Arg::bytes(&[0; 3072])];
            refused(
                launch(&mut small, &large, lanes(4), &args),
                ErrorKind::Arguments,
                &["kernarg ring"],
            );
            assert_spoiled(&buffer);
        }
        assert_eq!(heard.0.load(Ordering::Relaxed), 0);
    });
}

#[test]
fn a_refused_launch_costs_no_other_stream_its_acquire() {
    on_virtual("", |gpu, device| {
        let ([large, fold], mut buffer) =
            (kernels(gpu, ["set_from_large", "fold"]), gpu.zeroed::<u32>(1).unwrap());
        let (mut small, mut other) =
            (StreamOptions::new().kernarg_bytes(4096).create(gpu).unwrap(), gpu.stream().unwrap());
        launch(&mut other, &fold, lanes(1), (&mut buffer, 1u32)).unwrap();
        buffer.write(&[2]).unwrap();
        let args = [Arg::from(&mut buffer), Arg::bytes(&[0; 3072])];
        refused(launch(&mut small, &large, lanes(1), &args), ErrorKind::Arguments, &[]);
        let log = device.record();
        launch(&mut other, &fold, lanes(1), (&mut buffer, 3u32)).unwrap();
        assert_eq!(headers(&log, &mut other), ["fold system/agent", "barrier none/system"]);
    });
}

#[test]
fn a_submission_that_times_out_stamps_nothing_and_waits_for_no_one() {
    on_virtual("", |gpu, _| {
        let ([set, add, nothing], blocker) =
            (kernels(gpu, ["set", "add", "nothing"]), Blocker::new(gpu));
        let (mut full, mut other) = (small_stream(gpu, BRIEFLY), small_stream(gpu, PATIENTLY));
        let [mut known, mut theirs, mut fresh] =
            [1u32, 2, 3].map(|value| gpu.upload(&[value]).unwrap());
        launch(&mut full, &set, lanes(1), (&mut known, 4u32))
            .and(full.synchronize_with(PATIENTLY))
            .unwrap();
        let never = Blocker::new(gpu);
        never.block(&mut other);
        launch(&mut other, &set, lanes(1), (&mut theirs, 5u32)).unwrap();
        blocker.block(&mut full);
        while launch(&mut full, &nothing, lanes(1), ()).is_ok() {}

        let queued = full.queue().write_index().unwrap();
        refused(launch(&mut full, &set, lanes(1), (&mut known, 6u32)), ErrorKind::Timeout, &[]);
        refused(
            launch(&mut full, &add, lanes(1), (&mut fresh, &theirs, 1u32)),
            ErrorKind::Timeout,
            &[],
        );
        refused(full.copy(&mut fresh, &theirs), ErrorKind::Timeout, &[]);
        refused(full.fill(&mut known, 7), ErrorKind::Timeout, &[]);
        assert_eq!(full.queue().write_index().unwrap(), queued);
        full.abort();
        assert_eq!([&known, &fresh].map(|buffer| buffer.to_vec().unwrap()), [[4], [3]]);
    });
}
