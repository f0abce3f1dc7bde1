//! The examples of the C library. Built with the release's header, they stand for the programs that
//! were compiled then, and with today's for those that are compiled again.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use test_support::{Compile, corpus, run, runtime_library, workspace_root};

/// The examples' kernels are compiled for this GPU, whichever the suite runs on.
const TARGET: &str = "gfx90a";

fn frozen() -> PathBuf {
    workspace_root().join("tests/release/frozen/c")
}

fn library_folder() -> PathBuf {
    env::current_exe().unwrap().parent().unwrap().into()
}

fn on_virtual_gpu(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("HSA_DISPATCH_DEVICE", format!("virtual:{TARGET}"));
    // A runtime that brings its own C++ library needs that one, not the program's older one.
    let own_cxx = runtime_library().with_file_name("libstdc++.so.6");
    command.envs(own_cxx.exists().then_some(("LD_PRELOAD", own_cxx)));
    command
}

/// What the example prints, once for each header.
fn outputs(compiler: &str, example: &str) -> [String; 2] {
    let kernels = Compile::opencl(include_str!("frozen/c/saxpy.cl"), TARGET).build();
    [frozen(), workspace_root().join("crates/capi/include")].map(|headers| {
        // A copy, since the compiler may prefer a header that lies beside the source.
        let work = TempDir::new().unwrap();
        fs::copy(frozen().join(example), work.path().join(example)).unwrap();
        let mut build = Command::new(compiler);
        build.args(["-Wall", "-Wextra", "-Werror", example, "-lhsad", "-o", "program"]);
        build.arg("-I").arg(headers).arg("-L").arg(library_folder());
        run(build.current_dir(&work)).expect_code(0);
        let mut program = on_virtual_gpu(&work.path().join("program"));
        run(program.arg(&kernels).env("LD_LIBRARY_PATH", library_folder())).expect_code(0).stdout
    })
}

#[test]
fn saxpy() {
    for output in outputs("cc", "saxpy.c") {
        assert!(output.starts_with("x . y = 574500, expected 574500"), "{output}");
    }
}

#[test]
fn graph() {
    assert_eq!(outputs("c++", "graph.cpp"), ["1024 of 1024 values are right\n"; 2]);
}

#[test]
fn triton_add() {
    // The example asks pkg-config where the library is.
    let folder = TempDir::new().unwrap();
    let fields = "Name: hsa-dispatch\nDescription:\nVersion: 0";
    let description = format!("libdir={}\n{fields}\n", library_folder().display());
    fs::write(folder.path().join("hsa-dispatch.pc"), description).unwrap();
    let mut python = on_virtual_gpu("python3".as_ref());
    python.arg(frozen().join("triton_add.py")).arg(corpus("triton-add-gfx90a.hsaco"));
    let finished = run(python.env("PKG_CONFIG_PATH", folder.path())).expect_code(0);
    assert_eq!(finished.stdout, "5000 sums are right on a virtual gfx90a\n");
}

#[test]
fn every_function_of_the_releases_header_is_still_exported() {
    let mut nm = Command::new("nm");
    nm.args(["--dynamic", "--defined-only", "--format=just-symbols"]);
    let exported = run(nm.arg(library_folder().join("libhsad.so"))).expect_code(0).stdout;
    let lines = include_str!("frozen/c/hsad.h").lines().filter(|line| !line.contains("//"));
    let declared: Vec<_> =
        lines.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next()).collect();
    assert!(declared.contains(&"hsad_launch") && declared.contains(&"hsad_last_error"));
    for function in declared {
        assert!(exported.lines().any(|name| name == function), "{function} is gone");
    }
}
