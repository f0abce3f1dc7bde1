//! Marks: pooled completion signals, each of which ends one tick of a stream.
//!
//! A mark is reused only when its pool holds the last reference. Events, barrier packets on other
//! streams and the stream's own list of work in flight each hold one, so no observer can ever see
//! the value of a later packet.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};

use crate::error::Result;
use crate::lifetime::Stamp;
use crate::queue::QueueHandle;
use crate::runtime::Gpu;
use crate::runtime::health::Latch;
use crate::signal::Signal;

#[derive(Debug)]
pub(super) struct Mark {
    pub(super) signal: Signal,
    stamp: AtomicU64,
    /// The queue failed before the packet completed. The signal is then set to 0 by hand.
    abandoned: AtomicBool,
    pub(super) latch: Arc<Latch>,
    pub(super) gpu: Gpu,
}

impl Mark {
    #[inline]
    pub(super) fn stamp(&self) -> Stamp {
        // ORDERING: Relaxed, as it is set before the mark is shared.
        Stamp(self.stamp.load(Ordering::Relaxed))
    }

    #[inline(always)]
    pub(super) fn set_stamp(&self, stamp: Stamp) {
        // ORDERING: Relaxed; see `stamp`.
        self.stamp.store(stamp.0, Ordering::Relaxed);
    }

    /// Whether the packet has completed, or has been given up.
    #[inline]
    pub(super) fn is_over(&self) -> bool {
        self.signal.value() <= 0
    }

    pub(super) fn abandon(&self) {
        // ORDERING: Relaxed, as the release that sets the signal to 0 follows, and pairs with the
        // acquire in `is_over`.
        self.abandoned.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn is_abandoned(&self) -> bool {
        // ORDERING: Relaxed; see `abandon`.
        self.abandoned.load(Ordering::Relaxed)
    }
}

/// Whether a mark's signal interrupts the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Volume {
    Quiet,
    Loud,
}

/// Marks in the order of their use, so that the next is the likeliest to be free.
#[derive(Debug)]
pub(super) struct MarkPool {
    marks: Vec<Arc<Mark>>,
    /// Always the position of a mark.
    next: usize,
    pub(super) volume: Volume,
}

impl MarkPool {
    pub(super) fn new(volume: Volume, count: usize, queue: &QueueHandle) -> Result<Self> {
        let mut pool = Self { marks: Vec::new(), next: 0, volume };
        pool.marks = (0..count.max(1)).map(|_| pool.create(queue)).collect::<Result<_>>()?;
        Ok(pool)
    }

    /// Whether [`MarkPool::take`] may be called.
    #[inline(always)]
    pub(super) fn is_ready(&self) -> bool {
        Arc::strong_count(self.next_mark()) == 1
    }

    #[inline(always)]
    fn next_mark(&self) -> &Arc<Mark> {
        // SAFETY: the pool starts with a mark and never shrinks, and `next` wraps at its end.
        unsafe { self.marks.get_unchecked(self.next) }
    }

    /// Makes the pool ready, with a new signal if the next few are all in use.
    #[inline]
    pub(super) fn make_ready(&mut self, queue: &QueueHandle) -> Result<()> {
        if self.is_ready() { Ok(()) } else { self.skip_or_grow(queue) }
    }

    #[cold]
    fn skip_or_grow(&mut self, queue: &QueueHandle) -> Result<()> {
        // Skipping lets an event be kept for long without the pool growing on each lap.
        let (start, count) = (self.next, self.marks.len());
        for skipped in 0..count.min(3) {
            self.next = (start + skipped) % count;
            if self.is_ready() {
                return Ok(());
            }
        }
        self.next = start;
        let mark = self.create(queue)?;
        if count > 2 * queue.size() as usize {
            // More than the ring can have in flight: the rest belong to the events that hold them.
            self.marks[start] = mark;
        } else {
            self.marks.insert(start, mark);
        }
        Ok(())
    }

    /// Arms the next mark. The pool is ready.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Arc<Mark> {
        // ORDERING: Acquire pairs with the release in the last observer's drop of its `Arc`.
        fence(Ordering::Acquire);
        let mark = Arc::clone(self.next_mark());
        self.next = if self.next + 1 == self.marks.len() { 0 } else { self.next + 1 };
        mark.signal.arm();
        mark
    }

    fn create(&self, queue: &QueueHandle) -> Result<Arc<Mark>> {
        let (gpu, latch) = (queue.gpu(), Arc::clone(queue.latch()));
        let signal = match self.volume {
            Volume::Quiet => gpu.runtime().quiet_signal(0),
            Volume::Loud => gpu.runtime().signal(0),
        }?;
        Ok(Arc::new(Mark { signal, stamp: 0.into(), abandoned: false.into(), latch, gpu }))
    }
}
