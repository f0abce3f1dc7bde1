//! A mapped part of the events file.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, slice};

use hsa_dispatch_timeline::format::events::{CHUNK_BYTES, SEALED};

const CHUNK_WORDS: usize = CHUNK_BYTES / 8;

/// Words of a file, shared with whoever reads it.
pub(super) struct Mapping {
    start: NonNull<AtomicU64>,
    bytes: usize,
}

// SAFETY: the memory belongs to no thread, and is reached only as atomics.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Grows `file` by `bytes` at `offset`, and maps those.
    pub(super) fn append(file: &File, offset: u64, bytes: usize) -> io::Result<Self> {
        let (fd, access) = (file.as_raw_fd(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: these calls touch no memory but the new mapping.
        unsafe {
            // With the blocks reserved, a full disk is an error here and not a SIGBUS later.
            let error = libc::posix_fallocate(fd, offset as i64, bytes as i64);
            if error != 0 {
                return Err(io::Error::from_raw_os_error(error));
            }
            let start =
                libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, fd, offset as i64);
            if start == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            // A forked child would otherwise keep the file, and with it the lock, alive.
            libc::madvise(start, bytes, libc::MADV_DONTFORK);
            // One call instead of a fault for each page. Kernels before 5.14 refuse, and fault.
            libc::madvise(start, bytes, libc::MADV_POPULATE_WRITE);
            Ok(Self { start: NonNull::new_unchecked(start.cast()), bytes })
        }
    }

    #[inline(always)]
    pub(super) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned and lives as long as `self`.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.bytes / 8) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no borrow of it is left.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}

/// A chunk with room for more records. Dropping it tells the reader that none will come.
pub(super) struct Chunk {
    mapping: Mapping,
    /// Its place in the file, counted from 1.
    pub(super) number: u64,
    used: usize,
}

impl Chunk {
    pub(super) fn new(mapping: Mapping, number: u64) -> Self {
        Self { mapping, number, used: 1 }
    }

    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        CHUNK_WORDS - self.used
    }

    /// Appends a record, unless there is no room for it.
    #[inline(always)]
    pub(super) fn push(&mut self, head: u64, body: &[u64]) -> bool {
        let words = self.mapping.words();
        let end = self.used + 1 + body.len();
        let Some([first, rest @ ..]) = words.get(self.used..end) else { return false };
        // ORDERING: Relaxed, since the store of the length publishes these.
        first.store(head.to_le(), Ordering::Relaxed);
        for (slot, word) in rest.iter().zip(body) {
            slot.store(word.to_le(), Ordering::Relaxed);
        }
        // ORDERING: Release pairs with the reader's fence after it has read the length. Any weaker,
        // and it could decode words that are not there yet.
        words[0].store((end as u64).to_le(), Ordering::Release);
        self.used = end;
        true
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // ORDERING: as in `push`.
        self.mapping.words()[0].store((self.used as u64 | SEALED).to_le(), Ordering::Release);
    }
}
