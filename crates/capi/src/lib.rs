//! `libhsad`: hsa-dispatch and its operators for C. These doc comments become `include/hsad.h`.
//!
//! Every function runs inside `status::guard`, and takes nullable references where it can. Memory
//! is passed by address and is not ordered between streams, as in HIP; `memory` says how freeing
//! it stays safe. The top of the header gives the rules for pointers, and `cases/abi.c` among the
//! tests pins what is frozen. The crate has no Rust interface: that is `hsa-dispatch`.

#![allow(non_camel_case_types, reason = "the names are C's")]
#![allow(unreachable_pub, reason = "`pub` puts an item in the header; Rust callers get nothing")]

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

mod foreign;
mod raw;
mod resident;

use event::*;
use gpu::*;
use graph::*;
use handle::*;
use launch::*;
use module::*;
use prepared::*;
use resident::*;
use status::*;
use stream::*;
