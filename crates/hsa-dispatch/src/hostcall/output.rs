//! Where the text that kernels print goes.

use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::{Gpu, Runtime};

type Sink = dyn Fn(DeviceOutput<'_>) + Send + Sync;

static SINK: Mutex<Option<Arc<Sink>>> = Mutex::new(None);

/// The text of one `printf` or failed `assert` of one work-item.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct DeviceOutput<'a> {
    /// The GPU that ran the kernel.
    pub gpu: Gpu,
    /// Where the kernel sent it.
    pub channel: OutputChannel,
    /// The formatted bytes, which need not be UTF-8.
    pub text: &'a [u8],
}

/// Where a kernel sends its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutputChannel {
    /// `printf`.
    Stdout,
    /// `assert`.
    Stderr,
}

impl Runtime {
    /// Sends what kernels print to `sink`, in place of the process's standard output and error.
    ///
    /// It runs on a thread of this library while the work-item waits, so it must not wait for the
    /// GPU. Once a launch has completed, `sink` has seen all of its text.
    pub fn set_device_output(self, sink: impl Fn(DeviceOutput<'_>) + Send + Sync + 'static) {
        let _dropped_unlocked = SINK.lock().replace(Arc::new(sink));
    }

    /// Sends what kernels print to the process's standard output and error again.
    pub fn reset_device_output(self) {
        let _dropped_unlocked = SINK.lock().take();
    }
}

pub(super) fn deliver(output: DeviceOutput<'_>) {
    let sink = SINK.lock().clone();
    if let Some(sink) = sink {
        // A wave is waiting for its answer, so the thread must outlive a panic.
        return crate::error::outlast_panic(|| sink(output));
    }
    let descriptor = match output.channel {
        OutputChannel::Stdout => libc::STDOUT_FILENO,
        OutputChannel::Stderr => libc::STDERR_FILENO,
    };
    // Rust's `Stdout` has a lock, which a thread that waits for this kernel may be holding.
    // SAFETY: the standard descriptors are open for the whole process, and this one is not closed.
    let mut file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
    let _no_one_to_tell = file.write_all(output.text);
}
