//! `selftest` passes on a sound device, and names what is wrong with an unsound one.

use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use test_support::{Finished, run, runtime_knows, runtime_library};

use crate::folder::Folder;
use crate::{assert_says, eventually, program};

fn report_of(command: &mut Command, status: i32) -> (Value, Finished) {
    let folder = Folder::new();
    let finished = run(command.arg("--json").arg(folder.path("report.json"))).expect_code(status);
    let report: Value =
        serde_json::from_slice(&fs::read(folder.path("report.json")).unwrap()).unwrap();
    assert_eq!((&report["format"], &report["passed"]), (&1.into(), &(status == 0).into()));
    (report, finished)
}

fn checks_that<'a>(report: &'a Value, outcome: &str) -> Vec<&'a str> {
    let checks = report["checks"].as_array().unwrap().iter();
    let checks = checks.filter(|check| check["outcome"] == outcome);
    checks.map(|check| check["name"].as_str().unwrap()).collect()
}

/// Adds to the options of the pass that is running.
fn virtual_options(more: &str) -> String {
    format!("{},{more}", env::var("HSA_DISPATCH_VIRTUAL").unwrap_or_default())
}

#[test]
fn the_device_under_test_passes_without_being_faulted() {
    let (report, finished) = report_of(&mut program("selftest --timeout 120"), 0);
    let passed = checks_that(&report, "passed");
    for check in [
        "doorbells",
        "wraparound",
        "fences",
        "hidden-arguments",
        "scratch",
        "timestamps",
        "copies",
        "operators",
        "resident",
    ] {
        assert!(passed.contains(&check), "{check} is not among {passed:?}");
    }
    assert!(!finished.stdout.contains("memory-fault"), "{}", finished.stdout);
    assert!(report["info"]["runtime"]["path"].is_string() && report["host"]["kernel"].is_string());
}

#[test]
fn a_virtual_device_under_test_passes_with_faults_too() {
    let (report, _) =
        report_of(&mut program("--device virtual selftest --faults --timeout 120"), 0);
    let options = virtual_options("");
    let target = options.split(',').find_map(|option| option.strip_prefix("target="));
    assert_eq!(report["info"]["agents"][1]["name"], target.unwrap_or("gfx90a"));
    assert!(checks_that(&report, "skipped").iter().all(|&check| check == "device-kernargs"));
    assert!(checks_that(&report, "passed").contains(&"memory-fault"));
    assert!(!checks_that(&report, "passed").contains(&"pm4"));
}

#[test]
fn every_virtual_target_passes_every_check() {
    let runtime = hsa_sys::Library::open(Some(&runtime_library())).unwrap();
    for target in virtual_gpu::Target::ALL.iter().map(|target| target.name()) {
        let mut command =
            program(&format!("--device virtual:{target} selftest --faults --timeout 120"));
        command.env("HSA_DISPATCH_VIRTUAL", virtual_options("large-bar"));
        if !runtime_knows(runtime.path(), target) {
            let reason = if target == "gfx803" {
                ["no check can run", "hsa_init"]
            } else {
                ["no GPU", "newer"]
            };
            assert_says(&report_of(&mut command, 1).1.stderr, &reason);
            continue;
        }
        let (report, _) = report_of(&mut command, 0);
        assert_eq!(report["info"]["agents"][1]["name"], target);
        assert!(checks_that(&report, "passed").contains(&"memory-fault"));
        let skipped = checks_that(&report, "skipped");
        assert!(
            skipped.iter().all(|&name| name == "device-kernargs" && target != "gfx90a"),
            "{skipped:?}"
        );
    }
}

