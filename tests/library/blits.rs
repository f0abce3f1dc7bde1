//! Copies and fills as packets in the stream's own queue, and the staging of uploads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;
use hsa_dispatch::{
    ErrorKind, Gpu, KernargPlace, Launch, LaunchHook, LaunchOrdering, Launcher, Pod, Rows, Scope,
    StreamOptions, Wait,
};

use crate::copies::pattern;
use crate::fences::{WITH_AGENT_ACQUIRES, headers};
use crate::launches::ALLOCATIONS;
use crate::support::*;

#[test]
fn each_small_copy_and_each_fill_is_one_packet_with_the_fences_of_its_memory() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let (mut stream, mut arena) = (gpu.stream().unwrap(), gpu.arena(4 << 20).unwrap());
        let [mut a, mut b] = [(); 2].map(|()| arena.take::<u8>(1 << 20).unwrap());
        let mut pinned = gpu.alloc_host::<u8>(16 << 10).unwrap();
        stream.fill(&mut b, 0).and(stream.synchronize()).unwrap();
        let log = device.record();
        stream.fill(&mut a, 1).unwrap();
        stream.upload(a.slice_mut(..64).unwrap(), &[2; 64]).unwrap();
        stream.upload(a.slice_mut(64..64 + (16 << 10)).unwrap(), &[3; 16 << 10]).unwrap();
        stream.copy(&mut b, &a).unwrap();
        stream.copy(&mut pinned, b.slice(..16 << 10).unwrap()).unwrap();
        stream.copy(b.slice_mut(1..=16 << 10).unwrap(), &pinned).unwrap();
        assert_eq!(stream.download(b.slice(63..67).unwrap()).unwrap(), [2, 2, 3, 3]);
        let mut work = headers(&log, &mut stream);
        work.retain(|header| header != "barrier none/system");
        let copies = [
            "agent/agent",
            "agent/agent",
            "agent/agent",
            "agent/system",
            "system/agent",
            "agent/system",
        ];
        assert_eq!(work[0], "hsad_fill agent/agent");
        assert_eq!(work[1..], copies.map(|fences| format!("hsad_copy {fences}")));
        assert!(log.packets().iter().all(|packet| !packet.internal));
    });
}

#[test]
fn the_limit_says_which_copies_of_the_host_take_an_engine() {
    on_virtual("", |gpu, device| {
        let (mut buffer, values) = (gpu.alloc::<u8>(101).unwrap(), pattern(101));
        for (limit, blits) in [(100, 0), (101, 2)] {
            let mut stream = StreamOptions::new().host_copy_limit(limit).create(gpu).unwrap();
            let log = device.record();
            stream.upload(&mut buffer, &values).unwrap();
            assert_eq!(stream.download(&buffer).unwrap(), values);
            assert_eq!(
                headers(&log, &mut stream).iter().filter(|it| it.starts_with("hsad_")).count(),
                blits
            );
        }
    });
}

#[test]
fn random_strided_copies_change_their_rows_and_nothing_else() {
    let (gpu, mut random) = (gpu(), Rng::with_seed(1));
    let values: Vec<[u8; 3]> = (0..2000u32).map(|at| [at as u8, (at >> 8) as u8, 7]).collect();
    let (mut stream, from) = (gpu.stream().unwrap(), gpu.upload(&values).unwrap());
    let (mut to, mut expected) = (gpu.zeroed::<[u8; 3]>(2000).unwrap(), vec![[0; 3]; 2000]);
    for round in 0..40 {
        let [count, width, to_start, from_start] = [(); 4].map(|()| random.usize(..30));
        let (to_pitch, from_pitch) = (width + random.usize(..3), random.usize(..40));
        let rows = Rows::new(count, width).target_pitch(to_pitch).source_pitch(from_pitch);
        let (target, source) =
            (to.slice_mut(to_start..).unwrap(), from.slice(from_start..).unwrap());
        if round % 2 == 0 {
            stream.copy_2d(target, source, rows).unwrap();
        } else {
            let mut graph = stream.graph();
            graph
                .copy_2d(target, source, rows)
                .and_then(|_| replay(&mut stream, &graph.build()))
                .unwrap();
        }
        for (row, column) in (0..count).flat_map(|row| (0..width).map(move |column| (row, column)))
        {
            expected[to_start + row * to_pitch + column] =
                values[from_start + row * from_pitch + column];
        }
        assert!(stream.download(&to).unwrap() == expected, "{rows:?}");
    }
}

