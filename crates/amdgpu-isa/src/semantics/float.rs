//! Vector floating-point arithmetic.
//!
//! Where hardware approximates (reciprocal, root, exponential, logarithm, sine), these are as good
//! as the host's `f64`, and so within the error that the ISA allows.

use std::f64::consts::TAU;

use super::division;
use super::operation::{Operation, op, wide};
use super::softfloat::{Format, Rounding};
use super::value::{Float, Half, Old};

/// An operation as a fused multiply-add, which [`Format::fused`] can round in any direction.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Formula {
    Sum,
    Difference,
    ReversedDifference,
    Product,
    Fused,
    FromFloat,
    FromSigned,
    FromUnsigned,
}

impl Formula {
    pub(crate) fn round(self, [a, b, c]: [f64; 3], format: Format, rounding: Rounding) -> u64 {
        let terms = match self {
            Self::Sum => [a, 1.0, b],
            Self::Difference => [a, 1.0, -b],
            Self::ReversedDifference => [b, 1.0, -a],
            // A zero of the product's own sign leaves that sign alone in every direction.
            Self::Product => [a, b, 0f64.copysign(a * b)],
            Self::Fused => [a, b, c],
            Self::FromFloat | Self::FromSigned | Self::FromUnsigned => {
                return format.narrow(a, rounding);
            }
        };
        format.fused(terms, 0, rounding)
    }
}

pub(super) fn operation(name: &str) -> Option<Operation> {
    let (stem, ty) = name.rsplit_once('_')?;
    let operation = match ty {
        "f16" => half(stem).or_else(|| any::<Half>(stem)),
        "f32" => single(stem).or_else(|| native::<f32>(stem)).or_else(|| any::<f32>(stem)),
        "f64" => double(stem).or_else(|| native::<f64>(stem)).or_else(|| any::<f64>(stem)),
        _ => None,
    }?;
    Some(match stem {
        "add" => operation.rounded_as(Formula::Sum),
        "sub" => operation.rounded_as(Formula::Difference),
        "subrev" => operation.rounded_as(Formula::ReversedDifference),
        "mul" => operation.rounded_as(Formula::Product),
        "fma" | "fmac" | "fmaak" | "fmamk" => operation.rounded_as(Formula::Fused),
        _ => operation,
    })
}

/// What the host has vector instructions for.
fn native<T: Float>(stem: &str) -> Option<Operation> {
    Some(match stem {
        "add" => wide(|a: T, b: T| a + b),
        "mul" => wide(|a: T, b: T| a * b),
        "fma" | "fmaak" | "fmamk" => wide(T::fma),
        "fmac" => wide(|a: T, b: T, Old(c): Old<T>| a.fma(b, c)),
        "div_scale" => op(division::scale::<T>),
        "div_fmas" => op(division::fused_and_scaled::<T>).keeping_denormals(),
        "ldexp" => op(ldexp::<T>),
        "frexp_exp_i32" => op(|a: T| split(a).1),
        _ => return None,
    })
}

/// What all three widths have, written once on `f64`.
fn any<T: Float>(stem: &str) -> Option<Operation> {
    Some(match stem {
        "fract" => op(fract::<T>),
        "frexp_mant" => op(|a: T| split(a).0),
        "div_fixup" => op(division::fix_up::<T>),
        _ => {
            let function = unary(stem)?;
            op(move |a: T| a.map(function))
        }
    })
}

fn unary(stem: &str) -> Option<fn(f64) -> f64> {
    Some(match stem {
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "trunc" => f64::trunc,
        "rndne" => f64::round_ties_even,
        "rcp" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsq" => |a| a.sqrt().recip(),
        "exp" => f64::exp2,
        "log" => f64::log2,
        "sin" => |turns| if turns == 0.0 { turns } else { sine(turns - turns.round()) },
        "cos" => |turns| sine(0.25 - (turns - turns.round()).abs()),
        _ => return None,
    })
}

fn half(stem: &str) -> Option<Operation> {
    Some(match stem {
        "add" => wide(|a: Half, b: Half| a + b),
        "sub" => op(|a: Half, b: Half| a - b),
        "subrev" => op(|a: Half, b: Half| b - a),
        "mul" => wide(|a: Half, b: Half| a * b),
        "fma" | "fmaak" | "fmamk" => wide(Half::fma),
        "fmac" => op(|a: Half, b: Half, Old(c): Old<Half>| a.fma(b, c)),
        "mad" | "madak" | "madmk" => op(unfused::<Half>),
        "mac" => op(|a: Half, b: Half, Old(c): Old<Half>| unfused(a, b, c)),
        "ldexp" => op(|a: Half, scale: i16| ldexp(a, scale.into())),
        "frexp_exp_i16" => op(|a: Half| split(a).1 as i16),
        "fma_mixlo" | "fma_mixhi" => op(|a: f32, b: f32, c: f32| Half::from_f32(a.fma(b, c))),
        _ => return None,
    })
}

