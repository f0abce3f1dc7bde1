//! The ways to get a [`Buffer`].

use bytemuck::Pod;

use super::{Buffer, pool};
use crate::error::{ErrorKind, Result, error};
use crate::memory::Allocation;
use crate::runtime::{Gpu, Pool, Region, health};
use crate::signal::Waiting;
use crate::{lifetime, progress};

impl Gpu {
    /// `len` values in the GPU's own memory. They hold whatever was there before.
    #[doc(alias = "hipMalloc")]
    pub fn alloc<T: Pod>(self, len: usize) -> Result<Buffer<T>> {
        self.device_pool()?.alloc(len)
    }

    /// `len` zeros in the GPU's own memory.
    pub fn zeroed<T: Pod>(self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(len)?;
        buffer.fill(T::zeroed())?;
        Ok(buffer)
    }

    /// A copy of `values` in the GPU's own memory.
    pub fn upload<T: Pod>(self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// `len` zeros in pinned, fine-grained host memory near this GPU, which every GPU can use.
    #[doc(alias = "hipHostMalloc")]
    pub fn alloc_host<T: Pod>(self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.host_pool()?.alloc(len)?;
        buffer.fill(T::zeroed())?;
        Ok(buffer)
    }

    /// Pins `values` where they are, and maps them for every GPU.
    #[doc(alias = "hipHostRegister", alias = "hsa_amd_memory_lock")]
    pub fn lock<T: Pod + Send + Sync>(self, values: Vec<T>) -> Result<Buffer<T>> {
        let len = values.len();
        if size_of_val(&values[..]) == 0 {
            return self.alloc_host(len);
        }
        Allocation::lock(self, values).map(|block| Buffer::new(block, len))
    }
}

impl Pool {
    /// `len` values from this pool. They hold whatever was there before.
    #[doc(alias = "hsa_amd_memory_pool_allocate")]
    pub fn alloc<T: Pod>(self, len: usize) -> Result<Buffer<T>> {
        self.alloc_as(len, None)
    }

    /// If it has to wait for memory, it does so as `waiting`, or else as that memory's streams.
    pub(crate) fn alloc_as<T: Pod>(
        self,
        len: usize,
        waiting: Option<&mut Waiting>,
    ) -> Result<Buffer<T>> {
        self.allocate(bytes_for::<T>(len)?, waiting).map(|block| Buffer::new(block, len))
    }

    pub(super) fn allocate(
        self,
        bytes: usize,
        waiting: Option<&mut Waiting>,
    ) -> Result<Allocation> {
        check_allocatable(self.properties().allocatable)?;
        patiently(waiting, || Allocation::from_pool(self, bytes))
    }
}

impl Region {
    /// `len` values from this region. They hold whatever was there before.
    #[doc(alias = "hsa_memory_allocate")]
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        check_allocatable(self.properties().allocatable)?;
        let bytes = bytes_for::<T>(len)?;
        patiently(None, || Allocation::from_region(self, bytes))
            .map(|block| Buffer::new(block, len))
    }
}

/// Calls `allocate`. Memory that lies idle in a buffer pool, or only waits for the GPU to finish, is
/// not yet a reason to fail.
pub(crate) fn patiently<T>(
    mut waiting: Option<&mut Waiting>,
    allocate: impl Fn() -> Result<T>,
) -> Result<T> {
    let is_short = |result: &Result<T>| {
        result.as_ref().is_err_and(|it| it.kind() == ErrorKind::OutOfResources)
    };
    health::check()?;
    lifetime::release_finished();
    let first = allocate();
    if !is_short(&first) {
        return first;
    }
    pool::trim_all();
    // Another thread may be retiring the blocks that it has trimmed.
    lifetime::release_finished_with_others();
    // No more work is waited for than it takes, as some may be waiting for the caller.
    let mut stamps = lifetime::stamps_of_retired().into_iter();
    loop {
        lifetime::release_finished_with_others();
        let result = allocate();
        let Some(stamp) = stamps.next().filter(|_| is_short(&result)) else { return result };
        // A stream that times out or cannot be stopped just keeps its part.
        let _kept = progress::wait_for(stamp, waiting.as_deref_mut());
    }
}

fn check_allocatable(allocatable: bool) -> Result<()> {
    if allocatable {
        return Ok(());
    }
    Err(error!(InvalidInput, "programs cannot allocate from this memory")
        .with_fix("choose global memory whose properties say `allocatable`"))
}

#[inline]
pub(super) fn bytes_for<T>(len: usize) -> Result<usize> {
    const { assert!(align_of::<T>() <= 4096, "the runtime aligns memory to pages and no further") };
    let size = size_of::<T>();
    len.checked_mul(size).ok_or_else(|| {
        error!(OutOfResources, "{len} values of {size} bytes exceed the address space")
    })
}
