//! Floats of 4 to 19 bits: the factors of matrix instructions, and what conversions make for them.

/// Which bit patterns are not finite numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// The highest exponent holds the infinities and the NaNs.
    Ieee,
    /// The highest magnitude is NaN, and there is no infinity.
    NanAtTop,
    /// What would be negative zero is NaN, and there is no infinity. AMD calls this "fnuz".
    NanAtNegativeZero,
    None,
}

/// A format with a sign and denormals, by the widths of its other fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Minifloat {
    pub(crate) exponent: u32,
    pub(crate) fraction: u32,
    pub(crate) bias: i32,
    specials: Specials,
    // What `specials` comes to, as numbers that vector loops can compare with. The first three are
    // magnitudes, and the last has a sign. One that the format lacks is beyond all its bits.
    largest: u32,
    infinity: u32,
    least_nan: u32,
    odd_nan: u32,
}

impl Minifloat {
    /// The upper 19 bits of an `f32`.
    pub(super) const XF32: Self = Self::new(8, 10, 127, Specials::Ieee);
    pub(super) const F16: Self = Self::new(5, 10, 15, Specials::Ieee);
    pub(super) const BF16: Self = Self::new(8, 7, 127, Specials::Ieee);
    /// The Open Compute Project's E4M3, which is `fp8` on gfx950 and gfx12.
    pub(crate) const FP8: Self = Self::new(4, 3, 7, Specials::NanAtTop);
    /// Its E5M2, which is `bf8` there.
    pub(crate) const BF8: Self = Self::new(5, 2, 15, Specials::Ieee);
    /// `fp8` on gfx942.
    pub(crate) const FP8_FNUZ: Self = Self::new(4, 3, 8, Specials::NanAtNegativeZero);
    /// `bf8` on gfx942.
    pub(crate) const BF8_FNUZ: Self = Self::new(5, 2, 16, Specials::NanAtNegativeZero);
    pub(crate) const FP6: Self = Self::new(2, 3, 1, Specials::None);
    pub(crate) const BF6: Self = Self::new(3, 2, 3, Specials::None);
    pub(crate) const FP4: Self = Self::new(2, 1, 1, Specials::None);

    const fn new(exponent: u32, fraction: u32, bias: i32, specials: Specials) -> Self {
        const NEVER: u32 = i32::MAX as u32;
        let sign = 1 << (exponent + fraction);
        let top = sign - (1 << fraction);
        let (largest, infinity, least_nan, odd_nan) = match specials {
            Specials::Ieee => (top - 1, top, top + 1, NEVER),
            Specials::NanAtTop => (sign - 2, NEVER, sign - 1, NEVER),
            Specials::NanAtNegativeZero => (sign - 1, NEVER, NEVER, sign),
            Specials::None => (sign - 1, NEVER, NEVER, NEVER),
        };
        Self { exponent, fraction, bias, specials, largest, infinity, least_nan, odd_nan }
    }

    #[inline(always)]
    pub(crate) const fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    #[inline(always)]
    pub(crate) const fn sign(self) -> u32 {
        1 << (self.bits() - 1)
    }

    /// The bits of the largest finite number.
    #[inline(always)]
    pub(crate) const fn largest(self) -> u32 {
        self.largest
    }

    #[inline(always)]
    pub(super) fn is_infinite(self, bits: u32) -> bool {
        bits & (self.sign() - 1) == self.infinity
    }

    #[inline(always)]
    pub(super) fn is_nan(self, bits: u32) -> bool {
        (bits & (self.sign() - 1) >= self.least_nan)
            | (bits & (2 * self.sign() - 1) == self.odd_nan)
    }

    /// A finite magnitude as `significand * 2^(exponent - self.fraction)`.
    #[inline(always)]
    pub(super) fn significand_and_exponent(self, bits: u32) -> (u32, i32) {
        let magnitude = bits & (self.sign() - 1);
        let biased = (magnitude >> self.fraction).max(1);
        (magnitude - ((biased - 1) << self.fraction), biased as i32 - self.bias)
    }

