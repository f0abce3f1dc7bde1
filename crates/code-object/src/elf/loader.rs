//! Checks all that the runtime's loader takes on trust.
//!
//! That loader (ROCr's `amd_elf_image.cpp`, `amd_hsa_code.cpp` and `executable.cpp`) is given no
//! size. It follows every index, offset and link in the file unchecked, so a corrupt one is a wild
//! read or write in the user's process. Each check here stands for one such use.

use std::ffi::CStr;

use object::LittleEndian as LE;
use object::elf;

use super::{Elf, Relocation, STT_KERNEL, Section, Segment, Symbol};
use crate::bytes::{lies_within, records, slice};
use crate::error::{Error, Result, ensure, within_limit};
use crate::limits;

/// ROCr 5 finds these sections by name, and casts them to their usual type.
const KNOWN_BY_NAME: [(&[u8], u32); 3] =
    [(b".note\0", elf::SHT_NOTE), (b".strtab\0", elf::SHT_STRTAB), (b".symtab\0", elf::SHT_SYMTAB)];

/// The loadable segments, in order of address and apart from one another.
pub(super) struct Segments<'a>(pub(super) Vec<&'a Segment>);

impl<'a> Segments<'a> {
    pub(super) fn of(file: Elf<'a>) -> Result<Self> {
        let segments: Vec<_> = file.segments_of(elf::PT_LOAD)?.collect();
        // The loader finds the base by asking for address 0, and may assert that it is loaded.
        let base = segments.first().map(|segment| segment.p_vaddr.get(LE));
        ensure!(base == Some(0), "it has no loadable segment at address 0");
        // The loader allocates up to the end of the last segment, and copies each one in.
        let mut end = 0;
        for segment in &segments {
            let (address, size) = (segment.p_vaddr.get(LE), segment.p_memsz.get(LE));
            let stored = file.segment_contents(segment)?.len() as u64;
            ensure!(
                stored <= size,
                "the segment at {address:#x} is larger in the file than loaded"
            );
            ensure!(address >= end, "the segment at {address:#x} is out of order");
            end = address.saturating_add(size);
            within_limit("the code object's loaded size", end, limits::LOADED_SIZE)?;
        }
        Ok(Self(segments))
    }

    /// The address just past all that is loaded.
    fn end(&self) -> u64 {
        self.0.last().map_or(0, |last| last.p_vaddr.get(LE) + last.p_memsz.get(LE))
    }

    /// The position of the segment that holds `size` bytes at `address`.
    pub(super) fn holding(&self, address: u64, size: u64) -> Option<usize> {
        let after = self.0.partition_point(|segment| segment.p_vaddr.get(LE) <= address);
        after.checked_sub(1).filter(|&index| {
            lies_within(address, size, self.0[index].p_vaddr.get(LE), self.0[index].p_memsz.get(LE))
        })
    }
}

/// A kernel or variable that the loader makes a symbol for.
pub(crate) struct Export<'a> {
    pub(crate) name: &'a str,
    pub(crate) address: u64,
    pub(crate) size: u64,
    /// Its descriptor, if it is a kernel.
    pub(crate) descriptor: Option<&'a [u8]>,
}

impl Export<'_> {
    /// Every HIP source file has one such variable, which is nothing of the user's.
    pub(crate) fn is_hip_marker(&self) -> bool {
        self.name.starts_with("__hip_cuid_")
    }
}

/// A code object that is safe to hand to the loader.
pub(crate) struct Image<'a> {
    pub(super) file: Elf<'a>,
    sections: &'a [Section],
    pub(super) segments: Segments<'a>,
    /// Symbols can share one long name, so the bytes of names that are read have a bound.
    name_budget: usize,
    pub(crate) exports: Vec<Export<'a>>,
    /// What relocations refer to and the file does not define.
    pub(crate) undefined: Vec<&'a str>,
    /// Whether the loader writes an address into the machine code.
    pub(crate) relocates_code: bool,
}

pub(super) struct SymbolTable<'a> {
    pub(super) symbols: &'a [Symbol],
    names: &'a [u8],
}

