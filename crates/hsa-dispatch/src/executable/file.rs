//! Reading a file that holds code objects.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;

use crate::error::{Result, error};

/// Runs `load` on the bytes that `read` gets from the file, and names the file in any error.
pub(super) fn with_file<B: Deref<Target = [u8]>, R>(
    path: &Path,
    read: impl FnOnce(File) -> io::Result<B>,
    load: impl FnOnce(&[u8]) -> Result<R>,
) -> Result<R> {
    let (name, fix) = (path.display(), "check the path and its permissions");
    let bytes = File::open(path).and_then(read);
    let bytes = bytes.map_err(|cause| {
        error!(Io, "cannot read {name}: {cause}").with_fix(fix).with_source(cause)
    })?;
    load(&bytes).map_err(|cause| cause.during(format_args!("cannot load {name}")))
}

/// Maps the file unless it is a pipe: libraries reach gigabytes, of which one GPU needs little.
///
/// # Safety
/// The file does not change during the call.
pub(crate) unsafe fn with_mapped_file<R>(
    path: &Path,
    load: impl FnOnce(&[u8]) -> Result<R>,
) -> Result<R> {
    match path.is_file() {
        // SAFETY: the caller vouches for the file, and the mapping ends with this call.
        true => with_file(path, |file| unsafe { Mmap::map(&file) }, load),
        false => with_file(path, code_object::read_unmapped, load),
    }
}
