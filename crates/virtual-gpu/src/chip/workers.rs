//! Threads that help the packet processor with dispatches too long for one slice.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Once};
use std::thread;

use amdgpu_isa::{Executor, Progress};

use super::job::{Job, SLICE};
use super::units::FEWEST_UNITS;
use crate::Device;
use crate::sync::{self, Mutex};

pub(super) struct Workers {
    /// A job appears once for each worker that may still join it.
    offers: Mutex<VecDeque<Arc<Job>>>,
    offered: Condvar,
    started: Once,
    count: usize,
}

impl Workers {
    pub(super) fn new() -> Self {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        Self {
            offers: Mutex::default(),
            offered: Condvar::new(),
            started: Once::new(),
            count: threads.min(FEWEST_UNITS as usize) - 1,
        }
    }

    /// Lets workers join `job`, until `threads` work on it. The packet processor is one of them.
    pub(super) fn offer(&self, device: &'static Device, job: &Arc<Job>, threads: usize) {
        // Every reference but the queue's own is an offer or a worker.
        let wanted = threads.min(self.count + 1).saturating_sub(Arc::strong_count(job));
        if wanted == 0 {
            return;
        }
        self.started.call_once(|| {
            for _ in 0..self.count {
                // Without workers the packet processor does everything itself.
                let _ = sync::spawn(c"vgpu-worker", move || device.chip.workers.work(device));
            }
        });
        self.offers.lock().extend((0..wanted).map(|_| job.clone()));
        self.offered.notify_all();
    }

    fn work(&self, device: &Device) {
        let mut executors: Vec<_> = device.chip.code.iter().map(Executor::new).collect();
        loop {
            let job = self.next_offer();
            let table = device.memory.table();
            // The packet processor offers the job again after the hold.
            if device.chip.is_held() {
                continue;
            }
            match job.run(device, table.view(job.gpu), &mut executors[job.gpu], SLICE) {
                Progress::Yielded => self.offers.lock().push_back(job),
                _ => device.chip.wake(),
            }
        }
    }

    fn next_offer(&self) -> Arc<Job> {
        let mut offers = self.offers.lock();
        loop {
            match offers.pop_front() {
                Some(job) => return job,
                None => offers = sync::wait(&self.offered, offers, None),
            }
        }
    }
}
