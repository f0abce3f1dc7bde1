//! How two copies of this crate in one process share a device.
//!
//! Under `hsa-dispatch virtual` the preloaded library has one copy, and a program that embeds the
//! dispatcher has another. Whichever attaches first owns the device. Its `getenv` hook sits in the
//! runtime's imports, where the other copy finds it, and answers a few names with C strings. That
//! works between any two versions, which share no Rust types.

use std::ffi::{CStr, CString, c_char};
use std::mem;
use std::sync::OnceLock;

use super::device;
use crate::sync::Mutex;

const ATTACHED: &str = "VIRTUAL_GPU_ATTACHED";
const OPTIONS: &str = "VIRTUAL_GPU_OPTIONS";
/// It is followed by the address of a queue, in decimal.
const WHY_STOPPED: &str = "VIRTUAL_GPU_WHY_STOPPED_";

type Getenv = unsafe extern "C" fn(*const c_char) -> *const c_char;

/// The copy that owns the device, once this one has agreed to use it.
pub(super) static OWNER: OnceLock<Neighbour> = OnceLock::new();

/// Another copy of this crate, which has attached a device.
#[derive(Clone, Copy)]
pub(super) struct Neighbour(Getenv);

impl Neighbour {
    /// # Safety
    ///
    /// `getenv` is a function with the signature of its namesake, and stays loaded.
    pub(super) unsafe fn behind(getenv: *const ()) -> Option<Self> {
        // SAFETY: the caller's promise.
        let candidate = Self(unsafe { mem::transmute::<*const (), Getenv>(getenv) });
        candidate.ask(ATTACHED).map(|_| candidate)
    }

    /// The first release does not tell.
    pub(super) fn options(self) -> Option<String> {
        self.ask(OPTIONS)
    }

    pub(super) fn why_stopped(self, queue: u64) -> Option<String> {
        self.ask(&format!("{WHY_STOPPED}{queue}"))
    }

    fn ask(self, name: &str) -> Option<String> {
        let name = CString::new(name).ok()?;
        // SAFETY: `getenv` takes a C string, and returns null or one that is never freed.
        unsafe {
            let answer = (self.0)(name.as_ptr());
            (!answer.is_null()).then(|| CStr::from_ptr(answer).to_string_lossy().into_owned())
        }
    }
}

/// What our `getenv` hook tells another copy that asks for `name`.
pub(super) fn answer(name: &CStr) -> Option<*const c_char> {
    /// Answers stay for good, as the environment's strings do. Each is kept once.
    static GIVEN: Mutex<Vec<CString>> = Mutex::new(Vec::new());

    let answer = match name.to_str().ok()? {
        ATTACHED => String::new(),
        OPTIONS => device().config.to_string(),
        name => device().why_stopped(name.strip_prefix(WHY_STOPPED)?.parse().ok()?)?,
    };
    let (answer, mut given) = (CString::new(answer).ok()?, GIVEN.lock());
    if !given.contains(&answer) {
        given.push(answer.clone());
    }
    given.iter().find(|kept| **kept == answer).map(|kept| kept.as_ptr())
}
