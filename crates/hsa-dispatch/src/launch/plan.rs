//! What launching one kernel takes, worked out once from its metadata.

use std::ops::Range;
use std::{array, ptr};

use super::args::Pack;
use super::geometry::Limits;
use super::grid::{Grid, UNUSUAL};
use super::hidden::HiddenArgs;
use super::parameter::{Kind, NEVER_ROUTINE, Parameter, signature};
use crate::error::{Error, Result};
use crate::executable::KernelSymbol;
use crate::hostcall::Needs;
use crate::memory::KernargLayout;
use crate::packet::DispatchPacket;
use crate::queue::QueueHandle;
use crate::runtime::Gpu;

const LONGEST_TUPLE: usize = 24;
/// HIP's default for kernels whose stack has no bound.
const DEFAULT_STACK_BYTES: u32 = 1024;

#[derive(Debug)]
pub(crate) struct Plan {
    /// The hash of the parameters' classes, or [`NEVER_ROUTINE`].
    pub(super) signature: u64,
    pub(crate) segment: KernargLayout,
    pub(super) symbol: KernelSymbol,
    pub(super) fixed_lds: u32,
    /// The scratch of a work-item, unless the grid names a stack size.
    pub(super) scratch: u32,
    pub(super) limits: Limits,
    routine_limits: Limits,
    /// The vector registers of a work-item, and the largest group that has room for them.
    pub(super) registers: (u32, u32),
    /// The explicit parameters, if the metadata lists them.
    pub(super) parameters: Option<Vec<Parameter>>,
    /// Their offsets once more, where a tuple finds them without following a pointer.
    pub(super) offsets: [u32; LONGEST_TUPLE],
    pub(super) explicit_end: usize,
    pub(super) may_hold_pointers: bool,
    /// The segment has more than the explicit arguments, which a launch must clear or fill.
    has_hidden_part: bool,
    pub(super) hidden: HiddenArgs,
    pub(crate) effects: code_object::Effects,
    pub(crate) gpu: Gpu,
    pub(crate) metadata: code_object::Kernel,
}

impl Plan {
    /// The parser has raised the sizes in `metadata` to those of the descriptor.
    pub(crate) fn new(
        gpu: Gpu,
        metadata: &code_object::Kernel,
        symbol: KernelSymbol,
        needs: &Needs,
    ) -> Result<Self> {
        Self::with_services(gpu, metadata, symbol, needs.scan.of(metadata), &|kind| {
            needs.address(gpu, kind)
        })
    }

    /// For checking the arguments of a function inside this kernel, which has no hidden ones.
    pub(crate) fn for_function(&self, metadata: &code_object::Kernel) -> Result<Self> {
        let plan = Self::with_services(self.gpu, metadata, self.symbol, self.effects, &|_| Ok(0))?;
        // Unlike a kernel's metadata, this tells a number from a struct.
        let is_opaque = |arg: &code_object::Arg| {
            let name = arg.type_name.as_deref().unwrap_or("struct");
            arg.size >= 8 && (name == "struct" || name.ends_with('*'))
        };
        Ok(Self { may_hold_pointers: metadata.explicit_args().any(is_opaque), ..plan })
    }

