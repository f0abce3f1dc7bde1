//! The stack protocol of hostcalls, which most device libraries speak.
//!
//! A wave pops a packet from the free stack, fills it, sets its ready flag, pushes it on the ready
//! stack and rings the doorbell. The host answers in place and clears the flag. The wave then pushes
//! the packet back on the free stack, which it never expects to be empty.
//!
//! A link in either stack is a packet's index with a tag above it, which each return changes.
//! Index 0 ends a stack, so packet 0 is not used.
//!
//! A kernel of the phase protocol gets this buffer if its file is stripped, and must not spin on it
//! for ever. It takes the doorbell signal for its bitmap, sets a spare bit of the signal's kind, and
//! then writes through the two stacks' tops. Their tags make those addresses outside every aperture,
//! which stops only its queue, and the bit tells why.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::buffer::{Answer, HostcallBuffer, PAYLOAD_WORDS, address_of, answer_lanes};

// The buffer's first words.
const HEADERS_ADDRESS: usize = 0;
const PAYLOADS_ADDRESS: usize = 1;
const DOORBELL: usize = 2;
const FREE_STACK: usize = 3;
const READY_STACK: usize = 4;
const INDEX_MASK: usize = 5;
const PHASE_PACKET_COUNT: usize = 6;
const FIRST_HEADER: usize = 8;

// The words of a packet's header. The last has the service in its low half.
const NEXT: usize = 0;
const ACTIVE_LANES: usize = 1;
const CONTROL: usize = 2;
const HEADER_WORDS: usize = 3;
const READY: u64 = 1 << 32;

/// In every link. The tag below it would take 2⁴⁰ calls to carry this far.
const NO_ADDRESS: u64 = 1 << 62;
/// Bit 0 of a signal's kind is set already, so a wave of the phase protocol takes the next.
const PHASE_CLAIM: u64 = 2;

pub(super) struct StackBuffer {
    words: &'static [AtomicU64],
    packets: usize,
    /// The doorbell signal's first word, which holds its kind.
    doorbell: &'static AtomicU64,
    /// Counts recoveries, so that each gives its links a new tag.
    round: AtomicU64,
}

impl StackBuffer {
    /// The words that a buffer for this many waves takes.
    pub(super) fn words_for(waves: usize) -> usize {
        first_payload(waves + 1) + (waves + 1) * PAYLOAD_WORDS
    }

    /// `words` are [`Self::words_for`] `waves` zeros.
    pub(super) fn new(
        words: &'static [AtomicU64],
        waves: usize,
        doorbell: &'static AtomicU64,
    ) -> Self {
        let buffer = Self { words, packets: waves + 1, doorbell, round: AtomicU64::new(0) };
        // ORDERING: Relaxed, as the release of a later launch's header publishes all of this.
        for (word, value) in [
            (HEADERS_ADDRESS, address_of(&words[FIRST_HEADER..])),
            (PAYLOADS_ADDRESS, address_of(&words[first_payload(buffer.packets)..])),
            (DOORBELL, doorbell.as_ptr().addr() as u64),
            (FREE_STACK, NO_ADDRESS | waves as u64),
            (READY_STACK, NO_ADDRESS),
            (INDEX_MASK, buffer.index_mask()),
            (PHASE_PACKET_COUNT, 2),
        ] {
            words[word].store(value, Relaxed);
        }
        for packet in 1..buffer.packets {
            buffer.header(packet, NEXT).store(NO_ADDRESS | (packet as u64 - 1), Relaxed);
        }
        buffer
    }

    /// The packets from `link` down. It ends at a bad index, and is bounded if the links loop.
    fn stack(&self, link: u64) -> Vec<usize> {
        let packet = |link: u64| {
            Some((link & self.index_mask()) as usize)
                .filter(|index| (1..self.packets).contains(index))
        };
        let below = |&above: &usize| packet(self.header(above, NEXT).load(Relaxed));
        std::iter::successors(packet(link), below).take(self.packets).collect()
    }

    fn header(&self, packet: usize, word: usize) -> &AtomicU64 {
        &self.words[FIRST_HEADER + packet * HEADER_WORDS + word]
    }

    fn index_mask(&self) -> u64 {
        self.packets.next_power_of_two() as u64 - 1
    }
}

impl HostcallBuffer for StackBuffer {
    fn address(&self) -> u64 {
        address_of(self.words)
    }

