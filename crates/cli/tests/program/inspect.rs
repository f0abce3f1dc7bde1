//! `inspect`, against LLVM's tools and on bad input.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use test_support::{Finished, corpus, corpus_names, run};

use crate::program;

/// The files of the corpus that hold no loadable code, and why.
const REFUSED: [(&str, &str); 6] = [
    ("cl19-bitcode.bc", "bitcode"),
    ("cl19-printf.o", "unlinked"),
    ("cl19-unlinked.o", "unlinked"),
    ("host-rdc.o", "bitcode"),
    ("host22-newdriver-rdc.o", "bitcode"),
    ("omp19.o", "bitcode"),
];

/// A key of the metadata from v3 on, the same key in v2, and ours.
const KERNEL_KEYS: [(&str, &str, &str); 12] = [
    (".name", "Name", "name"),
    (".symbol", "", "symbol"),
    (".kernarg_segment_size", "KernargSegmentSize", "kernarg_size"),
    (".kernarg_segment_align", "KernargSegmentAlign", "kernarg_align"),
    (".group_segment_fixed_size", "GroupSegmentFixedSize", "group_segment_size"),
    (".private_segment_fixed_size", "PrivateSegmentFixedSize", "private_segment_size"),
    (".max_flat_workgroup_size", "MaxFlatWorkGroupSize", "max_group_size"),
    (".wavefront_size", "WavefrontSize", "wavefront_size"),
    (".sgpr_count", "NumSGPRs", "sgpr_count"),
    (".vgpr_count", "NumVGPRs", "vgpr_count"),
    (".agpr_count", "", "agpr_count"),
    (".vgpr_spill_count", "NumSpilledVGPRs", "vgpr_spill_count"),
];
const ARG_KEYS: [(&str, &str, &str); 5] = [
    (".offset", "", "offset"),
    (".size", "Size", "size"),
    (".value_kind", "ValueKind", "kind"),
    (".type_name", "TypeName", "type_name"),
    (".pointee_align", "PointeeAlign", "pointee_align"),
];

fn inspect(options: &str, file: &Path) -> Finished {
    // It must work where there is no runtime.
    run(program(&format!("--runtime /no/runtime inspect {options}")).arg(file))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The values of `key` in llvm-readelf's YAML, on lines whose key starts in one of `columns`.
fn theirs(listing: &str, key: &str, columns: &[usize]) -> Vec<String> {
    let value = |line: &str| {
        let field = line.trim_start_matches([' ', '-']);
        let value = field.strip_prefix(key)?.strip_prefix(':')?.trim().trim_matches('\'');
        columns.contains(&(line.len() - field.len())).then(|| plain(value))
    };
    listing.lines().filter_map(value).collect()
}

fn ours<'a>(records: impl IntoIterator<Item = &'a Value>, key: &str) -> Vec<String> {
    let values = records.into_iter().map(|record| &record[key]).filter(|value| !value.is_null());
    values.map(|value| plain(value.to_string().trim_matches('"'))).collect()
}

/// v2 spells `global_buffer` as `GlobalBuffer`.
fn plain(value: &str) -> String {
    value.replace('_', "").to_lowercase()
}

fn assert_agrees(name: &str, object: &Value, listing: &str) {
    let field = |label| listing.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap();
    let version = object["version"].as_u64().unwrap();
    assert_eq!(field("ABI Version:").trim().parse(), Ok(version - 2), "{name}");
    let flags: Vec<_> = field("Flags:").split(", ").skip(1).collect();
    if version >= 4 && flags.first().is_some_and(|flag| flag.starts_with("gfx")) {
        let is_stated = |flag: &&&str| flag.starts_with("gfx") || flag.ends_with(['+', '-']);
        let mut stated: Vec<_> = flags.iter().filter(is_stated).copied().collect();
        stated.sort();
        assert_eq!(object["target"], stated.join(":"), "{name}");
    }
    let kernels = items(&object["kernels"]);
    if name == "nometa.co" {
        assert_eq!(kernels[0]["has_metadata"], false);
        return assert!(listing.contains(" store42.kd") && kernels[0]["symbol"] == "store42.kd");
    }
    for (key, v2_key, our_key) in KERNEL_KEYS {
        let (key, columns) = if version == 2 { (v2_key, &[4, 6][..]) } else { (key, &[4][..]) };
        let (mut found, mut expected) = (ours(kernels, our_key), theirs(listing, key, columns));
        // v2 leaves out a count of zero.
        if version == 2 && our_key.ends_with("_count") {
            [&mut found, &mut expected].into_iter().for_each(|all| all.retain(|n| n != "0"));
        }
        assert!(key.is_empty() || found == expected, "{name} {key}: {found:?}, {expected:?}");
    }
    let args: Vec<_> = kernels.iter().flat_map(|kernel| items(&kernel["args"])).collect();
    for (key, v2_key, our_key) in ARG_KEYS {
        let key = if version == 2 { v2_key } else { key };
        let (found, expected) = (ours(args.iter().copied(), our_key), theirs(listing, key, &[8]));
        assert!(key.is_empty() || found == expected, "{name} {key}: {found:?}, {expected:?}");
    }
}

