//! The state behind a stream's gate: its place in the queue, and its work in flight.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Event;
use super::kernargs::KernargRing;
use super::mark::{Mark, MarkPool, Volume};
use super::options::Ordering;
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
    tick_length: u64,
    /// Every launch takes the slow path: there is a hook, or kernargs have to be flushed.
    always_slow: bool,
    has_device_kernargs: bool,
    narrowest_acquire: Scope,
    /// The next launch needs a system-scope acquire.
    outside_writes: bool,
    pools: [MarkPool; 2],
    pub(super) in_flight: VecDeque<InFlight>,
    /// Marks that our barrier packets wait for, each with the stamp of its packet.
    pub(super) held: VecDeque<(Stamp, Arc<Mark>)>,
    /// By timeline, the latest stamp that a barrier packet of ours waits for.
    awaited: Vec<Stamp>,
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
    ) -> Result<Self> {
        let tick_length = (u64::from(queue.size()) / TICKS_PER_RING).clamp(2, LONGEST_TICK);
        // Enough for a ring that is full of launches, so that launching never creates one.
        let ticks = (u64::from(queue.size()) / tick_length) as usize + 8;
        let kernarg_memory = KernargMemory::new(queue.gpu(), place, kernarg_bytes)?;
        let pools =
            [MarkPool::new(Volume::Quiet, ticks, queue)?, MarkPool::new(Volume::Loud, 1, queue)?];
        let mut producer = Self {
            credit: 0,
            writer,
            headers: [Header(0); 2],
            kernargs: KernargRing::new(kernarg_memory.address(), kernarg_bytes as u64),
            kernarg_memory,
            withheld: tick_length - 1,
            tick_length,
            always_slow: place == KernargPlace::Device,
            has_device_kernargs: place == KernargPlace::Device,
            narrowest_acquire: queue.gpu().family().narrowest_acquire(),
            outside_writes: false,
            pools,
            in_flight: VecDeque::with_capacity(ticks),
            held: VecDeque::new(),
            awaited: Vec::new(),
            // Last, as nothing gives the timeline back if a step before it fails.
            epoch: Epoch::begin()?,
        };
        producer.set_ordering(None);
        Ok(producer)
    }

    pub(super) fn set_ordering(&mut self, ordering: Option<Ordering>) {
        let header = Header::new(PacketKind::DISPATCH);
        let wide = header.with_fences(Scope::System, Scope::Agent);
        self.headers = match ordering {
            Some(ordering) => [ordering.apply(header); 2],
            None if self.has_device_kernargs => [wide; 2],
            None => [wide.with_acquire(self.narrowest_acquire), wide],
        };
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
        self.credit + self.withheld + 1 < self.tick_length
    }

    #[inline(always)]
    pub(super) fn pool(&mut self, volume: Volume) -> &mut MarkPool {
        &mut self.pools[volume as usize]
    }

    /// Ensures that a mark of this volume can be taken.
    #[inline]
    pub(super) fn prepare_mark(&mut self, volume: Volume, queue: &QueueHandle) -> Result<()> {
        if !self.pool(volume).is_ready() {
            self.reclaim(queue);
            self.pool(volume).make_ready(queue)?;
        }
        Ok(())
    }

    /// Ends the tick with the packet `id`, which is about to be published, and returns its event.
    ///
    /// The barrier bit makes the packet's completion that of all before it. The release is at system
    /// scope, as whoever sees a stamp complete may go on to read the results.
    #[inline(always)]
    pub(super) fn end_tick(&mut self, volume: Volume, id: u64, packet: &mut Packet) -> Event {
        if self.credit == 0 {
            self.grant(self.tick_length - 1);
        } else {
            // Whatever withholds credit takes all of it.
            self.credit = self.tick_length - 1;
        }
        let stamp = self.epoch.advance();
        let mark = self.pool(volume).take(stamp);
        *packet = packet.with_completion(&mark.signal);
        packet.header = packet.header.with_barrier(true).with_release(Scope::System);
        let event = Event::new(&mark);
        self.in_flight.push_back(InFlight {
            mark,
            kernargs_end: self.kernargs.mark(),
            packets_end: id + 1,
        });
        event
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
        self.held.push_back((self.epoch.now, Arc::clone(mark)));
        let stamp = mark.stamp();
        match self.awaited.get_mut(stamp.timeline()) {
            Some(awaited) => *awaited = stamp.max(*awaited),
            None => self.await_new_timeline(stamp),
        }
    }

    #[cold]
    fn await_new_timeline(&mut self, stamp: Stamp) {
        self.awaited.resize(stamp.timeline(), Stamp::NONE);
        self.awaited.push(stamp);
    }

    /// Whether packets submitted from now on run after the work of `stamp`.
    pub(super) fn follows(&self, stamp: Stamp) -> bool {
        self.epoch.owns(stamp)
            || self.awaited.get(stamp.timeline()).is_some_and(|&awaited| stamp <= awaited)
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
        self.held.drain(..self.held.partition_point(|(held_until, _)| *held_until <= stamp));
    }
}
