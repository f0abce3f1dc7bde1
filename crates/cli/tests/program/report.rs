//! `report`, whose archive is read back with the system's `tar`.

use std::fs;
use std::process::Command;

use test_support::run;

use crate::folder::Folder;
use crate::{assert_says, program};

/// Runs it as someone whose name is in their environment. Returns the listing and all the contents.
fn report(folder: &Folder, device: &str, code: i32) -> (String, String) {
    let mut command = program("report --device virtual --check workgroups --scenario module-load");
    command.current_dir(folder.path(".")).env("HSA_DISPATCH_VIRTUAL", device);
    command.envs([
        ("USER", "zq-person"),
        ("HOME", "/srv/zq-home"),
        ("HOSTNAME", "zq-box.example.org"),
        ("ROCM_NOTE", "/srv/zq-home/rocm:/home/zq-other/lib:/tmp/zq-person@zq-box"),
        ("HSA_XNACK", "zq-person"),
    ]);
    run(&mut command).expect_code(code);
    assert_eq!(folder.names(), ["hsa-dispatch-report.tar.gz"]);
    let tar = |options: &str| {
        let mut tar = Command::new("tar");
        tar.args([options, "hsa-dispatch-report.tar.gz"]).current_dir(folder.path("."));
        run(&mut tar).expect_code(0).stdout
    };
    tar("-xf");
    (tar("-tvf"), tar("-xOf"))
}

#[test]
fn the_archive_has_every_part_and_no_names() {
    let folder = Folder::new();
    let (listing, contents) = report(&folder, "", 0);
    let files = ["summary.txt", "doctor.txt", "selftest.json", "bench.json", "bench.html"];
    assert_says(&listing, &files);
    assert!(listing.lines().all(|line| line.contains(" 0/0 ")), "{listing}");
    assert_says(&contents, &["doctor: passed\nselftest: passed\nbench: passed"]);
    assert_says(&contents, &["~/rocm:/home/USER/lib:/tmp/USER@HOST", "HSA_XNACK=USER"]);
    assert!(!contents.contains("zq-"), "{contents}");
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert!(!contents.split_whitespace().any(|word| word == host.trim()));
    let mut again = program("bench --from hsa-dispatch-report/bench.json");
    assert_says(&run(again.current_dir(folder.path("."))).expect_code(0).stdout, &["module-load"]);
}

#[test]
fn a_gpu_that_fails_still_gives_an_archive() {
    let (listing, contents) = report(&Folder::new(), "defect=workgroups", 1);
    assert_says(&listing, &["doctor.txt", "selftest.json"]);
    assert_says(&contents, &["doctor: FAILED", "bench: not run", "PROBLEM"]);
}
