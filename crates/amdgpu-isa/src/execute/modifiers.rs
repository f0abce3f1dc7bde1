//! What happens around a vector operation: register indexing, lane and field selection, sign
//! modifiers, denormal and rounding modes, output modifiers, and the result's place in its register.

use super::cross_lane::Permutation;
use super::vector::Pending;
use super::wave::{Mode, Wave};
use crate::rows::{Row, RowFile, lanes_of};
use crate::semantics::softfloat::{Format, Rounding};
use crate::semantics::{Formula, Half, Operation, Results, Type};

pub(super) struct Modifiers {
    pub(super) sources: [SourceModifiers; 4],
    /// DPP, which applies to the first source.
    pub(super) permutation: Option<Box<Permutation>>,
    /// The operands whose register number M0 is added to: three sources, then the destination.
    pub(super) indexed: u32,
    pub(super) clamp: bool,
    pub(super) omod: u8,
    /// As in [`Traits`](crate::target::Traits).
    pub(super) has_ieee_mode: bool,
    pub(super) placement: Option<Placement>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SourceModifiers {
    pub(super) select: Select,
    /// Bits of the top dword to clear, for `abs`, and then to flip, for `neg`.
    pub(super) clear: u32,
    pub(super) flip: u32,
}

impl SourceModifiers {
    pub(super) const NONE: Self = Self { select: Select::Whole, clear: 0, flip: 0 };
}

/// What is read of a source register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Select {
    Whole,
    Field {
        shift: u8,
        bits: u8,
        signed: bool,
    },
    /// One half, converted to `f32`.
    Widen {
        high: bool,
    },
    /// Two halves, each taken from either half.
    Halves {
        high: [bool; 2],
    },
}

impl Select {
    fn apply(self, row: &mut Row) {
        let half = |value: u32, high: bool| value >> (16 * u32::from(high)) & 0xffff;
        match self {
            Self::Whole => {}
            Self::Field { shift, bits, signed } => {
                let (up, down) = (32 - shift - bits, 32 - bits);
                let mask = if signed { u32::MAX } else { u32::MAX >> down };
                row.update(|value| ((value << up) as i32 >> down) as u32 & mask);
            }
            Self::Widen { high } => {
                row.update(|value| Half(half(value, high) as u16).to_f32().to_bits())
            }
            Self::Halves { high } => {
                row.update(|value| half(value, high[0]) | half(value, high[1]) << 16)
            }
        }
    }
}

/// The field of the destination that a result goes to.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub(super) shift: u8,
    pub(super) bits: u8,
    pub(super) unused: Unused,
}

/// What fills the rest of the destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unused {
    Zero,
    /// The result's sign above it, and zeros below.
    Sign,
    Keep,
}

impl Placement {
    #[inline(never)]
    pub(super) fn write(self, dst: &mut Row, values: &Row, lanes: u64) {
        let spare = 32 - self.bits;
        let field = u32::MAX >> spare << self.shift;
        let taken = if self.unused == Unused::Sign { u32::MAX } else { field };
        let kept = if self.unused == Unused::Keep { !field } else { 0 };
        let placed = Row::from_fn(|lane| {
            let extended = ((values[lane] << spare) as i32 >> spare) as u32;
            extended << self.shift & taken | dst[lane] & kept
        });
        dst.blend(&placed, lanes);
    }
}

impl Modifiers {
    pub(super) fn are_plain(&self) -> bool {
        self.sources == [SourceModifiers::NONE; 4]
            && self.permutation.is_none()
            && self.placement.is_none()
            && (self.indexed, self.clamp, self.omod) == (0, false, 0)
    }

    /// Moves modified sources to their staging rows, and adjusts where the result goes.
    #[inline(never)]
    pub(super) fn before(
        &self,
        operation: &Operation,
        wave: &mut Wave,
        rows: &mut [u16; 4],
        pending: &mut Pending,
    ) {
        self.apply_index(wave, rows, pending);
        for (slot, parameter) in operation.signature.parameters.iter().enumerate() {
            let (ty, modifiers) = (parameter.ty, self.sources[slot]);
            let flush = wave.mode.flushes_sources(ty) && !operation.keeps_denormals;
            let permutation = self.permutation.as_deref().filter(|_| slot == 0);
            if modifiers == SourceModifiers::NONE && !flush && permutation.is_none() {
                continue;
            }
            let (staging, exec) = (RowFile::STAGING + 2 * slot as u16, wave.exec());
            let top = u16::from(ty.is_wide());
            for part in 0..=top {
                let source = &wave.rows[rows[slot] + part];
                wave.rows[staging + part] = match permutation {
                    Some(permutation) => permutation.apply(source, exec, &mut pending.lanes),
                    None => *source,
                };
            }
            rows[slot] = staging;
            modifiers.select.apply(&mut wave.rows[staging]);
            wave.rows[staging + top].update(|value| value & !modifiers.clear ^ modifiers.flip);
            if flush {
                let [low, high] = wave.rows.range(staging);
                flush_denormals(ty, low, high);
            }
        }
    }

