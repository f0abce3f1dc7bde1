//! Stamps: a stream and one of its ticks in a single word, and how far each stream has come.
//!
//! A stream borrows one of a fixed set of timelines. The next stream on that timeline goes on
//! counting, so a stamp stays meaningful after its stream is gone and needs no reference count.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::usage::LANES;
use crate::error::{Error, Result, error};

const TIMELINES: usize = 4096;
/// The top bit stays free for a flag. At a million ticks a second, these last 70 years.
const TICK_BITS: u32 = 51;

/// For each timeline, the latest stamp whose work has finished or will never run.
static COMPLETED: [CachePadded<AtomicU64>; TIMELINES] =
    [const { CachePadded::new(AtomicU64::new(0)) }; TIMELINES];
/// For each timeline, the last stamp of its latest failure. Later stamps need no search.
// ORDERING: Relaxed, as for `ANY_FAILURE`.
static LAST_FAILED: [AtomicU64; TIMELINES] = [const { AtomicU64::new(0) }; TIMELINES];
static IN_USE: Mutex<[bool; TIMELINES]> = Mutex::new([false; TIMELINES]);
/// By the last stamp of the work that failed.
static FAILURES: Mutex<BTreeMap<Stamp, Failure>> = Mutex::new(BTreeMap::new());
/// Spares a healthy process the lock.
// ORDERING: Relaxed throughout. It is set before the failed stamps complete, and whoever asks about
// them has acquired that completion or the lock that settling holds.
static ANY_FAILURE: AtomicBool = AtomicBool::new(false);

struct Failure {
    first: Stamp,
    error: Error,
    /// The queue could not be stopped, so no one should wait for the stamps to complete.
    runs_on: bool,
}

#[inline]
pub(super) fn any_has_failed() -> bool {
    ANY_FAILURE.load(Ordering::Relaxed)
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
    pub(crate) fn fail(self, error: Error) {
        // ORDERING: Relaxed, as an earlier value only counts more work as failed.
        let completed = Self(COMPLETED[self.timeline()].load(Ordering::Relaxed));
        let first = Self(completed.0.max((self.timeline() as u64) << TICK_BITS) + 1);
        FAILURES.lock().insert(self, Failure { first, error, runs_on: false });
        LAST_FAILED[self.timeline()].store(self.0, Ordering::Relaxed);
        ANY_FAILURE.store(true, Ordering::Relaxed);
    }

    /// Notes that the work that failed with this stamp may never stop.
    pub(crate) fn give_up_waiting(self) {
        FAILURES.lock().entry(self).and_modify(|failure| failure.runs_on = true);
    }

    /// Why the work failed, if it is known to have.
    pub(crate) fn failure(self) -> Option<Error> {
        self.failure_if(|_| true)
    }

    /// Fails if the stamp may never complete.
    pub(crate) fn check_will_complete(self) -> Result<()> {
        self.failure_if(|failure| failure.runs_on).map_or(Ok(()), Err)
    }

    fn failure_if(self, counts: impl Fn(&Failure) -> bool) -> Option<Error> {
        let may_have_failed = self.0 <= LAST_FAILED[self.timeline()].load(Ordering::Relaxed);
        let failures = (may_have_failed && self != Self::NONE).then(|| FAILURES.lock())?;
        let (_, failure) = failures.range(self..).next()?;
        (failure.first <= self && counts(failure)).then(|| failure.error.clone())
    }
}

/// A stream's place on its timeline.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Epoch {
    /// What new work is stamped with. No packet signals its completion yet.
    pub(crate) now: Stamp,
    /// Earlier stamps on the timeline belong to earlier streams.
    first: Stamp,
    /// Below [`LANES`].
    lane: usize,
}

impl Epoch {
    /// That of no stream, for which no use is current or renewable.
    pub(crate) const NONE: Self = Self { now: Stamp(u64::MAX), first: Stamp(u64::MAX), lane: 0 };

    /// Borrows a timeline.
    pub(crate) fn begin() -> Result<Self> {
        let mut in_use = IN_USE.lock();
        let timeline = in_use.iter().position(|used| !used).ok_or_else(|| {
            error!(OutOfResources, "{TIMELINES} streams exist already").with_fix("drop some")
        })?;
        in_use[timeline] = true;
        // ORDERING: Relaxed, as the lock orders this after the last stream's `end`.
        let last = COMPLETED[timeline].load(Ordering::Relaxed).max((timeline as u64) << TICK_BITS);
        Ok(Self { now: Stamp(last + 1), first: Stamp(last + 1), lane: timeline % LANES })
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

    /// Which of a resource's reader words this stream uses.
    #[inline(always)]
    pub(super) fn lane(&self) -> usize {
        // SAFETY: only `begin` sets it, to a remainder.
        unsafe { std::hint::assert_unchecked(self.lane < LANES) };
        self.lane
    }

    /// Whether this stream made the stamp.
    #[inline(always)]
    pub(crate) fn owns(&self, stamp: Stamp) -> bool {
        (self.first..=self.now).contains(&stamp)
    }
}
