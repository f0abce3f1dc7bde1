//! What the manuals say of a matrix instruction, worked out from LLVM's text of it.
//!
//! The interpreter goes from an element to its register. This goes from a register to its element.

use amdgpu_isa::Target::{self, Gfx942, Gfx1100, Gfx1151, Gfx1201};

use super::wave::{ADDEND, FACTORS, RESULT, Registers};
use crate::llvm;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Format {
    Integer(usize),
    /// The bits of the exponent and of the fraction, and the bias.
    Float(usize, usize, i32),
}

impl Format {
    pub(super) fn named(name: &str, target: Target) -> Self {
        let fnuz = i32::from(target == Gfx942);
        match name {
            "f64" => Self::Float(11, 52, 1023),
            "f32" | "xf32" => Self::Float(8, 23, 127),
            "f16" => Self::Float(5, 10, 15),
            "bf16" => Self::Float(8, 7, 127),
            "fp8" | "f8f6f4" => Self::Float(4, 3, 7 + fnuz),
            "bf8" => Self::Float(5, 2, 15 + fnuz),
            "fp6" => Self::Float(2, 3, 1),
            "bf6" => Self::Float(3, 2, 3),
            "fp4" => Self::Float(2, 1, 1),
            _ => Self::Integer(name.trim_start_matches(['i', 'u']).parse().unwrap()),
        }
    }

    pub(super) fn bits(self) -> usize {
        match self {
            Self::Integer(bits) => bits,
            Self::Float(exponent, fraction, _) => 1 + exponent + fraction,
        }
    }

    /// For a value that the format has, or infinity.
    pub(super) fn encode(self, value: f64) -> u64 {
        let Self::Float(exponent, fraction, bias) = self else {
            return value as i64 as u64 & u64::MAX >> (64 - self.bits());
        };
        let magnitude = if value.is_infinite() {
            ((1 << exponent) - 1) << fraction
        } else if value == 0.0 {
            0
        } else {
            let power = (value.abs().log2().floor() as i32).max(1 - bias);
            let places = value.abs() * 2f64.powi(fraction as i32 - power);
            assert_eq!(places.fract(), 0.0, "{self:?} lacks {value}");
            (((power + bias - 1) as u64) << fraction) + places as u64
        };
        u64::from(value < 0.0) << (exponent + fraction) | magnitude
    }
}

#[derive(Debug, Clone)]
pub(super) struct Model {
    pub(super) target: Target,
    /// With the registers that `wave` uses.
    pub(super) text: String,
    pub(super) lanes: usize,
    pub(super) side: usize,
    pub(super) depth: usize,
    pub(super) blocks: usize,
    pub(super) factors: [Format; 2],
    pub(super) sum: Format,
}

/// Every dense matrix instruction that LLVM knows on `target`, for a wave64.
pub(super) fn models(target: Target) -> Vec<Model> {
    let sources = (256 + FACTORS[0]) | (256 + FACTORS[1]) << 9 | (256 + ADDEND) << 18;
    let (first, second) =
        if target.has_wave32() { (0xcc00_4000, 3 << 27) } else { (0xd380_0000, 0) };
    let words = |opcode: u32| vec![first | opcode << 16 | RESULT as u32, second | sources as u32];
    let found = llvm::disassemble(target, &(0..128).map(words).collect::<Vec<_>>());
    found.into_iter().filter_map(|found| Model::parse(target, found.text)).collect()
}

pub(super) fn model(target: Target, mnemonic: &str) -> Model {
    let found = models(target).into_iter().find(|model| llvm::mnemonic(&model.text) == mnemonic);
    found.unwrap_or_else(|| panic!("{target} has no {mnemonic}"))
}

