//! Kernarg memory that stays resident. Blocks share chunks, since pinning memory is slow.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{ptr, slice};

use parking_lot::Mutex;

use crate::buffer::patiently;
use crate::error::Result;
use crate::lifetime::{Access, Resource, Stamp, Stamps, Use};
use crate::memory::{KernargLayout, KernargMemory, KernargPlace};
use crate::progress;
use crate::runtime::Gpu;

const CHUNK_BYTES: u64 = 64 << 10;

/// For each GPU and place, what is left of the chunk that new blocks are cut from.
static OPEN_CHUNKS: Mutex<Vec<(Gpu, KernargPlace, Block)>> = Mutex::new(Vec::new());

/// Room for one kernarg segment. Its chunk is freed after the last block and the last launch.
#[derive(Clone)]
pub(super) struct Block {
    memory: Arc<KernargMemory>,
    resource: Arc<Resource>,
    pub(super) address: u64,
    pub(super) bytes: u64,
}

impl Block {
    pub(super) fn new(gpu: Gpu, place: KernargPlace, segment: KernargLayout) -> Result<Self> {
        let is_ours = |chunk: &(Gpu, KernargPlace, Self)| (chunk.0, chunk.1) == (gpu, place);
        if let Some(block) = OPEN_CHUNKS
            .lock()
            .iter_mut()
            .find(|chunk| is_ours(chunk))
            .and_then(|chunk| chunk.2.cut(segment))
        {
            return Ok(block);
        }
        // Without the lock, as an allocation may wait for the GPU.
        let bytes = CHUNK_BYTES.max(segment.bytes + segment.align_mask);
        let memory =
            Arc::new(patiently(None, || false, || KernargMemory::new(gpu, place, bytes as usize))?);
        let resource = Resource::new(Arc::clone(&memory), Some(gpu));
        let mut rest = Self { address: memory.address(), bytes, memory, resource };
        let block = rest.cut_unchecked(segment);
        let mut chunks = OPEN_CHUNKS.lock();
        chunks.retain(|chunk| !is_ours(chunk));
        chunks.push((gpu, place, rest));
        Ok(block)
    }

    fn cut(&mut self, segment: KernargLayout) -> Option<Self> {
        (segment.align_up(self.address) + segment.bytes <= self.address + self.bytes)
            .then(|| self.cut_unchecked(segment))
    }

    fn cut_unchecked(&mut self, segment: KernargLayout) -> Self {
        let block =
            Self { address: segment.align_up(self.address), bytes: segment.bytes, ..self.clone() };
        let end = block.address + block.bytes;
        (self.address, self.bytes) = (end, self.address + self.bytes - end);
        block
    }

    pub(super) fn used(&self) -> Use<'_> {
        Use { resource: &self.resource, access: Access::Read }
    }

    /// Fills it with `kernargs`, which are no longer than it, ready for a later doorbell.
    ///
    /// # Safety
    /// Nothing else uses the block.
    #[inline]
    pub(super) unsafe fn write(&self, kernargs: &[u8]) {
        let start = ptr::with_exposed_provenance_mut::<u8>(self.address as usize);
        // SAFETY: the block is mapped for the host, and the caller has it alone.
        let contents = unsafe { slice::from_raw_parts_mut(start, self.bytes as usize) };
        contents[..kernargs.len()].copy_from_slice(kernargs);
        self.memory.publish();
    }
}

/// A launch's earlier blocks, oldest first, with the work that may still read each.
#[derive(Debug, Default)]
pub(super) struct RetiredBlocks(VecDeque<(Block, Stamps)>);

impl RetiredBlocks {
    #[inline]
    pub(super) fn push(&mut self, block: Block, readers: &[Stamp]) {
        self.0.push_back((block, Stamps::from_slice(readers)));
    }

    /// The oldest block, if nothing reads it any more.
    #[inline]
    pub(super) fn take_spare(&mut self) -> Result<Option<Block>> {
        const BLOCKS_BETWEEN_LOOKS: usize = 64;
        let Some((_, readers)) = self.0.front() else { return Ok(None) };
        if readers.iter().all(|stamp| stamp.is_complete()) {
            return Ok(self.0.pop_front().map(|(block, _)| block));
        }
        // A stream that has gone idle neither ends its tick nor notices that it has completed.
        if self.0.len().is_multiple_of(BLOCKS_BETWEEN_LOOKS) {
            readers.iter().copied().try_for_each(progress::end_tick_of)?;
        }
        Ok(None)
    }
}

impl std::fmt::Debug for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Block({} bytes at {:#x})", self.bytes, self.address)
    }
}
