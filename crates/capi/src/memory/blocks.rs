//! The allocations that C holds by address.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;

use hsa_dispatch::{Buffer, Error, Gpu, Result, Runtime, Stream};
use parking_lot::RwLock;

use crate::boundary::{invalid, null};

/// Those that have not been freed, by their start.
type Blocks = RwLock<BTreeMap<usize, Arc<Block>>>;

/// Fails in a forked child, where a thread that is gone may hold the lock.
fn blocks() -> Result<&'static Blocks> {
    static BLOCKS: Blocks = RwLock::new(BTreeMap::new());
    Runtime::check_process().map(|()| &BLOCKS)
}

/// An allocation. Prepared launches and graphs that point into it share it.
#[derive(Debug)]
pub(crate) struct Block {
    buffer: ManuallyDrop<Buffer<u8>>,
    is_pooled: bool,
}

impl Block {
    /// Lists `buffer`, and returns its address.
    pub(super) fn add(buffer: Buffer<u8>) -> Result<*mut c_void> {
        Self::list(buffer, false)
    }

    pub(super) fn add_pooled(buffer: Buffer<u8>) -> Result<*mut c_void> {
        Self::list(buffer, true)
    }

    fn list(buffer: Buffer<u8>, is_pooled: bool) -> Result<*mut c_void> {
        let start = buffer.address() as usize;
        let mut blocks = blocks()?.write();
        if let Some((other, block)) = blocks.range(..start + buffer.len().max(1)).next_back()
            && other + block.buffer().len().max(1) > start
        {
            return Err(invalid(format_args!("{start:#x} overlaps the allocation at {other:#x}"))
                .with_fix(
                    "import memory once, and pass it to hsad_free before its owner frees it",
                ));
        }
        blocks.insert(start, Arc::new(Self { buffer: ManuallyDrop::new(buffer), is_pooled }));
        Ok(start as *mut c_void)
    }

    /// Takes the one at `start` off the list, unless that is null. All its uses come before this point
    /// of `stream`, if there is one. A forked child has nothing to release.
    pub(super) fn free(start: *mut c_void, stream: Option<&mut Stream>) -> Result<()> {
        let Some(blocks) = blocks().ok().filter(|_| !start.is_null()) else { return Ok(()) };
        // Dropping it visits every stream, so that comes after the lock.
        let block = blocks.write().remove(&start.addr());
        let block = Arc::into_inner(block.ok_or_else(|| not_a_start(start))?);
        if let Some((mut block, stream)) = block.zip(stream)
            && block.is_pooled
            && stream.track((&mut *block.buffer,)).is_ok()
        {
            drop(block.into_buffer());
        }
        Ok(())
    }

    /// Takes the one at `start` off the list, and returns its memory.
    pub(super) fn take_all(start: *mut c_void) -> Result<Buffer<u8>> {
        drop(Self::of(start, "pointer")?);
        let mut blocks = blocks()?.write();
        let block = blocks.remove(&start.addr()).ok_or_else(|| not_a_start(start))?;
        let block = Arc::try_unwrap(block)
            .map_err(|block| (blocks.insert(start.addr(), block), held()).1)?;
        drop(blocks);
        block.buffer.assume_in_use().map(|()| block.into_buffer())
    }

    /// Makes what follows `at` in its allocation a new one.
    pub(super) fn split(at: *mut c_void) -> Result<()> {
        let start = Self::of(at, "pointer")?.buffer.address() as usize;
        let (mut blocks, offset) = (blocks()?.write(), at.addr() - start);
        let head = blocks.get_mut(&start).and_then(Arc::get_mut).ok_or_else(held)?;
        if !(1..head.buffer.len()).contains(&offset) {
            return Err(invalid(format_args!(
                "{at:p} is at an end of its allocation, not inside it"
            )));
        }
        let tail = Self {
            buffer: ManuallyDrop::new(head.buffer.split_off(offset)?),
            is_pooled: head.is_pooled,
        };
        blocks.insert(at.addr(), Arc::new(tail));
        Ok(())
    }

