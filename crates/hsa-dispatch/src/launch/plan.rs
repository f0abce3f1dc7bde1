//! What launching one kernel takes, worked out once from its metadata.

use std::ptr;

use code_object::{Arg, ArgKind, Hidden};

use super::arg::Class;
use super::args::Pack;
use super::grid::{Counts, Grid, PARTIAL_GROUPS, UNUSUAL};
use crate::error::{Result, error};
use crate::hostcall::Protocol;
use crate::raw::{DispatchPacket, KernelSymbol};
use crate::{Gpu, hostcall};

/// The longest tuple.
const ROUTINE_PARAMETERS: usize = 24;
/// A cache line, so that a segment being written shares none with one being read.
const SEGMENT_GRANULE: u32 = 64;
/// HIP's default for kernels whose stack has no bound.
const DEFAULT_STACK_BYTES: u32 = 1024;
/// The offset of `hidden_grid_dims` from `hidden_block_count_x`.
const GRID_DIMS_OFFSET: u32 = 64;
const ABSENT: u32 = u32::MAX;
const NEVER_ROUTINE: u64 = 0;

/// Room for one launch's arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Segment {
    /// A multiple of [`SEGMENT_GRANULE`], and never 0.
    pub(crate) bytes: u64,
    /// The alignment less one.
    pub(crate) align_mask: u64,
}

impl Segment {
    pub(super) fn new(bytes: u64, align: u32) -> Self {
        let bytes = bytes.max(1).next_multiple_of(SEGMENT_GRANULE.into());
        Self { bytes, align_mask: u64::from(align.max(SEGMENT_GRANULE)) - 1 }
    }

    #[inline(always)]
    pub(crate) fn align_up(self, address: u64) -> u64 {
        (address + self.align_mask) & !self.align_mask
    }

    /// Clears the segment at `address`. Recycled bytes would otherwise become hidden arguments.
    ///
    /// # Safety
    /// The segment is the caller's to write.
    #[inline(always)]
    pub(super) unsafe fn clear(self, address: u64) -> *mut u8 {
        const GRANULE: usize = SEGMENT_GRANULE as usize;
        let start = ptr::with_exposed_provenance_mut::<u8>(address as usize);
        // SAFETY: the segment has at least one granule. Most have no more, and need no call.
        unsafe {
            start.write_bytes(0, GRANULE);
            if self.bytes as usize > GRANULE {
                start.add(GRANULE).write_bytes(0, self.bytes as usize - GRANULE);
            }
        }
        start
    }
}

#[derive(Debug)]
pub(crate) struct Plan {
    /// A hash of the parameters' kinds and sizes, which a tuple's type gives at compile time.
    pub(super) signature: u64,
    pub(crate) segment: Segment,
    pub(crate) object: u64,
    pub(super) fixed_lds: u32,
    /// The most dynamic LDS that fits beside the fixed.
    lds_room: u32,
    pub(super) scratch: u32,
    /// The least of the limits on a group: the GPU's, the compiler's, and that of the registers.
    max_group: u32,
    /// The vector registers of a work-item, and the largest group that has room for them.
    pub(super) registers: (u32, u32),
    /// The group size that the kernel requires, and all ones if it does.
    required_group: [u64; 2],
    /// The traits of grids that are not routine.
    refused_traits: u16,
    /// The segment has more than the explicit arguments, which a launch must clear or fill.
    has_hidden_part: bool,
    counts_offset: u32,
    dynamic_lds_offset: u32,
    pub(super) offsets: [u32; ROUTINE_PARAMETERS],
    pub(super) may_hold_pointers: bool,
    /// The explicit parameters, if there is metadata.
    pub(super) parameters: Option<Vec<Arg>>,
    /// Where the last of them ends.
    pub(super) explicit_end: usize,
    /// Each hidden argument with its offset, and its value if that is a service's address.
    pub(super) hidden: Vec<(Hidden, u32, u64)>,
    pub(crate) gpu: Gpu,
    pub(crate) metadata: code_object::Kernel,
}

