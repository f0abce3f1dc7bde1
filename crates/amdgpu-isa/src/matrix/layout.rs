//! Where each element of a matrix lies in a wave's registers.
//!
//! In every layout, the next row of A and the next column of B, C and D lie in the next lane. So
//! this file gives only the positions of A's first row and of the others' first column.

use super::table::{Element, Shape, Unit};

/// The depth that one scale of an `f8f6f4` instruction applies to.
const SCALED_DEPTH: usize = 32;

#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    pub(super) unit: Unit,
    pub(super) wave32: bool,
    pub(super) shape: Shape,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Position {
    pub(super) lane: usize,
    /// Counted through the operand's registers, from the lowest bit of the first.
    pub(super) bit: usize,
}

impl Layout {
    fn lanes(self) -> usize {
        if self.wave32 { 32 } else { 64 }
    }

    /// How many sets of A and B the registers hold: one for each block, or on gfx11, where the
    /// program must repeat them, one for each 16 lanes.
    pub(super) fn sets(self) -> usize {
        if self.unit == Unit::Rdna3 { self.lanes() / 16 } else { self.shape.blocks }
    }

    /// The set that a row of D is computed from. On gfx11 it is the one in the row's own lanes,
    /// so that a program which does not repeat its factors gets wrong results here too.
    pub(super) fn set_for(self, block: usize, row: usize) -> usize {
        if self.unit == Unit::Rdna3 { row % self.sets() } else { block }
    }

    /// How many registers A (0) or B (1) takes.
    pub(super) fn factor_registers(self, factor: usize) -> usize {
        let Shape { side, depth, factors, .. } = self.shape;
        (self.sets() * side * depth * factors[factor].bits()).div_ceil(32 * self.lanes())
    }

    pub(super) fn sum_registers(self) -> usize {
        let Shape { side, blocks, sum, .. } = self.shape;
        let bits = if self.unit == Unit::Rdna3 { 32 } else { sum.bits() };
        blocks * side * side * bits / (32 * self.lanes())
    }

    /// The element of A (0) or B (1) at depth `k`.
    pub(super) fn factor(self, factor: usize, set: usize, k: usize) -> Position {
        let Shape { side, depth, blocks, factors, .. } = self.shape;
        let bits = factors[factor].bits();
        // The depth is dealt out to groups of lanes in turn, `run` elements at a time.
        let deal = |groups: usize, run: usize| Position {
            lane: (k / run % groups * blocks + set) * side,
            bit: (k / (run * groups) * run + k % run) * bits,
        };
        match self.unit {
            Unit::Rdna3 => deal(1, depth),
            Unit::Rdna4 => self.folded(deal(2, (depth / 2).min(64 / bits)), depth / 2 * bits),
            Unit::Cdna2 | Unit::Cdna3 | Unit::Cdna4 => {
                let groups = 64 / (side * blocks);
                deal(groups, if bits == 8 { (depth / groups).min(16) } else { depth / groups })
            }
        }
    }

    /// The lane that holds the scale for depth `k`.
    pub(super) fn scale_lane(self, k: usize) -> usize {
        k / SCALED_DEPTH * self.shape.side
    }

    /// The element of C or D in `row`. On gfx11 a 16-bit element has a register to itself.
    pub(super) fn sum(self, block: usize, row: usize) -> Position {
        let Shape { side, blocks, sum, .. } = self.shape;
        let bits = sum.bits();
        match self.unit {
            Unit::Rdna3 => Position { lane: row % self.sets() * 16, bit: row / self.sets() * 32 },
            Unit::Rdna4 => {
                self.folded(Position { lane: row / 8 * 16, bit: row % 8 * bits }, 8 * bits)
            }
            Unit::Cdna2 | Unit::Cdna3 | Unit::Cdna4 => {
                // The rows are dealt out to groups of lanes in turn, `run` rows at a time. Small
                // blocks lie side by side, and large ones one after the other.
                let run = if sum == Element::F64 { 1 } else { 4 };
                let (groups, runs) = (64 / side, side / run);
                let turn =
                    if side == 4 { row / run * blocks + block } else { block * runs + row / run };
                Position {
                    lane: turn % groups * side,
                    bit: (turn / groups * run + row % run) * bits,
                }
            }
        }
    }

    /// On gfx12, a wave64 has in its upper lanes what a wave32 has in the upper half of an
    /// operand's registers. The wave32 has `bits` in each lane.
    fn folded(self, Position { lane, bit }: Position, bits: usize) -> Position {
        let half = if self.wave32 { bits } else { (bits / 2).max(32) };
        Position { lane: lane + bit / half * 32, bit: bit % half }
    }
}

/// The lane that is read in place of `lane` of B, under a lane group pattern.
pub(super) fn patterned(lane: usize, blgp: u8) -> usize {
    match usize::from(blgp) {
        0 => lane,
        half @ (1 | 2) => (half - 1) * 32 + lane % 32,
        3 => (lane + 16) % 64,
        pattern => (pattern - 4) * 16 + lane % 16,
    }
}
