//! Python code that a destructor owes, such as a DLPack deleter.
//!
//! The library drops things on its own threads and in the middle of calls, where no Python code may
//! run. So it runs at the end of the next blocking call, or between two bytecodes of the main thread.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use hsa_dispatch::Runtime;
use parking_lot::Mutex;
use pyo3::ffi;
use pyo3::prelude::*;

use super::interrupt;

type Job = Box<dyn FnOnce(Python<'_>) + Send>;

static JOBS: Mutex<Vec<Job>> = Mutex::new(Vec::new());
// ORDERING: Relaxed for all three. They are written under the lock, except that the main thread
// clears the second before it takes the lock. A stale read of the first only delays a job.
static HAS_JOBS: AtomicBool = AtomicBool::new(false);
static IS_SCHEDULED: AtomicBool = AtomicBool::new(false);
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Has `job` run soon, with the GIL and outside any turn. After the exit or a fork it is leaked.
pub(crate) fn defer(job: impl FnOnce(Python<'_>) + Send + 'static) {
    extern "C" fn on_main_thread(_: *mut c_void) -> c_int {
        IS_SCHEDULED.store(false, Ordering::Relaxed);
        Python::try_attach(run);
        0
    }
    if Runtime::check_process().is_err() {
        return mem::forget(job);
    }
    let mut jobs = JOBS.lock();
    if has_ended() {
        return mem::forget(job);
    }
    jobs.push(Box::new(job));
    HAS_JOBS.store(true, Ordering::Relaxed);
    if !IS_SCHEDULED.swap(true, Ordering::Relaxed) {
        // SAFETY: any thread may call it while the interpreter lives, which `end` needs the lock to deny.
        if unsafe { ffi::Py_AddPendingCall(Some(on_main_thread), ptr::null_mut()) } != 0 {
            IS_SCHEDULED.store(false, Ordering::Relaxed);
        }
    }
}

#[inline]
pub(super) fn run(py: Python<'_>) {
    if HAS_JOBS.load(Ordering::Relaxed)
        && !interrupt::is_in_handler()
        && Runtime::check_process().is_ok()
    {
        let mut jobs = JOBS.lock();
        HAS_JOBS.store(false, Ordering::Relaxed);
        let taken = mem::take(&mut *jobs);
        drop(jobs);
        taken.into_iter().for_each(|job| job(py));
    }
}

/// Raises an exception that a signal's handler raised in a destructor, which cannot pass it on.
pub(super) fn raise_soon(exception: PyErr) {
    extern "C" fn raise(exception: *mut c_void) -> c_int {
        // SAFETY: it is the box below, and each pending call runs once.
        let exception = unsafe { Box::from_raw(exception.cast::<PyErr>()) };
        Python::try_attach(|py| exception.restore(py)).map_or(0, |()| -1)
    }
    // SAFETY: handlers run only while the interpreter lives, and the caller holds the GIL.
    unsafe { ffi::Py_AddPendingCall(Some(raise), Box::into_raw(Box::new(exception)).cast()) };
}

/// Whether the interpreter has begun to shut down.
pub(crate) fn has_ended() -> bool {
    HAS_ENDED.load(Ordering::Relaxed)
}

/// Runs the last jobs.
pub(super) fn end(py: Python<'_>) {
    run(py);
    let mut jobs = JOBS.lock();
    HAS_ENDED.store(true, Ordering::Relaxed);
    mem::forget(mem::take(&mut *jobs));
}
