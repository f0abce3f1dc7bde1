//! The runtime's tools interface: it loads this library and lets it edit its table of functions.

mod calls;
pub(crate) mod clock;
pub(crate) mod kernels;
mod layout;
mod overrides;

use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use self::calls::{Id, NEXT, REAL};
pub(crate) use self::calls::{SIGNATURES, real};
use self::layout::Tables;
use crate::queue::{self, Interception};
use crate::record::Session;

/// The runtime calls this at the end of each `hsa_init` that starts it.
///
/// # Safety
/// `tables` are the runtime's, and no other thread is calling through them.
#[unsafe(export_name = "OnLoad")]
unsafe extern "C" fn on_load(tables: &Tables) -> bool {
    let Some(session) = Session::get() else { return false };
    stay_loaded();
    // SAFETY: the caller's promise.
    let Ok(entries) = (unsafe { tables.entries() }).map_err(|why| session.note(why)) else {
        return false;
    };
    // The call that is loading us came too early to be wrapped. This stands for its last part.
    // SAFETY: `hsa_init` has no arguments, and the entries are those of a known layout.
    unsafe {
        crate::call::record(Id::hsa_init as u16, &[], || {
            install(session, &entries, tables.is_rocm_6_or_later());
            hsa_sys::HSA_STATUS_SUCCESS
        })
    };
    true
}

/// The runtime calls this at the start of the `hsa_shut_down` that stops it.
#[unsafe(export_name = "OnUnload")]
extern "C" fn on_unload() {
    queue::stop();
    kernels::forget_all();
}

/// # Safety
/// Each entry is writable, and holds the function of its name.
unsafe fn install(
    session: &'static Session,
    entries: &[(String, *mut usize)],
    is_rocm_6_or_later: bool,
) {
    let wrappers = calls::wrappers();
    for (name, entry) in entries {
        let Some(id) = SIGNATURES.iter().position(|signature| signature.name == name) else {
            continue;
        };
        // SAFETY: the caller's promise.
        let entry = unsafe { &mut **entry };
        // Loaded twice, we must not become our own original.
        if *entry != 0 && *entry != wrappers[id] {
            REAL[id].store(*entry, Relaxed);
            NEXT[id].store(*entry, Relaxed);
            *entry = wrappers[id];
        }
    }
    let private = |wanted: &str| {
        let &(_, entry) = entries.iter().find(|(name, _)| name == wanted)?;
        // SAFETY: the caller's promise.
        Some(unsafe { *entry }).filter(|&address| address != 0)
    };
    if let (true, Some(create), Some(register)) = (
        session.settings.packets,
        private("hsa_amd_queue_intercept_create"),
        private("hsa_amd_queue_intercept_register"),
    ) {
        for (id, function) in overrides::all() {
            NEXT[id as usize].store(function as usize, Relaxed);
        }
        // SAFETY: the addresses are of these two functions, and `real` is ready.
        unsafe {
            clock::calibrate();
            queue::start(
                session,
                Interception::from_addresses(create, register, is_rocm_6_or_later),
            );
        }
    }
}

/// The runtime closes its tools at shutdown, but our thread and handlers need their code.
fn stay_loaded() {
    // SAFETY: `dladdr` fills in `info`, whose file name is then that of a loaded library.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        if libc::dladdr((stay_loaded as *const ()).cast(), &mut info) != 0 {
            libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}
