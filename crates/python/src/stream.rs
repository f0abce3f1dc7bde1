//! Streams. `launch/fastcall.rs` adds their `launch` and `submit`.

use std::time::{Duration, Instant};

use hsa_dispatch::raw::QueueHandle;
use hsa_dispatch::{
    Aborter, Error, ErrorKind, Priority, QueueOptions, Result, Rows, StreamOptions,
};
use parking_lot::Mutex;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::error::{OrRaise, invalid, raise};
use crate::event::{self, Event};
use crate::graph::{Graph, Prepared};
use crate::launch::{Given, Grid, Kernel, as_args, with_arguments};
use crate::memory::{Memory, contents};
use crate::runtime;
use crate::threads::{Guarded, SlowToDrop, are_free, blocking, blocking_until};

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Stream>()
}

/// A strided copy's rows, their width, and its pitches in the destination and in the source.
pub(crate) fn rows([count, width, to, source]: [usize; 4]) -> Rows {
    Rows::new(count, width).target_pitch(to).source_pitch(source)
}

/// The base class of `Stream`.
#[pyclass(frozen, subclass, module = "hsa_dispatch._native")]
#[derive(Debug)]
pub(crate) struct Stream(SlowToDrop<State>);

#[derive(Debug)]
struct State {
    stream: Guarded<hsa_dispatch::Stream>,
    queue: QueueHandle,
    aborter: Aborter,
    /// The work on which the last `synchronize` gave up. It is locked only with the GIL.
    overdue: Mutex<Option<hsa_dispatch::Event>>,
}

impl Drop for State {
    fn drop(&mut self) {
        if self.overdue.get_mut().take().is_some_and(|event| event.query().is_ok_and(|is| !is)) {
            self.aborter.abort();
        }
    }
}

impl Stream {
    #[inline]
    pub(crate) fn guarded(&self) -> &Guarded<hsa_dispatch::Stream> {
        &self.0.stream
    }

