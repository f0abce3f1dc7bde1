//! The attached device, and what a test can ask of it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::OnceLock;
use std::{fmt, mem};

use crate::chip::Chip;
use crate::driver::{Allocation, Events, Memory, flush};
use crate::injection::Injections;
use crate::sync::Mutex;
use crate::{Config, Finding, Injection, QueueError, Recording};

/// The driver's log keeps this many of the latest faults.
const KEPT_FAULTS: usize = 64;
/// A mistake in a loop must not fill the memory with its findings.
const KEPT_FINDINGS: usize = 256;

thread_local!(pub(crate) static DRIVER_CALLS: Cell<u64> = const { Cell::new(0) });

/// The virtual GPUs of this process, with their driver. [`attach`](crate::attach) makes it.
pub struct Device {
    // Locks are taken in this order: the chip's engine, the page table, any other.
    pub(crate) config: Config,
    pub(crate) memory: Memory,
    pub(crate) events: Events,
    pub(crate) chip: Chip,
    pub(crate) injections: Injections,
    faults: Mutex<VecDeque<String>>,
    fault_listener: OnceLock<fn(Option<QueueError>, &str)>,
    findings: Mutex<Vec<Finding>>,
}

/// The work that all GPUs have completed, without the runtime's own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// AQL packets of any type.
    pub packets: u64,
    /// Kernel dispatches, by a packet or by a PM4 command.
    pub dispatches: u64,
    /// Instructions, counted once for each wave.
    pub instructions: u64,
    /// Vector loads from global memory, counted once for each lane.
    pub global_loads: u64,
    /// Vector stores and atomics to global memory, counted once for each lane.
    pub global_stores: u64,
    /// With `torn-slots`, the packets that the write index advertised before they were written.
    pub torn_packets: u64,
    /// With `watch-flushes`, the host's reads of the HDP flush registers.
    pub flush_reads: u64,
    /// With `watch-flushes`, the host's writes to them.
    pub flush_writes: u64,
}

/// An AQL queue as the driver knows it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueInfo {
    /// The address of its `hsa_queue_t`.
    pub address: u64,
    /// The index of its GPU in [`Config::targets`].
    pub gpu: usize,
    /// Whether the runtime made it for its own copies and cache flushes.
    pub internal: bool,
    /// From 0 to 15. Normal is 7.
    pub priority: u32,
    /// One bit for each compute unit that it may use.
    pub cu_mask: u32,
    /// Its write index as the device last read it: at a doorbell, or with `torn-slots` at any time.
    pub write_index: u64,
    /// Whether an error or a memory fault has stopped it.
    pub stopped: bool,
    /// Whether `late-handler` is keeping the runtime's handler from suspending it just now.
    pub being_suspended: bool,
    /// Whether the runtime has suspended it, as its handler does after an error.
    pub suspended: bool,
}

/// Stalls the device until it drops.
#[derive(Debug)]
#[must_use = "the device runs again as soon as this drops"]
pub struct Hold<'device>(&'device Device);

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.chip.release();
    }
}

impl Device {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            memory: Memory::new(&config),
            events: Events::new(config.lost_wakeups),
            chip: Chip::new(&config),
            injections: Injections::new(config.injection),
            faults: Mutex::default(),
            fault_listener: OnceLock::new(),
            findings: Mutex::default(),
            config,
        }
    }

    /// The options that it was attached with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Stalls every queue and running kernel of every GPU. Nothing moves once this has returned.
    ///
    /// The runtime's queues stall too, so loading code or copying device memory blocks meanwhile.
    pub fn hold(&self) -> Hold<'_> {
        self.chip.hold(&self.memory);
        Hold(self)
    }

    /// Reads every doorbell now, even while held, and shows the checker the packets behind them.
    ///
    /// With `torn-slots` it also reads every write index.
    pub fn observe(&'static self) {
        self.chip.engine().observe(self);
    }

    /// Starts a log of packets and doorbell values.
    pub fn record(&self) -> Recording {
        self.chip.engine().parts.recorders.start()
    }

    /// The work completed so far.
    pub fn counters(&self) -> Counters {
        let (flush_reads, flush_writes) = flush::reads_and_writes();
        Counters { flush_reads, flush_writes, ..self.chip.engine().parts.counters }
    }

    /// How often the calling thread has called the driver, which on hardware is a system call.
    pub fn driver_calls(&self) -> u64 {
        DRIVER_CALLS.get()
    }

    /// The AQL queues that exist.
    pub fn queues(&self) -> Vec<QueueInfo> {
        self.chip.engine().describe_queues()
    }

    /// Arranges a failure.
    pub fn inject(&self, injection: Injection) {
        self.injections.add(injection);
    }

    /// Forgets the injected failures that have not struck yet.
    pub fn clear_injections(&self) {
        self.injections.clear();
    }

    /// Takes what the checker has found since the last call.
    ///
    /// A process that ends with findings that nobody took prints them and exits with status 1.
    pub fn take_findings(&self) -> Vec<Finding> {
        mem::take(&mut self.findings.lock())
    }

    /// The driver's log: why queues stopped, in more detail than the runtime passes on.
    pub fn faults(&self) -> Vec<String> {
        self.faults.lock().iter().cloned().collect()
    }

    /// Has `listener` told of each fault as it is logged, before the runtime learns of it. A memory
    /// fault has no queue error. Only the first listener counts, and it must not call the device.
    pub fn on_fault(&self, listener: fn(Option<QueueError>, &str)) {
        self.fault_listener.get_or_init(|| listener);
    }

    pub(crate) fn why_stopped(&self, queue: u64) -> Option<String> {
        self.chip.engine().why_stopped(queue)
    }

    /// Drops what is remembered about memory that has lost its address.
    pub(crate) fn forget(&self, freed: Option<Allocation>) {
        if let Some(freed) = freed {
            self.chip.forget(&self.config, &freed);
        }
        self.memory.collect_exports();
    }

    pub(crate) fn log_fault(&self, error: Option<QueueError>, line: String) {
        if let Some(listener) = self.fault_listener.get() {
            listener(error, &line);
        }
        let mut faults = self.faults.lock();
        if faults.len() == KEPT_FAULTS {
            faults.pop_front();
        }
        faults.push_back(line);
    }

    /// Keeps `finding`, unless it repeats one that is already there.
    pub(crate) fn report(&self, finding: Finding) {
        let mut findings = self.findings.lock();
        if findings.len() < KEPT_FINDINGS && !findings.iter().any(|old| finding.repeats(old)) {
            findings.push(finding);
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").field("config", &self.config).finish_non_exhaustive()
    }
}
