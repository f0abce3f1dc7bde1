//! `compare`: what changed between two results of `bench`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hsa_dispatch_lab::Results;
use hsa_dispatch_lab::compare::Comparison;

use crate::console::Stdout;
use crate::failure::WrongUsage;
use crate::figures::FigureFolder;
use crate::output::OutputFile;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The earlier file from `bench --json`
    #[arg(value_name = "OLD.json")]
    old: PathBuf,

    /// The later one
    #[arg(value_name = "NEW.json")]
    new: PathBuf,

    /// Exit with status 1 if a row has become slower or has stopped working
    #[arg(long)]
    fail_on_regression: bool,

    /// The smallest change of a time that counts
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = percent)]
    threshold: f64,

    /// Also list the rows that did not change
    #[arg(long)]
    all: bool,

    /// Write a page with plots and every row, which needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Write each plot into this folder, as an SVG for a paper's column and a CSV of its data
    #[arg(long, value_name = "DIR")]
    svg: Option<PathBuf>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite() && *number >= 0.0);
    number.ok_or("expected a percentage, such as 5")
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let page = args.html.as_deref().map(OutputFile::create).transpose()?;
    let replaced = page.as_ref().and_then(OutputFile::replaces);
    for run in [&args.old, &args.new] {
        let is_lost = replaced.is_some() && run.canonicalize().ok().as_deref() == replaced;
        ensure!(!is_lost, WrongUsage(format!("the page would overwrite {}", run.display())));
    }
    let figures = args.svg.as_deref().map(FigureFolder::new).transpose()?;
    let (old, new) = (Results::read(&args.old)?, Results::read(&args.new)?);
    let mut comparison = Comparison::new(&old, &new, args.threshold / 100.0);
    comparison.shows_all = args.all;
    // With the page on standard output, such as /dev/stdout, the text would spoil it.
    match page.is_some() && replaced.is_none() {
        true => write!(io::stderr(), "{comparison}"),
        false => write!(Stdout, "{comparison}"),
    }?;
    if let Some(mut page) = page {
        page.write(|out| comparison.write_html(out))?;
        page.commit()?;
    }
    figures.map_or(Ok(()), |folder| folder.write(&comparison.figures()))?;
    ensure!(!(args.fail_on_regression && comparison.has_regression()), "there is a regression");
    ensure!(
        !comparison.is_empty(),
        "the runs have no figure in common; run the same scenarios in both"
    );
    Ok(ExitCode::SUCCESS)
}
