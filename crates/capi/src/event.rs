//! Events and their timestamps.

use std::time::Duration;

use hsa_dispatch::{Event, NodeId, NodeTimes, Result, Stream, Wait};

use crate::boundary::{invalid, required};
use crate::handle::{create, destroy, exclusive, shared};
use crate::{StreamState, guard, hsad_event, hsad_gpu, hsad_status, hsad_stream, no_node};

/// What a `hsad_event` holds.
#[derive(Debug)]
pub struct EventState {
    pub(crate) event: Event,
    /// Its stream's way to wait.
    wait: Wait,
    /// If it ends a timed replay: the times, and the graph's nodes.
    pub(crate) nodes: Option<Box<(NodeTimes, Vec<NodeId>)>>,
}

impl EventState {
    pub(crate) fn new(event: Event, wait: Wait) -> Self {
        Self { event, wait, nodes: None }
    }
}

/// Gives the caller the event that `record` makes on `stream`.
#[inline(never)]
pub(crate) fn recorded(
    stream: Option<&mut hsad_stream>,
    out: Option<&mut *mut hsad_event>,
    record: impl FnOnce(&mut Stream) -> Result<Event>,
) -> Result<()> {
    create(out, || {
        let StreamState { stream, wait } = exclusive(stream)?;
        Ok(EventState::new(record(stream)?, *wait))
    })
}

/// A new event for all the stream's work so far.
///
/// One thread per stream. Release the event with hsad_event_destroy.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_stream_record(
    stream: Option<&mut hsad_stream>,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    guard(|| recorded(stream, event, Stream::record))
}

/// Makes the stream's later work wait for an event of any GPU. The host does not wait.
///
/// One thread per stream. The event may be destroyed at once.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_stream_wait(
    stream: Option<&mut hsad_stream>,
    event: Option<&hsad_event>,
) -> hsad_status {
    guard(|| exclusive(stream)?.stream.wait(&shared(event)?.event))
}

/// Destroys an event that no other call is using, whether or not it has completed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_event_destroy(event: *mut hsad_event) -> hsad_status {
    // SAFETY: the caller gives the handle up.
    guard(|| unsafe { destroy(event) })
}

/// Waits until it has completed and the host can read the results. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_event_synchronize(event: Option<&hsad_event>) -> hsad_status {
    guard(|| shared(event).and_then(|EventState { event, wait, .. }| event.wait(*wait)))
}

/// Like hsad_event_synchronize, for at most this long. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_event_synchronize_for(
    event: Option<&hsad_event>,
    timeout_ns: u64,
) -> hsad_status {
    guard(|| {
        let EventState { event, wait, .. } = shared(event)?;
        event.wait(wait.timeout(Duration::from_nanos(timeout_ns)))
    })
}

/// Whether it has completed. It never waits, and fails if the event never will. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_event_query(
    event: Option<&hsad_event>,
    done: Option<&mut bool>,
) -> hsad_status {
    guard(|| {
        let done = required(done, "done")?;
        shared(event)?.event.query().map(|is_done| *done = is_done)
    })
}

/// When the GPU ran a completed event's packet, which for a launch's event is the kernel.
///
/// Any thread. All events share one clock, so their times can be subtracted.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_event_timing(
    event: Option<&hsad_event>,
    start_ns: Option<&mut u64>,
    end_ns: Option<&mut u64>,
) -> hsad_status {
    guard(|| {
        let (start, end) = (required(start_ns, "start_ns")?, required(end_ns, "end_ns")?);
        let timing = shared(event)?.event.timing()?;
        (*start, *end) = (timing.start_ns, timing.end_ns);
        Ok(())
    })
}

/// When the GPU ran one node of the replay that this completed event of hsad_replay_timed ends.
///
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_event_node_timing(
    event: Option<&hsad_event>,
    node: usize,
    start_ns: Option<&mut u64>,
    end_ns: Option<&mut u64>,
) -> hsad_status {
    guard(|| {
        let (start, end) = (required(start_ns, "start_ns")?, required(end_ns, "end_ns")?);
        let timed = shared(event)?.nodes.as_deref();
        let (times, ids) =
            timed.ok_or_else(|| invalid("the event is not from hsad_replay_timed"))?;
        let timing = times.timing(*ids.get(node).ok_or_else(|| no_node(node, ids.len()))?)?;
        (*start, *end) = (timing.start_ns, timing.end_ns);
        Ok(())
    })
}

/// Converts two readings of wall_clock64() by a kernel on this GPU to the clock of events. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_gpu_timing_of_ticks(
    gpu: Option<&hsad_gpu>,
    start_ticks: u64,
    end_ticks: u64,
    start_ns: Option<&mut u64>,
    end_ns: Option<&mut u64>,
) -> hsad_status {
    guard(|| {
        let (start, end) = (required(start_ns, "start_ns")?, required(end_ns, "end_ns")?);
        let timing = shared(gpu)?.gpu.timing_of_ticks(start_ticks, end_ticks)?;
        (*start, *end) = (timing.start_ns, timing.end_ns);
        Ok(())
    })
}
