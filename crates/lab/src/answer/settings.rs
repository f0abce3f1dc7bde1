//! Which settings made a difference that noise does not explain.
//!
//! The levels of a factor were measured in the same processes, so each process gives one ratio, in
//! which its luck cancels. A run makes many comparisons, and they share one chance of a false find.

use std::collections::BTreeMap;

use super::code;
use crate::statistics::{Spread, chance_of_heads, trimmed_mean};
use crate::{Factor, Results, Row};

/// A smaller difference is not worth a line of code.
const THRESHOLD: f64 = 0.10;
/// Each level has its own queue and memory, whose luck may be the same in every process.
const BIAS: f64 = 0.02;
/// The chance that a run without any difference reports one.
const FALSE_FINDS: f64 = 0.04;
const FEWEST_PROCESSES: usize = 3;
const MOST_LINES: usize = 6;

/// The settings that a program chooses freely, with the library's defaults.
const DEFAULTS: [(Factor, &str); 5] = [
    (Factor::FenceScope, "agent"),
    (Factor::BarrierBit, "set"),
    (Factor::KernargPlace, "host"),
    (Factor::WaitMode, "spin-then-block"),
    (Factor::QueueSize, "4096"),
];

/// One level against another.
struct Contrast<'a> {
    factor: Factor,
    level: String,
    /// The default, if the run has it.
    baseline: String,
    is_against_default: bool,
    /// One of its rows.
    row: &'a Row,
    /// The levels of the other factors, if it is not taken over all of them.
    only_at: String,
    /// The logarithm of the ratio of times, in each process.
    ratios: Vec<f64>,
}

impl Contrast<'_> {
    fn size(&self) -> f64 {
        trimmed_mean(&self.ratios)
    }

    fn noise(&self) -> Option<Spread> {
        let spread =
            Spread::of(self.ratios.clone()).filter(|_| self.ratios.len() >= FEWEST_PROCESSES);
        Some(spread?.and(BIAS))
    }

    /// The chance that noise made it out of a harmless difference, a third of the threshold.
    fn chance(&self) -> f64 {
        let (size, threshold) = (self.size().abs(), THRESHOLD.ln_1p());
        let noise = self.noise().filter(|_| size > threshold);
        let Some(noise) = noise else { return 1.0 };
        // On a busy machine the ratios of a huge difference scatter too much for the t-test, but
        // they all lie on one side.
        let beyond = self.ratios.iter().filter(|ratio| *ratio * self.size().signum() > threshold);
        let by_sides = chance_of_heads(beyond.count(), self.ratios.len());
        // Two tests are two tries.
        2.0 * noise.chance_of(size - threshold / 3.0).min(by_sides)
    }

    fn describe(&self) -> String {
        let Self { factor, level, baseline, row, only_at, .. } = self;
        let (size, margin) = (self.size(), self.noise().map_or(0.0, Spread::margin));
        let [ratio, low, high] =
            [0.0, -margin, margin].map(|end| crate::report::digits((size + end).exp() as f32));
        let verdict = if size < 0.0 { "faster" } else { "slower" };
        let scenario =
            if row.is_crossed() { format!(" in {}", row.scenario) } else { String::new() };
        format!(
            "{factor}={level} is {verdict} than {baseline} for {}{scenario}{only_at}: \
             {ratio} times the time (95%: {low} to {high}).",
            row.path
        )
    }
}

pub(super) fn log_ratios(row: &Row, baseline: &Row) -> Option<Vec<f64>> {
    let [these, those] = [row, baseline].map(|row| &row.process_p50_ns);
    let ratios = these.iter().zip(those).map(|(this, that)| f64::from(this / that).ln());
    let ratios: Vec<_> = ratios.collect();
    let is_sound = these.len() == those.len() && ratios.iter().all(|ratio| ratio.is_finite());
    (is_sound && !ratios.is_empty()).then_some(ratios)
}

/// Every level of `factor` against its baseline, with all else equal.
fn contrasts<'a>(run: &'a Results, factor: Factor, default: &str) -> Vec<Contrast<'a>> {
    let mut families = BTreeMap::<_, Vec<(String, &Row)>>::new();
    for row in run.results.iter().filter(|row| row.executed) {
        let (own, others): (Vec<_>, Vec<_>) =
            row.levels().into_iter().partition(|(name, _)| name == factor.name());
        if let Some((_, level)) = own.into_iter().next() {
            families.entry((&row.scenario, &row.path, others)).or_default().push((level, row));
        }
    }
    let mut pairs = BTreeMap::<_, Vec<Contrast<'a>>>::new();
    for ((scenario, path, others), rows) in families {
        let (baseline, base) = rows.iter().find(|(level, _)| level == default).unwrap_or(&rows[0]);
        let only_at = others.iter().map(|(name, level)| format!("{name}={level}"));
        let only_at = Vec::from_iter(only_at).join(", ");
        for (level, row) in rows.iter().filter(|(level, _)| level != baseline) {
            let contrast = log_ratios(row, base).map(|ratios| Contrast {
                factor,
                level: level.clone(),
                baseline: baseline.clone(),
                is_against_default: baseline == default,
                row,
                only_at: if others.is_empty() { String::new() } else { format!(" at {only_at}") },
                ratios,
            });
            pairs
                .entry((scenario, path, level.clone(), baseline.clone()))
                .or_default()
                .extend(contrast);
        }
    }
    pairs.into_values().flat_map(pooled).collect()
}