impl Plan {
    pub(crate) fn new(
        gpu: Gpu,
        metadata: &code_object::Kernel,
        symbol: &KernelSymbol,
        protocol: Protocol,
    ) -> Result<Self> {
        let args = metadata.args.as_deref();
        let parameters: Option<Vec<Arg>> =
            args.map(|args| args.iter().filter(|arg| !arg.is_hidden()).cloned().collect());
        let explicit = parameters.as_deref().unwrap_or_default();
        let explicit_end =
            explicit.iter().map(|arg| arg.offset + arg.size).max().unwrap_or(0) as usize;
        let hidden = hidden_arguments(gpu, protocol, args.unwrap_or_default())?;
        let offset_of = |wanted: Hidden| {
            hidden.iter().find(|(kind, ..)| *kind == wanted).map_or(ABSENT, |arg| arg.1)
        };

        // The descriptor is what the hardware obeys, and the metadata what the compiler meant.
        let descriptor = symbol.descriptor;
        let fixed_lds = metadata.group_segment_size.max(descriptor.group_segment_size);
        let kernarg_size = metadata.kernarg_size.max(descriptor.kernarg_size);
        let stack = if metadata.uses_dynamic_stack { DEFAULT_STACK_BYTES } else { 0 };
        let limits = gpu.properties();
        let registers =
            gpu.family().register_limit(descriptor.resources[0], metadata.wavefront_size);
        let required = metadata
            .required_group_size
            .map(|[x, y, z]| bytemuck::cast([x as u16, y as u16, z as u16, 0]));
        let mut plan = Self {
            signature: NEVER_ROUTINE,
            segment: Segment::new(kernarg_size.into(), metadata.kernarg_align),
            object: symbol.object,
            fixed_lds,
            lds_room: limits.lds_bytes.saturating_sub(fixed_lds),
            scratch: metadata.private_segment_size.max(descriptor.private_segment_size).max(stack),
            max_group: metadata
                .max_group_size
                .unwrap_or(u32::MAX)
                .min(limits.max_group_size)
                .min(registers.1),
            registers,
            required_group: required.map_or([0, 0], |group| [group, u64::MAX]),
            refused_traits: UNUSUAL | if metadata.uniform_groups { PARTIAL_GROUPS } else { 0 },
            has_hidden_part: !hidden.is_empty() || kernarg_size as usize > explicit_end,
            counts_offset: offset_of(Hidden::BlockCount(0)),
            dynamic_lds_offset: offset_of(Hidden::DynamicLdsSize),
            offsets: std::array::from_fn(|index| explicit.get(index).map_or(0, |arg| arg.offset)),
            may_hold_pointers: explicit.iter().any(|arg| arg.size >= 8),
            explicit_end,
            parameters,
            hidden,
            gpu,
            metadata: metadata.clone(),
        };
        plan.signature = plan.routine_signature().unwrap_or(NEVER_ROUTINE);
        Ok(plan)
    }

    /// The signature, if [`Plan::write_routine`] knows all that the kernel needs.
    fn routine_signature(&self) -> Option<u64> {
        let class = |parameter: &Arg| match (&parameter.kind, parameter.size) {
            (ArgKind::ByValue, size) => Some(Class::by_value(size as usize)),
            (ArgKind::GlobalBuffer, 8) => Some(Class::POINTER),
            _ => None,
        };
        let classes: Vec<Class> =
            self.parameters.as_ref()?.iter().map(class).collect::<Option<_>>()?;
        let fits =
            self.fixed_lds <= self.gpu.properties().lds_bytes && self.scratch <= self.max_scratch();
        let is_plainly_aligned = self.segment.align_mask < SEGMENT_GRANULE.into();
        (fits && is_plainly_aligned && self.hidden_arguments_are_routine())
            .then(|| signature(&classes))
    }

    /// Whether they are all zero, apart from the compiler's usual block and the dynamic LDS size.
    fn hidden_arguments_are_routine(&self) -> bool {
        let mut in_block = 0;
        let all_known = self.hidden.iter().all(|(kind, offset, service)| {
            let place = match *kind {
                // A packed buffer is copied in one piece.
                _ if (*offset as usize) < self.explicit_end => return false,
                Hidden::BlockCount(axis) => 4 * axis as u32,
                Hidden::GroupSize(axis) => 12 + 2 * axis as u32,
                Hidden::Remainder(axis) => 18 + 2 * axis as u32,
                Hidden::GridDims => GRID_DIMS_OFFSET,
                Hidden::QueuePtr | Hidden::PrivateBase | Hidden::SharedBase => return false,
                _ => return *service == 0,
            };
            in_block += 1;
            self.counts_offset.checked_add(place) == Some(*offset)
        });
        let has_dims = self.hidden.iter().any(|(kind, ..)| *kind == Hidden::GridDims);
        all_known && (in_block == 0 || in_block == 10 && has_dims)
    }

    /// The most scratch for a work-item.
    pub(super) fn max_scratch(&self) -> u32 {
        self.gpu.family().max_wave_scratch() / self.metadata.wavefront_size.max(32)
    }

    #[inline(always)]
    pub(super) fn routine_parameters(&self) -> Option<&[Arg]> {
        self.parameters.as_deref().filter(|_| self.signature != NEVER_ROUTINE)
    }

    /// Whether the launch passes every rule and needs nothing special. If not, it may still be valid.
    #[inline(always)]
    pub(crate) fn is_routine(&self, grid: &Grid, args: &impl Pack) -> bool {
        args.are_routine(self) && self.is_routine_grid(grid)
    }

    #[inline(always)]
    fn is_routine_grid(&self, grid: &Grid) -> bool {
        let [required, mask] = self.required_group;
        grid.shape.flat_group <= self.max_group
            && grid.shape.traits & self.refused_traits == 0
            && grid.lds_bytes <= self.lds_room
            && bytemuck::cast::<_, u64>(grid.shape.group) & mask == required
    }

