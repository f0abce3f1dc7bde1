//! Lock-free submission by many producers: claim slots, fill them, finish.
//!
//! Claiming: a compare-and-swap of the write index takes all of the slots or, on a full ring, none.
//! Finishing: a producer notes where its claim ends and asks for the doorbell. Whoever asks first
//! becomes the ringer, and rings for the contiguous prefix of finished claims until no request is
//! left. The others go on at once.
//!
//! So no producer waits for another's packet, no doorbell passes an unwritten packet, none is lost,
//! and their values only rise. Every claim must be finished, as one gap stalls all behind it.

use std::ops::Range;
use std::sync::atomic::Ordering;

use crossbeam_utils::CachePadded;

// The model in `model.rs` compiles this file again, with loom's versions of these two.
use super::{AtomicU64, thread};

/// What the protocol needs of a queue.
pub(crate) trait Indices {
    /// The number of slots, a power of two.
    fn size(&self) -> u64;
    /// The first id whose slot the packet processor still holds.
    fn read_index(&self) -> u64;
    /// The first id that no producer has claimed.
    fn write_index(&self) -> u64;
    /// Replaces the write index, if it is still `old`.
    fn exchange_write_index(&self, old: u64, new: u64) -> bool;
    /// Tells the packet processor that all packets up to and including `id` are written.
    fn ring(&self, id: u64);
}

/// Counts as a ringer that never leaves.
const CLOSED: u64 = 1 << 62;

#[derive(Debug)]
pub(crate) struct Sequencer {
    /// Ids below this have a free slot. It spares most claims a look at the device's read index.
    room_until: CachePadded<AtomicU64>,
    doorbell: CachePadded<Doorbell>,
    /// In the slot of each finished claim's first packet, the id after its last.
    ends: Box<[AtomicU64]>,
    /// Producers that know nothing of this protocol also write to the queue.
    has_strangers: bool,
}

#[derive(Debug)]
struct Doorbell {
    /// Requests that the ringer has not answered. While it is not 0, there is a ringer.
    requests: AtomicU64,
    /// The first id that no doorbell has covered.
    rung: AtomicU64,
}

impl Sequencer {
    pub(crate) fn new(queue: &impl Indices, has_strangers: bool) -> Self {
        let rung = AtomicU64::new(queue.write_index());
        Self {
            room_until: AtomicU64::new(0).into(),
            doorbell: Doorbell { requests: AtomicU64::new(0), rung }.into(),
            ends: (0..queue.size()).map(|_| AtomicU64::new(0)).collect(),
            has_strangers,
        }
    }

    /// Claims `count` slots and returns the first id, unless fewer than `room` slots are free.
    #[inline(always)]
    pub(crate) fn claim(&self, queue: &impl Indices, count: u64, room: u64) -> Option<u64> {
        loop {
            let first = queue.write_index();
            let end = first + room;
            // ORDERING: Acquire pairs with the release in `measure_room`, and passes on what that
            // thread acquired: the slots' last users are done with them.
            if end > self.room_until.load(Ordering::Acquire) && end > self.measure_room(queue) {
                return None;
            }
            if queue.exchange_write_index(first, first + count) {
                return Some(first);
            }
        }
    }

    /// Whether a claim of `count` slots would succeed now.
    pub(crate) fn has_room(&self, queue: &impl Indices, count: u64) -> bool {
        queue.write_index() + count <= self.measure_room(queue)
    }

    #[cold]
    fn measure_room(&self, queue: &impl Indices) -> u64 {
        let mut oldest = queue.read_index();
        if !self.has_strangers {
            // A device may take valid packets before their doorbell. The ringer still has to find
            // their entries in `ends`, so the next lap waits for it too.
            // ORDERING: Acquire pairs with the ringer's release of `rung`, after it read them.
            oldest = oldest.min(self.doorbell.rung.load(Ordering::Acquire));
        }
        // A racing thread may store an older limit. That only costs another measurement.
        // ORDERING: Release pairs with the acquire in `claim`.
        self.room_until.store(oldest + queue.size(), Ordering::Release);
        oldest + queue.size()
    }

    /// Reports that the claimed packets `first..end` are published, and sees to their doorbell.
    #[inline(always)]
    pub(crate) fn finish(&self, queue: &impl Indices, first: u64, end: u64) {
        if self.has_strangers {
            // Their claims would be gaps for ever. HSA lets each producer ring for its own.
            return queue.ring(end - 1);
        }
        let ends = &*self.ends;
        // ORDERING: Release pairs with the ringer's acquire of the entry, so that its doorbell
        // follows our packets even if it finds them before our request.
        end_of(ends, first).store(end, Ordering::Release);
        // ORDERING: AcqRel chains with the ringer's `fetch_sub`: either it sees this request and
        // the entry, or it has left and we see its `rung`.
        if self.doorbell.requests.fetch_add(1, Ordering::AcqRel) == 0 {
            self.ring_while_asked(queue, ends, first..end);
        }
    }

    #[inline(always)]
    fn ring_while_asked(&self, queue: &impl Indices, ends: &[AtomicU64], own: Range<u64>) {
        let Doorbell { requests, rung } = &*self.doorbell;
        let mut answering = 1;
        while answering != 0 {
            // ORDERING: Relaxed, as only the ringer writes it, and `requests` hands over the role.
            let start = rung.load(Ordering::Relaxed);
            let mut next = if start == own.start { own.end } else { start };
            // An entry from an earlier lap is at most `next`.
            // ORDERING: Acquire pairs with the release in `finish`.
            while let Some(end) =
                Some(end_of(ends, next).load(Ordering::Acquire)).filter(|&end| end > next)
            {
                next = end;
            }
            if next != start {
                // ORDERING: Release pairs with the acquire in `measure_room`.
                rung.store(next, Ordering::Release);
                queue.ring(next - 1);
            }
            // ORDERING: AcqRel; see `finish`.
            answering = requests.fetch_sub(answering, Ordering::AcqRel) - answering;
        }
    }

    /// Ensures that the doorbell is never rung again, as the driver may give it to another queue.
    pub(crate) fn close(&self) {
        // ORDERING: Acquire pairs with the last ringer's `fetch_sub`, which follows its doorbell.
        let take_role = || {
            self.doorbell.requests.compare_exchange(0, CLOSED, Ordering::Acquire, Ordering::Relaxed)
        };
        while take_role().is_err_and(|requests| requests < CLOSED) {
            thread::yield_now();
        }
    }
}

#[inline(always)]
fn end_of(ends: &[AtomicU64], id: u64) -> &AtomicU64 {
    // SAFETY: there is an entry for each slot, and the queue's size is a power of two.
    unsafe { ends.get_unchecked(id as usize & (ends.len() - 1)) }
}
