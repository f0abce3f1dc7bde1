//! Which figures have changed.
//!
//! A time has changed if a test finds a shift beyond both the threshold and the noise. The tests are
//! in tiers, each corrected for its own number of them, so that a hundred sweeps do not drown a
//! change in the whole run or in the rows that people look at first.

use std::collections::BTreeSet;

use super::series::{Basis, Pair, Series, Shift};
use crate::conditions::Calm;
use crate::{Row, Scenario};

/// The level of the tests in each tier.
const FALSE_ALARMS: f64 = 0.03;
/// Counts repeat almost exactly, so a smaller change than for times is believed.
const INSTRUCTION_THRESHOLD: f64 = 0.03;

/// What became of one figure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Slower,
    Faster,
    /// Beyond the threshold, but noise could explain it.
    Unsure,
    /// Within the threshold.
    Same,
}

impl Verdict {
    fn of(shift: f64) -> Self {
        if shift > 0.0 { Self::Slower } else { Self::Faster }
    }

    pub(super) fn is_news(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Figures {
    Times([f32; 2]),
    Instructions([f32; 2]),
    /// Many rows, taken together.
    Family,
}

#[derive(Debug, Clone)]
pub(super) struct Change {
    pub(super) name: String,
    pub(super) figures: Figures,
    pub(super) verdict: Verdict,
    /// The strongest evidence, unless a run had only one process.
    pub(super) shift: Option<Shift>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Tier {
    WholeRun,
    PathOrScenario,
    MainRow,
    OtherRow,
}

struct Test {
    tier: Tier,
    chance: f64,
    change: Change,
}

/// A row with a time in both runs.
struct Timed<'a> {
    row: &'a Row,
    figures: [f32; 2],
    pair: Pair,
}

fn positive(figures: [Option<f32>; 2]) -> Option<[f32; 2]> {
    figures[0].zip(figures[1]).filter(|&(old, new)| old > 0.0 && new > 0.0).map(Into::into)
}

fn log_ratio([old, new]: [f32; 2]) -> f64 {
    (f64::from(new) / f64::from(old)).ln()
}

/// `threshold` is a fraction, and `same_clock` says that both runs had the same processor.
pub(super) fn changes(
    rows: &[[&Row; 2]],
    calm: [Option<Calm>; 2],
    same_clock: bool,
    threshold: f64,
) -> Vec<Change> {
    let timed = rows.iter().filter_map(|rows| {
        let pair = Pair([0, 1].map(|run| Series::new(rows[run], calm[run], same_clock)));
        Some(Timed { row: rows[1], figures: positive(rows.map(|row| row.p50_ns))?, pair })
    });
    let judge = Judge { rows: timed.collect(), threshold: threshold.ln_1p() };
    let counts = rows.iter().filter_map(|rows| {
        let figures = positive(rows.map(|row| row.instructions))?;
        let shift = log_ratio(figures);
        let is_news = shift.abs() > threshold.min(INSTRUCTION_THRESHOLD).ln_1p();
        let verdict = if is_news { Verdict::of(shift) } else { Verdict::Same };
        let figures = Figures::Instructions(figures);
        Some(Change { name: rows[1].name(), figures, verdict, shift: None })
    });
    judge.times().into_iter().chain(counts).collect()
}

struct Judge<'a> {
    rows: Vec<Timed<'a>>,
    /// As a logarithm.
    threshold: f64,
}

impl Judge<'_> {
    fn times(&self) -> Vec<Change> {
        let (members, mut families): (Vec<_>, Vec<_>) = self.families().into_iter().unzip();
        let mut rows: Vec<_> = self.rows.iter().map(|row| self.test(row)).collect();
        for tier in [Tier::WholeRun, Tier::PathOrScenario, Tier::MainRow, Tier::OtherRow] {
            decide(families.iter_mut().chain(&mut rows).filter(|test| test.tier == tier).collect());
        }
        for (family, members) in families.iter().zip(members) {
            members
                .into_iter()
                .for_each(|row| self.follow(&family.change, row, &mut rows[row].change));
        }
        families.retain(|test| test.change.verdict.is_news());
        families.into_iter().chain(rows).map(|test| test.change).collect()
    }

    /// Once a family has changed, a row that moved with it needs no proof of its own.
    fn follow(&self, family: &Change, row: usize, change: &mut Change) {
        let size = self.rows[row].pair.calm_difference().unwrap_or(0.0);
        let agrees = size.abs() > self.threshold && Verdict::of(size) == family.verdict;
        if agrees && !change.verdict.is_news() {
            change.verdict = family.verdict;
            change.shift = family.shift.map(|shift| Shift { basis: Basis::Family, ..shift });
        }
    }

