//! A block of memory, apart from its addresses. It lives while a handle or a mapping needs it.

use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use memmap2::MmapRaw;

use super::Errno;
use super::backing::Extent;

// The flags of an allocation.
pub(super) const VRAM: u32 = 1 << 0;
pub(super) const GTT: u32 = 1 << 1;
pub(super) const USER_MEMORY: u32 = 1 << 2;
pub(super) const DOORBELL: u32 = 1 << 3;
pub(super) const FLUSH_REGISTER: u32 = 1 << 4;
pub(super) const EXTENDED_COHERENT: u32 = 1 << 24;
pub(super) const UNCACHED: u32 = 1 << 25;
pub(super) const COHERENT: u32 = 1 << 26;
pub(super) const AQL_RING: u32 = 1 << 27;
pub(super) const PUBLIC: u32 = 1 << 29;
pub(super) const EXECUTABLE: u32 = 1 << 30;
pub(super) const WRITABLE: u32 = 1 << 31;

pub(super) struct Block {
    pub(super) size: u64,
    pub(super) flags: u32,
    /// The GPU that it was allocated through.
    pub(super) gpu: usize,
    pub(super) storage: Storage,
    /// Where its label lies in its file, once it has been shared.
    pub(super) label: OnceLock<u64>,
}

pub(super) enum Storage {
    /// Memory that the process has at this address anyway: its own, or the doorbells.
    Borrowed(usize),
    Own {
        extent: Extent,
        _charge: Option<Charge>,
    },
    /// A part of another process's file.
    Foreign {
        file: File,
        offset: u64,
        mapping: MmapRaw,
    },
}

impl Block {
    pub(super) fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// Where the device finds it in this process.
    pub(super) fn host(&self) -> usize {
        match &self.storage {
            Storage::Borrowed(address) => *address,
            Storage::Own { extent, .. } => extent.mapping.as_mut_ptr() as usize,
            Storage::Foreign { mapping, .. } => mapping.as_mut_ptr() as usize,
        }
    }
}

/// The free bytes of one GPU's memory. Relaxed: the count guards no other data.
#[derive(Clone)]
pub(super) struct FreeVram(Arc<AtomicU64>);

/// Bytes of a GPU's memory, which are free again when this drops.
pub(super) struct Charge(FreeVram, u64);

impl FreeVram {
    pub(super) fn new(bytes: u64) -> Self {
        Self(Arc::new(bytes.into()))
    }

    pub(super) fn bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub(super) fn charge(&self, bytes: u64) -> Result<Charge, Errno> {
        let charged = self.0.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes));
        charged.map(|_| Charge(self.clone(), bytes)).map_err(|_| libc::ENOMEM)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.0.fetch_add(self.1, Relaxed);
    }
}