    /// The value of `bits`. Higher bits are ignored.
    pub(crate) fn widen(self, bits: u32) -> f32 {
        let magnitude = if self.is_nan(bits) {
            f32::NAN
        } else if self.is_infinite(bits) {
            f32::INFINITY
        } else {
            let (significand, exponent) = self.significand_and_exponent(bits);
            (f64::from(significand) * power_of_two(exponent - self.fraction as i32)) as f32
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// The bits of `value`, rounded to the nearest and on a tie to the even.
    ///
    /// A finite value that is too large gives the largest number if `saturate` is set, and else
    /// what infinity gives: infinity, or NaN where there is none, or else the largest number.
    pub(crate) fn narrow(self, value: f64, saturate: bool) -> u32 {
        self.narrow_with(value, saturate, f64::round_ties_even)
    }

    /// As [`Self::narrow`]. `round` makes a whole number of the magnitude, counted in last places.
    pub(crate) fn narrow_with(self, value: f64, saturate: bool, round: impl Fn(f64) -> f64) -> u32 {
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        if value.is_finite() {
            let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - self.bias, 128);
            let places = round(value.abs() * power_of_two(self.fraction as i32 - exponent)) as u32;
            // The leading one adds itself to the exponent, and so does a carry.
            let below = ((exponent + self.bias - 1) as u32) << self.fraction;
            let magnitude = below.saturating_add(places);
            if magnitude == 0 && self.specials == Specials::NanAtNegativeZero {
                return 0;
            } else if magnitude <= self.largest() || saturate {
                return sign | magnitude.min(self.largest());
            }
        }
        match self.specials {
            Specials::Ieee if value.is_nan() => {
                sign | (self.largest() + 1) | 1 << (self.fraction - 1)
            }
            Specials::Ieee | Specials::NanAtTop => sign | (self.largest() + 1),
            Specials::NanAtNegativeZero => self.sign(),
            Specials::None => sign | self.largest(),
        }
    }
}

/// For an exponent that a normal `f64` can have.
#[inline(always)]
pub(super) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(u64::from((exponent + 1023) as u32) << 52)
}

#[cfg(test)]
mod tests {
    use super::Minifloat;

    /// Each format's least and largest positive number and its count of NaNs, as the Open Compute
    /// Project's specifications and AMD's CDNA 3 manual give them.
    const RANGES: [(Minifloat, f32, f32, usize); 8] = [
        (Minifloat::F16, 1.0 / 16_777_216.0, 65504.0, 2046),
        (Minifloat::FP8, 1.0 / 512.0, 448.0, 2),
        (Minifloat::BF8, 1.0 / 65536.0, 57344.0, 6),
        (Minifloat::FP8_FNUZ, 1.0 / 1024.0, 240.0, 1),
        (Minifloat::BF8_FNUZ, 1.0 / 131_072.0, 57344.0, 1),
        (Minifloat::FP6, 0.125, 7.5, 0),
        (Minifloat::BF6, 0.0625, 28.0, 0),
        (Minifloat::FP4, 0.5, 6.0, 0),
    ];

    #[test]
    fn formats_have_their_published_ranges() {
        for (format, least, largest, nans) in RANGES {
            assert_eq!([format.widen(1), format.widen(format.largest())], [least, largest]);
            assert_eq!(format.widen(format.sign() | 1), -least);
            let values = (0..1 << format.bits()).map(|bits| format.widen(bits));
            assert_eq!(values.filter(|value| value.is_nan()).count(), nans, "{format:?}");
        }
    }

    #[test]
    fn narrowing_gives_the_nearest_number_and_on_a_tie_the_even() {
        for (format, ..) in RANGES {
            for below in 0..format.largest() {
                let [low, high] = [below, below + 1].map(|bits| f64::from(format.widen(bits)));
                let tie = low.midpoint(high);
                let found = [low, tie.next_down(), tie, tie.next_up(), -high];
                assert_eq!(
                    found.map(|value| format.narrow(value, false)),
                    [below, below, below + below % 2, below + 1, format.sign() + below + 1]
                );
            }
        }
    }

    #[test]
    fn what_a_format_lacks_becomes_the_closest_thing_it_has() {
        let values = [(-1e300, true), (-1e6, false), (f64::INFINITY, true), (f64::NAN, true)];
        for (format, expected, negative_zero) in [
            (Minifloat::FP8, [0xfe, 0xff, 0x7f, 0x7f], 0x80),
            (Minifloat::BF8, [0xfb, 0xfc, 0x7c, 0x7e], 0x80),
            (Minifloat::FP8_FNUZ, [0xff, 0x80, 0x80, 0x80], 0),
            (Minifloat::FP4, [0xf, 0xf, 0x7, 0x7], 0x8),
        ] {
            assert_eq!(values.map(|(value, saturate)| format.narrow(value, saturate)), expected);
            assert_eq!(format.narrow(-1e-30, false), negative_zero);
        }
    }
}
