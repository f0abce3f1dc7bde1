//! Axes whose ticks are round in their own unit, and few enough for a column.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::report::{digits, time};

/// What an axis counts.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Unit {
    Nanoseconds,
    Count,
    /// A new figure over an old one, shown as a change in percent.
    Ratio,
    /// The n of "one sample in n is slower", shown as a percentile.
    Rarity,
    /// The index of one of these names.
    Levels(Vec<String>),
}

#[derive(Debug, Clone)]
pub(crate) struct Axis {
    pub(super) name: String,
    pub(super) unit: Unit,
    ends: [f64; 2],
    pub(super) is_logarithmic: bool,
    ticks: Vec<f64>,
}

fn extremes(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let usable = values.into_iter().filter(|value| *value > 0.0 && value.is_finite());
    let ends = usable.map(|value| [value; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    ends.unwrap_or([1.0; 2]).map(|end| end.clamp(1e-6, 1e15))
}

impl Axis {
    /// From zero, which shows ratios as they are.
    pub(crate) fn linear(name: &str, unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let high = 1.04 * extremes(values)[1];
        let power = 10f64.powf((high / 4.0).log10().floor());
        let steps = [1.0, 2.0, 5.0, 10.0].map(|step| step * power);
        let step = steps.into_iter().find(|step| high / step < 4.5).unwrap_or(high);
        let ticks = (0..=(high / step) as u32).map(|index| f64::from(index) * step).collect();
        Self { name: name.into(), unit, ends: [0.0, high], is_logarithmic: false, ticks }
    }

    pub(crate) fn logarithmic(
        name: &str,
        unit: Unit,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let [low, high] = extremes(values);
        let room = (1.6 * low / high).max((high / low).powf(0.05)).max(1.1);
        let ends = [low / room, high * room];
        let within = |steps: &[f64], stride| -> Vec<f64> {
            let powers = (-6..16).step_by(stride).map(|power| 10f64.powi(power));
            let round = powers.flat_map(|power| steps.iter().map(move |step| step * power));
            round.filter(|tick| (ends[0]..=ends[1]).contains(tick)).collect()
        };
        let dense: &[f64] = if unit == Unit::Ratio {
            &[1.0, 1.25, 1.5, 2.0, 5.0, 8.0]
        } else {
            &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0]
        };
        let choices =
            [(dense, 1), (&[1.0, 2.0, 5.0], 1), (&[1.0, 3.0], 1), (&[1.0], 1), (&[1.0], 2)];
        let ticks = choices.into_iter().map(|(steps, stride)| within(steps, stride));
        let ticks = { ticks }.find(|ticks| ticks.len() <= 4).unwrap_or_else(|| within(&[1.0], 6));
        Self { name: name.into(), unit, ends, is_logarithmic: true, ticks }
    }

    /// Linear, unless the smallest value would then be hard to tell from zero.
    pub(crate) fn fitting(name: &str, unit: Unit, values: &[f64]) -> Self {
        let [low, high] = extremes(values.iter().copied());
        let make = if high / low > 10.0 { Self::logarithmic } else { Self::linear };
        make(name, unit, values.iter().copied())
    }

    /// Logarithmic, with a tick at each value.
    pub(crate) fn marking(name: &str, unit: Unit, mut ticks: Vec<f64>) -> Self {
        ticks.sort_by(f64::total_cmp);
        ticks.dedup();
        Self { ticks: ticks.clone(), ..Self::logarithmic(name, unit, ticks) }
    }

    pub(crate) fn levels(name: &str, levels: Vec<String>) -> Self {
        let ticks = (0..levels.len()).map(|index| index as f64).collect();
        let ends = [-0.5, levels.len() as f64 - 0.5];
        Self { name: name.into(), unit: Unit::Levels(levels), ends, is_logarithmic: false, ticks }
    }

    pub(crate) fn with_ticks(self, ticks: Vec<f64>) -> Self {
        Self { ticks, ..self }
    }

    /// How far along it `value` lies, from 0 to 1.
    pub(crate) fn share(&self, value: f64) -> f64 {
        let [low, high] = self.ends;
        let value = value.max(low).min(high);
        match self.is_logarithmic {
            true => (value / low).ln() / (high / low).ln(),
            false => (value - low) / (high - low),
        }
    }

    /// The inverse of [`share`](Self::share).
    pub(crate) fn at(&self, share: f64) -> f64 {
        let [low, high] = self.ends;
        if self.is_logarithmic {
            low * (high / low).powf(share)
        } else {
            low + share * (high - low)
        }
    }

    /// A value for a reader.
    pub(super) fn show(&self, value: f64) -> String {
        match &self.unit {
            Unit::Nanoseconds => time(value as f32),
            Unit::Count => digits(value as f32),
            Unit::Ratio if value >= 3.0 => format!("{}×", digits(value as f32)),
            Unit::Ratio => format!("{:+.0}%", 100.0 * (value - 1.0)).replace("-0%", "+0%"),
            Unit::Rarity | Unit::Levels(_) => self.datum(value),
        }
    }

    /// A value for a table of data.
    pub(super) fn datum(&self, value: f64) -> String {
        match &self.unit {
            Unit::Rarity => ((100.0 - 100.0 / value) as f32).to_string(),
            Unit::Levels(names) => names.get(value.round() as usize).cloned().unwrap_or_default(),
            _ => (value as f32).to_string(),
        }
    }

    /// The heading of its column in that table.
    pub(super) fn column(&self) -> String {
        match self.unit {
            Unit::Nanoseconds => format!("{} (ns)", self.name),
            Unit::Ratio => "new / old".into(),
            _ => self.name.clone(),
        }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (f64::from(to - from) * self.share(*value)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.ends[0]..self.ends[1]
    }
}

impl ValueFormatter<f64> for Axis {
    /// A round value needs no trailing zeros.
    fn format_ext(&self, tick: &f64) -> String {
        match self.unit {
            Unit::Levels(_) | Unit::Rarity => crate::report::printable(&self.datum(*tick)),
            Unit::Count if *tick >= 1e6 => format!("{}M", (tick / 1e6) as f32),
            Unit::Count => self.datum(*tick),
            Unit::Ratio if *tick == 1.0 => "none".into(),
            _ if *tick == 0.0 => "0".into(),
            _ => {
                let text = self.show(*tick);
                let (number, unit) = text.split_at(text.find([' ', '×', '%']).unwrap_or(0));
                match number.contains('.') {
                    true => format!("{}{unit}", number.trim_end_matches('0').trim_end_matches('.')),
                    false => text.clone(),
                }
            }
        }
    }
}
