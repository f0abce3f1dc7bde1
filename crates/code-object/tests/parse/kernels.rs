//! What is read of kernels. The program's tests compare every field with llvm-readelf.

use std::fs;
use std::process::Command;

use code_object::{ArgKind, Hidden, KernelKind};
use test_support::{Compile, run};

use crate::build::Patch;
use crate::{kernel, parse_all, read};

fn layout(file: &str, name: &str) -> Vec<(u32, u32)> {
    kernel(file, name).explicit_args().map(|arg| (arg.offset, arg.size)).collect()
}

#[test]
fn offsets_are_read_and_not_guessed() {
    let mixed = [(0, 1), (8, 8), (16, 2), (18, 1), (64, 64), (128, 8)];
    assert_eq!(layout("hip19-v5-gfx90a.co", "mixed"), mixed);
    assert_eq!(kernel("hip19-v5-gfx90a.co", "mixed").kernarg_align, 64);
}

#[test]
fn v2_alignments_give_the_offsets_that_v3_states() {
    let [v2, v3] = ["hip15-v2-gfx906.co", "hip15-v3-gfx906.co"].map(|file| layout(file, "mixed"));
    assert_eq!(v2, v3);
    let [v2, v3] = ["cl15-v2-gfx906.co", "cl15-v3-gfx906.co"].map(|file| kernel(file, "local_arg"));
    assert_eq!(v2.args, v3.args);
}

#[test]
fn the_symbol_is_the_bare_name_only_in_v2() {
    assert_eq!(kernel("cl15-v2-gfx906.co", "vadd").symbol, "vadd");
    assert_eq!(kernel("cl15-v3-gfx906.co", "vadd").symbol, "vadd.kd");
}

#[test]
fn the_kernarg_size_comes_from_metadata_when_the_descriptor_has_none() {
    assert_eq!(kernel("asm.co", "store42").kernarg_size, 8);
    let bare = kernel("nometa.co", "store42");
    assert_eq!((bare.kernarg_size, bare.kernarg_align, bare.wavefront_size), (0, 16, 64));
    assert_eq!(bare.args, None);
}

#[test]
fn recursion_shows_as_a_dynamic_stack_in_every_version() {
    for file in ["15-v2-gfx906", "15-v3-gfx906", "19-v4-gfx90a", "19-v5-gfx90a", "22-gfx90a"] {
        let file = format!("hip{file}.co");
        assert!(kernel(&file, "recurse").uses_dynamic_stack, "{file}");
        assert!(!kernel(&file, "saxpy").uses_dynamic_stack, "{file}");
    }
}

#[test]
fn constructors_destructors_and_variables_are_listed() {
    let code = parse_all(&read("hip19-ctor-gfx90a.co")).unwrap().remove(0);
    let kinds: Vec<_> = code.kernels.iter().map(|kernel| kernel.kind).collect();
    assert_eq!(kinds, [KernelKind::Normal, KernelKind::Init, KernelKind::Fini]);
    let variables: Vec<_> = code.variables.iter().map(|v| (v.name.as_str(), v.size)).collect();
    assert_eq!(variables, [("g", 4)]);
}

#[test]
fn stripping_loses_nothing_whichever_hash_table_the_linker_wrote() {
    let source = fs::read_to_string(test_support::corpus("../src/ctor.hip")).unwrap();
    for style in ["gnu", "sysv"] {
        let flags = format!("-Xoffload-linker --hash-style={style}");
        let whole = Compile::bare_hip(&source, "gfx90a").flags(&flags).build();
        let stripped = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut objcopy = Command::new("llvm-objcopy-19");
        run(objcopy.arg("--strip-sections").arg(&whole).arg(&stripped)).expect_code(0);
        let [whole, stripped] =
            [&*whole, &*stripped].map(|path| parse_all(&fs::read(path).unwrap()));
        assert_eq!(stripped.unwrap(), whole.unwrap(), "{style}");
    }
}

