//! What can go wrong before the device runs.

use amdgpu_isa::UnknownTarget;

/// A bad configuration, or a runtime that the device cannot attach to.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A processor that the virtual GPU cannot be.
    #[error(transparent)]
    Target(#[from] UnknownTarget),
    /// An option that does not exist, or a value that it does not take.
    #[error("bad virtual GPU option `{option}`: {expected}")]
    #[non_exhaustive]
    Option {
        /// The option as it was written.
        option: String,
        /// What would have been right.
        expected: String,
    },
    /// The process already has another virtual GPU.
    #[error("this process already has the virtual GPU `{attached}`, so it cannot have `{wanted}`")]
    #[non_exhaustive]
    AlreadyAttached {
        /// The options of the attached device.
        attached: String,
        /// The options that were asked for.
        wanted: String,
    },
    /// The library is not an HSA runtime whose calls can be redirected, or a limit is in the way.
    #[error("cannot attach the virtual GPU: {reason}")]
    #[non_exhaustive]
    Runtime {
        /// What is wrong with it.
        reason: String,
    },
}

impl Error {
    pub(crate) fn runtime(reason: impl Into<String>) -> Self {
        Self::Runtime { reason: reason.into() }
    }
}
