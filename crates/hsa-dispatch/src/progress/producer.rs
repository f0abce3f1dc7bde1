//! The state behind a stream's gate: its place in the queue, and its work in flight.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{hint, mem};

use super::detour::Detour;
use super::event::Event;
use super::foreign::Foreign;
use super::kernargs::KernargRing;
use super::mark::{Mark, MarkPool, Volume};
use crate::error::Result;
use crate::lifetime::{Epoch, Stamp};
use crate::memory::{KernargMemory, KernargPlace};
use crate::packet::{Header, Packet, PacketKind, Scope};
use crate::queue::{QueueHandle, Writer};
use crate::signal::Wait;

/// At most this many packets go by without a completion signal.
const LONGEST_TICK: u64 = 256;
/// A full ring holds at least this many ticks, so that some of it is always about to come back.
const TICKS_PER_RING: u64 = 8;

/// A barrier packet that waits for no signal and has no fences. As a constant, its zeros would be
/// loaded from memory.
#[inline(always)]
pub(crate) fn barrier_packet() -> Packet {
    let header = Header::new(PacketKind::BARRIER_AND).with_fences(Scope::None, Scope::None);
    Packet { header, setup: 0, body: [0; 15] }
}

/// A barrier packet after which the GPU sees what anyone has written.
pub(crate) fn acquiring_barrier() -> Packet {
    Packet { header: barrier_packet().header.with_acquire(Scope::System), ..barrier_packet() }
}

/// The header of a launch that reads only what its GPU wrote, and of one that may read more.
pub(crate) type Headers = [Header; 2];

pub(super) struct Producer {
    /// How many more packets may take the fast path. It is 0 when the tick has to end, and whenever
    /// the next packet needs more than the fast path does; see [`Producer::withhold_credit`].
    pub(super) credit: u64,
    pub(super) epoch: Epoch,
    /// Before the memory that its packets name, so that it is destroyed first.
    pub(super) queue: QueueHandle,
    pub(super) writer: Writer,
    pub(super) headers: Headers,
    pub(super) kernargs: KernargRing,
    pub(super) kernarg_memory: KernargMemory,
    /// The rest of the tick's credit, while the next packet has to take the slow path.
    withheld: u64,
    /// The packets of the longest tick, without the one that ends it.
    credit_per_tick: u64,
    /// No launch takes the fast path: there is a hook, or kernargs have to be flushed.
    pub(super) is_always_slow: bool,
    /// The acquire of a launch that seems to read only what this GPU wrote.
    narrowest_acquire: Scope,
    /// The header that the program has chosen for all launches.
    chosen_header: Option<Header>,
    /// The host, a copy engine or another GPU wrote what the next launch may read.
    pub(super) has_outside_writes: bool,
    /// The latest of the host's writes that a system acquire of this stream has followed.
    pub(super) acquired: u64,
    /// The marks of events, and those of the other volume.
    pub(super) event_marks: MarkPool,
    other_marks: MarkPool,
    pub(super) in_flight: VecDeque<Tick>,
    /// Marks that our barrier packets wait for, each with the stamp of its packet.
    pub(super) held: Vec<(Stamp, Arc<Mark>)>,
    /// The stamp of the last mark to leave `held`. Its own stream may not know that it is complete.
    last_awaited: Stamp,
    /// Other people's signals that our packets name, each with the stamp of its packet.
    pub(super) foreign: VecDeque<(Stamp, Foreign)>,
    /// What runs the work, if the packet processor does not.
    pub(super) detour: Option<Box<dyn Detour>>,
}

/// A tick that has ended, and where its kernargs and packets end.
pub(super) struct Tick {
    pub(super) mark: Arc<Mark>,
    kernargs_end: u64,
    pub(super) packets_end: u64,
}

