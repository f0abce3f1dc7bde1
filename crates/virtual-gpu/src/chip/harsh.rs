//! The seeded choices of the harshest device that the specification allows.

use std::ops::Range;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::driver::PageTable;

const DELAY_MICROSECONDS: Range<u64> = 10..400;
/// After a delay, this many times its length passes without one, so long runs stay quick.
const RESPITE: u32 = 3;
/// Filling all of a huge buffer would make the system back every page of it.
const GARBAGE_LIMIT: u64 = 16 << 20;

pub(super) struct Harsh {
    random: Rng,
    next_delay: Instant,
}

impl Harsh {
    pub(super) fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), next_delay: Instant::now() }
    }

    /// The time until which to put something off, now and then.
    pub(super) fn delay(&mut self) -> Option<Instant> {
        let now = (self.random.u8(..3) == 0).then(Instant::now)?;
        if now < self.next_delay {
            return None;
        }
        let delay = Duration::from_micros(self.random.u64(DELAY_MICROSECONDS));
        self.next_delay = now + delay * (1 + RESPITE);
        Some(now + delay)
    }

    pub(super) fn choose(&mut self, count: usize) -> usize {
        self.random.usize(..count)
    }

    /// Fills a new buffer in device memory with garbage, as its last owner would have left it.
    pub(super) fn spoil(&mut self, table: &PageTable, buffer: Range<u64>) {
        let Some(gpu) = table.holding(buffer.start).and_then(|block| block.vram_of) else { return };
        let mut garbage = [0; 4096];
        self.random.fill(&mut garbage);
        let end = buffer.end.min(buffer.start + GARBAGE_LIMIT);
        for page in (buffer.start..end).step_by(garbage.len()) {
            let length = garbage.len().min((end - page) as usize);
            if table.view(gpu).write(page, &garbage[..length]).is_err() {
                return;
            }
        }
    }
}
