//! The text of vector ALU instructions.

use super::{Line, list};
use crate::decode::vector::{Action, Dpp, Form, Input, Pattern, Sdwa, Vector};
use crate::decode::{Operand, Place};

impl Line {
    pub(super) fn vector(&mut self, vector: &Vector) {
        let (op_sel, form) = (vector.op_sel, vector.form);
        self.operands.extend(vector.dst.map(|dst| self.half(dst, form, op_sel & 8 != 0)));
        self.operands.extend(vector.flag.map(|flag| self.operand(flag)));
        // A fourth input is always VCC, and is not written. Nor is the third of a dual selection.
        let count =
            vector.inputs.len().min(if self.mnemonic == "v_dual_cndmask_b32" { 2 } else { 3 });
        for (index, input) in vector.inputs[..count].iter().enumerate() {
            self.operands.push(self.input(input, index, vector));
        }
        self.suffix = match (form, vector.dpp) {
            // These have one encoding, and LLVM refuses a suffix on them.
            _ if self.mnemonic.ends_with("lane_b32") || self.mnemonic.starts_with("v_swap") => "",
            _ if self.has_constant_term() => "",
            (Form::Short, None) => "_e32",
            (Form::Short, Some(_)) => "_dpp",
            (Form::Sdwa(_), _) => "_sdwa",
            (_, Some(_)) => "_e64_dpp",
            (Form::Long | Form::Table(_), None) => "_e64",
            _ => "",
        };
        match form {
            Form::Long | Form::Table(_) => self.long(vector, count),
            Form::Packed { .. } if self.mnemonic.starts_with("v_accvgpr") => {}
            Form::Packed { op_sel_hi, neg_hi } => {
                let inputs = vector.inputs.iter().rev();
                let neg = inputs.fold(0, |mask, input| mask << 1 | u8::from(input.neg));
                self.bits("op_sel", op_sel, 0, count);
                self.bits("op_sel_hi", op_sel_hi, 7, count);
                self.bits("neg_lo", neg, 0, count);
                self.bits("neg_hi", neg_hi, 0, count);
            }
            Form::Mixed { is_half } => {
                self.bits("op_sel", op_sel, 0, count);
                self.bits("op_sel_hi", is_half, 0, count);
            }
            Form::Short | Form::Dual | Form::Sdwa(_) => {}
        }
        self.flag(vector.clamp, "clamp");
        self.flag(vector.omod != 0, ["", "mul:2", "mul:4", "div:2"][usize::from(vector.omod)]);
        if let Form::Sdwa(sdwa) = form {
            self.sdwa(sdwa, vector);
        }
        if let Some(dpp) = vector.dpp {
            self.dpp(dpp);
        }
    }

    /// The modifiers of VOP3, for `count` sources.
    fn long(&mut self, vector: &Vector, count: usize) {
        let op_sel = vector.op_sel;
        if let Form::Table(table) = vector.form {
            self.offset("bitop3", table);
        }
        match vector.action {
            Action::PermuteRows { .. } => self.bits("op_sel", op_sel, 0, 2),
            Action::Convert(conversion)
                if self.encodings.vector.swaps_byte_select && conversion.widths().contains(&8) =>
            {
                self.offset("byte_sel", op_sel >> 2 | op_sel >> 1 & 1 | op_sel << 1 & 2);
            }
            // The third bit belongs to the result too.
            Action::Convert(conversion) if conversion.widths()[1] == 8 => {
                self.bits("op_sel", op_sel, 0, 4)
            }
            // Only the names of its registers can pick halves.
            _ if self.mnemonic == "v_cndmask_b16" => {}
            Action::SwapRows(_) => {
                self.flag(op_sel & 2 != 0, "bound_ctrl:1");
                self.flag(op_sel & 1 != 0, "fi:1");
            }
            _ => {
                // LLVM counts the destination among the sources of an accumulating operation.
                let count = if self.mnemonic.contains("mac_") { 3 } else { count };
                let sources = op_sel & ((1 << count) - 1);
                let listed = count + usize::from(vector.dst.is_some());
                self.bits("op_sel", sources | op_sel >> 3 << count, 0, listed);
            }
        }
    }

    /// An operand, with the half that it takes if the generation names halves.
    fn half(&self, operand: Operand, form: Form, is_high: bool) -> String {
        let is_named = self.encodings.vector.has_true16
            && matches!((operand.place, form), (Place::Vector(_), Form::Short | Form::Long))
            && operand.ty.bits() == 16
            && !self.mnemonic.starts_with("v_pk_");
        self.operand(operand)
            + [["", ""], [".l", ".h"]][usize::from(is_named)][usize::from(is_high)]
    }

    fn input(&self, input: &Input, index: usize, vector: &Vector) -> String {
        let form = vector.form;
        let sext = matches!(form, Form::Sdwa(sdwa) if sdwa.sign_extend.get(index) == Some(&true));
        let neg = input.neg && !matches!(form, Form::Packed { .. });
        let wrappers = [(sext, "sext"), (input.abs, "abs"), (neg, "neg")];
        let applied = wrappers.into_iter().filter(|&(is_applied, _)| is_applied);
        let operand = self.half(input.operand, form, vector.op_sel >> index & 1 != 0);
        applied.fold(operand, |text, (_, name)| format!("{name}({text})"))
    }

    fn sdwa(&mut self, sdwa: Sdwa, vector: &Vector) {
        const SELECTORS: [&str; 7] =
            ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
        let selector = SELECTORS[usize::from(sdwa.dst_selector)];
        let unused = ["PAD", "SEXT", "PRESERVE"][usize::from(sdwa.dst_unused)];
        let has_selector = vector.dst.is_some() && !matches!(vector.action, Action::Convert(_));
        self.flag(has_selector, &format!("dst_sel:{selector} dst_unused:UNUSED_{unused}"));
        for (index, selector) in sdwa.selectors.into_iter().take(vector.inputs.len()).enumerate() {
            self.modifiers.push(format!("src{index}_sel:{}", SELECTORS[usize::from(selector)]));
        }
    }

    fn dpp(&mut self, dpp: Dpp) {
        match dpp.pattern {
            Pattern::Control { control, row_mask, bank_mask, zero_fill } => {
                self.modifiers
                    .push(dpp_control(control.into(), self.encodings.vector.row_broadcast));
                self.modifiers.push(format!("row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}"));
                self.flag(zero_fill, "bound_ctrl:1");
            }
            Pattern::Eight(lanes) => {
                let lanes = list((0..8).map(|lane| lanes >> (3 * lane) & 7));
                self.modifiers.push(format!("dpp8:{lanes}"));
            }
        }
        self.flag(dpp.fetch_inactive, "fi:1");
    }
}

fn dpp_control(control: u32, row_broadcast: &str) -> String {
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
        _ => (row_broadcast, control & 15),
    };
    format!("{name}:{count}")
}
