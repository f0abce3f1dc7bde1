//! What a device asks for, and what it hears back.

/// One kernel dispatch, as the packet processor read it.
///
/// Start from the default, which is all zeros, and set the fields. LDS and scratch memory belong to
/// the executor, which bounds them by the two segment sizes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dispatch {
    /// The address of the kernel descriptor, or of a v2 `amd_kernel_code_t`.
    pub kernel_object: u64,
    /// The GPU address of the packet, which kernels read while they run.
    pub packet_address: u64,
    /// The GPU address of the `amd_queue_t`.
    pub queue_address: u64,
    /// The GPU address of the arguments.
    pub kernarg_address: u64,
    /// The packet's index in its queue.
    pub dispatch_id: u64,
    /// Work-items in each dimension; 1 in unused ones.
    pub grid: [u32; 3],
    /// Work-items of a workgroup in each dimension; 1 in unused ones.
    pub group: [u16; 3],
    /// Bytes of LDS for each workgroup.
    pub group_segment_size: u32,
    /// Bytes of scratch for each work-item.
    pub private_segment_size: u32,
    /// The base of the 4 GiB of flat addresses that mean LDS.
    pub lds_aperture: u64,
    /// The base of the 4 GiB of flat addresses that mean scratch.
    pub scratch_aperture: u64,
    /// Whether to report global accesses to [`Device::observe`](crate::Device::observe).
    pub observe: bool,
}

/// What waves start from when commands have set the registers, and no descriptor is read.
///
/// Start from the default, which is all zeros, and set the fields.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShaderRegisters {
    /// The address of the first instruction.
    pub entry: u64,
    /// `COMPUTE_PGM_RSRC1`, for its floating-point modes.
    pub rsrc1: u32,
    /// `COMPUTE_PGM_RSRC2`, for the number of user SGPRs and the ids that follow them.
    pub rsrc2: u32,
    /// Whether waves have 32 lanes, on a target that has the choice.
    pub wave32: bool,
    /// The user SGPRs. A wave gets as many as `rsrc2` counts.
    pub user_data: [u32; 16],
}

/// Work done so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Instructions executed, counted once for each wave.
    pub instructions: u64,
    /// Vector loads from global memory, counted once for each active lane.
    pub global_loads: u64,
    /// Vector stores and atomics to global memory, counted once for each active lane.
    pub global_stores: u64,
}

impl std::ops::AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.global_loads += other.global_loads;
        self.global_stores += other.global_stores;
    }
}

/// How a call of [`Executor::run`](crate::Executor::run) ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The dispatch is complete. Exactly one call returns this, after all others have delivered
    /// their accesses and counters, and it has acquired their stores.
    Finished,
    /// The budget is spent and work remains. Any executor can go on with it.
    Yielded,
    /// As `Yielded`, but the waves are polling with `s_sleep`, so the thread may nap first.
    Sleeping,
    /// Nothing is left for this thread: other calls hold the remaining work, or have finished it.
    Drained,
    /// The launch was cancelled, or another call returned its fault.
    Cancelled,
}
