//! `bench`: measures dispatch latency. The same command line starts each of its workers.

mod kernel;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fmt::Write as _};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use hsa_dispatch_lab::{
    self as lab, Factor, Path, Results, Scenario, Settings, UserDispatcher, report,
};
use indicatif::{ProgressBar, ProgressStyle};

use crate::console::Stdout;
use crate::device::DeviceOptions;
use crate::failure::WrongUsage;
use crate::figures::FigureFolder;
use crate::output::OutputFile;
use crate::preload;

const C_LIBRARY: &str = "libhsad.so";

/// Accepts the names of `$type`, and lists them in the help.
macro_rules! names_of {
    ($type:ty) => {{
        let values =
            <$type>::ALL.iter().map(|one| PossibleValue::new(one.name()).help(one.about()));
        PossibleValuesParser::new(values).try_map(|name| name.parse::<$type>())
    }};
}

#[derive(Debug, clap::Args)]
#[command(after_help = crate::launch::HELP)]
pub(crate) struct Args {
    /// Take fewer sizes and samples, and under half a minute
    #[arg(long)]
    quick: bool,

    /// Run only this scenario; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names_of!(Scenario))]
    scenario: Vec<Scenario>,

    /// Measure only this path; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names_of!(Path))]
    path: Vec<Path>,

    /// Vary factors against each other, as in fence-scope,kernarg-place or queues=1,4,path
    #[arg(long, value_name = "FACTOR[=LEVELS]", long_help = cross_help())]
    cross: Vec<String>,

    /// Also measure your own dispatcher, a shared library for hsad_bench.h; may be repeated
    #[arg(long, value_name = "[NAME=]FILE")]
    dispatcher: Vec<OsString>,

    /// Also count instructions with valgrind; alone, it chooses the host-side scenarios
    #[arg(long)]
    instructions: bool,

    /// Keep callgrind's profile of the counted launches
    #[arg(long, value_name = "FILE", requires = "instructions")]
    profile: Option<PathBuf>,

    /// Write the results with every sample, for `compare`
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Write the figures as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Write a page with plots, which needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Write each plot into this folder, as an SVG for a paper's column and a CSV of its data
    #[arg(long, value_name = "DIR")]
    svg: Option<PathBuf>,

    /// Measure nothing, and report the results in this JSON file instead
    #[arg(long, value_name = "FILE", conflicts_with_all = ["quick", "scenario", "path", "cross", "dispatcher", "instructions", "file"])]
    from: Option<PathBuf>,

    /// Processes that take timings; more narrow the confidence intervals [default: 11, quick: up to 15]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1000))]
    processes: Option<u32>,

    /// Rounds in each process [default: 6, quick: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    rounds: Option<u32>,

    /// Milliseconds for each path in a round [default: 6, quick: 3]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u64).range(..=5000))]
    round_ms: Option<u64>,

    /// Keep the measuring thread on this core
    #[arg(long, value_name = "CORE")]
    pin: Option<usize>,

    /// The libamdhip64 to compare with, instead of the one beside the HSA runtime
    #[arg(long, value_name = "PATH")]
    hip: Option<PathBuf>,

    #[command(flatten)]
    kernel: kernel::KernelOptions,
}

fn cross_help() -> String {
    let mut help = "Vary factors against each other, as in fence-scope,kernarg-place or \
        queues=1,4,path. It measures round-trip and chain, unless --scenario names enqueue, \
        round-trip, burst or chain\n\nFactors:"
        .to_owned();
    for factor in Factor::ALL {
        let levels = factor.levels().join(", ");
        let levels = if levels.is_empty() { "as for --path" } else { &levels };
        help += &format!("\n- {factor}: {} ({levels})", factor.about());
    }
    help
}

impl Args {
    fn settings(&self) -> Result<Settings> {
        let mut settings = if self.quick { Settings::quick() } else { Settings::full() };
        settings.scenarios = self.scenario.clone();
        settings.paths = self.path.clone();
        if !self.cross.is_empty() {
            settings.cross = Some(self.cross.join(",").parse().map_err(WrongUsage)?);
        }
        for text in &self.dispatcher {
            let dispatcher = UserDispatcher::parse(text);
            let file = &dispatcher.file;
            File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
            settings.dispatchers.push(dispatcher);
        }
        settings.count_instructions = self.instructions;
        settings.profile = self.profile.clone();
        if let Some(processes) = self.processes {
            (settings.processes, settings.time_limit) = (processes, None);
        }
        settings.rounds = self.rounds.unwrap_or(settings.rounds);
        settings.round_time = self.round_ms.map_or(settings.round_time, Duration::from_millis);
        settings.pin = self.pin;
        settings.hip = self.hip.clone();
        settings.c_library = preload::folder_with(C_LIBRARY).ok().map(|it| it.join(C_LIBRARY));
        settings.kernel = self.kernel.read()?;
        settings.check().map_err(WrongUsage)?;
        Ok(settings)
    }
}

