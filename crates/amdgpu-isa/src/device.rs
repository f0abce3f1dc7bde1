//! What running code needs from the device around it: memory, a clock and interrupts.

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

    /// The GPU's clock, for `s_memtime` and `s_memrealtime`.
    fn clock(&mut self) -> u64;

    /// A wave ran `s_sendmsg MSG_INTERRUPT`. Device libraries put a signal's event id in `m0`.
    fn interrupt(&mut self, m0: u32);

    /// Receives the accesses of a dispatch that has [`observe`](crate::Dispatch::observe) set, in
    /// no particular order, before the `run` that made them returns.
    fn observe(&mut self, access: Access) {
        let _ = access;
    }
}
