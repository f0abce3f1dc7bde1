//! Lays a figure out and draws it.
//!
//! plotters works in whole pixels, so the canvas has 16 for each millimetre of an 85 mm column.

use plotters::coord::Shift;
use plotters::coord::cartesian::Cartesian2d;
use plotters::coord::ranged1d::{Ranged, ValueFormatter};
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::style::{Marker, Style};
use super::{Axis, Content, Entry, Estimate, Figure, Mark, Series, Unit};
use crate::report::printable;

pub(super) const WIDTH: i32 = 1360;
const MARGIN: i32 = 20;
/// Eight points on paper.
const FONT: i32 = 45;
/// plotters-svg divides each size by this.
const FONT_SCALE: f64 = 1.24;
/// A little over the mean width of a letter, since the viewer chooses the font.
const LETTER: i32 = 26;
const LINE: i32 = 58;
const PLOT_HEIGHT: i32 = 640;
const X_AXIS_HEIGHT: i32 = 140;
const SWATCH: i32 = 110;
/// A list with longer labels has them above its marks, and not beside them.
const LONGEST_LABEL: usize = 17;
const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
const FAINT_INK: RGBColor = RGBColor(0x57, 0x60, 0x6a);
const GRID: RGBColor = RGBColor(0xdd, 0xe1, 0xe6);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
type Pixel = (i32, i32);

fn font(weight: FontStyle, colour: &'static RGBColor) -> TextStyle<'static> {
    let family = FontFamily::Name("Helvetica, Arial, sans-serif");
    FontDesc::new(family, f64::from(FONT) * FONT_SCALE, weight).color(colour)
}

fn plain() -> TextStyle<'static> {
    font(FontStyle::Normal, &INK)
}

fn write(area: &Area<'_>, text: &str, style: &TextStyle<'_>, at: Pixel, side: HPos) -> Drawn {
    area.draw_text(&printable(text), &style.pos(Pos::new(side, VPos::Center)), at)
}

fn width_of(text: &str) -> i32 {
    LETTER * text.chars().count() as i32
}

/// Cuts what would not fit `width`.
fn fitted(text: &str, width: i32) -> String {
    match width_of(text) > width {
        true => text.chars().take((width / LETTER) as usize - 1).chain(['…']).collect(),
        false => text.into(),
    }
}

/// Breaks `text` between words.
fn wrapped(text: &str) -> Vec<String> {
    let (room, mut lines) = (WIDTH - 2 * MARGIN, Vec::<String>::new());
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if width_of(line) + width_of(word) < room => *line += &format!(" {word}"),
            _ => lines.push(fitted(word, room)),
        }
    }
    lines
}

/// Returns the SVG without its opening tag, and its height.
pub(super) fn figure(figure: &Figure) -> Drawn<(String, i32)> {
    let (bold, faint) = (font(FontStyle::Bold, &INK), font(FontStyle::Normal, &FAINT_INK));
    let title = wrapped(&figure.title).into_iter().map(|line| (line, &bold));
    let head: Vec<_> =
        title.chain(wrapped(&figure.caption).into_iter().map(|line| (line, &faint))).collect();
    let top = MARGIN + LINE * head.len() as i32 + 14;
    let content_height = match &figure.content {
        Content::Lines { series, .. } => legend_places(series).1 + PLOT_HEIGHT,
        Content::List { entries, .. } => entry_places(entries).1,
    };
    let (mut svg, height) = (String::new(), top + content_height + X_AXIS_HEIGHT);
    {
        let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32));
        let area = area.into_drawing_area();
        area.fill(&WHITE)?;
        for (index, (line, style)) in (0..).zip(&head) {
            write(&area, line, style, (MARGIN, MARGIN + LINE * index + LINE / 2), HPos::Left)?;
        }
        match &figure.content {
            Content::Lines { x, y, series } => lines(&area, top, x, y, series),
            Content::List { x, entries } => list(&area, top, x, entries),
        }?;
        area.present()?;
    }
    Ok((svg.split_once('\n').unwrap_or_default().1.into(), height))
}

/// Draws the grid and the axes, with `left` pixels for the labels of `y`.
fn chart<'a, 'b>(
    area: &'a Area<'b>,
    [top, left, right]: [i32; 3],
    x: &Axis,
    y: Option<&Axis>,
) -> Drawn<Chart<'a, 'b>> {
    let none = Axis::levels("", vec![String::new()]).with_ticks(Vec::new());
    let mut chart = ChartBuilder::on(area)
        .margin_top(top)
        .margin_left(if y.is_some() { MARGIN } else { left })
        .margin_right(right)
        .margin_bottom(MARGIN / 2)
        .x_label_area_size(X_AXIS_HEIGHT - MARGIN / 2)
        .y_label_area_size(if y.is_some() { left - MARGIN } else { 0 })
        .build_cartesian_2d(x.clone(), y.unwrap_or(&none).clone())?;
    let describe = |axis: &Axis| match axis.is_logarithmic && axis.unit != Unit::Rarity {
        true => printable(&format!("{} (log scale)", axis.name)),
        false => printable(&axis.name),
    };
    let mut mesh = chart.configure_mesh();
    if matches!(x.unit, Unit::Levels(_)) {
        mesh.disable_x_mesh();
    }
    mesh.bold_line_style(GRID.stroke_width(3))
        .axis_style(FAINT_INK.stroke_width(3))
        .set_all_tick_mark_size(12)
        .label_style(plain())
        .axis_desc_style(plain())
        .x_desc(describe(x))
        .y_desc(y.map(describe).unwrap_or_default())
        .draw()?;
    Ok(chart)
}

