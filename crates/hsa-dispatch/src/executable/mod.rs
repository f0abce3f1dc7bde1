//! Executables: one code object, loaded for one GPU and frozen.

mod descriptor;
mod file;

use std::ffi::CString;
use std::path::Path;
use std::{fmt, ptr, slice};

use bytemuck::Pod;
use code_object::{CodeObject, TargetId};
use hsa_sys::*;
use parking_lot::{Mutex, RwLock};

pub use descriptor::KernelDescriptor;
use file::with_file;
pub(crate) use file::with_mapped_file;

use crate::error::{Error, ErrorKind, Result, call, check, error};
use crate::runtime::query::attribute;
use crate::runtime::{Gpu, Profile, health, registry};

/// Keeps searches by address, which lock it for writing, apart from loads. ROCr 5.2 to 6.2 searches
/// every executable without taking its lock, while a load may be adding to it.
static LOADING: RwLock<()> = RwLock::new(());

/// Ends the name of the symbol that holds a managed variable's value.
pub(crate) const MANAGED: &str = ".managed";

/// The targets whose code `gpu` runs, the best first.
pub(crate) fn targets_of(gpu: Gpu) -> Vec<TargetId> {
    gpu.properties().isas.iter().filter_map(|isa| isa.parse().ok()).collect()
}

/// Which of the runtime's two ways loads a code object. They give the same executable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loader {
    /// `hsa_code_object_reader_create_from_memory`, the current way.
    #[default]
    Reader,
    /// `hsa_code_object_deserialize`, which HSA has deprecated.
    Deserialize,
}

/// A bare code object, loaded and frozen. Unlike a [`Module`](crate::Module) it unpacks no
/// bundle, runs no constructor, and is unloaded as soon as it is dropped.
#[doc(alias = "hsa_executable_t")]
pub struct Executable {
    gpu: Gpu,
    handle: hsa_executable_t,
    source: Source,
    /// The runtime borrows these for as long as the executable lives.
    bytes: Box<[u8]>,
    /// The kernel objects whose names it has put in the registry, for errors.
    named: Mutex<Vec<u64>>,
    owned: bool,
}

enum Source {
    Unknown,
    Reader(hsa_code_object_reader_t),
    Deserialized(hsa_code_object_t),
}

/// A kernel of an [`Executable`], with what a dispatch packet needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelSymbol {
    /// For the packet's `kernel_object`.
    pub object: u64,
    /// The descriptor at that address, read from the loader's copy on the host.
    pub descriptor: KernelDescriptor,
    /// The symbol's HSA handle.
    pub handle: hsa_executable_symbol_t,
}

/// A global variable of an [`Executable`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct VariableSymbol {
    /// Its address on the GPU.
    pub address: u64,
    /// Its size in bytes.
    pub size: u32,
    /// The symbol's HSA handle.
    pub handle: hsa_executable_symbol_t,
}

impl Executable {
    /// Loads the code object in a file.
    pub fn from_file(gpu: Gpu, path: impl AsRef<Path>, loader: Loader) -> Result<Self> {
        let load = |bytes: &[u8]| Self::from_bytes(gpu, bytes, loader);
        with_file(path.as_ref(), code_object::read_unmapped, load)
    }

    /// Loads a copy of a code object. Its structure is checked first, as the runtime trusts it.
    #[doc(alias = "hsa_executable_freeze")]
    pub fn from_bytes(gpu: Gpu, bytes: &[u8], loader: Loader) -> Result<Self> {
        let bytes = Box::from(code_object::for_loader(bytes).map_err(unloadable)?);
        let object = CodeObject::parse(&bytes).map_err(unloadable)?;
        Self::load(gpu, bytes, &object, loader)
    }

    /// Loads `bytes`, which `object` was parsed from.
    pub(crate) fn load(
        gpu: Gpu,
        bytes: Box<[u8]>,
        object: &CodeObject,
        loader: Loader,
    ) -> Result<Self> {
        health::check()?;
        let api = gpu.api();
        let profile = match gpu.properties().profile {
            Profile::Base => HSA_PROFILE_BASE,
            Profile::Full => HSA_PROFILE_FULL,
        };
        let (mut handle, rounding) =
            (hsa_executable_t::default(), HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT);
        // SAFETY: the options may be null.
        unsafe {
            call!(api, hsa_executable_create_alt(profile, rounding, ptr::null(), &mut handle))
        }?;
        let variables = object.variables.iter().fold(0, |sum, it| it.size.saturating_add(sum));
        let least_bytes = variables.max(bytes.len() as u64);
        let mut executable = Self::new(gpu, handle, Some(bytes));
        let loading = LOADING.read();
        let loaded = gpu.with_free_memory(least_bytes, || executable.load_code(loader));
        // Freezing waits for the GPU, which is too long to hold the lock.
        drop(loading);
        loaded
            // SAFETY: the executable is live, and the options may be null.
            .and_then(|()| unsafe { call!(api, hsa_executable_freeze(handle, ptr::null())) })
            .map_err(|cause| explain_refusal(cause, gpu, object))?;
        executable.bind_managed_variables(object)?;
        Ok(executable)
    }

