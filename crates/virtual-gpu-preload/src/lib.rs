//! Attaches the virtual GPU of `HSA_DISPATCH_VIRTUAL` to a program that knows nothing of it.
//!
//! A program may link the runtime, or load it at any time and look `hsa_init` up by itself. What
//! all have in common is that `hsa_init` begins by reading the runtime's environment variables, so
//! this library attaches from `getenv`. In a process that never starts the runtime, or that
//! attaches a virtual GPU of its own, it does nothing.
//!
//! Each export has the contract of the libc function whose name it bears. The library is internal to
//! the `hsa-dispatch` program.

mod runtime_names;

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::io::{self, Write};
use std::sync::Once;
use std::{mem, process, ptr};

use virtual_gpu::{Config, Error, QueueError};

/// The first variables that `hsa_init` reads. Any will do, and nothing else asks for them.
const READ_BY_HSA_INIT: [&CStr; 3] =
    [c"HSA_CHECK_FLAT_SCRATCH", c"HSA_ENABLE_VM_FAULT_MESSAGE", c"HSA_ENABLE_QUEUE_FAULT_MESSAGE"];

unsafe extern "C" {
    static environ: *const *const c_char;
}

fn attach() -> Result<(), Error> {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: this loads nothing. It finds the runtime by its soname, whatever its path.
    let runtime = unsafe { libc::dlopen(c"libhsa-runtime64.so.1".as_ptr(), flags) };
    // SAFETY: the first `hsa_init` is under way on this thread, and holds the runtime's lock.
    unsafe { virtual_gpu::attach(runtime, &Config::from_env()?) }?.on_fault(name_the_instruction);
    Ok(())
}

/// The runtime passes on only that some instruction was illegal, though it may be one that we lack.
fn name_the_instruction(error: Option<QueueError>, fault: &str) {
    if error == Some(QueueError::IllegalInstruction) {
        // With standard error closed there is nobody left to tell.
        let _ = writeln!(io::stderr(), "virtual GPU: {fault}");
    }
}

/// Looks `name` up, having attached the virtual GPU if it is the runtime that asks.
///
/// # Safety
///
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn getenv(name: *const c_char) -> *mut c_char {
    static ATTACH: Once = Once::new();
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) };
    if READ_BY_HSA_INIT.contains(&name) {
        ATTACH.call_once(|| {
            // Carrying on would run the program on whatever real GPU there is.
            if let Err(error) = attach() {
                eprintln!("error: {error}");
                process::exit(1);
            }
        });
    }
    variable(name)
}

/// Not libc's `getenv` by way of `dlsym`: that may allocate, and allocators call ours as they start.
fn variable(name: &CStr) -> *mut c_char {
    // SAFETY: `environ` is null or a null-terminated array of C strings.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            let rest = CStr::from_ptr(*entry).to_bytes().strip_prefix(name.to_bytes());
            if rest.is_some_and(|rest| rest.starts_with(b"=")) {
                return (*entry).add(name.count_bytes() + 1).cast_mut();
            }
            entry = entry.add(1);
        }
    }
    ptr::null_mut()
}

/// Lets a program open `/dev/kfd` and the kernel module's folder to see if they exist, as rocminfo does.
///
/// # Safety
///
/// `path` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let path = match (!path.is_null()).then(|| CStr::from_ptr(path).to_bytes()) {
            Some(b"/dev/kfd") => c"/dev/null".as_ptr(),
            Some(b"/sys/module/amdgpu") => c"/".as_ptr(),
            _ => path,
        };
        libc::openat(libc::AT_FDCWD, path, flags, mode)
    }
}

/// Tells an older rocminfo that the kernel module is loaded.
///
/// # Safety
///
/// Both arguments are C strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn popen(command: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    type Popen = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut libc::FILE;
    // SAFETY: the caller's promise, and libc has a `popen` of this type.
    unsafe {
        let original: Popen = mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"popen".as_ptr()));
        let asks_for_module = CStr::from_ptr(command) == c"lsmod | grep amdgpu";
        original(if asks_for_module { c"echo amdgpu".as_ptr() } else { command }, mode)
    }
}
