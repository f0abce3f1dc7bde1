//! The argument structures of the driver's ioctls, as far as they are read or written.

#![allow(dead_code, reason = "fields that only hold the place of others")]

use super::{Metadata, Model};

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
    end_of_pipe: [u64; 2],
    /// Where preempted waves are saved. Its header says how to report the queue's exceptions.
    pub(crate) save_area: u64,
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

#[repr(C)]
pub(crate) struct RuntimeEnable {
    debugger_data: u64,
    pub(crate) mode: u32,
    pub(crate) capabilities: u32,
}

#[repr(C)]
pub(crate) struct ExportDmaBuf {
    pub(crate) handle: u64,
    flags: u32,
    pub(crate) descriptor: i32,
}

#[repr(C)]
pub(crate) struct DmaBufInfo {
    pub(crate) size: u64,
    pub(crate) metadata: *mut u8,
    pub(crate) metadata_bytes: u32,
    pub(crate) gpu_id: u32,
    pub(crate) flags: u32,
    pub(crate) descriptor: i32,
}

#[repr(C)]
pub(crate) struct ImportDmaBuf {
    pub(crate) address: u64,
    pub(crate) handle: u64,
    pub(crate) gpu_id: u32,
    pub(crate) descriptor: i32,
}

#[repr(C)]
pub(crate) struct IpcExport {
    pub(crate) handle: u64,
    pub(crate) share: [u32; 4],
    gpu_id: u32,
    /// The thunk's own flags, which the importer's thunk gets back.
    pub(crate) flags: u32,
}

#[repr(C)]
pub(crate) struct IpcImport {
    pub(crate) handle: u64,
    pub(crate) address: u64,
    /// For `mmap`, or 0 if the CPU cannot reach the memory.
    pub(crate) offset: u64,
    pub(crate) share: [u32; 4],
    pub(crate) gpu_id: u32,
    pub(crate) flags: u32,
}

/// The start of libdrm's `amdgpu_gpu_info`.
#[repr(C)]
#[derive(Default)]
pub(crate) struct GpuInfo {
    asic_id: u32,
    revisions: [u32; 2],
    family: u32,
    /// Bit 0 means that the GPU is integrated.
    flags: u64,
    clocks: [u64; 2],
    shader_counts: [u32; 8],
    counter_khz: u32,
}

impl GpuInfo {
    pub(crate) fn new(model: &Model, counter_khz: u64) -> Self {
        let (asic_id, family, flags) = (model.device_id, model.family, model.integrated.into());
        Self { asic_id, family, flags, counter_khz: counter_khz as u32, ..Self::default() }
    }
}

/// libdrm's `amdgpu_bo_info`.
#[repr(C)]
pub(crate) struct BufferInfo {
    size: u64,
    placement: [u64; 3],
    metadata: Metadata,
}

impl BufferInfo {
    pub(crate) fn new(size: u64, metadata: Metadata) -> Self {
        Self { size, placement: [0; 3], metadata }
    }
}
