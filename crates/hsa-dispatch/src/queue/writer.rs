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
    /// For a shared queue. Without it, the two ids below are this writer's to keep.
    sequencer: Option<Arc<Sequencer>>,
    next: u64,
    room_until: u64,
}

impl Writer {
    pub(super) fn sole(ring: Ring) -> Self {
        Self { ring, sequencer: None, next: ring.write_index(), room_until: 0 }
    }

    pub(super) fn shared(ring: Ring, sequencer: Arc<Sequencer>) -> Self {
        Self { ring, sequencer: Some(sequencer), next: 0, room_until: 0 }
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
        if let Some(sequencer) = &self.sequencer {
            return sequencer.claim(&self.ring, count, room);
        }
        let (first, end) = (self.next, self.next + count);
        if first + room > self.room_until && first + room > self.measure_room() {
            return None;
        }
        self.next = end;
        self.ring.set_write_index(end);
        Some(first)
    }

    #[cold]
    fn measure_room(&mut self) -> u64 {
        self.room_until = self.ring.read_index() + self.ring.size();
        self.room_until
    }

    /// Rings for the published claim `first..end`.
    #[inline(always)]
    pub(super) fn finish(&self, first: u64, end: u64) {
        match &self.sequencer {
            Some(sequencer) => sequencer.finish(&self.ring, first, end),
            None => self.ring.ring(end - 1),
        }
    }

    /// Submits one packet under `header`, or returns false if the ring is full.
    ///
    /// # Safety
    /// The caller vouches for what the packet does.
    #[inline(always)]
    pub(crate) unsafe fn push(&mut self, header: Header, packet: &Packet) -> bool {
        let Some(id) = self.claim(1) else { return false };
        // SAFETY: the slot was just claimed.
        unsafe {
            self.ring.write_body(id, packet);
            self.ring.publish(id, packet.first_word_with(header));
        }
        self.finish(id, id + 1);
        true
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
                    ring.write_follower(last_id, last);
                    head
                }
                None => last,
            };
            ring.write_body(first, head);
            ring.publish(first, head.first_word_with(head.header));
        }
        self.finish(first, last_id + 1);
    }
}
