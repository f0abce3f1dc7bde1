//! Keeps the runtime from running out of a GPU's memory where it would not survive that.
//!
//! When the driver refuses an allocation, ROCr 6 and 7 ask each queue of the GPU to give back its
//! scratch memory. Their list includes the destroyed ones, so that may crash or never end.

use std::sync::atomic::{AtomicBool, Ordering};

use hsa_sys::HSA_AMD_AGENT_INFO_MEMORY_AVAIL;
use parking_lot::Mutex;

use super::Gpu;
use super::agent::agent_attribute;
use crate::error::{Result, error};

/// The runtime asks the driver for whole blocks of this size.
const BLOCK_BYTES: u64 = 2 << 20;
/// It reports the blocks that it caches as free, but returns them only after a refusal. It caches up
/// to two for each block of small allocations, so this covers most programs.
const SPARE_BLOCKS: u64 = 4;

#[derive(Default)]
pub(super) struct Shortage {
    // ORDERING: Relaxed throughout, as nothing is read on the strength of it.
    is_dangerous: AtomicBool,
    /// Keeps two threads from counting on the same free memory.
    turn: Mutex<()>,
}

impl Gpu {
    /// Comes before each `hsa_queue_destroy`.
    pub(crate) fn note_destroyed_queue(self) {
        self.state.shortage.is_dangerous.store(true, Ordering::Relaxed);
    }

    /// Calls `allocate`, which takes `bytes` of its memory, unless that would fail dangerously.
    pub(crate) fn with_free_memory<T>(
        self,
        bytes: u64,
        allocate: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Shortage { is_dangerous, turn } = &self.state.shortage;
        if !is_dangerous.load(Ordering::Relaxed) {
            return allocate();
        }
        let _turn = turn.lock();
        // SAFETY: the attribute is a `uint64_t`.
        let free: Result<u64> = unsafe {
            agent_attribute(self.api(), self.agent().as_raw(), HSA_AMD_AGENT_INFO_MEMORY_AVAIL)
        };
        match free {
            Ok(free) if free / BLOCK_BYTES < bytes.div_ceil(BLOCK_BYTES) + SPARE_BLOCKS => {
                Err(error!(
                    OutOfResources,
                    "{self} has {free} bytes free, some of which the runtime needs"
                )
                .with_fix("drop other buffers, or ask for less"))
            }
            // An old driver does not say.
            _ => allocate(),
        }
    }
}