#[test]
fn rows_that_overlap_or_leave_their_buffer_are_refused() {
    let (gpu, kind) = (gpu(), ErrorKind::InvalidInput);
    let (mut stream, mut to, from) =
        (gpu.stream().unwrap(), gpu.alloc::<u16>(10).unwrap(), gpu.zeroed::<u16>(20).unwrap());
    let mut copy = |rows| stream.copy_2d(&mut to, &from, rows);
    refused(copy(Rows::new(2, 4).target_pitch(3)), kind, &["overlap"]);
    refused(copy(Rows::new(2, 4).target_pitch(7)), kind, &["11 values", "target has 10"]);
    refused(copy(Rows::new(2, 4).source_pitch(17)), kind, &["source has 20"]);
    refused(copy(Rows::new(usize::MAX, usize::MAX)), kind, &["target has 10"]);
    copy(Rows::new(2, 4).target_pitch(6).source_pitch(16))
        .and(copy(Rows::new(1, 4).source_pitch(usize::MAX)))
        .unwrap();
}

#[test]
fn a_fill_takes_a_value_whose_size_is_known_at_run_time() {
    let (gpu, kind) = (gpu(), ErrorKind::InvalidInput);
    let mut stream = gpu.stream().unwrap();
    for size in [3, 256, 257, 70_001] {
        let (value, mut graph) = (pattern(size), stream.graph());
        let [mut direct, mut replayed] = [(); 2].map(|()| gpu.alloc::<u8>(3 * size).unwrap());
        for wrong in [0, 2 * size] {
            refused(stream.fill_bytes(&mut direct, &pattern(wrong)), kind, &["whole values"]);
            refused(graph.fill_bytes(&mut direct, &pattern(wrong)), kind, &["whole values"]);
        }
        stream.fill_bytes(&mut direct, &value).unwrap();
        graph.fill_bytes(&mut replayed, &value).unwrap();
        replay(&mut stream, &graph.build()).unwrap();
        for buffer in [direct, replayed] {
            assert!(buffer.to_vec().unwrap() == value.repeat(3), "{size} bytes");
        }
    }
}

fn fill_at_odd_places<const N: usize>(gpu: Gpu)
where
    [u8; N]: Pod,
{
    let (mut stream, value) =
        (gpu.stream().unwrap(), std::array::from_fn::<u8, N, _>(|at| (at % 250 + 1) as u8));
    for (len, is_in_graph) in [(1, false), (37, true), (6000 / N + 1, false)] {
        let mut buffer = gpu.zeroed::<u8>(len * N + 20).unwrap();
        let middle = buffer.slice_mut(3..3 + len * N).unwrap().cast::<[u8; N]>().unwrap();
        let mut graph = stream.graph();
        if is_in_graph {
            Launcher::fill(&mut graph, middle, value)
        } else {
            stream.fill(middle, value)
        }
        .unwrap();
        replay(&mut stream, &graph.build()).unwrap();
        assert!(
            buffer.to_vec().unwrap() == [vec![0; 3], value.repeat(len), vec![0; 17]].concat(),
            "{len} of {N}"
        );
    }
}

#[test]
fn fills_take_elements_of_any_size_at_any_alignment() {
    macro_rules! sizes { ($($size:literal)*) => { $(fill_at_odd_places::<$size>(gpu());)* } }
    sizes!(1 2 4 8 16 5 24 32 256 257 5000);
}

#[test]
fn uploads_of_each_length_arrive_wherever_the_arguments_are() {
    on_virtual("large-bar", |gpu, _| {
        for place in [KernargPlace::Host, KernargPlace::Device] {
            let mut stream =
                StreamOptions::new().kernarg_place(place).kernarg_bytes(4096).create(gpu).unwrap();
            let lengths = (0..40).chain([255, 256, 257, 16 << 10, (16 << 10) + 1, 300_000]);
            let values = pattern(lengths.clone().sum());
            let (mut buffer, mut start) = (gpu.alloc(values.len()).unwrap(), 0);
            for len in lengths {
                stream
                    .upload(buffer.slice_mut(start..start + len).unwrap(), &values[start..][..len])
                    .unwrap();
                start += len;
            }
            assert!(buffer.to_vec().unwrap() == values);
        }
    });
}

