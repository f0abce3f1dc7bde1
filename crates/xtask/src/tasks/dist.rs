//! `cargo xtask dist`

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Task, WrongUsage};
use crate::shell::{cargo, command, fresh_dir, output, root, run};

pub(super) const TASK: Task =
    Task { name: "dist", options: "", about: "Make the release tarball in target/dist", run: dist };

/// The packages whose programs and C libraries go into the tarball.
const PACKAGES: &[&str] =
    &["hsa-dispatch-cli", "hsa-dispatch-capi", "hsa-dispatch-tracer", "virtual-gpu-preload"];

/// Files and folders of the checkout, and the folders of the tarball that they go into.
const FILES: &[(&str, &str)] = &[
    ("README.md", "share/doc/hsa-dispatch"),
    ("LICENSE-APACHE", "share/doc/hsa-dispatch"),
    ("LICENSE-MIT", "share/doc/hsa-dispatch"),
    ("docs", "share/doc/hsa-dispatch"),
    ("crates/capi/examples", "share/doc/hsa-dispatch"),
    ("crates/capi/include/hsad.h", "include"),
    ("crates/bench/examples", "share/doc/hsa-dispatch"),
    ("crates/bench/include/hsad_bench.h", "include"),
    ("crates/hsa-dispatch/include/hsad_resident.h", "include"),
    ("crates/capi/hsa-dispatch.pc", "lib/pkgconfig"),
];

/// What the program writes about itself, and where each shell or `man` looks for it.
const GENERATED: &[(&str, &str)] = &[
    ("generate man", "share/man/man1/hsa-dispatch.1"),
    ("generate bash", "share/bash-completion/completions/hsa-dispatch"),
    ("generate fish", "share/fish/vendor_completions.d/hsa-dispatch.fish"),
    ("generate zsh", "share/zsh/site-functions/_hsa-dispatch"),
];

fn dist(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), WrongUsage);
    let name = format!("hsa-dispatch-{}-{ARCH}-linux", env!("CARGO_PKG_VERSION"));
    let dist = fresh_dir("dist")?;
    let prefix = dist.join(&name);

    for (file, folder) in build()? {
        copy_into(&file, &prefix.join(folder))?;
    }
    for (file, folder) in FILES {
        copy_into(&root().join(file), &prefix.join(folder))?;
    }
    for (arguments, file) in GENERATED {
        let file = prefix.join(file);
        fs::create_dir_all(file.parent().context("a generated file has no folder")?)?;
        fs::write(file, output(&mut command(prefix.join("bin/hsa-dispatch"), arguments))?)?;
    }

    // Whoever built it, and with whatever umask, every user can read and run what is unpacked.
    let tarball = format!("{name}.tar.gz");
    let options = "--create --gzip --sort=name --owner=0 --group=0 --mode=u+rw,go=rX --file";
    run(command("tar", options).args([&tarball, &name]).current_dir(&dist))?;
    println!("{}", dist.join(tarball).display());
    Ok(())
}

/// Builds the packages, and returns each product with its folder in the tarball.
fn build() -> Result<Vec<(PathBuf, &'static str)>> {
    let mut build = cargo("build --release --locked --message-format json-render-diagnostics");
    build.args(PACKAGES.iter().flat_map(|package| ["--package", package]));
    let mut products = Vec::new();
    for message in output(&mut build)?.lines() {
        let message: Value = serde_json::from_str(message)?;
        let kinds = message["target"]["kind"].as_array().map_or(&[][..], Vec::as_slice);
        let is = |kind: &str| kinds.iter().any(|other| other == kind);
        let files = message["filenames"].as_array().into_iter().flatten();
        for file in files.filter_map(Value::as_str) {
            if is("bin") {
                products.push((file.into(), "bin"));
            } else if is("cdylib") && file.ends_with(".so")
                || is("staticlib") && file.ends_with(".a")
            {
                products.push((file.into(), "lib"));
            }
        }
    }
    Ok(products)
}

fn copy_into(source: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    run(command("cp", "--recursive").arg(source).arg(folder))
}