    /// The compiler makes a `__managed__` variable a pointer, and leaves setting it to the host.
    fn bind_managed_variables(&self, object: &CodeObject) -> Result<()> {
        let names = object.variables.iter().filter_map(|value| value.name.strip_suffix(MANAGED));
        for name in names {
            let Some(pointer) = self.exact_variable(name)?.filter(|pointer| pointer.size == 8)
            else {
                continue;
            };
            let value = self.variable(name)?.address;
            let (to, from) = (pointer.address as *mut _, (&raw const value).cast());
            // SAFETY: both have 8 bytes, and none of the executable's kernels has run yet.
            unsafe { call!(self.gpu.api(), hsa_memory_copy(to, from, 8)) }?;
        }
        Ok(())
    }

    fn load_code(&mut self, loader: Loader) -> Result<()> {
        let (api, agent) = (self.gpu.api(), self.gpu.agent().as_raw());
        let (start, length, no_options) =
            (self.bytes.as_mut_ptr().cast(), self.bytes.len(), ptr::null());
        let (mut reader, mut copy) = Default::default();
        // SAFETY: the bytes are a checked code object, and `drop` destroys the source before them.
        unsafe {
            match (loader, api.hsa_code_object_deserialize, api.hsa_executable_load_code_object) {
                (Loader::Reader, ..) => {
                    call!(
                        api,
                        hsa_code_object_reader_create_from_memory(start, length, &mut reader)
                    )?;
                    self.source = Source::Reader(reader);
                    let load = api.hsa_executable_load_agent_code_object;
                    let status = load(self.handle, agent, reader, no_options, ptr::null_mut());
                    check("hsa_executable_load_agent_code_object", status)
                }
                (_, Some(deserialize), Some(load)) => {
                    let status = deserialize(start, length, no_options, &mut copy);
                    check("hsa_code_object_deserialize", status)?;
                    self.source = Source::Deserialized(copy);
                    check(
                        "hsa_executable_load_code_object",
                        load(self.handle, agent, copy, no_options),
                    )
                }
                _ => {
                    Err(error!(Unsupported, "this runtime has dropped hsa_code_object_deserialize")
                        .with_fix("use Loader::Reader"))
                }
            }
        }
    }

    /// Borrows an executable that someone else loaded and will destroy.
    ///
    /// # Safety
    /// `handle` is a frozen executable for `gpu`, and outlives the result.
    pub unsafe fn from_raw(gpu: Gpu, handle: hsa_executable_t) -> Self {
        Self::new(gpu, handle, None)
    }

    /// It owns the handle if it has the `bytes`.
    fn new(gpu: Gpu, handle: hsa_executable_t, bytes: Option<Box<[u8]>>) -> Self {
        let (owned, bytes) = (bytes.is_some(), bytes.unwrap_or_default());
        Self { gpu, handle, source: Source::Unknown, bytes, named: Mutex::default(), owned }
    }

    /// Its HSA handle.
    pub fn as_raw(&self) -> hsa_executable_t {
        self.handle
    }

    /// The kernel with this linker name. The `.kd` of its descriptor's symbol is optional.
    pub fn kernel(&self, name: &str) -> Result<KernelSymbol> {
        let name = name.strip_suffix(".kd").unwrap_or(name);
        let (handle, size) = match self.symbol(&format!("{name}.kd"), HSA_SYMBOL_KIND_KERNEL)? {
            Some(handle) => (handle, KernelDescriptor::SIZE),
            None => match self.symbol(name, HSA_SYMBOL_KIND_KERNEL)? {
                Some(handle) => (handle, KernelDescriptor::V2_SIZE),
                None => return Err(self.no_such_kernel(name)),
            },
        };
        // SAFETY: the attribute is a `uint64_t`, and is the address of a descriptor of that size.
        let (object, descriptor) = unsafe {
            let object = self.attribute(handle, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)?;
            (object, KernelDescriptor::parse(slice::from_raw_parts(self.host_copy(object)?, size)))
        };
        let mut named = self.named.lock();
        if !named.contains(&object) {
            registry::add_kernel(object, name);
            named.push(object);
        }
        Ok(KernelSymbol { object, descriptor, handle })
    }

    /// The global variable with this linker name. For a managed one, that is its value.
    pub fn variable(&self, name: &str) -> Result<VariableSymbol> {
        let variable = match self.exact_variable(&format!("{name}{MANAGED}"))? {
            None => self.exact_variable(name)?,
            managed => managed,
        };
        variable.ok_or_else(|| error!(NotFound, "the code object has no variable {name:?}"))
    }

    fn exact_variable(&self, name: &str) -> Result<Option<VariableSymbol>> {
        let Some(handle) = self.symbol(name, HSA_SYMBOL_KIND_VARIABLE)? else { return Ok(None) };
        // SAFETY: the attributes are a `uint64_t` and a `uint32_t`.
        unsafe {
            let address = self.attribute(handle, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)?;
            let size = self.attribute(handle, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE)?;
            Ok(Some(VariableSymbol { address, size, handle }))
        }
    }

