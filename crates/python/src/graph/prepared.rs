//! One launch, checked once.

use std::slice;

use hsa_dispatch::Event;
use pyo3::prelude::*;

use super::recording::{Recording, Slots};
use crate::launch::{Given, Grid, Kernel, as_args, with_arguments};
use crate::stream::Stream;
use crate::threads::{Guarded, SlowToDrop};

/// A launch with its packet and arguments built, for `Stream.submit`. It keeps its arrays alive.
///
/// A patch applies from the next submission, and never disturbs one that is in flight.
#[pyclass(frozen, module = "hsa_dispatch")]
#[derive(Debug)]
pub(crate) struct Prepared {
    recording: SlowToDrop<Recording<hsa_dispatch::Prepared>>,
    /// The kernel that it launches.
    #[pyo3(get)]
    kernel: Py<Kernel>,
}

impl Prepared {
    pub(crate) fn new(
        stream: &Bound<'_, Stream>,
        kernel: &Bound<'_, Kernel>,
        grid: &Grid,
        args: &[Bound<'_, PyAny>],
    ) -> PyResult<Self> {
        with_arguments(stream, kernel, None, args, |given| {
            let (code, mut slots) = (&kernel.get().kernel, Slots::default());
            // SAFETY: nothing is submitted before `Recording::submit` has the needs.
            let prepared = stream.get().guarded().blocking(stream.py(), [], |stream| unsafe {
                as_args(given, |args| stream.prepare(code, grid.grid, args))
            })?;
            slots.add(0, given.iter().map(Given::need).chain([Some(kernel.get().need())]));
            let recording = SlowToDrop::new(Recording::new(prepared, slots));
            Ok(Self { recording, kernel: kernel.clone().unbind() })
        })
    }

    /// # Safety
    /// All that it uses is free, and so is the stream.
    #[inline(always)]
    pub(crate) unsafe fn try_submit(&self, stream: &Guarded<hsa_dispatch::Stream>) -> bool {
        // SAFETY: the caller's promise, and the program vouches for its kernel.
        unsafe { stream.write().try_submit(self.recording.value.read()) }
    }

    pub(crate) fn submit(
        &self,
        py: Python<'_>,
        stream: &Guarded<hsa_dispatch::Stream>,
    ) -> PyResult<()> {
        let recording = &*self.recording;
        // SAFETY: each branch has all that it uses to itself, and the program vouches for its kernel.
        unsafe {
            if recording.is_free(py, stream) && self.try_submit(stream) {
                return Ok(());
            }
            recording.submit(py, stream, |stream, prepared| stream.submit(prepared))
        }
    }

    pub(crate) fn submit_recorded(
        &self,
        py: Python<'_>,
        stream: &Guarded<hsa_dispatch::Stream>,
    ) -> PyResult<Event> {
        // SAFETY: as in `submit`.
        self.recording.submit(py, stream, |stream, it| unsafe { stream.submit_recorded(it) })
    }
}

#[pymethods]
impl Prepared {
    /// Replaces the argument at `index`. If that fails, nothing changes.
    fn set_arg(this: &Bound<'_, Self>, index: usize, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, Self { recording, kernel }) = (this.py(), this.get());
        with_arguments(this, kernel.bind(py), Some(index), slice::from_ref(value), |given| {
            recording.replace(py, (0, index), given[0].need(), |prepared| {
                // SAFETY: as in `new`.
                prepared.set_arg(index, unsafe { given[0].arg() }?)
            })
        })
    }

    /// Replaces the grid. If that fails, nothing changes.
    fn set_grid(&self, py: Python<'_>, grid: &Grid) -> PyResult<()> {
        self.recording.value.briefly(py, |prepared| prepared.set_grid(grid.grid))
    }

    fn __repr__(&self) -> String {
        format!("<Prepared launch of {}>", self.kernel.get().name())
    }
}