    fn with_services(
        gpu: Gpu,
        metadata: &code_object::Kernel,
        symbol: KernelSymbol,
        effects: code_object::Effects,
        address_for: &dyn Fn(&code_object::Hidden) -> Result<u64>,
    ) -> Result<Self> {
        let explicit: Vec<_> = metadata.explicit_args().map(Parameter::declared).collect();
        let explicit_end = explicit.iter().map(Parameter::end).max().unwrap_or(0);
        let stack = if metadata.uses_dynamic_stack { DEFAULT_STACK_BYTES } else { 0 };
        let limits = Limits::new(metadata, gpu.properties(), metadata.group_segment_size.into());
        let [rsrc1, _] = symbol.descriptor.resources;
        let registers = gpu.family().register_limit(rsrc1, metadata.wavefront_size);
        let mut plan = Self {
            signature: NEVER_ROUTINE,
            segment: KernargLayout::new(metadata.kernarg_size.into(), metadata.kernarg_align),
            symbol,
            fixed_lds: metadata.group_segment_size,
            scratch: metadata.private_segment_size.max(stack),
            limits,
            routine_limits: limits.routine(registers.1),
            registers,
            offsets: array::from_fn(|index| explicit.get(index).map_or(0, |it| it.offset as u32)),
            explicit_end,
            may_hold_pointers: explicit.iter().any(|it| it.class.1 >= size_of::<u64>()),
            parameters: metadata.args.is_some().then_some(explicit),
            has_hidden_part: metadata.kernarg_size as usize > explicit_end,
            hidden: HiddenArgs::new(metadata, explicit_end, address_for)?,
            effects,
            gpu,
            metadata: metadata.clone(),
        };
        if let Some(parameters) = &plan.parameters
            && parameters.iter().all(|it| it.class.0 != Kind::Local)
            && plan.hidden.are_routine
            && plan.segment.is_plainly_aligned()
            && plan.scratch_for(None).is_ok()
        {
            plan.signature = signature(&Vec::from_iter(parameters.iter().map(|it| Some(it.class))));
        }
        Ok(plan)
    }

    #[inline(always)]
    pub(super) fn routine_parameters(&self) -> Option<&[Parameter]> {
        self.parameters.as_deref().filter(|_| self.signature != NEVER_ROUTINE)
    }

    /// Whether the launch passes every rule and needs nothing special. If not, it may still be valid.
    #[inline(always)]
    pub(crate) fn is_routine(&self, grid: &Grid, args: &impl Pack) -> bool {
        args.are_routine(self) && self.routine_limits.broken_by(grid).is_none()
    }

    /// Fills the segment at `address` for a launch on `queue`, and returns the packet that uses it.
    ///
    /// # Safety
    /// The launch is routine, and the segment is the caller's to write.
    #[inline(always)]
    pub(crate) unsafe fn write_routine(
        &self,
        grid: &Grid,
        args: &impl Pack,
        address: u64,
        queue: &QueueHandle,
    ) -> DispatchPacket {
        // SAFETY: the caller vouches for the segment, and for the arguments being routine.
        unsafe {
            if self.has_hidden_part {
                let segment = self.segment.clear(address);
                self.hidden.write_routine(grid, segment);
                if self.hidden.has_addresses {
                    self.hidden.write_addresses(Some(queue), segment);
                }
            }
            args.write(self, ptr::with_exposed_provenance_mut(address as usize));
        }
        self.packet(grid, self.fixed_lds + grid.lds_bytes, self.scratch, address)
    }

    /// Whether a valid launch can go from one grid to the other by [`Plan::rewrite_grid`].
    #[inline]
    pub(crate) fn can_rewrite_grid(&self, old: &Grid, new: &Grid) -> bool {
        self.signature != NEVER_ROUTINE
            && old.shape.traits & UNUSUAL == 0
            && self.routine_limits.broken_by(new).is_none()
    }

    /// The bytes of the segment that [`Plan::rewrite_grid`] changes.
    pub(crate) fn grid_bytes(&self) -> impl Iterator<Item = Range<usize>> {
        self.hidden.grid_bytes()
    }

    /// Changes the hidden arguments in `segment`, and returns a packet without a kernarg address.
    ///
    /// # Safety
    /// [`Plan::can_rewrite_grid`] allows it, and `segment` is that of a launch of this kernel.
    #[inline(always)]
    pub(crate) unsafe fn rewrite_grid(&self, grid: &Grid, segment: *mut u8) -> DispatchPacket {
        // SAFETY: the caller vouches for the segment.
        unsafe { self.hidden.write_routine(grid, segment) };
        self.packet(grid, self.fixed_lds + grid.lds_bytes, self.scratch, 0)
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
            kernel_object: self.symbol.object,
            kernarg_address: kernargs,
            ..DispatchPacket::default()
        }
    }

    /// Whether its hidden arguments come from a queue, or hold the address of one.
    pub(crate) fn reads_queue(&self) -> bool {
        self.hidden.read_queue()
    }

    #[cold]
    pub(crate) fn refusal(&self, cause: Error) -> Error {
        cause.during(format_args!("cannot launch {}", self.metadata.name))
    }
}
