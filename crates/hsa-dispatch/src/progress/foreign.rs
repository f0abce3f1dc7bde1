//! Packets that deal with other people's work, and the signals that a stream keeps for them.

use std::sync::Arc;

use super::event::Event;
use super::mark::Mark;
use super::producer::{Producer, barrier_packet};
use super::submit::Request;
use super::submitter::Submitter;
use crate::error::Result;
use crate::lifetime::{Stamp, Uses};
use crate::packet::{BarrierPacket, Packet, Scope};
use crate::runtime::health;
use crate::signal::{Signal, Wait};

/// What a submission has to do with work that the library cannot see.
#[derive(Clone)]
pub(crate) enum Foreign {
    /// It waits until the signal is 0. If the work behind it `is_sure` to get there, and the signal
    /// to stay 0, then even a failed stream keeps its memory for that long.
    Awaits { signal: Arc<Signal>, is_sure: bool },
    /// It decrements the signal.
    Sets(Arc<Signal>),
    /// It is the program's own packet.
    Packet,
}

impl Submitter {
    /// Submits a barrier packet that holds the stream until `signal` is 0.
    pub(crate) fn await_signal(
        &mut self,
        signal: &Arc<Signal>,
        is_sure: bool,
        uses: &dyn Uses,
    ) -> Result<()> {
        let packet = Packet::from(BarrierPacket::all([&**signal]));
        let packet = Packet { header: packet.header.with_release(Scope::None), ..packet };
        let foreign = Foreign::Awaits { signal: Arc::clone(signal), is_sure };
        let request = Request { foreign: Some(&foreign), ..Request::new(uses) };
        // SAFETY: a barrier packet uses no memory, and the stream keeps the signal.
        unsafe { self.submit_foreign(&request, packet) }.map(drop)
    }

    /// Submits a barrier packet that decrements `signal`, and one with a mark. After a failure, that
    /// mark is all that tells whether the signal was set.
    ///
    /// The acquire is for foreign kernels, which may not expect what a copy engine or the host wrote.
    pub(crate) fn set_signal(
        &mut self,
        signal: &Arc<Signal>,
        uses: &dyn Uses,
    ) -> Result<Option<Event>> {
        let leading = &[Packet::from(BarrierPacket::all([])).with_completion(signal)];
        let foreign = Some(&Foreign::Sets(Arc::clone(signal)));
        let request = Request { leading, foreign, wants_event: true, ..Request::new(uses) };
        // SAFETY: barrier packets use no memory, and the stream keeps the signal.
        unsafe { self.submit_foreign(&request, barrier_packet()) }
    }

    /// Stamps `uses` with the open tick. Only a use that needs ordering takes a packet.
    pub(crate) fn track(&mut self, uses: &dyn Uses) -> Result<()> {
        let is_renewed = self.enter().is_ok_and(|producer| {
            let is_renewable = uses.are_renewable(&producer.epoch);
            is_renewable.then(|| uses.renew(&producer.epoch)).is_some()
        });
        if is_renewed {
            return Ok(());
        }
        // SAFETY: a barrier packet uses no memory.
        unsafe { self.submit_foreign(&Request::new(uses), barrier_packet()) }.map(drop)
    }

    /// # Safety
    /// The caller vouches for what the packet does, given that `uses` stay alive and in order.
    pub(crate) unsafe fn submit_packet(&mut self, packet: Packet, uses: &dyn Uses) -> Result<()> {
        // The last packet may have to carry a mark.
        let (leading, last) = match packet.can_take_completion() {
            true => (&[][..], packet),
            false => (&[packet][..], barrier_packet()),
        };
        let request = Request { leading, foreign: Some(&Foreign::Packet), ..Request::new(uses) };
        // SAFETY: the caller vouches for the packet.
        unsafe { self.submit_foreign(&request, last) }.map(drop)
    }

    /// # Safety
    /// As for [`Submitter::submit`].
    unsafe fn submit_foreign(
        &mut self,
        request: &Request<'_, dyn Uses + '_>,
        last: Packet,
    ) -> Result<Option<Event>> {
        // SAFETY: the caller vouches for the packets.
        let submitted = unsafe { self.submit(request, &mut self.wait().start(), &mut |_| last) };
        submitted.map(|(_, event)| event)
    }
}

impl Producer {
    /// Keeps the signal of a packet of this tick until the tick has completed.
    #[cold]
    pub(super) fn note_foreign(&mut self, foreign: &Foreign) {
        self.has_outside_writes |= !matches!(foreign, Foreign::Sets(_));
        if !matches!(foreign, Foreign::Packet) {
            self.foreign.push_back((self.epoch.now, foreign.clone()));
        }
    }

    #[cold]
    pub(super) fn release_foreign(&mut self, completed: Stamp) {
        let released = self.foreign.partition_point(|(stamp, _)| *stamp <= completed);
        self.foreign.drain(..released);
    }
}

impl Foreign {
    /// Sets the signal that a stopped queue still owed, as its waiters cannot be told of a failure.
    /// `marks` are those that the queue had in flight, as it left them.
    pub(super) fn make_good(&self, stamp: Stamp, marks: &[Arc<Mark>]) {
        let Self::Sets(signal) = self else { return };
        let own = marks.binary_search_by_key(&stamp, |mark| mark.stamp());
        if own.is_ok_and(|at| !marks[at].is_over()) {
            // An abort can fall between the two packets, and a waiter would miss a value below 0.
            signal.decrement_above_zero();
        }
    }

    /// Whether foreign work may still use the stream's memory, and is sure to end.
    pub(super) fn is_under_way(&self) -> bool {
        matches!(self, Self::Awaits { signal, is_sure: true } if signal.value() != 0)
    }

    pub(super) fn outlast(&self) -> Result<()> {
        Wait::BLOCK.start().poll(|| !self.is_under_way(), health::check)
    }
}
