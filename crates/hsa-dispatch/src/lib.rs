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
//! Running a kernel is `unsafe`, as it is foreign machine code. Everything else is safe: a
//! [`Buffer`] or [`Module`] that is dropped while the GPU uses it is freed when the GPU is done, and
//! the host and other streams wait for the launches that use it.

mod error;
mod executable;
mod graph;
mod hostcall;
mod launch;
mod lifetime;
mod memory;
mod module;
mod packet;
mod queue;
mod runtime;
mod signal;
mod stream;

pub use bytemuck::{self, Pod};
pub use code_object;

pub use error::{Error, ErrorKind, Result, Status};
pub use graph::{Graph, GraphBuilder, NodeId, Prepared};
pub use hostcall::{DeviceOutput, OutputChannel};
pub use launch::{Arg, ArgPointers, Args, Argument, ByValue, Extent, Grid, Kernel, Local, Packed};
pub use memory::{Buffer, KernargPlace, Slice, SliceMut};
pub use module::{Module, Variable};
pub use packet::Scope;
pub use queue::{Priority, QueueOptions};
pub use runtime::{Device, Driver, Gpu, PciAddress, Properties, Runtime, RuntimeOptions};
pub use signal::{Timing, Wait};
pub use stream::{
    BoundKernel, Completion, Event, Launch, LaunchHook, LaunchOrdering, Stream, StreamOptions,
};

/// The HSA runtime's own objects, each of which gives and takes its handle.
///
/// Nothing here tracks what the GPU still uses: whoever submits a packet vouches for that.
pub mod raw {
    pub use hsa_sys as sys;

    pub use crate::executable::{
        Executable, KernelDescriptor, KernelSymbol, Loader, VariableSymbol,
    };
    pub use crate::memory::{Grain, MemoryProperties, Pool, Region, Segment};
    pub use crate::packet::{
        BarrierPacket, BarrierValuePacket, DispatchPacket, Header, Packet, PacketKind,
    };
    pub use crate::queue::{Batch, Queue, QueueHandle, SharedQueue};
    pub use crate::runtime::{Agent, AgentKind, Profile};
    pub use crate::signal::{Condition, Signal};
}
