//! Blocks of memory from the runtime, and those that hold kernel arguments.

mod allocation;
mod kernarg;

pub(crate) use allocation::{
    Allocation, Location, allow_access, is_device_memory, is_known_memory,
};
pub use kernarg::KernargPlace;
pub(crate) use kernarg::{KernargLayout, KernargMemory, drain_write_combining};
