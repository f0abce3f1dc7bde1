//! How much of a GPU resident kernels may hold.
//!
//! Their groups wait for each other, so all must be on the GPU at once. And a kernel that never gets
//! a compute unit holds up the runtime, which loads, fills and copies with kernels of its own.

use parking_lot::Mutex;

use crate::error::{Result, error};
use crate::launch::Kernel;
use crate::runtime::Gpu;

/// Together, resident kernels take at most this much of each compute unit, on average.
const MOST: f64 = 0.75;
/// A compute unit has barriers for this many groups.
const GROUPS_PER_UNIT: u32 = 16;

/// For each live kernel, the part of each of its units that it takes.
static TAKEN: Mutex<Vec<Part>> = Mutex::new(Vec::new());

#[derive(Clone, PartialEq)]
struct Part {
    gpu: Gpu,
    units: Vec<u32>,
    fraction: f64,
}

/// What a kernel has taken, until this is dropped.
pub(super) struct Share(Part);

/// How many groups of one kernel fit on some compute units that are otherwise empty.
///
/// It is more cautious than [`Kernel::occupancy`], as one group too many would hang the others.
pub(super) struct Fit {
    gpu: Gpu,
    units: Vec<u32>,
    groups: u32,
}

impl Fit {
    pub(super) fn new(kernel: &Kernel, group_size: u32, lds: u32, units: Vec<u32>) -> Self {
        let (gpu, metadata) = (kernel.gpu(), kernel.metadata());
        let (limits, lanes) = (gpu.properties(), metadata.wavefront_size);
        let [rsrc1, _] = kernel.symbol().descriptor.resources;
        // Where a group spreads over a pair of units, the pair is what has to hold it.
        let span = gpu.family().units_of_group(rsrc1);
        let by_vector_registers = match gpu.family().register_limit(rsrc1, lanes) {
            (_, u32::MAX) => group_size,
            (_, items) => items,
        };
        let by_scalar_registers = gpu.family().wave_limit(metadata.sgpr_count.unwrap_or(108));
        let waves = (span * limits.max_waves_per_compute_unit)
            .min(by_vector_registers / lanes)
            .min(by_scalar_registers);
        let lds = (metadata.group_segment_size + lds).max(1).next_multiple_of(1280);
        let together = (waves / group_size.div_ceil(lanes))
            .min(span * (limits.lds_bytes / lds).min(GROUPS_PER_UNIT))
            .max(1);
        // The dies get groups in turn, so the one with the fewest units is full first.
        let on_die = |die| units.iter().filter(|&unit| unit % limits.dies == die).count() as u32;
        let fewest = (0..limits.dies).map(on_die).min().unwrap_or(0);
        Self { gpu, groups: (fewest / span).max(1) * together * limits.dies, units }
    }

    /// The most groups that can start now.
    pub(super) fn most(&self) -> u32 {
        self.most_beside(&TAKEN.lock())
    }

    fn most_beside(&self, others: &[Part]) -> u32 {
        let taken_of = |unit| -> f64 {
            let sharers = others.iter().filter(|it| it.gpu == self.gpu && it.units.contains(unit));
            sharers.map(|part| part.fraction).sum()
        };
        let taken = self.units.iter().map(taken_of).fold(0.0, f64::max);
        // The small term makes up for rounding. A mask may be too narrow for anything but one group.
        let most = ((MOST - taken) * f64::from(self.groups) + 1e-6) as u32;
        most.max((taken == 0.0).into())
    }

    pub(super) fn take(self, groups: u32) -> Result<Share> {
        let mut taken = TAKEN.lock();
        let (most, Self { gpu, groups: all, .. }) = (self.most_beside(&taken), &self);
        if groups > most {
            let units = format!("{} compute units of {gpu} hold {all}", self.units.len());
            let rule = "resident kernels together leave a quarter to others";
            return Err(error!(Grid, "{groups} groups cannot stay resident: {units}, and {rule}")
                .with_fix(match most {
                    0 => "drop another resident kernel, or choose other compute units".into(),
                    _ => format!("ask for at most {most}, or for smaller groups"),
                }));
        }
        let fraction = f64::from(groups) / f64::from(*all);
        let part = Part { gpu: self.gpu, units: self.units, fraction };
        taken.push(part.clone());
        Ok(Share(part))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut taken = TAKEN.lock();
        taken.iter().position(|part| *part == self.0).map(|index| taken.swap_remove(index));
    }
}
