//! The resources of a recording, each listed once, so that a submission stamps each once.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::lifetime::{Access, Epoch, Resource, Stamp, Stamps, Use, Uses};

/// In `stamped`: nothing was submitted since the last patch. Alone, it is no stamp at all.
const OPEN: u64 = 1 << 63;

#[derive(Debug)]
pub(super) struct UseSet {
    /// The stamp that all of them are known to carry.
    // ORDERING: Relaxed throughout. A stream only trusts its own current stamp, which it stored.
    stamped: AtomicU64,
    /// Those that are only read, and the others. Apart, so that a loop over each is tight.
    lists: [Vec<Arc<Resource>>; 2],
    /// By the resource's address.
    entries: FxHashMap<usize, Entry>,
    /// One of them that no other recording has, so its stamps are exactly this one's submissions.
    submissions: Arc<Resource>,
    /// Those stamps, unless `has_new_submissions`.
    in_flight: Stamps,
    // ORDERING: Relaxed, as it is only read through `&mut self`.
    has_new_submissions: AtomicBool,
}

#[derive(Debug, Default, Clone, Copy)]
struct Entry {
    reads: u32,
    writes: u32,
    position: usize,
}

impl Entry {
    fn list(self) -> Option<usize> {
        (self.reads + self.writes != 0).then_some(usize::from(self.writes != 0))
    }
}

impl UseSet {
    pub(super) fn new() -> Self {
        let (submissions, (lists, entries, in_flight, has_new_submissions)) =
            (Resource::new((), None), Default::default());
        submissions.usage.hold_kernargs();
        let mut uses = Self {
            stamped: OPEN.into(),
            lists,
            entries,
            submissions,
            in_flight,
            has_new_submissions,
        };
        uses.add(Use { resource: &Arc::clone(&uses.submissions), access: Access::Read });
        uses
    }

    /// Whether nothing was submitted since it was opened. Adding or removing a use opens it too.
    #[inline(always)]
    pub(super) fn is_open(&mut self) -> bool {
        *self.stamped.get_mut() & OPEN != 0
    }

    #[inline(always)]
    pub(super) fn open(&mut self) {
        *self.stamped.get_mut() |= OPEN;
    }

    #[inline]
    pub(super) fn submissions_in_flight(&mut self) -> &Stamps {
        if mem::take(self.has_new_submissions.get_mut()) {
            self.in_flight = self.submissions.usage.pending(Access::Write);
        }
        &self.in_flight
    }

    pub(super) fn add(&mut self, used: Use<'_>) {
        self.count(used, 1);
    }

    /// Undoes one `add`.
    pub(super) fn remove(&mut self, used: Use<'_>) {
        self.count(used, -1);
    }

    fn count(&mut self, Use { resource, access }: Use<'_>, change: i32) {
        *self.stamped.get_mut() = OPEN;
        let entry = self.entries.entry(key(resource)).or_default();
        let before = *entry;
        let count = if access == Access::Read { &mut entry.reads } else { &mut entry.writes };
        *count = count.saturating_add_signed(change);
        if entry.list() == before.list() {
            return;
        }
        match entry.list() {
            Some(list) => {
                entry.position = self.lists[list].len();
                self.lists[list].push(Arc::clone(resource));
            }
            None => drop(self.entries.remove(&key(resource))),
        }
        if let Some(list) = before.list().map(|list| &mut self.lists[list]) {
            list.swap_remove(before.position);
            if let Some(moved) = list.get(before.position) {
                self.entries.entry(key(moved)).and_modify(|moved| moved.position = before.position);
            }
        }
    }

    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(&Arc<Resource>, Access)) {
        self.lists[0].iter().for_each(|resource| visit(resource, Access::Read));
        self.lists[1].iter().for_each(|resource| visit(resource, Access::Write));
    }

    #[cold]
    fn are_all_renewable(&self, &epoch: &Epoch) -> bool {
        let mut are_renewable = true;
        self.each(|resource, access| are_renewable &= resource.usage.is_renewable(access, &epoch));
        are_renewable
    }

    #[cold]
    fn renew_all(&self, &epoch: &Epoch) {
        let last = Stamp(self.stamped.load(Ordering::Relaxed) & !OPEN);
        let last = if epoch.owns(last) { last } else { epoch.now };
        self.each(|resource, access| resource.usage.renew_from(last, access, &epoch));
        self.note(epoch.now);
    }

    fn note(&self, stamp: Stamp) {
        self.stamped.store(stamp.0, Ordering::Relaxed);
        self.has_new_submissions.store(true, Ordering::Relaxed);
    }

    /// Whether only a patch has come since they got the current stamp.
    #[inline(always)]
    fn are_current_but_open(&self, epoch: &Epoch) -> bool {
        self.stamped.load(Ordering::Relaxed) == epoch.now.0 | OPEN
    }
}

/// A recording, as a submission sees it: its set of uses, and the single uses behind that.
pub(super) trait Levelled {
    fn use_set(&self) -> &UseSet;

    /// See [`Uses::each_by_level`].
    fn each_by_level(&self, visit: &mut dyn FnMut(usize, Use<'_>));
}

impl<R: Levelled> Uses for R {
    fn each_by_level(&self, visit: &mut dyn FnMut(usize, Use<'_>)) {
        Levelled::each_by_level(self, visit);
    }

    fn all(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        let mut lists = self.use_set().lists.iter().zip([Access::Read, Access::Write]);
        lists.all(|(list, access)| list.iter().all(|resource| test(Use { resource, access })))
    }

    fn note_stamped(&self, epoch: &Epoch, is_repeatable: bool) {
        self.use_set().note(if is_repeatable { epoch.now } else { Stamp::NONE });
    }

    #[inline(always)]
    fn are_current(&self, epoch: &Epoch) -> bool {
        self.use_set().stamped.load(Ordering::Relaxed) == epoch.now.0
    }

    #[inline(always)]
    fn are_renewable(&self, epoch: &Epoch) -> bool {
        self.use_set().are_current_but_open(epoch) || self.use_set().are_all_renewable(epoch)
    }

    #[inline(always)]
    fn renew(&self, epoch: &Epoch) {
        let set = self.use_set();
        if set.are_current_but_open(epoch) {
            return set.stamped.store(epoch.now.0, Ordering::Relaxed);
        }
        set.renew_all(epoch);
    }
}

fn key(resource: &Arc<Resource>) -> usize {
    Arc::as_ptr(resource).addr()
}
