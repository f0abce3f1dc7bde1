//! The slow path of every submission: order it, find it room, and end the tick if that is due.

use std::sync::Arc;

use super::gate::Guard;
use super::mark::{Pool, Volume};
use super::producer::Producer;
use super::shared::Shared;
use super::{Event, Stream, wait_for};
use crate::error::{ErrorKind, Result, error};
use crate::launch::Segment;
use crate::lifetime::{Access, Origin, Stamp, Use, Uses};
use crate::raw::Packet;
use crate::signal::Waiting;

/// What a submission needs.
pub(super) struct Request<'a> {
    pub(super) uses: &'a dyn Uses,
    /// Whether the caller has already called [`Stream::order_after_others`].
    pub(super) is_ordered: bool,
    pub(super) packets: u64,
    pub(super) kernargs: Option<Segment>,
    /// A mark for the last packet, whether or not one is due.
    pub(super) mark: Option<Volume>,
}

impl<'a> Request<'a> {
    pub(super) fn new(uses: &'a dyn Uses, packets: u64) -> Self {
        Self { uses, is_ordered: false, packets, kernargs: None, mark: None }
    }
}

/// Claimed slots, inside the gate. Nothing can fail any more, and they must be submitted.
#[must_use]
pub(super) struct Admitted<'a> {
    pub(super) producer: Guard<'a, Producer>,
    /// The id of the first packet.
    pub(super) first: u64,
    /// The address of the kernarg segment, if one was requested.
    pub(super) kernargs: u64,
    mark: Option<Pool>,
}

impl Admitted<'_> {
    /// Publishes the packets, and returns the last one's event if it has a mark.
    ///
    /// # Safety
    /// They are as many as were requested, and the caller vouches for what they do.
    #[inline]
    pub(super) unsafe fn submit(mut self, leading: &[Packet], mut last: Packet) -> Option<Event> {
        let (producer, count) = (&mut *self.producer, leading.len() as u64 + 1);
        let event = self.mark.map(|pool| producer.end_tick(pool, self.first + count - 1));
        if let Some(event) = &event {
            last = event.completed_by(last);
        }
        // SAFETY: the slots are claimed, and the caller vouches for the packets.
        unsafe { producer.writer.fill(self.first, leading, &last) };
        if event.is_none() {
            producer.spend(count);
        }
        producer.kernargs.refresh();
        event
    }
}

/// Why a request cannot be admitted yet. Each is waited for outside the gate.
pub(super) enum Obstacle {
    OtherStreams,
    FullRing,
    FullKernargs(Option<Event>),
}