impl Model {
    fn parse(target: Target, text: String) -> Option<Self> {
        let (mnemonic, operands) = text.split_once(' ')?;
        let name = mnemonic.strip_prefix("v_mfma_").or(mnemonic.strip_prefix("v_wmma_"))?;
        let (sum, rest) = name.trim_end_matches("_1k").split_once('_')?;
        let (side, rest) = rest.split_once('x')?;
        let rest = rest.split_once('x')?.1;
        let (depth, types) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let types: Vec<_> =
            types.split('_').filter(|word| word.starts_with(char::is_alphabetic)).collect();
        let factors = [types[0], types[types.len() - 1]].map(|name| Format::named(name, target));
        let (sum, side) = (Format::named(sum, target), side.parse().ok()?);
        let last: usize = operands.split([':', ']']).nth(1)?.parse().ok()?;
        let elements = (last + 1 - RESULT) * 32 * 64 / sum.bits();
        let blocks = if target.has_wave32() { 1 } else { elements / (side * side) };
        let depth = depth.parse().ok()?;
        Some(Self { target, lanes: 64, side, depth, blocks, factors, sum, text })
    }

    pub(super) fn is_gfx11(&self) -> bool {
        matches!(self.target, Gfx1100 | Gfx1151)
    }

    /// The block and the depth of a lane's element of A or B. Its row or column is `lane % side`.
    fn factor_element(&self, bits: usize, lane: usize, index: usize) -> Option<(usize, usize)> {
        let (depth, group) = (self.depth, lane / self.side);
        if self.is_gfx11() {
            return (index < depth).then_some((0, index));
        }
        if self.target == Gfx1201 {
            let count = (depth * 16 / self.lanes).max(32 / bits);
            let (half, n) = (group % 2, group / 2 * count + index);
            let k = if bits == 16 { n / 4 * 8 + half * 4 + n % 4 } else { half * depth / 2 + n };
            return (index < count && n < depth / 2).then_some((0, k));
        }
        let count = self.blocks * self.side * depth / 64;
        let k = match (bits, count) {
            (8, 32) => index / 16 * depth / 2 + group * 16 + index % 16,
            _ => group / self.blocks * count + index,
        };
        (index < count).then_some((group % self.blocks, k))
    }

    /// The block and the row of a lane's element of C or D. Its column is `lane % side`.
    fn sum_element(&self, lane: usize, index: usize) -> (usize, usize) {
        let group = lane / self.side;
        match (self.side, self.sum.bits()) {
            _ if self.is_gfx11() => (0, index * self.lanes / 16 + group),
            _ if self.target == Gfx1201 => (0, group % 2 * 8 + group / 2 * 4 + index),
            (4, 64) => (group % 4, group / 4),
            (_, 64) => (0, 4 * index + group),
            (4, _) => (group, index),
            (16, _) => (index / 4, 4 * group + index % 4),
            _ => (index / 16, index % 16 / 4 * 8 + 4 * group + index % 4),
        }
    }

    /// Writes A (0) or B (1), from its value by block, row or column, and depth.
    pub(super) fn set_factor(
        &self,
        registers: &mut Registers,
        factor: usize,
        value: impl Fn(usize, usize, usize) -> f64,
    ) {
        let (format, bits) = (self.factors[factor], self.factors[factor].bits());
        for lane in 0..self.lanes {
            let elements = (0..).map_while(|index| self.factor_element(bits, lane, index));
            for (index, (block, k)) in elements.enumerate() {
                let value = format.encode(value(block, lane % self.side, k));
                registers.set(FACTORS[factor], lane, index, bits, value);
            }
        }
    }

    /// Writes C or D at `first`, from its value by block, row and column.
    pub(super) fn set_sum(
        &self,
        registers: &mut Registers,
        first: usize,
        value: impl Fn(usize, usize, usize) -> f64,
    ) {
        let bits = self.sum.bits();
        let stride = if self.is_gfx11() { 32 / bits } else { 1 };
        for lane in 0..self.lanes {
            for index in 0..self.blocks * self.side * self.side / self.lanes {
                let (block, row) = self.sum_element(lane, index);
                let value = self.sum.encode(value(block, row, lane % self.side));
                registers.set(first, lane, index * stride, bits, value);
            }
        }
    }
}
