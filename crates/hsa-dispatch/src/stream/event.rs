//! Events: points in a stream that the host and other streams can wait for.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::admit::Request;
use super::mark::{Mark, Pool};
use super::producer::{BARRIER, barrier_packet};
use super::shared::Shared;
use super::{Stream, failure};
use crate::error::{Error, ErrorKind, Result, error};
use crate::lifetime::Use;
use crate::raw::{BarrierPacket, Condition, Packet, Signal};
use crate::runtime::health;
use crate::signal::Waiting;
use crate::{Gpu, Scope, Timing, Wait};

/// A point in a stream. It completes when all work before it has, and never changes after that.
///
/// It can be waited for, polled, awaited, or given a callback. It is cheap to clone, and may outlive
/// its stream.
#[derive(Clone)]
pub struct Event(pub(super) Arc<Mark>);

impl Stream {
    /// An event for all the work so far.
    #[doc(alias = "hipEventRecord")]
    #[inline(always)]
    pub fn record(&mut self) -> Result<Event> {
        if let Some(mut inside) = self.enter_fast() {
            let producer = &mut *inside;
            if producer.has_mark(Pool::Events)
                && let Some(id) = producer.writer.reserve(1)
            {
                let event = producer.end_tick_on_credit(Pool::Events, id);
                let packet = event.completed_by(barrier_packet());
                // SAFETY: the slot is claimed, and the mark's signal is in flight until it completes.
                unsafe { producer.writer.put(id, packet.header, &packet) };
                return Ok(event);
            }
        }
        self.record_slowly()
    }

    #[cold]
    fn record_slowly(&mut self) -> Result<Event> {
        let event = self.mark(self.shared.event_volume(), &mut self.shared.wait.start());
        event.map_err(|cause| self.shared.report(cause, "recording an event"))
    }

    /// Makes later work wait for `event`, which may be another GPU's. The host does not wait.
    ///
    /// If the event's stream fails first, so does this one.
    #[doc(alias = "hipStreamWaitEvent")]
    #[inline(always)]
    pub fn wait(&mut self, event: &Event) -> Result<()> {
        let (mark, gpu) = (&event.0, self.gpu());
        if let Some(mut inside) = self.enter_fast() {
            let producer = &mut *inside;
            // A failure after this look at the latch finds the mark among those that we hold.
            if mark.gpu == gpu
                && mark.latch.get().is_none()
                && let Some(id) = producer.writer.reserve(1)
            {
                let packet = BarrierPacket::all([&mark.signal]).into();
                // SAFETY: the slot is claimed, and the mark is held until the packet has completed.
                unsafe { producer.writer.put(id, BARRIER, &packet) };
                producer.hold(mark);
                producer.credit -= 1;
                return Ok(());
            }
        }
        self.wait_slowly(event, &mut self.shared.wait.start())
    }

    #[cold]
    pub(super) fn wait_slowly(&self, event: &Event, waiting: &mut Waiting) -> Result<()> {
        let nothing: [Use<'_>; 0] = [];
        // An event that completed before its stream failed is as good as any.
        let check = || if event.0.latch.get().is_some() { event.query().map(drop) } else { Ok(()) };
        check()?;
        let mut admitted = self.admit(&Request::new(&nothing, 1), waiting)?;
        let has_failed = event.0.latch.get().is_some();
        let mut packet = self.barrier_for(&mut admitted.producer, event);
        if has_failed {
            admitted.producer.held.pop();
            packet.body = barrier_packet().body;
        }
        // SAFETY: the mark is held until the packet has completed.
        unsafe { admitted.submit(&[], packet) };
        if has_failed { check() } else { Ok(()) }
    }
}

impl Event {
    #[inline(always)]
    pub(super) fn new(mark: &Arc<Mark>) -> Self {
        Self(Arc::clone(mark))
    }

