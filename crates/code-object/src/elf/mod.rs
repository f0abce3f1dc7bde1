//! ELF files, of the GPU and of the host.

mod descriptor;
mod identity;
mod layout;
mod loader;
mod restore;

use object::LittleEndian as LE;
use object::elf;
use object::pod::Pod;

pub(crate) use descriptor::apply_descriptor;
pub(crate) use identity::Identity;
pub(crate) use loader::{Export, Image};
pub(crate) use restore::with_symbol_table;

use crate::bytes::{Cursor, records, slice};
use crate::error::{Content, Error, Result, ensure};

type Header = elf::FileHeader64<LE>;
type Segment = elf::ProgramHeader64<LE>;
pub(crate) type Section = elf::SectionHeader64<LE>;
type Symbol = elf::Sym64<LE>;
type Relocation = elf::Rela64<LE>;

/// The type of a kernel's symbol in code object v2.
const STT_KERNEL: u8 = 10;

/// A little-endian 64-bit ELF file whose header has been read.
#[derive(Clone, Copy)]
pub(crate) struct Elf<'a> {
    data: &'a [u8],
    header: &'a Header,
}

pub(crate) struct Note<'a> {
    pub(crate) owner: &'a [u8],
    pub(crate) kind: u32,
    pub(crate) body: &'a [u8],
}

impl<'a> Elf<'a> {
    pub(crate) fn parse(data: &'a [u8]) -> Result<Self> {
        if !data.starts_with(&elf::ELFMAG) {
            return Err(Error::NotLoadable(Content::of(data)));
        }
        let header: &Header = &records(data, "the ELF header", 0, 1)?[0];
        if (header.e_ident.class, header.e_ident.data) != (elf::ELFCLASS64, elf::ELFDATA2LSB) {
            return Err(Error::Unsupported(
                "this ELF file is 32-bit or big-endian, so it holds no code for the HSA runtime; \
                 compile with --target=amdgcn-amd-amdhsa"
                    .into(),
            ));
        }
        Ok(Self { data, header })
    }

    pub(crate) fn machine(&self) -> u16 {
        self.header.e_machine.get(LE)
    }

    fn segments(&self) -> Result<&'a [Segment]> {
        let Header { e_phoff, e_phnum, e_phentsize, .. } = self.header;
        let count = e_phnum.get(LE).into();
        self.table("the program header table", e_phoff.get(LE), count, e_phentsize.get(LE))
    }

    /// The sections, each of which lies in the file.
    pub(crate) fn sections(&self) -> Result<&'a [Section]> {
        let Header { e_shoff, e_shnum, e_shentsize, .. } = self.header;
        let table = |count| -> Result<&'a [Section]> {
            self.table("the section header table", e_shoff.get(LE), count, e_shentsize.get(LE))
        };
        let sections = match (e_shoff.get(LE), e_shnum.get(LE)) {
            (0, _) => return Ok(&[]),
            // A count too large for the header stands in the first section.
            (_, 0) => table(table(1)?[0].sh_size.get(LE))?,
            (_, count) => table(count.into())?,
        };
        // Otherwise a small file could have the same bytes read any number of times. In a restored
        // file, the sections of whole segments cover the tables once more.
        let mut total = 0;
        for section in sections {
            total += self.contents(section)?.len();
            ensure!(total / 2 <= self.data.len(), "its sections overlap");
        }
        Ok(sections)
    }

    fn table<T: Pod>(&self, what: &'static str, at: u64, count: u64, size: u16) -> Result<&'a [T]> {
        if count == 0 {
            return Ok(&[]);
        }
        ensure!(usize::from(size) == size_of::<T>(), "{what} has entries of {size} bytes");
        records(self.data, what, at, count)
    }

    pub(crate) fn contents(&self, section: &Section) -> Result<&'a [u8]> {
        match section.sh_type.get(LE) {
            elf::SHT_NULL | elf::SHT_NOBITS => Ok(&[]),
            _ => slice(self.data, "a section", section.sh_offset.get(LE), section.sh_size.get(LE)),
        }
    }

    /// The string table in section `index`, which ends in a NUL.
    fn strings(&self, sections: &[Section], index: u32) -> Result<&'a [u8]> {
        let section = sections.get(index as usize);
        let section = section.filter(|section| section.sh_type.get(LE) == elf::SHT_STRTAB);
        let strings = section.map_or(Ok(&[][..]), |section| self.contents(section))?;
        ensure!(strings.last() == Some(&0), "section {index} is not a string table");
        Ok(strings)
    }

    pub(crate) fn section_names(&self, sections: &[Section]) -> Result<&'a [u8]> {
        match (self.header.e_shstrndx.get(LE), sections.first()) {
            (elf::SHN_XINDEX, Some(first)) => self.strings(sections, first.sh_link.get(LE)),
            (index, _) => self.strings(sections, index.into()),
        }
    }

    /// The notes, from the sections or, in a file without any, from the segments.
    pub(crate) fn notes(&self) -> Result<Vec<Note<'a>>> {
        let mut notes = Vec::new();
        let sections = self.sections()?;
        for section in sections.iter().filter(|section| section.sh_type.get(LE) == elf::SHT_NOTE) {
            read_notes(self.contents(section)?, &mut notes)?;
        }
        if sections.is_empty() {
            let mut total = 0;
            for segment in self.segments_of(elf::PT_NOTE)? {
                let contents = self.segment_contents(segment)?;
                total += contents.len();
                ensure!(total <= self.data.len(), "its note segments overlap");
                read_notes(contents, &mut notes)?;
            }
        }
        Ok(notes)
    }

    fn segments_of(&self, kind: u32) -> Result<impl Iterator<Item = &'a Segment> + use<'a>> {
        Ok(self.segments()?.iter().filter(move |segment| segment.p_type.get(LE) == kind))
    }

    fn segment_contents(&self, segment: &Segment) -> Result<&'a [u8]> {
        slice(self.data, "a segment", segment.p_offset.get(LE), segment.p_filesz.get(LE))
    }
}

/// Pads to 4 bytes whatever the section's alignment, as the runtime does.
fn read_notes<'a>(data: &'a [u8], notes: &mut Vec<Note<'a>>) -> Result<()> {
    let mut cursor = Cursor::new(data, "a note", 0);
    while cursor.offset < data.len() as u64 {
        let (owner_size, body_size, kind) = (cursor.u32()?, cursor.u32()?, cursor.u32()?);
        let mut padded = |size: u32| {
            let field = cursor.take(size.into());
            cursor.offset = cursor.offset.next_multiple_of(4);
            field
        };
        let (owner, body) = (padded(owner_size)?, padded(body_size)?);
        notes.push(Note { owner: owner.strip_suffix(&[0]).unwrap_or(owner), kind, body });
    }
    Ok(())
}
