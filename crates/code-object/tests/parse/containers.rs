//! Every wrapping gives up the same bytes as LLVM's tools put in.

use code_object::{CodeObject, Container, Content, Error};
use object::{Object, ObjectSymbol};

use crate::build::bundle;
use crate::{ids, parse_all, read};

const GFX90A: &str = "gfx90a:sramecc+:xnack-";

fn stored(file: &[u8]) -> Vec<Vec<u8>> {
    let container = Container::parse(file).unwrap();
    container.objects().map(|object| object.unwrap().bytes().to_vec()).collect()
}

/// For each selected object, its target and its first kernel.
fn selected(file: &[u8], isas: &str) -> Result<Vec<String>, Error> {
    let objects = Container::parse(file)?.select(&ids(isas));
    let codes = objects.map(|object| CodeObject::parse(object?.bytes()));
    codes.map(|code| code.map(|code| format!("{} {}", code.target, code.kernels[0].name))).collect()
}

#[test]
fn wrapped_objects_come_out_byte_for_byte() {
    for name in ["bundle-unaligned.hsaco", "ccob18-v1.hsaco", "hip19-v5-gfx90a.co"] {
        assert!(stored(&read(name)) == [read("hip19-v5-gfx90a.co")], "{name}");
    }
    for name in ["ccob-zlib-v1.hsaco", "ccob-zlib-v2.hsaco", "ccob-zlib-v3.hsaco"] {
        assert!(stored(&read(name)) == stored(&read("bundle22.hsaco")), "{name}");
    }
    for name in ["offload19.bin", "offload22.bin"] {
        assert!(
            stored(&read(name)) == ["cl19-v5-gfx90a.co", "cl22-gfx1100.co"].map(read),
            "{name}"
        );
    }
}

#[test]
fn bundles_of_every_kind_follow_one_another_with_any_padding() {
    let names = "ccob18-v1.hsaco bundle19.hsaco ccob-zlib-v1.hsaco offload19.bin offload22.bin \
                 ccob19.hsaco bundle-unaligned.hsaco ccob22.hsaco";
    let parts: Vec<_> = names.split_whitespace().map(read).collect();
    let expected: Vec<_> = parts.iter().flat_map(|part| stored(part)).collect();
    for padding in [0, 1, 4095] {
        let file = parts.join(&vec![0; padding][..]);
        assert!(stored(&file) == expected, "padding of {padding}");
        assert_eq!(selected(&file, GFX90A).unwrap().len(), parts.len());
    }
}

#[test]
fn several_compressed_bundles_in_one_section_are_all_found() {
    let found = selected(&read("host-ccob-mixed.so"), GFX90A).unwrap();
    assert_eq!(found, ["gfx90a saxpy", "gfx90a vadd", "gfx90a hello"]);
}

#[test]
fn a_host_file_has_one_bundle_for_each_source_file() {
    for name in ["host.exe", "host.so", "host.a"] {
        assert_eq!(selected(&read(name), "gfx1030").unwrap(), ["gfx1030 saxpy", "gfx1030 hello"]);
    }
}

#[test]
fn bundles_with_nothing_for_the_gpu_are_passed_over() {
    assert_eq!(selected(&read("host-ccob-mixed.so"), "gfx1030").unwrap(), ["gfx1030 hello"]);
    let Err(Error::Mismatch(mismatch)) = selected(&read("host-ccob-mixed.so"), "gfx942") else {
        panic!("gfx942 has no code");
    };
    assert_eq!(mismatch.offered, ids("gfx1030 gfx90a"));
}

#[test]
fn the_elf_header_outranks_the_label() {
    let file = bundle(&[("hipv4-amdgcn-amd-amdhsa--gfx1100", &read("asm.co"))]);
    assert_eq!(selected(&file, GFX90A).unwrap(), ["gfx90a store42"]);
}

#[test]
fn bitcode_beside_machine_code_is_reported_but_does_not_stop_loading() {
    let file = bundle(&[("hip-a", &read("cl19-bitcode.bc")), ("hip-b", &read("asm.co"))]);
    let objects: Vec<_> = Container::parse(&file).unwrap().objects().collect();
    assert!(matches!(objects[..], [Err(Error::NotLoadable(Content::Bitcode)), Ok(_)]));
    assert_eq!(selected(&file, GFX90A).unwrap(), ["gfx90a store42"]);
}

#[test]
fn bundles_before_the_damage_are_still_read() {
    let file = [read("ccob19.hsaco"), read("bundle19.hsaco")[..9000].to_vec()].concat();
    let found: Vec<_> = Container::parse(&file).unwrap().select(&ids(GFX90A)).collect();
    assert!(matches!(found[..], [Ok(_), Err(Error::Truncated { .. })]), "{found:?}");
}

#[test]
fn a_stripped_object_is_selected_with_its_symbol_table_back() {
    let whole = parse_all(&read("cl19-v5-gfx90a.co")).unwrap();
    for name in ["cl19-stripped.co", "cl19-nosections.co"] {
        let file = read(name);
        assert_eq!(parse_all(&file).unwrap(), whole);
        let object = Container::parse(&file).unwrap().select(&ids(GFX90A)).next().unwrap().unwrap();
        let restored = object::File::parse(object.bytes()).unwrap();
        assert_eq!(restored.symbol_by_name("vadd.kd").unwrap().size(), 64);
        assert!(object.bytes()[64..file.len()] == file[64..], "{name} is changed in place");
    }
}
