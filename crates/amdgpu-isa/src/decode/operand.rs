//! Operand fields: registers, inline constants and literals.

use super::{Decoded, Problem, Reader};
use crate::semantics::Type;
use crate::semantics::softfloat::{Format, Rounding};

/// The operand codes of the scalar registers that have names. The decoder swaps those of M0 and
/// `null` on the generations that have them the other way round.
pub(crate) mod register {
    pub(crate) const VCC: u8 = 106;
    /// The first of gfx9's trap temporaries.
    pub(crate) const TTMP0: u8 = 108;
    pub(crate) const M0: u8 = 124;
    /// Reads as zero and drops writes.
    pub(crate) const NULL: u8 = 125;
    pub(crate) const EXEC: u8 = 126;
    pub(crate) const SHARED_BASE: u8 = 235;
    pub(crate) const SHARED_LIMIT: u8 = 236;
    pub(crate) const PRIVATE_BASE: u8 = 237;
    pub(crate) const PRIVATE_LIMIT: u8 = 238;
    pub(crate) const SCC: u8 = 253;
}

/// The inline constants from code 240 on.
pub(crate) const INLINE_FLOATS: [f64; 9] =
    [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// A scalar register by its operand code.
    Scalar(u8),
    /// A row of the [`RowFile`](crate::rows::RowFile).
    Vector(u16),
    Integer(i8),
    /// An index into [`INLINE_FLOATS`].
    Float(u8),
    Literal(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Operand {
    pub(crate) place: Place,
    pub(crate) ty: Type,
}

impl Operand {
    pub(crate) fn scalar(code: u8, ty: Type) -> Self {
        Self { place: Place::Scalar(code), ty }
    }

    pub(crate) fn vector(index: u32, ty: Type) -> Self {
        Self { place: Place::Vector(index as u16), ty }
    }

    /// The bits of a constant, which depend on the type that reads it.
    pub(crate) fn constant(self) -> Option<u64> {
        let bits = match (self.place, self.ty) {
            (Place::Scalar(_) | Place::Vector(_), _) => return None,
            (Place::Integer(value), _) => i64::from(value) as u64,
            (Place::Float(index), ty) => {
                let format = match ty {
                    Type::F16 | Type::F16x2 => Format::HALF,
                    // Hardware takes the top half of the `f32`, without rounding.
                    Type::Bf16 | Type::Bf16x2 => {
                        return Some(Self { ty: Type::F32, ..self }.constant()? >> 16);
                    }
                    _ if ty.is_wide() => Format::DOUBLE,
                    _ => Format::SINGLE,
                };
                format.narrow(INLINE_FLOATS[usize::from(index)], Rounding::Nearest)
            }
            (Place::Literal(bits), Type::F64) => u64::from(bits) << 32,
            (Place::Literal(bits), Type::I64) => i64::from(bits as i32) as u64,
            (Place::Literal(bits), _) => bits.into(),
        };
        Some(if self.ty.is_wide() { bits } else { bits & 0xffff_ffff })
    }
}

impl Reader<'_> {
    /// The source that an 8-bit or 9-bit field names.
    pub(super) fn source(&mut self, code: u32, ty: Type) -> Decoded<Operand> {
        let place = match code {
            0..=127 => return self.register(code, ty),
            128..=192 => Place::Integer((code - 128) as i8),
            193..=208 => Place::Integer(-((code - 192) as i8)),
            235..=238 if self.encodings.operands.has_apertures => Place::Scalar(code as u8),
            240..=248 => Place::Float((code - 240) as u8),
            253 => Place::Scalar(register::SCC),
            255 if self.size == 4
                || self.literal.is_some()
                || self.encodings.vector.has_long_literals =>
            {
                Place::Literal(self.literal()?)
            }
            256.. => Place::Vector((code - 256) as u16),
            _ => return Err(Problem::With("a reserved or unsupported operand")),
        };
        Ok(Operand { place, ty })
    }

    /// The code that [`register`] has for a scalar register.
    pub(super) fn canonical(&self, code: u32) -> u32 {
        let is_swapped = self.encodings.operands.null == Some(register::M0.into());
        if is_swapped && code | 1 == register::NULL.into() { code ^ 1 } else { code }
    }

    /// The scalar register that a destination field names.
    pub(super) fn register(&self, code: u32, ty: Type) -> Decoded<Operand> {
        let code = self.canonical(code);
        let is_null = code == register::NULL.into();
        if code > 127 || is_null && self.encodings.operands.null.is_none() {
            return Err(Problem::With("a reserved register"));
        }
        if ty.is_wide() && code % 2 == 1 && !is_null {
            return Err(Problem::With("a misaligned register pair"));
        }
        Ok(Operand::scalar(code as u8, ty))
    }
}
