//! One producer's way into a queue: reserve slots, write them, finish.

use std::sync::Arc;

use super::ring::Ring;
use super::sequencer::{Indices, Sequencer};
use crate::packet::{Header, Packet};

/// The free slots that a stream wants before it submits `count` packets.
///
/// The read index passes a kernel that is still running. Leaving the last few slots behind it alone
/// lets an error name that kernel.
#[inline(always)]
pub(super) fn room_for_stream(count: u64, ring: &Ring) -> u64 {
    const KEPT_SLOTS: u64 = 2;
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
    way: Way,
}

/// The two common cases, which are inlined, so that each step tells them apart by one byte.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Way {
    InlineAlone,
    InlineSequenced,
    Other,
}

impl Writer {
    pub(super) fn new(ring: Ring, company: Company) -> Self {
        let way = match company {
            Company::Alone if ring.is_inline() => Way::InlineAlone,
            Company::Sequenced(_) if ring.is_inline() => Way::InlineSequenced,
            _ => Way::Other,
        };
        Self { ring, company, room_until: 0, way }
    }

    pub(crate) fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Whether no one else writes to the queue, or can begin to.
    pub(crate) fn is_only_producer(&self) -> bool {
        match &self.company {
            Company::Alone => true,
            // The queue's own state has the other reference.
            Company::Sequenced(sequencer) => Arc::strong_count(sequencer) == 2,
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
        // SAFETY: `new` chose the way by the ring and the company.
        unsafe {
            if self.way == Way::InlineAlone {
                let first = self.ring.inline().unwrap_unchecked().write_index();
                if first + room <= self.room_until {
                    return Some(first);
                }
            } else if self.way == Way::InlineSequenced {
                return self.sequencer().reserve(
                    &self.ring.inline().unwrap_unchecked(),
                    count,
                    room,
                );
            }
        }
        // Not an `Option`, which the compiler would build and test on the paths above too.
        Some(self.reserve_slowly(count, room)).filter(|&first| first != u64::MAX)
    }

    /// Returns `u64::MAX` if the ring is too full.
    #[cold]
    fn reserve_slowly(&mut self, count: u64, room: u64) -> u64 {
        if let Company::Sequenced(sequencer) = &self.company {
            return sequencer.reserve(&self.ring, count, room).unwrap_or(u64::MAX);
        }
        loop {
            let first = self.ring.write_index();
            if first + room > self.room_until {
                self.room_until = self.ring.read_index() + self.ring.size();
            }
            if first + room > self.room_until {
                return u64::MAX;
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
        // SAFETY: `new` chose the way by the ring and the company.
        unsafe {
            match self.way {
                Way::InlineAlone => self.ring.inline().unwrap_unchecked().advertise(end),
                Way::InlineSequenced => {
                    self.sequencer().finish(&self.ring.inline().unwrap_unchecked(), first, end)
                }
                Way::Other => self.finish_slowly(first, end),
            }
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

    /// Writes one packet under `header`, and finishes.
    ///
    /// # Safety
    /// The caller has reserved the slot of `id` alone, and vouches for what the packet does.
    #[inline(always)]
    pub(crate) unsafe fn put(&self, id: u64, header: Header, packet: &Packet) {
        // SAFETY: the caller vouches for the slot and the packet.
        unsafe {
            let slot = self.ring.write_body(id, packet);
            let first_word = packet.first_word_with(header);
            // Each arm knows the way, and so has no further branch.
            if self.way == Way::InlineAlone {
                slot.publish(first_word, true);
                self.ring.inline().unwrap_unchecked().advertise(id + 1);
            } else if self.way == Way::InlineSequenced {
                slot.publish(first_word, true);
                self.sequencer().finish(&self.ring.inline().unwrap_unchecked(), id, id + 1);
            } else {
                slot.publish(first_word, self.ring.is_inline());
                self.finish_slowly(id, id + 1);
            }
        }
    }

    /// # Safety
    /// The way is [`Way::InlineSequenced`].
    #[inline(always)]
    unsafe fn sequencer(&self) -> &Sequencer {
        match &self.company {
            Company::Sequenced(sequencer) => sequencer,
            // SAFETY: `new` chooses that way for no other company.
            _ => unsafe { std::hint::unreachable_unchecked() },
        }
    }
}
