//! A row's time from process to process, and how far that has shifted between two runs.
//!
//! The samples of one process share their luck, so each process counts once. All values here are
//! logarithms of times.

use crate::Row;
use crate::conditions::Calm;
use crate::statistics::{self, Spread, trimmed_mean};

/// How far a shift may be off, however many processes agree on it.
const DRIFT: f64 = 0.03;
/// The same where the machine was disturbed, which can double every time of a run.
const DISTURBED_DRIFT: f64 = 0.25;
/// Fewer rows say little about their path or scenario as a whole.
const FEWEST_ROWS: usize = 4;

/// What a shift was worked out from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    AllRounds,
    CalmRounds,
    OtherPaths,
    /// That of its path, its scenario or the whole run.
    Family,
}

/// The logarithm of the new time over the old.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shift {
    pub(super) size: f64,
    pub(super) noise: Spread,
    pub(super) basis: Basis,
}

impl Shift {
    /// Yuen's test. It needs two processes in each run.
    fn between([old, new]: [Vec<f64>; 2], basis: Basis, drift: f64) -> Option<Self> {
        let noise = Spread::of(old.clone())?.of_difference(Spread::of(new.clone())?).and(drift);
        let size = trimmed_mean(&new) - trimmed_mean(&old);
        (size.is_finite() && noise.standard_error.is_finite()).then_some(Self {
            size,
            noise,
            basis,
        })
    }

    /// Leaves out what the processor's clock may explain. That moves a host's time in proportion
    /// and a GPU's not at all, so the smaller of the two readings counts.
    fn of_calm(looks: [Vec<Look>; 2]) -> Option<Self> {
        let shift = |value: fn(&Look) -> f64| {
            let values = looks.each_ref().map(|looks| looks.iter().map(value).collect());
            Self::between(values, Basis::CalmRounds, DRIFT)
        };
        let (time, cycles) = (shift(|look| look.time)?, shift(|look| look.time - look.clock)?);
        let smaller = if time.size.abs() < cycles.size.abs() { time } else { cycles };
        Some(if time.size * cycles.size > 0.0 { smaller } else { Self { size: 0.0, ..smaller } })
    }

    /// The chance that noise made it out of a harmless change, a third of `threshold`. It is 1 if
    /// the shift is within `threshold`.
    pub(super) fn chance(self, threshold: f64) -> f64 {
        let size = self.size.abs();
        if size > threshold { self.noise.chance_of(size - threshold / 3.0) } else { 1.0 }
    }
}

/// What one process found while the machine was calm.
#[derive(Debug, Clone, Copy)]
struct Look {
    time: f64,
    /// The length of the core's cycle.
    clock: f64,
}

impl Look {
    fn median(looks: impl IntoIterator<Item = Self>) -> Option<Self> {
        let (times, clocks) = looks.into_iter().map(|look| (look.time, look.clock)).unzip();
        Some(Self { time: middle(times)?, clock: middle(clocks)? })
    }

    fn minus(self, other: Self) -> Self {
        Self { time: self.time - other.time, clock: self.clock - other.clock }
    }
}

/// The median, which lies between the middle two of an even number.
fn middle(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}

/// One row of one run.
#[derive(Debug)]
pub(super) struct Series {
    times: Vec<f64>,
    /// For each process, unless the run has no readings of the machine.
    calm: Option<Vec<Option<Look>>>,
    is_host_side: bool,
}

impl Series {
    /// `same_clock` says that the other run had the same processor, whose clock can be compared.
    pub(super) fn new(row: &Row, calm: Option<Calm>, same_clock: bool) -> Self {
        let ln = |ns: f32| f64::from(ns).ln();
        // The row's figure is what is judged and shown. Its samples give the scatter around it.
        let offset = |centre: Option<f32>| {
            row.p50_ns.zip(centre).map_or(0.0, |(figure, centre)| ln(figure) - ln(centre))
        };
        let samples = statistics::median(row.samples_ns.iter().flatten().copied());
        let offset = offset(samples.or(statistics::median(row.process_p50_ns.iter().copied())));
        let medians = row.samples_ns.iter().filter_map(|all| statistics::median(all.clone()));
        let medians =
            if samples.is_some() { medians.collect() } else { row.process_p50_ns.clone() };

        let calm = calm.map(|calm| {
            let processes = row.samples_ns.iter().zip(&row.rounds).map(|(samples, rounds)| {
                let mut rest = samples.iter().copied();
                Look::median(rounds.iter().filter_map(|round| {
                    let time = ln(statistics::median(rest.by_ref().take(round.samples))?) + offset;
                    let clock = if same_clock { ln(round.conditions.clock) } else { 0.0 };
                    (calm.holds_in(row, round) && time.is_finite()).then_some(Look { time, clock })
                }))
            });
            processes.collect()
        });
        let times = medians.into_iter().map(|median| ln(median) + offset).collect();
        Self { times, calm, is_host_side: row.is_host_side() }
    }

