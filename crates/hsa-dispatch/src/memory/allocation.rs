//! One block of memory from the runtime, released when dropped.

use std::ffi::c_void;
use std::ptr;

use hsa_sys::*;

use crate::error::{Error, ErrorKind, Result, Status, call, error};
use crate::runtime::{Agent, AgentKind, Gpu, Pool, Region, Runtime, health, registry};

/// Where a block is, for the GPUs and for the host.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Location {
    pub(crate) address: u64,
    /// Only for host memory. It differs from the GPUs' address if the memory was locked.
    pub(crate) host_address: Option<usize>,
    pub(crate) owner: Agent,
    /// The address that the runtime knows. That of an alias lies further on.
    pub(crate) block: u64,
}

impl Location {
    pub(crate) fn new(address: u64, host_address: Option<usize>, owner: Agent) -> Self {
        Self { address, host_address, owner, block: address }
    }
}

pub(crate) struct Allocation {
    pub(crate) location: Location,
    bytes: usize,
    /// The memory behind a locked block.
    locked: Option<Box<dyn Send + Sync>>,
}

impl Allocation {
    /// Host memory is mapped for every GPU, and device memory for its own.
    pub(crate) fn from_pool(pool: Pool, bytes: usize) -> Result<Self> {
        Self::with_flags(pool, bytes, 0)
    }

    /// Memory that a GPU may fetch commands from. It needs ROCr 6.3.
    #[cfg(feature = "pm4")]
    pub(crate) fn executable(pool: Pool, bytes: usize) -> Result<Self> {
        Self::with_flags(pool, bytes, HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG)
    }

    fn with_flags(pool: Pool, bytes: usize, flags: u32) -> Result<Self> {
        let (owner, api) = (pool.owner(), pool.owner().runtime().api());
        // SAFETY: the pool is live.
        let allocate = |size, start: &mut _| unsafe {
            call!(api, hsa_amd_memory_pool_allocate(pool.as_raw(), size, flags, start))
        };
        let capacity = pool.properties().max_buffer_bytes;
        let start = allocate_within(Gpu::from_agent(owner), bytes, capacity, allocate)?;
        Self::adopt(start, bytes, owner)
    }

    pub(crate) fn from_region(region: &Region, bytes: usize) -> Result<Self> {
        let runtime = region.agent().runtime();
        // SAFETY: the region is live.
        let allocate = |size, start: &mut _| unsafe {
            call!(runtime.api(), hsa_memory_allocate(region.as_raw(), size, start))
        };
        let capacity = region.properties().max_buffer_bytes;
        // A GPU also lists the host's regions. Its own have the handles of its pools.
        let is_own = region.agent().pools().any(|it| it.as_raw().handle == region.as_raw().handle);
        let gpu = Gpu::from_agent(region.agent()).filter(|_| is_own);
        let start = allocate_within(gpu, bytes, capacity, allocate)?;
        let owner =
            owner_of(runtime.api(), start).and_then(|owner| Agent::from_raw(runtime, owner));
        Self::adopt(start, bytes, owner.unwrap_or(region.agent()))
    }

    fn adopt(start: *mut c_void, bytes: usize, owner: Agent) -> Result<Self> {
        let address = start.expose_provenance();
        let host_address = (owner.properties().kind == AgentKind::Cpu).then_some(address);
        let block = Self::register(Location::new(address as u64, host_address, owner), bytes, None);
        if owner.properties().kind == AgentKind::Other {
            return Err(error!(Unsupported, "{owner:?} is neither a CPU nor a GPU"));
        }
        if host_address.is_some() && owner.runtime().gpus().len() > 0 {
            allow_access(owner.runtime(), owner.runtime().gpus().map(Gpu::agent), address as u64)?;
        }
        Ok(block)
    }

