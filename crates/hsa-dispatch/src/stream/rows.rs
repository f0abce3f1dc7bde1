//! The shape of a strided copy.

use crate::buffer::Span;
use crate::error::{Result, error};

/// The rows of a strided copy, counted in values. A *pitch* goes from one row's start to the next.
///
/// ```
/// # use hsa_dispatch::Rows;
/// // The first 16 columns of a matrix with 4 rows and 100 columns, packed.
/// let rows = Rows::new(4, 16).source_pitch(100);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Rows {
    pub(crate) count: usize,
    pub(crate) width: usize,
    pub(crate) to_pitch: usize,
    pub(crate) from_pitch: usize,
}

impl Rows {
    /// `count` rows of `width` values, with no gaps on either side.
    #[inline]
    pub const fn new(count: usize, width: usize) -> Self {
        Self { count, width, to_pitch: width, from_pitch: width }
    }

    /// The pitch of what is written, which is at least the width.
    pub const fn target_pitch(self, to_pitch: usize) -> Self {
        Self { to_pitch, ..self }
    }

    /// The pitch of what is read. With 0, one row is repeated.
    pub const fn source_pitch(self, from_pitch: usize) -> Self {
        Self { from_pitch, ..self }
    }

    /// A plain copy of this many bytes.
    #[inline(always)]
    pub(crate) const fn one(bytes: usize) -> Self {
        Self { count: 1, width: bytes, to_pitch: 0, from_pitch: 0 }
    }

    /// Checks them against spans of `T`, and returns them in bytes.
    pub(crate) fn within<T>(self, to: Span<'_>, from: Span<'_>) -> Result<Self> {
        let (Self { count, width, to_pitch, from_pitch }, size) = (self, size_of::<T>());
        if count == 0 || width == 0 || size == 0 {
            return Ok(Self::one(0));
        }
        if count > 1 && to_pitch < width {
            return Err(error!(
                InvalidInput,
                "rows of {width} values overlap at a target pitch of {to_pitch}"
            ));
        }
        for (side, span, pitch) in [("target", to, to_pitch), ("source", from, from_pitch)] {
            let (needed, len) =
                ((count - 1) as u128 * pitch as u128 + width as u128, span.bytes / size);
            if needed > len as u128 {
                let rows = format!("{count} rows of {width} at a pitch of {pitch}");
                return Err(error!(
                    InvalidInput,
                    "{rows} take {needed} values, but the {side} has {len}"
                ));
            }
        }
        if count == 1 || to_pitch == width && from_pitch == width {
            return Ok(Self::one(count * width * size));
        }
        Ok(Self {
            count,
            width: width * size,
            to_pitch: to_pitch * size,
            from_pitch: from_pitch * size,
        })
    }

    /// The part of `to` that they write to. It is the whole buffer only if they leave none of it.
    #[inline(always)]
    pub(crate) fn target(self, to: Span<'_>) -> Span<'_> {
        to.narrow(0, self.count * self.width)
    }
}
