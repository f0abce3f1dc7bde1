//! Statistics of durations, in bounded memory.

use std::collections::BTreeMap;

/// The count, sum and maximum of some durations.
#[derive(Debug, Default)]
pub(super) struct Spans {
    pub(super) count: u64,
    pub(super) total: u64,
    pub(super) longest: u64,
}

impl Spans {
    pub(super) fn add(&mut self, span: u64) {
        self.add_many(1, span);
    }

    /// Adds `count` equal durations that sum to `total`.
    pub(super) fn add_many(&mut self, count: u64, total: u64) {
        self.count = self.count.saturating_add(count);
        self.total = self.total.saturating_add(total);
        self.longest = self.longest.max(total / count.max(1));
    }

    pub(super) fn mean(&self) -> u64 {
        self.total / self.count.max(1)
    }
}

/// Durations rounded down to eight significant bits, so quantiles are right within 1%.
#[derive(Debug, Default)]
pub(super) struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    pub(super) fn add(&mut self, span: u64) {
        let dropped = (u64::BITS - span.leading_zeros()).saturating_sub(8);
        *self.0.entry(span >> dropped << dropped).or_default() += 1;
    }

    /// The least duration that `percent` of them do not exceed.
    pub(super) fn percentile(&self, percent: u64) -> u64 {
        let rank = (self.0.values().sum::<u64>() * percent).div_ceil(100);
        let mut seen = 0;
        let found = self.0.iter().find(|&(_, count)| {
            seen += count;
            seen >= rank
        });
        found.map_or(0, |(&span, _)| span)
    }
}
