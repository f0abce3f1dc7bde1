//! Who last wrote a resource, and who has read it since.
//!
//! A stream that used a resource before only renews its stamp, with no lock. That is safe because
//! a conflicting user first waits for the stamp, which ends the stream's tick, and then removes the
//! stamp from its word. A stream's first use, and its first after a conflict, go through [`Usage::stamp`].

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::{Epoch, Stamp, Stamps, stamp};
use crate::error::Error;

/// A resource has this many words for readers. Streams that share a word take turns in the slow path.
pub(super) const LANES: usize = 8;
/// In `writer`: the stream's next write has to look for conflicts.
const CONTESTED: u64 = 1 << 63;

/// Counts the host's finished writes, so that one system acquire can stand for all before it.
static HOST_WRITES: AtomicU64 = AtomicU64::new(0);

/// The number of the latest write by the host that a packet published after this call will see.
pub(crate) fn host_writes() -> u64 {
    // ORDERING: Acquire pairs with the release in `finish_host_write`.
    HOST_WRITES.load(Ordering::Acquire)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// By a kernel, which may also read.
    Write,
    /// Like `Write`, with the whole resource.
    WriteAll,
    /// By a copy or a fill, which does not read.
    Store,
    /// Like `Store`, with the whole resource.
    StoreAll,
}

impl Access {
    /// The same access to a whole resource.
    #[inline(always)]
    pub(crate) fn of_all(self) -> Self {
        match self {
            Self::Write => Self::WriteAll,
            Self::Store => Self::StoreAll,
            _ => self,
        }
    }

    pub(super) fn covers_all(self) -> bool {
        matches!(self, Self::WriteAll | Self::StoreAll)
    }
}

/// Where a resource's contents came from, as one GPU sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    ThisGpu,
    /// The host's write with this number; see [`host_writes`].
    Host(u64),
    /// Another GPU, or the host at a time that is not known.
    Outside,
    /// Its memory can be written without its knowledge, now and before any later use.
    Unknown,
}

#[derive(Debug, Clone, Copy, Default)]
enum Author {
    /// The GPU whose caches are known to agree with the contents.
    Gpu(usize),
    Host(u64),
    #[default]
    Other,
}

// ORDERING: every access below is Relaxed. The words publish no other data, and uses that conflict
// are ordered by the borrow of the resource, by its `Arc`, or by the launch's safety contract.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    writer: AtomicU64,
    readers: [AtomicU64; LANES],
    has_unseen_writers: AtomicBool,
    slow: Mutex<Slow>,
}

#[derive(Debug, Default)]
struct Slow {
    /// Incomplete stamps whose word another stream or the host has taken.
    displaced: Stamps,
    author: Author,
    /// The failure of an earlier writer, of whose results some remain.
    failure: Option<Error>,
}

impl Usage {
    pub(super) fn spoiled_by(failure: Option<Error>) -> Self {
        Self { slow: Mutex::new(Slow { failure, ..Slow::default() }), ..Self::default() }
    }

    /// That of a part of the resource, which waits for the same work and fails with it.
    pub(super) fn inherit(&self) -> Self {
        let (displaced, slow) = (self.pending(Access::Write), self.slow.lock());
        Self {
            writer: (self.writer().0 | CONTESTED).into(),
            has_unseen_writers: self.has_unseen_writers().into(),
            slow: Mutex::new(Slow {
                displaced,
                author: slow.author,
                failure: slow.failure.clone(),
            }),
            ..Self::default()
        }
    }

    /// Whether its memory can also be written by other ways.
    #[inline]
    pub(crate) fn has_unseen_writers(&self) -> bool {
        self.has_unseen_writers.load(Ordering::Relaxed)
    }

    /// Whether no stream but that on `timeline` seems to be using it. Only a hint, as it takes no lock.
    #[inline]
    pub(crate) fn is_free_for(&self, timeline: usize) -> bool {
        let is_harmless = |stamp: Stamp| {
            stamp == Stamp::NONE || stamp.timeline() == timeline || stamp.is_complete()
        };
        let word = self.writer.load(Ordering::Relaxed);
        word != 0 && word & CONTESTED == 0 && Stamp(word).timeline() == timeline
            || is_harmless(self.writer())
                && self.readers.iter().all(|word| is_harmless(Stamp(word.load(Ordering::Relaxed))))
    }

    #[inline(always)]
    fn word(&self, access: Access, epoch: &Epoch) -> &AtomicU64 {
        if access == Access::Read { &self.readers[epoch.lane()] } else { &self.writer }
    }

    /// Whether the stream has made such a use in this tick, so that another needs no stamp.
    #[inline(always)]
    pub(crate) fn is_current(&self, access: Access, epoch: &Epoch) -> bool {
        self.word(access, epoch).load(Ordering::Relaxed) == epoch.now.0
    }

    /// Whether the stream has made such a use before, and another needs no new ordering or fence.
    #[inline(always)]
    pub(crate) fn is_renewable(&self, access: Access, epoch: &Epoch) -> bool {
        epoch.owns(Stamp(self.word(access, epoch).load(Ordering::Relaxed)))
    }

