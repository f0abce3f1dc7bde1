//! One AQL queue: launches its packets in order, and runs the dispatches that have launched.

mod commands;

use std::hint;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use amdgpu_isa::{Dispatch, Executor, Progress};

use super::job::{Job, SLICE, kernel_info};
use super::packet::{Body, DispatchPacket, Place, QueueError, RawPacket};
use super::queue::{Activity, Cause, Finished, Parts, Role, Settings, Step, Stop};
use super::ring::Ring;
use super::signal::Signal;
use super::{PacketKind, clock, refusals};
use crate::driver::{LDS_APERTURE, MemoryFault, PageTable, SCRATCH_APERTURE, View};
use crate::injection::Defect;
use crate::recording::Source;
use crate::{Device, FindingKind, Injection};
use commands::Parsing;

/// How many dispatches without the barrier bit may overlap.
const OVERLAP: usize = 8;
/// A defect that reorders dispatches holds each back this long, for the next to overtake it.
const OUT_OF_ORDER_DELAY: Duration = Duration::from_millis(2);

/// With `torn-slots`, one packet in this many is followed by a watch of the write index.
const WATCH_EVERY: u64 = 8;
const WATCH: Duration = Duration::from_micros(10);

// What a queue asks of the runtime through its inactive signal.
const NEED_SCRATCH_WAVE64: u64 = 0x001;
const NEED_SCRATCH_WAVE32: u64 = 0x401;
const RECLAIM_SCRATCH: u64 = 0x200;

/// Everything that a queue's turn may use.
pub(super) struct Turn<'a> {
    pub(super) device: &'static Device,
    pub(super) table: &'a PageTable,
    pub(super) memory: View<'a>,
    pub(super) parts: &'a mut Parts,
}

pub(super) struct AqlQueue {
    pub(super) ring: Ring,
    pub(super) role: Role,
    id: u32,
    save_area: u64,
    /// The doorbell has announced every packet below this index.
    limit: u64,
    /// The write index when it was last read.
    pub(super) write_index: u64,
    /// The checker has seen every packet below this index.
    shown: u64,
    head: Option<Head>,
    /// No packet launches while a command buffer is being read.
    parsing: Option<Box<Parsing>>,
    running: Vec<Running>,
    scratch: Scratch,
}

/// The packet at the read index, fetched and waiting to launch.
struct Head {
    packet: RawPacket,
    not_before: Option<Instant>,
    start: Option<u64>,
    /// One bit for each signal of a barrier-AND that has been seen at zero.
    satisfied: u8,
}

struct Running {
    job: Arc<Job>,
    place: Place,
    kernel_object: u64,
    signal: Option<u64>,
    start: Option<u64>,
    not_before: Option<Instant>,
    uses_scratch: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Scratch {
    Settled,
    /// The runtime is allocating. No doorbell follows.
    Requested,
    /// The runtime is taking back a large allocation that was good for one dispatch.
    Reclaiming,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.job.launch.cancel();
    }
}

impl AqlQueue {
    pub(super) fn new(id: u32, ring: Ring, save_area: u64) -> Self {
        let (role, scratch) = (Role::Runtime, Scratch::Settled);
        let running = Vec::new();
        Self {
            ring,
            role,
            id,
            save_area,
            limit: 0,
            write_index: 0,
            shown: 0,
            head: None,
            parsing: None,
            running,
            scratch,
        }
    }

    /// The place and the kernel object of what would launch next.
    pub(super) fn head(&self) -> (Place, u64) {
        let next = Place::packet(self.ring.read_index);
        match (&self.parsing, self.head.as_ref().map(|head| head.packet.body())) {
            (Some(parsing), _) => (parsing.place(), 0),
            (None, Some(Body::Dispatch(dispatch))) => (next, dispatch.kernel_object),
            _ => (next, 0),
        }
    }

    pub(super) fn cancel(&mut self) {
        self.running.clear();
    }

