//! Resources that were dropped while the GPU may still use them.
//!
//! A `synchronize` or an allocation releases those whose work has completed. So does a thread that
//! lives for as long as there are any, as the program may do neither.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};
use std::time::Duration;
use std::{mem, thread};

use parking_lot::{Mutex, RwLock};

use super::{Payload, Stamp, Stamps, note};
use crate::runtime::{health, spawn};

/// How often the thread looks. A tick that stays open for this long is ended for it.
const PERIOD: Duration = Duration::from_millis(100);

struct Retired {
    payload: Payload,
    /// What it waits for beside the stamp that it is listed under.
    other_stamps: Stamps,
}

struct List {
    /// Those of one stream are adjacent and in order, so a look stops at the first that is busy.
    by_stamp: BTreeMap<Stamp, Vec<Retired>>,
    /// For each stream, the latest stamp that any of them waits for.
    latest: Stamps,
    has_thread: bool,
}

static LIST: Mutex<List> =
    Mutex::new(List { by_stamp: BTreeMap::new(), latest: Stamps::new_const(), has_thread: false });
/// Spares each `synchronize` the lock.
// ORDERING: Relaxed throughout. It is written under the lock, and a stale read only delays a release.
static ANY_RETIRED: AtomicBool = AtomicBool::new(false);
/// Held while the thread calls the runtime, and for good once the process exits.
static WORKING: Mutex<()> = Mutex::new(());
/// Read by each thread that has taken resources off the list or out of a pool, until it has released them.
static RELEASING: RwLock<()> = RwLock::new(());
static FOLLOW_UP: OnceLock<fn(Stamp)> = OnceLock::new();

/// Names the function that notes a stream's progress, and sees to it that a stamp will complete.
pub(crate) fn follow_up_with(follow_up: fn(Stamp)) {
    FOLLOW_UP.get_or_init(|| follow_up);
}

/// Drops `payload` once all of `stamps` have completed.
pub(super) fn retire(payload: Payload, mut stamps: Stamps) {
    let Some(stamp) = stamps.pop() else { return };
    let mut list = LIST.lock();
    stamps.iter().chain([&stamp]).for_each(|&stamp| note(&mut list.latest, stamp));
    list.by_stamp.entry(stamp).or_default().push(Retired { payload, other_stamps: stamps });
    ANY_RETIRED.store(true, Ordering::Relaxed);
    list.has_thread = list.has_thread || spawn("release", release_in_background).is_ok();
}

/// Releases those whose work is known to have completed.
#[inline]
pub(crate) fn release_finished() {
    if ANY_RETIRED.load(Ordering::Relaxed) {
        take_and_release();
    }
}

/// Like [`release_finished`], and waits for those that other threads are releasing just now.
pub(crate) fn release_finished_with_others() {
    take_and_release();
    drop(RELEASING.try_write_for(Duration::from_secs(2)));
}

/// Has [`release_finished_with_others`] wait until the result is dropped.
pub(crate) fn releasing() -> impl Sized {
    // Recursive, as one release may lead to another.
    RELEASING.read_recursive()
}

fn take_and_release() {
    let _releasing = releasing();
    // Releasing calls the runtime, which is too slow to do under the list's lock.
    let finished = LIST.lock().take_finished();
    drop(finished);
}

/// What the retired resources wait for, as one stamp for each stream.
pub(crate) fn stamps_of_retired() -> Stamps {
    let mut list = LIST.lock();
    list.latest.retain(|stamp| !stamp.is_complete());
    list.latest.clone()
}

impl List {
    fn take_finished(&mut self) -> Vec<Payload> {
        let (mut finished, mut from) = (Vec::new(), Stamp::NONE);
        while let Some((&stamp, _)) = self.by_stamp.range(from..).next() {
            if !stamp.is_complete() {
                from = stamp.after_timeline();
                continue;
            }
            for mut retired in self.by_stamp.remove(&stamp).unwrap_or_default() {
                retired.other_stamps.retain(|stamp| !stamp.is_complete());
                match retired.other_stamps.pop() {
                    Some(next) => self.by_stamp.entry(next).or_default().push(retired),
                    None => finished.push(retired.payload),
                }
            }
        }
        ANY_RETIRED.store(!self.by_stamp.is_empty(), Ordering::Relaxed);
        finished
    }
}

fn release_in_background() {
    /// The runtime's own destructors run after this, as they were registered before it.
    extern "C" fn at_exit() {
        if !health::forked() {
            mem::forget(WORKING.try_lock_for(Duration::from_secs(2)));
        }
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the function only takes a lock.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    while !health::alarmed() {
        let stamps = stamps_of_retired();
        thread::sleep(PERIOD);
        let _working = WORKING.lock();
        FOLLOW_UP.get().inspect(|follow_up| stamps.into_iter().for_each(follow_up));
        release_finished();
        let mut list = LIST.lock();
        if list.by_stamp.is_empty() {
            list.has_thread = false;
            return;
        }
    }
}
