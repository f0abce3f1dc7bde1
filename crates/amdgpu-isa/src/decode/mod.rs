//! From machine words to instructions: a mnemonic, what it means, and its operands.

pub(crate) mod memory;
mod names;
mod opcodes;
mod operand;
pub(crate) mod scalar;
mod text;
pub(crate) mod vector;

pub(crate) use operand::{INLINE_FLOATS, Operand, Place, register};
pub use text::{Disassembly, disassemble};

use crate::Target;
use crate::matrix::{self, Matrix};
use crate::semantics::Type;
use crate::target::encodings::{Encoding, Encodings, Field};

/// A decoded instruction.
pub(crate) struct Instruction {
    pub(crate) mnemonic: &'static str,
    /// In bytes, with any literal.
    pub(crate) size: usize,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Scalar(scalar::Scalar),
    Vector(vector::Vector),
    /// Two operations that issue together, and the mnemonic of the second.
    Dual(Box<[vector::Vector; 2]>, &'static str),
    Memory(memory::Memory),
    Matrix(Box<Matrix>),
}

/// Why bytes could not be decoded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The code ends inside the instruction.
    #[error("the code ends inside an instruction")]
    Truncated,
    /// The target has no such instruction, or the interpreter lacks it.
    #[error("{what} [{word:#010x}]")]
    #[non_exhaustive]
    Unsupported {
        /// The mnemonic, or else the encoding, and what is wrong with it.
        what: String,
        /// The first word.
        word: u32,
    },
}

/// What stops the decoder of one encoding.
enum Problem {
    Truncated,
    /// The operation is not implemented.
    Operation,
    /// The operation is, but not with this.
    With(&'static str),
}

/// The operand code that says that a constant follows the instruction.
const LITERAL: u32 = 255;

type Decoded<T> = Result<T, Problem>;

/// One word of an instruction, or several with the first lowest.
#[derive(Clone, Copy)]
struct Word(u128);

impl Word {
    fn field(self, at: u32, bits: u32) -> u32 {
        (self.0 >> at & ((1 << bits) - 1)) as u32
    }

    fn signed(self, at: u32, bits: u32) -> i32 {
        (self.field(at, bits).unbounded_shl(32 - bits) as i32).unbounded_shr(32 - bits)
    }

    fn bit(self, at: u32) -> bool {
        self.field(at, 1) != 0
    }

    fn get(self, field: Field) -> u32 {
        self.field(field.at, field.bits)
    }

    fn has(self, field: Field) -> bool {
        self.get(field) != 0
    }
}

/// The state of decoding one instruction.
struct Reader<'a> {
    target: Target,
    encodings: &'static Encodings,
    wave32: bool,
    code: &'a [u8],
    size: usize,
    /// All of an instruction's operands share one literal.
    literal: Option<u32>,
}

impl Reader<'_> {
    fn word(&mut self) -> Decoded<Word> {
        let bytes = self.code[self.size..].first_chunk().ok_or(Problem::Truncated)?;
        self.size += 4;
        Ok(Word(u32::from_le_bytes(*bytes).into()))
    }

    /// Reads on after `first`, and joins `count` words in all.
    fn words(&mut self, first: Word, count: usize) -> Decoded<Word> {
        (1..count).try_fold(first, |all, index| Ok(Word(all.0 | self.word()?.0 << (32 * index))))
    }

    fn literal(&mut self) -> Decoded<u32> {
        let value = match self.literal {
            Some(value) => value,
            None => self.word()?.0 as u32,
        };
        Ok(*self.literal.insert(value))
    }

    /// The type of an operand that holds one bit for each lane.
    fn mask_type(&self) -> Type {
        if self.wave32 { Type::B32 } else { Type::U64 }
    }
}

/// Decodes the instruction at the start of `code`.
pub(crate) fn decode(
    target: Target,
    wave32: bool,
    code: &[u8],
) -> Result<Instruction, DecodeError> {
    use Encoding::*;
    let reader = &mut Reader {
        target,
        encodings: target.traits().encodings,
        wave32,
        code,
        size: 0,
        literal: None,
    };
    let word = reader.word().map_err(|_| DecodeError::Truncated)?;
    let unsupported = |what: String| DecodeError::Unsupported { what, word: word.0 as u32 };
    let (encoding, opcode) =
        opcodes::classify(target, word).map_err(|what| unsupported(what.into()))?;
    let (home, index) = match encoding {
        Vop3 => opcodes::short_form(target, opcode),
        _ => (encoding, opcode),
    };
    let mnemonic = opcodes::mnemonic(target, home, index).ok_or_else(|| {
        unsupported(format!("{} opcode {opcode}, which {target} does not have", encoding.name()))
    })?;
    if matrix::owns(mnemonic) {
        let matrix = Box::new(Matrix::decode(target, wave32, mnemonic, code)?);
        return Ok(Instruction {
            mnemonic: matrix.mnemonic(),
            size: matrix.size(),
            body: Body::Matrix(matrix),
        });
    }
    let name = mnemonic.split_once('_').map_or(mnemonic, |(_, name)| name);
    let body = match encoding {
        Sop2 | Sopk | Sop1 | Sopc | Sopp => {
            scalar::decode(reader, encoding, name, word).map(Body::Scalar)
        }
        Vop2 | Vop1 | Vopc | Vop3 | Vop3p => {
            vector::decode(reader, encoding, home, name, word).map(Body::Vector)
        }
        Vopd => vector::decode_dual(reader, mnemonic, word),
        Smem | Ds | Flat | Scratch | Global | Mubuf => {
            memory::decode(reader, encoding, name, word).map(Body::Memory)
        }
    };
    match body {
        Ok(body) => Ok(Instruction { mnemonic, size: reader.size, body }),
        Err(Problem::Truncated) => Err(DecodeError::Truncated),
        Err(Problem::Operation) => Err(unsupported(mnemonic.into())),
        Err(Problem::With(what)) => Err(unsupported(format!("{mnemonic} with {what}"))),
    }
}