    /// Tells the runtime of an error: as an exception if the save area's header says where those
    /// go, as it does from ROCr 6 on, and otherwise through the inactive signal.
    pub(super) fn report(&self, turn: &Turn, error: QueueError) -> Result<(), MemoryFault> {
        // Relaxed: the thunk wrote the header before it created the queue.
        let header = turn.memory.words::<5>(self.save_area).ok();
        match header.map(|words| (words[3].load(Relaxed), words[4].load(Relaxed))) {
            None | Some((0, _)) => self.call_runtime(turn, error.code()),
            Some((exceptions, event)) => {
                // Release pairs with the acquire in the runtime's handler.
                turn.memory.words::<1>(exceptions)?[0].fetch_or(error.exception(), Release);
                turn.device.events.set(event as u32);
                Ok(())
            }
        }
    }

    fn call_runtime(&self, turn: &Turn, code: u64) -> Result<(), MemoryFault> {
        let signal = self.ring.descriptor(turn.memory)?.inactive_signal();
        Signal::at(turn.memory, signal)?.store(&turn.device.events, code)
    }

    fn has_defect(&self, turn: &Turn, defect: Defect) -> bool {
        self.role != Role::Runtime && turn.device.config.defect == Some(defect)
    }

    fn delay(&self, turn: &mut Turn) -> Option<Instant> {
        turn.parts.harsh.as_mut().filter(|_| self.role != Role::Runtime)?.delay()
    }

    /// Reads the doorbell, and shows the checker the packets that have been published.
    pub(super) fn observe(&mut self, turn: &mut Turn) -> Result<(), MemoryFault> {
        let config = &turn.device.config;
        let rung = self.ring.take_doorbell().filter(|_| !self.has_defect(turn, Defect::Doorbells));
        let literal = match self.role {
            Role::Runtime => false,
            Role::SingleProducer => config.check || config.is_harsh() || config.strict_doorbells,
            Role::MultiProducer | Role::Intercepted => config.strict_doorbells,
        };
        let previous_limit = self.limit;
        if rung.is_some() || self.ring.tears() {
            self.read_write_index(turn)?;
            // With several producers any value means only "look at the ring".
            let end = match literal {
                true => rung.map_or(0, |value| value.saturating_add(1)),
                false => self.write_index,
            };
            self.limit = self.limit.max(end);
        }
        if let Some(value) = rung {
            turn.parts.recorders.doorbell(self.ring.address, value);
        }
        if !config.check {
            return Ok(());
        }

        let (id, ring_end) = (self.id, self.ring.read_index + self.ring.slots);
        while self.shown < self.limit.min(ring_end) {
            let Some(packet) = self.ring.packet(turn.memory, self.shown)? else { break };
            let index = self.shown;
            turn.parts.check(turn.device, turn.table, |c, at| c.publish(at, id, index, packet));
            self.shown += 1;
        }
        if let Some(value) = rung.filter(|_| literal) {
            let doorbell = crate::check::Rung {
                value,
                // Producers that share a queue cannot keep their rings in order.
                previous: previous_limit
                    .checked_sub(1)
                    .filter(|_| self.role == Role::SingleProducer),
                first_unwritten: self.shown,
                ring_end,
            };
            turn.parts.check(turn.device, turn.table, |c, at| c.doorbell(at, id, doorbell));
        }
        Ok(())
    }

    fn read_write_index(&mut self, turn: &mut Turn) -> Result<(), MemoryFault> {
        let (id, seen) = (self.id, self.ring.descriptor(turn.memory)?.write_index());
        if std::mem::replace(&mut self.write_index, seen) == seen {
            return Ok(());
        }
        for torn in self.ring.tear_unwritten(turn.memory, seen)? {
            let count = &mut turn.parts.counters.torn_packets;
            *count = count.saturating_add(torn.end - torn.start);
            turn.parts.check(turn.device, turn.table, |c, at| c.torn(at, id, torn.start, seen));
        }
        Ok(())
    }

