//! Allocating, mapping and freeing memory.
//!
//! Whoever touches GPU memory holds the page table's read lock, for a short slice of work at a
//! time. Unmapping takes the write lock, so memory never vanishes under a running kernel.

use std::collections::HashMap;
use std::ops::Range;
use std::os::fd::RawFd;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock, RwLock, RwLockReadGuard};

use super::backing::{self, Backing, DOORBELL_PAGE_BYTES};
use super::block::{self, Block, FreeVram, Storage};
use super::sharing::Exports;
use super::{ADDRESS_LIMIT, Allocation, Errno, PageTable, abi};
use crate::Config;
use crate::sync::{Fair, Mutex};

pub(super) const PAGE: u64 = 4096;

pub(crate) struct Memory {
    table: Fair<RwLock<PageTable>>,
    handles: Mutex<Handles>,
    pub(super) exports: Mutex<Exports>,
    /// Made on first use, so that processes that fork before `hsa_init` do not share it.
    backing: Mutex<Option<Arc<Backing>>>,
    free_vram: Vec<FreeVram>,
    large_bars: Vec<bool>,
}

#[derive(Default)]
struct Handles {
    live: HashMap<u64, Handle>,
    last: u64,
}

/// What the thunk or libdrm holds of a block.
#[derive(Clone)]
pub(super) struct Handle {
    pub(super) block: Arc<Block>,
    /// The GPU that it was made on.
    gpu: usize,
    /// The address that came with it. The virtual-memory API gives addresses later.
    address: Option<u64>,
}

impl Memory {
    pub(crate) fn new(config: &Config) -> Self {
        let gpus = 0..config.targets.len();
        Self {
            table: Fair::default(),
            handles: Mutex::default(),
            exports: Mutex::default(),
            backing: Mutex::default(),
            free_vram: gpus.clone().map(|_| FreeVram::new(config.vram_bytes())).collect(),
            large_bars: gpus.map(|gpu| config.has_large_bar(gpu)).collect(),
        }
    }

