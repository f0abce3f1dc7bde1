//! Reading a file that holds code objects.

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;

use crate::error::{Error, Result, error};

/// Runs `read` on a copy of the file's bytes.
pub(super) fn with_file<R>(path: &Path, read: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
    let copied = File::open(path).and_then(code_object::read_unmapped);
    let bytes = copied.map_err(|cause| unreadable(path, cause))?;
    read(&bytes).map_err(|cause| unloadable(path, cause))
}

/// Like [`with_file`], for libraries, which reach gigabytes of which one GPU needs a small part.
/// `read` must copy what it keeps: users recompile files in place.
///
/// # Safety
/// The file does not change during the call.
pub(crate) unsafe fn with_mapped_file<R>(
    path: &Path,
    read: impl FnOnce(&[u8]) -> Result<R>,
) -> Result<R> {
    if !path.is_file() {
        // A pipe cannot be mapped.
        return with_file(path, read);
    }
    // SAFETY: the caller vouches for the file, and the mapping ends with this call.
    let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
    read(&bytes.map_err(|cause| unreadable(path, cause))?).map_err(|cause| unloadable(path, cause))
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    error!(Io, "cannot read {}: {cause}", path.display())
        .with_fix("check the path and its permissions")
}

fn unloadable(path: &Path, cause: Error) -> Error {
    cause.during(format_args!("cannot load {}", path.display()))
}
