//! Modules, with their kernels and variables.

use std::ffi::{CString, c_char, c_void};

use hsa_dispatch::{Error, ErrorKind, Kernel, Module, OccupancyLimit, Result, Variable};

use crate::boundary::{self, Versioned, array, array_mut, c_string, invalid, required, text};
use crate::handle::{create, destroy, shared};
use crate::{guard, hsad_gpu, hsad_grid, hsad_kernel, hsad_module, hsad_status, read_grid};

/// What a `hsad_module` holds.
#[derive(Debug)]
pub struct ModuleState {
    pub(crate) module: Module,
    kernel_names: Vec<CString>,
}

/// What a `hsad_kernel` holds.
#[derive(Debug)]
pub struct KernelState {
    pub(crate) kernel: Kernel,
    name: CString,
}

/// What a launcher needs to know of a kernel.
#[derive(Debug)]
#[repr(C)]
pub struct hsad_kernel_info {
    /// Set it to the struct's sizeof. It comes back as the bytes that were filled in.
    pub struct_size: usize,
    /// Its linker name. The kernel owns the text.
    pub name: *const c_char,
    /// The arguments that a caller passes, or 0 without metadata.
    pub arg_count: usize,
    /// The size of its kernarg segment, with the hidden arguments.
    pub kernarg_bytes: usize,
    /// The fixed LDS of a group.
    pub lds_bytes: usize,
    /// The fixed scratch memory of a work-item.
    pub scratch_bytes: usize,
    /// The most work-items in a group.
    pub max_group_size: usize,
    /// Work-items in one of its wavefronts.
    pub wavefront_size: u32,
    /// 1 if it has metadata. With 0, it takes its arguments only packed.
    pub has_metadata: u32,
}

// SAFETY: it begins with its size, and holds only integers and a pointer, with no gaps.
unsafe impl Versioned for hsad_kernel_info {
    const FIRST_SIZE: usize = 64;
}

/// What bounds an occupancy: the slots for waves, so the kernel's own needs cost nothing.
pub const HSAD_LIMIT_WAVES: u32 = 0;
/// Vector registers.
pub const HSAD_LIMIT_VECTOR_REGISTERS: u32 = 1;
/// Scalar registers.
pub const HSAD_LIMIT_SCALAR_REGISTERS: u32 = 2;
/// LDS.
pub const HSAD_LIMIT_LDS: u32 = 3;
/// Barriers, of which each group of more than one wave takes one.
pub const HSAD_LIMIT_BARRIERS: u32 = 4;

/// How much of a GPU one kernel can keep busy.
#[derive(Debug)]
#[repr(C)]
pub struct hsad_occupancy {
    /// Set it to the struct's sizeof. It comes back as the bytes that were filled in.
    pub struct_size: usize,
    /// The groups that the whole GPU holds at once, if it has no other work and no CU mask.
    pub groups: u32,
    /// The waves on each SIMD, or on the fullest if they differ.
    pub waves_per_simd: u32,
    /// The waves that a SIMD has slots for.
    pub max_waves_per_simd: u32,
    /// One of the `HSAD_LIMIT_` values, to which later versions may add.
    pub limit: u32,
}

// SAFETY: it begins with its size, and holds only integers, with no gaps.
unsafe impl Versioned for hsad_occupancy {
    const FIRST_SIZE: usize = 24;
}

impl ModuleState {
    fn new(module: Module) -> Self {
        let kernel_names = module.kernels().map(|kernel| c_string(&kernel.name)).collect();
        Self { module, kernel_names }
    }
}

/// Loads a code object, an offload bundle, or a program or library that holds them.
///
/// Any thread. The file may change afterwards. Release the module with hsad_module_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_module_load(
    gpu: Option<&hsad_gpu>,
    path: *const c_char,
    module: Option<&mut *mut hsad_module>,
) -> hsad_status {
    // SAFETY: the caller passes a string, and vouches for the code.
    let load = || unsafe { shared(gpu)?.gpu.load(boundary::path(path, "path")?) };
    guard(|| create(module, || load().map(ModuleState::new)))
}

/// Like hsad_module_load, from memory.
///
/// Any thread. It copies what it needs of `data`. Release the module with hsad_module_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_module_load_bytes(
    gpu: Option<&hsad_gpu>,
    data: *const c_void,
    bytes: usize,
    module: Option<&mut *mut hsad_module>,
) -> hsad_status {
    // SAFETY: the caller has `bytes` at `data`, and vouches for the code.
    let load = || unsafe { shared(gpu)?.gpu.load_bytes(array(data.cast(), bytes, "data")?) };
    guard(|| create(module, || load().map(ModuleState::new)))
}

/// Destroys a module that no other call is using. Its kernels and their launches stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_module_destroy(module: *mut hsad_module) -> hsad_status {
    // SAFETY: the caller gives the handle up.
    guard(|| unsafe { destroy(module) })
}

/// The linker name of the kernel at `index`, or HSAD_ERROR_NOT_FOUND past the last.
///
/// Any thread. The module owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_module_kernel_name(
    module: Option<&hsad_module>,
    index: usize,
    name: Option<&mut *const c_char>,
) -> hsad_status {
    guard(|| {
        let (names, name) = (&shared(module)?.kernel_names, required(name, "name")?);
        names.get(index).map(|found| *name = found.as_ptr()).ok_or_else(|| {
            let cause = format_args!("there is no kernel {index} among {}", names.len());
            Error::new(ErrorKind::NotFound, cause)
        })
    })
}