#[test]
fn every_file_of_the_corpus_agrees_with_llvm_readelf_or_is_refused_for_its_reason() {
    for name in corpus_names() {
        let folder = tempfile::tempdir().unwrap();
        let listed =
            inspect(&format!("--json --extract {}", folder.path().display()), &corpus(&name));
        if let Some((_, reason)) = REFUSED.iter().find(|(refused, _)| *refused == name) {
            let refused = listed.expect_code(1);
            assert!(refused.stderr.contains(reason) && refused.stdout.is_empty(), "{refused:?}");
            continue;
        }
        let report: Value = serde_json::from_str(&listed.expect_code(0).stdout).unwrap();
        assert_eq!(report["format"], 1);
        for object in items(&report["objects"]) {
            let mut readelf = Command::new("llvm-readelf-19");
            readelf.args(["--file-header", "--notes", "--symbols"]);
            let listing = run(readelf.arg(object["extracted"].as_str().unwrap())).expect_code(0);
            assert_agrees(&name, object, &listing.stdout);
        }
    }
}

#[test]
fn extracted_objects_are_those_that_the_bundler_unpacks() {
    for name in ["genco-multi.hsaco", "ccob19.hsaco"] {
        let folder = tempfile::tempdir().unwrap();
        let bundler = |options: &str| {
            let mut command = Command::new("clang-offload-bundler-19");
            command.current_dir(&folder).arg("--type=o").arg("--input").arg(corpus(name));
            run(command.args(options.split(' '))).expect_code(0).stdout
        };
        let listed =
            inspect(&format!("--json --extract {}/new", folder.path().display()), &corpus(name));
        let report: Value = serde_json::from_str(&listed.expect_code(0).stdout).unwrap();
        let objects = items(&report["objects"]);
        assert_eq!(objects.len(), bundler("--list").matches("gfx").count());
        for object in objects {
            let target = object["target"].as_str().unwrap();
            bundler(&format!(
                "--unbundle --targets=hipv4-amdgcn-amd-amdhsa--{target} --output=theirs"
            ));
            let ours = fs::read(object["extracted"].as_str().unwrap()).unwrap();
            assert!(ours == fs::read(folder.path().join("theirs")).unwrap(), "{name} {target}");
        }
    }
}

#[test]
fn the_listing_shows_signatures_offsets_and_resources() {
    let listing = inspect("", &corpus("hip19-v5-gfx90a.co")).expect_code(0).stdout;
    for line in [
        "object 0: gfx90a, v5, 10712 bytes, 6 kernels",
        "  variable counter: 4 bytes",
        "  void fill<float>(float*, float)",
        "    LDS        8 bytes",
        "    scratch    32 bytes per work-item, and a dynamic stack",
        "    kernargs   136 bytes, aligned to 64",
        "          64    64  by_value",
    ] {
        assert!(listing.lines().any(|found| found == line), "no `{line}` in\n{listing}");
    }
}

#[test]
fn a_file_can_come_through_a_pipe() {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"cat "$1" | "$0" inspect /dev/stdin"#, env!("CARGO_BIN_EXE_hsa-dispatch")]);
    assert!(run(shell.arg(corpus("ccob19.hsaco"))).expect_code(0).stdout.contains("gfx1100"));
}

#[test]
fn what_precedes_damage_is_listed_and_the_status_is_a_failure() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let whole = fs::read(corpus("ccob19.hsaco")).unwrap();
    fs::write(&file, [&whole, &whole[..100]].concat()).unwrap();
    let listed = inspect("--json", file.path()).expect_code(1);
    let report: Value = serde_json::from_str(&listed.stdout).unwrap();
    assert_eq!((items(&report["objects"]).len(), items(&report["problems"]).len()), (2, 1));
    assert!(listed.stderr.contains("object 2: the file is truncated"), "{}", listed.stderr);
}

#[test]
fn a_path_that_is_no_code_object_gets_its_cause() {
    for (path, cause) in [
        ("/no/such.hsaco", "No such file"),
        ("/", "Is a directory"),
        ("/dev/null", "empty"),
        ("/bin/sh", "no GPU code"),
    ] {
        let message = inspect("", Path::new(path)).expect_code(1).stderr;
        assert!(message.contains(path) && message.contains(cause), "{message}");
    }
}

#[test]
fn a_small_file_that_claims_a_huge_size_is_refused_under_a_memory_cap() {
    let huge = (1_u64 << 40).to_le_bytes();
    let kernels_at = |file: &[u8]| file.windows(8).position(|key| key == b".kernels").unwrap() + 8;
    let cases: [(&str, usize, &[u8]); 8] = [
        ("ccob22.hsaco", 16, &huge),            // the expanded size
        ("ccob22.hsaco", 16, &[0, 0, 0, 0x0f]), // the same, within the limit
        ("ccob-zlib-v1.hsaco", 8, &[0xff; 4]),
        ("bundle19.hsaco", 24, &huge), // the number of entries
        ("bundle19.hsaco", 48, &huge), // the length of a label
        ("offload19.bin", 8, &huge),
        ("asm.co", 64 + 56 + 40, &[0xff; 8]), // a segment's size in memory
        (
            "asm.co",
            kernels_at(&fs::read(corpus("asm.co")).unwrap()),
            &[0xdd, 0xff, 0xff, 0xff, 0xff],
        ),
    ];
    for (name, offset, claim) in cases {
        let mut bytes = fs::read(corpus(name)).unwrap();
        bytes[offset..][..claim.len()].copy_from_slice(claim);
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        // 1 GiB of address space, and one second of CPU time.
        let script = r#"ulimit -v 1048576 && ulimit -t 1 && exec "$0" inspect "$1""#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_hsa-dispatch")]).arg(file.path());
        let message = run(&mut shell).expect_code(1).stderr;
        assert!(message.contains("corrupt") || message.contains("invalid"), "{name}: {message}");
    }
}
