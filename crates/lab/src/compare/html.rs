//! A comparison as a page, and its figures.

use std::io::{self, Write};

use super::Comparison;
use super::judge::{Change, Figures, Verdict};
use super::text::{VERDICTS, evidence};
use crate::figure::{Axis, Content, Entry, Estimate, Figure, Mark, Style, Unit};
use crate::report::{escape, page};

/// A longer figure would not fit a page of a paper.
const MOST_ENTRIES: usize = 14;

/// The change that was judged, which for a time may differ from that of the two medians.
fn estimate(change: &Change) -> Option<Estimate> {
    match (change.shift, change.figures) {
        (Some(shift), _) => {
            let ends = [-1.0, 1.0].map(|side| (shift.size + side * shift.noise.margin()).exp());
            Some(Estimate(shift.size.exp(), Some(ends)))
        }
        (None, Figures::Times([old, new]) | Figures::Instructions([old, new])) => {
            Some(Estimate::of(new / old, None))
        }
        (None, Figures::Family) => None,
    }
}

impl Comparison {
    /// The largest changes and the main rows, in time and in instructions.
    pub fn figures(&self) -> Vec<Figure> {
        let is_main = |change: &Change| {
            ["enqueue ", "round-trip ", "step "].iter().any(|start| change.name.starts_with(start))
        };
        // Where a run has none of the usual rows, all of its rows are the main ones.
        let has_main = self.changes.iter().any(is_main);
        let mut figures = Vec::new();
        for (unit, is_count) in [("time", false), ("instructions", true)] {
            let all = || {
                let is_of_unit = move |change: &&Change| {
                    matches!(change.figures, Figures::Instructions(_)) == is_count
                };
                self.changes.iter().filter(is_of_unit).filter_map(|one| Some((one, estimate(one)?)))
            };
            let mut news: Vec<_> = all().filter(|(change, _)| change.verdict.is_news()).collect();
            news.sort_by(|a, b| b.1.0.ln().abs().total_cmp(&a.1.0.ln().abs()));
            news.truncate(MOST_ENTRIES);
            news.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
            let main = all().filter(|(change, _)| !has_main || is_main(change));
            figures.extend(self.figure(format!("{unit}: largest changes"), news));
            figures.extend(
                self.figure(format!("{unit}: main rows"), main.take(MOST_ENTRIES).collect()),
            );
        }
        figures
    }

    fn figure(&self, title: String, changes: Vec<(&Change, Estimate)>) -> Option<Figure> {
        let entry = |(change, estimate): (&Change, Estimate)| {
            let (group, label) = change
                .name
                .split_once(' ')
                .filter(|_| !matches!(change.figures, Figures::Family))
                .unwrap_or(("many rows", &change.name));
            let style =
                Style::of_change(change.verdict.is_news(), change.verdict == Verdict::Slower);
            Entry { group: group.into(), label: label.into(), style, estimate, mark: Mark::Dot }
        };
        let reach = changes.iter().flat_map(|(_, estimate)| estimate.reach());
        let x = Axis::logarithmic("change", Unit::Ratio, reach.chain([0.85, 1.2]));
        let has_intervals = changes.iter().any(|(_, estimate)| estimate.1.is_some());
        let intervals = if has_intervals { "; strongest evidence, 95% intervals" } else { "" };
        let caption = format!("{}{intervals}; filled marks are beyond the noise", self.device);
        let entries: Vec<_> = changes.into_iter().map(entry).collect();
        (!entries.is_empty()).then(|| Figure::new(title, &caption, Content::List { x, entries }))
    }

    /// Writes one page that needs no other file. It has every row, changed or not.
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        page::begin(out, "Two runs compared")?;
        writeln!(out, r#"<div id="answer">"#)?;
        let extreme = |verdict, label| {
            let changes = self.changes.iter().filter(|change| change.verdict == verdict);
            let sized = changes.filter_map(|change| Some((change, estimate(change)?.0)));
            let (change, ratio) = sized.max_by(|a, b| a.1.ln().abs().total_cmp(&b.1.ln().abs()))?;
            let unit = if matches!(change.figures, Figures::Instructions(_)) {
                "instructions"
            } else {
                "time"
            };
            Some((
                label,
                format!(
                    "The largest change is in {}: {:+.0}% in {unit}.",
                    change.name,
                    100.0 * (ratio - 1.0)
                ),
            ))
        };
        let broken = format!("{} of the rows that ran before.", self.broken.len());
        let lines = [
            Some(("Figures", format!("{}.", self.summary()))),
            extreme(Verdict::Slower, "Slower"),
            extreme(Verdict::Faster, "Faster"),
            (!self.broken.is_empty()).then_some(("Broken", broken)),
        ];
        page::terms(out, lines.into_iter().flatten())?;
        writeln!(out, "</div>")?;
        page::caveats(out, &self.notes)?;
        page::figures(out, &self.figures())?;

        writeln!(out, "<h2>Set-up</h2>")?;
        if self.differences.is_empty() {
            writeln!(out, "<p>The set-up is the same.</p>")?;
        } else {
            let names = self.differences.iter().map(|(name, _)| name.clone()).collect();
            let [before, after] = [0, 1].map(|run| {
                self.differences.iter().map(|(_, values)| values[run].clone()).collect()
            });
            page::table(out, &[("set-up", names), ("before", before), ("after", after)])?;
        }
        let [broken, only_old, only_new] = self.lists();
        write_list(out, broken)?;
        for (verdict, heading) in
            VERDICTS.into_iter().filter(|(verdict, _)| self.count(*verdict) != 0)
        {
            let changes = || self.changes.iter().filter(|change| change.verdict == verdict);
            let figure = |index: usize| {
                changes()
                    .map(|change| {
                        change.cells().map(|cells| cells[index].clone()).unwrap_or_default()
                    })
                    .collect()
            };
            writeln!(out, "<h2>{heading}</h2>")?;
            let columns = [
                ("row", changes().map(|change| change.name.clone()).collect()),
                ("old", figure(0)),
                ("new", figure(1)),
                ("change", figure(2)),
                (
                    "evidence",
                    changes().map(|change| evidence(change).unwrap_or_default()).collect(),
                ),
            ];
            page::table(out, &columns)?;
        }
        [only_old, only_new].into_iter().try_for_each(|list| write_list(out, list))?;
        page::end(out)
    }
}

fn write_list(out: &mut dyn Write, (heading, names): (&str, &[String])) -> io::Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    writeln!(out, "<h2>{heading}</h2><ul>")?;
    names.iter().try_for_each(|name| writeln!(out, "<li>{}</li>", escape(name)))?;
    writeln!(out, "</ul>")
}
