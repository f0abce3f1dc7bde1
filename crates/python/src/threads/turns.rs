//! The line of calls that run without the GIL.
//!
//! A call joins the line with all that it needs, and runs once no earlier one conflicts with it. So
//! calls cannot deadlock each other, and a thread that calls in a loop starves no other. Joining
//! takes the GIL: whoever holds the GIL and finds no conflict has the objects until it lets go.

use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hsa_dispatch::{Error, ErrorKind, Result, Runtime};
use parking_lot::{Condvar, Mutex, MutexGuard};
use pyo3::Python;
use smallvec::SmallVec;

use super::interrupt;
use crate::error::invalid;

/// How often a call that waits for its turn looks for Ctrl-C.
const PERIOD: Duration = Duration::from_millis(50);

/// An object that a call reads or writes, by its address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Need {
    address: usize,
    writes: bool,
}

pub(crate) type Needs = SmallVec<[Need; 8]>;

impl Need {
    #[inline]
    pub(crate) fn of<T>(object: &T, writes: bool) -> Self {
        Self { address: ptr::from_ref(object).addr(), writes }
    }

    fn conflicts_with(self, other: Self) -> bool {
        self.address == other.address && (self.writes || other.writes)
    }
}

struct Line {
    /// Each call's number and needs, oldest first.
    calls: Vec<(u64, Needs)>,
    issued: u64,
}

static LINE: Mutex<Line> = Mutex::new(Line { calls: Vec::new(), issued: 0 });
static CALL_ENDED: Condvar = Condvar::new();
/// The length of the line, which spares a launch the lock.
static LENGTH: AtomicUsize = AtomicUsize::new(0);

impl Line {
    /// Whether a call before `number` conflicts with `needs`.
    fn blocks(&self, number: u64, needs: &[Need]) -> bool {
        let earlier = self.calls.iter().take_while(|(other, _)| *other < number);
        let mut theirs = earlier.flat_map(|(_, needs)| needs);
        theirs.any(|other| needs.iter().any(|need| need.conflicts_with(*other)))
    }
}

/// If not, all needs are free.
#[inline]
pub(crate) fn is_anyone_waiting(_: Python<'_>) -> bool {
    // ORDERING: Acquire pairs with the release as a turn ends. The GIL orders the stores that raise it.
    LENGTH.load(Ordering::Acquire) != 0
}

/// Whether the caller may use `needs` until it runs Python code or releases the GIL.
pub(crate) fn are_free(py: Python<'_>, needs: &[Need]) -> bool {
    !is_anyone_waiting(py)
        || Runtime::check_process().is_ok() && !LINE.lock().blocks(u64::MAX, needs)
}

/// A place in the line, unless the call needs nothing.
pub(super) struct Turn<'a>(Option<u64>, &'a [Need]);

impl<'a> Turn<'a> {
    pub(super) fn request(py: Python<'_>, needs: &'a [Need]) -> Result<Self> {
        if needs.is_empty() {
            return Ok(Self(None, needs));
        }
        // The call that the handler interrupted cannot go on until the handler returns.
        if interrupt::is_in_handler() && !are_free(py, needs) {
            return Err(invalid("a signal handler cannot use what an unfinished call is using")
                .with_fix("raise an exception in the handler, or set a flag"));
        }
        let mut line = LINE.lock();
        line.issued += 1;
        let number = line.issued;
        line.calls.push((number, needs.into()));
        // ORDERING: Release, as in `drop`, whose store this may replace before anyone has read it.
        LENGTH.store(line.calls.len(), Ordering::Release);
        Ok(Self(Some(number), needs))
    }

    /// Waits without the GIL. The turn lasts until the result is dropped.
    pub(super) fn wait(self) -> Result<Self> {
        let Self(Some(number), needs) = self else { return Ok(self) };
        let mut line = LINE.lock();
        while line.blocks(number, needs) {
            CALL_ENDED.wait_for(&mut line, PERIOD);
            if MutexGuard::unlocked(&mut line, interrupt::is_interrupted) {
                drop(line);
                return Err(Error::new(ErrorKind::Timeout, "another thread's call has not ended"));
            }
        }
        drop(line);
        Ok(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let Some(number) = self.0 else { return };
        let mut line = LINE.lock();
        line.calls.retain(|(other, _)| *other != number);
        // ORDERING: Release pairs with the acquire in `is_anyone_waiting`.
        LENGTH.store(line.calls.len(), Ordering::Release);
        CALL_ENDED.notify_all();
    }
}
