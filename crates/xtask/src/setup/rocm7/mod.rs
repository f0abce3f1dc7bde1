//! ROCm 7 from Debian's development suites, unpacked under `target`. Nothing is installed.

mod archive;
mod bridge;

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};

use self::archive::Archive;
use super::packages;
use super::rocm::RUNTIME;
use crate::shell::{command, fresh_dir, in_ci, run, target_dir, variable};

const VARIABLE: &str = "HSA_DISPATCH_ROCM_7";
const PACKAGES: &[&str] = &[
    "libhsa-runtime64-1",
    "libhsa-runtime-dev",
    "libamdhip64-7",
    "libamdhip64-dev",
    "libamd-comgr3",
];

/// The installation's folder, or why there is none. In CI the only reason is that Debian has
/// withdrawn the packages: whatever else goes wrong there is an error.
pub(crate) fn ensure() -> Result<Result<PathBuf, String>> {
    if let Some(prefix) = variable(VARIABLE) {
        let prefix = path::absolute(prefix)?;
        ensure!(prefix.join(RUNTIME).exists(), "{VARIABLE} holds no {RUNTIME}");
        return Ok(Ok(prefix));
    }
    let prefix = target_dir().join("tools/rocm-7");
    if bridge::is_current(&prefix.join("lib")) {
        return Ok(Ok(prefix));
    }
    if !Archive::is_supported() {
        let reason = format!("ROCm 7 needs Debian's apt, or {VARIABLE} set to an installation");
        ensure!(!in_ci(), reason);
        return Ok(Err(reason));
    }
    eprintln!("missing: ROCm 7; unpacking it in {}", prefix.display());
    let work = fresh_dir("tools/rocm-7.partial")?;
    let outcome = install(&work, &prefix);
    fs::remove_dir_all(work)?;
    Ok(outcome?.map(|()| prefix))
}

/// Builds the installation in `work`, so that `prefix` appears only when it is whole.
fn install(work: &Path, prefix: &Path) -> Result<Result<(), String>> {
    let archive = Archive::open(&work.join("apt"))?;
    let Some(suite) = archive.suite_with(PACKAGES, "7.")? else {
        return Ok(Err(format!("Debian no longer has version 7 of {}", PACKAGES.join(", "))));
    };
    packages::ensure(&[packages::FOR_ROCM_7])?;
    let (root, staged) = (work.join("root"), work.join("prefix"));
    for package in archive.download(PACKAGES, suite)? {
        run(command("dpkg-deb", "--extract").arg(package).arg(&root))?;
    }
    fs::create_dir(&staged)?;
    let libraries = format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    fs::rename(root.join(libraries), staged.join("lib"))?;
    fs::rename(root.join("usr/include"), staged.join("include"))?;
    bridge::insert(&staged.join("lib"))?;
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    fs::rename(staged, prefix)?;
    Ok(Ok(()))
}
