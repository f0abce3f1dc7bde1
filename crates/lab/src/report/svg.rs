//! A small SVG canvas with logarithmic axes. Every text goes through [`escape`].

use std::fmt::Write;

pub(super) const WIDTH: f32 = 520.0;
const RIGHT_MARGIN: f32 = 24.0;
const TITLE_HEIGHT: f32 = 34.0;
const LEGEND_LINE: f32 = 17.0;
const AXIS_HEIGHT: f32 = 42.0;
/// About the width of a letter.
const LETTER: f32 = 6.6;
const INK: &str = "#24292f";
const GRID: &str = "#e3e6ea";

pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            _ if letter.is_control() => escaped.push(' '),
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// Maps positive values to pixels, by their logarithm.
#[derive(Debug, Clone, Copy)]
pub(super) struct Scale {
    values: [f32; 2],
    pixels: [f32; 2],
}

impl Scale {
    /// A scale that holds all positive `values` with a little room, on `pixels`.
    pub(super) fn holding(values: impl IntoIterator<Item = f32>, pixels: [f32; 2]) -> Self {
        let usable = values.into_iter().filter(|value| *value > 0.0 && value.is_finite());
        let ends = usable.map(|value| [value; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let [low, high] = ends.unwrap_or([1.0; 2]).map(|end| end.clamp(1e-6, 1e15));
        let room = (1.6 * low / high).max(1.15);
        Self { values: [low / room, high * room], pixels }
    }

    pub(super) fn at(&self, value: f32) -> f32 {
        let ([low, high], [from, to]) = (self.values, self.pixels);
        from + (to - from) * (value.max(low).min(high) / low).ln() / (high / low).ln()
    }

    /// Round values, as densely as their labels allow.
    pub(super) fn ticks(&self) -> Vec<f32> {
        let [low, high] = self.values;
        let steps: &[f32] = match high / low {
            ..5.0 => &[1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 7.0],
            ..200.0 => &[1.0, 2.0, 5.0],
            ..3000.0 => &[1.0, 3.0],
            _ => &[1.0],
        };
        let round =
            (-6..16).flat_map(|power| steps.iter().map(move |step| step * 10f32.powi(power)));
        round.filter(|tick| (low..=high).contains(tick)).collect()
    }
}

/// A plot in the making: a title, a legend, and the area within `left`, `right`, `top`, `bottom`.
pub(super) struct Canvas {
    title: String,
    body: String,
    pub(super) left: f32,
    pub(super) right: f32,
    pub(super) top: f32,
    pub(super) bottom: f32,
}

impl Canvas {
    /// `label_letters` is the length of the longest label to the left of the area.
    pub(super) fn new(
        title: &str,
        legend: &[(String, &str)],
        label_letters: usize,
        height: f32,
    ) -> Self {
        let left = (16.0 + LETTER * label_letters as f32).min(WIDTH / 2.0);
        let right = WIDTH - RIGHT_MARGIN;
        let mut canvas = Self {
            title: escape(title),
            body: String::new(),
            left,
            right,
            top: TITLE_HEIGHT,
            bottom: 0.0,
        };
        let mut x = f32::INFINITY;
        for (name, colour) in legend {
            let width = 26.0 + LETTER * name.chars().count() as f32;
            if x + width > WIDTH {
                (x, canvas.top) = (10.0, canvas.top + LEGEND_LINE);
            }
            let y = canvas.top - LEGEND_LINE;
            canvas.rectangle([x, x + 10.0], [y, y + 10.0], colour, name);
            canvas.text(x + 14.0, y + 9.0, "start", name);
            x += width;
        }
        canvas.top += if legend.is_empty() { 0.0 } else { 4.0 };
        canvas.bottom = canvas.top + height;
        canvas
    }

    /// Writing to a `String` cannot fail.
    fn add(&mut self, element: std::fmt::Arguments<'_>) {
        let _ = writeln!(self.body, "{element}");
    }

    pub(super) fn text(&mut self, x: f32, y: f32, anchor: &str, text: &str) {
        let text = escape(text);
        self.add(format_args!(
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#
        ));
    }

    /// `tip` shows when the pointer rests on it.
    pub(super) fn rectangle(
        &mut self,
        [x, end]: [f32; 2],
        [y, foot]: [f32; 2],
        colour: &str,
        tip: &str,
    ) {
        let (width, height, tip) = ((end - x).max(0.0), foot - y, escape(tip));
        self.add(format_args!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"><title>{tip}</title></rect>"#
        ));
    }

    pub(super) fn dot(&mut self, (x, y): (f32, f32), colour: &str, tip: &str) {
        let tip = escape(tip);
        self.add(format_args!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5" fill="{colour}"><title>{tip}</title></circle>"#));
    }

    pub(super) fn line(&mut self, points: &[(f32, f32)], colour: &str, width: f32) {
        let points = coordinates(points);
        self.add(format_args!(
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#
        ));
    }

    pub(super) fn shape(&mut self, points: &[(f32, f32)], colour: &str, tip: &str) {
        let (points, tip) = (coordinates(points), escape(tip));
        self.add(format_args!(
            r#"<polygon points="{points}" fill="{colour}"><title>{tip}</title></polygon>"#
        ));
    }

    pub(super) fn x_axis(&mut self, name: &str, ticks: impl IntoIterator<Item = (f32, String)>) {
        let mut taken_until = 0.0;
        for (x, label) in ticks {
            self.line(&[(x, self.top), (x, self.bottom)], GRID, 1.0);
            let reach = LETTER * label.chars().count() as f32 / 2.0 + 3.0;
            if x - reach >= taken_until {
                self.text(x, self.bottom + 15.0, "middle", &label);
                taken_until = x + reach;
            }
        }
        self.text(f32::midpoint(self.left, self.right), self.bottom + 33.0, "middle", name);
    }

    pub(super) fn y_axis(&mut self, ticks: impl IntoIterator<Item = (f32, String)>) {
        for (y, label) in ticks {
            self.line(&[(self.left, y), (self.right, y)], GRID, 1.0);
            self.row_label(y, &label);
        }
    }

    pub(super) fn row_label(&mut self, y: f32, label: &str) {
        self.text(self.left - 6.0, y + 4.0, "end", label);
    }

    /// An element that is also a whole SVG file.
    pub(super) fn finish(self) -> String {
        let (Self { title, body, .. }, height) = (&self, (self.bottom + AXIS_HEIGHT).ceil());
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img" aria-label="{title}" font-family="system-ui, sans-serif" font-size="11.5" fill="{INK}">
<rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="20" font-size="13" font-weight="600">{title}</text>
{body}</svg>
"##
        )
    }
}

fn coordinates(points: &[(f32, f32)]) -> String {
    points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect::<Vec<_>>().join(" ")
}
