//! The types that operations take and return, and how each lies in registers.

use std::convert::identity;
use std::ops::{Add, Mul, Neg, Sub};

use super::softfloat::Format;

/// The type of an operand, as far as constants, modifiers and modes depend on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    B16,
    F16,
    /// Two `F16` in one register.
    F16x2,
    /// The top half of an `F32`. No mode applies to it.
    Bf16,
    Bf16x2,
    B32,
    F32,
    U64,
    I64,
    F64,
    /// So many registers of packed elements.
    Block(u8),
}

impl Type {
    pub(crate) const fn bits(self) -> u32 {
        match self {
            Self::B16 | Self::F16 | Self::Bf16 => 16,
            Self::F16x2 | Self::Bf16x2 | Self::B32 | Self::F32 => 32,
            Self::U64 | Self::I64 | Self::F64 => 64,
            Self::Block(dwords) => 32 * dwords as u32,
        }
    }

    pub(crate) const fn dwords(self) -> u16 {
        self.bits().div_ceil(32) as u16
    }

    /// The bits of the top register that `abs` and `neg` change.
    pub(crate) const fn signs(self) -> u32 {
        match self {
            Self::B16 | Self::F16 | Self::Bf16 => 0x8000,
            Self::F16x2 | Self::Bf16x2 => 0x8000_8000,
            _ => 0x8000_0000,
        }
    }

    pub(crate) const fn is_wide(self) -> bool {
        self.bits() == 64
    }

    pub(crate) const fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::HALF),
            Self::F32 => Some(Format::SINGLE),
            Self::F64 => Some(Format::DOUBLE),
            _ => None,
        }
    }
}

/// Where a parameter's value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// The instruction's next source field.
    Source,
    /// The destination's previous value.
    Old,
    /// SCC for a scalar operation, and the lane's bit of a mask for a vector one.
    Flag,
    /// The lane's number.
    Lane,
    /// EXEC, which then also takes the result.
    Exec,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub(crate) ty: Type,
    pub(crate) role: Role,
}

/// A parameter of an operation.
pub(crate) trait Value: Copy + Send + Sync + 'static {
    const TYPE: Type;
    const ROLE: Role = Role::Source;
    fn from_register(bits: u64) -> Self;
}

/// A value that can also be a result.
pub(crate) trait Number: Value {
    /// The bits, extended with zeros.
    fn to_register(self) -> u64;
}

macro_rules! numbers {
    ($($rust:ty: $ty:ident, $from:expr, $to:expr;)*) => {$(
        impl Value for $rust {
            const TYPE: Type = Type::$ty;
            #[inline(always)]
            fn from_register(bits: u64) -> Self {
                $from(bits as _)
            }
        }
        impl Number for $rust {
            #[inline(always)]
            fn to_register(self) -> u64 {
                u64::from($to(self))
            }
        }
    )*};
}

numbers! {
    u16: B16, identity::<u16>, u16::from;
    i16: B16, u16::cast_signed, i16::cast_unsigned;
    u32: B32, identity::<u32>, u32::from;
    i32: B32, u32::cast_signed, i32::cast_unsigned;
    u64: U64, identity::<u64>, u64::from;
    i64: I64, u64::cast_signed, i64::cast_unsigned;
    f32: F32, f32::from_bits, f32::to_bits;
    f64: F64, f64::from_bits, f64::to_bits;
    Half: F16, Half, |half: Half| half.0;
    Brain: Bf16, Brain, |brain: Brain| brain.0;
}

impl Value for bool {
    const TYPE: Type = Type::B32;
    const ROLE: Role = Role::Flag;
    #[inline(always)]
    fn from_register(bits: u64) -> Self {
        bits as u32 != 0
    }
}

macro_rules! roles {
    ($($(#[$doc:meta])* $role:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $role<T>(pub(crate) T);

        impl<T: Value> Value for $role<T> {
            const TYPE: Type = T::TYPE;
            const ROLE: Role = Role::$role;
            #[inline(always)]
            fn from_register(bits: u64) -> Self {
                Self(T::from_register(bits))
            }
        }
    )*};
}

roles! {
    /// A parameter with [`Role::Old`].
    Old;
    /// A parameter with [`Role::Lane`].
    Lane;
    /// A parameter with [`Role::Exec`].
    Exec;
}

/// What an operation returns: a value, a flag (SCC, a carry or a comparison), or both.
pub(crate) trait Outcome {
    const VALUE: Option<Type>;
    const FLAG: bool;
    fn split(self) -> (u64, bool);
}

impl<T: Number> Outcome for T {
    const VALUE: Option<Type> = Some(T::TYPE);
    const FLAG: bool = false;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.to_register(), false)
    }
}

impl<T: Number> Outcome for (T, bool) {
    const VALUE: Option<Type> = Some(T::TYPE);
    const FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.0.to_register(), self.1)
    }
}

impl Outcome for bool {
    const VALUE: Option<Type> = None;
    const FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (0, self)
    }
}

/// An IEEE binary16 number. Its arithmetic goes through `f32` or `f64`, whichever is wide enough
/// for the second rounding never to matter.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Half(pub(crate) u16);

