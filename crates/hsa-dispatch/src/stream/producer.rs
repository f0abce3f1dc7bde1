//! The state behind a stream's gate: its place in the queue, and its work in flight.

use std::collections::VecDeque;
use std::hint;
use std::sync::Arc;

use super::Event;
use super::kernargs::KernargRing;
use super::mark::{Mark, MarkPool, Pool, Volume};
use super::options::LaunchOrdering;
use crate::error::Result;
use crate::lifetime::{Epoch, Stamp};
use crate::memory::KernargMemory;
use crate::queue::Writer;
use crate::raw::{Header, Packet, PacketKind, QueueHandle};
use crate::{KernargPlace, Scope};

/// At most this many packets go by without a completion signal.
const LONGEST_TICK: u64 = 256;
/// A full ring holds at least this many ticks, so that some of it is always about to come back.
const TICKS_PER_RING: u64 = 8;

/// A barrier packet's header before a mark or an acquire is added.
pub(super) const BARRIER: Header =
    Header::new(PacketKind::BARRIER_AND).with_fences(Scope::None, Scope::None);

/// Not a constant, whose zeros would be loaded from memory.
#[inline(always)]
pub(super) fn barrier_packet() -> Packet {
    Packet { header: BARRIER, setup: 0, body: [0; 15] }
}

pub(super) struct Producer {
    /// Packets that may take the fast path. At 0, the next one looks at everything else.
    pub(super) credit: u64,
    pub(super) epoch: Epoch,
    pub(super) writer: Writer,
    /// For launches that only read what this GPU wrote, and for those that may read more.
    pub(super) headers: [Header; 2],
    pub(super) kernargs: KernargRing,
    pub(super) kernarg_memory: KernargMemory,
    /// Credit that is held back, as the next packet has to take the slow path.
    withheld: u64,
    /// The packets of the longest tick, without the one that ends it.
    full_credit: u64,
    /// Every launch takes the slow path: there is a hook, or kernargs have to be flushed.
    always_slow: bool,
    has_device_kernargs: bool,
    /// The acquire of a launch that seems to read only what this GPU wrote.
    narrowest_acquire: Scope,
    ordering: Option<LaunchOrdering>,
    /// The next launch needs a system-scope acquire.
    outside_writes: bool,
    pools: [MarkPool; 2],
    pub(super) in_flight: VecDeque<InFlight>,
    /// Marks that our barrier packets wait for, each with the stamp of its packet.
    pub(super) held: Vec<(Stamp, Arc<Mark>)>,
    /// The stamp of the last mark to leave `held`. Its own stream may not know that it is complete.
    last_awaited: Stamp,
}

/// The uses of a fast path. See [`Use`](crate::lifetime::Use) for the three steps.
pub(crate) trait FastUses {
    fn are_current(&self, epoch: &Epoch) -> bool;
    fn are_renewable(&self, epoch: &Epoch) -> bool;
    fn renew(&self, epoch: &Epoch);
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.epoch.end();
    }
}

pub(super) struct InFlight {
    pub(super) mark: Arc<Mark>,
    kernargs_end: u64,
    packets_end: u64,
}

impl Producer {
    pub(super) fn new(
        writer: Writer,
        queue: &QueueHandle,
        place: KernargPlace,
        kernarg_bytes: usize,
        events: Volume,
    ) -> Result<Self> {
        let tick_length = (u64::from(queue.size()) / TICKS_PER_RING).clamp(2, LONGEST_TICK);
        // Enough for a ring that is full of launches, so that launching never creates one.
        let ticks = (u64::from(queue.size()) / tick_length) as usize + 8;
        let kernarg_memory = KernargMemory::new(queue.gpu(), place, kernarg_bytes)?;
        let (quiet, loud) =
            (MarkPool::new(Volume::Quiet, ticks, queue)?, MarkPool::new(Volume::Loud, 1, queue)?);
        let pools = if events == Volume::Quiet { [quiet, loud] } else { [loud, quiet] };
        let mut producer = Self {
            credit: 0,
            writer,
            headers: [Header(0); 2],
            kernargs: KernargRing::new(kernarg_memory.address(), kernarg_bytes as u64),
            kernarg_memory,
            withheld: tick_length - 1,
            full_credit: tick_length - 1,
            always_slow: place == KernargPlace::Device,
            has_device_kernargs: place == KernargPlace::Device,
            narrowest_acquire: match place {
                KernargPlace::Host => queue.gpu().family().narrowest_acquire(),
                KernargPlace::Device => Scope::System,
            },
            ordering: None,
            outside_writes: false,
            pools,
            in_flight: VecDeque::with_capacity(ticks),
            held: Vec::new(),
            last_awaited: Stamp::NONE,
            // Last, as nothing gives the timeline back if a step before it fails.
            epoch: Epoch::begin()?,
        };
        producer.set_ordering(None);
        Ok(producer)
    }