type Writer = fn(&Results, &mut dyn Write) -> io::Result<()>;

pub(super) fn run(args: &Args, device: &DeviceOptions) -> Result<ExitCode> {
    let settings = args.settings()?;
    if lab::is_worker() {
        return lab::serve(device.gpu()?, &settings).map(|()| ExitCode::SUCCESS);
    }
    // A file that cannot be written should say so now, and not after minutes.
    let formats: [(_, Writer); 3] = [
        (&args.json, Results::write_json),
        (&args.csv, report::write_csv),
        (&args.html, report::write_html),
    ];
    let mut files: Vec<(OutputFile, Writer)> = Vec::new();
    for (path, writer) in formats {
        let Some(path) = path else { continue };
        let file = OutputFile::create(path)?;
        let clashes = |(other, _): &(OutputFile, _)| {
            file.replaces().is_some() && other.replaces() == file.replaces()
        };
        let clash = || format!("two outputs would overwrite each other in {}", path.display());
        ensure!(!files.iter().any(clashes), WrongUsage(clash()));
        // The JSON alone holds all that it was made from.
        let source = args.from.as_ref().and_then(|from| from.canonicalize().ok());
        let is_lost = source.is_some()
            && source.as_deref() == file.replaces()
            && args.json.as_ref() != Some(path);
        ensure!(!is_lost, WrongUsage(format!("{} would overwrite the results", path.display())));
        files.push((file, writer));
    }

    let figures = args.svg.as_deref().map(FigureFolder::new).transpose()?;

    let results = match &args.from {
        Some(path) => Results::read(path)?,
        None => measure(&settings, device)?,
    };
    // With a file on standard output, such as /dev/stdout, the table would spoil it.
    let has_stream = files.iter().any(|(file, _)| file.replaces().is_none());
    let saved: Vec<Result<()>> = (files.into_iter())
        .map(|(mut file, writer)| {
            file.write(|out| writer(&results, out)).and_then(|()| file.commit())
        })
        .chain(figures.map(|folder| folder.write(&report::figures(&results))))
        .collect();
    match has_stream {
        true => report::write_table(&results, &mut io::stderr().lock()),
        false => report::write_table(&results, &mut Stdout),
    }?;
    saved.into_iter().collect::<Result<()>>()?;
    if args.from.is_none() {
        check(&results)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn measure(settings: &Settings, device: &DeviceOptions) -> Result<Results> {
    // This says once what `auto` means. The workers decide the same.
    let _ = device.decided();
    let program = env::current_exe().context("cannot find this program's own file")?;
    let worker = || {
        let mut command = Command::new(&program);
        command.args(env::args_os().skip(1));
        command
    };
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}%  {elapsed:>3}  {msg}")?;
    let bar = ProgressBar::no_length().with_style(style).with_message("starting");
    let results = lab::run(settings, &worker, catch_interrupts(), &mut |progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
        bar.set_message(progress.scenario.name());
    });
    bar.finish_and_clear();
    results
}

/// A flag that the first Ctrl-C, hang-up or termination sets. A second one ends the program.
pub(super) fn catch_interrupts() -> &'static AtomicBool {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(signal: libc::c_int) {
        // ORDERING: Relaxed, as the flag publishes nothing.
        INTERRUPTED.store(true, Ordering::Relaxed);
        // SAFETY: `signal` may be called in a handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the handler only stores to an atomic and resets itself.
        unsafe {
            // Under `nohup`, a hang-up stays ignored.
            if libc::signal(signal, note as *const () as libc::sighandler_t) == libc::SIG_IGN
                && signal == libc::SIGHUP
            {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
    &INTERRUPTED
}

/// Fails if a row did, or if the run was cut short.
fn check(results: &Results) -> Result<()> {
    let mut failures = String::new();
    for row in results.failures() {
        write!(failures, "\n  {}: {}", row.name(), row.note.as_deref().unwrap_or_default())?;
    }
    if !failures.is_empty() {
        bail!("these rows failed:{failures}");
    }
    ensure!(!results.interrupted, "interrupted; the results have what was measured until then");
    Ok(())
}
