//! One producer's way into a queue, whether it has the queue alone or shares it.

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

/// Whoever holds a writer also keeps its queue alive.
#[derive(Debug)]
pub(crate) struct Writer {
    ring: Ring,
    /// For a shared queue. Without it, the next id is this writer's to keep.
    sequencer: Option<Arc<Sequencer>>,
    next: u64,
    /// Ids below this have a free slot. It stays 0 unless `is_direct`, so that one
    /// comparison finds both the room and the quickest way.
    room_until: u64,
    /// Whether the queue is inline and this writer's alone.
    is_direct: bool,
}

impl Writer {
    pub(super) fn sole(ring: Ring) -> Self {
        Self {
            ring,
            sequencer: None,
            next: ring.write_index(),
            room_until: 0,
            is_direct: ring.is_inline(),
        }
    }

    pub(super) fn shared(ring: Ring, sequencer: Arc<Sequencer>) -> Self {
        Self { ring, sequencer: Some(sequencer), next: 0, room_until: 0, is_direct: false }
    }

    pub(super) fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Claims `count` slots for a stream and returns the first id, unless the ring is too full.
    #[inline(always)]
    pub(crate) fn claim(&mut self, count: u64) -> Option<u64> {
        self.claim_exactly(count, room_for_stream(count, &self.ring))
    }

    /// Claims `count` slots and returns the first id, unless fewer than `room` slots are free.
    #[inline(always)]
    pub(super) fn claim_exactly(&mut self, count: u64, room: u64) -> Option<u64> {
        let first = self.next;
        if first + room <= self.room_until {
            self.next = first + count;
            // SAFETY: only a direct writer is ever given room.
            unsafe { self.ring.inline().unwrap_unchecked() }.set_write_index(first + count);
            return Some(first);
        }
        if let Some(sequencer) = &self.sequencer
            && let Some(ring) = self.ring.inline()
        {
            return sequencer.claim(&ring, count, room);
        }
        // Not an `Option`, which the compiler would build and test on the paths above too.
        if self.claim_slowly(count, room) { Some(self.next - count) } else { None }
    }

    /// If it succeeds, the claim ends at `next`.
    #[cold]
    fn claim_slowly(&mut self, count: u64, room: u64) -> bool {
        if let Some(sequencer) = &self.sequencer {
            let first = sequencer.claim(&self.ring, count, room);
            return first.map(|first| self.next = first + count).is_some();
        }
        let (first, room_until) = (self.next, self.ring.read_index() + self.ring.size());
        if first + room > room_until {
            return false;
        }
        if self.is_direct {
            self.room_until = room_until;
        }
        self.next = first + count;
        self.ring.set_write_index(self.next);
        true
    }

    /// Rings for the published claim `first..end`.
    #[inline(always)]
    pub(super) fn finish(&self, first: u64, end: u64) {
        if self.is_direct {
            // SAFETY: a direct writer's queue is inline.
            return unsafe { self.ring.inline().unwrap_unchecked() }.ring(end - 1);
        }
        match (&self.sequencer, self.ring.inline()) {
            (Some(sequencer), Some(ring)) => sequencer.finish(&ring, first, end),
            _ => self.finish_through_api(first, end),
        }
    }

    #[cold]
    fn finish_through_api(&self, first: u64, end: u64) {
        match &self.sequencer {
            Some(sequencer) => sequencer.finish(&self.ring, first, end),
            None => self.ring.ring(end - 1),
        }
    }

    /// Submits one packet under `header`.
    ///
    /// # Safety
    /// The caller has claimed the slot of `id` alone, and vouches for what the packet does.
    #[inline(always)]
    pub(crate) unsafe fn put(&self, id: u64, header: Header, packet: &Packet) {
        // This is `write_and_publish` and `finish`, with one look at the kind of queue for both.
        // SAFETY: the caller vouches for the slot and the packet, and a direct writer is inline.
        unsafe {
            let (slot, first_word) =
                (self.ring.write_body(id, packet), packet.first_word_with(header));
            if self.is_direct {
                let ring = self.ring.inline().unwrap_unchecked();
                ring.publish(slot, first_word);
                ring.ring(id);
            } else if let (Some(sequencer), Some(ring)) = (&self.sequencer, self.ring.inline()) {
                ring.publish(slot, first_word);
                sequencer.finish(&ring, id, id + 1);
            } else {
                self.publish_through_api(id, first_word);
            }
        }
    }

    /// # Safety
    /// As for [`Writer::put`], and the body is written.
    #[cold]
    #[inline(never)]
    unsafe fn publish_through_api(&self, id: u64, first_word: u32) {
        // SAFETY: the caller vouches for the slot.
        unsafe { self.ring.publish(id, first_word) };
        self.finish_through_api(id, id + 1);
    }

    /// Submits `leading` and then `last` with one doorbell, publishing the first packet last.
    ///
    /// # Safety
    /// The caller has claimed exactly that many slots from `first`, and vouches for the packets.
    #[inline]
    pub(crate) unsafe fn fill(&self, first: u64, leading: &[Packet], last: &Packet) {
        let (ring, last_id) = (self.ring, first + leading.len() as u64);
        // SAFETY: the slots are the caller's, and the first is published after the others.
        unsafe {
            let head = match leading.split_first() {
                Some((head, middle)) => {
                    ring.write_followers(first + 1, middle);
                    ring.write_and_publish(last_id, last.header, last);
                    head
                }
                None => last,
            };
            ring.write_and_publish(first, head.header, head);
        }
        self.finish(first, last_id + 1);
    }
}
