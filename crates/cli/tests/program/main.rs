//! The `hsa-dispatch` program, run as a user runs it.

mod inspect;
mod usage;
mod virtual_gpu;

use std::process::Command;

/// The program with `arguments`, which are separated by spaces.
fn program(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hsa-dispatch"));
    command.args(arguments.split_whitespace());
    command
}
