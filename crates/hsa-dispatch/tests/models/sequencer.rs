//! The shared queue's [`Sequencer`].
//!
//! The larger models bound their preemptions to stay quick. `LOOM_MAX_PREEMPTIONS` raises that.

use std::sync::atomic::Ordering::{Acquire, Release};

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::AtomicU64;
use loom::thread;

#[path = "../../src/queue/sequencer.rs"]
mod real;

use real::{Indices, Sequencer};

/// A ring on plain memory. Loom reports any access to a cell that races with another.
struct Model {
    /// The id after the packet that each slot holds.
    slots: Vec<UnsafeCell<u64>>,
    write_index: AtomicU64,
    read_index: AtomicU64,
    /// The id after the last doorbell. As a cell, it also proves that ringers never overlap.
    rung: UnsafeCell<u64>,
}

// SAFETY: loom checks each access to the cells.
unsafe impl Sync for Model {}

impl Indices for Model {
    fn size(&self) -> u64 {
        self.slots.len() as u64
    }

    fn read_index(&self) -> u64 {
        self.read_index.load(Acquire)
    }

    fn write_index(&self) -> u64 {
        self.write_index.load(Acquire)
    }

    /// The device takes the index and the doorbell literally, and consumes the packets at once.
    fn advertise(&self, end: u64) {
        self.write_index.store(end, Release);
        let id = end - 1;
        // SAFETY: loom checks the access.
        let start = self.rung.with_mut(|rung| unsafe { rung.replace(end) });
        assert!(start <= id, "the doorbell went back from {start} to {id}");
        for packet in start..=id {
            // SAFETY: as above.
            let held = self.slot(packet).with(|slot| unsafe { *slot });
            assert_eq!(held, packet + 1, "the doorbell passed an unwritten packet");
        }
        self.read_index.store(id + 1, Release);
    }
}

impl Model {
    fn slot(&self, id: u64) -> &UnsafeCell<u64> {
        &self.slots[(id % self.size()) as usize]
    }

    fn rung(&self) -> u64 {
        // SAFETY: loom checks the access.
        self.rung.with(|rung| unsafe { *rung })
    }
}

struct Queue(Model, Sequencer);

impl Queue {
    fn new(size: usize) -> Arc<Self> {
        let slots = (0..size).map(|_| UnsafeCell::new(0)).collect();
        let (write_index, read_index) = (AtomicU64::new(0), AtomicU64::new(0));
        let model = Model { slots, write_index, read_index, rung: UnsafeCell::new(0) };
        let sequencer =
            Sequencer::new(size as u64, || panic!("a producer of ours was taken for another"));
        Arc::new(Self(model, sequencer))
    }

    fn fill(&self, first: u64, count: u64) {
        for id in first..first + count {
            // SAFETY: loom checks the access.
            self.0.slot(id).with_mut(|slot| unsafe { *slot = id + 1 });
        }
        self.1.finish(&self.0, first, first + count);
    }

    /// Returns the number of packets submitted, which is 0 on a full ring.
    fn try_submit(&self, count: u64) -> u64 {
        self.1
            .reserve(&self.0, count, count)
            .map(|first| self.fill(first, count))
            .map_or(0, |()| count)
    }
}

fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(body);
}

/// Runs a thread for each list of batch sizes, and checks that every packet gets its doorbell.
fn check(size: usize, producers: &'static [&'static [u64]], preemptions: usize) {
    model(preemptions, move || {
        let queue = Queue::new(size);
        let spawn = |batches: &'static &[u64]| {
            let queue = Arc::clone(&queue);
            thread::spawn(move || batches.iter().map(|&count| queue.try_submit(count)).sum::<u64>())
        };
        let threads: Vec<_> = producers.iter().map(spawn).collect();
        let submitted: u64 = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
        assert!(submitted > 0);
        assert_eq!(queue.0.rung(), submitted, "a doorbell was lost");
        assert!(queue.1.has_room(&queue.0, size as u64));
    });
}

#[test]
fn two_producers_lose_no_doorbell_and_pass_no_unwritten_packet() {
    check(4, &[&[1], &[2]], 2);
}

#[test]
fn nor_do_three_that_finish_at_once() {
    model(2, || {
        let queue = Queue::new(4);
        let [first, second, third] = [(); 3].map(|()| queue.1.reserve(&queue.0, 1, 1).unwrap());
        let others = [first, third].map(|id| {
            let queue = Arc::clone(&queue);
            thread::spawn(move || queue.fill(id, 1))
        });
        queue.fill(second, 1);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(queue.0.rung(), 3, "a doorbell was lost");
    });
}

#[test]
fn nor_do_they_on_a_full_ring_that_wraps() {
    check(2, &[&[1, 1], &[2]], 2);
}

#[test]
fn a_producer_finishes_while_an_earlier_one_has_not() {
    loom::model(|| {
        let queue = Queue::new(4);
        let slow = queue.1.reserve(&queue.0, 1, 1).unwrap();
        let other = Arc::clone(&queue);
        assert_eq!(thread::spawn(move || other.try_submit(2)).join().unwrap(), 2);
        assert_eq!(queue.0.rung(), 0);
        queue.fill(slow, 1);
        assert_eq!(queue.0.rung(), 3);
    });
}

#[test]
fn no_doorbell_follows_closing() {
    loom::model(|| {
        let queue = Queue::new(2);
        let other = Arc::clone(&queue);
        let producer = thread::spawn(move || other.try_submit(1));
        queue.1.close();
        let at_closing = queue.0.rung();
        producer.join().unwrap();
        assert_eq!(queue.0.rung(), at_closing);
    });
}
