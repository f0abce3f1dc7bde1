//! The device's side of an `amd_signal_t`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::driver::{Events, MemoryFault, View};

const VALUE: usize = 1;
const MAILBOX: usize = 2;
const EVENT_ID: usize = 3;
const START: usize = 4;
const END: usize = 5;

pub(super) struct Signal<'table> {
    words: &'table [AtomicU64; 6],
    memory: View<'table>,
}

impl<'table> Signal<'table> {
    pub(super) fn at(memory: View<'table>, handle: u64) -> Result<Self, MemoryFault> {
        Ok(Self { words: memory.words(handle)?, memory })
    }

    pub(super) fn value(&self) -> i64 {
        // Acquire pairs with the release of whoever changed it, host or device.
        self.words[VALUE].load(Acquire) as i64
    }

    pub(super) fn stamp(&self, start: u64, end: u64) {
        // Relaxed: the decrement that follows publishes both.
        self.words[START].store(start, Relaxed);
        self.words[END].store(end, Relaxed);
    }

    pub(super) fn decrement(&self, events: Option<&Events>) -> Result<(), MemoryFault> {
        // Release pairs with the waiter's acquire, and publishes the packet's results.
        self.update(events, |value| _ = value.fetch_sub(1, AcqRel))
    }

    pub(super) fn store(&self, events: &Events, code: u64) -> Result<(), MemoryFault> {
        // Release pairs with the acquire in the runtime's handler, which then reads the queue.
        self.update(Some(events), |value| value.store(code, Release))
    }

    fn update(
        &self,
        events: Option<&Events>,
        change: impl FnOnce(&AtomicU64),
    ) -> Result<(), MemoryFault> {
        // Read first: a waiter may destroy the signal the moment its value changes. Relaxed,
        // because both were written before the packet was published.
        let mailbox = self.words[MAILBOX].load(Relaxed);
        let event = self.words[EVENT_ID].load(Relaxed) as u32;
        change(&self.words[VALUE]);
        if let Some(events) = events.filter(|_| mailbox != 0) {
            // Relaxed: the event table's lock wakes the waiter, not this store.
            self.memory.dword(mailbox)?.store(event, Relaxed);
            events.set(event);
        }
        Ok(())
    }
}
