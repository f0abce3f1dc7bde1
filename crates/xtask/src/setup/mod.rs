//! Installs what a task needs and this machine lacks.

pub(crate) mod packages;
pub(crate) mod python;
pub(crate) mod rocm;
pub(crate) mod rocm7;

use anyhow::{Context, Result};

use crate::shell::{cargo, command, run, succeeds};

/// Adds rustfmt and clippy to a toolchain that was installed without them.
pub(crate) fn rust_components() -> Result<()> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if !succeeds(cargo(subcommand).arg("--version")) {
            eprintln!("{component} is missing; installing it");
            run(command("rustup", "component add").arg(component))
                .with_context(|| format!("install {component} the way you installed Rust"))?;
        }
    }
    Ok(())
}
