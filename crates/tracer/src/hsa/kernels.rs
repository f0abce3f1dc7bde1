//! The names behind the kernel objects in packets.
//!
//! A library may load thousands of kernels and run three, so a name is fetched and written only at
//! the kernel's first dispatch.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hsa_dispatch_timeline::format::Definition;
use hsa_dispatch_timeline::format::events::NO_KERNEL;
use hsa_sys::*;
use parking_lot::Mutex;

use super::real;
use crate::record::Session;

static KERNELS: Mutex<Kernels> = Mutex::new(Kernels { by_object: BTreeMap::new(), named: 0 });
/// Changes whenever an address may have come to mean another kernel. Relaxed: the program itself
/// orders loading before dispatching.
static GENERATION: AtomicU64 = AtomicU64::new(1);

struct Kernels {
    by_object: BTreeMap<u64, Kernel>,
    named: u32,
}

struct Kernel {
    executable: u64,
    symbol: hsa_executable_symbol_t,
    id: Option<u32>,
}

/// The kernel that a queue ran last, which saves most dispatches the search.
#[derive(Default)]
pub(crate) struct LastKernel {
    generation: u64,
    object: u64,
    id: u32,
}

impl LastKernel {
    /// The number under which the kernel at `object` is defined in the trace.
    #[inline]
    pub(crate) fn id_of(&mut self, session: &Session, object: u64) -> u32 {
        let generation = GENERATION.load(Relaxed);
        if (self.generation, self.object) != (generation, object) {
            *self = Self { generation, object, id: look_up(session, object) };
        }
        self.id
    }
}

fn look_up(session: &Session, object: u64) -> u32 {
    let Kernels { by_object, named } = &mut *KERNELS.lock();
    let Some(kernel) = by_object.get_mut(&object) else { return NO_KERNEL };
    *kernel.id.get_or_insert_with(|| {
        *named += 1;
        // SAFETY: a kernel leaves the map, under this lock, before its executable is destroyed.
        session.define(Definition::Kernel { id: *named, name: unsafe { name_of(kernel.symbol) } });
        *named
    })
}

/// # Safety
/// `symbol` is live, and `T` is the attribute's type.
unsafe fn info<T: Default>(symbol: hsa_executable_symbol_t, attribute: u32) -> T {
    let mut value = T::default();
    // SAFETY: the caller's promise.
    unsafe { real::hsa_executable_symbol_get_info(symbol, attribute, (&raw mut value).cast()) };
    value
}

/// # Safety
/// `symbol` is live.
unsafe fn name_of(symbol: hsa_executable_symbol_t) -> String {
    // SAFETY: the buffer has the length that the runtime asks for, and room for a terminator.
    let name = unsafe {
        let length = info::<u32>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH) as usize;
        let mut name = vec![0u8; length + 1];
        let attribute = HSA_EXECUTABLE_SYMBOL_INFO_NAME;
        real::hsa_executable_symbol_get_info(symbol, attribute, name.as_mut_ptr().cast());
        name
    };
    let name = String::from_utf8_lossy(&name);
    let name = name.trim_end_matches('\0');
    name.strip_suffix(".kd").unwrap_or(name).into()
}

/// # Safety
/// `executable` is frozen.
pub(super) unsafe fn learn(executable: hsa_executable_t) {
    unsafe extern "C" fn visit(
        executable: hsa_executable_t,
        symbol: hsa_executable_symbol_t,
        _: *mut c_void,
    ) -> hsa_status_t {
        // SAFETY: the runtime passes a live symbol, and these are the attributes' types.
        unsafe {
            if info::<u32>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE) == HSA_SYMBOL_KIND_KERNEL {
                let object = info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
                let kernel = Kernel { executable: executable.handle, symbol, id: None };
                KERNELS.lock().by_object.insert(object, kernel);
            }
        }
        HSA_STATUS_SUCCESS
    }
    // SAFETY: the caller's promise.
    unsafe { real::hsa_executable_iterate_symbols(executable, Some(visit), ptr::null_mut()) };
    GENERATION.fetch_add(1, Relaxed);
}

pub(super) fn forget(executable: hsa_executable_t) {
    KERNELS.lock().by_object.retain(|_, kernel| kernel.executable != executable.handle);
    GENERATION.fetch_add(1, Relaxed);
}

pub(super) fn forget_all() {
    KERNELS.lock().by_object.clear();
}
