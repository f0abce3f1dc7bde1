//! Work on every core.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// `work` for each of `jobs`, in their order. A core that falls free takes the next job.
pub(crate) fn map<J: Sync, R: Send + Sync>(jobs: &[J], work: impl Fn(&J) -> R + Sync) -> Vec<R> {
    let results: Vec<_> = jobs.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let worker = || {
        // ORDERING: Relaxed, as the counter only has to give each job to one thread.
        let take = || next.fetch_add(1, Ordering::Relaxed);
        for index in std::iter::repeat_with(take).take_while(|&index| index < jobs.len()) {
            results[index].get_or_init(|| work(&jobs[index]));
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(worker);
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
