//! Sums of short floats from gfx942 and gfx11 on, which are not rounded after each product.
//!
//! The depth is taken in steps of a few products. `steps` has what each unit does with finite
//! numbers in one step. This file unpacks the factors for it, and deals with infinities and NaNs.

use super::steps::{self, Cdna3, Number, Rdna3, Rdna4, Step, Sum};
use super::{Element, Minifloat, Operands, Strip, Unit, WIDTH};

/// Exponents beyond those of any finite factor, which mark the others.
const INFINITE: i32 = 300;
const NAN: i32 = 301;

const INFINITY: u32 = 0x7f80_0000;
const SIGN: u32 = 1 << 31;
const QUIET: u32 = 1 << 22;
const USUAL_NAN: u32 = 0xffc0_0000;
/// What RDNA gives if a factor is NaN.
const FACTOR_NAN: u32 = 0xffc0_0a3d;

/// A strip of factors, field by field.
#[derive(Clone)]
struct Factors {
    significands: [i32; WIDTH],
    exponents: [i32; WIDTH],
    signs: [i32; WIDTH],
}

impl Factors {
    const EMPTY: Self = Self { significands: [0; WIDTH], exponents: [0; WIDTH], signs: [0; WIDTH] };

    /// A scale is a biased exponent, or 255 for NaN.
    #[inline(always)]
    fn new(strip: &Strip, scales: &Strip, format: Minifloat, flushes: bool) -> Self {
        let mut factors = Self::EMPTY;
        let least = if flushes { 1 << format.fraction } else { 1 };
        for lane in 0..WIDTH {
            let (bits, scale) = (strip[lane], scales[lane] as i32);
            let (significand, exponent) = format.significand_and_exponent(bits);
            let significand = if significand < least { 0 } else { significand as i32 };
            let sign = -i32::from(bits & format.sign() != 0);
            factors.signs[lane] = sign;
            factors.significands[lane] =
                (significand << (steps::FACTOR_FRACTION - format.fraction) ^ sign) - sign;
            let finite = if significand == 0 { steps::NO_EXPONENT } else { exponent + scale - 127 };
            let number = if format.is_infinite(bits) { INFINITE } else { finite };
            factors.exponents[lane] =
                if format.is_nan(bits) | (scale == 255) { NAN } else { number };
        }
        factors
    }

