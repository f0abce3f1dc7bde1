//! Which kernels a queue's PM4 packets launch. Such a packet names none, yet a failure has to.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::QueueHandle;
use crate::error::Result;
use crate::runtime::health;

/// Kernel objects, by the number of their list.
static LISTS: Mutex<BTreeMap<u32, Vec<u64>>> = Mutex::new(BTreeMap::new());

/// The kernels of one graph, under a number that is quick to note.
#[derive(Debug)]
pub(crate) struct KernelList(u32);

impl KernelList {
    pub(crate) fn new(objects: impl Iterator<Item = u64>) -> Self {
        static LAST: AtomicU32 = AtomicU32::new(0);
        let mut seen = FxHashSet::default();
        let objects = objects.filter(|&object| seen.insert(object)).collect();
        // ORDERING: Relaxed, as the number only has to differ from those in use, and from 0.
        let number = LAST.fetch_add(1, Ordering::Relaxed) % u32::MAX + 1;
        LISTS.lock().insert(number, objects);
        Self(number)
    }
}

impl Drop for KernelList {
    fn drop(&mut self) {
        // In a forked child the lock may be held for good.
        if !health::alarmed() {
            LISTS.lock().remove(&self.0);
        }
    }
}

/// For each slot: the low half of the id of its last PM4 packet, and the number of that one's list.
/// A queue that a tool intercepts has none.
// ORDERING: Relaxed throughout, as each word is only a hint, and complete in itself.
#[derive(Default)]
pub(super) struct CommandLog(OnceLock<Option<Box<[AtomicU64]>>>);

impl CommandLog {
    #[inline(always)]
    fn entry(&self, id: u64) -> Option<&AtomicU64> {
        let slots = self.0.get()?.as_deref()?;
        slots.get(id as usize & slots.len().wrapping_sub(1))
    }

    /// The kernel objects of the packet with this id, if it is one of PM4.
    pub(super) fn kernels(&self, id: u64) -> Vec<u64> {
        let entry = self.entry(id).map(|entry| entry.load(Ordering::Relaxed));
        let list = entry.filter(|entry| entry >> 32 == id & u64::from(u32::MAX));
        list.and_then(|entry| LISTS.lock().get(&(entry as u32)).cloned()).unwrap_or_default()
    }
}

impl QueueHandle {
    /// Whether [`Self::start_commands`] has said so.
    #[inline(always)]
    pub(crate) fn takes_commands(&self) -> bool {
        self.0.commands.0.get().is_some_and(Option::is_some)
    }

    /// Returns whether its packets go straight to the GPU, and not to a tool.
    pub(crate) fn start_commands(&self) -> Result<bool> {
        // The queue is read, which one that has stopped no longer allows.
        let _not_stopped = self.lock_settings()?;
        let slots = || (0..self.size()).map(|_| AtomicU64::new(0)).collect();
        Ok(self
            .0
            .commands
            .0
            .get_or_init(|| self.ring().handler_signal().map(|_| slots()))
            .is_some())
    }

    /// Notes the kernels of the PM4 packet that is about to be published with this id.
    #[inline(always)]
    pub(crate) fn note_commands(&self, id: u64, kernels: &KernelList) {
        if let Some(entry) = self.0.commands.entry(id) {
            entry.store(id << 32 | u64::from(kernels.0), Ordering::Relaxed);
        }
    }
}