impl Producer {
    pub(super) fn new(
        writer: Writer,
        queue: QueueHandle,
        kernarg_memory: KernargMemory,
        wait: Wait,
    ) -> Result<Self> {
        let tick_length = (u64::from(queue.size()) / TICKS_PER_RING).clamp(2, LONGEST_TICK);
        // Enough for a ring that is full of launches, so that launching never creates one.
        let ticks = (u64::from(queue.size()) / tick_length) as usize + 8;
        let (quiet, loud) =
            (MarkPool::new(Volume::Quiet, ticks, &queue)?, MarkPool::new(Volume::Loud, 1, &queue)?);
        let (event_marks, other_marks) =
            if wait.only_spins() { (quiet, loud) } else { (loud, quiet) };
        let is_on_device = kernarg_memory.place() == KernargPlace::Device;
        let mut producer = Self {
            credit: 0,
            writer,
            headers: [Header(0); 2],
            kernargs: KernargRing::new(kernarg_memory.address(), kernarg_memory.bytes()),
            kernarg_memory,
            withheld: tick_length - 1,
            credit_per_tick: tick_length - 1,
            is_always_slow: is_on_device,
            narrowest_acquire: if is_on_device {
                Scope::System
            } else {
                queue.gpu().family().narrowest_acquire()
            },
            chosen_header: None,
            has_outside_writes: false,
            acquired: 0,
            event_marks,
            other_marks,
            in_flight: VecDeque::with_capacity(ticks),
            held: Vec::new(),
            last_awaited: Stamp::NONE,
            foreign: VecDeque::new(),
            detour: None,
            queue,
            // Last, as nothing gives the timeline back if a step before it fails.
            epoch: Epoch::begin()?,
        };
        producer.choose_header(None);
        Ok(producer)
    }

    pub(super) fn choose_header(&mut self, chosen: Option<Header>) {
        let wide = Header::new(PacketKind::DISPATCH).with_fences(Scope::System, Scope::Agent);
        self.headers =
            chosen.map_or([wide.with_acquire(self.narrowest_acquire), wide], |chosen| [chosen; 2]);
        self.chosen_header = chosen;
    }

    /// For good, as the fast path cannot tell which launches read memory with unseen writers.
    pub(super) fn always_acquire_widely(&mut self) {
        self.narrowest_acquire = Scope::System;
        self.choose_header(self.chosen_header);
    }

    /// Sends the next packet through the slow path: it has a hook to call, kernargs to flush or an
    /// acquire to widen, or its queue has failed.
    pub(super) fn withhold_credit(&mut self) {
        self.withheld += mem::take(&mut self.credit);
    }

    /// Runs `publish` with all of the tick's credit, and withholds the rest again if need be.
    #[inline]
    pub(super) fn with_all_credit<R>(&mut self, publish: impl FnOnce(&mut Self) -> R) -> R {
        self.credit += mem::take(&mut self.withheld);
        let result = publish(self);
        if self.is_always_slow | self.has_outside_writes {
            self.withhold_credit();
        }
        result
    }

    /// For a detour: notes work that no mark covers, and lets up to `credit` more take the fast path.
    pub(super) fn grant(&mut self, credit: u64) {
        (self.credit, self.withheld) = (credit.min(self.credit_per_tick - 1), 0);
    }

    /// For a detour: notes that the tick has no work yet, and that its first takes the slow path.
    pub(super) fn begin_tick(&mut self) {
        (self.credit, self.withheld) = (0, self.credit_per_tick);
    }

    /// How many packets the tick can still take before one has to end it.
    pub(super) fn packets_left(&self) -> u64 {
        self.credit + self.withheld
    }

    /// Whether there are packets that no mark covers.
    pub(super) fn has_unmarked_packets(&self) -> bool {
        self.packets_left() < self.credit_per_tick
    }

    /// A stamp that covers all work so far, unless that is known to be complete.
    pub(super) fn latest_work(&self) -> Option<Stamp> {
        let unmarked = self.has_unmarked_packets().then_some(self.epoch.now);
        unmarked.or(self.in_flight.back().map(|tick| tick.mark.stamp()))
    }

    /// Sees to it that [`Producer::take_mark`] finds a free mark of this volume.
    #[inline]
    pub(super) fn ready_mark(&mut self, volume: Volume) -> Result<()> {
        let is_event = self.event_marks.volume == volume;
        if !if is_event { &self.event_marks } else { &self.other_marks }.is_ready() {
            self.reclaim();
        }
        if is_event { &mut self.event_marks } else { &mut self.other_marks }.make_ready(&self.queue)
    }

    /// Arms the mark that is ready. It is taken only once its packet has a slot: one that went unused
    /// would put the pool out of order, and make it grow.
    #[inline]
    pub(super) fn take_mark(&mut self, volume: Volume) -> Arc<Mark> {
        let is_event = self.event_marks.volume == volume;
        if is_event { &mut self.event_marks } else { &mut self.other_marks }.take()
    }