    fn apply_index(&self, wave: &Wave, rows: &mut [u16; 4], pending: &mut Pending) {
        let (indexed, index) = match wave.m0() {
            m0 if self.indexed != 0 => (self.indexed, m0),
            m0 if wave.mode.0 & Mode::INDEXING != 0 => (m0 >> 12 & 15, m0 & 0xff),
            _ => return,
        };
        // Out of range, a source reads register 0 and a destination is dropped.
        let moved = |row: u16| {
            let number = u32::from(row % 256).saturating_add(index);
            (number < 256).then(|| row - row % 256 + number as u16)
        };
        for (slot, row) in rows.iter_mut().enumerate().take(3) {
            if indexed >> slot & 1 != 0 && *row < RowFile::ZERO {
                *row = moved(*row).unwrap_or(0);
            }
        }
        if indexed & 8 != 0 {
            pending.dst = pending.dst.and_then(moved);
        }
    }

    /// Applies the modes and output modifiers to a floating-point result.
    #[inline(never)]
    pub(super) fn after(
        &self,
        operation: &Operation,
        wave: &Wave,
        rows: &[u16; 4],
        lanes: u64,
        results: &mut Results,
    ) {
        let Some(ty) = operation.signature.result else { return };
        let Some(format) = ty.format() else { return };
        let (mode, rounding) = (wave.mode, wave.mode.rounding(ty));
        if let Some(formula) = operation.formula.filter(|_| rounding != Rounding::Nearest) {
            for lane in lanes_of(lanes) {
                let terms = terms(operation, formula, |slot| wave.rows.pair(rows[slot]).get(lane));
                results.set_value(lane, formula.round(terms, format, rounding));
            }
        }
        // Hardware ignores the output modifier in IEEE mode, and when results keep their denormals.
        let is_ignored =
            self.has_ieee_mode && (mode.0 & Mode::IEEE != 0 || !mode.flushes_results(ty));
        if self.omod != 0 && !is_ignored {
            let scale = [0, 1, 2, -1][usize::from(self.omod)];
            for lane in lanes_of(lanes) {
                let scaled = format.scaled(format.widen(results.value(lane)), scale, rounding);
                let scaled = format.flush(scaled);
                results.set_value(lane, if scaled == format.sign() { 0 } else { scaled });
            }
        }
        if ty == Type::F16 && mode.0 & Mode::FP16_OVERFLOW != 0 {
            for lane in lanes_of(lanes) {
                let source = |slot: usize| wave.rows.pair(rows[slot]).get(lane);
                results.set_value(lane, saturate(operation, results.value(lane), source));
            }
        }
        if self.clamp {
            let keeps_nan = self.has_ieee_mode && mode.0 & Mode::DX10_CLAMP == 0;
            for lane in lanes_of(lanes) {
                results.set_value(lane, clamp(format, results.value(lane), keeps_nan));
            }
        }
        if mode.flushes_results(ty) {
            flush_denormals(ty, &mut results.low, &mut results.high);
        }
    }
}

/// The values of an operation's sources in one lane.
pub(super) fn terms(
    operation: &Operation,
    formula: Formula,
    source: impl Fn(usize) -> u64,
) -> [f64; 3] {
    let mut terms = [0.0; 3];
    for (slot, (term, parameter)) in
        terms.iter_mut().zip(operation.signature.parameters).enumerate()
    {
        let spare = 64 - parameter.ty.bits();
        *term = match (parameter.ty.format(), formula) {
            (Some(format), _) => format.widen(source(slot)),
            (None, Formula::FromSigned) => ((source(slot) << spare) as i64 >> spare) as f64,
            (None, _) => (source(slot) << spare >> spare) as f64,
        };
    }
    terms
}

/// Turns an infinite `f16` into the largest number, unless it is exact: from an infinity, or from
/// a zero as in a reciprocal.
pub(super) fn saturate(operation: &Operation, bits: u64, source: impl Fn(usize) -> u64) -> u64 {
    let terms = terms(operation, Formula::FromFloat, source);
    let is_exact = terms.iter().any(|term| term.is_infinite()) || terms == [0.0; 3];
    bits - u64::from(Format::HALF.widen(bits).is_infinite() && !is_exact)
}

/// Limits a number to the range from 0 to 1.
fn clamp(format: Format, bits: u64, keeps_nan: bool) -> u64 {
    match format.widen(bits) {
        value if value.is_nan() && keeps_nan => bits,
        value if value > 1.0 => format.one(),
        value if value > 0.0 => bits,
        _ => 0,
    }
}

fn flush_denormals(ty: Type, low: &mut Row, high: &mut Row) {
    match ty {
        Type::F16 => low.update(|bits| Format::HALF.flush(bits.into()) as u32),
        Type::F32 => low.update(|bits| Format::SINGLE.flush(bits.into()) as u32),
        _ => {
            for (low, high) in low.0.iter_mut().zip(&mut high.0) {
                let bits = Format::DOUBLE.flush(u64::from(*high) << 32 | u64::from(*low));
                (*low, *high) = (bits as u32, (bits >> 32) as u32);
            }
        }
    }
}
