//! `cargo xtask demo`

use anyhow::Result;

use super::Task;
use crate::setup::packages;
use crate::shell::{cargo, run, variable};

pub(super) const TASK: Task = Task {
    name: "demo",
    options: "[OPTION...]",
    about: "Install the HSA runtime if it is missing, build the program and run its demo",
    run: demo,
};

fn demo(options: &[String]) -> Result<()> {
    let names_one = |option: &String| option.split('=').next() == Some("--runtime");
    if variable("HSA_DISPATCH_RUNTIME").is_none() && !options.iter().any(names_one) {
        packages::ensure(&[packages::FOR_DEMO])?;
    }
    // A release build, because the demo prints a latency.
    run(cargo("run --release --package hsa-dispatch-cli -- demo").args(options))
}
