//! The checker: finds the mistakes that a program makes between its dispatches.
//!
//! The device cannot see the host read a signal. So the checker gives the program the benefit of
//! the doubt: work is *announced* when a signal fires that covers it, and counts as ordered before
//! whatever is published, passes a barrier, or follows a kernel that has polled a signal, after that.
//! Time is a counter of these events.

mod commands;
mod copies;
mod descriptor;
mod fences;
mod finding;
mod footprint;
mod objects;
mod pending;
mod registers;
mod releases;
mod rules;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub(crate) use descriptor::Descriptor;
pub(crate) use finding::readable;
pub use finding::{Finding, FindingKind};
pub(crate) use footprint::Footprint;
pub(crate) use objects::{Executable, Executables};
pub(crate) use rules::Rung;

use crate::chip::{Body, PacketKind, Place, RawPacket, kernel_info};
use crate::driver::PageTable;
use crate::{Config, Device};
use fences::Fences;
use finding::Origin;
use objects::Buffers;
use pending::{Pending, Snapshot, Work};

/// Each queue remembers this many finished dispatches that may still race with another.
const KEPT_HISTORY: usize = 256;
const SIGNAL_VALUE_OFFSET: u64 = 8;
const MAX_KERNARG_BYTES: u32 = 1 << 20;

type Tick = u64;

/// What the checker may look at.
pub(crate) struct Scene<'a> {
    pub(crate) device: &'a Device,
    pub(crate) table: &'a PageTable,
    pub(crate) executables: &'a Executables,
}

impl Scene<'_> {
    fn report(&self, origin: &Origin, kind: FindingKind, address: Option<u64>, detail: String) {
        self.device.report(origin.finding(kind, address, detail));
    }
}

pub(crate) struct Checker {
    now: Tick,
    queues: BTreeMap<u32, Queue>,
    buffers: Buffers,
    fences: Fences,
    /// The addresses of the values of the live signals that packets have completed or waited for.
    signal_values: BTreeSet<u64>,
}

#[derive(Default)]
struct Queue {
    address: u64,
    gpu: usize,
    is_programs: bool,
    /// Published work that has not completed, by place.
    pending: VecDeque<Pending>,
    /// For the copy engine: where each submission ends, and when it was published.
    submissions: VecDeque<(u64, Tick)>,
    history: VecDeque<Done>,
    /// Work before this place completed before any that launches from now on.
    floor: Place,
    /// The dispatches of the current command buffer that no drain has followed, and when each began.
    undrained: VecDeque<(Place, Tick)>,
    /// When a barrier on signals, or a kernel that polled one, last let the queue pass.
    informed: Tick,
}

struct Done {
    origin: Origin,
    kernel_object: u64,
    footprint: Footprint,
    announced: Option<Tick>,
}

impl Queue {
    fn origin(&self, place: Place) -> Origin {
        Origin { queue: self.address, place, kernel: None, gpu: self.gpu, is_copy: false }
    }

    /// Where the pending work at `place` is, or else where it belongs.
    fn search(&self, place: Place) -> Result<usize, usize> {
        match self.pending.front() {
            // Most work launches and completes in order.
            Some(oldest) if oldest.work.origin.place == place => Ok(0),
            _ => self.pending.binary_search_by_key(&place, |pending| pending.work.origin.place),
        }
    }

    fn pending_at(&self, place: Place) -> Option<&Pending> {
        self.pending.get(self.search(place).ok()?)
    }

    fn work(&self, place: Place) -> Option<&Work> {
        self.pending_at(place).map(|pending| &pending.work)
    }

    fn oldest_pending(&self) -> Option<Tick> {
        let packet = self.pending.front().map(|pending| pending.work.published);
        packet.or(self.submissions.front().map(|submission| submission.1))
    }

    fn announce(&mut self, now: Tick, covers: impl Fn(Place) -> bool) {
        for done in self.history.iter_mut().filter(|done| covers(done.origin.place)) {
            done.announced.get_or_insert(now);
        }
    }
}

impl Checker {
    pub(crate) fn new(config: &Config) -> Self {
        let (queues, buffers, signal_values) = Default::default();
        Self { now: 0, queues, buffers, fences: Fences::new(config), signal_values }
    }