    pub(super) fn set_ordering(&mut self, ordering: Option<LaunchOrdering>) {
        let header = Header::new(PacketKind::DISPATCH);
        let wide = header.with_fences(Scope::System, Scope::Agent);
        self.headers = match ordering {
            Some(ordering) => [ordering.apply(header); 2],
            None => [wide.with_acquire(self.narrowest_acquire), wide],
        };
        self.ordering = ordering;
    }

    /// For good, as the fast paths cannot tell which launches read memory with unseen writers.
    pub(super) fn always_acquire_widely(&mut self) {
        self.narrowest_acquire = Scope::System;
        self.set_ordering(self.ordering);
    }

    pub(super) fn set_hooked(&mut self, hooked: bool) {
        self.always_slow = hooked || self.has_device_kernargs;
        self.withhold_credit();
    }

    /// Sends the next packet through the slow path.
    pub(super) fn withhold_credit(&mut self) {
        self.withheld += std::mem::take(&mut self.credit);
    }

    /// Notes that the host, a copy or another GPU wrote what the next launch may read.
    pub(super) fn note_outside_writes(&mut self) {
        self.outside_writes = true;
        self.withhold_credit();
    }

    /// The header of the launch that is being submitted.
    #[inline]
    pub(super) fn take_header(&mut self, is_opaque: bool) -> Header {
        self.headers[usize::from(std::mem::take(&mut self.outside_writes) | is_opaque)]
    }

    /// Whether `count` more packets would make the tick too long.
    #[inline]
    pub(super) fn mark_is_due(&self, count: u64) -> bool {
        count > self.credit + self.withheld
    }

    /// Whether there are packets that no mark covers.
    #[inline]
    pub(super) fn has_unmarked_packets(&self) -> bool {
        self.credit + self.withheld < self.full_credit
    }

    /// A stamp that covers all work so far, unless that is known to be complete.
    pub(super) fn latest_work(&self) -> Option<Stamp> {
        let unmarked = self.has_unmarked_packets().then_some(self.epoch.now);
        unmarked.or(self.in_flight.back().map(|tick| tick.mark.stamp()))
    }

    /// Whether a tick can end with a mark of `pool`.
    #[inline(always)]
    pub(super) fn has_mark(&self, pool: Pool) -> bool {
        self.pools[pool as usize].is_ready()
    }

    /// Arms a mark of this volume. If it is dropped unused, it goes back to its pool.
    #[inline]
    pub(super) fn take_mark(&mut self, volume: Volume, queue: &QueueHandle) -> Result<Arc<Mark>> {
        let is_event = self.pools[Pool::Events as usize].volume() == volume;
        let pool = if is_event { Pool::Events } else { Pool::Other };
        if !self.has_mark(pool) {
            self.reclaim(queue);
            self.pools[pool as usize].make_ready(queue)?;
        }
        Ok(self.pools[pool as usize].take())
    }

    /// Ends the tick with the packet `id`, which must then go through [`Event::completed_by`].
    #[inline]
    pub(super) fn end_tick(&mut self, mark: Arc<Mark>, id: u64) -> Event {
        let event = self.end_tick_with(|_| mark, id);
        self.grant(self.full_credit);
        event
    }

