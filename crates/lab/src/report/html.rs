//! A run as a page: the answer, and then each scenario.

use std::io::{self, Write};

use super::{caveats, columns, escape, figures, page, scenarios, time};
use crate::answer::Answer;
use crate::{Path, Results};

/// Writes the answer, figures and a table for each scenario, and the set-up.
pub fn write_html(run: &Results, out: &mut dyn Write) -> io::Result<()> {
    let device = &run.set_up.device;
    let name = match device.is_virtual {
        true => format!("virtual {}", device.target),
        false => format!("{} ({})", device.name, device.target),
    };
    page::begin(out, &format!("Dispatch latency on {name}"))?;
    let Answer { lines, code } = Answer::of(run);
    writeln!(out, r#"<div id="answer">"#)?;
    page::terms(out, lines)?;
    if !code.is_empty() {
        let lines: Vec<_> = code.lines().map(escape).collect();
        writeln!(out, "<pre><code>{}</code></pre>", lines.join("\n"))?;
    }
    writeln!(out, "</div>")?;
    page::caveats(out, &caveats(run))?;
    writeln!(out, "<nav>")?;
    for rows in scenarios(run) {
        writeln!(out, r##"<a href="#{0}">{0}</a>"##, escape(&rows[0].scenario))?;
    }
    writeln!(
        out,
        r##"<a href="#set-up">set-up</a> <a href="#method">how to read this</a></nav>"##
    )?;

    for rows in scenarios(run) {
        let about = rows[0].known_scenario().map_or("", |scenario| scenario.about());
        let held = if rows.iter().any(|row| row.held) { ", with the device held" } else { "" };
        let (scenario, about) = (escape(&rows[0].scenario), escape(about));
        writeln!(out, r#"<section id="{scenario}"><h2>{scenario}</h2><p>{about}{held}.</p>"#)?;
        page::figures(out, &figures::of_scenario(run, rows))?;
        let mut columns = columns(run, rows);
        if rows.iter().any(|row| row.note.is_some()) {
            let notes = rows.iter().map(|row| row.note.clone().unwrap_or_default());
            columns.push(("note", notes.collect()));
        }
        page::table(out, &columns)?;
        writeln!(out, "</section>")?;
    }

    writeln!(out, r#"<section id="set-up"><h2>Set-up</h2>"#)?;
    page::terms(out, run.facts())?;
    writeln!(out, r#"</section><section id="method"><h2>How to read this</h2>"#)?;
    let has_rows = |path: &&Path| run.results.iter().any(|row| row.path == path.name());
    let paths = Path::ALL.iter().filter(has_rows).map(|path| (path.name(), path.about()));
    let timer =
        format!("{} in each sample, not subtracted", time(run.set_up.host.timer_overhead_ns));
    let terms = [
        (
            "p50 to max",
            "Over the samples of all processes. A sample of many launches is their mean. \
             A percentile of the tail is shown only if at least ten samples lie beyond it.",
        ),
        ("95% interval", "Of the median, from its scatter between processes."),
        ("CPU", "The CPU time of the launching thread, spinning included."),
        ("HIP/…", "HIP's figure divided by the row's. A graph is set against HIP's graph."),
        ("ran", "The GPU's own count equals the launches; for your kernel, they completed."),
        ("timer", &timer),
    ];
    page::terms(out, paths.chain(terms))?;
    writeln!(out, "</section>")?;
    page::end(out)
}
