//! Memory for commands. They name kernargs by address, so each frame of a graph has a buffer of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{ptr, slice};

use super::words::{IB_VALID, halves, header, opcode};
use crate::buffer::patiently;
use crate::error::Result;
use crate::lifetime::{Access, Resource, Use};
use crate::memory::Allocation;
use crate::packet::{Header, Packet, PacketKind};
use crate::queue::KernelList;
use crate::runtime::Gpu;

/// What all command buffers of one graph have in common.
#[derive(Debug, Clone)]
pub(in crate::graph) struct Shape {
    pub(super) gpu: Gpu,
    pub(super) words: usize,
    /// Room for the dispatch packets of kernels that read theirs.
    pub(super) packets: usize,
    pub(super) kernels: Arc<KernelList>,
}

/// It is in the host's memory for kernargs, which no cache of the GPU holds. So the GPU cannot fetch
/// the commands of an earlier use, which it does before it reaches any cache action among them.
pub(in crate::graph) struct CommandBuffer {
    pub(super) address: u64,
    pub(super) shape: Shape,
    /// Which encoding of its graph it holds, or 0.
    // ORDERING: Relaxed. It is used through `&mut Graph`, or while the encoding's `OnceLock` is set.
    version: AtomicU64,
    resource: Arc<Resource>,
}

/// A buffer that is being written. The host and the GPU see it at the same address.
pub(super) struct Contents<'a> {
    pub(super) words: &'a mut [u32],
    pub(super) packets: &'a mut [Packet],
}

impl Shape {
    fn packets_offset(&self) -> usize {
        (self.words * size_of::<u32>()).next_multiple_of(align_of::<Packet>())
    }

    pub(super) fn bytes(&self) -> usize {
        self.packets_offset() + self.packets * size_of::<Packet>()
    }
}

impl CommandBuffer {
    pub(super) fn new(shape: Shape) -> Result<Self> {
        let (pool, bytes) = (shape.gpu.kernarg_pool()?, shape.bytes());
        let memory = patiently(None, || Allocation::executable(pool, bytes))?;
        let address = memory.location.address;
        // SAFETY: it is host memory of that size, which no one else knows yet.
        unsafe { ptr::with_exposed_provenance_mut::<u8>(address as usize).write_bytes(0, bytes) };
        let resource = Resource::new((memory, Arc::clone(&shape.kernels)), Some(shape.gpu));
        resource.usage.hold_kernargs();
        Ok(Self { address, shape, version: AtomicU64::new(0), resource })
    }

    /// An empty one for another frame.
    pub(in crate::graph) fn another(&self) -> Result<Self> {
        Self::new(self.shape.clone())
    }

    pub(in crate::graph) fn used(&self) -> Use<'_> {
        Use { resource: &self.resource, access: Access::Read }
    }

    /// Notes which encoding it is about to hold, and returns whether it holds that already.
    #[inline]
    pub(super) fn take_version(&self, version: u64) -> bool {
        let is_current = self.version.load(Ordering::Relaxed) == version;
        self.version.store(version, Ordering::Relaxed);
        is_current
    }

    /// # Safety
    /// Neither the GPU nor anyone on the host uses the buffer while the result lives.
    #[inline(always)]
    pub(super) unsafe fn contents(&self) -> Contents<'_> {
        let start = ptr::with_exposed_provenance_mut::<u8>(self.address as usize);
        // SAFETY: the two parts are apart, aligned and initialized, and the caller has them alone.
        unsafe {
            let packets = start.add(self.shape.packets_offset()).cast();
            Contents {
                words: slice::from_raw_parts_mut(start.cast(), self.shape.words),
                packets: slice::from_raw_parts_mut(packets, self.shape.packets),
            }
        }
    }

    /// # Safety
    /// No one writes the buffer while the result lives.
    pub(super) unsafe fn words(&self) -> &[u32] {
        let start = ptr::with_exposed_provenance(self.address as usize);
        // SAFETY: the words are initialized, and the caller rules out writers.
        unsafe { slice::from_raw_parts(start, self.shape.words) }
    }

    /// AMD's vendor packet that has the GPU carry out the first `words`.
    #[inline]
    pub(super) fn packet(&self, words: usize) -> Packet {
        const FORMAT: u16 = 1;
        /// Those after this count, before the completion signal ends.
        const WORDS_LEFT: u32 = 10;
        let ([low, high], mut body) = (halves(self.address), [0; 15]);
        let jump = header(opcode::INDIRECT_BUFFER, 3);
        body[..5].copy_from_slice(&[jump, low, high, words as u32 | IB_VALID, WORDS_LEFT]);
        Packet { header: Header::new(PacketKind::VENDOR), setup: FORMAT, body }
    }
}

impl std::fmt::Debug for CommandBuffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CommandBuffer({} words at {:#x})", self.shape.words, self.address)
    }
}
