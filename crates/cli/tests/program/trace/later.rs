//! A runtime that is newer than those that the tests have.

use std::process::Command;

use test_support::{Compile, run, runtime_library};

use super::{DESCRIPTION, Trace, command, kernels, names, printed, raw_program, scene};
use crate::assert_says;
use crate::folder::Folder;

#[test]
fn a_table_that_has_grown_is_traced_with_the_queues_of_hsa_amd_queue_create() {
    let source = format!("{DESCRIPTION}{}", include_str!("later_runtime.cpp"));
    let later = Compile::new("g++", "cpp", &source).flags("-shared -fPIC").build();
    let folder = Folder::new();
    let described = |mut command: Command| {
        run(command.env("LD_PRELOAD", &later).env("HSA_TOOLS_LIB", &later)).expect_code(0)
    };
    let finished = described(scene(&folder, "", "described"));
    // The second of three descriptions has a size that the runtime refuses.
    assert_eq!(printed(&finished, "made"), ["1 0 1 status 4097"]);
    let mut untraced = command(&folder, "virtual");
    untraced.arg(raw_program()).arg(kernels()).arg("described");
    assert_eq!(printed(&finished, "queue"), printed(&described(untraced), "queue"));

    let trace = Trace::read(&folder.path("trace.pftrace"));
    let runtime = hsa_sys::Library::open(Some(&runtime_library())).unwrap();
    if runtime.api().hsa_amd_vmem_map.is_none() {
        // Before ROCm 6, a table that grew also moved its entries.
        assert_says(&finished.stderr, &["layout that is not known"]);
        return assert_eq!(trace.kernels().len(), 0);
    }
    assert_eq!(trace.named("hsa_amd_queue_create")[0].number("count"), 3);
    assert_eq!(names(trace.kernels()), ["mark", "mark"]);
    assert_ne!(trace.kernels()[0].track, trace.kernels()[1].track);
    trace.assert_valid_order();
    assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
}
