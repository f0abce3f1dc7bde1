//! The consumer's end of an AQL ring: its doorbell, its slots, and its `amd_queue_t`.
//!
//! Ordering: a slot's first word hands it to us, and the read index hands it back.

use std::array;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::packet::{PacketKind, RawPacket};
use super::tearing::Tearing;
use crate::driver::{MemoryFault, View, abi};

// The words of an `amd_queue_t`.
const SIZE: usize = 3;
const WRITE_INDEX: usize = 7;
const READ_INDEX: usize = 16;
const SCRATCH_SIZE: usize = 17;
const PROPERTIES: usize = 22;
const INACTIVE_SIGNAL: usize = 24;

const PROFILING: u64 = 0x08 << 32;
const USE_SCRATCH_ONCE: u64 = 0x10 << 32;
const INVALID_HEADER: u64 = 1;
/// What a doorbell holds when nobody has rung since we last looked. Even -1 may be rung.
const SILENT: u64 = 0x8000_d00b_e110_ff00;

/// A ring is a plain store with no system call, so the device polls.
pub(super) enum Doorbell {
    /// Takes the index of the last packet written.
    Indexed(&'static AtomicU64),
    /// Takes the low half of the index after the last packet. The runtime only ever raises it.
    Legacy { register: &'static AtomicU32, last: u32 },
}

impl Doorbell {
    pub(super) fn indexed(register: &'static AtomicU64) -> Self {
        // Relaxed: the ioctl returns before anyone can ring.
        register.store(SILENT, Relaxed);
        Self::Indexed(register)
    }

    pub(super) fn legacy(register: &'static AtomicU32) -> Self {
        register.store(0, Relaxed);
        Self::Legacy { register, last: 0 }
    }

    /// The packet that was rung since the last call, if any.
    fn take(&mut self, read_index: u64) -> Option<u64> {
        // Acquire pairs with the producer's releasing store, which follows its packets.
        match self {
            Self::Indexed(register) if register.load(Relaxed) == SILENT => None,
            Self::Indexed(register) => Some(register.swap(SILENT, Acquire)),
            Self::Legacy { register, last } => {
                let value = Some(register.load(Acquire)).filter(|value| value != last)?;
                *last = value;
                let ahead = value.wrapping_sub(read_index as u32) as i32;
                read_index.checked_add_signed(i64::from(ahead) - 1)
            }
        }
    }
}

pub(super) struct Ring {
    /// The address of the `amd_queue_t`, which starts with the `hsa_queue_t`.
    pub(super) address: u64,
    pub(super) slots: u64,
    /// The first packet whose slot is still ours.
    pub(super) read_index: u64,
    base: u64,
    doorbell: Doorbell,
    tearing: Option<Box<Tearing>>,
}

/// The live fields of an `amd_queue_t`.
pub(super) struct Descriptor<'table>(&'table [AtomicU64; 25]);

impl Ring {
    pub(super) fn new(
        memory: View,
        request: &abi::CreateQueue,
        doorbell: Doorbell,
    ) -> Option<Self> {
        let address = request.read_pointer.checked_sub(8 * READ_INDEX as u64)?;
        // The size in the request is doubled on gfx8. Relaxed: this thread wrote the field.
        let slots = u64::from(memory.words::<25>(address).ok()?[SIZE].load(Relaxed) as u32);
        let fits = slots.is_power_of_two() && slots * 64 <= request.ring_bytes.into();
        let base = request.ring;
        fits.then_some(Self { address, slots, read_index: 0, base, doorbell, tearing: None })
    }

    pub(super) fn start_tearing(&mut self) {
        self.tearing = Some(Box::default());
    }

    pub(super) fn tears(&self) -> bool {
        self.tearing.is_some()
    }

