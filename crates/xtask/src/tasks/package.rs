//! `cargo xtask package`

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Task, WrongUsage};
use crate::shell::{cargo, output, run};

pub(super) const TASK: Task = Task {
    name: "package",
    options: "",
    about: "Pack every published crate into target/package, and build each from its archive",
    run: package,
};

fn package(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), WrongUsage);
    let metadata = output(&mut cargo("metadata --no-deps --format-version 1"))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let published = packages.filter(|package| package["publish"].is_null());
    let names = published.filter_map(|package| package["name"].as_str());
    // In one call, so that each finds the others before any is on a registry. It takes cargo 1.90.
    run(cargo("package --locked").args(names.flat_map(|name| ["--package", name])))
}
