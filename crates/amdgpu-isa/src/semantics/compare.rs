//! Vector comparisons.

use super::operation::{Operation, op, wide};
use super::value::{Float, Half};

/// The comparison named by what follows `v_cmp_`, such as `lt_f32`.
pub(super) fn operation(name: &str) -> Option<Operation> {
    Some(match name.split_once('_')? {
        ("class", "f16") => {
            op(|a: Half, classes: u16| class(a, classes.into())).keeping_denormals()
        }
        ("class", "f32") => op(class::<f32>).keeping_denormals(),
        ("class", "f64") => op(class::<f64>).keeping_denormals(),
        (test, "f16") => op(relation::<Half>(test)?),
        (test, "f32") => wide(relation::<f32>(test)?),
        (test, "f64") => wide(relation::<f64>(test)?),
        (test, "i16") => op(relation::<i16>(test)?),
        (test, "u16") => wide(relation::<u16>(test)?),
        (test, "i32") => wide(relation::<i32>(test)?),
        (test, "u32") => wide(relation::<u32>(test)?),
        (test, "i64") => wide(relation::<i64>(test)?),
        (test, "u64") => wide(relation::<u64>(test)?),
        _ => return None,
    })
}

/// One function serves all tests of a type: a test is the set of orderings that pass it.
pub(super) fn relation<T: PartialOrd>(test: &str) -> Option<impl Fn(T, T) -> bool + Copy + use<T>> {
    let (passing, negated) = orderings(test)?;
    // Masks as wide as a lane vectorise better than `bool`s.
    let [less, equal, greater] = [1, 2, 4].map(|ordering| u32::from(passing & ordering != 0));
    let when = |holds: bool, mask: u32| if holds { mask } else { 0 };
    let negated = u32::from(negated);
    Some(move |a: T, b: T| {
        when(a < b, less) | when(a == b, equal) | when(a > b, greater) != negated
    })
}

/// Less, equal and greater as bits 0 to 2, and whether the answer is negated, which lets NaNs pass.
fn orderings(test: &str) -> Option<(usize, bool)> {
    const ORDERED: [&str; 8] = ["f", "lt", "eq", "le", "gt", "lg", "ge", "o"];
    let (test, negated) = match test {
        "t" | "tru" => ("f", true),
        "u" => ("o", true),
        "ne" => ("eq", true),
        _ => test.strip_prefix('n').map_or((test, false), |test| (test, true)),
    };
    Some((ORDERED.iter().position(|&name| name == test)?, negated))
}

/// Whether `classes` has the bit of the class of `value`: the two NaNs, then from -inf to +inf.
fn class<T: Float>(value: T, classes: u32) -> bool {
    let (format, bits) = (T::FORMAT, value.to_register());
    let magnitude = bits & !format.sign();
    let distance_from_zero = match magnitude {
        0 => 0,
        _ if magnitude < format.min_normal() => 1,
        _ if magnitude < format.infinity() => 2,
        _ if magnitude == format.infinity() => 3,
        _ => return classes >> u32::from(bits & format.quiet() != 0) & 1 != 0,
    };
    let class = if magnitude == bits { 6 + distance_from_zero } else { 5 - distance_from_zero };
    classes >> class & 1 != 0
}
