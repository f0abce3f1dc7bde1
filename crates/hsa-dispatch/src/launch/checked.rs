//! Every launch rule, one by one, with the explanation of each refusal.

use code_object::{Arg, ArgKind, Hidden};
use hsa_sys::amd_queue_t;

use super::arg::Value;
use super::args::{Pack, write_value};
use super::grid::{Grid, PARTIAL_GROUPS};
use super::plan::{Plan, Segment};
use crate::error::{Error, Result, error};
use crate::raw::{DispatchPacket, QueueHandle};

const AXES: [char; 3] = ['x', 'y', 'z'];

/// A launch that has passed all rules.
pub(crate) struct Checked<'a> {
    plan: &'a Plan,
    grid: &'a Grid,
    args: &'a dyn Pack,
    lds: u32,
    scratch: u32,
    pub(crate) segment: Segment,
    /// See [`Value::is_opaque`].
    pub(crate) is_opaque: bool,
}

impl<'a> Checked<'a> {
    pub(crate) fn new(plan: &'a Plan, grid: &'a Grid, args: &'a dyn Pack) -> Result<Self> {
        let check = || {
            check_grid(plan, grid)?;
            let mut is_opaque = false;
            let end = lay_out(plan, args, |value, _| is_opaque |= value.is_opaque())?;
            let segment = Segment {
                bytes: Segment::new(end.kernargs, 1).bytes.max(plan.segment.bytes),
                ..plan.segment
            };
            let (lds, scratch) = (check_lds(plan, grid, end.lds)?, check_scratch(plan, grid)?);
            Ok(Self { plan, grid, args, lds, scratch, segment, is_opaque })
        };
        check().map_err(|cause| plan.refusal(cause))
    }

    /// Fills the segment at `address` for a launch on `queue`, and returns the packet that uses it.
    ///
    /// # Safety
    /// `self.segment` at `address` is the caller's to write.
    pub(crate) unsafe fn write(&self, address: u64, queue: Option<&QueueHandle>) -> DispatchPacket {
        let Self { plan, grid, .. } = *self;
        // SAFETY: the caller vouches for the segment. The arguments were laid out the same way to
        // find its size, and the parser has checked the hidden ones' offsets and sizes.
        unsafe {
            let segment = self.segment.clear(address);
            let _already_checked = lay_out(plan, self.args, |value, offset| {
                write_value(value, segment.add(offset as usize))
            });
            for (kind, offset, service) in &plan.hidden {
                let (value, bytes) = hidden_value(kind, grid, queue)
                    .unwrap_or((*service, if *service == 0 { 0 } else { 8 }));
                segment
                    .add(*offset as usize)
                    .copy_from_nonoverlapping(value.to_le_bytes().as_ptr(), bytes);
            }
        }
        plan.packet(grid, self.lds, self.scratch, address)
    }
}

impl Plan {
    /// Fails if no arguments could make a launch with `grid` valid.
    pub(crate) fn check_geometry(&self, grid: &Grid) -> Result<()> {
        let check = || {
            check_grid(self, grid)
                .and(check_lds(self, grid, self.fixed_lds.into()))
                .and(check_scratch(self, grid))
        };
        check().map(drop).map_err(|cause| self.refusal(cause))
    }

    /// The offset of the parameter at `index`, if `value` fits it and affects no other bytes.
    #[inline(always)]
    pub(crate) fn offset_for(&self, index: usize, value: Value<'_>) -> Option<usize> {
        let parameter = self.parameters.as_ref()?.get(index)?;
        let is_alone = !matches!(fit(parameter, value)?, Value::Local(_));
        is_alone.then_some(parameter.offset as usize)
    }

    #[cold]
    pub(crate) fn refusal(&self, cause: Error) -> Error {
        cause.during(format_args!("cannot launch {}", self.metadata.name))
    }
}

/// The value and size of a hidden argument that depends on the launch.
fn hidden_value(kind: &Hidden, grid: &Grid, queue: Option<&QueueHandle>) -> Option<(u64, usize)> {
    let (shape, counts) = (&grid.shape, &grid.shape.counts);
    let queue = queue.map(|queue| queue.as_raw().cast::<amd_queue_t>());
    Some(match *kind {
        Hidden::BlockCount(axis) => ((*counts.whole_groups.get(axis)?).into(), 4),
        Hidden::GroupSize(axis) => ((*counts.group.get(axis)?).into(), 2),
        Hidden::Remainder(axis) => ((*counts.remainder.get(axis)?).into(), 2),
        Hidden::GlobalOffset(axis) => (*grid.offset.get(axis)?, 8),
        Hidden::GridDims => (shape.dimensions.into(), 2),
        Hidden::DynamicLdsSize => (grid.lds_bytes.into(), 4),
        Hidden::QueuePtr => (queue? as u64, 8),
        // SAFETY: kernels read these fields of any live queue, so they are part of the ABI.
        Hidden::PrivateBase => (unsafe { (*queue?).private_segment_aperture_base_hi }.into(), 4),
        // SAFETY: as above.
        Hidden::SharedBase => (unsafe { (*queue?).group_segment_aperture_base_hi }.into(), 4),
        _ => return None,
    })
}

