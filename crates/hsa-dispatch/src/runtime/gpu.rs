//! A GPU with the memory that suits it. Each later layer of the library adds its own methods to it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ptr::{self, NonNull};

use hsa_sys::*;

use super::agent::{self, agent_attribute};
use super::family::Family;
use super::shortage::Shortage;
use super::{Agent, AgentKind, Grain, Pool, Properties, Runtime};
use crate::error::{Result, error};

/// A GPU: the place to allocate buffers, load modules, and create streams and queues.
#[derive(Clone, Copy)]
pub struct Gpu {
    pub(super) runtime: Runtime,
    pub(super) state: &'static State,
}

pub(super) struct State {
    index: usize,
    /// Positions in the runtime's list of agents.
    agent: usize,
    nearest_cpu: usize,
    pub(super) shortage: Shortage,
}

impl State {
    pub(super) fn for_each_gpu(api: &Api, agents: &[agent::State]) -> Result<Vec<Self>> {
        let of_kind =
            |kind| (0..agents.len()).filter(move |&at| agents[at].properties.kind == kind);
        let describe = |(index, agent): (usize, usize)| {
            // A NUMA node can have cores and no memory. It still lists pools, of size 0.
            let distances = of_kind(AgentKind::Cpu).filter_map(|cpu| {
                let pool = agents[cpu].pools.iter().find(|pool| pool.is_kernarg())?;
                Some((pool.is_empty(), pool.numa_distance(api, agents[agent].handle), cpu))
            });
            let (.., nearest_cpu) = distances
                .min()
                .ok_or_else(|| error!(Runtime, "the runtime offers no host memory for kernargs"))?;
            Ok(Self { index, agent, nearest_cpu, shortage: Shortage::default() })
        };
        of_kind(AgentKind::Gpu).enumerate().map(describe).collect()
    }
}

impl Gpu {
    /// Its position in [`Runtime::gpus`].
    pub fn index(self) -> usize {
        self.state.index
    }

    /// Its name, limits and instruction sets.
    pub fn properties(self) -> &'static Properties {
        self.agent().properties()
    }

    /// The runtime that it belongs to.
    pub fn runtime(self) -> Runtime {
        self.runtime
    }

    /// The GPU at the raw level.
    pub fn agent(self) -> Agent {
        self.agent_at(self.state.agent)
    }

    /// The GPU that an agent is, if it is one.
    pub fn from_agent(agent: Agent) -> Option<Self> {
        agent.runtime().gpus().find(|gpu| gpu.agent() == agent)
    }

    /// The CPU of the closest NUMA node with memory, which holds its kernargs and host buffers.
    pub fn nearest_cpu(self) -> Agent {
        self.agent_at(self.state.nearest_cpu)
    }

    /// The GPU's own coarse-grained memory. An integrated GPU without any uses the host's.
    pub fn device_pool(self) -> Result<Pool> {
        let is_coarse = |pool: &Pool| pool.properties().grain == Some(Grain::Coarse);
        let mut pools = self.agent().pools().filter(|pool| pool.properties().allocatable);
        pools.find(is_coarse).map_or_else(|| self.host_pool(), Ok)
    }

    /// Fine-grained host memory on the closest NUMA node.
    pub fn host_pool(self) -> Result<Pool> {
        let is_fine = |pool: &Pool| {
            pool.properties().grain == Some(Grain::Fine) && !pool.properties().kernarg
        };
        self.nearest_cpu().pools().find(is_fine).map_or_else(|| self.kernarg_pool(), Ok)
    }

    /// Host memory for kernel arguments on the closest NUMA node.
    pub fn kernarg_pool(self) -> Result<Pool> {
        let pool = self.nearest_cpu().pools().find(|pool| pool.properties().kernarg);
        pool.ok_or_else(|| error!(Runtime, "the runtime offers no host memory for kernargs"))
    }

    /// The register that pushes the host's writes through to device memory, where there is one.
    pub(crate) fn host_flush_register(self) -> Option<NonNull<u32>> {
        // Over xGMI the host's writes do not take that path.
        let is_on_xgmi = self.kernarg_pool().ok()?.is_on_xgmi_for(self.agent());
        if is_on_xgmi || !self.family().has_sound_flush_register() {
            return None;
        }
        // SAFETY: the attribute is two pointers, of which the first is the memory flush register.
        let registers: [usize; 2] = unsafe {
            agent_attribute(self.api(), self.agent().as_raw(), HSA_AMD_AGENT_INFO_HDP_FLUSH).ok()?
        };
        NonNull::new(ptr::with_exposed_provenance_mut(registers[0]))
    }

    pub(crate) fn family(self) -> Family {
        Family::of(&self.properties().name)
    }

    pub(crate) fn api(self) -> &'static Api {
        self.runtime.api()
    }

    /// Every name that the GPU can be chosen by.
    pub(super) fn describe(self) -> String {
        let Properties { name, uuid, pci_address, .. } = self.properties();
        let names =
            [Some(name.clone()), uuid.clone(), pci_address.map(|address| address.to_string())];
        format!("{} ({})", self.index(), names.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    fn agent_at(self, position: usize) -> Agent {
        Agent { runtime: self.runtime, state: &self.runtime.0.agents[position] }
    }
}

impl PartialEq for Gpu {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.state, other.state)
    }
}

impl Eq for Gpu {}

impl Hash for Gpu {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.index().hash(hasher);
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.runtime.is_virtual() { "virtual " } else { "" };
        write!(f, "GPU {} ({label}{})", self.index(), self.properties().name)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
