//! Follows the records of one process, while they grow and after it has ended.

mod chunks;
mod decode;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use self::chunks::Chunks;
use self::decode::Decoder;
use crate::format::{self, Filter, Process};
use crate::{Error, Event, Outputs};

/// The definitions file of each process in a folder of records, for [`Reader::open`].
pub fn recordings(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(Error::io(folder))? {
        let path = entry.map_err(Error::io(folder))?.path();
        if path.extension().is_some_and(|extension| extension == format::DEFINITIONS) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// Reads one process's records. Its memory does not grow with their number.
#[derive(Debug)]
pub struct Reader {
    process: Process,
    path: PathBuf,
    definitions: BufReader<File>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    chunks: Chunks,
    decoder: Decoder,
}

impl Reader {
    /// Opens one of the [`recordings`]. Only dispatches of the `kernels` will be reported.
    pub fn open(path: &Path, kernels: &Filter) -> Result<Self, Error> {
        let mut definitions = BufReader::new(File::open(path).map_err(Error::io(path))?);
        let mut line = Vec::new();
        definitions.read_until(b'\n', &mut line).map_err(Error::io(path))?;
        format::check_version(path, &line)?;
        let process = serde_json::from_slice(&line).map_err(|error| Error::damaged(path, error))?;
        let chunks = Chunks::open(path.with_extension(format::EVENTS))?;
        let decoder = Decoder::new(kernels.clone());
        Ok(Self { process, path: path.into(), definitions, line: Vec::new(), chunks, decoder })
    }

    /// The process.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Whether the process can still add records.
    pub fn is_running(&self) -> bool {
        self.chunks.has_writer()
    }

    /// Adds to `outputs` every event that has been recorded since the last call.
    pub fn read(&mut self, outputs: &mut Outputs<impl Write, impl Write>) -> Result<(), Error> {
        let visit = &mut |event: Event<'_>| outputs.add(event);
        // A definition is written before its first use, so it is found by looking afterwards.
        self.chunks.survey()?;
        self.read_definitions(visit)?;
        self.chunks.read(|place, words| self.decoder.decode(place, words, visit))
    }

    /// Ends the calls that are still open, and reports what was lost.
    pub fn finish(mut self, outputs: &mut Outputs<impl Write, impl Write>) -> Result<(), Error> {
        self.decoder.finish(&mut |event| outputs.add(event));
        match self.chunks.lost()? {
            0 => {}
            lost => outputs.add(Event::Lost(lost)),
        }
        Ok(())
    }

    fn read_definitions(&mut self, visit: &mut dyn FnMut(Event<'_>)) -> Result<(), Error> {
        loop {
            self.definitions.read_until(b'\n', &mut self.line).map_err(Error::io(&self.path))?;
            if !self.line.ends_with(b"\n") {
                return Ok(());
            }
            let definition = serde_json::from_slice(&self.line);
            self.line.clear();
            let definition = definition.map_err(|error| Error::damaged(&self.path, error))?;
            self.decoder.define(definition, visit);
        }
    }
}
