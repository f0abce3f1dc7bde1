//! A device that reads the write index at any time, and tears the slots that are not written yet.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;
use std::time::{Duration, Instant};
use std::{hint, thread};

use hsa_sys::*;
use virtual_gpu::FindingKind;

use crate::hsa::{Buffer, Hsa, Signal, call, eventually, on, settle};
use crate::queue::{Packet, Queue};

/// Stores the write index as an inlined producer does, without a call that the device could see.
fn advertise(queue: &Queue, end: u64) {
    // SAFETY: the queue is the start of an `amd_queue_t`, which has the write index at byte 56.
    unsafe { AtomicU64::from_ptr(queue.raw.cast::<u64>().add(7)) }.store(end, Release);
}

fn wait_for_slot(queue: &Queue, index: u64) {
    for spins in 0_u64.. {
        match index < queue.read_index() + Queue::SLOTS {
            true => return,
            false if spins < 2000 => hint::spin_loop(),
            false => thread::yield_now(),
        }
    }
}

/// Body, header, write index, doorbell.
fn publish(queue: &Queue, index: u64, packet: Packet) {
    wait_for_slot(queue, index);
    queue.write(index, packet);
    advertise(queue, index + 1);
    queue.ring(index);
}

/// A queue whose every slot has held a packet that counts in the returned buffer.
fn lapped(hsa: &Hsa) -> (Queue, Buffer) {
    let (queue, old) = (hsa.queue(), hsa.host(1).write([0]));
    let packet = hsa.dispatch("count", 1, old, Buffer::NONE, 0);
    (0..Queue::SLOTS).for_each(|index| publish(&queue, index, packet));
    eventually(|| hsa.device.counters().packets == Queue::SLOTS);
    (queue, old)
}

/// Submits one packet after a lap with `reserve` first. Returns how often each body ran since.
fn old_and_new_runs(hsa: &Hsa, reserve: impl FnOnce(&Queue)) -> [u32; 2] {
    let ((queue, old), new) = (lapped(hsa), hsa.host(1).write([0]));
    let packet = hsa.dispatch("count", 1, new, Buffer::NONE, 0);
    let hold = hsa.device.hold();
    reserve(&queue);
    queue.write(Queue::SLOTS, packet);
    queue.ring(Queue::SLOTS);
    drop(hold);
    let done = Signal::new(1);
    publish(&queue, Queue::SLOTS + 1, Packet::barrier_and(&[]).completes(done));
    done.wait();
    [old.read()[0] - Queue::SLOTS as u32, new.read()[0]]
}

#[test]
fn a_slot_that_was_advertised_unwritten_runs_the_previous_laps_body() {
    on("torn-slots,check", |hsa| {
        let runs = old_and_new_runs(hsa, |queue| {
            advertise(queue, Queue::SLOTS + 1);
            hsa.device.observe();
            assert_eq!(hsa.info(queue).write_index, Queue::SLOTS + 1);
        });
        assert_eq!((runs, hsa.device.counters().torn_packets), ([1, 0], 1));
        assert_eq!(hsa.findings(), [FindingKind::TornPacket]);
    });
}

#[test]
fn the_runtimes_calls_that_move_the_index_are_always_seen() {
    on("torn-slots", |hsa| {
        assert_eq!(old_and_new_runs(hsa, |queue| assert_eq!(queue.reserve(), 64)), [1, 0]);
        let queue = hsa.queue();
        let _hold = hsa.device.hold();
        call!(hsa_queue_store_write_index_relaxed(queue.raw, 2));
        assert_eq!(hsa.info(&queue).write_index, 2);
        assert_eq!(call!(hsa_queue_cas_write_index_screlease(queue.raw, 2, 5)), 2);
        assert_eq!(call!(hsa_queue_add_write_index_screlease(queue.raw, 100)), 5);
        assert_eq!(hsa.device.counters().torn_packets, 1 + 105);
    });
}

#[test]
fn the_harsh_device_and_the_checker_allow_the_index_to_move_first() {
    on("harsh=1,check,strict-doorbells", |hsa| {
        let runs = old_and_new_runs(hsa, |queue| {
            queue.reserve();
            hsa.device.observe();
        });
        assert_eq!(runs, [0, 1]);
    });
}

#[test]
fn a_busy_producer_that_moves_the_index_first_is_caught() {
    on("torn-slots", |hsa| {
        let (queue, old) = lapped(hsa);
        let (packet, start) = (hsa.dispatch("count", 1, old, Buffer::NONE, 0), Instant::now());
        let mut index = Queue::SLOTS;
        while !index.is_multiple_of(1024) || hsa.device.counters().torn_packets == 0 {
            assert!(start.elapsed() < Duration::from_secs(60), "{index} packets got through");
            wait_for_slot(&queue, index);
            advertise(&queue, index + 1);
            queue.write(index, packet);
            queue.ring(index);
            index += 1;
        }
        println!("caught within {index} packets");
    });
}

#[test]
fn a_busy_producer_that_moves_the_index_last_is_never_harmed() {
    on("torn-slots,harsh=1,check,strict-doorbells", |hsa| {
        let (queue, counts, done) = (hsa.queue(), hsa.host(3).write([0; 3]), Signal::new(1));
        let packets = [0, 1, 2].map(|n| hsa.dispatch("count", 1, counts.skip(n), Buffer::NONE, 0));
        (0..30_000).for_each(|index| publish(&queue, index, packets[index as usize % 3]));
        publish(&queue, 30_000, Packet::barrier_and(&[]).completes(done));
        done.wait();
        // The runtime moves its own index first, for the copy kernel that reads device memory.
        hsa.vram(0, 64).read();
        assert_eq!((counts.read(), hsa.device.counters().torn_packets), (vec![10_000; 3], 0));
    });
}

#[test]
fn an_advertised_packet_needs_no_doorbell_unless_doorbells_are_literal() {
    on("torn-slots,harsh=1", |hsa| {
        let [any, literal] = [HSA_QUEUE_TYPE_MULTI, HSA_QUEUE_TYPE_SINGLE].map(|kind| {
            let (queue, done) = (hsa.queue_on(0, kind), Signal::new(1));
            queue.write(0, Packet::barrier_and(&[]).completes(done));
            advertise(&queue, 1);
            done
        });
        any.wait();
        settle();
        assert_eq!(literal.value(), 1);
    });
}
