//! The matrix instructions, and the matrix unit that each target has.

use super::Minifloat;
use crate::Target;

/// A generation of matrix hardware. Each has its own layouts or its own rounding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Cdna2,
    Cdna3,
    Cdna4,
    Rdna3,
    Rdna4,
}

impl Unit {
    pub(super) fn of(target: Target) -> Option<Self> {
        match target {
            Target::Gfx803 | Target::Gfx906 | Target::Gfx1030 => None,
            Target::Gfx90a => Some(Self::Cdna2),
            Target::Gfx942 => Some(Self::Cdna3),
            Target::Gfx950 => Some(Self::Cdna4),
            Target::Gfx1100 | Target::Gfx1151 => Some(Self::Rdna3),
            Target::Gfx1201 => Some(Self::Rdna4),
        }
    }

    /// Whether its instructions are `v_wmma_*`, and not `v_mfma_*`.
    pub(super) fn is_wmma(self) -> bool {
        matches!(self, Self::Rdna3 | Self::Rdna4)
    }
}

/// The type of a matrix's elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    F64,
    F32,
    Xf32,
    F16,
    Bf16,
    Fp8,
    Bf8,
    Fp6,
    Bf6,
    Fp4,
    I32,
    I8,
    I4,
}

impl Element {
    /// What the `f8f6f4` instructions choose from, by the value of the field.
    pub(super) const CHOICES: [Self; 5] = [Fp8, Bf8, Fp6, Bf6, Fp4];

    /// How much of a register it takes.
    pub(super) fn bits(self) -> usize {
        match self {
            F64 => 64,
            F32 | Xf32 | I32 => 32,
            F16 | Bf16 => 16,
            Fp8 | Bf8 | I8 => 8,
            Fp6 | Bf6 => 6,
            Fp4 | I4 => 4,
        }
    }

    pub(super) fn minifloat(self, unit: Unit) -> Option<Minifloat> {
        Some(match self {
            F64 | F32 | I32 | I8 | I4 => return None,
            Xf32 => Minifloat::XF32,
            F16 => Minifloat::F16,
            Bf16 => Minifloat::BF16,
            Fp8 if unit == Unit::Cdna3 => Minifloat::FP8_FNUZ,
            Bf8 if unit == Unit::Cdna3 => Minifloat::BF8_FNUZ,
            Fp8 => Minifloat::FP8,
            Bf8 => Minifloat::BF8,
            Fp6 => Minifloat::FP6,
            Bf6 => Minifloat::BF6,
            Fp4 => Minifloat::FP4,
        })
    }
}

/// What an instruction multiplies: in each of its blocks, A of `side` × `depth` elements by B of
/// `depth` × `side`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    pub(super) side: usize,
    pub(super) depth: usize,
    pub(super) blocks: usize,
    /// The elements of A and of B.
    pub(super) factors: [Element; 2],
    /// The elements of C and D.
    pub(super) sum: Element,
}

impl Shape {
    pub(super) fn of(mnemonic: &str) -> Option<Self> {
        let &(_, sum, side, depth, blocks, a, b) = SHAPES.iter().find(|row| row.0 == mnemonic)?;
        Some(Self { side, depth, blocks, factors: [a, b], sum })
    }
}

use Element::*;

