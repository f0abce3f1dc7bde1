//! All queues, and the round in which each gets its turn.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use amdgpu_isa::{Executor, Target};

use super::aql::{AqlQueue, Turn};
use super::harsh::Harsh;
use super::job::kernel_info;
use super::packet::Place;
use super::pm4::Family;
use super::queue::{Activity, Cause, Parts, Role, Settings, Step, Stop};
use super::ring::{Doorbell, Ring};
use super::sdma::CopyQueue;
use super::units::Units;
use crate::check::{Checker, Executable, Scene, readable};
use crate::driver::{Errno, PageTable, abi};
use crate::{Config, Device, Finding, FindingKind, QueueInfo};

const QUEUE_SDMA: u32 = 1;
const QUEUE_AQL: u32 = 2;
/// A process has this many doorbells on each GPU.
const MAX_QUEUES: u32 = 1024;
/// A queue with many short packets keeps the processor this long for each of its shares.
const BURST: Duration = Duration::from_micros(4);

pub(crate) struct Engine {
    /// Highest priority first.
    queues: Vec<Queue>,
    pub(crate) parts: Parts,
    /// One bit for each GPU whose queues a memory fault has evicted.
    evicted: u32,
}

struct Queue {
    id: u32,
    gpu: usize,
    settings: Settings,
    stopped: bool,
    /// What the driver's log says, if a fault of its own has stopped it.
    fault: Option<String>,
    /// With `late-handler`, the runtime's handler is on its way to suspend it.
    being_suspended: bool,
    kind: Kind,
}

enum Kind {
    Aql(Box<AqlQueue>),
    Copy(CopyQueue),
}

impl Engine {
    pub(super) fn new(config: &Config) -> Self {
        let parts = Parts {
            counters: Default::default(),
            recorders: Default::default(),
            executables: Default::default(),
            checker: config.check.then(|| Checker::new(config)),
            harsh: config.harsh_seed.map(Harsh::new),
        };
        Self { queues: Vec::new(), parts, evicted: 0 }
    }

    pub(super) fn has_queues(&self) -> bool {
        !self.queues.is_empty()
    }

    pub(super) fn create_queue(
        &mut self,
        device: &Device,
        gpu: usize,
        request: &mut abi::CreateQueue,
    ) -> Result<(), Errno> {
        let config = &device.config;
        let is_free = |id: &u32| self.queues.iter().all(|queue| queue.id != *id);
        let id = (0..MAX_QUEUES).find(is_free).ok_or(libc::ENOMEM)?;
        let (doorbells, page_offset) = device.memory.doorbells(gpu)?;
        // Before gfx9 doorbells have 4 bytes, and the thunk finds them by the queue's id.
        let is_gfx8 = config.targets[gpu] == Target::Gfx803;
        let offset = id as usize * if is_gfx8 { 4 } else { 8 };
        request.queue_id = id;
        request.doorbell_offset = page_offset + if is_gfx8 { 0 } else { offset as u64 };

        let kind = match request.kind {
            QUEUE_AQL => {
                let doorbell = if config.has_legacy_doorbell(gpu) {
                    // SAFETY: the offset is aligned and inside the page, and this GPU's AQL
                    // doorbells are only ever accessed with this width.
                    Doorbell::legacy(unsafe {
                        &*doorbells.as_ptr().byte_add(offset).cast::<AtomicU32>()
                    })
                } else {
                    Doorbell::indexed(&doorbells[id as usize])
                };
                let ring = Ring::new(device.memory.table().view(gpu), request, doorbell);
                Kind::Aql(AqlQueue::new(id, ring.ok_or(libc::EINVAL)?, request.save_area).into())
            }
            // The runtime falls back on its copy kernels, as it always does on gfx8.
            QUEUE_SDMA if !config.no_sdma && !is_gfx8 => Kind::Copy(
                CopyQueue::new(config.model(gpu), request, &doorbells[id as usize])
                    .ok_or(libc::EINVAL)?,
            ),
            _ => return Err(libc::EINVAL),
        };
        if let Some(checker) = &mut self.parts.checker {
            checker.add_queue(id, gpu, kind.address());
        }
        let (priority, units) = (request.priority, Units::all(config.dies_of(gpu)));
        let settings = Settings { suspended: request.percentage == 0, priority, units };
        self.queues.push(Queue {
            id,
            gpu,
            settings,
            stopped: false,
            fault: None,
            being_suspended: false,
            kind,
        });
        self.configure_queue(id, |_| {})
    }

