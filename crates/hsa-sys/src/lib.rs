//! Bindings to AMD's HSA runtime, `libhsa-runtime64`, which is loaded at run time.
//!
//! Building needs no ROCm, headers or clang: bindgen's output for the ROCm 6.3.3 headers is checked
//! in. Names are the C names. Enumerations are integer constants, so a status code or attribute
//! from a newer runtime is only an unknown number.
//!
//! ```no_run
//! let library = hsa_sys::Library::open(None)?;
//! // SAFETY: hsa_init has no preconditions.
//! let status = unsafe { (library.api().hsa_init)() };
//! println!("{}: status {status:#x}", library.path().display());
//! # Ok::<(), hsa_sys::LoadError>(())
//! ```
//!
//! # Compatibility
//!
//! A later version may come from later headers. It keeps every function of [`Api`] with its type,
//! and adds new ones as `Option`s, also to [`entry_points!`]. It keeps every type, field and
//! constant, except that these follow AMD's headers:
//!
//! - Items that begin with `amd_` or `AMD_`. They are the runtime's own layouts of queues and signals.
//! - Fields named `reserved…`, and the values of constants that give a version or the last of a list.
//! - The size of an `hsa_amd_` or `hsa_ven_` struct or union, which may gain fields. Start from
//!   `Default::default()` rather than naming them all.

#[macro_use]
#[rustfmt::skip]
#[allow(missing_docs, missing_debug_implementations, nonstandard_style)]
#[allow(unpredictable_function_pointer_comparisons)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    #[macro_use]
    mod functions;
    pub(crate) mod types;
}

mod api;
mod error;
mod library;
mod search;

pub use api::Api;
pub use error::{Attempt, LoadError};
pub use generated::types::*;
pub use library::Library;
