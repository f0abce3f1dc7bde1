//! What the copy engine tells the checker. Each of its commands is ordered after all earlier ones.

use super::objects::Release;
use super::{Checker, Footprint, Origin, Queue, Scene, Work};
use crate::chip::Place;

impl Checker {
    pub(crate) fn publish_copies(&mut self, id: u32, end: u64) {
        let now = self.tick();
        self.queues.entry(id).and_modify(|queue| queue.submissions.push_back((end, now)));
    }

    pub(crate) fn copies_done(&mut self, id: u32, position: u64) {
        let Some(Queue { submissions, .. }) = self.queues.get_mut(&id) else { return };
        while submissions.front().is_some_and(|submission| submission.0 <= position) {
            submissions.pop_front();
        }
    }

    pub(crate) fn copy(&mut self, at: &Scene, id: u32, position: u64, footprint: Footprint) {
        let began = self.tick();
        let Some(queue) = self.queues.get(&id) else { return };
        let published = queue.oldest_pending().unwrap_or(began);
        let origin = Origin { is_copy: true, ..queue.origin(Place::packet(position)) };
        let mut work = Work::new(origin, 0, published);
        let visibility = self.fences.visibility(queue.gpu);
        work.begin(began, Place::start_of(position), queue.informed, visibility);
        self.finish(at, id, work, Footprint::merge(vec![footprint]));
    }

    pub(crate) fn copy_waited(&mut self, at: &Scene, id: u32, position: u64, address: u64) {
        self.check_copy_signal(at, id, position, address);
        self.waited(id);
    }

    pub(crate) fn copy_signalled(&mut self, at: &Scene, id: u32, position: u64, address: u64) {
        self.check_copy_signal(at, id, position, address);
        self.announce(id, |_| true);
    }

    fn check_copy_signal(&self, at: &Scene, id: u32, position: u64, address: u64) {
        let Some(queue) = self.queues.get(&id) else { return };
        let mut releases = self.buffers.released_after(queue.oldest_pending().unwrap_or(self.now));
        if let Some(Release { range, kind, .. }) = releases.find(|r| r.range.contains(&address)) {
            let detail = "it was released before an asynchronous copy was done with it".into();
            at.report(&queue.origin(Place::packet(position)), *kind, Some(range.start), detail);
        }
    }
}
