//! The checker: finds the mistakes that a program makes between its dispatches.
//!
//! The device cannot see the host read a signal. So the checker gives the program the benefit of
//! the doubt: work is *announced* when a signal fires that covers it, and counts as ordered before
//! whatever is published, passes a barrier, or follows a kernel that has polled a signal, after that.
//! Time is a counter of these events.

mod copies;
mod fences;
mod finding;
mod footprint;
mod objects;
mod releases;
mod rules;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub(crate) use finding::readable;
pub use finding::{Finding, FindingKind};
pub(crate) use footprint::Footprint;
pub(crate) use objects::{Executable, Executables};
pub(crate) use rules::Rung;

use crate::chip::{Body, RawPacket, kernel_info};
use crate::driver::PageTable;
use crate::{Config, Device};
use fences::{Fences, Visibility};
use finding::Origin;
use objects::Buffers;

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
    /// The addresses of the values of the live signals that packets have completed.
    completed_signals: BTreeSet<u64>,
}

#[derive(Default)]
struct Queue {
    address: u64,
    gpu: usize,
    is_programs: bool,
    /// Published packets that have not completed, by index.
    pending: VecDeque<Pending>,
    /// For the copy engine: where each submission ends, and when it was published.
    submissions: VecDeque<(u64, Tick)>,
    history: VecDeque<Done>,
    /// Packets below this index completed before any that launches from now on.
    floor: u64,
    /// When a barrier on signals, or a kernel that polled one, last let the queue pass.
    informed: Tick,
}

struct Pending {
    packet: RawPacket,
    /// Their address and their bytes at publication.
    kernargs: Option<(u64, Vec<u8>)>,
    work: Work,
}

/// A dispatch or a copy, and its place in the order of things.
struct Work {
    origin: Origin,
    kernel_object: u64,
    published: Tick,
    /// When it launched; 0 before that.
    began: Tick,
    /// What had been announced by this time is ordered before it.
    informed: Tick,
    /// So are the packets of its queue below this index.
    floor: u64,
    visibility: Visibility,
}

struct Done {
    origin: Origin,
    kernel_object: u64,
    footprint: Footprint,
    announced: Option<Tick>,
}

impl Queue {
    fn origin(&self, packet: u64) -> Origin {
        Origin { queue: self.address, packet, kernel: None, gpu: self.gpu, is_copy: false }
    }

    fn position(&self, index: u64) -> Option<usize> {
        self.pending.binary_search_by_key(&index, |pending| pending.work.origin.packet).ok()
    }

    fn oldest_pending(&self) -> Option<Tick> {
        let packet = self.pending.front().map(|pending| pending.work.published);
        packet.or(self.submissions.front().map(|submission| submission.1))
    }

    fn announce(&mut self, now: Tick, covers: impl Fn(u64) -> bool) {
        for done in self.history.iter_mut().filter(|done| covers(done.origin.packet)) {
            done.announced.get_or_insert(now);
        }
    }
}

impl Pending {
    fn check_kernargs(&self, at: &Scene) {
        let Some((address, published)) = &self.kernargs else { return };
        let range = *address..address + published.len() as u64;
        let Some(now) = fences::contents(at, self.work.origin.gpu, range) else { return };
        if let Some(offset) = published.iter().zip(now).position(|(then, now)| *then != now) {
            let detail = format!("byte {offset} changed before the dispatch had completed");
            let address = Some(address + offset as u64);
            at.report(&self.work.origin, FindingKind::KernargsOverwritten, address, detail);
        }
    }
}