    /// An event for the work so far. A full ring or another thread may hold it up until `deadline`.
    fn record_until(
        &self,
        py: Python<'_>,
        deadline: Option<Instant>,
    ) -> PyResult<hsa_dispatch::Event> {
        let stream = self.guarded();
        // SAFETY: the call needs the stream.
        let record = || unsafe { stream.write() }.record();
        let recorded = blocking_until(py, &[stream.to_write()], deadline, record)?;
        recorded.map_err(|cause| match cause.kind() {
            ErrorKind::Timeout => raise(Error::new(cause.kind(), "timed out behind a full queue")),
            _ => raise(cause),
        })
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(
        py: Python<'_>,
        gpu: usize,
        priority: &str,
        compute_units: Option<Vec<u32>>,
        queue_size: Option<u32>,
    ) -> PyResult<Self> {
        let (gpu, mut queue) = (runtime::gpu(gpu)?, QueueOptions::new());
        queue = queue.priority(priority_named(priority).or_raise()?);
        if let Some(units) = compute_units {
            queue = queue.compute_units(units);
        }
        if let Some(packets) = queue_size {
            queue = queue.size(packets);
        }
        let stream = blocking(py, &[], || StreamOptions::new().queue(queue).create(gpu))?;
        let (queue, aborter, overdue) = (stream.queue().clone(), stream.aborter(), None.into());
        Ok(Self(SlowToDrop::new(State { stream: Guarded::new(stream), queue, aborter, overdue })))
    }

    #[getter]
    fn _gpu(&self) -> usize {
        self.0.queue.gpu().index()
    }

    /// The address of its `hsa_queue_t`, which is valid while the stream is.
    #[getter]
    fn handle(&self) -> usize {
        self.0.queue.as_raw().addr()
    }

    fn _has_reported_failure(&self) -> bool {
        self.0.queue.has_reported_failure()
    }

    /// Like `launch`, with an event whose `timing` is the kernel's.
    #[pyo3(signature = (kernel, grid, /, *args))]
    fn launch_recorded(
        this: &Bound<'_, Self>,
        kernel: &Bound<'_, Kernel>,
        grid: &Grid,
        args: &Bound<'_, PyTuple>,
    ) -> PyResult<Event> {
        with_arguments(this, kernel, None, &Vec::from_iter(args), |given| {
            let (kernel, stream) = (kernel.get(), this.get().guarded());
            let needs = given.iter().filter_map(Given::need).chain([kernel.need()]);
            // SAFETY: the call needs the arrays, and the program vouches for its kernel.
            stream.blocking(this.py(), needs, |stream| unsafe {
                as_args(given, |args| stream.launch_recorded(&kernel.kernel, grid.grid, args))
            })
        })
        .map(Event)
    }

    /// Checks a launch once, for `submit` on any stream of this GPU. Nothing runs.
    #[pyo3(signature = (kernel, grid, /, *args))]
    fn prepare(
        this: &Bound<'_, Self>,
        kernel: &Bound<'_, Kernel>,
        grid: &Grid,
        args: &Bound<'_, PyTuple>,
    ) -> PyResult<Prepared> {
        Prepared::new(this, kernel, grid, &Vec::from_iter(args))
    }

    /// Like `submit`, with an event whose `timing` is the kernel's.
    #[pyo3(signature = (prepared, /))]
    fn submit_recorded(&self, py: Python<'_>, prepared: &Prepared) -> PyResult<Event> {
        prepared.submit_recorded(py, self.guarded()).map(Event)
    }

    /// Queues all the work of a graph.
    #[pyo3(signature = (graph, /))]
    fn replay(&self, py: Python<'_>, graph: &Graph) -> PyResult<()> {
        // SAFETY: the call has all that the graph uses, and the program vouches for its kernels.
        graph.submit(py, self.guarded(), |stream, graph| unsafe { stream.replay(graph) })
    }

    /// Like `replay`, with an event on the graph's last packet.
    #[pyo3(signature = (graph, /))]
    fn replay_recorded(&self, py: Python<'_>, graph: &Graph) -> PyResult<Event> {
        // SAFETY: as in `replay`.
        let replay =
            |stream: &mut hsa_dispatch::Stream, graph: &_| unsafe { stream.replay_recorded(graph) };
        graph.submit(py, self.guarded(), replay).map(Event)
    }

    /// Replays a graph and waits for it. Returns each node's start and end, as `Event.timing` does.
    #[pyo3(signature = (graph, /))]
    fn replay_timed(&self, py: Python<'_>, graph: &Graph) -> PyResult<Vec<(u64, u64)>> {
        let (times, nodes) = graph.submit(py, self.guarded(), |stream, graph| {
            // SAFETY: as in `replay`.
            Ok((unsafe { stream.replay_timed(graph) }?, graph.nodes()))
        })?;
        blocking(py, &[], || {
            times.event().wait(event::wait_for(None))?;
            nodes.map(|node| times.timing(node).map(|it| (it.start_ns, it.end_ns))).collect()
        })
    }

    /// An event for all the work so far.
    fn record(&self, py: Python<'_>) -> PyResult<Event> {
        self.record_until(py, None).map(Event)
    }

    /// Makes later work wait for `event`, which may be another GPU's. The host does not wait.
    fn wait(&self, py: Python<'_>, event: &Event) -> PyResult<()> {
        self.guarded().blocking(py, [], |stream| stream.wait(&event.0))
    }

    /// Waits until the work so far has completed, or for `timeout` seconds.
    ///
    /// After a timeout or Ctrl-C the work goes on, until `abort` or until the stream is dropped.
    #[pyo3(signature = (timeout=None))]
    fn synchronize(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let time = event::timeout(timeout)?;
        let event = self.record_until(py, time.map(|time| Instant::now() + time))?;
        // Other threads can use the stream meanwhile.
        let waited = blocking(py, &[], || event.wait(event::wait_for(time)));
        *self.0.overdue.lock() = waited.is_err().then_some(event);
        waited?;
        // The library's own call is the one that frees what was dropped.
        if are_free(py, &[self.guarded().to_write()]) {
            self.guarded().blocking(py, [], |stream| {
                if stream.query().is_ok_and(|is_idle| is_idle) {
                    let _failed_later =
                        stream.synchronize_with(event::wait_for(Some(Duration::ZERO)));
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Whether all its work has completed.
    fn query(&self, py: Python<'_>) -> PyResult<bool> {
        self.guarded().blocking(py, [], |stream| stream.query())
    }

    /// Takes its queue off the GPU, with any kernel that is running. Its waiters get an error.
    fn abort(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, &[], || {
            self.0.aborter.abort();
            Ok(())
        })
    }

    fn _copy(
        &self,
        py: Python<'_>,
        to: &Memory,
        source: &Memory,
        shape: [usize; 4],
    ) -> PyResult<()> {
        if to.overlaps(source) {
            return Err(raise(invalid("the source and the destination overlap")));
        }
        self.guarded().blocking(py, [to.need(true), source.need(false)], |stream| {
            // SAFETY: the call needs the destination, which is apart from the source.
            let (to, source) = (unsafe { to.slice_mut() }?, source.slice()?);
            match shape {
                // Only a plain copy may go to a copy engine.
                [1, ..] => stream.copy(to, source),
                _ => stream.copy_2d(to, source, rows(shape)),
            }
        })
    }

    fn _upload(&self, py: Python<'_>, to: &Memory, values: PyBuffer<u8>) -> PyResult<()> {
        let values = contents(&values)?;
        self.guarded().blocking(py, [to.need(true)], |stream| {
            // SAFETY: the call needs the destination, and the values are staged first.
            stream.upload(unsafe { to.slice_mut() }?, values)
        })
    }

    fn _fill(&self, py: Python<'_>, to: &Memory, pattern: &[u8]) -> PyResult<()> {
        self.guarded().blocking(py, [to.need(true)], |stream| {
            // SAFETY: the call needs the destination.
            stream.fill_bytes(unsafe { to.slice_mut() }?, pattern)
        })
    }
}

pub(crate) fn priority_named(name: &str) -> Result<Priority> {
    match name {
        "low" => Ok(Priority::Low),
        "normal" => Ok(Priority::Normal),
        "high" => Ok(Priority::High),
        _ => Err(invalid(format_args!("{name:?} is not a priority"))
            .with_fix("use \"low\", \"normal\" or \"high\"")),
    }
}
