//! Failures that last: those of the whole process, and a latch for those of one queue.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::error::{Error, Result, error};

const FORKED: u8 = 1;
const FAULTED: u8 = 2;

/// One byte for every process-wide failure, so that a launch tests them all at once.
static ALARM: AtomicU8 = AtomicU8::new(0);
static FAULT: OnceLock<Error> = OnceLock::new();

/// Whether [`check`] would fail.
#[inline(always)]
pub(crate) fn alarmed() -> bool {
    // ORDERING: Relaxed, as nothing is read on the strength of it. `FAULT` orders its own value.
    ALARM.load(Ordering::Relaxed) != 0
}

/// Whether this is a forked child, in which the runtime's memory and threads are gone.
#[inline]
pub(crate) fn forked() -> bool {
    // ORDERING: Relaxed, as the child's only thread set the bit itself.
    ALARM.load(Ordering::Relaxed) & FORKED != 0
}

/// Fails in a forked child. Enough before a call that gives the GPU no work.
#[inline]
pub(crate) fn check_fork() -> Result<()> {
    #[cold]
    fn refusal() -> Error {
        error!(Forked, "a forked child cannot use the runtime that its parent started")
            .with_fix("fork before the first use of the GPU, or start a new program")
    }
    if forked() { Err(refusal()) } else { Ok(()) }
}

/// Fails if no GPU can do any more work for this process.
#[inline]
pub(crate) fn check() -> Result<()> {
    if !alarmed() {
        return Ok(());
    }
    check_fork()?;
    FAULT.get().cloned().map_or(Ok(()), Err)
}

pub(crate) fn latch_fault(fault: Error) {
    FAULT.get_or_init(|| fault);
    // ORDERING: Relaxed; see `alarmed`.
    ALARM.fetch_or(FAULTED, Ordering::Relaxed);
}

pub(crate) fn watch_forks() {
    extern "C" fn in_child() {
        // ORDERING: Relaxed; see `forked`.
        ALARM.fetch_or(FORKED, Ordering::Relaxed);
    }
    // SAFETY: the handler only changes an atomic, which a forked child may do.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// The first failure of a queue, kept for everyone who uses it later.
#[derive(Debug, Default)]
pub(crate) struct Latch(OnceLock<Error>);

impl Latch {
    pub(crate) fn set(&self, failure: Error) {
        self.0.get_or_init(|| failure.unannounced());
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&Error> {
        self.0.get()
    }

    /// Fails if the queue, or the whole process, has failed.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        check()?;
        self.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }
}
