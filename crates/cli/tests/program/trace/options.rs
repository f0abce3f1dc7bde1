//! Filters, limits, the live text, and mistakes on the command line.

use std::env;
use std::fs::{self, File};
use std::process::Command;

use test_support::{Compile, run};

use super::{Trace, command, names, printed, scene, traced};
use crate::assert_says;
use crate::folder::Folder;

#[test]
fn filters_choose_calls_and_kernels() {
    let (_, trace) = traced("--calls hsa_queue_* --calls !*destroy --skip indices", "basic");
    assert_eq!(names(trace.hsa_calls()), ["hsa_queue_create"; 2]);
    trace.assert_valid_order();
    assert_eq!(names(trace.kernels()), ["mark"; 2]);

    let (finished, trace) = traced("--kernels name_*", "restart");
    assert_eq!(names(trace.of("packet")), ["name_that_is_replaced"]);
    assert_eq!(names(trace.kernels()), ["name_that_is_replaced"]);
    assert!(!finished.stderr.contains("mark") && !finished.stderr.contains("warning"));

    let (finished, trace) = traced("--skip packets --top 0", "basic");
    assert_eq!(names(trace.hsa_calls()), printed(&finished, "call"));
    assert!(trace.of("packet").is_empty() && trace.of("gpu").is_empty());
    assert_eq!(finished.stderr, "");
}

#[test]
fn what_does_not_fit_is_counted_exactly() {
    let folder = Folder::new();
    let finished = run(&mut scene(&folder, "--max-size 1", "threads 10000")).expect_code(0);
    let trace = Trace::read(&folder.path("trace.pftrace"));
    let lost = trace.named("lost events")[0].number("count") as usize;
    assert!(lost > 0);
    assert_eq!(trace.hsa_calls().len() + lost, printed(&finished, "call").len() + 6 * 10_000);
    assert_says(&finished.stderr, &[&format!("{lost} events were lost"), "only 1024 KiB"]);
}

#[test]
fn the_live_text_has_a_line_for_each_event() {
    let (finished, trace) = traced("--live --top 0", "basic");
    assert_eq!(finished.stderr.lines().count(), trace.slices.len(), "{}", finished.stderr);
    let packet = "packet 1 of queue 0: mark barrier=true acquire=agent release=system";
    assert_says(&finished.stderr, &[packet, "ran packet 1: mark", "symbol_name=\"mark.kd\""]);
}

/// No runtime here has another layout, so a tool that loads before us changes the table's version.
#[test]
fn a_table_of_an_unknown_layout_is_refused_and_the_program_runs() {
    let source = "int OnLoad(unsigned **tables) { tables[3][0] += 1; return 1; }";
    let tool = Compile::new("cc", "c", source).flags("-shared -fPIC").build();
    let folder = Folder::new();
    let finished = run(scene(&folder, "", "basic").env("HSA_TOOLS_LIB", tool)).expect_code(0);
    assert_eq!(printed(&finished, "count"), ["13"]);
    assert_says(&finished.stderr, &["warning: ", "HSA calls and packets are not traced"]);
    assert!(Trace::read(&folder.path("trace.pftrace")).hsa_calls().is_empty());
}

#[test]
fn mistakes_say_what_is_wrong_and_leave_files_as_they_were() {
    let folder = Folder::new();
    fs::write(folder.path("old"), "an older trace").unwrap();
    let fails = |options: &str, program: &[&str], code, phrase| {
        let mut command = command(&folder, &format!("trace {options}"));
        assert_says(&run(command.args(program)).expect_code(code).stderr, &[phrase]);
    };
    fails("", &[], 2, "PROGRAM");
    fails("--skip fast", &["true"], 2, "signals");
    fails("--device virtual:gfx1", &["true"], 2, "gfx90a");
    fails("--gpu 1", &["true"], 2, "ROCR_VISIBLE_DEVICES");
    fails("", &["no-such-program"], 1, "cannot start no-such-program");
    fails("-o old", &["no-such-program"], 1, "cannot start no-such-program");
    fails("-o no/folder", &["touch", "ran"], 1, "cannot write no/folder");
    fails("-o old --from .", &[], 1, "settings.json");
    assert_eq!(folder.names(), ["old"]);
    assert_eq!(fs::read(folder.path("old")).unwrap(), b"an older trace");
}

#[test]
fn records_are_kept_when_the_trace_cannot_be_written() {
    let folder = Folder::new();
    let mut command = scene(&folder, "-o /dev/full", "basic");
    let finished = run(command.env("TMPDIR", folder.path(""))).expect_code(1);
    assert_says(&finished.stderr, &["cannot write /dev/full", "trace --from"]);
    assert!(folder.names()[0].starts_with("full.records-"));
}

#[test]
fn the_libraries_and_the_trace_may_be_in_a_folder_with_a_space() {
    let folder = Folder::new();
    let awkward = folder.path("it's my folder");
    fs::create_dir(&awkward).unwrap();
    for library in ["libhsa_dispatch_tracer.so", "libvirtual_gpu_preload.so"] {
        let built = env::current_exe().unwrap().with_file_name(library);
        fs::copy(built, awkward.join(library)).unwrap();
    }
    let mut command = scene(&folder, "--keep-records", "basic");
    // Cargo's search path would find the libraries anyway.
    command.env("HSA_DISPATCH_LIB_DIR", &awkward).env_remove("LD_LIBRARY_PATH");
    let finished = run(command.current_dir(&awkward)).expect_code(0);
    assert_eq!(names(Trace::read(&awkward.join("trace.pftrace")).kernels()), ["mark"; 2]);

    let (_, advice) = finished.stderr.split_once("are kept: hsa-dispatch ").unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("\"$0\" {advice}"), env!("CARGO_BIN_EXE_hsa-dispatch")]);
    run(shell.current_dir(folder.path(""))).expect_code(0);
    assert_eq!(names(Trace::read(&folder.path("trace.pftrace")).kernels()), ["mark"; 2]);
}

#[test]
fn a_trace_on_standard_output_is_added_to_what_is_there() {
    let folder = Folder::new();
    run(&mut scene(&folder, "--keep-records", "basic")).expect_code(0);
    let records = folder.names().into_iter().find(|name| name.contains(".records-")).unwrap();
    let path = folder.path("trace.pftrace");
    let once = fs::read(&path).unwrap();
    let mut command = command(&folder, &format!("trace --top 0 --from {records} -o /dev/stdout"));
    command.stdout(File::options().append(true).open(&path).unwrap());
    assert!(command.status().unwrap().success());
    let twice = fs::read(&path).unwrap();
    assert!(twice.starts_with(&once) && twice.len() > once.len());
}