/// One contrast over all levels of the other factors, unless its size depends on those.
fn pooled(mut all: Vec<Contrast<'_>>) -> Vec<Contrast<'_>> {
    let Some(processes) = all.first().map(|first| first.ratios.len()) else { return all };
    let sizes = || all.iter().map(Contrast::size);
    let range = sizes().fold(f64::MIN, f64::max) - sizes().fold(f64::MAX, f64::min);
    if all.len() > 1 && range < THRESHOLD && all.iter().all(|one| one.ratios.len() == processes) {
        let mean =
            |process| all.iter().map(|one| one.ratios[process]).sum::<f64>() / all.len() as f64;
        (all[0].ratios, all[0].only_at) = ((0..processes).map(mean).collect(), String::new());
        all.truncate(1);
    }
    all
}

/// Whether the virtual GPU differs in it for reasons of its own, however it is set up.
fn measures_the_stand_in(contrast: &Contrast<'_>) -> bool {
    match contrast.factor {
        // These show how Linux schedules the interpreter's thread.
        Factor::WaitMode | Factor::QueueSize => true,
        // Each such launch flushes its arguments, here between two cores and not across a bus.
        Factor::KernargPlace => contrast.row.path == "launch",
        _ => false,
    }
}

/// The lines of the answer, and the code for the settings that beat the defaults.
pub(super) fn verdict(run: &Results) -> (Vec<String>, String) {
    let is_virtual = run.set_up.device.is_virtual;
    let all = DEFAULTS.into_iter().flat_map(|(factor, default)| contrasts(run, factor, default));
    let all: Vec<_> = all.filter(|one| !(is_virtual && measures_the_stand_in(one))).collect();
    if all.is_empty() {
        return Default::default();
    }
    if all.iter().all(|one| one.ratios.len() < FEWEST_PROCESSES) {
        let line = format!("Telling them from noise takes at least {FEWEST_PROCESSES} processes.");
        return (vec![line], String::new());
    }
    let (count, mut found) = (all.len() as f64, all);
    found.retain(|one| one.chance() * count <= FALSE_FINDS);
    found.sort_by(|a, b| b.size().abs().total_cmp(&a.size().abs()));

    let mut lines: Vec<_> = found.iter().take(MOST_LINES).map(Contrast::describe).collect();
    if found.len() > MOST_LINES {
        lines.push(format!("{} smaller differences are in the tables.", found.len() - MOST_LINES));
    }
    let best = if is_virtual { Vec::new() } else { winners(&found) };
    lines.push(
        match (found.is_empty(), is_virtual) {
            (true, _) => "None made a difference of a tenth that noise does not explain.",
            (false, true) => "That is the virtual GPU's doing, so nothing is recommended.",
            _ if best.is_empty() => "None beats the library's defaults throughout.",
            _ => "These beat the library's defaults on this GPU:",
        }
        .into(),
    );
    (lines, code::for_stream(&best))
}

/// For each factor, the level that gains a stream most over the default and loses nowhere.
fn winners<'a>(found: &'a [Contrast<'_>]) -> Vec<(Factor, &'a str)> {
    let on_stream = || {
        let is_stream = |one: &&Contrast<'_>| matches!(&*one.row.path, "launch" | "prepared");
        found.iter().filter(|one| one.is_against_default).filter(is_stream)
    };
    let winner = |(factor, _)| {
        let of_factor = || on_stream().filter(move |one| one.factor == factor);
        let loses = |level: &str| of_factor().any(|one| one.level == level && one.size() > 0.0);
        // A gain that needs another factor's level is no advice on its own.
        let mut gains = of_factor().filter(|one| one.size() < 0.0 && holds_alone(one));
        gains.find(|one| !loses(&one.level)).map(|one| (factor, one.level.as_str()))
    };
    DEFAULTS.into_iter().filter_map(winner).collect()
}

/// Whether it was found with the other settings at their defaults, or at all of their levels.
fn holds_alone(contrast: &Contrast<'_>) -> bool {
    let is_default = |(name, level): &(String, String)| {
        let default = DEFAULTS.iter().find(|(factor, _)| factor.name() == name);
        name == contrast.factor.name() || default.is_none_or(|(_, default)| default == level)
    };
    contrast.only_at.is_empty() || contrast.row.levels().iter().all(is_default)
}
