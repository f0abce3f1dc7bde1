//! What holds for every command.

use test_support::run;

use crate::folder::Folder;
use crate::{assert_says, program};

#[test]
fn wrong_usage_is_status_2_and_prints_no_result() {
    for arguments in ["", "frobnicate", "--device quantum doctor", "--gpu first doctor"] {
        let finished = run(&mut program(arguments)).expect_code(2);
        assert!(finished.stdout.is_empty() && finished.stderr.contains("--help"), "{finished:?}");
    }
}

#[test]
fn without_its_shared_libraries_the_program_says_how_to_get_them() {
    let folder = Folder::new();
    let mut command = program("virtual -- true");
    let finished = run(command.env("HSA_DISPATCH_LIB_DIR", folder.path(""))).expect_code(1);
    assert_says(
        &finished.stderr,
        &["libvirtual_gpu_preload.so", "tarball", "cargo build --release"],
    );
}
