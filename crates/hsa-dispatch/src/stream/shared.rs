//! The part of a stream that other threads can reach, and the list that they find it in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::gate::Gate;
use super::mark::Volume;
use super::producer::{Producer, barrier_packet};
use super::{Event, failure};
use crate::error::{Error, ErrorKind, Result};
use crate::lifetime::{self, Stamp, Stamps};
use crate::raw::QueueHandle;
use crate::runtime::health;
use crate::signal::Waiting;
use crate::{Gpu, Wait};

/// Live streams, by timeline.
static STREAMS: Mutex<BTreeMap<usize, Arc<Shared>>> = Mutex::new(BTreeMap::new());

pub(super) struct Shared {
    /// First, so that the queue is destroyed before the memory that its packets name.
    pub(super) queue: QueueHandle,
    pub(super) gate: Gate<Producer>,
    pub(super) gpu: Gpu,
    pub(super) wait: Wait,
    /// Its failure has been dealt with, which includes its timeline.
    pub(super) settled: AtomicBool,
    timeline: usize,
}

impl Shared {
    pub(super) fn register(producer: Producer, queue: QueueHandle, wait: Wait) -> Arc<Self> {
        let (timeline, gpu) = (producer.epoch.now.timeline(), queue.gpu());
        let shared = Arc::new(Self {
            queue,
            gate: Gate::new(producer),
            gpu,
            wait,
            settled: false.into(),
            timeline,
        });
        STREAMS.lock().insert(timeline, Arc::clone(&shared));
        shared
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

    pub(super) fn is_settled(&self) -> bool {
        // ORDERING: Relaxed, as it is written and read under the lock that settling holds.
        self.settled.load(Ordering::Relaxed)
    }

    /// The volume of marks that someone may wait for later.
    #[inline]
    pub(super) fn event_volume(&self) -> Volume {
        Volume::of_events(self.wait)
    }

    /// Gives the program an error. If the queue has failed, it is stopped first, so that the stream
    /// refuses more work and its buffers can be used again.
    #[cold]
    pub(super) fn report(&self, cause: Error, action: &str) -> Error {
        if cause.kind() == ErrorKind::QueueFailed {
            failure::settle();
        }
        self.queue.explain_timeout(cause, action).announce()
    }

    /// Ends the tick with a barrier packet, or returns `None` if the ring is full.
    #[inline(always)]
    pub(super) fn try_mark(
        &self,
        producer: &mut Producer,
        volume: Volume,
    ) -> Result<Option<Event>> {
        self.queue.latch().check()?;
        let mark = producer.take_mark(volume, &self.queue)?;
        let Some(id) = producer.writer.reserve(1) else { return Ok(None) };
        let event = producer.end_tick(mark, id);
        let packet = event.completed_by(barrier_packet());
        // SAFETY: the slot is reserved, and the mark's signal is in flight until it completes.
        unsafe { producer.writer.put(id, packet.header, &packet) };
        Ok(Some(event))
    }

    /// An event that completes no sooner than `stamp`, unless that is complete or its stream has failed.
    pub(super) fn event_for(stamp: Stamp, waiting: &mut Waiting) -> Result<Option<Event>> {
        let Some(stream) = Self::of(stamp).filter(|_| !stamp.is_complete()) else {
            return Ok(None);
        };
        let mut find = || loop {
            // One visit both looks and marks, so that no mark follows the stream's last packet.
            let mut producer = stream.gate.visit();
            producer.reclaim(&stream.queue);
            if stamp.is_complete() {
                return Ok(None);
            }
            stream.queue.latch().check()?;
            let covering = producer.in_flight.partition_point(|tick| tick.mark.stamp() < stamp);
            if let Some(tick) = producer.in_flight.get(covering) {
                return Ok(Some(Event::new(&tick.mark)));
            }
            if let Some(event) = stream.try_mark(&mut producer, stream.event_volume())? {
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
    for stream in Shared::all().iter().filter(|stream| on.is_none_or(|gpu| gpu == stream.gpu)) {
        let mut producer = stream.gate.visit();
        producer.reclaim(&stream.queue);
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
        stamps.iter().copied().try_for_each(wait_for)?;
        lifetime::release_finished();
        // One error stands for all, as the program then knows that work on this GPU has failed.
        let failures: Vec<_> =
            stamps.into_iter().filter_map(Stamp::failure).map(Error::announce).collect();
        failures.into_iter().next().map_or(Ok(()), Err)
    }
}

/// Ensures that `stamp` will complete, even if its stream gets no more work.
pub(crate) fn end_tick_of(stamp: Stamp) -> Result<()> {
    Shared::event_for(stamp, &mut wait_of(stamp).start()).map(drop)
}

/// Like [`end_tick_of`], but it gives up at a full ring.
pub(super) fn follow_up(stamp: Stamp) {
    let _next_time = Shared::event_for(stamp, &mut Wait::BLOCK.timeout(Duration::ZERO).start());
}

/// How the stream of `stamp` waits.
pub(crate) fn wait_of(stamp: Stamp) -> Wait {
    Shared::of(stamp).map_or(Wait::default(), |stream| stream.wait)
}

/// Waits until the work of `stamp` has finished or has been stopped, as its stream would wait.
pub(crate) fn wait_for(stamp: Stamp) -> Result<()> {
    if stamp.is_complete() { Ok(()) } else { wait_as(stamp, &mut wait_of(stamp).start()) }
}

/// Like [`wait_for`], as part of another wait.
pub(crate) fn wait_as(stamp: Stamp, waiting: &mut Waiting) -> Result<()> {
    health::check()?;
    if let Some(event) = Shared::event_for(stamp, waiting)? {
        event.wait_as(waiting).or_else(|cause| settle_failure(event.explain_timeout(cause)))?;
    }
    // If the stream has failed, copies that it started may still be running.
    waiting
        .poll(|| stamp.is_complete(), || health::check().and_then(|()| stamp.check_will_complete()))
}
