//! Scalar ALU operations. A `bool` parameter is SCC, and a `bool` result sets it.

use super::compare::relation;
use super::integer::{add_carry, position, sub_borrow};
use super::operation::{Operation, op};
use super::value::{Exec, Half, Number, Old};

/// The operation with this mnemonic, less its `s_`.
pub(crate) fn operation(name: &str) -> Option<Operation> {
    let (stem, ty) = name.rsplit_once('_')?;
    if name == "cvt_hi_f32_f16" {
        return Some(op(|a: u32| Half((a >> 16) as u16).to_f32()));
    }
    // Floats are computed as in the vector unit.
    if matches!(ty, "f16" | "f32") || stem.starts_with("cvt_") {
        return super::vector(name);
    }
    if let Some(test) = stem.strip_prefix("cmp_").or_else(|| stem.strip_prefix("cmpk_")) {
        return match ty {
            "i32" => Some(op(relation::<i32>(test)?)),
            "u32" => Some(op(relation::<u32>(test)?)),
            _ => Some(op(relation::<u64>(test)?)),
        };
    }
    arithmetic(name).or_else(|| match ty {
        "b32" => bits::<u32>(stem),
        "b64" => bits::<u64>(stem),
        _ => None,
    })
}

fn arithmetic(name: &str) -> Option<Operation> {
    Some(match name {
        "add_u32" => op(u32::overflowing_add),
        "sub_u32" => op(u32::overflowing_sub),
        "add_i32" => op(i32::overflowing_add),
        "sub_i32" => op(i32::overflowing_sub),
        "addc_u32" => op(add_carry),
        "subb_u32" => op(sub_borrow),
        "add_u64" => op(u64::wrapping_add),
        "sub_u64" => op(u64::wrapping_sub),
        "mul_u64" => op(u64::wrapping_mul),
        "mul_i32" => op(i32::wrapping_mul),
        "mul_hi_u32" => op(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => op(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "min_i32" => op(|a: i32, b: i32| (a.min(b), a < b)),
        "min_u32" => op(|a: u32, b: u32| (a.min(b), a < b)),
        "max_i32" => op(|a: i32, b: i32| (a.max(b), a >= b)),
        "max_u32" => op(|a: u32, b: u32| (a.max(b), a >= b)),
        "abs_i32" => op(|a: i32| tested(a.wrapping_abs())),
        "absdiff_i32" => op(|a: i32, b: i32| tested(a.wrapping_sub(b).wrapping_abs())),
        "movk_i32" => op(|a: i32| a),
        "cmovk_i32" => op(|a: i32, Old(old): Old<i32>, scc: bool| if scc { a } else { old }),
        "addk_i32" => op(|a: i32, Old(old): Old<i32>| old.overflowing_add(a)),
        "mulk_i32" => op(|a: i32, Old(old): Old<i32>| old.wrapping_mul(a)),
        "lshl1_add_u32" | "lshl2_add_u32" | "lshl3_add_u32" | "lshl4_add_u32" => {
            let shift = name.as_bytes()[4] - b'0';
            op(move |a: u32, b: u32| {
                let sum = (u64::from(a) << shift) + u64::from(b);
                (sum as u32, sum >> 32 != 0)
            })
        }
        "ashr_i32" => op(|a: i32, by: u32| tested(a.wrapping_shr(by))),
        "ashr_i64" => op(|a: i64, by: u32| tested(a.wrapping_shr(by))),
        "bfe_u32" => op(|a: u32, field: u32| tested(extract(a.into(), field, 32, false) as u32)),
        "bfe_i32" => op(|a: i32, field: u32| tested(extract(a.into(), field, 32, true) as i32)),
        "bfe_u64" => op(|a: u64, field: u32| tested(extract(a.into(), field, 64, false) as u64)),
        "bfe_i64" => op(|a: i64, field: u32| tested(extract(a.into(), field, 64, true) as i64)),
        "sext_i32_i8" => op(|a: i32| i32::from(a as i8)),
        "sext_i32_i16" => op(|a: i32| i32::from(a as i16)),
        "flbit_i32" => op(|a: i32| position((a ^ a >> 31).leading_zeros(), 32)),
        "flbit_i32_i64" => op(|a: i64| position((a ^ a >> 63).leading_zeros(), 64)),
        "pack_ll_b32_b16" => op(|a: u32, b: u32| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => op(|a: u32, b: u32| a & 0xffff | b & 0xffff_0000),
        "pack_hl_b32_b16" => op(|a: u32, b: u32| a >> 16 | b << 16),
        "pack_hh_b32_b16" => op(|a: u32, b: u32| a >> 16 | b & 0xffff_0000),
        "bitreplicate_b64_b32" => {
            op(|a: u32| (0..32).map(|bit| (u64::from(a >> bit & 1) * 3) << (2 * bit)).sum::<u64>())
        }
        _ => return None,
    })
}

/// Operations that exist for 32 and 64 bits. They compute in 64 and truncate.
fn bits<T: Number>(stem: &str) -> Option<Operation> {
    let width = || T::TYPE.bits();
    let (get, put) = (T::to_register, T::from_register);
    let bit = move |index: u32| 1u64 << (index % width());
    if let Some(name) = stem.strip_suffix("_saveexec").or_else(|| stem.strip_suffix("_wrexec")) {
        let logic = Logic::named(name)?;
        return Some(op(move |a: T, Exec(b): Exec<T>| tested(put(logic.of(get(a), get(b))))));
    }
    if let Some(logic) = Logic::named(stem) {
        return Some(op(move |a: T, b: T| tested(put(logic.of(get(a), get(b))))));
    }
    Some(match stem {
        "mov" => op(|a: T| a),
        "cmov" => op(|a: T, Old(old): Old<T>, scc: bool| if scc { a } else { old }),
        "cselect" => op(|a: T, b: T, scc: bool| if scc { a } else { b }),
        "not" => op(move |a: T| tested(put(!get(a)))),
        "lshl" => op(move |a: T, by: u32| tested(put(get(a) << (by % width())))),
        "lshr" => op(move |a: T, by: u32| tested(put(get(a) >> (by % width())))),
        "bfm" => op(move |count: u32, at: u32| put((bit(count) - 1) << (at % width()))),
        "brev" => op(move |a: T| put(get(a).reverse_bits() >> (64 - width()))),
        "bcnt0_i32" => op(move |a: T| tested(width() - get(a).count_ones())),
        "bcnt1_i32" => op(move |a: T| tested(get(a).count_ones())),
        "ff0_i32" => op(move |a: T| position(get(a).trailing_ones(), width())),
        "ff1_i32" => op(move |a: T| position(get(a).trailing_zeros(), 64)),
        "flbit_i32" => op(move |a: T| position((get(a) << (64 - width())).leading_zeros(), 64)),
        "bitset0" => op(move |index: u32, Old(old): Old<T>| put(get(old) & !bit(index))),
        "bitset1" => op(move |index: u32, Old(old): Old<T>| put(get(old) | bit(index))),
        "bitcmp0" => op(move |a: T, index: u32| get(a) & bit(index) == 0),
        "bitcmp1" => op(move |a: T, index: u32| get(a) & bit(index) != 0),
        "wqm" => op(move |a: T| tested(put(occupied_quads(get(a)) * 15))),
        "quadmask" => op(move |a: T| {
            let quads = occupied_quads(get(a));
            tested(put((0..16).map(|quad| (quads >> (4 * quad) & 1) << quad).sum()))
        }),
        _ => return None,
    })
}

/// A function of two bits, as its answers for (1, 1), (1, 0), (0, 1) and (0, 0).
#[derive(Clone, Copy)]
struct Logic([u64; 4]);

impl Logic {
    fn named(name: &str) -> Option<Self> {
        let answers: [u64; 4] = match name {
            "and" => [1, 0, 0, 0],
            "or" => [1, 1, 1, 0],
            "xor" => [0, 1, 1, 0],
            "nand" => [0, 1, 1, 1],
            "nor" => [0, 0, 0, 1],
            "xnor" => [1, 0, 0, 1],
            "andn1" => [0, 0, 1, 0],
            "andn2" => [0, 1, 0, 0],
            "orn1" => [1, 0, 1, 1],
            "orn2" => [1, 1, 0, 1],
            _ => return None,
        };
        Some(Self(answers.map(u64::wrapping_neg)))
    }

    fn of(self, a: u64, b: u64) -> u64 {
        let [both, first, second, neither] = self.0;
        a & (b & both | !b & first) | !a & (b & second | !b & neither)
    }
}

/// A result that sets SCC unless it is zero.
fn tested<T: Number>(value: T) -> (T, bool) {
    (value, value.to_register() != 0)
}

/// The lowest bit of each group of four that has any bit set.
fn occupied_quads(mask: u64) -> u64 {
    (mask | mask >> 1 | mask >> 2 | mask >> 3) & 0x1111_1111_1111_1111
}

/// The bits that `field` names: an offset in its low bits, and a width in bits 16 to 22.
fn extract(value: i128, field: u32, bits: u32, signed: bool) -> i128 {
    let unused = 128 - (field >> 16 & 0x7f);
    let top = (value >> (field % bits)).unbounded_shl(unused);
    if signed { top.unbounded_shr(unused) } else { (top as u128).unbounded_shr(unused) as i128 }
}