    pub(crate) fn table(&self) -> RwLockReadGuard<'_, PageTable> {
        self.table.read()
    }

    /// Waits for every slice of work that has begun.
    pub(crate) fn quiesce(&self) {
        drop(self.table.write());
    }

    /// A descriptor that stands for a device node.
    pub(crate) fn open(&self) -> Result<RawFd, Errno> {
        self.backing()?.duplicate()
    }

    /// A GPU's doorbells, and the offset at which the thunk maps them.
    pub(crate) fn doorbells(&self, gpu: usize) -> Result<(&'static [AtomicU64], u64), Errno> {
        let page = self.backing()?.doorbells[gpu].as_mut_ptr();
        // SAFETY: the page is aligned, and the attached device never drops.
        let words =
            unsafe { std::slice::from_raw_parts(page.cast(), DOORBELL_PAGE_BYTES as usize / 8) };
        Ok((words, backing::doorbell_offset(gpu)))
    }

    pub(super) fn gpus(&self) -> usize {
        self.free_vram.len()
    }

    pub(super) fn available(&self, gpu: usize) -> u64 {
        self.collect_exports();
        self.free_vram[gpu].bytes()
    }

    pub(super) fn allocate(&self, gpu: usize, request: &mut abi::Allocate) -> Result<(), Errno> {
        let flags = request.flags;
        let has = |flag: u32| flags & flag != 0;
        // Such a ring asks for twice its size, for a second mapping that we never need.
        let size = if has(block::AQL_RING) { request.size / 2 } else { request.size };
        let size = size.checked_next_multiple_of(PAGE).filter(|size| *size < ADDRESS_LIMIT);
        let mut size = size.filter(|&size| size > 0).ok_or(libc::EINVAL)?;

        let storage = if has(block::DOORBELL) {
            size = size.min(DOORBELL_PAGE_BYTES);
            Storage::Borrowed(self.doorbells(gpu)?.0.as_ptr() as usize)
        } else if !has(block::USER_MEMORY) {
            self.collect_exports();
            let _charge = has(block::VRAM).then(|| self.free_vram[gpu].charge(size)).transpose()?;
            let extent = self.backing()?.take(size)?;
            request.offset = extent.offset;
            Storage::Own { extent, _charge }
        } else if is_mapped_in_process(request.offset, size) {
            Storage::Borrowed(request.offset as usize)
        } else {
            return Err(libc::EFAULT);
        };
        let block = Arc::new(Block { size, flags, gpu, storage, label: OnceLock::new() });
        request.handle = self.add_handle(block, gpu, request.address)?;
        Ok(())
    }

    /// Makes a handle. Unless `address` is 0, the block lies there, mapped on no GPU yet.
    pub(super) fn add_handle(
        &self,
        block: Arc<Block>,
        gpu: usize,
        address: u64,
    ) -> Result<u64, Errno> {
        let address = Some(address).filter(|&address| address != 0);
        if let Some(address) = address {
            self.table.write().insert(self.place(&block, 0..block.size, address))?;
        }
        let mut handles = self.handles.lock();
        handles.last += 1;
        let number = handles.last;
        handles.live.insert(number, Handle { block, gpu, address });
        Ok(number)
    }

    pub(super) fn handle(&self, number: u64) -> Result<Handle, Errno> {
        self.handles.lock().live.get(&number).cloned().ok_or(libc::EINVAL)
    }

    /// Closes a handle, and returns what lay at the address that came with it.
    pub(crate) fn free(&self, number: u64) -> Result<Option<Allocation>, Errno> {
        let Handle { block, address, .. } =
            self.handles.lock().live.remove(&number).ok_or(libc::EINVAL)?;
        let Some(address) = address else { return Ok(None) };
        let mut table = self.table.write();
        Ok(if table.of_block(&block, address).is_some() { table.remove(address) } else { None })
    }

    pub(super) fn set_mapped(&self, number: u64, gpu: usize, mapped: bool) -> Result<(), Errno> {
        let Handle { block, address, .. } = self.handle(number)?;
        let mut table = self.table.write();
        let allocation = address.and_then(|at| table.of_block(&block, at)).ok_or(libc::EINVAL)?;
        allocation.mapped_on = allocation.mapped_on & !(1 << gpu) | u32::from(mapped) << gpu;
        Ok(())
    }

    /// The GPU and the address of the flush register, if that is what the handle holds.
    pub(super) fn flush_register(&self, number: u64) -> Option<(usize, u64)> {
        let handle = self.handle(number).ok().filter(|h| h.block.has(block::FLUSH_REGISTER))?;
        Some((handle.gpu, handle.address?))
    }

    /// Maps a part of a block for the handle's GPU, as libdrm does: with every permission.
    pub(crate) fn map_at(&self, number: u64, part: Range<u64>, address: u64) -> Result<(), Errno> {
        let Handle { block, gpu, .. } = self.handle(number)?;
        let aligned = (part.start | address).is_multiple_of(PAGE);
        if !aligned || part.is_empty() || part.end > block.size {
            return Err(libc::EINVAL);
        }
        let mut new = self.place(&block, part.start..part.end.next_multiple_of(PAGE), address);
        (new.mapped_on, new.writable, new.executable) = (1 << gpu, true, true);
        let mut table = self.table.write();
        // ROCr 6.3 reserves a range by allocating it. The real driver minds only what is mapped.
        let reserved =
            table.holding(address).filter(|old| old.mapped_on == 0).map(|old| old.address);
        if let Some(reserved) = reserved {
            table.remove(reserved);
        }
        match table.of_block(&block, address) {
            // Another GPU has the same memory there.
            Some(old) if (old.host, old.size) == (new.host, new.size) => old.mapped_on |= 1 << gpu,
            _ => table.insert(new)?,
        }
        Ok(())
    }

    /// Undoes `map_at`. Returns the allocation once no GPU has it.
    pub(crate) fn unmap_at(&self, number: u64, address: u64) -> Result<Option<Allocation>, Errno> {
        let Handle { block, gpu, .. } = self.handle(number)?;
        let mut table = self.table.write();
        let allocation = table.of_block(&block, address).ok_or(libc::ENOENT)?;
        allocation.mapped_on &= !(1 << gpu);
        Ok(if allocation.mapped_on == 0 { table.remove(address) } else { None })
    }

    pub(super) fn is_host_visible(&self, block: &Block) -> bool {
        !block.has(block::VRAM) || self.large_bars[block.gpu]
    }

    fn place(&self, block: &Arc<Block>, part: Range<u64>, address: u64) -> Allocation {
        Allocation {
            address,
            size: part.end - part.start,
            host: block.host() + part.start as usize,
            block: block.clone(),
            vram_of: block.has(block::VRAM).then_some(block.gpu),
            mapped_on: 0,
            writable: block.has(block::WRITABLE),
            executable: block.has(block::EXECUTABLE),
            coherent: block.has(block::COHERENT | block::UNCACHED | block::EXTENDED_COHERENT),
            ran_code: false.into(),
            host_visible: self.is_host_visible(block),
        }
    }

    pub(super) fn backing(&self) -> Result<Arc<Backing>, Errno> {
        match &mut *self.backing.lock() {
            Some(backing) => Ok(backing.clone()),
            none => Ok(none.insert(Backing::new(self.gpus())?).clone()),
        }
    }
}

/// The real driver pins the pages, which fails if the process does not have them.
fn is_mapped_in_process(address: u64, size: u64) -> bool {
    // SAFETY: with this advice the call changes no contents; it fails on a hole in the range.
    unsafe { libc::madvise(address as *mut _, size as usize, libc::MADV_NORMAL) == 0 }
}