    /// Pins `values` and maps them for every GPU.
    pub(crate) fn lock<T: Send + Sync + 'static>(gpu: Gpu, mut values: Vec<T>) -> Result<Self> {
        health::check()?;
        let (start, bytes) = (values.as_mut_ptr(), size_of_val(&values[..]));
        let mut mapped = ptr::null_mut();
        // SAFETY: the vector's memory stays in place until `drop` has unlocked it.
        unsafe {
            call!(
                gpu.api(),
                hsa_amd_memory_lock(start.cast(), bytes, ptr::null_mut(), 0, &mut mapped)
            )
        }
        .map_err(|cause| cause.during(format_args!("cannot lock {bytes} bytes of host memory")))?;
        let host_address = Some(start.expose_provenance());
        let location = Location::new(mapped as u64, host_address, gpu.nearest_cpu());
        Ok(Self::register(location, bytes, Some(Box::new(values))))
    }

    fn register(location: Location, bytes: usize, locked: Option<Box<dyn Send + Sync>>) -> Self {
        registry::add_buffer(location.address, bytes);
        Gpu::from_agent(location.owner)
            .inspect(|gpu| gpu.note_allocated(location.address, bytes as u64));
        Self { location, bytes, locked }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if health::alarmed() {
            // After a fault, a copy that was under way never reports its end.
            return std::mem::forget(self.locked.take());
        }
        let Location { address, host_address, owner, .. } = self.location;
        registry::remove_buffer(address);
        Gpu::from_agent(owner).inspect(|gpu| gpu.note_freed(address, self.bytes as u64));
        let api = owner.runtime().api();
        // SAFETY: the block is ours, and its resource has waited for the launches that use it.
        unsafe {
            match host_address.filter(|_| self.locked.is_some()) {
                Some(start) => (api.hsa_amd_memory_unlock)(start as *mut c_void),
                None => (api.hsa_amd_memory_pool_free)(address as *mut c_void),
            };
        }
    }
}

/// `gpu` is the one whose memory it is, if any.
fn allocate_within(
    gpu: Option<Gpu>,
    bytes: usize,
    capacity: usize,
    allocate: impl Fn(usize, &mut *mut c_void) -> Result<()>,
) -> Result<*mut c_void> {
    health::check()?;
    let too_much = |cause: Error| {
        let cause =
            cause.during(format_args!("cannot allocate {bytes} bytes from a pool of {capacity}"));
        match cause.status() {
            None
            | Some(Status(
                HSA_STATUS_ERROR_OUT_OF_RESOURCES | HSA_STATUS_ERROR_INVALID_ALLOCATION,
            )) => cause
                .with_kind(ErrorKind::OutOfResources)
                .with_fix("drop other buffers, or ask for less"),
            _ => cause,
        }
    };
    if bytes > capacity {
        return Err(too_much(error!(OutOfResources, "it is too small")));
    }
    // The runtime refuses an empty block.
    let (size, mut start) = (bytes.max(1), ptr::null_mut());
    let allocated = match gpu {
        Some(gpu) => gpu.with_free_memory(size as u64, || allocate(size, &mut start)),
        None => allocate(size, &mut start),
    };
    allocated.map(|()| start).map_err(too_much)
}

/// Maps the block at `address` for exactly these agents and its owner.
pub(crate) fn allow_access(
    runtime: Runtime,
    agents: impl Iterator<Item = Agent>,
    address: u64,
) -> Result<()> {
    let agents: Vec<_> = agents.map(Agent::as_raw).collect();
    let (count, start) = (agents.len() as u32, address as *const c_void);
    // SAFETY: the list has that many live agents, and the runtime only looks the address up.
    unsafe {
        call!(
            runtime.api(),
            hsa_amd_agents_allow_access(count, agents.as_ptr(), ptr::null(), start)
        )
    }
}

fn owner_of(api: &Api, pointer: *const c_void) -> Option<hsa_agent_t> {
    let size = size_of::<hsa_amd_pointer_info_t>() as u32;
    let mut info = hsa_amd_pointer_info_t { size, ..Default::default() };
    // SAFETY: the runtime fills at most `size` bytes, and only looks the address up.
    unsafe {
        call!(api, hsa_amd_pointer_info(pointer, &mut info, None, ptr::null_mut(), ptr::null_mut()))
    }
    .ok()?;
    (info.type_ == HSA_EXT_POINTER_TYPE_HSA).then_some(info.agentOwner)
}

/// Whether `pointer` is in memory that this runtime has allocated.
pub(crate) fn is_known_memory(api: &Api, pointer: *const c_void) -> bool {
    owner_of(api, pointer).is_some()
}

/// Whether the runtime knows `pointer` as the memory of a GPU.
pub(crate) fn is_device_memory(api: &Api, pointer: *const c_void) -> bool {
    let owner = Runtime::running().zip(owner_of(api, pointer));
    owner
        .and_then(|(runtime, owner)| Agent::from_raw(runtime, owner))
        .and_then(Gpu::from_agent)
        .is_some()
}
