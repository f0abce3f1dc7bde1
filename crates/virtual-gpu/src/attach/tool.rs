//! Has the runtime load us as a tool, with no library file and no change to the environment.
//!
//! The runtime reads `HSA_TOOLS_LIB`, opens each library in it, looks up `OnLoad`, and checks that
//! the function lies in that library. We put the runtime's own path first in the list and answer
//! the other two questions. Real tools, such as a tracer, load after us and wrap our wrappers.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use super::imports::{Hook, hooks};
use super::{RUNTIME, api, drm, neighbour};
use crate::sync::Mutex;

pub(super) fn hooks() -> Vec<Hook> {
    hooks![getenv, dlsym, dladdr]
}

unsafe extern "C" fn getenv(name: *const c_char) -> *const c_char {
    /// The runtime copies the value before it asks again.
    static TOOLS: Mutex<Option<CString>> = Mutex::new(None);

    unsafe extern "C" {
        fn secure_getenv(name: *const c_char) -> *const c_char;
    }

    // Not `getenv`, which would make the preload library attach a second device.
    // SAFETY: both take a C string.
    let (value, name) = unsafe { (secure_getenv(name), CStr::from_ptr(name)) };
    // This is meant for a real GPU. Ours would be handed code for another processor.
    if name.to_bytes().starts_with(b"HSA_OVERRIDE_GFX_VERSION") {
        return std::ptr::null();
    }
    if name != c"HSA_TOOLS_LIB" {
        return neighbour::answer(name).unwrap_or(value);
    }
    let mut list = Vec::new();
    for &byte in RUNTIME.wait().path.to_bytes() {
        if b" \"\\".contains(&byte) {
            list.push(b'\\');
        }
        list.push(byte);
    }
    if !value.is_null() {
        list.push(b' ');
        // SAFETY: `getenv` returned a C string.
        list.extend(unsafe { CStr::from_ptr(value) }.to_bytes());
    }
    TOOLS.lock().insert(CString::new(list).unwrap_or_default()).as_ptr()
}

unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    let runtime = RUNTIME.wait().handle as *mut c_void;
    // SAFETY: `dlsym` takes a C string and a live handle, and our own is never closed.
    unsafe {
        let ours = match CStr::from_ptr(name).to_bytes() {
            b"OnLoad" if handle == runtime => api::on_load as *mut c_void,
            b"amdgpu_device_get_fd" => drm::amdgpu_device_get_fd as *mut c_void,
            _ => {
                let found = libc::dlsym(handle, name);
                // The default scope is the caller's, and the caller is no longer the runtime.
                let retry = found.is_null() && handle == libc::RTLD_DEFAULT;
                return if retry { libc::dlsym(runtime, name) } else { found };
            }
        };
        // The runtime tells success by `dlerror`, which this clears.
        libc::dlerror();
        ours
    }
}

unsafe extern "C" fn dladdr(address: *const c_void, info: *mut libc::Dl_info) -> c_int {
    let is_ours = address == api::on_load as *const c_void;
    let address = if is_ours { RUNTIME.wait().hsa_init as *const c_void } else { address };
    // SAFETY: `info` is the caller's own argument, and any address may be asked about.
    unsafe { libc::dladdr(address, info) }
}
