use test_support::{corpus, run};

use crate::prefix::{Prefix, SHARED, STRICT};

/// 100 times each digit, of which every d adds d (1 + 20 d): 100 (45 + 20 * 285).
const DOT_PRODUCT: &str = "x . y = 574500, expected 574500";

#[test]
fn the_c_example_is_right_and_leaks_nothing() {
    let prefix = Prefix::with(&["examples/saxpy.c"]);
    let kernel = prefix.kernels("examples/saxpy.cl");
    prefix.shell(&format!("cc -std=c99 {STRICT} saxpy.c {SHARED} -o saxpy"));
    // Not LeakSanitizer, which misses the runtime's pointers from GPU-visible memory to its signals.
    let mut valgrind = prefix.command("valgrind");
    valgrind.args(["--fair-sched=yes", "--undef-value-errors=no", "--default-suppressions=no"]);
    let finished = run(valgrind.arg("./saxpy").arg(kernel)).expect_code(0);
    assert!(finished.stdout.starts_with(DOT_PRODUCT), "{}", finished.stdout);
    for claim in ["definitely lost: 0 bytes", "indirectly lost: 0 bytes"] {
        assert!(finished.stderr.contains(claim), "{}", finished.stderr);
    }
}

#[test]
fn the_c_example_links_statically() {
    let prefix = Prefix::with(&["examples/saxpy.c"]);
    let kernel = prefix.kernels("examples/saxpy.cl");
    prefix.shell(
        "cc saxpy.c $(pkg-config --cflags hsa-dispatch) \
         $(pkg-config --variable=static_libs hsa-dispatch) -Wl,--strip-all -o saxpy && rm -r lib",
    );
    let output = run(prefix.command("./saxpy").arg(kernel)).expect_code(0).stdout;
    assert!(output.starts_with(DOT_PRODUCT), "{output}");
}

#[test]
fn the_step_example_is_right() {
    let prefix = Prefix::with(&["examples/step.c"]);
    prefix.shell(&format!("cc -std=c99 {STRICT} step.c {SHARED} -o step"));
    let finished = run(prefix.command("./step").arg(prefix.kernels("examples/saxpy.cl")));
    assert_eq!(finished.expect_code(0).stdout, "2048 of 2048 values are right\n");
}

#[test]
fn the_cpp_example_is_right() {
    let prefix = Prefix::with(&["examples/graph.cpp"]);
    prefix.shell(&format!("c++ -std=c++17 {STRICT} graph.cpp {SHARED} -o graph"));
    let finished = run(prefix.cpp_command("./graph").arg(prefix.kernels("examples/saxpy.cl")));
    assert_eq!(finished.expect_code(0).stdout, "1024 of 1024 values are right\n");
}

#[test]
fn the_python_example_runs_a_kernel_from_triton() {
    let prefix = Prefix::with(&["examples/triton_add.py"]);
    let mut python = prefix.cpp_command("python3");
    python.arg("triton_add.py").arg(corpus("triton-add-gfx90a.hsaco"));
    let finished = run(python.env("HSA_DISPATCH_DEVICE", "virtual:gfx90a")).expect_code(0);
    assert_eq!(finished.stdout, "5000 sums are right on a virtual gfx90a\n");
}