#[test]
fn a_blit_keeps_its_place_under_any_ordering_and_no_hook_sees_it() {
    struct Count(Arc<AtomicU32>);
    impl LaunchHook for Count {
        fn after(&mut self, _: Launch<'_>, _: u64) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([fold], mut stream, seen) =
            (kernels(gpu, ["fold"]), gpu.stream().unwrap(), Arc::default());
        let [mut a, mut b] = [(); 2].map(|()| gpu.upload(&[1u32]).unwrap());
        stream.set_hook(Some(Box::new(Count(Arc::clone(&seen))))).unwrap();
        let (log, loose) =
            (device.record(), LaunchOrdering::new(Scope::System, Scope::None).with_barrier(false));
        // SAFETY: a copy comes between any two launches.
        unsafe { stream.set_ordering(Some(loose)) }.unwrap();
        launch(&mut stream, &fold, lanes(1), (&mut a, 2u32)).and(stream.copy(&mut b, &a)).unwrap();
        launch(&mut stream, &fold, lanes(1), (&mut b, 3u32)).unwrap();
        // SAFETY: this restores the usual ordering.
        unsafe { stream.set_ordering(None) }.unwrap();
        stream.copy(&mut a, &b).and(stream.copy(&mut b, &a)).unwrap();
        let (launch, fence, copy) =
            ("fold system/none!", "barrier system/system", "hsad_copy system/system");
        assert_eq!(
            headers(&log, &mut stream),
            [
                launch,
                fence,
                copy,
                "barrier system/none",
                launch,
                fence,
                copy,
                "hsad_copy agent/agent",
                "barrier none/system"
            ]
        );
        assert_eq!((b.to_vec().unwrap(), seen.load(Ordering::Relaxed)), (vec![folded(1..=3)], 2));
    });
}

/// Pinned memory is all that grows when the buffer is already there.
fn resident_bytes() -> usize {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * 4096
}

#[test]
fn staging_is_bounded_while_the_stream_runs() {
    on_virtual("", |gpu, _| {
        let uploads = if std::env::var("HSA_DISPATCH_SOAK").is_ok_and(|soak| soak == "full") {
            1000
        } else {
            16
        };
        let mut values = vec![1u32; 4 << 20];
        let (mut stream, mut buffer) = (gpu.stream().unwrap(), gpu.upload(&values).unwrap());
        let (before, mut most) = (resident_bytes(), 0);
        for round in 0..uploads {
            values[0] = round;
            stream.upload(&mut buffer, &values).unwrap();
            most = most.max(resident_bytes());
        }
        assert_eq!(stream.download(buffer.slice(..2).unwrap()).unwrap(), [uploads - 1, 1]);
        assert!(most - before <= 128 << 20, "{} MiB", (most - before) >> 20);
    });
}

#[test]
fn uploads_behind_a_kernel_that_waits_for_the_host_go_on_beyond_the_bound() {
    on_virtual("", |gpu, _| {
        let ([add], mut stream, blocker) =
            (kernels(gpu, ["add"]), gpu.stream().unwrap(), Blocker::new(gpu));
        let (mut values, mut firsts) = (vec![0u32; 6 << 20], gpu.zeroed::<u32>(4).unwrap());
        let mut buffer = gpu.alloc::<u32>(values.len()).unwrap();
        blocker.block(&mut stream);
        for round in 0..4 {
            values[0] = round as u32;
            stream.upload(&mut buffer, &values).unwrap();
            launch(
                &mut stream,
                &add,
                lanes(1),
                (firsts.slice_mut(round..).unwrap(), &buffer, 10u32),
            )
            .unwrap();
        }
        assert_eq!(blocker.open_during(|| firsts.to_vec().unwrap()), [10, 11, 12, 13]);
    });
}