    /// Hands the oldest slot back. A busy producer is waiting for it if the ring was full, so that
    /// is the moment to catch one that moves the write index first.
    fn release_slot(&mut self, turn: &mut Turn) -> Result<(), MemoryFault> {
        let was_full = self.write_index == self.ring.read_index + self.ring.slots;
        self.ring.release_slot(turn.memory)?;
        if self.ring.tears() && was_full && self.ring.read_index.is_multiple_of(WATCH_EVERY) {
            let (descriptor, start) = (self.ring.descriptor(turn.memory)?, Instant::now());
            while descriptor.write_index() == self.write_index && start.elapsed() < WATCH {
                hint::spin_loop();
            }
            self.read_write_index(turn)?;
        }
        Ok(())
    }

    pub(super) fn step(
        &mut self,
        turn: &mut Turn,
        settings: &Settings,
        executor: &mut Executor,
    ) -> Result<Step, Stop> {
        self.observe(turn)?;
        let launching = match self.launch(turn)? {
            Step::Took(activity) => activity,
            finished => return Ok(finished),
        };
        // A harsh device launches all that it can before it runs any, so that it has a choice.
        let hoards = turn.parts.harsh.is_some() || self.has_defect(turn, Defect::BarrierBit);
        if self.running.is_empty() || (hoards && launching == Activity::Worked) {
            return Ok(Step::Took(launching));
        }
        Ok(match self.run(turn, settings, executor)? {
            Step::Took(activity) => Step::Took(activity.max(launching)),
            finished => finished,
        })
    }

    fn is_full(&self) -> bool {
        self.running.len() >= if self.role == Role::Runtime { 1 } else { OVERLAP }
    }

    fn launch(&mut self, turn: &mut Turn) -> Result<Step, Stop> {
        const IDLE: Result<Step, Stop> = Ok(Step::Took(Activity::Idle));
        if let Some(parsing) = self.parsing.take() {
            return self.parse(turn, parsing);
        }
        if self.is_full() || !self.scratch_is_settled(turn)? {
            return IDLE;
        }
        if self.head.is_none() {
            self.head = self.fetch(turn)?;
        }
        let ignores_barrier_bit = self.has_defect(turn, Defect::BarrierBit);
        let Some(head) = &mut self.head else { return IDLE };
        if let Some(activity) = still_waiting(&mut head.not_before) {
            return Ok(Step::Took(activity));
        }
        let header = head.packet.header();
        let overtakes = ignores_barrier_bit && header.kind == PacketKind::Dispatch;
        if header.barrier && !self.running.is_empty() && !overtakes {
            return IDLE;
        }
        if head.start.is_none() && self.ring.descriptor(turn.memory)?.is_profiling() {
            head.start = Some(clock::ticks());
        }

        let (packet, start) = (head.packet, head.start);
        match packet.body() {
            Body::Dispatch(dispatch) => return self.launch_dispatch(turn, packet, dispatch, start),
            // Commands that are not decoded are taken for the runtime's, which flush caches.
            Body::Commands | Body::BareCommands => {
                if matches!(packet.body(), Body::Commands)
                    && self.begin_commands(turn, packet, start)?
                {
                    return Ok(Step::Took(Activity::Worked));
                }
                turn.device.chip.code[turn.memory.gpu].invalidate();
            }
            Body::Unknown(error) => {
                let reason =
                    format!("no such packet: its first word is {:#010x}", packet.0[0] as u32);
                return Err(Stop::malformed(error, reason));
            }
            barrier => {
                let satisfied = is_satisfied(turn.memory, barrier, &mut head.satisfied)?;
                if !satisfied && !self.has_defect(turn, Defect::BarrierPackets) {
                    return IDLE;
                }
            }
        }
        let place = Place::packet(self.consume(turn, packet, 0)?);
        self.release_slot(turn)?;
        let signal = packet.completion_signal();
        Ok(Step::Finished(Finished { place, signal, start, footprints: Vec::new() }))
    }

