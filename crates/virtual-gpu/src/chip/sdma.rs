//! The copy engine, which serves asynchronous copies to and from the host.
//!
//! Its commands run in order. Its read pointer and doorbell count bytes.

use std::array;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::aql::Turn;
use super::clock;
use super::packet::QueueError;
use super::queue::{Cause, Stop};
use crate::check::Footprint;
use crate::driver::{MemoryFault, Model, View, abi};
use crate::injection::Defect;

const LONGEST_COMMAND: usize = 13;

pub(super) struct CopyQueue {
    id: u32,
    model: &'static Model,
    pub(super) base: u64,
    size: u64,
    read_pointer: u64,
    doorbell: &'static AtomicU64,
    pub(super) position: u64,
    limit: u64,
}

/// A box of rows to copy. A linear copy has one row.
pub(super) struct Rectangle {
    from: Side,
    to: Side,
    row_bytes: u64,
    rows: u64,
    slices: u64,
}

struct Side {
    address: u64,
    row_pitch: u64,
    slice_pitch: u64,
}

pub(super) enum Command {
    /// Padding, or cache maintenance for a cache that the engine does not have.
    Nothing,
    Copy(Rectangle),
    Fill {
        address: u64,
        value: u32,
        bytes: u64,
    },
    Store {
        address: u64,
        value: u32,
    },
    Add {
        address: u64,
        value: u64,
    },
    Interrupt {
        event: u32,
    },
    WaitUntil {
        address: u64,
        value: u32,
        mask: u32,
    },
    Timestamp {
        address: u64,
    },
}

impl Command {
    /// The command and its length in dwords.
    fn decode(model: &Model, dwords: [u32; LONGEST_COMMAND]) -> Option<(Self, u64)> {
        let wide = |i: usize| u64::from(dwords[i]) | u64::from(dwords[i + 1]) << 32;
        let field =
            |i: usize, shift: u32, bits: u32| u64::from(dwords[i] >> shift) & ((1 << bits) - 1);
        let address = wide(1);
        Some(match (field(0, 0, 8), field(0, 8, 8)) {
            (0, _) => (Self::Nothing, 1 + field(0, 16, 14)),
            (1, 0) => {
                let side = |i| Side { address: wide(i), row_pitch: 0, slice_pitch: 0 };
                let (from, to, row_bytes) = (side(3), side(5), field(1, 0, 30) + 1);
                (Self::Copy(Rectangle { from, to, row_bytes, rows: 1, slices: 1 }), 7)
            }
            (1, 4) => {
                let element = field(0, 29, 3);
                // The widths of the fields, in bits.
                let (xy, z, row, slice) =
                    if model.wide_rectangles { (16, 14, 16, 32) } else { (14, 11, 19, 28) };
                let side = |i| {
                    let row_pitch = (field(i + 3, 32 - row, row) + 1) << element;
                    let slice_pitch = (field(i + 4, 0, slice) + 1) << element;
                    let offset = (field(i + 2, 0, xy) << element)
                        + field(i + 2, 16, xy) * row_pitch
                        + field(i + 3, 0, z) * slice_pitch;
                    Side { address: wide(i).wrapping_add(offset), row_pitch, slice_pitch }
                };
                let row_bytes = (field(11, 0, xy) + 1) << element;
                let (rows, slices) = (field(11, 16, xy) + 1, field(12, 0, z) + 1);
                (Self::Copy(Rectangle { from: side(1), to: side(6), row_bytes, rows, slices }), 13)
            }
            (5, _) => (Self::Store { address, value: dwords[3] }, 4),
            (6, _) => (Self::Interrupt { event: field(1, 0, 28) as u32 }, 2),
            // The other form polls a register, to flush the host's writes through the BAR.
            (8, _) if field(0, 31, 1) == 0 => (Self::Nothing, 6),
            (8, _) => (Self::WaitUntil { address, value: dwords[3], mask: dwords[4] }, 6),
            (10, _) => (Self::Add { address, value: wide(3) }, 8),
            (11, _) => {
                (Self::Fill { address, value: dwords[3], bytes: (field(4, 0, 22) & !3) + 4 }, 5)
            }
            (13, _) => (Self::Timestamp { address }, 3),
            (17, _) => (Self::Nothing, 5),
            _ => return None,
        })
    }

    /// Whether the host may learn from it that the copies before it are complete.
    pub(super) fn signals(&self) -> bool {
        matches!(self, Self::Store { .. } | Self::Add { .. })
    }
}

