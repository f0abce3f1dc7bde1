//! `demo`: dispatches the built-in kernels, checks them and prints the latency.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hsa_dispatch::{Grid, Module, Stream, StreamOptions, Wait};

use crate::built_in;
use crate::console::{remark, say};
use crate::device::DeviceOptions;

const VECTOR_LENGTH: u32 = 100_000;
/// Launches between two readings of the clock. They fit in the ring, so none waits for the GPU.
const BURST: u32 = 256;
const BURSTS: u32 = 41;
const ROUND_TRIPS: u32 = 501;
const WAIT: Wait =
    Wait::spin_then_block(Duration::from_micros(200)).timeout(Duration::from_secs(60));

pub(super) fn run(options: &DeviceOptions) -> Result<ExitCode> {
    let gpu = options.gpu()?;
    say!("device      {gpu}")?;
    say!("runtime     {}", gpu.runtime().path().display())?;

    let module = built_in::load(gpu)?;
    let mut stream = StreamOptions::new().wait(WAIT).create(gpu)?;
    built_in::check_vadd(&module, &mut stream, VECTOR_LENGTH)?;
    say!("vadd        ok: all {VECTOR_LENGTH} sums are right")?;

    let Latency { enqueue_ns, round_trip_ns, launches } = measure(&module, &mut stream)?;
    let label = if gpu.runtime().is_virtual() { ", virtual" } else { "" };
    say!("launches    ok: the GPU counted all {launches}")?;
    say!("enqueue     {enqueue_ns:.1} ns (median for a prepared launch{label})")?;
    say!("round trip  {:.1} µs (median from launch to completion{label})", round_trip_ns / 1e3)?;
    if gpu.runtime().is_virtual() {
        remark!("note: virtual figures are costs of the host, and say nothing about a real GPU");
    }
    if cfg!(debug_assertions) {
        remark!("note: this is a debug build, which is many times slower than a release build");
    }
    Ok(ExitCode::SUCCESS)
}

struct Latency {
    enqueue_ns: f64,
    round_trip_ns: f64,
    launches: u32,
}

/// Times a kernel that counts its own executions, so that the figures are of work that ran.
fn measure(module: &Module, stream: &mut Stream) -> Result<Latency> {
    let mut counter = module.gpu().zeroed::<u32>(1)?;
    let one_item = Grid::items(1).group_size(1);
    let mark = stream.prepare(&module.kernel("mark")?, one_item, (&mut counter, 0u32))?;

    let burst_ns = median_ns(BURSTS, || {
        let start = Instant::now();
        for _ in 0..BURST {
            // SAFETY: the kernel adds to the counter's one element, which the host does not hold.
            unsafe { stream.submit(&mark) }?;
        }
        let time = start.elapsed();
        stream.synchronize()?;
        Ok(time)
    })?;
    let round_trip_ns = median_ns(ROUND_TRIPS, || {
        let start = Instant::now();
        // SAFETY: as above.
        unsafe { stream.submit_recorded(&mark) }?.wait(WAIT)?;
        Ok(start.elapsed())
    })?;

    let (launches, counted) = (BURSTS * BURST + ROUND_TRIPS, stream.download(&counter)?[0]);
    ensure!(counted == launches, "the GPU ran {counted} of {launches} launches; try `selftest`");
    Ok(Latency { enqueue_ns: burst_ns / f64::from(BURST), round_trip_ns, launches })
}

fn median_ns(samples: u32, mut sample: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let mut times = (0..samples).map(|_| sample()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e9)
}