    /// Ends the tick with `packet`, which will have this `id`, and returns the tick's event.
    ///
    /// The barrier bit makes the packet's completion that of all before it. The release is at system
    /// scope, as whoever sees a stamp complete may go on to read the results.
    #[inline(always)]
    pub(super) fn end_tick(
        &mut self,
        mark: impl FnOnce(&mut Self) -> Arc<Mark>,
        id: u64,
        packet: &mut Packet,
    ) -> Event {
        self.credit = self.credit_per_tick;
        // Growing comes first, so that nothing below has to be saved across that call.
        if self.in_flight.len() == self.in_flight.capacity() {
            self.grow();
        }
        let mark = mark(self);
        mark.set_stamp(self.epoch.advance());
        let header = packet.header.with_barrier(true).with_release(Scope::System);
        *packet = Packet { header, ..packet.with_completion(&mark.signal) };
        let (event, kernargs_end) = (Event(Arc::clone(&mark)), self.kernargs.mark());
        // SAFETY: there was room, or `grow` has made some.
        unsafe { hint::assert_unchecked(self.in_flight.len() != self.in_flight.capacity()) };
        self.in_flight.push_back(Tick { mark, kernargs_end, packets_end: id + 1 });
        event
    }

    /// Ends the tick with a barrier packet, or returns `None` if the ring is full.
    #[inline]
    pub(super) fn try_end_tick(&mut self, volume: Volume) -> Result<Option<Event>> {
        self.queue.latch().check()?;
        if self.detour.is_some() {
            return self.end_tick_on_detour();
        }
        self.ready_mark(volume)?;
        let Some(id) = self.writer.reserve(1) else { return Ok(None) };
        let (mark, mut packet) = (self.take_mark(volume), barrier_packet());
        let event = self.with_all_credit(|producer| producer.end_tick(|_| mark, id, &mut packet));
        // SAFETY: the slot is reserved, and the mark's signal is in flight until it completes.
        unsafe { self.writer.put(id, packet.header, &packet) };
        Ok(Some(event))
    }

    /// Makes room for one more tick and one more held mark.
    #[cold]
    fn grow(&mut self) {
        self.in_flight.reserve(1);
        self.held.reserve(1);
    }

    /// Has a barrier packet of this tick wait for `mark`, which is kept from reuse until then.
    #[inline(always)]
    pub(super) fn hold(&mut self, mark: &Arc<Mark>, packet: &mut Packet) {
        if self.held.len() == self.held.capacity() {
            self.grow();
        }
        let entry = (self.epoch.now, Arc::clone(mark));
        // SAFETY: there was room, or `grow` has made some.
        unsafe { hint::assert_unchecked(self.held.len() != self.held.capacity()) };
        self.held.push(entry);
        bytemuck::cast_mut::<_, [u64; 8]>(packet)[1] = mark.signal.as_raw().handle;
    }

    /// Whether packets submitted from now on are known to run after the work of `stamp`.
    pub(super) fn follows(&self, stamp: Stamp) -> bool {
        let covers = |awaited: Stamp| awaited.timeline() == stamp.timeline() && stamp <= awaited;
        self.epoch.owns(stamp)
            || covers(self.last_awaited)
            || self.held.iter().rev().any(|(_, mark)| covers(mark.stamp()))
    }

    /// Takes back what the ticks that have completed were using.
    pub(super) fn reclaim(&mut self) {
        let finished = self.in_flight.iter().take_while(|tick| tick.mark.is_over()).count();
        let Some(latest) = self.in_flight.drain(..finished).next_back() else { return };
        let stamp = latest.mark.stamp();
        stamp.complete();
        self.kernargs.free_until(latest.kernargs_end);
        self.queue.note_completed(latest.packets_end);
        if !self.foreign.is_empty() {
            self.release_foreign(stamp);
        }
        // Removing marks moves the later ones up, so it waits until at least half of them can go.
        let released = self.held.partition_point(|(held_until, _)| *held_until <= stamp);
        if released != 0 && 2 * released >= self.held.len() {
            self.last_awaited = self.held[released - 1].1.stamp();
            self.held.drain(..released);
        }
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.epoch.end();
    }
}