fn marker(area: &Area<'_>, style: Style, (x, y): Pixel) -> Drawn {
    let (fill, edge) = (if style.is_open { WHITE } else { style.colour }, style.colour);
    let corners: &[Pixel] = match style.marker {
        Marker::Circle => {
            area.draw(&Circle::new((x, y), 14, fill.filled()))?;
            return area.draw(&Circle::new((x, y), 14, edge.stroke_width(6)));
        }
        Marker::Square => &[(-13, -13), (13, -13), (13, 13), (-13, 13)],
        Marker::Up => &[(0, -18), (16, 12), (-16, 12)],
        Marker::Down => &[(0, 18), (16, -12), (-16, -12)],
        Marker::Diamond => &[(0, -18), (15, 0), (0, 18), (-15, 0)],
        Marker::Right => &[(18, 0), (-12, 16), (-12, -16)],
    };
    let outline = || corners.iter().cycle().map(|(dx, dy)| (x + dx, y + dy));
    area.draw(&Polygon::new(Vec::from_iter(outline().take(corners.len())), fill.filled()))?;
    let closed = Vec::from_iter(outline().take(corners.len() + 2));
    area.draw(&PathElement::new(closed, edge.stroke_width(6)))
}

fn stroke(area: &Area<'_>, style: Style, points: Vec<Pixel>) -> Drawn {
    let pen = style.colour.stroke_width(7);
    match style.is_open {
        true => area.draw(&DashedPathElement::new(points, 22, 14, pen)),
        false => area.draw(&PathElement::new(points, pen)),
    }
}

/// An interval, with a cap at each end that lies within the plot.
fn whisker(
    area: &Area<'_>,
    style: Style,
    axis: &Axis,
    ends: [f64; 2],
    at: impl Fn(f64) -> Pixel,
) -> Drawn {
    let (pen, [from, to]) = (style.colour.stroke_width(4), ends.map(&at));
    area.draw(&PathElement::new([from, to], pen))?;
    let (dx, dy) = if from.0 == to.0 { (11, 0) } else { (0, 11) };
    let mut caps = ends.into_iter().filter(|end| axis.range().contains(end)).map(at);
    caps.try_for_each(|(x, y)| {
        area.draw(&PathElement::new([(x - dx, y - dy), (x + dx, y + dy)], pen))
    })
}

/// Where each item of the legend starts, and the legend's height.
fn legend_places(series: &[Series]) -> (Vec<Pixel>, i32) {
    let (mut places, mut x, mut y) = (Vec::new(), WIDTH, -LINE);
    for one in series.iter().filter(|one| !one.name.is_empty()) {
        let width = SWATCH + width_of(&one.name) + 20;
        if x + width > WIDTH {
            (x, y) = (MARGIN, y + LINE);
        }
        places.push((x, y + LINE / 2));
        x += width;
    }
    (places, y + LINE + 24)
}

fn lines(area: &Area<'_>, top: i32, x: &Axis, y: &Axis, series: &[Series]) -> Drawn {
    let (places, legend_height) = legend_places(series);
    for (one, (left, middle)) in series.iter().filter(|one| !one.name.is_empty()).zip(places) {
        let (middle, end) = (top + middle, left + SWATCH - 16);
        stroke(area, one.style, vec![(left, middle), (end, middle)])?;
        marker(area, one.style, ((left + end) / 2, middle))?;
        let name = fitted(&one.name, WIDTH - SWATCH - 2 * MARGIN);
        write(area, &name, &plain(), (left + SWATCH, middle), HPos::Left)?;
    }
    let ticks = y.key_points(plotters::coord::ranged1d::BoldPoints(10));
    let labels = ticks.iter().map(|tick| width_of(&y.format_ext(tick))).max().unwrap_or(0);
    let left = MARGIN + LINE + labels + 34;
    let chart = chart(area, [top + legend_height, left, 2 * MARGIN], x, Some(y))?;
    for (index, one) in (0..).zip(series) {
        // At a level, the series stand side by side, or their intervals would hide each other.
        let is_level = matches!(x.unit, Unit::Levels(_));
        let aside = if is_level { 13 * (2 * index + 1 - series.len() as i32) } else { 0 };
        let at = |across: f64, up: f64| {
            let (x, y) = chart.backend_coord(&(across, up));
            (x + aside, y)
        };
        stroke(area, one.style, one.points.iter().map(|(x, y)| at(*x, y.0)).collect())?;
        // A curve of many points gets a few markers, staggered between the series.
        let every = one.points.len().div_ceil(6).max(1);
        for &(across, Estimate(value, interval)) in
            one.points.iter().skip(index as usize % every).step_by(every)
        {
            interval
                .map_or(Ok(()), |ends| whisker(area, one.style, y, ends, |up| at(across, up)))?;
            marker(area, one.style, at(across, value))?;
        }
    }
    Ok(())
}

