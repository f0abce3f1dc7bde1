//! Finds and rewrites the slots through which a loaded library calls other libraries.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::{io, slice};

use crate::Error;

/// The relocation types that fill an import slot: `GLOB_DAT` and `JUMP_SLOT`.
const SLOT_RELOCATIONS: &[u64] = if cfg!(target_arch = "x86_64") {
    &[6, 7]
} else if cfg!(target_arch = "aarch64") {
    &[1025, 1026]
} else {
    &[]
};

/// Without these, the runtime would look for the real driver.
const REQUIRED: [&str; 5] = ["open", "ioctl", "fopen", "opendir", "readdir"];

const DT_PLTRELSZ: u64 = 2;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;

/// A replacement for an imported function.
#[derive(Clone, Copy)]
pub(super) struct Hook {
    /// The function's name, then the names that other builds import it by.
    pub(super) names: &'static [&'static str],
    pub(super) function: *const (),
}

/// Lists hooks: `function as "alias" "alias"`, where each function has its original's name.
macro_rules! hooks {
    ($($function:ident $(as $($alias:literal)+)?),* $(,)?) => {
        vec![$($crate::attach::imports::Hook {
            names: &[stringify!($function) $($(, $alias)+)?],
            function: $function as *const (),
        }),*]
    };
}
pub(super) use hooks;

#[repr(C)]
struct Relocation {
    offset: u64,
    info: u64,
    addend: i64,
}

/// A loaded ELF object.
struct Object {
    base: usize,
    segments: &'static [libc::Elf64_Phdr],
}

/// Import slots, each with its hook, and the read-only pages that they may lie in.
pub(super) struct Slots {
    slots: Vec<(*mut *const (), Hook)>,
    protected: Vec<Range<usize>>,
}

/// The slots for `hooks` in the objects that hold any of `addresses`. They must stay loaded.
pub(super) fn find(addresses: &[usize], hooks: &[Hook]) -> Result<Slots, Error> {
    let mut found = Slots { slots: Vec::new(), protected: Vec::new() };
    let mut objects = loaded_objects();
    objects.retain(|object| addresses.iter().any(|address| object.holds(*address)));
    for object in objects {
        found.protected.extend(object.read_only_pages());
        for (name, slot) in object.imports() {
            let hook = hooks.iter().find(|hook| hook.names.contains(&name));
            found.slots.extend(hook.map(|hook| (slot, *hook)));
        }
    }
    let imported = |name: &str| found.slots.iter().any(|(_, hook)| hook.names[0] == name);
    match REQUIRED.into_iter().find(|name| !imported(name)) {
        Some(name) => Err(Error::runtime(format!("this build of it does not import `{name}`"))),
        None => Ok(found),
    }
}

impl Slots {
    /// What the objects call now in place of `name`.
    pub(super) fn current(&self, name: &str) -> Option<*const ()> {
        let (slot, _) = self.slots.iter().find(|(_, hook)| hook.names[0] == name)?;
        // SAFETY: the slot is in a loaded object.
        Some(unsafe { slot.read() })
    }

    /// # Safety
    ///
    /// Each hook has its original's signature, and no thread is running the objects' code.
    pub(super) unsafe fn redirect(&self) -> Result<(), Error> {
        self.protect(libc::PROT_READ | libc::PROT_WRITE)?;
        for (slot, hook) in &self.slots {
            // SAFETY: the loader wrote to this slot, and its page is writable again.
            unsafe { slot.write(hook.function) };
        }
        self.protect(libc::PROT_READ)
    }

    fn protect(&self, protection: c_int) -> Result<(), Error> {
        for pages in &self.protected {
            // SAFETY: these pages hold relocated data, and stay readable.
            if unsafe { libc::mprotect(pages.start as *mut c_void, pages.len(), protection) } != 0 {
                let cause = io::Error::last_os_error();
                return Err(Error::runtime(format!("its imports cannot be rewritten: {cause}")));
            }
        }
        Ok(())
    }
}

fn loaded_objects() -> Vec<Object> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and `list` is the vector below.
        unsafe {
            let segments = slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (*list.cast::<Vec<Object>>()).push(Object { base: (*info).dlpi_addr as _, segments });
        }
        0
    }
    let mut list = Vec::<Object>::new();
    // SAFETY: `add` gets the pointer that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut list).cast()) };
    list
}

impl Object {
    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.base.wrapping_add(segment.p_vaddr as usize);
            start..start + segment.p_memsz as usize
        })
    }

    fn holds(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|segment| segment.contains(&address))
    }

    /// The pages that the loader made read-only after relocation. It rounds both ends down.
    fn read_only_pages(&self) -> impl Iterator<Item = Range<usize>> {
        // SAFETY: `sysconf` has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let pages = move |bytes: Range<usize>| bytes.start / page * page..bytes.end / page * page;
        self.segments(libc::PT_GNU_RELRO).map(pages)
    }

    fn dynamic_value(&self, tag: u64) -> Option<usize> {
        let section = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the dynamic section is a loaded array of tags and values.
        let entries =
            unsafe { slice::from_raw_parts(section.start as *const [u64; 2], section.len() / 16) };
        let entry = entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag);
        entry.map(|entry| entry[1] as usize)
    }

    /// glibc relocates the dynamic section's addresses in place; other loaders do not.
    fn table<T>(&self, tag: u64) -> Option<*const T> {
        let address = self.dynamic_value(tag)?;
        Some(if address < self.base { self.base + address } else { address } as *const T)
    }

    fn relocations(&self, table: u64, size: u64) -> &[Relocation] {
        match (self.table(table), self.dynamic_value(size)) {
            // SAFETY: the loader processed this same table.
            (Some(table), Some(size)) => unsafe {
                slice::from_raw_parts(table, size / size_of::<Relocation>())
            },
            _ => &[],
        }
    }

    /// Each imported name with its slot. Builds with `-fno-plt` use only the second table.
    fn imports(&self) -> impl Iterator<Item = (&str, *mut *const ())> {
        let tables = self.table::<libc::Elf64_Sym>(DT_SYMTAB).zip(self.table::<c_char>(DT_STRTAB));
        let calls = self.relocations(DT_JMPREL, DT_PLTRELSZ);
        calls.iter().chain(self.relocations(DT_RELA, DT_RELASZ)).filter_map(move |relocation| {
            let (symbols, strings) = tables?;
            if !SLOT_RELOCATIONS.contains(&(relocation.info & 0xffff_ffff)) {
                return None;
            }
            // SAFETY: the loader looked up this same symbol by this same name.
            let name = unsafe {
                let symbol = &*symbols.add((relocation.info >> 32) as usize);
                CStr::from_ptr(strings.add(symbol.st_name as usize))
            };
            Some((name.to_str().ok()?, (self.base + relocation.offset as usize) as *mut _))
        })
    }
}
