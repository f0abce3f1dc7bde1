//! Which figures the rows of a scenario get.

use super::{device_label, scenarios};
use crate::figure::{Axis, Content, Entry, Estimate, Figure, Mark, Series, Style, Unit};
use crate::statistics::{percentile, rarest};
use crate::{Results, Row, Scenario};

const BINS: usize = 90;

/// Every figure of a run.
pub fn figures(run: &Results) -> Vec<Figure> {
    let mut all: Vec<_> = scenarios(run).flat_map(|rows| of_scenario(run, rows)).collect();
    Figure::name_apart(&mut all);
    all
}

/// The values in the order in which they first appear.
fn distinct<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut found = Vec::new();
    for value in values {
        if !found.contains(&value) {
            found.push(value);
        }
    }
    found
}

/// A figure of a row, with the name and unit of its axis.
#[derive(Clone, Copy)]
struct Quantity {
    name: &'static str,
    is_time: bool,
    of: fn(&Row) -> Option<Estimate>,
}

const MEDIAN: Quantity = Quantity {
    name: "median",
    is_time: true,
    of: |row| Some(Estimate::of(row.p50_ns?, row.p50_interval_ns)),
};
const P99: Quantity =
    Quantity { name: "p99", is_time: true, of: |row| Some(Estimate::of(row.tails()[1]?, None)) };
const INSTRUCTIONS: Quantity = Quantity {
    name: "instructions",
    is_time: false,
    of: |row| Some(Estimate::of(row.instructions?, None)),
};

impl Quantity {
    fn axis(self, rows: &[&Row]) -> Axis {
        let reach: Vec<_> =
            rows.iter().filter_map(|row| (self.of)(row)).flat_map(Estimate::reach).collect();
        match self.is_time {
            true => Axis::fitting(&format!("{} time", self.name), Unit::Nanoseconds, &reach),
            false => Axis::fitting(self.name, Unit::Count, &reach),
        }
    }
}

/// The rows of one scenario that ran.
struct Plots<'a> {
    rows: Vec<&'a Row>,
    /// Those of the whole run.
    paths: Vec<&'a str>,
    caption: String,
}

pub(super) fn of_scenario(run: &Results, rows: &[Row]) -> Vec<Figure> {
    let held = if rows.iter().any(|row| row.held) { ", device held" } else { "" };
    let plots = Plots {
        rows: rows.iter().filter(|row| row.executed).collect(),
        paths: distinct(run.results.iter().map(|row| row.path.as_str())),
        caption: format!("{}{held}", device_label(run)),
    };
    let figures = match rows[0].known_scenario() {
        _ if rows[0].is_crossed() => {
            return [MEDIAN, INSTRUCTIONS]
                .into_iter()
                .flat_map(|what| plots.crossed(what))
                .collect();
        }
        Some(Scenario::Operations | Scenario::Step) => {
            vec![plots.list(MEDIAN), plots.list(INSTRUCTIONS)]
        }
        _ if distinct(rows.iter().map(|row| row.size)).len() > 1 => {
            [MEDIAN, P99, INSTRUCTIONS].map(|what| plots.scaling(what)).into()
        }
        Some(Scenario::Stages) => vec![plots.stages(), plots.distributions()],
        _ => {
            vec![plots.list(MEDIAN), plots.distributions(), plots.tails(), plots.list(INSTRUCTIONS)]
        }
    };
    figures.into_iter().flatten().collect()
}

