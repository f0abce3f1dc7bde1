//! Encodings, and the mnemonic of each opcode on each target.
//!
//! `opcodes.txt` has one line for each encoding and mnemonic, with its opcode on every target. The
//! test `opcode_table_is_what_llvm_decodes` checks it and can rewrite it.

use std::sync::OnceLock;

use super::Word;
use crate::Target;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Flat,
    Scratch,
    Global,
    Mubuf,
}

/// In the order of [`Encoding`].
const ENCODINGS: [&str; 16] = [
    "sop2", "sopk", "sop1", "sopc", "sopp", "smem", "vop2", "vop1", "vopc", "vop3", "vop3p", "ds",
    "flat", "scratch", "global", "mubuf",
];

impl Encoding {
    pub(super) fn name(self) -> &'static str {
        ENCODINGS[self as usize]
    }
}

/// The encoding and opcode of a first word, or else a name for what it is.
pub(super) fn classify(target: Target, word: Word) -> Result<(Encoding, u32), &'static str> {
    use Encoding::*;
    Ok(match (word.field(26, 6), target.is_rdna()) {
        (0x00..=0x1f, _) => match word.field(25, 6) {
            0x3f => (Vop1, word.field(9, 8)),
            0x3e => (Vopc, word.field(17, 8)),
            opcode => (Vop2, opcode),
        },
        (0x20..=0x2f, _) => match word.field(23, 7) {
            0x7f => (Sopp, word.field(16, 7)),
            0x7e => (Sopc, word.field(16, 7)),
            0x7d => (Sop1, word.field(8, 8)),
            0x60.. => (Sopk, word.field(23, 5)),
            opcode => (Sop2, opcode),
        },
        (0x30, false) | (0x3d, true) => (Smem, word.field(18, 8)),
        (0x34, false) if word.field(23, 3) == 7 => (Vop3p, word.field(16, 7)),
        (0x33, true) => (Vop3p, word.field(16, 7)),
        (0x34, false) | (0x35, true) => (Vop3, word.field(16, 10)),
        (0x36, false) => (Ds, word.field(17, 8)),
        (0x36, true) => (Ds, word.field(18, 8)),
        (0x37, _) => match word.field(14, 2) {
            0 => (Flat, word.field(18, 7)),
            1 => (Scratch, word.field(18, 7)),
            2 => (Global, word.field(18, 7)),
            _ => return Err("an unknown encoding"),
        },
        (0x38, _) => (Mubuf, word.field(18, 7)),
        (0x3a, _) => return Err("a typed buffer instruction"),
        (0x3c, _) => return Err("an image instruction"),
        (0x31, false) | (0x3e, true) => return Err("an export"),
        (0x35, false) | (0x32, true) => return Err("an interpolation"),
        _ => return Err("an unknown encoding"),
    })
}

/// The 32-bit encoding and opcode that a VOP3 opcode is the long form of, or else itself.
pub(super) fn short_form(target: Target, opcode: u32) -> (Encoding, u32) {
    let vop1 = if target.is_rdna() { 0x180 } else { 0x140 };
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
