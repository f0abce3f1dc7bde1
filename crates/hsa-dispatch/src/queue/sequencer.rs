//! Lock-free submission by many producers: reserve slots, fill them, finish.
//!
//! Reserving: a compare-and-swap of a private counter takes all of the slots or, on a full ring, none.
//! Finishing: a producer notes where its slots end and asks for the doorbell. Whoever asks first
//! becomes the ringer. It moves the write index over the contiguous prefix of finished slots and
//! rings, until no request is left. The others go on at once.
//!
//! So no producer waits for another's packet, the GPU is never told of an unwritten one, and no
//! doorbell is lost or falls. Every reservation must be finished, as one gap stalls all behind it.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering;

use crossbeam_utils::CachePadded;

// `tests/models` compiles this file again, with loom's versions of these two.
use super::{AtomicU64, thread};

/// What the protocol needs of a queue.
pub(crate) trait Indices {
    /// The number of slots, a power of two.
    fn size(&self) -> u64;
    /// The first id whose slot the packet processor still holds.
    fn read_index(&self) -> u64;
    /// The first id that the packet processor has not been told of.
    fn write_index(&self) -> u64;
    /// Tells the packet processor that all packets below `end` are written: moves the write index,
    /// and then rings the doorbell.
    fn advertise(&self, end: u64);
}

/// Counts as a ringer that never leaves.
const CLOSED: u64 = 1 << 62;

pub(crate) struct Sequencer {
    producers: CachePadded<Producers>,
    doorbell: CachePadded<Doorbell>,
    /// In the slot of each finished reservation's first packet, the id after its last.
    ends: Box<[AtomicU64]>,
    /// Called when someone else has moved the write index, and so has taken ids that are ours.
    /// It only sets a latch, and must not cost a `Batch` its unwind safety.
    on_intruder: AssertUnwindSafe<Box<dyn Fn() + Send + Sync>>,
}

struct Producers {
    /// The first id that no producer has reserved.
    next: AtomicU64,
    /// Ids below this have a free slot. It spares most reservations a look at the read index.
    room_until: AtomicU64,
}

struct Doorbell {
    /// Requests that the ringer has not answered. While it is not 0, there is a ringer.
    requests: AtomicU64,
    /// The first id that no doorbell has covered.
    rung: AtomicU64,
}

impl Sequencer {
    /// For a queue that has had no packet yet.
    pub(crate) fn new(size: u64, on_intruder: impl Fn() + Send + Sync + 'static) -> Self {
        let zero = || AtomicU64::new(0);
        Self {
            producers: Producers { next: zero(), room_until: zero() }.into(),
            doorbell: Doorbell { requests: zero(), rung: zero() }.into(),
            ends: (0..size).map(|_| zero()).collect(),
            on_intruder: AssertUnwindSafe(Box::new(on_intruder)),
        }
    }

    /// The id that the next reservation gets.
    #[inline(always)]
    pub(crate) fn next_id(&self) -> u64 {
        // ORDERING: Relaxed, as the counter only deals out ids and publishes nothing.
        self.producers.next.load(Ordering::Relaxed)
    }

    /// Reserves `count` slots and returns the first id, unless fewer than `room` slots are free.
    pub(crate) fn reserve(&self, queue: &impl Indices, count: u64, room: u64) -> Option<u64> {
        loop {
            match self.try_reserve(queue, count, room) {
                None if self.has_room(queue, room) => {}
                result => return result,
            }
        }
    }

    /// One attempt at [`Sequencer::reserve`], which also fails at a race or a stale idea of the room.
    #[inline(always)]
    pub(crate) fn try_reserve(&self, queue: &impl Indices, count: u64, room: u64) -> Option<u64> {
        let Producers { next, room_until } = &*self.producers;
        // In this order, so that a write index of ours is never ahead of `first`.
        let (advertised, first) = (queue.write_index(), self.next_id());
        // ORDERING: Acquire pairs with the release in `measure_room`, and passes on what that
        // thread acquired: the slots' last users are done with them. For the rest see `next_id`.
        if advertised > first || first + room > room_until.load(Ordering::Acquire) {
            return None;
        }
        next.compare_exchange(first, first + count, Ordering::Relaxed, Ordering::Relaxed).ok()
    }

    /// Whether a reservation of `count` slots would succeed now.
    #[cold]
    pub(crate) fn has_room(&self, queue: &impl Indices, count: u64) -> bool {
        let (advertised, first) = (queue.write_index(), self.next_id());
        if advertised > first {
            (self.on_intruder.0)();
            return false;
        }
        first + count <= self.measure_room(queue)
    }

    fn measure_room(&self, queue: &impl Indices) -> u64 {
        // A device may take valid packets early. The ringer still has to find their entries in
        // `ends`, so the next lap waits for it too.
        // ORDERING: Acquire pairs with the ringer's release of `rung`, after it read them.
        let oldest = queue.read_index().min(self.doorbell.rung.load(Ordering::Acquire));
        // A racing thread may store an older limit. That only costs another measurement.
        // ORDERING: Release pairs with the acquire in `reserve`.
        self.producers.room_until.store(oldest + queue.size(), Ordering::Release);
        oldest + queue.size()
    }

    /// Reports that the reserved packets `first..end` are written, and sees that they are advertised.
    #[inline(always)]
    pub(crate) fn finish(&self, queue: &impl Indices, first: u64, end: u64) {
        let (Doorbell { requests, rung }, ends) = (&*self.doorbell, &*self.ends);
        // ORDERING: Release pairs with the ringer's acquire of the entry, so that its doorbell
        // follows our packets even if it finds them before our request.
        end_of(ends, first).store(end, Ordering::Release);
        // ORDERING: AcqRel chains with the ringer's `fetch_sub`: either it sees this request and
        // the entry, or it has left and we see its `rung`.
        if requests.fetch_add(1, Ordering::AcqRel) != 0 {
            return;
        }
        // ORDERING: as for the same two words in `ring_while_asked`.
        let is_next = rung.load(Ordering::Relaxed) == first && queue.write_index() == first;
        if !is_next || end_of(ends, end).load(Ordering::Acquire) > end {
            return self.ring_while_asked(queue, 1);
        }
        // Ours are the only packets to ring for, as is usual.
        self.ring(queue, end);
        // ORDERING: AcqRel, as for the request.
        if let asked @ 2.. = requests.fetch_sub(1, Ordering::AcqRel) {
            self.ring_while_asked(queue, asked - 1);
        }
    }

    #[inline(always)]
    fn ring(&self, queue: &impl Indices, end: u64) {
        // ORDERING: Release pairs with the acquire in `measure_room`.
        self.doorbell.rung.store(end, Ordering::Release);
        queue.advertise(end);
    }

    #[cold]
    fn ring_while_asked(&self, queue: &impl Indices, mut answering: u64) {
        let (Doorbell { requests, rung }, ends) = (&*self.doorbell, &*self.ends);
        while answering != 0 {
            // ORDERING: Relaxed, as only the ringer writes it, and `requests` hands over the role.
            let start = rung.load(Ordering::Relaxed);
            let mut next = start;
            // An entry from an earlier lap is at most `next`.
            // ORDERING: Acquire pairs with the release in `finish`.
            while let Some(end) =
                Some(end_of(ends, next).load(Ordering::Acquire)).filter(|&end| end > next)
            {
                next = end;
            }
            if queue.write_index() != start {
                (self.on_intruder.0)();
            } else if next != start {
                self.ring(queue, next);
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

impl std::fmt::Debug for Sequencer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Sequencer(next id {})", self.next_id())
    }
}
