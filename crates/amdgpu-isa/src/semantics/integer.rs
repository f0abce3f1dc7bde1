//! Vector operations on integers and bits.

use super::operation::{Operation, op, wide};
use super::value::Lane;

pub(super) fn operation(name: &str) -> Option<Operation> {
    bits(name).or_else(|| arithmetic(name)).or_else(|| short(name)).or_else(|| packed(name))
}

fn bits(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b32" => wide(|a: u32| a),
        "mov_b64" => wide(|a: u64| a),
        "cndmask_b32" => wide(|a: u32, b: u32, second: bool| if second { b } else { a }),
        "not_b32" => wide(|a: u32| !a),
        "and_b32" => wide(|a: u32, b: u32| a & b),
        "or_b32" => wide(|a: u32, b: u32| a | b),
        "xor_b32" => wide(|a: u32, b: u32| a ^ b),
        "xnor_b32" => op(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => wide(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => wide(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => wide(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => wide(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "lshlrev_b32" => wide(|by: u32, a: u32| a.wrapping_shl(by)),
        "lshrrev_b32" => wide(|by: u32, a: u32| a.wrapping_shr(by)),
        "ashrrev_i32" => wide(|by: u32, a: i32| a.wrapping_shr(by)),
        "lshlrev_b64" => wide(|by: u32, a: u64| a.wrapping_shl(by)),
        "lshrrev_b64" => wide(|by: u32, a: u64| a.wrapping_shr(by)),
        "ashrrev_i64" => wide(|by: u32, a: i64| a.wrapping_shr(by)),
        "alignbit_b32" => wide(|a: u32, b: u32, by: u16| (join(a, b) >> (by & 31)) as u32),
        "alignbyte_b32" => op(|a: u32, b: u32, by: u16| (join(a, b) >> (8 * (by & 3))) as u32),
        "bfe_u32" => wide(|a: u32, at: u32, width: u32| a.wrapping_shr(at) & ones(width)),
        "bfe_i32" => op(|a: i32, at: u32, width: u32| match width & 31 {
            0 => 0,
            width => a.wrapping_shr(at) << (32 - width) >> (32 - width),
        }),
        "bfi_b32" => wide(|mask: u32, a: u32, b: u32| a & mask | b & !mask),
        "bfm_b32" => op(|width: u32, at: u32| ones(width).wrapping_shl(at)),
        "bfrev_b32" => op(u32::reverse_bits),
        "bcnt_u32_b32" => op(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "ffbh_u32" => op(|a: u32| position(a.leading_zeros(), 32)),
        "ffbl_b32" => op(|a: u32| position(a.trailing_zeros(), 32)),
        "ffbh_i32" => op(|a: i32| position((a ^ a >> 31).leading_zeros(), 32)),
        "mbcnt_lo_u32_b32" => op(|a: u32, b: u32, Lane(lane): Lane<u32>| {
            (u64::from(a) & !(u64::MAX << lane)).count_ones().wrapping_add(b)
        }),
        "mbcnt_hi_u32_b32" => op(|a: u32, b: u32, Lane(lane): Lane<u32>| {
            (join(a, 0) & !(u64::MAX << lane)).count_ones().wrapping_add(b)
        }),
        "prng_b32" => op(next_random),
        "perm_b32" => op(permute_bytes),
        _ => return None,
    })
}

fn arithmetic(name: &str) -> Option<Operation> {
    Some(match name {
        "add_u32" | "add_i32" => wide(u32::wrapping_add),
        "sub_u32" | "sub_i32" => wide(u32::wrapping_sub),
        "subrev_u32" => wide(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_co_u32" => wide(|a: u32, b: u32| (a.wrapping_add(b), b > !a)),
        "sub_co_u32" => wide(|a: u32, b: u32| (a.wrapping_sub(b), a < b)),
        "subrev_co_u32" => wide(|a: u32, b: u32| (b.wrapping_sub(a), b < a)),
        "addc_co_u32" => wide(add_carry),
        "subb_co_u32" => wide(sub_borrow),
        "subbrev_co_u32" => wide(|a: u32, b: u32, borrow: bool| sub_borrow(b, a, borrow)),
        "add3_u32" => wide(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => wide(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "add_lshl_u32" => wide(|a: u32, b: u32, by: u32| a.wrapping_add(b).wrapping_shl(by)),
        "lshl_add_u32" => wide(|a: u32, by: u32, c: u32| a.wrapping_shl(by).wrapping_add(c)),
        "lshl_add_u64" => wide(|a: u64, by: u32, c: u64| (a << (by & 7)).wrapping_add(c)),
        "mul_lo_u32" => wide(u32::wrapping_mul),
        "mul_hi_u32" => wide(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => wide(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => wide(|a: u32, b: u32| product_u24(a, b) as u32),
        "mul_i32_i24" => wide(|a: i32, b: i32| product_i24(a, b) as i32),
        "mul_hi_u32_u24" => op(|a: u32, b: u32| (product_u24(a, b) >> 32) as u32),
        "mul_hi_i32_i24" => op(|a: i32, b: i32| (product_i24(a, b) >> 32) as i32),
        "mad_u32_u24" => wide(|a: u32, b: u32, c: u32| c.wrapping_add(product_u24(a, b) as u32)),
        "mad_i32_i24" => wide(|a: i32, b: i32, c: i32| c.wrapping_add(product_i24(a, b) as i32)),
        "mad_u32_u16" => op(|a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b))),
        "mad_i32_i16" => op(|a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b))),
        "mad_u64_u32" => wide(|a: u32, b: u32, c: u64| {
            let sum = c.wrapping_add(u64::from(a) * u64::from(b));
            (sum, sum < c)
        }),
        // The flag is bit 64 of the sum.
        "mad_i64_i32" => wide(|a: i32, b: i32, c: i64| {
            let product = i64::from(a) * i64::from(b);
            let sum = c.wrapping_add(product);
            (sum, product & c | (product | c) & !sum < 0)
        }),
        "min_u32" => wide(u32::min),
        "max_u32" => wide(u32::max),
        "min_i32" => wide(i32::min),
        "max_i32" => wide(i32::max),
        "min3_u32" => op(min3::<u32>),
        "max3_u32" => op(max3::<u32>),
        "med3_u32" => op(median::<u32>),
        "min3_i32" => op(min3::<i32>),
        "max3_i32" => op(max3::<i32>),
        "med3_i32" => op(median::<i32>),
        "minmax_u32" => op(|a: u32, b: u32, c: u32| a.min(b).max(c)),
        "maxmin_u32" => op(|a: u32, b: u32, c: u32| a.max(b).min(c)),
        "minmax_i32" => op(|a: i32, b: i32, c: i32| a.min(b).max(c)),
        "maxmin_i32" => op(|a: i32, b: i32, c: i32| a.max(b).min(c)),
        "sad_u32" => op(|a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c)),
        _ => return None,
    })
}

fn short(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b16" => wide(|a: u16| a),
        "cndmask_b16" => wide(|a: u16, b: u16, second: bool| if second { b } else { a }),
        "not_b16" => op(|a: u16| !a),
        "and_b16" => op(|a: u16, b: u16| a & b),
        "or_b16" => op(|a: u16, b: u16| a | b),
        "xor_b16" => op(|a: u16, b: u16| a ^ b),
        "add_u16" | "add_i16" => wide(u16::wrapping_add),
        "sub_u16" | "sub_i16" => op(u16::wrapping_sub),
        "subrev_u16" => op(|a: u16, b: u16| b.wrapping_sub(a)),
        "mul_lo_u16" => wide(u16::wrapping_mul),
        "mad_u16" | "mad_i16" => op(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c)),
        "lshlrev_b16" => wide(|by: u16, a: u16| (u32::from(a) << (by & 15)) as u16),
        "lshrrev_b16" => wide(|by: u16, a: u16| (u32::from(a) >> (by & 15)) as u16),
        "ashrrev_i16" => op(|by: u16, a: i16| a >> (by & 15)),
        "min_u16" => op(u16::min),
        "max_u16" => op(u16::max),
        "min_i16" => op(i16::min),
        "max_i16" => op(i16::max),
        "min3_u16" => op(min3::<u16>),
        "max3_u16" => op(max3::<u16>),
        "med3_u16" => op(median::<u16>),
        "min3_i16" => op(min3::<i16>),
        "max3_i16" => op(max3::<i16>),
        "med3_i16" => op(median::<i16>),
        _ => return None,
    })
}

/// Operations on the bytes or halves of a register.
fn packed(name: &str) -> Option<Operation> {
    Some(match name {
        "sad_u8" => op(|a: u32, b: u32, c: u32| differences(a, b, 8).wrapping_add(c)),
        "sad_hi_u8" => op(|a: u32, b: u32, c: u32| (differences(a, b, 8) << 16).wrapping_add(c)),
        "sad_u16" => op(|a: u32, b: u32, c: u32| differences(a, b, 16).wrapping_add(c)),
        "msad_u8" => op(|a: u32, b: u32, c: u32| {
            let counted = u32::from_le_bytes(b.to_le_bytes().map(|b| if b == 0 { 0 } else { 255 }));
            differences(a & counted, b, 8).wrapping_add(c)
        }),
        "lerp_u8" => op(|a: u32, b: u32, c: u32| {
            let mean = |at: u32| ((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) >> 1 << at;
            mean(0) | mean(8) | mean(16) | mean(24)
        }),
        "ashr_pk_i8_i32" | "ashr_pk_u8_i32" => {
            let (least, most) = if name.contains("_i8") { (-128, 127) } else { (0, 255) };
            op(move |a: i32, b: i32, by: u32| {
                u16::from_le_bytes(
                    [a, b].map(|value| value.wrapping_shr(by).clamp(least, most) as u8),
                )
            })
        }
        "sat_pk_u8_i16" => op(|a: i32| {
            let byte = |half: i32| (half as i16).clamp(0, 255) as u16;
            byte(a) | byte(a >> 16) << 8
        }),
        _ => return None,
    })
}

/// The form of an operation that its clamp bit selects.
pub(super) fn saturating(name: &str) -> Option<Operation> {
    let ceiling = |(sum, carry): (u32, bool)| (if carry { u32::MAX } else { sum }, carry);
    let floor = |(difference, borrow): (u32, bool)| (if borrow { 0 } else { difference }, borrow);
    let unsigned = |value: u64| value.min(u32::MAX.into()) as u32;
    let signed = |value: i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    Some(match name {
        "add_u32" => op(u32::saturating_add),
        "sub_u32" => op(u32::saturating_sub),
        "subrev_u32" => op(|a: u32, b: u32| b.saturating_sub(a)),
        "add_i32" => op(i32::saturating_add),
        "sub_i32" => op(i32::saturating_sub),
        "add_u16" => op(u16::saturating_add),
        "sub_u16" => op(u16::saturating_sub),
        "subrev_u16" => op(|a: u16, b: u16| b.saturating_sub(a)),
        "add_i16" => op(i16::saturating_add),
        "sub_i16" => op(i16::saturating_sub),
        "add_co_u32" => op(move |a: u32, b: u32| ceiling(add_carry(a, b, false))),
        "sub_co_u32" => op(move |a: u32, b: u32| floor(sub_borrow(a, b, false))),
        "subrev_co_u32" => op(move |a: u32, b: u32| floor(sub_borrow(b, a, false))),
        "addc_co_u32" => op(move |a: u32, b: u32, carry: bool| ceiling(add_carry(a, b, carry))),
        "subb_co_u32" => op(move |a: u32, b: u32, borrow: bool| floor(sub_borrow(a, b, borrow))),
        "subbrev_co_u32" => op(move |a: u32, b: u32, borrow: bool| floor(sub_borrow(b, a, borrow))),
        "mul_u32_u24" => op(move |a: u32, b: u32| unsigned(product_u24(a, b))),
        "mul_i32_i24" => op(move |a: i32, b: i32| signed(product_i24(a, b))),
        "mad_u32_u24" => {
            op(move |a: u32, b: u32, c: u32| unsigned(product_u24(a, b) + u64::from(c)))
        }
        "mad_i32_i24" => op(move |a: i32, b: i32, c: i32| signed(product_i24(a, b) + i64::from(c))),
        "mad_u16" => op(|a: u16, b: u16, c: u16| a.saturating_mul(b).saturating_add(c)),
        "mad_i16" => op(|a: i16, b: i16, c: i16| {
            (i32::from(a) * i32::from(b) + i32::from(c)).clamp(-0x8000, 0x7fff) as i16
        }),
        _ => return None,
    })
}

/// `v_bitop3`: each bit of the result is the bit of `table` that the sources' bits number.
pub(crate) fn by_table(table: u8, is_16_bit: bool) -> Operation {
    let answers: [u32; 8] =
        std::array::from_fn(|index| u32::from(table >> index & 1).wrapping_neg());
    let look_up = move |a: u32, b: u32, c: u32| {
        let pick = |mask: u32, set: u32, clear: u32| set & mask | clear & !mask;
        let by_c = |index: usize| pick(c, answers[index + 1], answers[index]);
        pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)))
    };
    match is_16_bit {
        true => op(move |a: u16, b: u16, c: u16| look_up(a.into(), b.into(), c.into()) as u16),
        false => wide(look_up),
    }
}

