//! A queue's CU mask.

use hsa_sys::*;

use super::QueueHandle;
use crate::error::{Result, Status, call, error};
use crate::runtime::{Gpu, health};

impl QueueHandle {
    /// Runs later kernels only on these compute units, numbered as the bits of a CU mask.
    ///
    /// From gfx10 to gfx12.0, units `2n` and `2n + 1` can only be chosen together. On a GPU of
    /// several [`dies`](crate::Properties::dies), each die needs one.
    #[doc(alias = "hsa_amd_queue_cu_set_mask")]
    pub fn set_compute_units(&self, units: impl IntoIterator<Item = u32>) -> Result<()> {
        let mask = mask_of(self.gpu(), units)?;
        let (api, bits) = (self.gpu().api(), mask.len() as u32 * 32);
        let mut chosen = self.lock_settings()?;
        // SAFETY: the queue is live, and the mask has that many bits.
        let result =
            unsafe { call!(api, hsa_amd_queue_cu_set_mask(self.as_raw(), bits, mask.as_ptr())) };
        let result = match result {
            Ok(()) => Ok(()),
            // The rest of the mask has taken effect.
            Err(cause) if cause.status() == Some(Status(HSA_STATUS_CU_MASK_REDUCED)) => {
                Err(cause.with_fix("HSA_CU_MASK forbids some of these compute units"))
            }
            Err(cause) => return Err(cause),
        };
        *chosen = Some(mask);
        result
    }

    /// The compute units that its kernels run on.
    #[doc(alias = "hsa_amd_queue_cu_get_mask")]
    pub fn compute_units(&self) -> Result<Vec<u32>> {
        health::check_fork()?;
        let (api, count) = (self.gpu().api(), self.gpu().properties().compute_units);
        let mut mask = vec![0u32; count.div_ceil(32) as usize];
        let (bits, chosen) = (mask.len() as u32 * 32, self.0.mask.lock());
        // SAFETY: the queue is live, and the mask has room for that many bits.
        unsafe { call!(api, hsa_amd_queue_cu_get_mask(self.as_raw(), bits, mask.as_mut_ptr())) }?;
        // ROCr 7 goes on reporting the mask that the queue began with.
        let is_chosen = |unit| chosen.as_ref().is_none_or(|chosen| has(chosen, unit));
        Ok((0..count).filter(|&unit| has(&mask, unit) && is_chosen(unit)).collect())
    }
}

fn has(mask: &[u32], unit: u32) -> bool {
    mask[unit as usize / 32] >> (unit % 32) & 1 != 0
}

fn mask_of(gpu: Gpu, units: impl IntoIterator<Item = u32>) -> Result<Vec<u32>> {
    let count = gpu.properties().compute_units;
    let mut mask = vec![0u32; count.div_ceil(32) as usize];
    for unit in units {
        if unit >= count {
            return Err(error!(InvalidInput, "{gpu} has no compute unit {unit}")
                .with_fix(format_args!("its {count} units are numbered from 0")));
        }
        mask[unit as usize / 32] |= 1 << (unit % 32);
    }
    if mask.iter().all(|&word| word == 0) {
        return Err(error!(InvalidInput, "a queue without compute units would never finish"));
    }
    // The groups of a launch are dealt to all dies in turn, whatever the mask.
    let dies = gpu.properties().dies;
    let is_bare = |&die: &u32| !(die..count).step_by(dies as usize).any(|unit| has(&mask, unit));
    if let Some(die) = (0..dies).find(is_bare) {
        return Err(error!(
            InvalidInput,
            "the mask leaves die {die} of {gpu} without a compute unit"
        )
        .with_fix(format_args!("unit n is on die n % {dies}, so choose {dies} in a row")));
    }
    // Newer runtimes refuse half of a pair without a reason, and older ones pass it on.
    let alone = (0..count).find(|&unit| has(&mask, unit) && !has(&mask, unit ^ 1));
    match alone.filter(|_| gpu.family().pairs_compute_units()) {
        Some(unit) => Err(error!(InvalidInput, "the compute units of {gpu} work in pairs")
            .with_fix(format_args!("choose unit {} along with unit {unit}", unit ^ 1))),
        None => Ok(mask),
    }
}
