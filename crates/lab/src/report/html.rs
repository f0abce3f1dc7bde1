//! One page that needs no script, no network and no other file.

use std::io::{self, Write};

use super::svg::escape;
use super::{caveats, columns, plot, scenarios, time};
use crate::{Path, Results, Row};

/// Writes the set-up, and plots and a table for each scenario.
pub fn write_html(run: &Results, out: &mut dyn Write) -> io::Result<()> {
    let device = &run.set_up.device;
    let (name, label) = match device.is_virtual {
        true => (format!("virtual {}", device.target), "virtual GPU, host cost"),
        false => (format!("{} ({})", device.name, device.target), device.target.as_str()),
    };
    let title = escape(&format!("Dispatch latency on {name}"));
    writeln!(
        out,
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{}</style>
</head>
<body>
<h1>{title}</h1>"#,
        include_str!("page.css")
    )?;
    for caveat in caveats(run) {
        writeln!(out, r#"<p class="caveat">{}</p>"#, escape(&caveat))?;
    }
    write_terms(out, run.facts())?;
    writeln!(out, "<nav>")?;
    for rows in scenarios(run) {
        writeln!(out, r##"<a href="#{0}">{0}</a>"##, escape(&rows[0].scenario))?;
    }
    writeln!(out, r##"<a href="#method">how to read this</a></nav>"##)?;

    for rows in scenarios(run) {
        let about = rows[0].known_scenario().map_or("", |scenario| scenario.about());
        let held = if rows.iter().any(|row| row.held) { ", with the device held" } else { "" };
        let scenario = escape(&rows[0].scenario);
        writeln!(
            out,
            r#"<section id="{scenario}"><h2>{scenario}</h2><p>{}{held}.</p>"#,
            escape(about)
        )?;
        writeln!(out, r#"<div class="plots">{}</div>"#, plot::for_scenario(rows, label).concat())?;
        write_rows(out, run, rows)?;
        writeln!(out, "</section>")?;
    }

    writeln!(out, r#"<section id="method"><h2>How to read this</h2>"#)?;
    let paths = Path::ALL.iter().map(|path| (path.name(), path.about()));
    let timer =
        format!("{} in each sample, not subtracted", time(run.set_up.host.timer_overhead_ns));
    let terms = [
        (
            "p50 to max",
            "Over the samples of all processes. A sample of many launches is their mean.",
        ),
        ("95% interval", "Of the median, from its scatter between processes."),
        ("CPU", "The CPU time of the launching thread, spinning included."),
        ("HIP/…", "HIP's figure divided by the row's. A graph is set against HIP's graph."),
        ("ran", "The GPU's own count equals the launches; for your kernel, they completed."),
        ("timer", &timer),
    ];
    write_terms(out, paths.chain(terms))?;
    writeln!(out, "</section>\n</body>\n</html>")
}

fn write_terms<Text: AsRef<str>>(
    out: &mut dyn Write,
    terms: impl IntoIterator<Item = (Text, Text)>,
) -> io::Result<()> {
    writeln!(out, "<dl>")?;
    for (term, meaning) in terms {
        writeln!(out, "<dt>{}</dt><dd>{}</dd>", escape(term.as_ref()), escape(meaning.as_ref()))?;
    }
    writeln!(out, "</dl>")
}

fn write_rows(out: &mut dyn Write, run: &Results, rows: &[Row]) -> io::Result<()> {
    let mut columns = columns(run, rows);
    if rows.iter().any(|row| row.note.is_some()) {
        columns
            .push(("note", rows.iter().map(|row| row.note.clone().unwrap_or_default()).collect()));
    }
    let class = |heading| match heading {
        "case" | "path" => r#" class="words""#,
        "note" => r#" class="note""#,
        _ => "",
    };
    write!(out, r#"<div class="table"><table><thead><tr>"#)?;
    columns
        .iter()
        .try_for_each(|&(heading, _)| write!(out, "<th{}>{heading}</th>", class(heading)))?;
    writeln!(out, "</tr></thead><tbody>")?;
    for index in 0..rows.len() {
        write!(out, "<tr>")?;
        for (heading, cells) in &columns {
            write!(out, "<td{}>{}</td>", class(heading), escape(&cells[index]))?;
        }
        writeln!(out, "</tr>")?;
    }
    writeln!(out, "</tbody></table></div>")
}
