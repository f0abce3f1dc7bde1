//! Buffer pools: memory that is handed out again in stream order.

use hsa_dispatch::{Buffer, ErrorKind};

use crate::support::*;

#[test]
fn a_stream_reuses_a_block_that_only_it_still_uses() {
    let gpu = gpu();
    let ([set, add], mut stream, pool) =
        (kernels(gpu, ["set", "add"]), gpu.stream().unwrap(), gpu.buffer_pool().unwrap());
    let (mut out, blocker) = (gpu.zeroed::<u32>(100).unwrap(), Blocker::new(gpu));
    blocker.block(&mut stream);
    for round in 0..100 {
        let mut temporary = stream.alloc::<u32>(&pool, 1 + round).unwrap();
        launch(&mut stream, &set, lanes(1), (&mut temporary, round as u32)).unwrap();
        launch(&mut stream, &add, lanes(1), (out.slice_mut(round..).unwrap(), &temporary, 1u32))
            .unwrap();
    }
    assert_eq!(pool.held_bytes().unwrap(), 4096);
    drop(pool);
    assert_eq!(blocker.open_during(|| out.to_vec().unwrap()), Vec::from_iter(1..=100));
}

#[test]
fn a_block_that_another_stream_uses_is_taken_last_and_waited_for() {
    let gpu = gpu();
    let ([set, add], pool, blocker) =
        (kernels(gpu, ["set", "add"]), gpu.buffer_pool().unwrap(), Blocker::new(gpu));
    let ([mut first, mut second], mut out) =
        ([(); 2].map(|()| gpu.stream().unwrap()), gpu.zeroed::<u32>(9).unwrap());
    blocker.block(&mut first);
    for round in 0..9 {
        let mut message = second.alloc::<u32>(&pool, 1).unwrap();
        launch(&mut second, &set, lanes(1), (&mut message, round as u32)).unwrap();
        launch(&mut first, &add, lanes(1), (out.slice_mut(round..).unwrap(), &message, 0u32))
            .unwrap();
    }
    assert_eq!(pool.held_bytes().unwrap(), 4 * 4096);
    assert_eq!(blocker.open_during(|| out.to_vec().unwrap()), Vec::from_iter(0..9));
}

#[test]
fn a_block_is_not_free_while_a_graph_a_part_or_an_alias_has_it() {
    let gpu = gpu();
    let ([set], stream, pool) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), gpu.buffer_pool().unwrap());
    let take = || stream.alloc::<u32>(&pool, 2).unwrap();
    let prepared = stream.prepare(&set, lanes(1), (&mut take(), 1u32)).unwrap();
    // SAFETY: the alias is never used.
    let kept =
        (prepared, take().split_off(1).unwrap(), unsafe { take().alias(..) }.unwrap(), take());
    assert_eq!(pool.held_bytes().unwrap(), 4 * 4096);
    drop(kept);
    let addresses: std::collections::HashSet<_> =
        [(); 4].map(|()| take()).iter().map(Buffer::address).collect();
    assert_eq!((addresses.len(), pool.held_bytes().unwrap()), (4, 4 * 4096));
}

#[test]
fn trimming_gives_up_the_largest_free_blocks() {
    let gpu = gpu();
    let (stream, pool) = (gpu.stream().unwrap(), gpu.buffer_pool().unwrap());
    let mut kept = stream.alloc::<u8>(&pool, 1 << 20).unwrap();
    drop([1 << 16, 4096].map(|len| stream.alloc::<u8>(&pool, len).unwrap()));
    let held_after = |bytes| pool.trim(bytes).and_then(|()| pool.held_bytes()).unwrap();
    assert_eq!(
        [usize::MAX, (1 << 20) + 5000, 0].map(held_after),
        [(1 << 20) + (1 << 16) + 4096, (1 << 20) + 4096, 1 << 20]
    );
    kept.fill(1).unwrap();
    refused(stream.alloc::<u8>(&pool, usize::MAX), ErrorKind::OutOfResources, &[]);
}

#[test]
fn any_allocation_that_runs_short_gets_the_memory_of_pools() {
    on_virtual("vram=256", |gpu, _| {
        let (mut stream, pool) = (gpu.stream().unwrap(), gpu.buffer_pool().unwrap());
        let mut large = stream.alloc::<u8>(&pool, 160 << 20).unwrap();
        stream.fill(large.slice_mut(..4).unwrap(), 1).unwrap();
        refused(gpu.alloc::<u8>(160 << 20), ErrorKind::OutOfResources, &[]);
        drop(large);
        drop(stream.alloc::<u8>(&pool, 128 << 20).unwrap());
        assert_eq!(pool.held_bytes().unwrap(), 128 << 20);
        gpu.alloc::<u8>(160 << 20).unwrap();
        assert_eq!(pool.held_bytes().unwrap(), 0);
    });
}

#[test]
fn a_new_buffer_does_not_have_the_failure_of_its_blocks_last_owner() {
    on_virtual("", |gpu, _| {
        let ([set], mut failing, blocker) =
            (kernels(gpu, ["set"]), gpu.stream().unwrap(), Blocker::new(gpu));
        let (mut stream, pool) = (gpu.stream().unwrap(), gpu.buffer_pool().unwrap());
        let mut lost = failing.alloc::<u32>(&pool, 2).unwrap();
        blocker.block(&mut failing);
        launch(&mut failing, &set, lanes(2), (&mut lost, 1u32)).unwrap();
        failing.abort();
        refused(lost.to_vec(), ErrorKind::QueueFailed, &[]);
        drop(lost);
        let mut new = stream.alloc::<u32>(&pool, 2).unwrap();
        launch(&mut stream, &set, lanes(1), (new.slice_mut(1..).unwrap(), 2u32)).unwrap();
        assert_eq!((new.to_vec().unwrap()[1], pool.held_bytes().unwrap()), (2, 4096));
    });
}

#[test]
fn a_stream_that_waits_for_a_busy_block_fails_with_the_blocks_last_user() {
    on_virtual("", |gpu, _| {
        let ([set], mut failing, blocker) =
            (kernels(gpu, ["set"]), gpu.stream().unwrap(), Blocker::new(gpu));
        let (mut stream, pool) = (gpu.stream().unwrap(), gpu.buffer_pool().unwrap());
        blocker.block(&mut failing);
        for mut lost in [(); 4].map(|()| failing.alloc::<u32>(&pool, 2).unwrap()) {
            launch(&mut failing, &set, lanes(2), (&mut lost, 1u32)).unwrap();
        }
        let mut new = stream.alloc::<u32>(&pool, 2).unwrap();
        launch(&mut stream, &set, lanes(1), (new.slice_mut(1..).unwrap(), 2u32)).unwrap();
        refused(stream.synchronize_with(BRIEFLY), ErrorKind::Timeout, &[]);
        failing.abort();
        refused(new.to_vec(), ErrorKind::QueueFailed, &["waited for work that failed"]);
    });
}
