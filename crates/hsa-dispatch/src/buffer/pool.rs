//! Blocks of device memory that are handed out again, without the driver.
//!
//! The pool keeps a reference to every block, and one that no one else holds is free. So dropping
//! a buffer does nothing here. A block keeps its stamps, which order its next owner's work after
//! that of the last.

use std::marker::PhantomData;
use std::sync::{Arc, Weak};
use std::{fmt, mem};

use bytemuck::Pod;
use parking_lot::Mutex;

use super::Buffer;
use super::allocate::bytes_for;
use crate::error::Result;
use crate::lifetime::{self, Resource};
use crate::memory::Location;
use crate::runtime::{Gpu, health};
use crate::signal::Wait;

/// The runtime allocates whole pages.
const SMALLEST_BLOCK: usize = 4096;
/// A search gives up after this many blocks, so that its cost does not grow with the pool.
const LONGEST_SEARCH: usize = 64;
/// With this many free blocks that other streams still use, waiting for one beats allocating.
const MOST_BUSY_BLOCKS: usize = 4;

static POOLS: Mutex<Vec<Weak<Mutex<Vec<Class>>>>> = Mutex::new(Vec::new());

/// Device memory for [`Stream::alloc`](crate::Stream::alloc), to which its buffers return when dropped.
///
/// It keeps what it has allocated until it is [trimmed](Self::trim) or dropped, or until any
/// allocation of this library runs short. A block is at most a quarter larger than its buffer, and
/// at least 4 KiB. Clones share the pool, and buffers may outlive it.
#[doc(alias = "hipMemPool_t")]
#[derive(Clone)]
pub struct BufferPool {
    gpu: Gpu,
    classes: Arc<Mutex<Vec<Class>>>,
}

/// The blocks of one size.
#[derive(Default)]
struct Class {
    bytes: usize,
    blocks: Vec<Block>,
    /// Where the last search ended.
    position: usize,
}

struct Block {
    resource: Arc<Resource>,
    location: Location,
}

impl Gpu {
    /// An empty pool of this GPU's own memory.
    #[doc(alias = "hipMemPoolCreate")]
    pub fn buffer_pool(self) -> Result<BufferPool> {
        health::check()?;
        let (classes, mut pools) = (Arc::default(), POOLS.lock());
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(Arc::downgrade(&classes));
        Ok(BufferPool { gpu: self, classes })
    }
}

impl BufferPool {
    /// The GPU whose memory it holds.
    pub fn gpu(&self) -> Gpu {
        self.gpu
    }

    /// The bytes of all its blocks, free or not.
    pub fn held_bytes(&self) -> Result<usize> {
        health::check_fork()?;
        Ok(held_bytes(&self.classes.lock()))
    }

    /// Gives up free blocks, the largest first, until it holds at most `bytes` or none is free. Each
    /// goes back to the driver once its work has completed.
    #[doc(alias = "hipMemPoolTrimTo")]
    pub fn trim(&self, bytes: usize) -> Result<()> {
        health::check_fork()?;
        trim(&self.classes, bytes);
        Ok(())
    }

    /// A buffer for the stream on `timeline`, which waits for memory as `wait` says.
    #[inline]
    pub(crate) fn take<T: Pod>(
        &self,
        len: usize,
        timeline: usize,
        wait: impl FnOnce() -> Wait,
    ) -> Result<Buffer<T>> {
        health::check()?;
        let (class, bytes) = class_of(bytes_for::<T>(len)?);
        let found = self.classes.lock().get_mut(class).and_then(|class| class.take(timeline));
        let Block { resource, location } = match found {
            Some(block) => block,
            None => self.grow(class, bytes, wait())?,
        };
        Ok(Buffer { resource, location, len, values: PhantomData })
    }

