//! Opening the runtime, and connecting its reports of errors to the layers that deal with them.

mod fault;
mod options;

use std::path::Path;

use hsa_sys::Library;
use parking_lot::Mutex;

pub use options::{Device, RuntimeOptions};

use crate::error::{Error, ErrorKind, Result, call, error};
use crate::runtime::{Runtime, driver, health};
use crate::{hostcall, lifetime, progress, queue};

impl Runtime {
    /// Starts the runtime, or returns the one that is running.
    ///
    /// It uses hardware and the first runtime library found, unless `HSA_DISPATCH_DEVICE` and
    /// `HSA_DISPATCH_RUNTIME` say otherwise. [`RuntimeOptions`] sets both from code.
    #[doc(alias = "hsa_init")]
    pub fn open() -> Result<Self> {
        RuntimeOptions::new().open()
    }
}

fn open(device: Option<Device>, path: Option<&Path>) -> Result<Runtime> {
    static STARTING: Mutex<()> = Mutex::new(());
    health::check_fork()?;
    let _starting = STARTING.lock();
    if let Some(running) = Runtime::running() {
        return check_choices(running, device.as_ref(), path).map(|()| running);
    }
    let library =
        Library::open(path).map_err(|cause| Error::from_source(ErrorKind::NoRuntime, cause))?;
    let attached = device.unwrap_or_default().attach(&library)?;
    // SAFETY: `hsa_init` has no preconditions.
    unsafe { call!(library.api(), hsa_init()) }
        .map_err(|cause| driver::explain_failed_start(cause, attached.is_some()))?;
    health::watch_forks();
    fault::watch(library.api())?;
    queue::on_failure(queue::FailureHook { explain, clean_up: progress::settle });
    lifetime::follow_up_with(progress::follow_up);
    Runtime::adopt(library, attached)
}

fn explain(queue: &queue::QueueHandle, failure: Error) -> Error {
    let failure = hostcall::explain_queue_error(queue, failure);
    // The virtual GPU may lack an instruction that hardware has.
    #[cfg(feature = "virtual-gpu")]
    if failure.status() == Some(crate::error::Status(hsa_sys::HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION))
        && let Some(why) = virtual_gpu::why_stopped(queue.as_raw() as u64)
    {
        return failure.during(why).with_fix("see which instructions the virtual GPU executes");
    }
    failure
}

/// A quiet substitute would measure or test the wrong thing.
fn check_choices(running: Runtime, device: Option<&Device>, path: Option<&Path>) -> Result<()> {
    let (attached, loaded) = (running.attached_target(), running.path());
    let device_fits = match (device, attached) {
        (Some(Device::Hardware), Some(_)) => false,
        (Some(Device::Virtual(_)), None) => running.is_virtual(),
        (Some(Device::Virtual(Some(wanted))), Some(target)) => wanted == target,
        _ => true,
    };
    let same_file = |path: &Path| path.canonicalize().ok() == loaded.canonicalize().ok();
    if device_fits
        && path.is_none_or(|path| !path.exists() && path.is_relative() || same_file(path))
    {
        return Ok(());
    }
    let device = attached.map_or("hardware".into(), |target| format!("virtual:{target}"));
    Err(error!(InvalidInput, "this process already runs {} on {device}", loaded.display())
        .with_fix("a process has one runtime and one kind of device, so use another process"))
}
