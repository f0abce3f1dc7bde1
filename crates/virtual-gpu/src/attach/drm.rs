//! The libdrm calls with which the runtime asks for a GPU's name, family and clock, and maps the
//! memory of the virtual-memory API.
//!
//! A device handle is the GPU's index plus one, and a buffer's is the driver's handle. The real
//! functions would crash on either, so the whole group is replaced.

#![allow(non_snake_case, reason = "hooks bear the names of their originals")]

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_ulong};

use super::imports::{Hook, hooks};
use super::{device, files};
use crate::chip::clock;
use crate::driver::{Errno, Memory, Metadata, abi, topology};
use crate::sync::Mutex;

const HANDLE_KMS: u32 = 1;
const HANDLE_DMA_BUF: u32 = 2;
const OPERATION_MAP: u32 = 1;
const OPERATION_UNMAP: u32 = 2;
const COMMAND_MMAP_OFFSET: c_ulong = 1;

/// The GPU that each descriptor was last opened for.
static RENDER_NODES: Mutex<BTreeMap<c_int, usize>> = Mutex::new(BTreeMap::new());

pub(super) fn hooks() -> Vec<Hook> {
    hooks![
        drmOpenRender,
        drmCommandWriteRead,
        amdgpu_device_initialize,
        amdgpu_device_deinitialize,
        amdgpu_device_get_fd,
        amdgpu_get_marketing_name,
        amdgpu_query_gpu_info,
        amdgpu_bo_import,
        amdgpu_bo_export,
        amdgpu_bo_free,
        amdgpu_bo_va_op,
        amdgpu_bo_cpu_map,
        amdgpu_bo_query_info,
        amdgpu_bo_set_metadata,
    ]
}

pub(super) fn open_render_node(minor: usize) -> Result<c_int, Errno> {
    let gpu = minor.checked_sub(topology::FIRST_RENDER_MINOR);
    let gpu = gpu.filter(|&gpu| gpu < device().config.targets.len()).ok_or(libc::ENOENT)?;
    let descriptor = device().memory.open()?;
    RENDER_NODES.lock().insert(descriptor, gpu);
    Ok(descriptor)
}

fn gpu(handle: usize) -> Result<usize, Errno> {
    handle.checked_sub(1).filter(|&gpu| gpu < device().config.targets.len()).ok_or(libc::EINVAL)
}

/// Runs `work` as libdrm would: not in a forked child, and with a negative `errno` for a failure.
fn on_memory(work: impl FnOnce(&Memory) -> Result<(), Errno>) -> c_int {
    let result = if files::is_inherited() { Err(libc::EBADF) } else { work(&device().memory) };
    result.map_or_else(|errno| -errno, |()| 0)
}

extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    open_render_node(minor as usize).unwrap_or_else(|errno| -errno)
}

extern "C" fn amdgpu_device_initialize(
    descriptor: c_int,
    major: &mut u32,
    minor: &mut u32,
    handle: &mut usize,
) -> c_int {
    let Some(&gpu) = RENDER_NODES.lock().get(&descriptor) else { return -libc::EBADF };
    (*major, *minor, *handle) = (3, 49, gpu + 1);
    0
}

extern "C" fn amdgpu_device_deinitialize(_handle: usize) -> c_int {
    0
}

/// The descriptor belongs to libdrm, so callers do not close it.
pub(super) extern "C" fn amdgpu_device_get_fd(handle: usize) -> c_int {
    static OWNED: Mutex<BTreeMap<usize, c_int>> = Mutex::new(BTreeMap::new());
    let open = || drmOpenRender((topology::FIRST_RENDER_MINOR + handle - 1) as c_int);
    *OWNED.lock().entry(handle).or_insert_with(open)
}

extern "C" fn amdgpu_get_marketing_name(_handle: usize) -> *const c_char {
    c"Virtual GPU".as_ptr()
}

extern "C" fn amdgpu_query_gpu_info(handle: usize, info: &mut abi::GpuInfo) -> c_int {
    let Ok(gpu) = gpu(handle) else { return -libc::EINVAL };
    *info = abi::GpuInfo::new(device().config.model(gpu), clock::GPU_HZ / 1000);
    0
}

/// `result` receives the buffer and its size.
extern "C" fn amdgpu_bo_import(
    handle: usize,
    kind: u32,
    from: c_int,
    result: &mut [u64; 2],
) -> c_int {
    on_memory(|memory| {
        if kind != HANDLE_DMA_BUF {
            return Err(libc::EPERM);
        }
        let buffer = memory.import_dma_buf(from, gpu(handle)?, 0)?;
        *result = [buffer, memory.size_and_host(buffer)?.0];
        Ok(())
    })
}

extern "C" fn amdgpu_bo_export(buffer: u64, kind: u32, result: &mut u32) -> c_int {
    on_memory(|memory| {
        *result = match kind {
            HANDLE_KMS => buffer.try_into().map_err(|_| libc::EINVAL)?,
            HANDLE_DMA_BUF => memory.export_dma_buf(buffer)? as u32,
            _ => return Err(libc::EINVAL),
        };
        Ok(())
    })
}

extern "C" fn amdgpu_bo_free(buffer: u64) -> c_int {
    on_memory(|memory| memory.free(buffer).map(|freed| device().forget(freed)))
}

extern "C" fn amdgpu_bo_va_op(
    buffer: u64,
    offset: u64,
    size: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    on_memory(|memory| match operation {
        OPERATION_MAP => memory.map_at(buffer, offset..offset.saturating_add(size), address),
        OPERATION_UNMAP => memory.unmap_at(buffer, address).map(|freed| device().forget(freed)),
        _ => Err(libc::EINVAL),
    })
}

extern "C" fn amdgpu_bo_cpu_map(buffer: u64, address: &mut usize) -> c_int {
    on_memory(|memory| memory.size_and_host(buffer).map(|(_, host)| *address = host))
}

extern "C" fn amdgpu_bo_query_info(buffer: u64, info: &mut abi::BufferInfo) -> c_int {
    on_memory(|memory| {
        *info = abi::BufferInfo::new(memory.size_and_host(buffer)?.0, memory.metadata(buffer)?);
        Ok(())
    })
}

extern "C" fn amdgpu_bo_set_metadata(buffer: u64, metadata: &Metadata) -> c_int {
    on_memory(|memory| memory.set_metadata(buffer, metadata))
}

/// The runtime's one command has a buffer in the low half of its word, and gets an offset back.
unsafe extern "C" fn drmCommandWriteRead(_: c_int, command: c_ulong, word: *mut u64) -> c_int {
    on_memory(|memory| {
        if command != COMMAND_MMAP_OFFSET {
            return Err(libc::EINVAL);
        }
        // SAFETY: that command's argument is one word.
        unsafe { *word = memory.mmap_offset(*word & u64::from(u32::MAX))? };
        Ok(())
    })
}
