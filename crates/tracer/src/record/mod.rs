//! Appends records to the process's events file.
//!
//! Each thread writes into a chunk of the file that it alone has mapped, with no lock and no system
//! call. A record is in the page cache once it is written, so it survives the process. A full chunk
//! is unmapped, which keeps memory bounded. Once no chunk can be had, events are only counted.

mod chunk;
mod session;
mod store;
mod thread;
mod writer;

pub(crate) use session::Session;
pub(crate) use thread::{Cause, Thread};
pub(crate) use writer::Writer;

/// Nanoseconds of `CLOCK_BOOTTIME`, the clock of both the GPU driver and Perfetto.
#[inline(always)]
pub(crate) fn now() -> u64 {
    let mut time = std::mem::MaybeUninit::uninit();
    // SAFETY: the call fills in `time`. It cannot fail for this clock.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_BOOTTIME, time.as_mut_ptr());
        time.assume_init()
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
