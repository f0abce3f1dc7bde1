//! Kernel arguments, as the metadata declares them.

use std::fmt;

/// One field of a kernel's kernarg segment.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arg {
    /// Its name in the source, which compilers usually leave out.
    pub name: Option<String>,
    /// Its type in the source. OpenCL compilers record it.
    pub type_name: Option<String>,
    /// What it holds.
    pub kind: ArgKind,
    /// Where it starts in the segment, in bytes.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// For a [`ArgKind::DynamicSharedPointer`], the alignment of the memory: a power of two.
    pub pointee_align: Option<u32>,
    /// For a pointer, whether the metadata says that the kernel only reads through it.
    pub is_read_only: bool,
}

impl Arg {
    /// Whether the launcher supplies it, rather than the caller.
    pub fn is_hidden(&self) -> bool {
        matches!(self.kind, ArgKind::Hidden(_))
    }
}

/// What an argument holds. It displays as the metadata's `.value_kind`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArgKind {
    /// A scalar, vector or struct.
    ByValue,
    /// A pointer to global or constant memory.
    GlobalBuffer,
    /// An OpenCL `local` pointer: an offset into the group segment.
    DynamicSharedPointer,
    /// An OpenCL image.
    Image,
    /// An OpenCL sampler.
    Sampler,
    /// An OpenCL pipe.
    Pipe,
    /// An OpenCL device queue.
    Queue,
    /// A value that the launcher supplies.
    Hidden(Hidden),
    /// An explicit kind newer than this crate.
    Unknown(String),
}

/// An argument that the launcher supplies. An axis is 0, 1 or 2.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hidden {
    /// The number of whole groups along an axis.
    BlockCount(usize),
    /// The group size along an axis.
    GroupSize(usize),
    /// The size of the partial group along an axis, or 0.
    Remainder(usize),
    /// The ID of the first work-item along an axis.
    GlobalOffset(usize),
    /// The number of dimensions.
    GridDims,
    /// The buffer of OpenCL's `printf`.
    PrintfBuffer,
    /// The buffer through which a kernel calls the host.
    HostcallBuffer,
    /// The record of a cooperative launch.
    MultigridSync,
    /// The heap of device `malloc`.
    Heap,
    /// The queue of OpenCL's device enqueue.
    DefaultQueue,
    /// The parent record of OpenCL's device enqueue.
    CompletionAction,
    /// The bytes of LDS beyond the kernel's fixed need.
    DynamicLdsSize,
    /// The high half of the private aperture's address.
    PrivateBase,
    /// The high half of the LDS aperture's address.
    SharedBase,
    /// The address of the queue.
    QueuePtr,
    /// A slot that the kernel does not use.
    None,
    /// A hidden kind newer than this crate, spelt in full.
    Unknown(String),
}

/// Every known kind, with its spelling from v3 on.
const KINDS: &[(&str, ArgKind)] = &[
    ("by_value", ArgKind::ByValue),
    ("global_buffer", ArgKind::GlobalBuffer),
    ("dynamic_shared_pointer", ArgKind::DynamicSharedPointer),
    ("image", ArgKind::Image),
    ("sampler", ArgKind::Sampler),
    ("pipe", ArgKind::Pipe),
    ("queue", ArgKind::Queue),
    ("hidden_block_count_x", ArgKind::Hidden(Hidden::BlockCount(0))),
    ("hidden_block_count_y", ArgKind::Hidden(Hidden::BlockCount(1))),
    ("hidden_block_count_z", ArgKind::Hidden(Hidden::BlockCount(2))),
    ("hidden_group_size_x", ArgKind::Hidden(Hidden::GroupSize(0))),
    ("hidden_group_size_y", ArgKind::Hidden(Hidden::GroupSize(1))),
    ("hidden_group_size_z", ArgKind::Hidden(Hidden::GroupSize(2))),
    ("hidden_remainder_x", ArgKind::Hidden(Hidden::Remainder(0))),
    ("hidden_remainder_y", ArgKind::Hidden(Hidden::Remainder(1))),
    ("hidden_remainder_z", ArgKind::Hidden(Hidden::Remainder(2))),
    ("hidden_global_offset_x", ArgKind::Hidden(Hidden::GlobalOffset(0))),
    ("hidden_global_offset_y", ArgKind::Hidden(Hidden::GlobalOffset(1))),
    ("hidden_global_offset_z", ArgKind::Hidden(Hidden::GlobalOffset(2))),
    ("hidden_grid_dims", ArgKind::Hidden(Hidden::GridDims)),
    ("hidden_printf_buffer", ArgKind::Hidden(Hidden::PrintfBuffer)),
    ("hidden_hostcall_buffer", ArgKind::Hidden(Hidden::HostcallBuffer)),
    ("hidden_multigrid_sync_arg", ArgKind::Hidden(Hidden::MultigridSync)),
    ("hidden_heap_v1", ArgKind::Hidden(Hidden::Heap)),
    ("hidden_default_queue", ArgKind::Hidden(Hidden::DefaultQueue)),
    ("hidden_completion_action", ArgKind::Hidden(Hidden::CompletionAction)),
    ("hidden_dynamic_lds_size", ArgKind::Hidden(Hidden::DynamicLdsSize)),
    ("hidden_private_base", ArgKind::Hidden(Hidden::PrivateBase)),
    ("hidden_shared_base", ArgKind::Hidden(Hidden::SharedBase)),
    ("hidden_queue_ptr", ArgKind::Hidden(Hidden::QueuePtr)),
    ("hidden_none", ArgKind::Hidden(Hidden::None)),
];

impl ArgKind {
    /// Reads `hidden_global_offset_x`, or v2's `HiddenGlobalOffsetX`.
    pub(crate) fn from_metadata(text: &str) -> Self {
        let is_camel_case = |name: &str| {
            let letters = name.bytes().filter(|&byte| byte != b'_');
            letters.eq(text.bytes().map(|byte| byte.to_ascii_lowercase()))
        };
        let known = KINDS.iter().find(|(name, _)| *name == text);
        match known.or_else(|| KINDS.iter().find(|(name, _)| is_camel_case(name))) {
            Some((_, kind)) => kind.clone(),
            None if text.starts_with("hidden_") || text.starts_with("Hidden") => {
                Self::Hidden(Hidden::Unknown(text.into()))
            }
            None => Self::Unknown(text.into()),
        }
    }

    /// The size that the ABI fixes, which a launcher may rely on.
    pub(crate) fn fixed_size(&self) -> Option<u32> {
        use Hidden::*;
        let Self::Hidden(hidden) = self else { return Option::None };
        match hidden {
            GroupSize(_) | Remainder(_) | GridDims => Some(2),
            BlockCount(_) | DynamicLdsSize | PrivateBase | SharedBase => Some(4),
            GlobalOffset(_) | PrintfBuffer | HostcallBuffer | MultigridSync | Heap
            | DefaultQueue | CompletionAction | QueuePtr => Some(8),
            None | Unknown(_) => Option::None,
        }
    }
}

impl fmt::Display for ArgKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unknown(name) | Self::Hidden(Hidden::Unknown(name)) => name,
            _ => KINDS.iter().find(|(_, kind)| kind == self).map_or("hidden", |(name, _)| name),
        })
    }
}

impl fmt::Display for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ArgKind::Hidden(self.clone()).fmt(f)
    }
}
