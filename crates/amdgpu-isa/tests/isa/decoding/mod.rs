//! The decoder agrees with LLVM.
//!
//! Two texts agree when LLVM assembles them to the same bytes, so every operand and modifier counts
//! and spelling does not.

mod encodings;
mod libraries;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use amdgpu_isa::{DecodeError, Target, disassemble};
use encodings::{LITERAL, encodings, generation};

use crate::llvm::{self, Encoded, mnemonic};

/// Asks LLVM for the mnemonic of every opcode: the lines of `opcodes.txt`.
fn opcode_table() -> String {
    let mut rows: BTreeMap<(usize, String), [Option<u32>; Target::ALL.len()]> = BTreeMap::new();
    let order: Vec<_> = encodings(Target::Gfx1100).iter().map(|encoding| encoding.name).collect();
    for (column, &target) in Target::ALL.iter().enumerate() {
        // VOP3 also has a long form of each shorter instruction, which the decoder derives.
        let long_forms =
            if generation(target) >= 10 { [0..0x140, 0x180..0x200] } else { [0..0x1c0, 0..0] };
        let (mut candidates, mut by_first_word) = (Vec::new(), HashMap::new());
        for encoding in encodings(target) {
            let is_long_form = |opcode| {
                encoding.name == "vop3" && long_forms.iter().any(|range| range.contains(&opcode))
            };
            for opcode in (0..encoding.opcodes).filter(|&opcode| !is_long_form(opcode)) {
                for sample in &encoding.samples {
                    let first = encoding.bits | opcode << encoding.opcode_at | sample[0];
                    candidates.push([&[first], &sample[1..]].concat());
                    by_first_word.insert(first.to_le_bytes(), (encoding.name, opcode));
                }
            }
        }
        for Encoded { text, bytes } in llvm::disassemble(target, &candidates) {
            if let Some(&(name, opcode)) = by_first_word.get(&bytes[..4]) {
                let rank = order.iter().position(|&known| known == name).unwrap();
                rows.entry((rank, mnemonic(text.rsplit(":: ").next().unwrap()).into()))
                    .or_default()[column] = Some(opcode);
            }
        }
    }
    let names: Vec<_> = Target::ALL.iter().map(|target| target.name()).collect();
    let mut table = format!("# encoding mnemonic {}\n", names.join(" "));
    for ((rank, mnemonic), opcodes) in rows {
        let opcodes = opcodes.map(|opcode| opcode.map_or("-".into(), |opcode| opcode.to_string()));
        table += &format!("{} {mnemonic} {}\n", order[rank], opcodes.join(" "));
    }
    table
}

#[test]
fn opcode_table_is_what_llvm_decodes() {
    let (path, table) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("src/decode/opcodes.txt"), opcode_table());
    if std::env::var_os("AMDGPU_ISA_UPDATE").is_some() {
        std::fs::write(&path, &table).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == table,
        "set AMDGPU_ISA_UPDATE=1 to rewrite the table"
    );
}

/// What came of holding our decoder against LLVM's.
#[derive(Default)]
struct Comparison {
    agreed: BTreeSet<String>,
    /// Our reason, by LLVM's text.
    unsupported: BTreeMap<String, String>,
    differences: Vec<String>,
}

fn compare(target: Target, instructions: &[Encoded]) -> Comparison {
    let (mut comparison, mut texts) = (Comparison::default(), Vec::new());
    for Encoded { text, bytes } in instructions {
        match disassemble(target, 32, &[bytes, &[0; 8][..]].concat()) {
            Ok(ours) if ours.size == bytes.len() => {
                // `lit` marks a literal with an inline constant's value, which the size has shown.
                // A scalar offset of zero is the same as none.
                texts.extend([text.replace("lit(", "(").replace(" offset:0x0", ""), ours.text])
            }
            Err(DecodeError::Unsupported { what, .. }) => {
                drop(comparison.unsupported.insert(text.clone(), what))
            }
            other => comparison.differences.push(format!("{text}: {other:?}")),
        }
    }
    for (texts, encoded) in texts.chunks(2).zip(llvm::assemble(target, &texts).chunks(2)) {
        let same_bytes =
            matches!(encoded, [Some(theirs), Some(ours)] if theirs.bytes == ours.bytes);
        if same_bytes || texts[0] == texts[1] {
            comparison.agreed.insert(mnemonic(&texts[0]).into());
        } else {
            comparison.differences.push(format!("LLVM: {}\nours: {}", texts[0], texts[1]));
        }
    }
    comparison
}

