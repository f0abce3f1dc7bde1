//! The page's plots: distributions, tails, stages, scaling and instruction counts.

use super::svg::{Canvas, Scale};
use super::{digits, time};
use crate::statistics::percentile;
use crate::{Path, Row};

/// For the paths in their order: ours are blue and green, HIP's warm, and C's grey.
const COLOURS: [&str; 8] =
    ["#0072b2", "#56b4e9", "#009e73", "#d55e00", "#e69f00", "#999999", "#444444", "#cc79a7"];
const ROW_HEIGHT: f32 = 30.0;
const PLOT_HEIGHT: f32 = 210.0;
const TIME_LETTERS: usize = 7;

/// Rows that are drawn as one line.
struct Series<'a> {
    name: String,
    colour: &'static str,
    rows: Vec<&'a Row>,
}

fn series(rows: &[Row]) -> Vec<Series<'_>> {
    let mut all: Vec<Series<'_>> = Vec::new();
    let has_one_path = rows.iter().all(|row| row.path == rows[0].path);
    for row in rows.iter().filter(|row| row.executed) {
        let (name, shade) = match row.variant.as_str() {
            "" => (row.path.clone(), Path::ALL.iter().position(|path| path.name() == row.path)),
            variant if has_one_path => (variant.to_owned(), Some(3 * all.len())),
            variant => (format!("{}, {variant}", row.path), None),
        };
        let colour = COLOURS[shade.unwrap_or(all.len()) % COLOURS.len()];
        match all.iter_mut().find(|series| series.name == name) {
            Some(series) => series.rows.push(row),
            None => all.push(Series { name, colour, rows: vec![row] }),
        }
    }
    all
}

fn legend<'a>(all: &[Series<'a>]) -> Vec<(String, &'static str)> {
    all.iter().map(|series| (series.name.clone(), series.colour)).collect()
}

