//! Allocating, mapping and freeing memory.
//!
//! Whoever touches GPU memory holds the page table's read lock, for a short slice of work at a
//! time. Unmapping takes the write lock, so memory never vanishes under a running kernel.

use std::os::fd::RawFd;
use std::sync::atomic::AtomicU64;
use std::sync::{RwLock, RwLockReadGuard};

use super::backing::{self, Backing, DOORBELL_PAGE_BYTES};
use super::{ADDRESS_LIMIT, Allocation, Errno, PageTable, abi};
use crate::Config;
use crate::sync::{Fair, Mutex};

const VRAM: u32 = 1 << 0;
const USER_MEMORY: u32 = 1 << 2;
const DOORBELL: u32 = 1 << 3;
const EXTENDED_COHERENT: u32 = 1 << 24;
const UNCACHED: u32 = 1 << 25;
const COHERENT: u32 = 1 << 26;
const AQL_RING: u32 = 1 << 27;
const EXECUTABLE: u32 = 1 << 30;
const WRITABLE: u32 = 1 << 31;

pub(crate) struct Memory {
    table: Fair<RwLock<PageTable>>,
    /// Made on first use, so that processes that fork before `hsa_init` do not share it.
    backing: Mutex<Option<Backing>>,
    free_vram: Mutex<Vec<u64>>,
    large_bar: bool,
}

impl Memory {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            table: Fair::default(),
            backing: Mutex::default(),
            free_vram: Mutex::new(vec![config.vram_bytes(); config.targets.len()]),
            large_bar: config.large_bar,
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
        self.with_backing(|backing| backing.duplicate())
    }

    /// A GPU's doorbells, and the offset at which the thunk maps them.
    pub(crate) fn doorbells(&self, gpu: usize) -> Result<(&'static [AtomicU64], u64), Errno> {
        let page = self.with_backing(|backing| Ok(backing.doorbells[gpu].as_mut_ptr()))?;
        // SAFETY: the page is aligned, and the attached device never drops.
        let words =
            unsafe { std::slice::from_raw_parts(page.cast(), DOORBELL_PAGE_BYTES as usize / 8) };
        Ok((words, backing::doorbell_offset(gpu)))
    }

    pub(super) fn available(&self, gpu: usize) -> u64 {
        self.free_vram.lock()[gpu]
    }

    pub(super) fn allocate(&self, gpu: usize, request: &mut abi::Allocate) -> Result<(), Errno> {
        let has = |flags: u32| request.flags & flags != 0;
        // Such a ring asks for twice its size, for a second mapping that we never need.
        let size = if has(AQL_RING) { request.size / 2 } else { request.size };
        let size = size.checked_next_multiple_of(4096).filter(|size| *size < ADDRESS_LIMIT);
        let size = size.filter(|&size| size > 0).ok_or(libc::EINVAL)?;
        let mut table = self.table.write();
        if request.address >= ADDRESS_LIMIT || !table.is_vacant(request.address, size) {
            return Err(libc::EINVAL);
        }
        if has(VRAM) && size > self.available(gpu) {
            return Err(libc::ENOMEM);
        }

        let mut allocation = Allocation {
            address: request.address,
            size,
            host: request.offset as usize,
            extent: None,
            vram_of: has(VRAM).then_some(gpu),
            mapped_on: 0,
            writable: has(WRITABLE),
            executable: has(EXECUTABLE),
            coherent: has(COHERENT | UNCACHED | EXTENDED_COHERENT),
            ran_code: false.into(),
            host_visible: !has(VRAM) || self.large_bar,
        };
        if has(DOORBELL) {
            allocation.host = self.doorbells(gpu)?.0.as_ptr() as usize;
            allocation.size = size.min(DOORBELL_PAGE_BYTES);
        } else if !has(USER_MEMORY) {
            let (offset, mapping) = self.with_backing(|backing| backing.take(size))?;
            allocation.host = mapping.as_mut_ptr() as usize;
            allocation.extent = Some((offset, mapping));
            request.offset = offset;
        } else if !is_mapped_in_process(request.offset, size) {
            return Err(libc::EFAULT);
        }
        if let Some(gpu) = allocation.vram_of {
            self.free_vram.lock()[gpu] -= size;
        }
        request.handle = allocation.address;
        table.insert(allocation);
        Ok(())
    }

    pub(super) fn free(&self, handle: u64) -> Result<Allocation, Errno> {
        let allocation = self.table.write().remove(handle).ok_or(libc::EINVAL)?;
        if let Some(gpu) = allocation.vram_of {
            self.free_vram.lock()[gpu] += allocation.size;
        }
        if let (Some((offset, _)), Some(backing)) = (&allocation.extent, &mut *self.backing.lock())
        {
            backing.give_back(*offset, allocation.size);
        }
        Ok(allocation)
    }

    pub(super) fn set_mapped(&self, handle: u64, gpu: usize, mapped: bool) -> Result<(), Errno> {
        let mut table = self.table.write();
        let allocation = table.starting_at(handle).ok_or(libc::EINVAL)?;
        allocation.mapped_on = allocation.mapped_on & !(1 << gpu) | u32::from(mapped) << gpu;
        Ok(())
    }

    fn with_backing<T>(
        &self,
        work: impl FnOnce(&mut Backing) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let gpus = self.free_vram.lock().len();
        match &mut *self.backing.lock() {
            Some(backing) => work(backing),
            none => work(none.insert(Backing::new(gpus)?)),
        }
    }
}

/// The real driver pins the pages, which fails if the process does not have them.
fn is_mapped_in_process(address: u64, size: u64) -> bool {
    // SAFETY: with this advice the call changes no contents; it fails on a hole in the range.
    unsafe { libc::madvise(address as *mut _, size as usize, libc::MADV_NORMAL) == 0 }
}