impl Comparison {
    /// The differences, with one example for each of the first few mnemonics.
    fn complaint(&self, target: Target) -> Option<String> {
        let mut examples: Vec<_> = self.differences.iter().map(String::as_str).collect();
        examples.dedup_by_key(|text| mnemonic(text.trim_start_matches("LLVM: ")));
        examples.truncate(16);
        let count = self.differences.len();
        (count != 0).then(|| format!("{count} differences on {target}:\n{}", examples.join("\n")))
    }
}

/// Instructions with random fields for every opcode, as far as LLVM takes them for valid.
pub(crate) fn random_instructions(target: Target, seed: u64, tries: usize) -> Vec<Encoded> {
    let random = &mut fastrand::Rng::with_seed(seed);
    let mut candidates = Vec::new();
    for encoding in encodings(target) {
        for opcode in (0..encoding.opcodes).flat_map(|opcode| std::iter::repeat_n(opcode, tries)) {
            // Most fields have few valid values, so few bits are set.
            let rarity = random.usize(1..=4);
            // Random operands of matrix instructions crash LLVM. They have tests of their own.
            let is_matrix = encoding.name == "vop3p" && opcode >= 0x2c && opcode & !1 != 0x58;
            let allowed = if is_matrix { 0 } else { u32::MAX };
            let mut noise = || (0..rarity).fold(allowed, |bits, _| bits & random.u32(..));
            let mut words = [noise() & encoding.fields, noise(), noise()];
            let sample = &encoding.samples[random.usize(..encoding.samples.len())];
            words[0] |= encoding.bits | opcode << encoding.opcode_at | sample[0];
            words[1] |= sample.get(1).filter(|&&word| word != LITERAL).unwrap_or(&0);
            if encoding.name.starts_with("vop3")
                && !is_matrix
                && generation(target) >= 11
                && random.u8(..3) == 0
            {
                words[1] = words[1] & !0x1ff | [250, 233, 234, 255][random.usize(..4)];
            }
            if matches!(encoding.name, "vop1" | "vop2" | "vopc") && random.bool() {
                // SDWA, DPP, DPP8 or a literal follows.
                words[0] =
                    words[0] & !0x1ff | [249, 249, 249, 250, 250, 233, 234, 255][random.usize(..8)];
            }
            if words[0] >> 31 == 0 && words[0] & 0x1ff == 249 {
                // LLVM crashes on the reserved SDWA selectors, which have all bits set.
                for (at, ones) in [(8, 7), (11, 3), (16, 7), (24, 7)] {
                    words[1] ^= u32::from(words[1] >> at & ones == ones) << at;
                }
            }
            candidates.push(words.into());
        }
    }
    let texts: BTreeSet<_> =
        llvm::disassemble(target, &candidates).into_iter().map(|found| found.text).collect();
    // The disassembler accepts more than the assembler, and more than the hardware.
    let is_meaningful = |text: &String| {
        let extends_outside_sdwa = text.contains("sext(") && !text.contains("src0_sel");
        let selects_in_wmma = text.starts_with("v_wmma") && text.contains("op_sel_hi");
        !text.contains("/*") && !extends_outside_sdwa && !selects_in_wmma
    };
    let texts: Vec<_> = texts.into_iter().filter(is_meaningful).collect();
    llvm::assemble(target, &texts).into_iter().flatten().collect()
}

/// Whether a reason for not running an instruction is among the documented ones.
fn is_documented(reason: &str) -> bool {
    let manual = include_str!("../../../../../docs/instructions.md");
    let missing =
        manual.split("\n## ").find(|section| section.starts_with("What is missing")).unwrap();
    // Padding is illegal on hardware too.
    if reason == "s_code_end" || reason.starts_with("vop2 opcode 0,") {
        return true;
    }
    if let Some((_, feature)) = reason.split_once(" with ") {
        return missing.contains(feature);
    }
    if reason.contains(' ') {
        return missing.contains(reason);
    }
    missing.split('`').skip(1).step_by(2).any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => {
            reason.starts_with(start) && reason.contains(end.trim_end_matches('*'))
        }
        None => reason == pattern,
    })
}

#[test]
fn random_instructions_decode_as_in_llvm_or_are_documented_as_missing() {
    let tries = if crate::is_long() { 20 } else { 3 };
    let mut complaints = Vec::new();
    for &target in Target::ALL {
        let comparison = compare(target, &random_instructions(target, 1, tries));
        complaints.extend(comparison.complaint(target));
        let reasons: BTreeSet<_> =
            comparison.unsupported.values().filter(|reason| !is_documented(reason)).collect();
        complaints.extend(
            (!reasons.is_empty()).then(|| format!("not documented for {target}: {reasons:?}")),
        );
        println!("{target}: {} mnemonics agree", comparison.agreed.len());
        assert!(comparison.agreed.len() > 500);
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}
