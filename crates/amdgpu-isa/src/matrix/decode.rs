//! The fields of MFMA and WMMA instructions, which are variants of the VOP3P encoding.

use super::layout::Layout;
use super::table::{Element, Shape, Unit};
use crate::rows::RowFile;
use crate::{DecodeError, Target};

/// Two words that give the scales of the instruction after them. LLVM takes both for one.
const SCALE_PREFIX: &str = "v_mfma_ld_scale_b32";

/// What may follow the prefix: its opcode, its mnemonic alone, and the mnemonic of both.
const SCALED: [(u32, &str, &str); 2] = [
    (45, "v_mfma_f32_16x16x128_f8f6f4", "v_mfma_scale_f32_16x16x128_f8f6f4"),
    (46, "v_mfma_f32_32x32x64_f8f6f4", "v_mfma_scale_f32_32x32x64_f8f6f4"),
];

/// The upper nine bits of a VOP3P instruction on CDNA.
const VOP3P: u32 = 0x1a7;
const FIRST_VGPR: u32 = 256;

pub(super) struct Instruction {
    pub(super) mnemonic: &'static str,
    pub(super) layout: Layout,
    /// The first rows of A and B.
    pub(super) factors: [u16; 2],
    pub(super) addend: Addend,
    /// The first row of D.
    pub(super) result: u16,
    pub(super) modifiers: Modifiers,
}

/// Where C comes from. A constant is the value of every element.
#[derive(Debug, Clone, Copy)]
pub(super) enum Addend {
    Rows(u16),
    Integer(i8),
    Float(f64),
}

/// Fields that an instruction lacks are zero. Bit `n` of a mask belongs to source `n`.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Modifiers {
    /// Each `2^cbsz` neighbouring blocks share the A of the one among them that `abid` names.
    pub(super) cbsz: u8,
    pub(super) abid: u8,
    /// Which lanes B is read from.
    pub(super) blgp: u8,
    /// Negates C, and a factor's elements at even depths. An integer factor becomes signed.
    pub(super) neg_lo: u8,
    /// Takes the magnitude of C, and negates a factor's elements at odd depths.
    pub(super) neg_hi: u8,
    /// On gfx11, bit 2 puts 16-bit sums in the high halves of their registers.
    pub(super) op_sel: u8,
    /// Integer sums saturate.
    pub(super) clamp: bool,
    /// Those of A and B.
    pub(super) scales: Option<[Scale; 2]>,
}

/// Where the powers of two lie that a factor is multiplied by.
#[derive(Debug, Clone, Copy)]
pub(super) struct Scale {
    pub(super) row: u16,
    pub(super) byte: u8,
}

/// An instruction's two words.
#[derive(Clone, Copy)]
struct Words(u64);

impl Words {
    fn at(code: &[u8], offset: usize) -> Result<Self, DecodeError> {
        let bytes = code.get(offset..).and_then(|rest| rest.first_chunk());
        Ok(Self(u64::from_le_bytes(*bytes.ok_or(DecodeError::Truncated)?)))
    }

    fn field(self, at: u32, bits: u32) -> u32 {
        (self.0 >> at) as u32 & ((1 << bits) - 1)
    }

    /// The operand code of source `index`.
    fn source(self, index: u32) -> u32 {
        self.field(32 + 9 * index, 9)
    }
}

/// What an instruction has that cannot be run.
type Checked<T> = Result<T, &'static str>;

const BAD_OPERAND: &str = "a reserved or unsupported operand";

impl Instruction {
    pub(super) fn decode(
        target: Target,
        wave32: bool,
        mnemonic: &'static str,
        code: &[u8],
    ) -> Result<Self, DecodeError> {
        let first = Words::at(code, 0)?;
        let unsupported = |what: String| DecodeError::Unsupported { what, word: first.0 as u32 };
        let (mut words, mut prefix, mut plain, mut whole) = (first, None, mnemonic, mnemonic);
        if mnemonic == SCALE_PREFIX {
            (words, prefix) = (Words::at(code, 8)?, Some(first));
            let scaled = SCALED.iter().find(|scaled| words.field(16, 16) == VOP3P << 7 | scaled.0);
            (_, plain, whole) = *scaled.ok_or_else(|| unsupported(mnemonic.into()))?;
        }
        let (Some(unit), Some(shape)) = (Unit::of(target), Shape::of(plain)) else {
            return Err(unsupported(mnemonic.into()));
        };
        Self::from_fields(whole, Layout { unit, wave32, shape }, words, prefix)
            .map_err(|what| unsupported(format!("{whole} with {what}")))
    }

