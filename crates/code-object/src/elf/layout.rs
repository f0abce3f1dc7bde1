//! Where a checked code object has its machine code and its variables.

use std::collections::HashMap;
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf;

use super::{Export, Image, STT_KERNEL, Segment};
use crate::bytes::Cursor;
use crate::error::{Result, ensure};

type Word = [u8; 4];
type Addresses = Range<u64>;

impl<'a> Image<'a> {
    /// The address and the words of each executable segment, in order.
    pub(crate) fn code(&self) -> Result<Vec<(u64, &'a [Word])>> {
        let (mut code, mut total) = (Vec::new(), 0);
        for segment in self.segments_with(elf::PF_X) {
            let (address, bytes) = (segment.p_vaddr.get(LE), self.file.segment_contents(segment)?);
            total += bytes.len();
            ensure!(total <= self.file.data.len(), "its code segments overlap");
            let start = address.next_multiple_of(4);
            let aligned = bytes.get((start - address) as usize..).unwrap_or_default();
            code.push((start, aligned.as_chunks().0));
        }
        Ok(code)
    }

    /// Each kernel's symbol, with the addresses of its code if a function's symbol gives its size.
    pub(crate) fn kernel_extents(&self) -> Result<Vec<(&'a str, Option<Addresses>)>> {
        let mut ends = HashMap::<u64, u64>::new();
        for symbol in self.static_symbols()?.symbols {
            if matches!(symbol.st_type(), elf::STT_FUNC | STT_KERNEL) {
                let start = symbol.st_value.get(LE);
                let end = ends.entry(start).or_default();
                *end = start.saturating_add(symbol.st_size.get(LE)).max(*end);
            }
        }
        let extent = |export: &Export<'a>| {
            let offset = Cursor::new(export.descriptor?, "a kernel descriptor", 16).u64().ok()?;
            let entry = export.address.wrapping_add(offset);
            // In v2 one symbol covers the descriptor and the code after it.
            let end = ends.get(&entry).or(ends.get(&export.address)).filter(|&&end| end > entry);
            Some((export.name, end.map(|&end| entry..end)))
        };
        Ok(self.exports.iter().filter_map(extent).collect())
    }

    /// Whether it has writable memory, apart from the linker's tables and HIP's one-byte markers.
    pub(crate) fn has_writable_data(&self) -> Result<bool> {
        let span = |it: &Segment| {
            it.p_vaddr.get(LE)..it.p_vaddr.get(LE).saturating_add(it.p_memsz.get(LE))
        };
        let relro = self.file.segments_of(elf::PT_GNU_RELRO)?.next();
        let tables = relro.or(self.file.segments_of(elf::PT_DYNAMIC)?.next()).map_or(0..0, span);
        let writable = self.segments_with(elf::PF_W).map(span).map(|all| {
            let overlap = all.end.min(tables.end).saturating_sub(all.start.max(tables.start));
            all.end - all.start - overlap
        });
        let markers = self.exports.iter().filter(|export| export.is_hip_marker());
        Ok(writable.sum::<u64>() > markers.count() as u64)
    }

    fn segments_with(&self, flag: u32) -> impl Iterator<Item = &'a Segment> {
        self.segments.0.iter().copied().filter(move |it| it.p_flags.get(LE) & flag != 0)
    }
}
