//! Decodes and executes AMD GPU machine code. It knows nothing of drivers or queues.
//!
//! A device implements [`Device`], keeps one [`CodeCache`], and gives each of its threads an
//! [`Executor`]. For each dispatch it makes a [`Launch`], and any number of threads call
//! [`Executor::run`] on it until one sees [`Progress::Finished`] or a [`Fault`].

mod api;
mod device;
mod fault;
mod target;

pub use api::{CodeCache, Counters, Dispatch, Executor, KernelInfo, Launch, Progress};
pub use device::{Access, AccessKind, Device, Mapping};
pub use fault::{Fault, FaultKind};
pub use target::{Target, UnknownTarget};
