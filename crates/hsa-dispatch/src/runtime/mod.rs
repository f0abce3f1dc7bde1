//! The HSA runtime of this process, its agents and their memory, and what can go wrong with all of them at once.

mod agent;
pub(crate) mod driver;
mod family;
mod gpu;
pub(crate) mod health;
mod hip;
mod pool;
pub(crate) mod query;
mod region;
pub(crate) mod registry;
mod shortage;
mod threads;

use std::path::Path;
use std::sync::OnceLock;
use std::{env, fmt};

use hsa_sys::*;

pub use agent::{Agent, AgentKind, PciAddress, Profile, Properties};
pub use driver::Driver;
pub(crate) use driver::mention_core_dump;
pub(crate) use family::Family;
pub use gpu::Gpu;
pub(crate) use hip::Hip;
pub use pool::{Grain, MemoryProperties, Pool, Segment};
pub use region::Region;
pub(crate) use threads::spawn;

use crate::error::{Error, Result, call, error};
use query::{attribute, collect};

/// The HSA runtime. A process has one, which starts on first use and stays up until the exit.
///
/// It is never shut down, so no handle can outlive it and nothing runs in an exit handler.
#[derive(Clone, Copy)]
pub struct Runtime(&'static State);

struct State {
    library: Library,
    attached: Option<String>,
    ticks_per_second: u64,
    agents: Vec<agent::State>,
    gpus: Vec<gpu::State>,
}

static STATE: OnceLock<State> = OnceLock::new();

impl Runtime {
    /// Describes the runtime that `library` has started, and makes it the process's.
    pub(crate) fn adopt(library: Library, attached: Option<String>) -> Result<Self> {
        let api = library.api();
        // SAFETY: the callback and its data come from `collect`.
        let handles = collect(|each, data| unsafe { call!(api, hsa_iterate_agents(each, data)) })?;
        let agents = handles.into_iter().map(|handle| agent::State::query(api, handle));
        let agents = agents.collect::<Result<Vec<_>>>()?;
        let gpus = gpu::State::for_each_gpu(api, &agents)?;
        // SAFETY: the attribute is a `uint64_t`.
        let frequency: u64 = unsafe { system_attribute(api, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) }?;
        let state = State { library, attached, ticks_per_second: frequency.max(1), agents, gpus };
        Ok(Self(STATE.get_or_init(|| state)))
    }

    pub(crate) fn running() -> Option<Self> {
        STATE.get().map(Self)
    }

    /// The target of the virtual GPU, if this library attached one.
    pub(crate) fn attached_target(self) -> Option<&'static str> {
        self.0.attached.as_deref()
    }

    /// Every agent, CPUs too, in the runtime's order.
    #[doc(alias = "hsa_iterate_agents")]
    pub fn agents(self) -> impl ExactSizeIterator<Item = Agent> {
        self.0.agents.iter().map(move |state| Agent { runtime: self, state })
    }

    /// Every GPU. `ROCR_VISIBLE_DEVICES` filters them; `HIP_VISIBLE_DEVICES` does not.
    pub fn gpus(self) -> impl ExactSizeIterator<Item = Gpu> {
        self.0.gpus.iter().map(move |state| Gpu { runtime: self, state })
    }

    /// The GPU at `index` in [`Runtime::gpus`].
    pub fn gpu(self, index: usize) -> Result<Gpu> {
        self.gpus().nth(index).ok_or_else(|| self.no_such_gpu(&index))
    }

    /// The GPU with this index (`1`), UUID (`GPU-8f2e…`) or PCI address (`0000:c1:00.0`, `c1:00.0`).
    pub fn find_gpu(self, name: &str) -> Result<Gpu> {
        if let Ok(index) = name.parse() {
            return self.gpu(index);
        }
        let address = name.parse::<PciAddress>().ok();
        let is_named = |gpu: &Gpu| {
            let Properties { uuid, pci_address, .. } = gpu.properties();
            uuid.as_ref().is_some_and(|uuid| uuid.eq_ignore_ascii_case(name))
                || address.is_some() && *pci_address == address
        };
        self.gpus().find(is_named).ok_or_else(|| self.no_such_gpu(&name))
    }

    pub(crate) fn no_such_gpu(self, wanted: &dyn fmt::Display) -> Error {
        let gpus: Vec<String> = self.gpus().map(Gpu::describe).collect();
        if gpus.is_empty() {
            return driver::no_agents(self.path());
        }
        error!(NoGpu, "there is no GPU {wanted}")
            .with_fix(format_args!("choose from {}", gpus.join(", ")))
    }

    /// Whether the GPUs are virtual. Their timings are then costs of the host alone.
    pub fn is_virtual(self) -> bool {
        // A launcher may have attached the device before this library was loaded.
        let says_so = |gpu: Gpu| gpu.properties().product.to_lowercase().contains("virtual");
        self.0.attached.is_some() || self.gpus().any(says_so)
    }

    /// Whether a store rings a doorbell. Under WSL and on AMD's simulator it takes a call into the
    /// driver, although the queue looks the same.
    pub(crate) fn has_mapped_doorbells(self) -> bool {
        let is_simulated = env::var_os("HSA_ENABLE_DTIF").is_some_and(|value| value == "1");
        !is_simulated && (self.is_virtual() || Path::new("/").join(driver::NODE).exists())
    }

    /// The file that was really loaded.
    pub fn path(self) -> &'static Path {
        self.0.library.path()
    }

    /// The version of the HSA specification that the runtime reports, as major and minor.
    pub fn hsa_version(self) -> Result<(u16, u16)> {
        health::check_fork()?;
        // SAFETY: both attributes are `uint16_t`.
        unsafe {
            let part = |part| system_attribute(self.api(), part);
            Ok((part(HSA_SYSTEM_INFO_VERSION_MAJOR)?, part(HSA_SYSTEM_INFO_VERSION_MINOR)?))
        }
    }

    /// The system clock in nanoseconds, which every [`Timing`](crate::Timing) is converted to.
    pub fn now_ns(self) -> Result<u64> {
        health::check_fork()?;
        // SAFETY: the attribute is a `uint64_t`.
        let ticks = unsafe { system_attribute(self.api(), HSA_SYSTEM_INFO_TIMESTAMP) }?;
        Ok(self.ticks_to_ns(ticks))
    }

    /// The runtime's functions, for whatever this library does not wrap.
    pub fn api(self) -> &'static Api {
        self.0.library.api()
    }

    pub(crate) fn ticks_to_ns(self, ticks: u64) -> u64 {
        (u128::from(ticks) * 1_000_000_000 / u128::from(self.0.ticks_per_second)) as u64
    }

    pub(crate) fn to_ticks(self, time: std::time::Duration) -> u64 {
        (time.as_secs_f64() * self.0.ticks_per_second as f64) as u64
    }
}

/// # Safety
/// `T` is the attribute's type.
unsafe fn system_attribute<T: bytemuck::Pod>(api: &Api, which: hsa_system_info_t) -> Result<T> {
    // SAFETY: the caller vouches for the size of the value.
    attribute(|value| unsafe { call!(api, hsa_system_get_info(which, value)) })
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Runtime({})", self.path().display())
    }
}
