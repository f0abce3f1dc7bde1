//! Launches kernels on AMD GPUs by writing AQL packets into the HSA runtime's queues, without HIP.
//!
//! ```no_run
//! use hsa_dispatch::{Grid, Runtime};
//!
//! let gpu = Runtime::open()?.gpu(0)?;
//! // SAFETY: we built this file; loading it may run its device constructors.
//! let vadd = unsafe { gpu.load("vadd.hsaco") }?.kernel("vadd")?;
//! let n = 1024;
//! let (a, b) = (gpu.upload(&vec![1.0f32; n])?, gpu.upload(&vec![2.0f32; n])?);
//! let mut c = gpu.alloc::<f32>(n)?;
//! let mut stream = gpu.stream()?;
//! // SAFETY: vadd reads n elements of a and b, and writes n of c.
//! unsafe { stream.launch(&vadd, Grid::items(n).group_size(256), (&a, &b, &mut c, n as u32)) }?;
//! assert_eq!(stream.download(&c)?, vec![3.0; n]);
//! # Ok::<(), hsa_dispatch::Error>(())
//! ```
//!
//! There are three levels, each built on the one before:
//!
//! 1. [`raw`]: agents, pools, executables, packets, queues and signals. Every field is yours to set.
//! 2. [`Stream`]: launches checked against the kernel's metadata, [`Event`]s and copies.
//! 3. [`Prepared`] launches and [`Graph`]s: checked once, patched and replayed.
//!
//! Loading and running machine code is `unsafe`, and so is vouching for what the library cannot see:
//! foreign handles and memory, aliases, raw packets, and fences of your own. Safe code cannot free,
//! read or race with what the GPU still uses.

// The layers are in the order that `docs/architecture.md` gives, and `tests/layers.rs` checks.
mod buffer;
mod error;
mod executable;
mod graph;
mod hostcall;
mod launch;
mod lifetime;
mod memory;
mod module;
mod packet;
mod progress;
mod queue;
mod resident;
mod runtime;
mod signal;
mod start;
mod stream;

pub use bytemuck::{self, Pod};
pub use code_object;

pub use buffer::{Arena, Buffer, BufferPool, Slice, SliceMut};
pub use error::{Error, ErrorKind, Result, Status};
#[cfg(feature = "pm4")]
pub use graph::Pm4;
pub use graph::{Graph, GraphBuilder, Launcher, NodeId, NodeTimes, Prepared};
pub use hostcall::{DeviceOutput, OutputChannel};
pub use launch::{
    Arg, ArgList, ArgPointers, Args, Argument, At, ByValue, Extent, Grid, GridArg, Kernel, Local,
    Occupancy, OccupancyLimit, Packed, Param, ParamValue,
};
pub use memory::KernargPlace;
pub use module::{Module, Variable};
pub use packet::Scope;
pub use progress::{Completion, Event};
pub use queue::{Priority, QueueOptions};
pub use resident::{Crew, Function, Resident, ResidentOptions, Ticket};
pub use runtime::{Driver, Gpu, PciAddress, Properties, Runtime};
pub use signal::{Timing, Wait};
pub use start::{Device, RuntimeOptions};
pub use stream::{
    Aborter, BoundKernel, HipStream, Launch, LaunchHook, LaunchOrdering, Rows, Stream,
    StreamOptions,
};

/// The HSA runtime's own objects, each of which gives and takes its handle.
///
/// A packet that is submitted here is not tracked: whoever submits it keeps what it names alive.
pub mod raw {
    pub use hsa_sys as sys;

    pub use crate::executable::{
        Executable, KernelDescriptor, KernelSymbol, Loader, VariableSymbol,
    };
    pub use crate::packet::{
        BarrierPacket, BarrierValuePacket, DispatchPacket, Header, Packet, PacketKind,
    };
    pub use crate::queue::{Batch, Queue, QueueHandle, SharedQueue};
    pub use crate::runtime::{
        Agent, AgentKind, Grain, MemoryProperties, Pool, Profile, Region, Segment,
    };
    pub use crate::signal::{Condition, Signal};
}
