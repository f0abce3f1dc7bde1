//! A comparison in words.

use std::f64::consts::LN_2;
use std::fmt;

use super::Comparison;
use super::judge::{Change, Figures, Verdict};
use super::series::Basis;
use crate::report::{printable, time};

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
            if self.count(verdict) == 0 || !(verdict.is_news() || self.shows_all) {
                continue;
            }
            writeln!(f, "\n{heading}:")?;
            for change in self.changes.iter().filter(|change| change.verdict == verdict) {
                writeln!(f, "  {:<width$}  {}", printable(&change.name), details(change))?;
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

/// The figures and the evidence, in columns.
fn details(change: &Change) -> String {
    let percent = |log_ratio: f64| 100.0 * log_ratio.exp_m1();
    let pair = |[old, new]: [f32; 2], show: fn(f32) -> String| {
        let difference = 100.0 * (new / old - 1.0);
        format!("{:>13} → {:>13}  {difference:>+7.1}%", show(old), show(new))
    };
    let figures = match change.figures {
        Figures::Times(times) => pair(times, time),
        Figures::Instructions(counts) => pair(counts, |count| format!("{count:.1} instr.")),
        Figures::Family => String::new(),
    };
    let Some(shift) = change.shift else { return figures };
    let basis = match shift.basis {
        Basis::AllRounds => "all rounds",
        Basis::CalmRounds => "calm rounds",
        Basis::OtherPaths => "beside the other paths",
        Basis::Family => "with the rows like it",
    };
    let margin = shift.noise.margin();
    if margin > LN_2 && !change.verdict.is_news() {
        return format!("{figures:39}  (too scattered or disturbed to tell)");
    }
    let [size, low, high] = [0.0, -margin, margin].map(|end| percent(shift.size + end));
    format!("{figures:39}  ({basis}: {size:+.0}%; 95%: {low:+.0}% to {high:+.0}%)")
}
