//! Agents: the CPUs and GPUs that the runtime knows.

use std::fmt;
use std::ptr;
use std::str::FromStr;

use bytemuck::Pod;
use hsa_sys::*;

use super::family::Family;
use super::pool::{Pool, PoolState};
use super::query::{attribute, collect, text};
use super::region::Region;
use super::{Runtime, health};
use crate::error::{Error, Result, call, error};

/// A CPU or a GPU, at the raw level.
#[doc(alias = "hsa_agent_t")]
#[derive(Clone, Copy)]
pub struct Agent {
    pub(super) runtime: Runtime,
    pub(super) state: &'static State,
}

pub(super) struct State {
    pub(super) handle: hsa_agent_t,
    pub(super) properties: Properties,
    pub(super) pools: Vec<PoolState>,
}

/// What sort of processor an agent is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AgentKind {
    /// The CPU cores of one NUMA node.
    Cpu,
    /// A GPU.
    Gpu,
    /// Something else, such as a neural processor.
    Other,
}

/// The HSA profile: how much of the host's memory an agent shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    /// Only memory from the runtime. Discrete GPUs.
    Base,
    /// All of it.
    Full,
}

/// The facts about an agent that never change. Limits that do not apply to its kind are 0.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Properties {
    /// For a GPU, its processor, such as `gfx90a`.
    pub name: String,
    /// The name that it is sold under.
    pub product: String,
    /// CPU or GPU.
    pub kind: AgentKind,
    /// The profile that its executables are created with.
    pub profile: Profile,
    /// Its node in the driver's topology.
    pub node: u32,
    /// Its UUID as `GPU-` and 16 digits, if the chip has one.
    pub uuid: Option<String>,
    /// Its place on the PCI bus.
    pub pci_address: Option<PciAddress>,
    /// Its instruction sets, such as `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`.
    pub isas: Vec<String>,
    /// Compute units, or CPU cores.
    pub compute_units: u32,
    /// The dies (XCCs) that share those units. Unit `n` is on die `n % dies`.
    #[doc(alias = "xcc")]
    pub dies: u32,
    /// A range of compute units is a valid CU mask if both its ends are multiples of this.
    pub compute_unit_granule: u32,
    /// The highest clock rate.
    pub max_clock_mhz: u32,
    /// Work-items in a wavefront. A kernel may be compiled for another size.
    pub wavefront_size: u32,
    /// The most wavefronts that a compute unit holds.
    pub max_waves_per_compute_unit: u32,
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// The most LDS that a group can have.
    pub lds_bytes: u32,
    /// The smallest queue, in packets.
    pub min_queue_size: u32,
    /// The largest queue, in packets.
    pub max_queue_size: u32,
    /// The most queues at one time.
    pub max_queues: u32,
    /// The rate of the raw ticks that the GPU writes into signals, if the runtime tells it.
    pub ticks_per_second: Option<u64>,
}

impl Agent {
    /// Its name, limits and instruction sets.
    pub fn properties(self) -> &'static Properties {
        &self.state.properties
    }

    /// The memory pools that it owns.
    #[doc(alias = "hsa_amd_agent_iterate_memory_pools")]
    pub fn pools(self) -> impl ExactSizeIterator<Item = Pool> {
        self.state.pools.iter().map(move |state| Pool::new(self, state))
    }

    /// The regions that it can use, which for a GPU include the host's.
    #[doc(alias = "hsa_agent_iterate_regions")]
    pub fn regions(self) -> Result<Vec<Region>> {
        health::check_fork()?;
        let api = self.runtime.api();
        // SAFETY: the agent is live, and the callback and its data come from `collect`.
        let iterate = |each, data| unsafe {
            call!(api, hsa_agent_iterate_regions(self.as_raw(), each, data))
        };
        collect(iterate)?.into_iter().map(|handle| Region::query(self, handle)).collect()
    }

    /// The runtime that it belongs to.
    pub fn runtime(self) -> Runtime {
        self.runtime
    }

    /// Its HSA handle.
    pub fn as_raw(self) -> hsa_agent_t {
        self.state.handle
    }

    /// The agent with this HSA handle.
    pub fn from_raw(runtime: Runtime, handle: hsa_agent_t) -> Option<Self> {
        runtime.agents().find(|agent| agent.as_raw() == handle)
    }
}

impl PartialEq for Agent {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.state, other.state)
    }
}

impl Eq for Agent {}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Agent({} on node {})", self.properties().name, self.properties().node)
    }
}