#[test]
fn undefined_symbols_and_printf_formats_are_listed() {
    let source = "extern global int outside; kernel void k(void) { printf(\"%d\\n\", outside); }";
    let file = Compile::opencl(source, "gfx90a")
        .flags("-fvisibility=default -Wl,--undefined-version,-z,undefs");
    let code = parse_all(&fs::read(file.build()).unwrap()).unwrap().remove(0);
    assert_eq!(code.undefined_symbols, ["__printf_alloc", "outside"]);
    assert_eq!(code.printf_formats, [r"1:1:4:%d\n"]);
}

#[test]
fn kinds_newer_than_the_parser_keep_their_names() {
    let file = Patch::of("cl19-v5-gfx90a.co");
    let (hidden, explicit) = (file.after(b"hidden_grid_"), file.after(b"by_"));
    let file = file.set(hidden, b"news").set(explicit, b"magic");
    let vadd = parse_all(&file.0).unwrap().remove(0).kernels.remove(0);
    assert!(vadd.declares(&Hidden::Unknown("hidden_grid_news".into())));
    assert_eq!(vadd.explicit_args().last().unwrap().kind, ArgKind::Unknown("by_magic".into()));
}

#[test]
fn a_signature_shows_what_is_known_of_the_parameters() {
    let signature = |file, name| kernel(file, name).signature();
    assert_eq!(
        signature("cl19-v5-gfx90a.co", "local_arg"),
        "local_arg(int*, local int*, char, int3)"
    );
    assert_eq!(signature("hip19-v5-gfx90a.co", "recurse"), "recurse(pointer, 4 bytes)");
    assert_eq!(
        signature("hip19-v5-gfx90a.co", "_Z4fillIfEvPT_S0_"),
        "void fill<float>(float*, float)"
    );
    assert_eq!(signature("nometa.co", "store42"), "store42(?)");
}

#[test]
fn a_grid_wide_barrier_is_found_in_the_function_that_holds_it() {
    let source = "
        __attribute__((noinline)) void helper(void) { __builtin_amdgcn_ds_gws_barrier(3, 0); }
        kernel void direct(uint n) { __builtin_amdgcn_ds_gws_barrier(n, 0); }
        kernel void indirect(void) { helper(); }
        kernel void lookalike(global uint *o) { o[0] = 0xd93b0000; o[9] = 0xd8760000; }";
    for target in ["gfx803", "gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100"] {
        let file = fs::read(Compile::opencl(source, target).build()).unwrap();
        let mut found = code_object::functions_with_grid_sync(&file).unwrap();
        found.sort();
        assert_eq!(found, ["direct", "helper"], "{target}");
        let scan = code_object::Scan::new(&file).unwrap();
        let effects =
            parse_all(&file).unwrap().remove(0).kernels.into_iter().map(|it| scan.of(&it));
        let syncs: Vec<_> = effects.map(|it| (it.has_grid_sync, it.may_use_grid_sync)).collect();
        assert_eq!(syncs, [(true, true), (false, true), (false, false)], "{target}");
    }
}

#[test]
fn parameter_types_come_from_the_metadata_or_the_mangled_name() {
    let described = |compile: Compile| {
        let object = parse_all(&fs::read(compile.build()).unwrap()).unwrap().remove(0);
        let types = object.kernels[0].parameter_types().into_iter().map(|it| {
            let number = it.number.map_or("?".into(), |number| number.to_string());
            format!("{}{number}", if it.is_read_only { "const " } else { "" })
        });
        types.collect::<Vec<_>>().join(", ")
    };
    let opencl = "typedef struct { int a; } int64;
        kernel void k(global const float *a, constant uint *b, global short4 *c, ulong d, int64 e) {}";
    let expected = "const float32, const uint32, int16, uint64, ?";
    assert_eq!(described(Compile::opencl(opencl, "gfx90a")), expected);
    let hip = "template <class A, class B> struct Pair { A a; B b; };
        __attribute__((global)) void k(const double *a, const int **b, Pair<int, int> c, bool d) {}";
    assert_eq!(described(Compile::bare_hip(hip, "gfx90a")), "const float64, ?, ?, bool");
}
