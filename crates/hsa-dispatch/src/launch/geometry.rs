//! Whether a grid fits a kernel and its GPU, and why not.

use code_object::{Hidden, Kernel};

use super::grid::{Grid, OFFSET_IN_X, PARTIAL_GROUPS, UNUSUAL};
use super::plan::Plan;
use crate::error::{Error, Result, error};
use crate::runtime::Properties;

const AXES: [char; 3] = ['x', 'y', 'z'];

/// What a kernel allows of a grid, in the form that is quickest to compare.
#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    max_group: u32,
    /// The same if a group may have any shape, and otherwise 0. Most grids then need one comparison.
    max_free_group: u32,
    required_group: u64,
    refused_traits: u16,
    /// The LDS that is left for the grid's dynamic part. It can be negative.
    lds_room: i64,
}

pub(super) enum Rule {
    GroupSize,
    RequiredGroup,
    Traits,
    Lds,
}

impl Limits {
    pub(super) fn new(kernel: &Kernel, gpu: &Properties, static_lds: u64) -> Self {
        let narrow = |size: u32| u16::try_from(size).unwrap_or(u16::MAX);
        let required = kernel.required_group_size.map(|[x, y, z]| [x, y, z, 0].map(narrow));
        let undeclared = (0..3).filter(|&axis| !kernel.declares(&Hidden::GlobalOffset(axis)));
        let partial = if kernel.uniform_groups { PARTIAL_GROUPS } else { 0 };
        let max_group = kernel.max_group_size.unwrap_or(u32::MAX).min(gpu.max_group_size);
        Self {
            max_group,
            max_free_group: if required.is_some() { 0 } else { max_group },
            required_group: required.map_or(0, bytemuck::cast),
            refused_traits: undeclared.fold(partial, |traits, axis| traits | OFFSET_IN_X << axis),
            lds_room: i64::from(gpu.lds_bytes) - static_lds as i64,
        }
    }

    /// Tighter limits, within which a grid needs none of the rest of [`Plan::segment_sizes`].
    pub(super) fn routine(self, max_group_by_registers: u32) -> Self {
        let [max_group, max_free_group] =
            [self.max_group, self.max_free_group].map(|most| most.min(max_group_by_registers));
        Self { max_group, max_free_group, refused_traits: self.refused_traits | UNUSUAL, ..self }
    }

    #[inline(always)]
    pub(super) fn broken_by(&self, grid: &Grid) -> Option<Rule> {
        let shape = &grid.shape;
        if shape.flat_group > self.max_free_group {
            if shape.flat_group > self.max_group {
                return Some(Rule::GroupSize);
            } else if bytemuck::cast::<_, u64>(shape.group) != self.required_group {
                return Some(Rule::RequiredGroup);
            }
        }
        if shape.traits & self.refused_traits != 0 {
            Some(Rule::Traits)
        } else {
            (i64::from(grid.lds_bytes) > self.lds_room).then_some(Rule::Lds)
        }
    }
}

impl Plan {
    /// Fails if no arguments could make a launch with `grid` valid.
    pub(crate) fn check_geometry(&self, grid: &Grid) -> Result<()> {
        self.segment_sizes(grid, 0).map(drop).map_err(|cause| self.refusal(cause))
    }

    /// Checks `grid`, and returns the packet's LDS and scratch. Local pointers take `local_bytes`.
    pub(super) fn segment_sizes(&self, grid: &Grid, local_bytes: u64) -> Result<(u32, u32)> {
        let limits = Limits { lds_room: self.limits.lds_room - local_bytes as i64, ..self.limits };
        let lds = u64::from(self.fixed_lds) + local_bytes + u64::from(grid.lds_bytes);
        if let Some(rule) = limits.broken_by(grid) {
            return Err(self.explain(rule, grid, lds));
        }
        let ((registers, most), group) = (self.registers, grid.shape.counts.group.map(u32::from));
        if group.iter().product::<u32>() > most {
            let need = format!("a group of {group:?} with {registers} vector registers");
            return Err(error!(Grid, "{need} for each work-item does not fit in a compute unit")
                .with_fix(format_args!("use groups of at most {most} work-items")));
        }
        Ok((lds as u32, self.scratch_for(grid.stack_bytes)?))
    }

    pub(super) fn scratch_for(&self, stack: Option<u32>) -> Result<u32> {
        let bytes =
            stack.map_or(self.scratch, |stack| stack.max(self.metadata.private_segment_size));
        let limit = self.gpu.family().max_wave_scratch() / self.metadata.wavefront_size;
        if bytes > limit {
            let need = format!("a work-item needs {bytes} bytes of scratch");
            return Err(error!(Grid, "{need}, above the limit of {limit}")
                .with_fix("ask for a smaller stack"));
        }
        Ok(bytes)
    }

    #[cold]
    fn explain(&self, rule: Rule, grid: &Grid, lds: u64) -> Error {
        let Some(group) = grid.group else {
            return error!(Grid, "the grid has no group size").with_fix("set one, such as 256");
        };
        let (items, launched) = (grid.item_counts(), grid.shape.counts.group);
        let (gpu, limit) = (self.gpu.properties(), self.limits.max_group);
        let flat = group.into_iter().fold(1, u64::saturating_mul);
        let refused = grid.shape.traits & self.limits.refused_traits;
        let (cause, fix): (_, &str) = match rule {
            Rule::GroupSize if flat == 0 || items.contains(&0) => (
                format!("a grid of {items:?} work-items in groups of {group:?} is empty"),
                "make every size at least 1, and skip the launch if there is no work",
            ),
            Rule::GroupSize if flat > limit.into() => {
                let (whose, fix) = match limit < gpu.max_group_size {
                    true => (
                        "kernel",
                        "use smaller groups, or compile it with a larger bound (__launch_bounds__)",
                    ),
                    false => ("GPU", "use smaller groups"),
                };
                let size = format!("a group of {group:?} has {flat} work-items");
                (format!("{size}, above the {whose}'s limit of {limit}"), fix)
            }
            Rule::GroupSize => {
                let (most, axis) = items.into_iter().zip(AXES).max().unwrap_or_default();
                let cause = format!(
                    "{most} work-items in {axis} exceed the packet's limit of {}",
                    u32::MAX
                );
                (cause, "use more dimensions, or let each work-item loop")
            }
            Rule::RequiredGroup => {
                let required = self.metadata.required_group_size.unwrap_or_default();
                let cause = format!("it requires groups of {required:?}, not {launched:?}");
                (cause, "use that group size, and a grid of at least one whole group")
            }
            Rule::Traits if refused & PARTIAL_GROUPS != 0 => {
                let rounded =
                    [0, 1, 2].map(|axis| items[axis].next_multiple_of(launched[axis].into()));
                let cause = format!(
                    "it needs whole groups, and {items:?} work-items are no multiple of {launched:?}"
                );
                (cause, &format!("round the grid up to {rounded:?}"))
            }
            Rule::Traits => {
                let axis = AXES[(refused / OFFSET_IN_X).trailing_zeros() as usize];
                let cause = format!("it has no hidden argument for a global offset in {axis}");
                (cause, "pass the offset as an ordinary argument")
            }
            Rule::Lds => {
                let (fixed, limit) = (u64::from(self.fixed_lds), gpu.lds_bytes);
                let need = format!("{lds} bytes of LDS ({fixed} fixed, {} dynamic)", lds - fixed);
                (format!("a group needs {need}, but {} has {limit}", self.gpu), "ask for less")
            }
        };
        error!(Grid, "{cause}").with_fix(fix)
    }
}
