//! Messages of any length, sent seven words at a time.
//!
//! A lane's first word is a descriptor: bit 0 begins a message, bit 1 ends it, bits 5 to 7 count the
//! words that follow, and bits 8 up hold the ID that the host gave the message when it began.

use std::collections::HashMap;

use super::buffer::LaneWords;

const BEGIN: u64 = 1;
const END: u64 = 2;
const LENGTH_SHIFT: u32 = 5;
const ID_SHIFT: u32 = 8;

/// The messages that work-items are in the middle of.
#[derive(Default)]
pub(super) struct Messages {
    open: HashMap<u64, Vec<u64>>,
    last_id: u64,
}

impl Messages {
    /// Takes one part, and leaves the descriptor for the next one in `lane`. Returns a whole message.
    pub(super) fn receive(&mut self, lane: &mut LaneWords) -> Option<Vec<u64>> {
        let [descriptor, words @ ..] = lane;
        if *descriptor & BEGIN != 0 {
            self.last_id += 1;
            *descriptor = self.last_id << ID_SHIFT | *descriptor & 0xff & !BEGIN;
            self.open.insert(self.last_id, Vec::new());
        }
        let (id, length) = (*descriptor >> ID_SHIFT, (*descriptor >> LENGTH_SHIFT & 7) as usize);
        self.open.get_mut(&id)?.extend(&words[..length]);
        if *descriptor & END == 0 { None } else { self.open.remove(&id) }
    }
}
