//! Reserved slots, which are filled and then submitted with one doorbell.

use std::thread;

use super::ring::Slot;
use super::writer::Writer;
use crate::error::{Result, error};
use crate::packet::Packet;
use crate::runtime::health;

/// Slots reserved in a queue. Submitting or dropping it publishes them and rings the doorbell once.
///
/// Slots left unfilled get [`Packet::NOTHING`], so a producer that returns early or panics cannot
/// stall the queue. A panic also withdraws the packets already pushed.
#[derive(Debug)]
#[must_use = "a batch that is dropped at once submits nothing but empty packets"]
pub struct Batch<'queue> {
    writer: &'queue Writer,
    first: u64,
    next: u64,
    end: u64,
    /// The first slot and its first word. That is stored last, because on a foreign queue the GPU
    /// could otherwise run a packet that a panic is about to withdraw.
    head: Option<(Slot, u32)>,
    /// A destructor that submits during a panic means what it submits.
    was_unwinding: bool,
}

impl<'queue> Batch<'queue> {
    #[inline]
    pub(super) fn new(writer: &'queue Writer, first: u64, count: u64) -> Self {
        Self {
            writer,
            first,
            next: first,
            end: first + count,
            head: None,
            was_unwinding: thread::panicking(),
        }
    }

    /// Writes `packet` into the next slot and returns its id. It fails if no slot is left.
    ///
    /// # Safety
    /// The GPU will do what the packet says. The kernel, arguments, memory and signals that it
    /// names stay valid until it completes, and nothing races with the kernel's accesses.
    #[inline]
    pub unsafe fn push(&mut self, packet: impl Into<Packet>) -> Result<u64> {
        if self.next == self.end {
            return Err(error!(
                InvalidInput,
                "all {} reserved slots are filled",
                self.end - self.first
            )
            .with_fix("reserve more"));
        }
        self.write(&packet.into());
        Ok(self.next - 1)
    }

    /// Publishes the packets and rings the doorbell.
    #[inline]
    pub fn submit(self) {}

    #[inline]
    fn write(&mut self, packet: &Packet) {
        let (ring, first_word) = (self.writer.ring(), packet.first_word_with(packet.header));
        // SAFETY: the slot is reserved, and the packet does nothing or is one that `push`'s caller
        // vouched for.
        unsafe {
            let slot = ring.write_body(self.next, packet);
            if self.next == self.first {
                self.head = Some((slot, first_word));
            } else {
                slot.publish(first_word, ring.is_inline());
            }
        }
        self.next += 1;
    }
}

impl Drop for Batch<'_> {
    #[inline]
    fn drop(&mut self) {
        if health::forked() {
            return;
        }
        if thread::panicking() && !self.was_unwinding {
            // Unwinding is about to free whatever those packets name.
            self.next = self.first;
        }
        while self.next < self.end {
            self.write(&Packet::NOTHING);
        }
        if let Some((slot, first_word)) = self.head.take() {
            // SAFETY: see `write`.
            unsafe { slot.publish(first_word, self.writer.ring().is_inline()) };
        }
        self.writer.finish(self.first, self.end);
    }
}
