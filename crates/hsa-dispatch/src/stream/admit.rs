//! The slow path of every submission: order it, find it room, and end the tick if that is due.
//!
//! Everything that can fail comes before its slots are reserved, and everything that changes the
//! stream or a buffer comes after. So a submission that is refused or times out changes nothing.

use std::sync::Arc;

use super::gate::Guard;
use super::mark::{Mark, Volume};
use super::producer::{BARRIER, Producer};
use super::shared::{self, Shared};
use super::{Event, Stream};
use crate::Scope;
use crate::error::{Result, error};
use crate::launch::Segment;
use crate::lifetime::{Origin, Spoiled, Stamp, Stamps, Use, Uses, note};
use crate::raw::{BarrierPacket, Packet};
use crate::signal::Waiting;

/// What a submission needs.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) uses: &'a dyn Uses,
    pub(super) packets: u64,
    pub(super) kernargs: Option<Segment>,
    /// A mark for the last packet, whether or not one is due.
    pub(super) mark: Option<Volume>,
    /// A copy engine does the work, and not the stream's GPU. It gets [`Admitted::copy_marks`].
    pub(super) is_copy: bool,
    /// More of the same graph follows, so that what it replaces is not replaced yet.
    pub(super) is_partial: bool,
}

impl<'a> Request<'a> {
    pub(super) fn new(uses: &'a dyn Uses, packets: u64) -> Self {
        Self { uses, packets, kernargs: None, mark: None, is_copy: false, is_partial: false }
    }
}

/// What a submission has to know of other work.
pub(super) struct Order {
    /// The work on other streams that conflicts with it.
    after: Vec<Event>,
    spoiled: Spoiled,
}

/// Reserved slots, inside the gate. Nothing can fail any more, and they must be submitted.
#[must_use]
pub(super) struct Admitted<'a> {
    pub(super) producer: Guard<'a, Producer>,
    /// The id of the first requested packet. The reservation may begin with barrier packets.
    pub(super) first: u64,
    start: u64,
    /// The address of the kernarg segment, if one was requested.
    pub(super) kernargs: u64,
    /// The event of all earlier work, and a mark for the end of the copy.
    pub(super) copy_marks: Option<(Event, Arc<Mark>)>,
    /// Whether the stream may use the same resources again in this tick without a look at them.
    pub(super) is_repeatable: bool,
    mark: Option<Arc<Mark>>,
}

impl Admitted<'_> {
    /// Publishes the packets, and returns the last one's event if it has a mark.
    ///
    /// # Safety
    /// They are as many as were requested, and the caller vouches for what they do.
    #[inline]
    pub(super) unsafe fn submit(mut self, leading: &[Packet], mut last: Packet) -> Option<Event> {
        let (producer, last_id) = (&mut *self.producer, self.first + leading.len() as u64);
        let event = self.mark.map(|mark| producer.end_tick(mark, last_id));
        match &event {
            Some(event) => last = event.completed_by(last),
            None if self.copy_marks.is_some() => producer.spend(1),
            None => producer.spend(last_id + 1 - self.start),
        }
        // SAFETY: the slots are reserved, and the caller vouches for the packets.
        unsafe {
            producer.writer.ring().write(self.first, leading);
            producer.writer.ring().write(last_id, &[last]);
        }
        producer.writer.finish(self.start, last_id + 1);
        producer.kernargs.refresh();
        event
    }
}

/// Why a request cannot be admitted yet. Each is waited for outside the gate.
enum Obstacle {
    OtherStreams,
    FullRing(u64),
    FullKernargs(Option<Event>),
}

