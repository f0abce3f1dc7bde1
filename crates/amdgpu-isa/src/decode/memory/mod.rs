//! Decoded memory instructions.

mod fields;

pub(super) use fields::decode;

use super::Operand;
use crate::semantics::atomic::Atomic;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Memory {
    /// Writes back or invalidates a cache. Here memory is coherent, so it only orders accesses.
    Fence(CacheBits),
    /// Reads a clock into a register pair.
    Clock(Clock, u8),
    ScalarLoad(ScalarLoad),
    /// Warms a cache. `dst` holds the length, and there may be no base.
    Prefetch(ScalarLoad),
    Vector(VectorMemory),
    /// Moves a register between lanes through the LDS crossbar, without touching LDS.
    Shuffle(Shuffle),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Clock {
    RealTime,
    Shader,
}

/// An instruction's cache policy.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CacheBits {
    /// `glc`, `slc` and `dlc`, or their successors. On an atomic, the lowest asks for the old value.
    pub(crate) bits: u8,
    /// From the compute unit (0) to the system (3), on generations that have this field.
    pub(crate) scope: u8,
    /// The access bypasses the compute unit's cache.
    pub(crate) is_coherent: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct ScalarLoad {
    pub(crate) dst: u8,
    pub(crate) bytes: u8,
    /// Whether a byte or a short is extended with its sign.
    pub(crate) signed: bool,
    /// A pair with an address or, for a buffer, four registers with a descriptor.
    pub(crate) base: u8,
    pub(crate) is_buffer: bool,
    pub(crate) register_offset: Option<u8>,
    pub(crate) offset: i32,
    pub(crate) cache: CacheBits,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct VectorMemory {
    pub(crate) address: Address,
    pub(crate) transfer: Transfer,
    pub(crate) cache: CacheBits,
    pub(crate) sequel: Option<Sequel>,
}

/// What happens to loaded values.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Sequel {
    /// They are in staging rows, and go on to LDS, one lane after the other from M0 plus `offset`.
    ToLds { offset: i32 },
    /// Each group of `lanes` lanes holds a matrix of elements of `bits`, which is transposed.
    Transpose { bits: u8, lanes: u8 },
}

/// How each lane's address is made. `u16` fields named for registers are rows.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Address {
    Lds {
        vector: u16,
        offset: u16,
    },
    /// Two accesses, at `offsets` times `stride`. The second has its own registers.
    LdsPair {
        vector: u16,
        offsets: [u8; 2],
        stride: u16,
    },
    /// M0 plus four times the lane's number.
    LdsByLane {
        offset: u16,
    },
    Flat {
        vector: u16,
        offset: i32,
    },
    /// With a scalar base, the vector part has 32 bits instead of 64.
    Global {
        vector: u16,
        scalar: Option<u8>,
        offset: i32,
    },
    Scratch {
        vector: Option<u16>,
        scalar: Option<u8>,
        offset: i32,
    },
    Buffer(Buffer),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Buffer {
    pub(crate) descriptor: u8,
    pub(crate) index: Option<u16>,
    pub(crate) vector: Option<u16>,
    pub(crate) scalar: Operand,
    pub(crate) offset: u32,
}

/// What moves between each lane's address and its registers.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) kind: Kind,
    pub(crate) bytes: u8,
    /// The rows of the value to store, or of an atomic's operands.
    pub(crate) data: [u16; 2],
    pub(crate) dst: Option<u16>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    /// `kept` has the bits of the register that stay as they are.
    Load {
        signed: bool,
        part: Part,
        kept: u32,
    },
    Store {
        part: Part,
    },
    Atomic(Atomic),
}

/// The part of a register that a byte or a short goes to or comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    Low,
    High,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Shuffle {
    pub(crate) kind: ShuffleKind,
    pub(crate) dst: u16,
    pub(crate) address: u16,
    pub(crate) data: u16,
    pub(crate) offset: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ShuffleKind {
    /// `ds_swizzle`: the offset is a pattern.
    Swizzle,
    /// `ds_permute`: each lane says where its value goes.
    Push,
    /// `ds_bpermute`: each lane says where its value comes from.
    Pull,
    /// `ds_bpermute_fi`: the same, and inactive lanes can be read.
    PullAny,
}

impl Transfer {
    /// The registers that one value takes.
    pub(crate) fn dwords(&self) -> u16 {
        self.bytes.div_ceil(4).into()
    }
}
