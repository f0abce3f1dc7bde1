//! Typed buffers, which know the launches that use them.

mod allocate;
mod arena;
mod pool;
mod slice;
mod transfer;

use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;
use std::{fmt, ptr};

use bytemuck::Pod;

pub(crate) use allocate::patiently;
pub use arena::Arena;
pub use pool::BufferPool;
pub use slice::{Slice, SliceMut};
pub(crate) use slice::{Span, check_lengths};
pub(crate) use transfer::{FillPlan, Transfer};

use crate::error::{Result, error};
use crate::lifetime::{self, Resource, Usage};
use crate::memory::{Allocation, Location};
use crate::progress;
use crate::runtime::{Agent, Gpu};

/// Values in device memory or in pinned host memory.
///
/// Pass `&buffer` to a kernel that reads it and `&mut buffer` to one that writes it. The host and
/// other streams then wait for exactly the launches that conflict with them, and dropping the buffer
/// frees it only once they are done.
///
/// The host cannot hold its contents across a write by the GPU:
///
/// ```compile_fail,E0502
/// # fn f(stream: &mut hsa_dispatch::Stream, mut buffer: hsa_dispatch::Buffer<u32>) -> hsa_dispatch::Result<()> {
/// let view = buffer.as_slice()?;
/// stream.fill(&mut buffer, 7)?;
/// println!("{}", view[0]);
/// # Ok(()) }
/// ```
///
/// Nor can it write to what it only shares:
///
/// ```compile_fail,E0277
/// # fn f(stream: &mut hsa_dispatch::Stream, a: hsa_dispatch::Buffer<u32>, b: hsa_dispatch::Buffer<u32>) -> hsa_dispatch::Result<()> {
/// stream.copy(&a, &b)
/// # }
/// ```
pub struct Buffer<T> {
    resource: Arc<Resource>,
    location: Location,
    len: usize,
    values: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    fn new(block: Allocation, len: usize) -> Self {
        let location = block.location;
        let resource = Resource::new(block, Gpu::from_agent(location.owner));
        Self { resource, location, len, values: PhantomData }
    }