impl<'a> Image<'a> {
    pub(crate) fn check(file: Elf<'a>) -> Result<Self> {
        let versions = (file.header.e_ident.version, file.header.e_version.get(LE));
        ensure!(versions == (1, 1), "its ELF version is not 1");
        let mut image = Self {
            file,
            sections: file.sections()?,
            segments: Segments::of(file)?,
            name_budget: file.data.len().saturating_mul(8),
            exports: Vec::new(),
            undefined: Vec::new(),
            relocates_code: false,
        };
        image.check_sections()?;
        // LOADER_USE_DYNSYM makes the loader read the dynamic table, so both are checked.
        image.exports_of(elf::SHT_DYNSYM)?;
        image.exports = image.exports_of(elf::SHT_SYMTAB)?;
        for section in image.sections {
            if section.sh_type.get(LE) == elf::SHT_RELA {
                image.check_relocations(section)?;
            }
        }
        image.undefined.sort_unstable();
        image.undefined.dedup();
        Ok(image)
    }

    /// Whether `address` is in a segment of machine code.
    pub(crate) fn is_code(&self, address: u64) -> bool {
        let segment = self.segments.holding(address, 4);
        segment.is_some_and(|index| self.segments.0[index].p_flags.get(LE) & elf::PF_X != 0)
    }

    /// Whether some source file had a `static` variable of this name. Linking may add `.NUMBER`.
    pub(crate) fn has_local_variable(&self, name: &str) -> Result<bool> {
        let table = self.static_symbols()?;
        let is_it = |symbol: &Symbol| {
            let text = table.names.get(symbol.st_name.get(LE) as usize..).unwrap_or_default();
            (symbol.st_type(), symbol.st_bind()) == (elf::STT_OBJECT, elf::STB_LOCAL)
                && matches!(text.strip_prefix(name.as_bytes()), Some([0 | b'.', ..]))
        };
        Ok(table.symbols.iter().any(is_it))
    }