    /// All rows, and those of each path and each scenario, by their indices and with their test.
    fn families(&self) -> Vec<(Vec<usize>, Test)> {
        let family = |tier, name, belongs: &dyn Fn(&Row) -> bool| {
            let members: Vec<_> =
                (0..self.rows.len()).filter(|&index| belongs(self.rows[index].row)).collect();
            if tier != Tier::WholeRun && members.len() == self.rows.len() {
                return None;
            }
            let pairs: Vec<_> = members.iter().map(|&index| &self.rows[index].pair).collect();
            let shift = Pair::common_shift(&pairs)?;
            let (figures, verdict) = (Figures::Family, Verdict::Same);
            let change = Change { name, figures, verdict, shift: Some(shift) };
            Some((members, Test { tier, chance: shift.chance(self.threshold), change }))
        };
        let mut families =
            Vec::from_iter(family(Tier::WholeRun, "the whole run".into(), &|_| true));
        let keys: [fn(&Row) -> Option<String>; 3] = [
            |row| Some(format!("{}, as a whole", row.scenario)),
            |row| Some(format!("{}, as a whole", row.path)),
            // A dearer launch hardly shows in the rows that wait for the device.
            |row| row.is_host_side().then(|| format!("{}, on the host", row.path)),
        ];
        for key in keys {
            for name in BTreeSet::from_iter(self.rows.iter().filter_map(|timed| key(timed.row))) {
                let belongs = |row: &Row| key(row).as_ref() == Some(&name);
                families.extend(family(Tier::PathOrScenario, name.clone(), &belongs));
            }
        }
        families
    }

    fn test(&self, timed: &Timed<'_>) -> Test {
        let own = timed.pair.shift();
        let chance = |shift: &Shift| shift.chance(self.threshold);
        let shifts = own.into_iter().chain(self.shift_among_peers(timed));
        let shift = shifts.min_by(|a, b| chance(a).total_cmp(&chance(b)));
        let calm = own.filter(|own| own.basis == Basis::CalmRounds).map(|own| own.size);
        let has_moved =
            calm.unwrap_or(0.0).abs().max(log_ratio(timed.figures).abs()) > self.threshold;
        let is_main =
            matches!(timed.row.known_scenario(), Some(Scenario::Enqueue | Scenario::RoundTrip));
        Test {
            tier: if is_main { Tier::MainRow } else { Tier::OtherRow },
            // Two tests are two tries.
            chance: shift.map_or(1.0, |shift| 2.0 * chance(&shift)),
            change: Change {
                name: timed.row.name(),
                figures: Figures::Times(timed.figures),
                verdict: if has_moved { Verdict::Unsure } else { Verdict::Same },
                shift,
            },
        }
    }

    /// `None` also if it may be the peers that have moved.
    fn shift_among_peers(&self, timed: &Timed<'_>) -> Option<Shift> {
        let is_peer = |other: &&Timed<'_>| {
            other.row.is_beside(timed.row)
                && other.row.path != timed.row.path
                // HIP has threads, and so luck, of its own.
                && other.row.is_hip() == timed.row.is_hip()
                && other.pair.is_aligned_with(&timed.pair)
        };
        let peers: Vec<_> = self.rows.iter().filter(is_peer).map(|peer| &peer.pair).collect();
        let shift = timed.pair.shift_among(&peers)?;
        let agrees = |size: f64| size * shift.size.signum() > self.threshold / 2.0;
        let leaves = |peer| timed.pair.shift_among(&[peer]).is_some_and(|one| agrees(one.size));
        let has_moved = agrees(timed.pair.calm_difference().unwrap_or(log_ratio(timed.figures)));
        let is_odd_one_out = peers.len() >= 2 && peers.iter().copied().all(leaves);
        (has_moved || is_odd_one_out).then_some(shift)
    }
}

/// Benjamini and Hochberg's procedure: the more figures have changed, the less each has to prove.
fn decide(mut tests: Vec<&mut Test>) {
    tests.sort_by(|a, b| a.chance.total_cmp(&b.chance));
    let step = FALSE_ALARMS / tests.len() as f64;
    let found = (1..=tests.len()).rfind(|&rank| tests[rank - 1].chance <= step * rank as f64);
    for test in &mut tests[..found.unwrap_or(0)] {
        test.change.verdict = Verdict::of(test.change.shift.map_or(0.0, |shift| shift.size));
    }
}
