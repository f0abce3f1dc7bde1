//! The few libdrm calls with which the runtime asks for a GPU's name, family and clock.
//!
//! A device handle is the GPU's index plus one. The real functions would crash on it, so the
//! whole group is replaced.

#![allow(non_snake_case, reason = "hooks bear the names of their originals")]

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};

use super::device;
use super::imports::{Hook, hooks};
use crate::chip::clock;
use crate::driver::topology::{self, Model};
use crate::driver::{Errno, abi};
use crate::sync::Mutex;

/// The GPU that each descriptor was last opened for.
static RENDER_NODES: Mutex<BTreeMap<c_int, usize>> = Mutex::new(BTreeMap::new());

pub(super) fn hooks() -> Vec<Hook> {
    hooks![
        drmOpenRender,
        amdgpu_device_initialize,
        amdgpu_device_deinitialize,
        amdgpu_device_get_fd,
        amdgpu_get_marketing_name,
        amdgpu_query_gpu_info,
    ]
}

pub(super) fn open_render_node(minor: usize) -> Result<c_int, Errno> {
    let gpu = minor.checked_sub(topology::FIRST_RENDER_MINOR);
    let gpu = gpu.filter(|&gpu| gpu < device().config.targets.len()).ok_or(libc::ENOENT)?;
    let descriptor = device().memory.open()?;
    RENDER_NODES.lock().insert(descriptor, gpu);
    Ok(descriptor)
}

fn model(handle: usize) -> Option<Model> {
    device().config.targets.get(handle.wrapping_sub(1)).copied().map(Model::of)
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
    let Some(model) = model(handle) else { return -libc::EINVAL };
    *info = abi::GpuInfo::new(model.device_id, model.family, (clock::GPU_HZ / 1000) as u32);
    0
}
