//! Adding packets to a stream: launches, graphs, events, waits and copies alike.
//!
//! [`Submitter::try_submit`] is the fast path, which is inlined into its caller. Whatever it cannot
//! do in a few comparisons goes to [`Submitter::submit`]: ordering after other streams, waiting for
//! room, and ending a tick that is too long. In both, everything that can fail comes before the
//! slots are reserved and every change comes after, so a refused submission changes nothing.

use std::borrow::Borrow;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::event::Event;
use super::foreign::Foreign;
use super::mark::Volume;
use super::order::Order;
use super::producer::{Headers, Producer, acquiring_barrier, barrier_packet};
use super::submitter::Submitter;
use crate::error::{Result, error};
use crate::lifetime::{Epoch, Origin, Use, Uses, host_writes};
use crate::memory::KernargLayout;
use crate::packet::{Header, Packet, PacketKind, Scope};
use crate::queue::QueueHandle;
use crate::runtime::health;
use crate::signal::Waiting;

const NO_USES: &[Use<'static>; 0] = &[];

/// What a submission needs. Its last packet is built only once it has a slot.
pub(crate) struct Request<'a, U: ?Sized> {
    pub(crate) uses: &'a U,
    /// The packets before the last.
    pub(crate) leading: &'a [Packet],
    pub(crate) kernargs: Option<KernargLayout>,
    /// The last packet is a barrier, and is to wait for this.
    pub(crate) awaits: Option<&'a Event>,
    /// The last packet is to end the tick.
    pub(crate) wants_event: bool,
    /// A copy engine does the work, and completes `awaits`. The tick ends before the packet, and the
    /// submission's event says when the engine may start.
    pub(crate) is_for_engine: bool,
    /// A barrier packet with a system acquire goes after the last, and carries any signal.
    pub(crate) is_fenced_off: bool,
    /// More of the same graph follows, so that what the graph replaces is not replaced yet.
    pub(crate) is_partial: bool,
    /// The fast path is to give up rather than call any function, which frees the registers that a loop
    /// over arguments needs. It is one packet without signals, and the slow path ignores this.
    pub(crate) is_lean: bool,
    /// It deals with work that the library cannot see. Only the slow path looks at this.
    pub(crate) foreign: Option<&'a Foreign>,
    /// Its only packet is one of PM4, which launches these.
    #[cfg(feature = "pm4")]
    pub(crate) commands: Option<&'a crate::queue::KernelList>,
}

impl<'a, U: ?Sized> Request<'a, U> {
    /// One packet that needs nothing else.
    #[inline(always)]
    pub(crate) fn new(uses: &'a U) -> Self {
        let (kernargs, awaits) = (None, None);
        Self {
            uses,
            leading: &[],
            kernargs,
            awaits,
            wants_event: false,
            is_for_engine: false,
            is_fenced_off: false,
            is_partial: false,
            is_lean: false,
            foreign: None,
            #[cfg(feature = "pm4")]
            commands: None,
        }
    }
}

/// What the last packet is built from.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    /// The address of its kernarg segment, if it asked for one.
    pub(crate) kernargs: u64,
    pub(crate) headers: &'a Headers,
    pub(crate) queue: &'a QueueHandle,
}

/// Why a request cannot go ahead yet. Each is waited for outside the gate.
enum Obstacle {
    OtherStreams,
    FullRing(u64),
    FullKernargs(Option<Event>),
}

