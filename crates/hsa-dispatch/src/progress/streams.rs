//! The part of a stream that other threads can reach, and the list that they find it in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;

use super::event::Event;
use super::failure;
use super::gate::Gate;
use super::producer::Producer;
use crate::error::{Error, ErrorKind, Result};
use crate::lifetime::{self, Stamp, Stamps};
use crate::queue::QueueHandle;
use crate::runtime::{Gpu, health};
use crate::signal::{Wait, Waiting};

/// Live streams, by timeline.
static STREAMS: Mutex<BTreeMap<usize, Arc<Progress>>> = Mutex::new(BTreeMap::new());

pub(super) struct Progress {
    pub(super) queue: QueueHandle,
    pub(super) gate: Arc<Gate<Producer>>,
    pub(super) wait: Wait,
    /// Its failure has been dealt with.
    // ORDERING: Relaxed, as it is written and read under the lock that settling holds.
    pub(super) is_settled: AtomicBool,
    pub(super) timeline: usize,
}

impl Progress {
    pub(super) fn register(
        queue: QueueHandle,
        gate: Arc<Gate<Producer>>,
        wait: Wait,
        timeline: usize,
    ) -> Arc<Self> {
        let progress = Arc::new(Self { queue, gate, wait, is_settled: false.into(), timeline });
        STREAMS.lock().insert(timeline, Arc::clone(&progress));
        progress
    }

    pub(super) fn unregister(&self) {
        let _dropped_unlocked = STREAMS.lock().remove(&self.timeline);
    }

    pub(super) fn all() -> Vec<Arc<Self>> {
        STREAMS.lock().values().cloned().collect()
    }

    /// The stream on the timeline of `stamp`. If the stamp is complete, it may be a later one.
    pub(super) fn of(stamp: Stamp) -> Option<Arc<Self>> {
        STREAMS.lock().get(&stamp.timeline()).cloned()
    }

    /// An event that completes no sooner than `stamp`, unless that is complete or its stream has failed.
    pub(super) fn event_for(stamp: Stamp, waiting: &mut Waiting) -> Result<Option<Event>> {
        let Some(stream) = Self::of(stamp).filter(|_| !stamp.is_complete()) else {
            return Ok(None);
        };
        let mut find = || loop {
            // One visit both looks and marks, so that no mark follows the stream's last packet.
            let mut producer = stream.gate.visit();
            producer.reclaim();
            if stamp.is_complete() {
                return Ok(None);
            }
            stream.queue.latch().check()?;
            let covering = producer.in_flight.partition_point(|tick| tick.mark.stamp() < stamp);
            if let Some(tick) = producer.in_flight.get(covering) {
                return Ok(Some(Event(Arc::clone(&tick.mark))));
            }
            let volume = producer.event_marks.volume;
            if let Some(event) = producer.try_end_tick(volume)? {
                return Ok(Some(event));
            }
            drop(producer);
            stream.queue.wait_for_stream_room(1, waiting)?;
        };
        find().or_else(|cause| settle_failure(cause).map(|()| None))
    }
}

/// Deals with the failure of a queue, which is not the caller's to report. Passes other errors on.
fn settle_failure(cause: Error) -> Result<()> {
    if cause.kind() != ErrorKind::QueueFailed || health::alarmed() {
        return Err(cause);
    }
    failure::settle();
    Ok(())
}

/// The latest work of each stream, on one GPU or on all.
pub(crate) fn queued_work(on: Option<Gpu>) -> Result<Stamps> {
    health::check()?;
    let mut stamps = Stamps::new();
    for stream in
        Progress::all().iter().filter(|stream| on.is_none_or(|gpu| gpu == stream.queue.gpu()))
    {
        let mut producer = stream.gate.visit();
        producer.reclaim();
        let has_failed = stream.queue.latch().get().is_some();
        stamps.extend(if has_failed { Some(producer.epoch.now) } else { producer.latest_work() });
    }
    Ok(stamps)
}

impl Gpu {
    /// Waits for the work that its streams have queued so far, and fails if any of that does.
    #[doc(alias = "hipDeviceSynchronize")]
    pub fn synchronize(self) -> Result<()> {
        let stamps = queued_work(Some(self))?;
        stamps.iter().copied().try_for_each(|stamp| wait_for(stamp, None))?;
        lifetime::release_finished();
        // One error stands for all, as the program then knows that work on this GPU has failed.
        let failures: Vec<_> =
            stamps.into_iter().filter_map(Stamp::failure).map(Error::announce).collect();
        failures.into_iter().next().map_or(Ok(()), Err)
    }
}

/// Ensures that `stamp` will complete, even if its stream gets no more work.
pub(crate) fn end_tick_of(stamp: Stamp) -> Result<()> {
    Progress::event_for(stamp, &mut wait_of(stamp).start()).map(drop)
}

/// Like [`end_tick_of`], but it gives up at a full ring.
pub(crate) fn follow_up(stamp: Stamp) {
    let _next_time = Progress::event_for(stamp, &mut Wait::BLOCK.timeout(Duration::ZERO).start());
}

/// How the stream of `stamp` waits.
pub(crate) fn wait_of(stamp: Stamp) -> Wait {
    Progress::of(stamp).map_or(Wait::default(), |stream| stream.wait)
}

/// `wait` as a destructor uses it. During a panic the work may be waiting for what the program
/// will now never do.
pub(crate) fn wait_in_drop(wait: Wait) -> Wait {
    if std::thread::panicking() { wait.at_most(Duration::from_secs(1)) } else { wait }
}

/// Waits until the work of `stamp` has finished or has been stopped: as part of `waiting`, or else
/// as its stream would wait.
pub(crate) fn wait_for(stamp: Stamp, waiting: Option<&mut Waiting>) -> Result<()> {
    health::check()?;
    if stamp.is_complete() {
        return Ok(());
    }
    let mut own = wait_of(stamp).start();
    let waiting = waiting.unwrap_or(&mut own);
    if let Some(event) = Progress::event_for(stamp, waiting)? {
        event.wait_as(waiting).or_else(|cause| settle_failure(event.explain_timeout(cause)))?;
    }
    // If the stream has failed, copies that it started may still be running.
    waiting
        .poll(|| stamp.is_complete(), || health::check().and_then(|()| stamp.check_will_complete()))
}
