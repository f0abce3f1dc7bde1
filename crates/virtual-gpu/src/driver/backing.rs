//! The one sparse file behind all memory that the driver hands out.
//!
//! Every device node is a duplicate of its descriptor, so the thunk's own `mmap` calls just work.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};

use super::Errno;
use crate::sync::Mutex;

pub(super) const DOORBELL_PAGE_BYTES: u64 = 8192;
/// The file ends below this offset.
pub(super) const FILE_LIMIT: u64 = 1 << 62;

pub(super) struct Backing {
    pub(super) file: File,
    space: Mutex<Space>,
    /// Each GPU's page of doorbells. They stay mapped until the process ends.
    pub(super) doorbells: Vec<MmapRaw>,
}

#[derive(Default)]
struct Space {
    length: u64,
    /// The end of each unused extent, by its start.
    unused: BTreeMap<u64, u64>,
}

/// A part of the file, with the device's own mapping of it. Dropping it frees its pages.
pub(super) struct Extent {
    backing: Arc<Backing>,
    pub(super) offset: u64,
    pub(super) mapping: MmapRaw,
}

/// Older thunks need the low 32 bits of this offset to be zero.
pub(super) fn doorbell_offset(gpu: usize) -> u64 {
    (gpu as u64) << 32
}

pub(super) fn errno(error: io::Error) -> Errno {
    error.raw_os_error().unwrap_or(libc::ENOMEM)
}

pub(super) fn map(file: &File, offset: u64, size: u64) -> Result<MmapRaw, Errno> {
    MmapOptions::new().offset(offset).len(size as usize).map_raw(file).map_err(errno)
}

impl Backing {
    pub(super) fn new(gpus: usize) -> Result<Arc<Self>, Errno> {
        // SAFETY: the name is a C string, and nobody else owns the new descriptor.
        let file = match unsafe { libc::memfd_create(c"virtual-gpu".as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => return Err(errno(io::Error::last_os_error())),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        let (mut space, mut doorbells) = (Space::default(), Vec::new());
        for gpu in 0..gpus {
            doorbells.push(space.map(&file, doorbell_offset(gpu), DOORBELL_PAGE_BYTES)?);
            let end = if gpu + 1 == gpus { FILE_LIMIT } else { doorbell_offset(gpu + 1) };
            space.unused.insert(doorbell_offset(gpu) + DOORBELL_PAGE_BYTES, end);
        }
        Ok(Arc::new(Self { file, space: Mutex::new(space), doorbells }))
    }

    /// A new descriptor, which the caller owns.
    pub(super) fn duplicate(&self) -> Result<RawFd, Errno> {
        self.file.try_clone().map(File::into_raw_fd).map_err(errno)
    }

    /// Zeroed memory.
    pub(super) fn take(self: &Arc<Self>, size: u64) -> Result<Extent, Errno> {
        let mut space = self.space.lock();
        let fits = space.unused.iter().find(|&(start, end)| end - start >= size);
        let (&start, &end) = fits.ok_or(libc::ENOMEM)?;
        let mapping = space.map(&self.file, start, size)?;
        space.unused.remove(&start);
        if start + size < end {
            space.unused.insert(start + size, end);
        }
        Ok(Extent { backing: self.clone(), offset: start, mapping })
    }
}

impl Space {
    fn map(&mut self, file: &File, offset: u64, size: u64) -> Result<MmapRaw, Errno> {
        if offset + size > self.length {
            // Growing past the limit would kill the process with SIGXFSZ.
            if offset + size > file_size_limit() {
                return Err(libc::ENOMEM);
            }
            file.set_len(offset + size).map_err(errno)?;
            self.length = offset + size;
        }
        map(file, offset, size)
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        let (offset, size) = (self.offset, self.mapping.len() as u64);
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the file is ours. Mappings that still cover the hole read zeros.
        unsafe { libc::fallocate(self.backing.file.as_raw_fd(), mode, offset as _, size as _) };
        let unused = &mut self.backing.space.lock().unused;
        let end = unused.remove(&(offset + size)).unwrap_or(offset + size);
        let before = unused.range(..offset).next_back().filter(|&(_, &end)| end == offset);
        unused.insert(before.map_or(offset, |(&start, _)| start), end);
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
        let backing = Backing::new(1).unwrap();
        let [first, second, third, _fence] = [(); 4].map(|()| backing.take(4096).unwrap());
        // SAFETY: the mapping is one writable page.
        unsafe { second.mapping.as_mut_ptr().write(7) };
        let offset = first.offset;
        drop([first, third, second]);
        let merged = backing.take(3 * 4096).unwrap();
        assert_eq!(merged.offset, offset);
        // SAFETY: the mapping is three readable pages.
        assert_eq!(unsafe { merged.mapping.as_ptr().add(4096).read() }, 0);
    }
}