impl Half {
    /// Written without branches, as is its inverse, so that a loop over lanes vectorises.
    #[inline(always)]
    pub(crate) fn to_f32(self) -> f32 {
        let (sign, magnitude) = (u32::from(self.0 & 0x8000) << 16, u32::from(self.0 & 0x7fff));
        let bits = match magnitude {
            ..0x400 => (magnitude as i32 as f32 / 16_777_216.0).to_bits(),
            0x400..0x7c00 => (magnitude << 13) + (112 << 23),
            _ => magnitude << 13 | 0x7f80_0000 | u32::from(magnitude > 0x7c00) << 22,
        };
        f32::from_bits(sign | bits)
    }

    /// The nearest number, ties to even.
    #[inline(always)]
    pub(crate) fn from_f32(value: f32) -> Self {
        let magnitude = value.abs().to_bits();
        let bits = match magnitude {
            // The last place of a sum with one half is the least denormal, so the host rounds.
            ..0x3880_0000 => (value.abs() + 0.5).to_bits() - 0.5f32.to_bits(),
            0x3880_0000..=0x7f80_0000 => {
                ((magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13).min(0x7c00)
            }
            _ => 0x7e00 | magnitude >> 13 & 0x3ff,
        };
        Self((value.to_bits() >> 16 & 0x8000 | bits) as u16)
    }
}

/// A bfloat16 number.
#[derive(Clone, Copy)]
pub(crate) struct Brain(pub(crate) u16);

impl Brain {
    #[inline(always)]
    pub(crate) fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }

    /// The nearest number, ties to even.
    #[inline(always)]
    pub(crate) fn from_f32(value: f32) -> Self {
        let bits = value.to_bits();
        let rounded =
            if value.is_nan() { bits | 1 << 22 } else { bits + 0x7fff + (bits >> 16 & 1) };
        Self((rounded >> 16) as u16)
    }
}

/// Two [`Brain`]s, the low one first.
#[derive(Clone, Copy)]
pub(crate) struct Brains(pub(crate) Brain, pub(crate) Brain);

impl Value for Brains {
    const TYPE: Type = Type::Bf16x2;
    #[inline(always)]
    fn from_register(bits: u64) -> Self {
        Self(Brain(bits as u16), Brain((bits >> 16) as u16))
    }
}

/// Two [`Half`]s, the low one first.
#[derive(Clone, Copy)]
pub(crate) struct Halves(pub(crate) Half, pub(crate) Half);

impl Value for Halves {
    const TYPE: Type = Type::F16x2;
    #[inline(always)]
    fn from_register(bits: u64) -> Self {
        Self(Half(bits as u16), Half((bits >> 16) as u16))
    }
}

/// What the three floating-point types share.
pub(crate) trait Float:
    Number
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    const FORMAT: Format;
    fn widen(self) -> f64;
    /// The nearest number, ties to even.
    fn narrow(value: f64) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    #[inline(always)]
    fn flushed(self) -> Self {
        Self::from_register(Self::FORMAT.flush(self.to_register()))
    }

    #[inline(always)]
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::narrow(function(self.widen()))
    }
}

macro_rules! floats {
    ($($rust:ty: $format:ident;)*) => {$(
        impl Float for $rust {
            const FORMAT: Format = Format::$format;
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

floats! {
    f32: SINGLE;
    f64: DOUBLE;
}

impl Float for Half {
    const FORMAT: Format = Format::HALF;

    #[inline(always)]
    fn widen(self) -> f64 {
        self.to_f32().into()
    }

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        // What `f32` has no room for goes into its last bit, so that only the second step rounds.
        const LOST: u64 = (1 << 29) - 1;
        let bits = value.to_bits();
        Self::from_f32(f64::from_bits(bits & !LOST | u64::from(bits & LOST != 0) << 29) as f32)
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::narrow(self.widen() * factor.widen() + addend.widen())
    }
}

impl Add for Half {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::from_f32(self.to_f32() + other.to_f32())
    }
}

impl Sub for Half {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::from_f32(self.to_f32() - other.to_f32())
    }
}

impl Mul for Half {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::from_f32(self.to_f32() * other.to_f32())
    }
}

impl Neg for Half {
    type Output = Self;
    fn neg(self) -> Self {
        Self(self.0 ^ 0x8000)
    }
}

impl PartialEq for Half {
    fn eq(&self, other: &Self) -> bool {
        self.widen() == other.widen()
    }
}

impl PartialOrd for Half {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        self.widen().partial_cmp(&other.widen())
    }
}

#[cfg(test)]
mod tests {
    use super::super::softfloat::Rounding;
    use super::*;

    #[test]
    fn quick_conversions_agree_with_the_exact_ones() {
        let exact = |format: Format, value: f64| format.narrow(value, Rounding::Nearest) as u16;
        for bits in 0..=u16::MAX {
            let value = Format::HALF.widen(bits.into());
            assert_eq!(Half(bits).to_f32().to_bits(), (value as f32).to_bits(), "{bits:#x}");
            let tie = value.midpoint(Format::HALF.widen(u64::from(bits) + 1));
            for near in [tie.next_down(), tie, tie.next_up(), value * 1e9, value * 1e-60] {
                assert_eq!(Half::narrow(near).0, exact(Format::HALF, near), "{near:e}");
            }
            for low in [0, 1, 0x7fff, 0x8000, 0x8001, 0xf000] {
                let single = f32::from_bits(u32::from(bits) << 16 | low);
                assert_eq!(Half::from_f32(single).0, exact(Format::HALF, single.into()));
                assert_eq!(Brain::from_f32(single).0, exact(Format::BRAIN, single.into()));
            }
        }
    }
}
