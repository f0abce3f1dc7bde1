//! Stamps: a stream and one of its ticks in a single word, and how far each stream has come.
//!
//! A stream borrows one of a fixed set of timelines. The next stream on that timeline goes on
//! counting, so a stamp stays meaningful after its stream is gone and needs no reference count.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::error::{Error, Result, error};

const TIMELINES: usize = 4096;
/// The top bit stays free for a flag. At a million ticks a second, these last 70 years.
const TICK_BITS: u32 = 51;

/// For each timeline, the latest stamp whose work has finished or will never run.
static COMPLETED: [CachePadded<AtomicU64>; TIMELINES] =
    [const { CachePadded::new(AtomicU64::new(0)) }; TIMELINES];
static IN_USE: Mutex<[bool; TIMELINES]> = Mutex::new([false; TIMELINES]);
static FAILURES: Mutex<Vec<Failure>> = Mutex::new(Vec::new());
/// Spares a healthy process the lock.
// ORDERING: Relaxed throughout. It is set before the failed stamps complete, and whoever asks about
// them has acquired that completion or the lock that settling holds.
static ANY_FAILURE: AtomicBool = AtomicBool::new(false);

struct Failure {
    stamps: RangeInclusive<Stamp>,
    error: Error,
    /// Whether the queue was stopped. If not, the stamps never complete.
    stopped: bool,
}

/// A tick of one stream. Stamps of the same stream compare in the order of their work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(pub(crate) u64);

pub(crate) type Stamps = SmallVec<[Stamp; 2]>;

impl Stamp {
    /// No work at all, which is always complete.
    pub(crate) const NONE: Self = Self(0);

    #[inline]
    pub(crate) fn timeline(self) -> usize {
        (self.0 >> TICK_BITS) as usize % TIMELINES
    }

    /// A stamp that sorts after all those of this timeline, and before those of the next.
    pub(crate) fn after_timeline(self) -> Self {
        Self((self.timeline() as u64 + 1) << TICK_BITS)
    }

    /// Whether the work is known to be over, so that what it used can be reused.
    #[inline]
    pub(crate) fn is_complete(self) -> bool {
        // ORDERING: Acquire pairs with the release in `complete`, by a thread that had acquired the
        // work's completion signal.
        self.0 <= COMPLETED[self.timeline()].load(Ordering::Acquire)
    }

    /// Notes that the stream's work up to here is over.
    #[inline]
    pub(crate) fn complete(self) {
        // ORDERING: Release pairs with the acquire in `is_complete`.
        COMPLETED[self.timeline()].fetch_max(self.0, Ordering::Release);
    }

    /// Notes that the stream's work from its last completed stamp up to this one has failed.
    pub(crate) fn fail(self, error: Error, stopped: bool) {
        // ORDERING: Relaxed, as the failing stream's own thread of events wrote it last.
        let first = Self(COMPLETED[self.timeline()].load(Ordering::Relaxed) + 1);
        let first = first.max(Self((self.timeline() as u64) << TICK_BITS | 1));
        FAILURES.lock().push(Failure { stamps: first..=self, error, stopped });
        ANY_FAILURE.store(true, Ordering::Relaxed);
    }

    /// Fails if the work did, so that its results are not to be trusted.
    pub(crate) fn check_results(self) -> Result<()> {
        self.check_failures(|_| true)
    }

    /// Fails if the stamp will never complete.
    pub(crate) fn check_will_complete(self) -> Result<()> {
        self.check_failures(|failure| !failure.stopped)
    }

    fn check_failures(self, counts: impl Fn(&Failure) -> bool) -> Result<()> {
        if !ANY_FAILURE.load(Ordering::Relaxed) {
            return Ok(());
        }
        let failures = FAILURES.lock();
        let failure =
            failures.iter().find(|failure| failure.stamps.contains(&self) && counts(failure));
        failure.map_or(Ok(()), |failure| Err(failure.error.clone()))
    }
}

/// A stream's place on its timeline.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Epoch {
    /// What new work is stamped with. No packet signals its completion yet.
    pub(crate) now: Stamp,
    /// Earlier stamps on the timeline belong to earlier streams.
    first: Stamp,
    /// Which of a resource's reader words this stream uses.
    pub(super) lane: usize,
}

impl Epoch {
    /// Borrows a timeline.
    pub(crate) fn begin() -> Result<Self> {
        let mut in_use = IN_USE.lock();
        let timeline = in_use.iter().position(|used| !used).ok_or_else(|| {
            error!(OutOfResources, "{TIMELINES} streams exist already").with_fix("drop some")
        })?;
        in_use[timeline] = true;
        // ORDERING: Relaxed, as the lock orders this after the last stream's `end`.
        let last = COMPLETED[timeline].load(Ordering::Relaxed).max((timeline as u64) << TICK_BITS);
        Ok(Self {
            now: Stamp(last + 1),
            first: Stamp(last + 1),
            lane: timeline % super::usage::LANES,
        })
    }

    /// Completes every stamp of the stream, and gives its timeline back.
    pub(crate) fn end(self) {
        self.now.complete();
        IN_USE.lock()[self.now.timeline()] = false;
    }

    /// Starts the next tick, and returns the stamp of the one that ended.
    #[inline]
    pub(crate) fn advance(&mut self) -> Stamp {
        let next = Stamp(self.now.0 + 1);
        std::mem::replace(&mut self.now, next)
    }

    /// Whether this stream made the stamp.
    #[inline(always)]
    pub(crate) fn owns(&self, stamp: Stamp) -> bool {
        (self.first..=self.now).contains(&stamp)
    }
}
