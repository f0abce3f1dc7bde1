//! Plots for a page or a paper: one column wide, and readable without colour.
//!
//! A [`Figure`] is data. `draw` turns it into SVG with plotters, and [`Figure::csv`] into a table.

mod axis;
mod draw;
mod style;

use std::io;

pub(crate) use axis::{Axis, Unit};
pub(crate) use style::Style;

use crate::report::escape;

/// One plot with its data.
#[derive(Debug, Clone)]
pub struct Figure {
    /// The start of its files' names: lower-case letters, digits and hyphens.
    name: String,
    title: String,
    /// Where and how it was measured, as a figure travels without its page.
    caption: String,
    content: Content,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Lines {
        x: Axis,
        y: Axis,
        series: Vec<Series>,
    },
    /// One labelled entry below another, on a common axis.
    List {
        x: Axis,
        entries: Vec<Entry>,
    },
}

/// A value, with its 95% interval if it has one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Estimate(pub(crate) f64, pub(crate) Option<[f64; 2]>);

impl Estimate {
    pub(crate) fn of(value: f32, interval: Option<[f32; 2]>) -> Self {
        Self(value.into(), interval.map(|ends| ends.map(f64::from)))
    }

    /// What an axis should hold. A very wide interval runs off it, and does not squeeze the rest.
    pub(crate) fn reach(self) -> [f64; 2] {
        let [low, high] = self.1.unwrap_or([self.0; 2]);
        if self.0 > 0.0 { [low.max(self.0 / 2.0), high.min(self.0 * 2.0)] } else { [self.0; 2] }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Series {
    pub(crate) name: String,
    pub(crate) style: Style,
    pub(crate) points: Vec<(f64, Estimate)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    /// A heading that it shares with its neighbours, or nothing.
    pub(crate) group: String,
    pub(crate) label: String,
    pub(crate) style: Style,
    /// Its value is also printed on the right.
    pub(crate) estimate: Estimate,
    pub(crate) mark: Mark,
}

#[derive(Debug, Clone)]
pub(crate) enum Mark {
    Dot,
    /// As long as the value, from this start.
    Bar(f64),
    /// A histogram: the middle of each bin, and its samples.
    Histogram(Vec<(f64, usize)>),
}

impl Figure {
    pub(crate) fn new(title: String, caption: &str, content: Content) -> Self {
        let words = title.split(|letter: char| !letter.is_ascii_alphanumeric());
        let mut name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        name.truncate(150);
        let name = if name.is_empty() { "figure".into() } else { name.to_lowercase() };
        Self { name, title, caption: caption.into(), content }
    }

    /// A name for its files, without an extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Numbers the names that repeat.
    pub(crate) fn name_apart(figures: &mut [Self]) {
        let mut taken = std::collections::BTreeSet::new();
        for figure in figures {
            let (first, mut number) = (figure.name.clone(), 1);
            while !taken.insert(figure.name.clone()) {
                number += 1;
                figure.name = format!("{first}-{number}");
            }
        }
    }

    /// A whole SVG file, 85 mm wide, with the data as CSV in its `metadata`.
    pub fn svg(&self) -> io::Result<String> {
        let lines: Vec<_> = self.csv()?.lines().map(escape).collect();
        self.element(&format!("<metadata>\n{}\n</metadata>\n", lines.join("\n")))
    }

    /// An `svg` element for a page, which starts with `metadata`.
    pub(crate) fn element(&self, metadata: &str) -> io::Result<String> {
        let (body, height) = draw::figure(self).map_err(io::Error::other)?;
        let (width, label) = (draw::WIDTH, escape(&format!("{} ({})", self.title, self.caption)));
        let millimetres = 85.0 * f64::from(height) / f64::from(width);
        Ok(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="85mm" height="{millimetres:.1}mm" role="img" aria-label="{label}" stroke-linejoin="round">
<title>{label}</title>
{metadata}{body}"#
        ))
    }

    /// What it shows, with a line for each point.
    pub fn csv(&self) -> io::Result<String> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        let number = |value: f64| (value as f32).to_string();
        let figures = |Estimate(value, interval)| {
            let [low, high] = interval.map_or_else(Default::default, |ends| ends.map(number));
            [number(value), low, high]
        };
        match &self.content {
            Content::Lines { x, y, series } => {
                csv.write_record(["series", &x.column(), &y.column(), "low", "high"])?;
                for Series { name, points, .. } in series {
                    for &(at, estimate) in points {
                        let place = [name.clone(), x.datum(at)];
                        csv.write_record(place.into_iter().chain(figures(estimate)))?;
                    }
                }
            }
            Content::List { x, entries } => {
                let has_bins = entries.iter().any(|entry| matches!(entry.mark, Mark::Histogram(_)));
                let rest: &[&str] = if has_bins { &["samples"] } else { &["low", "high"] };
                csv.write_record(["group", "series", &x.column()].iter().chain(rest))?;
                for Entry { group, label, estimate, mark, .. } in entries {
                    let place = || [group.clone(), label.clone()].into_iter();
                    match mark {
                        Mark::Histogram(bins) => {
                            for (middle, count) in bins.iter().filter(|bin| bin.1 != 0) {
                                csv.write_record(
                                    place().chain([number(*middle), count.to_string()]),
                                )?;
                            }
                        }
                        _ => csv.write_record(place().chain(figures(*estimate)))?,
                    }
                }
            }
        }
        let bytes = csv.into_inner().map_err(|cause| cause.into_error())?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }
}
