//! ROCm 6.3.3 from conda-forge: the second runtime under test, and the bindings' headers.

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};

use crate::shell::{command, in_ci, on_path, run, target_dir, variable};

pub(crate) const VERSION: &str = "6.3.3";
pub(crate) const RUNTIME: &str = "lib/libhsa-runtime64.so.1";
pub(crate) const WHY_MISSING: &str =
    "ROCm 6.3.3 needs micromamba on PATH, or HSA_DISPATCH_ROCM_6_3 set to an installation";

/// The installation's folder. Outside CI it is `None` where it cannot be installed.
pub(crate) fn ensure() -> Result<Option<PathBuf>> {
    if let Some(prefix) = variable("HSA_DISPATCH_ROCM_6_3") {
        let prefix = path::absolute(prefix)?;
        ensure!(prefix.join(RUNTIME).exists(), "HSA_DISPATCH_ROCM_6_3 holds no {RUNTIME}");
        return Ok(Some(prefix));
    }
    let prefix = target_dir().join(format!("tools/rocm-{VERSION}"));
    // HIP depends on the other two packages, so it is the last to be unpacked.
    if prefix.join("lib/libamdhip64.so.6").exists() {
        return Ok(Some(prefix));
    }
    if !on_path("micromamba") {
        ensure!(!in_ci(), WHY_MISSING);
        return Ok(None);
    }
    eprintln!("missing: ROCm {VERSION}; installing it in {}", prefix.display());
    let packages = ["rocr-runtime", "hip-runtime-amd", "rocm-comgr"];
    run(command("micromamba", "create --yes --quiet --channel conda-forge --prefix")
        .arg(&prefix)
        .args(packages.map(|name| format!("{name}={VERSION}"))))?;
    Ok(Some(prefix))
}
