//! Memory: where it comes from (pools and regions), typed buffers, and copies that the host waits for.

mod allocate;
mod allocation;
mod buffer;
mod kernarg;
mod pool;
mod region;
mod slice;
mod transfer;

pub(crate) use allocation::{Allocation, Location, is_device_memory};
pub use buffer::Buffer;
pub use kernarg::KernargPlace;
pub(crate) use kernarg::{KernargLayout, KernargMemory, drain_write_combining};
pub(crate) use pool::PoolState;
pub use pool::{Grain, MemoryProperties, Pool, Segment};
pub use region::Region;
pub use slice::{Slice, SliceMut};
pub(crate) use slice::{Span, check_lengths};
pub(crate) use transfer::{FillPlan, Transfer};
