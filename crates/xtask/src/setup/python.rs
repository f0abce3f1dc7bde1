//! A Python environment under `target`, for the linters and the tests, and the package as they import it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::Result;

use super::packages::{self, Proof};
use crate::shell::{command, fresh_dir, root, run, succeeds, target_dir};

/// The linters are held to one release, since the next may find fault with unchanged files. Triton is
/// held to the one that the Python package has been tried with.
const PACKAGES: &str = "ml_dtypes mypy~=2.5.0 numpy perfetto pytest ruff~=0.17.0 triton~=3.9.0";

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

/// A folder for `PYTHONPATH`, with links to the package's source and to its module in `profile`.
pub(crate) fn link_package(profile: &str) -> Result<PathBuf> {
    let folder = fresh_dir(&format!("python/{profile}"))?;
    let package = folder.join("hsa_dispatch");
    fs::create_dir(&package)?;
    for entry in fs::read_dir(root().join("python/hsa_dispatch"))? {
        let entry = entry?;
        // An editable install leaves a module of its own there.
        if entry.path().extension().is_none_or(|extension| extension != "so") {
            symlink(entry.path(), package.join(entry.file_name()))?;
        }
    }
    let module = target_dir().join(profile).join("libhsa_dispatch_native.so");
    symlink(module, package.join("_native.abi3.so"))?;
    Ok(folder)
}