    fn fetch(&mut self, turn: &mut Turn) -> Result<Option<Head>, MemoryFault> {
        let index = self.ring.read_index;
        let announced = if turn.device.config.check { self.shown } else { self.limit };
        if index >= announced
            || (index >= self.ring.slots && self.has_defect(turn, Defect::Wraparound))
        {
            return Ok(None);
        }
        let Some(packet) = self.ring.packet(turn.memory, index)? else { return Ok(None) };
        Ok(Some(Head { packet, not_before: self.delay(turn), start: None, satisfied: 0 }))
    }

    /// Logs and checks the head as it launches, and returns its index.
    fn consume(
        &mut self,
        turn: &mut Turn,
        packet: RawPacket,
        kernarg_bytes: u32,
    ) -> Result<u64, MemoryFault> {
        let (id, index, memory) = (self.id, self.ring.read_index, turn.memory);
        self.head = None;
        let (executables, target) =
            (&turn.parts.executables, turn.device.config.targets[memory.gpu]);
        turn.parts.recorders.packet(|| {
            let (queue, internal) = (self.ring.address, self.role == Role::Runtime);
            let source = Source { executables, memory, target };
            source.packet(queue, internal, index, &packet, kernarg_bytes)
        });
        if turn.device.config.check {
            let in_slot = self.ring.packet(memory, index)?;
            let lapped = self.ring.descriptor(memory)?.write_index() > index + self.ring.slots;
            turn.parts.check(turn.device, turn.table, |checker, at| {
                checker.launch(at, id, index, in_slot, lapped);
            });
        }
        Ok(index)
    }

    fn launch_dispatch(
        &mut self,
        turn: &mut Turn,
        packet: RawPacket,
        fields: DispatchPacket,
        start: Option<u64>,
    ) -> Result<Step, Stop> {
        let mut dispatch = self.describe(turn, fields)?;
        let uses_scratch = fields.private_bytes > 0;
        if uses_scratch && !self.has_scratch_for(turn, fields)? {
            return Ok(Step::Took(Activity::Idle));
        }
        if self.has_defect(turn, Defect::Scratch) {
            dispatch.private_segment_size = 0;
        }
        if self.has_defect(turn, Defect::Workgroups) && dispatch.grid[0] > dispatch.group[0].into()
        {
            dispatch.grid[0] -= u32::from(dispatch.group[0]);
        }

        let mut not_before = self.start_time(turn)?;
        if let Some(slowness) = turn.device.config.slowness.filter(|_| self.role != Role::Runtime) {
            let in_vram = turn.memory.find(fields.kernargs).is_ok_and(|it| it.vram_of.is_some());
            let delay = slowness.delay(packet.header(), in_vram);
            not_before = not_before.max(delay.map(|delay| Instant::now() + delay));
        }
        let job = Arc::new(Job::new(turn.device, turn.memory, packet, dispatch)?);
        let place = Place::packet(self.consume(turn, packet, job.launch.kernel().kernarg_size)?);
        // Hardware may free the slot before any wave has read its arguments, so we always do.
        if self.role != Role::Runtime {
            self.release_slot(turn)?;
        }
        let (signal, kernel_object) = (packet.completion_signal(), fields.kernel_object);
        let running =
            Running { job, place, kernel_object, signal, start, not_before, uses_scratch };
        self.running.push(running);
        Ok(Step::Took(Activity::Worked))
    }

    /// Until when a dispatch that launches now is put off, unless an injected failure strikes it.
    fn start_time(&self, turn: &mut Turn) -> Result<Option<Instant>, Stop> {
        let mut not_before = self.delay(turn);
        if self.has_defect(turn, Defect::BarrierBit) {
            not_before = Some(Instant::now() + OUT_OF_ORDER_DELAY);
        }
        let injection = (self.role != Role::Runtime).then(|| turn.device.injections.for_dispatch());
        match injection.flatten() {
            Some(Injection::MemoryFault { address }) => {
                let cause = Cause::Memory(MemoryFault::unmapped(address));
                return Err(Stop::new(cause, format!("injected memory fault at {address:#x}")));
            }
            Some(Injection::QueueError(error)) => {
                return Err(Stop::new(Cause::Queue(error), format!("injected error: {error:?}")));
            }
            Some(Injection::Stall(time)) => {
                not_before = Some(Instant::now() + time.min(Duration::from_secs(u32::MAX.into())));
            }
            _ => {}
        }
        Ok(not_before)
    }

