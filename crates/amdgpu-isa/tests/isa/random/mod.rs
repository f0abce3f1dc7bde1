//! Seeded random programs give the same bits on the host and on every target.
//!
//! `AMDGPU_ISA_SEEDS=FIRST..END` runs those seeds on every target at every level of optimisation.

mod generator;
mod templates;

use std::fs::File;
use std::process::Command;

use amdgpu_isa::{Executor, Target};
use generator::Program;
use test_support::Compile;

use crate::gpu::Gpu;

/// As in `kernels/random.hpp`. It leaves the last wave partly empty.
const ITEMS: usize = 100;
const SLOT: usize = 64;
const STATEMENTS: usize = 100;
const BARE: &str = "--cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc";
const EXACT: &str = "-std=c++17 -w -fwrapv -fno-strict-aliasing -fno-math-errno -ffp-contract=off";

const WAVE64: &str = "-mwavefrontsize64";
const TRUE16: &str = "-Xclang -target-feature -Xclang +real-true16";

/// Each target and wave size, with a version of clang and its flags.
const BUILDS: [(Target, u32, &str); 14] = [
    // At -O0, clang 19 reads gfx803's apertures from v5's hidden arguments without asking for them.
    (Target::Gfx803, 19, "-mcode-object-version=4"),
    (Target::Gfx906, 19, ""),
    (Target::Gfx90a, 19, ""),
    (Target::Gfx942, 19, ""),
    (Target::Gfx1030, 19, ""),
    (Target::Gfx1030, 19, WAVE64),
    (Target::Gfx950, 22, ""),
    (Target::Gfx1100, 19, ""),
    (Target::Gfx1100, 22, WAVE64),
    (Target::Gfx1151, 22, ""),
    (Target::Gfx1151, 19, WAVE64),
    (Target::Gfx1201, 19, ""),
    (Target::Gfx1201, 22, TRUE16),
    (Target::Gfx1201, 22, WAVE64),
];

fn on_host(program: &Program) -> Vec<u64> {
    let compile = Compile::new("clang-19", "cpp", &program.source).flags(EXACT);
    let executable = compile.flags("-O0 -Xclang -ffloat16-excess-precision=none -lm").build();
    let table = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&table, bytemuck::cast_slice(&program.table)).unwrap();
    let output = Command::new(executable).stdin(File::open(&table).unwrap()).output().unwrap();
    assert!(output.status.success(), "the host's program failed: {}", output.status);
    bytemuck::pod_collect_to_vec(&output.stdout)
}

/// The first difference from `expected`, in either executor.
fn difference(
    program: &Program,
    expected: &[u64],
    target: Target,
    clang: u32,
    flags: &str,
) -> Option<String> {
    let compile = Compile::new(&format!("clang-{clang}"), "hip", &program.source).flags(BARE);
    let compile = compile.flags(&format!("--offload-arch={target} {EXACT} {flags}"));
    let code_object = compile.flags("-fno-gpu-flush-denormals-to-zero").build();
    let mut gpu = Gpu::new(target, &code_object);
    let (table, memory) = (gpu.upload(&program.table), gpu.upload(&[0u8; ITEMS * SLOT]));
    let place = format!("{target}, clang {clang} {flags} ({})", code_object.display());
    for mut executor in [Executor::new(&gpu.code), Executor::portable(&gpu.code)] {
        let out = gpu.upload(&vec![0u64; expected.len()]);
        let dispatch = gpu.linear("run", ITEMS as u32, ITEMS as u16, &[table, out, memory]);
        if let Err(fault) = gpu.run_on(&mut executor, &dispatch) {
            return Some(format!("{place}: {fault}"));
        }
        let found = gpu.read::<u64>(out, expected.len());
        if let Some(at) = (0..expected.len()).find(|&at| found[at] != expected[at]) {
            let (found, expected, statement) =
                (found[at], expected[at], &program.statements[at / ITEMS]);
            return Some(format!(
                "{place}: lane {} has {found:#x}, not {expected:#x}, in\n{statement}",
                at % ITEMS
            ));
        }
    }
    None
}

#[test]
fn random_programs_give_the_hosts_results() {
    let chosen = std::env::var("AMDGPU_ISA_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("AMDGPU_ISA_SEEDS=FIRST..END");
        first.parse::<usize>().unwrap()..end.parse().unwrap()
    });
    let mut failures = Vec::new();
    for seed in chosen.clone().unwrap_or(0..4) {
        let program = generator::program(seed as u64, STATEMENTS);
        let expected = on_host(&program);
        assert_eq!(expected.len(), STATEMENTS * ITEMS);
        for (index, (target, clang, flags)) in BUILDS.into_iter().enumerate() {
            // The short form still meets each level on each target, but with a different program.
            for level in (0..4).filter(|&level| chosen.is_some() || level == (seed + index) % 4) {
                if let Some(difference) =
                    difference(&program, &expected, target, clang, &format!("-O{level} {flags}"))
                {
                    let source = format!("{}/seed-{seed}.hip", env!("CARGO_TARGET_TMPDIR"));
                    std::fs::write(&source, &program.source).unwrap();
                    println!("seed {seed} ({source}): {difference}");
                    failures.push(seed);
                }
            }
        }
    }
    assert!(failures.is_empty(), "seeds {failures:?} differ");
}
