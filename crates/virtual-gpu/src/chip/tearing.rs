//! With `torn-slots`: which packets the device caught half written, and what it runs in their place.
//!
//! A GPU reads the write index whenever its scheduler maps a queue in, and fetches the slots below
//! it. Some hosts answer that fetch in two halves, so a slot that is being written just then can
//! arrive as the new header with the body of the lap before. Here every such slot does.

use std::collections::VecDeque;
use std::ops::Range;

use super::packet::RawPacket;

/// A producer publishes the header and the two bytes after it with one store.
const HEADER_BITS: u64 = 0xffff_ffff;

#[derive(Default)]
pub(super) struct Tearing {
    /// Every packet below this index has been judged whole or torn.
    judged: u64,
    /// The torn packets that have not launched yet, in order.
    torn: VecDeque<Range<u64>>,
    /// What each slot held when it was last released. It grows during the first lap.
    last_lap: Vec<RawPacket>,
}

impl Tearing {
    /// The packets that `write_index` advertises for the first time.
    pub(super) fn newly_advertised(&mut self, write_index: u64) -> Range<u64> {
        let start = self.judged;
        self.judged = start.max(write_index);
        start..self.judged
    }

    pub(super) fn tear(&mut self, packets: Range<u64>) {
        self.torn.push_back(packets);
    }

    /// What the device has fetched of packet `index`, whose producer has `written` it into `slot`.
    pub(super) fn fetched(&self, index: u64, slot: usize, written: RawPacket) -> RawPacket {
        if !self.torn.iter().any(|torn| torn.contains(&index)) {
            return written;
        }
        let mut stale = self.last_lap.get(slot).copied().unwrap_or(RawPacket([0; 8]));
        stale.0[0] = stale.0[0] & !HEADER_BITS | written.0[0] & HEADER_BITS;
        stale
    }

    /// Notes that packet `index` has left `slot`, which held `contents`.
    pub(super) fn release(&mut self, index: u64, slot: usize, contents: RawPacket) {
        match self.last_lap.get_mut(slot) {
            Some(last) => *last = contents,
            None => self.last_lap.push(contents),
        }
        // A literal doorbell can launch a packet that the write index never covered.
        self.judged = self.judged.max(index + 1);
        if self.torn.front().is_some_and(|torn| torn.end <= index + 1) {
            self.torn.pop_front();
        }
    }
}
