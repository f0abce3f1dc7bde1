//! How the packet processor waits for a doorbell, which it can only poll.

use std::time::Duration;

/// After its last work it spins this long, to answer a busy program at once.
const SPIN: Duration = Duration::from_micros(100);
/// A spin is in vain if it keeps the producer off the only free core. After a few such spins in a
/// row, only one wait in this many starts with one.
const PROBE_EVERY: u32 = 16;
const PATIENCE: u32 = 4;

/// Then it naps, for this fraction of the time that it has been idle.
const NAP_DIVISOR: u32 = 16;
pub(super) const SHORTEST_NAP: Duration = Duration::from_micros(25);
const LONGEST_NAP: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Backoff {
    /// How many waits in a row have needed a nap.
    misses: u32,
    /// Whether the current wait has napped; `None` between waits.
    napped: Option<bool>,
}

impl Backoff {
    pub(super) fn found_work(&mut self) {
        if let Some(napped) = self.napped.take() {
            self.misses = if napped { self.misses.wrapping_add(1) } else { 0 };
        }
    }

    /// How long to nap after being `idle` for so long, or `None` to spin.
    pub(super) fn nap(&mut self, idle: Duration) -> Option<Duration> {
        let spins =
            idle < SPIN && (self.misses < PATIENCE || self.misses.is_multiple_of(PROBE_EVERY));
        self.napped = Some(!spins);
        (!spins).then(|| (idle / NAP_DIVISOR).clamp(SHORTEST_NAP, LONGEST_NAP))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Waits for work that comes after `delay`, and returns whether the wait began with a spin.
    fn wait(backoff: &mut Backoff, delay: Duration) -> bool {
        let spun = backoff.nap(Duration::ZERO).is_none();
        backoff.nap(delay);
        backoff.found_work();
        spun
    }

    #[test]
    fn spinning_stops_when_it_is_in_vain_and_resumes_when_it_pays() {
        let mut backoff = Backoff::default();
        assert!((0..160).filter(|_| wait(&mut backoff, 2 * SPIN)).count() < 16);
        assert!((0..160).filter(|_| wait(&mut backoff, SPIN / 2)).count() > 144);
    }
}
