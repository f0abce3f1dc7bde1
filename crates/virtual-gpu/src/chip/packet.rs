//! The layout of AQL packets, and the errors that stop a queue.

use std::{array, fmt};

/// A packet's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PacketKind {
    /// AMD's own: a PM4 command buffer or a barrier-value packet.
    Vendor,
    /// A slot that holds no packet.
    Invalid,
    /// A kernel dispatch.
    Dispatch,
    /// Waits for all of five signals.
    BarrierAnd,
    /// Waits for any of five signals.
    BarrierOr,
    /// A type that a GPU does not process.
    Other(u8),
}

/// How far a packet's fence reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// No fence.
    None,
    /// The packet's own GPU.
    Agent,
    /// The host and every GPU.
    System,
}

/// The first two bytes of a packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Header {
    /// The packet's type.
    pub kind: PacketKind,
    /// Whether it waits for all earlier packets of its queue to complete.
    pub barrier: bool,
    /// The fence before it runs.
    pub acquire: Scope,
    /// The fence after it has run.
    pub release: Scope,
}

impl Header {
    pub(crate) fn decode(bits: u16) -> Self {
        let scope = |shift: u16| match bits >> shift & 3 {
            0 => Scope::None,
            1 => Scope::Agent,
            _ => Scope::System,
        };
        let kind = match bits as u8 {
            0 => PacketKind::Vendor,
            1 => PacketKind::Invalid,
            2 => PacketKind::Dispatch,
            3 => PacketKind::BarrierAnd,
            5 => PacketKind::BarrierOr,
            other => PacketKind::Other(other),
        };
        Self { kind, barrier: bits >> 8 & 1 != 0, acquire: scope(9), release: scope(11) }
    }
}

/// Why a queue stopped, as the runtime gets to know it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QueueError {
    /// A dispatch without dimensions.
    InvalidDimensions,
    /// A group segment larger than the LDS.
    GroupSegmentTooLarge,
    /// A null or unusable kernel object.
    InvalidCode,
    /// A packet of a type that a GPU does not process.
    InvalidPacket,
    /// A workgroup of no work-items, or of more than 1024.
    InvalidWorkgroupSize,
    /// A vendor packet of an unknown format.
    InvalidVendorPacket,
    /// An address outside every aperture, or past the end of the scratch.
    ApertureViolation,
    /// An instruction that the GPU does not have.
    IllegalInstruction,
    /// A trap, such as a failed assertion.
    Trap,
    /// A workgroup that needs more vector registers than a compute unit has.
    TooManyRegisters,
}

impl QueueError {
    /// The value for the queue's inactive signal.
    pub(super) fn code(self) -> u64 {
        match self {
            Self::InvalidDimensions => 2,
            Self::GroupSegmentTooLarge => 4,
            Self::InvalidCode => 8,
            Self::InvalidPacket => 32,
            Self::InvalidWorkgroupSize => 64,
            Self::InvalidVendorPacket => 256,
            Self::ApertureViolation => 1 << 29,
            Self::IllegalInstruction => 1 << 30,
            Self::Trap => 1 << 31,
            Self::TooManyRegisters => 128,
        }
    }

    /// Its bit among the exceptions that the driver reports.
    pub(super) fn exception(self) -> u64 {
        let number = match self {
            Self::Trap => 2,
            Self::IllegalInstruction => 4,
            Self::ApertureViolation => 6,
            Self::InvalidDimensions => 16,
            Self::GroupSegmentTooLarge => 17,
            Self::InvalidCode => 18,
            Self::InvalidPacket => 20,
            Self::InvalidWorkgroupSize => 21,
            Self::TooManyRegisters => 22,
            Self::InvalidVendorPacket => 23,
        };
        1 << (number - 1)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["none", "agent", "system"][*self as usize])
    }
}

/// Where work stands in its queue. A packet comes after all the commands of its buffer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    /// The packet's index.
    pub(crate) packet: u64,
    word: u32,
}

impl Place {
    pub(crate) fn packet(packet: u64) -> Self {
        Self { packet, word: u32::MAX }
    }

    pub(crate) fn command(packet: u64, word: u32) -> Self {
        Self { packet, word }
    }

    /// The first place that belongs to `packet`.
    pub(crate) fn start_of(packet: u64) -> Self {
        Self::command(packet, 0)
    }

