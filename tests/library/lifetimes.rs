//! Safe code cannot free, read or race with what the GPU still uses.

use std::sync::mpsc;
use std::{iter, ptr, thread};

use hsa_dispatch::{Buffer, ErrorKind, Gpu};
use test_support::Compile;

use crate::support::*;

#[test]
fn buffers_and_modules_that_are_dropped_in_flight_stay_until_the_work_is_done() {
    let gpu = gpu();
    let (mut stream, mut out, blocker) =
        (gpu.stream().unwrap(), gpu.zeroed::<u32>(4).unwrap(), Blocker::new(gpu));
    blocker.block(&mut stream);
    let ([add], input) = (kernels(gpu, ["add"]), gpu.upload(&[1u32, 2, 3, 4]).unwrap());
    launch(&mut stream, &add, lanes(4), (&mut out, &input, 10u32)).unwrap();
    let address = input.address();
    drop((add, input));
    let others: Vec<_> = (0..8).map(|_| gpu.upload(&[99u32; 4]).unwrap()).collect();
    assert!(others.iter().all(|other| other.address() != address));
    blocker.open();
    assert_eq!(out.to_vec().unwrap(), [11, 12, 13, 14]);
}

#[test]
fn the_host_reads_after_the_writers_and_writes_after_the_readers() {
    let gpu = gpu();
    let ([add], mut stream) = (kernels(gpu, ["add"]), gpu.stream().unwrap());
    let (mut input, mut out) = (gpu.lock(vec![1u32]).unwrap(), gpu.alloc_host::<u32>(1).unwrap());

    let blocker = Blocker::new(gpu);
    blocker.block(&mut stream);
    launch(&mut stream, &add, lanes(1), (&mut out, &input, 1u32)).unwrap();
    assert_eq!(input.as_slice().unwrap(), [1], "readers do not hold the host's reading up");
    assert_eq!(blocker.open_during(|| out.as_slice().unwrap()), [2]);

    let blocker = Blocker::new(gpu);
    blocker.block(&mut stream);
    launch(&mut stream, &add, lanes(1), (&mut out, &input, 2u32)).unwrap();
    blocker.open_during(|| input.write(&[100]).unwrap());
    assert_eq!(out.to_vec().unwrap(), [3]);
}

#[test]
fn streams_wait_for_conflicts_alone_and_the_host_for_none() {
    let gpu = gpu();
    let [add, set] = kernels(gpu, ["add", "set"]);
    let [mut first, mut reader, mut writer] = [(); 3].map(|()| gpu.stream().unwrap());
    let [mut shared, mut a, mut b] = [5u32, 0, 0].map(|value| gpu.upload(&[value]).unwrap());
    let blocker = Blocker::new(gpu);
    blocker.block(&mut first);
    launch(&mut first, &add, lanes(1), (&mut a, &shared, 1u32)).unwrap();

    launch(&mut reader, &add, lanes(1), (&mut b, &shared, 2u32)).unwrap();
    reader.synchronize_with(PATIENTLY).unwrap();

    launch(&mut writer, &set, lanes(1), (&mut shared, 50u32)).unwrap();
    launch(&mut reader, &add, lanes(1), (&mut b, &a, 10u32)).unwrap();
    for stream in [&mut writer, &mut reader] {
        refused(stream.synchronize_with(BRIEFLY), ErrorKind::Timeout, &[]);
    }
    blocker.open();
    assert_eq!([&a, &b, &shared].map(|buffer| buffer.to_vec().unwrap()[0]), [6, 16, 50]);
}

