//! Interrupts and timestamps.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hsa_dispatch::Timing;
use hsa_dispatch::raw::{BarrierPacket, Packet, sys};

use super::{HOLDS, Rig, Verdict, one_item};

/// Far longer than the runtime spins before it sleeps.
const TIME_TO_FALL_ASLEEP: Duration = Duration::from_millis(100);
/// Between two timed kernels. A clock with the wrong rate drifts visibly in this time.
const PAUSE: Duration = Duration::from_millis(300);
const CLOCK_TOLERANCE_NS: u64 = 50_000_000;

/// Asks the runtime itself to sleep. The library's waits also poll, which would hide the defect.
pub(super) fn interrupts(rig: &Rig) -> Result<Verdict> {
    let runtime = rig.gpu.runtime();
    let (gate, done) = (runtime.signal(1)?, runtime.signal(1)?);
    let mut queue = rig.gpu.queue()?;
    // SAFETY: the packet names only signals that outlive the queue.
    unsafe { queue.submit(Packet::from(BarrierPacket::all([&gate])).with_completion(&done)) }?;

    let limit = rig.timeout.saturating_add(TIME_TO_FALL_ASLEEP);
    let start = Instant::now();
    let value = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(TIME_TO_FALL_ASLEEP);
            gate.store(0)
        });
        // SAFETY: the attribute is a `uint64_t`, and the signal is live.
        unsafe {
            let mut ticks_per_second = 0u64;
            let frequency = sys::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY;
            (runtime.api().hsa_system_get_info)(frequency, (&raw mut ticks_per_second).cast());
            let ticks = (limit.as_secs_f64() * ticks_per_second as f64) as u64;
            let (equals, asleep) = (sys::HSA_SIGNAL_CONDITION_EQ, sys::HSA_WAIT_STATE_BLOCKED);
            (runtime.api().hsa_signal_wait_scacquire)(done.as_raw(), equals, 0, ticks, asleep)
        }
    });
    ensure!(value == 0, "the packet did not complete in {:?}", rig.timeout);
    ensure!(start.elapsed() < rig.timeout, "the packet completed, but no interrupt ended the wait");
    HOLDS
}

pub(super) fn timestamps(rig: &Rig) -> Result<Verdict> {
    let (runtime, kernel) = (rig.gpu.runtime(), rig.kernel("churn")?);
    let mut out = rig.gpu.alloc_host::<u32>(1)?;
    let mut stream = rig.stream()?;
    let mut timed_launch = || {
        let before = runtime.now_ns()?;
        // SAFETY: the kernel writes one element.
        let event = unsafe { stream.launch_recorded(&kernel, one_item(), (&mut out, 10_000u32)) }?;
        let barrier = stream.record()?;
        barrier.wait(rig.wait())?;
        let after = runtime.now_ns()?;
        let Timing { start_ns, end_ns, .. } = event.timing()?;
        ensure!(start_ns < end_ns, "a kernel started at {start_ns} ns, but ended at {end_ns} ns");
        // `elapsed_since` relies on the timestamps of barrier packets.
        let barrier_ns = barrier.timing()?.end_ns;
        ensure!(
            barrier_ns + CLOCK_TOLERANCE_NS >= end_ns && barrier_ns <= after + CLOCK_TOLERANCE_NS,
            "a barrier packet ended at {barrier_ns} ns, which is not between {end_ns} and {after}"
        );
        let error_ns = before.saturating_sub(start_ns).max(end_ns.saturating_sub(after));
        ensure!(
            error_ns <= CLOCK_TOLERANCE_NS,
            "a kernel ran from {start_ns} to {end_ns} ns, but the host waited from {before} to {after}"
        );
        Ok(error_ns)
    };
    let first = timed_launch()?;
    thread::sleep(PAUSE);
    Ok(Verdict::Holds(match first.max(timed_launch()?) {
        0 => String::new(),
        error_ns => format!("the clocks differ by at least {error_ns} ns"),
    }))
}
