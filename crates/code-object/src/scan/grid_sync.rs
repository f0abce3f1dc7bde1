//! Finds the hardware barrier with which older device libraries synchronise a whole grid.
//!
//! It shows in no metadata, and a wave that reaches it outside a cooperative launch may never end.

use crate::elf::{Elf, Identity, Image};
use crate::error::Result;
use crate::{TargetId, for_loader};

/// The first word of `ds_gws_barrier gds`.
pub(super) struct Barrier([u8; 4]);

impl Barrier {
    pub(super) fn of(target: &TargetId) -> Self {
        let is_gfx8 = ["gfx8", "gfx9"].iter().any(|family| target.processor().starts_with(family));
        Self(u32::to_le_bytes(if is_gfx8 { 0xd93b_0000 } else { 0xd876_0000 }))
    }

    /// The second word names one register, in its first byte. That rules out a constant by chance.
    #[inline]
    pub(super) fn starts(&self, words: &[[u8; 4]]) -> bool {
        matches!(words, [first, [_, 0, 0, 0], ..] if *first == self.0)
    }
}

/// The functions of a code object, kernels or not, whose own code holds a grid-wide barrier.
///
/// A stripped object names only its exported functions.
pub fn functions_with_grid_sync(code_object: &[u8]) -> Result<Vec<String>> {
    let bytes = for_loader(code_object)?;
    let file = Elf::parse(&bytes)?;
    let barrier = Barrier::of(&Identity::of(file)?.target);
    let holds_barrier =
        |code: &[u8]| code.as_chunks().0.windows(2).any(|pair| barrier.starts(pair));
    let mut image = Image::check(file)?;
    Ok(image.functions_where(holds_barrier)?.into_iter().map(String::from).collect())
}
