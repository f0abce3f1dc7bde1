//! What changed between two runs, beyond their noise.

mod html;
mod judge;
mod series;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use crate::conditions::{Calm, NOTABLE_PERCENT};
use crate::report::device_label;
use crate::{Results, Row};
use judge::{Change, Figures, Verdict};

/// Two runs side by side. Printing it gives the report.
#[derive(Debug, Clone)]
pub struct Comparison {
    /// Whether to print the rows that did not change, too.
    pub shows_all: bool,
    /// Each fact of the set-up that differs, with its two values.
    differences: Vec<(String, [String; 2])>,
    /// Each figure that both runs have.
    changes: Vec<Change>,
    /// Rows that ran before and fail now, each with the reason.
    broken: Vec<String>,
    /// Rows that have figures only in the old run, and only in the new.
    unmatched: [Vec<String>; 2],
    notes: Vec<String>,
    threshold: f64,
    /// Where the runs were measured, for the caption of a figure.
    device: String,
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
        // Where the processor differs, that is what is compared, and no disturbance.
        let [before, after] = [old, new].map(|run| &run.set_up);
        let is_one_machine = (&before.host.cpu, &before.host.governor, before.device.is_virtual)
            == (&after.host.cpu, &after.host.governor, after.device.is_virtual);
        let calm = match is_one_machine {
            true => [Calm::of(&[old, new]); 2],
            false => [old, new].map(|run| Calm::of(&[run])),
        };
        let changes = judge::changes(&pairs, calm, is_one_machine, threshold);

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
        let mut devices = [old, new].map(device_label).to_vec();
        devices.dedup();
        Self {
            device: devices.join(" against "),
            differences: differences(old, new),
            broken: new.results.iter().filter(is_broken).map(explain).collect(),
            unmatched: [only_in(&old_rows, &new_rows), only_in(&new_rows, &old_rows)],
            shows_all: false,
            notes: notes(old, new, calm, &changes),
            changes,
            threshold,
        }
    }

    /// Whether a row has become slower, or has stopped working.
    pub fn has_regression(&self) -> bool {
        self.count(Verdict::Slower) != 0 || !self.broken.is_empty()
    }

    /// Whether the runs have no row in common.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.broken.is_empty()
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.changes.iter().filter(|change| change.verdict == verdict).count()
    }
}

fn differences(old: &Results, new: &Results) -> Vec<(String, [String; 2])> {
    let facts = [old.facts(), new.facts()];
    let mut seen = BTreeSet::new();
    let names = facts.iter().flatten().map(|(name, _)| name).filter(|name| seen.insert(*name));
    // A quick run takes as many as it has time for.
    let names = names.filter(|name| *name != "processes");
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

fn notes(old: &Results, new: &Results, calm: [Option<Calm>; 2], changes: &[Change]) -> Vec<String> {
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
    let [before_percent, after_percent] = [(old, calm[0]), (new, calm[1])]
        .map(|(run, calm)| calm.map_or(0, |calm| calm.disturbed_percent(run)));
    let disturbed = format!(
        "The machine was disturbed in {before_percent}% and then {after_percent}% of the rounds, \
         so a small change may be missed."
    );
    let lacks_noise = (changes.iter())
        .any(|change| matches!(change.figures, Figures::Times(_)) && change.shift.is_none());
    [
        (
            before.device.is_virtual || after.device.is_virtual,
            "Virtual GPU: its figures are costs of the host.",
        ),
        (before.runtime == after.runtime, &same_runtime),
        (old.interrupted || new.interrupted, "A run was interrupted."),
        (is_busy, &busy),
        (before_percent.max(after_percent) >= NOTABLE_PERCENT, &disturbed),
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