    /// For a command, where it begins in its buffer.
    pub(crate) fn word(self) -> Option<u32> {
        Some(self.word).filter(|&word| word != u32::MAX)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(word) = self.word() {
            write!(f, "word {word} of ")?;
        }
        write!(f, "packet {}", self.packet)
    }
}

/// A copy of the 64 bytes of a slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct RawPacket(pub(crate) [u64; 8]);

/// What a packet asks for.
pub(crate) enum Body {
    Dispatch(DispatchPacket),
    BarrierAnd([u64; 5]),
    BarrierOr([u64; 5]),
    BarrierValue {
        signal: u64,
        value: i64,
        mask: i64,
        condition: u32,
    },
    /// A jump to a buffer of PM4 commands.
    Commands,
    /// PM4 commands in the slot itself, with which the runtime flushes caches on gfx8.
    BareCommands,
    Unknown(QueueError),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct DispatchPacket {
    pub(crate) setup: u16,
    pub(crate) group: [u16; 3],
    pub(crate) grid: [u32; 3],
    pub(crate) private_bytes: u32,
    pub(crate) group_bytes: u32,
    pub(crate) kernel_object: u64,
    pub(crate) kernargs: u64,
}

impl DispatchPacket {
    pub(crate) fn dimensions(&self) -> usize {
        usize::from(self.setup & 3)
    }
}

/// On gfx8 the runtime writes PM4 straight into a slot, starting with this type-3 NOP.
const PM4_NOP: (u64, u64) = (0xc000_ffff, 0xc000_1000);

impl RawPacket {
    /// The packet that begins with `bytes`.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let byte = |at| bytes.get(at).copied().unwrap_or(0);
        Self(array::from_fn(|word| u64::from_le_bytes(array::from_fn(|i| byte(8 * word + i)))))
    }

    pub(crate) fn header(&self) -> Header {
        let bare_commands = self.0[0] & PM4_NOP.0 == PM4_NOP.1;
        Header::decode(if bare_commands { 0 } else { self.0[0] as u16 })
    }

    pub(crate) fn completion_signal(&self) -> Option<u64> {
        Some(self.0[7]).filter(|&signal| signal != 0)
    }

    pub(crate) fn bytes(&self) -> [u8; 64] {
        array::from_fn(|i| self.0[i / 8].to_le_bytes()[i % 8])
    }

    /// Its fields as those of a dispatch, whatever its header says.
    pub(crate) fn dispatch(&self) -> DispatchPacket {
        let [first, a, b, c, d, e, ..] = self.0;
        DispatchPacket {
            setup: (first >> 16) as u16,
            group: [(first >> 32) as u16, (first >> 48) as u16, a as u16],
            grid: [(a >> 32) as u32, b as u32, (b >> 32) as u32],
            private_bytes: c as u32,
            group_bytes: (c >> 32) as u32,
            kernel_object: d,
            kernargs: e,
        }
    }

    pub(crate) fn body(&self) -> Body {
        let [first, a, b, c, d, e, ..] = self.0;
        match (self.header().kind, (first >> 16) as u8) {
            (PacketKind::Dispatch, _) => Body::Dispatch(self.dispatch()),
            (PacketKind::BarrierAnd, _) => Body::BarrierAnd([a, b, c, d, e]),
            (PacketKind::BarrierOr, _) => Body::BarrierOr([a, b, c, d, e]),
            (PacketKind::Vendor, _) if first & PM4_NOP.0 == PM4_NOP.1 => Body::BareCommands,
            (PacketKind::Vendor, 1) => Body::Commands,
            (PacketKind::Vendor, 2) => {
                Body::BarrierValue { signal: a, value: b as _, mask: c as _, condition: d as _ }
            }
            (PacketKind::Vendor, _) => Body::Unknown(QueueError::InvalidVendorPacket),
            _ => Body::Unknown(QueueError::InvalidPacket),
        }
    }

    /// Whether the packet waits for `signal` or completes it.
    pub(crate) fn uses_signal(&self, signal: u64) -> bool {
        self.completion_signal() == Some(signal)
            || match self.body() {
                Body::BarrierAnd(signals) | Body::BarrierOr(signals) => signals.contains(&signal),
                Body::BarrierValue { signal: awaited, .. } => awaited == signal,
                _ => false,
            }
    }
}
