//! Kernels that Triton compiled, against NumPy, on each target that has matrix instructions.
//!
//! `kernels.py` has the kernels and makes `files`. `cases.py` has their arguments and results.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hsa_dispatch::{Arg, Buffer, Gpu, Grid};
use test_support::{run, runtime_knows, skip, workspace_root};

use crate::support::*;

const COMMON_KERNELS: [&str; 5] = ["add", "softmax", "layer_norm", "product_f16", "attention"];

fn folder() -> PathBuf {
    workspace_root().join("tests/library/triton")
}

/// What a command of `cases.py` prints.
fn cases(command: &str, target: &str, data: &Path) -> String {
    let mut python = Command::new(workspace_root().join("target/tools/python/bin/python"));
    python.arg(folder().join("cases.py")).args([command, target]).arg(data);
    run(python.env("OPENBLAS_NUM_THREADS", "1")).expect_code(0).stdout
}

/// The grid of a compiled file, with the group size and the LDS that Triton chose for it.
fn grid(file: &str, groups: u32) -> Grid {
    let mut lines = include_str!("files/launches.txt").lines();
    let sizes = lines.find_map(|line| line.strip_prefix(file)?.strip_prefix(' ')?.split_once(' '));
    let (size, lds) = sizes.unwrap_or_else(|| panic!("{file} is not compiled"));
    Grid::groups(groups).group_size(size.parse::<u32>().unwrap()).lds(lds.parse().unwrap())
}

/// Runs a line of `cases.py write`, and saves the output over its file.
fn run_case(gpu: Gpu, target: &str, line: &str, data: &Path) {
    let words: Vec<_> = line.split(' ').collect();
    let [name, kernel, groups, arguments @ ..] = &words[..] else { panic!("{line}") };
    let file = format!("{name}-{target}");
    // SAFETY: the kernels have no constructors.
    let module = unsafe { gpu.load(folder().join(format!("files/{file}.hsaco"))) }.unwrap();

    // Every kernel takes its arrays first. Triton appends two pointers that these do not use.
    let (files, numbers) = arguments.split_at(arguments.partition_point(|word| word.contains('.')));
    let upload = |file: &&str| gpu.upload(&fs::read(data.join(file)).unwrap()).unwrap();
    let mut arrays: Vec<Buffer<u8>> = files.iter().map(upload).collect();
    let numbers: Vec<i32> = numbers.iter().map(|number| number.parse().unwrap()).collect();
    let (output, inputs) = arrays.split_first_mut().unwrap();
    let mut args = vec![Arg::from(&mut *output)];
    args.extend(inputs.iter().map(Arg::from));
    args.extend(numbers.iter().map(Arg::new));
    args.extend([Arg::from(&inputs[0]), Arg::from(&inputs[0])]);

    let (kernel, mut stream) = (module.kernel(kernel).unwrap(), gpu.stream().unwrap());
    // SAFETY: `cases.py` makes the arrays as large as the sizes that it passes with them.
    unsafe { stream.launch(&kernel, grid(&file, groups.parse().unwrap()), &args) }.unwrap();
    fs::write(data.join(files[0]), output.to_vec().unwrap()).unwrap();
}

fn check_against_numpy(gpu: Gpu) {
    let (target, data) = (&gpu.properties().name, tempfile::tempdir().unwrap());
    for line in cases("write", target, data.path()).lines() {
        println!("{line}");
        run_case(gpu, target, line, data.path());
    }
    let report = cases("check", target, data.path());
    let matching: Option<Vec<_>> =
        report.lines().map(|line| line.strip_suffix(" matches")).collect();
    assert!(
        matching.is_some_and(|names| names.starts_with(&COMMON_KERNELS)),
        "{target}:\n{report}"
    );
}

/// The test command makes each of five targets the chosen GPU in turn.
#[test]
fn kernels_match_numpy_on_the_chosen_gpu() {
    let target = &gpu().properties().name;
    if !folder().join(format!("files/add-{target}.hsaco")).exists() {
        return skip(&format!("the Triton kernels are not compiled for {target}"));
    }
    check_against_numpy(gpu());
}

/// The sixth target, which ROCr 5.2 does not know.
#[test]
fn kernels_match_numpy_on_gfx942() {
    with_virtual_options("target=gfx942", &[], || {
        if runtime_knows(runtime().path(), "gfx942") {
            check_against_numpy(gpu());
        }
    });
}
