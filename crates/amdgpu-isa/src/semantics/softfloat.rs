//! Floating point on integers, for what the host cannot do: binary16, directed rounding, and a
//! fused multiply-add that is scaled before it is rounded.

/// The values of a rounding field of the MODE register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Up,
    Down,
    TowardZero,
}

/// An IEEE binary format, by the widths of its fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    pub(crate) fraction: u32,
    exponent: u32,
}

/// The finite number `magnitude * 2^exponent`.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    magnitude: u128,
    exponent: i32,
}

impl Exact {
    fn of(value: f64) -> Self {
        let (bits, format) = (value.to_bits(), Format::DOUBLE);
        let biased = format.biased_exponent(bits);
        let magnitude = bits & (format.min_normal() - 1) | u64::from(biased != 0) << 52;
        let (negative, exponent) = (value.is_sign_negative(), biased.max(1) - 1075);
        Self { negative, magnitude: magnitude.into(), exponent }
    }

    /// Moves the leading one to bit 125, which leaves room for a carry.
    fn normalized(self) -> Self {
        let shift = self.magnitude.leading_zeros() - 2;
        Self { magnitude: self.magnitude << shift, exponent: self.exponent - shift as i32, ..self }
    }

    /// The sum of two numbers that are not zero, with lost bits gathered in the lowest one.
    fn plus(self, other: Self) -> Self {
        let (mut large, mut small) = (self.normalized(), other.normalized());
        if (large.exponent, large.magnitude) < (small.exponent, small.magnitude) {
            (large, small) = (small, large);
        }
        let aligned = shift_sticky(small.magnitude, (large.exponent - small.exponent) as u32);
        let same_sign = large.negative == small.negative;
        let magnitude =
            if same_sign { large.magnitude + aligned } else { large.magnitude - aligned };
        Self { magnitude, ..large }
    }
}

fn shift_sticky(value: u128, shift: u32) -> u128 {
    let kept = value.checked_shr(shift).unwrap_or(0);
    kept | u128::from(value != 0 && value.trailing_zeros() < shift)
}

impl Format {
    pub(crate) const HALF: Self = Self { fraction: 10, exponent: 5 };
    pub(crate) const BRAIN: Self = Self { fraction: 7, exponent: 8 };
    pub(crate) const SINGLE: Self = Self { fraction: 23, exponent: 8 };
    pub(crate) const DOUBLE: Self = Self { fraction: 52, exponent: 11 };

    pub(crate) const fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - 1
    }

    pub(crate) const fn sign(self) -> u64 {
        1 << (self.fraction + self.exponent)
    }

    pub(crate) const fn min_normal(self) -> u64 {
        1 << self.fraction
    }

    pub(crate) const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction
    }

    pub(crate) const fn infinity(self) -> u64 {
        self.sign() - self.min_normal()
    }

    /// The bit that makes a NaN quiet.
    pub(crate) const fn quiet(self) -> u64 {
        self.min_normal() >> 1
    }

    pub(crate) const fn biased_exponent(self, bits: u64) -> i32 {
        ((bits & self.infinity()) >> self.fraction) as i32
    }

    /// Replaces a denormal with the zero of its sign.
    #[inline(always)]
    pub(crate) const fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// The value of `bits`. Higher bits are ignored.
    pub(crate) fn widen(self, bits: u64) -> f64 {
        if self == Self::DOUBLE {
            return f64::from_bits(bits);
        }
        let (biased, fraction) = (self.biased_exponent(bits), bits & (self.min_normal() - 1));
        let magnitude = if bits & self.infinity() == self.infinity() {
            f64::from_bits(Self::DOUBLE.infinity() | fraction << (52 - self.fraction))
        } else {
            let unit = biased.max(1) - self.bias() - self.fraction as i32;
            let significand = fraction | u64::from(biased != 0) << self.fraction;
            significand as f64 * f64::from_bits(((unit + 1023) as u64) << 52)
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// The bits of `value` in this format.
    pub(crate) fn narrow(self, value: f64, rounding: Rounding) -> u64 {
        self.scaled(value, 0, rounding)
    }

    /// `value * 2^scale`, rounded once.
    #[inline(never)]
    pub(crate) fn scaled(self, value: f64, scale: i32, rounding: Rounding) -> u64 {
        if value.is_finite() {
            return self.round(Exact::of(value), scale.clamp(-5000, 5000), rounding);
        }
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        let payload = (value.to_bits() & (Self::DOUBLE.min_normal() - 1)) >> (52 - self.fraction);
        sign | self.infinity() | if value.is_nan() { payload | self.quiet() } else { 0 }
    }

    /// `(a * b + c) * 2^scale`, rounded once.
    #[inline(never)]
    pub(crate) fn fused(self, [a, b, c]: [f64; 3], scale: i32, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.narrow(a.mul_add(b, c), rounding);
        }
        let (a, b, addend) = (Exact::of(a), Exact::of(b), Exact::of(c));
        let product = Exact {
            negative: a.negative != b.negative,
            magnitude: a.magnitude * b.magnitude,
            exponent: a.exponent + b.exponent,
        };
        let mut sum = match (product.magnitude, addend.magnitude) {
            (0, _) => addend,
            (_, 0) => product,
            _ => product.plus(addend),
        };
        if sum.magnitude == 0 && product.negative != addend.negative {
            sum.negative = rounding == Rounding::Down;
        }
        self.round(sum, scale, rounding)
    }

    fn round(self, value: Exact, scale: i32, rounding: Rounding) -> u64 {
        let sign = if value.negative { self.sign() } else { 0 };
        if value.magnitude == 0 {
            return sign;
        }
        let away = rounding == if value.negative { Rounding::Down } else { Rounding::Up };
        let exponent = value.exponent + scale;
        let leading = (exponent + value.magnitude.ilog2() as i32).max(1 - self.bias());
        if leading > self.bias() {
            return sign | (self.infinity() - u64::from(!away && rounding != Rounding::Nearest));
        }
        // Keep two bits below the last place: the half, and whether anything lies under it.
        let shift = leading - self.fraction as i32 - 2 - exponent;
        let kept = match u32::try_from(shift) {
            Ok(shift) => shift_sticky(value.magnitude, shift),
            Err(_) => value.magnitude << -shift,
        } as u64;
        let (significand, rest) = (kept >> 2, kept & 3);
        let increment = match rounding {
            Rounding::Nearest => rest + (significand & 1) > 2,
            _ => away && rest != 0,
        };
        // The leading one adds itself to the exponent, and so does a carry, up to infinity.
        let biased = ((leading + self.bias() - 1) as u64) << self.fraction;
        sign | (biased + significand + u64::from(increment))
    }
}
