//! Instructions as text that LLVM's assembler accepts.
//!
//! The text is made from the same decoded fields that are executed, which lets tests hold the
//! decoder against LLVM. Immediates such as wait counts stay numbers.

use super::memory::{Address, CacheBits, Kind, Memory, Shuffle, ShuffleKind, VectorMemory};
use super::operand::INLINE_FLOATS;
use super::scalar::{self, Control, Scalar};
use super::vector::{self, Form, Input, Vector};
use super::{Body, DecodeError, Operand, Place, decode, register};
use crate::Target;
use crate::rows::RowFile;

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
    let instruction = decode(target, target.is_rdna() && wave_size == 32, code)?;
    let mnemonic = instruction.mnemonic;
    let mut line =
        Line { target, mnemonic, suffix: "", operands: Vec::new(), modifiers: Vec::new() };
    match &instruction.body {
        Body::Scalar(scalar) => line.scalar(scalar),
        Body::Vector(vector) => line.vector(vector),
        Body::Memory(memory) => line.memory(memory),
    }
    let parts =
        [format!("{mnemonic}{}", line.suffix), line.operands.join(", "), line.modifiers.join(" ")];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    Ok(Disassembly { text: parts.join(" "), size: instruction.size })
}

struct Line {
    target: Target,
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
        let first_temporary = if self.target == Target::Gfx803 { 112 } else { 108 };
        match code {
            102 | 103 if !self.target.is_rdna() => pair("flat_scratch"),
            104 | 105 if !self.target.is_rdna() => pair("xnack_mask"),
            0..=105 => range("s", code.into(), count),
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

    fn operand(&self, operand: Operand) -> String {
        let is_packed = self.mnemonic.starts_with("v_pk_");
        let count =
            1 + u16::from(operand.ty.is_wide() || is_packed && self.mnemonic.ends_with("32"));
        match operand.place {
            Place::Scalar(code) => self.scalars(code, count),
            Place::Vector(row) => rows(row, count),
            Place::Integer(value) => value.to_string(),
            Place::Float(index) => format!("{:?}", INLINE_FLOATS[usize::from(index)]),
            Place::Literal(bits) if operand.ty.bits() == 16 && !is_packed => {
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
            Control::End if immediate == 0 => {}
            _ if matches!(self.mnemonic, "s_wakeup" | "s_ttracedata" | "s_wait_idle") => {}
            _ => self.operands.push(immediate.to_string()),
        }
    }

    fn vector(&mut self, vector: &Vector) {
        let outputs = vector.dst.iter().chain(&vector.flag);
        self.operands = outputs.map(|&operand| self.operand(operand)).collect();
        // A fourth input is always VCC, and is not written.
        let count = vector.inputs.len().min(3);
        for (index, input) in vector.inputs[..count].iter().enumerate() {
            self.operands.push(self.input(input, index, vector.form));
        }
        match vector.form {
            // These have one encoding, and LLVM refuses a suffix on them.
            _ if self.mnemonic.ends_with("lane_b32") || self.mnemonic == "v_swap_b32" => {}
            Form::Short => self.suffix = "_e32",
            Form::Long { op_sel } => {
                self.suffix = "_e64";
                match vector.action {
                    vector::Action::PermuteRows { .. } => self.bits("op_sel", op_sel, 0, 2),
                    _ => self.bits("op_sel", op_sel & 7 | op_sel >> 3 << count, 0, count + 1),
                }
            }
            Form::Packed { .. } if self.mnemonic.starts_with("v_accvgpr") => {}
            Form::Packed { op_sel, op_sel_hi, neg_hi } => {
                let neg = vector
                    .inputs
                    .iter()
                    .rev()
                    .fold(0, |mask, input| mask << 1 | u8::from(input.neg));
                self.bits("op_sel", op_sel, 0, count);
                self.bits("op_sel_hi", op_sel_hi, 7, count);
                self.bits("neg_lo", neg, 0, count);
                self.bits("neg_hi", neg_hi, 0, count);
            }
            Form::Mixed { op_sel, is_half } => {
                self.bits("op_sel", op_sel, 0, count);
                self.bits("op_sel_hi", is_half, 0, count);
            }
            Form::Sdwa(_) | Form::Dpp(_) | Form::Dpp8 { .. } => {}
        }
        self.flag(vector.clamp, "clamp");
        self.flag(vector.omod != 0, ["", "mul:2", "mul:4", "div:2"][usize::from(vector.omod)]);
        self.extension(vector);
    }

    fn input(&self, input: &Input, index: usize, form: Form) -> String {
        let sext = matches!(form, Form::Sdwa(sdwa) if sdwa.sign_extend.get(index) == Some(&true));
        let neg = input.neg && !matches!(form, Form::Packed { .. });
        let wrappers = [(sext, "sext"), (input.abs, "abs"), (neg, "neg")];
        let applied = wrappers.into_iter().filter(|&(is_applied, _)| is_applied);
        applied.fold(self.operand(input.operand), |text, (_, name)| format!("{name}({text})"))
    }

    /// The modifiers of an SDWA or DPP word.
    fn extension(&mut self, vector: &Vector) {
        const SELECTORS: [&str; 7] =
            ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
        match vector.form {
            Form::Sdwa(sdwa) => {
                self.suffix = "_sdwa";
                let selector = SELECTORS[usize::from(sdwa.dst_selector)];
                let unused = ["PAD", "SEXT", "PRESERVE"][usize::from(sdwa.dst_unused)];
                self.flag(
                    vector.dst.is_some(),
                    &format!("dst_sel:{selector} dst_unused:UNUSED_{unused}"),
                );
                for (index, selector) in
                    sdwa.selectors.into_iter().take(vector.inputs.len()).enumerate()
                {
                    self.modifiers
                        .push(format!("src{index}_sel:{}", SELECTORS[usize::from(selector)]));
                }
            }
            Form::Dpp(dpp) => {
                self.suffix = "_dpp";
                self.modifiers.push(dpp_control(self.target, dpp.control.into()));
                self.modifiers
                    .push(format!("row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask));
                self.flag(dpp.zero_fill, "bound_ctrl:1");
                self.flag(dpp.fetch_inactive, "fi:1");
            }
            Form::Dpp8 { lanes, fetch_inactive } => {
                self.suffix = "_dpp";
                self.modifiers
                    .push(format!("dpp8:{}", list((0..8).map(|lane| lanes >> (3 * lane) & 7))));
                self.flag(fetch_inactive, "fi:1");
            }
            _ => {}
        }
    }

    fn memory(&mut self, memory: &Memory) {
        match *memory {
            Memory::Fence(cache) => self.cache(cache),
            Memory::Clock(_, dst) => self.operands.push(self.scalars(dst, 2)),
            Memory::ScalarLoad(load) => {
                let base = self.scalars(load.base, if load.is_buffer { 4 } else { 2 });
                let register = load.register_offset.map(|code| self.scalars(code, 1));
                self.offset("offset", if register.is_some() { load.offset } else { 0 });
                let offset = register.unwrap_or_else(|| load.offset.to_string());
                self.operands = vec![self.scalars(load.dst, load.dwords.into()), base, offset];
                self.flag(load.cache.glc, "glc");
                self.flag(load.cache.outer, "dlc");
            }
            Memory::Shuffle(Shuffle { kind, dst, address, data, offset }) => {
                self.operands = vec![rows(dst, 1), rows(address, 1)];
                self.operands.extend((kind != ShuffleKind::Swizzle).then(|| rows(data, 1)));
                self.offset("offset", offset);
            }
            Memory::Vector(access) => {
                self.vector_memory(access);
                self.cache(access.cache);
            }
        }
    }

    fn vector_memory(&mut self, VectorMemory { address, transfer, .. }: VectorMemory) {
        let (dwords, is_pair) = (transfer.dwords(), matches!(address, Address::LdsPair { .. }));
        let values = match transfer.kind {
            Kind::Load { .. } => 0,
            _ if is_pair => 2,
            Kind::Store { .. } => 1,
            Kind::Atomic(atomic) => atomic.operands.into(),
        };
        let dst = transfer.dst.map(|dst| rows(dst, dwords << u16::from(is_pair)));
        let joined = (values != 0).then(|| rows(transfer.data[0], dwords * values));
        let separate = transfer.data.into_iter().take(values.into()).map(|row| rows(row, dwords));
        let off = || String::from("off");
        let mut operands = Vec::from_iter(dst.clone());
        match address {
            Address::Lds { vector, offset } => {
                operands.extend([rows(vector, 1)].into_iter().chain(separate));
                self.offset("offset", offset);
            }
            Address::LdsPair { vector, offsets, .. } => {
                operands.extend([rows(vector, 1)].into_iter().chain(separate));
                self.offset("offset0", offsets[0]);
                self.offset("offset1", offsets[1]);
            }
            Address::LdsByLane { offset } => {
                operands.extend(separate);
                self.offset("offset", offset);
            }
            Address::Flat { vector, offset } => {
                operands.extend([rows(vector, 2)].into_iter().chain(joined));
                self.offset("offset", offset);
            }
            Address::Global { vector, scalar, offset } => {
                operands.extend(
                    [rows(vector, if scalar.is_some() { 1 } else { 2 })].into_iter().chain(joined),
                );
                operands.push(scalar.map_or_else(off, |code| self.scalars(code, 2)));
                self.offset("offset", offset);
            }
            Address::Scratch { vector, scalar, offset } => {
                operands.extend(
                    [vector.map_or_else(off, |row| rows(row, 1))].into_iter().chain(joined),
                );
                operands.push(scalar.map_or_else(off, |code| self.scalars(code, 1)));
                self.offset("offset", offset);
            }
            Address::Buffer(buffer) => {
                let count = u16::from(buffer.index.is_some()) + u16::from(buffer.vector.is_some());
                operands = Vec::from_iter(joined.or(dst));
                operands
                    .push(buffer.index.or(buffer.vector).map_or_else(off, |row| rows(row, count)));
                operands.extend([self.scalars(buffer.descriptor, 4), self.operand(buffer.scalar)]);
                self.flag(buffer.index.is_some(), "idxen");
                self.flag(buffer.vector.is_some(), "offen");
                self.offset("offset", buffer.offset);
            }
        }
        self.operands = operands;
    }

    fn cache(&mut self, cache: CacheBits) {
        let [glc, slc, outer] = match self.target {
            Target::Gfx942 => ["sc0", "nt", "sc1"],
            Target::Gfx1030 => ["glc", "slc", "dlc"],
            _ => ["glc", "slc", "scc"],
        };
        self.flag(cache.glc, glc);
        self.flag(cache.slc, slc);
        self.flag(cache.outer, outer);
    }
}

fn dpp_control(target: Target, control: u32) -> String {
    let (name, count) = match control {
        0..=0xff => {
            return format!("quad_perm:{}", list((0..4).map(|lane| control >> (2 * lane) & 3)));
        }
        0x140 => return "row_mirror".into(),
        0x141 => return "row_half_mirror".into(),
        0x100..=0x12f => {
            (["row_shl", "row_shr", "row_ror"][control as usize >> 4 & 3], control & 15)
        }
        0x130..=0x13f => {
            (["wave_shl", "wave_rol", "wave_shr", "wave_ror"][control as usize >> 2 & 3], 1)
        }
        0x142 => ("row_bcast", 15),
        0x143 => ("row_bcast", 31),
        0x160.. => ("row_xmask", control & 15),
        _ => (if target.is_rdna() { "row_share" } else { "row_newbcast" }, control & 15),
    };
    format!("{name}:{count}")
}
