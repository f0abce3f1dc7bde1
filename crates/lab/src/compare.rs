//! What changed between two runs, beyond their noise.
//!
//! A row's noise is the scatter of its medians from process to process, since the samples of one
//! process share their luck. A change counts if it passes a threshold and Yuen's t-test. Holm's
//! correction keeps the chance of any false alarm in the whole comparison at [`FALSE_ALARMS`].
//!
//! Much of that luck is shared by the paths that take turns in a process. So a row is also tested
//! by its ratio to them, which finds a change in one path that the scatter would hide.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::report::{printable, time};
use crate::statistics::{Spread, trimmed_mean};
use crate::{Results, Row};

/// The chance that noise alone flags any row. It is low, as a machine also drifts between runs.
pub const FALSE_ALARMS: f64 = 0.01;
/// Counts repeat almost exactly, so a smaller change than for times is believed.
const INSTRUCTION_THRESHOLD: f64 = 0.03;

/// What became of one figure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Worse, beyond the threshold and the noise.
    Slower,
    /// Better, beyond the threshold and the noise.
    Faster,
    /// Beyond the threshold, but noise could explain it.
    Unsure,
    /// Within the threshold.
    Same,
}

/// One figure that both runs have.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Change {
    /// The row's [name](Row::name).
    pub name: String,
    /// Whether it is a count of instructions, and not the median time.
    pub is_instructions: bool,
    /// The two figures.
    pub figures: [f32; 2],
    /// The verdict.
    pub verdict: Verdict,
    /// The spread of the logarithm of the ratio, unless a run had only one process.
    noise: Option<Spread>,
    /// The logarithm of its change relative to the other paths of its case, and the spread of that.
    among_peers: Option<(f64, Spread)>,
}

impl Change {
    fn log_ratio(&self) -> f64 {
        (f64::from(self.figures[1]) / f64::from(self.figures[0])).ln()
    }

    /// The chance that noise alone made the change.
    fn chance(&self, threshold: f64) -> f64 {
        let alone = self.noise.map_or(1.0, |noise| noise.chance_of(self.log_ratio()));
        let Some((relative, noise)) = self.among_peers else { return alone };
        let agrees = relative * self.log_ratio().signum() > threshold.ln_1p();
        // Two tests are two tries.
        2.0 * if agrees { alone.min(noise.chance_of(relative)) } else { alone }
    }

    fn direction(&self) -> Verdict {
        if self.log_ratio() > 0.0 { Verdict::Slower } else { Verdict::Faster }
    }
}

/// Two runs side by side. Printing it gives the report.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Comparison {
    /// Each fact of the set-up that differs, with its two values.
    pub differences: Vec<(String, [String; 2])>,
    /// Each figure that both runs have.
    pub changes: Vec<Change>,
    /// Rows that ran before and fail now, each with the reason.
    pub broken: Vec<String>,
    /// Rows that have figures only in the old run, and only in the new.
    pub unmatched: [Vec<String>; 2],
    /// Whether to print the rows that did not change, too.
    pub shows_all: bool,
    notes: Vec<String>,
    threshold: f64,
}

impl Comparison {
    /// Compares the runs. Times that differ by less than `threshold`, such as 0.1, are the same.
    pub fn new(old: &Results, new: &Results, threshold: f64) -> Self {
        let [old_rows, new_rows] = [old, new].map(|run| {
            let executed = run.results.iter().filter(|row| row.executed);
            executed.map(|row| (row.name(), row)).collect::<BTreeMap<_, _>>()
        });
        let executed = new.results.iter().filter(|row| row.executed);
        let pairs: Vec<[&Row; 2]> =
            executed.filter_map(|row| Some([*old_rows.get(&row.name())?, row])).collect();
        let mut changes: Vec<_> = pairs.iter().flat_map(|&pair| figures(pair, &pairs)).collect();
        judge(&mut changes, threshold);

        let only_in = |this: &BTreeMap<String, &Row>, other: &BTreeMap<String, &Row>| {
            this.keys().filter(|name| !other.contains_key(*name)).cloned().collect()
        };
        // A row with no reason for not having run is as bad as one that failed.
        let is_broken = |row: &&Row| {
            !row.executed
                && (row.failed || row.note.is_none())
                && old_rows.contains_key(&row.name())
        };
        let explain = |row: &Row| {
            format!("{}: {}", row.name(), row.note.as_deref().unwrap_or("its kernels did not run"))
        };
        Self {
            differences: differences(old, new),
            broken: new.results.iter().filter(is_broken).map(explain).collect(),
            unmatched: [only_in(&old_rows, &new_rows), only_in(&new_rows, &old_rows)],
            shows_all: false,
            notes: notes(old, new, &changes),
            changes,
            threshold,
        }
    }

