//! What atomics compute, in LDS and in global memory.

use super::extremes::{max, max_number, min, min_number};
use super::softfloat::{Format, Rounding};
use super::value::{Float, Number, Value};

/// The new contents of memory from the old ones and two operands, all extended with zeros.
pub(crate) type Update = fn(u64, u64, u64) -> u64;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Atomic {
    pub(crate) update: Update,
    pub(crate) bytes: u8,
    /// How many operands it takes: 1 or 2.
    pub(crate) operands: u8,
}

/// The atomic whose name follows `global_atomic_`, `flat_atomic_` or `buffer_atomic_`.
///
/// With `flushes_sums`, an addition of `f32` has no denormals.
pub(crate) fn global(name: &str, flushes_sums: bool) -> Option<Atomic> {
    let (stem, bits) = name.strip_suffix("_x2").map_or((name, 32), |stem| (stem, 64));
    let typed = |stem: &str, class: char| shared(&format!("{stem}_{class}{bits}"));
    match stem {
        "add_f32" if flushes_sums => Some(Atomic { update: flushed_sum, bytes: 4, operands: 1 }),
        "smin" | "smax" => typed(&stem[1..], 'i'),
        "umin" | "umax" => typed(&stem[1..], 'u'),
        "fmin" | "fmax" | "fcmpswap" => typed(&stem[1..], 'f'),
        _ if stem.contains('_') => shared(stem),
        _ => typed(stem, 'u'),
    }
}

/// The atomic whose name follows `ds_`, without `_rtn`.
pub(crate) fn shared(name: &str) -> Option<Atomic> {
    let (stem, ty) = name.rsplit_once('_')?;
    let update: Update = match (stem, ty) {
        ("pk_add", "f16") => |old, data, _| add_pairs(Format::HALF, old, data),
        ("pk_add", "bf16") => |old, data, _| add_pairs(Format::BRAIN, old, data),
        (_, "f32") => float::<f32>(stem)?,
        (_, "f64") => float::<f64>(stem)?,
        (_, "i32") => signed::<i32>(stem)?,
        (_, "i64") => signed::<i64>(stem)?,
        _ => unsigned(stem)?,
    };
    let operands = if matches!(stem, "cmpswap" | "cmpst" | "mskor" | "wrap") { 2 } else { 1 };
    Some(Atomic { update, bytes: if ty.ends_with("64") { 8 } else { 4 }, operands })
}

fn unsigned(stem: &str) -> Option<Update> {
    Some(match stem {
        "wrxchg" | "swap" => |_, data, _| data,
        "cmpswap" => |old, new, expected| if old == expected { new } else { old },
        "cmpst" => |old, expected, new| if old == expected { new } else { old },
        "add" => |old, data, _| old.wrapping_add(data),
        "sub" => |old, data, _| old.wrapping_sub(data),
        "rsub" => |old, data, _| data.wrapping_sub(old),
        "csub" | "sub_clamp" => |old, data, _| old.saturating_sub(data),
        "cond_sub" => |old, data, _| old.checked_sub(data).unwrap_or(old),
        "inc" => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        "dec" => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        "wrap" => |old, less, more| if old >= less { old - less } else { old.wrapping_add(more) },
        "min" => |old, data, _| old.min(data),
        "max" => |old, data, _| old.max(data),
        "and" => |old, data, _| old & data,
        "or" => |old, data, _| old | data,
        "xor" => |old, data, _| old ^ data,
        "mskor" => |old, clear, set| old & !clear | set,
        _ => return None,
    })
}

fn signed<T: Number + Ord>(stem: &str) -> Option<Update> {
    Some(match stem {
        "min" => |old, data, _| typed(old, data, T::min),
        "max" => |old, data, _| typed(old, data, T::max),
        _ => return None,
    })
}

fn float<T: Float>(stem: &str) -> Option<Update> {
    Some(match stem {
        "add" => |old, data, _| typed(old, data, T::add),
        "min" => |old, data, _| typed(old, data, min::<T>),
        "max" => |old, data, _| typed(old, data, max::<T>),
        "min_num" => |old, data, _| typed(old, data, min_number::<T>),
        "max_num" => |old, data, _| typed(old, data, max_number::<T>),
        "cmpswap" => |old, new, expected| if equal::<T>(old, expected) { new } else { old },
        "cmpst" => |old, expected, new| if equal::<T>(old, expected) { new } else { old },
        _ => return None,
    })
}

fn flushed_sum(old: u64, data: u64, _: u64) -> u64 {
    typed(old, data, |a: f32, b| (a.flushed() + b.flushed()).flushed())
}

fn typed<T: Number>(old: u64, data: u64, function: impl Fn(T, T) -> T) -> u64 {
    function(T::from_register(old), T::from_register(data)).to_register()
}

fn equal<T: Value + PartialEq>(a: u64, b: u64) -> bool {
    T::from_register(a) == T::from_register(b)
}

fn add_pairs(format: Format, a: u64, b: u64) -> u64 {
    let sum = |at: u32| {
        let terms = [format.widen(a >> at), 1.0, format.widen(b >> at)];
        format.fused(terms, 0, Rounding::Nearest) << at
    };
    sum(0) | sum(16)
}
