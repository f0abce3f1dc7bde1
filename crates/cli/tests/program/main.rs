//! The `hsa-dispatch` program, run as a user runs it.

mod bench;
mod built_in;
mod corpus;
mod embedded;
mod failures;
mod folder;
mod generate;
mod inspect;
mod machine;
mod outputs;
mod pm4;
mod readme;
mod release;
mod report;
mod run;
mod selftest;
mod trace;
mod usage;
mod virtual_gpu;

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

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

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(200), "still not {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
