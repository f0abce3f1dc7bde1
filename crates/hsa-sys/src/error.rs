//! Why no runtime could be loaded.

use std::path::PathBuf;
use std::{error, fmt};

/// One file that was tried as the runtime.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Attempt {
    /// The file, or a bare name for the dynamic loader to look up.
    pub path: PathBuf,
    /// Why it was a candidate, such as `ROCM_PATH`.
    pub origin: &'static str,
    /// Why it was of no use.
    pub reason: String,
}

/// No HSA runtime could be loaded. The message lists what was tried, and the fix.
#[derive(Debug, Clone)]
pub struct LoadError {
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) named: bool,
}

impl LoadError {
    /// Every file that was tried, in order.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (true, [Attempt { path, reason, .. }]) = (self.named, self.attempts.as_slice()) {
            return write!(
                f,
                "cannot load the HSA runtime {}: {reason}\n\
                 fix: give the path of a libhsa-runtime64.so.1, or give none to search for it",
                path.display()
            );
        }
        writeln!(f, "cannot load the HSA runtime (libhsa-runtime64); tried")?;
        for Attempt { path, origin, reason } in &self.attempts {
            writeln!(f, "  {} ({origin}): {reason}", path.display())?;
        }
        f.write_str(
            "fix: install it (Debian, Ubuntu: libhsa-runtime64-1; Fedora: rocm-runtime; \
             Arch: hsa-rocr; conda-forge: rocr-runtime), or set ROCM_PATH to your ROCm folder",
        )
    }
}

impl error::Error for LoadError {}
