//! Events, and the mailbox through which an event loop hears of them.

use std::fs::File;
use std::io::{self, Read, Write};
use std::mem;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use hsa_dispatch::{Runtime, Wait};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::error::{OrRaise, invalid};
use crate::threads::blocking;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Event>()?;
    module.add_class::<Mailbox>()
}

/// A timeout in seconds. One that no process will see the end of is none.
pub(crate) fn timeout(seconds: Option<f64>) -> PyResult<Option<Duration>> {
    match seconds {
        Some(seconds) if seconds.is_nan() || seconds < 0.0 => {
            Err(invalid(format_args!("a timeout cannot be {seconds} seconds"))).or_raise()
        }
        _ => Ok(seconds.filter(|&seconds| seconds < 1e10).map(Duration::from_secs_f64)),
    }
}

pub(crate) fn wait_for(time: Option<Duration>) -> Wait {
    time.map_or(Wait::default(), |time| Wait::default().timeout(time))
}

/// A point in a stream, which completes when all work before it has.
///
/// It can be waited for, polled, or awaited under asyncio, and may outlive its stream.
#[pyclass(frozen, module = "hsa_dispatch")]
#[derive(Debug)]
pub(crate) struct Event(pub(crate) hsa_dispatch::Event);

#[pymethods]
impl Event {
    /// Whether it has completed. It raises an error if it never will.
    fn query(&self, py: Python<'_>) -> PyResult<bool> {
        blocking(py, &[], || self.0.query())
    }

    /// Waits until it has completed, or for `timeout` seconds.
    #[pyo3(signature = (timeout=None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let wait = wait_for(self::timeout(timeout)?);
        blocking(py, &[], || self.0.wait(wait))
    }

    /// When the GPU began and ended its packet, in nanoseconds on the clock of `Runtime.now_ns`.
    ///
    /// For `launch_recorded` and `submit_recorded` that is the kernel. It must have completed.
    fn timing(&self, py: Python<'_>) -> PyResult<(u64, u64)> {
        blocking(py, &[], || self.0.timing()).map(|timing| (timing.start_ns, timing.end_ns))
    }

    /// The seconds from the end of `earlier` to its own end, by the GPU's timestamps.
    fn elapsed_since(&self, py: Python<'_>, earlier: &Self) -> PyResult<f64> {
        blocking(py, &[], || self.0.elapsed_since(&earlier.0)).map(|time| time.as_secs_f64())
    }

    /// Its `hsa_signal_t`, whose value is 0 once it has completed. It is valid while the event is.
    #[getter]
    fn handle(&self) -> u64 {
        self.0.as_raw().handle
    }

    fn __await__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let module = this.py().import("hsa_dispatch._awaiting")?;
        module.call_method1("completion", (this,))?.call_method0("__await__")
    }

    fn __repr__(&self) -> String {
        format!("<Event {:#x} on {}>", self.handle(), self.0.gpu())
    }
}

/// Collects the tokens of events that are over. The library's thread thus never needs the GIL.
#[pyclass(frozen, module = "hsa_dispatch._native")]
#[derive(Debug)]
struct Mailbox(Arc<Letters>);

#[derive(Debug)]
struct Letters {
    /// An eventfd, which is readable while there may be tokens.
    bell: File,
    tokens: Mutex<Vec<u64>>,
}

#[pymethods]
impl Mailbox {
    #[new]
    fn new() -> io::Result<Self> {
        // SAFETY: the call has no preconditions, and its descriptor has no other owner.
        let bell = match unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) } {
            -1 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        Ok(Self(Arc::new(Letters { bell, tokens: Mutex::default() })))
    }

    fn fileno(&self) -> RawFd {
        self.0.bell.as_raw_fd()
    }

    /// Has `token` arrive once `event` has completed or failed.
    fn watch(&self, py: Python<'_>, event: &Event, token: u64) -> PyResult<()> {
        let letters = Arc::clone(&self.0);
        blocking(py, &[], || {
            event.0.on_completion(move |_| {
                letters.tokens.lock().push(token);
                let _rings_already = (&letters.bell).write(&1_u64.to_ne_bytes());
            })
        })
    }

    fn take(&self) -> PyResult<Vec<u64>> {
        Runtime::check_process().or_raise()?;
        let _may_be_silent = (&self.0.bell).read(&mut [0; 8]);
        Ok(mem::take(&mut self.0.tokens.lock()))
    }
}
