//! Gives a stripped code object back what the runtime's loader needs.
//!
//! The loader finds kernels through `.symtab` and everything else through section headers, and
//! `strip` removes the one or both. The dynamic segment still has all the facts, so new tables are
//! appended. Nothing that is loaded moves.

use object::elf::{self, Dyn64};
use object::pod::{bytes_of, bytes_of_slice};
use object::{LittleEndian as LE, U16, U32, U64};

use super::loader::Segments;
use super::{Elf, Header, Identity, Section, Symbol};
use crate::bytes::{Cursor, records};
use crate::error::{Error, Result, ensure};

const NAMES: &[u8] = b"\0.shstrtab\0.strtab\0.symtab\0.rela.dyn\0.note\0.load\0";
const NAMES_INDEX: u16 = 1;
const STRINGS_INDEX: u32 = 2;
const SYMBOLS_INDEX: u32 = 3;
/// From here on, each segment has two sections: its bytes in the file, and the zeros after them.
const FIRST_SEGMENT_INDEX: usize = 4;

/// A copy of `file` with a symbol table and section headers, or `None` if it has them.
pub(crate) fn with_symbol_table(file: Elf<'_>) -> Result<Option<Vec<u8>>> {
    if file.sections()?.iter().any(|section| section.sh_type.get(LE) == elf::SHT_SYMTAB) {
        return Ok(None);
    }
    let dynamic = Dynamic::of(file)?;
    let mut output = file.data.to_vec();
    let mut append = |bytes: &[u8]| {
        let offset = output.len().next_multiple_of(8);
        output.resize(offset, 0);
        output.extend_from_slice(bytes);
        (offset as u64, bytes.len() as u64)
    };
    let names = append(NAMES);
    let symbols = append(bytes_of_slice(&dynamic.symbols()?));
    let sections = dynamic.sections(names, symbols)?;
    ensure!(sections.len() < elf::SHN_LORESERVE.into(), "it has too many segments");
    let header = Header {
        e_shoff: U64::new(LE, append(bytes_of_slice(&sections)).0),
        e_shentsize: U16::new(LE, size_of::<Section>() as u16),
        e_shnum: U16::new(LE, sections.len() as u16),
        e_shstrndx: U16::new(LE, NAMES_INDEX),
        ..*file.header
    };
    output[..size_of::<Header>()].copy_from_slice(bytes_of(&header));
    // The target can come from the notes, which are now those of the segments.
    let is_same = Identity::of(Elf::parse(&output)?)?.target == Identity::of(file)?.target;
    ensure!(is_same, "its sections and its segments name different targets");
    Ok(Some(output))
}

struct Dynamic<'a> {
    file: Elf<'a>,
    segments: Segments<'a>,
    entries: &'a [Dyn64<LE>],
}

impl<'a> Dynamic<'a> {
    fn of(file: Elf<'a>) -> Result<Self> {
        let segment = file.segments_of(elf::PT_DYNAMIC)?.next().ok_or_else(no_symbols)?;
        let contents = file.segment_contents(segment)?;
        let count = contents.len() / size_of::<Dyn64<LE>>();
        let entries = records(contents, "the dynamic segment", 0, count as u64)?;
        Ok(Self { file, segments: Segments::of(file)?, entries })
    }

    fn value(&self, tag: u32) -> Option<u64> {
        let entry = self.entries.iter().find(|entry| entry.d_tag.get(LE) == u64::from(tag))?;
        Some(entry.d_val.get(LE))
    }

    /// Where in the file the address under `tag` is.
    fn offset(&self, tag: u32) -> Option<u64> {
        let address = self.value(tag)?;
        let segment = self.segments.0[self.segments.holding(address, 1)?];
        Some(segment.p_offset.get(LE) + (address - segment.p_vaddr.get(LE)))
    }

    /// Only the hash tables tell how many symbols there are.
    fn symbol_count(&self) -> Result<u64> {
        let table = |offset| Cursor::new(self.file.data, "the symbol hash table", offset);
        if let Some(offset) = self.offset(elf::DT_HASH) {
            return Ok(table(offset + 4).u32()?.into());
        }
        let mut cursor = table(self.offset(elf::DT_GNU_HASH).ok_or_else(no_symbols)?);
        let (buckets, first_hashed, filter_words) = (cursor.u32()?, cursor.u32()?, cursor.u32()?);
        cursor.take(4 + 8 * u64::from(filter_words))?;
        let mut last_chain = 0;
        for _ in 0..buckets {
            last_chain = last_chain.max(cursor.u32()?);
        }
        let Some(skipped) = last_chain.checked_sub(first_hashed) else {
            return Ok(first_hashed.into());
        };
        cursor.take(4 * u64::from(skipped))?;
        let mut count = u64::from(last_chain) + 1;
        while cursor.u32()? & 1 == 0 {
            count += 1;
        }
        Ok(count)
    }

