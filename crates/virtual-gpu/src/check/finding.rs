//! What the checker reports.

use std::fmt;
use std::sync::Arc;

use crate::chip::Place;

/// A kind of mistake.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// A packet with a field that the specification forbids.
    MalformedPacket,
    /// A packet that changed between its doorbell and its launch.
    PacketChanged,
    /// A packet written or rung while its slot still held an earlier one.
    RingOverrun,
    /// A doorbell past a packet that has not been written, or below an earlier doorbell.
    BadDoorbell,
    /// Arguments that changed before their dispatch had completed.
    KernargsOverwritten,
    /// A signal destroyed while a packet or a copy still needs it.
    SignalReleased,
    /// A buffer freed before a signal said that its last user was done.
    BufferReleased,
    /// An executable destroyed before a signal said that its last dispatch was done.
    ExecutableReleased,
    /// A kernarg, group or private segment smaller than the kernel needs.
    SegmentTooSmall,
    /// An access outside every buffer.
    OutOfBounds,
    /// Conflicting accesses with no barrier bit or signal between them.
    Race,
    /// Ordered accesses without the release or acquire fence that their memory needs.
    MissingFence,
    /// With `torn-slots`, a packet that the write index advertised before it was written.
    TornPacket,
    /// With `late-handler`, a queue destroyed while the runtime was about to suspend it.
    QueueReleased,
    /// A PM4 command that cannot be carried out, or a command buffer that is not executable.
    MalformedCommand,
    /// A command buffer that changed before its packet had completed.
    CommandsChanged,
    /// A PM4 write to a register that is none of a dispatch's, such as a CU mask.
    ForbiddenRegister,
    /// A PM4 dispatch that uses a register which its buffer has not written.
    UnwrittenRegister,
    /// A PM4 dispatch whose registers disagree with its kernel, or have stray bits.
    WrongRegister,
    /// A command buffer that ends without waiting for its waves.
    MissingDrain,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::MalformedPacket => "malformed packet",
            Self::PacketChanged => "packet changed after publication",
            Self::RingOverrun => "ring overrun",
            Self::BadDoorbell => "bad doorbell",
            Self::KernargsOverwritten => "kernargs overwritten in flight",
            Self::SignalReleased => "signal released in flight",
            Self::BufferReleased => "buffer released in flight",
            Self::ExecutableReleased => "executable released in flight",
            Self::SegmentTooSmall => "segment too small",
            Self::OutOfBounds => "access outside a buffer",
            Self::Race => "race",
            Self::MissingFence => "missing fence",
            Self::TornPacket => "torn packet",
            Self::QueueReleased => "queue released under its handler",
            Self::MalformedCommand => "malformed command",
            Self::CommandsChanged => "commands changed in flight",
            Self::ForbiddenRegister => "forbidden register",
            Self::UnwrittenRegister => "unwritten register",
            Self::WrongRegister => "wrong register",
            Self::MissingDrain => "missing drain",
        })
    }
}

/// One mistake of the program's.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub kind: FindingKind,
    /// What happened, in words.
    pub detail: String,
    /// The name of the kernel, if the packet dispatches one that has a name.
    pub kernel: Option<String>,
    /// The address of the `hsa_queue_t`, or of the copy engine's ring.
    pub queue: u64,
    /// The packet's index in its queue, or the command's offset in the copy engine's stream.
    pub packet: u64,
    /// For a PM4 command, the word of the packet's command buffer at which it begins.
    pub word: Option<u32>,
    /// The memory, signal or kernel object concerned.
    pub address: Option<u64>,
}

impl Finding {
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        (self.kind, self.queue, &self.kernel) == (other.kind, other.queue, &other.kernel)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} (", self.kind, self.detail)?;
        if let Some(kernel) = &self.kernel {
            write!(f, "kernel `{}`, ", readable(kernel))?;
        }
        let place =
            self.word.map_or(Place::packet(self.packet), |word| Place::command(self.packet, word));
        write!(f, "{place} of queue {:#x}", self.queue)?;
        if let Some(address) = self.address {
            write!(f, ", address {address:#x}")?;
        }
        f.write_str(")")
    }
}

/// The packet, command or copy that did something.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Origin {
    pub(super) queue: u64,
    pub(super) place: Place,
    pub(super) kernel: Option<Arc<str>>,
    pub(super) gpu: usize,
    /// It ran on the copy engine, which has no caches.
    pub(super) is_copy: bool,
}

impl Origin {
    pub(super) fn finding(
        &self,
        kind: FindingKind,
        address: Option<u64>,
        detail: String,
    ) -> Finding {
        let kernel = self.kernel.as_deref().map(String::from);
        let (packet, word) = (self.place.packet, self.place.word());
        Finding { kind, detail, kernel, queue: self.queue, packet, word, address }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_copy {
            return f.write_str("an asynchronous copy");
        }
        if let Some(kernel) = &self.kernel {
            write!(f, "`{}` in ", readable(kernel))?;
        }
        write!(f, "{} of queue {:#x}", self.place, self.queue)
    }
}

/// A kernel's name as its source spells it, safe to print on a terminal.
pub(crate) fn readable(kernel: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(kernel).ok().filter(|_| kernel.starts_with("_Z"));
    let demangled = symbol.and_then(|symbol| symbol.demangle().ok());
    demangled.as_deref().unwrap_or(kernel).escape_debug().to_string()
}
