//! Files that are not what the user meant, or are damaged.

use std::fs;

use code_object::Error;
use test_support::Compile;

use crate::build::{Patch, bundle, compressed};
use crate::{assert_refused, parse_all, read};

/// A zstd frame with a window of 128 KiB, and `blocks` blocks of 128 KiB of zeros.
fn zeros(blocks: usize) -> Vec<u8> {
    let frame = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x38];
    [&frame[..], &[0x02, 0, 0x10, 0].repeat(blocks - 1), &[0x03, 0, 0x10, 0]].concat()
}

#[test]
fn the_wrong_kind_of_file_is_named_with_what_to_do() {
    assert_refused(b"", "empty");
    assert_refused(&read("../src/a.hip"), "source code or assembly; compile it first");
    assert_refused(&read("cl19-unlinked.o"), "link it with `ld.lld -shared");
    for name in ["cl19-bitcode.bc", "host-rdc.o", "host22-newdriver-rdc.o", "omp19.o"] {
        assert_refused(&read(name), "LLVM bitcode, not machine code; link it");
    }
    assert_refused(&fs::read("/bin/sh").unwrap(), "host program or library with no GPU code");
    assert_refused(&bundle(&[("host-x86_64-unknown-linux", b"x")]), "no code for an AMD GPU");
    assert_refused(&bundle(&[("hip-spirv64-amd-amdhsa", b"\x03\x02\x23\x07")]), "SPIR-V");
    assert_refused(b"!<arch>\n", "no code for an AMD GPU");
    assert_refused(b"HSA BRIG\x01\0", "HSAIL");
    assert_refused(b"!<thin>\n", "thin archive");
    assert_refused(&zeros(1), "unpack it first");
    assert_refused(b"\0\x01\x02", "not a code object");
}

#[test]
fn an_elf_file_for_something_else_is_named() {
    assert_refused(&Patch::of("asm.co").set(18, &[190, 0]).0, "NVIDIA");
    assert_refused(&Patch::of("asm.co").set(7, &[65]).0, "graphics driver");
    assert_refused(&Patch::of("asm.co").set(4, &[1]).0, "32-bit");
    assert_refused(&Patch::of("asm.co").set(18, &[0, 0]).0, "older than v2");
    assert_refused(&Patch::of("asm.co").set(7, &[0]).0, "not compiled for the HSA runtime");
    assert_refused(&Patch::of("asm.co").set(16, &[2]).0, "linked as a program");
    // Version 1 has the ELF type of an unlinked file.
    let old = Patch::of("cl15-v2-gfx906.co").set(16, &[1]);
    let version = old.after(b"\x01\0\0\0AMD\0");
    assert_refused(&old.set(version, &[1]).0, "older than v2");
    let host = Patch::of("host22-default.o");
    let (header, _) = host.section(".hip_fatbin");
    assert_refused(&host.set(header + 4, &[8]).0, "GPU code has been taken out");
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let names = "asm.co cl15-v2-gfx906.co cl19-nosections.co bundle-unaligned.hsaco ccob18-v1.hsaco \
                 ccob-zlib-v1.hsaco ccob22.hsaco host22-default.o";
    for name in names.split_whitespace() {
        let file = read(name);
        for length in (0..file.len()).rev().step_by(37) {
            let message = parse_all(&file[..length]).expect_err(name).to_string();
            let says_so = message.contains("truncated") || message.contains("corrupt");
            assert!(says_so || length < 24, "{name} at {length}: {message}");
        }
    }
}

#[test]
fn a_flipped_bit_in_a_compressed_bundle_never_changes_the_code() {
    for name in ["ccob22-v2.hsaco", "ccob-zlib-v2.hsaco"] {
        let whole = parse_all(&read(name));
        for offset in (4..read(name).len()).step_by(41) {
            let mut file = read(name);
            file[offset] ^= 1 << (offset % 8);
            let parsed = parse_all(&file);
            assert!(parsed.is_err() || parsed == whole, "{name} at {offset}");
        }
    }
    assert_refused(&Patch::of("ccob22.hsaco").set(24, &[0; 8]).0, "fails its hash");
}

#[test]
fn newer_container_versions_are_refused_by_number() {
    assert_refused(&Patch::of("ccob22.hsaco").set(4, &[4]).0, "unknown version 4");
    assert_refused(&Patch::of("ccob22.hsaco").set(6, &[2]).0, "unknown method 2");
    assert_refused(&Patch::of("offload19.bin").set(4, &[9]).0, "version 9");
}

