//! Real code decodes as `llvm-objdump` decodes it.
//!
//! `AMDGPU_ISA_CODE=FOLDER` also checks each code object there that has a target in its name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use amdgpu_isa::Target;
use test_support::{run, skip};

use super::compare;
use crate::llvm::{self, Encoded};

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

/// The instructions that `llvm-objdump` finds in code objects for one target.
#[derive(Default)]
struct Listing {
    total: usize,
    /// The text of each distinct one, by its bytes.
    distinct: BTreeMap<Vec<u8>, String>,
}

impl Listing {
    fn add(&mut self, target: Target, code_object: &Path) {
        let mut command = Command::new("llvm-objdump-22");
        command.arg("-d").arg(format!("--mcpu={target}")).arg(code_object);
        command.args(llvm::features(target).map(|features| format!("--mattr={features}")));
        for line in run(&mut command).expect_code(0).stdout.lines() {
            let Some((text, comment)) = line.split_once("// ") else { continue };
            let words =
                comment.split(' ').skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
            // Without the label that it may print for a branch, the text can be assembled.
            let bytes: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
            let text = match text.split_whitespace().next() {
                // These pad the space between functions, and are illegal to run.
                Some("s_code_end" | "v_illegal") | None => continue,
                Some(name) if name.contains("branch") => {
                    format!("{name} {}", u16::from_le_bytes([bytes[0], bytes[1]]))
                }
                _ => text.trim().into(),
            };
            self.total += 1;
            self.distinct.insert(bytes, text);
        }
    }

    #[track_caller]
    fn expect_agreement(self, target: Target) {
        let instructions = self.distinct.into_iter().map(|(bytes, text)| Encoded { text, bytes });
        let instructions: Vec<_> = instructions.collect();
        for some in instructions.chunks(100_000) {
            let comparison = compare(target, some);
            if let Some(complaint) = comparison.complaint(target) {
                panic!("{complaint}");
            }
            let reasons: BTreeSet<_> = comparison.unsupported.into_values().collect();
            assert!(reasons.is_empty(), "{target} lacks {reasons:?}");
        }
        println!("{target}: {} instructions agree, {} distinct", self.total, instructions.len());
    }
}

#[test]
fn all_of_rocrand_decodes_as_llvm_objdump_does() {
    let Some(path) = rocrand() else { return skip("librocrand1 is not installed") };
    let library = std::fs::read(path).unwrap();
    let (bundled, file) = (bundled(&library), tempfile::NamedTempFile::new().unwrap());
    let mut totals = Vec::new();
    for &target in Target::ALL {
        let mut listing = Listing::default();
        for (_, code_object) in bundled.iter().filter(|(id, _)| id.contains(target.name())) {
            std::fs::write(&file, code_object).unwrap();
            listing.add(target, file.path());
        }
        totals.push(listing.total);
        listing.expect_agreement(target);
    }
    assert!(totals.iter().filter(|&&total| total > 25_000).count() >= 4, "{totals:?}");
}

#[test]
fn compiled_code_decodes_as_llvm_objdump_does() {
    let folder =
        std::env::var_os("AMDGPU_ISA_CODE").map(|folder| std::fs::read_dir(folder).unwrap());
    let files: Vec<_> = folder.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    for &target in Target::ALL {
        let mut listing = Listing::default();
        listing.add(target, &crate::compiled::build(target, "-O2"));
        let is_for_target =
            |path: &&PathBuf| path.file_name().unwrap().to_string_lossy().contains(target.name());
        files.iter().filter(is_for_target).for_each(|path| listing.add(target, path));
        assert!(listing.total > 500);
        listing.expect_agreement(target);
    }
}
