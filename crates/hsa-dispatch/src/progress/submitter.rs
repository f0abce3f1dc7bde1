//! The owner's end of a stream's progress.

use std::sync::Arc;

use super::event::Event;
use super::failure::settle;
use super::gate::{Guard, Owner};
use super::mark::Volume;
use super::producer::Producer;
use super::streams::Progress;
use crate::error::{Error, ErrorKind, Result};
use crate::lifetime::{self, Stamp};
use crate::memory::{KernargMemory, KernargPlace};
use crate::packet::Header;
use crate::queue::{Queue, QueueHandle};
use crate::runtime::{Gpu, health};
use crate::signal::{Wait, Waiting};

/// Only the errors of [`Submitter::submit`] and [`Submitter::check`] have been through
/// [`Submitter::report`]. Whoever gives one of the others to the program calls that.
pub(crate) struct Submitter {
    pub(super) progress: Arc<Progress>,
    pub(super) owner: Owner<Producer>,
    pub(crate) gpu: Gpu,
}

impl Submitter {
    pub(crate) fn new(queue: Queue, kernargs: KernargMemory, wait: Wait) -> Result<Self> {
        let (writer, queue) = queue.into_parts();
        queue.note_followed();
        let mut owner = Owner::new(Producer::new(writer, queue.clone(), kernargs, wait)?);
        let (gpu, timeline) = (queue.gpu(), owner.enter().epoch.now.timeline());
        Ok(Self {
            progress: Progress::register(queue, Arc::clone(owner.gate()), wait, timeline),
            owner,
            gpu,
        })
    }

    pub(crate) fn queue(&self) -> &QueueHandle {
        &self.progress.queue
    }

    pub(crate) fn wait(&self) -> Wait {
        self.progress.wait
    }

    #[inline]
    pub(crate) fn timeline(&self) -> usize {
        self.progress.timeline
    }

    /// Passes the gate, unless the queue has failed.
    #[inline]
    pub(super) fn enter(&mut self) -> Result<Guard<'_, Producer>> {
        health::check()?;
        let producer = self.owner.enter();
        producer.queue.latch().check().map(|()| producer)
    }

    /// Gives the program an error. If the queue has failed, it is stopped first, so that the stream
    /// refuses more work and its buffers can be used again.
    #[cold]
    pub(crate) fn report(&self, cause: Error, action: &str) -> Error {
        if cause.kind() == ErrorKind::QueueFailed {
            settle();
        }
        self.queue().explain_timeout(cause, action).announce()
    }

    /// Gives all later launches this header, or the usual ones again.
    pub(crate) fn choose_header(&mut self, header: Option<Header>) -> Result<()> {
        self.enter().map(|mut producer| producer.choose_header(header))
    }

    /// Keeps launches off the fast path, which knows of no hook, or lets them back.
    pub(crate) fn set_hooked(&mut self, is_hooked: bool) -> Result<()> {
        let mut producer = self.enter()?;
        producer.is_always_slow =
            is_hooked || producer.kernarg_memory.place() == KernargPlace::Device;
        producer.withhold_credit();
        Ok(())
    }

    /// An event that belongs to no tick, for a copy engine to complete.
    pub(crate) fn event_for_engine(&mut self) -> Result<Event> {
        let mut producer = self.enter()?;
        producer.ready_mark(Volume::Quiet)?;
        let mark = producer.take_mark(Volume::Quiet);
        mark.set_stamp(Stamp::NONE);
        Ok(Event(mark))
    }

    /// A stamp that covers all work so far, unless that is known to be complete.
    pub(crate) fn latest_work(&mut self) -> Result<Option<Stamp>> {
        let mut producer = self.enter()?;
        producer.reclaim();
        Ok(producer.latest_work())
    }

    /// Whether all work has completed. If not, it will be seen to, even if no more follows.
    pub(crate) fn is_idle(&mut self) -> Result<bool> {
        let mut producer = self.enter()?;
        if producer.has_unmarked_packets() {
            producer.try_end_tick(Volume::Quiet)?;
        }
        producer.reclaim();
        Ok(producer.latest_work().is_none())
    }

    /// Whether its queue is healthy, and has or may get other producers.
    pub(crate) fn shares_healthy_queue(&mut self) -> bool {
        self.enter().is_ok_and(|producer| !producer.writer.is_only_producer())
    }

    /// Ends the tick with a barrier packet, waiting outside the gate while the ring is full.
    #[inline]
    pub(super) fn end_tick(&mut self, volume: Volume, waiting: &mut Waiting) -> Result<Event> {
        loop {
            if let Some(event) = self.enter()?.try_end_tick(volume)? {
                return Ok(event);
            }
            self.queue().wait_for_stream_room(1, waiting)?;
        }
    }

    /// Waits for all work. It spins on a quiet mark, and adds one that interrupts only to block.
    pub(crate) fn drain(&mut self, wait: Wait) -> Result<()> {
        let (mut waiting, mut producer) = (wait.start(), self.enter()?);
        producer.reclaim();
        let mut latest = producer.in_flight.back().map(|tick| Event(Arc::clone(&tick.mark)));
        let has_unmarked_packets = producer.has_unmarked_packets();
        drop(producer);
        if has_unmarked_packets {
            let volume = if wait.only_blocks() { Volume::Loud } else { Volume::Quiet };
            latest = Some(self.end_tick(volume, &mut waiting)?);
        }
        if let Some(mut event) = latest {
            if !event.signal().interrupts() && !event.spin(&mut waiting)? {
                event = self.end_tick(Volume::Loud, &mut waiting)?;
            }
            event.wait_as(&mut waiting)?;
            // If the queue has failed by now, the work that was waited for has still completed.
            let _failed_later = self.latest_work();
        }
        lifetime::release_finished();
        Ok(())
    }

    /// Waits for all work, and completes the open tick so that no visitor adds any.
    pub(crate) fn finish(&mut self, wait: Wait) -> Result<()> {
        loop {
            self.drain(wait)?;
            let mut producer = self.enter()?;
            producer.reclaim();
            // A visitor may have added a mark since, which another stream may be waiting for.
            if producer.in_flight.is_empty() {
                producer.epoch.now.complete();
                return Ok(());
            }
        }
    }

    /// Takes a finished or failed stream off the list. One that stays there is never freed.
    pub(crate) fn unregister(&self) {
        self.progress.unregister();
    }
}