    #[inline(always)]
    fn lane(&self, lane: usize) -> Number {
        Number {
            significand: self.significands[lane],
            exponent: self.exponents[lane],
            sign: self.signs[lane],
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(in crate::matrix) struct Aligned {
    pub(super) unit: Unit,
    /// Of A and of B.
    pub(super) formats: [Minifloat; 2],
    pub(super) sum: Element,
}

impl Aligned {
    fn has_byte_factors(self) -> bool {
        self.formats[0].bits() <= 8
    }

    #[inline(always)]
    pub(super) fn accumulate(self, operands: Operands) {
        use steps::{Bf16, F16, F32};
        let is_bytes = self.has_byte_factors();
        match (self.unit, self.sum) {
            (Unit::Rdna3, Element::F16) => self.run::<2, Rdna3<F16>>(operands),
            (Unit::Rdna3, Element::Bf16) => self.run::<2, Rdna3<Bf16>>(operands),
            (Unit::Rdna3, _) => self.run::<2, Rdna3<F32>>(operands),
            (Unit::Rdna4, Element::F16) => self.run::<4, Rdna4<F16>>(operands),
            (Unit::Rdna4, Element::Bf16) => self.run::<4, Rdna4<Bf16>>(operands),
            (Unit::Rdna4, _) if is_bytes => self.run::<8, Rdna4<F32>>(operands),
            (Unit::Rdna4, _) => self.run::<4, Rdna4<F32>>(operands),
            _ if is_bytes => self.run::<16, Cdna3>(operands),
            _ if operands.depth == 4 || self.formats[0] == Minifloat::XF32 => {
                self.run::<4, Cdna3>(operands);
            }
            _ => self.run::<8, Cdna3>(operands),
        }
    }

    /// Adds the products in steps of `N`.
    #[inline(always)]
    fn run<const N: usize, S: Step>(self, operands: Operands) {
        let Operands { factors: strips, scales, depth, dots, sums } = operands;
        let mut factors = vec![Factors::EMPTY; strips.len()];
        for (half, format) in self.formats.into_iter().enumerate() {
            let flushes = self.unit == Unit::Rdna3 && format == Minifloat::BF16;
            let count = strips.len() / 2;
            for (index, factors) in factors.iter_mut().enumerate().skip(half * count).take(count) {
                let scales = scales.get(index).unwrap_or(&[127; WIDTH]);
                *factors = Factors::new(&strips[index], scales, format, flushes);
            }
        }
        let mut highest = [0; WIDTH];
        for Factors { exponents, .. } in &factors {
            for lane in 0..WIDTH {
                highest[lane] = highest[lane].max(exponents[lane]);
            }
        }
        // With all exponents below 64, no product is infinite or NaN, or reaches 2^128.
        let has_extremes = highest.into_iter().fold(0, i32::max) >= 64;

        for bits in sums.as_flattened_mut() {
            let wide = S::Sum::widen(*bits);
            let nan = if self.unit.is_wmma() { wide | QUIET } else { USUAL_NAN };
            *bits = if wide & !SIGN > INFINITY { nan } else { wide };
        }
        for k in (0..depth).step_by(N) {
            for (dot, sums) in dots.iter().zip(&mut *sums) {
                let (a, b, row) = dot.step::<_, N>(&factors, k);
                let (before, mut after) = (*sums, [0; WIDTH]);
                for lane in 0..WIDTH {
                    let (c, products) = (before[lane], products(a, row, b, lane));
                    let sum = S::add(products, c);
                    after[lane] = if c & INFINITY == INFINITY { c } else { sum };
                }
                *sums = after;
                if has_extremes {
                    self.correct_extremes(a, row, b, &before, sums);
                }
            }
        }
        for bits in sums.as_flattened_mut() {
            *bits = S::Sum::narrow(*bits);
        }
    }

    /// Replaces the sums of a step in the lanes where a product is infinite or NaN.
    #[cold]
    #[inline(never)]
    fn correct_extremes(self, a: &[Factors], row: usize, b: &[Factors], c: &Strip, d: &mut Strip) {
        let factor_nan = if self.unit.is_wmma() { FACTOR_NAN } else { USUAL_NAN };
        let invalid_nan = if self.has_byte_factors() { factor_nan } else { USUAL_NAN };
        for lane in 0..WIDTH {
            let (mut has_nan, mut is_invalid, mut infinity) = (false, false, None);
            for (a, b) in a.iter().zip(b).map(|(a, b)| (a.lane(row), b.lane(lane))) {
                let (product, highest) = (a.times(b), a.exponent.max(b.exponent));
                let overflows = !self.unit.is_wmma() && product.leading_exponent() >= 128;
                if highest == NAN {
                    has_nan = true;
                } else if highest == INFINITE || overflows {
                    let signed = INFINITY | product.sign as u32 & SIGN;
                    is_invalid |= product.significand == 0;
                    is_invalid |= *infinity.get_or_insert(signed) != signed;
                }
            }
            d[lane] = match infinity {
                _ if has_nan => factor_nan,
                None => continue,
                Some(infinity) if is_invalid || c[lane] == infinity ^ SIGN => invalid_nan,
                Some(_) if c[lane] & !SIGN > INFINITY => c[lane],
                Some(infinity) => infinity,
            };
        }
    }
}

#[inline(always)]
fn products<const N: usize>(
    a: &[Factors; N],
    row: usize,
    b: &[Factors; N],
    column: usize,
) -> [Number; N] {
    let mut products = [Number::ZERO; N];
    for n in 0..N {
        products[n] = a[n].lane(row).times(b[n].lane(column));
    }
    products
}
