//! What a binding to an interpreter needs: launches that never wait, waits that can be ended, and
//! memory with a foreign owner.

use std::cell::Cell;
use std::sync::Arc;

use hsa_dispatch::{Buffer, ErrorKind, Slice, Wait};

use crate::support::*;

#[test]
fn a_try_either_queues_the_launch_or_changes_nothing() {
    let gpu = gpu();
    let ([fold], mut state) = (kernels(gpu, ["fold"]), gpu.zeroed::<u32>(1).unwrap());
    let (mut stream, blocker) = (small_stream(gpu, PATIENTLY), Blocker::new(gpu));
    let prepared = stream.prepare(&fold, lanes(1), (&mut state, 7_u32)).unwrap();
    blocker.block(&mut stream);
    submit(&mut stream, &prepared).unwrap();
    let mut queued = vec![7];
    // SAFETY: the kernel uses one value, and only this thread has the buffer.
    unsafe {
        assert!(!stream.try_launch(&fold, &lanes(1), (&mut state, 1_u64)));
        // The ring fills up, and a launch would wait for ever.
        for value in 0..100_u32 {
            let shared = Slice::from(&state).assume_mut();
            queued.extend(stream.try_launch(&fold, &lanes(1), (shared, value)).then_some(value));
            queued.extend(stream.try_submit(&prepared).then_some(7));
        }
    }
    blocker.open();
    assert!((3..=64).contains(&queued.len()), "{queued:?}");
    assert_eq!(state.to_vec().unwrap(), [folded(queued)]);
}

#[test]
fn an_interruption_ends_a_wait_and_another_thread_can_abort_one() {
    thread_local!(static IS_INTERRUPTED: Cell<bool> = const { Cell::new(false) });
    Wait::interrupt_if(|| IS_INTERRUPTED.get());
    let (mut stream, blocker) = (gpu().stream().unwrap(), Blocker::new(gpu()));
    blocker.block(&mut stream);
    IS_INTERRUPTED.set(true);
    refused(stream.synchronize(), ErrorKind::Timeout, &["interrupted"]);
    IS_INTERRUPTED.set(false);

    let aborter = stream.aborter();
    assert!(!stream.queue().has_reported_failure());
    std::thread::scope(|scope| {
        scope.spawn(|| (std::thread::sleep(A_WHILE), aborter.abort()));
        refused(stream.synchronize(), ErrorKind::QueueFailed, &["aborted"]);
    });
    assert!(stream.queue().has_reported_failure());
}

#[test]
fn an_owner_is_dropped_after_the_last_use_of_its_memory() {
    let gpu = gpu();
    let ([set], owner) = (kernels(gpu, ["set"]), Arc::new(gpu.zeroed::<u32>(1).unwrap()));
    let (mut stream, blocker) = (gpu.stream().unwrap(), Blocker::new(gpu));
    let address = owner.address() as *mut u32;
    // SAFETY: the owner keeps the memory, which is read only once the stream is done.
    let mut buffer = unsafe { Buffer::from_owner(gpu, address, 1, Arc::clone(&owner)) };
    blocker.block(&mut stream);
    launch(&mut stream, &set, lanes(1), (&mut buffer, 5_u32)).unwrap();
    drop(buffer);
    std::thread::sleep(A_WHILE);
    assert_eq!(Arc::strong_count(&owner), 2);
    blocker.open();
    stream.synchronize().unwrap();
    eventually(|| Arc::strong_count(&owner) == 1);
    assert_eq!(owner.to_vec().unwrap(), [5]);
}
