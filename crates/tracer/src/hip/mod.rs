//! Stands in for HIP's functions: each records the call and forwards it unchanged.

#[macro_use]
mod functions;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::catalog::{FIRST_HIP, Signature};

// The catalog knows these types by their names.
type Status = u32;
type Pointer = *mut c_void;
type Output = *mut Pointer;
type Text = *const c_char;

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

/// `hipErrorSharedObjectSymbolNotFound`, for a program that found our function and has no HIP.
const NOT_FOUND: Status = 302;

macro_rules! symbol {
    ($name:ident) => {
        stringify!($name)
    };
    ($name:ident $mangled:literal) => {
        $mangled
    };
}

macro_rules! interpose {
    ($($name:ident $(= $mangled:literal)? ($($argument:ident: $type:ty),* $(,)?);)*) => {
        #[allow(nonstandard_style, clippy::enum_variant_names)]
        enum Id { $($name),* }

        pub(crate) const SIGNATURES: &[Signature] =
            &[$(signature!($name($($argument: $type),*) Status)),*];

        $(
            #[allow(nonstandard_style)]
            #[unsafe(export_name = symbol!($name $($mangled)?))]
            unsafe extern "C-unwind" fn $name($($argument: $type),*) -> Status {
                type Function = unsafe extern "C-unwind" fn($($type),*) -> Status;
                static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
                let Some(real) = find(&REAL, symbol!($name $($mangled)?)) else { return NOT_FOUND };
                // SAFETY: HIP's function has this signature, and gets its caller's own arguments.
                unsafe {
                    let real = mem::transmute::<Pointer, Function>(real);
                    recorded!(FIRST_HIP + Id::$name as u16, ($($argument: $type),*), real($($argument),*))
                }
            }
        )*
    };
}

hip_functions!(interpose);

/// HIP's own `symbol`. Relaxed will do for the cache: every thread would find the same address.
#[inline(always)]
fn find(cache: &AtomicPtr<c_void>, symbol: &str) -> Option<Pointer> {
    let mut real = cache.load(Relaxed);
    if real.is_null() {
        real = look_up(symbol)?;
        cache.store(real, Relaxed);
    }
    Some(real)
}

#[cold]
fn look_up(symbol: &str) -> Option<Pointer> {
    let symbol = CString::new(symbol).ok()?;
    // SAFETY: the names are C strings, and nothing new is loaded.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, symbol.as_ptr());
        // A plug-in, such as a Python extension, brings HIP in without making it global.
        let path = loaded_hip();
        // The reference is never given up, so the addresses stay good.
        let hip = path.map(|path| libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD));
        let real = match hip.filter(|hip| !hip.is_null()) {
            Some(hip) if next.is_null() => libc::dlsym(hip, symbol.as_ptr()),
            _ => next,
        };
        (!real.is_null()).then_some(real)
    }
}

fn loaded_hip() -> Option<CString> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, found: Pointer) -> c_int {
        // SAFETY: the loader passes a library's description, and our own pointer.
        let (path, found) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *found.cast::<Option<CString>>()) };
        let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        *found = file.starts_with(b"libamdhip64").then(|| path.into());
        found.is_some().into()
    }
    let mut found: Option<CString> = None;
    // SAFETY: `visit` expects a pointer to this type.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}
