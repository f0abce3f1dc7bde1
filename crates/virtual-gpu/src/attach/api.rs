//! Watches the runtime's API table for what a driver cannot see: a queue's type, small buffers,
//! signals, executables and the names of kernels. Calls that submit work are left
//! alone, except that `torn-slots` looks at the rings after each call that moves a write index.

use std::ffi::c_void;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{device, files};
use crate::check::Executable;
use crate::chip::{Engine, Role, take_last_created_queue};

type Status = u32;
type Handle = u64;
type Visitor = unsafe extern "C" fn(Handle, Handle, *mut c_void) -> Status;
type SymbolVisitor = unsafe extern "C" fn(Handle, Handle, Handle, *mut c_void) -> Status;

const SUCCESS: Status = 0;
const QUEUE_TYPE_MULTI: u32 = 0;
const QUEUE_TYPE_SINGLE: u32 = 1;
const POOL_EXECUTABLE: u32 = 4;
const EXTENSION_LOADER: u16 = 0x201;
const CODE_OBJECT_AGENT: u32 = 3;
const CODE_OBJECT_LOAD_BASE: u32 = 9;
const CODE_OBJECT_LOAD_SIZE: u32 = 10;
const SYMBOL_KIND: u32 = 0;
const SYMBOL_NAME_LENGTH: u32 = 1;
const SYMBOL_NAME: u32 = 2;
const SYMBOL_KERNEL_OBJECT: u32 = 22;
const SYMBOL_KIND_KERNEL: u32 = 1;

/// The start of `HsaApiTable`.
#[repr(C)]
pub(super) struct Tables {
    version: [u32; 4],
    core: *mut u8,
    amd: *mut u8,
}

/// The start of `hsa_ven_amd_loader_1_01_pfn_t`.
#[repr(C)]
#[derive(Default)]
struct Loader {
    queries: [usize; 3],
    each_code_object: Option<unsafe extern "C" fn(Handle, Visitor, *mut c_void) -> Status>,
    code_object_info: Option<unsafe extern "C" fn(Handle, u32, *mut c_void) -> Status>,
}

/// Declares, for each entry of the table, a module that keeps and calls the runtime's function.
macro_rules! originals {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        mod $name {
            use super::*;

            /// Relaxed: `hsa_init` stores it, and every caller comes after `hsa_init`.
            pub(super) static ORIGINAL: AtomicUsize = AtomicUsize::new(0);

            /// # Safety
            ///
            /// `on_load` has run, and the arguments are as the HSA function requires.
            #[allow(clippy::too_many_arguments, reason = "the signature is the runtime's")]
            pub(super) unsafe fn call($($argument: $type),*) -> Status {
                type Function = unsafe extern "C" fn($($type),*) -> Status;
                // SAFETY: the address came from this function's entry in the table.
                unsafe { mem::transmute::<usize, Function>(ORIGINAL.load(Relaxed))($($argument),*) }
            }
        }
    )*};
}

originals! {
    queue_create(a: Handle, b: u32, c: u32, d: usize, e: usize, f: u32, g: u32, h: usize);
    intercept_create(a: Handle, b: u32, c: u32, d: usize, e: usize, f: u32, g: u32, h: usize);
    memory_allocate(region: Handle, size: u64, address: *mut u64);
    memory_free(address: u64);
    pool_allocate(pool: Handle, size: u64, flags: u32, address: *mut u64);
    pool_free(address: u64);
    signal_destroy(signal: Handle);
    executable_freeze(executable: Handle, options: usize);
    executable_destroy(executable: Handle);
    each_symbol(executable: Handle, agent: Handle, visit: SymbolVisitor, data: *mut c_void);
    symbol_info(symbol: Handle, attribute: u32, value: *mut c_void);
    extension_table(extension: u16, major: u16, size: usize, table: *mut Loader);
}

/// Passes news on, except in a forked child: there the engine's lock may be held for good.
fn tell_engine(tell: impl FnOnce(&mut Engine)) {
    if !files::is_inherited() {
        tell(&mut device().chip.engine());
    }
}

/// Wraps one of the two functions that create a queue. They have the same signature.
macro_rules! queue_creator {
    ($name:ident, $single:expr, $multi:expr) => {
        unsafe extern "C" fn $name(
            agent: Handle,
            size: u32,
            kind: u32,
            callback: usize,
            data: usize,
            private: u32,
            group: u32,
            queue: usize,
        ) -> Status {
            let status =
                // SAFETY: the caller's own arguments.
                unsafe { $name::call(agent, size, kind, callback, data, private, group, queue) };
            // The runtime may create a queue of its own first, but never afterwards.
            let (id, role) = match (status, kind, take_last_created_queue()) {
                (SUCCESS, QUEUE_TYPE_SINGLE, Some(id)) => (id, $single),
                (SUCCESS, QUEUE_TYPE_MULTI, Some(id)) => (id, $multi),
                _ => return status,
            };
            tell_engine(|engine| engine.adopt(&device().config, id, role));
            status
        }
    };
}