/// Mnemonic, sum, side, depth, blocks, A and B. The opcode table says which target has which.
#[rustfmt::skip]
const SHAPES: &[(&str, Element, usize, usize, usize, Element, Element)] = &[
    // gfx90a
    ("v_mfma_f32_32x32x1f32",           F32,  32,   1,  2, F32,  F32),
    ("v_mfma_f32_16x16x1f32",           F32,  16,   1,  4, F32,  F32),
    ("v_mfma_f32_4x4x1f32",             F32,   4,   1, 16, F32,  F32),
    ("v_mfma_f32_32x32x2f32",           F32,  32,   2,  1, F32,  F32),
    ("v_mfma_f32_16x16x4f32",           F32,  16,   4,  1, F32,  F32),
    ("v_mfma_f32_32x32x4f16",           F32,  32,   4,  2, F16,  F16),
    ("v_mfma_f32_16x16x4f16",           F32,  16,   4,  4, F16,  F16),
    ("v_mfma_f32_4x4x4f16",             F32,   4,   4, 16, F16,  F16),
    ("v_mfma_f32_32x32x8f16",           F32,  32,   8,  1, F16,  F16),
    ("v_mfma_f32_16x16x16f16",          F32,  16,  16,  1, F16,  F16),
    ("v_mfma_i32_32x32x4i8",            I32,  32,   4,  2, I8,   I8),
    ("v_mfma_i32_16x16x4i8",            I32,  16,   4,  4, I8,   I8),
    ("v_mfma_i32_4x4x4i8",              I32,   4,   4, 16, I8,   I8),
    ("v_mfma_i32_32x32x8i8",            I32,  32,   8,  1, I8,   I8),
    ("v_mfma_i32_16x16x16i8",           I32,  16,  16,  1, I8,   I8),
    ("v_mfma_f32_32x32x4bf16_1k",       F32,  32,   4,  2, Bf16, Bf16),
    ("v_mfma_f32_16x16x4bf16_1k",       F32,  16,   4,  4, Bf16, Bf16),
    ("v_mfma_f32_4x4x4bf16_1k",         F32,   4,   4, 16, Bf16, Bf16),
    ("v_mfma_f32_32x32x8bf16_1k",       F32,  32,   8,  1, Bf16, Bf16),
    ("v_mfma_f32_16x16x16bf16_1k",      F32,  16,  16,  1, Bf16, Bf16),
    ("v_mfma_f32_32x32x2bf16",          F32,  32,   2,  2, Bf16, Bf16),
    ("v_mfma_f32_16x16x2bf16",          F32,  16,   2,  4, Bf16, Bf16),
    ("v_mfma_f32_4x4x2bf16",            F32,   4,   2, 16, Bf16, Bf16),
    ("v_mfma_f32_32x32x4bf16",          F32,  32,   4,  1, Bf16, Bf16),
    ("v_mfma_f32_16x16x8bf16",          F32,  16,   8,  1, Bf16, Bf16),
    ("v_mfma_f64_16x16x4f64",           F64,  16,   4,  1, F64,  F64),
    ("v_mfma_f64_4x4x4f64",             F64,   4,   4,  4, F64,  F64),
    // gfx942, and but for `xf32` also gfx950
    ("v_mfma_f32_16x16x8_xf32",         F32,  16,   8,  1, Xf32, Xf32),
    ("v_mfma_f32_32x32x4_xf32",         F32,  32,   4,  1, Xf32, Xf32),
    ("v_mfma_f32_32x32x1_2b_f32",       F32,  32,   1,  2, F32,  F32),
    ("v_mfma_f32_16x16x1_4b_f32",       F32,  16,   1,  4, F32,  F32),
    ("v_mfma_f32_4x4x1_16b_f32",        F32,   4,   1, 16, F32,  F32),
    ("v_mfma_f32_32x32x2_f32",          F32,  32,   2,  1, F32,  F32),
    ("v_mfma_f32_16x16x4_f32",          F32,  16,   4,  1, F32,  F32),
    ("v_mfma_f32_32x32x4_2b_f16",       F32,  32,   4,  2, F16,  F16),
    ("v_mfma_f32_16x16x4_4b_f16",       F32,  16,   4,  4, F16,  F16),
    ("v_mfma_f32_4x4x4_16b_f16",        F32,   4,   4, 16, F16,  F16),
    ("v_mfma_f32_32x32x8_f16",          F32,  32,   8,  1, F16,  F16),
    ("v_mfma_f32_16x16x16_f16",         F32,  16,  16,  1, F16,  F16),
    ("v_mfma_i32_32x32x4_2b_i8",        I32,  32,   4,  2, I8,   I8),
    ("v_mfma_i32_16x16x4_4b_i8",        I32,  16,   4,  4, I8,   I8),
    ("v_mfma_i32_4x4x4_16b_i8",         I32,   4,   4, 16, I8,   I8),
    ("v_mfma_i32_32x32x16_i8",          I32,  32,  16,  1, I8,   I8),
    ("v_mfma_i32_16x16x32_i8",          I32,  16,  32,  1, I8,   I8),
    ("v_mfma_f32_32x32x4_2b_bf16",      F32,  32,   4,  2, Bf16, Bf16),
    ("v_mfma_f32_16x16x4_4b_bf16",      F32,  16,   4,  4, Bf16, Bf16),
    ("v_mfma_f32_4x4x4_16b_bf16",       F32,   4,   4, 16, Bf16, Bf16),
    ("v_mfma_f32_32x32x8_bf16",         F32,  32,   8,  1, Bf16, Bf16),
    ("v_mfma_f32_16x16x16_bf16",        F32,  16,  16,  1, Bf16, Bf16),
    ("v_mfma_f64_16x16x4_f64",          F64,  16,   4,  1, F64,  F64),
    ("v_mfma_f64_4x4x4_4b_f64",         F64,   4,   4,  4, F64,  F64),
    ("v_mfma_f32_16x16x32_bf8_bf8",     F32,  16,  32,  1, Bf8,  Bf8),
    ("v_mfma_f32_16x16x32_bf8_fp8",     F32,  16,  32,  1, Bf8,  Fp8),
    ("v_mfma_f32_16x16x32_fp8_bf8",     F32,  16,  32,  1, Fp8,  Bf8),
    ("v_mfma_f32_16x16x32_fp8_fp8",     F32,  16,  32,  1, Fp8,  Fp8),
    ("v_mfma_f32_32x32x16_bf8_bf8",     F32,  32,  16,  1, Bf8,  Bf8),
    ("v_mfma_f32_32x32x16_bf8_fp8",     F32,  32,  16,  1, Bf8,  Fp8),
    ("v_mfma_f32_32x32x16_fp8_bf8",     F32,  32,  16,  1, Fp8,  Bf8),
    ("v_mfma_f32_32x32x16_fp8_fp8",     F32,  32,  16,  1, Fp8,  Fp8),
    // gfx950. The fields of an `f8f6f4` instruction choose its factors.
    ("v_mfma_f32_16x16x128_f8f6f4",     F32,  16, 128,  1, Fp8,  Fp8),
    ("v_mfma_f32_32x32x64_f8f6f4",      F32,  32,  64,  1, Fp8,  Fp8),
    ("v_mfma_f32_16x16x32_bf16",        F32,  16,  32,  1, Bf16, Bf16),
    ("v_mfma_i32_16x16x64_i8",          I32,  16,  64,  1, I8,   I8),
    ("v_mfma_f32_32x32x16_bf16",        F32,  32,  16,  1, Bf16, Bf16),
    ("v_mfma_i32_32x32x32_i8",          I32,  32,  32,  1, I8,   I8),
    ("v_mfma_f32_16x16x32_f16",         F32,  16,  32,  1, F16,  F16),
    ("v_mfma_f32_32x32x16_f16",         F32,  32,  16,  1, F16,  F16),
    // gfx11 and gfx12
    ("v_wmma_f32_16x16x16_f16",         F32,  16,  16,  1, F16,  F16),
    ("v_wmma_f32_16x16x16_bf16",        F32,  16,  16,  1, Bf16, Bf16),
    ("v_wmma_f16_16x16x16_f16",         F16,  16,  16,  1, F16,  F16),
    ("v_wmma_bf16_16x16x16_bf16",       Bf16, 16,  16,  1, Bf16, Bf16),
    ("v_wmma_i32_16x16x16_iu8",         I32,  16,  16,  1, I8,   I8),
    ("v_wmma_i32_16x16x16_iu4",         I32,  16,  16,  1, I4,   I4),
    // gfx12
    ("v_wmma_f32_16x16x16_fp8_fp8",     F32,  16,  16,  1, Fp8,  Fp8),
    ("v_wmma_f32_16x16x16_fp8_bf8",     F32,  16,  16,  1, Fp8,  Bf8),
    ("v_wmma_f32_16x16x16_bf8_fp8",     F32,  16,  16,  1, Bf8,  Fp8),
    ("v_wmma_f32_16x16x16_bf8_bf8",     F32,  16,  16,  1, Bf8,  Bf8),
    ("v_wmma_i32_16x16x32_iu4",         I32,  16,  32,  1, I4,   I4),
];
