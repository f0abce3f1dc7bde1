//! Memory pools: AMD's description of the memory that an agent owns.

use std::fmt;

use bytemuck::Pod;
use hsa_sys::*;

use super::query::{attribute, collect};
use super::{Agent, Runtime, health};
use crate::error::{Result, call};

/// The address space that a pool or region is part of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Segment {
    /// Memory that every work-item shares.
    Global,
    /// LDS, which a group shares.
    Group,
    /// Any other.
    Other,
}

/// When writes to global memory become visible to other agents.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grain {
    /// While a kernel runs.
    Fine,
    /// While a kernel runs, also for atomics between GPUs.
    ExtendedFine,
    /// At the fences of a packet.
    Coarse,
}

/// The facts about a [`Pool`] or a [`Region`](super::Region).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryProperties {
    /// Its address space.
    pub segment: Segment,
    /// Its coherence, if it is global memory.
    pub grain: Option<Grain>,
    /// Whether it is meant for kernel arguments.
    pub kernarg: bool,
    /// Its size.
    pub bytes: usize,
    /// The most that one buffer can ask for. Host memory spills over to other NUMA nodes, so this
    /// can exceed the size.
    pub max_buffer_bytes: usize,
    /// Whether programs can allocate from it.
    pub allocatable: bool,
}

impl MemoryProperties {
    /// Pools and regions number their global flags alike.
    pub(super) fn new(
        segment: Segment,
        flags: u32,
        [bytes, max_buffer_bytes]: [usize; 2],
        allocatable: bool,
    ) -> Self {
        let grains = [
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, Grain::Fine),
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED, Grain::ExtendedFine),
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, Grain::Coarse),
        ];
        let flags = if segment == Segment::Global { flags } else { 0 };
        let grain = grains.into_iter().find(|(flag, _)| flags & flag != 0).map(|(_, grain)| grain);
        let kernarg = flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT != 0;
        Self { segment, grain, kernarg, bytes, max_buffer_bytes, allocatable }
    }
}

/// Memory that one agent owns.
#[doc(alias = "hsa_amd_memory_pool_t")]
#[derive(Clone, Copy)]
pub struct Pool {
    owner: Agent,
    state: &'static PoolState,
}

pub(crate) struct PoolState {
    handle: hsa_amd_memory_pool_t,
    properties: MemoryProperties,
}

impl Pool {
    pub(crate) fn new(owner: Agent, state: &'static PoolState) -> Self {
        Self { owner, state }
    }

    /// Its kind and size.
    pub fn properties(self) -> &'static MemoryProperties {
        &self.state.properties
    }

    /// The agent whose memory it is.
    pub fn owner(self) -> Agent {
        self.owner
    }

    /// Whether `agent` can be given access to buffers from it.
    pub fn is_accessible_to(self, agent: Agent) -> Result<bool> {
        health::check_fork()?;
        let api = agent.runtime().api();
        // SAFETY: the attribute is an enumeration.
        let access: u32 = unsafe {
            self.state.seen_by(api, agent.as_raw(), HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS)
        }?;
        Ok(access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
    }

    /// Whether the atomic operations of `agent` reach this memory, as PCIe does not promise.
    pub(crate) fn has_atomics_for(self, agent: Agent) -> bool {
        let links = self.state.links(agent.runtime().api(), agent.as_raw());
        links.iter().all(|link| link.atomic_support_64bit)
    }

    /// Whether `agent` reaches this memory over xGMI rather than PCIe.
    pub(crate) fn is_on_xgmi_for(self, agent: Agent) -> bool {
        let links = self.state.links(agent.runtime().api(), agent.as_raw());
        links.iter().any(|link| link.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI)
    }

    /// Its HSA handle.
    pub fn as_raw(self) -> hsa_amd_memory_pool_t {
        self.state.handle
    }

    /// The pool with this HSA handle.
    pub fn from_raw(runtime: Runtime, handle: hsa_amd_memory_pool_t) -> Option<Self> {
        runtime.agents().flat_map(Agent::pools).find(|pool| pool.as_raw() == handle)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.owner).field(self.properties()).finish()
    }
}

impl PoolState {
    pub(crate) fn all_of(api: &Api, agent: hsa_agent_t) -> Result<Vec<Self>> {
        // SAFETY: the agent is live, and the callback and its data come from `collect`.
        let iterate = |each, data| unsafe {
            call!(api, hsa_amd_agent_iterate_memory_pools(agent, each, data))
        };
        collect(iterate)?.into_iter().map(|handle| Self::query(api, handle)).collect()
    }

    fn query(api: &Api, handle: hsa_amd_memory_pool_t) -> Result<Self> {
        // SAFETY: each attribute below is read as the type that the headers give it.
        let get = |which, value| unsafe {
            call!(api, hsa_amd_memory_pool_get_info(handle, which, value))
        };
        let segment = match attribute::<u32>(|value| get(HSA_AMD_MEMORY_POOL_INFO_SEGMENT, value))?
        {
            HSA_AMD_SEGMENT_GLOBAL => Segment::Global,
            HSA_AMD_SEGMENT_GROUP => Segment::Group,
            _ => Segment::Other,
        };
        let flags = attribute(|value| get(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, value))?;
        let bytes = attribute(|value| get(HSA_AMD_MEMORY_POOL_INFO_SIZE, value))?;
        let most = attribute(|value| get(HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE, value))?;
        let allocatable: u8 =
            attribute(|value| get(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED, value))?;
        Ok(Self {
            handle,
            properties: MemoryProperties::new(segment, flags, [bytes, most], allocatable != 0),
        })
    }

    pub(crate) fn is_kernarg(&self) -> bool {
        self.properties.kernarg
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.properties.bytes == 0
    }

    pub(crate) fn lds_bytes(&self) -> Option<u32> {
        (self.properties.segment == Segment::Group).then_some(self.properties.bytes as u32)
    }

    /// The summed NUMA distance of the links from `agent`, or the largest if there are none.
    pub(crate) fn numa_distance(&self, api: &Api, agent: hsa_agent_t) -> u32 {
        let distances = self.links(api, agent).into_iter().map(|link| link.numa_distance);
        distances.reduce(u32::saturating_add).unwrap_or(u32::MAX)
    }

    fn links(&self, api: &Api, agent: hsa_agent_t) -> Vec<hsa_amd_memory_pool_link_info_t> {
        // SAFETY: the number of hops is a `uint32_t`, and the links are an array of that length.
        let links = unsafe {
            self.seen_by::<u32>(api, agent, HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS).and_then(
                |hops| {
                    // The runtime writes one entry even if there is no link.
                    let mut links =
                        vec![hsa_amd_memory_pool_link_info_t::default(); hops as usize + 1];
                    let (which, value) =
                        (HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, links.as_mut_ptr().cast());
                    call!(
                        api,
                        hsa_amd_agent_memory_pool_get_info(agent, self.handle, which, value)
                    )?;
                    links.pop();
                    Ok(links)
                },
            )
        };
        links.unwrap_or_default()
    }

    /// # Safety
    /// `T` is the attribute's type.
    unsafe fn seen_by<T: Pod>(&self, api: &Api, agent: hsa_agent_t, which: u32) -> Result<T> {
        // SAFETY: the caller vouches for the size of the value.
        attribute(|value| unsafe {
            call!(api, hsa_amd_agent_memory_pool_get_info(agent, self.handle, which, value))
        })
    }
}
