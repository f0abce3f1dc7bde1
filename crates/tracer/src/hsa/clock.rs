//! Converts the runtime's timestamps to the trace's clock.
//!
//! They are the same clock on the runtimes that we know, but HSA does not promise it, and a time
//! namespace shifts only ours.

use std::sync::OnceLock;

use hsa_sys::{HSA_SYSTEM_INFO_TIMESTAMP, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY};

use super::real;
use crate::record::now;

const NANOSECONDS: u64 = 1_000_000_000;

static CLOCK: OnceLock<Clock> = OnceLock::new();

struct Clock {
    ticks_per_second: u64,
    /// Added with wrapping.
    offset: u64,
}

impl Clock {
    fn convert(&self, ticks: u64) -> u64 {
        let nanoseconds = match self.ticks_per_second {
            0 | NANOSECONDS => ticks,
            rate => (u128::from(ticks) * u128::from(NANOSECONDS) / u128::from(rate)) as u64,
        };
        nanoseconds.wrapping_add(self.offset)
    }
}

/// # Safety
/// [`real`] is ready.
pub(super) unsafe fn calibrate() {
    let ask = |attribute| {
        let mut value = 0u64;
        // SAFETY: both attributes are 64-bit numbers.
        unsafe { real::hsa_system_get_info(attribute, (&raw mut value).cast()) };
        value
    };
    CLOCK.get_or_init(|| {
        let mut clock =
            Clock { ticks_per_second: ask(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY), offset: 0 };
        let samples = (0..8).map(|_| (now(), clock.convert(ask(HSA_SYSTEM_INFO_TIMESTAMP)), now()));
        let tightest = samples.min_by_key(|(before, _, after)| after - before);
        // A reading between our two shows no difference, and a guess would only add error.
        if let Some((before, theirs, after)) = tightest
            && !(before..=after).contains(&theirs)
        {
            clock.offset = before.midpoint(after).wrapping_sub(theirs);
        }
        clock
    });
}

/// The time on the trace's clock for a timestamp of the runtime's.
pub(crate) fn convert(ticks: u64) -> u64 {
    CLOCK.get().map_or(ticks, |clock| clock.convert(ticks))
}