    /// Tears the packets that `write_index` newly advertises and that are not written yet, and
    /// returns them. The index has been read before their headers, so a finished packet is safe.
    pub(super) fn tear_unwritten(
        &mut self,
        memory: View,
        write_index: u64,
    ) -> Result<Vec<Range<u64>>, MemoryFault> {
        let Some(tearing) = &mut self.tearing else { return Ok(Vec::new()) };
        let advertised = tearing.newly_advertised(write_index);
        // Past this the slots still hold earlier packets.
        let room_end = (self.read_index + self.slots).clamp(advertised.start, advertised.end);
        let mut torn = Vec::from_iter(Some(room_end..advertised.end).filter(|r| !r.is_empty()));
        // The newest is the likeliest to be unfinished, and will not stay so for long.
        for index in (advertised.start..room_end).rev() {
            if self.written(memory, index)?.is_none() {
                torn.push(index..index + 1);
            }
        }
        torn.reverse();
        if let Some(tearing) = &mut self.tearing {
            torn.iter().for_each(|packets| tearing.tear(packets.clone()));
        }
        Ok(torn)
    }

    pub(super) fn take_doorbell(&mut self) -> Option<u64> {
        self.doorbell.take(self.read_index)
    }

    pub(super) fn descriptor<'t>(&self, memory: View<'t>) -> Result<Descriptor<'t>, MemoryFault> {
        memory.words(self.address).map(Descriptor)
    }

    fn slot<'t>(&self, memory: View<'t>, index: u64) -> Result<&'t [AtomicU64; 8], MemoryFault> {
        memory.words(self.base + 64 * self.slot_number(index) as u64)
    }

    fn slot_number(&self, index: u64) -> usize {
        (index & (self.slots - 1)) as usize
    }

    /// Packet `index` as the device fetches it, if its header is valid.
    pub(super) fn packet(
        &self,
        memory: View,
        index: u64,
    ) -> Result<Option<RawPacket>, MemoryFault> {
        let written = self.written(memory, index)?;
        let Some(tearing) = &self.tearing else { return Ok(written) };
        Ok(written.map(|written| tearing.fetched(index, self.slot_number(index), written)))
    }

    /// A copy of what the slot of packet `index` holds, if its header is valid.
    fn written(&self, memory: View, index: u64) -> Result<Option<RawPacket>, MemoryFault> {
        let slot = self.slot(memory, index)?;
        // Acquire pairs with the producer's store of the header, and covers the other words.
        let first = slot[0].load(Acquire);
        let packet =
            RawPacket(array::from_fn(|i| if i == 0 { first } else { slot[i].load(Relaxed) }));
        Ok(Some(packet).filter(|packet| packet.header().kind != PacketKind::Invalid))
    }

    /// Hands the oldest slot back to the producers.
    pub(super) fn release_slot(&mut self, memory: View) -> Result<(), MemoryFault> {
        let (slot, number) =
            (self.slot(memory, self.read_index)?, self.slot_number(self.read_index));
        if let Some(tearing) = &mut self.tearing {
            // Relaxed: the fetch of this packet acquired its words.
            let contents = RawPacket(array::from_fn(|i| slot[i].load(Relaxed)));
            tearing.release(self.read_index, number, contents);
        }
        let first = &slot[0];
        first.store(first.load(Relaxed) & !0xffff | INVALID_HEADER, Relaxed);
        self.read_index += 1;
        // Release pairs with a producer's acquire, so that our header store precedes its own.
        self.descriptor(memory)?.0[READ_INDEX].store(self.read_index, Release);
        Ok(())
    }
}

// Acquire pairs with the host's releasing updates of these fields, where it makes any.
impl Descriptor<'_> {
    pub(super) fn write_index(&self) -> u64 {
        self.0[WRITE_INDEX].load(Acquire)
    }

    pub(super) fn is_profiling(&self) -> bool {
        self.0[PROPERTIES].load(Acquire) & PROFILING != 0
    }

    pub(super) fn uses_scratch_once(&self) -> bool {
        self.0[PROPERTIES].load(Acquire) & USE_SCRATCH_ONCE != 0
    }

    /// From `compute_tmpring_size`, which counts it in the target's unit.
    pub(super) fn scratch_per_wave(&self) -> u64 {
        self.0[SCRATCH_SIZE].load(Acquire) >> 44
    }

    /// The signal through which the queue calls the runtime.
    pub(super) fn inactive_signal(&self) -> u64 {
        self.0[INACTIVE_SIGNAL].load(Acquire)
    }
}
