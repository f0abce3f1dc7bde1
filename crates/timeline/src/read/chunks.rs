//! Finds the new words in an events file.
//!
//! The file is read, not mapped, so it adds nothing to our memory and cannot fault if it shrinks.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{Ordering, fence};

use super::decode::Place;
use crate::Error;
use crate::format::VERSION;
use crate::format::events::{CHUNK_BYTES, HEADER_BYTES, LOST_WORD, MAGIC, SEALED};

#[derive(Debug)]
pub(super) struct Chunks {
    path: PathBuf,
    file: File,
    /// The chunks that may hold more than we have read, in rising order.
    open: Vec<Chunk>,
    next_offset: u64,
}

#[derive(Debug)]
struct Chunk {
    offset: u64,
    words_read: u64,
    /// The chunk's first word at the last survey.
    state: u64,
    place: Place,
}

impl Chunks {
    pub(super) fn open(path: PathBuf) -> Result<Self, Error> {
        let file = File::open(&path).map_err(Error::io(&path))?;
        let chunks = Self { path, file, open: Vec::new(), next_offset: HEADER_BYTES as u64 };
        match (chunks.word(0)?, chunks.word(8)?) {
            (MAGIC, VERSION) => Ok(chunks),
            (MAGIC, found) => Err(Error::Version { path: chunks.path, found }),
            _ => Err(Error::damaged(&chunks.path, "it does not start as an events file does")),
        }
    }

    pub(super) fn has_writer(&self) -> bool {
        // SAFETY: the descriptor is open, and a lock touches no memory.
        let locked = unsafe { libc::flock(self.file.as_raw_fd(), libc::LOCK_SH | libc::LOCK_NB) };
        // Where locks do not work, assuming a writer keeps the records from being deleted.
        locked != 0
    }

    pub(super) fn lost(&self) -> Result<u64, Error> {
        let mut bytes = [0; 8];
        self.file.read_exact_at(&mut bytes, LOST_WORD as u64 * 8).map_err(Error::io(&self.path))?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Notes how far each chunk has been written.
    pub(super) fn survey(&mut self) -> Result<(), Error> {
        let length = self.file.metadata().map_err(Error::io(&self.path))?.len();
        while self.next_offset + 8 <= length {
            let place = Place::default();
            self.open.push(Chunk { offset: self.next_offset, words_read: 1, state: 0, place });
            self.next_offset += CHUNK_BYTES as u64;
        }
        // Backwards: once a writer is seen in a chunk, its earlier ones are seen in full.
        for index in (0..self.open.len()).rev() {
            self.open[index].state = self.word(self.open[index].offset)?;
            // ORDERING: pairs with the writer's Release store of that word, after its records.
            fence(Ordering::Acquire);
        }
        Ok(())
    }

    /// Hands `decode` the words that the last survey found.
    pub(super) fn read(
        &mut self,
        mut decode: impl FnMut(&mut Place, &[u64]) -> Result<(), &'static str>,
    ) -> Result<(), Error> {
        let (mut bytes, mut words) = (Vec::new(), Vec::new());
        for chunk in &mut self.open {
            let damaged =
                |what| Error::damaged(&self.path, format!("{what} after byte {}", chunk.offset));
            let written = chunk.state & !SEALED;
            if written > CHUNK_BYTES as u64 / 8 {
                return Err(damaged("a chunk is longer than its room"));
            }
            if written > chunk.words_read {
                bytes.resize((written - chunk.words_read) as usize * 8, 0);
                let offset = chunk.offset + chunk.words_read * 8;
                self.file.read_exact_at(&mut bytes, offset).map_err(Error::io(&self.path))?;
                words.clear();
                words.extend(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
                chunk.words_read = written;
                decode(&mut chunk.place, &words).map_err(damaged)?;
            }
        }
        self.open.retain(|chunk| chunk.state & SEALED == 0);
        Ok(())
    }

    /// A word that a writer may be changing. The kernel's copy need not be atomic, so we ask until
    /// two answers agree, as they do at the latest when the chunk is full.
    fn word(&self, offset: u64) -> Result<u64, Error> {
        let mut previous = None;
        loop {
            let mut bytes = [0; 8];
            self.file.read_exact_at(&mut bytes, offset).map_err(Error::io(&self.path))?;
            if previous.replace(bytes) == Some(bytes) {
                return Ok(u64::from_le_bytes(bytes));
            }
        }
    }
}
