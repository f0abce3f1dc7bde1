//! What the types promise to the compiler. A change here breaks users' programs.

use hsa_dispatch::raw::{
    Agent, Batch, Executable, KernelSymbol, Packet, Pool, Queue, QueueHandle, Region, SharedQueue,
    Signal, VariableSymbol,
};
use hsa_dispatch::*;

/// Fails to compile unless every type has these bounds.
macro_rules! all_are {
    ([$($bounds:tt)*] $($type:ty),* $(,)?) => {
        const _: () = {
            const fn is<T: $($bounds)*>() {}
            $(is::<$type>();)*
        };
    };
}

all_are!([Send + Sync + Unpin]
    Stream, Prepared, Graph, GraphBuilder, Completion, Buffer<u32>, SliceMut<'_, u32>, Queue,
    Batch<'_>, Signal, Executable,
);
all_are!([Send + Sync + Unpin + Clone]
    Error, Event, ArgList, HipStream, Kernel, Module, Variable, RuntimeOptions, QueueOptions, StreamOptions, Device,
    Driver, Properties, SharedQueue, QueueHandle, Region, Aborter,
);
all_are!([Send + Sync + Unpin + Copy]
    Runtime, Gpu, Grid, Wait, Timing, Occupancy, LaunchOrdering, NodeId, Slice<'_, u32>, Arg<'_>, Packed<'_>,
    Launch<'_>, DeviceOutput<'_>, Agent, Pool, Packet, KernelSymbol, VariableSymbol,
);
all_are!([Send] BoundKernel<'_>);
all_are!([std::hash::Hash + Eq] Gpu, NodeId, ErrorKind);
all_are!([std::error::Error + 'static] Error);