    /// What the interpreter needs to know of a packet that the packet processor accepts.
    fn describe(&self, turn: &Turn, fields: DispatchPacket) -> Result<Dispatch, Stop> {
        let DispatchPacket { group, grid, group_bytes, kernel_object, .. } =
            refusals::accept(turn.device, turn.memory, fields)?;
        let mut dispatch = Dispatch::default();
        dispatch.kernel_object = kernel_object;
        dispatch.queue_address = self.ring.address;
        dispatch.kernarg_address = fields.kernargs;
        dispatch.dispatch_id = self.ring.read_index;
        dispatch.grid = grid;
        dispatch.group = group;
        dispatch.group_segment_size = group_bytes;
        dispatch.private_segment_size = fields.private_bytes;
        dispatch.lds_aperture = LDS_APERTURE;
        dispatch.scratch_aperture = SCRATCH_APERTURE;
        dispatch.observe = turn.device.config.check;
        Ok(dispatch)
    }

    /// If the queue's scratch is too small, asks the runtime, which reads the packet at the head.
    fn has_scratch_for(&mut self, turn: &Turn, fields: DispatchPacket) -> Result<bool, Stop> {
        let lanes = kernel_info(turn.device, turn.memory, fields.kernel_object)?.wave_size;
        let descriptor = self.ring.descriptor(turn.memory)?;
        let needed = u64::from(fields.private_bytes) * u64::from(lanes);
        let unit = turn.device.config.model(turn.memory.gpu).scratch_unit;
        let enough = descriptor.scratch_per_wave() * unit >= needed;
        if self.running.iter().any(|running| running.uses_scratch) {
            return Ok(enough && !descriptor.uses_scratch_once());
        }
        if !enough {
            self.scratch = Scratch::Requested;
            let request = if lanes == 32 { NEED_SCRATCH_WAVE32 } else { NEED_SCRATCH_WAVE64 };
            self.call_runtime(turn, request)?;
        }
        Ok(enough)
    }

    fn scratch_is_settled(&mut self, turn: &Turn) -> Result<bool, MemoryFault> {
        if self.scratch != Scratch::Settled {
            let descriptor = self.ring.descriptor(turn.memory)?;
            let answered = Signal::at(turn.memory, descriptor.inactive_signal())?.value() == 0;
            if answered && (self.scratch == Scratch::Requested || !descriptor.uses_scratch_once()) {
                self.scratch = Scratch::Settled;
            }
        }
        Ok(self.scratch == Scratch::Settled)
    }

    /// Gives one of the launched dispatches a slice of time.
    fn run(
        &mut self,
        turn: &mut Turn,
        settings: &Settings,
        executor: &mut Executor,
    ) -> Result<Step, Stop> {
        let latest_first = self.has_defect(turn, Defect::BarrierBit)
            || (self.parsing.is_some() && self.has_defect(turn, Defect::Pm4Drains));
        let chosen = match &mut turn.parts.harsh {
            _ if latest_first => self.running.len() - 1,
            Some(harsh) => harsh.choose(self.running.len()),
            None => 0,
        };
        let mut running = self.running.remove(chosen);
        let activity = match still_waiting(&mut running.not_before) {
            Some(activity) => activity,
            None if !settings.units.cover_every_die() => Activity::Idle,
            None => {
                let budget = SLICE * u64::from(settings.share()) / 8;
                let job = &running.job;
                job.units.get_or_init(|| settings.units);
                match job.run(turn.device, turn.memory, executor, budget) {
                    Progress::Yielded => {
                        let units = u64::from(settings.units.count());
                        let threads = job.launch.workgroups().min(units) as usize;
                        turn.device.chip.workers.offer(turn.device, job, threads);
                        Activity::Worked
                    }
                    Progress::Sleeping => Activity::Delayed,
                    _ => Activity::Idle,
                }
            }
        };
        let outcome = running.job.outcome();
        if let Some(fault) = running.job.take_tolerated() {
            let (packet, reason) = ((self.id, running.place), fault.to_string());
            turn.parts.check(turn.device, turn.table, |checker, at| {
                checker.blame(at, packet, FindingKind::SegmentTooSmall, None, &reason);
            });
        }
        let Some((outcome, footprints)) = outcome else {
            self.running.push(running);
            return Ok(Step::Took(activity));
        };

        let Running { place, kernel_object, signal, start, .. } = running;
        outcome.map_err(|fault| Stop { dispatch: Some((place, kernel_object)), ..fault.into() })?;
        let is_packet = place.word().is_none();
        if self.role == Role::Runtime {
            if is_packet {
                self.ring.release_slot(turn.memory)?;
            }
        } else {
            let (work, counters) = (running.job.launch.counters(), &mut turn.parts.counters);
            counters.dispatches += 1;
            counters.instructions += work.instructions;
            counters.global_loads += work.global_loads;
            counters.global_stores += work.global_stores;
        }
        if running.uses_scratch && self.ring.descriptor(turn.memory)?.uses_scratch_once() {
            self.scratch = Scratch::Reclaiming;
            self.call_runtime(turn, RECLAIM_SCRATCH)?;
        }
        Ok(Step::Finished(Finished { place, signal, start, footprints }))
    }

