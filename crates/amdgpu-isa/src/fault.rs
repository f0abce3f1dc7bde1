//! Why a kernel stopped.

use std::fmt;

use crate::AccessKind;

/// An error in a dispatch. It ends the dispatch unless hardware
/// [tolerates](crate::Device::observe_tolerated) it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{kind} (pc {pc:#x}, workgroup {workgroup:?})")]
#[non_exhaustive]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The instruction's address, or the kernel object's if no wave had started.
    pub pc: u64,
    /// The workgroup's id.
    pub workgroup: [u32; 3],
}

impl Fault {
    /// A fault before any wave has started.
    pub(crate) fn at_start(kind: FaultKind, kernel_object: u64) -> Self {
        Self { kind, pc: kernel_object, workgroup: [0; 3] }
    }
}

/// What went wrong in a [`Fault`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// An address that is not mapped, or not mapped for this kind of access.
    #[error("{access} of {} address {address:#x}", if *mapped { "protected" } else { "unmapped" })]
    #[non_exhaustive]
    Memory {
        /// The first byte that could not be touched.
        address: u64,
        /// How it was touched.
        access: AccessKind,
        /// The page is present, but its permissions forbid the access.
        mapped: bool,
    },
    /// An atomic on an address that is not a multiple of its size.
    #[error("atomic on misaligned address {address:#x}")]
    #[non_exhaustive]
    MisalignedAtomic {
        /// The address.
        address: u64,
    },
    /// An access past the workgroup's LDS. It is tolerated: past what hardware allocates, a load
    /// gives zero and a store is dropped.
    #[error("LDS access at byte {offset}, but the group segment has {size} bytes")]
    #[non_exhaustive]
    LdsOverrun {
        /// Where the access starts.
        offset: u32,
        /// The dispatch's group segment size.
        size: u32,
    },
    /// An access past a work-item's private memory, such as a stack overflow.
    #[error("scratch access at byte {offset}, but the private segment has {size} bytes")]
    #[non_exhaustive]
    ScratchOverrun {
        /// Where the access starts.
        offset: u32,
        /// The dispatch's private segment size.
        size: u32,
    },
    /// `s_trap`. Id 2 is `abort`, a failed `assert` or `__builtin_trap`.
    #[error("trap {id}")]
    #[non_exhaustive]
    Trap {
        /// The instruction's operand.
        id: u8,
    },
    /// Bits that are no instruction of the target, or one that the interpreter lacks.
    #[error("illegal or unsupported instruction: {description}")]
    #[non_exhaustive]
    IllegalInstruction {
        /// Its mnemonic or encoding, and its first word.
        description: String,
    },
    /// A dispatch or kernel descriptor that no wave can be started from.
    #[error("invalid dispatch: {reason}")]
    #[non_exhaustive]
    InvalidDispatch {
        /// The field and its value.
        reason: String,
    },
}

impl fmt::Display for AccessKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Atomic => "atomic update",
            Self::Execute => "instruction fetch",
        })
    }
}
