//! The runtime's handler, when it is late to suspend a failed queue.

use std::time::{Duration, Instant};

use hsa_sys::*;
use virtual_gpu::FindingKind;

use crate::failures::fails_as_child;
use crate::hsa::{Buffer, Hsa, eventually, ok, on};
use crate::queue::Queue;

/// Long enough for a test on a busy machine to act in.
const LATE: &str = "late-handler=1500";

/// A queue that has trapped, and whose handler is stuck on its way to suspend it.
fn trapped(hsa: &Hsa) -> Queue {
    let queue = hsa.queue();
    queue.submit(hsa.dispatch("trap", 1, Buffer::NONE, Buffer::NONE, 0));
    eventually(|| hsa.info(&queue).being_suspended);
    queue
}

#[test]
fn the_callback_comes_after_the_delay_and_the_suspension() {
    on(LATE, |hsa| {
        let start = Instant::now();
        let queue = trapped(hsa);
        assert!(hsa.info(&queue).stopped && !hsa.info(&queue).suspended);
        assert_eq!(queue.error(), HSA_STATUS_ERROR_EXCEPTION);
        assert!(start.elapsed() >= Duration::from_millis(1500) && hsa.info(&queue).suspended);
        ok!(hsa_queue_inactivate(queue.raw));
        assert_eq!(hsa.findings(), []);
    });
}

#[test]
fn destroying_the_queue_waits_for_the_handler() {
    on(LATE, |hsa| {
        trapped(hsa).destroy();
        hsa.queue().drain();
        assert_eq!(hsa.findings(), []);
    });
}

#[test]
fn inactivating_the_queue_has_its_successor_suspended() {
    on(LATE, |hsa| {
        let queue = trapped(hsa);
        ok!(hsa_queue_inactivate(queue.raw));
        let successor = hsa.queue();
        queue.error();
        assert!(hsa.info(&successor).suspended && !hsa.info(&successor).stopped);
        assert_eq!(hsa.findings(), [FindingKind::QueueReleased]);
    });
}

/// A runtime with assertions aborts, and another ignores the driver's refusal.
#[test]
fn inactivating_the_queue_without_a_successor_fails_the_process() {
    let report = fails_as_child(LATE, |hsa| {
        let queue = trapped(hsa);
        ok!(hsa_queue_inactivate(queue.raw));
        queue.error();
    });
    assert!(report.is_none_or(|report| report.contains("a queue that no longer exists")));
}
