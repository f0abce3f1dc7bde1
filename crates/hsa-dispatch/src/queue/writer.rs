//! One producer's way into a queue: reserve slots, write them, finish.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::ring::{Inline, Ring};
use super::sequencer::{Indices, Sequencer};
use crate::packet::{Header, Packet};

/// In place of an id. An `Option` would be built and tested on the quick path too.
const NO_ROOM: u64 = u64::MAX;

/// The read index passes a kernel that is still running. A stream leaves this many slots behind it
/// alone, so that an error can name that kernel.
const KEPT_SLOTS: u64 = 2;

/// The free slots that a stream wants before it submits `count` packets.
#[inline(always)]
pub(super) fn room_for_stream(count: u64, ring: &Ring) -> u64 {
    // No GPU queue is so small that one packet has to look at the size.
    if count == 1 { 1 + KEPT_SLOTS } else { (count + KEPT_SLOTS).min(ring.size()) }
}

/// Who else writes to a queue, which decides how ids are dealt out.
#[derive(Debug, Clone)]
pub(super) enum Company {
    /// No one. The write index is the next id, and moves once the packets are written.
    Alone,
    /// Other producers of this library.
    Sequenced(Arc<Sequencer>),
    /// Producers that follow HSA's own protocol: move the write index, write, and ring.
    Foreign,
}

/// Whoever holds a writer also keeps its queue alive.
#[derive(Debug)]
pub(crate) struct Writer {
    ring: Ring,
    company: Company,
    /// Ids below this have a free slot. A sequencer keeps its own.
    room_until: u64,
    /// A writer that is `alone` may reserve ids below `quick_until`, from `next_id` on. For the
    /// others the limit stays 0, so that no one has to ask first which case it is.
    next_id: &'static AtomicU64,
    quick_until: u64,
    /// The two cases to be quick in, if the ring is inline.
    alone: Option<Inline>,
    sequenced: Option<(Arc<Sequencer>, Inline)>,
}

impl Writer {
    pub(super) fn new(ring: Ring, company: Company) -> Self {
        let alone = ring.inline.filter(|_| matches!(company, Company::Alone));
        let sequenced = if let Company::Sequenced(sequencer) = &company {
            Some(Arc::clone(sequencer)).zip(ring.inline)
        } else {
            None
        };
        static UNUSED: AtomicU64 = AtomicU64::new(0);
        let next_id = alone.map_or(&UNUSED, |ring| ring.write_index);
        Self { ring, company, room_until: 0, next_id, quick_until: 0, alone, sequenced }
    }

    pub(crate) fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Whether no one else writes to the queue, or can begin to.
    pub(crate) fn is_only_producer(&self) -> bool {
        match &self.company {
            Company::Alone => true,
            // The queue's own state has one reference, and this writer one or two.
            Company::Sequenced(all) => Arc::strong_count(all) == 2 + self.sequenced.iter().len(),
            Company::Foreign => false,
        }
    }

    /// Reserves `count` slots for a stream and returns the first id, unless the ring is too full.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, count: u64) -> Option<u64> {
        self.reserve_exactly(count, room_for_stream(count, &self.ring))
    }

    /// Reserves `count` slots and returns the first id, unless fewer than `room` slots are free.
    #[inline(always)]
    pub(super) fn reserve_exactly(&mut self, count: u64, room: u64) -> Option<u64> {
        // ORDERING: Relaxed, as producers that take turns on a queue are ordered by that.
        let first = self.next_id.load(Ordering::Relaxed);
        if first + count <= self.quick_until {
            return Some(first);
        }
        if let Some((sequencer, ring)) = &self.sequenced
            && let Some(first) = sequencer.try_reserve(ring, count, room)
        {
            return Some(first);
        }
        Some(self.reserve_slowly(count, room)).filter(|&first| first != NO_ROOM)
    }

    /// [`Writer::reserve`] for one slot, if the writer is `alone` and knows of room.
    #[inline(always)]
    pub(crate) fn reserve_alone(&mut self) -> Option<u64> {
        // ORDERING: Relaxed; see `reserve_exactly`.
        Some(self.next_id.load(Ordering::Relaxed)).filter(|&id| id < self.quick_until)
    }

    #[cold]
    fn reserve_slowly(&mut self, count: u64, room: u64) -> u64 {
        if let Company::Sequenced(sequencer) = &self.company {
            return sequencer.reserve(&self.ring, count, room).unwrap_or(NO_ROOM);
        }
        loop {
            let first = self.ring.write_index();
            if first + count + KEPT_SLOTS > self.room_until {
                self.room_until = self.ring.read_index() + self.ring.size();
                self.quick_until = self.alone.map_or(0, |_| self.room_until - KEPT_SLOTS);
            }
            if first + room > self.room_until {
                return NO_ROOM;
            }
            let is_alone = matches!(self.company, Company::Alone);
            if is_alone || self.ring.exchange_write_index(first, first + count) {
                return first;
            }
        }
    }

    /// Tells the GPU of the written packets `first..end`, which were one reservation.
    #[inline(always)]
    pub(crate) fn finish(&self, first: u64, end: u64) {
        self.finish_after(first, end, |_| {});
    }

    /// Tells `publish` whether the ring is inline, which spares it a look in the first two cases.
    #[inline(always)]
    fn finish_after(&self, first: u64, end: u64, publish: impl FnOnce(bool)) {
        if let Some(ring) = self.alone {
            publish(true);
            ring.advertise(end);
        } else if let Some((sequencer, ring)) = &self.sequenced {
            publish(true);
            sequencer.finish(ring, first, end);
        } else {
            publish(self.ring.is_inline());
            self.finish_slowly(first, end);
        }
    }

    #[cold]
    fn finish_slowly(&self, first: u64, end: u64) {
        match &self.company {
            Company::Alone => self.ring.advertise(end),
            Company::Sequenced(sequencer) => sequencer.finish(&self.ring, first, end),
            Company::Foreign => self.ring.ring(end - 1),
        }
    }

    /// # Safety
    /// As for [`Writer::put`], and `id` is from [`Writer::reserve_alone`].
    #[inline(always)]
    pub(crate) unsafe fn put_alone(&self, id: u64, header: Header, packet: &Packet) {
        // SAFETY: the caller vouches for the slot and the packet. Unless the writer is `alone`, no id
        // is below `quick_until`.
        unsafe {
            self.ring.write_body(id, packet).publish(packet.first_word_with(header), true);
            self.alone.unwrap_unchecked().advertise(id + 1);
        }
    }

    /// Writes one packet under `header`, and finishes.
    ///
    /// # Safety
    /// The caller has reserved the slot of `id` alone, and vouches for what the packet does.
    #[inline(always)]
    pub(crate) unsafe fn put(&self, id: u64, header: Header, packet: &Packet) {
        // SAFETY: the caller vouches for the slot and the packet.
        unsafe {
            let (slot, first_word) =
                (self.ring.write_body(id, packet), packet.first_word_with(header));
            self.finish_after(id, id + 1, |is_inline| slot.publish(first_word, is_inline));
        }
    }
}