impl Stream {
    pub(super) fn admit(
        &self,
        request: &Request<'_>,
        waiting: &mut Waiting,
    ) -> Result<Admitted<'_>> {
        let mut order = None;
        let mut attempt = || loop {
            match self.try_admit(self.enter()?, request, order.as_ref())? {
                Ok(admitted) => return Ok(admitted),
                Err(Obstacle::OtherStreams) => order = Some(self.find_order(request, waiting)?),
                Err(Obstacle::FullRing(count)) => {
                    self.queue().wait_for_stream_room(count, waiting)?
                }
                Err(Obstacle::FullKernargs(Some(oldest))) => oldest.wait_as(waiting)?,
                Err(Obstacle::FullKernargs(None)) => drop(self.mark(Volume::Quiet, waiting)?),
            }
            // Too many to share the ring with it, so they go ahead.
            let size = u64::from(self.queue().size());
            let crowded = order
                .as_mut()
                .filter(|order| order.after.len() as u64 + request.packets + 1 > size);
            for event in crowded.into_iter().flat_map(|order| order.after.drain(..)) {
                self.wait_slowly(&event, waiting)?;
            }
        };
        attempt().map_err(|cause| self.shared.report(cause, "submitting"))
    }

    #[inline]
    fn try_admit<'a>(
        &self,
        mut producer: Guard<'a, Producer>,
        request: &Request<'_>,
        order: Option<&Order>,
    ) -> Result<Result<Admitted<'a>, Obstacle>> {
        let after = order.map_or(&[][..], |order| &order.after);
        // A failure after this look at the latches finds the marks among those that we hold.
        let is_ordered = match order {
            Some(_) => after.iter().all(|event| event.0.latch.get().is_none()),
            None => request.uses.are_renewable(&producer.epoch),
        };
        if !is_ordered {
            return Ok(Err(Obstacle::OtherStreams));
        }
        let count = after.len() as u64 + u64::from(request.is_copy) + request.packets;
        let mut is_due = !request.is_copy && producer.mark_is_due(count);
        let mut kernargs = 0;
        if let Some(segment) = request.kernargs {
            let Some(address) = self.find_kernargs(&mut producer, segment)? else {
                let oldest = producer.in_flight.front().map(|tick| Event::new(&tick.mark));
                return Ok(Err(Obstacle::FullKernargs(oldest)));
            };
            kernargs = address;
            is_due |= producer.kernargs.wants_mark(segment);
        }
        if is_due {
            producer.reclaim(self.queue());
        }
        let mut take_mark = |volume| producer.take_mark(volume, self.queue());
        let mark =
            request.mark.or(is_due.then_some(Volume::Quiet)).map(&mut take_mark).transpose()?;
        let copy_marks = match request.is_copy {
            true => Some((take_mark(Volume::Loud)?, take_mark(Volume::Quiet)?)),
            false => None,
        };
        let Some(start) = producer.writer.reserve(count) else {
            return Ok(Err(Obstacle::FullRing(count)));
        };

        for (event, id) in after.iter().zip(start..) {
            let packet = self.barrier_for(&mut producer, event);
            // SAFETY: the slot is reserved, and the mark is held until the packet has completed.
            unsafe { producer.writer.ring().write(id, &[packet]) };
        }
        let first = start + count - request.packets;
        // The copy's uses belong to the next tick, which cannot complete before the copy has.
        let copy_marks = copy_marks.map(|(ready, done)| {
            let ready = producer.end_tick(ready, first - 1);
            // SAFETY: the slot is reserved, and the mark is in flight until it completes.
            unsafe {
                producer
                    .writer
                    .ring()
                    .write(first - 1, &[ready.completed_by(super::producer::barrier_packet())])
            };
            done.set_stamp(Stamp::NONE);
            (ready, done)
        });
        self.stamp_uses(&mut producer, request.uses);
        let spoiled = order.map(|order| &order.spoiled).filter(|spoiled| !spoiled.is_empty);
        spoiled.filter(|_| !request.is_partial).inspect(|spoiled| spoiled.mend());
        if let Some(segment) = request.kernargs {
            producer.kernargs.take(kernargs, segment);
        }
        let is_repeatable = spoiled.is_none();
        Ok(Ok(Admitted { producer, first, start, kernargs, copy_marks, is_repeatable, mark }))
    }

    /// The packet that waits for `event`, whose queue had not failed when the gate was passed.
    pub(super) fn barrier_for(&self, producer: &mut Producer, event: &Event) -> Packet {
        let mut header = BARRIER;
        producer.hold(&event.0);
        if event.gpu() != self.gpu() {
            header = header.with_acquire(Scope::System);
            producer.note_outside_writes();
        }
        BarrierPacket { header, ..BarrierPacket::all([event.signal()]) }.into()
    }

    fn stamp_uses(&self, producer: &mut Producer, uses: &dyn Uses) {
        let (epoch, gpu) = (producer.epoch, self.gpu());
        uses.each(&mut |used| {
            if used.is_renewable(&epoch) {
                return used.renew(&epoch);
            }
            let is_reachable = used.resource.is_reachable_from(gpu);
            match used.resource.usage.record(used.access, &epoch, gpu.index(), is_reachable) {
                Origin::ThisGpu => {}
                Origin::Outside => producer.note_outside_writes(),
                Origin::Unknown => producer.always_acquire_widely(),
            }
        });
    }

    fn find_kernargs(&self, producer: &mut Producer, segment: Segment) -> Result<Option<u64>> {
        if !producer.kernargs.can_hold(segment) {
            return Err(error!(
                Arguments,
                "{} bytes of arguments exceed half of the stream's kernarg ring", segment.bytes
            )
            .with_fix("raise StreamOptions::kernarg_bytes"));
        }
        Ok(producer.kernargs.find(segment).or_else(|| {
            producer.reclaim(self.queue());
            producer.kernargs.find(segment)
        }))
    }

    /// Fails as `admit` would before it waits for room, so that a hook hears of no refused launch.
    pub(super) fn check_for_hook(&self, request: &Request<'_>) -> Result<()> {
        let check = || {
            if let Some(segment) = request.kernargs {
                self.find_kernargs(&mut *self.enter()?, segment)?;
            }
            self.find_order(request, &mut self.shared.wait.start()).map(drop)
        };
        self.hook
            .as_ref()
            .map_or(Ok(()), |_| check().map_err(|cause| self.shared.report(cause, "submitting")))
    }

    #[cold]
    fn find_order(&self, request: &Request<'_>, waiting: &mut Waiting) -> Result<Order> {
        let (mut conflicts, mut is_reachable) = (Stamps::new(), true);
        request.uses.each(&mut |Use { resource, access }| {
            is_reachable &= request.is_copy || resource.is_reachable_from(self.gpu());
            resource
                .usage
                .pending(access)
                .into_iter()
                .for_each(|stamp| note(&mut conflicts, stamp));
        });
        if !is_reachable {
            return Err(error!(
                Arguments,
                "a kernel or a buffer belongs to another GPU than {}",
                self.gpu()
            )
            .with_fix(
                "load the module on this GPU, and call `allow_access` on other GPUs' buffers",
            ));
        }
        let producer = self.enter()?;
        conflicts.retain(|stamp| !producer.follows(*stamp));
        drop(producer);
        let mut after = Vec::new();
        for stamp in conflicts {
            match Shared::event_for(stamp, waiting)? {
                Some(event) => after.push(event),
                // Its stream may have failed, and then copies that it started may still be running.
                None => {
                    self.queue().latch().check().and_then(|()| shared::wait_as(stamp, waiting))?
                }
            }
        }
        Ok(Order { after, spoiled: Spoiled::among(request.uses)? })
    }
}
