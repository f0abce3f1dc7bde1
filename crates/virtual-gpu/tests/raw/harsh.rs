//! The harshest device that the specification allows.

use hsa_sys::*;

use crate::hsa::{Buffer, Hsa, Signal, on, settle};
use crate::queue::Packet;

/// The order in which 40 dispatches ran.
fn order(hsa: &Hsa, barrier: bool) -> Vec<u32> {
    let (queue, list) = (hsa.queue(), hsa.host(41));
    let packets: Vec<_> =
        (0..40).map(|n| hsa.dispatch("append", 1, list, Buffer::NONE, n)).collect();
    let hold = hsa.device.hold();
    for packet in packets {
        queue.submit(if barrier { packet } else { packet.no_barrier() });
    }
    drop(hold);
    queue.drain();
    list.skip(1).read()
}

#[test]
fn it_reorders_only_dispatches_without_the_barrier_bit() {
    on("harsh=1", |hsa| {
        let in_order: Vec<_> = (0..40).collect();
        assert_eq!(order(hsa, true), in_order);
        let mut shuffled = order(hsa, false);
        assert_ne!(shuffled, in_order);
        shuffled.sort_unstable();
        assert_eq!(shuffled, in_order);
    });
}

#[test]
fn the_kind_device_keeps_short_dispatches_in_order() {
    on("", |hsa| assert!(order(hsa, false).is_sorted()));
}

#[test]
fn a_device_that_ignores_the_barrier_bit_shows_it() {
    on("defect=barrier-bit", |hsa| assert!(!order(hsa, true).is_sorted()));
}

#[test]
fn fresh_device_memory_holds_garbage() {
    on("harsh=1", |hsa| assert!(!hsa.vram(0, 100).read().contains(&0)));
}

/// Whether the second of two packets runs when only the first is rung.
fn runs_past_the_doorbell(hsa: &Hsa, kind: u32) -> bool {
    let (queue, done) = (hsa.queue_on(0, kind), [1, 1].map(Signal::new));
    for signal in done {
        queue.write(queue.reserve(), Packet::barrier_and(&[]).completes(signal));
    }
    queue.ring(0);
    done[0].wait();
    settle();
    // The hold waits for the packet processor's round.
    drop(hsa.device.hold());
    let ran = done[1].value() == 0;
    queue.ring(1);
    done[1].wait();
    ran
}

#[test]
fn it_takes_a_single_producers_doorbell_literally() {
    on("harsh=1", |hsa| assert!(!runs_past_the_doorbell(hsa, HSA_QUEUE_TYPE_SINGLE)));
}

#[test]
fn many_producers_may_ring_any_value() {
    on("harsh=1", |hsa| {
        let (queue, done) = (hsa.queue_on(0, HSA_QUEUE_TYPE_MULTI), Signal::new(3));
        for _ in 0..3 {
            queue.write(queue.reserve(), Packet::barrier_and(&[]).completes(done));
            queue.ring(0);
            settle();
        }
        done.wait();
    });
}

#[test]
fn strict_doorbells_are_literal_for_many_producers_too() {
    on("strict-doorbells", |hsa| assert!(!runs_past_the_doorbell(hsa, HSA_QUEUE_TYPE_MULTI)));
}
