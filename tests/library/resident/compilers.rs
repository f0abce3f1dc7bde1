//! The header under other compilers and flags, and a table that is not this library's.

use hsa_dispatch::{Buffer, ErrorKind, Gpu, Module, Result};
use test_support::Compile;

use super::{call, with_header};
use crate::support::{gpu, on_virtual, refused};

fn load(gpu: Gpu, compile: Compile) -> Module {
    // SAFETY: the code has no constructors.
    unsafe { gpu.load(compile.build()) }.unwrap()
}

#[test]
fn hipcc_compiles_it_beside_hips_headers_and_a_function_can_print() {
    let source = with_header(
        r#"#include <hip/hip_runtime.h>
        #include <hsad_resident.h>
        namespace math {
        __device__ float across(float x) {
          if (threadIdx.x == 0 && blockIdx.x == 0) printf("%d groups of %d\n", int(gridDim.x), int(blockDim.x));
          return sqrtf(x) + __shfl(float(threadIdx.x), 5);
        }
        }
        HSAD_RESIDENT(worker, hsad::on_grid(math::across))"#,
    );
    let finished = crate::support::with_virtual_options("target=gfx90a", &[], || {
        let module = load(gpu(), Compile::hipcc(&source, "gfx90a").flags("--genco"));
        let mut worker = module.resident("worker").unwrap().groups(2).start().unwrap();
        assert_eq!(call::<f32>(&mut worker, "math::across", (16f32,)).unwrap(), 9.0);
    });
    finished.inspect(|it| assert!(it.stdout.contains("2 groups of 64\n"), "{}", it.stdout));
}

const SMALL: &str = "#include <hsad_resident.h>
    __device__ int twice(int x) { return 2 * x; }
    __device__ int last(int x) { hsad::sync_grid(); return x + hsad::groups(); }
    HSAD_RESIDENT(worker, hsad::on_wave(twice), hsad::on_grid(last))";

#[test]
fn it_works_without_optimisation_and_with_wide_waves() {
    on_virtual("target=gfx1030", |gpu, _| {
        for flags in ["-O0 -std=c++11 -Wall -Wextra -Werror", "-mwavefrontsize64 -mcumode"] {
            let module = load(gpu, Compile::bare_hip(&with_header(SMALL), "gfx1030").flags(flags));
            let mut worker =
                module.resident("worker").unwrap().groups(2).group_size(128).start().unwrap();
            assert_eq!(call::<i32>(&mut worker, "twice", (21,)).unwrap(), 42, "{flags}");
            assert_eq!(call::<i32>(&mut worker, "last", (40,)).unwrap(), 42, "{flags}");
        }
    });
}

/// The virtual GPU has no cache to write back, so only the machine code can show this.
#[test]
fn each_write_back_of_the_cache_is_waited_for() {
    for (target, write_backs, wait) in [
        ("gfx942", &["buffer_wbl2"][..], "vmcnt(0)"),
        ("gfx1201", &["global_wb scope:SCOPE_SYS", "global_wb scope:SCOPE_DEV"], "s_wait_storecnt"),
    ] {
        let assembly = Compile::bare_hip(&with_header(SMALL), target).flags("-S").build();
        let assembly = std::fs::read_to_string(assembly).unwrap();
        let after: Vec<_> = write_backs.iter().flat_map(|it| assembly.split(it).skip(1)).collect();
        assert!(after.len() >= 5, "{target}");
        for code in after {
            let ends = |line: &&str| {
                ["global_store", "global_atomic", "branch"].iter().any(|it| line.contains(it))
            };
            assert!(
                code.lines().take_while(|line| !ends(line)).any(|line| line.contains(wait)),
                "{target}"
            );
        }
    }
}

#[test]
fn a_table_of_another_version_or_a_damaged_one_is_refused() {
    let gpu = gpu();
    let tables =
        [("newer", "2, 0"), ("cut", "1, 2, 9"), ("no_crew", "1, 7, 0, 0, 0"), ("unnamed", "1, 0")];
    let source = tables.map(|(name, words)| {
        format!(
            "__attribute__((device)) unsigned {name}_hsad_functions[] = {{{words}}};
             extern \"C\" __attribute__((global)) void {name}(int) {{}}"
        )
    });
    let module = load(gpu, Compile::bare_hip(&source.concat(), &gpu.properties().name));
    refused(module.resident("newer"), ErrorKind::Unsupported, &["version 2", "hsad_resident.h"]);
    for (name, _) in &tables[1..] {
        refused(module.resident(name), ErrorKind::CodeObject, &[name, "damaged"]);
    }
}

fn squares(module: &Module, values: &Buffer<f32>) -> Result<f32> {
    let mut worker = module.resident("worker")?.group_size(256).start()?;
    let dot = worker.function("dot")?;
    // SAFETY: dot(a, b, n) reads n values of each buffer.
    unsafe { worker.call(&dot, (values, values, values.len() as u32)) }
}

#[test]
fn the_manuals_code_runs() {
    let (gpu, manual) = (gpu(), include_str!("../../../docs/resident.md"));
    let block = |language| {
        manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
    };
    assert!(include_str!("compilers.rs").contains(block("rust")));
    let body = "float sum = 0; while (n--) sum += a[n] * b[n]; return sum;";
    let others = "struct Opaque; __attribute__((device)) void peek(const Opaque *) {}
                  __attribute__((device)) void step(void *) {}\n";
    let source =
        others.to_owned() + &block("c++").replace("/* the whole group takes part */", body);
    let module = load(gpu, Compile::bare_hip(&with_header(&source), &gpu.properties().name));
    assert_eq!(squares(&module, &gpu.upload(&[1.0, 2.0, 3.0]).unwrap()).unwrap(), 14.0);
}
