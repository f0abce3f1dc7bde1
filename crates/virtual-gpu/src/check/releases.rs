//! What the runtime's API tells the checker: allocations, and releases that may come too early.

use std::ops::Range;

use super::objects::Release;
use super::{Checker, Done, FindingKind, Pending, SIGNAL_VALUE_OFFSET, Scene};

const SIGNAL_BYTES: u64 = 64;
const NOT_KNOWN_DONE: &str = "it was released before any signal said that this work was done";

impl Checker {
    pub(crate) fn allocate(&mut self, at: &Scene, buffer: Range<u64>, executable: bool) {
        self.buffers.add(at, buffer, executable);
    }

    /// The driver has freed a whole allocation.
    pub(crate) fn forget(&mut self, block: Range<u64>) {
        self.buffers.forget(block.clone());
        self.fences.forget(block);
    }

    pub(crate) fn free(&mut self, at: &Scene, address: u64) {
        let Some(buffer) = self.buffers.remove(address) else { return };
        let kind = FindingKind::BufferReleased;
        for done in self.unannounced() {
            if let Some(address) = done.footprint.touches(&buffer) {
                at.report(&done.origin, kind, Some(address), NOT_KNOWN_DONE.into());
            }
        }
        for Pending { commands, work, .. } in self.pending() {
            let start = commands.as_ref().map(|commands| commands.range().start);
            if start.is_some_and(|start| buffer.contains(&start)) {
                at.report(&work.origin, kind, start, NOT_KNOWN_DONE.into());
            }
        }
        self.fences.forget(buffer.clone());
        self.note_release(buffer, kind);
    }

    pub(crate) fn destroy_signal(&mut self, at: &Scene, signal: u64) {
        let kind = FindingKind::SignalReleased;
        let uses_it = |pending: &&Pending| pending.packet.is_some_and(|p| p.uses_signal(signal));
        for pending in self.pending().filter(uses_it) {
            let detail = "it was destroyed before the packet was done with it".into();
            at.report(&pending.work.origin, kind, Some(signal), detail);
        }
        self.signal_values.remove(&signal.wrapping_add(SIGNAL_VALUE_OFFSET));
        self.note_release(signal..signal.saturating_add(SIGNAL_BYTES), kind);
    }

    pub(crate) fn destroy_executable(&mut self, at: &Scene, executable: u64) {
        let kind = FindingKind::ExecutableReleased;
        for range in at.executables.ranges_of(executable) {
            let pending =
                self.pending().map(|Pending { work, .. }| (&work.origin, work.kernel_object));
            let finished = self.unannounced().map(|done| (&done.origin, done.kernel_object));
            for (origin, kernel) in pending.chain(finished).filter(|user| range.contains(&user.1)) {
                at.report(origin, kind, Some(kernel), NOT_KNOWN_DONE.into());
            }
            self.fences.forget(range.clone());
            self.note_release(range.clone(), kind);
        }
    }

    fn pending(&self) -> impl Iterator<Item = &Pending> {
        self.queues.values().flat_map(|queue| &queue.pending)
    }

    fn unannounced(&self) -> impl Iterator<Item = &Done> {
        self.queues
            .values()
            .flat_map(|queue| &queue.history)
            .filter(|done| done.announced.is_none())
    }

    fn note_release(&mut self, range: Range<u64>, kind: FindingKind) {
        let release = Release { range, kind, when: self.tick() };
        self.buffers.note_release(release, self.oldest_pending());
    }
}
