//! Checked launches, prepared launches, bound kernels and hooks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::mpsc;

use hsa_dispatch::{
    Arg, ArgPointers, ByValue, ErrorKind, Grid, KernargPlace, Launch, LaunchHook, Packed,
    StreamOptions,
};

use crate::support::*;

#[test]
fn every_form_of_arguments_gives_the_same_result() {
    let gpu = gpu();
    let ([add], mut stream) = (kernels(gpu, ["add"]), gpu.stream().unwrap());
    let input = gpu.upload(&[10u32, 20]).unwrap();
    // The first round takes the slow path, and the second the fast one.
    let mut outputs = [(); 4].map(|()| gpu.zeroed::<u32>(2).unwrap());
    for amount in [1u32, 2] {
        let [typed, listed, pointed, packed] = &mut outputs;
        let (pointed, from) = (pointed.address(), input.address());
        let pointers =
            [(&raw const pointed).cast(), (&raw const from).cast(), (&raw const amount).cast()];
        launch(&mut stream, &add, lanes(2), (typed, &input, amount)).unwrap();
        launch(&mut stream, &add, lanes(2), &[listed.into(), (&input).into(), Arg::new(&amount)])
            .unwrap();
        // SAFETY: each pointer is to a value of its parameter's size.
        launch(&mut stream, &add, lanes(2), unsafe { ArgPointers::new(&pointers) }).unwrap();
        launch(&mut stream, &add, lanes(2), Packed::of(&[packed.address(), from, amount.into()]))
            .unwrap();
        for output in &outputs {
            assert_eq!(stream.download(output).unwrap(), [10 + amount, 20 + amount]);
        }
    }
}

#[test]
fn wrong_arguments_are_refused_before_anything_is_queued() {
    let gpu = gpu();
    let ([set], mut stream, mut out) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
    let kind = ErrorKind::Arguments;
    refused(
        launch(&mut stream, &set, lanes(1), (&mut out,)),
        kind,
        &["cannot launch set", "takes 2 arguments, but got 1"],
    );
    refused(launch(&mut stream, &set, lanes(1), (1u32, 2u32, 3u32)), kind, &["but got 3"]);
    refused(
        launch(&mut stream, &set, lanes(1), (&mut out, 1u64)),
        kind,
        &["argument 1", "4 bytes", "8 bytes"],
    );
    refused(
        launch(&mut stream, &set, lanes(1), (out.address(), 1u32)),
        kind,
        &["argument 0", "a buffer or a pointer"],
    );
    refused(
        launch(&mut stream, &set, lanes(1), (&out, &out)),
        kind,
        &["argument 1", "is a buffer"],
    );
    refused(launch(&mut stream, &set, lanes(1), Packed(&[0; 11])), kind, &["12 bytes", "has 11"]);
    // SAFETY: null pointers are not read.
    refused(
        launch(&mut stream, &set, lanes(1), unsafe { ArgPointers::new(&[std::ptr::null(); 2]) }),
        kind,
        &["is null"],
    );
    refused(stream.prepare(&set, lanes(1), ()), kind, &["but got 0"]);
    assert_eq!(stream.queue().write_index().unwrap(), 0);
}

