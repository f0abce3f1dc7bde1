//! Instructions as text that LLVM's assembler accepts.
//!
//! The text is made from the same decoded fields that are executed, which lets tests hold the
//! decoder against LLVM. Immediates such as wait counts stay numbers.

mod memory;
mod vector;

use super::scalar::{self, Control, Scalar};
use super::{Body, DecodeError, INLINE_FLOATS, Operand, Place, decode, register};
use crate::Target;
use crate::rows::RowFile;
use crate::target::encodings::Encodings;

/// One instruction in LLVM's syntax.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Disassembly {
    /// The mnemonic, the operands and the modifiers.
    pub text: String,
    /// The instruction's length in bytes.
    pub size: usize,
}

/// Disassembles the instruction at the start of `code`, if it is one that the interpreter runs.
///
/// `wave_size` matters only on targets that have waves of 32.
///
/// ```
/// use amdgpu_isa::{Target, disassemble};
///
/// let instruction = disassemble(Target::Gfx90a, 64, &[0x01, 0x05, 0x00, 0x02]).unwrap();
/// assert_eq!(instruction.text, "v_add_f32_e32 v0, v1, v2");
/// ```
pub fn disassemble(
    target: Target,
    wave_size: u32,
    code: &[u8],
) -> Result<Disassembly, DecodeError> {
    let instruction = decode(target, target.has_wave32() && wave_size == 32, code)?;
    let mut line = Line::new(target, instruction.mnemonic);
    let mut rest = String::new();
    match &instruction.body {
        Body::Scalar(scalar) => line.scalar(scalar),
        Body::Vector(vector) => line.vector(vector),
        Body::Dual(both, mnemonic) => {
            let mut second = Line::new(target, mnemonic);
            line.vector(&both[0]);
            second.vector(&both[1]);
            rest = format!(" :: {}", second.finish());
        }
        Body::Memory(memory) => line.memory(memory),
        Body::Matrix(matrix) => {
            return Ok(Disassembly { text: matrix.to_string(), size: instruction.size });
        }
    }
    Ok(Disassembly { text: line.finish() + &rest, size: instruction.size })
}

struct Line {
    encodings: &'static Encodings,
    mnemonic: &'static str,
    suffix: &'static str,
    operands: Vec<String>,
    modifiers: Vec<String>,
}

fn range(file: &str, first: u16, count: u16) -> String {
    if count == 1 {
        format!("{file}{first}")
    } else {
        format!("{file}[{first}:{}]", first + count - 1)
    }
}

fn rows(first: u16, count: u16) -> String {
    match first.checked_sub(RowFile::ACCUMULATORS) {
        Some(first) => range("a", first, count),
        None => range("v", first, count),
    }
}

fn list(values: impl Iterator<Item = u32>) -> String {
    format!("[{}]", values.map(|value| value.to_string()).collect::<Vec<_>>().join(","))
}

impl Line {
    fn new(target: Target, mnemonic: &'static str) -> Self {
        let encodings = target.traits().encodings;
        Self { encodings, mnemonic, suffix: "", operands: Vec::new(), modifiers: Vec::new() }
    }

    fn finish(self) -> String {
        let Self { mnemonic, suffix, operands, modifiers, .. } = self;
        let parts = [format!("{mnemonic}{suffix}"), operands.join(", "), modifiers.join(" ")];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn flag(&mut self, is_set: bool, name: &str) {
        self.modifiers.extend(is_set.then(|| name.into()));
    }

    fn offset(&mut self, name: &str, value: impl Into<i64>) {
        let value = value.into();
        self.flag(value != 0, &format!("{name}:{value}"));
    }

    /// A modifier with one bit for each of `count` operands, unless they are the `usual` ones.
    fn bits(&mut self, name: &str, mask: u8, usual: u8, count: usize) {
        let text = list((0..count).map(|index| u32::from(mask >> index & 1)));
        self.flag((mask ^ usual) & ((1 << count) - 1) != 0, &format!("{name}:{text}"));
    }

    fn scalars(&self, code: u8, count: u16) -> String {
        let pair = |name: &str| match (count, code % 2) {
            (1, 0) => format!("{name}_lo"),
            (1, _) => format!("{name}_hi"),
            _ => name.into(),
        };
        let first_temporary = self.encodings.operands.first_trap_temporary;
        match code {
            _ if code < self.encodings.operands.sgprs => range("s", code.into(), count),
            102 | 103 => pair("flat_scratch"),
            104 | 105 => pair("xnack_mask"),
            106 | 107 => pair("vcc"),
            register::M0 => "m0".into(),
            register::NULL => "null".into(),
            126 | 127 => pair("exec"),
            register::SHARED_BASE => "src_shared_base".into(),
            register::SHARED_LIMIT => "src_shared_limit".into(),
            register::PRIVATE_BASE => "src_private_base".into(),
            register::PRIVATE_LIMIT => "src_private_limit".into(),
            register::SCC => "src_scc".into(),
            _ if code >= first_temporary => range("ttmp", (code - first_temporary).into(), count),
            108 | 109 => pair("tba"),
            _ => pair("tma"),
        }
    }

    /// Whether it is a multiply-add that always has a literal, such as `v_fmaak_f16`.
    fn has_constant_term(&self) -> bool {
        self.mnemonic.contains("ak_f") || self.mnemonic.contains("mk_f")
    }

    fn operand(&self, operand: Operand) -> String {
        let is_packed = self.mnemonic.starts_with("v_pk_");
        let count =
            if is_packed && self.mnemonic.ends_with("32") { 2 } else { operand.ty.dwords() };
        let is_whole = is_packed || self.has_constant_term();
        match operand.place {
            Place::Scalar(code) => self.scalars(code, count),
            Place::Vector(row) => rows(row, count),
            Place::Integer(value) => value.to_string(),
            Place::Float(index) => format!("{:?}", INLINE_FLOATS[usize::from(index)]),
            Place::Literal(bits) if operand.ty.bits() == 16 && !is_whole => {
                format!("{:#x}", bits as u16)
            }
            Place::Literal(bits) => format!("{bits:#x}"),
        }
    }

    fn scalar(&mut self, scalar: &Scalar) {
        let operands = scalar.dst.iter().chain(&scalar.sources);
        self.operands = operands.map(|&operand| self.operand(operand)).collect();
        let (scalar::Action::Control(control), Some(immediate)) =
            (&scalar.action, scalar.immediate)
        else {
            return;
        };
        match control {
            Control::SetRegister => self.operands.insert(0, immediate.to_string()),
            Control::Barrier | Control::IndexingOff => {}
            Control::AwaitSignals => self.operands.push((immediate as i16).to_string()),
            Control::End if immediate == 0 => {}
            _ if matches!(self.mnemonic, "s_wakeup" | "s_ttracedata" | "s_wait_idle") => {}
            _ => self.operands.push(immediate.to_string()),
        }
    }
}
