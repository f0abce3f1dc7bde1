//! `cargo xtask header`

use anyhow::Result;

use super::{Task, is_check};
use crate::shell::{cargo, ensure_current, fresh_dir, root, run};

pub(super) const TASK: Task = Task {
    name: "header",
    options: "[--check]",
    about: "Regenerate the C library's header, or check that it is current",
    run: header,
};

fn header(arguments: &[String]) -> Result<()> {
    let checked_in = root().join("crates/capi/include");
    let output =
        if is_check(arguments)? { fresh_dir("generated/header")? } else { checked_in.clone() };
    run(cargo(
        "run --quiet --package xtask --features cbindgen --bin generate-header crates/capi",
    )
    .arg(output.join("hsad.h")))?;
    ensure_current(&output, &checked_in, TASK.name)
}