impl CopyQueue {
    pub(super) fn new(
        model: &'static Model,
        request: &abi::CreateQueue,
        doorbell: &'static AtomicU64,
    ) -> Option<Self> {
        // Relaxed: the ioctl returns before anyone can ring.
        doorbell.store(0, Relaxed);
        request.ring_bytes.is_power_of_two().then_some(Self {
            id: request.queue_id,
            model,
            base: request.ring,
            size: request.ring_bytes.into(),
            read_pointer: request.read_pointer,
            doorbell,
            position: 0,
            limit: 0,
        })
    }

    pub(super) fn observe(&mut self, turn: &mut Turn) {
        // Acquire pairs with the runtime's releasing store, which follows its commands.
        let (id, limit) = (self.id, self.doorbell.load(Acquire));
        if limit > self.limit {
            self.limit = limit;
            turn.parts.check(turn.device, turn.table, |c, _| c.publish_copies(id, limit));
        }
    }

    /// The next command and its length in bytes.
    pub(super) fn fetch(&self, memory: View) -> Result<Option<(Command, u64)>, Stop> {
        if self.position >= self.limit {
            return Ok(None);
        }
        // A command never straddles the end of the ring.
        let offset = self.position & (self.size - 1);
        let mut bytes = [0; 4 * LONGEST_COMMAND];
        let available = (self.size - offset).min(self.limit - self.position).min(bytes.len() as _);
        memory.read(self.base + offset, &mut bytes[..available as usize])?;
        let dwords = array::from_fn(|i| u32::from_le_bytes(array::from_fn(|b| bytes[4 * i + b])));
        let (command, length) = Command::decode(self.model, dwords).ok_or_else(|| {
            let reason = format!("the copy engine has no command {:#010x}", dwords[0]);
            Stop::new(Cause::Queue(QueueError::InvalidPacket), reason)
        })?;
        Ok(Some((command, 4 * length)))
    }

    /// Returns false if the command has to wait.
    pub(super) fn execute(
        &mut self,
        turn: &mut Turn,
        command: &Command,
        length: u64,
    ) -> Result<bool, MemoryFault> {
        let (id, position, memory) = (self.id, self.position, turn.memory);
        let mut footprint = None;
        // These orderings pair with the host's waits on, and stores to, the signals' values.
        match *command {
            Command::Nothing => {}
            Command::Copy(ref rectangle) => footprint = Some(rectangle.copy(turn)?),
            Command::Fill { address, value, bytes } => {
                memory.write(address, &value.to_le_bytes().repeat(bytes as usize / 4))?;
                footprint.insert(Footprint::default()).write(address..address + bytes);
            }
            Command::Store { address, value } => memory.dword(address)?.store(value, Release),
            Command::Add { address, value } => {
                memory.words::<1>(address)?[0].fetch_add(value, AcqRel);
            }
            Command::Interrupt { event } => turn.device.events.set(event),
            Command::WaitUntil { address, value, mask } => {
                if memory.dword(address)?.load(Acquire) & mask != value {
                    return Ok(false);
                }
            }
            Command::Timestamp { address } => {
                memory.words::<1>(address)?[0].store(clock::ticks(), Release);
            }
        }
        turn.parts.check(turn.device, turn.table, |checker, at| match (command, footprint) {
            (_, Some(footprint)) => checker.copy(at, id, position, footprint),
            (&Command::WaitUntil { address, .. }, _) => {
                checker.copy_waited(at, id, position, address)
            }
            (&Command::Store { address, .. } | &Command::Add { address, .. }, _) => {
                checker.copy_signalled(at, id, position, address);
            }
            _ => {}
        });
        self.position += length;
        let (id, position) = (self.id, self.position);
        turn.parts.check(turn.device, turn.table, |checker, _| checker.copies_done(id, position));
        memory.words::<1>(self.read_pointer)?[0].store(position, Release);
        Ok(true)
    }
}

impl Rectangle {
    fn copy(&self, turn: &Turn) -> Result<Footprint, MemoryFault> {
        let (memory, mut footprint) = (turn.memory, Footprint::default());
        for (slice, row) in (0..self.slices).flat_map(|z| (0..self.rows).map(move |y| (z, y))) {
            let [from, to] = [&self.from, &self.to].map(|side| {
                side.address.wrapping_add(slice * side.slice_pitch + row * side.row_pitch)
            });
            memory.copy(to, from, self.row_bytes)?;
            footprint.read(from..from + self.row_bytes);
            footprint.write(to..to + self.row_bytes);
            if turn.device.config.defect == Some(Defect::Copies) {
                let (last, mut byte) = (to + self.row_bytes - 1, [0]);
                memory.read(last, &mut byte)?;
                memory.write(last, &[!byte[0]])?;
            }
        }
        Ok(footprint)
    }
}
