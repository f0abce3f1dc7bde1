//! The state of the machine during a round, and whether that round was undisturbed.

use serde::{Deserialize, Serialize};

use crate::{Results, Row, statistics};

/// A core may be this much more crowded than at its best. Even a twin thread that mostly waits for
/// memory adds a tenth.
const CORE_TOLERANCE: f32 = 1.03;
/// Between cores that share no cache, a line takes three or four times as long.
const LINK_TOLERANCE: f32 = 2.0;

/// With this share of disturbed rounds, a report warns of them.
pub(crate) const NOTABLE_PERCENT: usize = 25;

/// One turn of a path.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Round {
    pub(crate) samples: usize,
    /// The worse of the readings before and after it.
    #[serde(flatten)]
    pub(crate) conditions: Conditions,
}

/// What fixed work has shown.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Conditions {
    /// Nanoseconds for a hundred cycles of the measuring thread's core.
    pub(crate) clock: f32,
    /// How crowded that core is: 1 if it has room for four additions in a cycle, 2 if for two.
    pub(crate) core: f32,
    /// The same on the virtual GPU's core, if it had one of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) device_core: Option<f32>,
    /// Nanoseconds for a cache line's trip to that core and back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) link: Option<f32>,
}

impl Conditions {
    pub(crate) fn worst_with(self, other: Self) -> Self {
        let worst = |a: Option<f32>, b| a.zip(b).map(|(a, b)| a.max(b));
        Self {
            clock: self.clock.max(other.clock),
            core: self.core.max(other.core),
            device_core: worst(self.device_core, other.device_core),
            link: worst(self.link, other.link),
        }
    }
}

/// How a machine is when nothing disturbs it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Calm {
    core: f32,
    link: Option<f32>,
}

impl Calm {
    /// From runs on one machine. `None` if one of them has no readings.
    pub(crate) fn of(runs: &[&Results]) -> Option<Self> {
        runs.iter().try_for_each(|run| rounds(run).next().map(drop))?;
        let all = || runs.iter().flat_map(|run| rounds(run)).map(|(_, round)| round.conditions);
        let cores = statistics::sorted(all().map(|conditions| conditions.core));
        let links = statistics::sorted(all().filter_map(|conditions| conditions.link));
        // Among many cores two are seldom near, and then far is the usual state.
        let link = statistics::percentile(&links, 0.25);
        Some(Self { core: statistics::percentile(&cores, 0.02)?.max(1.0), link })
    }

    pub(crate) fn holds_in(self, row: &Row, round: &Round) -> bool {
        let Conditions { core, device_core, link, .. } = round.conditions;
        let is_free = |core: f32| core <= CORE_TOLERANCE * self.core;
        let device_is_calm = self.link.is_none_or(|usual| {
            link.is_some_and(|link| (link / usual).max(usual / link) <= LINK_TOLERANCE)
                && (row.held || device_core.is_some_and(is_free))
        });
        is_free(core) && device_is_calm
    }

    /// The percentage of the run's rounds in which it did not hold.
    pub(crate) fn disturbed_percent(self, run: &Results) -> usize {
        let disturbed = rounds(run).filter(|(row, round)| !self.holds_in(row, round));
        100 * disturbed.count() / rounds(run).count().max(1)
    }
}

fn rounds(run: &Results) -> impl Iterator<Item = (&Row, &Round)> {
    run.results.iter().flat_map(|row| row.rounds.iter().flatten().map(move |round| (row, round)))
}
