//! The allocations that C holds by address.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use hsa_dispatch::{Buffer, Gpu, Result, Runtime};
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
pub(crate) struct Block(ManuallyDrop<Buffer<u8>>);

impl Block {
    /// Lists `buffer`, and returns its address.
    pub(super) fn add(buffer: Buffer<u8>) -> Result<*mut c_void> {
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
        blocks.insert(start, Arc::new(Self(ManuallyDrop::new(buffer))));
        Ok(start as *mut c_void)
    }

    /// Takes the one at `start` off the list. A forked child has nothing to release.
    pub(super) fn free(start: *mut c_void) -> Result<()> {
        let Ok(blocks) = blocks() else { return Ok(()) };
        // Dropping it visits every stream, so that comes after the lock.
        let block = blocks.write().remove(&start.addr());
        block.map(drop).ok_or_else(|| {
            invalid(format_args!("{start:p} is not the start of a live allocation"))
                .with_fix("free each allocation once, by the pointer that it came as")
        })
    }

    /// The one that `address` points into, or just past.
    pub(crate) fn around(address: usize) -> Option<Arc<Self>> {
        let blocks = blocks().ok()?.read();
        let (start, block) = blocks.range(..=address).next_back()?;
        (address - start <= block.buffer().len()).then(|| Arc::clone(block))
    }

    /// Like [`Block::around`], for the parameter `name`.
    pub(super) fn of(pointer: *const c_void, name: &str) -> Result<Arc<Self>> {
        blocks()?;
        Self::around(pointer.addr()).ok_or_else(|| match pointer.is_null() {
            true => null(name),
            false => invalid(format_args!("`{name}` ({pointer:p}) is in no live allocation"))
                .with_fix("use memory from hsad_alloc, hsad_alloc_host or hsad_import"),
        })
    }

    pub(super) fn buffer(&self) -> &Buffer<u8> {
        &self.0
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // Any queued kernel may have its address. If we cannot learn which are queued, it leaks.
        if self.0.assume_in_use().is_ok() {
            // SAFETY: this is the buffer's last use.
            unsafe { ManuallyDrop::drop(&mut self.0) }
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
    let block = Block::of(pointer, name)?;
    let offset = pointer.addr() - block.buffer().address() as usize;
    let left = block.buffer().len() - offset;
    if bytes > left {
        return Err(invalid(format_args!(
            "`{name}` needs {bytes} bytes, but its allocation ends after {left}"
        )));
    }
    // SAFETY: the caller rules out races, and the block's own buffer is never read or written.
    unsafe { block.buffer().alias(offset..offset + bytes) }
}

/// Fails if the two share a byte.
pub(crate) fn check_apart(buffers: [&Buffer<u8>; 2], [first, second]: [&str; 2]) -> Result<()> {
    let [a, b] = buffers.map(|buffer| buffer.address()..buffer.address() + buffer.len() as u64);
    if a.start.max(b.start) < a.end.min(b.end) {
        return Err(invalid(format_args!("`{first}` and `{second}` overlap")));
    }
    Ok(())
}
