//! The decoder agrees with LLVM.
//!
//! Two texts agree when LLVM assembles them to the same bytes, so every operand and modifier counts
//! and spelling does not.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;

use amdgpu_isa::{DecodeError, Target, disassemble};
use test_support::{run, skip};

use crate::llvm::{self, Encoded, mnemonic};

/// An encoding, as the ISA documents lay it out.
struct Encoding {
    name: &'static str,
    /// The fixed bits of the first word.
    bits: u32,
    opcode_at: u32,
    opcodes: u32,
    /// The other bits of the first word.
    fields: u32,
    /// Settings of those bits and of the following word, of which every opcode takes at least one.
    samples: Vec<(u32, Option<u32>)>,
}

fn encodings(target: Target) -> Vec<Encoding> {
    let pick = |gcn: u32, rdna: u32| if target == Target::Gfx1030 { rdna } else { gcn };
    let new = |name, bits, opcode_at, opcodes, fields, samples: &[(u32, Option<u32>)]| Encoding {
        name,
        bits,
        opcode_at,
        opcodes,
        fields,
        samples: samples.into(),
    };
    let all = |firsts: &[u32], seconds: &[u32]| -> Vec<_> {
        firsts
            .iter()
            .flat_map(|&first| seconds.iter().map(move |&second| (first, Some(second))))
            .collect()
    };
    let sources = [0, 0x100, 0x100 | 0x100 << 9, 0x100 | 0x100 << 9 | 0x100 << 18];
    let packed =
        [all(&[0], &sources), all(&[1 << 14], &sources.map(|word| word | 3 << 27))].concat();
    let flat = all(&[0, 1 << 16], &[0, 0x7d << 16, 0x7f << 16]);
    let mut encodings = vec![
        new("sop2", 0x8000_0000, 23, 96, 0x7f_ffff, &[(0, None)]),
        new("sopk", 0xb000_0000, 23, 29, 0x7f_ffff, &[(0, None), (0, Some(LITERAL))]),
        new("sop1", 0xbe80_0000, 8, 256, 0x7f_00ff, &[(0, None)]),
        new("sopc", 0xbf00_0000, 16, 128, 0xffff, &[(0, None)]),
        new("sopp", 0xbf80_0000, 16, 128, 0xffff, &[(0, None)]),
        new(
            "smem",
            pick(0xc000_0000, 0xf400_0000),
            18,
            256,
            0x3_ffff,
            &all(&[0, 1 << 17], &[0, 0xfa00_0000]),
        ),
        new("vop2", 0, 25, 62, 0x1ff_ffff, &[(0x100, None), (0x100, Some(LITERAL))]),
        new("vop1", 0x7e00_0000, 9, 256, 0x1fe_01ff, &[(0x100, None), (0, None)]),
        new("vopc", 0x7c00_0000, 17, 256, 0x1_ffff, &[(0x100, None)]),
        new(
            "vop3",
            pick(0xd000_0000, 0xd400_0000),
            16,
            pick(896, 1024),
            0xffff,
            &all(&[0, 8], &sources),
        ),
        new("vop3p", pick(0xd380_0000, 0xcc00_0000), 16, 128, 0xffff, &packed),
        new(
            "ds",
            0xd800_0000,
            pick(17, 18),
            256,
            pick(0x201_ffff, 0x3_ffff),
            &all(&[0, 1 << pick(16, 17)], &[0]),
        ),
        new("flat", 0xdc00_0000, 18, 128, 0x203_3fff, &flat),
        new("scratch", 0xdc00_4000, 18, 128, 0x203_3fff, &flat),
        new("global", 0xdc00_8000, 18, 128, 0x203_3fff, &flat),
        new("mubuf", 0xe000_0000, 18, 128, 0x3_ffff, &all(&[0, 1 << 16], &[0])),
    ];
    encodings.retain(|encoding| {
        target != Target::Gfx803 || !["vop3p", "scratch", "global"].contains(&encoding.name)
    });
    encodings
}

/// A literal that is no instruction by itself.
const LITERAL: u32 = 0xffff_ffff;

/// Asks LLVM for the mnemonic of every opcode: the lines of `opcodes.txt`.
fn opcode_table() -> String {
    let mut rows: BTreeMap<(usize, String), [Option<u32>; 5]> = BTreeMap::new();
    let order: Vec<_> = encodings(Target::Gfx906).iter().map(|encoding| encoding.name).collect();
    for (column, &target) in Target::ALL[..5].iter().enumerate() {
        // VOP3 also has a long form of each shorter instruction, which the decoder derives.
        let long_forms =
            if target == Target::Gfx1030 { [0..0x140, 0x180..0x200] } else { [0..0x1c0, 0..0] };
        let (mut candidates, mut by_first_word) = (Vec::new(), HashMap::new());
        for encoding in encodings(target) {
            let is_long_form = |opcode| {
                encoding.name == "vop3" && long_forms.iter().any(|range| range.contains(&opcode))
            };
            for opcode in (0..encoding.opcodes).filter(|&opcode| !is_long_form(opcode)) {
                for &(fields, second) in &encoding.samples {
                    let first = encoding.bits | opcode << encoding.opcode_at | fields;
                    candidates.push([first].into_iter().chain(second).collect());
                    by_first_word.insert(first.to_le_bytes(), (encoding.name, opcode));
                }
            }
        }
        for Encoded { text, bytes } in llvm::disassemble(target, &candidates) {
            if let Some(&(name, opcode)) = by_first_word.get(&bytes[..4]) {
                let rank = order.iter().position(|&known| known == name).unwrap();
                rows.entry((rank, mnemonic(&text).into())).or_default()[column] = Some(opcode);
            }
        }
    }
    let names: Vec<_> = Target::ALL[..5].iter().map(|target| target.name()).collect();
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
            Ok(ours) if ours.size == bytes.len() => texts.extend([text.clone(), ours.text]),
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
    #[track_caller]
    fn expect_no_differences(&self, target: Target) {
        let (count, first) =
            (self.differences.len(), &self.differences[..self.differences.len().min(12)]);
        assert!(count == 0, "{count} differences on {target}:\n{}", first.join("\n"));
    }
}

