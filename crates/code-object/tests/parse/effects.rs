//! What the scan of machine code says of compiled kernels. A unit test checks each opcode.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use code_object::{CodeObject, Container, Scan};
use test_support::{Compile, corpus, run};

const KERNELS: &str = r#"
    #define KERNEL extern "C" __attribute__((global)) void
    #define FUNCTION __attribute__((device, noinline))
    KERNEL plain(float *o, const float *x) { o[__builtin_amdgcn_workitem_id_x()] = x[3] * x[9]; }
    KERNEL adds(int *o) { __atomic_fetch_add(o, 1, __ATOMIC_RELAXED); }
    KERNEL adds_in_lds(int *o) {
      static __attribute__((shared)) int sum;
      *o = __atomic_fetch_add(&sum, 1, __ATOMIC_RELAXED);
    }
    KERNEL looks_up(int *o, int n) { static const int table[] = {3, 1, 4, 1, 5, 9, 2, 6, 5}; *o = table[n]; }
    #ifdef SHARES
    static __attribute__((device)) int total;
    FUNCTION void swap(long *o) { __atomic_exchange_n(o, 7, __ATOMIC_RELAXED); }
    KERNEL counts(int *o) { *o = ++total; }
    #else
    FUNCTION void swap(long *o) { *o = 7; }
    #endif
    KERNEL calls(long *o) { swap(o); }"#;

/// The names of the kernels that may use atomics, and of those that may use variables.
fn flagged(path: &Path) -> [String; 2] {
    let file = fs::read(path).unwrap();
    let (scan, mut kernels) =
        (Scan::new(&file).unwrap(), CodeObject::parse(&file).unwrap().kernels);
    kernels.sort_by_key(|kernel| kernel.name.clone());
    [0, 1].map(|which| {
        let chosen = kernels.iter().filter(|kernel| {
            [scan.of(kernel).may_use_atomics, scan.of(kernel).may_use_variables][which]
        });
        chosen.map(|kernel| &*kernel.name).collect::<Vec<_>>().join(" ")
    })
}

#[test]
fn atomics_and_variables_are_found_in_kernels_and_through_their_calls() {
    for target in ["gfx803", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
        assert_eq!(flagged(&Compile::bare_hip(KERNELS, target).build()), ["adds", ""], "{target}");
        let whole = Compile::bare_hip(KERNELS, target).flags("-DSHARES").build();
        let stripped = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut objcopy = Command::new("llvm-objcopy-19");
        run(objcopy.arg("--strip-sections").arg(&whole).arg(&stripped)).expect_code(0);
        for file in [&*whole, &*stripped] {
            // The address of a constant table cannot be told from that of a variable.
            assert_eq!(flagged(file), ["adds calls", "calls counts looks_up"], "{target}");
        }
    }
}

#[test]
fn a_v2_kernel_is_read_from_its_entry_to_its_end() {
    let flags = "--cuda-device-only -nogpulib -nogpuinc -O2 --offload-arch=gfx803 \
        --no-gpu-bundle-output -mcode-object-version=2";
    assert_eq!(flagged(&Compile::new("clang-15", "hip", KERNELS).flags(flags).build())[0], "adds");
}

#[test]
fn a_kernel_for_an_unknown_processor_may_use_atomics() {
    assert_eq!(flagged(&corpus("cl22-gfx1201.co"))[0], "");
    assert_eq!(flagged(&corpus("cl22-gfx1250.co"))[0], "local_arg noargs vadd");
}

#[test]
fn a_kernel_whose_symbol_has_no_size_may_run_any_of_the_code() {
    let source = |size: &str| {
        format!(
            ".text\n.p2align 8\n.globl k\n.protected k\n.type k,@function\nk: s_endpgm\n{size}
            global_atomic_add v[0:1], v2, off
            .rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 4
            .amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel"
        )
    };
    for (size, expected) in [("", "k"), (".size k, 4", "")] {
        let file = Compile::new("clang-19", "s", &source(size));
        assert_eq!(
            flagged(&file.flags("--target=amdgcn-amd-amdhsa -mcpu=gfx906").build())[0],
            expected
        );
    }
}

#[test]
fn the_kernels_of_a_real_library_agree_with_llvms_disassembly() {
    let library =
        fs::read(format!("/usr/lib/{}-linux-gnu/librocrand.so.1", env::consts::ARCH)).unwrap();
    let container = Container::parse(&library).unwrap();
    let rocrand = container.select(&crate::ids("gfx90a:sramecc+:xnack-")).next().unwrap().unwrap();
    for file in [rocrand.bytes(), &crate::read("typical22-O2.co")] {
        let copy = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        fs::write(&copy, file).unwrap();
        let listing = run(Command::new("llvm-objdump-22").arg("-d").arg(&copy)).stdout;
        let scan = Scan::new(file).unwrap();
        for kernel in CodeObject::parse(file).unwrap().kernels {
            let code = listing.split_once(&format!(" <{}>:\n", kernel.name)).unwrap().1;
            let code = code.split(">:\n").next().unwrap();
            assert_eq!(
                scan.of(&kernel).may_use_atomics,
                code.contains("_atomic_"),
                "{}",
                kernel.name
            );
        }
    }
}
