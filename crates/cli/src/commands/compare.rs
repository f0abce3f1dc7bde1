//! `compare`: what changed between two results of `bench`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hsa_dispatch_lab::Results;
use hsa_dispatch_lab::compare::Comparison;

use crate::console::Stdout;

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
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite() && *number >= 0.0);
    number.ok_or("expected a percentage, such as 5")
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let (old, new) = (Results::read(&args.old)?, Results::read(&args.new)?);
    let mut comparison = Comparison::new(&old, &new, args.threshold / 100.0);
    comparison.shows_all = args.all;
    write!(Stdout, "{comparison}")?;
    ensure!(!(args.fail_on_regression && comparison.has_regression()), "there is a regression");
    ensure!(
        !comparison.is_empty(),
        "the runs have no figure in common; run the same scenarios in both"
    );
    Ok(ExitCode::SUCCESS)
}
