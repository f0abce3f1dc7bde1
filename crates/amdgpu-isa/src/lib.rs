//! Decodes and executes AMD GPU machine code. It knows nothing of drivers or queues.
//!
//! A device implements [`Device`], keeps one [`CodeCache`], and gives each of its threads an
//! [`Executor`]. For each dispatch it makes a [`Launch`], and any number of threads call
//! [`Executor::run`] on it until one sees [`Progress::Finished`] or a [`Fault`].
//!
//! Inside, `semantics` says what each mnemonic computes, `decode` finds mnemonics and operands,
//! `execute` runs one wave, and `launch` shares a grid's workgroups out among threads. `target` holds
//! all that differs between processors, and `matrix` the matrix instructions.

// Bit fields are written as the ISA documents write them: shift, then mask, then combine.
#![allow(clippy::precedence)]

mod decode;
mod device;
mod execute;
mod fault;
mod launch;
mod matrix;
mod rows;
mod semantics;
mod target;

pub use decode::{DecodeError, Disassembly, disassemble};
pub use device::{Access, AccessKind, Device, Location, Mapping};
pub use fault::{Fault, FaultKind};
pub use launch::{
    CodeCache, Counters, Dispatch, Executor, KernelInfo, Launch, Progress, ShaderRegisters,
};
pub use target::{Target, UnknownTarget};

#[cfg(not(target_endian = "little"))]
compile_error!("GPU memory is shared with the host, which must be little-endian like the GPU");
