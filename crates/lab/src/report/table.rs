//! The table for a terminal.

use std::io::{self, Write};

use super::{caveats, columns, printable, scenarios, time};
use crate::Results;
use crate::answer::Answer;

/// Writes the answer, the set-up, and a table for each scenario.
pub fn write_table(run: &Results, out: &mut dyn Write) -> io::Result<()> {
    let Answer { lines, code } = Answer::of(run);
    for (label, text) in &lines {
        writeln!(out, "{label:<13} {}", printable(text))?;
    }
    code.lines().try_for_each(|line| writeln!(out, "{:17} {line}", ""))?;
    if !lines.is_empty() {
        writeln!(out)?;
    }
    for caveat in caveats(run) {
        writeln!(out, "{caveat}\n")?;
    }
    for (name, value) in run.facts() {
        writeln!(out, "{:<13} {}", printable(&name), printable(&value))?;
    }
    writeln!(
        out,
        "{:<13} {} a sample, not subtracted",
        "timer",
        time(run.set_up.host.timer_overhead_ns)
    )?;
    for rows in scenarios(run) {
        let about = rows[0].known_scenario().map_or("", |scenario| scenario.about());
        let label = match run.set_up.device.is_virtual {
            true if rows.iter().any(|row| row.held) => " (virtual GPU, held)",
            true => " (virtual GPU)",
            false => "",
        };
        writeln!(out, "\n{}: {about}{label}", printable(&rows[0].scenario))?;
        let mut lines = vec![String::new(); rows.len() + 1];
        for (heading, cells) in columns(run, rows) {
            let cells = || [heading].into_iter().chain(cells.iter().map(String::as_str));
            let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
            for (line, cell) in lines.iter_mut().zip(cells()) {
                *line += &match heading {
                    "case" | "path" => format!("  {cell:<width$}"),
                    _ => format!("  {cell:>width$}"),
                };
            }
        }
        let notes = [None].into_iter().chain(rows.iter().map(|row| row.note.as_deref()));
        for (line, note) in lines.iter().zip(notes) {
            let line = format!("{line}  {}", note.unwrap_or_default());
            writeln!(out, "{}", printable(line.trim_end()))?;
        }
    }
    Ok(())
}
