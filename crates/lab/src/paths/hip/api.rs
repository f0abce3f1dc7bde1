//! HIP, loaded at run time beside the HSA runtime under test.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hsa_dispatch::Gpu;
use libloading::os::unix::Library;

use crate::LibraryInfo;

pub(super) type Handle = *mut c_void;

const SCHEDULE_SPIN: c_uint = 1;
/// `hipExtModuleLaunchKernel` had C++ linkage before HIP 6.
const OLD_EXT_LAUNCH: &str = "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j";

/// `hipKernelNodeParams`.
#[repr(C)]
pub(super) struct KernelNode {
    pub(super) group: [u32; 3],
    pub(super) extra: *mut Handle,
    pub(super) function: Handle,
    pub(super) groups: [u32; 3],
    pub(super) parameters: *mut Handle,
    pub(super) lds: u32,
}

macro_rules! functions {
    ($($name:ident $(or $other:ident)? ($($parameter:ty),*);)*) => {
        #[expect(non_snake_case, reason = "HIP's own names")]
        pub(crate) struct Hip {
            path: PathBuf,
            error_name: unsafe extern "C" fn(c_int) -> *const c_char,
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Hip {
            /// # Safety
            /// `library` is HIP, and stays loaded.
            unsafe fn resolve(library: &Library, path: PathBuf) -> Result<Self> {
                // SAFETY: these are the functions' signatures in HIP 5.2 and later.
                unsafe {
                    Ok(Self {
                        path,
                        error_name: *library.get(b"hipGetErrorName")?,
                        $($name: find(library, stringify!($name))
                            $(.or_else(|_| find(library, $other)))??,)*
                    })
                }
            }
        }
    };
}

/// HIP's function `name`. As for a program that is linked with HIP, a preloaded tracer comes first.
///
/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn find<F: Copy>(hip: &Library, name: &str) -> Result<F> {
    // SAFETY: the caller vouches for the type, and a preloaded library is never unloaded.
    unsafe {
        let own = *hip.get(name.as_bytes())?;
        Ok(Library::this().get(name.as_bytes()).map_or(own, |preloaded| *preloaded))
    }
}

functions! {
    hipInit(c_uint);
    hipRuntimeGetVersion(*mut c_int);
    hipDeviceGetByPCIBusId(*mut c_int, *const c_char);
    hipSetDevice(c_int);
    hipSetDeviceFlags(c_uint);
    hipMalloc(*mut Handle, usize);
    hipFree(Handle);
    hipMemcpy(*mut c_void, *const c_void, usize, c_int);
    hipHostMalloc(*mut Handle, usize, c_uint);
    hipHostFree(Handle);
    hipMemcpyHtoDAsync(Handle, Handle, usize, Handle);
    hipMemcpyDtoHAsync(Handle, Handle, usize, Handle);
    hipMemcpyDtoDAsync(Handle, Handle, usize, Handle);
    hipMemsetD32Async(Handle, u32, usize, Handle);
    hipModuleLoadData(*mut Handle, *const c_void);
    hipModuleUnload(Handle);
    hipModuleGetFunction(*mut Handle, Handle, *const c_char);
    hipModuleLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut Handle, *mut Handle);
    hipExtModuleLaunchKernel or OLD_EXT_LAUNCH
        (Handle, u32, u32, u32, u32, u32, u32, usize, Handle, *mut Handle, *mut Handle, Handle, Handle, u32);
    hipStreamCreateWithFlags(*mut Handle, c_uint);
    hipStreamDestroy(Handle);
    hipStreamSynchronize(Handle);
    hipStreamWaitEvent(Handle, Handle, c_uint);
    hipEventCreateWithFlags(*mut Handle, c_uint);
    hipEventDestroy(Handle);
    hipEventRecord(Handle, Handle);
    hipGraphCreate(*mut Handle, c_uint);
    hipGraphDestroy(Handle);
    hipGraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const KernelNode);
    hipGraphAddMemcpyNode1D(*mut Handle, Handle, *const Handle, usize, Handle, Handle, usize, c_int);
    hipGraphExecKernelNodeSetParams(Handle, Handle, *const KernelNode);
    hipGraphInstantiate(*mut Handle, Handle, *mut Handle, *mut c_char, usize);
    hipGraphExecDestroy(Handle);
    hipGraphLaunch(Handle, Handle);
}

/// Calls a function of HIP, and turns its status into a `Result`.
macro_rules! call {
    ($hip:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match ($hip.$name)($($argument),*) {
            0 => Ok(()),
            status => Err($hip.failure(stringify!($name), status)),
        }
    };
}
pub(super) use call;

impl Hip {
    /// Loads HIP and makes `gpu` its device, with spinning waits.
    pub(crate) fn load(gpu: Gpu, named: Option<&Path>) -> Result<&'static Self> {
        let path = named.map_or_else(|| beside(gpu.runtime().path()), |path| Ok(path.into()))?;
        // SAFETY: the file is the HIP of the ROCm under test, or the user's choice of one.
        let hip = unsafe {
            let library = Library::open(Some(&path), libc::RTLD_NOW | libc::RTLD_NODELETE)?;
            let hip = Self::resolve(&library, fs::canonicalize(&path).unwrap_or(path))?;
            library.into_raw();
            &*Box::leak(Box::new(hip))
        };
        let runtimes = mapped("/libhsa-runtime64");
        ensure!(runtimes.len() <= 1, "HIP brings another HSA runtime: {runtimes:?}");
        let hips = mapped("/libamdhip64");
        ensure!(hips.len() <= 1, "another HIP is preloaded: {hips:?}");

        let mut device = gpu.index() as c_int;
        // SAFETY: each pointer is to a value of the right type.
        unsafe {
            call!(hip, hipInit(0))?;
            // HIP_VISIBLE_DEVICES renumbers the GPUs for HIP alone.
            if let Some(address) = gpu.properties().pci_address
                && gpu.runtime().gpus().len() > 1
            {
                let address = CString::new(address.to_string())?;
                call!(hip, hipDeviceGetByPCIBusId(&mut device, address.as_ptr()))?;
            }
            call!(hip, hipSetDevice(device))?;
            call!(hip, hipSetDeviceFlags(SCHEDULE_SPIN))?;
        }
        Ok(hip)
    }

    pub(crate) fn describe(&self) -> Result<LibraryInfo> {
        let mut number = 0;
        // SAFETY: the version is an `int`.
        unsafe { call!(self, hipRuntimeGetVersion(&mut number)) }?;
        let version =
            format!("{}.{}.{}", number / 10_000_000, number / 100_000 % 100, number % 100_000);
        Ok(LibraryInfo::of(&self.path, version))
    }

    #[cold]
    pub(super) fn failure(&self, function: &str, status: c_int) -> anyhow::Error {
        // SAFETY: HIP returns a static string for any status.
        let name = unsafe { CStr::from_ptr((self.error_name)(status)) };
        anyhow::anyhow!("{function}: {}", name.to_string_lossy())
    }
}

/// The HIP in the runtime's folder. Any other may belong to another ROCm.
fn beside(runtime: &Path) -> Result<PathBuf> {
    let folder = runtime.parent().context("the runtime has no folder")?;
    let is_hip = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libamdhip64.so"))
    };
    match fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(is_hip).min() {
        Some(path) => Ok(path),
        None => {
            bail!("HIP is absent: no libamdhip64 in {} (name one with --hip)", folder.display())
        }
    }
}

/// The files in this process whose path has `part`.
pub(crate) fn mapped(part: &str) -> BTreeSet<String> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let files = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..]));
    files.filter(|file| file.contains(part)).map(String::from).collect()
}
