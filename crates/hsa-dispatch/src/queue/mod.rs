//! User-mode queues: reserve slots, fill them, publish, ring the doorbell.

mod batch;
mod compute_units;
mod destroy;
mod failure;
mod handle;
#[cfg(test)]
mod model;
mod options;
mod ring;
mod sequencer;
mod writer;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread;

use hsa_sys::hsa_queue_t;

pub use batch::Batch;
pub(crate) use failure::{after_failure, fail, kernels_in_flight, live_queues};
pub use handle::QueueHandle;
pub(crate) use handle::WeakQueue;
pub use options::{Priority, QueueOptions};
pub(crate) use writer::Writer;

use crate::error::{Result, error};
use crate::packet::Packet;
use crate::{Gpu, Wait};
use sequencer::Sequencer;

/// One producer's end of a queue. It reserves slots with plain stores when it has the queue alone.
#[derive(Debug)]
pub struct Queue {
    writer: Writer,
    handle: QueueHandle,
}

/// A queue for many threads, each of which takes a [`Queue`] or a stream of its own from it.
///
/// They share the ring without a lock: none waits for another's packet, and no doorbell passes a
/// packet that is still being written.
#[derive(Debug, Clone)]
pub struct SharedQueue {
    sequencer: Arc<Sequencer>,
    handle: QueueHandle,
}

impl Gpu {
    /// A queue with one producer and the default [`QueueOptions`].
    pub fn queue(self) -> Result<Queue> {
        QueueOptions::new().create(self)
    }

    /// A queue for many threads with the default [`QueueOptions`].
    pub fn shared_queue(self) -> Result<SharedQueue> {
        QueueOptions::new().create_shared(self)
    }
}

impl Queue {
    fn new(handle: QueueHandle) -> Self {
        Self { writer: Writer::sole(*handle.ring()), handle }
    }

    /// Becomes the only producer of a queue that someone else created and will destroy.
    ///
    /// The queue's errors go to its creator's callback, so give waits on it a timeout.
    ///
    /// # Safety
    /// `queue` is a queue on `gpu`. It outlives the result and its handles, and until then no one
    /// else writes to it.
    pub unsafe fn from_raw(gpu: Gpu, queue: *mut hsa_queue_t) -> Result<Self> {
        // SAFETY: the caller vouches for the queue.
        unsafe { QueueHandle::wrap(gpu, queue, Arc::default(), false) }.map(Self::new)
    }

    /// Reserves `count` slots, or none and returns `None` if the ring is too full.
    #[inline]
    pub fn try_reserve(&mut self, count: usize) -> Result<Option<Batch<'_>>> {
        let count = self.check_reservation(count)?;
        Ok(self
            .writer
            .claim_exactly(count, count)
            .map(|first| Batch::new(&self.writer, first, count)))
    }

    /// Reserves `count` slots, waiting while the ring is too full.
    #[inline]
    pub fn reserve(&mut self, count: usize, wait: Wait) -> Result<Batch<'_>> {
        let count = self.check_reservation(count)?;
        let first = match self.writer.claim_exactly(count, count) {
            Some(first) => first,
            None => self.claim_when_free(count, wait)?,
        };
        Ok(Batch::new(&self.writer, first, count))
    }

    /// Reserves a slot, fills it, rings the doorbell, and returns the packet's id.
    ///
    /// # Safety
    /// As for [`Batch::push`].
    #[inline]
    pub unsafe fn submit(&mut self, packet: impl Into<Packet>) -> Result<u64> {
        let packet = packet.into();
        let mut batch = self.reserve(1, Wait::default())?;
        // SAFETY: the caller vouches for the packet.
        unsafe { batch.push(packet) }
    }

    pub(crate) fn into_parts(self) -> (Writer, QueueHandle) {
        (self.writer, self.handle)
    }

    #[inline]
    fn check_reservation(&self, count: usize) -> Result<u64> {
        self.check()?;
        let size = self.size() as usize;
        if count == 0 || count > size {
            return Err(error!(InvalidInput, "cannot reserve {count} slots in a ring of {size}")
                .with_fix(format_args!("submit batches of 1 to {size} packets")));
        }
        Ok(count as u64)
    }

    #[cold]
    fn claim_when_free(&mut self, count: u64, wait: Wait) -> Result<u64> {
        let mut waiting = wait.start();
        loop {
            self.handle.wait_for_room(count, &mut waiting)?;
            if let Some(first) = self.writer.claim_exactly(count, count) {
                return Ok(first);
            }
        }
    }
}

impl SharedQueue {
    fn new(handle: QueueHandle, sequencer: Arc<Sequencer>) -> Self {
        handle.0.sequencer.get_or_init(|| Arc::clone(&sequencer));
        Self { sequencer, handle }
    }

    /// Joins the producers of a queue that someone else created and will destroy.
    ///
    /// Those producers do not follow this library's protocol, so each rings for its own packets, as
    /// HSA allows. The queue's errors go to its creator's callback, so give waits on it a timeout.
    ///
    /// # Safety
    /// `queue` is a multi-producer queue on `gpu`, and outlives all that is made from the result.
    pub unsafe fn from_raw(gpu: Gpu, queue: *mut hsa_queue_t) -> Result<Self> {
        // SAFETY: the caller vouches for the queue.
        let handle = unsafe { QueueHandle::wrap(gpu, queue, Arc::default(), false) }?;
        let sequencer = Arc::new(Sequencer::new(handle.ring(), true));
        Ok(Self::new(handle, sequencer))
    }

    /// One more producer, for one thread to submit with or to build a stream on.
    pub fn producer(&self) -> Queue {
        let writer = Writer::shared(*self.handle.ring(), Arc::clone(&self.sequencer));
        Queue { writer, handle: self.handle.clone() }
    }
}

impl Deref for Queue {
    type Target = QueueHandle;

    #[inline]
    fn deref(&self) -> &QueueHandle {
        &self.handle
    }
}

impl Deref for SharedQueue {
    type Target = QueueHandle;

    fn deref(&self) -> &QueueHandle {
        &self.handle
    }
}
