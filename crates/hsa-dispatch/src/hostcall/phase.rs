//! The phase protocol of hostcalls, which newer device libraries speak.
//!
//! Each packet has a phase that the device flips and one that the host flips, and is a call while
//! they differ. A wave takes a packet by setting its bit in a bitmap, fills it, flips its phase,
//! waits for the host's to follow, and clears the bit. It skips the doorbell if any wave has rung
//! in the last 10 µs, so the host cannot count on a ring.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use parking_lot::Mutex;

use super::buffer::{Answer, HostcallBuffer, PAYLOAD_WORDS, address_of, answer_lanes, zeros};
use crate::error::Result;
use crate::runtime::Gpu;
use crate::runtime::Grain;

/// A header is the mask of active lanes, and a word with the service in its low half.
const HEADER_WORDS: usize = 2;

pub(super) struct PhaseBuffer {
    /// The addresses of the other parts, the doorbell, and the number of packets.
    directory: &'static [AtomicU64],
    device_phases: &'static [AtomicU32],
    host_phases: &'static [AtomicU32],
    taken: &'static [AtomicU32],
    headers: &'static [AtomicU64],
    payloads: &'static [AtomicU64],
    /// Calls that got no answer. Their phases differ until their waves are dead.
    refused: Mutex<Vec<bool>>,
}

impl PhaseBuffer {
    pub(super) fn new(gpu: Gpu, waves: usize, doorbell: u64) -> Result<Self> {
        let (packets, fine) = (waves.next_multiple_of(32), gpu.host_pool()?);
        // PCIe has no atomic AND or OR. On coarse-grained memory the GPU's cache performs them.
        let mut pools = gpu.nearest_cpu().pools();
        let coarse = pools.find(|pool| pool.properties().grain == Some(Grain::Coarse));
        // SAFETY: all are atomic integers.
        let buffer = unsafe {
            Self {
                directory: zeros(fine, 7)?,
                device_phases: zeros(fine, packets)?,
                host_phases: zeros(fine, packets)?,
                taken: zeros(coarse.unwrap_or(fine), packets / 32)?,
                headers: zeros(fine, packets * HEADER_WORDS)?,
                payloads: zeros(fine, packets * PAYLOAD_WORDS)?,
                refused: Mutex::new(vec![false; packets]),
            }
        };
        let entries = [
            address_of(buffer.device_phases),
            address_of(buffer.host_phases),
            address_of(buffer.taken),
            address_of(buffer.headers),
            address_of(buffer.payloads),
            doorbell,
            packets as u64,
        ];
        // ORDERING: Relaxed, as the release of a later launch's header publishes them.
        buffer.directory.iter().zip(entries).for_each(|(word, entry)| word.store(entry, Relaxed));
        Ok(buffer)
    }
}

impl HostcallBuffer for PhaseBuffer {
    fn address(&self) -> u64 {
        address_of(self.directory)
    }

    fn serve(&self, answer: Answer<'_>) -> bool {
        let mut was_called = false;
        for (packet, is_refused) in self.refused.lock().iter_mut().enumerate() {
            // ORDERING: Acquire pairs with the release by which a wave flips its phase, and covers
            // the Relaxed reads of its packet. Only this thread writes the host's phase.
            let phase = self.device_phases[packet].load(Acquire);
            if phase == self.host_phases[packet].load(Relaxed) || *is_refused {
                continue;
            }
            let [lanes, service] =
                [0, 1].map(|word| self.headers[packet * HEADER_WORDS + word].load(Relaxed));
            let payload = &self.payloads[packet * PAYLOAD_WORDS..];
            *is_refused = !answer_lanes(service as u32, lanes, payload, answer);
            if !*is_refused {
                // ORDERING: Release pairs with the acquire by which the wave polls this phase, so
                // that it sees the answers.
                self.host_phases[packet].store(phase, Release);
            }
            was_called = true;
        }
        was_called
    }

    fn recover(&self, is_idle: &dyn Fn() -> bool) -> bool {
        if !is_idle() {
            return false;
        }
        // The host's atomics do not exclude the GPU's here, so only full words are cleared: no wave
        // can change one. Waves take the lowest free packet, so losses do fill whole words.
        // ORDERING: Relaxed throughout, as the waves that wrote these packets are dead.
        let full: Vec<_> = self.taken.iter().filter(|word| word.load(Relaxed) == !0).collect();
        // A wave that has taken a packet since the first look is still waiting for this thread.
        if !is_idle() {
            return false;
        }
        for (packet, is_refused) in self.refused.lock().iter_mut().enumerate() {
            if std::mem::take(is_refused) {
                self.host_phases[packet].store(self.device_phases[packet].load(Relaxed), Relaxed);
            }
        }
        full.into_iter().for_each(|word| word.store(0, Relaxed));
        true
    }
}