    /// `packet` as the last of this event's tick.
    ///
    /// The barrier bit makes the packet's completion that of all before it. The release is at system
    /// scope, as whoever sees a stamp complete may go on to read the results.
    #[inline(always)]
    pub(super) fn completed_by(&self, packet: Packet) -> Packet {
        let header = packet.header.with_barrier(true).with_release(Scope::System);
        Packet { header, ..packet.with_completion(&self.0.signal) }
    }

    /// The GPU of its stream.
    pub fn gpu(&self) -> Gpu {
        self.0.gpu
    }

    /// Whether it has completed. It fails if it never will.
    #[doc(alias = "hipEventQuery")]
    pub fn query(&self) -> Result<bool> {
        self.look().map_err(|cause| self.report(cause))
    }

    /// [`Event::query`] for the library's own use, which gives the program no error.
    pub(super) fn look(&self) -> Result<bool> {
        health::check_fork()?;
        if self.0.is_over() {
            self.conclude().map(|()| true)
        } else {
            self.0.latch.check().map(|()| false)
        }
    }

    /// Waits until it has completed and the host can read the results.
    #[doc(alias = "hipEventSynchronize")]
    #[inline]
    pub fn wait(&self, wait: Wait) -> Result<()> {
        self.wait_as(&mut wait.start()).map_err(|cause| self.report(cause))
    }

    /// When the GPU ran its packet, which for a recorded launch is the kernel. It must be complete.
    pub fn timing(&self) -> Result<Timing> {
        if !self.query()? {
            return Err(
                error!(InvalidInput, "the event has not completed").with_fix("wait for it first")
            );
        }
        self.0.signal.timing(self.0.gpu)
    }

    /// The time from the end of `earlier` to the end of this one, or zero if that ended later.
    #[doc(alias = "hipEventElapsedTime")]
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        Ok(Timing::new(earlier.timing()?.end_ns, self.timing()?.end_ns).duration())
    }

    /// The handle of its signal, which is 0 once it has completed. A packet of your own may wait
    /// for it for as long as you keep the event.
    pub fn as_raw(&self) -> hsa_sys::hsa_signal_t {
        self.0.signal.as_raw()
    }

    pub(super) fn signal(&self) -> &Signal {
        &self.0.signal
    }

    pub(super) fn interrupts(&self) -> bool {
        self.0.signal.interrupts()
    }

    /// Spins for as long as `waiting` allows, and returns whether the packet is over.
    #[inline]
    pub(super) fn spin(&self, waiting: &mut Waiting) -> Result<bool> {
        waiting.spin(|| self.0.is_over(), || self.0.latch.check())
    }

    #[inline]
    pub(super) fn wait_as(&self, waiting: &mut Waiting) -> Result<()> {
        match self.0.signal.wait_while(Condition::Less(1), waiting, || self.0.latch.check()) {
            // It may have completed just before its queue failed.
            Err(cause) if health::alarmed() || !self.0.is_over() => Err(cause),
            _ => self.conclude(),
        }
    }

    /// The packet is over: either it completed, or its signal was set by hand.
    #[inline]
    fn conclude(&self) -> Result<()> {
        if self.0.is_abandoned() {
            return self.0.latch.check();
        }
        self.0.stamp().complete();
        Ok(())
    }

    /// Gives the program an error; see [`Shared::report`].
    #[cold]
    pub(super) fn report(&self, cause: Error) -> Error {
        if cause.kind() == ErrorKind::QueueFailed {
            failure::settle();
        }
        self.explain_timeout(cause).announce()
    }

    #[cold]
    pub(super) fn explain_timeout(&self, cause: Error) -> Error {
        match (cause.kind() == ErrorKind::Timeout).then(|| Shared::of(self.0.stamp())).flatten() {
            Some(stream) => stream.queue.explain_timeout(cause, "waiting for work"),
            None => cause,
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({:?} on {})", self.0.signal, self.0.gpu)
    }
}