    fn from_fields(
        mnemonic: &'static str,
        mut layout: Layout,
        words: Words,
        prefix: Option<Words>,
    ) -> Checked<Self> {
        let modifiers = if layout.unit.is_wmma() {
            wmma_modifiers(words)
        } else if chooses_factors(mnemonic) {
            let choice = |at| Element::CHOICES.get(words.field(at, 3) as usize).ok_or(BAD_OPERAND);
            layout.shape.factors = [*choice(8)?, *choice(61)?];
            Modifiers { scales: prefix.map(scales).transpose()?, ..Modifiers::default() }
        } else {
            mfma_modifiers(layout, words)?
        };
        // On CDNA, a bit puts an operand in the accumulation registers.
        let rows = |code: u32, count: usize, accumulator_bit: u32| {
            let first = code.checked_sub(FIRST_VGPR).ok_or(BAD_OPERAND)? as u16;
            if usize::from(first) + count > 256 {
                return Err(BAD_OPERAND);
            }
            let is_accumulator = !layout.unit.is_wmma() && words.field(accumulator_bit, 1) != 0;
            Ok(first + if is_accumulator { RowFile::ACCUMULATORS } else { 0 })
        };
        let addend = match words.source(2) {
            code @ 128..=192 => Addend::Integer((code - 128) as i8),
            code @ 193..=208 => Addend::Integer(-((code - 192) as i8)),
            code @ 240..=248 => Addend::Float(crate::decode::INLINE_FLOATS[code as usize - 240]),
            code => Addend::Rows(rows(code, layout.sum_registers(), 15)?),
        };
        let factors = [
            rows(words.source(0), layout.factor_registers(0), 59)?,
            rows(words.source(1), layout.factor_registers(1), 60)?,
        ];
        let result = rows(FIRST_VGPR + words.field(0, 8), layout.sum_registers(), 15)?;
        Ok(Self { mnemonic, layout, factors, addend, result, modifiers })
    }
}

/// Whether the fields `cbsz` and `blgp` name the elements of A and B.
pub(super) fn chooses_factors(mnemonic: &str) -> bool {
    mnemonic.ends_with("f8f6f4")
}

fn wmma_modifiers(words: Words) -> Modifiers {
    let [neg_lo, neg_hi, op_sel] = [61, 8, 11].map(|at| words.field(at, 3) as u8);
    Modifiers { neg_lo, neg_hi, op_sel, clamp: words.field(15, 1) != 0, ..Modifiers::default() }
}

fn mfma_modifiers(Layout { unit, shape, .. }: Layout, words: Words) -> Checked<Modifiers> {
    let [cbsz, abid, blgp] = [(8, 3), (11, 4), (61, 3)].map(|(at, n)| words.field(at, n) as u8);
    let mut modifiers = Modifiers { cbsz, abid, blgp, ..Modifiers::default() };
    let is_double = shape.sum == Element::F64;
    if is_double && unit != Unit::Cdna2 {
        (modifiers.neg_lo, modifiers.neg_hi, modifiers.blgp) = (blgp, blgp & 3, 0);
    }
    let sharing_blocks = if is_double { 1 } else { shape.blocks };
    let has_blgp = match unit {
        Unit::Cdna2 => !is_double,
        _ => sharing_blocks > 1 || shape.factors[0] == Element::F32,
    };
    if 1 << cbsz > sharing_blocks || abid >> cbsz != 0 || modifiers.blgp != 0 && !has_blgp {
        return Err("an undefined broadcast");
    }
    Ok(modifiers)
}

fn scales(prefix: Words) -> Checked<[Scale; 2]> {
    let scale = |index: u32| {
        let row = prefix.source(index).checked_sub(FIRST_VGPR).ok_or(BAD_OPERAND)? as u16;
        let byte = prefix.field(11 + index, 1) | prefix.field(59 + index, 1) << 1;
        Ok(Scale { row, byte: byte as u8 })
    };
    Ok([scale(0)?, scale(1)?])
}