#[test]
fn decompression_stops_at_the_limit_and_at_the_claim() {
    // 32 KiB that really do expand to 1 GiB.
    let bomb = zeros(8192);
    assert!(matches!(parse_all(&compressed(&bomb, 1 << 30)), Err(Error::Limit { .. })));
    assert_refused(&compressed(&bomb, 1000), "expands past its 1000 bytes");
    assert_refused(&compressed(&zeros(1), 1 << 27), "expands to 131072 bytes");
}

#[test]
fn one_object_cannot_be_listed_twice_by_overlapping_entries() {
    let object = read("asm.co");
    let file = Patch(bundle(&[("a", &object), ("b", &object)]));
    let first_offset = file.0[32..40].to_vec();
    assert_refused(&file.set(57, &first_offset).0, "entries overlap");
}

#[test]
fn metadata_may_nest_only_so_deep() {
    let nested = |depth| [&b"\x81\xa1k"[..], &vec![0x91; depth], &[0]].concat();
    let message_pack = |depth| Patch::of("asm.co").with_note("AMDGPU", 32, &nested(depth)).0;
    assert!(parse_all(&message_pack(31)).is_ok());
    assert_refused(&message_pack(1_000_000), "depth of nesting is 33, above the limit of 32");
    let yaml = format!("k:\n{}", "- ".repeat(100_000));
    assert_refused(
        &Patch::of("asm.co").with_note("AMD", 10, yaml.as_bytes()).0,
        "depth of nesting",
    );
}

/// `asm.co` with `value` just after the first `key`.
fn asm_with(key: &[u8], value: &[u8]) -> Vec<u8> {
    let file = Patch::of("asm.co");
    let offset = file.after(key);
    file.set(offset, value).0
}

#[test]
fn metadata_that_leaves_the_arguments_in_doubt_is_refused() {
    assert_refused(&asm_with(b".offset", &[0xff]), "expected a 32-bit number at `.offset`");
    assert_refused(&asm_with(b".value_kin", b"g"), "lacks its kind");
    assert_refused(&asm_with(b"amdhsa.kernels", &[0xc1]), "not MessagePack");
    let file = Patch::of("cl19-v5-gfx90a.co");
    let size = file.after(b"\xa5.size\x02") - 1;
    assert_refused(&file.set(size, &[1]).0, "hidden_group_size_x has 1 bytes, not 2");
}

#[test]
fn other_slips_in_the_metadata_are_put_right() {
    let first = |file: &[u8]| parse_all(file).unwrap().remove(0).kernels.remove(0);
    assert_eq!(first(&asm_with(b".offset", &[100])).kernarg_size, 108);
    assert_eq!(first(&asm_with(b".kernarg_segment_align", &[3])).kernarg_align, 16);
    assert_eq!(first(&asm_with(b".wavefront_size", &[5])).wavefront_size, 64);
    assert_eq!(first(&asm_with(b".sgpr_count", &[0xff])).sgpr_count, None);
    assert_eq!(first(&asm_with(b".symbol\xaa", b"x")), first(&read("asm.co")));
    let file = Patch::of("cl19-v5-gfx90a.co");
    let size = file.after(b"\xa5.size\x02") - 1;
    assert_eq!(first(&file.set(size, &[8]).0), first(&read("cl19-v5-gfx90a.co")));
}

#[test]
fn a_library_whose_code_has_moved_to_a_kpack_archive_names_it() {
    let source = r#"
        __attribute__((used, section(".hip_fatbin"))) static const char gone[4096] = {0};
        __attribute__((used, section(".rocm_kpack_ref"))) static const char reference[] =
            "\x82\xab" "kernel_name" "\xa1" "x" "\xb2" "kpack_search_paths" "\x91\xad" "../blas.kpack";"#;
    let library = Compile::new("cc", "c", source).flags("-shared").build();
    assert_refused(&fs::read(library).unwrap(), "moved to the .kpack archive ../blas.kpack");
    assert_refused(b"KPAK\x01\0\0\0", "this is a .kpack archive");
}

#[test]
fn restoring_a_stripped_object_cannot_change_its_target() {
    // Only the metadata names this processor, and only the note segment still reaches it.
    let file = Patch::of("cl19-stripped.co").set(48, &[0xee]);
    let (header, _) = file.section(".note");
    assert_refused(&file.set(header + 32, &[0; 8]).0, "name different targets");
}