    /// Tracks device memory that someone else allocated and will free, such as `hipMalloc`'s.
    ///
    /// As its owner may write it too, a stream that has used it acquires at system scope.
    ///
    /// # Safety
    /// `gpu` can read and write `len` values at `pointer`. Until the buffer is dropped and the work
    /// that uses it has completed, they stay allocated and no one else races with that work.
    pub unsafe fn from_raw(gpu: Gpu, pointer: *mut T, len: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::from_owner(gpu, pointer, len, ()) }
    }

    /// Like [`from_raw`](Self::from_raw), for memory that `owner` keeps allocated.
    ///
    /// `owner` is dropped, on any thread, once the buffer is dropped and the work that uses it has
    /// completed. Its destructor must not call this library.
    ///
    /// # Safety
    /// `gpu` can read and write `len` values at `pointer` until `owner` is dropped, and no one else
    /// races with the work that uses them.
    pub unsafe fn from_owner(
        gpu: Gpu,
        pointer: *mut T,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Self {
        let location = Location::new(pointer as u64, None, gpu.agent());
        let resource = Resource::new(owner, Some(gpu));
        resource.usage.expect_unseen_writers();
        Self { resource, location, len, values: PhantomData }
    }

    /// A part of it as a buffer of its own, which keeps the memory allocated. Work on the one is
    /// not ordered after work on the other, so streams can use different parts side by side.
    ///
    /// Neither sees the other's writes, so a stream that has used one acquires at system scope.
    ///
    /// # Safety
    /// Uses of the two buffers do not race, and the host holds no slice of one while the other is
    /// written.
    pub unsafe fn alias(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (span, len) = self.span().part::<T>(self.len, range)?;
        // Aliases come and go with no allocation in between, which would release them.
        lifetime::release_finished();
        Ok(self.over(self.resource.alias(), span, len))
    }

    /// `len` values at the start of `span`, which is a part of this buffer.
    fn over<U>(&self, resource: Arc<Resource>, span: Span<'_>, len: usize) -> Buffer<U> {
        let (address, host_address) = (span.address(), span.host_address());
        let location = Location { address, host_address, ..self.location };
        Buffer { resource, location, len, values: PhantomData }
    }

    /// A second handle to a part of it, whose uses are this buffer's.
    pub(crate) fn share(&self, start: usize, len: usize) -> Self {
        let span = self.span().narrow(start * size_of::<T>(), len * size_of::<T>());
        self.over(Arc::clone(&self.resource), span, len)
    }

    #[inline]
    pub(crate) fn usage(&self) -> &Usage {
        &self.resource.usage
    }

    /// Counts all the work that any stream has queued so far as reading it, so that a drop or a
    /// write comes after that work. It suits a buffer whose [address](Self::address) was passed.
    pub fn assume_in_use(&self) -> Result<()> {
        self.resource.usage.add_readers(progress::queued_work(None)?);
        // Within its tick, a prepared launch would write again without a look at the buffer.
        progress::end_tick_of(self.resource.usage.writer())
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its address on the GPU. Work that gets it this way is not tracked.
    pub fn address(&self) -> u64 {
        self.location.address
    }

    /// The GPU or CPU whose memory it is.
    pub fn owner(&self) -> Agent {
        self.location.owner
    }

    /// Where the host finds it, if it is host memory. This waits for nothing, so it suits flags that
    /// the host and a running kernel share.
    pub fn host_pointer(&self) -> Option<*mut T> {
        self.location.host_address.map(ptr::with_exposed_provenance_mut)
    }

    /// A part of it, to read.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.span().part::<T>(self.len, range).map(|(span, len)| Slice::new(span, len))
    }

    /// A part of it, to write. Launches are ordered by whole buffers, whichever parts they use.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.span().part::<T>(self.len, range).map(|(span, len)| SliceMut::new(span, len))
    }

    /// Waits for the launches that write it, and lends its values. It must be host memory.
    pub fn as_slice(&self) -> Result<&[T]> {
        let start = self.start_on_host()?;
        self.span().wait_to_read(None)?;
        // SAFETY: the memory is mapped and any bytes are a `T`. Its writers are done, and a new one
        // needs `&mut self` or a launch whose caller rules out this borrow.
        Ok(unsafe { std::slice::from_raw_parts(start, self.len) })
    }

    /// Waits for the launches that use it, and lends its values. It must be host memory.
    ///
    /// Like a read, it fails if the work that wrote the buffer did.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let start = self.start_on_host()?;
        self.span().wait_to_read(None)?;
        self.span().wait_to_write()?;
        // SAFETY: as in `as_slice`, and its readers are done too.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, self.len) })
    }

    /// Waits for the launches that write it, and returns its values.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Slice::from(self).to_vec()
    }

    /// Waits for the launches that write it, and copies it to `values`, which has the same length.
    pub fn read(&self, values: &mut [T]) -> Result<()> {
        Slice::from(self).read(values)
    }

    /// Waits for the launches that use it, and overwrites it with `values` of the same length.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        SliceMut::from(self).write(values)
    }

    /// Waits for the launches that use it, and sets all of it to `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        SliceMut::from(self).fill(value)
    }

    /// Lets kernels on another GPU use it. It fails if the two are not peers.
    #[doc(alias = "hipDeviceEnablePeerAccess", alias = "hsa_amd_agents_allow_access")]
    pub fn allow_access(&self, peer: Gpu) -> Result<()> {
        self.span().allow_access(peer)
    }

    #[inline(always)]
    pub(crate) fn span(&self) -> Span<'_> {
        Span::new(&self.resource, &self.location, self.len * size_of::<T>())
    }

    fn start_on_host(&self) -> Result<*mut T> {
        self.host_pointer().ok_or_else(|| {
            error!(InvalidInput, "the host cannot borrow device memory")
                .with_fix("copy it with `to_vec` or `write`, or allocate it with `alloc_host`")
        })
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Location { address, owner, .. } = self.location;
        write!(
            f,
            "Buffer({} of {} at {address:#x} on {owner:?})",
            self.len,
            std::any::type_name::<T>()
        )
    }
}
