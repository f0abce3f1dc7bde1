//! Gives a program the runtime of `--runtime`, by whatever name or path it asks for one.
//!
//! Preloading a runtime only satisfies requests for its soname. Programs also open
//! `libhsa-runtime64.so`, a full path, or a renamed copy in a Python wheel. The loader asks the
//! libraries of `LD_AUDIT` about every name, so this library is listed there too. That copy lives
//! in a namespace of its own, and does nothing else.

use std::ffi::{CStr, c_char, c_uint};

/// It holds the runtime's path. The program sets it together with `LD_AUDIT`.
const VARIABLE: &CStr = c"HSA_DISPATCH_ONLY_RUNTIME";
/// `LA_SER_ORIG`: the name is the one that was asked for, and no search has begun.
const AS_ASKED: c_uint = 1;

/// Agrees to the first version of the loader's auditing interface.
#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    1
}

/// Returns the name that the loader is to look for in place of `name`.
///
/// # Safety
///
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: usize, stage: c_uint) -> *const c_char {
    // SAFETY: the caller's promise.
    if stage != AS_ASKED || !is_a_runtime(unsafe { CStr::from_ptr(name) }.to_bytes()) {
        return name;
    }
    let chosen = super::variable(VARIABLE);
    if chosen.is_null() { name } else { chosen }
}

fn is_a_runtime(path: &[u8]) -> bool {
    let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    matches!(file.strip_prefix(b"libhsa-runtime64"), Some([b'.' | b'-', ..]))
}
