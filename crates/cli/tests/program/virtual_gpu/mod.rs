//! `virtual`: unmodified ROCm programs on the virtual GPU.

mod generators;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use test_support::{Compile, Finished, hip_library, run, runtime_library};

use crate::program;

/// `virtual` with `options`, up to the program's name, on the runtime that the program links.
fn virtual_gpu(options: &str) -> Command {
    let mut command = program(&format!("virtual {options} --"));
    command.env_remove("HSA_DISPATCH_RUNTIME").env_remove("HSA_DISPATCH_DEVICE");
    // Cargo puts the preload library, a dev-dependency, beside this test.
    command.env("HSA_DISPATCH_LIB_DIR", std::env::current_exe().unwrap().parent().unwrap());
    command.env_remove("HSA_DISPATCH_VIRTUAL");
    command
}

fn hipcc_program() -> PathBuf {
    Compile::hipcc(include_str!("streams.hip"), "gfx90a").flags("-O2").build()
}

#[test]
fn rocminfo_lists_the_gpus() {
    let mut command = virtual_gpu("--target gfx906+gfx1030");
    command.env("HSA_DISPATCH_RUNTIME", runtime_library());
    let listing = run(command.arg("rocminfo")).expect_code(0).stdout;
    for expected in ["amdgcn-amd-amdhsa--gfx906", "amdgcn-amd-amdhsa--gfx1030", "Virtual GPU"] {
        assert!(listing.contains(expected), "no {expected} in\n{listing}");
    }
}

#[test]
fn a_hipcc_program_gives_right_results_and_no_finding() {
    for options in ["--check", "--check --harsh 1", "--check --harsh 2 --options large-bar,no-sdma"]
    {
        let finished = run(virtual_gpu(options).arg(hipcc_program())).expect_code(0);
        assert_eq!(finished.stdout, "hello from item 3\nall results are right\n");
    }
}

#[test]
fn no_mixture_of_memory_copies_and_waits_in_hip_gives_a_finding() {
    let mixed = Compile::hipcc(include_str!("mixed.hip"), "gfx803");
    let mixed = mixed.flags("--offload-arch=gfx90a --offload-arch=gfx1030 -O2 -lpthread").build();
    for options in ["--target gfx803+gfx1030", "--harsh 1 --options gpus=2,large-bar"] {
        let finished = run(virtual_gpu(&format!("--check {options}")).arg(&mixed)).expect_code(0);
        assert_eq!(finished.stdout, "all results are right\n");
    }
}

#[test]
fn a_hipcc_program_with_a_mistake_fails_only_under_the_checker() {
    let cases = [
        ("overrun", "access outside a buffer: it reads at offset 400 of the 400-byte buffer"),
        ("race", "with no barrier or signal between them"),
    ];
    for (mistake, expected) in cases {
        run(virtual_gpu("").arg(hipcc_program()).arg(mistake)).expect_code(0);
        let finished = run(virtual_gpu("--check").arg(hipcc_program()).arg(mistake)).expect_code(1);
        assert!(finished.stderr.contains(expected), "{}", finished.stderr);
        assert!(finished.stderr.contains("`saxpy(int, float, "), "{}", finished.stderr);
        assert_eq!(finished.stdout, "done\n");
    }
}

/// Launches a kernel with this `body` through the HIP that goes with the runtime.
fn launch_module(options: &str, body: &str) -> Finished {
    let host = Compile::new("cc", "c", include_str!("module.c")).flags("-O1 -ldl").build();
    let kernel = format!(
        "extern \"C\" __attribute__((global)) void add(int *to, const int *from, int n) {{ {body} }}"
    );
    let module = Compile::bare_hip(&kernel, "gfx90a").flags("-mcode-object-version=4").build();
    run(virtual_gpu(options).args([&host, &hip_library(), &module]))
}