    fn no_such_kernel(&self, name: &str) -> Error {
        let kernels =
            CodeObject::parse(&self.bytes).map(|object| object.kernels).unwrap_or_default();
        match code_object::find_kernel(&kernels, name) {
            Ok(found) => error!(NotFound, "no kernel has the linker name {name:?}")
                .with_fix(format_args!("ask for {}", kernels[found].name)),
            Err(miss) => Error::from_source(ErrorKind::NotFound, miss),
        }
    }

    fn symbol(
        &self,
        name: &str,
        kind: hsa_symbol_kind_t,
    ) -> Result<Option<hsa_executable_symbol_t>> {
        health::check_fork()?;
        let Ok(name) = CString::new(name) else { return Ok(None) };
        let (mut symbol, agent) = (hsa_executable_symbol_t::default(), self.gpu.agent().as_raw());
        let get = self.gpu.api().hsa_executable_get_symbol_by_name;
        // SAFETY: the executable is live, and the name is a C string.
        match unsafe { get(self.handle, name.as_ptr(), &agent, &mut symbol) } {
            HSA_STATUS_ERROR_INVALID_SYMBOL_NAME => return Ok(None),
            status => check("hsa_executable_get_symbol_by_name", status)?,
        }
        // SAFETY: the symbol is this executable's, and a kind is a `uint32_t`.
        let found: u32 = unsafe { self.attribute(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE) }?;
        Ok((found == kind).then_some(symbol))
    }

    /// # Safety
    /// `symbol` is this executable's, and `T` is the attribute's type.
    unsafe fn attribute<T: Pod>(&self, symbol: hsa_executable_symbol_t, which: u32) -> Result<T> {
        // SAFETY: the caller vouches for the symbol and the size of the value.
        attribute(|value| unsafe {
            call!(self.gpu.api(), hsa_executable_symbol_get_info(symbol, which, value))
        })
    }

    /// The loader's copy of what is at `address`. The host may be unable to read the original.
    #[doc(alias = "hsa_ven_amd_loader_query_host_address")]
    pub(crate) fn host_copy(&self, address: u64) -> Result<*const u8> {
        let mut table = hsa_ven_amd_loader_1_00_pfn_t::default();
        let (extension, size) = (HSA_EXTENSION_AMD_LOADER as u16, size_of_val(&table));
        let (mut copy, _no_load) = (ptr::null(), LOADING.write());
        // SAFETY: the runtime fills at most `size` bytes of the table, and only looks the address up.
        unsafe {
            let (api, room) = (self.gpu.api(), (&raw mut table).cast());
            call!(api, hsa_system_get_major_extension_table(extension, 1, size, room))?;
            let query = table.hsa_ven_amd_loader_query_host_address;
            let query = query
                .ok_or_else(|| error!(Unsupported, "this runtime lacks AMD's loader extension"))?;
            check("hsa_ven_amd_loader_query_host_address", query(address as *const _, &mut copy))?;
        }
        Ok(copy.cast())
    }
}

pub(crate) fn unloadable(cause: code_object::Error) -> Error {
    Error::from_source(ErrorKind::CodeObject, cause)
}

fn explain_refusal(cause: Error, gpu: Gpu, object: &CodeObject) -> Error {
    let CodeObject { version, target, .. } = object;
    let fix = match cause.status().map(|status| status.0) {
        Some(HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS | HSA_STATUS_ERROR_INVALID_ISA_NAME) => {
            let isa = gpu.properties().isas.first().and_then(|isa| isa.rsplit("--").next());
            let isa = isa.unwrap_or_default();
            format!("compile it for this GPU, with --offload-arch={isa}")
        }
        Some(HSA_STATUS_ERROR_INVALID_CODE_OBJECT) if *version >= 5 => format!(
            "this runtime may be too old for version {version}, so use a newer ROCm or compile with \
             -mcode-object-version={}",
            version - 1
        ),
        Some(HSA_STATUS_ERROR_VARIABLE_UNDEFINED) => {
            format!("link the code that defines {}", object.undefined_symbols.join(", "))
        }
        _ => return cause,
    };
    let runtime = gpu.runtime().path().display();
    cause
        .during(format_args!("{runtime} refused the version {version} code object for {target}"))
        .with_kind(ErrorKind::CodeObject)
        .with_fix(fix)
}

impl Drop for Executable {
    fn drop(&mut self) {
        if health::alarmed() {
            return std::mem::forget(std::mem::take(&mut self.bytes));
        }
        self.named.get_mut().drain(..).for_each(registry::remove_kernel);
        let api = self.gpu.api();
        // SAFETY: these are ours, and whoever dispatched a kernel vouched for its lifetime.
        unsafe {
            if self.owned {
                (api.hsa_executable_destroy)(self.handle);
            }
            match (&self.source, api.hsa_code_object_destroy) {
                (Source::Reader(reader), _) => (api.hsa_code_object_reader_destroy)(*reader),
                (Source::Deserialized(object), Some(destroy)) => destroy(*object),
                _ => HSA_STATUS_SUCCESS,
            };
        }
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Executable({:#x} on {})", self.handle.handle, self.gpu)
    }
}
