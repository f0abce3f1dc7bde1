//! Buffers: their descriptors, and the addresses and range checks that follow from one.

use super::Request;
use crate::decode::memory::Buffer;
use crate::execute::wave::Input;
use crate::execute::{Fallible, Wave};
use crate::rows::{Row, RowFile, lanes_where};
use crate::{AccessKind, FaultKind, Target};

/// A buffer resource.
pub(super) struct Descriptor {
    pub(super) base: u64,
    pub(super) stride: u32,
    swizzled: bool,
    pub(super) records: u32,
    adds_lane: bool,
    /// RDNA's choice of range check.
    range_mode: u32,
}

impl Descriptor {
    pub(super) fn read(wave: &Wave, code: u8, target: Target) -> Self {
        let (low, high) = (wave.scalars.pair(code), wave.scalars.pair(code + 2));
        Self {
            base: low & ((1 << 48) - 1),
            stride: (low >> 48) as u32 & 0x3fff,
            swizzled: (low >> 32) as u32 & target.traits().swizzle_bits != 0,
            records: high as u32,
            adds_lane: high >> 55 & 1 != 0,
            range_mode: (high >> 60) as u32 & 3,
        }
    }
}

impl Request<'_, '_, '_> {
    pub(super) fn buffer(&mut self, buffer: Buffer, exec: u64) -> Fallible<()> {
        let descriptor = Descriptor::read(self.wave, buffer.descriptor, self.context.target);
        let scalar = self.wave.scalars.read(Input::of(buffer.scalar));
        let base = descriptor.base + scalar;
        if descriptor.swizzled {
            if !descriptor.adds_lane || buffer.index.is_some() {
                let description = "a swizzled buffer other than scratch".into();
                return Err(Box::new(FaultKind::IllegalInstruction { description }));
            }
            // The scratch descriptor starts at 0, and scalar offsets count the whole wave's bytes.
            let frame = (base as i32 >> self.context.wave_size.ilog2()) as u32;
            return self
                .scratch(&self.offset_row(buffer.vector, frame.wrapping_add(buffer.offset)), exec);
        }
        let offsets = self.offset_row(buffer.vector, buffer.offset);
        let mut indices = self.offset_row(buffer.index, 0);
        if descriptor.adds_lane {
            indices = Row::from_fn(|lane| indices[lane].wrapping_add(lane as u32));
        }
        let addresses = Row::from_fn(|lane| {
            indices[lane].wrapping_mul(descriptor.stride).wrapping_add(offsets[lane])
        });
        let range_mode = match self.context.target.traits().selects_range_check {
            true => descriptor.range_mode,
            false if descriptor.adds_lane && buffer.index.is_none() => 2,
            false if descriptor.stride != 0 && buffer.index.is_some() => 1,
            false => 3,
        };
        let Descriptor { records, stride, .. } = descriptor;
        let within = |end: u8| {
            let indexed = || lanes_where(|lane| indices[lane] < records);
            let ending_by = |limit: u32| match limit.checked_sub(end.into()) {
                Some(last) => lanes_where(|lane| offsets[lane] <= last),
                None => 0,
            };
            exec & match range_mode {
                0 => indexed() & ending_by(stride),
                1 => indexed(),
                2 if records == 0 => 0,
                2 => exec,
                _ => ending_by(records.saturating_sub(scalar as u32)),
            }
        };
        // Each dword of a load or store is in or out of range by itself.
        let is_whole = self.kind() == AccessKind::Atomic || within(self.transfer.bytes) == exec;
        let pieces = if is_whole { 1 } else { self.transfer.dwords() as u8 };
        self.transfer.bytes /= pieces;
        for piece in 0..pieces {
            let lanes = within(4 * piece + self.transfer.bytes);
            self.global(&addresses, RowFile::ZERO, base + 4 * u64::from(piece), lanes)?;
            self.read_zeros(exec & !lanes);
            self.transfer.data[0] += 1;
            self.transfer.dst = self.transfer.dst.map(|dst| dst + 1);
        }
        Ok(())
    }
}