    /// Whether a row has become slower, or has stopped working.
    pub fn has_regression(&self) -> bool {
        self.count(Verdict::Slower) != 0 || !self.broken.is_empty()
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.changes.iter().filter(|change| change.verdict == verdict).count()
    }
}

fn among_peers(pair: [&Row; 2], all: &[[&Row; 2]]) -> Option<(f64, Spread)> {
    let is_peer = |other: &&[&Row; 2]| {
        let is_aligned =
            |run: usize| other[run].process_p50_ns.len() == pair[run].process_p50_ns.len();
        other[0].is_beside(pair[0])
            && other[0].path != pair[0].path
            && is_aligned(0)
            && is_aligned(1)
    };
    // HIP has threads, and so luck, of its own.
    let is_hip = |row: &Row| row.path.starts_with("hip");
    let peers: Vec<_> =
        all.iter().filter(is_peer).filter(|peer| is_hip(peer[0]) == is_hip(pair[0])).collect();
    let logarithm = |row: &Row, process: usize| f64::from(row.process_p50_ns[process]).ln();
    let [old, new] = [0, 1].map(|run| -> Vec<f64> {
        let relative = |process| {
            let sum: f64 = peers.iter().map(|peer| logarithm(peer[run], process)).sum();
            logarithm(pair[run], process) - sum / peers.len() as f64
        };
        (0..pair[run].process_p50_ns.len()).map(relative).collect()
    });
    let change = trimmed_mean(&new) - trimmed_mean(&old);
    let noise = Spread::of(old)?.of_difference(Spread::of(new)?);
    (change.is_finite() && noise.standard_error.is_finite()).then_some((change, noise))
}

fn figures([old, new]: [&Row; 2], all: &[[&Row; 2]]) -> impl Iterator<Item = Change> + use<> {
    let spread = |row: &Row| {
        let logarithms = row.process_p50_ns.iter().map(|&median| f64::from(median).ln());
        Spread::of(logarithms).filter(|spread| spread.standard_error.is_finite())
    };
    let noise = spread(old).zip(spread(new)).map(|(old, new)| old.of_difference(new));
    let change = |figures: Option<(f32, f32)>, is_instructions: bool| {
        let figures = figures.filter(|&(old, new)| old > 0.0 && new > 0.0)?.into();
        let noise = noise.filter(|_| !is_instructions);
        let among_peers = noise.and_then(|_| among_peers([old, new], all));
        let (name, verdict) = (new.name(), Verdict::Same);
        Some(Change { name, is_instructions, figures, verdict, noise, among_peers })
    };
    let time = change(old.p50_ns.zip(new.p50_ns), false);
    time.into_iter().chain(change(old.instructions.zip(new.instructions), true))
}

fn judge(changes: &mut [Change], threshold: f64) {
    let (counts, mut times): (Vec<_>, Vec<_>) =
        changes.iter_mut().partition(|change| change.is_instructions);
    for change in counts {
        if change.log_ratio().abs() > threshold.min(INSTRUCTION_THRESHOLD).ln_1p() {
            change.verdict = change.direction();
        }
    }
    times.sort_by_cached_key(|change| change.chance(threshold).to_bits());
    let (mut untested, mut is_significant) = (times.len(), true);
    for change in times {
        is_significant &= change.chance(threshold) <= FALSE_ALARMS / untested as f64;
        untested -= 1;
        if change.log_ratio().abs() > threshold.ln_1p() {
            change.verdict = if is_significant { change.direction() } else { Verdict::Unsure };
        }
    }
}

fn differences(old: &Results, new: &Results) -> Vec<(String, [String; 2])> {
    let facts = [old.facts(), new.facts()];
    let mut seen = BTreeSet::new();
    let names = facts.iter().flatten().map(|(name, _)| name).filter(|name| seen.insert(*name));
    let values = |name: &String| {
        facts.each_ref().map(|facts| {
            facts
                .iter()
                .find(|fact| fact.0 == *name)
                .map_or("not set".into(), |fact| fact.1.clone())
        })
    };
    names.map(|name| (name.clone(), values(name))).filter(|(_, [old, new])| old != new).collect()
}

