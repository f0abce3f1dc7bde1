//! Puts the device below a loaded runtime by rewriting the runtime's table of imports.
//!
//! Only the runtime and its thunk are changed. The rest of the process keeps the real libc.

mod api;
mod drm;
mod exit;
mod files;
mod imports;
mod neighbour;
mod tool;

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use crate::sync::Mutex;
use crate::{Config, Device, Error};
use imports::{Hook, Slots};
use neighbour::Neighbour;

static ATTACHING: Mutex<()> = Mutex::new(());
static DEVICE: OnceLock<Device> = OnceLock::new();
static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// The library that the device is attached to.
struct Runtime {
    path: CString,
    /// Our own `dlopen` handle, never closed.
    handle: usize,
    /// The address of `hsa_init`, which identifies the library.
    hsa_init: usize,
}

/// Makes the HSA runtime behind `runtime` find the GPUs of `config`, and no real ones.
///
/// The choice holds until the process ends. A second call with an equal `config` returns the same
/// device.
///
/// # Safety
///
/// `runtime` is null or a live `dlopen` handle. The first call must come before `hsa_init`
/// succeeds, and no other thread may be inside the runtime during it.
pub unsafe fn attach(runtime: *mut c_void, config: &Config) -> Result<&'static Device, Error> {
    let _alone = ATTACHING.lock();

    // SAFETY: the caller vouches for the handle.
    let runtime = unsafe { Runtime::behind(runtime) }?;
    if let Some(first) = RUNTIME.get().filter(|first| first.hsa_init != runtime.hsa_init) {
        return Err(Error::runtime(format!("it is attached to {:?} already", first.path)));
    }
    if let Some(device) = attached() {
        if device.config != *config {
            let (attached, wanted) = (device.config.to_string(), config.to_string());
            return Err(Error::AlreadyAttached { attached, wanted });
        }
        return Ok(device);
    }

    if !crate::driver::has_room_to_start() {
        return Err(Error::runtime("its memory is a sparse file, so raise `ulimit -f`"));
    }
    let slots = runtime.slots()?;
    if neighbour(&slots).is_some() {
        let reason = "the runtime is using the one that `hsa-dispatch virtual` preloaded";
        return Err(Error::runtime(reason));
    }
    RUNTIME.get_or_init(|| runtime);
    // The hooks and the device's threads outlive a `dlclose` of the library that we are part of.
    // This fails if we are part of the program itself, which stays anyway.
    keep_loaded(attach as *const c_void);
    // SAFETY: each hook has the signature of the function that it replaces, and the caller keeps
    // other threads out of the runtime until the device below exists.
    unsafe { slots.redirect() }?;
    exit::report_findings_at_exit();
    Ok(DEVICE.get_or_init(|| Device::new(config.clone())))
}

/// Like [`attach`], but content with a device of the same options that another copy of this crate
/// has attached, such as the one that `hsa-dispatch virtual` preloads.
///
/// Only the copy that attached a device has its controls, so [`attached`] may still be `None`.
///
/// # Safety
///
/// As for [`attach`], unless there is such a device.
pub unsafe fn attach_or_join(runtime: *mut c_void, config: &Config) -> Result<(), Error> {
    let owner = {
        let _alone = ATTACHING.lock();
        // SAFETY: the caller vouches for the handle.
        let slots = unsafe { Runtime::behind(runtime) }?.slots()?;
        neighbour(&slots).filter(|_| attached().is_none())
    };
    match owner.and_then(|owner| Some((owner, owner.options()?))) {
        Some((owner, options)) if options.parse().is_ok_and(|its: Config| its == *config) => {
            neighbour::OWNER.get_or_init(|| owner);
            Ok(())
        }
        Some((_, attached)) => Err(Error::AlreadyAttached { attached, wanted: config.to_string() }),
        // SAFETY: the caller's promise.
        None => unsafe { attach(runtime, config) }.map(drop),
    }
}

/// What the driver's log says about the fault that stopped a live queue, by the address of its
/// `hsa_queue_t`. It names the kernel, and the address or the instruction.
///
/// It also answers for a device that [`attach_or_join`] has joined.
pub fn why_stopped(queue: u64) -> Option<String> {
    match attached() {
        Some(device) => (!files::is_inherited()).then(|| device.why_stopped(queue))?,
        None => neighbour::OWNER.get()?.why_stopped(queue),
    }
}

/// The copy of this crate whose hooks `slots` hold, if any.
fn neighbour(slots: &Slots) -> Option<Neighbour> {
    // SAFETY: the slot holds libc's `getenv`, or the hook of a library that stays loaded.
    unsafe { Neighbour::behind(slots.current("getenv")?) }
}

/// The device of this process, if [`attach`] has succeeded.
pub fn attached() -> Option<&'static Device> {
    DEVICE.get()
}

/// The device, for hooks. They are reachable only once `attach` is about to return it.
fn device() -> &'static Device {
    DEVICE.wait()
}

impl Runtime {
    /// # Safety
    ///
    /// `handle` is null or a live `dlopen` handle.
    unsafe fn behind(handle: *mut c_void) -> Result<Self, Error> {
        if handle.is_null() {
            return Err(Error::runtime("the runtime's handle is null"));
        }
        // SAFETY: the handle is live.
        let hsa_init = unsafe { libc::dlsym(handle, c"hsa_init".as_ptr()) };
        if hsa_init.is_null() {
            return Err(Error::runtime("the library has no `hsa_init`"));
        }
        // Unloading the runtime and loading it again would silently undo the attachment.
        let (path, handle) = keep_loaded(hsa_init)
            .ok_or_else(|| Error::runtime("the runtime is not a shared library"))?;
        Ok(Self { path, handle, hsa_init: hsa_init as usize })
    }

    /// The imports that we replace: the runtime's, and its thunk's if that is a library of its own.
    fn slots(&self) -> Result<Slots, Error> {
        let hooks: Vec<Hook> =
            [files::hooks(), drm::hooks(), tool::hooks(), exit::hooks()].concat();
        // SAFETY: the handle is never closed.
        let thunk = unsafe { libc::dlsym(self.handle as *mut c_void, c"hsaKmtOpenKFD".as_ptr()) };
        imports::find(&[self.hsa_init, thunk as usize], &hooks)
    }
}

/// Makes the library that holds `address` stay for good, and returns its path and a handle.
fn keep_loaded(address: *const c_void) -> Option<(CString, usize)> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: any address may be asked about, and success fills `info` with a C string.
    let path = unsafe {
        if libc::dladdr(address, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname).to_owned()
    };
    let flags = libc::RTLD_NOW | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: this loads nothing, so it runs no code.
    match unsafe { libc::dlopen(path.as_ptr(), flags) } as usize {
        0 => {
            // SAFETY: it has no preconditions. The runtime would take our error for one of its own.
            unsafe { libc::dlerror() };
            None
        }
        handle => Some((path, handle)),
    }
}

/// Sets `errno` and returns `result`, as a failing libc call does.
fn fail<T>(errno: i32, result: T) -> T {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = errno };
    result
}
