//! The files in sysfs that describe the machine.
//!
//! With `n` GPUs, nodes `0..n` are CPUs and nodes `n..2n` are GPUs. GPU `i` hangs off CPU `i` by
//! PCIe, and all but the integrated ones are joined by xGMI.

use std::fmt::Write;
use std::thread;

use super::Model;
use crate::Config;
use crate::chip::{Units, clock};

pub(crate) const ROOT: &str = "/sys/devices/virtual/kfd/kfd/topology/";
pub(crate) const FIRST_RENDER_MINOR: usize = 128;

const FIRST_GPU_ID: u32 = 0x1234;
const FIRST_SIMD_ID: u64 = 0x8000_1000;

const LINK_PCIE: u64 = 2;
const LINK_QPI: u64 = 5;
const LINK_XGMI: u64 = 11;

const CAPABILITY_SRAM_ECC: u64 = 1 << 26;
/// With it the runtime takes queue errors from the driver. Without it ROCr 7 cannot start twice.
const CAPABILITY_EXCEPTIONS: u64 = 1 << 29;

type Properties = Vec<(&'static str, u64)>;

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
        links.extend(config.has_large_bar(cpu).then(|| link(LINK_PCIE, cpu, count + cpu, 20)));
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

    fn gpu(config: &Config, gpu: usize, model: &Model) -> Self {
        let (count, index) = (config.targets.len(), gpu as u64);
        let is_linked = |gpu: usize| !config.no_peers && !config.model(gpu).integrated;
        let peers = (0..count).filter(|&peer| peer != gpu && is_linked(gpu) && is_linked(peer));
        let mut links = vec![link(LINK_PCIE, count + gpu, gpu, 20)];
        links.extend(peers.map(|peer| link(LINK_XGMI, count + gpu, count + peer, 15)));
        let (target, dies) = (config.targets[gpu], config.dies_of(gpu));
        let units = u64::from(Units::all(dies).count());
        let sram_ecc = if target.has_sram_ecc() { CAPABILITY_SRAM_ECC } else { 0 };
        let heap_type = if config.has_large_bar(gpu) { 1 } else { 2 };
        let doorbell_type = if config.has_legacy_doorbell(gpu) { 1 } else { 2 };
        Self {
            gpu_id: gpu_id(gpu),
            properties: vec![
                ("cpu_cores_count", 0),
                ("simd_count", units * model.simds_per_cu),
                ("simd_id_base", FIRST_SIMD_ID),
                ("max_waves_per_simd", model.waves_per_simd),
                ("lds_size_in_kb", u64::from(target.lds_size() >> 10)),
                ("gds_size_in_kb", 0),
                ("num_gws", 0),
                ("wave_front_size", model.wave_size),
                // Each die has one shader engine, of one array.
                ("array_count", dies.into()),
                ("simd_arrays_per_engine", 1),
                ("cu_per_simd_array", units / u64::from(dies)),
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
                ("max_engine_clk_fcompute", clock::SHADER_MHZ),
                ("local_mem_size", 0),
                ("fw_version", model.firmware),
                ("capability", doorbell_type << 12 | sram_ecc | CAPABILITY_EXCEPTIONS),
                ("sdma_fw_version", 8),
                ("unique_id", 0x7669_7274_0000_0000 + index),
                ("num_xcc", dies.into()),
            ],
            memory: bank(heap_type, config.vram_bytes(), if model.integrated { 256 } else { 4096 }),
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
