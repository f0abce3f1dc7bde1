//! How a thread waits for the GPU: it spins, then sleeps, and gives up at a deadline or a failure.

use std::hint;
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Result, error};

static IS_INTERRUPTED: OnceLock<fn() -> bool> = OnceLock::new();

/// How to wait. The default spins for 100 µs, then blocks, and has no timeout.
///
/// Every wait ends with an error when its queue or the GPU fails, with or without a timeout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Wait {
    spin: Duration,
    timeout: Option<Duration>,
}

impl Default for Wait {
    fn default() -> Self {
        Self::spin_then_block(Duration::from_micros(100))
    }
}

impl Wait {
    /// Keeps the core busy until the end, for the lowest latency.
    pub const SPIN: Self = Self::spin_then_block(Duration::MAX);
    /// Hands the wait to the runtime at once, which sleeps until the GPU's interrupt.
    pub const BLOCK: Self = Self::spin_then_block(Duration::ZERO);

    /// Spins for `time`, and then blocks.
    pub const fn spin_then_block(time: Duration) -> Self {
        Self { spin: time, timeout: None }
    }

    /// Fails with [`ErrorKind::Timeout`](crate::ErrorKind::Timeout) after `time`.
    pub const fn timeout(self, time: Duration) -> Self {
        Self { timeout: Some(time), ..self }
    }

    /// Has every wait in the process ask `is_interrupted`, on the waiting thread and at least every
    /// 130 ms. If it says so, the wait ends as at a timeout. This is for a program's Ctrl-C.
    ///
    /// Only the first function counts. It is also asked while a thread spins, so keep it short.
    pub fn interrupt_if(is_interrupted: fn() -> bool) {
        IS_INTERRUPTED.get_or_init(|| is_interrupted);
    }

    /// The same way of waiting, for no longer than `time`.
    pub(crate) fn at_most(self, time: Duration) -> Self {
        self.timeout(self.timeout.map_or(time, |timeout| timeout.min(time)))
    }

    pub(crate) fn only_spins(self) -> bool {
        self.spin == Duration::MAX
    }

    pub(crate) fn only_blocks(self) -> bool {
        self.spin.is_zero()
    }

    pub(crate) fn start(self) -> Waiting {
        Waiting { wait: self, since: None, pause: FIRST_PAUSE, is_interruptible: true }
    }

    /// For cleaning up after a failure, which an interruption may have caused and must not cut short.
    pub(crate) fn start_uninterrupted(self) -> Waiting {
        Waiting { is_interruptible: false, ..self.start() }
    }
}

/// Looks between two readings of the clock, which costs as much as dozens of them.
const LOOKS_PER_ROUND: u32 = 512;
const POLITE_AFTER: Duration = Duration::from_micros(20);
const FIRST_PAUSE: Duration = Duration::from_micros(32);
/// Bounds how late a thread sees what raises no interrupt.
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// Bounds how late a blocked thread sees a failure.
const LONGEST_BLOCK: Duration = Duration::from_millis(128);

/// One wait in progress. Its phases share one deadline.
#[derive(Debug)]
pub(crate) struct Waiting {
    wait: Wait,
    /// Set late, so that a short wait never reads the clock.
    since: Option<Instant>,
    pause: Duration,
    is_interruptible: bool,
}

impl Waiting {
    /// Spins until `ready`, and returns false if it is time to sleep instead.
    #[inline]
    pub(crate) fn spin(
        &mut self,
        mut ready: impl FnMut() -> bool,
        healthy: impl Fn() -> Result<()>,
    ) -> Result<bool> {
        let looks = if self.wait.only_blocks() { 1 } else { LOOKS_PER_ROUND };
        loop {
            if (0..looks).any(|_| ready()) {
                return Ok(true);
            }
            healthy()?;
            match self.check_deadline()? {
                waited if waited >= self.wait.spin => return Ok(false),
                // With more threads than cores, the one that we wait for may need this core.
                waited if waited >= POLITE_AFTER && !self.wait.only_spins() => thread::yield_now(),
                _ => hint::spin_loop(),
            }
        }
    }

    /// Sleeps until `ready`. `block` sleeps for up to a time, or returns false if it cannot.
    pub(crate) fn sleep(
        &mut self,
        mut ready: impl FnMut() -> bool,
        healthy: impl Fn() -> Result<()>,
        block: impl Fn(Duration) -> bool,
    ) -> Result<()> {
        while !ready() {
            healthy()?;
            let waited = self.check_deadline()?;
            let left = self.wait.timeout.map_or(Duration::MAX, |time| time.saturating_sub(waited));
            if !block(self.pause.max(LONGEST_NAP).min(left)) {
                thread::sleep(self.pause.min(LONGEST_NAP).min(left));
            }
            self.pause = (self.pause * 2).min(LONGEST_BLOCK);
        }
        Ok(())
    }

    /// Waits for something that raises no interrupt, such as a read index.
    pub(crate) fn poll(
        &mut self,
        mut ready: impl FnMut() -> bool,
        healthy: impl Fn() -> Result<()>,
    ) -> Result<()> {
        if self.spin(&mut ready, &healthy)? {
            return Ok(());
        }
        self.sleep(ready, healthy, |_| false)
    }

    /// A wait for the next `time` of this one, or for what is left of it.
    pub(crate) fn next(&mut self, time: Duration) -> Self {
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        let left = self.wait.timeout.map_or(time, |timeout| timeout.saturating_sub(waited));
        self.wait.timeout(time.min(left)).start()
    }

    /// Returns the time waited, unless that is too long.
    fn check_deadline(&mut self) -> Result<Duration> {
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        match self.wait.timeout {
            Some(timeout) if waited >= timeout => {
                Err(error!(Timeout, "timed out after {timeout:?}").with_fix(
                    "allow more time, or look for a kernel or a dependency that never ends",
                ))
            }
            _ if self.is_interruptible && IS_INTERRUPTED.get().is_some_and(|asked| asked()) => {
                Err(error!(Timeout, "the wait was interrupted"))
            }
            _ => Ok(waited),
        }
    }
}