#[test]
fn a_defect_fails_its_own_check_and_not_an_unrelated_one() {
    for (defect, unrelated) in [
        ("doorbells", None),
        ("interrupts", Some("doorbells")),
        ("barrier-packets", Some("barrier-bit")),
        ("workgroups", Some("barrier-packets")),
        ("scratch", Some("lds")),
        ("wraparound", Some("doorbells")),
        ("barrier-bit", Some("hidden-arguments")),
        ("timestamps", Some("interrupts")),
        ("copies", Some("fences")),
    ] {
        let selftest = |arguments: String| {
            let mut command = program(&format!("--device virtual selftest {arguments}"));
            command.env("HSA_DISPATCH_VIRTUAL", format!("defect={defect}"));
            command
        };
        let (report, finished) =
            report_of(&mut selftest(format!("--timeout 1 --check {defect}")), 1);
        assert_eq!(checks_that(&report, "failed"), [defect], "{report:#}");
        assert_says(&finished.stderr, &[&format!("failed checks: {defect}"), "report.json"]);
        if let Some(unrelated) = unrelated {
            report_of(&mut selftest(format!("--timeout 120 --check {unrelated}")), 0);
        }
    }
}

#[test]
fn a_machine_that_cannot_start_still_gets_a_report() {
    let (report, _) = report_of(&mut program("--runtime /nowhere.so selftest"), 1);
    assert_says(report["error"].as_str().unwrap(), &["no check can run", "/nowhere.so"]);
}

#[test]
fn the_report_says_which_gpu_was_checked() {
    for (choice, index, name) in [("", 0, "gfx906"), ("--gpu 1", 1, "gfx1030")] {
        let arguments = "--device virtual:gfx906+gfx1030 selftest --timeout 120 --check lds,copies";
        let (report, finished) = report_of(&mut program(&format!("{choice} {arguments}")), 0);
        assert_eq!((&report["gpu"], &report["error"]), (&index.into(), &Value::Null));
        assert_says(&finished.stdout, &[&format!("on GPU {index} (virtual {name}): 2 passed")]);
    }
}

#[test]
fn a_runtime_that_lists_no_gpu_is_described_in_the_report() {
    let (report, _) =
        report_of(program("--device virtual selftest").env("ROCR_VISIBLE_DEVICES", "99"), 1);
    assert_eq!(
        (&report["info"]["agents"][0]["kind"], &report["gpu"]),
        (&"cpu".into(), &Value::Null)
    );
}

#[test]
fn a_report_on_standard_output_is_all_that_is_there() {
    let mut command =
        program("--device virtual selftest --timeout 120 --check lds --json /dev/stdout");
    let piped = command.output().unwrap();
    let report: Value = serde_json::from_slice(&piped.stdout).unwrap();
    assert_eq!(checks_that(&report, "passed"), ["lds"]);
    assert_says(&String::from_utf8_lossy(&piped.stderr), &["1 passed"]);
}

#[test]
fn a_self_test_that_is_killed_leaves_its_report_so_far_and_no_process() {
    let folder = Folder::new();
    let path = folder.path("report.json");
    let mut command = program("--device virtual selftest --timeout 600 --check doorbells,lds");
    // Only the second of these checks launches a kernel, and that never ends.
    command.env("HSA_DISPATCH_VIRTUAL", "inject=stall").stdout(Stdio::null());
    let mut selftest = command.arg("--json").arg(&path).spawn().unwrap();
    let text = || fs::read_to_string(&path).unwrap_or_default();
    eventually("at the second check", || text().contains("cut short at the check lds"));
    let (id, mut child) = (selftest.id(), String::new());
    eventually("running it", || {
        child = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
        let threads = fs::read_dir(format!("/proc/{}/task", child.trim()));
        threads.is_ok_and(|threads| threads.count() > 1)
    });
    selftest.kill().and_then(|()| selftest.wait()).unwrap();
    let state = || fs::read_to_string(format!("/proc/{}/stat", child.trim()));
    eventually("ended", || state().map_or(true, |state| state.contains(") Z ")));
    let report: Value = serde_json::from_str(&text()).unwrap();
    assert_eq!(report["passed"], false);
    assert_eq!(checks_that(&report, "passed"), ["doorbells"]);
}

#[test]
fn it_needs_no_folder_for_temporary_files() {
    let mut command = program("--device virtual selftest --timeout 120 --check lds");
    report_of(command.env("TMPDIR", "/nowhere"), 0);
}