/// One step of the shift register behind `v_prng_b32` and random rounding.
pub(super) fn next_random(state: u32) -> u32 {
    state << 1 ^ if state >> 31 != 0 { 197 } else { 0 }
}

#[inline(always)]
pub(super) fn add_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (a & b | (a | b) & !sum) >> 31 != 0)
}

#[inline(always)]
pub(super) fn sub_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let difference = a.wrapping_sub(b).wrapping_sub(borrow.into());
    (difference, (!a & b | (!a | b) & difference) >> 31 != 0)
}

/// A count of zeros as the bit searches give it: -1 if there was no one.
pub(super) fn position(zeros: u32, width: u32) -> u32 {
    if zeros == width { u32::MAX } else { zeros }
}

#[inline(always)]
fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn ones(width: u32) -> u32 {
    !u32::MAX.wrapping_shl(width)
}

#[inline(always)]
fn product_u24(a: u32, b: u32) -> u64 {
    u64::from(a & 0xff_ffff) * u64::from(b & 0xff_ffff)
}

#[inline(always)]
fn product_i24(a: i32, b: i32) -> i64 {
    i64::from(a << 8 >> 8) * i64::from(b << 8 >> 8)
}

fn min3<T: Ord>(a: T, b: T, c: T) -> T {
    a.min(b).min(c)
}

fn max3<T: Ord>(a: T, b: T, c: T) -> T {
    a.max(b).max(c)
}

fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    c.clamp(a.min(b), a.max(b))
}

/// The sum of the absolute differences of fields.
fn differences(a: u32, b: u32, bits: u32) -> u32 {
    let field = |value: u32, index: u32| value >> (index * bits) & ones(bits);
    (0..32 / bits).map(|index| field(a, index).abs_diff(field(b, index))).sum()
}

fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = join(high, low).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        byte @ 0..8 => bytes[byte],
        sign @ 8..12 => (bytes[2 * (sign - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}
