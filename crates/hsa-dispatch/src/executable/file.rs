//! Reading a file that holds code objects.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use memmap2::Mmap;

use crate::error::{Result, error};

/// Runs `read` on the file's bytes. It must copy what it keeps: users recompile files in place.
pub(crate) fn with_file<R>(path: &Path, read: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
    let unreadable = |cause: io::Error| {
        error!(Io, "cannot read {}: {cause}", path.display())
            .with_fix("check the path and its permissions")
    };
    let mut file = File::open(path).map_err(unreadable)?;
    let result = if file.metadata().map_err(unreadable)?.is_file() {
        // Libraries reach gigabytes, of which one GPU needs a small part.
        // SAFETY: the mapping ends with this call, and what is read from it is parsed again from
        // our own copy before the runtime sees it.
        read(&unsafe { Mmap::map(&file) }.map_err(unreadable)?)
    } else {
        // A pipe cannot be mapped, and a device may never end.
        const LONGEST_STREAM: u64 = 1 << 31;
        let mut bytes = Vec::new();
        file.by_ref().take(LONGEST_STREAM).read_to_end(&mut bytes).map_err(unreadable)?;
        read(&bytes)
    };
    result.map_err(|cause| cause.during(format_args!("cannot load {}", path.display())))
}
