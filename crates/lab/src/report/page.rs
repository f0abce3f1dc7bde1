//! What the pages of `bench` and `compare` share. A page needs no script, network or other file.

use std::io::{self, Write};

use super::printable;
use crate::figure::Figure;

/// The heading and the cells of one column.
pub(crate) type Column = (&'static str, Vec<String>);

/// Text that stays text in HTML and XML.
pub(crate) fn escape(text: &str) -> String {
    let text = printable(text);
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub(crate) fn begin(out: &mut dyn Write, title: &str) -> io::Result<()> {
    let title = escape(title);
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
    )
}

pub(crate) fn end(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "</body>\n</html>")
}

pub(crate) fn caveats(out: &mut dyn Write, caveats: &[String]) -> io::Result<()> {
    caveats.iter().try_for_each(|text| writeln!(out, r#"<p class="caveat">{}</p>"#, escape(text)))
}

pub(crate) fn figures(out: &mut dyn Write, figures: &[Figure]) -> io::Result<()> {
    writeln!(out, r#"<div class="plots">"#)?;
    figures.iter().try_for_each(|figure| out.write_all(figure.element("")?.as_bytes()))?;
    writeln!(out, "</div>")
}

pub(crate) fn terms<Term: AsRef<str>, Meaning: AsRef<str>>(
    out: &mut dyn Write,
    terms: impl IntoIterator<Item = (Term, Meaning)>,
) -> io::Result<()> {
    writeln!(out, "<dl>")?;
    for (term, meaning) in terms {
        writeln!(out, "<dt>{}</dt><dd>{}</dd>", escape(term.as_ref()), escape(meaning.as_ref()))?;
    }
    writeln!(out, "</dl>")
}

pub(crate) fn table(out: &mut dyn Write, columns: &[Column]) -> io::Result<()> {
    let class = |heading| match heading {
        "case" | "path" | "row" | "set-up" => r#" class="words""#,
        "note" | "evidence" | "before" | "after" => r#" class="note""#,
        _ => "",
    };
    write!(out, r#"<div class="table"><table><thead><tr>"#)?;
    columns
        .iter()
        .try_for_each(|&(heading, _)| write!(out, "<th{}>{heading}</th>", class(heading)))?;
    writeln!(out, "</tr></thead><tbody>")?;
    for index in 0..columns.first().map_or(0, |(_, cells)| cells.len()) {
        write!(out, "<tr>")?;
        for (heading, cells) in columns {
            write!(out, "<td{}>{}</td>", class(heading), escape(&cells[index]))?;
        }
        writeln!(out, "</tr>")?;
    }
    writeln!(out, "</tbody></table></div>")
}
