//! Dot products of the fields of two registers, added to a third. A `c` in the mnemonic says that
//! the third is the destination. Sums of floats are rounded once.

use super::operation::{Operation, op, wide};
use super::softfloat::{Format, Rounding};
use super::value::{Brain, Brains, Float, Half, Halves, Old};
use crate::matrix::Minifloat;

pub(super) fn operation(name: &str) -> Option<Operation> {
    if let Some(dot) = Dot::named(name) {
        return Some(op(move |a: u32, b: u32, c: u32| dot.sum(a, b, c) as u32));
    }
    if let Some(dot) = Dot::named(&name.replacen("c_", "_", 1)) {
        return Some(op(move |a: u32, b: u32, Old(c): Old<u32>| dot.sum(a, b, c) as u32));
    }
    if let Some(formats) = name.strip_prefix("dot4_f32_") {
        let format = |name| if name == "fp8" { Minifloat::FP8 } else { Minifloat::BF8 };
        let (first, second) = formats.split_once('_').map(|(a, b)| (format(a), format(b)))?;
        return Some(op(move |a: u32, b: u32, c: f32| {
            let product = |at: u32| f64::from(first.widen(a >> at) * second.widen(b >> at));
            (product(0) + product(8) + product(16) + product(24) + f64::from(c)) as f32
        }));
    }
    Some(match name {
        "dot2_f32_f16" => wide(|a: Halves, b: Halves, c: f32| halves(a, b, c) as f32),
        "dot2c_f32_f16" => wide(|a: Halves, b: Halves, Old(c): Old<f32>| halves(a, b, c) as f32),
        "dot2_f16_f16" => {
            op(|a: Halves, b: Halves, c: Half| Half::narrow(halves(a, b, c.to_f32())))
        }
        "dot2_f32_bf16" => op(|a: Brains, b: Brains, c: f32| brains(a, b, c) as f32),
        "dot2c_f32_bf16" => op(|a: Brains, b: Brains, Old(c): Old<f32>| brains(a, b, c) as f32),
        "dot2_bf16_bf16" => op(|a: Brains, b: Brains, c: Brain| {
            Brain(Format::BRAIN.narrow(brains(a, b, c.to_f32()), Rounding::Nearest) as u16)
        }),
        _ => return None,
    })
}

/// The form of an integer product that its clamp bit selects.
pub(super) fn saturating(name: &str) -> Option<Operation> {
    let dot = Dot::named(name)?;
    let (least, most) =
        if dot.signed[2] { (i32::MIN.into(), i32::MAX.into()) } else { (0, u32::MAX.into()) };
    Some(op(move |a: u32, b: u32, c: u32| dot.sum(a, b, c).clamp(least, most) as u32))
}

#[inline(always)]
fn halves(a: Halves, b: Halves, c: f32) -> f64 {
    a.0.widen() * b.0.widen() + a.1.widen() * b.1.widen() + f64::from(c)
}

fn brains(a: Brains, b: Brains, c: f32) -> f64 {
    let product = |a: Brain, b: Brain| f64::from(a.to_f32()) * f64::from(b.to_f32());
    product(a.0, b.0) + product(a.1, b.1) + f64::from(c)
}

/// A dot product of integers.
#[derive(Clone, Copy)]
struct Dot {
    bits: u32,
    /// For the two factors, and for the sum.
    signed: [bool; 3],
}

impl Dot {
    /// From a name such as `dot4_i32_i8`, where `iu8` means that only the first factor is signed.
    fn named(name: &str) -> Option<Self> {
        let (count, types) = name.strip_prefix("dot")?.split_once('_')?;
        let (sum, factors) =
            types.split_once('_').filter(|(sum, _)| matches!(*sum, "i32" | "u32"))?;
        let letters = factors.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let signed = [letters.starts_with('i'), letters.ends_with('i'), sum == "i32"];
        Some(Self { bits: 32 / count.parse::<u32>().ok()?, signed })
    }

    fn sum(self, a: u32, b: u32, c: u32) -> i64 {
        let top = |operand: usize, value: u32, bits: u32| match self.signed[operand] {
            true => i64::from(value as i32 >> (32 - bits)),
            false => i64::from(value >> (32 - bits)),
        };
        let product = |at: u32| top(0, a << at, self.bits) * top(1, b << at, self.bits);
        (0..32 / self.bits).map(|index| product(index * self.bits)).sum::<i64>() + top(2, c, 32)
    }
}