    /// The completion phase of a packet: its release fence, its timestamps and its signal.
    pub(super) fn complete(&self, turn: &mut Turn, finished: Finished) -> Result<(), Stop> {
        let Finished { place, signal, start, footprints } = finished;
        let id = self.id;
        turn.parts.check(turn.device, turn.table, |c, at| c.complete(at, id, place, footprints));
        turn.parts.counters.packets +=
            u64::from(self.role != Role::Runtime && place.word().is_none());
        let Some(signal) = signal else { return Ok(()) };
        let fire = || {
            let signal = Signal::at(turn.memory, signal)?;
            match start {
                Some(start) if self.has_defect(turn, Defect::Timestamps) => {
                    signal.stamp(clock::ticks() + 1, start);
                }
                Some(start) => signal.stamp(start, clock::ticks()),
                None => {}
            }
            let interrupts = !self.has_defect(turn, Defect::Interrupts);
            signal.decrement(interrupts.then_some(&turn.device.events))
        };
        fire().map_err(|fault| Stop { dispatch: Some((place, 0)), ..fault.into() })
    }
}

/// How to pass the time until `not_before`, or `None` once it has come.
fn still_waiting(not_before: &mut Option<Instant>) -> Option<Activity> {
    match (*not_before)?.checked_duration_since(Instant::now()) {
        Some(left) if left > Duration::from_millis(5) => Some(Activity::Idle),
        Some(_) => Some(Activity::Delayed),
        None => {
            *not_before = None;
            None
        }
    }
}

fn is_satisfied(memory: View, barrier: Body, seen_zero: &mut u8) -> Result<bool, MemoryFault> {
    let value = |signal| Signal::at(memory, signal).map(|signal| signal.value());
    match barrier {
        // A null signal counts as satisfied in an AND, and as never satisfied in an OR.
        Body::BarrierAnd(signals) => {
            for (bit, signal) in signals.into_iter().enumerate() {
                if *seen_zero >> bit & 1 == 0 && (signal == 0 || value(signal)? == 0) {
                    *seen_zero |= 1 << bit;
                }
            }
            Ok(*seen_zero == 0b1_1111)
        }
        Body::BarrierOr(signals) => {
            let mut signals = signals.into_iter().filter(|&signal| signal != 0);
            signals.try_fold(false, |any, signal| Ok(any || value(signal)? == 0))
        }
        // HIP sends these with a null signal and garbage in the other fields.
        Body::BarrierValue { signal, value: wanted, mask, condition } if signal != 0 => {
            let seen = value(signal)? & mask;
            Ok([seen == wanted, seen != wanted, seen < wanted, seen >= wanted]
                [condition as usize & 3])
        }
        _ => Ok(true),
    }
}