#[test]
fn random_work_on_many_streams_equals_the_same_work_in_sequence() {
    let gpu = gpu();
    let [add] = kernels(gpu, ["add"]);
    // More streams than a buffer has words for readers.
    let mut streams: Vec<_> = (0..10).map(|_| small_stream(gpu, PATIENTLY)).collect();
    let mut buffers: Vec<_> = (0..5)
        .map(|index| if index % 2 == 0 { gpu.zeroed::<u32>(1) } else { gpu.alloc_host(1) }.unwrap())
        .collect();
    let (mut expected, mut seed) = ([0u32; 5], 1u64);
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % limit
    };
    for step in 0..600u32 {
        let (lane, to) = (below(streams.len()), below(5));
        let from = (to + 1 + below(4)) % 5;
        let ([target, source], stream) =
            (buffers.get_disjoint_mut([to, from]).unwrap(), &mut streams[lane]);
        expected[to] = expected[from].wrapping_add(step);
        match below(20) {
            0 => target.write(&[expected[to]]).unwrap(),
            1 => stream.upload(target, &[expected[to]]).unwrap(),
            2 => {
                expected[to] = expected[from];
                stream.copy(target, &*source).unwrap();
            }
            3..8 => {
                submit(stream, &stream.prepare(&add, lanes(1), (target, &*source, step)).unwrap())
                    .unwrap()
            }
            _ => launch(stream, &add, lanes(1), (target, &*source, step)).unwrap(),
        }
        match below(60) {
            0 => assert_eq!(buffers[from].to_vec().unwrap(), [expected[from]], "step {step}"),
            1 => streams[lane] = small_stream(gpu, PATIENTLY),
            _ => {}
        }
    }
    assert_eq!(
        buffers.iter().map(|buffer| buffer.to_vec().unwrap()[0]).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn another_thread_can_wait_for_a_buffer_while_its_stream_goes_on_launching() {
    let gpu = gpu();
    let ([set, fold], mut stream) = (kernels(gpu, ["set", "fold"]), gpu.stream().unwrap());
    let (mut state, (sender, results)) =
        (gpu.zeroed::<u32>(1).unwrap(), std::sync::mpsc::sync_channel(1));
    thread::scope(|scope| {
        scope.spawn(|| {
            for (value, result) in (0u32..).zip(results) {
                assert_eq!(hsa_dispatch::Buffer::<u32>::as_slice(&result).unwrap(), [value]);
            }
        });
        for value in 0..100u32 {
            let mut result = gpu.alloc_host::<u32>(1).unwrap();
            launch(&mut stream, &set, lanes(1), (&mut result, value)).unwrap();
            sender.send(result).unwrap();
            (0..20)
                .for_each(|_| launch(&mut stream, &fold, lanes(1), (&mut state, value)).unwrap());
        }
        drop(sender);
    });
    assert_eq!(state.to_vec().unwrap(), [folded((0..100).flat_map(|value| [value; 20]))]);
}

#[test]
fn retired_memory_is_waited_for_before_memory_runs_out() {
    on_virtual("vram=64", |gpu, _| {
        let ([set], mut stream, blocker) =
            (kernels(gpu, ["set"]), gpu.stream().unwrap(), Blocker::new(gpu));
        let most = || gpu.alloc::<u32>(10 << 20);
        let mut large = most().unwrap();
        refused(most(), ErrorKind::OutOfResources, &["cannot allocate 41943040 bytes"]);
        blocker.block(&mut stream);
        launch(&mut stream, &set, lanes(1), (&mut large, 1u32)).unwrap();
        drop(large);
        blocker.open_during(|| most().unwrap());
        refused(gpu.alloc::<u64>(usize::MAX), ErrorKind::OutOfResources, &["address space"]);
    });
}

#[test]
fn memory_runs_out_with_an_error_after_streams_were_dropped() {
    // The C library then fills what is freed, so a runtime that reads a destroyed queue crashes.
    with_virtual_options("vram=64", &[("MALLOC_PERTURB_", "165")], || {
        let (gpu, kind) = (gpu(), ErrorKind::OutOfResources);
        let table = "__attribute__((device)) char table[40 << 20];
                     __attribute__((global)) void get(char *out, int at) { *out = table[at]++; }";
        let table = Compile::bare_hip(table, &gpu.properties().name).build();
        (0..4).for_each(|_| drop(gpu.stream().unwrap()));
        let most = gpu.alloc::<u8>(40 << 20).unwrap();
        refused(gpu.alloc::<u8>(40 << 20), kind, &["cannot allocate 41943040 bytes"]);
        let regions = gpu.agent().regions().unwrap();
        let local = regions.iter().find(|region| region.properties().bytes == 64 << 20).unwrap();
        refused(local.alloc::<u8>(40 << 20), kind, &[]);
        // SAFETY: it has no constructors.
        refused(unsafe { gpu.load(&table) }, kind, &[]);

        drop(most);
        let fill = || iter::from_fn(|| gpu.alloc::<u8>(1 << 20).ok()).collect::<Vec<_>>();
        let blocks = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(fill)).map(|thread| thread.join().unwrap())
        });
        assert!((40..=64).contains(&blocks.iter().map(Vec::len).sum::<usize>()));

        // The runtime caches the memory of those that go, and reports it as free.
        let mut blocks: Vec<_> = blocks.into_iter().flatten().collect();
        blocks.sort_by_key(Buffer::address);
        let largest = || (0..=64).rev().find(|size| gpu.alloc::<u8>(size << 20).is_ok());
        blocks.truncate(16);
        assert!(largest() < Some(48));
        drop(blocks);
        assert!(largest() >= Some(40));
    });
}

