//! The one sparse file behind all memory that the driver hands out.
//!
//! Every device node is a duplicate of its descriptor, so the thunk's own `mmap` calls just work.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};

use memmap2::{MmapOptions, MmapRaw};

use super::Errno;

pub(super) const DOORBELL_PAGE_BYTES: u64 = 8192;

pub(super) struct Backing {
    file: File,
    length: u64,
    /// The end of each unused extent, by its start.
    unused: BTreeMap<u64, u64>,
    /// Each GPU's page of doorbells. They stay mapped until the process ends.
    pub(super) doorbells: Vec<MmapRaw>,
}

/// Older thunks need the low 32 bits of this offset to be zero.
pub(super) fn doorbell_offset(gpu: usize) -> u64 {
    (gpu as u64) << 32
}

fn errno(error: io::Error) -> Errno {
    error.raw_os_error().unwrap_or(libc::ENOMEM)
}

impl Backing {
    pub(super) fn new(gpus: usize) -> Result<Self, Errno> {
        // SAFETY: the name is a C string, and nobody else owns the new descriptor.
        let file = match unsafe { libc::memfd_create(c"virtual-gpu".as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => return Err(errno(io::Error::last_os_error())),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        let mut backing = Self { file, length: 0, unused: BTreeMap::new(), doorbells: Vec::new() };
        for gpu in 0..gpus {
            let page = backing.map(doorbell_offset(gpu), DOORBELL_PAGE_BYTES)?;
            backing.doorbells.push(page);
            let end = if gpu + 1 == gpus { 1 << 62 } else { doorbell_offset(gpu + 1) };
            backing.unused.insert(doorbell_offset(gpu) + DOORBELL_PAGE_BYTES, end);
        }
        Ok(backing)
    }

    /// A new descriptor, which the caller owns.
    pub(super) fn duplicate(&self) -> Result<RawFd, Errno> {
        self.file.try_clone().map(File::into_raw_fd).map_err(errno)
    }

    /// Zeroed memory: its offset in the file, and the device's own mapping of it.
    pub(super) fn take(&mut self, size: u64) -> Result<(u64, MmapRaw), Errno> {
        let fits = self.unused.iter().find(|&(start, end)| end - start >= size);
        let (&start, &end) = fits.ok_or(libc::ENOMEM)?;
        let mapping = self.map(start, size)?;
        self.unused.remove(&start);
        if start + size < end {
            self.unused.insert(start + size, end);
        }
        Ok((start, mapping))
    }

    /// Returns an extent's pages to the system.
    pub(super) fn give_back(&mut self, offset: u64, size: u64) {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the file is ours. Mappings that still cover the hole read zeros.
        unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset as _, size as _) };
        let end = self.unused.remove(&(offset + size)).unwrap_or(offset + size);
        let before = self.unused.range(..offset).next_back().filter(|&(_, &end)| end == offset);
        self.unused.insert(before.map_or(offset, |(&start, _)| start), end);
    }

    fn map(&mut self, offset: u64, size: u64) -> Result<MmapRaw, Errno> {
        if offset + size > self.length {
            // Growing past the limit would kill the process with SIGXFSZ.
            if offset + size > file_size_limit() {
                return Err(libc::ENOMEM);
            }
            self.file.set_len(offset + size).map_err(errno)?;
            self.length = offset + size;
        }
        MmapOptions::new().offset(offset).len(size as usize).map_raw(&self.file).map_err(errno)
    }
}

/// Whether the file may hold what the runtime allocates as it starts. It aborts if that fails.
pub(crate) fn has_room_to_start() -> bool {
    file_size_limit() >= 256 << 10
}

fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_merge_and_come_back_zeroed() {
        let mut backing = Backing::new(1).unwrap();
        let [first, second, third, _fence] = [(); 4].map(|()| backing.take(4096).unwrap());
        // SAFETY: the mapping is one writable page.
        unsafe { second.1.as_mut_ptr().write(7) };
        for extent in [&first, &third, &second] {
            backing.give_back(extent.0, 4096);
        }
        let (offset, merged) = backing.take(3 * 4096).unwrap();
        assert_eq!(offset, first.0);
        // SAFETY: the mapping is three readable pages.
        assert_eq!(unsafe { merged.as_ptr().add(4096).read() }, 0);
    }
}