fn has_long_labels(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.label.chars().count() > LONGEST_LABEL)
}

/// The middle of each entry's mark, and the height of all.
fn entry_places(entries: &[Entry]) -> (Vec<i32>, i32) {
    let (mut places, mut y, mut group) = (Vec::new(), 0, "");
    let above = if has_long_labels(entries) { LINE - 8 } else { 0 };
    for entry in entries {
        let height = if matches!(entry.mark, Mark::Histogram(_)) { 88 } else { LINE + 4 };
        y += above + if entry.group == group { 0 } else { LINE + 8 };
        places.push(y + height / 2);
        (y, group) = (y + height, &entry.group);
    }
    (places, y + 10)
}

fn list(area: &Area<'_>, top: i32, x: &Axis, entries: &[Entry]) -> Drawn {
    let is_above = has_long_labels(entries);
    let widest = |text: &dyn Fn(&Entry) -> String| {
        entries.iter().map(|entry| width_of(&text(entry))).max().unwrap_or(0)
    };
    let left =
        MARGIN + if is_above { 3 * LETTER } else { widest(&|entry| entry.label.clone()) + 24 };
    let right = (MARGIN + widest(&|entry| x.show(entry.estimate.0)) + 30).min(WIDTH / 3);
    let chart = chart(area, [top, left, right], x, None)?;
    let across = |value: f64| chart.backend_coord(&(value, 0.0)).0;
    let (places, height) = entry_places(entries);
    if x.unit == Unit::Ratio {
        let unchanged = [(across(1.0), top), (across(1.0), top + height)];
        area.draw(&PathElement::new(unchanged, FAINT_INK.stroke_width(3)))?;
    }
    let mut group = "";
    for (entry, middle) in entries.iter().zip(places) {
        let Entry { style, estimate: Estimate(value, interval), .. } = *entry;
        let (y, room) = (top + middle, WIDTH - 2 * MARGIN);
        let half = if matches!(entry.mark, Mark::Histogram(_)) { 44 } else { LINE / 2 };
        let label_y = if is_above { y - half - LINE / 2 + 8 } else { y };
        // Text that crosses the plot would be struck through by the grid.
        let on_white = |text: &str, style: &TextStyle<'_>, y| {
            area.draw(&Rectangle::new(
                [(0, y - LINE / 2 + 2), (WIDTH, y + LINE / 2 - 2)],
                WHITE.filled(),
            ))?;
            write(area, &fitted(text, room), style, (MARGIN, y), HPos::Left)
        };
        if std::mem::replace(&mut group, &entry.group) != entry.group {
            let heading_y = if is_above { label_y - LINE } else { y - half - LINE / 2 };
            on_white(&entry.group, &font(FontStyle::Bold, &INK), heading_y)?;
        }
        match is_above {
            true => on_white(&entry.label, &plain(), label_y),
            false => write(area, &entry.label, &plain(), (left - 20, y), HPos::Right),
        }?;
        write(area, &fitted(&x.show(value), right), &plain(), (WIDTH - MARGIN, y), HPos::Right)?;
        match &entry.mark {
            Mark::Dot => {
                interval
                    .map_or(Ok(()), |ends| whisker(area, style, x, ends, |at| (across(at), y)))?;
                marker(area, style, (across(value), y))
            }
            &Mark::Bar(start) => {
                let (from, to) = (across(start), across(start + value.max(0.0)));
                area.draw(&Rectangle::new(
                    [(from, y - 20), (to.max(from + 4), y + 20)],
                    style.colour.filled(),
                ))
            }
            Mark::Histogram(bins) => {
                let (foot, tallest) =
                    (y + half - 6, bins.iter().map(|bin| bin.1).max().unwrap_or(0));
                let rise = |count: usize| (76 * count).div_ceil(tallest.max(1)) as i32;
                let outline =
                    bins.iter().map(|&(middle, count)| (across(middle), foot - rise(count)));
                let base = [
                    (WIDTH - right, foot),
                    (WIDTH - right, foot + 3),
                    (left, foot + 3),
                    (left, foot),
                ];
                area.draw(&Polygon::new(Vec::from_iter(outline.chain(base)), style.colour.filled()))
            }
        }?;
    }
    Ok(())
}