impl Plots<'_> {
    fn figure(&self, what: &str, remark: &str, content: Content) -> Option<Figure> {
        let (is_empty, has_intervals) = match &content {
            Content::Lines { series, .. } => {
                let mut points = series.iter().flat_map(|one| &one.points);
                (series.is_empty(), points.any(|(_, estimate)| estimate.1.is_some()))
            }
            Content::List { entries, .. } => {
                let shows_one =
                    |entry: &Entry| matches!(entry.mark, Mark::Dot) && entry.estimate.1.is_some();
                (entries.is_empty(), entries.iter().any(shows_one))
            }
        };
        let title = format!("{}: {what}", self.rows.first().filter(|_| !is_empty)?.scenario);
        let parts = [&*self.caption, remark, if has_intervals { "95% intervals" } else { "" }];
        let caption = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ");
        Some(Figure::new(title, &caption, content))
    }

    fn has_one_path(&self) -> bool {
        self.rows.iter().all(|row| row.path == self.rows[0].path)
    }

    /// A line for each path and variant, of the points that `points` gives for its rows.
    fn series(&self, points: impl Fn(&Row) -> Vec<(f64, Estimate)>) -> Vec<Series> {
        let keys = distinct(self.rows.iter().map(|row| (&row.path, &row.variant)));
        let series = keys.into_iter().enumerate().map(|(index, (path, variant))| {
            let (name, style) = match variant.as_str() {
                "" => (path.clone(), Style::of_path(path, &self.paths)),
                _ if self.has_one_path() => (variant.clone(), Style::nth(index)),
                _ => (format!("{path}, {variant}"), Style::nth(index)),
            };
            let rows = self.rows.iter().filter(|row| (&row.path, &row.variant) == (path, variant));
            Series { name, style, points: rows.flat_map(|row| points(row)).collect() }
        });
        series.filter(|series| !series.points.is_empty()).collect()
    }

    fn entry(&self, row: &Row, estimate: Estimate, mark: Mark) -> Entry {
        let (group, label) = match row.case() {
            case if self.has_one_path() && !case.is_empty() => (String::new(), case),
            case => (case, row.path.clone()),
        };
        Entry { group, label, style: Style::of_path(&row.path, &self.paths), estimate, mark }
    }

    /// Times as dots with their intervals, and counts as bars from zero.
    fn list(&self, what: Quantity) -> Option<Figure> {
        let entry = |row: &&Row| {
            let mark = if what.is_time { Mark::Dot } else { Mark::Bar(0.0) };
            Some(self.entry(row, (what.of)(row)?, mark))
        };
        let mut entries: Vec<_> = self.rows.iter().filter_map(entry).collect();
        let values = || entries.iter().map(|entry| entry.estimate.0);
        let x = match what.is_time || entries.iter().any(|entry| !entry.group.is_empty()) {
            true => what.axis(&self.rows),
            false => Axis::linear(what.name, Unit::Count, values()),
        };
        if x.at(0.0) > 0.0 {
            // On an axis without zero, a bar's length would mean nothing.
            entries.iter_mut().for_each(|entry| entry.mark = Mark::Dot);
        }
        self.figure(what.name, "", Content::List { x, entries })
    }

    /// A histogram for each row, on one axis.
    fn distributions(&self) -> Option<Figure> {
        let samples: Vec<_> = self.rows.iter().map(|row| row.sorted_samples()).collect();
        // A few outliers would squeeze everything else.
        let ends =
            samples.iter().flat_map(|sorted| [0.0, 0.98].map(|part| percentile(sorted, part)));
        let x = Axis::logarithmic("time", Unit::Nanoseconds, ends.flatten().map(f64::from));
        let entry = |(row, sorted): (&&Row, &Vec<f32>)| {
            let mut bins: Vec<_> =
                (0..BINS).map(|bin| (x.at((bin as f64 + 0.5) / BINS as f64), 0)).collect();
            for share in sorted.iter().map(|&sample| x.share(sample.into())) {
                bins.get_mut((share * BINS as f64) as usize).into_iter().for_each(|bin| bin.1 += 1);
            }
            let median = Estimate::of(percentile(sorted, 0.5)?, None);
            Some(self.entry(row, median, Mark::Histogram(bins)))
        };
        let entries = self.rows.iter().zip(&samples).filter_map(entry).collect();
        self.figure(
            "distribution",
            "outliers cut; medians on the right",
            Content::List { x, entries },
        )
    }

    /// Time against percentile, on an axis that gives each further 9 the same room. A curve ends
    /// where its samples do not support more.
    fn tails(&self) -> Option<Figure> {
        let series = self.series(|row| {
            let sorted = row.sorted_samples();
            let rarities = (0..).map(|step| 10f64.powf(f64::from(step + 4) / 12.0));
            let rarities = [2.0].into_iter().chain(rarities);
            let point = |n: f64| Some((n, Estimate::of(percentile(&sorted, 1.0 - 1.0 / n)?, None)));
            let supported = rarities.take_while(|&n| n <= rarest(sorted.len()) + 1e-6);
            supported.filter_map(point).collect()
        });
        let points = || series.iter().flat_map(|one| &one.points);
        let most = points().map(|point| point.0).reduce(f64::max).filter(|&most| most > 9.9)?;
        let ticks = [2.0, 10.0, 100.0, 1e3, 1e4, 1e5].into_iter().filter(|&n| n <= most + 1e-6);
        let x =
            Axis::logarithmic("percentile", Unit::Rarity, [2.0, most]).with_ticks(ticks.collect());
        let y = Axis::logarithmic("time", Unit::Nanoseconds, points().map(|point| point.1.0));
        self.figure("tail", "", Content::Lines { x, y, series })
    }

    fn scaling(&self, what: Quantity) -> Option<Figure> {
        let series = self.series(|row| Vec::from_iter(row.size.map(f64::from).zip((what.of)(row))));
        let sizes = series.iter().flat_map(|one| &one.points).map(|point| point.0).collect();
        let unit = self.rows.first()?.known_scenario().map_or("size", Scenario::size_unit);
        let (x, y) = (Axis::marking(unit, Unit::Count, sizes), what.axis(&self.rows));
        self.figure(what.name, "", Content::Lines { x, y, series })
    }

    /// The median of each stage, starting where the one before it ends.
    fn stages(&self) -> Option<Figure> {
        let (mut entries, mut totals) = (Vec::new(), Vec::new());
        for path in distinct(self.rows.iter().map(|row| &row.path)) {
            let mut start = 0.0;
            for row in self.rows.iter().filter(|row| row.path == *path) {
                let Some(estimate) = (MEDIAN.of)(row) else { continue };
                let entry = self.entry(row, estimate, Mark::Bar(start));
                entries.push(Entry { group: path.clone(), label: row.variant.clone(), ..entry });
                start += estimate.0.max(0.0);
            }
            totals.push(start);
        }
        let x = Axis::linear("time", Unit::Nanoseconds, totals);
        self.figure("medians", "", Content::List { x, entries })
    }

    /// The first factor along the axis, a line for each level of the second, and a figure for each
    /// combination of the rest. The path is the last factor.
    fn crossed(&self, what: Quantity) -> Vec<Figure> {
        let levels = |row: &Row| {
            let path = (!self.has_one_path()).then(|| ("path".to_owned(), row.path.clone()));
            Vec::from_iter(row.levels().into_iter().chain(path))
        };
        let all: Vec<_> = self.rows.iter().map(|row| (levels(row), *row)).collect();
        let rest = |levels: &[(String, String)]| {
            let words = levels.iter().skip(2).map(|(factor, level)| format!("{factor}={level}"));
            Vec::from_iter(words).join(", ")
        };
        let level = |levels: &[(String, String)], index: usize| {
            levels.get(index).map(|(_, level)| level.clone()).unwrap_or_default()
        };
        let [across, lines] =
            [0, 1].map(|index| distinct(all.iter().map(|(of, _)| level(of, index))));
        let figure = |fixed: String| {
            let factors: Vec<_> =
                all[0].0.iter().take(2).map(|(factor, _)| factor.as_str()).collect();
            let line = |(index, name): (usize, &String)| {
                let rows = all.iter().filter(|(of, _)| rest(of) == fixed && level(of, 1) == *name);
                let point = |(of, row): &(Vec<_>, &Row)| {
                    let place = across.iter().position(|one| *one == level(of, 0))?;
                    Some((place as f64, (what.of)(row)?))
                };
                let (name, style) = match factors.get(1) {
                    Some(&"path") => (name.clone(), Style::of_path(name, &self.paths)),
                    Some(factor) => (format!("{factor}={name}"), Style::nth(index)),
                    None => (String::new(), Style::nth(0)),
                };
                Series { name, style, points: rows.filter_map(point).collect() }
            };
            let series = lines.iter().enumerate().map(line).filter(|one| !one.points.is_empty());
            // All figures of one cross have the same axes, so that they can stand side by side.
            let (x, y) = (Axis::levels(factors.first()?, across.clone()), what.axis(&self.rows));
            let counted = if what.is_time { "" } else { "instructions, " };
            let fixed = if fixed.is_empty() { String::new() } else { format!(" at {fixed}") };
            let title = format!("{counted}{}{fixed}", factors.join(" by "));
            let remark = if self.has_one_path() {
                format!("path {}", self.rows[0].path)
            } else {
                String::new()
            };
            self.figure(&title, &remark, Content::Lines { x, y, series: series.collect() })
        };
        distinct(all.iter().map(|(of, _)| rest(of))).into_iter().filter_map(figure).collect()
    }
}