    fn position(&self, id: u32) -> Result<usize, Errno> {
        self.queues.iter().position(|queue| queue.id == id).ok_or(libc::EINVAL)
    }

    pub(super) fn destroy_queue(&mut self, id: u32) -> Result<(), Errno> {
        let position = self.position(id)?;
        self.retire(position);
        self.queues.remove(position);
        Ok(())
    }

    pub(super) fn configure_queue(
        &mut self,
        id: u32,
        change: impl FnOnce(&mut Settings),
    ) -> Result<(), Errno> {
        let position = self.position(id)?;
        change(&mut self.queues[position].settings);
        self.queues.sort_by_key(|queue| Reverse(queue.settings.priority));
        Ok(())
    }

    /// If queue `id` has failed, marks it and returns its address and the packet at its head.
    pub(super) fn begin_suspension(&mut self, id: u32) -> Option<(u64, u64)> {
        let queue = self.queues.iter_mut().find(|queue| queue.id == id && queue.stopped)?;
        let Kind::Aql(aql) = &queue.kind else { return None };
        queue.being_suspended = true;
        Some((aql.ring.address, aql.head().0.packet))
    }

    /// Reports it if the id no longer names the queue that was marked.
    pub(super) fn end_suspension(&mut self, device: &Device, id: u32, (queue, packet): (u64, u64)) {
        let victim = match self.queues.iter_mut().find(|queue| queue.id == id) {
            Some(same) if same.being_suspended => return same.being_suspended = false,
            Some(successor) => format!("queue {:#x}, which has its id", successor.kind.address()),
            None => "a queue that no longer exists".into(),
        };
        let detail = format!(
            "it was destroyed while the runtime was handling its error, so the runtime suspends \
             {victim}"
        );
        let kind = FindingKind::QueueReleased;
        device.report(Finding {
            kind,
            detail,
            kernel: None,
            queue,
            packet,
            word: None,
            address: None,
        });
    }

    /// Notes that the program asked for this queue, and not the runtime for itself.
    pub(crate) fn adopt(&mut self, config: &Config, id: u32, role: Role) {
        let Ok(position) = self.position(id) else { return };
        if let Kind::Aql(queue) = &mut self.queues[position].kind {
            queue.role = role;
            if config.torn_slots && role != Role::Intercepted {
                queue.ring.start_tearing();
            }
            if let Some(checker) = &mut self.parts.checker {
                checker.adopt(id);
            }
        }
    }

    pub(crate) fn describe_queues(&self) -> Vec<QueueInfo> {
        let describe = |queue: &Queue| {
            let Kind::Aql(aql) = &queue.kind else { return None };
            let Settings { priority, units, .. } = queue.settings;
            let (address, internal) = (aql.ring.address, aql.role == Role::Runtime);
            Some(QueueInfo {
                address,
                gpu: queue.gpu,
                internal,
                priority,
                cu_mask: units.mask,
                write_index: aql.write_index,
                stopped: queue.stopped,
                being_suspended: queue.being_suspended,
                suspended: queue.settings.suspended,
            })
        };
        self.queues.iter().filter_map(describe).collect()
    }

    pub(crate) fn why_stopped(&self, address: u64) -> Option<String> {
        self.queues
            .iter()
            .filter(|queue| queue.kind.address() == address)
            .find_map(|queue| queue.fault.clone())
    }

