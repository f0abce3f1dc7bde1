//! Borrowed parts of a buffer.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::Buffer;
use crate::error::{Error, ErrorKind, Result, error};
use crate::lifetime::{Access, Resource, Use};
use crate::memory::{Location, allow_access};
use crate::progress::wait_for;
use crate::runtime::{Agent, Gpu, health};
use crate::signal::Wait;

/// Bytes of a resource.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span<'a> {
    resource: &'a Arc<Resource>,
    location: &'a Location,
    offset: usize,
    pub(crate) bytes: usize,
    is_whole: bool,
}

impl<'a> Span<'a> {
    #[inline(always)]
    pub(crate) fn new(resource: &'a Arc<Resource>, location: &'a Location, bytes: usize) -> Self {
        Self { resource, location, offset: 0, bytes, is_whole: true }
    }

    #[inline(always)]
    pub(crate) fn address(self) -> u64 {
        self.location.address + self.offset as u64
    }

    #[inline(always)]
    pub(crate) fn is_on_host(self) -> bool {
        self.location.host_address.is_some()
    }

    pub(super) fn host_address(self) -> Option<usize> {
        self.location.host_address.map(|start| start + self.offset)
    }

    #[inline(always)]
    pub(crate) fn owner(self) -> Agent {
        self.location.owner
    }

    #[inline(always)]
    pub(crate) fn used(self, access: Access) -> Use<'a> {
        Use {
            resource: self.resource,
            access: if self.is_whole { access.of_all() } else { access },
        }
    }

    /// The caller keeps the range inside the span.
    #[inline(always)]
    pub(crate) fn narrow(self, offset: usize, bytes: usize) -> Self {
        debug_assert!(offset + bytes <= self.bytes);
        let is_whole = self.is_whole && bytes == self.bytes;
        Self { offset: self.offset + offset, bytes, is_whole, ..self }
    }

    /// The bytes and the number of the values in `range`, out of `len`.
    pub(super) fn part<T>(
        self,
        len: usize,
        range: impl RangeBounds<usize>,
    ) -> Result<(Self, usize)> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        if start > end || end > len {
            return Err(error!(
                InvalidInput,
                "the range {start}..{end} is not within a buffer of {len}"
            ));
        }
        Ok((self.narrow(start * size_of::<T>(), (end - start) * size_of::<T>()), end - start))
    }

    /// Waits until the host may read, as `wait` says or else as the writer's stream would.
    pub(crate) fn wait_to_read(self, wait: Option<Wait>) -> Result<()> {
        wait_for(self.resource.usage.writer(), wait.map(Wait::start).as_mut())?;
        self.resource.usage.failure().map_or(Ok(()), |failure| {
            Err(failure.during("the work that wrote this buffer failed").announce())
        })
    }

    pub(crate) fn check_whole_values(self, size: usize) -> Result<()> {
        if self.bytes.checked_rem(size) == Some(0) {
            return Ok(());
        }
        Err(error!(InvalidInput, "{} bytes are not whole values of {size} bytes", self.bytes))
    }

    /// Has the host `write` these bytes, once it may. Only all of them replace what failed work left.
    fn overwrite(self, write: impl FnOnce() -> Result<()>) -> Result<()> {
        self.wait_to_write()?;
        write()?;
        self.resource.usage.finish_host_write();
        if self.is_whole {
            self.resource.usage.forget_failure();
        }
        Ok(())
    }

    /// Waits until the host may write, and notes that it does.
    pub(crate) fn wait_to_write(self) -> Result<()> {
        self.wait_until_unused()?;
        self.resource.usage.note_host_write();
        Ok(())
    }

    pub(crate) fn wait_until_unused(self) -> Result<()> {
        health::check()?;
        self.resource
            .usage
            .pending(Access::Write)
            .into_iter()
            .try_for_each(|stamp| wait_for(stamp, None))
    }

    pub(crate) fn allow_access(self, peer: Gpu) -> Result<()> {
        health::check()?;
        // The runtime replaces the list of agents, so the earlier ones are named again.
        self.resource.extend_reach(peer, |gpus| {
            let owner = gpus[0];
            if !owner.device_pool()?.is_accessible_to(peer.agent())? {
                return Err(error!(Unsupported, "{peer} cannot reach the memory of {owner}")
                    .with_fix("copy the buffer instead; peer access needs XGMI or a large BAR"));
            }
            allow_access(peer.runtime(), gpus.iter().map(|gpu| gpu.agent()), self.location.block)
                .map_err(|cause| cause.with_kind(ErrorKind::Unsupported))
        })
    }
}

