//! `libhsad`: hsa-dispatch and its operators for C. These doc comments become `include/hsad.h`.
//!
//! Every function runs inside `status::guard`, and takes nullable references where it can. Memory
//! is passed by address and is not ordered between streams, as in HIP; `memory` says how freeing
//! it stays safe. Symbols, constants and the layout of structs are frozen once released.

#![allow(non_camel_case_types, reason = "the names are C's")]
#![allow(clippy::missing_safety_doc, reason = "the top of the header gives the rules for pointers")]

mod boundary;
/// cbindgen:ignore
mod handle;
mod recorded_args;

// The header follows this order, which the blank lines keep from rustfmt.
mod status;

mod gpu;
mod memory;
mod module;
mod stream;

mod event;
mod launch;
mod prepared;

mod graph;
mod operators;
mod raw;

pub use event::*;
pub use gpu::*;
pub use graph::*;
pub use handle::*;
pub use launch::*;
pub use memory::*;
pub use module::*;
pub use operators::*;
pub use prepared::*;
pub use raw::*;
pub use status::*;
pub use stream::*;
