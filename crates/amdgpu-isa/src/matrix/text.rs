//! Matrix instructions as text that LLVM's assembler accepts.

use std::fmt::{self, Formatter};

use super::decode::{Addend, Instruction, Modifiers, chooses_factors};
use super::table::Element;
use crate::rows::RowFile;

fn rows(first: u16, count: usize) -> String {
    let (file, first) = match first.checked_sub(RowFile::ACCUMULATORS) {
        Some(first) => ('a', usize::from(first)),
        None => ('v', usize::from(first)),
    };
    match count {
        1 => format!("{file}{first}"),
        _ => format!("{file}[{first}:{}]", first + count - 1),
    }
}

/// A modifier that is a number, unless it is zero.
fn number(f: &mut Formatter<'_>, name: &str, value: impl Into<usize>) -> fmt::Result {
    match value.into() {
        0 => Ok(()),
        value => write!(f, " {name}:{value}"),
    }
}

/// A modifier with a bit for each source, unless all are zero.
fn mask(f: &mut Formatter<'_>, name: &str, bits: u8) -> fmt::Result {
    match bits {
        0 => Ok(()),
        _ => write!(f, " {name}:[{},{},{}]", bits & 1, bits >> 1 & 1, bits >> 2),
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { mnemonic, layout, .. } = *self;
        let [a, b] = [0, 1].map(|n| rows(self.factors[n], layout.factor_registers(n)));
        let c = match self.addend {
            Addend::Rows(first) => rows(first, layout.sum_registers()),
            Addend::Integer(value) => value.to_string(),
            Addend::Float(value) => format!("{value:?}"),
        };
        write!(f, "{mnemonic} {}, {a}, {b}, {c}", rows(self.result, layout.sum_registers()))?;

        let Modifiers { cbsz, abid, blgp, neg_lo, neg_hi, op_sel, clamp, scales } = self.modifiers;
        if layout.unit.is_wmma() {
            mask(f, "op_sel", op_sel)?;
            mask(f, "neg_lo", neg_lo)?;
            mask(f, "neg_hi", neg_hi)?;
            return f.write_str(if clamp { " clamp" } else { "" });
        }
        if let Some([a, b]) = scales {
            write!(f, ", {}, {}", rows(a.row, 1), rows(b.row, 1))?;
            mask(f, "op_sel", a.byte & 1 | (b.byte & 1) << 1)?;
            write!(f, " op_sel_hi:[{},{},0]", a.byte >> 1, b.byte >> 1)?;
        }
        if chooses_factors(mnemonic) {
            for (name, element) in ["cbsz", "blgp"].into_iter().zip(layout.shape.factors) {
                let choice = Element::CHOICES.iter().position(|&choice| choice == element);
                number(f, name, choice.unwrap_or(0))?;
            }
        }
        number(f, "cbsz", cbsz)?;
        number(f, "abid", abid)?;
        number(f, "blgp", blgp)?;
        mask(f, "neg", neg_lo)
    }
}