    pub(super) fn static_symbols(&self) -> Result<SymbolTable<'a>> {
        match self.sections.iter().find(|section| section.sh_type.get(LE) == elf::SHT_SYMTAB) {
            Some(section) => self.symbol_table(section),
            None => Ok(SymbolTable { symbols: &[], names: &[] }),
        }
    }

    /// The names of the functions whose machine code passes `test`.
    pub(crate) fn functions_where(&mut self, test: impl Fn(&[u8]) -> bool) -> Result<Vec<&'a str>> {
        let table = self.static_symbols()?;
        // Aliases share their code, so the bytes that are read have a bound.
        let (mut names, mut budget) = (Vec::new(), self.file.data.len().saturating_mul(8));
        for symbol in table.symbols {
            let is_function = matches!(symbol.st_type(), elf::STT_FUNC | STT_KERNEL);
            let Some(code) = self.stored_bytes(symbol).filter(|_| is_function) else { continue };
            ensure!(code.len() <= budget, "its functions overlap");
            budget -= code.len();
            if test(code) {
                names.push(self.name(&table, symbol)?);
            }
        }
        Ok(names)
    }

    fn stored_bytes(&self, symbol: &Symbol) -> Option<&'a [u8]> {
        let section = self.sections.get(usize::from(symbol.st_shndx.get(LE)))?;
        let offset = symbol.st_value.get(LE).checked_sub(section.sh_addr.get(LE))?;
        slice(self.file.contents(section).ok()?, "a symbol", offset, symbol.st_size.get(LE)).ok()
    }

    fn check_sections(&self) -> Result<()> {
        let header = self.file.header;
        // The loader knows no extended numbering.
        let count = header.e_shnum.get(LE);
        let is_plain = count != 0 && header.e_shstrndx.get(LE) < count.min(elf::SHN_LORESERVE);
        ensure!(is_plain && header.e_phnum.get(LE) != elf::PN_XNUM, "its section count is wrong");
        let names = self.file.section_names(self.sections)?;
        let size = self.size_for_loader()?;
        for (index, section) in self.sections.iter().enumerate() {
            let kind = section.sh_type.get(LE);
            ensure!((kind == elf::SHT_NULL) == (index == 0), "section {index} has the wrong type");
            ensure!(
                (section.sh_name.get(LE) as usize) < names.len(),
                "section {index} has no name"
            );
            let name = &names[section.sh_name.get(LE) as usize..];
            let is_misnamed =
                |&(known, its_kind): &(&[u8], u32)| name.starts_with(known) && kind != its_kind;
            ensure!(
                !KNOWN_BY_NAME.iter().any(is_misnamed),
                "section {index} has the wrong type for its name"
            );
            let stored = self.file.contents(section)?.len() as u64;
            let is_seen = stored == 0 || lies_within(section.sh_offset.get(LE), stored, 0, size);
            ensure!(is_seen, "section {index} overlaps the last part of the file");
            let align = section.sh_addralign.get(LE);
            let is_usable = align == 0 || (align.is_power_of_two() && align < u32::MAX.into());
            ensure!(is_usable, "section {index} has an alignment of {align}");
            let entry_size = match kind {
                elf::SHT_SYMTAB | elf::SHT_DYNSYM | elf::SHT_RELA => size_of::<Symbol>() as u64,
                elf::SHT_NOTE | elf::SHT_STRTAB => 1,
                _ => continue,
            };
            let is_compressed = section.sh_flags.get(LE) & u64::from(elf::SHF_COMPRESSED) != 0;
            let is_whole = stored.is_multiple_of(entry_size) && !is_compressed;
            ensure!(is_whole, "the table in section {index} cannot be read");
        }
        Ok(())
    }

    /// The loader takes the file to end with whichever section, or the section table, starts last.
    fn size_for_loader(&self) -> Result<u64> {
        let table = (self.file.header.e_shoff.get(LE), size_of_val(self.sections) as u64);
        let (mut start, mut size) = table;
        for section in self.sections {
            if section.sh_offset.get(LE) > start {
                start = section.sh_offset.get(LE);
                let is_stored = section.sh_type.get(LE) != elf::SHT_NOBITS;
                size = if is_stored { section.sh_size.get(LE) } else { 0 };
            }
        }
        let length = self.file.data.len() as u64;
        ensure!(lies_within(start, size, 0, length), "a section starts past its end");
        let segments = size_of_val(self.file.segments()?) as u64;
        for (at, bytes) in [table, (self.file.header.e_phoff.get(LE), segments)] {
            ensure!(lies_within(at, bytes, 0, start + size), "a header table is out of place");
        }
        Ok(start + size)
    }

    fn symbol_table(&self, section: &Section) -> Result<SymbolTable<'a>> {
        let symbols = self.entries(section, "a symbol table")?;
        Ok(SymbolTable {
            symbols,
            names: self.file.strings(self.sections, section.sh_link.get(LE))?,
        })
    }

    fn entries<T: object::Pod>(&self, section: &Section, what: &'static str) -> Result<&'a [T]> {
        let contents = self.file.contents(section)?;
        records(contents, what, 0, (contents.len() / size_of::<T>()) as u64)
    }

    fn name(&mut self, table: &SymbolTable<'a>, symbol: &Symbol) -> Result<&'a str> {
        let rest = table.names.get(symbol.st_name.get(LE) as usize..).unwrap_or_default();
        let name = CStr::from_bytes_until_nul(rest).ok().and_then(|name| name.to_str().ok());
        let name = name.ok_or_else(|| Error::Corrupt("a symbol's name cannot be read".into()))?;
        ensure!(name.len() <= self.name_budget, "its symbols' names overlap");
        self.name_budget -= name.len();
        Ok(name)
    }

    fn exports_of(&mut self, kind: u32) -> Result<Vec<Export<'a>>> {
        let mut tables = self.sections.iter().filter(|section| section.sh_type.get(LE) == kind);
        let Some(section) = tables.next() else { return Ok(Vec::new()) };
        ensure!(tables.next().is_none(), "it has two symbol tables of one kind");
        let table = self.symbol_table(section)?;
        let mut exports = Vec::new();
        for symbol in table.symbols {
            let has_name = (symbol.st_name.get(LE) as usize) < table.names.len();
            ensure!(has_name, "a symbol's name lies outside its string table");
            let is_global = symbol.st_bind() != elf::STB_LOCAL;
            if symbol.st_type() == STT_KERNEL || (symbol.st_type() == elf::STT_OBJECT && is_global)
            {
                let name = self.name(&table, symbol)?;
                exports.push(self.export(name, symbol)?);
            }
        }
        Ok(exports)
    }

    fn export(&self, name: &'a str, symbol: &Symbol) -> Result<Export<'a>> {
        let (address, size) = (symbol.st_value.get(LE), symbol.st_size.get(LE));
        let section = match symbol.st_shndx.get(LE) {
            elf::SHN_UNDEF => return Err(undefined(name)),
            index => self.sections.get(usize::from(index)),
        };
        let Some(section) = section else {
            return Err(Error::Corrupt(format!("the symbol `{name}` is in no section")));
        };
        let start = section.sh_addr.get(LE);
        let is_loaded = lies_within(address, size, start, section.sh_size.get(LE))
            && self.segments.holding(start, section.sh_size.get(LE)).is_some()
            && address < self.segments.end();
        ensure!(is_loaded, "the symbol `{name}` lies outside what is loaded");
        let descriptor_size = match symbol.st_type() {
            _ if name.ends_with(".kd") => super::descriptor::SIZE,
            STT_KERNEL => super::descriptor::V2_SIZE,
            _ => return Ok(Export { name, address, size, descriptor: None }),
        };
        let rest = self.file.contents(section)?.get((address - start) as usize..);
        let descriptor = rest.and_then(|rest| rest.get(..descriptor_size));
        ensure!(descriptor.is_some(), "the descriptor `{name}` is cut short");
        Ok(Export { name, address, size, descriptor })
    }

    fn check_relocations(&mut self, section: &Section) -> Result<()> {
        let linked = self.sections.get(section.sh_link.get(LE) as usize);
        let patched = section.sh_info.get(LE) as usize;
        let (Some(linked), true) = (linked, patched < self.sections.len()) else {
            return Err(Error::Corrupt("a relocation table refers to no section".into()));
        };
        // What the linker has applied already, and `--emit-relocs` keeps, names a section.
        if patched != 0 {
            return Ok(());
        }
        let has_symbols = matches!(linked.sh_type.get(LE), elf::SHT_SYMTAB | elf::SHT_DYNSYM);
        ensure!(has_symbols, "a relocation table has no symbol table");
        let table = self.symbol_table(linked)?;
        for relocation in self.entries(section, "a relocation table")? {
            self.check_relocation(relocation, &table)?;
        }
        Ok(())
    }

    fn check_relocation(&mut self, relocation: &Relocation, table: &SymbolTable<'a>) -> Result<()> {
        let address = relocation.r_offset.get(LE);
        let size = match relocation.r_type(LE, false) {
            ABS32_LO | ABS32_HI | ABS32 => 4,
            ABS64 | RELATIVE64 => 8,
            kind => {
                return Err(Error::Corrupt(format!("no loader applies relocation type {kind}")));
            }
        };
        let is_loaded = self.segments.holding(address, size).is_some();
        ensure!(is_loaded, "the relocation at {address:#x} lies outside what is loaded");
        self.relocates_code |= self.is_code(address);
        let index = relocation.r_sym(LE, false) as usize;
        let Some(symbol) = table.symbols.get(index) else {
            return Err(Error::Corrupt(format!("the relocation at {address:#x} has no symbol")));
        };
        let is_defined = symbol.st_shndx.get(LE) != elf::SHN_UNDEF;
        match symbol.st_type() {
            elf::STT_NOTYPE if index == 0 || is_defined => {}
            elf::STT_NOTYPE => {
                let name = self.name(table, symbol)?;
                self.undefined.push(name);
            }
            _ if !is_defined => return Err(undefined(self.name(table, symbol)?)),
            _ => {
                let is_loaded = self.segments.holding(symbol.st_value.get(LE), 1).is_some();
                ensure!(is_loaded, "the relocation at {address:#x} points outside what is loaded");
            }
        }
        Ok(())
    }
}

const ABS32_LO: u32 = 1;
const ABS32_HI: u32 = 2;
const ABS64: u32 = 3;
const ABS32: u32 = 6;
const RELATIVE64: u32 = 13;

fn undefined(name: &str) -> Error {
    Error::Unsupported(format!(
        "the code uses `{name}` without defining it; link its definition in"
    ))
}
