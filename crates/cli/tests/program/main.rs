//! The `hsa-dispatch` program, run as a user runs it.

mod bench;
mod corpus;
mod failures;
mod folder;
mod inspect;
mod machine;
mod readme;
mod run;
mod selftest;
mod trace;
mod usage;
mod virtual_gpu;

use std::process::Command;

/// The program with `arguments`, which are separated by spaces.
fn program(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hsa-dispatch"));
    command.args(arguments.split_whitespace());
    command
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}
