//! Loading the runtime.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::{Api, Attempt, LoadError, search};

/// A loaded HSA runtime.
///
/// It is never unloaded, because the runtime's threads and exit handlers outlive `hsa_shut_down`.
#[derive(Clone)]
pub struct Library {
    api: Api,
    path: PathBuf,
    handle: *mut c_void,
}

// SAFETY: the handle is only ever given to the dynamic loader, which any thread may call.
unsafe impl Send for Library {}
// SAFETY: as above, and nothing in a `Library` changes.
unsafe impl Sync for Library {}

impl Library {
    /// Loads the runtime at `path`, and no other. A bare file name is looked up by the loader.
    ///
    /// Without a path, it takes the first of: the runtime that is already in the process, the one
    /// under `ROCM_PATH`, on the loader's path, under `/opt/rocm`, and under `CONDA_PREFIX`.
    ///
    /// Loading runs the file's initialisers, so name only what you would link against.
    pub fn open(path: Option<&Path>) -> Result<Self, LoadError> {
        let candidates = path.map_or_else(search::candidates, |path| vec![(path.into(), "named")]);
        let mut attempts = Vec::new();
        for (path, origin) in candidates {
            match Self::load(&path) {
                Ok(library) => return Ok(library),
                Err(reason) => attempts.push(Attempt { path, origin, reason }),
            }
        }
        Err(LoadError { attempts, named: path.is_some() })
    }

    fn load(path: &Path) -> Result<Self, String> {
        // dlopen takes an empty name to mean the program itself.
        if path.as_os_str().is_empty() {
            return Err("the path is empty".into());
        }
        let flags = libc::RTLD_NOW | libc::RTLD_NODELETE;
        // SAFETY: the file is the machine's HSA runtime or the user's choice of one. We trust its
        // initialisers as far as a program that was linked against it would.
        let library = unsafe { libloading::os::unix::Library::open(Some(path), flags) };
        let library = library.map_err(|error| without_path(&error.to_string(), path))?;
        // SAFETY: HSA's signatures are fixed by its specification; RTLD_NODELETE keeps the code.
        let api = unsafe { Api::resolve(&library) }
            .map_err(|name| format!("it has no {name}, so it is not ROCr 5.2 or later"))?;
        let path = file_of(api.hsa_init as *const c_void).unwrap_or_else(|| path.into());
        Ok(Self { api, path, handle: library.into_raw() })
    }

    /// The runtime's functions.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// The file that was loaded, with symbolic links resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The handle that `dlopen` returned, for `dlsym` and `dlinfo`.
    pub fn handle(&self) -> *mut c_void {
        self.handle
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Library").field("path", &self.path).finish_non_exhaustive()
    }
}

/// Drops the path that `dlerror` repeats. It stays if it names another file: a missing dependency.
fn without_path(message: &str, path: &Path) -> String {
    message.strip_prefix(&format!("{}: ", path.display())).unwrap_or(message).to_owned()
}

/// The shared object that holds `address`.
fn file_of(address: *const c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: dladdr accepts any address, and fills `info` when it returns nonzero. The name is
    // then a C string that lives as long as the object.
    let name = unsafe {
        if libc::dladdr(address, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}
