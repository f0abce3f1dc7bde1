//! What launching one kernel takes, worked out once from its metadata.

use std::ops::Range;
use std::{array, ptr};

use super::arg::Value;
use super::args::Pack;
use super::geometry::Limits;
use super::grid::{Grid, UNUSUAL};
use super::hidden::HiddenArgs;
use super::parameter::{Kind, Parameter, Slot, signature};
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
    /// The hash of the parameters' classes.
    pub(super) signature: u64,
    pub(crate) segment: KernargLayout,
    pub(super) symbol: KernelSymbol,
    pub(super) fixed_lds: u32,
    /// The scratch of a work-item, unless the grid names a stack size.
    pub(super) scratch: u32,
    pub(super) limits: Limits,
    /// No grid is within them unless the kernel has routine launches.
    routine_limits: Limits,
    /// The vector registers of a work-item, and the largest group that has room for them.
    pub(super) registers: (u32, u32),
    /// The explicit parameters, if the metadata lists them.
    pub(super) parameters: Option<Vec<Parameter>>,
    /// Their offsets once more, where a tuple finds them without following a pointer.
    pub(super) offsets: [u32; LONGEST_TUPLE],
    /// The same, in the form in which a list walks them. Only for routine launches.
    pub(super) slots: Box<[Slot]>,
    /// Each parameter has 4 or 8 bytes, so that a list can be written without a call.
    pub(super) has_only_words: bool,
    /// A routine launch with a list of arguments can do without any call.
    pub(crate) is_lean: bool,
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
            signature: signature(&Vec::from_iter(explicit.iter().map(|it| Some(it.class)))),
            segment: KernargLayout::new(metadata.kernarg_size.into(), metadata.kernarg_align),
            symbol,
            fixed_lds: metadata.group_segment_size,
            scratch: metadata.private_segment_size.max(stack),
            limits,
            routine_limits: limits.routine(0),
            registers,
            offsets: array::from_fn(|index| explicit.get(index).map_or(0, |it| it.offset as u32)),
            slots: Box::default(),
            is_lean: false,
            has_only_words: explicit.iter().all(|it| matches!(it.class.1, 4 | 8)),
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
            && let Some(slots) = parameters.iter().map(Slot::of).collect()
        {
            (plan.slots, plan.routine_limits) = (slots, limits.routine(registers.1));
            plan.is_lean =
                plan.has_only_words && !plan.hidden.has_addresses && plan.segment.bytes <= 512;
        }
        Ok(plan)
    }

    /// Whether the launch passes every rule and needs nothing special, as long as [`Pack::write`]
    /// agrees. If not, it may still be valid.
    #[inline(always)]
    pub(crate) fn may_be_routine(&self, grid: &Grid, args: &(impl Pack + ?Sized)) -> bool {
        args.may_fit(self) && self.routine_limits.broken_by(grid).is_none()
    }

    /// Fills all but the explicit arguments of the segment at `address`, and returns the segment.
    ///
    /// # Safety
    /// The launch may be routine, and the segment is the caller's to write.
    #[inline(always)]
    pub(crate) unsafe fn write_hidden(
        &self,
        grid: &Grid,
        address: u64,
        queue: &QueueHandle,
    ) -> *mut u8 {
        if self.has_hidden_part {
            // SAFETY: the caller vouches for the segment.
            unsafe {
                let segment = self.segment.clear(address);
                self.hidden.write_routine(grid, segment);
                if self.hidden.has_addresses {
                    self.hidden.write_addresses(Some(queue), segment);
                }
            }
        }
        ptr::with_exposed_provenance_mut(address as usize)
    }

    /// [`Plan::write_hidden`] for a plan that is lean.
    ///
    /// # Safety
    /// As there, and the segment is in a kernarg ring.
    #[inline(always)]
    pub(crate) unsafe fn write_hidden_inline(&self, grid: &Grid, address: u64) -> *mut u8 {
        if self.has_hidden_part {
            // SAFETY: the caller vouches for the segment.
            unsafe { self.hidden.write_routine(grid, self.segment.clear_inline(address)) };
        }
        ptr::with_exposed_provenance_mut(address as usize)
    }

    /// Whether `values` have the classes of its parameters.
    #[inline]
    pub(super) fn takes<'a>(&self, values: impl Iterator<Item = Value<'a>>) -> bool {
        let classes = |parameters: &[Parameter]| {
            parameters.iter().map(|it| it.class).eq(values.map(Value::class))
        };
        self.parameters.as_deref().is_some_and(classes)
    }

    /// The packet of a routine launch.
    #[inline(always)]
    pub(crate) fn routine_packet(&self, grid: &Grid, kernargs: u64) -> DispatchPacket {
        self.packet(grid, self.fixed_lds + grid.lds_bytes, self.scratch, kernargs)
    }

    /// Whether a valid launch can go from one grid to the other by [`Plan::rewrite_grid`].
    #[inline]
    pub(crate) fn can_rewrite_grid(&self, old: &Grid, new: &Grid) -> bool {
        old.shape.traits & UNUSUAL == 0 && self.routine_limits.broken_by(new).is_none()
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
        self.routine_packet(grid, 0)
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
