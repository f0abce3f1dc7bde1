//! Runs the C programs in `cases`, and checks the installed files against each other.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use test_support::{Compile, corpus, hip_library, run, runtime_library};

use crate::prefix::{Prefix, SHARED, STRICT, source, virtual_options};

/// Builds `cases/NAME.c`, and runs it on two virtual GPUs that have little memory.
#[track_caller]
fn passes(name: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) {
    let program = format!("tests/installed/cases/{name}.c");
    let prefix = Prefix::with(&[&program, "tests/installed/cases/rig.h"]);
    prefix.shell(&format!("cc -std=gnu11 {STRICT} -pthread {name}.c {SHARED} -ldl -o program"));
    run(adjust(on_virtual_gpus(&mut prefix.command("./program")))).expect_code(0);
}

fn on_virtual_gpus(command: &mut Command) -> &mut Command {
    let resident = [hsa_dispatch::Resident::HEADER, include_str!("cases/resident.hip")].concat();
    command
        .env("HSA_DISPATCH_DEVICE", "virtual")
        .env("HSA_DISPATCH_VIRTUAL", virtual_options("check,target=gfx90a+gfx90a,vram=128"))
        .env("KERNELS", Compile::opencl(include_str!("cases/kernels.cl"), "gfx90a").build())
        .env("RESIDENT", Compile::bare_hip(&resident, "gfx90a").build())
}

#[test]
fn starting_up_reports_devices_and_refuses_other_choices() {
    passes("start", |program| program.arg(runtime_library()));
}

#[test]
fn memory_is_checked_and_may_be_freed_in_flight() {
    passes("memory", |program| program);
}

#[test]
fn launches_take_every_form_of_grid_and_argument() {
    passes("launches", |program| program.arg(corpus("nometa.co")));
}

#[test]
fn streams_wait_time_out_fail_and_run_on_many_threads() {
    passes("streams", |program| program);
}

#[test]
fn arenas_splits_and_pools_give_checked_memory() {
    passes("pools", |program| program);
}

#[test]
fn graphs_have_copies_params_derived_edges_and_times() {
    passes("steps", |program| program);
}

#[test]
fn streams_are_ordered_against_hip_and_foreign_signals() {
    passes("foreign", |program| program.arg(hip_library()));
}

#[test]
fn resident_kernels_take_calls_among_streams_and_fail_by_name() {
    passes("resident", |program| program);
}

#[test]
fn raw_handles_work_with_the_hsa_api() {
    passes("raw", |program| program);
}

#[test]
fn a_graph_runs_as_pm4_or_says_why_not() {
    passes("pm4", |program| program.arg("aql"));
    let runtime = hsa_dispatch::raw::sys::Library::open(Some(&runtime_library())).unwrap();
    if test_support::runtime_knows(runtime.path(), "gfx1201") {
        let kernels = Compile::opencl(include_str!("cases/kernels.cl"), "gfx1201").build();
        let options = virtual_options("check,target=gfx1201");
        passes("pm4", |it| {
            it.env("HSA_DISPATCH_VIRTUAL", options).env("KERNELS", kernels).arg("pm4")
        });
    }
}

#[test]
fn operators_compute_and_check_their_pointers() {
    passes("operators", |program| program);
}

#[test]
fn every_null_pointer_and_every_handle_of_another_kind_is_an_error() {
    let prefix = Prefix::with(&["tests/installed/bad_pointers.py"]);
    run(on_virtual_gpus(prefix.command("python3").arg("bad_pointers.py"))).expect_code(0);
}

#[test]
fn programs_of_the_first_release_still_compile_link_and_run() {
    passes("abi", |program| program);
    let prefix = Prefix::with(&[]);
    assert!(prefix.shell("readelf --dynamic lib/libhsad.so").contains("soname: [libhsad.so]"));
    // A later field could otherwise land on bytes that an earlier program never set.
    prefix.shell("cc -fsyntax-only -Wpadded -Werror -x c include/hsad.h");
}

#[test]
fn every_function_and_constant_is_pinned() {
    let (header, pinned) = (header(), include_str!("cases/abi.c"));
    let constants = (header.lines().filter_map(|line| line.strip_prefix("#define ")))
        .filter_map(|definition| Some(definition.split_once(' ')?.0));
    for name in functions_in(&header).into_iter().chain(constants) {
        assert!(pinned.contains(&format!("{name},")), "add {name} to cases/abi.c");
    }
}

#[test]
fn the_library_exports_exactly_what_the_header_declares() {
    let prefix = Prefix::with(&[]);
    let symbols = prefix.shell("nm --dynamic --defined-only --format=just-symbols lib/libhsad.so");
    assert_eq!(symbols.lines().collect::<BTreeSet<_>>(), functions_in(&header()));
    let version = prefix.shell("pkg-config --modversion hsa-dispatch");
    assert_eq!(version.trim(), env!("CARGO_PKG_VERSION"));
}

fn header() -> String {
    fs::read_to_string(source("include/hsad.h")).unwrap()
}

fn functions_in(header: &str) -> BTreeSet<&str> {
    (header.lines().filter(|line| !line.trim().starts_with("//") && !line.starts_with("typedef")))
        .filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next())
        .collect()
}