    /// Fills the segment at `address`, and returns the packet that uses it.
    ///
    /// # Safety
    /// The launch is routine, and the segment is the caller's to write.
    #[inline(always)]
    pub(crate) unsafe fn write_routine(
        &self,
        grid: &Grid,
        args: &impl Pack,
        address: u64,
    ) -> DispatchPacket {
        // SAFETY: every offset is that of an argument, which lies within the segment.
        unsafe {
            if self.has_hidden_part {
                self.write_routine_hidden(grid, self.segment.clear(address));
            }
            args.write(self, ptr::with_exposed_provenance_mut(address as usize));
        }
        self.packet(grid, self.fixed_lds + grid.lds_bytes, self.scratch, address)
    }

    /// Whether a valid launch can go from one grid to the other by [`Plan::rewrite_grid`].
    pub(crate) fn can_rewrite_grid(&self, old: &Grid, new: &Grid) -> bool {
        self.signature != NEVER_ROUTINE
            && old.shape.traits & UNUSUAL == 0
            && self.is_routine_grid(new)
    }

    /// Changes the hidden arguments in `segment`, and returns a packet that has yet to name them.
    ///
    /// # Safety
    /// [`Plan::can_rewrite_grid`] allows it, and `segment` is that of a launch of this kernel.
    pub(crate) unsafe fn rewrite_grid(&self, grid: &Grid, segment: &mut [u8]) -> DispatchPacket {
        // SAFETY: the kernel and the grid are routine, and the segment has the kernel's size.
        unsafe { self.write_routine_hidden(grid, segment.as_mut_ptr()) };
        self.packet(grid, self.fixed_lds + grid.lds_bytes, self.scratch, 0)
    }

    /// # Safety
    /// As for [`Plan::write_routine`].
    #[inline(always)]
    unsafe fn write_routine_hidden(&self, grid: &Grid, segment: *mut u8) {
        // SAFETY: every offset is that of an argument, which lies within the segment.
        unsafe {
            if self.counts_offset != ABSENT {
                let block = segment.add(self.counts_offset as usize);
                block.cast::<Counts>().write_unaligned(grid.shape.counts);
                let dimensions = block.add(GRID_DIMS_OFFSET as usize);
                dimensions.cast::<u16>().write_unaligned(grid.shape.dimensions);
            }
            if self.dynamic_lds_offset != ABSENT {
                let size = segment.add(self.dynamic_lds_offset as usize);
                size.cast::<u32>().write_unaligned(grid.lds_bytes);
            }
        }
    }

    #[inline(always)]
    pub(super) fn packet(
        &self,
        grid: &Grid,
        lds: u32,
        scratch: u32,
        kernargs: u64,
    ) -> DispatchPacket {
        let ([x, y, z, reserved0], [width, height, depth]) = (grid.shape.group, grid.shape.items);
        DispatchPacket {
            setup: grid.shape.dimensions,
            group_size: [x, y, z],
            reserved0,
            grid_size: [width, height, depth],
            private_segment_size: scratch,
            group_segment_size: lds,
            kernel_object: self.object,
            kernarg_address: kernargs,
            ..DispatchPacket::default()
        }
    }

    /// Whether its hidden arguments come from a queue, or hold the address of one.
    pub(crate) fn reads_queue(&self) -> bool {
        [Hidden::QueuePtr, Hidden::PrivateBase, Hidden::SharedBase]
            .iter()
            .any(|kind| self.metadata.declares(kind))
    }

    pub(super) fn check_count(&self, given: usize) -> Result<()> {
        match self.parameters.as_ref().map(Vec::len) {
            Some(count) if count != given => {
                let plural = if count == 1 { "" } else { "s" };
                Err(error!(Arguments, "it takes {count} argument{plural}, but got {given}")
                    .with_fix(format_args!("pass those of {}", self.metadata.signature())))
            }
            _ => Ok(()),
        }
    }
}

fn hidden_arguments(gpu: Gpu, protocol: Protocol, args: &[Arg]) -> Result<Vec<(Hidden, u32, u64)>> {
    use Hidden::*;
    let mut hidden = Vec::new();
    for arg in args {
        let ArgKind::Hidden(kind) = &arg.kind else { continue };
        let service = match kind {
            PrintfBuffer | HostcallBuffer | MultigridSync | Heap | DefaultQueue
            | CompletionAction => hostcall::address(gpu, protocol, kind)?,
            _ => 0,
        };
        hidden.push((kind.clone(), arg.offset, service));
    }
    Ok(hidden)
}

/// Hashes a parameter list. Each step is a bijection, so lists that differ in one place never
/// collide, and others with a chance of about 2⁻⁶⁴.
pub(super) const fn signature(classes: &[Class]) -> u64 {
    let mut hash = 0x9e37_79b9_7f4a_7c15_u64;
    let mut index = 0;
    while index < classes.len() {
        hash = (hash ^ classes[index].0).wrapping_mul(0xff51_afd7_ed55_8ccd);
        hash ^= hash >> 29;
        index += 1;
    }
    if hash == NEVER_ROUTINE { 1 } else { hash }
}
