//! The arguments that the launcher supplies.
//!
//! Code object version 5 keeps them all in one *block* of a fixed layout. Older versions declare a
//! few, anywhere. So the values are laid out as that block, and copied to where a kernel wants them.

use std::ops::Range;

use code_object::{ArgKind, Hidden, Kernel};
use hsa_sys::amd_queue_t;

use super::grid::{Counts, Grid};
use crate::error::Result;
use crate::queue::QueueHandle;

const GLOBAL_OFFSETS: usize = 40;
const GRID_DIMS: usize = 64;
const DYNAMIC_LDS: usize = 120;
/// From here on, the values are those of the queue.
const QUEUE_PART: usize = 192;
const GRID_PART_BYTES: usize = DYNAMIC_LDS + 4;

/// An argument's place in the block, and whether [`write_grid`] fills it. Other kinds stay zero.
fn place(kind: &Hidden) -> Option<(usize, bool)> {
    Some(match *kind {
        Hidden::BlockCount(axis) => (4 * axis, true),
        Hidden::GroupSize(axis) => (12 + 2 * axis, true),
        Hidden::Remainder(axis) => (18 + 2 * axis, true),
        Hidden::GlobalOffset(axis) => (GLOBAL_OFFSETS + 8 * axis, false),
        Hidden::GridDims => (GRID_DIMS, true),
        Hidden::PrintfBuffer => (72, false),
        Hidden::HostcallBuffer => (80, false),
        Hidden::MultigridSync => (88, false),
        Hidden::Heap => (96, false),
        Hidden::DefaultQueue => (104, false),
        Hidden::CompletionAction => (112, false),
        Hidden::DynamicLdsSize => (DYNAMIC_LDS, true),
        Hidden::PrivateBase => (QUEUE_PART, false),
        Hidden::SharedBase => (QUEUE_PART + 4, false),
        Hidden::QueuePtr => (QUEUE_PART + 8, false),
        _ => return None,
    })
}

/// # Safety
/// `block` has room up to the end of the dynamic LDS size.
#[inline(always)]
unsafe fn write_grid(grid: &Grid, block: *mut u8) {
    // SAFETY: the caller vouches for the room.
    unsafe {
        block.cast::<Counts>().write_unaligned(grid.shape.counts);
        block.add(GRID_DIMS).cast::<u16>().write_unaligned(grid.shape.dimensions);
        block.add(DYNAMIC_LDS).cast::<u32>().write_unaligned(grid.lds_bytes);
    }
}

#[derive(Debug, Clone, Copy)]
enum QueueField {
    PrivateBase,
    SharedBase,
    Address,
}

/// The hidden arguments that one kernel declares.
#[derive(Debug)]
pub(super) struct HiddenArgs {
    /// Where the block is in the segment, or `u32::MAX` unless the layout is that of version 5.
    block_offset: u32,
    /// For each that comes from the grid: its place in the block, its offset in the segment, and its size.
    copies: Vec<[usize; 3]>,
    /// The offset and the value of each pointer to a service of the host.
    services: Vec<(usize, u64)>,
    /// The offset of each that comes from the queue.
    of_queue: Vec<(usize, QueueField)>,
    /// Either list has an entry.
    pub(super) has_addresses: bool,
    /// Whether [`Self::write_routine`] gives the others their values, for a grid without offsets.
    pub(super) are_routine: bool,
}

