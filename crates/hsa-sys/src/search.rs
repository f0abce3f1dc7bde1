//! Where a runtime may be.

use std::env;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

const SONAME: &str = "libhsa-runtime64.so.1";

/// A file to try, and the reason to try it.
pub(crate) type Candidate = (PathBuf, &'static str);

/// The files to try when the user names none, best first.
pub(crate) fn candidates() -> Vec<Candidate> {
    // The driver gives a process one GPU address space, so a second runtime could not work.
    if let Some(path) = already_loaded() {
        return vec![(path, "already in the process")];
    }
    let mut found = under_variable("ROCM_PATH");
    found.push((SONAME.into(), "the loader's path"));
    found.extend(under(Path::new("/opt/rocm"), "ROCm's usual folder"));
    found.extend(under_variable("CONDA_PREFIX"));
    found
}

fn under_variable(name: &'static str) -> Vec<Candidate> {
    let prefix = env::var_os(name).filter(|value| !value.is_empty());
    prefix.map(|prefix| under(Path::new(&prefix), name)).unwrap_or_default()
}

fn under(prefix: &Path, origin: &'static str) -> Vec<Candidate> {
    let [lib, lib64] = ["lib", "lib64"].map(|folder| prefix.join(folder).join(SONAME));
    let mut found = vec![(lib, origin)];
    if lib64.exists() {
        found.push((lib64, origin));
    }
    found
}

/// Matches by file name, not by soname: Python wheels bundle the runtime under other names.
fn already_loaded() -> Option<PathBuf> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, whose name is null or a C string.
        let name = unsafe {
            NonNull::new((*info).dlpi_name.cast_mut()).map(|name| CStr::from_ptr(name.as_ptr()))
        };
        let path = Path::new(OsStr::from_bytes(name.unwrap_or_default().to_bytes()));
        if !path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libhsa-runtime64")) {
            return 0;
        }
        // SAFETY: `out` is the `found` below, which nothing else borrows during the call.
        unsafe { *out.cast::<Option<PathBuf>>() = Some(path.into()) };
        1
    }
    let mut found = None::<PathBuf>;
    // SAFETY: `visit` takes its data to be the type of `found`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}
