//! User-mode queues: reserve slots, fill them, publish, ring the doorbell.

mod batch;
#[cfg(feature = "pm4")]
mod commands;
mod compute_units;
mod failure;
mod handle;
mod options;
mod ring;
mod sequencer;
mod stop;
mod writer;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread;

use hsa_sys::hsa_queue_t;

pub use batch::Batch;
#[cfg(feature = "pm4")]
pub(crate) use commands::KernelList;
pub(crate) use failure::{FailureHook, fail, kernels_in_flight, live_queues, on_failure};
pub use handle::QueueHandle;
pub(crate) use handle::{NEW_QUEUES, WeakQueue};
pub use options::{Priority, QueueOptions};
pub(crate) use stop::STOP_PATIENCE;
pub(crate) use writer::Writer;

use crate::error::{Error, Result, error};
use crate::packet::Packet;
use crate::runtime::Gpu;
use crate::signal::Wait;
use writer::Company;

/// One producer's end of a queue. It reserves slots with plain stores when it has the queue alone.
#[derive(Debug)]
pub struct Queue {
    writer: Writer,
    handle: QueueHandle,
}

/// A queue for many threads, each of which takes a [`Queue`] or a stream of its own from it.
///
/// They share the ring without a lock: none waits for another's packet, and neither the write index
/// nor a doorbell passes a packet that is still being written. A producer that moves the write index
/// by itself fails the queue; to share one with such producers, see [`SharedQueue::from_raw`].
#[derive(Debug, Clone)]
pub struct SharedQueue {
    company: Company,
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
        Self { writer: Writer::new(*handle.ring(), Company::Alone), handle }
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
        match self.writer.reserve_exactly(count, count) {
            Some(first) => Ok(Some(self.batch(first, count))),
            None => self.check().map(|()| None),
        }
    }

    /// Reserves `count` slots, waiting while the ring is too full.
    #[inline]
    pub fn reserve(&mut self, count: usize, wait: Wait) -> Result<Batch<'_>> {
        let count = self.check_reservation(count)?;
        let first = match self.writer.reserve_exactly(count, count) {
            Some(first) => first,
            None => self.reserve_when_free(count, wait)?,
        };
        Ok(self.batch(first, count))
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
    fn batch(&self, first: u64, count: u64) -> Batch<'_> {
        self.handle.note_reserved(first + count);
        Batch::new(&self.writer, first, count)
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
    fn reserve_when_free(&mut self, count: u64, wait: Wait) -> Result<u64> {
        let mut waiting = wait.start();
        loop {
            self.handle.wait_for_room(count, &mut waiting).map_err(Error::announce)?;
            if let Some(first) = self.writer.reserve_exactly(count, count) {
                return Ok(first);
            }
        }
    }
}

impl SharedQueue {
    /// Joins the producers of a queue that someone else created and will destroy.
    ///
    /// All producers then follow HSA's own protocol: move the write index, write the packets, and
    /// ring for them. That tells the GPU of slots that are still being written, and on some Intel
    /// hosts it can tear such a slot. The queue's errors go to its creator's callback, so give waits
    /// on it a timeout.
    ///
    /// # Safety
    /// `queue` is a multi-producer queue on `gpu`, and outlives all that is made from the result.
    pub unsafe fn from_raw(gpu: Gpu, queue: *mut hsa_queue_t) -> Result<Self> {
        // SAFETY: the caller vouches for the queue.
        let handle = unsafe { QueueHandle::wrap(gpu, queue, Arc::default(), false) }?;
        Ok(Self { company: Company::Foreign, handle })
    }

    /// One more producer, for one thread to submit with or to build a stream on.
    pub fn producer(&self) -> Queue {
        let writer = Writer::new(*self.handle.ring(), self.company.clone());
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