fn rocrand() -> Option<PathBuf> {
    let folders = std::fs::read_dir("/usr/lib").ok()?.flatten().map(|entry| entry.path());
    folders.map(|folder| folder.join("librocrand.so.1")).find(|path| path.exists())
}

/// The code objects in a library's uncompressed offload bundles, with their ids.
fn bundled(library: &[u8]) -> Vec<(String, &[u8])> {
    const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
    let mut objects = Vec::new();
    for bundle in (0..library.len())
        .step_by(4096)
        .map(|at| &library[at..])
        .filter(|rest| rest.starts_with(MAGIC))
    {
        let number = |at: usize| u64::from_le_bytes(*bundle[at..].first_chunk().unwrap()) as usize;
        let mut at = MAGIC.len() + 8;
        for _ in 0..number(MAGIC.len()) {
            let (offset, size, id_length) = (number(at), number(at + 8), number(at + 16));
            let id = String::from_utf8_lossy(&bundle[at + 24..][..id_length]);
            objects.push((id.into(), &bundle[offset..][..size]));
            at += 24 + id_length;
        }
    }
    objects
}

/// Every instruction that `llvm-objdump` finds in a code object.
fn objdump(target: Target, code_object: &[u8]) -> Vec<Encoded> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, code_object).unwrap();
    let listing = run(Command::new("llvm-objdump-19")
        .arg("-d")
        .arg(format!("--mcpu={target}"))
        .arg(file.path()));
    let listing = listing.expect_code(0);
    let instructions = listing.stdout.lines().filter_map(|line| {
        let (text, comment) = line.split_once("// ")?;
        let words = comment.split(' ').skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
        Some(Encoded {
            text: text.trim().into(),
            bytes: words.flat_map(u32::to_le_bytes).collect(),
        })
    });
    instructions.collect()
}

#[test]
fn all_of_rocrand_decodes_as_llvm_objdump_does() {
    let Some(path) = rocrand() else { return skip("librocrand1 is not installed") };
    let library = std::fs::read(path).unwrap();
    let (mut targets, mut total) = (BTreeSet::new(), 0);
    for (id, code_object) in bundled(&library) {
        let Some(&target) = Target::ALL[..5].iter().find(|target| id.contains(target.name()))
        else {
            continue;
        };
        let mut instructions = objdump(target, code_object);
        total += instructions.len();
        instructions.sort_by(|a, b| a.bytes.cmp(&b.bytes));
        instructions.dedup();
        // These pad the space between functions, and are illegal to run.
        instructions.retain(|found| !["s_code_end", "v_illegal"].contains(&found.text.as_str()));
        let comparison = compare(target, &instructions);
        comparison.expect_no_differences(target);
        assert_eq!(comparison.unsupported, BTreeMap::new(), "{id}");
        targets.insert(target.name());
    }
    println!("{total} instructions agree, for {targets:?}");
    assert!(targets.len() >= 4 && total > 100_000);
}

/// Instructions with random fields for every opcode, as far as LLVM takes them for valid.
pub(crate) fn random_instructions(target: Target, seed: u64, tries: usize) -> Vec<Encoded> {
    let random = &mut fastrand::Rng::with_seed(seed);
    let mut candidates = Vec::new();
    for encoding in encodings(target) {
        for opcode in (0..encoding.opcodes).flat_map(|opcode| std::iter::repeat_n(opcode, tries)) {
            // Most fields have few valid values, so few bits are set.
            let rarity = random.usize(1..=4);
            // Matrix instructions are not decoded, and their operands crash LLVM.
            let is_matrix = encoding.name == "vop3p" && opcode >= 0x3e && opcode & !1 != 0x58;
            let allowed = if is_matrix { 0 } else { u32::MAX };
            let mut noise = || (0..rarity).fold(allowed, |bits, _| bits & random.u32(..));
            let mut words = [noise() & encoding.fields, noise(), noise()];
            let (first, second) = encoding.samples[random.usize(..encoding.samples.len())];
            words[0] |= encoding.bits | opcode << encoding.opcode_at | first;
            words[1] |= second.filter(|&word| word != LITERAL).unwrap_or(0);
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
        !text.contains("/*") && !extends_outside_sdwa
    };
    // A scalar offset of zero is the same as none.
    let texts: Vec<_> = texts
        .into_iter()
        .filter(is_meaningful)
        .map(|text| text.replace(" offset:0x0", ""))
        .collect();
    llvm::assemble(target, &texts).into_iter().flatten().collect()
}

/// Whether a reason for not running an instruction is among the documented ones.
fn is_documented(reason: &str) -> bool {
    let manual = include_str!("../../../../docs/instructions.md");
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
    for &target in &Target::ALL[..5] {
        let comparison = compare(target, &random_instructions(target, 1, tries));
        comparison.expect_no_differences(target);
        let reasons: BTreeSet<_> =
            comparison.unsupported.values().filter(|reason| !is_documented(reason)).collect();
        assert!(reasons.is_empty(), "not documented for {target}: {reasons:?}");
        println!("{target}: {} mnemonics agree", comparison.agreed.len());
        assert!(comparison.agreed.len() > 500);
    }
}
