//! Keeps the runtime from running out of a GPU's memory where it would not survive that.
//!
//! When the driver refuses an allocation, ROCr 6 and 7 ask each queue of the GPU to give back its
//! scratch memory. Their list includes the destroyed ones, so that may crash or never end.

use std::collections::HashMap;
use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};

use hsa_sys::HSA_AMD_AGENT_INFO_MEMORY_AVAIL;
use parking_lot::Mutex;

use super::Gpu;
use super::agent::agent_attribute;
use crate::error::{Result, error};

/// The runtime asks the driver for whole chunks of this size, and cuts smaller allocations from one.
const CHUNK_BYTES: u64 = 2 << 20;
/// For the chunks that the runtime takes and caches for its own allocations.
const SPARE_CHUNKS: u64 = 4;

#[derive(Default)]
pub(super) struct Shortage {
    // ORDERING: Relaxed throughout, as nothing is read on the strength of it.
    is_dangerous: AtomicBool,
    /// Keeps two threads from counting on the same free memory.
    turn: Mutex<()>,
    chunks: Mutex<Chunks>,
}

// No code of the program runs under its locks. Without this, a `Gpu` could not cross `catch_unwind`.
impl RefUnwindSafe for Shortage {}

/// Follows the runtime's cache of empty chunks. It reports those as free memory, but gives them back
/// to the driver only after a refusal.
#[derive(Default)]
struct Chunks {
    /// How many of our allocations each chunk holds.
    in_use: HashMap<u64, u32>,
    cached: u64,
}

impl Gpu {
    /// Comes before each `hsa_queue_destroy`.
    pub(crate) fn note_destroyed_queue(self) {
        self.state.shortage.is_dangerous.store(true, Ordering::Relaxed);
    }

    pub(crate) fn note_allocated(self, address: u64, bytes: u64) {
        if bytes <= CHUNK_BYTES {
            let Chunks { in_use, cached } = &mut *self.state.shortage.chunks.lock();
            let count = in_use.entry(address / CHUNK_BYTES).or_default();
            *cached = cached.saturating_sub((*count == 0 && bytes < CHUNK_BYTES).into());
            *count += 1;
        }
    }

    pub(crate) fn note_freed(self, address: u64, bytes: u64) {
        let Chunks { in_use, cached } = &mut *self.state.shortage.chunks.lock();
        let chunk = address / CHUNK_BYTES;
        let Some(count) = in_use.get_mut(&chunk).filter(|_| bytes <= CHUNK_BYTES) else { return };
        *count -= 1;
        if *count == 0 {
            in_use.remove(&chunk);
            // The runtime caches up to two chunks for each that is in use.
            *cached = (*cached + 1).min(2 * in_use.len() as u64);
        }
    }

    /// Calls `allocate`, which takes `bytes` of its memory, unless that might fail dangerously.
    pub(crate) fn with_free_memory<T>(
        self,
        bytes: u64,
        allocate: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Shortage { is_dangerous, turn, chunks } = &self.state.shortage;
        if !is_dangerous.load(Ordering::Relaxed) {
            return allocate();
        }
        let _turn = turn.lock();
        // SAFETY: the attribute is a `uint64_t`.
        let free: Result<u64> = unsafe {
            agent_attribute(self.api(), self.agent().as_raw(), HSA_AMD_AGENT_INFO_MEMORY_AVAIL)
        };
        // An old driver does not say.
        let Ok(free) = free else { return allocate() };
        // Only a small allocation comes from the cache.
        let cached = if bytes < CHUNK_BYTES { 0 } else { chunks.lock().cached };
        let usable = (free / CHUNK_BYTES).saturating_sub(cached + SPARE_CHUNKS) * CHUNK_BYTES;
        if bytes > usable {
            return Err(error!(OutOfResources, "{self} has {usable} bytes left")
                .with_fix("drop other buffers, or ask for less"));
        }
        allocate()
    }
}
