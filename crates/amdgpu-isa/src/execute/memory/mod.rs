//! Memory instructions: each lane's address, the memory that it means, and its bounds.
//!
//! Scratch is not swizzled here. Each lane has a plain block of its own, which every way of
//! addressing private memory leads to, and whose end is checked.

mod buffer;
mod scalar;

use std::sync::atomic::{Ordering, fence};

use super::transfer::{self, Window};
use super::transpose::transpose;
use super::wave::Wave;
use super::{Context, Fallible};
use crate::decode::memory::{Address, Kind, Memory, Part, Sequel, Transfer, VectorMemory};
use crate::rows::{Row, RowFile, first_lane, lanes_of, lanes_where, passing};
use crate::{Access, AccessKind, Dispatch, Fault, FaultKind, Target};

/// Compilers widen aligned loads to this many bytes, so loads may go that far past a segment's end.
const LOAD_SLACK: u32 = 16;

/// The length of a workgroup's LDS storage.
pub(crate) fn lds_words(target: Target, dispatch: &Dispatch) -> usize {
    dispatch.group_segment_size.next_multiple_of(target.traits().lds_granule) as usize / 8
}

/// The length of a wave's scratch storage.
pub(crate) fn scratch_words(dispatch: &Dispatch, wave_size: u32) -> usize {
    scratch_stride(dispatch) as usize * wave_size as usize / 8
}

/// An odd multiple of 16 bytes, so that the lanes spread over the host's cache sets.
fn scratch_stride(dispatch: &Dispatch) -> u32 {
    match dispatch.private_segment_size {
        0 => 0,
        size => size.next_multiple_of(LOAD_SLACK) | 16,
    }
}

#[inline(always)]
pub(super) fn execute(
    memory: &Memory,
    pc: u64,
    wave: &mut Wave,
    context: &mut Context,
) -> Fallible<()> {
    match memory {
        Memory::Vector(instruction) => {
            let (transfer, cache) = (instruction.transfer, instruction.cache);
            let coherent = cache.is_coherent;
            if coherent {
                order_earlier_stores();
            }
            Request { transfer, pc, coherent, wave, context }.execute(instruction)?;
            match instruction.sequel {
                None => Ok(()),
                Some(_) => finish(instruction, pc, wave, context),
            }
        }
        Memory::ScalarLoad(load) => scalar::load(load, pc, wave, context),
        Memory::Clock(clock, dst) => {
            wave.scalars.set_pair(*dst, context.bus.clock(*clock));
            Ok(())
        }
        Memory::Fence(_) | Memory::Shuffle(_) | Memory::Prefetch(_) => {
            order_earlier_stores();
            Ok(())
        }
    }
}

#[inline(never)]
fn finish(
    instruction: &VectorMemory,
    pc: u64,
    wave: &mut Wave,
    context: &mut Context,
) -> Fallible<()> {
    let mut request =
        Request { transfer: instruction.transfer, pc, coherent: false, wave, context };
    instruction.sequel.map_or(Ok(()), |sequel| request.finish(sequel))
}

/// ORDERING: a wait keeps a GPU's later loads behind its earlier stores, which on the host takes a
/// full fence. It is paid only where a kernel asks for coherence, and pairs with the same fence on
/// another wave's thread or with the host's SeqCst operations.
#[inline(always)]
fn order_earlier_stores() {
    fence(Ordering::SeqCst);
}

/// A vector memory instruction in progress.
struct Request<'a, 'b, 'c> {
    transfer: Transfer,
    pc: u64,
    coherent: bool,
    wave: &'a mut Wave,
    context: &'a mut Context<'b, 'c>,
}

