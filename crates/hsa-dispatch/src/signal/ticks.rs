//! From a GPU's own clock to the system's.

use super::Timing;
use crate::error::{Result, call};
use crate::runtime::{Gpu, health};

impl Gpu {
    /// The time between two readings of `wall_clock64()` by a kernel on this GPU, on the clock of
    /// events and of [`Runtime::now_ns`](crate::Runtime::now_ns).
    ///
    /// It is not for `clock64()`, which counts cycles at a rate that changes.
    #[doc(alias = "hsa_amd_profiling_convert_tick_to_system_domain")]
    #[doc(alias = "hipDeviceAttributeWallClockRate")]
    pub fn timing_of_ticks(self, start: u64, end: u64) -> Result<Timing> {
        health::check_fork()?;
        // The runtime compares the clocks anew for a late tick. With the end first, both ticks get
        // the same comparison.
        let (end_ns, start_ns) = (self.tick_to_ns(end)?, self.tick_to_ns(start)?);
        // The runtime's own estimate of the rate is coarse early in a process.
        let exact = self.properties().ticks_per_second.map(|rate| {
            let ns = u128::from(end.saturating_sub(start)) * 1_000_000_000 / u128::from(rate);
            start_ns.saturating_add(u64::try_from(ns).unwrap_or(u64::MAX))
        });
        Ok(Timing::new(start_ns, exact.unwrap_or(end_ns)))
    }

    fn tick_to_ns(self, tick: u64) -> Result<u64> {
        let (agent, mut converted) = (self.agent().as_raw(), 0);
        // SAFETY: the agent is a live GPU, and the runtime writes one number.
        unsafe {
            call!(
                self.api(),
                hsa_amd_profiling_convert_tick_to_system_domain(agent, tick, &mut converted)
            )
        }?;
        Ok(self.runtime().ticks_to_ns(converted))
    }
}
