//! Opaque handles. `cbindgen.toml` declares them to C.
//!
//! What one points to begins with the tag of its kind, since callers such as ctypes pass every
//! handle as `void *`.

use std::cell::UnsafeCell;
use std::marker::{PhantomData, PhantomPinned};
use std::ptr;

use hsa_dispatch::{Error, Result};

use crate::boundary::{invalid, null, required};

/// What C claims to be a `T`. It has no size or alignment, so a reference to it promises Rust
/// nothing until the tag has been checked. Only C can make one.
#[repr(C)]
pub struct Handle<T> {
    opaque: UnsafeCell<[u8; 0]>,
    kind: PhantomData<(T, PhantomPinned)>,
}

#[repr(C)]
struct Tagged<T> {
    tag: u32,
    value: T,
}

pub(crate) trait Kind: Send + Sized {
    const TAG: u32;
    /// Both the type's name after `hsad_`, and the parameter's.
    const NAME: &str;
}

macro_rules! handles {
    ($($alias:ident = $value:ty, $name:literal, $tag:literal;)*) => {$(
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
    hsad_arena = hsa_dispatch::Arena, "arena", b"hARE";
    hsad_buffer_pool = hsa_dispatch::BufferPool, "buffer_pool", b"hPOO";
    hsad_resident = crate::ResidentState, "resident", b"hRES";
}

/// A value whose handle is never destroyed.
pub(crate) struct Permanent<T>(Tagged<T>);

impl<T: Kind + Sync> Permanent<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Tagged { tag: T::TAG, value })
    }

    pub(crate) fn value(&self) -> &T {
        &self.0.value
    }

    pub(crate) fn handle(&'static self) -> *const Handle<T> {
        expose(ptr::from_ref(&self.0).cast_mut())
    }
}

/// A reference to a `Handle` reaches no bytes, so `checked` has to find the value by its address.
fn expose<T>(tagged: *mut Tagged<T>) -> *mut Handle<T> {
    ptr::with_exposed_provenance_mut(tagged.expose_provenance())
}

#[inline(always)]
fn checked<T: Kind>(handle: Option<&Handle<T>>) -> Result<*mut Tagged<T>> {
    let Some(handle) = handle else { return Err(null(T::NAME)) };
    let tagged = ptr::with_exposed_provenance_mut::<Tagged<T>>(ptr::from_ref(handle).addr());
    // SAFETY: a `Handle` comes from C, which passes no dangling pointer.
    let tag = unsafe { tagged.cast::<u32>().read_unaligned() };
    if tag == T::TAG { Ok(tagged) } else { Err(impostor(T::NAME)) }
}

/// `Sync`, because the header lets threads share a handle that is passed as const.
#[inline(always)]
pub(crate) fn shared<T: Kind + Sync>(handle: Option<&Handle<T>>) -> Result<&T> {
    // SAFETY: with this tag it holds a `T`, which the header lets no other call change meanwhile.
    checked(handle).map(|tagged| unsafe { &(*tagged).value })
}

#[inline(always)]
pub(crate) fn exclusive<T: Kind>(handle: Option<&mut Handle<T>>) -> Result<&mut T> {
    // SAFETY: with this tag it holds a `T`, which the header lets no other call use meanwhile.
    checked(handle.as_deref()).map(|tagged| unsafe { &mut (*tagged).value })
}

/// Gives the caller what `make` returns, or else null.
pub(crate) fn create<T: Kind>(
    out: Option<&mut *mut Handle<T>>,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    let out = required(out, T::NAME)?;
    *out = ptr::null_mut();
    *out = expose(Box::into_raw(Box::new(Tagged { tag: T::TAG, value: make()? })));
    Ok(())
}

/// # Safety
/// `handle` is null or a handle of any kind, which no other call is using. `T` is not `Permanent`.
pub(crate) unsafe fn destroy<T: Kind>(handle: *mut Handle<T>) -> Result<()> {
    // SAFETY: with this tag it came from `create`, and the caller gives it up.
    unsafe {
        let tagged = checked(handle.as_ref())?;
        // Volatile, so that the store outlives the block. It often catches a later use.
        (&raw mut (*tagged).tag).write_volatile(0);
        drop(Box::from_raw(tagged));
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn impostor(name: &str) -> Error {
    invalid(format_args!("`{name}` is not a live hsad_{name}"))
        .with_fix("check the order of the arguments, and that it was not destroyed")
}
