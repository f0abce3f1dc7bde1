//! Copies that the calling thread waits for.
//!
//! They go through pinned staging memory and our own wait. The runtime's blocking copy would never
//! return after a fault on the GPU.

use std::ffi::c_void;
use std::{ptr, slice};

use parking_lot::Mutex;

use super::Span;
use crate::error::{Result, call};
use crate::memory::Allocation;
use crate::runtime::{Agent, Gpu, health};
use crate::signal::{Condition, Signal, Wait};

const SMALLEST_STAGE: usize = 64 << 10;
const LARGEST_STAGE: usize = 4 << 20;

/// One copy by the runtime. Each end is an address and the agent whose memory it is.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) to: (u64, Agent),
    pub(crate) from: (u64, Agent),
    pub(crate) bytes: usize,
}

impl Transfer {
    /// Starts it. At its end it decrements `done`.
    ///
    /// # Safety
    /// Each agent can reach both ranges. They and the signal stay valid until the end.
    #[doc(alias = "hsa_amd_memory_async_copy")]
    pub(crate) unsafe fn start(self, done: &Signal) -> Result<()> {
        let Self { to: (to, to_agent), from: (from, from_agent), bytes } = self;
        let (api, done, none) = (to_agent.runtime().api(), done.as_raw(), ptr::null());
        let (to_agent, from_agent) = (to_agent.as_raw(), from_agent.as_raw());
        let (to, from) = (to as *mut c_void, from as *const c_void);
        // SAFETY: the caller vouches for the memory and the signal.
        unsafe {
            call!(
                api,
                hsa_amd_memory_async_copy(to, to_agent, from, from_agent, bytes, 0, none, done)
            )
        }
    }
}

/// A fill as copies, since the runtime has no asynchronous one: a seed of the pattern from the host,
/// which is then doubled in place.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FillPlan {
    pub(crate) seed_bytes: usize,
    bytes: usize,
}

impl FillPlan {
    pub(crate) fn new(bytes: usize, pattern_bytes: usize) -> Self {
        const SEED: usize = 256 << 10;
        Self { seed_bytes: bytes.min(SEED.next_multiple_of(pattern_bytes.max(1))), bytes }
    }

    /// Each copy from the start of the range, as its destination's offset and its length.
    pub(crate) fn doublings(self) -> impl Iterator<Item = (usize, usize)> {
        let offsets = std::iter::successors(Some(self.seed_bytes), |filled| filled.checked_mul(2));
        offsets.take_while(move |&at| at < self.bytes).map(move |at| (at, at.min(self.bytes - at)))
    }
}

/// Pinned memory and a signal, kept from one copy for the next.
struct Stage {
    block: Allocation,
    bytes: usize,
    gpu: Gpu,
    done: Signal,
}

static SPARE_STAGE: Mutex<Option<Stage>> = Mutex::new(None);

impl Stage {
    /// Lends a stage for copies to or from `span`.
    fn with(gpu: Gpu, span: Span<'_>, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let bytes = span.bytes.clamp(SMALLEST_STAGE, LARGEST_STAGE).next_power_of_two();
        let spare =
            SPARE_STAGE.lock().take().filter(|stage| stage.gpu == gpu && stage.bytes >= bytes);
        let mut stage = match spare {
            Some(stage) => stage,
            None => {
                let block = Allocation::from_pool(gpu.host_pool()?, bytes)?;
                Self { block, bytes, gpu, done: gpu.runtime().signal(0)? }
            }
        };
        let result = work(&mut stage);
        let _replaced = SPARE_STAGE.lock().replace(stage);
        result
    }

    fn end(&self) -> (u64, Agent) {
        (self.block.location.address, self.block.location.owner)
    }

    fn contents(&mut self, bytes: usize) -> &mut [u8] {
        let start = ptr::with_exposed_provenance_mut(self.block.location.address as usize);
        // SAFETY: the block is host memory of `self.bytes`, and no copy is under way.
        unsafe { slice::from_raw_parts_mut(start, bytes.min(self.bytes)) }
    }

    /// # Safety
    /// Both ends have `bytes` that the GPU can reach and that nothing else uses.
    unsafe fn copy(&self, to: (u64, Agent), from: (u64, Agent), bytes: usize) -> Result<()> {
        self.done.arm();
        // SAFETY: the wait ends early only at a fault, after which nothing is freed or reused.
        unsafe { Transfer { to, from, bytes }.start(&self.done) }?;
        self.done
            .wait_while(Condition::Less(1), &mut Wait::default().start(), health::check)
            .map(drop)
    }
}

/// Each caller has waited for the launches that conflict, and passes slices of the span's length.
impl Span<'_> {
    pub(crate) fn copy_to_host(self, to: &mut [u8]) -> Result<()> {
        let Some(gpu) = self.device() else {
            // SAFETY: the span is host memory that no one writes.
            to.copy_from_slice(unsafe { slice::from_raw_parts(self.start_on_host(), self.bytes) });
            return Ok(());
        };
        Stage::with(gpu, self, |stage| {
            for (chunk, offset) in to.chunks_mut(LARGEST_STAGE).zip((0..).step_by(LARGEST_STAGE)) {
                // SAFETY: the chunk is within both the span and the stage.
                unsafe { stage.copy(stage.end(), self.end_at(offset), chunk.len()) }?;
                chunk.copy_from_slice(stage.contents(chunk.len()));
            }
            Ok(())
        })
    }

    pub(crate) fn copy_from_host(self, from: &[u8]) -> Result<()> {
        let Some(gpu) = self.device() else {
            // SAFETY: the span is host memory that no one else uses.
            unsafe { slice::from_raw_parts_mut(self.start_on_host(), self.bytes) }
                .copy_from_slice(from);
            return Ok(());
        };
        Stage::with(gpu, self, |stage| {
            for (chunk, offset) in from.chunks(LARGEST_STAGE).zip((0..).step_by(LARGEST_STAGE)) {
                stage.contents(chunk.len()).copy_from_slice(chunk);
                // SAFETY: the chunk is within both the span and the stage.
                unsafe { stage.copy(self.end_at(offset), stage.end(), chunk.len()) }?;
            }
            Ok(())
        })
    }

    /// The span is a whole number of patterns.
    pub(crate) fn fill(self, pattern: &[u8]) -> Result<()> {
        if self.bytes == 0 {
            return Ok(());
        }
        let plan = FillPlan::new(self.bytes, pattern.len());
        self.narrow(0, plan.seed_bytes)
            .copy_from_host(&pattern.repeat(plan.seed_bytes / pattern.len()))?;
        let Some(gpu) = self.device() else {
            // SAFETY: the span is host memory that no one else uses.
            let contents = unsafe { slice::from_raw_parts_mut(self.start_on_host(), self.bytes) };
            plan.doublings().for_each(|(offset, bytes)| contents.copy_within(..bytes, offset));
            return Ok(());
        };
        Stage::with(gpu, self.narrow(0, 0), |stage| {
            // SAFETY: each doubling is within the span, and its two ranges do not overlap.
            plan.doublings().try_for_each(|(offset, bytes)| unsafe {
                stage.copy(self.end_at(offset), self.end_at(0), bytes)
            })
        })
    }

    /// The GPU that has to do the copying, unless the host can.
    fn device(self) -> Option<Gpu> {
        Gpu::from_agent(self.owner())
    }

    fn start_on_host(self) -> *mut u8 {
        self.host_address().map_or(ptr::dangling_mut(), ptr::with_exposed_provenance_mut)
    }

    fn end_at(self, offset: usize) -> (u64, Agent) {
        (self.address() + offset as u64, self.owner())
    }
}
