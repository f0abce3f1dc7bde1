//! `trace`: runs a program with the tracer in it, and converts its records as they come.

mod child;
mod convert;

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use hsa_dispatch::Device;
use hsa_dispatch_timeline::format::{Filter, Group, Settings};
use tempfile::TempDir;

use self::child::Child;
use self::convert::{Converter, TraceFile};
use crate::console::remark;
use crate::device::DeviceOptions;
use crate::{failure, preload};

/// How often the records are looked at while the program runs.
const PERIOD: Duration = Duration::from_millis(50);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The Perfetto trace to write; a child process's has its id before the extension
    #[arg(long, short, value_name = "FILE", default_value = "trace.pftrace")]
    output: PathBuf,

    /// Print each event while the program runs
    #[arg(long)]
    live: bool,

    /// How many calls and kernels the summary lists; 0 leaves it out
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,

    /// What not to record
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "from")]
    skip: Vec<Part>,

    /// Record only calls whose names match, such as 'hipMem*'; a leading ! excludes instead
    #[arg(long, value_name = "PATTERN", conflicts_with = "from")]
    calls: Vec<String>,

    /// Show only dispatches of kernels whose names match; a leading ! excludes instead
    #[arg(long, value_name = "PATTERN")]
    kernels: Vec<String>,

    /// The most that one process's records may take on disk; further events are counted as lost
    #[arg(long, value_name = "MIB", default_value_t = 4096, conflicts_with = "from")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_size: u32,

    /// Keep the folder of records, for --from
    #[arg(long, conflicts_with = "from")]
    keep_records: bool,

    /// Run nothing, and convert a folder of records that an earlier run has left
    #[arg(long, value_name = "FOLDER", conflicts_with = "program")]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    from: Option<PathBuf>,

    /// The program and its arguments
    #[arg(required_unless_present = "from", trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    program: Vec<OsString>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// HIP calls
    Hip,
    /// HSA calls, except those of the next two groups
    Hsa,
    /// Loads, stores and waits on signals, doorbells among them
    Signals,
    /// Loads and stores of queue indices
    Indices,
    /// The GPU's times; packets then reach it unchanged
    Times,
    /// Packets; queues are then not intercepted
    Packets,
}

impl Args {
    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.calls = Filter(self.calls.clone());
        settings.max_bytes = u64::from(self.max_size) << 20;
        for part in &self.skip {
            match part {
                Part::Hip => settings.skipped.push(Group::Hip),
                Part::Hsa => settings.skipped.push(Group::Hsa),
                Part::Signals => settings.skipped.push(Group::Signals),
                Part::Indices => settings.skipped.push(Group::Indices),
                Part::Times => settings.times = false,
                Part::Packets => settings.packets = false,
            }
        }
        settings
    }
}

pub(super) fn run(args: &Args, options: &DeviceOptions) -> Result<ExitCode> {
    preload::refuse_gpu_option(options)?;
    match &args.from {
        Some(folder) => convert_earlier_run(args, folder),
        None => trace_program(args, options),
    }
}

fn convert_earlier_run(args: &Args, folder: &Path) -> Result<ExitCode> {
    Settings::load(folder).context("--from takes a folder of records that `trace` has kept")?;
    let is_new = args.output.symlink_metadata().is_err();
    let mut converter = Converter::new(args, folder, None, TraceFile::open(&args.output)?);
    converter.step();
    if is_new && !converter.has_found_a_process() {
        let _ = fs::remove_file(&args.output);
    }
    converter.finish().map(|_| ExitCode::SUCCESS)
}

fn trace_program(args: &Args, options: &DeviceOptions) -> Result<ExitCode> {
    let is_virtual = matches!(options.decided().device, Device::Virtual(_));
    let config = is_virtual.then(|| options.virtual_config()).transpose()?;
    let mut command = preload::command(&args.program, config.as_ref(), options.runtime.as_deref())?;
    preload::add_tracer(&mut command)?;
    let is_new = args.output.symlink_metadata().is_err();
    let output = TraceFile::open(&args.output)?;
    let started = records_folder(args).and_then(|folder| {
        command.env(hsa_dispatch_timeline::format::FOLDER_VARIABLE, folder.path());
        let child = Child::spawn(&mut command);
        Ok((folder, child.with_context(|| format!("cannot start {}", args.program[0].display()))?))
    });
    if started.is_err() && is_new {
        let _ = fs::remove_file(&args.output);
    }
    let (mut folder, child) = started?;

    let mut converter = Converter::new(args, folder.path(), Some(child.id()), output);
    let (status, converted) = thread::scope(|scope| {
        let (running, has_ended) = mpsc::channel::<()>();
        let converting = scope.spawn(move || {
            converter.step();
            while has_ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                converter.step();
            }
            converter.step();
            converter.finish()
        });
        let status = child.wait();
        drop(running);
        (status, converting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });

    let failed = converted.as_ref().err().map(failure::report);
    if args.keep_records || !converted.is_ok_and(|is_complete| is_complete) {
        folder.disable_cleanup(true);
        remark!("the records are kept: hsa-dispatch trace --from {}", for_shell(folder.path()));
    }
    drop(folder);
    let status = status.context("cannot wait for the program")?;
    Ok(failed.filter(|_| status.success()).unwrap_or_else(|| child::end_as(status)))
}

/// `path` as one word of a command that the user can paste.
fn for_shell(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "/._-+".contains(letter));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// A new folder beside the trace, which is known to be on a disk with room for such things.
fn records_folder(args: &Args) -> Result<TempDir> {
    let output = path::absolute(&args.output)?;
    let is_plain = output.symlink_metadata().is_ok_and(|found| found.is_file());
    let parent = output.parent().filter(|_| is_plain).map_or_else(env::temp_dir, Path::to_owned);
    let mut prefix = output.file_stem().unwrap_or_default().to_owned();
    prefix.push(".records-");
    let create = || {
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(&parent)?;
        args.settings().save(folder.path()).map(|()| folder)
    };
    create()
        .with_context(|| format!("cannot make a folder for the records in {}", parent.display()))
}
