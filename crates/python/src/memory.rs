//! The bytes behind an array. Shapes and dtypes are Python's business; staying in bounds is ours.

use std::mem::ManuallyDrop;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hsa_dispatch::code_object::Number;
use hsa_dispatch::{Arg, At, Buffer, Gpu, Param, Result, Slice, SliceMut};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::error::{OrRaise, invalid, raise};
use crate::launch::number_named;
use crate::runtime;
use crate::threads::{Need, blocking, defer};

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Memory>()?;
    module.add_function(wrap_pyfunction!(allocate, module)?)
}

/// One buffer, which all views of an array share. A call that uses it has its [`Need`].
#[derive(Debug)]
pub(crate) struct Storage {
    buffer: ManuallyDrop<Buffer<u8>>,
    gpu: Gpu,
    is_host: bool,
    /// It belongs to another framework.
    is_imported: bool,
    // ORDERING: Relaxed. It is set during a turn, and read in one or by the last owner.
    is_exported: AtomicBool,
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let (buffer, gpu) = (unsafe { ManuallyDrop::take(&mut self.buffer) }, self.gpu.index());
        // A framework lets go of a tensor while its kernels are still queued, as `hipFree` waits.
        if *self.is_exported.get_mut() {
            defer(move |py| {
                let lending = py.import("hsa_dispatch._lending");
                match lending.and_then(|it| it.call_method1("take_back", (gpu, buffer.address()))) {
                    Ok(_) => drop(buffer),
                    Err(failure) => {
                        std::mem::forget(buffer);
                        failure.write_unraisable(py, None);
                    }
                }
            });
        }
    }
}

/// A range of a buffer's bytes: the base class of `Array`.
#[pyclass(frozen, subclass, module = "hsa_dispatch._native")]
#[derive(Debug, Clone)]
pub(crate) struct Memory {
    storage: Arc<Storage>,
    #[pyo3(get, name = "_start")]
    start: usize,
    /// The offset of the first element, which negative strides put after `start`.
    #[pyo3(get, name = "_origin")]
    origin: usize,
    #[pyo3(get, name = "_end")]
    end: usize,
    /// Whether kernels only read it, and the host and copies cannot write it.
    #[pyo3(get)]
    pub(crate) is_readonly: bool,
    /// The type of its elements, unless they are records or the like.
    pub(crate) number: Option<Number>,
}

impl Memory {
    pub(crate) fn whole(buffer: Buffer<u8>, gpu: Gpu, is_host: bool) -> Self {
        Self::with_storage(buffer, gpu, is_host, false)
    }

    /// Another framework's memory, whose first element is at the offset `origin`.
    pub(crate) fn imported(buffer: Buffer<u8>, gpu: Gpu, is_host: bool, origin: usize) -> Self {
        Self { origin: origin.min(buffer.len()), ..Self::with_storage(buffer, gpu, is_host, true) }
    }

    fn with_storage(buffer: Buffer<u8>, gpu: Gpu, is_host: bool, is_imported: bool) -> Self {
        let (end, buffer, is_exported) = (buffer.len(), ManuallyDrop::new(buffer), false.into());
        let storage = Arc::new(Storage { buffer, gpu, is_host, is_imported, is_exported });
        Self { storage, start: 0, origin: 0, end, is_readonly: false, number: None }
    }

    #[inline]
    pub(crate) fn need(&self, writes: bool) -> Need {
        Need::of(&*self.storage, writes)
    }

    pub(crate) fn origin(&self) -> usize {
        self.origin
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.is_readonly { Err(invalid("the array is read-only")) } else { Ok(()) }
    }

    /// As many bytes as it has from its first element on, wherever `start` puts them in its buffer.
    pub(crate) fn slice_at(&self, start: Param<usize>) -> Result<At<Slice<'_, u8>>> {
        self.storage.buffer.slice_at(start, self.end - self.origin)
    }

    pub(crate) fn slice(&self) -> Result<Slice<'_, u8>> {
        self.storage.buffer.slice(self.start..self.end)
    }

    /// # Safety
    /// The call has this memory's [`need`](Self::need) to write, and copies to it from nothing that
    /// it [`overlaps`](Self::overlaps).
    pub(crate) unsafe fn slice_mut(&self) -> Result<SliceMut<'_, u8>> {
        self.check_writable()?;
        // SAFETY: the caller's need excludes other threads, and no slice of it is ever lent to the host.
        self.slice().map(|slice| unsafe { slice.assume_mut() })
    }

    /// A pointer to the first element.
    ///
    /// # Safety
    /// A call that submits it has this memory's [`need`](Self::need).
    #[inline(always)]
    pub(crate) unsafe fn arg(&self, writes: bool) -> Result<Arg<'_>> {
        let slice = self.storage.buffer.slice(self.origin..self.end)?;
        // SAFETY: as in `slice_mut`.
        Ok(if writes { unsafe { slice.assume_mut() }.into() } else { slice.into() })
    }
}

