//! Vector conversions. Like the hardware's, Rust's casts saturate and turn a NaN into zero.

use super::Formula::{FromFloat, FromSigned, FromUnsigned};
use super::operation::{Operation, op, wide};
use super::softfloat::{Format, Rounding};
use super::value::{Brain, Float, Half, Old};

pub(super) fn operation(name: &str) -> Option<Operation> {
    if name == "pack_b32_f16" {
        return Some(wide(|a: Half, b: Half| pack(a.0, b.0)));
    }
    let name = name.strip_prefix("cvt_")?;
    if let Some(byte) = name.strip_prefix("f32_ubyte") {
        let shift = 8 * byte.parse::<u32>().ok()?;
        return Some(wide(move |a: u32| f32::from((a >> shift) as u8)));
    }
    Some(match name {
        "f32_i32" => wide(|a: i32| a as f32).rounded_as(FromSigned),
        "f32_u32" => wide(|a: u32| a as f32).rounded_as(FromUnsigned),
        "f64_i32" => wide(|a: i32| f64::from(a)),
        "f64_u32" => wide(|a: u32| f64::from(a)),
        "f16_i16" => op(|a: i16| Half::narrow(a.into())).rounded_as(FromSigned),
        "f16_u16" => op(|a: u16| Half::narrow(a.into())).rounded_as(FromUnsigned),
        "i32_f32" => op(|a: f32| a as i32),
        "u32_f32" => op(|a: f32| a as u32),
        "i32_f64" => op(|a: f64| a as i32),
        "u32_f64" => op(|a: f64| a as u32),
        "i16_f16" => op(|a: Half| a.widen() as i16),
        "u16_f16" => op(|a: Half| a.widen() as u16),
        "f32_f64" => wide(|a: f64| a as f32).rounded_as(FromFloat),
        "f64_f32" => wide(|a: f32| f64::from(a)),
        "f16_f32" => wide(Half::from_f32).rounded_as(FromFloat),
        "f32_f16" => wide(Half::to_f32),
        "f32_bf16" => wide(Brain::to_f32),
        "i32_i16" => op(|a: i16| i32::from(a)),
        "u32_u16" => op(|a: u16| u32::from(a)),
        "pk_f16_f32" => wide(|a: f32, b: f32| pack(Half::from_f32(a).0, Half::from_f32(b).0)),
        "pk_bf16_f32" => wide(|a: f32, b: f32| pack(Brain::from_f32(a).0, Brain::from_f32(b).0)),
        "pk_i16_f32" => op(|a: f32, b: f32| pack(a as i16 as u16, b as i16 as u16)),
        "pk_u16_f32" => op(|a: f32, b: f32| pack(a as u16, b as u16)),
        "flr_i32_f32" => op(|a: f32| a.floor() as i32),
        "rpi_i32_f32" => op(|a: f32| (a.widen() + 0.5).floor() as i32),
        "off_f32_i4" => op(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        "norm_i16_f16" => op(signed_fraction::<Half>),
        "norm_u16_f16" => op(unsigned_fraction::<Half>),
        "pknorm_i16_f16" => op(|a: Half, b: Half| pack(signed_fraction(a), signed_fraction(b))),
        "pknorm_u16_f16" => op(|a: Half, b: Half| pack(unsigned_fraction(a), unsigned_fraction(b))),
        "pknorm_i16_f32" => op(|a: f32, b: f32| pack(signed_fraction(a), signed_fraction(b))),
        "pknorm_u16_f32" => op(|a: f32, b: f32| pack(unsigned_fraction(a), unsigned_fraction(b))),
        "pkrtz_f16_f32" => op(|a: f32, b: f32| {
            let truncate = |a: f32| Format::HALF.narrow(a.into(), Rounding::TowardZero) as u16;
            pack(truncate(a), truncate(b))
        }),
        "pk_u16_u32" => op(|a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16)),
        "pk_i16_i32" => op(|a: i32, b: i32| {
            pack(a.clamp(-0x8000, 0x7fff) as u16, b.clamp(-0x8000, 0x7fff) as u16)
        }),
        "pk_u8_f32" => op(insert_byte),
        "pkaccum_u8_f32" => op(|a: f32, at: u32, Old(into): Old<u32>| insert_byte(a, at, into)),
        _ => return None,
    })
}

#[inline(always)]
fn pack(low: u16, high: u16) -> u32 {
    u32::from(high) << 16 | u32::from(low)
}

fn signed_fraction<T: Float>(value: T) -> u16 {
    (value.widen().clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn unsigned_fraction<T: Float>(value: T) -> u16 {
    (value.widen() * 65535.0).round_ties_even() as u16
}

fn insert_byte(value: f32, at: u32, into: u32) -> u32 {
    let mut bytes = into.to_le_bytes();
    bytes[at as usize % 4] = value.round_ties_even() as u8;
    u32::from_le_bytes(bytes)
}
