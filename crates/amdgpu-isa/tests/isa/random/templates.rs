//! The statements and expressions of random programs, chosen to draw many instructions out of a
//! compiler.
//!
//! | Placeholder | Becomes |
//! |---|---|
//! | `$T`, `$B`, `$V` | the type, the width of its elements, and the new variable |
//! | `$A`, `$E`, `$K`, `$L` | an expression of the type, one that is an operation, a constant, and an input |
//! | `$S`, `$I`, `$F`, `$<u32>` | an expression of its element type, of any integer or float type, of that type |
//! | `$C`, `$N`, `$M` | a condition, a number below `$B`, and the lane's block of one kind of memory |
//!
//! Some shapes are avoided because clang 19 compiles them wrongly, as its assembly shows:
//!
//! - a 64-bit multiply-add loses the 24-bit mask of a factor;
//! - a 64-bit `a | ~b` keeps half of `a` where that half of `b` is known to be zero;
//! - `frexp` of a `frexp` gives the inner exponent;
//! - on gfx803, a saturating addition of a constant loses its clamp bit, also in a count of 64 zeros;
//! - on gfx803, a uniform exclusive nor can give a VGPR to a scalar instruction.
//!
//! Where registers have halves, clang 22 loses a uniform `f16` that `copysign` takes its size from.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type {
    pub(super) name: &'static str,
    pub(super) element: &'static str,
    pub(super) bits: u32,
}

impl Type {
    pub(super) fn is_scalar(self) -> bool {
        self.name == self.element
    }

    pub(super) fn is_float(self) -> bool {
        self.name.starts_with('f')
    }
}

const fn scalar(name: &'static str, bits: u32) -> Type {
    Type { name, element: name, bits }
}

/// The commonest are there twice.
pub(super) const TYPES: [Type; 20] = [
    scalar("u8", 8),
    scalar("i8", 8),
    scalar("u16", 16),
    scalar("i16", 16),
    scalar("u32", 32),
    scalar("u32", 32),
    scalar("i32", 32),
    scalar("i32", 32),
    scalar("u64", 64),
    scalar("i64", 64),
    scalar("f16", 16),
    scalar("f32", 32),
    scalar("f32", 32),
    scalar("f64", 64),
    Type { name: "u8x4", ..scalar("u8", 8) },
    Type { name: "u16x2", ..scalar("u16", 16) },
    Type { name: "i16x2", ..scalar("i16", 16) },
    Type { name: "u32x4", ..scalar("u32", 32) },
    Type { name: "f16x2", ..scalar("f16", 16) },
    Type { name: "f32x2", ..scalar("f32", 32) },
];

pub(super) fn named(name: &str) -> Type {
    *TYPES.iter().find(|ty| ty.name == name).unwrap()
}

pub(super) const CONTROL: &[&str] = &[
    "$T $V = $A; if ($C) { $V = $E; if ($C) $V += $E; } else if ($C) $V = called($C, $V, $A);",
    "$T $V = $A; for (u32 i = $<u32> % 7; i; i--) { $V = $V * $A + $E; if ($C) break; }",
    "$T $V = $A; for (u32 i = 0; i < $<u8> % 9; i++) { if (i & $<u32>) continue; $V -= $E; }",
    "$T $V; switch ($<u32> % 5) { case 0: $V = $E; break; case 3: $V = $E; break; default: $V = $A; }",
    "$T $V; { $T all[9] = {$A, $A, $K, $A, $K}; all[$<u32> % 9] = $A; $V = all[$<u32> % 9]; }",
];

/// Floats are read only where they were written, so that no signalling NaN arises, and are then
/// overwritten, so that no integer reads a NaN's bits.
pub(super) const MEMORY: &[&str] = &[
    "$T $V = $A; { $T other = $A; exchange(&$V, &other); $V -= other; }",
    "$T $V = $A; { volatile $T *at = ($T *)$M + $<u32> % 4; *at = $V; $V = *at; *at = $K; }",
    "$T $V = $A; { $T *at = ($T *)$M, other = $A; u32 i = $<u32> % 4; \
     at[1] = at[3] = $V; at[i] = other; $V = at[1] + at[3]; at[i] = at[1] = at[3] = $K; }",
    "$T $V = $A; { $T *at = ($T *)$M, other = $A; u32 i = $<u32> % 3; \
     at[0] = $V; at[1] = other; at[2] = $V + other; $V = at[i]; at[0] = at[1] = at[2] = $K; }",
    "$T $V = $A; { $T *at = ($T *)($C ? $M : $M); *at = $A; exchange(at, &$V); *at = $K; }",
];

pub(super) const CONDITIONS: &[&str] = &[
    "$A < $A",
    "$A <= $A",
    "$A > $A",
    "$A >= $A",
    "$A == $A",
    "$A != $A",
    "!($A < $A)",
    "!($A >= $A)",
    "$A > $K",
    "$A < $A && $A > $A",
    "($A < $A) != ($A < $A)",
    "bits($A) >> $N & 1",
    "__builtin_isnan($F)",
    "__builtin_isfpclass($F, 0x94)",
    "__builtin_isfpclass($F, 0x168)",
    "__builtin_islessgreater($<f32>, $<f32>)",
];

const ANY: &[&str] =
    &["$A + $A", "$A - $A", "$A * $A", "-$A", "$A * $A + $A", "$A * $K", "$A + $K", "$C ? $A : $A"];