impl Stream {
    pub(super) fn admit(&self, request: &Request<'_>) -> Result<Admitted<'_>> {
        let (mut waiting, mut is_ordered) = (self.shared.wait.start(), request.is_ordered);
        loop {
            let attempt =
                self.enter().and_then(|producer| self.try_admit(producer, request, is_ordered));
            match attempt.map_err(|cause| self.shared.report(cause, "submitting"))? {
                Ok(admitted) => return Ok(admitted),
                Err(obstacle) => self.clear(obstacle, request, &mut waiting, &mut is_ordered)?,
            }
        }
    }

    #[inline]
    fn try_admit<'a>(
        &self,
        mut producer: Guard<'a, Producer>,
        request: &Request<'_>,
        is_ordered: bool,
    ) -> Result<Result<Admitted<'a>, Obstacle>> {
        if !self.stamp_uses(&mut producer, request.uses, is_ordered) {
            return Ok(Err(Obstacle::OtherStreams));
        }
        let mut is_due = producer.mark_is_due(request.packets);
        let mut kernargs = 0;
        if let Some(segment) = request.kernargs {
            match self.find_kernargs(&mut producer, segment)? {
                Some(address) => kernargs = address,
                None => {
                    return Ok(Err(Obstacle::FullKernargs(
                        producer.in_flight.front().map(|tick| Event::new(&tick.mark)),
                    )));
                }
            }
            is_due |= producer.kernargs.wants_mark(segment);
        }
        if is_due {
            producer.reclaim(self.queue());
        }
        let volume = request.mark.or(is_due.then_some(Volume::Quiet));
        let mark = volume.map(|volume| producer.prepare_mark(volume, self.queue())).transpose()?;
        let Some(first) = producer.writer.claim(request.packets) else {
            return Ok(Err(Obstacle::FullRing));
        };
        if let Some(segment) = request.kernargs {
            producer.kernargs.take(kernargs, segment);
        }
        Ok(Ok(Admitted { producer, first, kernargs, mark }))
    }

    /// Stamps every use, or returns false if one has to be ordered first.
    #[inline]
    pub(super) fn stamp_uses(
        &self,
        producer: &mut Producer,
        uses: &dyn Uses,
        is_ordered: bool,
    ) -> bool {
        let (epoch, gpu) = (producer.epoch, self.gpu());
        uses.all(&mut |used| {
            if used.claim(&epoch) {
                return true;
            }
            if is_ordered {
                let is_renewable = used.resource.is_reachable_from(gpu);
                match used.resource.usage.record(used.access, &epoch, gpu.index(), is_renewable) {
                    Origin::ThisGpu => {}
                    Origin::Outside => producer.note_outside_writes(),
                    Origin::Unknown => producer.always_acquire_widely(),
                }
            }
            is_ordered
        })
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

    #[cold]
    fn clear(
        &self,
        obstacle: Obstacle,
        request: &Request<'_>,
        waiting: &mut Waiting,
        is_ordered: &mut bool,
    ) -> Result<()> {
        match obstacle {
            Obstacle::OtherStreams => {
                *is_ordered = true;
                self.order_after_others(request.uses, true)
            }
            Obstacle::FullRing => self.shared.wait_for_room(request.packets, waiting),
            Obstacle::FullKernargs(Some(oldest)) => oldest.wait_as(waiting),
            Obstacle::FullKernargs(None) => self.mark(Volume::Quiet, waiting).map(drop),
        }
    }

    /// Makes the queue wait for the work on other streams that conflicts with `uses`.
    ///
    /// `runs_here` says that the stream's own GPU uses them, rather than a copy engine.
    pub(super) fn order_after_others(&self, uses: &dyn Uses, runs_here: bool) -> Result<()> {
        let mut result = Ok(());
        uses.all(&mut |used| {
            result = self.order_one(used, runs_here);
            result.is_ok()
        });
        result
    }

    fn order_one(&self, Use { resource, access }: Use<'_>, runs_here: bool) -> Result<()> {
        if runs_here && !resource.is_reachable_from(self.gpu()) {
            return Err(error!(
                Arguments,
                "a kernel or a buffer belongs to another GPU than {}",
                self.gpu()
            )
            .with_fix(
                "load the module on this GPU, and call `allow_access` on other GPUs' buffers",
            ));
        }
        for stamp in resource.usage.pending(access) {
            if !self.enter()?.follows(stamp) {
                self.order_after(stamp)?;
            }
        }
        match access {
            Access::Read => (resource.usage.writer().check_results())
                .map_err(|cause| cause.during("the work that wrote an input failed")),
            Access::Write => Ok(()),
        }
    }

    fn order_after(&self, stamp: Stamp) -> Result<()> {
        let other: Option<Arc<Shared>> = Shared::of(stamp);
        let ordered = other.map(|other| {
            let event = other.event_covering(stamp, &mut self.shared.wait.start())?;
            event.map_or(Ok(()), |event| self.wait_slowly(&event))
        });
        match ordered {
            Some(Err(failure)) if failure.kind() != ErrorKind::QueueFailed => Err(failure),
            Some(Ok(())) => Ok(()),
            // The other stream has failed or is gone, so there is no event to wait for.
            _ => self.queue().check().and_then(|()| wait_for(stamp)),
        }
    }
}
