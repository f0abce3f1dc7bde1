//! The built-in kernels, on GPUs that are newer than their list of targets.

use std::fs;

use hsa_dispatch::code_object::{Container, TargetId};
use test_support::{run, runtime_knows, runtime_library};

use crate::folder::Folder;
use crate::program;

const OF_THE_PROGRAM: &[u8] = include_bytes!("../../kernels/built_in.hsaco");
const BUNDLES: [&[u8]; 4] = [
    OF_THE_PROGRAM,
    include_bytes!("../../../lab/kernels/bench.hsaco"),
    include_bytes!("../../../lab/kernels/v5.hsaco"),
    include_bytes!("../../../ops/kernels/operators.hsaco"),
];

/// The target and bytes of the object for a GPU that lists these targets, as an agent does.
fn chosen(bundle: &[u8], targets: &[&str]) -> (String, Vec<u8>) {
    let parse = |name: &&str| format!("amdgcn-amd-amdhsa--{name}").parse::<TargetId>().unwrap();
    let targets: Vec<_> = targets.iter().map(parse).collect();
    let container = Container::parse(bundle).unwrap();
    let object = container.select(&targets).next().expect("an object").unwrap();
    (object.target().to_string(), object.bytes().into())
}

#[test]
fn a_gpu_gets_its_own_code_or_else_its_familys() {
    for bundle in BUNDLES {
        for (own, generic) in [("gfx950", "gfx9-4-generic"), ("gfx1153", "gfx11-generic")] {
            assert_eq!(chosen(bundle, &[own, generic]).0, own);
        }
        for (own, generic) in [
            ("gfx951", "gfx9-4-generic"),
            ("gfx1154", "gfx11-generic"),
            ("gfx1202", "gfx12-generic"),
        ] {
            assert_eq!(chosen(bundle, &[own, generic]).0, generic);
        }
    }
}

#[test]
fn generic_code_runs_exactly_where_the_runtime_knows_its_target() {
    let runtime = hsa_sys::Library::open(Some(&runtime_library())).unwrap();
    // ROCr 6.3 has the generic targets' names but gives them to no GPU. gfx950 came later, as that did.
    let is_known = runtime_knows(runtime.path(), "gfx950");
    for (gpu, generic) in [
        ("gfx906", "gfx9-generic"),
        ("gfx950", "gfx9-4-generic"),
        ("gfx1030", "gfx10-3-generic"),
        ("gfx1151", "gfx11-generic"),
        ("gfx1201", "gfx12-generic"),
    ] {
        let folder = Folder::new();
        fs::write(folder.path("generic.co"), chosen(OF_THE_PROGRAM, &[generic]).1).unwrap();
        folder.save("a.npy", "<f4", &[1.5f32; 100]);
        let mut command = program(&format!(
            "--device virtual:{gpu} run generic.co vadd --items 100 --group-size 64 \
             in:a.npy in:a.npy out:c.npy:f32:100 u32:100"
        ));
        run(command.current_dir(folder.path(""))).expect_code(if is_known { 0 } else { 1 });
        if is_known {
            let sums = fs::read(folder.path("c.npy")).unwrap();
            assert!(sums.ends_with(&3f32.to_le_bytes().repeat(100)), "{generic}");
        }
    }
}
