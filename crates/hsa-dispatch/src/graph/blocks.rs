//! Kernarg memory that stays resident. Blocks share chunks, since pinning memory is slow.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::buffer::patiently;
use crate::error::Result;
use crate::lifetime::{Access, Resource, Use};
use crate::memory::{KernargLayout, KernargMemory, KernargPlace};
use crate::runtime::Gpu;

const CHUNK_BYTES: u64 = 64 << 10;

/// For each GPU and place, what is left of the chunk that new blocks are cut from.
static OPEN_CHUNKS: Mutex<Vec<(Gpu, KernargPlace, Block)>> = Mutex::new(Vec::new());

/// Room for kernarg segments. Its chunk is freed after the last block and the last launch.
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
        let memory = Arc::new(patiently(None, || KernargMemory::new(gpu, place, bytes as usize))?);
        let resource = Resource::new(Arc::clone(&memory), Some(gpu));
        resource.usage.hold_kernargs();
        let mut rest = Self { address: memory.address(), bytes, memory, resource };
        let block = rest.cut_unchecked(segment);
        // A large block has its chunk to itself, so that the chunk is freed with it.
        if bytes == CHUNK_BYTES {
            let mut chunks = OPEN_CHUNKS.lock();
            chunks.retain(|chunk| !is_ours(chunk));
            chunks.push((gpu, place, rest));
        }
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

    /// See [`KernargMemory::publish`].
    #[inline(always)]
    pub(super) fn publish(&self) {
        self.memory.publish();
    }
}

impl std::fmt::Debug for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Block({} bytes at {:#x})", self.bytes, self.address)
    }
}
