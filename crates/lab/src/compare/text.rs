//! A comparison in words.

use std::f64::consts::LN_2;
use std::fmt;

use super::Comparison;
use super::judge::{Change, Figures, Verdict};
use super::series::Basis;
use crate::report::{printable, time};

pub(super) const VERDICTS: [(Verdict, &str); 4] = [
    (Verdict::Slower, "Slower"),
    (Verdict::Faster, "Faster"),
    (Verdict::Unsure, "Within the noise"),
    (Verdict::Same, "Within the threshold"),
];

impl Comparison {
    /// The rows that cannot be compared, by the reason.
    pub(super) fn lists(&self) -> [(&str, &[String]); 3] {
        let [only_old, only_new] = &self.unmatched;
        [
            ("Broken", &self.broken),
            ("Only in the old run", only_old),
            ("Only in the new run", only_new),
        ]
    }

    pub(super) fn summary(&self) -> String {
        let [slower, faster, unsure, same] = VERDICTS.map(|(verdict, _)| self.count(verdict));
        let percent = (self.threshold * 1e4).round() / 100.0;
        format!(
            "{slower} slower, {faster} faster, {unsure} within the noise, {same} within {percent}%"
        )
    }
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
        for (verdict, heading) in VERDICTS {
            if self.count(verdict) == 0 || !(verdict.is_news() || self.shows_all) {
                continue;
            }
            writeln!(f, "\n{heading}:")?;
            for change in self.changes.iter().filter(|change| change.verdict == verdict) {
                writeln!(f, "  {:<width$}  {}", printable(&change.name), details(change))?;
            }
        }

        for (heading, names) in self.lists() {
            let shown = if self.shows_all { names.len() } else { 5 };
            if !names.is_empty() {
                writeln!(f, "\n{heading}:")?;
            }
            names.iter().take(shown).try_for_each(|name| writeln!(f, "  {}", printable(name)))?;
            if names.len() > shown {
                writeln!(f, "  and {} more", names.len() - shown)?;
            }
        }
        writeln!(f, "\n{}", self.summary())
    }
}

impl Change {
    /// The old figure, the new one and the difference, unless it stands for many rows.
    pub(super) fn cells(&self) -> Option<[String; 3]> {
        let ([old, new], show): (_, fn(f32) -> String) = match self.figures {
            Figures::Times(times) => (times, time),
            Figures::Instructions(counts) => (counts, |count| format!("{count:.1} instr.")),
            Figures::Family => return None,
        };
        Some([show(old), show(new), format!("{:+.1}%", 100.0 * (new / old - 1.0))])
    }
}

/// The figures and the evidence, in columns.
fn details(change: &Change) -> String {
    let columns =
        |[old, new, difference]: [String; 3]| format!("{old:>13} → {new:>13}  {difference:>8}");
    let figures = change.cells().map(columns).unwrap_or_default();
    evidence(change).map_or(figures.clone(), |evidence| format!("{figures:39}  ({evidence})"))
}

pub(super) fn evidence(change: &Change) -> Option<String> {
    let (shift, percent) = (change.shift?, |log_ratio: f64| 100.0 * log_ratio.exp_m1());
    let basis = match shift.basis {
        Basis::AllRounds => "all rounds",
        Basis::CalmRounds => "calm rounds",
        Basis::OtherPaths => "beside the other paths",
        Basis::Family => "with the rows like it",
    };
    let margin = shift.noise.margin();
    if margin > LN_2 && !change.verdict.is_news() {
        return Some("too scattered or disturbed to tell".into());
    }
    let [size, low, high] = [0.0, -margin, margin].map(|end| percent(shift.size + end));
    Some(format!("{basis}: {size:+.0}%; 95%: {low:+.0}% to {high:+.0}%"))
}
