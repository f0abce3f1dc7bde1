//! What a run has found, in a few lines.

mod code;
mod settings;

use crate::report::{digits, time};
use crate::statistics::{Spread, trimmed_mean};
use crate::{Results, Row};

pub(crate) struct Answer {
    /// Each has a label, which is empty if it is that of the line before.
    pub(crate) lines: Vec<(&'static str, String)>,
    /// Rust that makes a stream with the settings that beat the defaults, or nothing.
    pub(crate) code: String,
}

impl Answer {
    pub(crate) fn of(run: &Results) -> Self {
        let reader = Reader(run);
        let (settings, code) = settings::verdict(run);
        let topics = [
            ("Launch", reader.launch()),
            ("Step", reader.step()),
            ("Round trip", reader.round_trip()),
            ("Floor", Vec::from_iter(reader.floor())),
            ("Settings", settings),
        ];
        let mut lines = Vec::new();
        for (label, texts) in topics {
            lines.extend([label].into_iter().chain(std::iter::repeat("")).zip(texts));
        }
        let failed = run.failures().count();
        if failed != 0 {
            lines.push(("Failed", format!("{failed} of {} rows.", run.results.len())));
        }
        Self { lines, code }
    }
}

struct Reader<'a>(&'a Results);

/// A figure of a row, and how to print it.
type Cost = (fn(&Row) -> Option<f32>, fn(f32) -> String);
const TIME: Cost = (|row| row.p50_ns, time);
const INSTRUCTIONS: Cost = (|row| row.instructions, |count| format!("{count:.0} instructions"));

impl Reader<'_> {
    /// The row of a scenario's plain case, at its smallest size.
    fn row(&self, scenario: &str, path: &str) -> Option<&Row> {
        let is_it = |row: &&Row| row.scenario == scenario && row.path == path;
        self.0.results.iter().filter(is_it).find(|row| row.executed && row.variant.is_empty())
    }

    /// Each of `paths` and the user's dispatchers with its cost, set against `baseline` if that ran.
    fn costs(&self, scenario: &str, paths: &[&str], baseline: &str, cost: Cost) -> Option<String> {
        let (figure, show) = cost;
        let against = self.row(scenario, baseline).and_then(|row| Some((row, figure(row)?)));
        let describe = |path: &str| {
            let row = self.row(scenario, path)?;
            let value = figure(row)?;
            let ratio = against.filter(|(_, theirs)| value > 0.0 && *theirs > 0.0);
            let ratio = ratio.map_or(String::new(), |(other, theirs)| {
                let is_unsure = Some(value) == row.p50_ns && may_be_equal(row, other);
                let doubt = if is_unsure { ", which noise may explain" } else { "" };
                match theirs / value {
                    times @ 2.0.. => format!(" (1/{} of HIP's{doubt})", rounded(times)),
                    times => format!(" ({:.2} times HIP's{doubt})", times.recip()),
                }
            });
            Some(format!("{path} {}{ratio}", show(value)))
        };
        let own = self.0.method.dispatchers.keys().map(String::as_str);
        let mut parts: Vec<_> = paths.iter().copied().chain(own).filter_map(describe).collect();
        parts.extend(against.map(|(_, theirs)| format!("{baseline} {}", show(theirs))));
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    fn launch(&self) -> Vec<String> {
        let costs = |cost| self.costs("enqueue", &["launch", "prepared"], "hip", cost);
        let lines = [TIME, INSTRUCTIONS].into_iter().filter_map(costs);
        lines.map(|costs| format!("The host pays: {costs}.")).collect()
    }

    fn step(&self) -> Vec<String> {
        let Some(size) = self.row("step", "graph").map(Row::case) else { return Vec::new() };
        let costs = |cost| self.costs("step", &["graph"], "hip-graph", cost);
        let lines = [TIME, INSTRUCTIONS].into_iter().filter_map(costs);
        lines.map(|costs| format!("For {size} with copies and changing values: {costs}.")).collect()
    }

    fn round_trip(&self) -> Vec<String> {
        let is_virtual = self.0.set_up.device.is_virtual;
        // An interpreter's time says nothing about a ratio on hardware.
        let baseline = if is_virtual { "" } else { "hip" };
        let total = self.costs("round-trip", &["launch", "prepared", "resident"], baseline, TIME);
        let whose =
            if is_virtual { "With an interpreter as the GPU" } else { "From launch to wake-up" };
        let total = total.map(|costs| format!("{whose}: {costs}."));
        total
            .into_iter()
            .chain(["prepared", "launch"].into_iter().find_map(|path| self.stages(path)))
            .collect()
    }

    fn stages(&self, path: &str) -> Option<String> {
        let rows = self.0.results.iter().filter(|row| row.scenario == "stages" && row.path == path);
        let stages: Vec<(&Row, f32)> =
            rows.map(|row| Some((row, row.p50_ns?))).collect::<Option<_>>()?;
        let total = Some(stages.iter().map(|stage| stage.1.max(0.0)).sum::<f32>())
            .filter(|sum| *sum > 0.0)?;
        let describe = |&(row, ns): &(&Row, f32)| {
            let error = row.clock_error_ns.filter(|error| *error > 0.1 * ns.abs());
            let error = error.map(|error| format!(" ± {}", time(error))).unwrap_or_default();
            format!("{} {}{error} ({:.0}%)", row.variant, time(ns), 100.0 * ns.max(0.0) / total)
        };
        Some(format!("It goes to: {}.", Vec::from_iter(stages.iter().map(describe)).join(", ")))
    }

    fn floor(&self) -> Option<String> {
        let median = |path| Some((path, self.row("round-trip", path)?.p50_ns?));
        let trips = [median("prepared").or_else(|| median("launch")), median("resident")];
        let Some((_, floor)) = median("echo").filter(|(_, floor)| *floor > 0.0) else {
            return trips[0].map(|_| "The link's floor, the path echo, is not in this run.".into());
        };
        let distance =
            |(path, ns): (&str, f32)| format!("; {path} takes {} times that", digits(ns / floor));
        let distances: String = trips.into_iter().flatten().map(distance).collect();
        let link = match self.0.set_up.device.is_virtual {
            true => " Here the link is only the way between two cores.",
            false => "",
        };
        Some(format!("A word to a running kernel and back takes {}{distances}.{link}", time(floor)))
    }
}

fn rounded(times: f32) -> String {
    if times < 9.95 { format!("{times:.1}") } else { format!("{times:.0}") }
}

/// Whether the 95% interval of their ratio, from process to process, holds 1.
fn may_be_equal(a: &Row, b: &Row) -> bool {
    let Some(ratios) = settings::log_ratios(a, b) else { return false };
    Spread::of(ratios.clone()).is_some_and(|noise| trimmed_mean(&ratios).abs() <= noise.margin())
}
