//! Formatting and lints. Every warning is an error.

use std::path::Path;

use anyhow::Result;

use crate::shell::{cargo, command, output, root, run, target_dir};

/// The scripts of unit tests, which lie beside the source that they test.
const TEST_SCRIPTS: &[&str] = &["src/npy/cases.py"];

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

/// Checks the Python files with the tools in `bin`: all with ruff, and the source with mypy.
pub(super) fn python(bin: &Path) -> Result<()> {
    let ruff = |arguments| command(bin.join("ruff"), arguments);
    let files = output(&mut ruff("check --no-cache --show-files"))?;
    let files: Vec<_> =
        files.lines().filter(|file| file.ends_with(".py") || file.ends_with(".pyi")).collect();
    if files.is_empty() {
        return Ok(());
    }
    run(ruff("check --no-cache").args(&files))?;
    run(ruff("format --no-cache --check").args(&files))?;
    let is_test = |file: &str| {
        let mut parts = Path::new(file).strip_prefix(root()).unwrap_or(file.as_ref()).iter();
        parts.any(|part| part == "tests") || TEST_SCRIPTS.iter().any(|name| file.ends_with(name))
    };
    run(command(bin.join("mypy"), "--disallow-untyped-defs --ignore-missing-imports --cache-dir")
        .arg(target_dir().join("mypy"))
        .args(files.iter().filter(|file| !is_test(file))))
}

/// Holds the native module's stubs against the module, which is in the package under `python_path`.
pub(super) fn stubs(bin: &Path, python_path: &Path) -> Result<()> {
    let mut stubtest = command(bin.join("stubtest"), "hsa_dispatch._native --mypy-config-file");
    stubtest.arg(root().join("pyproject.toml")).current_dir(python_path);
    run(stubtest.env("PYTHONPATH", python_path))
}
