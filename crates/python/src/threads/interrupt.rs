//! Ending the library's waits at Ctrl-C.
//!
//! Python runs signal handlers only on the main thread, and only when asked. So the main thread
//! takes the GIL now and then while it waits, and gives up if a handler raises an exception.

use std::cell::Cell;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

const PERIOD: Duration = Duration::from_millis(20);

/// A call in progress.
#[derive(Default)]
struct Watch {
    deadline: Option<Instant>,
    last_look: Option<Instant>,
    raised: Option<PyErr>,
}

thread_local! {
    static WATCH: Cell<Option<Watch>> = const { Cell::new(None) };
    static IS_IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, without the GIL. Also returns the exception that ended its waits, if one did.
pub(super) fn watching<R>(
    deadline: Option<Instant>,
    work: impl FnOnce() -> R,
) -> (R, Option<PyErr>) {
    WATCH.set(Some(Watch { deadline, ..Watch::default() }));
    let result = work();
    (result, WATCH.take().and_then(|watch| watch.raised))
}

/// Whether this thread runs a signal's handler in the middle of a call.
pub(super) fn is_in_handler() -> bool {
    IS_IN_HANDLER.get()
}

/// Every wait of the library asks this, also on threads that Python does not know.
pub(super) fn is_interrupted() -> bool {
    // It is taken out meanwhile, as a handler's own calls have theirs.
    let Ok(Some(mut watch)) = WATCH.try_with(Cell::take) else { return false };
    let now = Instant::now();
    if watch.raised.is_none() && now - *watch.last_look.get_or_insert(now) >= PERIOD {
        watch.raised = run_handlers().err();
        watch.last_look = Some(Instant::now());
    }
    let is_over = watch.raised.is_some() || watch.deadline.is_some_and(|deadline| now >= deadline);
    WATCH.set(Some(watch));
    is_over
}

fn run_handlers() -> PyResult<()> {
    // SAFETY: neither call has preconditions.
    if unsafe { libc::gettid() != libc::getpid() } || super::has_ended() {
        return Ok(());
    }
    let was_in_handler = IS_IN_HANDLER.replace(true);
    let result = Python::try_attach(|py| py.check_signals());
    IS_IN_HANDLER.set(was_in_handler);
    result.unwrap_or(Ok(()))
}