impl HiddenArgs {
    /// `address_for` gives the value of a pointer to a service of the host, and 0 for other kinds.
    pub(super) fn new(
        kernel: &Kernel,
        explicit_end: usize,
        address_for: impl Fn(&Hidden) -> Result<u64>,
    ) -> Result<Self> {
        let (mut copies, mut services, mut of_queue) = (Vec::new(), Vec::new(), Vec::new());
        let (mut places, mut block_offsets, mut are_routine) = (Vec::new(), Vec::new(), true);
        for arg in kernel.args.iter().flatten() {
            let ArgKind::Hidden(kind) = &arg.kind else { continue };
            let (offset, size) = (arg.offset as usize, arg.size as usize);
            // A routine launch copies a packed buffer in one piece.
            are_routine &= offset >= explicit_end;
            let Some((place, is_of_grid)) = place(kind) else { continue };
            match (kind, address_for(kind)?) {
                (Hidden::PrivateBase, _) => of_queue.push((offset, QueueField::PrivateBase)),
                (Hidden::SharedBase, _) => of_queue.push((offset, QueueField::SharedBase)),
                (Hidden::QueuePtr, _) => of_queue.push((offset, QueueField::Address)),
                (_, 0) => copies.push([place, offset, size]),
                (_, address) => services.push((offset, address)),
            }
            // In a file that is laid out wrongly, the block must not overwrite this argument.
            places.push([place, offset]);
            block_offsets.extend(is_of_grid.then_some(offset.checked_sub(place)));
        }
        let is_shared = |&block: &usize| {
            let has_room = block + GRID_PART_BYTES <= kernel.kernarg_size as usize;
            has_room
                && block >= explicit_end
                && places.iter().all(|&[place, offset]| block + place == offset)
        };
        let block_offset = block_offsets.first().copied().flatten().filter(is_shared);
        are_routine &= block_offset.is_some() || block_offsets.is_empty();
        let block_offset = block_offset.map_or(u32::MAX, |offset| offset as u32);
        let has_addresses = !services.is_empty() || !of_queue.is_empty();
        Ok(Self { block_offset, copies, services, of_queue, has_addresses, are_routine })
    }

    /// The bytes of the segment that [`Self::write_routine`] writes.
    pub(super) fn grid_bytes(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let block = (self.block_offset != u32::MAX).then_some(self.block_offset as usize);
        let parts = [(0, size_of::<Counts>()), (GRID_DIMS, 2), (DYNAMIC_LDS, 4)];
        block
            .into_iter()
            .flat_map(move |block| parts.map(|(at, size)| block + at..block + at + size))
    }

    /// Whether any comes from a queue, or holds the address of one.
    pub(super) fn read_queue(&self) -> bool {
        !self.of_queue.is_empty()
    }

    /// # Safety
    /// `segment` is a kernarg segment of the kernel, and the caller's to write.
    #[inline(always)]
    pub(super) unsafe fn write_routine(&self, grid: &Grid, segment: *mut u8) {
        if self.block_offset != u32::MAX {
            // SAFETY: `new` has checked that the segment has room for this part of the block.
            unsafe { write_grid(grid, segment.add(self.block_offset as usize)) };
        }
    }

    /// Writes those that do not come from the grid. Debug builds and Triton declare them, used or not.
    ///
    /// # Safety
    /// As for [`Self::write_routine`].
    #[inline(never)]
    pub(super) unsafe fn write_addresses(&self, queue: Option<&QueueHandle>, segment: *mut u8) {
        // SAFETY: the parser has checked that each lies within the segment, and has the size of its
        // kind. Kernels read these fields of any live queue, so they are part of the ABI.
        unsafe {
            for &(offset, address) in &self.services {
                segment.add(offset).cast::<u64>().write_unaligned(address);
            }
            let Some(queue) = queue.map(|queue| queue.as_raw().cast::<amd_queue_t>()) else {
                return;
            };
            for &(offset, field) in &self.of_queue {
                let to = segment.add(offset).cast::<u32>();
                match field {
                    QueueField::PrivateBase => {
                        to.write_unaligned((*queue).private_segment_aperture_base_hi)
                    }
                    QueueField::SharedBase => {
                        to.write_unaligned((*queue).group_segment_aperture_base_hi)
                    }
                    QueueField::Address => to.cast::<u64>().write_unaligned(queue as u64),
                }
            }
        }
    }

    /// # Safety
    /// As for [`Self::write_routine`].
    pub(super) unsafe fn write(&self, grid: &Grid, queue: Option<&QueueHandle>, segment: *mut u8) {
        // SAFETY: the caller vouches for the segment.
        unsafe {
            self.write_routine(grid, segment);
            self.write_addresses(queue, segment);
        }
        if self.are_routine && grid.offset == [0; 3] {
            return;
        }
        let mut block = [0; GRID_PART_BYTES];
        block[GLOBAL_OFFSETS..GRID_DIMS].copy_from_slice(bytemuck::bytes_of(&grid.offset));
        // SAFETY: `block` has the grid's part, and the parser has checked that each argument lies
        // within the segment.
        unsafe {
            write_grid(grid, block.as_mut_ptr());
            for &[place, offset, size] in &self.copies {
                segment.add(offset).copy_from_nonoverlapping(block[place..][..size].as_ptr(), size);
            }
        }
    }
}