const INTEGER: &[&str] = &[
    "$A & $A",
    "$A | $A",
    "$A ^ $A",
    "~$A",
    "$A & ~$A",
    "$A | ~($A + ($T)table[0])",
    "$A << ($A & ($B - 1))",
    "$A >> ($A & ($B - 1))",
    "$A >> $N",
    "($A << $N) + $A",
    "($A << $N) | $A",
    "($A + $A) << $N",
    "($A & $A) | $A",
    "($A ^ $A) + $A",
    "$A ^ $A ^ $A",
    "$A | $A | $A",
    "$A + $A + $A",
    "least($A, $A)",
    "most($A, $A)",
    "least($A, least($A, $A))",
    "most($A, most($A, $A))",
    "least(most($A, ($T)5), ($T)100)",
    "distance($A, $A) + $A",
    "blend($A, $A, $A)",
];

const INTEGER_SCALAR: &[&str] = &[
    "$I",
    "$I + $I",
    "$I * $I",
    "$I ^ $I >> 8",
    "$A + $C",
    "~(($<u32> + id) ^ $<u32>)",
    "$A - $C",
    "bits($F)",
    "truncated<$T>($F)",
    "exponent($<f32>) + exponent($<f64>)",
    "quotient($A, $A)",
    "modulo($A, $A)",
    "quotient($A, $K)",
    "magnitude($A)",
    "add_sat($L, $L)",
    "sub_sat($L, $L)",
    "overflowed($A, $A)",
    "borrowed($A, $A)",
    "multiplied($A, $A)",
    "($T)($A << $N) >> $N",
    "$A >> $N & 63",
    "$<u32> >> ($A & 31) & ((1u << ($A & 31)) - 1)",
    "$A | ($T)1 << ($A & ($B - 1))",
    "__builtin_rotateleft$B($A, $A)",
    "__builtin_bitreverse$B($A)",
    "__builtin_bswap32($<u32>)",
    "__builtin_popcountg($<u32>) + __builtin_popcountg($<u64>)",
    "__builtin_clzg($<u32>, 32) + __builtin_ctzg($<u64> | 1ul << 63)",
    "__builtin_clzg($<u64> | 1) + __builtin_ctzg($<u32>, -1)",
    "__builtin_clrsb($<i32>)",
    "(u64)$<u32> * $<u32> >> 32",
    "(i64)$<i32> * $<i32> >> 32",
    "(u64)$<u32> * $<u32> + $A",
    "(i64)$<i32> * $<i32> + $A",
    "($T)($<u32> >> 8) * ($<u32> >> 9) + $A",
    "($<u32> & 0xffffff) * ($<u32> >> 8) + $<u32>",
    "($T)($<i32> >> 8) * ($<i32> >> 9) + $A",
    "(unsigned __int128)$<u64> * $<u64> >> 64",
    "$<u8x4>.z + $<u16x2>.y",
    "$<i16x2>.y * $<i8>",
    "$<u32x4>[$<u32> % 4]",
    "(($T *)$M)[$<u32> % (512 / $B)]",
];

const INTEGER_VECTOR: &[&str] =
    &["__builtin_elementwise_add_sat($L, $L)", "__builtin_elementwise_sub_sat($L, $L)"];

const FLOAT: &[&str] = &[
    "fused($A, $A, $A)",
    "fused($A, $K, $A)",
    "fused($A, $A, $K)",
    "fused(($T)-$A, $A, ($T)-$A)",
    "__builtin_elementwise_abs($A) * $A",
    "$A - __builtin_elementwise_abs($A)",
    "fleast($A, $A)",
    "fmost($A, $A)",
    "fleast($A, least($A, $A))",
    "fmost($A, most($A, $A))",
    "saturate($E)",
    "fleast(most($A, ($T)-2), ($T)4)",
    "__builtin_elementwise_floor($A)",
    "__builtin_elementwise_ceil($A)",
    "__builtin_elementwise_trunc($A)",
    "__builtin_elementwise_rint($A)",
    "__builtin_elementwise_round($A)",
    "__builtin_elementwise_sqrt($A)",
];

const FLOAT_SCALAR: &[&str] = &[
    "$I",
    "$F",
    "$<u8x4>.y",
    "$<f16x2>.y",
    "$<f32> / $<f32>",
    "$<f64> / $<f64>",
    "__builtin_elementwise_copysign(($T)($A * ($T)(id + 1)), tame($A))",
    "__builtin_ldexpf($<f32>, $<i8>)",
    "__builtin_ldexp($<f64>, $<i16> >> 4)",
    "fraction($<f32>) * 3",
    "fraction($<f64>) * 3",
    "fused((f32)$<f16>, (f32)$<f16x2>.y, $<f32>)",
];

const PAIR: &[&str] = &["$T{$S, $S}", "$A.yx", "$A.xx + $A", "$A.yy * $A.yx", "$T{$S, $A.x}"];
const QUAD: &[&str] =
    &["$T{$S, $S, $S, $S}", "$A.wzyx", "__builtin_shufflevector($A, $A, 5, 0, 7, 2)"];

pub(super) fn operations(ty: Type) -> Vec<&'static str> {
    let vector = if ty.name.ends_with("x2") { PAIR } else { QUAD };
    match (ty.is_float(), ty.is_scalar()) {
        (false, true) => [ANY, INTEGER, INTEGER_SCALAR].concat(),
        (false, false) => [ANY, INTEGER, INTEGER_VECTOR, vector].concat(),
        (true, true) => [ANY, FLOAT, FLOAT_SCALAR].concat(),
        (true, false) => [ANY, FLOAT, vector].concat(),
    }
}