    fn tick(&mut self) -> Tick {
        self.now += 1;
        self.now
    }

    fn oldest_pending(&self) -> Tick {
        self.queues.values().filter_map(Queue::oldest_pending).min().unwrap_or(self.now)
    }

    pub(crate) fn add_queue(&mut self, id: u32, gpu: usize, address: u64) {
        self.queues.insert(id, Queue { address, gpu, ..Queue::default() });
    }

    pub(crate) fn adopt(&mut self, id: u32) {
        self.queues.entry(id).and_modify(|queue| queue.is_programs = true);
    }

    /// A queue that has stopped or is gone has nothing in flight. The driver flushes its caches.
    pub(crate) fn remove_queue(&mut self, id: u32) {
        let now = self.tick();
        if let Some(queue) = self.queues.remove(&id) {
            self.fences.release(queue.gpu, crate::Scope::System, now);
        }
    }

    pub(crate) fn doorbell(&self, at: &Scene, id: u32, rung: Rung) {
        if let (Some(queue), Some((kind, index, detail))) =
            (self.queues.get(&id), rules::doorbell(rung))
        {
            at.report(&queue.origin(Place::packet(index)), kind, None, detail);
        }
    }

    pub(crate) fn torn(&self, at: &Scene, id: u32, index: u64, write_index: u64) {
        if let Some(queue) = self.queues.get(&id) {
            let detail = format!("the write index was {write_index} before the packet was written");
            at.report(&queue.origin(Place::packet(index)), FindingKind::TornPacket, None, detail);
        }
    }

    pub(crate) fn publish(&mut self, at: &Scene, id: u32, index: u64, packet: RawPacket) {
        let (published, place) = (self.tick(), Place::packet(index));
        let body = packet.body();
        let commands = match body {
            Body::Commands => self.publish_commands(at, (id, place), &packet),
            _ => None,
        };
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let (mut origin, mut kernargs, mut kernel_object) = (queue.origin(place), None, 0);
        if let Body::Dispatch(dispatch) = body {
            kernel_object = dispatch.kernel_object;
            origin.kernel = at.executables.kernel_name(kernel_object).cloned();
            if let Ok(kernel) = kernel_info(at.device, at.table.view(queue.gpu), kernel_object) {
                let room = self.buffers.room(dispatch.kernargs);
                if let Some(detail) = rules::short_segment(&dispatch, &kernel, room) {
                    at.report(&origin, FindingKind::SegmentTooSmall, None, detail);
                }
                let length = kernel.kernarg_size.min(MAX_KERNARG_BYTES);
                kernargs = Snapshot::take(at, queue.gpu, dispatch.kernargs, length);
            }
        }
        if let Some(detail) = rules::malformation(&packet).filter(|_| queue.is_programs) {
            at.report(&origin, FindingKind::MalformedPacket, None, detail);
        }
        let work = Work::new(origin, kernel_object, published);
        queue.pending.push_back(Pending { packet: Some(packet), kernargs, commands, work });
    }

    /// `in_slot` is what the ring holds now. `lapped` says that the slot has been reserved again.
    pub(crate) fn launch(
        &mut self,
        at: &Scene,
        id: u32,
        index: u64,
        in_slot: Option<RawPacket>,
        lapped: bool,
    ) {
        let now = self.tick();
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let Ok(position) = queue.search(Place::packet(index)) else { return };
        let pending = &mut queue.pending[position];
        let Some(packet) = pending.packet else { return };
        if in_slot != Some(packet) {
            let (kind, detail) = match lapped {
                true => (FindingKind::RingOverrun, "a later packet was written over it"),
                false => (FindingKind::PacketChanged, "it is no longer what was rung"),
            };
            at.report(&pending.work.origin, kind, None, detail.into());
        }
        pending.check_unchanged(at);

        let header = packet.header();
        if header.barrier {
            queue.floor = Place::start_of(index);
        }
        match packet.body() {
            Body::BarrierAnd([0, 0, 0, 0, 0]) | Body::BarrierValue { signal: 0, .. } => {}
            Body::BarrierAnd(signals) | Body::BarrierOr(signals) => {
                queue.informed = now;
                let signals = signals.into_iter().filter(|&signal| signal != 0);
                self.signal_values.extend(signals.map(|it| it.wrapping_add(SIGNAL_VALUE_OFFSET)));
            }
            Body::BarrierValue { .. } => queue.informed = now,
            _ => {}
        }
        if pending.trusts_header(at) {
            self.fences.acquire(queue.gpu, header.acquire, now);
        }
        pending.work.begin(now, queue.floor, queue.informed, self.fences.visibility(queue.gpu));
    }

