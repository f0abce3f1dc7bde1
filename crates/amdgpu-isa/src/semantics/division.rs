//! The three helpers of a correctly rounded division.
//!
//! Compilers scale both operands away from the ends of the exponent range, refine a reciprocal with
//! fused multiply-adds, undo the scaling in the last of those, and then patch the special cases.

use super::float::ldexp;
use super::softfloat::{Format, Rounding};
use super::value::Float;

/// The power of two that operands are scaled by, and the gap in exponents that calls for it.
fn limits<T: Float>() -> (i32, i32) {
    if T::FORMAT == Format::DOUBLE { (128, 768) } else { (64, 96) }
}

fn exponent<T: Float>(value: T) -> i32 {
    T::FORMAT.biased_exponent(value.to_register())
}

/// `v_div_scale`: scales `value`, one of the two operands. The flag says that the quotient changes.
pub(super) fn scale<T: Float>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let (step, gap) = limits::<T>();
    let is_tiny = |value: f64| exponent(T::narrow(value)) == 0;
    let only = |operand: T, scale: i32| if value == operand { ldexp(value, scale) } else { value };
    let (above, below) = (numerator.widen(), denominator.widen());
    if above == 0.0 || below == 0.0 {
        return (T::narrow(f64::NAN), false);
    }
    if exponent(numerator) - exponent(denominator) >= gap {
        return (only(denominator, step), true);
    }
    if exponent(denominator) == 0 {
        return (ldexp(value, step), false);
    }
    match (is_tiny(below.recip()), is_tiny(above / below)) {
        (true, true) => (only(denominator, -step), true),
        (true, false) => (ldexp(value, -step), false),
        (false, true) => (only(numerator, step), true),
        _ if exponent(numerator) <= T::FORMAT.fraction as i32 + 1 => (ldexp(value, step), false),
        _ => (value, false),
    }
}

/// `v_div_fmas`: the last refinement of `quotient`, and the inverse of [`scale`].
pub(super) fn fused_and_scaled<T: Float>(a: T, b: T, quotient: T, scaled: bool) -> T {
    if !scaled {
        return a.fma(b, quotient);
    }
    let step = limits::<T>().0;
    let scale = if exponent(quotient) > T::FORMAT.bias() { step } else { -step };
    let terms = [a.widen(), b.widen(), quotient.widen()];
    T::from_register(T::FORMAT.fused(terms, scale, Rounding::Nearest))
}

/// `v_div_fixup`: the sign, and the cases that refinement gets wrong.
pub(super) fn fix_up<T: Float>(quotient: T, denominator: T, numerator: T) -> T {
    let (above, below) = (numerator.widen(), denominator.widen());
    let is_special = |value: f64| value == 0.0 || !value.is_finite();
    if is_special(above) || is_special(below) {
        return T::narrow(above / below);
    }
    let gap = exponent(numerator) - exponent(denominator);
    let magnitude = if gap < -(T::FORMAT.bias() + T::FORMAT.fraction as i32) {
        0.0
    } else if quotient.is_nan() {
        // With ordinary operands, only an overflow inside the refinement gives a NaN.
        f64::INFINITY
    } else {
        quotient.widen()
    };
    T::narrow(magnitude.copysign(above.signum() * below.signum()))
}