#[test]
fn each_of_many_staged_uploads_keeps_its_own_values() {
    let gpu = gpu();
    let (mut stream, mut buffer) = (gpu.stream().unwrap(), gpu.alloc::<u32>(200 * 2000).unwrap());
    for (round, start) in (0..200).zip((0..).step_by(2000)) {
        stream.upload(buffer.slice_mut(start..start + 2000).unwrap(), &[round; 2000]).unwrap();
        if round % 70 == 0 {
            stream.synchronize().unwrap();
        }
    }
    assert!(buffer.to_vec().unwrap() == Vec::from_iter((0..200).flat_map(|round| [round; 2000])));
}

#[test]
fn a_step_like_the_one_before_allocates_nothing_and_never_calls_the_driver() {
    on_virtual("", |gpu, device| {
        let ([add], pool) = (kernels(gpu, ["add"]), gpu.buffer_pool().unwrap());
        let mut stream = StreamOptions::new().wait(Wait::SPIN).create(gpu).unwrap();
        let ([mut a, mut b], mut pinned) =
            ([(); 2].map(|()| gpu.zeroed::<u32>(1024).unwrap()), gpu.alloc_host(16).unwrap());
        let mut builder = stream.graph();
        let amount = builder.param(0u32);
        let start = builder.map(amount, |amount| amount as usize % 8);
        builder.launch(&add, lanes(1), (&mut a, b.slice_at(start, 1).unwrap(), amount)).unwrap();
        let (mut graph, values) = (builder.build(), [5; 1024]);
        let mut step = |round: u32| {
            let mut temporary = stream.alloc::<u32>(&pool, 1024)?;
            stream.upload(&mut temporary, &values)?;
            stream.upload(temporary.slice_mut(..16)?, &[round; 16])?;
            stream.fill(&mut a, 0).and(stream.copy(&mut b, &temporary))?;
            graph.set(amount, round).and(replay(&mut stream, &graph))?;
            stream.copy(&mut pinned, a.slice(..16)?).and(stream.synchronize())
        };
        // By then staging has gone through its chunks once.
        (0..140).try_for_each(&mut step).unwrap();
        let before = (ALLOCATIONS.get(), device.driver_calls());
        (140..280).try_for_each(&mut step).unwrap();
        assert_eq!((ALLOCATIONS.get(), device.driver_calls()), before);
        assert_eq!(pinned.as_slice().unwrap()[..2], [2 * 279, 0]);
    });
}

#[test]
fn until_the_kernels_are_loaded_engines_do_the_work() {
    on_virtual("", |gpu, device| {
        let [mut a, mut b] = [(); 2].map(|()| gpu.zeroed::<u16>(8).unwrap());
        let mut stream = StreamOptions::new().wait(BRIEFLY).create(gpu).unwrap();
        let (log, hold) = (device.record(), device.hold());
        stream.fill(&mut a, 1).and(stream.upload(a.slice_mut(..2).unwrap(), &[2, 3])).unwrap();
        stream.copy_2d(&mut b, &a, Rows::new(2, 2).target_pitch(3)).unwrap();
        drop(hold);
        assert!(headers(&log, &mut stream).iter().all(|header| header.starts_with("barrier")));
        assert_eq!(b.to_vec().unwrap(), [2, 3, 0, 1, 1, 0, 0, 0]);
        eventually(|| {
            stream.fill(&mut a, 4).unwrap();
            headers(&log, &mut stream).iter().any(|header| header.starts_with("hsad_fill"))
        });
    });
}

#[test]
fn a_stream_fills_and_a_graph_copies_the_memory_of_another_gpu() {
    on_virtual("target=gfx90a,gpus=2", |gpu, _| {
        let (mut stream, mut here) = (gpu.stream().unwrap(), gpu.zeroed::<u8>(4).unwrap());
        let mut there = gpu.runtime().gpu(1).unwrap().zeroed::<u8>(6).unwrap();
        stream.fill(there.slice_mut(2..).unwrap(), 9).unwrap();
        let mut builder = stream.graph();
        builder.copy_2d(&mut here, &there, Rows::new(2, 2).source_pitch(4)).unwrap();
        replay(&mut stream, &builder.build()).unwrap();
        assert_eq!(stream.download(&here).unwrap(), [0, 0, 9, 9]);
    });
}
