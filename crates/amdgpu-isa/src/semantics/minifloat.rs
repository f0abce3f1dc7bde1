//! Conversions to and from floats of 4 to 8 bits, and those that round at random.
//!
//! There are over sixty, and a mnemonic says all about each: `cvt_scalef32_sr_pk32_fp6_f16` takes
//! 32 `f16`, divides them by a scale, and rounds each at random to `fp6`. So one routine serves all.

use super::integer::next_random;
use super::softfloat::{Format, Rounding};
use super::value::Type;
use crate::matrix::Minifloat;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Element {
    Wide(Format),
    Mini(Minifloat),
}

impl Element {
    fn named(name: &str, [fp8, bf8]: [Minifloat; 2]) -> Option<Self> {
        Some(match name {
            "f32" => Self::Wide(Format::SINGLE),
            "f16" => Self::Wide(Format::HALF),
            "bf16" => Self::Wide(Format::BRAIN),
            "fp8" => Self::Mini(fp8),
            "bf8" => Self::Mini(bf8),
            "fp6" => Self::Mini(Minifloat::FP6),
            "bf6" => Self::Mini(Minifloat::BF6),
            "fp4" => Self::Mini(Minifloat::FP4),
            _ => return None,
        })
    }

    fn bits(self) -> u32 {
        match self {
            Self::Wide(format) => format.sign().ilog2() + 1,
            Self::Mini(format) => format.bits(),
        }
    }

    /// The type of an operand that holds `count` elements.
    fn operand(self, count: u32) -> Type {
        match (self, count * self.bits()) {
            (_, bits @ 33..) => Type::Block((bits / 32) as u8),
            (Self::Wide(Format::SINGLE), _) => Type::F32,
            (Self::Wide(Format::HALF), 16) => Type::F16,
            (Self::Wide(Format::HALF), _) => Type::F16x2,
            (Self::Wide(_), 16) => Type::Bf16,
            (Self::Wide(_), _) => Type::Bf16x2,
            (Self::Mini(_), 16) => Type::B16,
            (Self::Mini(_), _) => Type::B32,
        }
    }

    fn widen(self, bits: u32) -> f64 {
        match self {
            Self::Wide(format) => format.widen(bits.into()),
            Self::Mini(format) => format.widen(bits).into(),
        }
    }

    /// With `random`, its top bits are added below the last place, and the rest is cut off.
    fn narrow(self, value: f64, random: Option<u32>, saturate: bool) -> u32 {
        let dropped = |fraction: u32| random.map(|bits| bits & !(u32::MAX >> (23 - fraction)));
        match self {
            Self::Mini(format) => match dropped(format.fraction) {
                None => format.narrow(value, saturate),
                Some(bits) => {
                    let part = f64::from(bits) / 2f64.powi(32);
                    format.narrow_with(value, saturate, |places| (places + part).floor())
                }
            },
            Self::Wide(format) => {
                let (value, rounding) = match dropped(format.fraction) {
                    Some(bits) if value.is_finite() => {
                        let added = u64::from(bits) << 20 >> format.fraction;
                        (f64::from_bits(value.to_bits() + added), Rounding::TowardZero)
                    }
                    _ => (value, Rounding::Nearest),
                };
                format.narrow(value, rounding) as u32
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    from: Element,
    to: Element,
    count: u32,
    /// The elements come from so many operands in turn: 1 or 2.
    pub(crate) operands: usize,
    /// The next operand holds random bits.
    pub(crate) is_random: bool,
    /// The exponent of the last operand scales the wider numbers.
    pub(crate) is_scaled: bool,
}

/// One lane's operands of a [`Conversion`].
pub(crate) struct Terms<'a> {
    pub(crate) values: [&'a [u32]; 2],
    pub(crate) random: u32,
    pub(crate) scale: u32,
    /// Which part of a register the values are, and which the result, where they are smaller.
    pub(crate) parts: [u32; 2],
    /// A finite number that is too large for an 8-bit float gives the largest.
    pub(crate) saturate: bool,
}

impl Conversion {
    /// The conversion with this mnemonic, less its `v_`, where `fp8` and `bf8` are `float8`.
    pub(crate) fn named(name: &str, float8: [Minifloat; 2]) -> Option<Self> {
        let words: Vec<_> = name.strip_prefix("cvt_")?.split('_').collect();
        let [options @ .., to, from] = &words[..] else { return None };
        let (to, from) = (Element::named(to, float8)?, Element::named(from, float8)?);
        let has = |option: &str| options.contains(&option);
        let (is_random, is_scaled) = (has("sr"), has("scalef32"));
        if matches!((from, to), (Element::Wide(_), Element::Wide(_))) && !is_random {
            return None;
        }
        let count = if has("pk32") || has("2xpk16") { 32 } else { 1 + u32::from(has("pk")) };
        let is_split = has("2xpk16") || has("pk") && from.bits() == 32 && !is_random;
        Some(Self { from, to, count, operands: 1 + usize::from(is_split), is_random, is_scaled })
    }

    /// The bits of each operand with values, and of the result.
    pub(crate) fn widths(&self) -> [u32; 2] {
        [self.count / self.operands as u32 * self.from.bits(), self.count * self.to.bits()]
    }

    pub(crate) fn sources(&self) -> Vec<Type> {
        let mut types = vec![self.from.operand(self.count / self.operands as u32); self.operands];
        types.extend(self.is_random.then_some(Type::B32));
        types.extend(self.is_scaled.then_some(Type::F32));
        types
    }

    pub(crate) fn result(&self) -> Type {
        self.to.operand(self.count)
    }

    /// Replaces the result's bits in `registers`, which has a dword to spare, as each value has.
    pub(crate) fn apply(&self, terms: Terms, registers: &mut [u32]) {
        let scale = match Format::SINGLE.biased_exponent(terms.scale.into()) {
            _ if !self.is_scaled => 1.0,
            255 => f64::NAN,
            exponent if self.from.bits() < self.to.bits() => 2f64.powi(exponent - 127),
            exponent => 2f64.powi(127 - exponent),
        };
        let (widths, mut random) = (self.widths(), terms.random);
        for index in 0..self.count {
            let (operand, place) = (index as usize % self.operands, index / self.operands as u32);
            let at = terms.parts[0] * widths[0] + place * self.from.bits();
            let bits = window(terms.values[operand], at) >> (at % 32);
            let value = self.from.widen(bits as u32) * scale;
            let result = self.to.narrow(value, self.is_random.then_some(random), terms.saturate);
            random = next_random(random);

            let at = terms.parts[1] * widths[1] + index * self.to.bits();
            let field = ((1 << self.to.bits()) - 1) << (at % 32);
            let both = window(registers, at) & !field | u64::from(result) << (at % 32);
            registers[at as usize / 32..][..2].copy_from_slice(&[both as u32, (both >> 32) as u32]);
        }
    }
}

/// The dword that holds bit `at`, and the next.
fn window(dwords: &[u32], at: u32) -> u64 {
    let index = at as usize / 32;
    u64::from(dwords[index + 1]) << 32 | u64::from(dwords[index])
}