    #[cold]
    fn grow(&self, class: usize, bytes: usize, wait: Wait) -> Result<Block> {
        // Without the lock, as an allocation that runs short trims every pool.
        let memory = self.gpu.device_pool()?.allocate(bytes, Some(&mut wait.start()))?;
        let location = memory.location;
        let resource = Resource::pooled(memory, Gpu::from_agent(location.owner));
        resource.usage.finish_host_write();
        let mut classes = self.classes.lock();
        let count = classes.len().max(class + 1);
        classes.resize_with(count, Class::default);
        classes[class].bytes = bytes;
        classes[class].blocks.push(Block { resource: Arc::clone(&resource), location });
        Ok(Block { resource, location })
    }
}

impl Class {
    #[inline]
    fn take(&mut self, timeline: usize) -> Option<Block> {
        let last = self.blocks.get(self.position)?;
        let is_ready = last.resource.is_unshared()
            && !last.resource.usage.has_unseen_writers()
            && last.resource.usage.is_free_for(timeline);
        if !is_ready {
            self.search(timeline)?;
        }
        let Block { resource, location } = &self.blocks[self.position];
        // The last owner's failure is not the next one's.
        if resource.usage.failure().is_some() {
            resource.usage.note_host_write();
            resource.usage.forget_failure();
        }
        Some(Block { resource: Arc::clone(resource), location: *location })
    }

    /// Moves to a free block, if there is one worth taking.
    fn search(&mut self, timeline: usize) -> Option<()> {
        let (mut busy, mut first_busy) = (0, 0);
        for _ in 0..self.blocks.len().min(LONGEST_SEARCH) {
            self.position =
                if self.position + 1 < self.blocks.len() { self.position + 1 } else { 0 };
            let resource = &self.blocks[self.position].resource;
            if !resource.is_unshared() {
                continue;
            }
            // Its aliases are gone, or the memory would be shared.
            resource.usage.forget_unseen_writers();
            if resource.usage.is_free_for(timeline) {
                return Some(());
            }
            first_busy = if busy == 0 { self.position } else { first_busy };
            busy += 1;
        }
        (busy >= MOST_BUSY_BLOCKS).then(|| self.position = first_busy)
    }
}

/// The number and the size of the smallest class with room. There are four for each power of two.
#[inline]
fn class_of(bytes: usize) -> (usize, usize) {
    let last_byte = bytes.max(SMALLEST_BLOCK) - 1;
    let shift = last_byte.ilog2() as usize - 2;
    let quarters = last_byte >> shift;
    (4 * shift + quarters, (quarters + 1).saturating_mul(1 << shift))
}

fn held_bytes(classes: &[Class]) -> usize {
    classes.iter().map(|class| class.bytes * class.blocks.len()).sum()
}

fn trim(classes: &Mutex<Vec<Class>>, bytes: usize) {
    // A part that is retired still shares its block.
    lifetime::release_finished();
    let _releasing = lifetime::releasing();
    let (mut classes, mut given_up) = (classes.lock(), Vec::new());
    let mut held = held_bytes(&classes);
    for class in classes.iter_mut().rev() {
        class.position = 0;
        for block in mem::take(&mut class.blocks) {
            if held > bytes && Arc::strong_count(&block.resource) == 1 {
                held -= class.bytes;
                given_up.push(block);
            } else {
                class.blocks.push(block);
            }
        }
    }
    // Freeing calls the runtime, which is too slow to do under the lock.
    drop(classes);
}

pub(super) fn trim_all() {
    let pools: Vec<_> = POOLS.lock().iter().filter_map(Weak::upgrade).collect();
    pools.iter().for_each(|classes| trim(classes, 0));
}

impl fmt::Debug for BufferPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BufferPool({})", self.gpu)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_has_room_and_wastes_at_most_a_quarter() {
        let sizes =
            (0..63).flat_map(|bit| [-1, 0, 1, 3 << bit >> 3].map(|more| (1i64 << bit) + more));
        for bytes in sizes.map(|bytes| bytes as usize) {
            let (class, size) = class_of(bytes);
            assert!(size >= bytes && size <= (bytes + bytes / 4).max(SMALLEST_BLOCK), "{bytes}");
            assert_eq!(class_of(size), (class, size));
            assert_eq!(class_of(size + 1).0, class + 1);
        }
        assert_eq!(class_of(usize::MAX).1, usize::MAX);
    }
}
