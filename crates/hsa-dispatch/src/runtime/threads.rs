//! The library's own threads.

use std::mem::ManuallyDrop;
use std::thread::{Builder, JoinHandle};

use crate::error::{Result, error};

/// Starts a thread for `job`. If none can start, what `work` owns leaks, as the GPU may still use it.
pub(crate) fn spawn(job: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let (name, work) = (format!("hsa-dispatch-{job}"), ManuallyDrop::new(work));
    let thread = Builder::new().name(name).spawn(move || ManuallyDrop::into_inner(work)());
    thread.map_err(|cause| {
        error!(OutOfResources, "cannot start the {job} thread: {cause}").with_source(cause)
    })
}