fn single(stem: &str) -> Option<Operation> {
    Some(match stem {
        "sub" => wide(|a: f32, b: f32| a - b),
        "subrev" => wide(|a: f32, b: f32| b - a),
        "mad" | "madak" | "madmk" => wide(unfused::<f32>),
        "mac" => wide(|a: f32, b: f32, Old(c): Old<f32>| unfused(a, b, c)),
        "fma_mix" => wide(f32::fma),
        "mul_legacy" => op(legacy_product),
        "mad_legacy" => op(|a: f32, b: f32, c: f32| {
            (legacy_product(a.flushed(), b.flushed()).flushed() + c.flushed()).flushed()
        }),
        "fma_legacy" => op(legacy_fma),
        "fmac_legacy" => op(|a: f32, b: f32, Old(c): Old<f32>| legacy_fma(a, b, c)),
        "floor" => wide(f32::floor),
        "trunc" => wide(f32::trunc),
        "rndne" => wide(f32::round_ties_even),
        // The single-precision approximations have no denormals in any mode.
        "rcp" | "rcp_iflag" => wide(|a: f32| a.flushed().recip().flushed()),
        "sqrt" => wide(|a: f32| a.flushed().sqrt()),
        "rsq" | "exp" | "log" | "exp_legacy" | "log_legacy" => {
            let function = unary(stem.trim_end_matches("_legacy"))?;
            op(move |a: f32| a.flushed().map(function).flushed())
        }
        _ => return None,
    })
}

fn double(stem: &str) -> Option<Operation> {
    (stem == "trig_preop").then(|| op(two_over_pi))
}

/// The multiply-add of older GPUs: two roundings and no denormals.
#[inline(always)]
fn unfused<T: Float>(a: T, b: T, c: T) -> T {
    ((a.flushed() * b.flushed()).flushed() + c.flushed()).flushed()
}

/// Zero times anything is zero.
fn legacy_product(a: f32, b: f32) -> f32 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

fn legacy_fma(a: f32, b: f32, c: f32) -> f32 {
    if a == 0.0 || b == 0.0 { c + 0.0 } else { a.fma(b, c) }
}

pub(super) fn ldexp<T: Float>(value: T, scale: i32) -> T {
    T::from_register(T::FORMAT.scaled(value.widen(), scale, Rounding::Nearest))
}

/// C's `frexp`.
fn split<T: Float>(value: T) -> (T, i32) {
    let (magnitude, format) = (value.widen().abs(), Format::DOUBLE);
    if magnitude == 0.0 || !magnitude.is_finite() {
        return (value, 0);
    }
    let exponent = match format.biased_exponent(magnitude.to_bits()) {
        0 => magnitude.to_bits().ilog2() as i32 - 1073,
        biased => biased - 1022,
    };
    (ldexp(value, -exponent), exponent)
}

/// The fractional part, which stays below 1 even for a tiny negative number.
fn fract<T: Float>(value: T) -> T {
    let part = value.map(|value| value - value.floor());
    if part.widen() >= 1.0 { T::from_register(T::FORMAT.one() - 1) } else { part }
}

/// The sine of -0.5 to 0.5 turns, exact at each quarter.
fn sine(turns: f64) -> f64 {
    let folded = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    (folded * TAU).sin()
}

/// 53 bits of 2/pi: the `segment`th part of those that reduce `angle` to a quarter turn.
fn two_over_pi(angle: f64, segment: u32) -> f64 {
    /// The first 1,201 bits after the point.
    const BITS: [u64; 19] = [
        0xa2f9836e4e441529,
        0xfc2757d1f534ddc0,
        0xdb6295993c439041,
        0xfe5163abdebbc561,
        0xb7246e3a424dd2e0,
        0x06492eea09d1921c,
        0xfe1deb1cb129a73e,
        0xe88235f52ebb4484,
        0xe99c7026b45f7e41,
        0x3991d639835339f4,
        0x9c845f8bbdf9283b,
        0x1ff897ffde05980f,
        0xef2f118b5a0a6d1f,
        0x6d367ecf27cb09b7,
        0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b,
        0x3d0739f78a5292ea,
        0x6bfb5fb11f8d5d08,
        0x56033046fc7b0000,
    ];
    let exponent = Format::DOUBLE.biased_exponent(angle.to_bits());
    let skipped = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(BITS.get(index as usize).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    ldexp((window >> 75) as f64, -53 - skipped + if exponent >= 1968 { 128 } else { 0 })
}
