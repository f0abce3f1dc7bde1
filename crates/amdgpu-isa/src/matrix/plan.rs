//! An instruction as lists of strips, so that running it needs no knowledge of layouts.
//!
//! A strip is 16 elements at the same bits of neighbouring lanes: 16 rows of A at one depth, 16
//! columns of B at one depth, or 16 columns of one row of C or D. Blocks of 4 × 4 use only the
//! first 4. An `f64` takes two strips, the low words and then the high.

use super::arithmetic::{Arithmetic, Dot, Operands, Strip, WIDTH};
use super::decode::{Addend, Instruction};
use super::layout::{Position, patterned};
use super::table::{Element, Unit};
use crate::rows::RowFile;

/// Where a strip lies, and what modifiers do to it when it is read.
#[derive(Debug, Clone, Copy)]
struct Place {
    row: u16,
    lane: u8,
    shift: u8,
    /// The bits that are kept, after the shift.
    mask: u32,
    /// The bits that are then inverted.
    flip: u32,
}

impl Place {
    /// The places of `bits` bits at `position`, with the sign cleared and then inverted if asked.
    fn of(
        first_row: u16,
        Position { lane, bit }: Position,
        bits: usize,
        [abs, neg]: [bool; 2],
    ) -> impl Iterator<Item = Self> {
        (0..bits).step_by(32).map(move |word| {
            let all = u32::MAX >> (32 - bits.min(32));
            let sign = if word + 32 >= bits { all / 2 + 1 } else { 0 };
            Self {
                row: first_row + ((bit + word) / 32) as u16,
                lane: lane as u8,
                shift: (bit % 32) as u8,
                mask: if abs { all - sign } else { all },
                flip: if neg { sign } else { 0 },
            }
        })
    }

    #[inline(always)]
    fn read(self, rows: &RowFile, is_narrow: bool) -> Strip {
        // Only a 6-bit element can go on in the next register.
        if is_narrow || u32::from(self.shift) > self.mask.leading_zeros() {
            return self.read_by_lane(rows, if is_narrow { 4 } else { WIDTH });
        }
        let (mut strip, lanes) = ([0; WIDTH], &rows[self.row].0[self.lane.into()..][..WIDTH]);
        for lane in 0..WIDTH {
            strip[lane] = lanes[lane] >> self.shift & self.mask ^ self.flip;
        }
        strip
    }

    #[cold]
    fn read_by_lane(self, rows: &RowFile, lanes: usize) -> Strip {
        let (mut strip, pair) = ([0; WIDTH], rows.pair(self.row));
        for (bits, lane) in strip[..lanes].iter_mut().zip(usize::from(self.lane)..) {
            *bits = (pair.get(lane) >> self.shift) as u32 & self.mask ^ self.flip;
        }
        strip
    }

    #[inline(always)]
    fn write(self, rows: &mut RowFile, is_narrow: bool, strip: &Strip) {
        let lanes = &mut rows[self.row].0[self.lane.into()..];
        if is_narrow {
            return lanes[..4].copy_from_slice(&strip[..4]);
        }
        let (lanes, kept) = (&mut lanes[..WIDTH], !(self.mask << self.shift));
        for lane in 0..WIDTH {
            lanes[lane] = lanes[lane] & kept | strip[lane] << self.shift;
        }
    }
}

pub(super) struct Plan {
    arithmetic: Arithmetic,
    /// Whether the blocks are 4 × 4.
    is_narrow: bool,
    depth: usize,
    /// A, B, their scales if they have any, and C.
    sources: Vec<Place>,
    /// How many strips A has, and B as well.
    factor_strips: usize,
    dots: Vec<Dot>,
    results: Vec<Place>,
}

impl Plan {
    pub(super) fn new(instruction: &Instruction) -> Self {
        let layout = instruction.layout;
        let shape = layout.shape;
        let mut sources = [factor(instruction, 0), factor(instruction, 1)].concat();
        let factor_strips = sources.len() / 2;
        for scale in instruction.modifiers.scales.into_iter().flatten() {
            for (_, offset, k) in factor_order(instruction) {
                let (lane, bit) = (layout.scale_lane(k) + offset, 8 * usize::from(scale.byte));
                sources.extend(Place::of(scale.row, Position { lane, bit }, 8, [false; 2]));
            }
        }

        let (mut dots, mut results) = (Vec::new(), Vec::new());
        let is_high = layout.unit == Unit::Rdna3
            && shape.sum.bits() == 16
            && instruction.modifiers.op_sel & 4 != 0;
        let parts = shape.side.div_ceil(WIDTH);
        for (block, row, part) in triples(shape.blocks, shape.side, parts) {
            let first = |part| (layout.set_for(block, row) * parts + part) * shape.depth;
            dots.push(Dot::new(first(row / WIDTH), row % WIDTH, first(part)));
            let Position { lane, bit } = layout.sum(block, row);
            let at = Position { lane: lane + part * WIDTH, bit: bit + 16 * usize::from(is_high) };
            sources.extend(addend(instruction, at));
            results.extend(Place::of(instruction.result, at, shape.sum.bits(), [false; 2]));
        }
        Self {
            arithmetic: Arithmetic::of(layout, instruction.modifiers),
            is_narrow: shape.side < WIDTH,
            depth: shape.depth,
            sources,
            factor_strips,
            dots,
            results,
        }
    }

