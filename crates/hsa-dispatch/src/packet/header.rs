//! The first 16 bits of every AQL packet (HSA System Architecture 1.2, section 2.9.1).

use std::fmt;

use bytemuck::{Pod, Zeroable};

/// How far a fence reaches. A header has these three scopes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// No fence.
    None = 0,
    /// Other work on the same GPU. As an acquire, it also refreshes the cache that holds kernargs.
    Agent = 1,
    /// The host and every other device.
    System = 2,
}

impl crate::runtime::Family {
    /// The acquire fence of a launch that reads only what its own GPU wrote.
    pub(crate) fn narrowest_acquire(self) -> Scope {
        if self.always_acquires_system() { Scope::System } else { Scope::Agent }
    }
}

/// What a packet asks for. The set is open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PacketKind(pub u8);

impl PacketKind {
    /// Defined by AMD; the next byte gives the format.
    pub const VENDOR: Self = Self(0);
    /// An empty slot. The packet processor waits at it.
    pub const INVALID: Self = Self(1);
    /// Runs a kernel.
    pub const DISPATCH: Self = Self(2);
    /// Holds the queue until all of its signals are 0.
    pub const BARRIER_AND: Self = Self(3);
    /// Holds the queue until one of its signals is 0.
    pub const BARRIER_OR: Self = Self(5);
}

/// A packet's kind, barrier bit and fences.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
#[must_use]
pub struct Header(pub u16);

const BARRIER_BIT: u16 = 1 << 8;
const ACQUIRE_SHIFT: u16 = 9;
const RELEASE_SHIFT: u16 = 11;

impl Header {
    /// The safest header of its kind: the barrier bit, and both fences at system scope.
    #[inline]
    pub const fn new(kind: PacketKind) -> Self {
        Self(kind.0 as u16).with_barrier(true).with_fences(Scope::System, Scope::System)
    }

    /// Sets whether the packet waits for all earlier ones on its queue to complete.
    #[inline]
    pub const fn with_barrier(self, barrier: bool) -> Self {
        Self(self.0 & !BARRIER_BIT | if barrier { BARRIER_BIT } else { 0 })
    }

    /// Sets the fence before the packet, which lets it see what others wrote.
    #[inline]
    pub const fn with_acquire(self, scope: Scope) -> Self {
        Self(self.0 & !(3 << ACQUIRE_SHIFT) | (scope as u16) << ACQUIRE_SHIFT)
    }

    /// Sets the fence after the packet, which lets others see what it wrote.
    #[inline]
    pub const fn with_release(self, scope: Scope) -> Self {
        Self(self.0 & !(3 << RELEASE_SHIFT) | (scope as u16) << RELEASE_SHIFT)
    }

    /// Sets both fences.
    #[inline]
    pub const fn with_fences(self, acquire: Scope, release: Scope) -> Self {
        self.with_acquire(acquire).with_release(release)
    }

    /// What the packet asks for.
    pub const fn kind(self) -> PacketKind {
        PacketKind(self.0 as u8)
    }

    /// Whether the barrier bit is set.
    pub const fn barrier(self) -> bool {
        self.0 & BARRIER_BIT != 0
    }

    /// The fence before the packet.
    pub const fn acquire(self) -> Scope {
        self.scope_at(ACQUIRE_SHIFT)
    }

    /// The fence after the packet.
    pub const fn release(self) -> Scope {
        self.scope_at(RELEASE_SHIFT)
    }

    const fn scope_at(self, shift: u16) -> Scope {
        match self.0 >> shift & 3 {
            0 => Scope::None,
            1 => Scope::Agent,
            _ => Scope::System,
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Agent => "agent",
            Self::System => "system",
        })
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            PacketKind::VENDOR => f.write_str("vendor"),
            PacketKind::INVALID => f.write_str("invalid"),
            PacketKind::DISPATCH => f.write_str("dispatch"),
            PacketKind::BARRIER_AND => f.write_str("barrier-and"),
            PacketKind::BARRIER_OR => f.write_str("barrier-or"),
            PacketKind(other) => write!(f, "type-{other}"),
        }?;
        let (acquire, release) = (self.acquire(), self.release());
        write!(f, " barrier={} acquire={acquire} release={release}", u8::from(self.barrier()))
    }
}

impl fmt::Debug for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Header({self})")
    }
}
