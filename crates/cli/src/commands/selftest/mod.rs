//! `selftest`: tries every assumption that the library makes about a GPU.
//!
//! A broken assumption can hang or crash a process. So this process never loads the runtime: it
//! starts the program again for each check, and always lives to write the report.

mod checks;
mod child;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::PossibleValuesParser;

use self::checks::{Check, Verdict};
use self::child::{Ended, Outcome, SKIPPED};
use self::report::{CheckReport, Report};
use crate::device::DeviceOptions;
use crate::launch::seconds;
use crate::output::OutputFile;

/// Time for a check's process to start and to report, beside the time that it may wait.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Write the report, to attach to a bug
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Run only this check; may be repeated
    #[arg(long = "check", value_name = "NAME", value_parser = check_names())]
    checks: Vec<String>,

    /// Add the checks that fault the GPU on purpose. The driver may then reset it
    #[arg(long)]
    faults: bool,

    /// How long a check waits for the GPU
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    timeout: Duration,

    /// Run this check here, as a child of another `selftest`
    #[arg(long, hide = true, value_parser = check_names())]
    in_process: Option<String>,
}

fn check_names() -> PossibleValuesParser {
    let value = |check: &Check| clap::builder::PossibleValue::new(check.name).help(check.claim);
    PossibleValuesParser::new(checks::ALL.iter().map(value))
}

pub(super) fn run(args: &Args, options: &DeviceOptions) -> Result<ExitCode> {
    let is_child = |check: &&Check| args.in_process.as_deref() == Some(check.name);
    if let Some(check) = checks::ALL.iter().find(is_child) {
        return run_here(check, args, options);
    }
    let file = args.json.as_deref().map(OutputFile::create).transpose()?;
    let mut report = Report::new();
    let result = run_all(args, options, &mut report);
    if let Some(mut file) = file {
        report.error = result.as_ref().err().map(crate::failure::describe);
        report.passed = result.is_ok();
        file.write_json(&report)?;
        file.commit()?;
    }
    result.map(|()| ExitCode::SUCCESS)
}

fn run_here(check: &Check, args: &Args, options: &DeviceOptions) -> Result<ExitCode> {
    let (detail, status) = match check.run(options.gpu()?, args.timeout)? {
        Verdict::Holds(detail) => (detail, ExitCode::SUCCESS),
        Verdict::DoesNotApply(reason) => (reason, ExitCode::from(SKIPPED)),
    };
    println!("{detail}");
    Ok(status)
}

fn run_all(args: &Args, options: &DeviceOptions, report: &mut Report) -> Result<()> {
    let options = &options.decided();
    let limit = args.timeout.saturating_add(GRACE);
    let info = child::run(options, &["info", "--json"], limit)?;
    if info.outcome != Outcome::Passed {
        bail!("no check can run: {}", info.explanation());
    }
    report.info = serde_json::from_str(&info.stdout)?;

    let timeout = args.timeout.as_secs_f64().to_string();
    for check in checks::ALL.iter().filter(|check| args.selects(check)) {
        let arguments = ["selftest", "--in-process", check.name, "--timeout", &timeout];
        let ended = child::run(options, &arguments, limit)?;
        print(check, &ended);
        report.checks.push(CheckReport::new(check, ended));
    }
    summarize(report, args)
}

impl Args {
    fn selects(&self, check: &Check) -> bool {
        match self.checks.as_slice() {
            [] => self.faults || !check.faults,
            names => names.iter().any(|name| name == check.name),
        }
    }
}

fn print(check: &Check, ended: &Ended) {
    println!("{:<9} {:<17} {}", ended.outcome.label(), check.name, check.claim);
    for line in ended.explanation().lines() {
        println!("{:<27} {line}", "");
    }
}

fn summarize(report: &Report, args: &Args) -> Result<()> {
    let count = |outcome| report.checks.iter().filter(|check| check.outcome == outcome).count();
    let failed = report.checks.iter().filter(|check| check.outcome.is_failure());
    let failed: Vec<_> = failed.map(|check| check.name).collect();
    let is_virtual = report.info["virtual"] == true;
    let device = if is_virtual { "the virtual GPU" } else { "hardware" };
    let (passed, skipped) = (count(Outcome::Passed), count(Outcome::Skipped));
    println!("\non {device}: {passed} passed, {} failed, {skipped} do not apply", failed.len());
    if failed.is_empty() {
        return Ok(());
    }
    let advice = match &args.json {
        Some(file) => format!("attach {} to a bug report", file.display()),
        None => {
            "run `hsa-dispatch selftest --json report.json`, and attach that to a bug report".into()
        }
    };
    bail!("failed checks: {}; {advice}", failed.join(", "))
}
