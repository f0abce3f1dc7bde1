//! `cargo bench -p hsa-dispatch-benches --bench times [FILTER]`: host time for each operation.

use std::time::{Duration, Instant};

use anyhow::Result;
use criterion::Criterion;
use hsa_dispatch_benches::{BATCH, HOT_PATHS, HotPath, Rig};

/// The time of `operations`, scaled from whole batches.
fn time(rig: &mut Rig, path: &HotPath, operations: u64) -> Result<Duration> {
    let batches = operations.div_ceil(BATCH.into());
    let mut total = Duration::ZERO;
    for _ in 0..batches {
        total += rig.sample(path, |run| {
            let start = Instant::now();
            run().map(|()| start.elapsed())
        })?;
    }
    Ok(total.mul_f64(operations as f64 / (batches * u64::from(BATCH)) as f64))
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    for path in HOT_PATHS {
        let mut rig = Rig::new()?;
        criterion.bench_function(&format!("{}/{}", rig.device(), path.0), |bencher| {
            bencher.iter_custom(|operations| time(&mut rig, path, operations).expect("a batch"));
        });
        rig.check()?;
    }
    criterion.final_summary();
    Ok(())
}
