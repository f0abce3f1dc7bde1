//! The GPU's clock. It differs from the system's in rate and origin, so mixing them up shows.

use crate::driver::abi;

pub(crate) const GPU_HZ: u64 = 100_000_000;
/// The compute units count cycles at this rate, however fast the interpreter runs.
pub(crate) const SHADER_MHZ: u64 = 1700;
const SYSTEM_HZ: u64 = 1_000_000_000;
const GPU_ORIGIN: u64 = 1 << 52;

fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * SYSTEM_HZ + time.tv_nsec as u64
}

fn ticks_at(nanoseconds: u64) -> u64 {
    GPU_ORIGIN + nanoseconds / (SYSTEM_HZ / GPU_HZ)
}

pub(super) fn ticks() -> u64 {
    ticks_at(nanoseconds(libc::CLOCK_BOOTTIME))
}

pub(super) fn shader_cycles() -> u64 {
    (u128::from(nanoseconds(libc::CLOCK_BOOTTIME)) * u128::from(SHADER_MHZ) / 1000) as u64
}

/// All clocks from one reading, so that being preempted cannot skew the runtime's calibration.
pub(crate) fn counters() -> abi::Clocks {
    let now = nanoseconds(libc::CLOCK_BOOTTIME);
    let cpu = nanoseconds(libc::CLOCK_MONOTONIC_RAW);
    abi::Clocks { gpu: ticks_at(now), cpu, system: now, system_hz: SYSTEM_HZ }
}
