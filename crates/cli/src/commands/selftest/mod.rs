//! `selftest`: tries every assumption that the library makes about a GPU.
//!
//! A broken assumption can hang or crash a process. So this process never loads the runtime: it
//! starts the program again for each check, and always lives to write the report. In case the user or
//! the whole machine does not wait for that, the report is also saved before each check.

mod checks;
mod child;
mod report;

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;

use self::checks::{Check, Runs, Verdict};
use self::child::{CHECK_VARIABLE, Ended, Outcome, SKIPPED};
use self::report::{CheckReport, Report};
use crate::console::{Stdout, say};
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
    #[arg(long = "check", value_name = "NAME", value_delimiter = ',', value_parser = check_names())]
    checks: Vec<String>,

    /// Add the checks that fault the GPU on purpose. The driver may then reset it
    #[arg(long)]
    faults: bool,

    /// How long a check waits for the GPU
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    timeout: Duration,
}

pub(super) fn check_names() -> PossibleValuesParser {
    let value = |check: &Check| clap::builder::PossibleValue::new(check.name).help(check.claim);
    PossibleValuesParser::new(checks::ALL.iter().map(value))
}

pub(super) fn run(args: &Args, options: &DeviceOptions) -> Result<ExitCode> {
    let wanted = env::var(CHECK_VARIABLE).unwrap_or_default();
    if let Some(check) = checks::ALL.iter().find(|check| check.name == wanted) {
        return run_here(check, args, options);
    }
    let file = args.json.as_deref().map(OutputFile::create).transpose()?;
    let mut report = Report::new();
    let result = match file.as_ref().map(OutputFile::replaces) {
        // With the report on a stream, such as /dev/stdout, the list would spoil it.
        Some(None) => run_all(args, options, &mut report, &mut io::stderr(), None),
        path => run_all(args, options, &mut report, &mut Stdout, path.flatten()),
    };
    if let Some(file) = file {
        report.error = result.as_ref().err().map(crate::failure::describe);
        report.passed = result.is_ok();
        save(&report, file)?;
    }
    result.map(|()| ExitCode::SUCCESS)
}

fn save(report: &Report, mut file: OutputFile) -> Result<()> {
    file.write_json(report)?;
    file.commit()
}

fn run_here(check: &Check, args: &Args, options: &DeviceOptions) -> Result<ExitCode> {
    let (detail, status) = match check.run(options.gpu()?, args.timeout)? {
        Verdict::Holds(detail) => (detail, ExitCode::SUCCESS),
        Verdict::DoesNotApply(reason) => (reason, ExitCode::from(SKIPPED)),
    };
    say!("{detail}")?;
    Ok(status)
}

/// Lists each outcome in `out`, and keeps the report so far in `unfinished`.
fn run_all(
    args: &Args,
    options: &DeviceOptions,
    report: &mut Report,
    out: &mut dyn Write,
    unfinished: Option<&Path>,
) -> Result<()> {
    let options = &options.decided();
    let limit = args.timeout.saturating_add(GRACE);
    let info = child::info(options, limit)?;
    // A runtime that finds no GPU fails after its listing, which then helps most.
    report.info = serde_json::from_str(&info.stdout).unwrap_or_default();
    if info.outcome != Outcome::Passed {
        bail!("no check can run: {}", info.explanation());
    }
    // It lists only the chosen GPU if there is one, and the checks otherwise take the first.
    let mut agents = report.info["agents"].as_array().into_iter().flatten();
    let gpu = agents.find_map(|agent| agent["gpu"].as_u64().zip(agent["name"].as_str()));
    let (index, name) = gpu.with_context(|| format!("`info` names no GPU in:\n{}", info.stdout))?;
    let device = if report.info["virtual"] == true { "virtual" } else { "hardware" };
    let subject = format!("GPU {index} ({device} {name})");
    report.gpu = Some(index);

    for check in checks::ALL.iter().filter(|check| args.selects(check)) {
        if let Some(path) = unfinished {
            report.error = Some(format!("the self-test was cut short at the check {}", check.name));
            save(report, OutputFile::create(path)?)?;
        }
        let ended = child::check(options, check.name, args.timeout, limit)?;
        let printed = print(out, check, &ended);
        report.checks.push(CheckReport::new(check, ended));
        printed?;
    }
    summarize(out, report, &subject, args)
}

impl Args {
    fn selects(&self, check: &Check) -> bool {
        match self.checks.as_slice() {
            [] => check.runs == Runs::Always || self.faults && check.runs == Runs::WithFaults,
            names => names.iter().any(|name| name == check.name),
        }
    }
}

fn print(out: &mut dyn Write, check: &Check, ended: &Ended) -> io::Result<()> {
    writeln!(out, "{:<9} {:<17} {}", ended.outcome.label(), check.name, check.claim)?;
    ended.explanation().lines().try_for_each(|line| writeln!(out, "{:<27} {line}", ""))
}

fn summarize(out: &mut dyn Write, report: &Report, subject: &str, args: &Args) -> Result<()> {
    let count = |outcome| report.checks.iter().filter(|check| check.outcome == outcome).count();
    let failed = report.checks.iter().filter(|check| check.outcome.is_failure());
    let failed: Vec<_> = failed.map(|check| check.name).collect();
    let (passed, skipped) = (count(Outcome::Passed), count(Outcome::Skipped));
    writeln!(
        out,
        "\non {subject}: {passed} passed, {} failed, {skipped} do not apply",
        failed.len()
    )?;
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
