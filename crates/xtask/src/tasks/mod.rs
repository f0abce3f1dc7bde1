//! The list of tasks. Each has a file or folder of its own.

mod bindings;
mod demo;
mod dist;
mod header;
mod kernels;
mod package;
mod release;
mod runtime;
mod sabotage;
mod test;
mod wheel;

use std::{error, fmt};

use anyhow::Result;

pub(crate) struct Task {
    pub(crate) name: &'static str,
    pub(crate) options: &'static str,
    pub(crate) about: &'static str,
    pub(crate) run: fn(&[String]) -> Result<()>,
}

pub(crate) const TASKS: &[Task] = &[
    demo::TASK,
    test::TASK,
    release::TASK,
    runtime::TASK,
    dist::TASK,
    wheel::TASK,
    package::TASK,
    bindings::TASK,
    header::TASK,
    kernels::TASK,
    sabotage::TASK,
];

/// The tasks that write checked-in files. `test` runs each with `--check`.
const GENERATORS: &[Task] = &[bindings::TASK, header::TASK, kernels::TASK];

/// The error of a task that was given arguments that it does not take.
#[derive(Debug)]
pub(crate) struct WrongUsage;

impl fmt::Display for WrongUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("wrong usage")
    }
}

impl error::Error for WrongUsage {}

/// Parses the arguments of a generator, whose one option is `--check`.
fn is_check(arguments: &[String]) -> Result<bool, WrongUsage> {
    match arguments {
        [] => Ok(false),
        [flag] if flag == "--check" => Ok(true),
        _ => Err(WrongUsage),
    }
}
