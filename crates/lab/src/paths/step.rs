//! What the scenarios `operations` and `step` ask of a path, and what they must give.

/// What a copy or fill writes, as every word.
pub(super) const MARK: u32 = 0x600d_da7a;
/// The bytes of a temporary buffer, and of a step's copy within the GPU.
pub(super) const BLOCK_BYTES: usize = 4096;
/// The bytes of a step's copies from and to the host.
pub(super) const TOKEN_BYTES: usize = 64;
/// The launches of a step of the smallest size. A larger one repeats these with their copies.
pub(crate) const LAYER_LAUNCHES: u32 = 40;
/// How many of those take a value that changes with each step.
const LAYER_VALUES: u32 = 16;

/// One call of a decode loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Transfer(Transfer),
    /// A buffer from a pool, a launch that names it, and its release.
    Temporary,
    /// A launch whose arguments are only known at run time.
    List,
    /// A launch with another number than the last time.
    Patch,
}

/// Each of a batch writes [`MARK`] to a slot of its own, and the kernel `sweep` then counts those.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    Upload,
    ToHost,
    Copy,
    Fill,
}

impl Transfer {
    pub(super) fn words(self) -> usize {
        match self {
            Self::Upload | Self::ToHost => TOKEN_BYTES / 4,
            Self::Copy => BLOCK_BYTES / 4,
            Self::Fill => (1 << 20) / 4,
        }
    }
}

/// The numbers that patched launches add in turn. Two launches count 2 only if both patches arrive,
/// as `tally` adds its input, which is 0, in place of 0.
pub(super) fn patched(launch: u32) -> u32 {
    2 * (launch & 1)
}

/// One piece of a step. `hash` is the first word of a block, and `token` has gone through the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Piece {
    /// Copies the pinned token to the GPU.
    TokenIn,
    /// Launches `mix` on the hash, with the token or else the block's copy as its input.
    Mix { reads_token: bool, value: Value },
    /// Copies the block.
    Copy,
    /// Copies the start of the block to the pinned token.
    TokenOut,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Value {
    Fixed(u32),
    /// The step's changing value with this index.
    Changing(u32),
}

impl Value {
    #[inline(always)]
    pub(super) fn in_step(self, step: u32) -> u32 {
        match self {
            Self::Fixed(value) => value,
            Self::Changing(index) => step.wrapping_add(index),
        }
    }
}

/// A step with this many launches. Each piece feeds the next, so the token proves them all.
pub(super) fn pieces(launches: u32) -> Vec<Piece> {
    let (mut pieces, mut changing) = (Vec::new(), 0..);
    for place in (0..launches).map(|launch| launch % LAYER_LAUNCHES) {
        let reads_token = place < LAYER_LAUNCHES / 2;
        pieces.extend((place == 0).then_some(Piece::TokenIn));
        pieces.extend((place == LAYER_LAUNCHES / 2).then_some(Piece::Copy));
        // This spreads the changing values evenly.
        let changes = place * LAYER_VALUES % LAYER_LAUNCHES < LAYER_VALUES;
        let index = changes.then(|| changing.next()).flatten();
        let value = index.map_or(Value::Fixed(place), Value::Changing);
        pieces.push(Piece::Mix { reads_token, value });
        pieces.extend((place == LAYER_LAUNCHES - 1).then_some(Piece::TokenOut));
    }
    pieces
}

/// The first word of the pinned token after these steps, worked out on the host.
pub(super) fn expected_token(launches: u32, steps: u32) -> u64 {
    let (pieces, [mut pinned, mut token, mut hash, mut copy]) = (pieces(launches), [0u64; 4]);
    for (step, piece) in (0..steps).flat_map(|step| pieces.iter().map(move |piece| (step, piece))) {
        match *piece {
            Piece::TokenIn => token = pinned,
            Piece::Mix { reads_token, value } => {
                let input = if reads_token { token } else { copy };
                let added = input.wrapping_mul(2).wrapping_add(u64::from(value.in_step(step)) + 1);
                hash = hash.wrapping_mul(5).wrapping_add(added);
            }
            Piece::Copy => copy = hash,
            Piece::TokenOut => pinned = hash,
        }
    }
    pinned
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_has_40_launches_3_copies_and_16_changing_values_for_each_layer() {
        for layers in [1, 10] {
            let all = pieces(40 * layers as u32);
            let count = |is_it: fn(&Piece) -> bool| all.iter().filter(|one| is_it(one)).count();
            assert_eq!(count(|piece| matches!(piece, Piece::Mix { .. })), 40 * layers);
            assert_eq!(all.len(), 43 * layers);
            let changes = |piece: &_| matches!(piece, Piece::Mix { value: Value::Changing(_), .. });
            assert_eq!(count(changes), 16 * layers);
        }
    }
}
