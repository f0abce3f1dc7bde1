//! Status codes, each thread's last message, and the guard that keeps panics out of C.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use hsa_dispatch::{Error, ErrorKind, Result};

use crate::boundary::c_string;

/// `HSAD_OK`, or the class of an error. Later versions may add classes.
pub type hsad_status = i32;

/// Success.
pub const HSAD_OK: hsad_status = 0;
/// A null pointer, a handle of another kind, or another wrong value.
pub const HSAD_ERROR_INVALID_INPUT: hsad_status = 1;
/// The HSA runtime's library could not be loaded.
pub const HSAD_ERROR_NO_RUNTIME: hsad_status = 2;
/// There is no such GPU, or none at all.
pub const HSAD_ERROR_NO_GPU: hsad_status = 3;
/// The driver's device node refused this user.
pub const HSAD_ERROR_PERMISSION: hsad_status = 4;
/// A file could not be read.
pub const HSAD_ERROR_IO: hsad_status = 5;
/// The file is not a code object that this GPU and runtime can load.
pub const HSAD_ERROR_CODE_OBJECT: hsad_status = 6;
/// No kernel or variable has that name, or several have.
pub const HSAD_ERROR_NOT_FOUND: hsad_status = 7;
/// The arguments do not match the kernel's.
pub const HSAD_ERROR_ARGUMENTS: hsad_status = 8;
/// The grid, or a segment size, does not fit the kernel or the GPU.
pub const HSAD_ERROR_GRID: hsad_status = 9;
/// The GPU, the runtime or this version of the library lacks the feature.
pub const HSAD_ERROR_UNSUPPORTED: hsad_status = 10;
/// Memory, queues or signals ran out.
pub const HSAD_ERROR_OUT_OF_RESOURCES: hsad_status = 11;
/// A wait ran out of time. The work may still complete.
pub const HSAD_ERROR_TIMEOUT: hsad_status = 12;
/// The stream's queue stopped. Go on with a new stream.
pub const HSAD_ERROR_QUEUE_FAILED: hsad_status = 13;
/// A GPU touched memory that it may not. The process cannot use any GPU again.
pub const HSAD_ERROR_MEMORY_FAULT: hsad_status = 14;
/// The process is a forked child of the one that started the runtime.
pub const HSAD_ERROR_FORKED: hsad_status = 15;
/// The HSA runtime refused a call.
pub const HSAD_ERROR_RUNTIME: hsad_status = 16;
/// A bug in this library. The handles of the call are fit only to be destroyed.
pub const HSAD_ERROR_INTERNAL: hsad_status = 17;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Explains the calling thread's last error, with the fix if one is known. It is never NULL.
///
/// The library owns the text, which lasts until this thread's next error or its end.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_last_error() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The name of a status, such as "HSAD_ERROR_GRID". Any thread; the text is static.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_status_name(status: hsad_status) -> *const c_char {
    macro_rules! name_among {
        ($($name:ident)*) => {
            match status {
                $($name => concat!(stringify!($name), "\0"),)*
                _ => "unknown status\0",
            }
        };
    }
    let name = name_among! {
        HSAD_OK HSAD_ERROR_INVALID_INPUT HSAD_ERROR_NO_RUNTIME HSAD_ERROR_NO_GPU
        HSAD_ERROR_PERMISSION HSAD_ERROR_IO HSAD_ERROR_CODE_OBJECT HSAD_ERROR_NOT_FOUND
        HSAD_ERROR_ARGUMENTS HSAD_ERROR_GRID HSAD_ERROR_UNSUPPORTED HSAD_ERROR_OUT_OF_RESOURCES
        HSAD_ERROR_TIMEOUT HSAD_ERROR_QUEUE_FAILED HSAD_ERROR_MEMORY_FAULT HSAD_ERROR_FORKED
        HSAD_ERROR_RUNTIME HSAD_ERROR_INTERNAL
    };
    name.as_ptr().cast()
}

/// Runs the body of a function of the library.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> hsad_status {
    let outcome = AssertUnwindSafe(|| body().map_or_else(report, |()| HSAD_OK));
    catch_unwind(outcome).unwrap_or_else(report_panic)
}

#[cold]
#[inline(never)]
fn report(error: Error) -> hsad_status {
    remember(&error.to_string());
    match error.kind() {
        ErrorKind::InvalidInput => HSAD_ERROR_INVALID_INPUT,
        ErrorKind::NoRuntime => HSAD_ERROR_NO_RUNTIME,
        ErrorKind::NoGpu => HSAD_ERROR_NO_GPU,
        ErrorKind::Permission => HSAD_ERROR_PERMISSION,
        ErrorKind::Io => HSAD_ERROR_IO,
        ErrorKind::CodeObject => HSAD_ERROR_CODE_OBJECT,
        ErrorKind::NotFound => HSAD_ERROR_NOT_FOUND,
        ErrorKind::Arguments => HSAD_ERROR_ARGUMENTS,
        ErrorKind::Grid => HSAD_ERROR_GRID,
        ErrorKind::Unsupported => HSAD_ERROR_UNSUPPORTED,
        ErrorKind::OutOfResources => HSAD_ERROR_OUT_OF_RESOURCES,
        ErrorKind::Timeout => HSAD_ERROR_TIMEOUT,
        ErrorKind::QueueFailed => HSAD_ERROR_QUEUE_FAILED,
        ErrorKind::MemoryFault => HSAD_ERROR_MEMORY_FAULT,
        ErrorKind::Forked => HSAD_ERROR_FORKED,
        _ => HSAD_ERROR_RUNTIME,
    }
}

#[cold]
#[inline(never)]
fn report_panic(panic: Box<dyn Any + Send>) -> hsad_status {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref().copied()).unwrap_or("a panic");
    remember(&format!("a bug in hsa-dispatch: {text}"));
    HSAD_ERROR_INTERNAL
}

fn remember(text: &str) {
    // A thread that is ending has lost its message already, and gets only the status.
    let _ = MESSAGE.try_with(|message| message.replace(c_string(text)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_with_its_message() {
        assert_eq!(guard(|| panic!("index {}\0", std::hint::black_box(7))), HSAD_ERROR_INTERNAL);
        assert_eq!(MESSAGE.take(), c"a bug in hsa-dispatch: index 7");
    }
}