    /// The dynamic symbols, each in its new section.
    fn symbols(&self) -> Result<Vec<Symbol>> {
        let offset = self.offset(elf::DT_SYMTAB).ok_or_else(no_symbols)?;
        let count = self.symbol_count()?;
        let mut symbols = records::<Symbol>(self.file.data, "the symbols", offset, count)?.to_vec();
        for symbol in &mut symbols {
            if (1..elf::SHN_LORESERVE).contains(&symbol.st_shndx.get(LE)) {
                let index = self.section_holding(symbol.st_value.get(LE));
                symbol.st_shndx.set(LE, index.unwrap_or(elf::SHN_ABS));
            }
        }
        Ok(symbols)
    }

    fn section_holding(&self, address: u64) -> Option<u16> {
        let index = self.segments.holding(address, 0)?;
        let segment = self.segments.0[index];
        let is_zeroed = address - segment.p_vaddr.get(LE) >= segment.p_filesz.get(LE);
        (FIRST_SEGMENT_INDEX + 2 * index + usize::from(is_zeroed)).try_into().ok()
    }

    /// `names` and `symbols` are the offset and size of the appended tables.
    fn sections(&self, names: (u64, u64), symbols: (u64, u64)) -> Result<Vec<Section>> {
        let span = |start, size| self.offset(start).zip(self.value(size));
        let strings = span(elf::DT_STRTAB, elf::DT_STRSZ).ok_or_else(no_symbols)?;
        let table = |link, section| Section {
            sh_link: U32::new(LE, link),
            sh_entsize: U64::new(LE, size_of::<Symbol>() as u64),
            sh_addralign: U64::new(LE, 8),
            ..section
        };
        let mut sections = vec![
            section("", elf::SHT_NULL, (0, 0)),
            section(".shstrtab", elf::SHT_STRTAB, names),
            section(".strtab", elf::SHT_STRTAB, strings),
            table(STRINGS_INDEX, section(".symtab", elf::SHT_SYMTAB, symbols)),
        ];
        for segment in &self.segments.0 {
            let (offset, stored) = (segment.p_offset.get(LE), segment.p_filesz.get(LE));
            let has = |flag, then| if segment.p_flags.get(LE) & flag != 0 { then } else { 0 };
            let flags = elf::SHF_ALLOC
                | has(elf::PF_W, elf::SHF_WRITE)
                | has(elf::PF_X, elf::SHF_EXECINSTR);
            let part = |kind, start, size| Section {
                sh_addr: U64::new(LE, segment.p_vaddr.get(LE) + start),
                sh_flags: U64::new(LE, flags.into()),
                ..section(".load", kind, (offset + start, size))
            };
            sections.push(part(elf::SHT_PROGBITS, 0, stored));
            sections.push(part(elf::SHT_NOBITS, stored, segment.p_memsz.get(LE) - stored));
        }
        if let Some(span) = span(elf::DT_RELA, elf::DT_RELASZ) {
            sections.push(table(SYMBOLS_INDEX, section(".rela.dyn", elf::SHT_RELA, span)));
        }
        for note in self.file.segments_of(elf::PT_NOTE)? {
            let span = (note.p_offset.get(LE), note.p_filesz.get(LE));
            let sh_addralign = U64::new(LE, 4);
            sections.push(Section { sh_addralign, ..section(".note", elf::SHT_NOTE, span) });
        }
        Ok(sections)
    }
}

fn section(name: &str, kind: u32, (offset, size): (u64, u64)) -> Section {
    let name = (0..NAMES.len()).find(|&start| NAMES[start..].starts_with(name.as_bytes()));
    Section {
        sh_name: U32::new(LE, name.unwrap_or(0) as u32),
        sh_type: U32::new(LE, kind),
        sh_flags: U64::new(LE, 0),
        sh_addr: U64::new(LE, 0),
        sh_offset: U64::new(LE, offset),
        sh_size: U64::new(LE, size),
        sh_link: U32::new(LE, 0),
        sh_info: U32::new(LE, 0),
        sh_addralign: U64::new(LE, 0),
        sh_entsize: U64::new(LE, 0),
    }
}

fn no_symbols() -> Error {
    Error::Corrupt("it has no symbols, static or dynamic".into())
}