#[test]
fn a_list_of_arguments_is_checked_on_the_fast_path_too() {
    let gpu = gpu();
    let ([set], mut stream, out) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
    let (pointer, number) = (Arg::pointer(out.address()), Arg::new(&3u32));
    launch(&mut stream, &set, lanes(1), &[pointer, number]).unwrap();
    let wrong: [&[Arg<'_>]; 5] = [
        &[pointer],
        &[pointer, number, number],
        &[pointer, Arg::new(&3u16)],
        &[Arg::new(&0u64), number],
        &[pointer, Arg::local(4)],
    ];
    for args in wrong {
        refused(launch(&mut stream, &set, lanes(1), args), ErrorKind::Arguments, &[]);
        if let [first, second] = *args {
            refused(
                launch(&mut stream, &set, lanes(1), (first, second)),
                ErrorKind::Arguments,
                &[],
            );
        }
    }
    refused(launch(&mut stream, &set, lanes(1), (pointer,)), ErrorKind::Arguments, &[]);
    refused(launch(&mut stream, &set, lanes(1), (pointer, 3u64)), ErrorKind::Arguments, &[]);
    assert_eq!(stream.download(&out).unwrap(), [3]);
    launch(&mut stream, &set, lanes(1), (pointer, 4u32)).unwrap();
    assert_eq!(stream.download(&out).unwrap(), [4]);
}

#[test]
fn a_bad_grid_is_refused_with_its_numbers() {
    let gpu = gpu();
    let ([nothing], mut stream) = (kernels(gpu, ["nothing"]), gpu.stream().unwrap());
    launch(&mut stream, &nothing, lanes(1), ()).unwrap();
    for (grid, part) in [
        (Grid::items(64), "no group size"),
        (Grid::items(0).group_size(64), "empty"),
        (Grid::items(-4).group_size(64), "empty"),
        (Grid::groups([1, 1]).group_size([8, 0]), "empty"),
        (Grid::items(4).group_size(2048), "limit of 1024"),
        (Grid::groups(1).group_size([32, 32, 2]), "2048 work-items"),
        (Grid::groups(1).group_size(65536 + 64), "limit of 1024"),
        (Grid::groups(1u64 << 26).group_size(64), "4294967296 work-items in x"),
        (Grid::items(1000).group_size(256), "round the grid up to [1024, 1, 1]"),
        (lanes(1).lds(u32::MAX), "bytes of LDS"),
        (lanes(1).stack(1 << 30), "bytes of scratch"),
        (lanes(1).offset(5), "global offset"),
    ] {
        refused(
            launch(&mut stream, &nothing, grid, ()),
            ErrorKind::Grid,
            &["cannot launch nothing", part],
        );
        refused(stream.bind(&nothing, grid), ErrorKind::Grid, &[part]);
    }
    assert_eq!(stream.queue().write_index().unwrap(), 1);
}

#[test]
fn grids_in_items_and_in_groups_cover_three_dimensions() {
    let gpu = gpu();
    let ([coordinates], mut stream) = (kernels(gpu, ["coordinates"]), gpu.stream().unwrap());
    let expected: Vec<u32> = (0..4)
        .flat_map(|z| (0..6).flat_map(move |y| (0..8).map(move |x| x | y << 8 | z << 16)))
        .collect();
    for grid in [Grid::items([8, 6, 4]), Grid::groups([2, 2, 2])] {
        let mut out = gpu.zeroed::<u32>(expected.len()).unwrap();
        for _slow_then_fast in 0..2 {
            launch(&mut stream, &coordinates, grid.group_size([4, 3, 2]), (&mut out, 8u32, 6u32))
                .unwrap();
            assert_eq!(stream.download(&out).unwrap(), expected);
        }
    }
}

#[test]
fn the_fast_and_the_slow_path_write_the_same_bytes() {
    on_virtual("", |gpu, device| {
        let ([reverse], mut stream) = (kernels(gpu, ["reverse"]), gpu.stream().unwrap());
        let (mut out, log) = (gpu.zeroed::<u32>(96).unwrap(), device.record());
        (0..2)
            .for_each(|_| launch(&mut stream, &reverse, lanes(96).lds(384), (&mut out,)).unwrap());
        assert_eq!(stream.download(&out).unwrap(), (0..96).rev().collect::<Vec<_>>());
        let packets: Vec<_> = log.packets().into_iter().filter(|packet| !packet.internal).collect();
        assert_eq!(
            (&packets[0].kernargs, &packets[0].bytes[2..40]),
            (&packets[1].kernargs, &packets[1].bytes[2..40])
        );
        assert_eq!(packets[0].bytes[28..32], 384u32.to_le_bytes());
    });
}

#[test]
fn kernargs_are_not_reused_before_their_kernel_has_completed() {
    let gpu = gpu();
    let ([fold, fold_block], mut state) =
        (kernels(gpu, ["fold", "fold_block"]), gpu.zeroed::<u32>(1).unwrap());
    let mut stream = StreamOptions::new().kernarg_bytes(4096).create(gpu).unwrap();
    for value in 0..600u32 {
        match value % 7 {
            0 => launch(&mut stream, &fold_block, lanes(1), (&mut state, ByValue([value; 256]))),
            _ => launch(&mut stream, &fold, lanes(1), (&mut state, 2 * value)),
        }
        .unwrap();
    }
    assert_eq!(stream.download(&state).unwrap(), [folded((0..600).map(|value| 2 * value))]);
    refused(StreamOptions::new().kernarg_bytes(64).create(gpu), ErrorKind::InvalidInput, &["4096"]);
}

#[test]
fn a_read_index_that_has_passed_a_running_kernel_frees_no_kernargs() {
    on_virtual("", |gpu, _| {
        let ([nothing], blocker) = (kernels(gpu, ["nothing"]), Blocker::new(gpu));
        let mut stream =
            StreamOptions::new().kernarg_bytes(4096).wait(BRIEFLY).create(gpu).unwrap();
        blocker.block(&mut stream);
        let has_started = |_| {
            std::thread::sleep(A_WHILE / 10);
            stream.queue().read_index().unwrap() > 0
        };
        assert!((0..10_000).any(has_started));
        let accepted =
            (0..1000).take_while(|_| launch(&mut stream, &nothing, lanes(1), ()).is_ok()).count();
        assert_eq!(accepted, 4096 / 64 - 1, "the running kernel keeps one of the ring's segments");
        blocker.open();
        stream.synchronize_with(PATIENTLY).unwrap();
    });
}

#[test]
fn a_patch_leaves_submissions_in_flight_alone() {
    let gpu = gpu();
    let ([fold], mut stream, blocker) =
        (kernels(gpu, ["fold"]), gpu.stream().unwrap(), Blocker::new(gpu));
    let (mut first, mut second) = (gpu.zeroed::<u32>(2).unwrap(), gpu.zeroed::<u32>(2).unwrap());
    let mut prepared = stream.prepare(&fold, lanes(1), (&mut first, 0u32)).unwrap();
    blocker.block(&mut stream);
    for value in 0..50u32 {
        prepared.set_arg(1, value).unwrap();
        submit(&mut stream, &prepared).unwrap();
    }
    refused(prepared.set_arg(1, 1u8), ErrorKind::Arguments, &["4 bytes"]);
    refused(prepared.set_arg(2, 1u32), ErrorKind::Arguments, &["no argument 2"]);
    refused(prepared.set_grid(Grid::items(0).group_size(1)), ErrorKind::Grid, &[]);
    prepared.set_arg(0, &mut second).and(prepared.set_grid(lanes(2))).unwrap();
    submit(&mut stream, &prepared).unwrap();
    drop((prepared, blocker));
    assert_eq!(first.to_vec().unwrap(), [folded(0..50), 0]);
    assert_eq!(second.to_vec().unwrap(), [49, 49]);
}

#[test]
fn kernargs_can_live_in_device_memory_behind_a_large_bar() {
    on_virtual("large-bar", |gpu, device| {
        let ([fold], mut state) = (kernels(gpu, ["fold"]), gpu.zeroed::<u32>(1).unwrap());
        let mut stream = StreamOptions::new()
            .kernarg_place(KernargPlace::Device)
            .kernarg_bytes(4096)
            .create(gpu)
            .unwrap();
        let (prepared, log) =
            (stream.prepare(&fold, lanes(1), (&mut state, 200u32)).unwrap(), device.record());
        (0..200u32)
            .for_each(|value| launch(&mut stream, &fold, lanes(1), (&mut state, value)).unwrap());
        submit(&mut stream, &prepared).unwrap();
        assert_eq!(stream.download(&state).unwrap(), [folded(0..=200)]);

        let launches: Vec<_> = log
            .packets()
            .into_iter()
            .filter(|packet| packet.kernel.as_deref() == Some("fold"))
            .collect();
        assert_eq!(launches.len(), 201);
        for packet in launches {
            assert_eq!(packet.header.acquire, virtual_gpu::Scope::System);
            let address = u64::from_le_bytes(packet.bytes[40..48].try_into().unwrap());
            let mut info =
                hsa_dispatch::raw::sys::hsa_amd_pointer_info_t { size: 48, ..Default::default() };
            let (api, null) = (gpu.runtime().api(), std::ptr::null_mut());
            // SAFETY: the runtime fills at most `size` bytes.
            unsafe { (api.hsa_amd_pointer_info)(address as _, &mut info, None, null, null.cast()) };
            assert_eq!(info.agentOwner, gpu.agent().as_raw());
        }
    });
}

#[test]
fn without_a_large_bar_device_kernargs_are_refused() {
    on_virtual("target=gfx90a", |gpu, _| {
        refused(
            StreamOptions::new().kernarg_place(KernargPlace::Device).create(gpu),
            ErrorKind::Unsupported,
            &["BAR"],
        );
    });
}

#[test]
fn a_bound_kernel_reports_each_dispatch_in_order() {
    let gpu = gpu();
    let ([fold], mut stream, mut state) =
        (kernels(gpu, ["fold"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
    let mut timings = Vec::new();
    let mut plain = stream.bind(&fold, lanes(1)).unwrap();
    // SAFETY: the kernel uses one value.
    unsafe { plain.invoke((&mut state, 0u32)) }.unwrap();
    let mut timed = plain.on_timing(|timing| timings.push(timing));
    // SAFETY: as above.
    (1..=40u32).for_each(|value| unsafe { timed.invoke((&mut state, value)) }.unwrap());
    drop(timed);
    assert_eq!((timings.len(), state.to_vec().unwrap()), (40, vec![folded(0..=40)]));
    assert!(timings.iter().all(|timing| timing.start_ns <= timing.end_ns));
    assert!(timings[0].end_ns < timings[39].start_ns);
}

#[test]
fn a_hook_sees_every_kind_of_launch_until_it_is_removed() {
    struct Reporter(mpsc::Sender<String>);
    impl LaunchHook for Reporter {
        fn before(&mut self, launch: Launch<'_>) {
            self.0
                .send(format!("{} {}", launch.kernel.name(), launch.grid.item_counts()[0]))
                .unwrap();
        }
        fn after(&mut self, _: Launch<'_>, packet_id: u64) {
            self.0.send(format!("#{packet_id}")).unwrap();
        }
    }
    let ([nothing], mut stream) = (kernels(gpu(), ["nothing"]), gpu().stream().unwrap());
    let prepared = stream.prepare(&nothing, lanes(3), ()).unwrap();
    let mut graph = stream.graph();
    graph.launch(&nothing, lanes(4), ()).and(graph.launch(&nothing, lanes(5), ())).unwrap();
    let (sender, seen) = mpsc::channel();

    launch(&mut stream, &nothing, lanes(1), ()).unwrap();
    stream.set_hook(Some(Box::new(Reporter(sender)))).unwrap();
    launch(&mut stream, &nothing, lanes(2), ()).unwrap();
    submit(&mut stream, &prepared).and(replay(&mut stream, &graph.build())).unwrap();
    stream.set_hook(None).and(launch(&mut stream, &nothing, lanes(6), ())).unwrap();
    assert_eq!(
        seen.iter().collect::<Vec<_>>(),
        ["nothing 2", "#1", "nothing 3", "#2", "nothing 4", "nothing 5", "#3", "#4"]
    );
}

struct CountingAllocator;

thread_local!(pub(crate) static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn a_hundred_thousand_launches_allocate_nothing() {
    // Other tests would visit the stream, and a thread's first wait for a lock allocates.
    test_support::isolated(count_allocations);
}

fn count_allocations() {
    let gpu = gpu();
    let ([add], mut stream) = (kernels(gpu, ["add"]), gpu.stream().unwrap());
    let (mut a, mut b) = (gpu.zeroed::<u32>(1).unwrap(), gpu.zeroed::<u32>(1).unwrap());
    let prepared = stream.prepare(&add, lanes(1), (&mut a, &b, 1u32)).unwrap();
    let before = ALLOCATIONS.get();
    assert!(before > 0, "the counter works");
    for _ in 0..50_000 {
        launch(&mut stream, &add, lanes(1), (&mut b, &a, 1u32)).unwrap();
        submit(&mut stream, &prepared).unwrap();
    }
    assert_eq!(ALLOCATIONS.get() - before, 0);
    assert_eq!(stream.download(&a).unwrap(), [100_000]);
}

#[test]
fn finding_the_ring_full_uses_up_no_signal() {
    on_virtual("", |gpu, device| {
        let [nothing] = kernels(gpu, ["nothing"]);
        let mut stream = StreamOptions::new().wait(BRIEFLY).create(gpu).unwrap();
        let hold = device.hold();
        while launch(&mut stream, &nothing, lanes(1), ()).is_ok() {}
        let before = ALLOCATIONS.get();
        // Each would end the tick with a signal, if there were room for its packet.
        (0..100).for_each(|_| assert!(!stream.query().unwrap()));
        assert_eq!(ALLOCATIONS.get() - before, 0);
        drop(hold);
        stream.synchronize_with(PATIENTLY).unwrap();
    });
}