#[test]
fn an_allocation_waits_for_no_more_work_than_it_has_to() {
    on_virtual("vram=64", |gpu, _| {
        let ([set], mut stream, blocker) =
            (kernels(gpu, ["set"]), gpu.stream().unwrap(), Blocker::new(gpu));
        let (pool, mut small) = (gpu.buffer_pool().unwrap(), gpu.alloc::<u32>(1).unwrap());
        drop(stream.alloc::<u8>(&pool, 32 << 20).unwrap());
        blocker.block(&mut stream);
        launch(&mut stream, &set, lanes(1), (&mut small, 1u32)).unwrap();
        drop(small);
        // The pool's idle block makes room, while the stream waits for this thread.
        gpu.alloc::<u8>(40 << 20).unwrap();
        assert!(!stream.query().unwrap());
    });
}

#[test]
fn an_allocation_waits_for_memory_that_another_thread_is_freeing() {
    struct SlowOwner(Gpu, usize, mpsc::Sender<()>);
    impl Drop for SlowOwner {
        fn drop(&mut self) {
            self.2.send(()).unwrap();
            thread::sleep(A_WHILE);
            // SAFETY: the block is this owner's.
            unsafe { (self.0.runtime().api().hsa_amd_memory_pool_free)(self.1 as *mut _) };
        }
    }
    on_virtual("vram=64", |gpu, _| {
        let ([set], mut stream) = (kernels(gpu, ["set"]), gpu.stream().unwrap());
        let (pool, mut block) = (gpu.device_pool().unwrap().as_raw(), ptr::null_mut());
        let (freeing, is_freeing) = mpsc::channel();
        // SAFETY: the pool is live, and the owner keeps the block.
        let mut large = unsafe {
            let allocate = gpu.runtime().api().hsa_amd_memory_pool_allocate;
            assert_eq!(allocate(pool, 40 << 20, 0, &mut block), 0);
            Buffer::<u32>::from_owner(gpu, block.cast(), 1, SlowOwner(gpu, block as usize, freeing))
        };
        let other = thread::spawn(move || is_freeing.recv().map(|()| gpu.alloc::<u8>(40 << 20)));
        launch(&mut stream, &set, lanes(1), (&mut large, 1u32)).unwrap();
        drop(large);
        stream.synchronize().unwrap();
        other.join().unwrap().unwrap().unwrap();
    });
}

#[test]
fn a_module_survives_its_file_being_rewritten() {
    let (gpu, folder) = (gpu(), tempfile::tempdir().unwrap());
    let path = folder.path().join("kernels.co");
    std::fs::copy(code(gpu), &path).unwrap();
    // SAFETY: the kernels have no constructors.
    let module = unsafe { gpu.load(&path) }.unwrap();
    std::fs::write(&path, b"").unwrap();
    let (mut stream, mut out) = (gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
    launch(&mut stream, &module.kernel("set").unwrap(), lanes(1), (&mut out, 4u32)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [4]);
}

#[test]
fn handles_drop_in_any_order_with_work_in_flight() {
    let gpu = gpu();
    for order in 0..24 {
        let ([add], mut stream) = (kernels(gpu, ["add"]), small_stream(gpu, PATIENTLY));
        let (input, mut out) =
            (gpu.upload(&[order as u32]).unwrap(), gpu.alloc_host::<u32>(1).unwrap());
        let mut graph = stream.graph();
        (0..20).for_each(|_| _ = graph.launch(&add, lanes(1), (&mut out, &input, 1u32)).unwrap());
        let graph = graph.build();
        replay(&mut stream, &graph).unwrap();
        let event = stream.record().unwrap();
        let mut handles: Vec<Box<dyn std::any::Any>> =
            vec![Box::new(add), Box::new(stream), Box::new(input), Box::new(graph)];
        let mut choice = order;
        while !handles.is_empty() {
            let count = handles.len();
            drop(handles.remove(choice % count));
            choice /= count;
        }
        assert!(event.query().unwrap());
        assert_eq!(out.to_vec().unwrap(), [order as u32 + 1]);
    }
}

#[test]
fn a_write_follows_the_work_that_a_buffer_is_assumed_to_be_used_by() {
    test_support::isolated(|| {
        let gpu = gpu();
        let ([fold, add], blocker) = (kernels(gpu, ["fold", "add"]), Blocker::new(gpu));
        let (mut writer, mut reader) = (gpu.stream().unwrap(), gpu.stream().unwrap());
        let (mut state, mut out) = (gpu.zeroed::<u32>(1).unwrap(), gpu.zeroed::<u32>(1).unwrap());
        let prepared = writer.prepare(&fold, lanes(1), (&mut state, 1u32)).unwrap();
        submit(&mut writer, &prepared).and(writer.synchronize()).unwrap();
        blocker.block(&mut reader);
        launch(&mut reader, &add, lanes(1), (&mut out, state.address() as *const u32, 0u32))
            .unwrap();
        state.assume_in_use().and(submit(&mut writer, &prepared)).unwrap();
        assert_eq!(blocker.open_during(|| out.to_vec().unwrap()), [1]);
        assert_eq!(state.to_vec().unwrap(), [folded([1, 1])]);
    });
}