queue_creator!(queue_create, Role::SingleProducer, Role::MultiProducer);
queue_creator!(intercept_create, Role::Intercepted, Role::Intercepted);

/// The core table has this many entries in a row that store, swap or add to a write index.
const INDEX_MOVERS: usize = 10;
/// Relaxed: as for the other originals.
static MOVE_INDEX: [AtomicUsize; INDEX_MOVERS] = [const { AtomicUsize::new(0) }; INDEX_MOVERS];

/// Stands for each of them. They take up to three words and return at most one, and the supported
/// calling conventions ignore the rest.
unsafe extern "C" fn move_index<const ENTRY: usize>(queue: usize, a: u64, b: u64) -> u64 {
    type Function = unsafe extern "C" fn(usize, u64, u64) -> u64;
    // SAFETY: the address came from this entry of the table, and the arguments are the caller's.
    let result =
        unsafe { mem::transmute::<usize, Function>(MOVE_INDEX[ENTRY].load(Relaxed))(queue, a, b) };
    tell_engine(|engine| engine.observe(device()));
    result
}

/// The runtime calls this at the end of each `hsa_init` that starts it.
pub(super) unsafe extern "C" fn on_load(tables: &Tables) -> bool {
    // Newer layouts may move any entry, and the wrong offset calls another function.
    if !(1..=3).contains(&tables.version[0]) {
        return false;
    }
    tell_engine(Engine::runtime_started);
    let (core, amd) = (tables.core, tables.amd);
    let keep = |table: *mut u8, offset: usize, original: &AtomicUsize, wrapper: *const ()| {
        // SAFETY: both tables are writable arrays of function pointers, longer than any offset.
        let entry = unsafe { &mut *table.add(offset).cast::<usize>() };
        if *entry != wrapper as usize {
            original.store(*entry, Relaxed);
        }
        if !wrapper.is_null() {
            *entry = wrapper as usize;
        }
    };
    macro_rules! wrap {
        ($($table:ident[$offset:expr] = $name:ident;)*) => {
            $(keep($table, $offset, &$name::ORIGINAL, $name as *const ());)*
        };
    }
    keep(core, 760, &symbol_info::ORIGINAL, std::ptr::null());
    keep(core, 1000, &each_symbol::ORIGINAL, std::ptr::null());
    keep(core, 800, &extension_table::ORIGINAL, std::ptr::null());
    wrap! {
        core[72] = queue_create;
        core[688] = executable_destroy;
        core[704] = executable_freeze;
    }
    // This entry moved within version 1. A table's second word is its size, which dates it.
    // SAFETY: each table starts with its version.
    match (tables.version[0], unsafe { amd.cast::<u32>().add(1).read() }) {
        (1, 400) => keep(amd, 296, &intercept_create::ORIGINAL, intercept_create as *const ()),
        (3, _) => keep(amd, 312, &intercept_create::ORIGINAL, intercept_create as *const ()),
        _ => {}
    }
    if device().config.torn_slots {
        macro_rules! wrap_movers {
            ($($entry:literal)*) => {
                $(keep(core, 136 + 8 * $entry, &MOVE_INDEX[$entry], move_index::<$entry> as _);)*
            };
        }
        wrap_movers!(0 1 2 3 4 5 6 7 8 9);
    }
    if device().config.check || device().config.is_harsh() {
        wrap! {
            core[280] = memory_allocate;
            core[288] = memory_free;
            core[320] = signal_destroy;
            amd[120] = pool_allocate;
            amd[128] = pool_free;
        }
    }
    true
}

unsafe extern "C" fn memory_allocate(region: Handle, size: u64, address: *mut u64) -> Status {
    // SAFETY: the caller's own arguments.
    unsafe { allocated(memory_allocate::call(region, size, address), address, size, 0) }
}

unsafe extern "C" fn pool_allocate(pool: Handle, size: u64, flags: u32, at: *mut u64) -> Status {
    // SAFETY: the caller's own arguments.
    unsafe { allocated(pool_allocate::call(pool, size, flags, at), at, size, flags) }
}

