//! What the library sets up once on each GPU, with kernels of its own.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::{ErrorKind, Result};
use crate::runtime::{Gpu, health, spawn};
use crate::signal::Wait;

/// A value for each GPU, which is never dropped.
///
/// Loading a kernel needs the GPU, which one that waits for the host may be filling. So the value is
/// made on a thread, and the wait for it can end.
pub(crate) struct OncePerGpu<T: 'static> {
    /// Names the thread.
    job: &'static str,
    patience: Duration,
    make: fn(Gpu) -> Result<T>,
    attempts: Mutex<Vec<&'static Attempt<T>>>,
}

struct Attempt<T> {
    gpu: Gpu,
    since: Instant,
    outcome: OnceLock<Result<T>>,
}

impl<T: Send + Sync> OncePerGpu<T> {
    /// No one waits for more than `seconds` from the start of `make`.
    pub(crate) const fn new(job: &'static str, seconds: u64, make: fn(Gpu) -> Result<T>) -> Self {
        Self { job, patience: Duration::from_secs(seconds), make, attempts: Mutex::new(Vec::new()) }
    }

    pub(crate) fn get(&self, gpu: Gpu, wait: Wait) -> Result<&'static T> {
        health::check()?;
        let mut attempts = self.attempts.lock();
        // Memory may become free, so that is worth another try.
        attempts.retain(|attempt| {
            !matches!(attempt.outcome.get(), Some(Err(it)) if it.kind() == ErrorKind::OutOfResources)
        });
        let attempt = match attempts.iter().find(|attempt| attempt.gpu == gpu) {
            Some(&attempt) => attempt,
            None => {
                let (since, outcome, make) = (Instant::now(), OnceLock::new(), self.make);
                let attempt: &Attempt<T> = Box::leak(Box::new(Attempt { gpu, since, outcome }));
                spawn(self.job, move || _ = attempt.outcome.set(make(gpu)))?;
                attempts.push(attempt);
                attempt
            }
        };
        drop(attempts);
        let wait = wait.at_most(self.patience.saturating_sub(attempt.since.elapsed()));
        wait.start().poll(|| attempt.outcome.get().is_some(), health::check)?;
        attempt.outcome.wait().as_ref().map_err(Clone::clone)
    }
}
