//! Files that no compiler writes.

use object::{Object, ObjectSection};

use crate::read;

pub(crate) fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file =
        [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(entries.len() as u64).to_le_bytes()].concat();
    let mut offset = file.len() + entries.iter().map(|(label, _)| 24 + label.len()).sum::<usize>();
    for (label, bytes) in entries {
        file.extend([offset, bytes.len(), label.len()].map(|n| (n as u64).to_le_bytes()).concat());
        file.extend(label.bytes());
        offset += bytes.len();
    }
    file.extend(entries.iter().flat_map(|(_, bytes)| *bytes));
    file
}

/// A version 3 header around a zstd `stream`.
pub(crate) fn compressed(stream: &[u8], claimed: u64) -> Vec<u8> {
    let total = 32 + stream.len() as u64;
    [&b"CCOB\x03\0\x01\0"[..], &total.to_le_bytes(), &claimed.to_le_bytes(), &[0; 8], stream]
        .concat()
}

/// An ELF file to damage, field by field.
pub(crate) struct Patch(pub(crate) Vec<u8>);

impl Patch {
    pub(crate) fn of(name: &str) -> Self {
        Self(read(name))
    }

    pub(crate) fn set(mut self, offset: usize, bytes: &[u8]) -> Self {
        self.0[offset..][..bytes.len()].copy_from_slice(bytes);
        self
    }

    /// The offsets of a section's header and of its contents.
    pub(crate) fn section(&self, name: &str) -> (usize, usize) {
        let file = object::File::parse(&*self.0).unwrap();
        let section = file.section_by_name(name).unwrap();
        let table = u64::from_le_bytes(self.0[40..48].try_into().unwrap()) as usize;
        (table + 64 * section.index().0, section.file_range().unwrap_or_default().0 as usize)
    }

    /// The offset of a symbol's entry in `.symtab`.
    pub(crate) fn symbol(&self, name: &str) -> usize {
        let file = object::File::parse(&*self.0).unwrap();
        let index = object::ObjectSymbol::index(&file.symbol_by_name(name).unwrap());
        self.section(".symtab").1 + 24 * index.0
    }

    /// The offset just after the first `text`.
    pub(crate) fn after(&self, text: &[u8]) -> usize {
        self.0.windows(text.len()).position(|window| window == text).unwrap() + text.len()
    }

    /// Appends a metadata note, and points the note section at it.
    pub(crate) fn with_note(mut self, owner: &str, kind: u32, body: &[u8]) -> Self {
        let (header, start) = (self.section(".note").0, self.0.len());
        let fields = [owner.len() as u32 + 1, body.len() as u32, kind];
        self.0.extend(fields.map(u32::to_le_bytes).concat());
        self.0.extend(owner.bytes().chain([0; 4]).take((owner.len() + 1).next_multiple_of(4)));
        self.0.extend(body);
        let span = [start, self.0.len() - start].map(|n| (n as u64).to_le_bytes()).concat();
        self.set(header + 24, &span)
    }
}
