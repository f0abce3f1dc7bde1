//! Clang's offload bundle: a table of entries, each with an offset, a size and a label.

use super::{Bundle, Object, Storage};
use crate::bytes::{Cursor, slice};
use crate::error::{Result, ensure};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// Reads the bundle at the start of `storage`, and returns its size as well.
pub(super) fn read<'a>(storage: &Storage<'a>) -> Result<(Bundle<'a>, usize)> {
    let data = storage.bytes();
    ensure!(data.starts_with(MAGIC), "a compressed bundle holds no bundle");
    let mut table = Cursor::new(data, "a bundle's table of entries", MAGIC.len() as u64);
    let mut ranges = Vec::new();
    let (mut end, mut total) = (0, 0);
    for _ in 0..table.u64()? {
        let (offset, size, label_size) = (table.u64()?, table.u64()?, table.u64()?);
        let label = table.take(label_size)?;
        let is_host = label.starts_with(b"host-");
        if size == 0 {
            continue;
        }
        let size = slice(data, "a bundle's entry", offset, size)?.len();
        let range = offset as usize..offset as usize + size;
        end = end.max(range.end);
        total += size;
        if !is_host {
            ranges.push(range);
        }
    }
    // Otherwise a small file could have one object read any number of times.
    ensure!(total <= end, "a bundle's entries overlap");
    let objects = ranges.into_iter().map(|range| Object::new(storage.clone(), range)).collect();
    // The format has no total size: a bundle ends with its furthest part.
    Ok((objects, end.max(table.offset as usize)))
}