    /// Everything is read before anything is written, because D may overlap the sources.
    #[inline(always)]
    pub(super) fn run(&self, rows: &mut RowFile, flushes_f32: bool) {
        let mut strips = vec![[0; WIDTH]; self.sources.len()];
        for (strip, place) in strips.iter_mut().zip(&self.sources) {
            *strip = place.read(rows, self.is_narrow);
        }
        let (rest, sums) = strips.split_at_mut(self.sources.len() - self.results.len());
        let (factors, scales) = rest.split_at_mut(2 * self.factor_strips);
        let operands = Operands { factors, scales, depth: self.depth, dots: &self.dots, sums };
        self.arithmetic.accumulate(operands, flushes_f32);
        for (place, strip) in self.results.iter().zip(sums) {
            place.write(rows, self.is_narrow, strip);
        }
    }
}

/// All combinations of three indices, of which the last changes fastest.
fn triples(a: usize, b: usize, c: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    (0..a * b * c).map(move |n| (n / (b * c), n / c % b, n % c))
}

/// The set, the first row or column, and the depth of each strip of a factor.
fn factor_order(instruction: &Instruction) -> impl Iterator<Item = (usize, usize, usize)> {
    let layout = instruction.layout;
    triples(layout.sets(), layout.shape.side.div_ceil(WIDTH), layout.shape.depth)
        .map(|(set, part, k)| (set, part * WIDTH, k))
}

/// Whether `neg_lo` and `neg_hi` change signs. With 8-bit floats, gfx1201 ignores them even for C.
fn has_signs(instruction: &Instruction) -> bool {
    matches!(instruction.layout.shape.factors[0], Element::F16 | Element::Bf16 | Element::F64)
}

/// The places of A (0) or B (1).
fn factor(instruction: &Instruction, index: usize) -> Vec<Place> {
    let (layout, modifiers) = (instruction.layout, instruction.modifiers);
    let element = layout.shape.factors[index];
    let bits = element.minifloat(layout.unit).map_or(element.bits(), |float| float.bits() as usize);
    let places = factor_order(instruction).flat_map(|(mut set, offset, k)| {
        if index == 0 {
            set = set >> modifiers.cbsz << modifiers.cbsz | usize::from(modifiers.abid);
        }
        let Position { lane, bit } = layout.factor(index, set, k);
        let lane = patterned(lane + offset, if index == 1 { modifiers.blgp } else { 0 });
        // An `xf32` is the top of its register.
        let position = Position { lane, bit: bit + element.bits() - bits };
        let neg = [modifiers.neg_lo, modifiers.neg_hi][k % 2] >> index & 1 != 0;
        Place::of(
            instruction.factors[index],
            position,
            bits,
            [false, neg && has_signs(instruction)],
        )
    });
    places.collect()
}

/// The places of one strip of C. A constant is read as the row of zeros with its bits inverted.
fn addend(instruction: &Instruction, at: Position) -> impl Iterator<Item = Place> {
    let (layout, modifiers) = (instruction.layout, instruction.modifiers);
    let (first_row, at, constant) = match instruction.addend {
        Addend::Rows(first) => (Some(first), at, 0),
        Addend::Integer(value) => (None, Position { lane: 0, bit: 0 }, i64::from(value) as u64),
        Addend::Float(value) => {
            let bits = match layout.shape.sum {
                Element::F64 => value.to_bits(),
                Element::F16 => super::Minifloat::F16.narrow(value, false).into(),
                Element::Bf16 => ((value as f32).to_bits() >> 16).into(),
                _ => (value as f32).to_bits().into(),
            };
            (None, Position { lane: 0, bit: 0 }, bits)
        }
    };
    let signs = [modifiers.neg_hi, modifiers.neg_lo].map(|n| n & 4 != 0 && has_signs(instruction));
    let places = Place::of(first_row.unwrap_or(0), at, layout.shape.sum.bits(), signs);
    places.zip([constant as u32, (constant >> 32) as u32]).map(move |(place, word)| Place {
        row: if first_row.is_some() { place.row } else { RowFile::ZERO },
        flip: place.flip ^ word & place.mask,
        ..place
    })
}