/// Part of a [`Buffer`] that a kernel or a copy reads.
#[derive(Debug, Clone, Copy)]
pub struct Slice<'a, T> {
    pub(crate) span: Span<'a>,
    len: usize,
    values: PhantomData<&'a [T]>,
}

/// Part of a [`Buffer`] that a kernel or a copy writes.
#[derive(Debug)]
pub struct SliceMut<'a, T> {
    pub(crate) span: Span<'a>,
    len: usize,
    values: PhantomData<&'a mut [T]>,
}

macro_rules! common_methods {
    ($slice:ident) => {
        impl<'a, T: Pod> $slice<'a, T> {
            #[inline(always)]
            pub(super) fn new(span: Span<'a>, len: usize) -> Self {
                Self { span, len, values: PhantomData }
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
                self.span.address()
            }

            /// The same bytes as values of another type, if their size and alignment allow it.
            pub fn cast<U: Pod>(self) -> Result<$slice<'a, U>> {
                let (bytes, size) = (self.span.bytes, size_of::<U>());
                if size == 0 || bytes % size != 0 || self.address() % align_of::<U>() as u64 != 0 {
                    let name = std::any::type_name::<U>();
                    return Err(error!(
                        InvalidInput,
                        "{bytes} bytes at {:#x} are not whole, aligned {name}s",
                        self.address()
                    ));
                }
                Ok($slice::new(self.span, bytes / size))
            }
        }
    };
}

common_methods!(Slice);
common_methods!(SliceMut);

impl<'a, T: Pod> Slice<'a, T> {
    /// The same values, to write: for a buffer that is shared, and guarded by other means than a borrow.
    ///
    /// # Safety
    /// While the result is used, no other thread uses the buffer, and the host holds no slice of it.
    /// A copy to it does not overlap its source.
    #[inline]
    pub unsafe fn assume_mut(self) -> SliceMut<'a, T> {
        SliceMut::new(self.span, self.len)
    }

    /// A part of it.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.span.part::<T>(self.len, range).map(|(span, len)| Self::new(span, len))
    }
}

impl<T: Pod> Slice<'_, T> {
    /// Waits for the launches that write the buffer, and returns these values.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = self.zeros()?;
        self.read(&mut values).map(|()| values)
    }

    /// Room for these values, unless the host has none.
    pub(crate) fn zeros(&self) -> Result<Vec<T>> {
        let mut values = Vec::new();
        values
            .try_reserve_exact(self.len)
            .map_err(|cause| error!(OutOfResources, "{cause}").with_source(cause))?;
        values.resize(self.len, T::zeroed());
        Ok(values)
    }

    /// Waits for the launches that write the buffer, and copies to `values` of the same length.
    pub fn read(&self, values: &mut [T]) -> Result<()> {
        check_lengths(values.len(), self.len)?;
        self.span.wait_to_read(None)?;
        self.span.copy_to_host(bytemuck::cast_slice_mut(values))
    }
}

impl<T: Pod> SliceMut<'_, T> {
    /// Waits for the launches that use the buffer, and writes `values` of the same length.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        check_lengths(self.len, values.len())?;
        self.span.overwrite(|| self.span.copy_from_host(bytemuck::cast_slice(values)))
    }

    /// Waits for the launches that use the buffer, and sets these values to `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.span.overwrite(|| self.span.fill(bytemuck::bytes_of(&value)))
    }

    /// Lends a part of it.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.span.part::<T>(self.len, range).map(|(span, len)| SliceMut::new(span, len))
    }

    /// Lends it for one launch or copy.
    #[inline]
    pub fn reborrow(&mut self) -> SliceMut<'_, T> {
        SliceMut::new(self.span, self.len)
    }

    /// Lends it for reading.
    #[inline]
    pub fn as_slice(&self) -> Slice<'_, T> {
        Slice::new(self.span, self.len)
    }
}

impl<'a, T: Pod> From<&'a Buffer<T>> for Slice<'a, T> {
    #[inline]
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::new(buffer.span(), buffer.len())
    }
}

impl<'a, T: Pod> From<&'a mut Buffer<T>> for SliceMut<'a, T> {
    #[inline]
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self::new(buffer.span(), buffer.len())
    }
}

#[inline]
pub(crate) fn check_lengths(to: usize, from: usize) -> Result<()> {
    if to == from {
        return Ok(());
    }
    Err(unequal_lengths(to, from))
}

#[cold]
fn unequal_lengths(to: usize, from: usize) -> Error {
    error!(InvalidInput, "cannot copy {from} values to a place for {to}")
        .with_fix("take a slice of the longer one")
}
