//! The process's two files, and the chunks that are ready for a writer.
//!
//! No descriptor stays open: the program may close descriptors that it does not know, and then
//! open a file of its own under the same number.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, process};

use hsa_dispatch_timeline::format::events::{CHUNK_BYTES, HEADER_BYTES, LOST_WORD, MAGIC};
use hsa_dispatch_timeline::format::{self, Definition};
use parking_lot::Mutex;

use super::chunk::{Chunk, Mapping};

/// Enough for the longest record, and the thread record before it.
const USEFUL_ROOM: usize = 512;
/// The most chunks to keep ready: what a thread that does nothing but launch fills in 2 ms.
const MAX_SPARES: u64 = 8;

pub(super) struct Store {
    events: PathBuf,
    definitions: PathBuf,
    /// Its file description holds the lock that tells the reader that we are alive.
    header: Mapping,
    max_bytes: u64,
    /// How many chunks the file has. It is held while the file grows.
    chunks: Mutex<u64>,
    /// Chunks that were made ahead of need, or left by threads that have ended.
    spares: Mutex<VecDeque<Chunk>>,
    /// Full chunks that wait to be unmapped.
    retired: Mutex<Vec<Chunk>>,
    /// Relaxed: it guards no data, and only saves trying again.
    exhausted: AtomicBool,
}

impl Store {
    /// Creates the process's files in `folder`, starting with `definitions`.
    pub(super) fn create(
        folder: &Path,
        max_bytes: u64,
        definitions: &[Definition],
    ) -> io::Result<Self> {
        let definitions = lines(definitions)?;
        let limit = file_size_limit();
        if limit < HEADER_BYTES.max(definitions.len()) as u64 {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let (events, file) = create_events(folder)?;
        // SAFETY: the descriptor is open, and a lock touches no memory.
        unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX) };
        let header = Mapping::append(&file, 0, HEADER_BYTES)?;
        // Relaxed: the reader comes by way of the rename below.
        header.words()[0].store(MAGIC.to_le(), Relaxed);
        header.words()[1].store(format::VERSION.to_le(), Relaxed);
        let (draft, path) =
            (events.with_extension("new"), events.with_extension(format::DEFINITIONS));
        fs::write(&draft, definitions)?;
        fs::rename(draft, &path)?;
        let (chunks, spares, retired, exhausted) = Default::default();
        let max_bytes = max_bytes.min(limit);
        Ok(Self {
            events,
            definitions: path,
            header,
            max_bytes,
            chunks,
            spares,
            retired,
            exhausted,
        })
    }

    pub(super) fn define(&self, definition: Definition) {
        let append = || {
            let line = lines(&[definition])?;
            let mut file = OpenOptions::new().append(true).open(&self.definitions)?;
            if file.metadata()?.len() + line.len() as u64 > file_size_limit() {
                return Err(ErrorKind::FileTooLarge.into());
            }
            file.write_all(&line)
        };
        if append().is_err() {
            self.count_lost(1);
        }
    }

    pub(super) fn count_lost(&self, events: u64) {
        // Relaxed: a count that orders nothing.
        self.header.words()[LOST_WORD].fetch_add(events, Relaxed);
    }

    /// A chunk that lies after the one numbered `after`.
    pub(super) fn take(&self, after: u64) -> Option<Chunk> {
        let mut spares = self.spares.lock();
        if let Some(position) = spares.iter().position(|chunk| chunk.number > after) {
            return spares.remove(position);
        }
        drop(spares);
        self.grow()
    }

    /// Takes back a chunk that its writer is done with.
    pub(super) fn give_back(&self, chunk: Chunk) {
        if chunk.room() >= USEFUL_ROOM {
            return self.spares.lock().push_front(chunk);
        }
        let mut retired = self.retired.lock();
        if (retired.len() as u64) < MAX_SPARES {
            retired.push(chunk);
        }
    }

    /// Does the system calls that writers would otherwise wait for.
    pub(super) fn prepare(&self) {
        let retired = mem::take(&mut *self.retired.lock());
        drop(retired);
        // A short trace gets no spares.
        let wanted = (*self.chunks.lock() / 4).min(MAX_SPARES);
        let ready = self.spares.lock().len() as u64;
        for chunk in (ready..wanted).map_while(|_| self.grow()) {
            self.spares.lock().push_back(chunk);
        }
    }

    fn grow(&self) -> Option<Chunk> {
        if self.exhausted.load(Relaxed) {
            return None;
        }
        let mut chunks = self.chunks.lock();
        let offset = HEADER_BYTES as u64 + *chunks * CHUNK_BYTES as u64;
        let mapping = if offset + CHUNK_BYTES as u64 > self.max_bytes {
            Err(io::Error::other(format!("they may take only {} KiB", self.max_bytes >> 10)))
        } else {
            let file = OpenOptions::new().read(true).write(true).open(&self.events);
            file.and_then(|file| Mapping::append(&file, offset, CHUNK_BYTES))
        };
        match mapping {
            Ok(mapping) => {
                *chunks += 1;
                Some(Chunk::new(mapping, *chunks))
            }
            Err(error) => {
                if !self.exhausted.swap(true, Relaxed) {
                    let text = format!("the records cannot grow: {error}");
                    self.define(Definition::Note { time: super::now(), text });
                }
                None
            }
        }
    }
}

/// Creates the first events file of this process id that is not there yet.
fn create_events(folder: &Path) -> io::Result<(PathBuf, File)> {
    let mut ordinal = 0;
    loop {
        let path = folder.join(format!("{}-{ordinal}.{}", process::id(), format::EVENTS));
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => ordinal += 1,
            file => return Ok((path, file?)),
        }
    }
}

fn lines(definitions: &[Definition]) -> io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for definition in definitions {
        serde_json::to_writer(&mut lines, definition)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

/// Passing this limit would kill the program with SIGXFSZ.
fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