fn notes(old: &Results, new: &Results, changes: &[Change]) -> Vec<String> {
    let [before, after] = [old, new].map(|run| &run.set_up);
    let same_runtime = format!(
        "Both runs loaded the same runtime: {}, {}.",
        after.runtime.version,
        after.runtime.path.display()
    );
    let loads = [before, after].map(|set_up| set_up.host.load_average);
    let busy = format!("The machine was busy: its load was {} and then {}.", loads[0], loads[1]);
    let is_busy = [before, after]
        .iter()
        .any(|set_up| set_up.host.load_average > 0.5 * set_up.host.cores as f32);
    let lacks_noise =
        changes.iter().any(|change| !change.is_instructions && change.noise.is_none());
    [
        (
            before.device.is_virtual || after.device.is_virtual,
            "Virtual GPU: its figures are costs of the host.",
        ),
        (before.runtime == after.runtime, &same_runtime),
        (old.interrupted || new.interrupted, "A run was interrupted."),
        (is_busy, &busy),
        (
            lacks_noise,
            "Some rows come from one process or straddle zero, so their noise is unknown.",
        ),
    ]
    .into_iter()
    .filter(|(applies, _)| *applies)
    .map(|(_, note)| note.to_owned())
    .collect()
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{}",
            if self.differences.is_empty() {
                "The set-up is the same."
            } else {
                "The set-up differs:"
            }
        )?;
        for (name, [old, new]) in &self.differences {
            let [name, old, new] = [name, old, new].map(|text| printable(text));
            writeln!(f, "  {name}\n    old: {old}\n    new: {new}")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{}", printable(note)))?;

        let width =
            self.changes.iter().map(|change| change.name.chars().count()).max().unwrap_or(0);
        for (verdict, heading) in [
            (Verdict::Slower, "Slower"),
            (Verdict::Faster, "Faster"),
            (Verdict::Unsure, "Within the noise"),
            (Verdict::Same, "Within the threshold"),
        ] {
            let is_news = matches!(verdict, Verdict::Slower | Verdict::Faster);
            if self.count(verdict) == 0 || !(is_news || self.shows_all) {
                continue;
            }
            writeln!(f, "\n{heading}:")?;
            for change in self.changes.iter().filter(|change| change.verdict == verdict) {
                let show = |figure| {
                    if change.is_instructions {
                        format!("{figure:.1} instr.")
                    } else {
                        time(figure)
                    }
                };
                let ([old, new], name) = (change.figures.map(show), printable(&change.name));
                let percent = |log_ratio: f64| 100.0 * log_ratio.exp_m1();
                write!(
                    f,
                    "  {name:<width$}  {old:>13} → {new:>13}  {:>+7.1}%",
                    percent(change.log_ratio())
                )?;
                if let Some(margin) = change.noise.map(Spread::margin) {
                    let [low, high] =
                        [-margin, margin].map(|end| percent(change.log_ratio() + end));
                    write!(f, "  (95%: {low:+.0}% to {high:+.0}%)")?;
                }
                writeln!(f)?;
            }
        }

        let [only_old, only_new] = &self.unmatched;
        for (heading, names) in [
            ("Broken", &self.broken),
            ("Only in the old run", only_old),
            ("Only in the new run", only_new),
        ] {
            let shown = if self.shows_all { names.len() } else { 5 };
            if !names.is_empty() {
                writeln!(f, "\n{heading}:")?;
            }
            names.iter().take(shown).try_for_each(|name| writeln!(f, "  {}", printable(name)))?;
            if names.len() > shown {
                writeln!(f, "  and {} more", names.len() - shown)?;
            }
        }
        let [slower, faster, unsure, same] =
            [Verdict::Slower, Verdict::Faster, Verdict::Unsure, Verdict::Same]
                .map(|verdict| self.count(verdict));
        let percent = (self.threshold * 1e4).round() / 100.0;
        writeln!(
            f,
            "\n{slower} slower, {faster} faster, {unsure} within the noise, {same} within {percent}%"
        )
    }
}