#[pymethods]
impl Memory {
    /// A part of `parent`. `extent` has the offsets of its start, its first element and its end.
    #[new]
    fn new(parent: &Self, extent: [usize; 3], readonly: bool, dtype: &str) -> PyResult<Self> {
        let [start, origin, end] = extent;
        if ![parent.start, start, origin, end, parent.end].is_sorted() {
            return Err(raise(invalid("the view reaches outside its array")));
        }
        let (storage, is_readonly) = (Arc::clone(&parent.storage), readonly || parent.is_readonly);
        Ok(Self { storage, start, origin, end, is_readonly, number: number_named(dtype) })
    }

    /// The address of its first element on the GPU. Work that gets it this way is not tracked.
    #[getter]
    fn address(&self) -> u64 {
        self.storage.buffer.address() + self.origin as u64
    }

    /// Whether it is pinned host memory, and not the GPU's own.
    #[getter]
    fn is_host(&self) -> bool {
        self.storage.is_host
    }

    #[getter]
    fn _gpu(&self) -> usize {
        self.storage.gpu.index()
    }

    /// The address and the size of its whole buffer, and whether we allocated that.
    #[getter]
    fn _buffer(&self) -> (u64, usize, bool) {
        (self.storage.buffer.address(), self.storage.buffer.len(), !self.storage.is_imported)
    }

    /// By address, as two imports of one tensor have different buffers.
    #[pyo3(name = "_overlaps")]
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| {
            let base = it.storage.buffer.address();
            base + it.start as u64..base + it.end as u64
        });
        ours.start.max(theirs.start) < ours.end.min(theirs.end)
    }

    fn _shares_buffer(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    fn _read(&self, py: Python<'_>, to: PyBuffer<u8>) -> PyResult<()> {
        if to.readonly() {
            return Err(raise(invalid("the destination is read-only")));
        }
        let (start, len) = (contents(&to)?.as_ptr(), to.len_bytes());
        // SAFETY: the bytes are writable, and belong to an array that the package has just made.
        let to = unsafe { slice::from_raw_parts_mut(start.cast_mut(), len) };
        blocking(py, &[self.need(false)], || self.slice()?.read(to))
    }

    /// Writes `values`, or with a `mask` only those bytes for which that is not 0.
    fn _write(
        &self,
        py: Python<'_>,
        values: PyBuffer<u8>,
        mask: Option<PyBuffer<u8>>,
    ) -> PyResult<()> {
        let (values, mask) = (contents(&values)?, mask.as_ref().map(contents).transpose()?);
        blocking(py, &[self.need(true)], || {
            // SAFETY: the call has the need, and the package passes no view of pinned memory itself.
            let mut to = unsafe { self.slice_mut() }?;
            let Some(mask) = mask else { return to.write(values) };
            let mut merged = to.as_slice().to_vec()?;
            let chosen = merged.iter_mut().zip(values).zip(mask).filter(|(_, mask)| **mask != 0);
            chosen.for_each(|((old, new), _)| *old = *new);
            to.write(&merged)
        })
    }

    /// Waits for the work that writes it, and unless it is read-only also for the work that reads it.
    fn _wait(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, &[self.need(!self.is_readonly)], || {
            let nothing = self.slice()?.slice(..0)?;
            nothing.read(&mut [])?;
            // SAFETY: the call has the need.
            if self.is_readonly { Ok(()) } else { unsafe { nothing.assume_mut() }.write(&[]) }
        })
    }

    /// From now on others may write it unseen, and may still use it when it is dropped.
    fn _note_export(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, &[self.need(true)], || {
            if !self.storage.is_exported.swap(true, Ordering::Relaxed) {
                // SAFETY: the alias is not used. Having had one widens the fences of its launches.
                unsafe { self.storage.buffer.alias(..) }?;
            }
            Ok(())
        })
    }

    fn _allow_access(&self, py: Python<'_>, peer: usize) -> PyResult<()> {
        let peer = runtime::gpu(peer)?;
        blocking(py, &[self.need(true)], || self.storage.buffer.allow_access(peer))
    }
}

#[pyfunction]
fn allocate(py: Python<'_>, gpu: usize, bytes: usize, host: bool, zero: bool) -> PyResult<Memory> {
    let gpu = runtime::gpu(gpu)?;
    let buffer = blocking(py, &[], || match (host, zero) {
        (true, _) => gpu.alloc_host(bytes),
        (false, true) => gpu.zeroed(bytes),
        (false, false) => gpu.alloc(bytes),
    })?;
    Ok(Memory::whole(buffer, gpu, host))
}

/// The bytes of a Python buffer. Another thread may change them, as it may during any NumPy call.
pub(crate) fn contents(buffer: &PyBuffer<u8>) -> PyResult<&[u8]> {
    match buffer.len_bytes() {
        _ if !buffer.is_c_contiguous() => Err(invalid("the bytes are not contiguous")).or_raise(),
        0 => Ok(&[]),
        // SAFETY: the exporter keeps them in place until the buffer is released.
        len => Ok(unsafe { slice::from_raw_parts(buffer.buf_ptr().cast(), len) }),
    }
}
