//! A launch of any kind, checked rule by rule.

use super::arg::Value;
use super::args::{Pack, write_value};
use super::grid::Grid;
use super::parameter::{Class, Parameter};
use super::plan::Plan;
use crate::error::{Error, Result, error};
use crate::memory::KernargLayout;
use crate::packet::DispatchPacket;
use crate::queue::QueueHandle;

/// A launch that has passed all rules.
pub(crate) struct Checked<'a> {
    plan: &'a Plan,
    grid: &'a Grid,
    args: &'a dyn Pack,
    packet: DispatchPacket,
    pub(crate) segment: KernargLayout,
    /// See [`Value::is_opaque`].
    pub(crate) is_opaque: bool,
}

impl<'a> Checked<'a> {
    pub(crate) fn new(plan: &'a Plan, grid: &'a Grid, args: &'a dyn Pack) -> Result<Self> {
        let check = || {
            let mut is_opaque = false;
            let (end, local_bytes) =
                plan.lay_out(args, |value, _| is_opaque |= value.is_opaque())?;
            let (lds, scratch) = plan.segment_sizes(grid, local_bytes)?;
            let bytes = KernargLayout::new(end as u64, 1).bytes.max(plan.segment.bytes);
            let segment = KernargLayout { bytes, ..plan.segment };
            Ok(Self {
                plan,
                grid,
                args,
                packet: plan.packet(grid, lds, scratch, 0),
                segment,
                is_opaque,
            })
        };
        check().map_err(|cause| plan.refusal(cause))
    }

    /// The offset of each argument in the segment, or `None` for a local pointer.
    pub(crate) fn offsets(&self) -> Vec<Option<usize>> {
        let mut offsets = Vec::new();
        let _already_checked = self.plan.lay_out(self.args, |value, offset| {
            offsets.push((!matches!(value, Value::Local(_))).then_some(offset));
        });
        offsets
    }

    /// Fills the segment at `address` for a launch on `queue`, and returns the packet that uses it.
    ///
    /// # Safety
    /// `self.segment` at `address` is the caller's to write.
    pub(crate) unsafe fn write(&self, address: u64, queue: Option<&QueueHandle>) -> DispatchPacket {
        let Self { plan, grid, args, .. } = *self;
        // SAFETY: the caller vouches for the segment, whose size `new` took from the same layout.
        unsafe {
            let segment = self.segment.clear(address);
            let _already_checked =
                plan.lay_out(args, |value, offset| write_value(value, segment.add(offset)));
            plan.hidden.write(grid, queue, segment);
        }
        DispatchPacket { kernarg_address: address, ..self.packet }
    }
}

impl Plan {
    /// The offset of the parameter at `index`, if `value` fits it and affects no other bytes.
    #[inline(always)]
    pub(crate) fn offset_for(&self, index: usize, value: Value<'_>) -> Option<usize> {
        let parameter = self.parameters.as_ref()?.get(index)?;
        let is_alone = value.class().fits(parameter.class) && !matches!(value, Value::Local(_));
        is_alone.then_some(parameter.offset)
    }

    /// Fails unless the arguments fit the parameters.
    pub(crate) fn check_arguments(&self, args: &dyn Pack) -> Result<()> {
        self.lay_out(args, |_, _| {}).map(drop)
    }

    /// Calls `place` with each value and its offset; a local pointer's value is then its offset in
    /// LDS. Returns where the arguments end, and the LDS that local pointers add to the fixed part.
    fn lay_out(
        &self,
        args: &dyn Pack,
        mut place: impl FnMut(Value<'_>, usize),
    ) -> Result<(usize, u64)> {
        let (mut end, mut lds_end) = (0, u64::from(self.fixed_lds));
        let (mut count, mut first_mismatch, mut is_packed) = (0, None, false);
        args.visit(self, &mut |mut value| {
            count += 1;
            is_packed |= matches!(value, Value::Untyped(_));
            let parameter = match &self.parameters {
                None => Parameter::assumed(value, end),
                Some(parameters) if count <= parameters.len() => parameters[count - 1],
                Some(_) => return Ok(()),
            };
            if let (Class::LOCAL, Value::Untyped(&[a, b, c, d])) = (parameter.class, value) {
                value = Value::Local(u32::from_le_bytes([a, b, c, d]));
            }
            if !value.class().fits(parameter.class) {
                first_mismatch
                    .get_or_insert_with(|| self.mismatch(count - 1, parameter.class, value));
                return Ok(());
            }
            if let Value::Local(bytes) = value {
                let start = lds_end.next_multiple_of(parameter.local_align.unwrap_or(16).into());
                (value, lds_end) = (Value::Local(start as u32), start + u64::from(bytes));
            }
            place(value, parameter.offset);
            end = end.max(parameter.end());
            Ok(())
        })?;
        // A wrong count explains more than the mismatches that follow from it.
        self.check_count(count)?;
        first_mismatch.map_or(Ok(()), Err)?;
        // One packed struct may serve several kernels, of which each reads only its start.
        let stated = self.metadata.kernarg_size as usize;
        if !is_packed && stated != 0 && end > stated.next_multiple_of(8) {
            return Err(error!(
                Arguments,
                "its descriptor allows {stated} bytes of arguments, but got {end}"
            ));
        }
        Ok((end, lds_end - u64::from(self.fixed_lds)))
    }

    pub(super) fn check_count(&self, given: usize) -> Result<()> {
        let count = self.parameters.as_ref().map_or(given, Vec::len);
        if count == given {
            return Ok(());
        }
        let plural = if count == 1 { "" } else { "s" };
        Err(self.with_signature(error!(
            Arguments,
            "it takes {count} argument{plural}, but got {given}"
        )))
    }

    #[cold]
    fn mismatch(&self, index: usize, wanted: Class, value: Value<'_>) -> Error {
        let name = self.metadata.explicit_args().nth(index).and_then(|arg| arg.name.as_ref());
        let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
        let given = match value {
            Value::Pointer { used: Some(_), .. } => "a buffer".into(),
            Value::Pointer { .. } => "a pointer".into(),
            _ => value.class().to_string(),
        };
        self.with_signature(error!(
            Arguments,
            "argument {index}{name} must be {wanted}, but is {given}"
        ))
    }

    fn with_signature(&self, cause: Error) -> Error {
        cause.with_fix(format_args!("pass those of {}", self.metadata.signature()))
    }
}
