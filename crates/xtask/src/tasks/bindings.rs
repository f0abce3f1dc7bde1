//! `cargo xtask bindings`

use anyhow::{Result, ensure};

use super::{Task, is_check};
use crate::setup::{packages, rocm};
use crate::shell::{cargo, ensure_current, fresh_dir, root, run};

pub(super) const TASK: Task = Task {
    name: "bindings",
    options: "[--check]",
    about: "Regenerate hsa-sys from wrapper.h and the ROCm 6.3.3 headers, or check that it is current",
    run: bindings,
};

fn bindings(arguments: &[String]) -> Result<()> {
    let check = is_check(arguments)?;
    packages::ensure(&[packages::FOR_BINDINGS])?;
    let Some(rocm) = rocm::ensure()? else {
        ensure!(check, rocm::WHY_MISSING);
        eprintln!("skipped: {}", rocm::WHY_MISSING);
        return Ok(());
    };
    let checked_in = root().join("crates/hsa-sys/src/generated");
    let output = if check { fresh_dir("generated/bindings")? } else { checked_in.clone() };
    run(cargo("run --quiet --package xtask --features bindgen --bin generate-bindings wrapper.h")
        .arg(rocm.join("include"))
        .arg(&output))?;
    ensure_current(&output, &checked_in, TASK.name)
}
