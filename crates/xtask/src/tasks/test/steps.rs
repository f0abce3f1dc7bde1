//! Named, timed steps, and the summary at the end.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

#[derive(Default)]
pub(super) struct Steps {
    finished: Vec<Step>,
}

struct Step {
    name: String,
    time: Duration,
    cpu_time: Duration,
    passed: bool,
}

impl Steps {
    /// Runs a step that the later ones cannot do without.
    pub(super) fn require<T>(&mut self, name: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
        eprintln!("\n== {name}");
        let (start, cpu_at_start) = (Instant::now(), cpu_time_of_children());
        let result = step();
        let (time, cpu_time) = (start.elapsed(), cpu_time_of_children() - cpu_at_start);
        eprintln!("== {name}: {:.1} s", time.as_secs_f64());
        self.finished.push(Step { name: name.into(), time, cpu_time, passed: result.is_ok() });
        result.context(name.to_owned())
    }

    /// Runs a step whose failure does not stop the others, so that one run shows every problem.
    pub(super) fn check(&mut self, name: &str, step: impl FnOnce() -> Result<()>) {
        if let Err(error) = self.require(name, step) {
            eprintln!("error: {error:#}");
        }
    }

    /// Prints the summary, and fails if a step did.
    pub(super) fn finish(self) -> Result<()> {
        let row = |verdict: &str, time: Duration, cpu_time: Duration, name: &str| {
            let (time, cpu_time) = (time.as_secs_f64(), cpu_time.as_secs_f64());
            eprintln!("{verdict:<6} {time:>7.1} s {cpu_time:>7.1} s  {name}");
        };
        eprintln!("\n{:>16} {:>9}", "elapsed", "CPU");
        for Step { name, time, cpu_time, passed } in &self.finished {
            row(if *passed { "ok" } else { "FAILED" }, *time, *cpu_time, name);
        }
        let total = |part: fn(&Step) -> Duration| self.finished.iter().map(part).sum();
        row("", total(|step| step.time), total(|step| step.cpu_time), "in all");
        let failed = self.finished.iter().filter(|step| !step.passed).count();
        ensure!(failed == 0, "{failed} of {} steps failed", self.finished.len());
        Ok(())
    }
}

/// Of the child processes that have ended. Unlike elapsed time, it holds on a busy machine.
fn cpu_time_of_children() -> Duration {
    // After the program's name, fields 14 and 15 are cutime and cstime, in hundredths of a second.
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let hundredths: u64 =
        fields.skip(13).take(2).filter_map(|field| field.parse::<u64>().ok()).sum();
    Duration::from_millis(hundredths * 10)
}
