//! A Python environment under `target`, for the linters and the tests that use NumPy.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::packages::{self, Proof};
use crate::shell::{command, run, succeeds, target_dir};

/// The linters are held to one release, since the next may find fault with unchanged files.
const PACKAGES: &str = "mypy~=2.5.0 numpy perfetto ruff~=0.17.0";

/// The environment's `bin` folder.
pub(crate) fn ensure() -> Result<PathBuf> {
    let home = target_dir().join("tools/python");
    let receipt = home.join("installed.txt");
    if fs::read_to_string(&receipt).ok().as_deref() != Some(PACKAGES) {
        eprintln!("missing: {PACKAGES}; installing them in {}", home.display());
        if !succeeds(command("python3", "-c").arg("import ensurepip")) {
            packages::ensure(&[&[("python3-venv", Proof::Installed)]])?;
        }
        run(command("python3", "-m venv").arg(&home))?;
        let install = format!("install --quiet --disable-pip-version-check {PACKAGES}");
        run(&mut command(home.join("bin/pip"), &install))?;
        fs::write(receipt, PACKAGES)?;
    }
    Ok(home.join("bin"))
}