impl Request<'_, '_, '_> {
    #[inline(always)]
    fn execute(&mut self, instruction: &VectorMemory) -> Fallible<()> {
        let exec = self.wave.exec();
        // Addresses are copied, because a load may overwrite the registers that hold them.
        let (vector, high, bias, is_flat) = match instruction.address {
            _ if exec == 0 => return Ok(()),
            Address::Global { vector, scalar: Some(base), offset } => {
                let base = self.wave.scalars.pair(base).wrapping_add_signed(offset.into());
                (vector, RowFile::ZERO, base, false)
            }
            Address::Global { vector, offset, .. } => (vector, vector + 1, offset as u64, false),
            Address::Flat { vector, offset } => (vector, vector + 1, offset as u64, true),
            Address::Lds { vector, offset } => {
                return self.lds_repeated(vector, &[offset.into()], exec);
            }
            Address::LdsPair { vector, offsets: [first, second], stride } => {
                let offsets = [first, second].map(|offset| u32::from(offset) * u32::from(stride));
                return self.lds_repeated(vector, &offsets, exec);
            }
            address => return self.uncommon(address, exec),
        };
        let low = self.wave.rows[vector];
        let mut lanes = exec;
        if is_flat {
            lanes = self.apertures(&low, high, bias as u32, exec)?;
        }
        self.global(&low, high, bias, lanes)
    }

    fn finish(&mut self, sequel: Sequel) -> Fallible<()> {
        let (exec, loaded) = (self.wave.exec(), self.transfer.dst.unwrap_or(RowFile::STAGING));
        match sequel {
            _ if exec == 0 => Ok(()),
            Sequel::Transpose { bits, lanes } => {
                let dwords = self.transfer.dwords();
                transpose(&mut self.wave.rows, loaded, dwords, bits.into(), lanes.into());
                Ok(())
            }
            // A byte or a short takes a dword, and three dwords take the room of four.
            Sequel::ToLds { offset } => {
                let (kind, bytes) = (Kind::Store { part: Part::Whole }, self.transfer.bytes.max(4));
                self.transfer = Transfer { kind, bytes, data: [loaded; 2], dst: None };
                let bits = self.context.target.lds_size().next_power_of_two() - 1;
                let base = (self.wave.m0() & bits).wrapping_add_signed(offset);
                let stride = u32::from(bytes.next_power_of_two());
                self.lds_anywhere(
                    &Row::from_fn(|lane| base.wrapping_add(lane as u32 * stride)),
                    exec,
                )
            }
        }
    }

    #[inline(never)]
    fn uncommon(&mut self, address: Address, exec: u64) -> Fallible<()> {
        match address {
            Address::LdsByLane { offset } => {
                let base = (self.wave.m0() & 0xffff) + u32::from(offset);
                self.lds_anywhere(&Row::from_fn(|lane| base + 4 * lane as u32), exec)
            }
            Address::Scratch { vector, scalar, offset } => {
                let base = scalar.map_or(0, |code| self.wave.scalars.get(code));
                let offsets = self.offset_row(vector, base.wrapping_add_signed(offset));
                self.scratch(&offsets, exec)
            }
            Address::Buffer(buffer) => self.buffer(buffer, exec),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn offset_row(&self, vector: Option<u16>, offset: u32) -> Row {
        let row = &self.wave.rows[vector.unwrap_or(RowFile::ZERO)];
        Row::from_fn(|lane| row[lane].wrapping_add(offset))
    }

    fn kind(&self) -> AccessKind {
        match self.transfer.kind {
            Kind::Load { .. } => AccessKind::Read,
            Kind::Store { .. } => AccessKind::Write,
            Kind::Atomic(_) => AccessKind::Atomic,
        }
    }

    /// The offset of the first of `lanes` whose access leaves a segment of `size` bytes.
    #[inline(always)]
    fn overrun(&self, offsets: &Row, lanes: u64, size: u32) -> Option<u32> {
        let size =
            if self.kind() == AccessKind::Read { size.next_multiple_of(LOAD_SLACK) } else { size };
        let outside = self.outside(offsets, lanes, size);
        (outside != 0).then(|| offsets[first_lane(outside)])
    }

    /// Those of `lanes` whose access does not end within `size` bytes.
    #[inline(always)]
    fn outside(&self, offsets: &Row, lanes: u64, size: u32) -> u64 {
        match size.checked_sub(self.transfer.bytes.into()) {
            Some(last) => passing(lanes, |lane| offsets[lane] > last),
            None => lanes,
        }
    }

    /// One LDS access for each of `offsets`, each with the next registers.
    #[inline(always)]
    fn lds_repeated(&mut self, vector: u16, offsets: &[u32], lanes: u64) -> Fallible<()> {
        let addresses = self.wave.rows[vector];
        for &offset in offsets {
            self.lds(&Row::from_fn(|lane| addresses[lane].wrapping_add(offset)), lanes)?;
            self.transfer.data[0] = self.transfer.data[1];
            self.transfer.dst = self.transfer.dst.map(|dst| dst + self.transfer.dwords());
        }
        Ok(())
    }

    #[inline(always)]
    fn lds(&mut self, offsets: &Row, lanes: u64) -> Fallible<()> {
        let size = self.context.dispatch.group_segment_size;
        if let Some(offset) = self.overrun(offsets, lanes, size) {
            return self.beyond_lds(offsets, lanes, FaultKind::LdsOverrun { offset, size });
        }
        let window = self.lds_window(offsets, lanes);
        // SAFETY: `overrun` kept every lane within the group segment rounded up to 16 bytes, and
        // the LDS is rounded up to a multiple of that.
        unsafe { transfer::apply(&self.transfer, window, &mut self.wave.rows, false) }
    }

    #[inline(always)]
    fn lds_window<'r>(&mut self, offsets: &'r Row, lanes: u64) -> Window<'r> {
        let base = self.context.lds.as_mut_ptr().cast();
        Window { base, offsets, lanes, address: self.context.dispatch.lds_aperture }
    }

    /// Hardware checks only the end of what it allocated, and raises no fault. AMD's matrix
    /// kernels rely on the zeros that they read there.
    #[cold]
    fn beyond_lds(&mut self, offsets: &Row, lanes: u64, kind: FaultKind) -> Fallible<()> {
        self.context.bus.tolerate(Fault { kind, pc: self.pc, workgroup: self.context.workgroup.1 });
        let outside = self.outside(offsets, lanes, size_of_val(self.context.lds) as u32);
        if outside != lanes {
            let window = self.lds_window(offsets, lanes & !outside);
            // SAFETY: these lanes lie within the LDS.
            unsafe { transfer::lane_by_lane(&self.transfer, window, &mut self.wave.rows)? };
        }
        self.read_zeros(outside);
        Ok(())
    }

    /// [`Self::lds`] for the paths that are not worth a copy of it.
    #[inline(never)]
    fn lds_anywhere(&mut self, offsets: &Row, lanes: u64) -> Fallible<()> {
        self.lds(offsets, lanes)
    }

    #[inline(never)]
    fn scratch(&mut self, offsets: &Row, lanes: u64) -> Fallible<()> {
        let dispatch = self.context.dispatch;
        let size = dispatch.private_segment_size;
        if let Some(offset) = self.overrun(offsets, lanes, size.next_multiple_of(4)) {
            return Err(Box::new(FaultKind::ScratchOverrun { offset, size }));
        }
        let stride = scratch_stride(dispatch);
        let offsets = &Row::from_fn(|lane| offsets[lane].wrapping_add(lane as u32 * stride));
        let words = scratch_words(dispatch, self.context.wave_size);
        let base = self.wave.scratch[..words].as_mut_ptr().cast();
        let window = Window { base, offsets, lanes, address: dispatch.scratch_aperture };
        // SAFETY: `overrun` kept every lane within its stride, EXEC has no lanes beyond the wave's
        // size, and the slice above has a stride for each.
        unsafe { transfer::lane_by_lane(&self.transfer, window, &mut self.wave.rows) }
    }

    /// Serves the lanes of a flat access that mean LDS or scratch, and returns the others.
    #[inline(never)]
    fn apertures(&mut self, low: &Row, high: u16, offset: u32, lanes: u64) -> Fallible<u64> {
        let (high, dispatch) = (&self.wave.rows[high], self.context.dispatch);
        let [shared, private] = [dispatch.lds_aperture, dispatch.scratch_aperture].map(|base| {
            if base == 0 {
                0
            } else {
                lanes & lanes_where(|lane| high[lane] == (base >> 32) as u32)
            }
        });
        if shared | private != 0 {
            let offsets = Row::from_fn(|lane| low[lane].wrapping_add(offset));
            if shared != 0 {
                self.lds_anywhere(&offsets, shared)?;
            }
            if private != 0 {
                self.scratch(&offsets, private & !shared)?;
            }
        }
        Ok(lanes & !(shared | private))
    }

    /// Accesses `bias` plus each lane's 64-bit value, one mapping at a time.
    #[inline(always)]
    fn global(&mut self, low: &Row, high: u16, bias: u64, mut remaining: u64) -> Fallible<()> {
        let (kind, bytes) = (self.kind(), u64::from(self.transfer.bytes));
        let counters = &mut self.context.bus.counters;
        let counter = if kind == AccessKind::Read {
            &mut counters.global_loads
        } else {
            &mut counters.global_stores
        };
        *counter += u64::from(remaining.count_ones());
        while remaining != 0 {
            let (leader, high) = (first_lane(remaining), &self.wave.rows[high]);
            let (own, top) = (low[leader], high[leader]);
            let origin = bias.wrapping_add(u64::from(top) << 32);
            let address = origin.wrapping_add(own.into());
            let mapping = self.context.bus.translate(address, kind)?;
            let before = address - mapping.address;
            let base = mapping.host.wrapping_add(before as usize).wrapping_sub(own as usize);
            let mut window = Window { base, offsets: low, lanes: 1 << leader, address: origin };
            if let Some(after) = (mapping.size - before).checked_sub(bytes) {
                // The values of the low half that stay in the mapping, given the leader's high half.
                let first = own - before.min(own.into()) as u32;
                let span = own - first + after.min((u32::MAX - own).into()) as u32;
                let inside =
                    |lane: usize| (high[lane] == top) & (low[lane].wrapping_sub(first) <= span);
                window.lanes = passing(remaining, inside);
                // SAFETY: these lanes lie wholly in a mapping that allows `kind`, and `Device`
                // keeps it valid.
                unsafe {
                    transfer::apply(&self.transfer, window, &mut self.wave.rows, self.coherent)?
                };
            } else {
                self.straddle(address, leader)?;
            }
            if self.context.bus.is_observed() {
                self.observe(window);
            }
            remaining &= !window.lanes;
        }
        Ok(())
    }

    /// One lane's access across the end of a mapping, through a copy.
    #[cold]
    fn straddle(&mut self, address: u64, lane: usize) -> Fallible<()> {
        let (kind, mut copy) = (self.kind(), [0; 16]);
        let bytes = &mut copy[..self.transfer.bytes.into()];
        match kind {
            AccessKind::Atomic => return Err(Box::new(FaultKind::MisalignedAtomic { address })),
            AccessKind::Read => self.context.bus.read(address, bytes, kind)?,
            _ => {}
        }
        let window =
            Window { base: bytes.as_mut_ptr(), offsets: &Row::ZERO, lanes: 1 << lane, address };
        // SAFETY: the one lane's bytes are `bytes`.
        unsafe { transfer::lane_by_lane(&self.transfer, window, &mut self.wave.rows)? };
        if kind == AccessKind::Write { self.context.bus.write(address, bytes) } else { Ok(()) }
    }

    /// Reports each run of lanes whose bytes join up.
    #[inline(always)]
    fn observe(&mut self, window: Window) {
        let Window { offsets, lanes, .. } = window;
        let bytes = u32::from(self.transfer.bytes);
        let mut previous = Row::ZERO;
        previous.0[1..].copy_from_slice(&offsets.0[..63]);
        let follows = |lane: usize| {
            (offsets[lane] >= previous[lane])
                & (offsets[lane].wrapping_sub(previous[lane]) <= bytes)
        };
        let joined = lanes_where(follows) & lanes & lanes << 1;
        for (first, last) in lanes_of(lanes & !joined).zip(lanes_of(lanes & !(joined >> 1))) {
            self.context.bus.observe(Access {
                address: window.address.wrapping_add(offsets[first].into()),
                size: u64::from(offsets[last] - offsets[first]) + u64::from(bytes),
                kind: self.kind(),
                scalar: false,
                coherent: self.coherent,
                pc: self.pc,
            });
        }
    }

    /// What lanes outside a buffer or the LDS get.
    fn read_zeros(&mut self, lanes: u64) {
        let Some(dst) = self.transfer.dst.filter(|_| lanes != 0) else { return };
        let kept = match self.transfer.kind {
            Kind::Load { kept, .. } => kept,
            _ => 0,
        };
        for row in dst..dst + self.transfer.dwords() {
            lanes_of(lanes).for_each(|lane| self.wave.rows[row][lane] &= kept);
        }
    }
}
