//! Translates GPU addresses. Memory that the driver has not mapped does not exist for the GPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::block::Block;
use super::{ADDRESS_LIMIT, Errno};

/// A block of memory at an address. The runtime may carve many buffers from it.
pub(crate) struct Allocation {
    pub(crate) address: u64,
    pub(crate) size: u64,
    /// Where the device finds it in this process. That may be neither `address` nor CPU-visible.
    pub(crate) host: usize,
    /// What `host` points into.
    pub(super) block: Arc<Block>,
    pub(crate) vram_of: Option<usize>,
    /// One bit for each GPU.
    pub(super) mapped_on: u32,
    pub(crate) writable: bool,
    pub(crate) executable: bool,
    /// Fine-grained: the GPU's L2 cache keeps no private copy.
    pub(crate) coherent: bool,
    pub(crate) host_visible: bool,
    /// A kernel in it was launched. Relaxed: the page table's lock orders it before a free.
    pub(crate) ran_code: AtomicBool,
}

impl Allocation {
    pub(crate) fn range(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    /// Whether it may have other addresses too, in this process or another.
    pub(crate) fn is_shared(&self) -> bool {
        self.block.label.get().is_some()
    }

    pub(crate) fn host_pointer(&self, address: u64) -> *mut u8 {
        (self.host + (address - self.address) as usize) as *mut u8
    }
}

/// An access that the page table refuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct MemoryFault {
    pub(crate) address: u64,
    /// The page is there, but does not allow this access.
    pub(crate) mapped: bool,
    /// The access was an instruction fetch.
    pub(crate) fetch: bool,
}

impl MemoryFault {
    pub(crate) fn unmapped(address: u64) -> Self {
        Self { address, mapped: false, fetch: false }
    }
}

/// All allocations, by GPU address. The GPUs share one address space.
#[derive(Default)]
pub(crate) struct PageTable(BTreeMap<u64, Allocation>);

impl PageTable {
    pub(super) fn insert(&mut self, allocation: Allocation) -> Result<(), Errno> {
        if allocation.address >= ADDRESS_LIMIT
            || !self.is_vacant(allocation.address, allocation.size)
        {
            return Err(libc::EINVAL);
        }
        self.0.insert(allocation.address, allocation);
        Ok(())
    }

    pub(super) fn remove(&mut self, address: u64) -> Option<Allocation> {
        self.0.remove(&address)
    }

    /// The allocation that starts at `address`, if it is one of `block`.
    pub(super) fn of_block(&mut self, block: &Arc<Block>, address: u64) -> Option<&mut Allocation> {
        self.0.get_mut(&address).filter(|allocation| Arc::ptr_eq(&allocation.block, block))
    }

    fn is_vacant(&self, address: u64, size: u64) -> bool {
        self.0.range(..address + size).next_back().is_none_or(|(_, a)| a.range().end <= address)
    }

    pub(crate) fn holding(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.0.range(..=address).next_back()?;
        allocation.range().contains(&address).then_some(allocation)
    }

    pub(crate) fn view(&self, gpu: usize) -> View<'_> {
        View { table: self, gpu }
    }
}

/// Memory as one GPU sees it.
#[derive(Clone, Copy)]
pub(crate) struct View<'table> {
    table: &'table PageTable,
    pub(crate) gpu: usize,
}

impl<'table> View<'table> {
    pub(crate) fn find(self, address: u64) -> Result<&'table Allocation, MemoryFault> {
        let mapped = self.table.holding(address).filter(|a| a.mapped_on >> self.gpu & 1 != 0);
        mapped.ok_or(MemoryFault::unmapped(address))
    }

    /// The host address of `address`, and how many of `length` bytes follow it there.
    fn span(self, address: u64, length: u64, write: bool) -> Result<(*mut u8, u64), MemoryFault> {
        let allocation = self.find(address)?;
        if write && !allocation.writable {
            return Err(MemoryFault { address, mapped: true, fetch: false });
        }
        Ok((allocation.host_pointer(address), length.min(allocation.range().end - address)))
    }

    /// A structure of the runtime's, such as a signal, as `N` words that both sides may change.
    pub(crate) fn words<const N: usize>(
        self,
        address: u64,
    ) -> Result<&'table [AtomicU64; N], MemoryFault> {
        // SAFETY: `shared` checked size and alignment, and atomics have no invalid values.
        self.shared(address).map(|words| unsafe { &*words })
    }

    pub(crate) fn dword(self, address: u64) -> Result<&'table AtomicU32, MemoryFault> {
        // SAFETY: as in `words`.
        self.shared(address).map(|dword| unsafe { &*dword })
    }

    /// A pointer that is valid for a `T` for as long as the table is borrowed.
    fn shared<T>(self, address: u64) -> Result<*const T, MemoryFault> {
        let (host, length) = self.span(address, size_of::<T>() as u64, true)?;
        if length < size_of::<T>() as u64 {
            return Err(MemoryFault::unmapped(address + length));
        }
        let pointer = host.cast::<T>().cast_const();
        pointer.is_aligned().then_some(pointer).ok_or(MemoryFault::unmapped(address))
    }

    pub(crate) fn read(self, mut address: u64, mut into: &mut [u8]) -> Result<(), MemoryFault> {
        while !into.is_empty() {
            let (host, length) = self.span(address, into.len() as u64, false)?;
            // SAFETY: the span is mapped, and no longer than `into`.
            unsafe { ptr::copy_nonoverlapping(host, into.as_mut_ptr(), length as usize) };
            (address, into) = (address + length, &mut into[length as usize..]);
        }
        Ok(())
    }

    pub(crate) fn write(self, mut address: u64, mut from: &[u8]) -> Result<(), MemoryFault> {
        while !from.is_empty() {
            let (host, length) = self.span(address, from.len() as u64, true)?;
            // SAFETY: the span is mapped for writing, and no longer than `from`.
            unsafe { ptr::copy_nonoverlapping(from.as_ptr(), host, length as usize) };
            (address, from) = (address + length, &from[length as usize..]);
        }
        Ok(())
    }

    pub(crate) fn copy(self, to: u64, from: u64, length: u64) -> Result<(), MemoryFault> {
        let mut done = 0;
        while done < length {
            let (source, readable) = self.span(from + done, length - done, false)?;
            let (target, step) = self.span(to + done, readable, true)?;
            // SAFETY: both spans are mapped for `step` bytes. They may overlap.
            unsafe { ptr::copy(source, target, step as usize) };
            done += step;
        }
        Ok(())
    }
}
