//! Arenas and splits: parts that share an allocation and nothing else.

use hsa_dispatch::ErrorKind;

use crate::fences::{WITH_AGENT_ACQUIRES, headers};
use crate::support::*;

#[test]
fn parts_are_aligned_and_apart_and_a_refusal_takes_nothing() {
    let mut arena = gpu().arena(1000).unwrap();
    let (mut bytes, mut words) = (arena.take::<u8>(3).unwrap(), arena.take::<u64>(33).unwrap());
    assert_eq!((words.address() - bytes.address(), arena.remaining()), (256, 232));
    refused(arena.take::<u8>(233), ErrorKind::OutOfResources, &["233 bytes", "232 left"]);
    refused(arena.take::<u64>(usize::MAX), ErrorKind::OutOfResources, &[]);
    let mut last = arena.take::<u8>(232).unwrap();
    assert_eq!(arena.remaining(), 0);
    drop(arena);
    words.fill(u64::MAX).and(bytes.fill(1)).and(last.fill(2)).unwrap();
    assert_eq!(
        (words.to_vec().unwrap(), bytes.to_vec().unwrap()),
        (vec![u64::MAX; 33], vec![1; 3])
    );
}

#[test]
fn work_on_one_part_does_not_hold_up_another() {
    let gpu = gpu();
    let ([set], mut stream, blocker) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), Blocker::new(gpu));
    let mut arena = gpu.alloc_host::<u8>(4096).unwrap().into_arena().unwrap();
    let [mut busy, mut free] = [(); 2].map(|()| arena.take::<u32>(1).unwrap());
    blocker.block(&mut stream);
    launch(&mut stream, &set, lanes(1), (&mut busy, 1u32)).unwrap();
    launch(&mut gpu.stream().unwrap(), &set, lanes(1), (&mut free, 2u32)).unwrap();
    assert_eq!(free.as_slice().unwrap(), [2]);
    drop((arena, free));
    assert_eq!(blocker.open_during(|| busy.to_vec().unwrap()), [1]);
}

#[test]
fn both_halves_of_a_split_wait_for_the_writer_and_the_readers_of_the_whole() {
    let gpu = gpu();
    let ([set, add], mut stream) = (kernels(gpu, ["set", "add"]), gpu.stream().unwrap());
    let ([mut head, mut out], blocker) =
        ([(); 2].map(|()| gpu.zeroed::<u32>(4).unwrap()), Blocker::new(gpu));
    blocker.block(&mut stream);
    launch(&mut stream, &set, lanes(4), (&mut head, 5u32)).unwrap();
    let tail = head.split_off(1).unwrap();
    assert_eq!((head.len(), blocker.open_during(|| tail.to_vec().unwrap())), (1, vec![5; 3]));

    let (mut head, blocker) = (tail, Blocker::new(gpu));
    blocker.block(&mut stream);
    launch(&mut stream, &add, lanes(3), (&mut out, &head, 1u32)).unwrap();
    let mut tail = head.split_off(1).unwrap();
    blocker.open_during(|| tail.fill(0).unwrap());
    assert_eq!(out.to_vec().unwrap(), [6, 6, 6, 0]);
}

#[test]
fn a_part_fails_with_the_writer_of_the_whole_until_it_is_replaced() {
    on_virtual("", |gpu, _| {
        let ([set], mut stream, blocker) =
            (kernels(gpu, ["set"]), gpu.stream().unwrap(), Blocker::new(gpu));
        let mut head = gpu.zeroed::<u32>(4).unwrap();
        blocker.block(&mut stream);
        launch(&mut stream, &set, lanes(4), (&mut head, 5u32)).unwrap();
        let mut before = head.split_off(3).unwrap();
        stream.abort();
        let after = head.split_off(2).unwrap();
        before.fill(1).unwrap();
        assert_eq!(before.to_vec().unwrap(), [1]);
        for part in [head, after] {
            refused(part.to_vec(), ErrorKind::QueueFailed, &["wrote this buffer"]);
        }
    });
}

#[test]
fn a_buffer_that_a_recording_holds_cannot_be_split() {
    let gpu = gpu();
    let ([set], stream, mut buffer) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(4).unwrap());
    let prepared = stream.prepare(&set, lanes(4), (&mut buffer, 1u32)).unwrap();
    refused(buffer.split_off(2), ErrorKind::InvalidInput, &["prepared launch"]);
    drop(prepared);
    refused(buffer.split_off(5), ErrorKind::InvalidInput, &["5..4"]);
    assert_eq!((buffer.split_off(4).unwrap().len(), buffer.len()), (0, 4));
}

#[test]
fn a_hundred_thousand_splits_are_no_chain() {
    let mut rest = gpu().alloc::<u8>(100_000).unwrap();
    (0..100_000).for_each(|_| rest = rest.split_off(1).unwrap());
    assert!(rest.is_empty());
}

#[test]
fn one_system_acquire_covers_all_that_the_host_wrote_before_it() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([fold], mut stream, mut arena) =
            (kernels(gpu, ["fold"]), gpu.stream().unwrap(), gpu.arena(4096).unwrap());
        let mut parts = [(); 3].map(|()| arena.take::<u32>(1).unwrap());
        parts.iter_mut().for_each(|part| part.fill(1).unwrap());
        let log = device.record();
        for (index, part) in parts.iter_mut().enumerate() {
            if index == 2 {
                part.fill(1).unwrap();
            }
            launch(&mut stream, &fold, lanes(1), (part, 2u32)).unwrap();
        }
        assert_eq!(
            headers(&log, &mut stream)[..3],
            ["fold system/agent", "fold agent/agent", "fold system/agent"]
        );
        assert_eq!(parts.map(|part| part.to_vec().unwrap()[0]), [folded([1, 2]); 3]);
    });
}