    pub(crate) fn complete(&mut self, at: &Scene, id: u32, place: Place, parts: Vec<Footprint>) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let Some(pending) = queue.search(place).ok().and_then(|at| queue.pending.remove(at)) else {
            return;
        };
        pending.check_unchanged(at);
        let (trusts_header, gpu) = (pending.trusts_header(at), queue.gpu);
        let Pending { packet, kernargs, commands, mut work } = pending;
        if packet.is_some_and(|packet| packet.header().kind == PacketKind::Vendor) {
            self.end_commands(at, id, &mut work);
        }
        let floor = work.floor;
        if work.kernel_object != 0 || commands.is_some() {
            let mut footprint = Footprint::merge(parts);
            if let Some(kernargs) = kernargs {
                footprint.trim_after_kernargs(kernargs.range().end);
            }
            if let Some(commands) = commands.filter(|_| packet.is_some()) {
                footprint.fetch(commands.range());
            }
            if footprint.converses_with_host(at.table) {
                self.finish_conversation(at, id, &work, footprint);
            } else {
                self.finish(at, id, work, footprint);
            }
        }
        let Some(packet) = packet else { return };
        let now = self.tick();
        if trusts_header {
            self.fences.release(gpu, packet.header().release, now);
        }
        if let Some(signal) = packet.completion_signal() {
            self.signal_values.insert(signal.wrapping_add(SIGNAL_VALUE_OFFSET));
            self.announce(id, |other| other < floor || other == place);
        }
    }

    fn announce(&mut self, id: u32, covers: impl Fn(Place) -> bool) {
        let (now, oldest_pending) = (self.tick(), self.oldest_pending());
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.announce(now, covers);
        }
        for queue in self.queues.values_mut() {
            queue.history.retain(|done| done.announced.is_none_or(|when| when > oldest_pending));
        }
    }

    /// Checks what a dispatch or a copy has touched, and adds it to the history.
    fn finish(&mut self, at: &Scene, id: u32, work: Work, footprint: Footprint) {
        self.judge(at, id, &work, &footprint);
        let Some(queue) = self.queues.get_mut(&id) else { return };
        // That is how a stream of HIP waits for a signal.
        if footprint.atomic_reads.runs().any(|run| self.signal_values.contains(&run.start)) {
            queue.informed = self.now;
        }
        if queue.history.len() == KEPT_HISTORY {
            queue.history.pop_front();
        }
        let Work { origin, kernel_object, .. } = work;
        queue.history.push_back(Done { origin, kernel_object, footprint, announced: None });
    }

    /// Checks what work that completes now has touched, and notes it for the fences that follow.
    fn judge(&mut self, at: &Scene, id: u32, work: &Work, footprint: &Footprint) {
        let by_runtime = self.queues.get(&id).is_some_and(|queue| !queue.is_programs);
        let released = self.buffers.released_after(work.published).find_map(|release| {
            Some((release.kind, footprint.touches(&release.range)?, RELEASED_BEFORE_USE.into()))
        });
        let kinded = |kind| move |(address, detail)| (kind, address, detail);
        let mistake = released
            .or_else(|| {
                let stray = self.buffers.stray_access(at, footprint, by_runtime);
                stray.map(kinded(FindingKind::OutOfBounds))
            })
            .or_else(|| self.race(id, work, footprint).map(kinded(FindingKind::Race)))
            .or_else(|| self.unfenced(at, work, footprint).map(kinded(FindingKind::MissingFence)));
        if let Some((kind, address, detail)) = mistake {
            at.report(&work.origin, kind, Some(address), detail);
        }

        let now = self.tick();
        self.fences.record(at, &work.origin, footprint, now);
    }

    /// A dispatch that talks with the host orders and fences its accesses by itself, and the host may
    /// release a buffer that it is done with. So only its bounds are checked, and it leaves no history.
    fn finish_conversation(&mut self, at: &Scene, id: u32, work: &Work, mut footprint: Footprint) {
        footprint.all_writes().for_each(|run| self.fences.forget(run));
        if !self.buffers.remembers_releases_after(work.published) {
            return;
        }
        self.buffers.released_after(work.published).for_each(|it| footprint.remove(&it.range));
        let by_runtime = self.queues.get(&id).is_some_and(|queue| !queue.is_programs);
        if let Some((address, detail)) = self.buffers.stray_access(at, &footprint, by_runtime) {
            at.report(&work.origin, FindingKind::OutOfBounds, Some(address), detail);
        }
    }

    /// The finished work that nothing orders before `work`.
    fn unordered(&self, id: u32, work: &Work) -> impl Iterator<Item = &Done> {
        let histories = self.queues.iter().flat_map(move |(&other, queue)| {
            let floor = if other == id { work.floor } else { Place::default() };
            queue.history.iter().rev().take_while(move |done| done.origin.place >= floor)
        });
        histories.filter(|done| done.announced.is_none_or(|when| when > work.informed))
    }

    fn race(&self, id: u32, work: &Work, footprint: &Footprint) -> Option<(u64, String)> {
        self.unordered(id, work).find_map(|other| {
            let theirs = &other.footprint;
            let conflict =
                footprint.overwrites(theirs).map(|address| (address, "writes what", "uses"));
            let (address, own, others) = conflict
                .or_else(|| Some((theirs.overwrites(footprint)?, "uses what", "writes")))?;
            // HIP sets a signal with a plain store, which the host or a barrier packet then sees.
            if self.signal_values.contains(&address) {
                return None;
            }
            let synchronized = theirs.talks_to(footprint) || footprint.talks_to(theirs);
            let other = &other.origin;
            let order = match work.origin.place.word().or(other.place.word()) {
                Some(_) => "drain, barrier or signal",
                None => "barrier or signal",
            };
            let detail = || format!("it {own} {other} {others}, with no {order} between them");
            (!synchronized).then(|| (address, detail()))
        })
    }

    fn unfenced(&self, at: &Scene, work: &Work, footprint: &Footprint) -> Option<(u64, String)> {
        let Work { origin, began, visibility, .. } = work;
        // What a dispatch that is still running has written would pass for the host's doing.
        let mut oldest = self
            .queues
            .values()
            .filter_map(|queue| queue.pending.iter().find(|pending| !pending.has_command_buffer()));
        let alone = !origin.is_copy && oldest.all(|pending| pending.work.began == 0);
        self.fences.unfenced_write(at, origin, footprint, (*began, visibility)).or_else(|| {
            alone.then(|| self.fences.unfenced_host_write(at, origin, footprint, visibility))?
        })
    }

    /// Reports a mistake that the chip has met in the work at `place`.
    pub(crate) fn blame(
        &self,
        at: &Scene,
        (id, place): (u32, Place),
        kind: FindingKind,
        address: Option<u64>,
        reason: &str,
    ) {
        let Some(queue) = self.queues.get(&id) else { return };
        // A command buffer that has changed explains whatever went wrong in it.
        if let (Some(_), Some(packet)) =
            (place.word(), queue.pending_at(Place::packet(place.packet)))
        {
            packet.check_unchanged(at);
        }
        let work = queue.work(place);
        let origin = work.map_or_else(|| queue.origin(place), |work| work.origin.clone());
        let published = work.map(|work| work.published).or(queue.oldest_pending());
        let mut releases = self.buffers.released_after(published.unwrap_or(self.now));
        match releases.find(|release| address.is_some_and(|at| release.range.contains(&at))) {
            Some(release) => at.report(&origin, release.kind, address, RELEASED_BEFORE_USE.into()),
            None => at.report(&origin, kind, address, reason.into()),
        }
    }
}

const RELEASED_BEFORE_USE: &str = "it was released after the work that uses it had been submitted";
