//! Reads that are checked against the end of the data, and say what was being read.

use object::pod::{Pod, slice_from_all_bytes};

use crate::error::{Error, Result};

pub(crate) fn slice<'a>(
    data: &'a [u8],
    what: &'static str,
    offset: u64,
    size: u64,
) -> Result<&'a [u8]> {
    let part = || data.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?);
    part().ok_or(Error::Truncated { what, offset, size, available: data.len() as u64 })
}

/// `count` ELF records, at any alignment.
pub(crate) fn records<'a, T: Pod>(
    data: &'a [u8],
    what: &'static str,
    offset: u64,
    count: u64,
) -> Result<&'a [T]> {
    let bytes = slice(data, what, offset, count.saturating_mul(size_of::<T>() as u64))?;
    slice_from_all_bytes(bytes).map_err(|()| Error::Corrupt(format!("{what} cannot be read")))
}

/// Whether `size` bytes at `start` lie within the `outer_size` bytes at `outer_start`.
pub(crate) fn lies_within(start: u64, size: u64, outer_start: u64, outer_size: u64) -> bool {
    let end = start.checked_sub(outer_start).and_then(|offset| offset.checked_add(size));
    end.is_some_and(|end| end <= outer_size)
}

/// Reads little-endian fields one after another.
pub(crate) struct Cursor<'a> {
    data: &'a [u8],
    what: &'static str,
    pub(crate) offset: u64,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(data: &'a [u8], what: &'static str, offset: u64) -> Self {
        Self { data, what, offset }
    }

    /// Moves to `offset`.
    pub(crate) fn at(&mut self, offset: u64) -> &mut Self {
        self.offset = offset;
        self
    }

    pub(crate) fn take(&mut self, size: u64) -> Result<&'a [u8]> {
        let bytes = slice(self.data, self.what, self.offset, size)?;
        self.offset += size;
        Ok(bytes)
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N as u64)?);
        Ok(array)
    }

    pub(crate) fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub(crate) fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }
}
