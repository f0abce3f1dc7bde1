//! Follows every process in a folder of records, and writes a trace and a summary for each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Stderr, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};
use hsa_dispatch_timeline::format::{Filter, Process, VERSION};
use hsa_dispatch_timeline::{Outputs, Reader, printable};

use super::Args;
use crate::output::standard_stream;

pub(super) struct Converter<'a> {
    args: &'a Args,
    folder: PathBuf,
    /// The process whose trace is `output`. If it is not known, that is the first to have started.
    root: Option<u32>,
    output: TraceFile,
    seen: BTreeSet<PathBuf>,
    /// How many programs each process id has run.
    programs: BTreeMap<u32, u8>,
    following: Vec<(Reader, Destination)>,
    /// The summaries wait for the end, so as not to land in the middle of the program's output.
    report: String,
    /// The first thing that went wrong. Everything else is still converted.
    failure: Option<Error>,
}

/// What `--output` names.
pub(super) struct TraceFile {
    file: File,
    /// A pipe, a device or our own standard output, which is never truncated.
    is_stream: bool,
}

impl TraceFile {
    /// Leaves the file as it is, in case the program does not start.
    pub(super) fn open(path: &Path) -> Result<Self> {
        if let Some(file) = standard_stream(path) {
            return Ok(Self { file, is_stream: true });
        }
        let file = File::options().append(true).create(true).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { is_stream: !file.metadata()?.is_file(), file })
    }
}

/// Where one process's events go.
struct Destination {
    path: PathBuf,
    outputs: Outputs<File, Stderr>,
}

impl Destination {
    fn flush(&mut self) -> Result<()> {
        let path = self.path.display();
        self.outputs.flush().map_err(|error| anyhow!("cannot write {path}: {error}"))
    }
}

impl<'a> Converter<'a> {
    pub(super) fn new(args: &'a Args, folder: &Path, root: Option<u32>, output: TraceFile) -> Self {
        let (seen, programs, following, report, failure) = Default::default();
        Self {
            args,
            folder: folder.into(),
            root,
            output,
            seen,
            programs,
            following,
            report,
            failure,
        }
    }

    /// Converts what has been recorded since the last step.
    pub(super) fn step(&mut self) {
        let discovered = self.discover();
        self.remember(discovered);
        for (mut reader, mut destination) in std::mem::take(&mut self.following) {
            // Asked first, so that a process which has ended is read to its end.
            let is_running = reader.is_running();
            let read = reader.read(&mut destination.outputs);
            let goes_on = is_running && read.is_ok();
            self.remember(read.map_err(Error::from));
            self.remember(destination.flush());
            if goes_on {
                self.following.push((reader, destination));
            } else {
                self.conclude(reader, destination);
            }
        }
    }

    pub(super) fn has_found_a_process(&self) -> bool {
        !self.programs.is_empty()
    }

    /// Prints the summaries. Returns whether every process had ended.
    pub(super) fn finish(mut self) -> Result<bool> {
        let is_complete = self.following.is_empty();
        for (reader, destination) in std::mem::take(&mut self.following) {
            let pid = reader.process().pid;
            self.conclude(reader, destination);
            self.report += &format!("warning: process {pid} is still running\n");
        }
        if self.root.is_none_or(|root| !self.programs.contains_key(&root)) {
            let written = self.write_empty_trace();
            self.remember(written);
        }
        let _ = io::stderr().write_all(self.report.as_bytes());
        self.failure.map_or(Ok(is_complete), Err)
    }

    fn remember(&mut self, result: Result<()>) {
        self.failure = self.failure.take().or(result.err());
    }

    fn discover(&mut self) -> Result<()> {
        let mut readers = Vec::new();
        for path in hsa_dispatch_timeline::recordings(&self.folder)? {
            if self.seen.insert(path.clone()) {
                let opened = Reader::open(&path, &Filter(self.args.kernels.clone()));
                self.remember(opened.map(|reader| readers.push(reader)).map_err(Error::from));
            }
        }
        readers.sort_by_key(|reader| reader.process().start);
        for reader in readers {
            let opened = self.destination(reader.process());
            let followed = opened.map(|destination| self.following.push((reader, destination)));
            self.remember(followed);
        }
        Ok(())
    }

    fn destination(&mut self, process: &Process) -> Result<Destination> {
        let is_root = *self.root.get_or_insert(process.pid) == process.pid;
        let programs = self.programs.entry(process.pid).or_default();
        let ordinal = std::mem::replace(programs, programs.saturating_add(1));
        // A stream has no place beside it, so it takes the children too.
        let is_stream = self.output.is_stream;
        let is_shared = is_root || is_stream;
        let path = if is_shared { self.args.output.clone() } else { self.child_path(process.pid) };
        let open = || {
            let file = match is_shared {
                true => self.output.file.try_clone()?,
                false => File::options().append(true).create(true).open(&path)?,
            };
            // A process that becomes another program goes on in the same trace.
            if !is_stream && ordinal == 0 {
                file.set_len(0)?;
            }
            io::Result::Ok(file)
        };
        let file = open().with_context(|| format!("cannot write {}", path.display()))?;
        let live = self.args.live.then(io::stderr);
        Ok(Destination { path, outputs: Outputs::new(process, ordinal, file, live) })
    }

    fn child_path(&self, pid: u32) -> PathBuf {
        let mut name = self.args.output.file_stem().unwrap_or_default().to_owned();
        name.push(format!(".{pid}"));
        if let Some(extension) = self.args.output.extension() {
            name.push(".");
            name.push(extension);
        }
        self.args.output.with_file_name(name)
    }

    fn conclude(&mut self, reader: Reader, mut destination: Destination) {
        let Process { pid, command, .. } = reader.process().clone();
        let finished = reader.finish(&mut destination.outputs);
        self.remember(finished.map_err(Error::from));
        self.remember(destination.flush());
        let Destination { path, outputs } = destination;
        let name = printable(command.first().map_or("", |name| name));
        if self.args.top > 0 {
            let (path, tables) = (path.display(), outputs.tables(self.args.top));
            self.report += &format!("\nprocess {pid} ({name}) is traced in {path}\n{tables}");
        }
        for warning in outputs.warnings() {
            self.report += &format!("warning: process {pid}: {warning}\n");
        }
    }

    /// So that an older trace of this name is not taken for this run's.
    fn write_empty_trace(&mut self) -> Result<()> {
        let Some(pid) = self.root else {
            return Err(anyhow!("{} holds no process's records", self.folder.display()));
        };
        let command = self.args.program.iter().map(|word| word.display().to_string()).collect();
        self.report += &format!(
            "note: process {pid} itself made no HSA or HIP call, so {} is empty\n",
            self.args.output.display()
        );
        self.destination(&Process { version: VERSION, pid, command, start: 0 })?.flush()
    }
}