    /// The one that `address` points into, or just past.
    pub(crate) fn around(address: usize) -> Option<Arc<Self>> {
        let blocks = blocks().ok()?.read();
        let (start, block) = blocks.range(..=address).next_back()?;
        (address - start <= block.buffer().len()).then(|| Arc::clone(block))
    }

    /// Like [`Block::around`], for the parameter `name`.
    pub(crate) fn of(pointer: *const c_void, name: &str) -> Result<Arc<Self>> {
        blocks()?;
        Self::around(pointer.addr()).ok_or_else(|| match pointer.is_null() {
            true => null(name),
            false => invalid(format_args!("`{name}` ({pointer:p}) is in no live allocation"))
                .with_fix("use memory from hsad_alloc, hsad_alloc_host or hsad_import"),
        })
    }

    pub(crate) fn buffer(&self) -> &Buffer<u8> {
        &self.buffer
    }

    /// As [`view`], for a `pointer` into this block. The operation may concern the GPU `only_on` alone.
    ///
    /// # Safety
    /// As for [`view`].
    pub(super) unsafe fn view(
        &self,
        only_on: Option<Gpu>,
        pointer: *const c_void,
        bytes: usize,
        name: &str,
    ) -> Result<Buffer<u8>> {
        let offset = pointer.addr() - self.buffer.address() as usize;
        let left = self.buffer.len() - offset;
        if bytes > left {
            return Err(invalid(format_args!(
                "`{name}` needs {bytes} bytes, but its allocation ends after {left}"
            )));
        }
        // SAFETY: the caller rules out races, and the block's own buffer is never read or written.
        // Freeing the block counts the operation among its uses.
        unsafe {
            match only_on.filter(|gpu| self.is_pooled && gpu.agent() == self.buffer.owner()) {
                // An alias would keep the pool from handing the block out again in stream order.
                Some(gpu) => Ok(Buffer::from_raw(gpu, pointer.cast_mut().cast(), bytes)),
                None => self.buffer.alias(offset..offset + bytes),
            }
        }
    }

    /// Its buffer, whose uses the caller has noted.
    fn into_buffer(mut self) -> Buffer<u8> {
        // SAFETY: `self` is forgotten, so this is the buffer's last use here.
        let buffer = unsafe { ManuallyDrop::take(&mut self.buffer) };
        mem::forget(self);
        buffer
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // Any queued kernel may have its address. If we cannot learn which are queued, it leaks.
        if self.buffer.assume_in_use().is_ok() {
            // SAFETY: this is the buffer's last use.
            unsafe { ManuallyDrop::drop(&mut self.buffer) }
        }
    }
}

/// `bytes` at `pointer`, which lie within one allocation, for one operation on `gpu`.
///
/// # Safety
/// The operation races with no other use of those bytes.
pub(crate) unsafe fn view(
    gpu: Gpu,
    pointer: *const c_void,
    bytes: usize,
    name: &str,
) -> Result<Buffer<u8>> {
    if bytes == 0 {
        // SAFETY: it has no values.
        return Ok(unsafe { Buffer::from_raw(gpu, std::ptr::null_mut(), 0) });
    }
    // SAFETY: the caller rules out races.
    unsafe { Block::of(pointer, name)?.view(Some(gpu), pointer, bytes, name) }
}

fn not_a_start(pointer: *mut c_void) -> Error {
    invalid(format_args!("{pointer:p} is not the start of a live allocation"))
        .with_fix("free each allocation once, by the pointer that it came as")
}

fn held() -> Error {
    invalid("a prepared launch, a graph or another call holds the allocation")
        .with_fix("divide it before you record it")
}

/// Fails if the two share a byte.
pub(crate) fn check_apart(buffers: [&Buffer<u8>; 2], [first, second]: [&str; 2]) -> Result<()> {
    let [a, b] = buffers.map(|buffer| buffer.address()..buffer.address() + buffer.len() as u64);
    if a.start.max(b.start) < a.end.min(b.end) {
        return Err(invalid(format_args!("`{first}` and `{second}` overlap")));
    }
    Ok(())
}
