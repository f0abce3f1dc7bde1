//! The library that `hsa-dispatch trace` loads into a program.
//!
//! It is both preloaded, to stand in for HIP's functions (`hip`), and named in `HSA_TOOLS_LIB`, to
//! wrap the runtime's table (`hsa`) and intercept its queues (`queue`). All three only append words
//! to a mapped file (`record`), which outlives any crash. `hsa-dispatch-timeline` reads them.
//!
//! In a process that uses neither HSA nor HIP, the library does nothing.
//!
//! **This crate is internal to `hsa-dispatch trace`**, and has no Rust interface. The library goes
//! with the program of the same version.

#[macro_use]
mod call;
mod catalog;
mod hip;
mod hsa;
mod queue;
mod record;