impl Checker {
    pub(crate) fn new(config: &Config) -> Self {
        let fences = Fences::new(config.targets.len(), config.strict_fences);
        let (queues, buffers, completed_signals) = Default::default();
        Self { now: 0, queues, buffers, fences, completed_signals }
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
            at.report(&queue.origin(index), kind, None, detail);
        }
    }

    pub(crate) fn torn(&self, at: &Scene, id: u32, index: u64, write_index: u64) {
        if let Some(queue) = self.queues.get(&id) {
            let detail = format!("the write index was {write_index} before the packet was written");
            at.report(&queue.origin(index), FindingKind::TornPacket, None, detail);
        }
    }

    pub(crate) fn publish(&mut self, at: &Scene, id: u32, index: u64, packet: RawPacket) {
        let published = self.tick();
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let (mut origin, mut kernargs, mut kernel_object) = (queue.origin(index), None, 0);
        if let Body::Dispatch(dispatch) = packet.body() {
            kernel_object = dispatch.kernel_object;
            origin.kernel = at.executables.kernel_name(kernel_object).cloned();
            if let Ok(kernel) = kernel_info(at.device, at.table.view(queue.gpu), kernel_object) {
                let start = dispatch.kernargs;
                let room = match self.buffers.holding(start) {
                    Some(buffer) => buffer.end - start,
                    None if start == 0 => 0,
                    None => u64::MAX,
                };
                if let Some(detail) = rules::short_segment(&dispatch, &kernel, room) {
                    at.report(&origin, FindingKind::SegmentTooSmall, None, detail);
                }
                let end = start.saturating_add(kernel.kernarg_size.min(MAX_KERNARG_BYTES).into());
                let bytes = fences::contents(at, queue.gpu, start..end);
                kernargs = bytes.filter(|bytes| !bytes.is_empty()).map(|bytes| (start, bytes));
            }
        }
        if let Some(detail) = rules::malformation(&packet).filter(|_| queue.is_programs) {
            at.report(&origin, FindingKind::MalformedPacket, None, detail);
        }
        let visibility = Visibility::default();
        let work =
            Work { origin, kernel_object, published, began: 0, informed: 0, floor: 0, visibility };
        queue.pending.push_back(Pending { packet, kernargs, work });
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
        let Some(position) = queue.position(index) else { return };
        let pending = &mut queue.pending[position];
        if in_slot != Some(pending.packet) {
            let (kind, detail) = match lapped {
                true => (FindingKind::RingOverrun, "a later packet was written over it"),
                false => (FindingKind::PacketChanged, "it is no longer what was rung"),
            };
            at.report(&pending.work.origin, kind, None, detail.into());
        }
        pending.check_kernargs(at);

        let header = pending.packet.header();
        if header.barrier {
            queue.floor = index;
        }
        match pending.packet.body() {
            Body::BarrierAnd([0, 0, 0, 0, 0]) | Body::BarrierValue { signal: 0, .. } => {}
            Body::BarrierAnd(_) | Body::BarrierOr(_) | Body::BarrierValue { .. } => {
                queue.informed = now
            }
            _ => {}
        }
        self.fences.acquire(queue.gpu, header.acquire, now);
        let work = &mut pending.work;
        (work.began, work.floor) = (now, queue.floor);
        work.informed = work.published.max(queue.informed);
        work.visibility = self.fences.visibility(queue.gpu);
    }

    pub(crate) fn complete(&mut self, at: &Scene, id: u32, index: u64, parts: Vec<Footprint>) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let Some(pending) = queue.position(index).and_then(|at| queue.pending.remove(at)) else {
            return;
        };
        pending.check_kernargs(at);
        let Pending { packet, kernargs, work } = pending;
        let (gpu, floor) = (work.origin.gpu, work.floor);
        if work.kernel_object != 0 {
            let mut footprint = Footprint::merge(parts);
            if let Some((address, bytes)) = kernargs {
                footprint.trim_after_kernargs(address + bytes.len() as u64);
            }
            self.finish(at, id, work, footprint);
        }
        let now = self.tick();
        self.fences.release(gpu, packet.header().release, now);
        if let Some(signal) = packet.completion_signal() {
            self.completed_signals.insert(signal.wrapping_add(SIGNAL_VALUE_OFFSET));
            self.announce(id, |other| other < floor || other == index);
        }
    }

    fn announce(&mut self, id: u32, covers: impl Fn(u64) -> bool) {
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
        let by_runtime = self.queues.get(&id).is_some_and(|queue| !queue.is_programs);
        let released = self.buffers.released_after(work.published).find_map(|release| {
            Some((release.kind, footprint.touches(&release.range)?, RELEASED_BEFORE_USE.into()))
        });
        let kinded = |kind| move |(address, detail)| (kind, address, detail);
        let mistake = released
            .or_else(|| {
                let stray = self.buffers.stray_access(at, &footprint, by_runtime);
                stray.map(kinded(FindingKind::OutOfBounds))
            })
            .or_else(|| self.race(id, &work, &footprint).map(kinded(FindingKind::Race)))
            .or_else(|| {
                self.unfenced(at, &work, &footprint).map(kinded(FindingKind::MissingFence))
            });
        if let Some((kind, address, detail)) = mistake {
            at.report(&work.origin, kind, Some(address), detail);
        }

        let now = self.tick();
        self.fences.record(at, &work.origin, &footprint, now);
        let Some(queue) = self.queues.get_mut(&id) else { return };
        // That is how a stream of HIP waits for a signal.
        if footprint.atomic_reads.runs().any(|run| self.completed_signals.contains(&run.start)) {
            queue.informed = now;
        }
        if queue.history.len() == KEPT_HISTORY {
            queue.history.pop_front();
        }
        let Work { origin, kernel_object, .. } = work;
        queue.history.push_back(Done { origin, kernel_object, footprint, announced: None });
    }

    /// The finished work that nothing orders before `work`.
    fn unordered(&self, id: u32, work: &Work) -> impl Iterator<Item = &Done> {
        let histories = self.queues.iter().flat_map(move |(&other, queue)| {
            let floor = if other == id { work.floor } else { 0 };
            queue.history.iter().rev().take_while(move |done| done.origin.packet >= floor)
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
            let synchronized = theirs.talks_to(footprint) || footprint.talks_to(theirs);
            let other = &other.origin;
            let detail =
                || format!("it {own} {other} {others}, with no barrier or signal between them");
            (!synchronized).then(|| (address, detail()))
        })
    }

    fn unfenced(&self, at: &Scene, work: &Work, footprint: &Footprint) -> Option<(u64, String)> {
        let Work { origin, began, visibility, .. } = work;
        // What a dispatch that is still running has written would pass for the host's doing.
        let mut oldest = self.queues.values().filter_map(|queue| queue.pending.front());
        let alone = !origin.is_copy && oldest.all(|pending| pending.work.began == 0);
        self.fences.unfenced_write(at, origin, footprint, (*began, visibility)).or_else(|| {
            alone.then(|| self.fences.unfenced_host_write(at, origin, footprint, visibility))?
        })
    }

    /// Reports a mistake that the chip has met in the packet or copy `index`.
    pub(crate) fn blame(
        &self,
        at: &Scene,
        (id, index): (u32, u64),
        kind: FindingKind,
        address: Option<u64>,
        reason: &str,
    ) {
        let Some(queue) = self.queues.get(&id) else { return };
        let work = queue.position(index).map(|position| &queue.pending[position].work);
        let origin = work.map_or_else(|| queue.origin(index), |work| work.origin.clone());
        let published = work.map(|work| work.published).or(queue.oldest_pending());
        let mut releases = self.buffers.released_after(published.unwrap_or(self.now));
        match releases.find(|release| address.is_some_and(|at| release.range.contains(&at))) {
            Some(release) => at.report(&origin, release.kind, address, RELEASED_BEFORE_USE.into()),
            None => at.report(&origin, kind, address, reason.into()),
        }
    }
}

const RELEASED_BEFORE_USE: &str = "it was released after the work that uses it had been submitted";
