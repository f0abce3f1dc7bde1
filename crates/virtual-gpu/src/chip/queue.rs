//! What AQL queues and copy queues have in common.

use amdgpu_isa::{Fault, FaultKind};

use super::harsh::Harsh;
use super::packet::{Place, QueueError};
use super::units::Units;
use crate::check::{Checker, Executables, Footprint, Scene};
use crate::driver::{ADDRESS_LIMIT, MemoryFault, PageTable};
use crate::recording::Recorders;
use crate::{Counters, Device, FindingKind};

/// Who writes to a queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// The runtime, for its own copies. It reuses their arguments by the read index, which works
    /// on hardware only by timing, so such a queue finishes each packet before it frees the slot.
    Runtime,
    SingleProducer,
    MultiProducer,
    /// The runtime, which passes on what the program writes into a ring that we never see.
    Intercepted,
}

/// What the driver can change about a queue.
pub(crate) struct Settings {
    pub(crate) suspended: bool,
    pub(crate) priority: u32,
    pub(crate) units: Units,
}

impl Settings {
    /// Its part of the processor's time: 1 at the lowest priority, 8 at normal, 16 at the highest.
    pub(super) fn share(&self) -> u32 {
        self.priority.min(15) + 1
    }
}

/// The state that all queues share.
pub(crate) struct Parts {
    pub(crate) counters: Counters,
    pub(crate) recorders: Recorders,
    pub(crate) executables: Executables,
    pub(super) checker: Option<Checker>,
    pub(super) harsh: Option<Harsh>,
}

impl Parts {
    /// Tells the checker, if there is one.
    pub(super) fn check(
        &mut self,
        device: &Device,
        table: &PageTable,
        tell: impl FnOnce(&mut Checker, &Scene),
    ) {
        if let Some(checker) = &mut self.checker {
            tell(checker, &Scene { device, table, executables: &self.executables });
        }
    }
}

/// What a turn achieved, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    Idle,
    /// There is work, but it is not due for some microseconds.
    Delayed,
    Worked,
}

/// The result of a queue's turn.
pub(super) enum Step {
    Took(Activity),
    /// A packet, or a dispatch in a command buffer, has run. The engine looks at the other queues
    /// before its signal fires.
    Finished(Finished),
}

pub(super) struct Finished {
    pub(super) place: Place,
    pub(super) signal: Option<u64>,
    /// When it started, if the queue is being profiled.
    pub(super) start: Option<u64>,
    pub(super) footprints: Vec<Footprint>,
}

/// Why a queue stops for good.
pub(super) struct Stop {
    pub(super) cause: Cause,
    pub(super) reason: String,
    /// The mistake that the checker reports, if the program made one that it has not reported.
    pub(super) finding: Option<FindingKind>,
    /// The work's place and kernel object, if they are not those at the head of the ring.
    pub(super) dispatch: Option<(Place, u64)>,
}

pub(super) enum Cause {
    Memory(MemoryFault),
    Queue(QueueError),
}

impl Stop {
    pub(super) fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self { cause, reason: reason.into(), finding: None, dispatch: None }
    }

    pub(super) fn malformed(error: QueueError, reason: String) -> Self {
        Self {
            finding: Some(FindingKind::MalformedPacket),
            ..Self::new(Cause::Queue(error), reason)
        }
    }
}

impl From<MemoryFault> for Stop {
    fn from(fault: MemoryFault) -> Self {
        let reason = format!("access to {:#x}, which the GPU has not been given", fault.address);
        Self { finding: Some(FindingKind::OutOfBounds), ..Self::new(Cause::Memory(fault), reason) }
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        use {FindingKind::*, QueueError::*};
        let (cause, finding) = match fault.kind {
            FaultKind::Memory { address, .. } if address >= ADDRESS_LIMIT => {
                (Cause::Queue(ApertureViolation), Some(OutOfBounds))
            }
            FaultKind::Memory { address, access, mapped, .. } => {
                let fetch = access == amdgpu_isa::AccessKind::Execute;
                (Cause::Memory(MemoryFault { address, mapped, fetch }), Some(OutOfBounds))
            }
            FaultKind::ScratchOverrun { .. } => {
                (Cause::Queue(ApertureViolation), Some(SegmentTooSmall))
            }
            FaultKind::MisalignedAtomic { .. } => (Cause::Queue(ApertureViolation), None),
            FaultKind::Trap { .. } => (Cause::Queue(Trap), None),
            FaultKind::InvalidDispatch { .. } => (Cause::Queue(InvalidCode), Some(MalformedPacket)),
            _ => (Cause::Queue(IllegalInstruction), None),
        };
        Self { finding, ..Self::new(cause, fault.to_string()) }
    }
}
