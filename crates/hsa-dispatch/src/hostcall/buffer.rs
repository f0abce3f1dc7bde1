//! The hostcall buffer, in the layout that ROCm's device libraries expect.
//!
//! A wave pops a packet from the free stack, fills it, sets its ready flag, pushes it on the ready
//! stack and rings the doorbell. The host answers in place and clears the flag. The wave then pushes
//! the packet back on the free stack, which it never expects to be empty.
//!
//! A link in either stack is a packet's index with a tag above it, which each return changes.
//! Link 0 ends a stack, so packet 0 is not used.
//!
//! Threads: any number of waves, and one host thread. Kernels can write anything here, so the host
//! reads it only through atomics, and checks each index.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// One lane's request, and then its answer.
pub(super) type Slot = [u64; 8];

// The buffer's first words.
const HEADERS_ADDRESS: usize = 0;
const PAYLOADS_ADDRESS: usize = 1;
const DOORBELL: usize = 2;
const FREE_STACK: usize = 3;
const READY_STACK: usize = 4;
const INDEX_MASK: usize = 5;
const FIRST_HEADER: usize = 8;

// The words of a packet's header. The last has the service in its low half.
const NEXT: usize = 0;
const ACTIVE_LANES: usize = 1;
const CONTROL: usize = 2;
const HEADER_WORDS: usize = 3;
const READY: u64 = 1 << 32;

const LANES: usize = 64;
const PAYLOAD_WORDS: usize = LANES * 8;

pub(super) struct Buffer {
    words: &'static [AtomicU64],
    packets: usize,
}

impl Buffer {
    /// The words that a buffer for this many waves takes.
    pub(super) fn words_for(waves: usize) -> usize {
        first_payload(waves + 1) + (waves + 1) * PAYLOAD_WORDS
    }

    /// `words` are [`Self::words_for`] `waves` long, and at the same address on the GPU.
    pub(super) fn new(words: &'static [AtomicU64], waves: usize, doorbell: u64) -> Self {
        let buffer = Self { words, packets: waves + 1 };
        let address_of = |word: usize| buffer.address() + 8 * word as u64;
        // ORDERING: Relaxed, as the release of a later launch's header publishes all of this.
        for (word, value) in [
            (HEADERS_ADDRESS, address_of(FIRST_HEADER)),
            (PAYLOADS_ADDRESS, address_of(first_payload(buffer.packets))),
            (DOORBELL, doorbell),
            (FREE_STACK, waves as u64),
            (READY_STACK, 0),
            (INDEX_MASK, buffer.index_mask()),
        ] {
            words[word].store(value, Relaxed);
        }
        for packet in 1..buffer.packets {
            buffer.header(packet, NEXT).store(packet as u64 - 1, Relaxed);
        }
        buffer
    }

    pub(super) fn address(&self) -> u64 {
        self.words.as_ptr().addr() as u64
    }

    /// Answers the waiting packets, oldest first, and says whether there were any.
    ///
    /// `answer` gets the service and each active lane's slot. If it returns false, the wave waits on.
    pub(super) fn serve(&self, mut answer: impl FnMut(u32, &mut Slot) -> bool) -> bool {
        // ORDERING: Acquire pairs with the release by which a wave pushes its filled packet, and
        // covers the Relaxed reads of that packet below.
        let ready = self.stack(self.words[READY_STACK].swap(0, Acquire));
        for &packet in ready.iter().rev() {
            let lanes = self.header(packet, ACTIVE_LANES).load(Relaxed);
            let control = self.header(packet, CONTROL).load(Relaxed);
            let payload = &self.words[first_payload(self.packets) + packet * PAYLOAD_WORDS..];
            let is_answered = (0..LANES).filter(|lane| lanes >> lane & 1 != 0).all(|lane| {
                let words = &payload[lane * 8..][..8];
                let mut slot = std::array::from_fn(|word| words[word].load(Relaxed));
                let is_answered = answer(control as u32, &mut slot);
                // A wave reads back two words.
                words[..2].iter().zip(slot).for_each(|(word, value)| word.store(value, Relaxed));
                is_answered
            });
            if is_answered {
                // ORDERING: Release pairs with the acquire with which the wave polls the flag, so
                // that it sees the answers.
                self.header(packet, CONTROL).store(control & !READY, Release);
            }
        }
        !ready.is_empty()
    }

    /// Puts back the packets of waves that were killed, and says whether all are free now.
    ///
    /// `is_idle` says that no wave can be holding one. `round` differs from call to call.
    pub(super) fn recover(&self, round: u16, is_idle: impl FnOnce() -> bool) -> bool {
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
        if !is_idle() || !is_unchanged() || self.words[READY_STACK].load(Acquire) != 0 {
            return false;
        }
        let new_top = lost.into_iter().fold(top, |below, packet| {
            // ORDERING: Relaxed, as the exchange below publishes it.
            self.header(packet, NEXT).store(below, Relaxed);
            u64::from(round) << 48 | packet as u64
        });
        // ORDERING: Release pairs with the acquire by which a wave pops a packet.
        self.words[FREE_STACK].compare_exchange(top, new_top, AcqRel, Relaxed).is_ok()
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

fn first_payload(packets: usize) -> usize {
    (FIRST_HEADER + packets * HEADER_WORDS).next_multiple_of(8)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffer(waves: usize) -> Buffer {
        let words = (0..Buffer::words_for(waves)).map(|_| AtomicU64::new(0));
        Buffer::new(words.collect::<Vec<_>>().leak(), waves, 0)
    }

    fn pop(buffer: &Buffer) {
        let top = buffer.stack(buffer.words[FREE_STACK].load(Relaxed))[0];
        buffer.words[FREE_STACK].store(buffer.header(top, NEXT).load(Relaxed), Relaxed);
    }

    fn free_packets(buffer: &Buffer) -> Vec<usize> {
        let mut packets = buffer.stack(buffer.words[FREE_STACK].load(Relaxed));
        packets.sort();
        packets
    }

    #[test]
    fn lost_packets_come_back_only_while_no_wave_can_hold_one() {
        let buffer = buffer(4);
        pop(&buffer);
        pop(&buffer);
        assert!(!buffer.recover(1, || false));
        let a_wave_starts = || {
            pop(&buffer);
            true
        };
        assert!(!buffer.recover(2, a_wave_starts));
        assert_eq!(free_packets(&buffer), [1]);
        assert!(buffer.recover(3, || true));
        assert_eq!(free_packets(&buffer), [1, 2, 3, 4]);
    }

    #[test]
    fn links_that_a_kernel_has_overwritten_end_the_walk() {
        let buffer = buffer(4);
        buffer.words[READY_STACK].store(7, Relaxed);
        assert!(!buffer.serve(|_, _| true));
        buffer.header(1, NEXT).store(1, Relaxed);
        buffer.words[READY_STACK].store(1, Relaxed);
        assert!(buffer.serve(|_, _| true));
    }
}