    fn serve(&self, answer: Answer<'_>) -> bool {
        // ORDERING: Acquire pairs with the release by which a wave pushes its filled packet, and
        // covers the Relaxed reads of that packet below.
        let ready = self.stack(self.words[READY_STACK].swap(NO_ADDRESS, Acquire));
        for &packet in ready.iter().rev() {
            let lanes = self.header(packet, ACTIVE_LANES).load(Relaxed);
            let control = self.header(packet, CONTROL).load(Relaxed);
            let payload = &self.words[first_payload(self.packets) + packet * PAYLOAD_WORDS..];
            if answer_lanes(control as u32, lanes, payload, answer) {
                // ORDERING: Release pairs with the acquire with which the wave polls the flag, so
                // that it sees the answers.
                self.header(packet, CONTROL).store(control & !READY, Release);
            }
        }
        !ready.is_empty()
    }

    fn recover(&self, is_idle: &dyn Fn() -> bool) -> bool {
        // ORDERING: Acquire pairs with the release by which a wave returns a packet.
        let top = self.words[FREE_STACK].load(Acquire);
        let mut is_free = vec![false; self.packets];
        self.stack(top).into_iter().for_each(|packet| is_free[packet] = true);
        let lost: Vec<_> = (1..self.packets).filter(|&packet| !is_free[packet]).collect();
        if lost.is_empty() {
            return true;
        }
        // A wave that starts after `is_idle` changes the top before it touches anything else. So if
        // the top is still the same, the walk was right, and what it missed belongs to no one.
        let is_unchanged = || self.words[FREE_STACK].load(Acquire) == top;
        if !is_idle() || !is_unchanged() || self.words[READY_STACK].load(Acquire) != NO_ADDRESS {
            return false;
        }
        // ORDERING: Relaxed, as only this thread counts, and the exchange below publishes the links.
        let tag = NO_ADDRESS | (1 + self.round.fetch_add(1, Relaxed) % 4096) << 48;
        let new_top = lost.into_iter().fold(top, |below, packet| {
            self.header(packet, NEXT).store(below, Relaxed);
            tag | packet as u64
        });
        // ORDERING: Release pairs with the acquire by which a wave pops a packet.
        self.words[FREE_STACK].compare_exchange(top, new_top, AcqRel, Relaxed).is_ok()
    }

    fn was_mistaken(&self) -> bool {
        // ORDERING: Relaxed, as nothing is read on the strength of it.
        self.doorbell.fetch_and(!PHASE_CLAIM, Relaxed) & PHASE_CLAIM != 0
    }
}

fn first_payload(packets: usize) -> usize {
    (FIRST_HEADER + packets * HEADER_WORDS).next_multiple_of(8)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffer(waves: usize) -> StackBuffer {
        let words = (0..StackBuffer::words_for(waves)).map(|_| AtomicU64::new(0));
        StackBuffer::new(words.collect::<Vec<_>>().leak(), waves, Box::leak(Box::default()))
    }

    fn pop(buffer: &StackBuffer) {
        let top = buffer.stack(buffer.words[FREE_STACK].load(Relaxed))[0];
        buffer.words[FREE_STACK].store(buffer.header(top, NEXT).load(Relaxed), Relaxed);
    }

    fn free_packets(buffer: &StackBuffer) -> Vec<usize> {
        let mut packets = buffer.stack(buffer.words[FREE_STACK].load(Relaxed));
        packets.sort();
        packets
    }

    #[test]
    fn lost_packets_come_back_only_while_no_wave_can_hold_one() {
        let buffer = buffer(4);
        pop(&buffer);
        pop(&buffer);
        assert!(!buffer.recover(&|| false));
        let a_wave_starts = || {
            pop(&buffer);
            true
        };
        assert!(!buffer.recover(&a_wave_starts));
        assert_eq!(free_packets(&buffer), [1]);
        assert!(buffer.recover(&|| true));
        assert_eq!(free_packets(&buffer), [1, 2, 3, 4]);
    }

    #[test]
    fn links_that_a_kernel_has_overwritten_end_the_walk() {
        let buffer = buffer(4);
        buffer.words[READY_STACK].store(7, Relaxed);
        assert!(!buffer.serve(&mut |_, _| true));
        buffer.header(1, NEXT).store(1, Relaxed);
        buffer.words[READY_STACK].store(1, Relaxed);
        assert!(buffer.serve(&mut |_, _| true));
    }
}
