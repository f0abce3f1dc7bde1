//! Opaque handles. `cbindgen.toml` declares them to C.
//!
//! Each begins with the tag of its kind, since callers such as ctypes pass every one as `void *`.

use std::ptr;

use hsa_dispatch::{Error, Result};

use crate::boundary::{invalid, null, required};

/// A value that C holds by its address.
#[derive(Debug)]
#[repr(C)]
pub struct Handle<T> {
    tag: u32,
    value: T,
}

pub(crate) trait Kind: Send + Sized {
    const TAG: u32;
    /// Both the type's name after `hsad_`, and the parameter's.
    const NAME: &str;

    fn into_handle(self) -> Handle<Self> {
        Handle { tag: Self::TAG, value: self }
    }

    fn into_raw(self) -> *mut Handle<Self> {
        Box::into_raw(Box::new(self.into_handle()))
    }
}

macro_rules! handles {
    ($($alias:ident = $value:ty, $name:literal, $tag:literal;)*) => {$(
        #[doc = concat!("The handle of a ", $name, ".")]
        pub type $alias = Handle<$value>;

        impl Kind for $value {
            const TAG: u32 = u32::from_le_bytes(*$tag);
            const NAME: &str = $name;
        }
    )*};
}

handles! {
    hsad_gpu = crate::GpuState, "gpu", b"hGPU";
    hsad_module = crate::ModuleState, "module", b"hMOD";
    hsad_kernel = crate::KernelState, "kernel", b"hKER";
    hsad_stream = crate::StreamState, "stream", b"hSTR";
    hsad_event = crate::EventState, "event", b"hEVE";
    hsad_prepared = crate::PreparedState, "prepared", b"hPRE";
    hsad_graph = crate::GraphState, "graph", b"hGRA";
}

/// `Sync`, because the header lets threads share a handle that is passed as const.
#[inline(always)]
pub(crate) fn shared<T: Kind + Sync>(handle: Option<&Handle<T>>) -> Result<&T> {
    match handle {
        Some(handle) if handle.tag == T::TAG => Ok(&handle.value),
        Some(_) => Err(impostor(T::NAME)),
        None => Err(null(T::NAME)),
    }
}

#[inline(always)]
pub(crate) fn exclusive<T: Kind>(handle: Option<&mut Handle<T>>) -> Result<&mut T> {
    match handle {
        Some(Handle { tag, value }) if *tag == T::TAG => Ok(value),
        Some(_) => Err(impostor(T::NAME)),
        None => Err(null(T::NAME)),
    }
}

/// Gives the caller what `make` returns, or else null.
pub(crate) fn create<T: Kind>(
    out: Option<&mut *mut Handle<T>>,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    let out = required(out, T::NAME)?;
    *out = ptr::null_mut();
    *out = make()?.into_raw();
    Ok(())
}

/// # Safety
/// `handle` is null or a handle of any kind, which no other call is using.
pub(crate) unsafe fn destroy<T: Kind>(handle: *mut Handle<T>) -> Result<()> {
    // SAFETY: with this tag it came from `into_raw`, and the caller gives it up.
    unsafe {
        exclusive(handle.as_mut())?;
        // Volatile, so that the store outlives the block. It often catches a later use.
        (&raw mut (*handle).tag).write_volatile(0);
        drop(Box::from_raw(handle));
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn impostor(name: &str) -> Error {
    invalid(format_args!("`{name}` is not a live hsad_{name}"))
        .with_fix("check the order of the arguments, and that it was not destroyed")
}
