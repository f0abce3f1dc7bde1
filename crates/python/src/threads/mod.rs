//! Calls from any number of Python threads.
//!
//! Rust's borrows keep two threads from using one stream or buffer at once. Python has none, so a
//! call names its [`Need`]s and is one of two kinds:
//!
//! | Kind | Keeps others out with | For |
//! |---|---|---|
//! | [`blocking`] | a turn, which it waits for | whatever may wait. It releases the GIL, and ends at Ctrl-C |
//! | brief | the GIL, if no turn conflicts ([`are_free`]) | most launches, and patches |
//!
//! No Python code runs during a turn, except a signal's handler.

mod deferred;
mod exit;
mod interrupt;
mod turns;

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::time::Instant;

use hsa_dispatch::{ErrorKind, Result, Runtime, Wait};
use pyo3::prelude::*;

pub(crate) use deferred::{defer, has_ended};
pub(crate) use turns::{Need, Needs, are_free, is_anyone_waiting};

use crate::error::OrRaise;
use turns::Turn;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    Wait::interrupt_if(interrupt::is_interrupted);
    exit::register(module)
}

/// Runs `work` without the GIL, once no earlier call conflicts with `needs`.
pub(crate) fn blocking<R: Send>(
    py: Python<'_>,
    needs: &[Need],
    work: impl FnOnce() -> Result<R> + Send,
) -> PyResult<R> {
    blocking_until(py, needs, None, work)?.or_raise()
}

/// Like [`blocking`], with waits that end at `deadline`. The outer error is a signal handler's.
pub(crate) fn blocking_until<R: Send>(
    py: Python<'_>,
    needs: &[Need],
    deadline: Option<Instant>,
    work: impl FnOnce() -> Result<R> + Send,
) -> PyResult<Result<R>> {
    // In a forked child, a thread that is gone may have a turn or a lock.
    let turn = match Runtime::check_process().and_then(|()| Turn::request(py, needs)) {
        Ok(turn) => turn,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let (result, raised) = py.detach(|| {
        interrupt::watching(deadline, move || turn.wait().and_then(|_until_done| work()))
    });
    if result.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::Timeout) {
        exit::note_abandoned_wait();
    }
    deferred::run(py);
    raised.map_or(Ok(result), Err)
}

/// Runs `work`, which does not wait for the GPU, with the GIL unless another call is in its way.
pub(crate) fn briefly<R: Send>(
    py: Python<'_>,
    needs: &[Need],
    work: impl FnOnce() -> Result<R> + Send,
) -> PyResult<R> {
    Runtime::check_process().or_raise()?;
    if are_free(py, needs) { work().or_raise() } else { blocking(py, needs, work) }
}

/// A value of the library that only calls with its [`Need`] use. It does not move while they do.
#[derive(Debug)]
pub(crate) struct Guarded<T>(UnsafeCell<T>);

// SAFETY: turns and the GIL give the value to one writer or to readers, as a lock would.
unsafe impl<T: Send + Sync> Sync for Guarded<T> {}

impl<T: Send + Sync> Guarded<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline]
    pub(crate) fn to_read(&self) -> Need {
        Need::of(self, false)
    }

    #[inline]
    pub(crate) fn to_write(&self) -> Need {
        Need::of(self, true)
    }

    /// # Safety
    /// The call has [`to_read`](Self::to_read) among its needs, for as long as it uses the result.
    #[inline]
    pub(crate) unsafe fn read(&self) -> &T {
        // SAFETY: the caller's need excludes writers.
        unsafe { &*self.0.get() }
    }

    /// # Safety
    /// As for [`read`](Self::read), with [`to_write`](Self::to_write), and it has no other reference.
    #[inline]
    #[expect(clippy::mut_from_ref, reason = "the need is the lock")]
    pub(crate) unsafe fn write(&self) -> &mut T {
        // SAFETY: the caller's need excludes everyone else.
        unsafe { &mut *self.0.get() }
    }

    /// A [`blocking`] call with the value, which also has the needs `others`.
    pub(crate) fn blocking<R: Send>(
        &self,
        py: Python<'_>,
        others: impl IntoIterator<Item = Need>,
        work: impl FnOnce(&mut T) -> Result<R> + Send,
    ) -> PyResult<R> {
        let needs: Needs = others.into_iter().chain([self.to_write()]).collect();
        // SAFETY: the call needs the value.
        blocking(py, &needs, || work(unsafe { self.write() }))
    }

    /// A call with the value that runs [`briefly`].
    pub(crate) fn briefly<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut T) -> Result<R> + Send,
    ) -> PyResult<R> {
        // SAFETY: the call needs the value.
        briefly(py, &[self.to_write()], || work(unsafe { self.write() }))
    }
}

/// A field of a Python object whose destructor may wait for the GPU, and so is a [`blocking`] call.
///
/// It is boxed, as Python aligns objects to 16 bytes and a packet needs 64.
#[derive(Debug)]
pub(crate) struct SlowToDrop<T: Send>(ManuallyDrop<Box<T>>);

impl<T: Send> SlowToDrop<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(ManuallyDrop::new(Box::new(value)))
    }
}

impl<T: Send> Deref for SlowToDrop<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send> Drop for SlowToDrop<T> {
    fn drop(&mut self) {
        // The memory is not a forked child's to release.
        if Runtime::check_process().is_err() {
            return;
        }
        // SAFETY: the field is not used again.
        let value = unsafe { ManuallyDrop::take(&mut self.0) };
        Python::attach(|py| {
            // An object may die while an exception unwinds the stack.
            let unwinding = PyErr::take(py);
            let dropped = blocking_until(py, &[], exit::deadline(), || {
                drop(value);
                Ok(())
            });
            if let Err(interruption) = dropped {
                deferred::raise_soon(interruption);
            }
            if let Some(exception) = unwinding {
                exception.restore(py);
            }
        });
    }
}
