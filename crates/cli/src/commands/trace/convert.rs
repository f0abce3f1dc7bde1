//! Follows every process in a folder of records, and writes a trace and a summary for each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Stderr, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};
use hsa_dispatch_timeline::format::{Filter, Process, VERSION};
use hsa_dispatch_timeline::{Event, Live, Perfetto, Reader, Summary, printable};

use super::Args;

pub(super) struct Converter<'a> {
    args: &'a Args,
    folder: PathBuf,
    /// The process whose trace is `output`. If it is not known, that is the first to have started.
    root: Option<u32>,
    output: File,
    seen: BTreeSet<PathBuf>,
    /// How many programs each process id has run.
    programs: BTreeMap<u32, u8>,
    following: Vec<(Reader, Outputs)>,
    /// The summaries wait for the end, so as not to land in the middle of the program's output.
    report: String,
    /// The first thing that went wrong. Everything else is still converted.
    failure: Option<Error>,
}

/// What is made of one process's events.
struct Outputs {
    path: PathBuf,
    trace: Perfetto<File>,
    summary: Summary,
    live: Option<Live<Stderr>>,
}

impl Outputs {
    fn add(&mut self, event: Event<'_>) {
        self.trace.add(event);
        self.summary.add(event);
        if let Some(live) = &mut self.live {
            live.add(event);
        }
    }

    fn flush(&mut self) -> Result<()> {
        let path = self.path.display();
        let written = self.trace.flush().map_err(|error| anyhow!("cannot write {path}: {error}"));
        if let Some(live) = &mut self.live {
            live.flush();
        }
        written
    }
}

impl<'a> Converter<'a> {
    pub(super) fn new(args: &'a Args, folder: &Path, root: Option<u32>, output: File) -> Self {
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
        for (mut reader, mut outputs) in std::mem::take(&mut self.following) {
            // Asked first, so that a process which has ended is read to its end.
            let is_running = reader.is_running();
            let read = reader.read(&mut |event| outputs.add(event));
            let goes_on = is_running && read.is_ok();
            self.remember(read.map_err(Error::from));
            self.remember(outputs.flush());
            if goes_on {
                self.following.push((reader, outputs));
            } else {
                self.conclude(reader, outputs);
            }
        }
    }

    /// Prints the summaries. Returns whether every process had ended.
    pub(super) fn finish(mut self) -> Result<bool> {
        let is_complete = self.following.is_empty();
        for (reader, outputs) in std::mem::take(&mut self.following) {
            let pid = reader.process().pid;
            self.conclude(reader, outputs);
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
            let outputs = self.outputs(reader.process());
            let followed = outputs.map(|outputs| self.following.push((reader, outputs)));
            self.remember(followed);
        }
        Ok(())
    }

    fn outputs(&mut self, process: &Process) -> Result<Outputs> {
        let is_root = *self.root.get_or_insert(process.pid) == process.pid;
        let programs = self.programs.entry(process.pid).or_default();
        let ordinal = std::mem::replace(programs, programs.saturating_add(1));
        // A pipe or a device has no place beside it, so it takes the children too.
        let is_file = self.output.metadata()?.is_file();
        let is_shared = is_root || !is_file;
        let path = if is_shared { self.args.output.clone() } else { self.child_path(process.pid) };
        let open = || {
            let file = match is_shared {
                true => self.output.try_clone()?,
                false => File::options().append(true).create(true).open(&path)?,
            };
            // A process that becomes another program goes on in the same trace.
            if is_file && ordinal == 0 {
                file.set_len(0)?;
            }
            io::Result::Ok(file)
        };
        let file = open().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Outputs {
            trace: Perfetto::new(file, process, ordinal),
            summary: Summary::default(),
            live: self.args.live.then(|| Live::new(io::stderr(), process)),
            path,
        })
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

    fn conclude(&mut self, reader: Reader, mut outputs: Outputs) {
        let Process { pid, command, .. } = reader.process().clone();
        let finished = reader.finish(&mut |event| outputs.add(event));
        self.remember(finished.map_err(Error::from));
        self.remember(outputs.flush());
        let name = printable(command.first().map_or("", |name| name));
        if self.args.top > 0 {
            let (path, tables) = (outputs.path.display(), outputs.summary.tables(self.args.top));
            self.report += &format!("\nprocess {pid} ({name}) is traced in {path}\n{tables}");
        }
        for warning in outputs.summary.warnings() {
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
        self.outputs(&Process { version: VERSION, pid, command, start: 0 })?.flush()
    }
}