    /// Forgets an earlier run of the runtime, which `hsa_shut_down` ended.
    pub(crate) fn runtime_started(&mut self) {
        self.evicted = 0;
        self.parts.executables = Default::default();
    }

    pub(crate) fn executable_frozen(&mut self, device: &Device, handle: u64, frozen: Executable) {
        let (table, targets) = (device.memory.table(), &device.config.targets);
        // Only a command buffer names a kernel by its entry.
        let gpus = (0..targets.len()).filter(|&gpu| Family::of(targets[gpu]).is_some());
        let entry = |kernel_object| {
            let mut views = gpus.clone().map(|gpu| table.view(gpu));
            views.find_map(|memory| Some(kernel_info(device, memory, kernel_object).ok()?.entry))
        };
        self.parts.executables.add(handle, frozen, entry);
    }

    pub(crate) fn buffer_allocated(
        &mut self,
        device: &Device,
        buffer: Range<u64>,
        executable: bool,
    ) {
        let table = device.memory.table();
        if let Some(harsh) = &mut self.parts.harsh {
            harsh.spoil(&table, buffer.clone());
        }
        self.parts.check(device, &table, |checker, at| checker.allocate(at, buffer, executable));
    }

    /// Tells the checker that the program releases something, once it has seen all that is queued.
    pub(crate) fn before_release(
        &mut self,
        device: &'static Device,
        tell: impl FnOnce(&mut Checker, &Scene),
    ) {
        if device.config.check {
            let table = device.memory.table();
            self.observe_all(device, &table);
            self.parts.check(device, &table, tell);
        }
    }

    pub(super) fn forget(&mut self, freed: Range<u64>) {
        if let Some(checker) = &mut self.parts.checker {
            checker.forget(freed);
        }
    }

    pub(crate) fn observe(&mut self, device: &'static Device) {
        self.observe_all(device, &device.memory.table());
    }

    fn observe_all(&mut self, device: &'static Device, table: &PageTable) {
        for queue in self.queues.iter_mut().filter(|queue| !queue.stopped) {
            let mut turn = Turn::new(device, table, queue.gpu, &mut self.parts);
            match &mut queue.kind {
                // A fault here recurs in the queue's own turn.
                Kind::Aql(aql) => _ = aql.observe(&mut turn),
                Kind::Copy(copies) => copies.observe(&mut turn),
            }
        }
    }

    pub(super) fn round(
        &mut self,
        device: &'static Device,
        executors: &mut [Executor],
    ) -> Activity {
        let table = device.memory.table();
        let mut activity = Activity::Idle;
        for position in 0..self.queues.len() {
            let queue = &self.queues[position];
            if queue.stopped || queue.settings.suspended || self.evicted >> queue.gpu & 1 != 0 {
                continue;
            }
            let (executor, share) = (&mut executors[queue.gpu], queue.settings.share());
            match self.serve(device, &table, position, executor, BURST * share) {
                Ok(served) => activity = activity.max(served),
                Err(stop) => self.stop(device, &table, position, stop),
            }
        }
        activity
    }

    /// Gives a queue turns until it has no work, or has worked for `time`.
    fn serve(
        &mut self,
        device: &'static Device,
        table: &PageTable,
        position: usize,
        executor: &mut Executor,
        time: Duration,
    ) -> Result<Activity, Stop> {
        let first = self.take_turn(device, table, position, executor)?;
        if first == Activity::Worked {
            let end = Instant::now() + time;
            while self.take_turn(device, table, position, executor)? == Activity::Worked
                && Instant::now() < end
            {}
        }
        Ok(first)
    }

