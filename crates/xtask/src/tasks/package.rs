//! `cargo xtask package`

use std::fs;
use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Task, WrongUsage};
use crate::shell::{cargo, fresh_dir, output, run};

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

    // Cargo knows its temporary registry by its path, and never unpacks a version from it twice.
    // At an old path, each crate would be built against the others as they were in the first run.
    let folder = fresh_dir("package")?;
    let work = folder.join(format!("run-{}", UNIX_EPOCH.elapsed()?.as_millis()));
    // In one call, so that each finds the others before any is on a registry. It takes cargo 1.90.
    run(cargo("package --locked --target-dir")
        .arg(&work)
        .args(names.flat_map(|name| ["--package", name])))?;
    for entry in fs::read_dir(work.join("package"))? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "crate") {
            fs::rename(entry.path(), folder.join(entry.file_name()))?;
        }
    }
    Ok(fs::remove_dir_all(work)?)
}
