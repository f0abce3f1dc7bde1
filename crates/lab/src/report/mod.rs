//! A run as a table, as CSV, as figures and as one HTML page.

mod csv;
mod figures;
mod html;
pub(crate) mod page;
mod table;

pub use csv::write_csv;
pub use figures::figures;
pub use html::write_html;
pub(crate) use page::escape;
pub use table::write_table;

use crate::conditions::{Calm, NOTABLE_PERCENT};
use crate::{Results, Row};

/// What a reader must know before reading any figure.
fn caveats(run: &Results) -> Vec<String> {
    let host = &run.set_up.host;
    let virtual_gpu = "Virtual GPU: every figure is a cost of the host, and none was measured on \
        hardware. Times that include the device are those of an interpreter.";
    let unoptimised = "This build is not optimised, unlike the baselines. Build with --release.";
    let busy = format!("The machine was busy: load {} on {} cores.", host.load_average, host.cores);
    let percent = Calm::of(&[run]).map_or(0, |calm| calm.disturbed_percent(run));
    let disturbed = format!(
        "In {percent}% of the rounds a core was shared with other work, or had been moved. \
         That lengthens times, and not those of all paths alike."
    );
    [
        (run.set_up.device.is_virtual, virtual_gpu),
        (!run.method.optimised, unoptimised),
        (run.interrupted, "The run was interrupted, so rows have fewer samples or are missing."),
        (host.load_average > 0.5 * host.cores as f32, &busy),
        (percent >= NOTABLE_PERCENT, &disturbed),
    ]
    .into_iter()
    .filter(|(applies, _)| *applies)
    .map(|(_, caveat)| caveat.to_owned())
    .collect()
}

/// Where a run was measured, in a few words.
pub(crate) fn device_label(run: &Results) -> String {
    let device = &run.set_up.device;
    match device.is_virtual {
        true => format!("virtual {}, host cost", device.target),
        false => format!("{} ({})", device.name, device.target),
    }
}

/// The rows of each scenario.
fn scenarios(run: &Results) -> impl Iterator<Item = &[Row]> {
    run.results.chunk_by(|a, b| a.scenario == b.scenario)
}

/// Whether a ratio between the paths of `row` says anything about hardware. On the virtual GPU, a
/// time that includes the device does not.
fn has_ratios(run: &Results, row: &Row) -> bool {
    use crate::Scenario::{FirstDispatch, ModuleLoad};
    let is_start_up = matches!(row.known_scenario(), Some(FirstDispatch | ModuleLoad));
    !run.set_up.device.is_virtual || row.is_host_side() || is_start_up
}

/// How many times `row`'s `figure` goes into that of HIP in the same case. Graphs face HIP's graphs.
fn hip_ratio(run: &Results, row: &Row, figure: fn(&Row) -> Option<f32>) -> Option<f32> {
    let same_case = |other: &&Row| row.is_beside(other);
    let find = |path: &str| run.results.iter().filter(same_case).find(|other| other.path == path);
    let graph = find("hip-graph").filter(|_| row.path == "graph");
    let hip = graph.or_else(|| find("hip")).or_else(|| find("hip-graph"))?;
    let is_comparable = has_ratios(run, row) && !row.is_hip() && row.held == hip.held;
    Some(figure(hip)? / figure(row)?).filter(|ratio| is_comparable && ratio.is_finite())
}

/// Three significant digits.
pub(crate) fn digits(value: f32) -> String {
    match value.abs() {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}

/// A time in the unit that suits it.
pub(crate) fn time(ns: f32) -> String {
    match ns.abs() {
        ..999.5 => format!("{} ns", digits(ns)),
        ..999.5e3 => format!("{} µs", digits(ns / 1e3)),
        ..999.5e6 => format!("{} ms", digits(ns / 1e6)),
        _ => format!("{} s", digits(ns / 1e9)),
    }
}

/// The heading and the cells of each column that has something for these rows.
fn columns(run: &Results, rows: &[Row]) -> Vec<page::Column> {
    let times = |figure: fn(&Row) -> Option<f32>| move |row: &Row| figure(row).map(time);
    let ratio =
        |figure| move |row: &Row| hip_ratio(run, row, figure).map(|ratio| digits(ratio) + "×");
    let interval = |row: &Row| {
        row.p50_interval_ns.map(|[low, high]| format!("{} – {}", time(low), time(high)))
    };
    let samples = |row: &Row| Some(row.sample_count()).filter(|&count| count != 0);
    let executed = |row: &Row| Some(if row.executed { "yes" } else { "no" }.to_owned());
    type Cell<'a> = &'a dyn Fn(&Row) -> Option<String>;
    let all: [(&str, Cell<'_>); 17] = [
        ("case", &|row| Some(row.case()).filter(|case| !case.is_empty())),
        ("path", &|row| Some(row.path.clone())),
        ("p50", &times(|row| row.p50_ns)),
        ("95% interval", &interval),
        ("p90", &times(|row| row.tails()[0])),
        ("p99", &times(|row| row.tails()[1])),
        ("p99.9", &times(|row| row.tails()[2])),
        ("max", &times(|row| row.max_ns)),
        ("CPU", &times(|row| row.cpu_ns)),
        ("clock ±", &times(|row| row.clock_error_ns)),
        ("HIP/p50", &ratio(|row| row.p50_ns)),
        ("instr.", &|row| row.instructions.map(digits)),
        ("HIP/instr.", &ratio(|row| row.instructions)),
        ("packets", &|row| row.packets.map(digits)),
        ("driver calls", &|row| row.driver_calls.map(digits)),
        ("samples", &|row| samples(row).map(|count| count.to_string())),
        ("ran", &executed),
    ];
    let fill = |(heading, cell): (&'static str, Cell<'_>)| {
        let cells: Vec<Option<String>> = rows.iter().map(cell).collect();
        let is_used = cells.iter().any(Option::is_some);
        is_used.then(|| (heading, cells.into_iter().map(Option::unwrap_or_default).collect()))
    };
    all.into_iter().filter_map(fill).collect()
}

/// Text from a file or a kernel, which must not steer the terminal or be invalid in XML.
pub(crate) fn printable(text: &str) -> String {
    let is_unfit = |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|letter| if is_unfit(letter) { ' ' } else { letter }).collect()
}