    /// The checker counts what it sees after a signal as ordered by that signal, so every ring is
    /// observed just before one fires.
    fn take_turn(
        &mut self,
        device: &'static Device,
        table: &PageTable,
        position: usize,
        executor: &mut Executor,
    ) -> Result<Activity, Stop> {
        let Queue { gpu, settings, kind, .. } = &mut self.queues[position];
        let (gpu, check) = (*gpu, device.config.check);
        let mut turn = Turn::new(device, table, gpu, &mut self.parts);
        match kind {
            Kind::Aql(queue) => {
                let finished = match queue.step(&mut turn, settings, executor)? {
                    Step::Took(activity) => return Ok(activity),
                    Step::Finished(finished) => finished,
                };
                if check && finished.signal.is_some() {
                    self.observe_all(device, table);
                }
                if let Kind::Aql(queue) = &self.queues[position].kind {
                    queue
                        .complete(&mut Turn::new(device, table, gpu, &mut self.parts), finished)?;
                }
            }
            Kind::Copy(queue) => {
                queue.observe(&mut turn);
                let Some((command, length)) = queue.fetch(turn.memory)? else {
                    return Ok(Activity::Idle);
                };
                if check && command.signals() {
                    self.observe_all(device, table);
                }
                let mut turn = Turn::new(device, table, gpu, &mut self.parts);
                if let Kind::Copy(queue) = &mut self.queues[position].kind
                    && !queue.execute(&mut turn, &command, length)?
                {
                    return Ok(Activity::Idle);
                }
            }
        }
        Ok(Activity::Worked)
    }

    /// Stops a queue for good, and tells the log, the checker and the runtime, in that order.
    fn stop(&mut self, device: &'static Device, table: &PageTable, position: usize, stop: Stop) {
        let Queue { id, gpu, ref kind, .. } = self.queues[position];
        let (place, kernel_object) = stop.dispatch.unwrap_or_else(|| match kind {
            Kind::Aql(queue) => queue.head(),
            Kind::Copy(queue) => (Place::packet(queue.position), 0),
        });
        let kernel = self.parts.executables.kernel_name(kernel_object);
        let kernel =
            kernel.map(|name| format!("kernel `{}`, ", readable(name))).unwrap_or_default();
        let (queue, reason) = (kind.address(), &stop.reason);
        let line = format!("{reason} ({kernel}{place} of queue {queue:#x})");
        let error = if let Cause::Queue(error) = stop.cause { Some(error) } else { None };
        device.log_fault(error, line.clone());
        self.queues[position].fault = Some(line);
        if let Some(finding) = stop.finding {
            let address =
                if let Cause::Memory(fault) = stop.cause { Some(fault.address) } else { None };
            self.parts.check(device, table, |checker, at| {
                checker.blame(at, (id, place), finding, address, reason);
            });
        }
        self.retire(position);

        match (stop.cause, &self.queues[position].kind) {
            (Cause::Memory(fault), _) => {
                // The real driver evicts all of the process's queues on that GPU.
                if device.config.is_harsh() {
                    self.evicted |= 1 << gpu;
                    for position in 0..self.queues.len() {
                        if self.queues[position].gpu == gpu {
                            self.retire(position);
                        }
                    }
                }
                device.events.raise_memory_fault(gpu, fault);
            }
            (Cause::Queue(error), Kind::Aql(queue)) => {
                // If even this faults, the queue's own memory is gone and nobody is listening.
                _ = queue.report(&Turn::new(device, table, gpu, &mut self.parts), error);
            }
            (Cause::Queue(_), Kind::Copy(_)) => {}
        }
    }

    fn retire(&mut self, position: usize) {
        let queue = &mut self.queues[position];
        queue.stopped = true;
        if let Kind::Aql(aql) = &mut queue.kind {
            aql.cancel();
        }
        if let Some(checker) = &mut self.parts.checker {
            checker.remove_queue(queue.id);
        }
    }
}

impl Kind {
    /// What logs and findings call the queue.
    fn address(&self) -> u64 {
        match self {
            Self::Aql(queue) => queue.ring.address,
            Self::Copy(queue) => queue.base,
        }
    }
}

impl<'a> Turn<'a> {
    fn new(
        device: &'static Device,
        table: &'a PageTable,
        gpu: usize,
        parts: &'a mut Parts,
    ) -> Self {
        Self { device, table, memory: table.view(gpu), parts }
    }
}
