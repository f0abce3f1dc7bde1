//! Formatting and lints. Every warning is an error.

use std::path::Path;

use anyhow::Result;

use crate::shell::{cargo, command, output, run, target_dir};

pub(super) fn rustfmt() -> Result<()> {
    run(&mut cargo("fmt --all --check"))
}

pub(super) fn clippy() -> Result<()> {
    run(&mut cargo("clippy --quiet --workspace --all-targets --all-features -- -D warnings"))
}

pub(super) fn rustdoc() -> Result<()> {
    run(cargo("doc --quiet --workspace --lib --no-deps --all-features")
        .env("RUSTDOCFLAGS", "-D warnings"))
}

/// Checks every Python file in the checkout with the tools in `bin`.
pub(super) fn python(bin: &Path) -> Result<()> {
    let ruff = |arguments| command(bin.join("ruff"), arguments);
    let files = output(&mut ruff("check --no-cache --show-files"))?;
    let files: Vec<_> = files.lines().filter(|file| file.ends_with(".py")).collect();
    if files.is_empty() {
        return Ok(());
    }
    run(ruff("check --no-cache").args(&files))?;
    run(ruff("format --no-cache --check").args(&files))?;
    run(command(bin.join("mypy"), "--disallow-untyped-defs --ignore-missing-imports --cache-dir")
        .arg(target_dir().join("mypy"))
        .args(&files))
}
