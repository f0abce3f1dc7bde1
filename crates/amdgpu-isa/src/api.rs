//! Dispatches and the threads that run them.

use crate::{Device, Fault, FaultKind, Target};

/// One kernel dispatch, as the packet processor read it.
///
/// LDS and scratch memory belong to the executor, which bounds them by the two segment sizes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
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
    /// Whether to report global accesses to [`Device::observe`].
    pub observe: bool,
}

/// What a kernel's descriptor says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The address of the first instruction.
    pub entry: u64,
    /// Bytes of LDS that the kernel needs before any dynamic part.
    pub group_segment_size: u32,
    /// Bytes of scratch that a work-item needs before any dynamic stack.
    pub private_segment_size: u32,
    /// Bytes of arguments; 0 can mean that the descriptor does not say.
    pub kernarg_size: u32,
    /// Lanes in a wave: 32 or 64.
    pub wave_size: u32,
    /// Whether the kernel's stack has no static bound.
    pub dynamic_stack: bool,
}

impl KernelInfo {
    /// Reads the descriptor at `kernel_object`.
    pub fn read(_: Target, kernel_object: u64, _: &mut dyn Device) -> Result<Self, Fault> {
        let kind = FaultKind::InvalidDispatch { reason: "no interpreter yet".into() };
        Err(Fault { kind, pc: kernel_object, workgroup: [0; 3] })
    }
}

/// The decoded code of one device. Clones share it.
#[derive(Debug, Clone)]
pub struct CodeCache(Target);

impl CodeCache {
    /// An empty cache.
    pub fn new(target: Target) -> Self {
        Self(target)
    }

    /// Forgets all decoded code, as an instruction-cache flush does. It is one atomic add.
    pub fn invalidate(&self) {}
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

/// A dispatch in progress, shared by the threads that run it.
#[derive(Debug)]
pub struct Launch(KernelInfo);

impl Launch {
    /// Reads the kernel's descriptor. Arguments are not read until a wave starts.
    pub fn new(
        code: &CodeCache,
        dispatch: &Dispatch,
        device: &mut dyn Device,
    ) -> Result<Self, Fault> {
        KernelInfo::read(code.0, dispatch.kernel_object, device).map(Self)
    }

    /// What the kernel's descriptor says.
    pub fn kernel(&self) -> &KernelInfo {
        &self.0
    }

    /// How many workgroups the grid has.
    pub fn workgroups(&self) -> u64 {
        0
    }

    /// Makes every current and later `run` return [`Progress::Cancelled`] soon.
    pub fn cancel(&self) {}

    /// The work of all `run` calls that have returned.
    pub fn counters(&self) -> Counters {
        Counters::default()
    }
}

/// How a call of [`Executor::run`] ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

/// One thread's interpreter.
#[derive(Debug)]
pub struct Executor(());

impl Executor {
    /// An executor for launches made with `code`.
    pub fn new(_code: &CodeCache) -> Self {
        Self(())
    }

    /// Runs workgroups of `launch` for about `budget` instructions (20,000 take about 0.3 ms).
    ///
    /// A workgroup that is not done by then is parked in the launch. Only the first fault of a
    /// launch is returned, and it cancels the launch.
    pub fn run(
        &mut self,
        _launch: &Launch,
        _device: &mut dyn Device,
        _budget: u64,
    ) -> Result<Progress, Fault> {
        Ok(Progress::Cancelled)
    }
}
