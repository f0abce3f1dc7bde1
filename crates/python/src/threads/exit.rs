//! The interpreter's exit.
//!
//! Queued work gets to finish, so that what kernels print is not lost. But a program that has given
//! up on a wait, or dies of an exception, may have a kernel that never ends, and must not hang.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hsa_dispatch::Runtime;
use pyo3::prelude::*;

use super::{blocking_until, deferred};
use crate::runtime;

const GRACE: Duration = Duration::from_secs(1);

// ORDERING: Relaxed, as it is read and written with the GIL.
static HAS_ABANDONED_A_WAIT: AtomicBool = AtomicBool::new(false);
static DEADLINE: OnceLock<Instant> = OnceLock::new();

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let handler = wrap_pyfunction!(at_exit, module)?;
    module.py().import("atexit")?.call_method1("register", (handler,)).map(drop)
}

pub(super) fn note_abandoned_wait() {
    HAS_ABANDONED_A_WAIT.store(true, Ordering::Relaxed);
}

/// When a destructor stops waiting, and aborts its stream. It is set once the interpreter exits.
pub(super) fn deadline() -> Option<Instant> {
    deferred::has_ended().then(|| *DEADLINE.get_or_init(|| Instant::now() + GRACE))
}

#[pyfunction]
fn at_exit(py: Python<'_>) -> PyResult<()> {
    if Runtime::check_process().is_err() {
        return Ok(());
    }
    let is_hasty =
        HAS_ABANDONED_A_WAIT.load(Ordering::Relaxed) || py.import("sys")?.hasattr("last_value")?;
    let deadline = is_hasty.then(|| *DEADLINE.get_or_init(|| Instant::now() + GRACE));
    let finished = blocking_until(py, &[], deadline, || {
        for gpu in runtime::running().iter().flat_map(|runtime| runtime.gpus()) {
            let _no_one_to_tell = gpu.synchronize();
        }
        Ok(())
    });
    deferred::end(py);
    finished.map(drop)
}
