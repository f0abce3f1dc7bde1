//! Resources that were dropped while the GPU may still use them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::{Stamp, Stamps};

struct Retired {
    _payload: Box<dyn Send + Sync>,
    stamps: Stamps,
}

static RETIRED: Mutex<VecDeque<Retired>> = Mutex::new(VecDeque::new());
/// Spares each `synchronize` the lock.
// ORDERING: Relaxed throughout. It is written under the lock, and a stale read only delays a release.
static ANY_RETIRED: AtomicBool = AtomicBool::new(false);

/// Drops `payload` once all of `stamps` have completed.
pub(super) fn retire(payload: Box<dyn Send + Sync>, stamps: Stamps) {
    if !stamps.is_empty() {
        let mut retired = RETIRED.lock();
        retired.push_back(Retired { _payload: payload, stamps });
        ANY_RETIRED.store(true, Ordering::Relaxed);
    }
}

/// Releases whatever has finished.
#[inline]
pub(crate) fn release_all_finished() {
    if ANY_RETIRED.load(Ordering::Relaxed) {
        release_finished(usize::MAX);
    }
}

/// Releases what has finished, but gives up after a few that have not. Allocation calls it.
pub(crate) fn release_some_finished() {
    if ANY_RETIRED.load(Ordering::Relaxed) {
        release_finished(4);
    }
}

/// What the retired resources wait for.
pub(crate) fn stamps_of_retired() -> Vec<Stamp> {
    RETIRED.lock().iter().flat_map(|retired| retired.stamps.iter().copied()).collect()
}

fn release_finished(mut patience: usize) {
    let mut finished = Vec::new();
    let mut retired = RETIRED.lock();
    for _ in 0..retired.len() {
        match retired.pop_front() {
            Some(oldest) if oldest.stamps.iter().all(|stamp| stamp.is_complete()) => {
                finished.push(oldest)
            }
            busy => {
                retired.extend(busy);
                patience -= 1;
            }
        }
        if patience == 0 {
            break;
        }
    }
    ANY_RETIRED.store(!retired.is_empty(), Ordering::Relaxed);
    // Releasing calls the runtime, which is too slow to do under the lock.
    drop(retired);
    drop(finished);
}