    /// [`Producer::end_tick`] for a fast path. Having credit shows that nothing withholds any.
    #[inline(always)]
    pub(super) fn end_tick_on_credit(&mut self, pool: Pool, id: u64) -> Event {
        self.credit = self.full_credit;
        self.end_tick_with(|producer| producer.pools[pool as usize].take(), id)
    }

    #[inline(always)]
    fn end_tick_with(&mut self, mark: impl FnOnce(&mut Self) -> Arc<Mark>, id: u64) -> Event {
        // Growing comes first, so that nothing below has to wait on the stack for it.
        if self.in_flight.len() == self.in_flight.capacity() {
            self.grow();
        }
        let mark = mark(self);
        mark.set_stamp(self.epoch.advance());
        let event = Event::new(&mark);
        let kernargs_end = self.kernargs.mark();
        // SAFETY: there was room, or `grow` has made some.
        unsafe { hint::assert_unchecked(self.in_flight.len() != self.in_flight.capacity()) };
        self.in_flight.push_back(InFlight { mark, kernargs_end, packets_end: id + 1 });
        event
    }

    /// Reserves `count` slots for a fast path and stamps its uses, or does neither.
    #[inline(always)]
    pub(super) fn reserve_for(&mut self, count: u64, uses: impl FastUses) -> Option<u64> {
        // A copy, which the compiler need not read again after each store.
        let epoch = self.epoch;
        if uses.are_current(&epoch) {
            return self.writer.reserve(count);
        }
        if !uses.are_renewable(&epoch) {
            return None;
        }
        self.writer.reserve(count).inspect(|_| uses.renew(&epoch))
    }

    /// Makes room for one more tick and one more held mark.
    #[cold]
    fn grow(&mut self) {
        self.in_flight.reserve(1);
        self.held.reserve(1);
    }

    /// Counts packets that did not end the tick.
    #[inline]
    pub(super) fn spend(&mut self, count: u64) {
        self.grant(self.credit + self.withheld - count);
    }

    #[inline(always)]
    fn grant(&mut self, packets: u64) {
        (self.credit, self.withheld) =
            if self.always_slow | self.outside_writes { (0, packets) } else { (packets, 0) };
    }

    /// Keeps `mark` from reuse until the barrier packet that is being submitted has completed.
    #[inline(always)]
    pub(super) fn hold(&mut self, mark: &Arc<Mark>) {
        if self.held.len() == self.held.capacity() {
            self.grow();
        }
        let entry = (self.epoch.now, Arc::clone(mark));
        // SAFETY: there was room, or `grow` has made some.
        unsafe { hint::assert_unchecked(self.held.len() != self.held.capacity()) };
        self.held.push(entry);
    }

    /// Whether packets submitted from now on are known to run after the work of `stamp`.
    pub(super) fn follows(&self, stamp: Stamp) -> bool {
        let covers = |awaited: Stamp| awaited.timeline() == stamp.timeline() && stamp <= awaited;
        self.epoch.owns(stamp)
            || covers(self.last_awaited)
            || self.held.iter().rev().any(|(_, mark)| covers(mark.stamp()))
    }

    /// Takes back what the ticks that have completed were using.
    pub(super) fn reclaim(&mut self, queue: &QueueHandle) {
        let finished = self.in_flight.iter().take_while(|tick| tick.mark.is_over()).count();
        let Some(latest) = finished.checked_sub(1).and_then(|index| self.in_flight.get(index))
        else {
            return;
        };
        let stamp = latest.mark.stamp();
        stamp.complete();
        self.kernargs.free_until(latest.kernargs_end);
        queue.note_completed(latest.packets_end);
        self.in_flight.drain(..finished);
        // The rest has to move up, so this waits until that is no more than what it releases.
        let released = self.held.partition_point(|(held_until, _)| *held_until <= stamp);
        if released != 0 && 2 * released >= self.held.len() {
            self.last_awaited = self.held[released - 1].1.stamp();
            self.held.drain(..released);
        }
    }
}
