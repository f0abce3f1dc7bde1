//! Named, timed steps, and the summary at the end.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

#[derive(Default)]
pub(super) struct Steps {
    finished: Vec<Step>,
}

struct Step {
    name: String,
    time: Duration,
    passed: bool,
}

impl Steps {
    /// Runs a step that the later ones cannot do without.
    pub(super) fn require<T>(&mut self, name: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
        eprintln!("\n== {name}");
        let start = Instant::now();
        let result = step();
        let time = start.elapsed();
        eprintln!("== {name}: {:.1} s", time.as_secs_f64());
        self.finished.push(Step { name: name.into(), time, passed: result.is_ok() });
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
        eprintln!();
        for Step { name, time, passed } in &self.finished {
            let verdict = if *passed { "ok" } else { "FAILED" };
            eprintln!("{verdict:<6} {:>7.1} s  {name}", time.as_secs_f64());
        }
        let total: Duration = self.finished.iter().map(|step| step.time).sum();
        eprintln!("{:<6} {:>7.1} s", "total", total.as_secs_f64());
        let failed = self.finished.iter().filter(|step| !step.passed).count();
        ensure!(failed == 0, "{failed} of {} steps failed", self.finished.len());
        Ok(())
    }
}
