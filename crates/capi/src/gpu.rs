//! The runtime and its GPUs.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::OnceLock;

use hsa_dispatch::{Gpu, Result, Runtime, RuntimeOptions};
use hsa_dispatch_ops::Operators;

use crate::boundary::{Versioned, c_string, path, required, text};
use crate::handle::{Permanent, shared};
use crate::{guard, hsad_gpu, hsad_status};

/// What is handed out for good: the runtime's path, and a handle for each GPU.
struct Process {
    runtime: Runtime,
    path: CString,
    gpus: Vec<Permanent<GpuState>>,
}

static PROCESS: OnceLock<Process> = OnceLock::new();

/// What a `hsad_gpu` holds.
#[derive(Debug)]
pub struct GpuState {
    pub(crate) gpu: Gpu,
    /// Its target, product, UUID and PCI address.
    names: [CString; 4],
    operators: OnceLock<Operators>,
}

/// The facts about a GPU. The library owns the strings, which last as long as the process.
#[derive(Debug)]
#[repr(C)]
pub struct hsad_gpu_info {
    /// Set it to the struct's sizeof. It comes back as the bytes that were filled in.
    pub struct_size: usize,
    /// Its processor, such as "gfx90a".
    pub target: *const c_char,
    /// The name that it is sold under.
    pub product: *const c_char,
    /// Its UUID, or "".
    pub uuid: *const c_char,
    /// Its PCI address, or "".
    pub pci_address: *const c_char,
    /// The size of its own memory.
    pub memory_bytes: usize,
    /// The most LDS that a group can have.
    pub lds_bytes: usize,
    /// The most work-items in a group.
    pub max_group_size: usize,
    /// Its compute units.
    pub compute_units: u32,
    /// Work-items in a wavefront.
    pub wavefront_size: u32,
    /// Its highest clock rate.
    pub max_clock_mhz: u32,
    /// 1 for a virtual GPU, whose timings are costs of the host alone, and 0 for hardware.
    pub is_virtual: u32,
}

// SAFETY: it begins with its size, and holds only integers and pointers, with no gaps.
unsafe impl Versioned for hsad_gpu_info {
    const FIRST_SIZE: usize = 80;
}

impl Process {
    fn get() -> Result<&'static Self> {
        PROCESS.get().map_or_else(|| Runtime::open().map(Self::of), Ok)
    }

    fn of(runtime: Runtime) -> &'static Self {
        PROCESS.get_or_init(|| Self {
            runtime,
            path: c_string(runtime.path().as_os_str().as_bytes()),
            gpus: runtime.gpus().map(GpuState::new).map(Permanent::new).collect(),
        })
    }
}

impl GpuState {
    fn new(gpu: Gpu) -> Self {
        let facts = gpu.properties();
        let (uuid, address) = (facts.uuid.clone(), facts.pci_address.map(|at| at.to_string()));
        let names = [Some(facts.name.clone()), Some(facts.product.clone()), uuid, address];
        let names = names.map(|name| c_string(name.unwrap_or_default()));
        Self { gpu, names, operators: OnceLock::new() }
    }
}

/// The operators of `gpu`, which the first call loads.
pub(crate) fn operators_on(gpu: Gpu) -> Result<&'static Operators> {
    let slot = &Process::get()?.gpus[gpu.index()].value().operators;
    match slot.get() {
        Some(operators) => Ok(operators),
        None => Operators::load(gpu).map(|operators| slot.get_or_init(|| operators)),
    }
}

/// The library's version, such as "0.1.0". Any thread; the text is static.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Starts the HSA runtime, which then stays up. Without this call, the first use starts it.
///
/// `device` is "hardware", "auto", "virtual" or "virtual:TARGET"; NULL takes HSA_DISPATCH_DEVICE, or
/// else hardware. `runtime_path` names a libhsa-runtime64; NULL takes HSA_DISPATCH_RUNTIME, or else
/// the first that is found. Any thread; a later call fails only if it asks for something else.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_init(
    device: *const c_char,
    runtime_path: *const c_char,
) -> hsad_status {
    guard(|| {
        let mut options = RuntimeOptions::new();
        if !device.is_null() {
            // SAFETY: the caller passes a string.
            options = options.device(unsafe { text(device, "device") }?.parse()?);
        }
        if !runtime_path.is_null() {
            // SAFETY: the caller passes a string.
            options = options.library(unsafe { path(runtime_path, "runtime_path") }?);
        }
        // Kept at once: a later `Runtime::open` would ask for the environment's choices instead.
        options.open().map(Process::of).map(drop)
    })
}

/// The libhsa-runtime64 that was loaded. Any thread; the text lasts as long as the process.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_runtime_path(path: Option<&mut *const c_char>) -> hsad_status {
    guard(|| {
        let path = required(path, "path")?;
        Process::get().map(|process| *path = process.path.as_ptr())
    })
}

/// The number of GPUs. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_gpu_count(count: Option<&mut usize>) -> hsad_status {
    guard(|| {
        let count = required(count, "count")?;
        Process::get().map(|process| *count = process.gpus.len())
    })
}

/// The GPU at `index`, from 0. Any thread; the handle is never destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_gpu_get(index: usize, gpu: Option<&mut *const hsad_gpu>) -> hsad_status {
    guard(|| choose(gpu, |runtime| runtime.gpu(index)))
}

/// The GPU with this index, UUID or PCI address. Any thread; the handle is never destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_gpu_find(
    name: *const c_char,
    gpu: Option<&mut *const hsad_gpu>,
) -> hsad_status {
    // SAFETY: the caller passes a string.
    guard(|| choose(gpu, |runtime| runtime.find_gpu(unsafe { text(name, "name") }?)))
}

fn choose(
    out: Option<&mut *const hsad_gpu>,
    find: impl FnOnce(Runtime) -> Result<Gpu>,
) -> Result<()> {
    let out = required(out, "gpu")?;
    *out = ptr::null();
    let process = Process::get()?;
    *out = process.gpus[find(process.runtime)?.index()].handle();
    Ok(())
}

/// Fills in `info`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_gpu_get_info(
    gpu: Option<&hsad_gpu>,
    info: *mut hsad_gpu_info,
) -> hsad_status {
    guard(|| {
        let GpuState { gpu, names, .. } = shared(gpu)?;
        let [target, product, uuid, pci_address] = names.each_ref().map(|name| name.as_ptr());
        let facts = gpu.properties();
        let filled = hsad_gpu_info {
            struct_size: 0,
            target,
            product,
            uuid,
            pci_address,
            memory_bytes: gpu.device_pool()?.properties().bytes,
            lds_bytes: facts.lds_bytes as usize,
            max_group_size: facts.max_group_size as usize,
            compute_units: facts.compute_units,
            wavefront_size: facts.wavefront_size,
            max_clock_mhz: facts.max_clock_mhz,
            is_virtual: gpu.runtime().is_virtual().into(),
        };
        // SAFETY: the caller passes a struct of the size that it states.
        unsafe { filled.write(info, "info") }
    })
}

/// Waits for the work that the GPU's streams have queued so far. Any thread, even while others
/// use those streams.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_gpu_synchronize(gpu: Option<&hsad_gpu>) -> hsad_status {
    guard(|| shared(gpu)?.gpu.synchronize())
}