    /// Stamps a use that was found to be renewable.
    #[inline(always)]
    pub(crate) fn renew(&self, access: Access, epoch: &Epoch) {
        let word = self.word(access, epoch);
        let (seen, order) = (word.load(Ordering::Relaxed), Ordering::Relaxed);
        if seen != epoch.now.0
            && !(epoch.owns(Stamp(seen))
                && word.compare_exchange(seen, epoch.now.0, order, order).is_ok())
        {
            self.renew_without_word(access, epoch.now);
        }
    }

    /// [`Usage::renew`] for a use that most likely has the stamp `last`.
    #[inline(always)]
    pub(crate) fn renew_from(&self, last: Stamp, access: Access, epoch: &Epoch) {
        let order = Ordering::Relaxed;
        if self.word(access, epoch).compare_exchange(last.0, epoch.now.0, order, order).is_err() {
            self.renew_other(access, epoch);
        }
    }

    #[cold]
    fn renew_other(&self, access: Access, epoch: &Epoch) {
        self.renew(access, epoch);
    }

    /// Another reader on the same lane, or a new alias, has just taken the word.
    #[cold]
    fn renew_without_word(&self, access: Access, now: Stamp) {
        note(&mut self.slow.lock().displaced, now);
        if access != Access::Read {
            self.writer.store(now.0 | CONTESTED, Ordering::Relaxed);
        }
    }

    /// The failure that has spoiled its contents, if one is known.
    #[inline]
    pub(crate) fn failure(&self) -> Option<Error> {
        stamp::any_has_failed().then(|| self.failure_with(&self.slow.lock())).flatten()
    }

    fn failure_with(&self, slow: &Slow) -> Option<Error> {
        self.writer().failure().or_else(|| slow.failure.clone())
    }

    /// Notes that the last write has replaced all of its contents.
    pub(crate) fn forget_failure(&self) {
        self.slow.lock().failure = None;
    }

    /// The last write.
    pub(crate) fn writer(&self) -> Stamp {
        Stamp(self.writer.load(Ordering::Relaxed) & !CONTESTED)
    }

    /// The incomplete work that an access has to come after.
    pub(crate) fn pending(&self, access: Access) -> Stamps {
        let mut stamps = Stamps::new();
        note(&mut stamps, self.writer());
        if access != Access::Read {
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
    pub(crate) fn stamp(
        &self,
        access: Access,
        epoch: &Epoch,
        gpu: usize,
        renewable: bool,
    ) -> Origin {
        let mut slow = self.slow.lock();
        let origin = match slow.author {
            _ if self.has_unseen_writers() => Origin::Unknown,
            Author::Gpu(writer) if writer == gpu => Origin::ThisGpu,
            Author::Host(number) => Origin::Host(number),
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
                    replace(&mut slow, &self.readers[epoch.lane()], epoch.now.0);
                } else {
                    note(&mut slow.displaced, epoch.now);
                }
            }
            _ => {
                slow.failure = self.failure_with(&slow);
                // Each use of spoiled contents has to be looked at.
                let renewable = renewable && slow.failure.is_none();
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
                slow.author = Author::Gpu(gpu);
            }
        }
        origin
    }

    /// Notes that its memory can also be written by other ways, and has each stream learn that.
    pub(crate) fn expect_unseen_writers(&self) {
        let mut slow = self.slow.lock();
        if !self.has_unseen_writers.swap(true, Ordering::Relaxed) {
            for word in &self.readers {
                note(&mut slow.displaced, Stamp(word.swap(Stamp::NONE.0, Ordering::Relaxed)));
            }
            self.writer.fetch_or(CONTESTED, Ordering::Relaxed);
        }
    }

    /// Notes that those other ways are gone. What they wrote may not be in any GPU's caches.
    pub(crate) fn forget_unseen_writers(&self) {
        if self.has_unseen_writers.swap(false, Ordering::Relaxed) {
            self.note_host_write();
        }
    }

    /// Notes reads by work that did not stamp the resource itself.
    pub(crate) fn add_readers(&self, stamps: Stamps) {
        let mut slow = self.slow.lock();
        stamps.into_iter().for_each(|stamp| note(&mut slow.displaced, stamp));
        self.writer.fetch_or(CONTESTED, Ordering::Relaxed);
    }

    /// Notes a write by the host, which has waited for [`Usage::pending`].
    pub(crate) fn note_host_write(&self) {
        let mut slow = self.slow.lock();
        slow.failure = self.failure_with(&slow);
        for word in self.readers.iter().chain([&self.writer]) {
            note(
                &mut slow.displaced,
                Stamp(word.swap(Stamp::NONE.0, Ordering::Relaxed) & !CONTESTED),
            );
        }
        slow.author = Author::Other;
    }

    /// Notes that whatever the host had to write is there.
    pub(crate) fn finish_host_write(&self) {
        // ORDERING: Release pairs with the acquire in `host_writes`.
        self.slow.lock().author = Author::Host(HOST_WRITES.fetch_add(1, Ordering::Release) + 1);
    }

    /// Notes that the GPU reads it as it reads kernargs, with no wider fence.
    pub(crate) fn hold_kernargs(&self) {
        self.slow.lock().author = Author::Host(0);
    }
}

/// Keeps the latest incomplete stamp of each stream.
#[inline(always)]
pub(crate) fn note(stamps: &mut Stamps, stamp: Stamp) {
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
