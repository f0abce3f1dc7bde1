//! How each unit adds a few finite products to C: it aligns them to the largest, drops the bits
//! that fall below a fixed width, adds exactly, and rounds once.
//!
//! AMD's manuals do not give these widths. Those of CDNA 3 are from Xie et al., "Bit-Accurate
//! Modeling of GPU Matrix Multiply-Accumulate Units", and those of RDNA are what AMD's rocjitsu
//! project inferred from a gfx1100 and a gfx1201. Nothing is published for CDNA 4, which is taken
//! to round as CDNA 3 does.

use std::marker::PhantomData;

use crate::matrix::minifloat::{Minifloat, power_of_two};

/// The fraction bits of an unpacked factor.
pub(super) const FACTOR_FRACTION: u32 = 12;
/// The fraction bits of a product, which is also how many it keeps when it is aligned.
const FRACTION: i32 = 2 * FACTOR_FRACTION as i32;
/// The exponent of a zero, so low that nothing is ever aligned to a product with it.
pub(super) const NO_EXPONENT: i32 = -1000;

/// A factor, a product, a sum of products, or C. It is not normalised: the exponent of a product is
/// the sum of its factors' exponents, even if its significand reaches 2.
#[derive(Debug, Clone, Copy)]
pub(super) struct Number {
    /// Signed, with [`FRACTION`] fraction bits, or [`FACTOR_FRACTION`] in a factor.
    pub(super) significand: i32,
    pub(super) exponent: i32,
    /// All ones if negative. Unlike the significand, it tells the two zeros apart.
    pub(super) sign: i32,
}

impl Number {
    pub(super) const ZERO: Self = Self { significand: 0, exponent: NO_EXPONENT, sign: 0 };

    #[inline(always)]
    fn of_f32(bits: u32) -> Self {
        let (magnitude, sign) = (bits as i32 & i32::MAX, bits as i32 >> 31);
        let biased = (magnitude >> 23).max(1);
        let significand = (magnitude - ((biased - 1) << 23)) << (FRACTION - 23);
        Self { significand: (significand ^ sign) - sign, exponent: biased - 127, sign }
    }

    #[inline(always)]
    pub(super) fn times(self, other: Self) -> Self {
        Self {
            significand: self.significand * other.significand,
            exponent: self.exponent + other.exponent,
            sign: self.sign ^ other.sign,
        }
    }

    /// The exponent that a product of normal factors has once it is normalised.
    pub(super) fn leading_exponent(self) -> i32 {
        self.exponent + (self.significand.abs() >> (FRACTION + 1))
    }

    /// The same number with two more fraction bits.
    #[inline(always)]
    fn extended(self) -> Self {
        Self { significand: self.significand << 2, exponent: self.exponent - 2, ..self }
    }

    /// The significand at an exponent that is not lower, rounded down.
    #[inline(always)]
    fn floored(self, exponent: i32) -> i32 {
        self.significand >> ((exponent - self.exponent) as u32).min(31)
    }

    /// The same for its magnitude.
    #[inline(always)]
    fn magnitude(self, exponent: i32) -> i32 {
        Self { significand: self.significand.abs(), ..self }.floored(exponent)
    }
}

/// The value of a significand at an exponent.
#[inline(always)]
fn value(significand: i32, exponent: i32) -> f64 {
    f64::from(significand) * power_of_two(exponent - FRACTION)
}

/// The sum of `count` of the numbers, `stride` apart, each aligned to the largest exponent among
/// them by rounding it toward zero or else down.
#[inline(always)]
fn sum(numbers: &[Number], count: usize, stride: usize, toward_zero: bool) -> Number {
    let mut sum = Number { exponent: i32::MIN, ..Number::ZERO };
    for n in 0..count {
        sum.exponent = sum.exponent.max(numbers[n * stride].exponent);
    }
    for n in 0..count {
        let number = numbers[n * stride];
        sum.significand += if toward_zero {
            let sign = number.significand >> 31;
            (number.magnitude(sum.exponent) ^ sign) - sign
        } else {
            number.floored(sum.exponent)
        };
    }
    sum
}

/// The type of C and D. Between steps a sum is held as the bits of an `f32` of the same value.
pub(super) trait Sum {
    /// The exponent of its denormals.
    const LEAST_EXPONENT: i32 = -126;
    fn widen(bits: u32) -> u32;
    fn narrow(bits: u32) -> u32;
    /// Rounds a step's result. A zero is positive.
    fn round(value: f64) -> u32;
}

pub(super) struct F32;
pub(super) struct F16;
pub(super) struct Bf16;

impl Sum for F32 {
    #[inline(always)]
    fn widen(bits: u32) -> u32 {
        bits
    }

    #[inline(always)]
    fn narrow(bits: u32) -> u32 {
        bits
    }

    #[inline(always)]
    fn round(value: f64) -> u32 {
        (value as f32 + 0.0).to_bits()
    }
}

impl Sum for F16 {
    const LEAST_EXPONENT: i32 = -14;

    fn widen(bits: u32) -> u32 {
        let payload = if Minifloat::F16.is_nan(bits) { (bits & 0x3ff) << 13 } else { 0 };
        Minifloat::F16.widen(bits).to_bits() | payload
    }

