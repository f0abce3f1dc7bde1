//! The argument structures of the driver's ioctls, as far as they are read or written.

#![allow(dead_code, reason = "fields that only hold the place of others")]

#[repr(C)]
pub(crate) struct Version {
    pub(crate) major: u32,
    pub(crate) minor: u32,
}

#[repr(C)]
pub(crate) struct CreateQueue {
    pub(crate) ring: u64,
    pub(crate) write_pointer: u64,
    pub(crate) read_pointer: u64,
    pub(crate) doorbell_offset: u64,
    pub(crate) ring_bytes: u32,
    pub(crate) gpu_id: u32,
    pub(crate) kind: u32,
    pub(crate) percentage: u32,
    pub(crate) priority: u32,
    pub(crate) queue_id: u32,
}

#[repr(C)]
pub(crate) struct UpdateQueue {
    pub(crate) ring: u64,
    pub(crate) queue_id: u32,
    pub(crate) ring_bytes: u32,
    pub(crate) percentage: u32,
    pub(crate) priority: u32,
}

#[repr(C)]
pub(crate) struct CuMask {
    pub(crate) queue_id: u32,
    pub(crate) bits: u32,
    pub(crate) words: *const u32,
}

#[repr(C)]
pub(crate) struct Clocks {
    pub(crate) gpu: u64,
    pub(crate) cpu: u64,
    pub(crate) system: u64,
    pub(crate) system_hz: u64,
}

#[repr(C)]
#[derive(Default)]
pub(crate) struct CreateEvent {
    pub(crate) page_offset: u64,
    pub(crate) trigger_data: u32,
    pub(crate) kind: u32,
    pub(crate) auto_reset: u32,
    pub(crate) node: u32,
    pub(crate) id: u32,
    pub(crate) slot: u32,
}

#[repr(C)]
pub(crate) struct WaitEvents {
    pub(crate) entries: *mut WaitEntry,
    pub(crate) count: u32,
    pub(crate) wait_for_all: u32,
    pub(crate) timeout_ms: u32,
    pub(crate) result: u32,
}

#[repr(C)]
#[derive(Default)]
pub(crate) struct WaitEntry {
    /// A signal event's age in the first word, or a memory event's fault in all four.
    pub(crate) data: [u64; 4],
    pub(crate) extension: u64,
    pub(crate) id: u32,
    pub(crate) padding: u32,
}

#[repr(C)]
pub(crate) struct TileConfig {
    pub(crate) modes: *mut u32,
    pub(crate) macro_modes: *mut u32,
    pub(crate) mode_count: u32,
    pub(crate) macro_mode_count: u32,
    pub(crate) gpu_id: u32,
    pub(crate) address_config: u32,
    pub(crate) banks: u32,
    pub(crate) ranks: u32,
}

#[repr(C)]
pub(crate) struct ProcessApertures {
    pub(crate) entries: *mut Apertures,
    pub(crate) count: u32,
}

/// First and last addresses.
#[repr(C)]
pub(crate) struct Apertures {
    pub(crate) lds: [u64; 2],
    pub(crate) scratch: [u64; 2],
    pub(crate) gpuvm: [u64; 2],
    pub(crate) gpu_id: u32,
}

#[repr(C)]
pub(crate) struct Allocate {
    pub(crate) address: u64,
    pub(crate) size: u64,
    pub(crate) handle: u64,
    /// For user memory an input, its CPU address. Otherwise an output, for `mmap`.
    pub(crate) offset: u64,
    pub(crate) gpu_id: u32,
    pub(crate) flags: u32,
}

#[repr(C)]
pub(crate) struct Map {
    pub(crate) handle: u64,
    pub(crate) gpu_ids: *const u32,
    pub(crate) count: u32,
    pub(crate) done: u32,
}

#[repr(C)]
pub(crate) struct AvailableMemory {
    pub(crate) bytes: u64,
    pub(crate) gpu_id: u32,
}

/// The start of libdrm's `amdgpu_gpu_info`.
#[repr(C)]
#[derive(Default)]
pub(crate) struct GpuInfo {
    asic_id: u32,
    revisions: [u32; 2],
    family: u32,
    flags_and_clocks: [u64; 3],
    shader_counts: [u32; 8],
    counter_khz: u32,
}

impl GpuInfo {
    pub(crate) fn new(asic_id: u32, family: u32, counter_khz: u32) -> Self {
        Self { asic_id, family, counter_khz, ..Self::default() }
    }
}
