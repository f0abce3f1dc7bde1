//! Minima, maxima and medians of floats. The three families differ in what a NaN does.

use super::operation::{Operation, op, wide};
use super::value::{Float, Half};

pub(super) fn operation(name: &str) -> Option<Operation> {
    match name.rsplit_once('_')? {
        ("min", "f32") => Some(wide(min::<f32>)),
        ("max", "f32") => Some(wide(max::<f32>)),
        ("min_num", "f32") => Some(wide(min_number::<f32>)),
        ("max_num", "f32") => Some(wide(max_number::<f32>)),
        ("min", "f64") => Some(wide(min::<f64>)),
        ("max", "f64") => Some(wide(max::<f64>)),
        (stem, "f16") => any::<Half>(stem),
        (stem, "f32") => any::<f32>(stem),
        (stem, "f64") => any::<f64>(stem),
        _ => None,
    }
}

type Choice<T> = fn(T, T) -> T;

fn any<T: Float>(stem: &str) -> Option<Operation> {
    let (stem, least, most): (String, Choice<T>, Choice<T>) = match stem.strip_suffix("_num") {
        Some(stem) => (stem.into(), min_number, max_number),
        None if stem.contains("imum") => (stem.replace("imum", ""), minimum, maximum),
        None => (stem.into(), min, max),
    };
    let of_two = |choose: Choice<T>| op(move |a: T, b: T| choose(a, b));
    let of_three =
        |first: Choice<T>, second: Choice<T>| op(move |a: T, b: T, c: T| second(first(a, b), c));
    Some(match stem.as_str() {
        "min" => of_two(least),
        "max" => of_two(most),
        "min3" => of_three(least, least),
        "max3" => of_three(most, most),
        "minmax" => of_three(least, most),
        "maxmin" => of_three(most, least),
        "med3" => op(move |a: T, b: T, c: T| match a.is_nan() || b.is_nan() || c.is_nan() {
            true => least(least(a, b), c),
            false => most(least(a, b), least(most(a, b), c)),
        }),
        _ => return None,
    })
}

/// The lesser, with -0 below +0, of those that are not NaN.
#[inline(always)]
fn lesser<T: Float>(a: T, b: T) -> T {
    let tie = T::from_register(a.to_register() | b.to_register());
    let other = if a < b || b.is_nan() { a } else { b };
    if a == b { tie } else { other }
}

#[inline(always)]
fn greater<T: Float>(a: T, b: T) -> T {
    let tie = T::from_register(a.to_register() & b.to_register());
    let other = if a > b || b.is_nan() { a } else { b };
    if a == b { tie } else { other }
}

/// IEEE 754-2008's `minNum`: a quiet NaN loses and a signalling one wins.
#[inline(always)]
pub(super) fn min<T: Float>(a: T, b: T) -> T {
    unless_signaling(a, b, lesser(a, b))
}

#[inline(always)]
pub(super) fn max<T: Float>(a: T, b: T) -> T {
    unless_signaling(a, b, greater(a, b))
}

/// IEEE 754-2019's `minimumNumber`: any NaN loses.
#[inline(always)]
pub(super) fn min_number<T: Float>(a: T, b: T) -> T {
    quieted(lesser(a, b))
}

#[inline(always)]
pub(super) fn max_number<T: Float>(a: T, b: T) -> T {
    quieted(greater(a, b))
}

/// IEEE 754-2019's `minimum`: any NaN wins.
fn minimum<T: Float>(a: T, b: T) -> T {
    unless_signaling(a, b, unless_nan(a, b, lesser(a, b)))
}

fn maximum<T: Float>(a: T, b: T) -> T {
    unless_signaling(a, b, unless_nan(a, b, greater(a, b)))
}

fn unless_nan<T: Float>(a: T, b: T, otherwise: T) -> T {
    [a, b].into_iter().find(|value| value.is_nan()).unwrap_or(otherwise)
}

#[inline(always)]
fn quieted<T: Float>(value: T) -> T {
    T::from_register(value.to_register() | if value.is_nan() { T::FORMAT.quiet() } else { 0 })
}

#[inline(always)]
fn unless_signaling<T: Float>(a: T, b: T, otherwise: T) -> T {
    let quiet = T::FORMAT.quiet();
    let or_else = |value: T, otherwise: T| match value.to_register() {
        bits if value.is_nan() & (bits & quiet == 0) => T::from_register(bits | quiet),
        _ => otherwise,
    };
    or_else(a, or_else(b, otherwise))
}