impl Submitter {
    /// Submits, unless that takes the slow path. The inner value is the event, if one is wanted.
    ///
    /// The last packet comes apart from its header, so that one that is stored can be copied as it is.
    ///
    /// # Safety
    /// The caller vouches for what the packets do, given that `uses` stay alive and in order.
    #[inline(always)]
    pub(crate) unsafe fn try_submit<P: Borrow<Packet>>(
        &mut self,
        request: Request<'_, impl Uses>,
        last: impl FnOnce(Given<'_>) -> (Header, P),
    ) -> Option<Option<Event>> {
        let uses = request.uses;
        // SAFETY: the caller vouches for the packets.
        unsafe {
            self.try_fill_and_submit(
                request,
                #[inline(always)]
                |_, epoch| Some((uses.are_current(epoch), ())),
                #[inline(always)]
                |given, ()| last(given),
            )
        }
    }

    /// [`Submitter::try_submit`] for arguments that are quickest to check while they are written.
    ///
    /// `fill` may write the kernarg segment, which is free but not taken yet. It gives up with `None`,
    /// or says whether all uses [are current](Uses::are_current), and passes a value on to `last`.
    ///
    /// # Safety
    /// As for [`Submitter::try_submit`].
    #[inline(always)]
    pub(crate) unsafe fn try_fill_and_submit<T, P: Borrow<Packet>>(
        &mut self,
        request: Request<'_, impl Uses>,
        fill: impl FnOnce(Given<'_>, &Epoch) -> Option<(bool, T)>,
        last: impl FnOnce(Given<'_>, T) -> (Header, P),
    ) -> Option<Option<Event>> {
        let Request { uses, leading, kernargs, awaits, wants_event, .. } = request;
        let (count, gpu) = (leading.len() as u64 + 1, self.gpu);
        if health::alarmed() {
            return None;
        }
        let producer = &mut *self.owner.try_enter()?;
        // A failure after this look at the latch finds the mark among those that the stream holds.
        let is_ready = producer.credit >= count
            && (!wants_event || producer.event_marks.is_ready())
            && kernargs.is_none_or(|layout| producer.kernargs.has_room(layout))
            && awaits.is_none_or(|event| event.gpu() == gpu && event.0.latch.get().is_none());
        if !is_ready {
            return None;
        }
        let Producer { epoch, writer, headers, queue, kernargs: ring, .. } = producer;
        let given = Given { kernargs: kernargs.map_or(0, |_| ring.head()), headers, queue };
        let (are_current, filled) = fill(given, epoch)?;
        let first = if request.is_lean {
            are_current.then_some(())?;
            writer.reserve_alone()?
        } else if are_current {
            writer.reserve(count)?
        } else if uses.are_renewable(epoch) {
            writer.reserve(count).inspect(|_| uses.renew(epoch))?
        } else {
            return None;
        };
        kernargs.inspect(|&layout| ring.take(given.kernargs, layout));
        let (header, last) = last(given, filled);
        #[cfg(feature = "pm4")]
        request.commands.inspect(|kernels| producer.queue.note_commands(first, kernels));
        if request.is_lean {
            // SAFETY: the slot is reserved, the uses are current, and the caller vouches for the rest.
            unsafe { producer.writer.put_alone(first, header, last.borrow()) };
            producer.credit -= 1;
            return Some(None);
        }
        if !wants_event && awaits.is_none() {
            // SAFETY: the slots are reserved, the uses are stamped, and the caller vouches for the rest.
            unsafe { producer.publish([first; 2], leading, header, last.borrow()) };
            producer.credit -= count;
            return Some(None);
        }
        let (mut last, last_id) = (Packet { header, ..*last.borrow() }, first + count - 1);
        if let Some(event) = awaits {
            producer.hold(&event.0, &mut last);
            producer.credit -= count;
        }
        // Without a destructor until it is returned, it can stay in a register.
        let event = ManuallyDrop::new(match wants_event {
            true => Some(producer.end_tick(|it| it.event_marks.take(), last_id, &mut last)),
            false => None,
        });
        // SAFETY: as for the packet without signals.
        unsafe { producer.publish([first; 2], leading, last.header, &last) };
        Some(ManuallyDrop::into_inner(event))
    }

    /// Submits, and returns the id of the first requested packet, and the event if there is one.
    ///
    /// # Safety
    /// As for [`Submitter::try_submit`].
    #[cold]
    pub(crate) unsafe fn submit(
        &mut self,
        request: &Request<'_, dyn Uses + '_>,
        waiting: &mut Waiting,
        last: &mut dyn FnMut(Given<'_>) -> Packet,
    ) -> Result<(u64, Option<Event>)> {
        let mut order: Option<Order> = None;
        let mut attempt = || loop {
            // SAFETY: the caller vouches for the packets.
            let outcome = unsafe { self.enter()?.submit(request, order.as_ref(), last) }?;
            match outcome {
                Ok(submitted) => return Ok(submitted),
                Err(Obstacle::OtherStreams) => order = Some(self.find_order(request, waiting)?),
                Err(Obstacle::FullRing(count)) => {
                    self.queue().wait_for_stream_room(count, waiting)?
                }
                Err(Obstacle::FullKernargs(Some(oldest))) => oldest.wait_as(waiting)?,
                Err(Obstacle::FullKernargs(None)) => drop(self.end_tick(Volume::Quiet, waiting)?),
            }
            // Barrier packets that do not fit in the ring together with the request go ahead of it.
            let room = (self.queue().size() as usize).saturating_sub(request.leading.len() + 2);
            for event in
                order.iter_mut().flat_map(|order| order.after.drain(room.min(order.after.len())..))
            {
                self.submit_barrier_slowly(Some(&event), waiting)?;
            }
        };
        attempt().map_err(|cause| self.report(cause, "submitting"))
    }

    /// Submits a barrier packet that waits for an event, or else is one.
    #[inline(always)]
    pub(crate) fn submit_barrier(&mut self, awaits: Option<&Event>) -> Result<Option<Event>> {
        let request = Request { awaits, wants_event: awaits.is_none(), ..Request::new(NO_USES) };
        // SAFETY: a barrier packet uses no memory.
        match unsafe { self.try_submit(request, |_| (barrier_packet().header, barrier_packet())) } {
            Some(event) => Ok(event),
            None => self.submit_barrier_slowly(awaits, &mut self.wait().start()),
        }
    }

    #[cold]
    fn submit_barrier_slowly(
        &mut self,
        awaits: Option<&Event>,
        waiting: &mut Waiting,
    ) -> Result<Option<Event>> {
        let request =
            Request { awaits, wants_event: awaits.is_none(), ..Request::new(NO_USES as _) };
        // SAFETY: a barrier packet uses no memory.
        unsafe { self.submit(&request, waiting, &mut |_| barrier_packet()) }.map(|(_, event)| event)
    }
}

impl Producer {
    /// Writes the packets from `first` on, and rings for the reservation that begins at `start`.
    ///
    /// # Safety
    /// The slots are reserved, those before `first` are written, and the caller vouches for the
    /// packets.
    #[inline(always)]
    unsafe fn publish(
        &self,
        [start, first]: [u64; 2],
        leading: &[Packet],
        header: Header,
        last: &Packet,
    ) {
        let last_id = first + leading.len() as u64;
        // SAFETY: the caller vouches for the slots and the packets.
        unsafe {
            if start == last_id {
                return self.writer.put(last_id, header, last);
            }
            self.writer.ring().write(first, leading);
            self.writer.ring().write(last_id, &[Packet { header, ..*last }]);
        }
        self.writer.finish(start, last_id + 1);
    }

    /// # Safety
    /// As for [`Submitter::try_submit`].
    #[inline]
    unsafe fn submit(
        &mut self,
        request: &Request<'_, dyn Uses + '_>,
        order: Option<&Order>,
        last: &mut dyn FnMut(Given<'_>) -> Packet,
    ) -> Result<Result<(u64, Option<Event>), Obstacle>> {
        let &Request { uses, leading, mut awaits, is_for_engine, .. } = request;
        if let Some(event) = awaits.filter(|event| event.0.latch.get().is_some()) {
            // An event that completed before its stream failed is as good as any.
            awaits = event.look().map(|_| None)?;
        }
        let after = order.map_or(&[][..], |order| &order.after);
        let is_current = order.is_none() && uses.are_current(&self.epoch);
        let is_ordered = match order {
            Some(_) => after.iter().all(|event| event.0.latch.get().is_none()),
            None => is_current || uses.are_renewable(&self.epoch),
        };
        if !is_ordered {
            return Ok(Err(Obstacle::OtherStreams));
        }
        let barriers = after.len() as u64 + u64::from(is_for_engine);
        let count = barriers + leading.len() as u64 + 1 + u64::from(request.is_fenced_off);
        let (mut is_due, mut kernargs) = (count > self.packets_left(), 0);
        if let Some(layout) = request.kernargs {
            let Some(address) = self.find_kernargs(layout)? else {
                let oldest = self.in_flight.front().map(|tick| Event(Arc::clone(&tick.mark)));
                return Ok(Err(Obstacle::FullKernargs(oldest)));
            };
            (is_due, kernargs) = (is_due || self.kernargs.wants_mark(layout), address);
        }
        if is_due {
            self.reclaim();
        }
        let wanted = request.wants_event.then_some(self.event_marks.volume);
        let volume = if is_for_engine { Some(Volume::Loud) } else { wanted };
        let volume = volume.or(is_due.then_some(Volume::Quiet));
        volume.map(|volume| self.ready_mark(volume)).transpose()?;
        let Some(start) = self.writer.reserve(count) else {
            return Ok(Err(Obstacle::FullRing(count)));
        };
        let mut mark = volume.map(|volume| self.take_mark(volume));

        let first = start + barriers;
        #[cfg(feature = "pm4")]
        request.commands.inspect(|kernels| self.queue.note_commands(first, kernels));
        let event = self.with_all_credit(|this| {
            let mut event = None;
            for id in start..first {
                let mut packet = barrier_packet();
                match after.get((id - start) as usize) {
                    Some(earlier) => this.wait_for(earlier, &mut packet),
                    // The engine's uses belong to the next tick, which cannot complete before it has.
                    None => {
                        event = mark.take().map(|mark| this.end_tick(|_| mark, id, &mut packet))
                    }
                }
                // SAFETY: the slot is reserved, and its signals are kept until it has completed.
                unsafe { this.writer.ring().write(id, &[packet]) };
            }
            match order {
                Some(order) => this.stamp(uses, order, request.is_partial),
                None if is_current && !is_for_engine => {}
                None => uses.renew(&this.epoch),
            }
            request.kernargs.inspect(|&layout| this.kernargs.take(kernargs, layout));
            let headers = if this.has_outside_writes { [this.headers[1]; 2] } else { this.headers };
            let mut last = last(Given { kernargs, headers: &headers, queue: &this.queue });
            request.kernargs.inspect(|_| this.kernarg_memory.publish());
            // A graph's first launch, or its PM4 packet, has the wide acquire of its own accord.
            let header = leading.first().unwrap_or(&last).header;
            let is_launch = matches!(header.kind(), PacketKind::DISPATCH | PacketKind::VENDOR);
            this.has_outside_writes = this.has_outside_writes && !is_launch || is_for_engine;
            if header.acquire() == Scope::System {
                this.acquired = host_writes();
            }
            let (mut next, mut leading) = (first, leading);
            if request.is_fenced_off {
                // SAFETY: as for the packets that are published below.
                unsafe {
                    this.writer.ring().write(first, leading);
                    this.writer.ring().write(start + count - 2, &[last]);
                }
                (next, leading, last) = (start + count - 1, &[], acquiring_barrier());
            }
            awaits.inspect(|event| this.wait_for(event, &mut last));
            request.foreign.inspect(|foreign| this.note_foreign(foreign));
            match mark {
                Some(mark) => event = Some(this.end_tick(|_| mark, start + count - 1, &mut last)),
                None => this.credit -= if is_for_engine { 1 } else { count },
            }
            // SAFETY: the slots are reserved, the uses are stamped, and the caller vouches for the rest.
            unsafe { this.publish([start, next], leading, last.header, &last) };
            event
        });
        self.kernargs.refresh();
        Ok(Ok((first, event)))
    }

    fn wait_for(&mut self, event: &Event, barrier: &mut Packet) {
        self.hold(&event.0, barrier);
        if event.gpu() != self.queue.gpu() {
            barrier.header = barrier.header.with_acquire(Scope::System);
            self.has_outside_writes = true;
        }
    }

    fn stamp(&mut self, uses: &dyn Uses, order: &Order, is_partial: bool) {
        let (epoch, gpu) = (self.epoch, self.queue.gpu());
        uses.all(&mut |used| {
            match used.stamp(&epoch, gpu) {
                Origin::ThisGpu => {}
                Origin::Host(number) => self.has_outside_writes |= number > self.acquired,
                Origin::Outside => self.has_outside_writes = true,
                Origin::Unknown => self.always_acquire_widely(),
            }
            true
        });
        uses.note_stamped(&epoch, order.spoiled.mend(is_partial));
    }

    pub(super) fn find_kernargs(&mut self, layout: KernargLayout) -> Result<Option<u64>> {
        if !self.kernargs.can_hold(layout) {
            let bytes = layout.bytes;
            return Err(error!(
                Arguments,
                "{bytes} bytes of arguments exceed half of the stream's kernarg ring"
            )
            .with_fix("raise `kernarg_bytes` in the stream's options"));
        }
        Ok(self.kernargs.find(layout).or_else(|| {
            self.reclaim();
            self.kernargs.find(layout)
        }))
    }
}