/// The kernel with this name: mangled, or as in the source with or without its parameters.
///
/// Any thread. Release it with hsad_kernel_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_module_kernel(
    module: Option<&hsad_module>,
    name: *const c_char,
    kernel: Option<&mut *mut hsad_kernel>,
) -> hsad_status {
    guard(|| {
        create(kernel, || {
            // SAFETY: the caller passes a string.
            let kernel = shared(module)?.module.kernel(unsafe { text(name, "name") }?)?;
            Ok(KernelState { name: c_string(kernel.name()), kernel })
        })
    })
}

/// The GPU address and the size of a global variable, for a kernel's arguments.
///
/// Any thread. The address is valid while the module or one of its kernels lasts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_module_variable(
    module: Option<&hsad_module>,
    name: *const c_char,
    pointer: Option<&mut *mut c_void>,
    bytes: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let (pointer, bytes) = (required(pointer, "pointer")?, required(bytes, "bytes")?);
        // SAFETY: the caller passes a string.
        let variable = unsafe { variable(module, name) }?;
        (*pointer, *bytes) = (variable.address() as *mut c_void, variable.size());
        Ok(())
    })
}

/// Waits for the module's launches, and reads a variable of exactly `bytes`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_module_read(
    module: Option<&hsad_module>,
    name: *const c_char,
    to: *mut c_void,
    bytes: usize,
) -> hsad_status {
    // SAFETY: the caller passes a string, and has `bytes` at `to`.
    guard(|| unsafe { variable(module, name)?.read(array_mut(to.cast::<u8>(), bytes, "to")?) })
}

/// Waits for the module's launches, and overwrites a variable of exactly `bytes`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_module_write(
    module: Option<&hsad_module>,
    name: *const c_char,
    from: *const c_void,
    bytes: usize,
) -> hsad_status {
    // SAFETY: the caller passes a string, and has `bytes` at `from`.
    guard(|| unsafe { variable(module, name)?.write(array(from.cast::<u8>(), bytes, "from")?) })
}

/// # Safety
/// `name` is null or a string.
unsafe fn variable(module: Option<&hsad_module>, name: *const c_char) -> Result<Variable> {
    // SAFETY: the caller vouches for it.
    shared(module)?.module.variable(unsafe { text(name, "name") }?)
}

/// Destroys a kernel that no other call is using. Its launches, also prepared ones, stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_kernel_destroy(kernel: *mut hsad_kernel) -> hsad_status {
    // SAFETY: the caller gives the handle up.
    guard(|| unsafe { destroy(kernel) })
}

/// Fills in `info`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_kernel_get_info(
    kernel: Option<&hsad_kernel>,
    info: *mut hsad_kernel_info,
) -> hsad_status {
    guard(|| {
        let KernelState { kernel, name } = shared(kernel)?;
        let (metadata, gpu_limit) = (kernel.metadata(), kernel.gpu().properties().max_group_size);
        let filled = hsad_kernel_info {
            struct_size: 0,
            name: name.as_ptr(),
            arg_count: metadata.explicit_args().count(),
            kernarg_bytes: metadata.kernarg_size as usize,
            lds_bytes: metadata.group_segment_size as usize,
            scratch_bytes: metadata.private_segment_size as usize,
            max_group_size: metadata.max_group_size.unwrap_or(gpu_limit).min(gpu_limit) as usize,
            wavefront_size: metadata.wavefront_size,
            has_metadata: metadata.args.is_some().into(),
        };
        // SAFETY: the caller passes a struct of the size that it states.
        unsafe { filled.write(info, "info") }
    })
}

/// Where the argument at `index` lies in a packed buffer, and its size. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_kernel_arg(
    kernel: Option<&hsad_kernel>,
    index: usize,
    offset: Option<&mut usize>,
    bytes: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let metadata = shared(kernel)?.kernel.metadata();
        let (offset, bytes) = (required(offset, "offset")?, required(bytes, "bytes")?);
        let arg = metadata.explicit_args().nth(index).ok_or_else(|| {
            invalid(format_args!("{} has no argument {index}", metadata.signature()))
        })?;
        (*offset, *bytes) = (arg.offset as usize, arg.size as usize);
        Ok(())
    })
}

/// Fills in `occupancy` for the group size and the dynamic LDS of `grid`, whose extent does not count.
///
/// Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_kernel_occupancy(
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    occupancy: *mut hsad_occupancy,
) -> hsad_status {
    guard(|| {
        // SAFETY: the caller passes a grid of the size that it states.
        let found = shared(kernel)?.kernel.occupancy(unsafe { read_grid(grid) }?)?;
        let filled = hsad_occupancy {
            struct_size: 0,
            groups: found.groups,
            waves_per_simd: found.waves_per_simd,
            max_waves_per_simd: found.max_waves_per_simd,
            limit: match found.limit {
                OccupancyLimit::VectorRegisters => HSAD_LIMIT_VECTOR_REGISTERS,
                OccupancyLimit::ScalarRegisters => HSAD_LIMIT_SCALAR_REGISTERS,
                OccupancyLimit::Lds => HSAD_LIMIT_LDS,
                OccupancyLimit::Barriers => HSAD_LIMIT_BARRIERS,
                _ => HSAD_LIMIT_WAVES,
            },
        };
        // SAFETY: the caller passes a struct of the size that it states.
        unsafe { filled.write(occupancy, "occupancy") }
    })
}