/// # Safety
///
/// `address` holds the allocation if `status` is success.
unsafe fn allocated(status: Status, address: *mut u64, size: u64, flags: u32) -> Status {
    if status == SUCCESS {
        // SAFETY: the caller's promise.
        let start = unsafe { *address };
        let executable = flags & POOL_EXECUTABLE != 0;
        tell_engine(|engine| engine.buffer_allocated(device(), start..start + size, executable));
    }
    status
}

unsafe extern "C" fn memory_free(address: u64) -> Status {
    tell_engine(|engine| engine.before_release(device(), |checker, at| checker.free(at, address)));
    // SAFETY: the caller's own argument.
    unsafe { memory_free::call(address) }
}

unsafe extern "C" fn pool_free(address: u64) -> Status {
    tell_engine(|engine| engine.before_release(device(), |checker, at| checker.free(at, address)));
    // SAFETY: the caller's own argument.
    unsafe { pool_free::call(address) }
}

unsafe extern "C" fn signal_destroy(signal: Handle) -> Status {
    tell_engine(|engine| {
        engine.before_release(device(), |checker, at| checker.destroy_signal(at, signal));
    });
    // SAFETY: the caller's own argument.
    unsafe { signal_destroy::call(signal) }
}

unsafe extern "C" fn executable_freeze(executable: Handle, options: usize) -> Status {
    // SAFETY: the caller's own arguments.
    let status = unsafe { executable_freeze::call(executable, options) };
    if status == SUCCESS {
        let described = describe(executable);
        tell_engine(|engine| engine.executable_frozen(device(), executable, described));
    }
    status
}

unsafe extern "C" fn executable_destroy(executable: Handle) -> Status {
    tell_engine(|engine| {
        engine.before_release(device(), |checker, at| checker.destroy_executable(at, executable));
        engine.parts.executables.remove(executable);
    });
    // SAFETY: the caller's own argument.
    unsafe { executable_destroy::call(executable) }
}

/// Where a frozen executable was loaded, and its kernels.
fn describe(executable: Handle) -> Executable {
    unsafe extern "C" fn collect(_: Handle, item: Handle, list: *mut c_void) -> Status {
        // SAFETY: `list` is one of the vectors below.
        unsafe { (*list.cast::<Vec<Handle>>()).push(item) };
        SUCCESS
    }
    unsafe extern "C" fn collect_symbol(_: Handle, _: Handle, s: Handle, l: *mut c_void) -> Status {
        // SAFETY: as above.
        unsafe { collect(0, s, l) }
    }

    let mut described = Executable::default();
    let mut loader = Loader::default();
    let mut code_objects = Vec::<Handle>::new();
    // SAFETY: every handle comes from the runtime, and every value has its attribute's type.
    unsafe {
        extension_table::call(EXTENSION_LOADER, 1, size_of::<Loader>(), &mut loader);
        let (Some(each), Some(info)) = (loader.each_code_object, loader.code_object_info) else {
            return described;
        };
        each(executable, collect, (&raw mut code_objects).cast());
        for code_object in code_objects {
            let [agent, base, size] =
                [CODE_OBJECT_AGENT, CODE_OBJECT_LOAD_BASE, CODE_OBJECT_LOAD_SIZE].map(|what| {
                    let mut value = 0_u64;
                    info(code_object, what, (&raw mut value).cast());
                    value
                });
            described.ranges.push(base..base + size);
            let mut symbols = Vec::<Handle>::new();
            each_symbol::call(executable, agent, collect_symbol, (&raw mut symbols).cast());
            described.kernels.extend(symbols.into_iter().filter_map(|symbol| kernel(symbol)));
        }
    }
    described
}

/// The kernel object and the name of `symbol`, if it is a kernel.
///
/// # Safety
///
/// `symbol` belongs to a live executable.
unsafe fn kernel(symbol: Handle) -> Option<(u64, String)> {
    let (mut kind, mut length, mut object) = (0_u32, 0_u32, 0_u64);
    // SAFETY: every value has its attribute's type, and the name's buffer has the stated length.
    let name = unsafe {
        symbol_info::call(symbol, SYMBOL_KIND, (&raw mut kind).cast());
        if kind != SYMBOL_KIND_KERNEL {
            return None;
        }
        symbol_info::call(symbol, SYMBOL_KERNEL_OBJECT, (&raw mut object).cast());
        symbol_info::call(symbol, SYMBOL_NAME_LENGTH, (&raw mut length).cast());
        let mut name = vec![0_u8; length as usize + 1];
        symbol_info::call(symbol, SYMBOL_NAME, name.as_mut_ptr().cast());
        String::from_utf8_lossy(&name[..length as usize]).into_owned()
    };
    Some((object, name.strip_suffix(".kd").unwrap_or(&name).to_owned()))
}