impl State {
    pub(super) fn query(api: &Api, handle: hsa_agent_t) -> Result<Self> {
        let pools = PoolState::all_of(api, handle)?;
        // SAFETY: each attribute is read as the type that the headers give it.
        let properties = unsafe {
            let kind = match agent_attribute(api, handle, HSA_AGENT_INFO_DEVICE)? {
                HSA_DEVICE_TYPE_CPU => AgentKind::Cpu,
                HSA_DEVICE_TYPE_GPU => AgentKind::Gpu,
                _ => AgentKind::Other,
            };
            let is_gpu = kind == AgentKind::Gpu;
            // Agents of other kinds, and older runtimes, lack some attributes.
            let number = |which| agent_attribute::<u32>(api, handle, which).unwrap_or(0);
            let name =
                |which| agent_attribute::<[u8; 64]>(api, handle, which).map(|name| text(&name));
            let location = number(HSA_AMD_AGENT_INFO_BDFID);
            let frequency = agent_attribute(api, handle, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY);
            let processor = name(HSA_AGENT_INFO_NAME)?;
            let dies = if is_gpu { number(HSA_AMD_AGENT_INFO_NUM_XCC).max(1) } else { 0 };
            let is_paired = Family::of(&processor).pairs_compute_units();
            Properties {
                name: processor,
                dies,
                compute_unit_granule: if is_paired { 2 * dies } else { dies },
                product: name(HSA_AMD_AGENT_INFO_PRODUCT_NAME).unwrap_or_default(),
                kind,
                profile: match number(HSA_AGENT_INFO_PROFILE) {
                    HSA_PROFILE_FULL => Profile::Full,
                    _ => Profile::Base,
                },
                node: number(HSA_AGENT_INFO_NODE),
                uuid: name(HSA_AMD_AGENT_INFO_UUID).ok().filter(|uuid| !uuid.ends_with("-XX")),
                pci_address: is_gpu
                    .then(|| PciAddress::new(number(HSA_AMD_AGENT_INFO_DOMAIN), location)),
                isas: if is_gpu { isa_names(api, handle)? } else { Vec::new() },
                compute_units: number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
                max_clock_mhz: number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY),
                wavefront_size: number(HSA_AGENT_INFO_WAVEFRONT_SIZE),
                max_waves_per_compute_unit: number(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU),
                max_group_size: number(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE),
                lds_bytes: pools.iter().find_map(PoolState::lds_bytes).unwrap_or(0),
                min_queue_size: number(HSA_AGENT_INFO_QUEUE_MIN_SIZE),
                max_queue_size: number(HSA_AGENT_INFO_QUEUE_MAX_SIZE),
                max_queues: number(HSA_AGENT_INFO_QUEUES_MAX),
                ticks_per_second: frequency.ok().filter(|&frequency| frequency != 0),
            }
        };
        Ok(Self { handle, properties, pools })
    }
}

/// # Safety
/// The attribute fits in a `T`.
pub(super) unsafe fn agent_attribute<T: Pod>(
    api: &Api,
    agent: hsa_agent_t,
    which: u32,
) -> Result<T> {
    // SAFETY: the caller vouches for the size of the value.
    attribute(|value| unsafe { call!(api, hsa_agent_get_info(agent, which, value)) })
}

fn isa_names(api: &Api, agent: hsa_agent_t) -> Result<Vec<String>> {
    // SAFETY: the agent is live, and the callback and its data come from `collect`.
    let isas =
        collect(|each, data| unsafe { call!(api, hsa_agent_iterate_isas(agent, each, data)) })?;
    let name = |isa| {
        // SAFETY: the length is a `uint32_t`, and the name gets that many bytes and a terminator.
        let get = |which, value| unsafe { call!(api, hsa_isa_get_info_alt(isa, which, value)) };
        let length: u32 = attribute(|value| get(HSA_ISA_INFO_NAME_LENGTH, value))?;
        let mut name = vec![0u8; length as usize + 1];
        get(HSA_ISA_INFO_NAME, name.as_mut_ptr().cast())?;
        Ok(text(&name))
    };
    isas.into_iter().map(name).collect()
}

/// A place on the PCI bus. As text: `0000:c1:00.0`, where the domain is optional.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PciAddress {
    /// The domain, also called the segment.
    pub domain: u32,
    /// The bus.
    pub bus: u8,
    /// The device on the bus.
    pub device: u8,
    /// The function of the device.
    pub function: u8,
}

impl PciAddress {
    fn new(domain: u32, location: u32) -> Self {
        let [slot, bus, ..] = location.to_le_bytes();
        Self { domain, bus, device: slot >> 3, function: slot & 7 }
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { domain, bus, device, function } = self;
        write!(f, "{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
    }
}

impl FromStr for PciAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let byte = |digits| u8::from_str_radix(digits, 16).ok();
            let (rest, function) = text.rsplit_once('.')?;
            let (rest, device) = rest.rsplit_once(':')?;
            let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
            let domain = u32::from_str_radix(domain, 16).ok()?;
            Some(Self { domain, bus: byte(bus)?, device: byte(device)?, function: byte(function)? })
        };
        parse()
            .ok_or_else(|| error!(InvalidInput, "{text:?} is not a PCI address like 0000:c1:00.0"))
    }
}
