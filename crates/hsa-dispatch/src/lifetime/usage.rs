//! Who last wrote a resource, and who has read it since.
//!
//! A stream that used a resource before only renews its stamp, with no lock. That is safe because
//! anyone whose use conflicts must first wait for the stamp, which ends the stream's tick, and then
//! removes it. A stream's first use, and its first after a conflict, go through [`Usage::record`].

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::{Epoch, Stamp, Stamps};

/// Streams that can read one resource side by side without taking turns in the slow path.
pub(super) const LANES: usize = 8;
/// In `writer`: the stream's next write has to look for conflicts.
const CONTESTED: u64 = 1 << 63;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// Where a resource's contents came from, as one GPU sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    ThisGpu,
    /// The host or another GPU.
    Outside,
    /// Its memory can be written without its knowledge, now and before any later use.
    Unknown,
}

// ORDERING: every access below is Relaxed. The words publish no other data, and uses that conflict
// are ordered by the borrow of the resource, by its `Arc`, or by the launch's safety contract.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    writer: AtomicU64,
    readers: [AtomicU64; LANES],
    slow: Mutex<Slow>,
}

#[derive(Debug, Default)]
struct Slow {
    /// Stamps that lost their word before they completed.
    displaced: Stamps,
    /// The GPU whose caches are known to agree with the contents.
    written_on: Option<usize>,
    has_unseen_writers: bool,
}

impl Usage {
    /// Stamps a use that needs no new ordering or fence, or returns false.
    #[inline(always)]
    pub(crate) fn claim(&self, access: Access, epoch: &Epoch) -> bool {
        let word = match access {
            Access::Read => &self.readers[epoch.lane % LANES],
            Access::Write => &self.writer,
        };
        let seen = word.load(Ordering::Relaxed);
        seen == epoch.now.0
            || epoch.owns(Stamp(seen))
                && word
                    .compare_exchange(seen, epoch.now.0, Ordering::Relaxed, Ordering::Relaxed)
                    .is_ok()
    }

    /// The last write.
    pub(crate) fn writer(&self) -> Stamp {
        Stamp(self.writer.load(Ordering::Relaxed) & !CONTESTED)
    }

    /// The incomplete work that an access has to come after.
    pub(crate) fn pending(&self, access: Access) -> Stamps {
        let mut stamps = Stamps::new();
        note(&mut stamps, self.writer());
        if access == Access::Write {
            let slow = self.slow.lock();
            for word in &self.readers {
                note(&mut stamps, Stamp(word.load(Ordering::Relaxed)));
            }
            slow.displaced.iter().for_each(|&stamp| note(&mut stamps, stamp));
        }
        stamps
    }

    /// Stamps a use by a stream on `gpu` that has ordered itself after [`Usage::pending`].
    ///
    /// Unless `renewable`, the stream's next use comes here again.
    pub(crate) fn record(
        &self,
        access: Access,
        epoch: &Epoch,
        gpu: usize,
        renewable: bool,
    ) -> Origin {
        let mut slow = self.slow.lock();
        let origin = match slow.written_on {
            _ if slow.has_unseen_writers => Origin::Unknown,
            Some(writer) if writer == gpu => Origin::ThisGpu,
            _ => Origin::Outside,
        };
        slow.displaced.retain(|stamp| !stamp.is_complete());
        let replace = |slow: &mut Slow, word: &AtomicU64, new: u64| {
            note(&mut slow.displaced, Stamp(word.swap(new, Ordering::Relaxed) & !CONTESTED));
        };
        match access {
            Access::Read => {
                if !epoch.owns(self.writer()) {
                    self.writer.fetch_or(CONTESTED, Ordering::Relaxed);
                }
                if renewable {
                    replace(&mut slow, &self.readers[epoch.lane], epoch.now.0);
                } else {
                    note(&mut slow.displaced, epoch.now);
                }
            }
            Access::Write => {
                for word in self
                    .readers
                    .iter()
                    .filter(|word| !epoch.owns(Stamp(word.load(Ordering::Relaxed))))
                {
                    replace(&mut slow, word, Stamp::NONE.0);
                }
                replace(
                    &mut slow,
                    &self.writer,
                    epoch.now.0 | if renewable { 0 } else { CONTESTED },
                );
                slow.written_on = Some(gpu);
            }
        }
        origin
    }

    /// Notes that its memory can also be written by other ways, and has each stream learn that.
    pub(crate) fn expect_unseen_writers(&self) {
        let mut slow = self.slow.lock();
        if !std::mem::replace(&mut slow.has_unseen_writers, true) {
            for word in &self.readers {
                note(&mut slow.displaced, Stamp(word.swap(Stamp::NONE.0, Ordering::Relaxed)));
            }
            self.writer.fetch_or(CONTESTED, Ordering::Relaxed);
        }
    }

    /// Notes reads by work that did not stamp the resource itself.
    pub(crate) fn add_readers(&self, stamps: Stamps) {
        let mut slow = self.slow.lock();
        stamps.into_iter().for_each(|stamp| note(&mut slow.displaced, stamp));
        self.writer.fetch_or(CONTESTED, Ordering::Relaxed);
    }

    /// Notes a write by the host, which has waited for [`Usage::pending`].
    pub(crate) fn record_host_write(&self) {
        let mut slow = self.slow.lock();
        for word in self.readers.iter().chain([&self.writer]) {
            note(
                &mut slow.displaced,
                Stamp(word.swap(Stamp::NONE.0, Ordering::Relaxed) & !CONTESTED),
            );
        }
        slow.written_on = None;
    }
}

/// Keeps the latest incomplete stamp of each stream.
#[inline(always)]
fn note(stamps: &mut Stamps, stamp: Stamp) {
    // Most words are empty.
    if stamp != Stamp::NONE && !stamp.is_complete() {
        keep_latest(stamps, stamp);
    }
}

fn keep_latest(stamps: &mut Stamps, stamp: Stamp) {
    match stamps.iter_mut().find(|other| other.timeline() == stamp.timeline()) {
        Some(other) => *other = stamp.max(*other),
        None => stamps.push(stamp),
    }
}
