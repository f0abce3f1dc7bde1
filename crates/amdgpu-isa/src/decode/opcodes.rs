//! The mnemonic of each opcode on each target.
//!
//! `opcodes.txt` has one line for each encoding and mnemonic, with its opcode on every target. The
//! test `opcode_table_is_what_llvm_decodes` checks it and can rewrite it.

use std::sync::OnceLock;

use super::Word;
use crate::Target;
use crate::target::encodings::{COMMON_PREFIXES, Encoding};

/// In the order of [`Encoding`].
const ENCODINGS: [&str; 17] = [
    "sop2", "sopk", "sop1", "sopc", "sopp", "smem", "vop2", "vop1", "vopc", "vop3", "vop3p", "ds",
    "flat", "scratch", "global", "mubuf", "vopd",
];

impl Encoding {
    pub(super) fn name(self) -> &'static str {
        ENCODINGS[self as usize]
    }
}

/// The encoding and opcode of a first word, or else a name for what it is.
pub(super) fn classify(target: Target, word: Word) -> Result<(Encoding, u32), &'static str> {
    let mut prefixes = COMMON_PREFIXES.iter().chain(target.traits().encodings.prefixes);
    let prefix = prefixes.find(|prefix| word.field(0, 32) & prefix.mask == prefix.bits);
    let (encoding, opcode) = prefix.ok_or("an unknown encoding")?.meaning?;
    Ok((encoding, word.get(opcode)))
}

/// The 32-bit encoding and opcode that a VOP3 opcode is the long form of, or else itself.
pub(super) fn short_form(target: Target, opcode: u32) -> (Encoding, u32) {
    let vop1 = target.traits().encodings.vector.long_vop1;
    match opcode {
        0..0x100 => (Encoding::Vopc, opcode),
        0x100..0x140 => (Encoding::Vop2, opcode - 0x100),
        _ if (vop1..vop1 + 0x80).contains(&opcode) => (Encoding::Vop1, opcode - vop1),
        _ => (Encoding::Vop3, opcode),
    }
}

pub(super) fn mnemonic(target: Target, encoding: Encoding, opcode: u32) -> Option<&'static str> {
    static TABLES: [OnceLock<Table>; Target::ALL.len()] =
        [const { OnceLock::new() }; Target::ALL.len()];
    let table = TABLES[target as usize].get_or_init(|| parse(target));
    *table[encoding as usize].get(opcode as usize)?
}

/// Mnemonics by encoding and opcode.
type Table = [Vec<Option<&'static str>>; ENCODINGS.len()];

fn parse(target: Target) -> Table {
    let mut table = Table::default();
    let rows = include_str!("opcodes.txt").lines().filter_map(|line| {
        let mut columns = line.split_ascii_whitespace();
        let (encoding, mnemonic) = (columns.next()?, columns.next()?);
        let opcode: usize = columns.nth(target as usize)?.parse().ok()?;
        Some((ENCODINGS.iter().position(|&name| name == encoding)?, opcode, mnemonic))
    });
    for (encoding, opcode, mnemonic) in rows {
        let names = &mut table[encoding];
        names.resize(names.len().max(opcode + 1), None);
        names[opcode] = Some(mnemonic);
    }
    table
}
