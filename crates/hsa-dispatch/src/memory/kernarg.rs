//! Memory for kernel arguments, which the host writes and a GPU reads in place.

use std::ptr::{self, NonNull};
use std::sync::atomic::{Ordering, fence};

use super::Allocation;
use super::allocation::allow_access;
use crate::error::{Result, error};
use crate::runtime::{Gpu, Pool};

/// A cache line, so that a segment being written shares none with one being read.
const GRANULE: usize = 64;

/// The size and alignment of one launch's kernarg segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct KernargLayout {
    /// A multiple of [`GRANULE`], and never 0.
    pub(crate) bytes: u64,
    /// The alignment less one.
    pub(crate) align_mask: u64,
}

impl KernargLayout {
    #[inline]
    pub(crate) fn new(bytes: u64, align: u32) -> Self {
        let bytes = bytes.max(1).next_multiple_of(GRANULE as u64);
        Self { bytes, align_mask: u64::from(align).max(GRANULE as u64) - 1 }
    }

    /// Whether it can start where any other segment ends.
    pub(crate) fn is_plainly_aligned(self) -> bool {
        self.align_mask < GRANULE as u64
    }

    #[inline(always)]
    pub(crate) fn align_up(self, address: u64) -> u64 {
        (address + self.align_mask) & !self.align_mask
    }

    /// Clears the segment at `address`. Recycled bytes would otherwise become hidden arguments.
    ///
    /// # Safety
    /// The segment is the caller's to write.
    #[inline(always)]
    pub(crate) unsafe fn clear(self, address: u64) -> *mut u8 {
        let start = ptr::with_exposed_provenance_mut::<u8>(address as usize);
        // SAFETY: the segment has at least one granule. Most have no more, and need no call.
        unsafe {
            start.write_bytes(0, GRANULE);
            if self.bytes as usize > GRANULE {
                start.add(GRANULE).write_bytes(0, self.bytes as usize - GRANULE);
            }
        }
        start
    }

    /// [`KernargLayout::clear`] without a call, which suits a few granules.
    ///
    /// # Safety
    /// As there, and `address` has a granule's alignment.
    #[inline(always)]
    pub(crate) unsafe fn clear_inline(self, address: u64) -> *mut u8 {
        let start = ptr::with_exposed_provenance_mut::<u8>(address as usize);
        let mut left = self.bytes as usize;
        while left != 0 {
            left -= GRANULE;
            // SAFETY: the segment is whole granules.
            unsafe { start.add(left).write_bytes(0, GRANULE) };
            // ORDERING: it pairs with nothing, and only keeps the loop from becoming a call.
            std::sync::atomic::compiler_fence(Ordering::SeqCst);
        }
        start
    }
}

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
    bytes: usize,
    /// For device memory: a word after the arguments.
    spare_word: Option<NonNull<u32>>,
    flush_register: Option<NonNull<u32>>,
}

// SAFETY: both words stay mapped for as long as this, and any thread may write them.
unsafe impl Send for KernargMemory {}
// SAFETY: only the GPU gives meaning to what threads write in the two words.
unsafe impl Sync for KernargMemory {}

impl KernargMemory {
    pub(crate) fn new(gpu: Gpu, place: KernargPlace, bytes: usize) -> Result<Self> {
        match place {
            KernargPlace::Host => Self::on_host(gpu.kernarg_pool()?, bytes),
            KernargPlace::Device => Self::on_device(gpu, gpu.device_pool()?, bytes),
        }
    }

    pub(crate) fn on_host(pool: Pool, bytes: usize) -> Result<Self> {
        let block = Allocation::from_pool(pool, bytes)?;
        Ok(Self { block, bytes, spare_word: None, flush_register: None })
    }

    pub(crate) fn on_device(gpu: Gpu, pool: Pool, bytes: usize) -> Result<Self> {
        let host = gpu.nearest_cpu();
        if !pool.is_accessible_to(host)? {
            return Err(error!(Unsupported, "the host cannot write to the memory of {gpu}")
                .with_fix(
                    "turn on Resizable BAR in the firmware, or keep arguments in host memory",
                ));
        }
        let block = Allocation::from_pool(pool, bytes.saturating_add(2 * size_of::<u32>()))?;
        allow_access(gpu.runtime(), [gpu.agent(), host].into_iter(), block.location.address)?;
        let spare = (block.location.address as usize + bytes).next_multiple_of(size_of::<u32>());
        let spare_word = NonNull::new(ptr::with_exposed_provenance_mut(spare));
        Ok(Self { block, bytes, spare_word, flush_register: gpu.host_flush_register() })
    }

    pub(crate) fn address(&self) -> u64 {
        self.block.location.address
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes as u64
    }

    pub(crate) fn place(&self) -> KernargPlace {
        if self.spare_word.is_some() { KernargPlace::Device } else { KernargPlace::Host }
    }

    /// Sends the bytes just written on their way, to a kernel that polls for them.
    pub(crate) fn send(&self) {
        self.spare_word.inspect(|_| drain_write_combining());
        // SAFETY: the register is mapped.
        self.flush_register.inspect(|register| unsafe { register.write_volatile(1) });
    }

    /// Ensures that the bytes just written arrive before a later doorbell.
    #[inline]
    pub(crate) fn publish(&self) {
        let Some(word) = self.spare_word else { return };
        // Writes through the BAR are combined and posted. Only a read that follows them all shows
        // that they have arrived. Some platforms fail on a read of the flush register itself.
        drain_write_combining();
        // SAFETY: both are mapped, and no argument lies there.
        unsafe {
            self.flush_register.unwrap_or(word).write_volatile(1);
            drain_write_combining();
            word.read_volatile();
        }
    }
}

/// Orders earlier stores to device memory before later accesses, which a release does not on x86.
#[cold]
pub(crate) fn drain_write_combining() {
    // ORDERING: SeqCst keeps the compiler, and other CPUs, from moving the stores past what follows.
    fence(Ordering::SeqCst);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has this instruction.
    unsafe {
        std::arch::x86_64::_mm_mfence();
    }
}
