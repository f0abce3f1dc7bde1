//! Events: points in a stream that the host and other streams can wait for.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::failure;
use super::mark::Mark;
use super::streams::Progress;
use crate::error::{Error, ErrorKind, Result, error};
use crate::runtime::{Gpu, health};
use crate::signal::{Condition, Signal, Timing, Wait, Waiting};

/// A point in a stream. It completes when all work before it has, and never changes after that.
///
/// It can be waited for, polled, awaited, or given a callback. It is cheap to clone, and may outlive
/// its stream.
#[derive(Clone)]
pub struct Event(pub(super) Arc<Mark>);

impl Event {
    /// The GPU of its stream.
    pub fn gpu(&self) -> Gpu {
        self.0.gpu
    }

    /// Whether it has completed. It fails if it never will.
    #[doc(alias = "hipEventQuery")]
    pub fn query(&self) -> Result<bool> {
        self.look().map_err(|cause| self.report(cause))
    }

    /// [`Event::query`] for the library's own use, which gives the program no error.
    pub(crate) fn look(&self) -> Result<bool> {
        health::check_fork()?;
        if self.0.is_over() {
            self.conclude().map(|()| true)
        } else {
            self.0.latch.check().map(|()| false)
        }
    }

    /// Waits until it has completed and the host can read the results.
    #[doc(alias = "hipEventSynchronize")]
    #[inline]
    pub fn wait(&self, wait: Wait) -> Result<()> {
        self.wait_as(&mut wait.start()).map_err(|cause| self.report(cause))
    }

    /// When the GPU ran its packet, which for a recorded launch is the kernel. It must be complete.
    pub fn timing(&self) -> Result<Timing> {
        self.check_complete()?;
        self.0.signal.timing(self.0.gpu)
    }

    pub(crate) fn check_complete(&self) -> Result<()> {
        let too_early =
            || error!(InvalidInput, "the event has not completed").with_fix("wait for it first");
        self.query()?.then_some(()).ok_or_else(too_early)
    }

    /// The time from the end of `earlier` to the end of this one, or zero if that ended later.
    #[doc(alias = "hipEventElapsedTime")]
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        Ok(Timing::new(earlier.timing()?.end_ns, self.timing()?.end_ns).duration())
    }

    /// The handle of its signal, which is 0 once it has completed. A packet of your own may wait
    /// for it for as long as you keep the event.
    pub fn as_raw(&self) -> hsa_sys::hsa_signal_t {
        self.0.signal.as_raw()
    }

    pub(crate) fn signal(&self) -> &Signal {
        &self.0.signal
    }

    /// For the event of a copy that will not run: fails its stream, which must not go on without it.
    pub(crate) fn abandon(&self, cause: Error) {
        self.0.latch.set(cause);
        self.0.abandon();
        failure::settle();
    }

    /// Spins for as long as `waiting` allows, and returns whether the packet is over.
    #[inline]
    pub(super) fn spin(&self, waiting: &mut Waiting) -> Result<bool> {
        waiting.spin(|| self.0.is_over(), || self.0.latch.check())
    }

    #[inline]
    pub(crate) fn wait_as(&self, waiting: &mut Waiting) -> Result<()> {
        match self.0.signal.wait_while(Condition::Less(1), waiting, || self.0.latch.check()) {
            // It may have completed just before its queue failed.
            Err(cause) if health::alarmed() || !self.0.is_over() => Err(cause),
            _ => self.conclude(),
        }
    }

    /// The packet is over: either it completed, or its signal was set by hand.
    #[inline]
    fn conclude(&self) -> Result<()> {
        if self.0.is_abandoned() {
            return self.0.latch.check();
        }
        self.0.stamp().complete();
        Ok(())
    }

    /// Gives the program an error; see [`Submitter::report`](super::Submitter::report).
    #[cold]
    pub(super) fn report(&self, cause: Error) -> Error {
        if cause.kind() == ErrorKind::QueueFailed {
            failure::settle();
        }
        self.explain_timeout(cause).announce()
    }

    #[cold]
    pub(super) fn explain_timeout(&self, cause: Error) -> Error {
        match (cause.kind() == ErrorKind::Timeout).then(|| Progress::of(self.0.stamp())).flatten() {
            Some(stream) => stream.queue.explain_timeout(cause, "waiting for work"),
            None => cause,
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({:?} on {})", self.0.signal, self.0.gpu)
    }
}
