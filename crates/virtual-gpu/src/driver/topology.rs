//! The files in sysfs that describe the machine.
//!
//! With `n` GPUs, nodes `0..n` are CPUs and nodes `n..2n` are GPUs. GPU `i` hangs off CPU `i` by
//! PCIe, and all GPUs are joined by xGMI.

use std::fmt::Write;
use std::thread;

use amdgpu_isa::Target;

use crate::Config;

pub(crate) const ROOT: &str = "/sys/devices/virtual/kfd/kfd/topology/";
pub(crate) const FIRST_RENDER_MINOR: usize = 128;
pub(crate) const LDS_BYTES: u32 = 64 << 10;
pub(crate) const ALL_COMPUTE_UNITS: u32 = (1 << COMPUTE_UNITS) - 1;

/// Few, because the runtime's save areas, scratch and copy grids all grow with this number.
const COMPUTE_UNITS: u64 = 8;
const FIRST_GPU_ID: u32 = 0x1234;
const FIRST_SIMD_ID: u64 = 0x8000_1000;

const LINK_PCIE: u64 = 2;
const LINK_QPI: u64 = 5;
const LINK_XGMI: u64 = 11;

type Properties = Vec<(&'static str, u64)>;

/// What identifies a product of one target to the runtime.
pub(crate) struct Model {
    pub(crate) device_id: u32,
    pub(crate) family: u32,
    version: u64,
    wave_size: u64,
    simds_per_cu: u64,
    waves_per_simd: u64,
    firmware: u64,
}

impl Model {
    pub(crate) fn of(target: Target) -> Self {
        let gcn = |device_id, family, version, waves_per_simd, firmware| Self {
            device_id,
            family,
            version,
            wave_size: 64,
            simds_per_cu: 4,
            waves_per_simd,
            firmware,
        };
        match target {
            Target::Gfx803 => gcn(0x7300, 130, 8_00_03, 10, 730),
            Target::Gfx906 => gcn(0x66a1, 141, 9_00_06, 10, 467),
            Target::Gfx942 => gcn(0x74a1, 141, 9_04_02, 8, 78),
            Target::Gfx1030 => {
                Self { wave_size: 32, simds_per_cu: 2, ..gcn(0x73bf, 143, 10_03_00, 16, 118) }
            }
            _ => gcn(0x740f, 141, 9_00_10, 8, 78),
        }
    }
}

pub(crate) fn gpu_id(gpu: usize) -> u32 {
    FIRST_GPU_ID + gpu as u32
}

pub(crate) fn gpu_with_id(config: &Config, id: u32) -> Option<usize> {
    (0..config.targets.len()).find(|&gpu| gpu_id(gpu) == id)
}

pub(crate) fn node_count(config: &Config) -> usize {
    2 * config.targets.len()
}

/// The contents of the file at `path` below [`ROOT`].
pub(crate) fn file(config: &Config, path: &str) -> Option<String> {
    let properties = match path.split('/').collect::<Vec<_>>()[..] {
        ["generation_id"] => return Some("1\n".into()),
        ["system_properties"] => vec![("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)],
        ["nodes", node, ref rest @ ..] => {
            let node = Node::new(config, node.parse().ok()?)?;
            match *rest {
                ["gpu_id"] => return Some(format!("{}\n", node.gpu_id)),
                ["properties"] => node.properties,
                ["mem_banks", "0", "properties"] => node.memory,
                ["caches", n, "properties"] => node.caches.get(n.parse::<usize>().ok()?)?.clone(),
                ["io_links", n, "properties"] => node.links.get(n.parse::<usize>().ok()?)?.clone(),
                _ => return None,
            }
        }
        _ => return None,
    };
    let mut text = String::new();
    properties.iter().try_for_each(|(name, value)| writeln!(text, "{name} {value}")).ok()?;
    Some(text)
}

struct Node {
    gpu_id: u32,
    properties: Properties,
    memory: Properties,
    caches: Vec<Properties>,
    links: Vec<Properties>,
}

impl Node {
    fn new(config: &Config, number: usize) -> Option<Self> {
        let mut node = match number.checked_sub(config.targets.len()) {
            None => Self::cpu(config, number),
            Some(gpu) => Self::gpu(config, gpu, Model::of(*config.targets.get(gpu)?)),
        };
        node.properties.extend([
            ("mem_banks_count", 1),
            ("caches_count", node.caches.len() as u64),
            ("io_links_count", node.links.len() as u64),
        ]);
        Some(node)
    }

    fn cpu(config: &Config, cpu: usize) -> Self {
        let count = config.targets.len();
        let cores = thread::available_parallelism().map_or(1, usize::from).div_ceil(count);
        // SAFETY: `sysconf` has no preconditions.
        let bytes =
            unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
        let is_empty = config.empty_node && cpu == 0 && count > 1;
        let others = (0..count).filter(|&other| other != cpu);
        let mut links: Vec<_> = others.map(|other| link(LINK_QPI, cpu, other, 32)).collect();
        // This link promises that the CPU can reach the GPU's memory.
        links.extend(config.large_bar.then(|| link(LINK_PCIE, cpu, count + cpu, 20)));
        Self {
            gpu_id: 0,
            properties: vec![
                ("cpu_cores_count", cores as u64),
                ("simd_count", 0),
                ("cpu_core_id_base", 0),
                ("max_engine_clk_ccompute", 3000),
            ],
            memory: bank(0, if is_empty { 0 } else { bytes as u64 / count as u64 }, 64),
            // With no cache listed, the thunk would walk the host's sysfs.
            caches: vec![cache(0, 1, 32 << 10, 5)],
            links,
        }
    }

    fn gpu(config: &Config, gpu: usize, model: Model) -> Self {
        let (count, index) = (config.targets.len(), gpu as u64);
        let peers = (0..count).filter(|&peer| peer != gpu && !config.no_peers);
        let mut links = vec![link(LINK_PCIE, count + gpu, gpu, 20)];
        links.extend(peers.map(|peer| link(LINK_XGMI, count + gpu, count + peer, 15)));
        // Every MI200 and MI300 has ECC on its SRAM. Boards of the older targets may not.
        let sramecc = u64::from(matches!(config.targets[gpu], Target::Gfx90a | Target::Gfx942));
        let doorbell_type = if config.has_legacy_doorbell(gpu) { 1 } else { 2 };
        Self {
            gpu_id: gpu_id(gpu),
            properties: vec![
                ("cpu_cores_count", 0),
                ("simd_count", COMPUTE_UNITS * model.simds_per_cu),
                ("simd_id_base", FIRST_SIMD_ID),
                ("max_waves_per_simd", model.waves_per_simd),
                ("lds_size_in_kb", u64::from(LDS_BYTES >> 10)),
                ("gds_size_in_kb", 0),
                ("num_gws", 0),
                ("wave_front_size", model.wave_size),
                ("array_count", 1),
                ("simd_arrays_per_engine", 1),
                ("cu_per_simd_array", COMPUTE_UNITS),
                ("simd_per_cu", model.simds_per_cu),
                ("max_slots_scratch_cu", 32),
                ("gfx_target_version", model.version),
                ("vendor_id", 0x1002),
                ("device_id", model.device_id.into()),
                // The PCI bus, in the high byte: 03:00.0, 23:00.0 and so on.
                ("location_id", (0x03 + 0x20 * index) << 8),
                ("domain", 0),
                ("drm_render_minor", FIRST_RENDER_MINOR as u64 + index),
                ("hive_id", u64::from(links.len() > 1)),
                ("num_sdma_engines", 2),
                ("num_sdma_xgmi_engines", 0),
                ("num_sdma_queues_per_engine", 8),
                ("num_cp_queues", 24),
                ("max_engine_clk_fcompute", 1700),
                ("local_mem_size", 0),
                ("fw_version", model.firmware),
                ("capability", doorbell_type << 12 | sramecc << 26),
                ("sdma_fw_version", 8),
                ("unique_id", 0x7669_7274_0000_0000 + index),
                ("num_xcc", 1),
            ],
            memory: bank(if config.large_bar { 1 } else { 2 }, config.vram_bytes(), 4096),
            caches: vec![cache(FIRST_SIMD_ID, 1, 16, 9), cache(FIRST_SIMD_ID, 2, 8 << 10, 9)],
            links,
        }
    }
}

fn bank(heap_type: u64, bytes: u64, width: u64) -> Properties {
    vec![
        ("heap_type", heap_type),
        ("size_in_bytes", bytes),
        ("flags", 0),
        ("width", width),
        ("mem_clk_max", 1600),
    ]
}

fn cache(processor: u64, level: u64, size: u64, kind: u64) -> Properties {
    vec![
        ("processor_id_low", processor),
        ("level", level),
        ("size", size),
        ("cache_line_size", 64),
        ("cache_lines_per_tag", 1),
        ("association", 4),
        ("latency", 1),
        ("type", kind),
        ("sibling_map", 1),
    ]
}

fn link(kind: u64, from: usize, to: usize, weight: u64) -> Properties {
    vec![
        ("type", kind),
        ("node_from", from as u64),
        ("node_to", to as u64),
        ("weight", weight),
        ("max_bandwidth", 32_000),
        ("flags", 1),
    ]
}
