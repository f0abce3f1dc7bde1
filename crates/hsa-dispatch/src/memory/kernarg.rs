//! Memory for kernel arguments, which the host writes and a GPU reads in place.

use std::ptr::{self, NonNull};
use std::sync::atomic::{Ordering, fence};

use super::Allocation;
use super::allocation::allow_access;
use crate::Gpu;
use crate::error::{Result, error};

/// Where kernel arguments are kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernargPlace {
    /// In host memory. Launching is cheapest, and each kernel fetches them across the bus.
    #[default]
    Host,
    /// In the GPU's memory, which needs a large BAR. Kernels start sooner, and each write of
    /// arguments costs the host a flush across the bus.
    Device,
}

/// The host and the GPU see it at the same address.
pub(crate) struct KernargMemory {
    block: Allocation,
    place: KernargPlace,
    flush_register: Option<NonNull<u32>>,
}

// SAFETY: the register is mapped for as long as the process, and any thread may write it.
unsafe impl Send for KernargMemory {}
// SAFETY: as above.
unsafe impl Sync for KernargMemory {}

impl KernargMemory {
    pub(crate) fn new(gpu: Gpu, place: KernargPlace, bytes: usize) -> Result<Self> {
        if place == KernargPlace::Host {
            let block = Allocation::from_pool(gpu.kernarg_pool()?, bytes)?;
            return Ok(Self { block, place, flush_register: None });
        }
        let (pool, host) = (gpu.device_pool()?, gpu.nearest_cpu());
        if !pool.is_accessible_to(host)? {
            return Err(error!(Unsupported, "the host cannot write to the memory of {gpu}")
                .with_fix("turn on Resizable BAR in the firmware, or use KernargPlace::Host"));
        }
        let block = Allocation::from_pool(pool, bytes)?;
        allow_access(gpu.runtime(), [gpu.agent(), host].into_iter(), block.location.address)?;
        Ok(Self { block, place, flush_register: gpu.host_flush_register() })
    }

    pub(crate) fn address(&self) -> u64 {
        self.block.location.address
    }

    /// Ensures that the bytes just written, which end at `end`, arrive before a later doorbell.
    ///
    /// # Safety
    /// The byte before `end` is in this memory, and the caller's to write.
    #[inline]
    pub(crate) unsafe fn publish(&self, end: u64) {
        if self.place == KernargPlace::Host {
            return;
        }
        // Writes through the BAR are combined and posted. A fence drains them from the CPU, and a
        // read from the device, which may not pass them, waits until they have arrived.
        drain_write_combining();
        // SAFETY: the register is mapped, and the caller vouches for the byte.
        unsafe {
            if let Some(register) = self.flush_register {
                register.write_volatile(1);
                register.read_volatile();
            } else {
                ptr::with_exposed_provenance::<u8>(end as usize - 1).read_volatile();
            }
        }
    }
}

fn drain_write_combining() {
    // ORDERING: SeqCst keeps the compiler, and other CPUs, from moving the writes past the read.
    fence(Ordering::SeqCst);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has this instruction.
    unsafe {
        std::arch::x86_64::_mm_mfence();
    }
}
