//! A ring that is mapped several times in a row.
//!
//! The runtime indexes the proxy's ring by the real queue's size, and the program by the smaller
//! size that it asked for. In a mirrored ring both find the same packet.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr;

use hsa_sys::HSA_PACKET_TYPE_INVALID;

const PACKET_BYTES: usize = 64;

pub(super) struct Mirror {
    start: usize,
    bytes: usize,
}

impl Mirror {
    /// A ring of `packets` invalid packets, repeated to fill `total`. Fails if it is not whole pages.
    pub(super) fn new(packets: u32, total: u32) -> Option<Self> {
        let (ring, bytes) = (packets as usize * PACKET_BYTES, total as usize * PACKET_BYTES);
        // SAFETY: the fixed mappings and the writes lie in the range that the first call reserves.
        unsafe {
            let fd = libc::memfd_create(c"traced-queue".as_ptr(), libc::MFD_CLOEXEC);
            let file = (fd >= 0).then(|| OwnedFd::from_raw_fd(fd))?;
            let reserve = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let start = libc::mmap(ptr::null_mut(), bytes, libc::PROT_NONE, reserve, -1, 0);
            let mirror = (start != libc::MAP_FAILED)
                .then(|| Self { start: start.expose_provenance(), bytes })?;
            (libc::ftruncate(file.as_raw_fd(), ring as i64) == 0).then_some(())?;
            let (access, flags) =
                (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
            for offset in (0..bytes).step_by(ring) {
                let copy = libc::mmap(start.add(offset), ring, access, flags, file.as_raw_fd(), 0);
                (copy != libc::MAP_FAILED).then_some(())?;
            }
            for offset in (0..ring).step_by(PACKET_BYTES) {
                start.add(offset).cast::<u16>().write(HSA_PACKET_TYPE_INVALID as u16);
            }
            Some(mirror)
        }
    }

    pub(super) fn start(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.start)
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and its queue is gone.
        unsafe { libc::munmap(self.start(), self.bytes) };
    }
}