/// Where the arguments end, in the kernarg segment and in LDS.
struct Ends {
    kernargs: u64,
    lds: u64,
}

/// Calls `place` with each value and its offset. A local pointer's value is then its LDS offset.
fn lay_out(plan: &Plan, args: &dyn Pack, mut place: impl FnMut(Value<'_>, u64)) -> Result<Ends> {
    let mut end = Ends { kernargs: 0, lds: plan.fixed_lds.into() };
    let (mut count, mut first_mismatch) = (0, Ok(()));
    let mut is_packed = false;
    args.visit(plan, &mut |value| {
        let index = count;
        count += 1;
        is_packed |= matches!(value, Value::Untyped(_));
        let (size, natural_align) = size_and_align(value);
        let (offset, value, lds_align) =
            match plan.parameters.as_ref().map(|parameters| parameters.get(index)) {
                None => (end.kernargs.next_multiple_of(natural_align), value, None),
                Some(None) => return Ok(()),
                Some(Some(parameter)) => match fit(parameter, value) {
                    Some(value) => (parameter.offset.into(), value, parameter.pointee_align),
                    None => {
                        // A wrong count explains more, so this waits until all are counted.
                        first_mismatch = first_mismatch
                            .clone()
                            .and_then(|()| Err(mismatch(plan, index, parameter, value)));
                        return Ok(());
                    }
                },
            };
        end.kernargs = end.kernargs.max(offset + size);
        if let Value::Local(bytes) = value {
            let start = end.lds.next_multiple_of(lds_align.unwrap_or(16).max(1).into());
            end.lds = start + u64::from(bytes);
            place(Value::Local(start as u32), offset);
        } else {
            place(value, offset);
        }
        Ok(())
    })?;
    plan.check_count(count).and(first_mismatch)?;
    let stated = u64::from(plan.metadata.kernarg_size);
    // One packed struct may serve several kernels, of which each reads only its start.
    if plan.parameters.is_none()
        && !is_packed
        && stated != 0
        && end.kernargs > stated.next_multiple_of(8)
    {
        return Err(error!(
            Arguments,
            "its descriptor allows {stated} bytes of arguments, but got {}", end.kernargs
        ));
    }
    Ok(end)
}

#[inline]
fn size_and_align(value: Value<'_>) -> (u64, u64) {
    match value {
        Value::Bytes { bytes, align, .. } => (bytes.len() as u64, align as u64),
        Value::Untyped(bytes) => (bytes.len() as u64, 1),
        Value::Pointer { .. } => (8, 8),
        Value::Local(_) => (4, 4),
    }
}

/// The value as `parameter` takes it, if its kind and size fit.
#[inline]
fn fit<'a>(parameter: &Arg, value: Value<'a>) -> Option<Value<'a>> {
    use ArgKind::*;
    let value = match (&parameter.kind, value) {
        (DynamicSharedPointer, Value::Untyped(bytes)) => Value::Local(u32::from_le_bytes(bytes.try_into().ok()?)),
        (_, Value::Untyped(_))
        | (ByValue | Unknown(_), Value::Bytes { .. })
        | (DynamicSharedPointer, Value::Local(_))
        // Images, samplers, pipes and queues are addresses of descriptors that the caller built.
        | (GlobalBuffer | Image | Sampler | Pipe | Queue | Unknown(_), Value::Pointer { .. }) => value,
        _ => return None,
    };
    (size_and_align(value).0 == u64::from(parameter.size)).then_some(value)
}

#[cold]
fn mismatch(plan: &Plan, index: usize, parameter: &Arg, value: Value<'_>) -> Error {
    let wanted = match &parameter.kind {
        ArgKind::ByValue => format!("a value of {} bytes", parameter.size),
        ArgKind::GlobalBuffer if parameter.size == 8 => "a buffer or a pointer".into(),
        ArgKind::DynamicSharedPointer => "a size of local memory".into(),
        other => format!("{other} of {} bytes", parameter.size),
    };
    let given = match value {
        Value::Bytes { bytes, .. } | Value::Untyped(bytes) => {
            format!("a value of {} bytes", bytes.len())
        }
        Value::Pointer { used: Some(_), .. } => "a buffer".into(),
        Value::Pointer { .. } => "a pointer".into(),
        Value::Local(_) => "a size of local memory".into(),
    };
    let name = parameter.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    error!(Arguments, "argument {index}{name} must be {wanted}, but is {given}")
        .with_fix(format_args!("pass those of {}", plan.metadata.signature()))
}

