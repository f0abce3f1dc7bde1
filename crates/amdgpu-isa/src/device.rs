//! What running code needs from the device around it: memory, clocks and interrupts.

use crate::Fault;

/// A run of GPU addresses that is contiguous in host memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mapping {
    /// The first GPU address.
    pub address: u64,
    /// The length in bytes.
    pub size: u64,
    /// Where `address` lies in this process.
    pub host: *mut u8,
    /// Whether stores and atomics are allowed. Every mapping can be read.
    pub writable: bool,
    /// Whether instructions may be fetched.
    pub executable: bool,
}

impl Mapping {
    /// `size` bytes at the GPU's `address` and the process's `host`, which can only be read.
    pub const fn read_only(address: u64, size: u64, host: *mut u8) -> Self {
        Self { address, size, host, writable: false, executable: false }
    }
}

/// How memory is touched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AccessKind {
    /// A load.
    Read,
    /// A store.
    Write,
    /// An atomic read-modify-write.
    Atomic,
    /// An instruction fetch. It appears in faults only.
    Execute,
}

/// Bytes of global memory that one instruction touched, over any number of lanes and waves.
///
/// Only adjacent or overlapping bytes are merged, so every byte of the range was touched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// The first GPU address.
    pub address: u64,
    /// The length in bytes.
    pub size: u64,
    /// Read, write or atomic.
    pub kind: AccessKind,
    /// A scalar load. Compilers widen these, so they may pass the end of the kernel's arguments.
    pub scalar: bool,
    /// The instruction's cache bits bypass the compute unit's cache, as in atomic loads.
    pub coherent: bool,
    /// The instruction's address.
    pub pc: u64,
}

/// A compute unit, as a kernel finds it in the hardware-id registers.
///
/// Start from the default, which is all zeros, and set the fields. Each is cut to the width that
/// it has in the target's registers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Location {
    /// The die (XCC), on gfx942 and gfx950.
    pub die: u8,
    /// The shader engine of the die.
    pub engine: u8,
    /// The shader array of the engine.
    pub array: u8,
    /// The compute unit of the array. From gfx10, units `2n` and `2n + 1` are workgroup processor `n`.
    pub compute_unit: u8,
}

/// The device as one executing thread sees it.
///
/// # Safety
///
/// A [`Mapping`] returned by `translate` must stay readable, and writable if it says so, until the
/// call of this crate that asked for it returns. None is kept longer. Meanwhile Rust code may hold
/// no reference to writable bytes other than as atomics, since a kernel can write any of them.
/// `host` and `address` must be equal modulo 8, so that aligned GPU atomics are aligned host atomics.
pub unsafe trait Device {
    /// The mapping that holds `address`, as large as possible. `None` is a memory fault.
    fn translate(&mut self, address: u64) -> Option<Mapping>;

    /// The real-time clock, which `wall_clock64` reads. On hardware it runs at 100 MHz.
    fn clock(&mut self) -> u64;

    /// The cycles of the compute units, which `clock64` reads. By default, the real-time clock.
    fn shader_clock(&mut self) -> u64 {
        self.clock()
    }

    /// Where the workgroup with this number runs; x varies fastest. It is asked each time a wave
    /// reads a hardware-id register, so the answer must not change during a dispatch.
    fn locate(&mut self, workgroup: u64) -> Location {
        let _ = workgroup;
        Location::default()
    }

    /// A wave ran `s_sendmsg MSG_INTERRUPT`. Device libraries put a signal's event id in `m0`.
    fn interrupt(&mut self, m0: u32);

    /// Receives the accesses of a dispatch that has [`observe`](crate::Dispatch::observe) set, in
    /// no particular order, before the `run` that made them returns.
    fn observe(&mut self, access: Access) {
        let _ = access;
    }

    /// Receives what a dispatch that has [`observe`](crate::Dispatch::observe) set did wrong and
    /// hardware puts up with, such as a load beyond its LDS. The dispatch goes on. Each instruction
    /// is reported at most once in a `run`.
    fn observe_tolerated(&mut self, fault: Fault) {
        let _ = fault;
    }
}