    fn calm_share(&self) -> f64 {
        self.looks().len() as f64 / self.times.len().max(1) as f64
    }

    fn looks(&self) -> Vec<Look> {
        self.calm.iter().flatten().flatten().copied().collect()
    }
}

/// One row in the old run and in the new.
#[derive(Debug)]
pub(super) struct Pair(pub(super) [Series; 2]);

impl Pair {
    /// From the calm rounds, where there are enough of those.
    pub(super) fn shift(&self) -> Option<Shift> {
        Shift::of_calm(self.0.each_ref().map(Series::looks)).or_else(|| {
            let [old, new] = self.0.each_ref().map(|series| series.times.clone());
            if self.0.iter().any(|series| series.calm.is_none()) {
                return Shift::between([old, new], Basis::AllRounds, DRIFT);
            }
            // Processes that overlap may only have had different luck with the scheduler.
            let is_below = |a: &[f64], b: &[f64]| a.iter().all(|a| b.iter().all(|b| a < b));
            let is_apart = is_below(&old, &new) || is_below(&new, &old);
            let drift = DISTURBED_DRIFT * if is_apart { 1.0 } else { 4.0 };
            Shift::between([old, new], Basis::AllRounds, drift)
        })
    }

    /// Without a measure of its noise, for which one calm process in each run is too few.
    pub(super) fn calm_difference(&self) -> Option<f64> {
        self.centres().map(|[old, new]| new.time - old.time)
    }

    /// The shift of its ratio to the paths that it took turns with, which cancels shared luck.
    pub(super) fn shift_among(&self, peers: &[&Self]) -> Option<Shift> {
        let [old, new] = [0, 1].map(|run| {
            let relative = |(process, time): (usize, &f64)| {
                let others = peers.iter().map(|peer| peer.0[run].times.get(process).copied());
                Some(time - middle(others.collect::<Option<_>>()?)?)
            };
            self.0[run].times.iter().enumerate().map(relative).collect::<Option<_>>()
        });
        // The paths share the device's luck fully, but a disturbed host slows each in its own way.
        let [before, after] = self.0.each_ref().map(Series::calm_share);
        let unshared = if self.0[0].is_host_side { (after - before).abs() } else { 0.0 };
        Shift::between([old?, new?], Basis::OtherPaths, DRIFT / 3.0 + unshared * DISTURBED_DRIFT)
    }

    /// Whether the same processes measured both.
    pub(super) fn is_aligned_with(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(this, other)| this.times.len() == other.times.len())
    }

    /// The shift that many rows have in common. A process counts with the median, over the rows
    /// that it measured in calm, of their distance from their usual time.
    pub(super) fn common_shift(pairs: &[&Self]) -> Option<Shift> {
        let usable: Vec<_> =
            pairs.iter().filter_map(|pair| Some((pair, pair.centres()?))).collect();
        let looks = [0, 1].map(|run| {
            let mut by_process: Vec<Vec<Look>> = Vec::new();
            for (pair, centres) in &usable {
                let (usual, looks) = (Look::median(*centres), pair.0[run].calm.iter().flatten());
                for (process, look) in looks.enumerate() {
                    by_process.resize(by_process.len().max(process + 1), Vec::new());
                    by_process[process].extend(look.zip(usual).map(|(a, b)| a.minus(b)));
                }
            }
            by_process.into_iter().filter_map(Look::median).collect()
        });
        Shift::of_calm(looks).filter(|_| usable.len() >= FEWEST_ROWS)
    }

    fn centres(&self) -> Option<[Look; 2]> {
        let [old, new] = self.0.each_ref().map(|series| Look::median(series.looks()));
        Some([old?, new?])
    }
}
