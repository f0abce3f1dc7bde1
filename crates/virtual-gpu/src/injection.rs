//! Failures on request: those that hardware may have, and defects that it may not.

use std::collections::VecDeque;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::sync::Mutex;
use crate::{Header, QueueError, Scope};

/// A failure for [`Device::inject`](crate::Device::inject).
///
/// The first three each strike one coming dispatch of the program, in the order of injection. The
/// runtime's own dispatches are spared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Injection {
    /// The dispatch faults.
    MemoryFault {
        /// The address that the fault reports.
        address: u64,
    },
    /// The dispatch stops its queue with this error.
    QueueError(QueueError),
    /// The dispatch starts this much later. `Duration::MAX` makes it hang.
    Stall(Duration),
    /// The driver refuses this many allocations. The runtime retries once, and carves small
    /// device buffers from blocks that it already has.
    AllocationFailures(u32),
    /// The driver refuses to create this many queues.
    QueueCreationFailures(u32),
}

/// The `inject` option: a failure, and how many dispatches succeed before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Scheduled {
    injection: Injection,
    after: u64,
}

const FAILURES: [(&str, Injection); 5] = [
    ("memory-fault", Injection::MemoryFault { address: 0xdead_0000 }),
    ("queue-error", Injection::QueueError(QueueError::InvalidPacket)),
    ("illegal-instruction", Injection::QueueError(QueueError::IllegalInstruction)),
    ("trap", Injection::QueueError(QueueError::Trap)),
    ("stall", Injection::Stall(Duration::MAX)),
];

impl FromStr for Scheduled {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, after) = text.split_once('@').unwrap_or((text, "0"));
        let after = after.parse().map_err(|_| "expected a number of dispatches after `@`")?;
        Ok(Self { injection: named(&FAILURES, name)?, after })
    }
}

impl fmt::Display for Scheduled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", name_of(&FAILURES, self.injection), self.after)
    }
}

/// A way to break the specification, so that a self-test has something to find.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Defect {
    /// The program's doorbells go unheard.
    Doorbells,
    /// A queue stops when its ring wraps around.
    Wraparound,
    /// Barrier packets do not wait for their signals.
    BarrierPackets,
    /// Dispatches ignore their barrier bit, and the latest runs first.
    BarrierBit,
    /// Completion raises no interrupt.
    Interrupts,
    /// The last workgroup along x is left out.
    Workgroups,
    /// Kernels get no scratch memory.
    Scratch,
    /// Timestamps run backwards.
    Timestamps,
    /// The copy engine corrupts the last byte of each copy.
    Copies,
    /// A command buffer completes, but its dispatches run nothing.
    Pm4Launches,
    /// The drains inside a command buffer do not wait, and the latest dispatch runs first.
    Pm4Drains,
}

const DEFECTS: [(&str, Defect); 11] = [
    ("doorbells", Defect::Doorbells),
    ("wraparound", Defect::Wraparound),
    ("barrier-packets", Defect::BarrierPackets),
    ("barrier-bit", Defect::BarrierBit),
    ("interrupts", Defect::Interrupts),
    ("workgroups", Defect::Workgroups),
    ("scratch", Defect::Scratch),
    ("timestamps", Defect::Timestamps),
    ("copies", Defect::Copies),
    ("pm4-launches", Defect::Pm4Launches),
    ("pm4-drains", Defect::Pm4Drains),
];

impl FromStr for Defect {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        named(&DEFECTS, name)
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(&DEFECTS, *self))
    }
}

/// The `slow` option: which dispatches start late, so that a benchmark has something to find.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slowness {
    setting: Setting,
    microseconds: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Setting {
    Acquire(Scope),
    BarrierBit,
    KernargsInVram(bool),
}

const SETTINGS: [(&str, Setting); 5] = [
    ("agent-acquire", Setting::Acquire(Scope::Agent)),
    ("system-acquire", Setting::Acquire(Scope::System)),
    ("barrier-bit", Setting::BarrierBit),
    ("host-kernargs", Setting::KernargsInVram(false)),
    ("device-kernargs", Setting::KernargsInVram(true)),
];

impl Slowness {
    /// How late a dispatch starts, if it has the setting.
    pub(crate) fn delay(self, header: Header, kernargs_in_vram: bool) -> Option<Duration> {
        let applies = match self.setting {
            Setting::Acquire(scope) => header.acquire == scope,
            Setting::BarrierBit => header.barrier,
            Setting::KernargsInVram(in_vram) => kernargs_in_vram == in_vram,
        };
        applies.then(|| Duration::from_micros(self.microseconds.into()))
    }
}

impl FromStr for Slowness {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, time) = text.split_once('@').unwrap_or((text, "100"));
        let microseconds = time.parse().map_err(|_| "expected microseconds after `@`")?;
        Ok(Self { setting: named(&SETTINGS, name)?, microseconds })
    }
}

impl fmt::Display for Slowness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", name_of(&SETTINGS, self.setting), self.microseconds)
    }
}

fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Result<T, String> {
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1).ok_or_else(|| {
        let names: Vec<_> = table.iter().map(|entry| entry.0).collect();
        format!("expected one of {}", names.join(", "))
    })
}

fn name_of<T: PartialEq>(table: &[(&'static str, T)], value: T) -> &'static str {
    table.iter().find(|entry| entry.1 == value).map_or("", |entry| entry.0)
}

/// The failures that are still to come.
#[derive(Debug, Default)]
pub(crate) struct Injections(Mutex<Pending>);

#[derive(Debug, Default)]
struct Pending {
    dispatches: VecDeque<Scheduled>,
    allocations: u32,
    queues: u32,
}

impl Injections {
    pub(crate) fn new(first: Option<Scheduled>) -> Self {
        Self(Mutex::new(Pending { dispatches: first.into_iter().collect(), ..Pending::default() }))
    }

    pub(crate) fn add(&self, injection: Injection) {
        let mut pending = self.0.lock();
        match injection {
            Injection::AllocationFailures(count) => pending.allocations = count,
            Injection::QueueCreationFailures(count) => pending.queues = count,
            _ => pending.dispatches.push_back(Scheduled { injection, after: 0 }),
        }
    }

    pub(crate) fn clear(&self) {
        *self.0.lock() = Pending::default();
    }

    /// What strikes the dispatch that starts now.
    pub(crate) fn for_dispatch(&self) -> Option<Injection> {
        let dispatches = &mut self.0.lock().dispatches;
        let next = dispatches.front_mut()?;
        if next.after > 0 {
            next.after -= 1;
            return None;
        }
        dispatches.pop_front().map(|next| next.injection)
    }

    pub(crate) fn refuses_allocation(&self) -> bool {
        take_one(&mut self.0.lock().allocations)
    }

    pub(crate) fn refuses_queue(&self) -> bool {
        take_one(&mut self.0.lock().queues)
    }
}

fn take_one(count: &mut u32) -> bool {
    std::mem::replace(count, count.saturating_sub(1)) > 0
}
