//! Progress whose work is run by something other than the packet processor: a resident kernel.
//!
//! It has stamps, ticks, marks and failures as a stream has. Only the packets differ: where a stream
//! would write a barrier packet that sets or awaits a signal, the [`Detour`] is asked to do that.
//! A tick has no longest length, as there are no kernargs to take back.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use super::event::Event;
use super::gate::Guard;
use super::mark::Volume;
use super::order::Order;
use super::producer::{Producer, barrier_packet};
use super::streams::Progress;
use super::submit::Request;
use super::submitter::Submitter;
use crate::error::Result;
use crate::lifetime::{Origin, Use, Uses};
use crate::runtime::health;
use crate::signal::{Signal, Waiting};

/// Its room counts requests. Work always leaves one spare, so that a visitor can end the tick.
pub(crate) trait Detour: Send + 'static {
    /// Whether this many more requests fit.
    fn has_room(&mut self, requests: u64) -> bool;
    /// Has `signal` set to 0 after all work so far, and after a system-scope release.
    fn set_later(&mut self, signal: &Signal);
    /// Holds later work until `signal` is 0, and acquires at system scope then.
    fn wait_for(&mut self, signal: &Signal);
}

/// The most that one submission posts, the spare, and what a visitor may take while it waits.
const NEEDED_ROOM: u64 = 4;

/// The owner's end. Its errors have not been through [`Submitter::report`].
pub(crate) struct Detoured<D> {
    pub(crate) submitter: Submitter,
    detour: PhantomData<fn(D)>,
}

/// Lets another thread reach the detour.
pub(crate) struct Visitor<D>(Arc<Progress>, PhantomData<fn(D)>);

/// The state behind the gate of a producer whose detour is a `D`.
pub(crate) struct Inside<'a, D>(Guard<'a, Producer>, PhantomData<fn(D)>);

impl<D: Detour> Detoured<D> {
    /// `submitter` is new, and is to write no packets.
    pub(crate) fn new(mut submitter: Submitter, detour: D) -> Self {
        submitter.owner.enter().detour = Some(Box::new(detour));
        Self { submitter, detour: PhantomData }
    }

    pub(crate) fn visitor(&self) -> Visitor<D> {
        Visitor(Arc::clone(&self.submitter.progress), PhantomData)
    }

    /// Passes the gate, unless the queue has failed.
    #[inline]
    pub(crate) fn enter(&mut self) -> Result<Inside<'_, D>> {
        self.submitter.enter().map(|producer| Inside(producer, PhantomData))
    }

    /// Passes the gate, to look at what was done before any failure.
    #[inline]
    pub(crate) fn enter_even_if_failed(&mut self) -> Result<Inside<'_, D>> {
        health::check().map(|()| Inside(self.submitter.owner.enter(), PhantomData))
    }

    /// The fast path: spends one credit and enters, if `uses` carry the current stamp.
    #[inline(always)]
    pub(crate) fn try_spend(&mut self, uses: &impl Uses) -> Option<Inside<'_, D>> {
        if health::alarmed() {
            return None;
        }
        let mut producer = self.submitter.owner.try_enter()?;
        if producer.credit == 0 || !uses.are_current(&producer.epoch) {
            return None;
        }
        producer.credit -= 1;
        Some(Inside(producer, PhantomData))
    }

    /// Enters once there is room for two requests.
    pub(crate) fn enter_with_room(&mut self, waiting: &mut Waiting) -> Result<Inside<'_, D>> {
        let has_room = |this: &mut Self| this.enter().map(|mut it| it.get().has_room(NEEDED_ROOM));
        if !has_room(self)? {
            let latch = Arc::clone(self.submitter.queue().latch());
            waiting.poll(|| has_room(self).unwrap_or(false), || latch.check())?;
        }
        self.enter()
    }

    /// Orders work after what conflicts with its uses. `post` then adds it, and returns the credit
    /// for more. It is told where the contents come from, unless they are as the detour left them.
    pub(crate) fn submit(
        &mut self,
        uses: &dyn Uses,
        waiting: &mut Waiting,
        post: impl FnOnce(&mut D, Option<Origin>) -> u64,
    ) -> Result<()> {
        let mut order: Option<Order> = None;
        loop {
            let mut inside = self.enter_with_room(waiting)?;
            let (epoch, gpu) = (inside.0.epoch, inside.0.queue.gpu());
            let mut origin = None;
            if let Some(order) = &order {
                uses.all(&mut |used| {
                    let is_unknown = used.stamp(&epoch, gpu) == Origin::Unknown;
                    origin = is_unknown.then_some(Origin::Unknown).or(origin);
                    true
                });
                order.spoiled.mend(false);
                origin.get_or_insert(Origin::Outside);
            } else if uses.are_renewable(&epoch) {
                uses.renew(&epoch);
            } else {
                drop(inside);
                order = self.follow_conflicts(uses, waiting)?;
                continue;
            }
            let credit = post(inside.get(), origin);
            inside.0.grant(credit);
            return Ok(());
        }
    }

    /// Returns `None` if a stream has failed meanwhile, which may have spoiled one of `uses`.
    fn follow_conflicts(
        &mut self,
        uses: &dyn Uses,
        waiting: &mut Waiting,
    ) -> Result<Option<Order>> {
        let order = self.submitter.find_order(&Request::new(uses), waiting)?;
        for event in &order.after {
            if !self.enter_with_room(waiting)?.follow(event) {
                return Ok(None);
            }
        }
        Ok(Some(order))
    }

    /// Makes later work wait for `event`.
    pub(crate) fn wait_for(&mut self, event: &Event, waiting: &mut Waiting) -> Result<()> {
        let mut inside = self.enter_with_room(waiting)?;
        // An event that completed before its stream failed is as good as any.
        if inside.follow(event) { Ok(()) } else { event.look().map(drop) }
    }

    /// Ends the tick.
    pub(crate) fn record(&mut self, waiting: &mut Waiting) -> Result<Event> {
        loop {
            if let Some(event) = self.enter_with_room(waiting)?.0.end_tick_on_detour()? {
                return Ok(event);
            }
        }
    }
}