fn longest_name(all: &[Series<'_>]) -> usize {
    all.iter().map(|series| series.name.chars().count()).max().unwrap_or(0)
}

/// Round times need no trailing zeros.
fn time_ticks(scale: &Scale) -> Vec<(f32, String)> {
    let label = |tick| time(tick).replace(".00 ", " ").replace(".50 ", ".5 ").replace(".0 ", " ");
    scale.ticks().into_iter().map(|tick| (scale.at(tick), label(tick))).collect()
}

/// The plots that suit the rows of one scenario. `device` labels each, as plots travel alone.
pub(super) fn for_scenario(rows: &[Row], device: &str) -> Vec<String> {
    let (all, scenario) = (series(rows), &rows[0].scenario);
    let title = |what: &str| format!("{scenario}: {what} ({device})");
    let plots = if rows[0].size.is_some() {
        let unit = rows[0].known_scenario().map_or("", |scenario| scenario.size_unit());
        let over_size = |what, figure| scaling(&title(what), &all, unit, figure);
        vec![over_size("median", |row| row.p50_ns), over_size("p99", |row| row.p99_ns)]
    } else if scenario == "stages" {
        vec![stages(&title("medians"), rows), distributions(&title("distribution"), &all)]
    } else {
        let counts = instructions(&title("instructions"), &all);
        vec![distributions(&title("distribution"), &all), tails(&title("tail"), &all), counts]
    };
    plots.into_iter().flatten().collect()
}

/// A histogram for each series, on one axis, with its median.
fn distributions(title: &str, all: &[Series<'_>]) -> Option<String> {
    const BINS: usize = 110;
    let samples: Vec<Vec<f32>> = all.iter().map(|series| series.rows[0].sorted_samples()).collect();
    samples.iter().find(|sorted| !sorted.is_empty())?;
    let mut canvas = Canvas::new(title, &[], longest_name(all), ROW_HEIGHT * all.len() as f32);
    let (left, right) = (canvas.left, canvas.right - 44.0);
    let ends =
        samples.iter().flat_map(|sorted| [0.0, 0.5, 0.98].map(|part| percentile(sorted, part)));
    let scale = Scale::holding(ends.flatten(), [left, right]);
    canvas.x_axis("time, up to p98; the median is on the right", time_ticks(&scale));
    let bin_width = (right - left) / BINS as f32;
    for (index, (series, sorted)) in all.iter().zip(&samples).enumerate() {
        let Some(median) = percentile(sorted, 0.5) else { continue };
        let foot = canvas.top + ROW_HEIGHT * (index + 1) as f32 - 2.0;
        let mut counts = [0.0f32; BINS];
        let places = sorted.iter().map(|&sample| scale.at(sample)).filter(|&x| x < right - 0.01);
        places.for_each(|x| counts[(((x - left) / bin_width) as usize).min(BINS - 1)] += 1.0);
        let tallest = counts.iter().copied().fold(1.0, f32::max);
        let outline = counts.iter().enumerate().map(|(bin, count)| {
            (left + (bin as f32 + 0.5) * bin_width, foot - (ROW_HEIGHT - 6.0) * count / tallest)
        });
        let base = [(right, foot), (right, foot + 0.7), (left, foot + 0.7), (left, foot)];
        let tip = format!("{}: {} samples", series.name, sorted.len());
        canvas.shape(&outline.chain(base).collect::<Vec<_>>(), series.colour, &tip);
        canvas.row_label(foot - 8.0, &series.name);
        canvas.text(canvas.right + 16.0, foot - 4.0, "end", &time(median));
    }
    Some(canvas.finish())
}

/// Time against percentile, on an axis that gives each further 9 the same room.
fn tails(title: &str, all: &[Series<'_>]) -> Option<String> {
    let samples: Vec<Vec<f32>> = all.iter().map(|series| series.rows[0].sorted_samples()).collect();
    let most = samples.iter().map(Vec::len).max().filter(|&most| most >= 20)?;
    let mut canvas = Canvas::new(title, &legend(all), TIME_LETTERS, PLOT_HEIGHT);
    // A sample's place is the n of "one in n is slower".
    let rarity = Scale::holding([2.0, most as f32], [canvas.left, canvas.right]);
    let ends = samples.iter().flat_map(|sorted| [0.5, 1.0].map(|part| percentile(sorted, part)));
    let scale = Scale::holding(ends.flatten(), [canvas.bottom, canvas.top]);
    let marks = [(2, "50"), (10, "90"), (100, "99"), (1000, "99.9"), (10_000, "99.99")];
    let marks = marks.into_iter().filter(|mark| mark.0 <= most);
    canvas.x_axis("percentile", marks.map(|(n, label)| (rarity.at(n as f32), label.to_owned())));
    canvas.y_axis(time_ticks(&scale));
    for (series, sorted) in all.iter().zip(&samples) {
        let rarities =
            (0..=60).map(|step| 2.0 * (sorted.len() as f32 / 2.0).powf(step as f32 / 60.0));
        let point = |n: f32| {
            let slower = (sorted.len() as f32 / n).round().max(1.0) as usize;
            Some((rarity.at(n), scale.at(*sorted.get(sorted.len().checked_sub(slower)?)?)))
        };
        canvas.line(&rarities.filter_map(point).collect::<Vec<_>>(), series.colour, 2.0);
    }
    Some(canvas.finish())
}

fn scaling(
    title: &str,
    all: &[Series<'_>],
    unit: &str,
    figure: fn(&Row) -> Option<f32>,
) -> Option<String> {
    let point = |row: &&Row| Some((row.size? as f32, figure(row)?));
    let points: Vec<Vec<(f32, f32)>> =
        all.iter().map(|series| series.rows.iter().filter_map(point).collect()).collect();
    points.iter().flatten().next()?;
    let mut canvas = Canvas::new(title, &legend(all), TIME_LETTERS, PLOT_HEIGHT);
    let mut sizes = crate::statistics::sorted(points.iter().flatten().map(|point| point.0));
    sizes.dedup();
    let across = Scale::holding(sizes.iter().copied(), [canvas.left, canvas.right]);
    let scale =
        Scale::holding(points.iter().flatten().map(|point| point.1), [canvas.bottom, canvas.top]);
    canvas.x_axis(unit, sizes.iter().map(|&size| (across.at(size), size.to_string())));
    canvas.y_axis(time_ticks(&scale));
    for (series, points) in all.iter().zip(&points) {
        let place = |&(size, value): &(f32, f32)| (across.at(size), scale.at(value));
        canvas.line(&points.iter().map(place).collect::<Vec<_>>(), series.colour, 2.0);
        for point in points {
            let tip = format!("{}, {} {unit}: {}", series.name, point.0, time(point.1));
            canvas.dot(place(point), series.colour, &tip);
        }
    }
    Some(canvas.finish())
}

/// The median of each stage, end to end, for each path.
fn stages(title: &str, rows: &[Row]) -> Option<String> {
    let (mut paths, mut names): (Vec<&str>, Vec<(String, &str)>) = (Vec::new(), Vec::new());
    for row in rows.iter().filter(|row| row.p50_ns.is_some()) {
        if !paths.contains(&&*row.path) {
            paths.push(&row.path);
        }
        if names.iter().all(|(name, _)| *name != row.variant) {
            names.push((row.variant.clone(), COLOURS[[0, 4, 2, 7][names.len() % 4]]));
        }
    }
    let length = |path: &str, name: &str| {
        let row = rows.iter().find(|row| row.path == path && row.variant == name);
        row.and_then(|row| row.p50_ns).unwrap_or(0.0).max(0.0)
    };
    let total = |path: &&str| names.iter().map(|(name, _)| length(path, name)).sum::<f32>();
    let longest = paths.iter().map(total).reduce(f32::max).filter(|&longest| longest > 0.0)?;
    let mut canvas = Canvas::new(title, &names, 9, 44.0 * paths.len() as f32);
    let (left, per_ns) = (canvas.left, (canvas.right - canvas.left - 10.0) / longest);
    let quarters = (0..=4).map(|quarter| longest * quarter as f32 / 4.0);
    canvas.x_axis("time", quarters.map(|ns| (left + ns * per_ns, time(ns))));
    for (index, path) in paths.iter().enumerate() {
        let (mut x, y) = (left, canvas.top + 44.0 * index as f32 + 8.0);
        canvas.row_label(y + 14.0, path);
        for (name, colour) in &names {
            let (ns, start) = (length(path, name), x);
            x += ns * per_ns;
            canvas.rectangle([start, x], [y, y + 28.0], colour, &format!("{name}: {}", time(ns)));
        }
    }
    Some(canvas.finish())
}

/// Bars from zero, which show the ratios as they are.
fn instructions(title: &str, all: &[Series<'_>]) -> Option<String> {
    let most = all.iter().filter_map(|series| series.rows[0].instructions).reduce(f32::max)?;
    let mut canvas = Canvas::new(title, &[], longest_name(all), ROW_HEIGHT * all.len() as f32);
    let (left, per_instruction) =
        (canvas.left, (canvas.right - canvas.left - 30.0) / most.max(1.0));
    canvas.x_axis("instructions of the calling thread", []);
    for (index, series) in all.iter().enumerate() {
        let Some(count) = series.rows[0].instructions else { continue };
        let (end, y) =
            (left + (count * per_instruction).max(1.0), canvas.top + ROW_HEIGHT * index as f32);
        canvas.row_label(y + 14.0, &series.name);
        canvas.rectangle([left, end], [y + 4.0, y + 24.0], series.colour, &series.name);
        canvas.text(end + 5.0, y + 18.0, "start", &digits(count));
    }
    Some(canvas.finish())
}
