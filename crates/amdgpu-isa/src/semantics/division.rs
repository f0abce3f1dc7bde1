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
///
/// Hardware decides by the exponent fields alone, unlike the pseudocode in AMD's manuals.
pub(super) fn scale<T: Float>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let (step, gap) = limits::<T>();
    let (above, below) = (exponent(numerator), exponent(denominator));
    let is_huge = below >= 2 * T::FORMAT.bias() - 1;
    let is_far = (above - below).abs() >= gap;
    let [for_denominator, for_numerator] = match (is_far, is_huge) {
        (true, _) if above > below => [step, 0],
        (true, true) => [-step, 0],
        (true, false) => [0, step],
        (false, true) => [-step; 2],
        _ if below == 0 || above <= T::FORMAT.fraction as i32 + 1 => [step; 2],
        _ => [0; 2],
    };
    if numerator.widen() == 0.0 || denominator.widen() == 0.0 {
        return (T::narrow(f64::NAN), is_far);
    }
    match if value == denominator { for_denominator } else { for_numerator } {
        0 => (value, is_far),
        scale => (ldexp(value, scale), is_far),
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
