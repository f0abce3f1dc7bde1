//! Modules: whatever a compiler produced, narrowed to the code objects that fit one GPU.

mod loaded;
mod variable;

use std::fmt;
use std::iter::repeat;
use std::path::Path;
use std::sync::Arc;

use code_object::{CodeObject, Container, KernelKind};
use parking_lot::Mutex;

pub use variable::Variable;

use crate::error::{Error, ErrorKind, Result, error};
use crate::executable::{MANAGED, targets_of, unloadable, with_mapped_file};
use crate::launch::Kernel;
use crate::runtime::{Gpu, Runtime, health};
use loaded::Loaded;

/// The kernels and variables of a file, for one GPU.
///
/// It owns a copy of its code, so the file may change. Of a library's many code objects, only those
/// that are asked for are loaded. Each is unloaded once its kernels and their launches are gone.
#[derive(Clone)]
pub struct Module {
    gpu: Gpu,
    parts: Arc<[Part]>,
}

/// One code object. Names repeat across those of a library, so each is its own executable.
struct Part {
    object: CodeObject,
    state: Mutex<PartState>,
}

enum PartState {
    Stored(Box<[u8]>),
    Loaded(Arc<Loaded>),
    Failed(Error),
}

impl Gpu {
    /// Loads a code object, an offload bundle, or a program or library that holds them.
    ///
    /// # Safety
    /// Its device constructors and destructors will run, so they must be sound. The file is mapped,
    /// so it must not change during the call.
    #[doc(alias = "hipModuleLoad")]
    pub unsafe fn load(self, path: impl AsRef<Path>) -> Result<Module> {
        // SAFETY: the caller vouches for the file.
        unsafe { with_mapped_file(path.as_ref(), |bytes| Module::new(self, bytes)) }
    }

    /// Like [`Gpu::load`], from memory. The module keeps a copy of what it needs.
    ///
    /// # Safety
    /// Its device constructors and destructors will run, so they must be sound.
    #[doc(alias = "hipModuleLoadData")]
    pub unsafe fn load_bytes(self, bytes: &[u8]) -> Result<Module> {
        Module::new(self, bytes)
    }
}

impl Runtime {
    /// Loads a file on the first GPU that it has code for, which [`Module::gpu`] then names.
    ///
    /// # Safety
    /// As for [`Gpu::load`].
    pub unsafe fn load(self, path: impl AsRef<Path>) -> Result<Module> {
        let first = self.gpu(0)?;
        let load = |bytes: &[u8]| {
            let container = Container::parse(bytes).map_err(unloadable)?;
            let fits = |gpu: &Gpu| has_code_for(&container, *gpu);
            // With one GPU there is nothing to choose, and so no need to unpack the file twice.
            let chosen = self.gpus().filter(|_| self.gpus().len() > 1).find(fits);
            Module::new(chosen.unwrap_or(first), bytes)
        };
        // SAFETY: the caller vouches for the file.
        unsafe { with_mapped_file(path.as_ref(), load) }
    }
}

impl Module {
    fn new(gpu: Gpu, file: &[u8]) -> Result<Self> {
        health::check()?;
        let part = |object: Result<code_object::Object<'_>, _>| {
            let bytes = Box::from(object?.bytes());
            let object = CodeObject::parse(&bytes)?;
            Ok(Part { object, state: Mutex::new(PartState::Stored(bytes)) })
        };
        let container = Container::parse(file).map_err(unloadable)?;
        let parts: Result<Arc<[Part]>, _> = container.select(&targets_of(gpu)).map(part).collect();
        let parts = parts.map_err(unloadable).map_err(|cause| {
            let differs = |other: &Gpu| other.properties().isas != gpu.properties().isas;
            match gpu.runtime().gpus().filter(differs).find(|it| has_code_for(&container, *it)) {
                Some(other) => cause.with_fix(format_args!("it does have code for {other}")),
                None => cause,
            }
        })?;
        let module = Self { gpu, parts };
        if let [only] = &*module.parts {
            only.load(gpu)?;
        }
        Ok(module)
    }

    /// The GPU that it is loaded for.
    pub fn gpu(&self) -> Gpu {
        self.gpu
    }

    /// The metadata of every kernel.
    pub fn kernels(&self) -> impl Iterator<Item = &code_object::Kernel> {
        self.kernels_with_parts().map(|(_, kernel)| kernel)
    }

    /// The kernel with this name: mangled, or as in the source with or without its parameters.
    ///
    /// A name that fits several kernels fails with a list of names that tell them apart.
    #[doc(alias = "hipModuleGetFunction")]
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let all: Vec<_> = self.kernels_with_parts().collect();
        let index = code_object::find_kernel(all.iter().map(|&(_, kernel)| kernel), name);
        let (part, metadata) =
            all[index.map_err(|miss| Error::from_source(ErrorKind::NotFound, miss))?];
        part.load(self.gpu)?.kernel(metadata)
    }

    /// The global variable with this name, mangled or as in the source.
    #[doc(alias = "hipModuleGetGlobal")]
    pub fn variable(&self, name: &str) -> Result<Variable> {
        let all = self.parts.iter().flat_map(|part| repeat(part).zip(&part.object.variables));
        // The two symbols of a managed variable demangle alike.
        let readable = |symbol: &str| {
            let demangled = code_object::demangle(symbol).filter(|_| !symbol.ends_with(MANAGED));
            demangled.unwrap_or_else(|| symbol.into())
        };
        let found = all.clone().filter(|(_, it)| it.name == name || readable(&it.name) == name);
        match found.collect::<Vec<_>>()[..] {
            [(part, variable)] => Variable::new(part.load(self.gpu)?, &variable.name),
            [] => {
                let names: Vec<_> = all.take(20).map(|(_, it)| readable(&it.name)).collect();
                let names = if names.is_empty() { "none".into() } else { names.join(", ") };
                let miss = error!(NotFound, "there is no global variable {name:?}");
                Err(miss.with_fix(format_args!("the module has {names}")))
            }
            ref several => {
                let objects = format!("{} code objects of this module", several.len());
                let fix =
                    "split the file with `hsa-dispatch inspect --extract`, and load one of them";
                Err(error!(NotFound, "{objects} have a variable {name:?}").with_fix(fix))
            }
        }
    }

    fn kernels_with_parts(&self) -> impl Iterator<Item = (&Part, &code_object::Kernel)> {
        let kernels = self.parts.iter().flat_map(|part| repeat(part).zip(&part.object.kernels));
        kernels.filter(|(_, kernel)| kernel.kind == KernelKind::Normal)
    }
}

impl Part {
    fn load(&self, gpu: Gpu) -> Result<Arc<Loaded>> {
        health::check()?;
        let mut state = self.state.lock();
        let loaded = match &mut *state {
            PartState::Loaded(loaded) => return Ok(Arc::clone(loaded)),
            PartState::Failed(failure) => return Err(failure.clone()),
            PartState::Stored(bytes) => Loaded::new(gpu, bytes.clone(), &self.object),
        };
        match &loaded {
            Ok(loaded) => *state = PartState::Loaded(Arc::clone(loaded)),
            // Memory may become free, so that is worth another try.
            Err(failure) if failure.kind() == ErrorKind::OutOfResources => {}
            Err(failure) => *state = PartState::Failed(failure.clone()),
        }
        loaded
    }
}

fn has_code_for(container: &Container<'_>, gpu: Gpu) -> bool {
    container.select(&targets_of(gpu)).next().is_some_and(|object| object.is_ok())
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({} kernels on {})", self.kernels().count(), self.gpu)
    }
}
