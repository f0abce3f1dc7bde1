//! Named, timed steps, and the summary at the end.

use std::process::Child;
use std::time::{Duration, Instant};
use std::{io, mem};

use anyhow::{Context, Result, ensure};

pub(super) struct Steps {
    start: Instant,
    finished: Vec<Step>,
}

#[derive(Default)]
pub(super) struct Step {
    pub(super) name: String,
    pub(super) time: Duration,
    /// Of child processes. Unlike elapsed time, it holds on a busy machine.
    pub(super) cpu_time: Duration,
    pub(super) passed: bool,
}

impl Step {
    /// Waits for `child`, which began at `start`. Other children may end meanwhile.
    pub(super) fn of_child(name: &str, child: Child, start: Instant) -> io::Result<Self> {
        // SAFETY: zeros make an `rusage`, and both pointers are to values of the right type.
        let (status, usage) = unsafe {
            let (mut status, mut usage) = (0, mem::zeroed());
            if libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) < 0 {
                return Err(io::Error::last_os_error());
            }
            (status, usage)
        };
        let (time, cpu_time) = (start.elapsed(), cpu_time(&usage));
        Ok(Self { name: name.into(), time, cpu_time, passed: status == 0 })
    }
}

impl Steps {
    pub(super) fn new() -> Self {
        Self { start: Instant::now(), finished: Vec::new() }
    }

    /// Takes steps that ran side by side, whose times therefore overlap.
    pub(super) fn extend(&mut self, steps: Vec<Step>) {
        self.finished.extend(steps);
    }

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
        row("", self.start.elapsed(), cpu_time_of_children(), "in all");
        let failed = self.finished.iter().filter(|step| !step.passed).count();
        ensure!(failed == 0, "{failed} of {} steps failed", self.finished.len());
        Ok(())
    }
}

/// Of those that have ended.
fn cpu_time_of_children() -> Duration {
    // SAFETY: zeros make an `rusage`, which the call fills.
    unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        cpu_time(&usage)
    }
}

fn cpu_time(usage: &libc::rusage) -> Duration {
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}
