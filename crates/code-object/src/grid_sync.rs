//! Finds the hardware barrier with which older device libraries synchronise a whole grid.
//!
//! It shows in no metadata, and a wave that reaches it outside a cooperative launch may never end.

use crate::elf::{Elf, Identity, Image};
use crate::error::Result;
use crate::for_loader;

/// The first word of `ds_gws_barrier gds` on gfx8 and gfx9, and on gfx6, gfx7, gfx10 and gfx11.
const BARRIER_GFX8: u32 = 0xd93b_0000;
const BARRIER_OTHERS: u32 = 0xd876_0000;

/// The functions of a code object, kernels or not, whose own code holds a grid-wide barrier.
///
/// A stripped object names only its exported functions.
pub fn functions_with_grid_sync(code_object: &[u8]) -> Result<Vec<String>> {
    let bytes = for_loader(code_object)?;
    let file = Elf::parse(&bytes)?;
    let target = Identity::of(file)?.target;
    let is_gfx8 = ["gfx8", "gfx9"].iter().any(|family| target.processor().starts_with(family));
    let barrier = if is_gfx8 { BARRIER_GFX8 } else { BARRIER_OTHERS }.to_le_bytes();
    // The second word names one register, in its first byte. That rules out a constant by chance.
    let holds_barrier = |code: &[u8]| {
        let words = code.as_chunks::<4>().0;
        words.contains(&barrier)
            && words.windows(2).any(|pair| pair[0] == barrier && pair[1][1..] == [0; 3])
    };
    let mut image = Image::check(file)?;
    Ok(image.functions_where(holds_barrier)?.into_iter().map(String::from).collect())
}
