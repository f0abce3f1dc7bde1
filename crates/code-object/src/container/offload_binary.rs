//! LLVM's offload binary: one image, with strings that describe it.

use super::{Object, Storage};
use crate::bytes::{Cursor, slice};
use crate::error::{Error, Result};

pub(super) const MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];

/// Reads the binary at the start of `data`, and returns its size as well.
///
/// The strings and the image's kind are not reliable, so the image speaks for itself.
pub(super) fn read(data: &[u8]) -> Result<(Result<Object<'_>>, usize)> {
    let mut header = Cursor::new(data, "an offload binary's header", MAGIC.len() as u64);
    let (version, size, entry_offset) = (header.u32()?, header.u64()?, header.u64()?);
    if version != 1 {
        return Err(Error::Unsupported(format!(
            "this offload binary has version {version}, and only version 1 is known; \
             extract its images with llvm-offload-binary"
        )));
    }
    let binary = slice(data, "an offload binary", 0, size)?;
    let entry = slice(binary, "an offload binary's entry", entry_offset, 40)?;
    let mut entry = Cursor::new(entry, "an offload binary's entry", 24);
    let image = slice(binary, "an offload binary's image", entry.u64()?, entry.u64()?)?;
    Ok((Object::new(Storage::File(image), 0..image.len()), binary.len()))
}