#[test]
fn a_module_launch_runs_on_the_hip_that_goes_with_the_runtime() {
    let body =
        "int item = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
        to[item] = from[item] + n;";
    for options in ["--check", "--check --harsh 1 --options large-bar"] {
        assert_eq!(launch_module(options, body).expect_code(0).stdout, "all results are right\n");
    }
}

#[test]
fn an_instruction_that_the_interpreter_lacks_is_named_under_hip() {
    let Finished { status, stderr, .. } =
        launch_module("", "asm volatile(\"ds_gws_barrier v0 gds\");");
    let names_both = |line: &str| line.contains("ds_gws_barrier") && line.contains("`add`");
    assert!(!status.success() && stderr.lines().any(names_both), "{status}\n{stderr}");
}

#[test]
fn the_named_runtime_answers_to_every_name() {
    let folder = tempfile::tempdir().unwrap();
    let runtime = hsa_sys::Library::open(Some(&runtime_library())).unwrap().path().to_owned();
    let empty = Compile::new("cc", "c", "").flags("-shared").build();
    let decoys = ["libhsa-runtime64.so", "libhsa-runtime64-1a2b3c4d.so.1"].map(|name| {
        fs::copy(&empty, folder.path().join(name)).unwrap();
        folder.path().join(name)
    });
    let host = Compile::new("cc", "c", include_str!("open.c")).flags("-ldl").build();
    let mut command = virtual_gpu(&format!("--runtime {}", runtime.display()));
    command.arg(host).args(["libhsa-runtime64.so", "libhsa-runtime64.so.1"]).args(decoys);
    assert_eq!(
        run(&mut command).expect_code(0).stdout,
        format!("{}\n", runtime.display()).repeat(4)
    );
}

/// rocminfo 7 gives up unless it can open both.
#[test]
fn the_kernel_module_and_its_node_seem_to_exist() {
    let source = "#include <fcntl.h>
        int main(void) {
            return open(\"/sys/module/amdgpu\", O_DIRECTORY) < 0 || open(\"/dev/kfd\", O_RDWR) < 0;
        }";
    run(virtual_gpu("").arg(Compile::new("cc", "c", source).build())).expect_code(0);
}

#[test]
fn rocrand_agrees_with_the_published_generators() {
    const SEED: u64 = 0x1234_5678_9abc;
    const COUNT: usize = 512;
    let host = Compile::new("g++", "cpp", include_str!("rocrand.cpp"));
    let host = host.flags("-O1 -D__HIP_PLATFORM_AMD__ -lrocrand -lamdhip64").build();
    let mut command = virtual_gpu("--check");
    command.arg(host).args([SEED.to_string(), COUNT.to_string()]);
    let printed = run(&mut command).expect_code(0).stdout;
    let printed: Vec<Vec<u32>> = printed
        .lines()
        .map(|line| line.split_whitespace().map(|value| value.parse().unwrap()).collect())
        .collect();
    assert_eq!(printed[0], generators::philox(SEED, COUNT), "Philox4x32-10");
    assert_eq!(printed[1], generators::sobol(COUNT / 4), "Sobol32");
    assert_eq!(printed[2], generators::mrg32k3a(SEED, COUNT), "MRG32k3a");
}

#[test]
fn the_programs_status_and_arguments_are_its_own() {
    let finished = run(virtual_gpu("--check").args(["sh", "-c", "echo $0; exit 7", "--target"]));
    assert_eq!(finished.expect_code(7).stdout, "--target\n");
}

#[test]
fn mistakes_on_the_command_line_say_what_is_wrong() {
    let error = |options, code, name| run(virtual_gpu(options).arg(name)).expect_code(code).stderr;
    assert!(error("--target gfx1", 2, "true").contains("gfx90a, gfx942"));
    assert!(error("--options fast", 2, "true").contains("large-bar"));
    assert!(error("--gpu 1", 2, "true").contains("ROCR_VISIBLE_DEVICES"));
    assert!(error("", 1, "no-such-program").contains("cannot start no-such-program"));
    assert!(error("--runtime /no/such/runtime.so", 1, "true").contains("/no/such/runtime.so"));
}
