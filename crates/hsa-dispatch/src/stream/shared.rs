//! The part of a stream that other threads can reach, and the list that they find it in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
        // A failed stream can outlive its claim to the timeline, and is replaced here.
        let _failed = STREAMS.lock().insert(timeline, Arc::clone(&shared));
        shared
    }

    pub(super) fn unregister(self: &Arc<Self>) {
        let mut streams = STREAMS.lock();
        if streams.get(&self.timeline).is_some_and(|listed| Arc::ptr_eq(listed, self)) {
            streams.remove(&self.timeline);
        }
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

    /// Passes an error on. If the queue has failed, it is stopped first, so that the stream refuses
    /// more work and its buffers can be used again.
    #[cold]
    pub(super) fn report(&self, cause: Error, action: &str) -> Error {
        if cause.kind() == ErrorKind::QueueFailed {
            failure::settle();
        }
        self.queue.explain_timeout(cause, action)
    }

    pub(super) fn wait_for_room(&self, count: u64, waiting: &mut Waiting) -> Result<()> {
        self.queue.wait_for_stream_room(count, waiting).inspect_err(|_| failure::settle())
    }

    /// Ends the tick with a barrier packet, or returns `None` if the ring is full.
    #[inline(always)]
    pub(super) fn try_mark(
        &self,
        producer: &mut Producer,
        volume: Volume,
    ) -> Result<Option<Event>> {
        self.queue.check()?;
        let pool = producer.prepare_mark(volume, &self.queue)?;
        let Some(id) = producer.writer.claim(1) else { return Ok(None) };
        let event = producer.end_tick(pool, id);
        let packet = event.completed_by(barrier_packet());
        // SAFETY: the slot is claimed, and the mark's signal is in flight until it completes.
        unsafe { producer.writer.put(id, packet.header, &packet) };
        Ok(Some(event))
    }

    /// An event that completes no sooner than `stamp`, or `None` if the stamp is complete.
    pub(super) fn event_covering(
        &self,
        stamp: Stamp,
        waiting: &mut Waiting,
    ) -> Result<Option<Event>> {
        loop {
            // One visit both looks and marks, so that no mark follows the stream's last packet.
            let mut producer = self.gate.visit()?;
            producer.reclaim(&self.queue);
            if stamp.is_complete() {
                return Ok(None);
            }
            if let Some(tick) = producer.in_flight.iter().find(|tick| tick.mark.stamp() >= stamp) {
                return Ok(Some(Event::new(&tick.mark)));
            }
            let attempt = self.try_mark(&mut producer, self.event_volume());
            drop(producer);
            match attempt.map_err(|cause| self.report(cause, "recording an event"))? {
                Some(event) => return Ok(Some(event)),
                None => self.wait_for_room(1, waiting)?,
            }
        }
    }
}

/// The latest work of each stream, on one GPU or on all.
pub(crate) fn queued_work(on: Option<Gpu>) -> Result<Stamps> {
    health::check()?;
    let mut stamps = Stamps::new();
    for stream in Shared::all().iter().filter(|stream| on.is_none_or(|gpu| gpu == stream.gpu)) {
        let mut producer = stream.gate.visit()?;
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
        lifetime::release_all_finished();
        stamps.into_iter().try_for_each(Stamp::check_results)
    }
}

/// Ensures that `stamp` will complete, even if its stream gets no more work.
pub(crate) fn end_tick_of(stamp: Stamp) -> Result<()> {
    let Some(stream) = Shared::of(stamp).filter(|_| !stamp.is_complete()) else { return Ok(()) };
    match stream.event_covering(stamp, &mut stream.wait.start()) {
        Err(failure) if failure.kind() != ErrorKind::QueueFailed => Err(failure),
        _ => Ok(()),
    }
}

/// Waits until the work of `stamp` has finished or has been stopped, as its stream would wait.
pub(crate) fn wait_for(stamp: Stamp) -> Result<()> {
    if stamp.is_complete() {
        return Ok(());
    }
    health::check()?;
    let stream = Shared::of(stamp);
    let mut waiting = stream.as_ref().map_or(Wait::default(), |stream| stream.wait).start();
    if let Some(stream) = stream {
        let event = stream.event_covering(stamp, &mut waiting);
        match event.and_then(|event| event.map_or(Ok(()), |event| event.wait_as(&mut waiting))) {
            Err(failure) if failure.kind() == ErrorKind::QueueFailed => {}
            result => return result,
        }
    }
    // The stream has failed, and copies that it started may still be running.
    waiting
        .poll(|| stamp.is_complete(), || health::check().and_then(|()| stamp.check_will_complete()))
}