fn check_grid(plan: &Plan, grid: &Grid) -> Result<()> {
    let (metadata, shape) = (&plan.metadata, &grid.shape);
    let group = grid.group.ok_or_else(|| {
        error!(Grid, "the grid has no group size").with_fix("set one, such as 256")
    })?;
    let items = grid.item_counts();
    if group.contains(&0) || items.contains(&0) {
        return Err(error!(Grid, "a grid of {items:?} work-items in groups of {group:?} is empty")
            .with_fix("make every size at least 1, and skip the launch if there is no work"));
    }
    let flat_group = group.into_iter().fold(1, u64::saturating_mul);
    let limit =
        metadata.max_group_size.unwrap_or(u32::MAX).min(plan.gpu.properties().max_group_size);
    if flat_group > limit.into() {
        let (whose, remedy) = match limit < plan.gpu.properties().max_group_size {
            true => ("the kernel's", ", or compile it with a larger bound (__launch_bounds__)"),
            false => ("the GPU's", ""),
        };
        return Err(error!(
            Grid,
            "a group of {group:?} has {flat_group} work-items, above {whose} limit of {limit}"
        )
        .with_fix(format_args!("use smaller groups{remedy}")));
    }
    if let Some(axis) = items.iter().position(|&items| items > u32::MAX.into()) {
        return Err(error!(
            Grid,
            "{} work-items in {} exceed the packet's limit of {}",
            items[axis],
            AXES[axis],
            u32::MAX
        )
        .with_fix("use more dimensions, or let each work-item loop"));
    }
    let launched = shape.counts.group.map(u32::from);
    let (registers, most) = plan.registers;
    if launched.iter().product::<u32>() > most {
        return Err(error!(Grid, "a group of {launched:?} with {registers} vector registers for each work-item does not fit in a compute unit")
            .with_fix(format_args!("use groups of at most {most} work-items")));
    }
    if let Some(required) = metadata.required_group_size.filter(|&required| required != launched) {
        return Err(error!(Grid, "it requires groups of {required:?}, not {launched:?}")
            .with_fix("use that group size, and a grid of at least one whole group"));
    }
    if metadata.uniform_groups && shape.traits & PARTIAL_GROUPS != 0 {
        let rounded: [u64; 3] =
            std::array::from_fn(|axis| items[axis].next_multiple_of(launched[axis].into()));
        return Err(error!(
            Grid,
            "it needs whole groups, and {items:?} work-items are no multiple of {launched:?}"
        )
        .with_fix(format_args!("round the grid up to {rounded:?}")));
    }
    match (0..3)
        .find(|&axis| grid.offset[axis] != 0 && !metadata.declares(&Hidden::GlobalOffset(axis)))
    {
        Some(axis) => {
            Err(error!(Grid, "it has no hidden argument for a global offset in {}", AXES[axis])
                .with_fix("pass the offset as an ordinary argument"))
        }
        None => Ok(()),
    }
}

/// The packet's group segment size, given the end of the fixed part and the local pointers.
fn check_lds(plan: &Plan, grid: &Grid, static_end: u64) -> Result<u32> {
    let (total, limit) = (static_end + u64::from(grid.lds_bytes), plan.gpu.properties().lds_bytes);
    u32::try_from(total).ok().filter(|&total| total <= limit).ok_or_else(|| {
        let (fixed, dynamic) = (plan.fixed_lds, total - u64::from(plan.fixed_lds));
        error!(Grid, "a group needs {total} bytes of LDS ({fixed} fixed, {dynamic} dynamic), but {} has {limit}", plan.gpu)
            .with_fix("ask for less")
    })
}

/// The packet's private segment size.
fn check_scratch(plan: &Plan, grid: &Grid) -> Result<u32> {
    let fixed = plan.metadata.private_segment_size;
    let (bytes, limit) =
        (grid.stack_bytes.map_or(plan.scratch, |stack| stack.max(fixed)), plan.max_scratch());
    if bytes > limit {
        return Err(error!(
            Grid,
            "a work-item needs {bytes} bytes of scratch, above the limit of {limit}"
        )
        .with_fix("ask for a smaller stack"));
    }
    Ok(bytes)
}
