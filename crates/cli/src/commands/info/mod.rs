//! `info`: the runtime that was loaded, and its agents.

mod text;

use std::process::ExitCode;

use anyhow::Result;
use hsa_dispatch::raw::{Agent, MemoryProperties};
use hsa_dispatch::{Gpu, Runtime};
use serde::Serialize;

use crate::console::Stdout;
use crate::device::DeviceOptions;
use crate::output::write_json;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Serialize)]
struct Info {
    format: u32,
    #[serde(rename = "virtual")]
    is_virtual: bool,
    runtime: RuntimeInfo,
    agents: Vec<AgentInfo>,
}

#[derive(Debug, Serialize)]
struct RuntimeInfo {
    path: String,
    /// The library's own version, from its file name. Nothing in its API tells the ROCm release.
    version: Option<String>,
    hsa_version: String,
}

#[derive(Debug, Serialize)]
struct AgentInfo {
    kind: String,
    /// The number that `--gpu` takes.
    gpu: Option<usize>,
    name: &'static str,
    product: &'static str,
    node: u32,
    uuid: Option<&'static str>,
    pci_address: Option<String>,
    profile: String,
    isas: &'static [String],
    compute_units: u32,
    dies: u32,
    max_clock_mhz: u32,
    limits: Option<Limits>,
    regions: Vec<Memory>,
    pools: Vec<Memory>,
}

#[derive(Debug, Serialize)]
struct Limits {
    wavefront_size: u32,
    max_waves_per_compute_unit: u32,
    max_group_size: u32,
    lds_bytes: u32,
    min_queue_size: u32,
    max_queue_size: u32,
    max_queues: u32,
    ticks_per_second: Option<u64>,
}

#[derive(Debug, Serialize)]
struct Memory {
    segment: String,
    grain: Option<String>,
    kernarg: bool,
    bytes: usize,
    allocatable: bool,
}

pub(super) fn run(args: &Args, options: &DeviceOptions) -> Result<ExitCode> {
    let runtime = options.open()?;
    let chosen = options.gpu.as_deref().map(|name| runtime.find_gpu(name)).transpose()?;
    let agents = runtime.agents().filter(|&agent| chosen.is_none_or(|gpu| gpu.agent() == agent));
    let info = Info {
        format: 1,
        is_virtual: runtime.is_virtual(),
        runtime: RuntimeInfo::of(runtime)?,
        agents: agents.map(AgentInfo::of).collect::<Result<_>>()?,
    };
    if args.json {
        write_json(Stdout, &info)?;
    } else {
        text::write(&mut Stdout, &info)?;
    }
    // The listing helps to find out why there is no GPU, so the error comes after it.
    runtime.gpu(0)?;
    Ok(ExitCode::SUCCESS)
}

impl RuntimeInfo {
    fn of(runtime: Runtime) -> Result<Self> {
        let path = runtime.path().display().to_string();
        let version = path.rsplit_once(".so.").map(|(_, version)| version.to_owned());
        let (major, minor) = runtime.hsa_version()?;
        Ok(Self { path, version, hsa_version: format!("{major}.{minor}") })
    }
}

impl AgentInfo {
    fn of(agent: Agent) -> Result<Self> {
        let facts = agent.properties();
        let gpu = Gpu::from_agent(agent).map(Gpu::index);
        let limits = Limits {
            wavefront_size: facts.wavefront_size,
            max_waves_per_compute_unit: facts.max_waves_per_compute_unit,
            max_group_size: facts.max_group_size,
            lds_bytes: facts.lds_bytes,
            min_queue_size: facts.min_queue_size,
            max_queue_size: facts.max_queue_size,
            max_queues: facts.max_queues,
            ticks_per_second: facts.ticks_per_second,
        };
        Ok(Self {
            kind: word(facts.kind),
            gpu,
            name: &facts.name,
            product: &facts.product,
            node: facts.node,
            uuid: facts.uuid.as_deref(),
            pci_address: facts.pci_address.map(|address| address.to_string()),
            profile: word(facts.profile),
            isas: &facts.isas,
            compute_units: facts.compute_units,
            dies: facts.dies,
            max_clock_mhz: facts.max_clock_mhz,
            limits: gpu.map(|_| limits),
            regions: agent
                .regions()?
                .iter()
                .map(|region| Memory::of(region.properties()))
                .collect(),
            pools: agent.pools().map(|pool| Memory::of(pool.properties())).collect(),
        })
    }
}

impl Memory {
    fn of(facts: &MemoryProperties) -> Self {
        let &MemoryProperties { segment, grain, kernarg, bytes, allocatable, .. } = facts;
        Self { segment: word(segment), grain: grain.map(word), kernarg, bytes, allocatable }
    }
}

/// The name of a variant in snake case, which also serves variants that the library gains later.
fn word(variant: impl std::fmt::Debug) -> String {
    let mut word = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(letter.to_ascii_lowercase());
    }
    word
}