impl<D> Visitor<D> {
    /// Passes the gate from a thread that is not inside, unless the queue has failed.
    pub(crate) fn enter(&self) -> Result<Inside<'_, D>> {
        health::check()?;
        let producer = self.0.gate.visit();
        producer.queue.latch().check().map(|()| Inside(producer, PhantomData))
    }
}

impl<D: Detour> Inside<'_, D> {
    #[inline(always)]
    pub(crate) fn get(&mut self) -> &mut D {
        // SAFETY: `Detoured::new` has stored a `D`, which nothing replaces.
        unsafe { &mut *ptr::from_mut(self.0.detour.as_deref_mut().unwrap_unchecked()).cast() }
    }

    /// Whether work has made this use before, and no one else has changed the resource since.
    pub(crate) fn has_used(&self, used: Use<'_>) -> bool {
        used.is_renewable(&self.0.epoch)
    }

    /// Sends the next submission through the slow path.
    pub(crate) fn withhold_credit(&mut self) {
        self.0.withhold_credit();
    }

    /// Completes the open tick without a mark. The caller has seen all work so far end, with a
    /// system-scope release after it.
    pub(crate) fn conclude(&mut self) {
        let producer = &mut *self.0;
        producer.reclaim();
        if producer.in_flight.is_empty() {
            producer.held.clear();
            producer.begin_tick();
            producer.epoch.advance().complete();
        }
    }

    /// Returns false if the event's stream has failed. A later failure finds the mark held.
    fn follow(&mut self, event: &Event) -> bool {
        let is_healthy = event.0.latch.get().is_none();
        if is_healthy {
            self.0.hold(&event.0, &mut barrier_packet());
            self.0.grant(0);
            self.get().wait_for(event.signal());
        }
        is_healthy
    }
}

impl Producer {
    /// [`Producer::try_end_tick`] for a detour. A kernel's store raises no interrupt.
    #[cold]
    pub(super) fn end_tick_on_detour(&mut self) -> Result<Option<Event>> {
        if !self.detour.as_mut().is_some_and(|detour| detour.has_room(1)) {
            return Ok(None);
        }
        self.ready_mark(Volume::Quiet)?;
        let mark = self.take_mark(Volume::Quiet);
        let event = self.end_tick(|_| mark, 0, &mut barrier_packet());
        self.begin_tick();
        // The tick says nothing of the queue's packets, the last of which may be running.
        let running = self.queue.write_index().unwrap_or(0).saturating_sub(1);
        self.in_flight.back_mut().into_iter().for_each(|tick| tick.packets_end = running);
        self.detour.iter_mut().for_each(|detour| detour.set_later(event.signal()));
        Ok(Some(event))
    }
}
