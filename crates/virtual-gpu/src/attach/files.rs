//! The runtime's view of `/dev/kfd`, the render nodes and the topology in sysfs.
//!
//! Every hook has the contract of the libc function whose name it bears. Variadic arguments are
//! declared as plain ones, which the supported calling conventions pass alike.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};
use std::{mem, process, ptr};

use super::imports::{Hook, hooks};
use super::{device, drm, fail};
use crate::device::DRIVER_CALLS;
use crate::driver::{self, topology};

// Relaxed: the thunk orders opening the driver before using it.
static KFD: AtomicI32 = AtomicI32::new(-1);
static OPENER: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// The one virtual directory that gets listed: the next node's number, and the last entry.
    // SAFETY: all zeros is a valid `dirent`.
    static NODES: RefCell<(usize, libc::dirent)> = const { RefCell::new((0, unsafe { mem::zeroed() })) };
}

/// Whether the driver was opened by a parent of this process, whose threads did not come along.
pub(super) fn is_inherited() -> bool {
    OPENER.load(Relaxed) != process::id()
}

pub(super) fn hooks() -> Vec<Hook> {
    hooks![
        open as "open64" "__open_2" "__open64_2",
        ioctl,
        mmap as "mmap64",
        fopen as "fopen64",
        opendir,
        readdir as "readdir64",
        closedir,
        sem_open,
    ]
}

/// # Safety
///
/// `path` is a C string that outlives the result.
unsafe fn text<'a>(path: *const c_char) -> &'a str {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(path) }.to_str().unwrap_or_default()
}

unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: `open` takes a C string.
    let name = unsafe { text(path) };
    let opened = if name == "/dev/kfd" {
        device().memory.open().inspect(|&descriptor| {
            KFD.store(descriptor, Relaxed);
            OPENER.store(process::id(), Relaxed);
        })
    } else if let Some(minor) = name.strip_prefix("/dev/dri/renderD") {
        drm::open_render_node(minor.parse().unwrap_or(0))
    } else if name == "/dev/dxg" {
        // Under WSL, a runtime that finds this node would use the Windows driver instead of ours.
        Err(libc::ENOENT)
    } else {
        // SAFETY: the caller's own arguments.
        return unsafe { libc::open(path, flags, mode) };
    };
    opened.unwrap_or_else(|errno| fail(errno, -1))
}

unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, arguments: *mut c_void) -> c_int {
    // The size in the request differs between versions of the thunk, so it is ignored.
    let [number, family, ..] = request.to_le_bytes();
    if descriptor != KFD.load(Relaxed) || family != b'K' {
        // SAFETY: the caller's own arguments.
        return unsafe { libc::ioctl(descriptor, request as _, arguments) };
    }
    // As with the real driver, a forked child cannot use its parent's descriptor.
    if is_inherited() {
        return fail(libc::EBADF, -1);
    }
    DRIVER_CALLS.set(DRIVER_CALLS.get() + 1);
    // SAFETY: the thunk passes the structure that belongs to the request.
    match unsafe { driver::ioctl(device(), number, arguments) } {
        Ok(()) => 0,
        Err(errno) => fail(errno, -1),
    }
}

/// A device node is this process's own file, so another process's memory is mapped from elsewhere.
unsafe extern "C" fn mmap(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: libc::off_t,
) -> *mut c_void {
    let foreign = device().memory.foreign_file(offset as u64);
    let (descriptor, offset) =
        foreign.as_ref().map_or((descriptor, offset), |(file, at)| (file.as_raw_fd(), *at as _));
    // SAFETY: the caller's own arguments, or the file that its offset stands for.
    unsafe { libc::mmap(address, length, protection, flags, descriptor, offset) }
}

unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    // SAFETY: `fopen` takes a C string.
    let Some(name) = unsafe { text(path) }.strip_prefix(topology::ROOT) else {
        // SAFETY: the caller's own arguments.
        return unsafe { libc::fopen(path, mode) };
    };
    let Some(contents) = topology::file(&device().config, name) else {
        return fail(libc::ENOENT, ptr::null_mut());
    };
    // SAFETY: the stream owns its buffer, which has room for the contents and a terminator.
    unsafe {
        let file = libc::fmemopen(ptr::null_mut(), contents.len() + 1, c"w+".as_ptr());
        if !file.is_null() {
            libc::fwrite(contents.as_ptr().cast(), 1, contents.len(), file);
            libc::rewind(file);
        }
        file
    }
}

fn nodes_directory() -> *mut libc::DIR {
    NODES.with(|nodes| nodes.as_ptr().cast())
}

unsafe extern "C" fn opendir(path: *const c_char) -> *mut libc::DIR {
    // SAFETY: `opendir` takes a C string.
    if unsafe { text(path) }.strip_prefix(topology::ROOT) != Some("nodes") {
        // SAFETY: the caller's own argument.
        return unsafe { libc::opendir(path) };
    }
    NODES.with_borrow_mut(|(next, _)| *next = 0);
    nodes_directory()
}

unsafe extern "C" fn readdir(directory: *mut libc::DIR) -> *mut libc::dirent {
    if directory != nodes_directory() {
        // SAFETY: the caller's own argument.
        return unsafe { libc::readdir(directory) };
    }
    NODES.with_borrow_mut(|(next, entry)| {
        if *next == topology::node_count(&device().config) {
            return ptr::null_mut();
        }
        for (to, from) in entry.d_name.iter_mut().zip(format!("{next}\0").bytes()) {
            *to = from as c_char;
        }
        *next += 1;
        ptr::from_mut(entry)
    })
}

unsafe extern "C" fn closedir(directory: *mut libc::DIR) -> c_int {
    // SAFETY: the caller's own argument, which came from libc.
    if directory == nodes_directory() { 0 } else { unsafe { libc::closedir(directory) } }
}

/// Older thunks make a machine-wide semaphore for performance counters and leave it behind after a
/// crash. They do without it if this fails.
extern "C" fn sem_open() -> *mut libc::sem_t {
    fail(libc::ENOSYS, libc::SEM_FAILED)
}
