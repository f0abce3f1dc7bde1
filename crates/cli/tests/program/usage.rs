//! What holds for every command.

use test_support::run;

use crate::program;

#[test]
fn wrong_usage_is_status_2_and_prints_no_result() {
    for arguments in ["", "frobnicate", "--device quantum doctor", "--gpu first doctor"] {
        let finished = run(&mut program(arguments)).expect_code(2);
        assert!(finished.stdout.is_empty() && finished.stderr.contains("--help"), "{finished:?}");
    }
}