    fn narrow(bits: u32) -> u32 {
        let value = f32::from_bits(bits);
        let payload = if value.is_nan() { bits >> 13 & 0x3ff } else { 0 };
        Minifloat::F16.narrow(value.abs().into(), false) | bits >> 31 << 15 | payload
    }

    #[inline(always)]
    fn round(value: f64) -> u32 {
        // Adding a number whose last place is that of the result makes the host round there.
        let leading = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
        let large = leading.max(power_of_two(Self::LEAST_EXPONENT)) * (1.5 * power_of_two(52 - 10));
        let rounded = (value + large - large) as f32;
        if rounded.abs() > 65504.0 { f32::INFINITY.copysign(rounded) } else { rounded }.to_bits()
    }
}

impl Sum for Bf16 {
    #[inline(always)]
    fn widen(bits: u32) -> u32 {
        bits << 16
    }

    #[inline(always)]
    fn narrow(bits: u32) -> u32 {
        bits >> 16
    }

    /// Rounds to `f32`, and then truncates.
    #[inline(always)]
    fn round(value: f64) -> u32 {
        F32::round(value) & 0xffff_0000
    }
}

pub(super) trait Step {
    type Sum: Sum;
    /// C plus the products. C and the result are the bits of an `f32`.
    fn add<const N: usize>(products: [Number; N], c: u32) -> u32;
}

/// Steps of 4 or 8 products, or of 16 if the factors have 8 bits or fewer.
pub(super) struct Cdna3;

impl Step for Cdna3 {
    type Sum = F32;

    #[inline(always)]
    fn add<const N: usize>(products: [Number; N], c: u32) -> u32 {
        let dot = if N == 16 {
            let even_and_odd = [sum(&products, 8, 2, true), sum(&products[1..], 8, 2, true)];
            sum(&even_and_odd, 2, 1, false)
        } else {
            sum(&products, N, 1, true)
        };
        let c = Number::of_f32(c);
        let top = dot.exponent.max(c.exponent);
        let addend = if N == 16 && c.exponent < top - 25 { 0 } else { c.floored(top) };
        // The products keep 8 bits more than C does, or 7 more among the denormals.
        let exponent = (top - 8).max(-126 - 7).max(dot.exponent);
        let total = (value(dot.floored(exponent), exponent) + value(addend, top)).to_bits();
        // The total is rounded down to 31 fraction bits before it is rounded to the nearest.
        const DROPPED: u64 = (1 << (52 - 31)) - 1;
        let down = (total + if (total as i64) < 0 { DROPPED } else { 0 }) & !DROPPED;
        (f64::from_bits(down) as f32).to_bits()
    }
}

/// Steps of 2 products. Denormals of `f32` and `bf16` are flushed.
pub(super) struct Rdna3<S>(PhantomData<S>);

impl<S: Sum> Step for Rdna3<S> {
    type Sum = S;

    #[inline(always)]
    fn add<const N: usize>(products: [Number; N], bits: u32) -> u32 {
        let mut c = Number::of_f32(bits).extended();
        if bits & f32::INFINITY.to_bits() == 0 {
            c = Number { sign: c.sign, ..Number::ZERO };
        }
        let is_half = S::LEAST_EXPONENT == F16::LEAST_EXPONENT;
        let mut top = if is_half { c.exponent.max(S::LEAST_EXPONENT - 2) } else { c.exponent };
        for product in products {
            top = top.max(product.exponent);
        }
        // The adder works on magnitudes, and subtracts by adding the ones' complement. So a
        // product against C's sign, even a zero, takes away one last place too many.
        let mut total = c.magnitude(top);
        for product in products {
            total += product.magnitude(top) ^ product.sign ^ c.sign;
        }
        let total = (total ^ c.sign) - c.sign;
        if is_half {
            return S::round(value(total, top));
        }
        // This rounds to 24 bits first and looks at the exponent afterwards.
        let rounded = (total as f32).to_bits() as i32;
        let biased = (rounded >> 23 & 0xff) + top - FRACTION;
        let finite = rounded.wrapping_add((top - FRACTION) << 23) as u32;
        let infinite = f32::INFINITY.copysign(total as f32).to_bits();
        let large = if biased >= 0xff { infinite } else { finite };
        S::widen(S::narrow(if (total == 0) | (biased <= 0) { 0 } else { large }))
    }
}

/// Steps of 4 products, or of 8 if the factors have 8 bits. Each half of them is added first.
pub(super) struct Rdna4<S>(PhantomData<S>);

impl<S: Sum> Step for Rdna4<S> {
    type Sum = S;

    #[inline(always)]
    fn add<const N: usize>(products: [Number; N], c: u32) -> u32 {
        let low = sum(&products, N / 2, 1, false);
        let high = sum(&products[N / 2..], N / 2, 1, false);
        let c = Number::of_f32(c).extended();
        let top = low.exponent.max(high.exponent).max(c.exponent.max(S::LEAST_EXPONENT - 2));
        // A negative C that is shifted out altogether is dropped, and not rounded down to one last
        // place, unless that place lies among the denormals.
        let is_dropped = (c.magnitude(top) == 0) & (top - FRACTION > S::LEAST_EXPONENT);
        let addend = if is_dropped { 0 } else { c.floored(top) };
        S::round(value(addend + low.floored(top) + high.floored(top), top))
    }
}
