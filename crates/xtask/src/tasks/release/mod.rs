//! `cargo xtask release`: programs that were written against the last release still work.
//!
//! `tests/release/api` lists what each public crate promised then, one promise a line. The same
//! listing is made from rustdoc's JSON for today's crates, and must have all of those lines. It
//! needs no history and no network.

mod docs;
mod promises;
mod spell;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use self::docs::{Crate, Names, list};
use self::promises::Promises;
use super::{Task, WrongUsage};
use crate::shell::{cargo, output, root, run, target_dir};

pub(super) const TASK: Task = Task {
    name: "release",
    options: "[--api | --freeze]",
    about: "Compare the public crates with the last release, and run that release's examples",
    run: release,
};

/// The packages whose Rust interface is public.
const PUBLIC: &[&str] =
    &["amdgpu-isa", "code-object", "hsa-dispatch", "hsa-dispatch-ops", "hsa-sys", "virtual-gpu"];

const RUSTDOC_FLAGS: &str = "-Z unstable-options --output-format json --document-hidden-items";
/// Lines of the listing that changed in a way that breaks no program, each below its reason.
const ACCEPTED: &str = "tests/release/accepted.txt";

fn release(arguments: &[String]) -> Result<()> {
    match arguments {
        [] => compare().and(run(&mut cargo("test --quiet --package release-tests"))),
        [flag] if flag == "--api" => compare(),
        [flag] if flag == "--freeze" => freeze(),
        _ => bail!(WrongUsage),
    }
}

/// Fails if today's crates break a promise of the release.
pub(super) fn compare() -> Result<()> {
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        anyhow::Ok(lines.map(String::from).collect::<BTreeSet<_>>())
    };
    let released = PUBLIC.iter().map(|name| read(listing(name))).collect::<Result<Vec<_>>>()?;
    let mut accepted = read(root().join(ACCEPTED))?;
    let mut broken = 0;
    for ((package, released), today) in PUBLIC.iter().zip(&released).zip(promises(&released)?) {
        for promise in today.broken(released) {
            if !accepted.remove(&format!("{package}: {promise}")) {
                broken += 1;
                eprintln!("- {package}: {promise}");
                if let Some(successor) = today.successor(promise, released) {
                    eprintln!("+ {package}: {successor}");
                }
            }
        }
    }
    ensure!(
        broken == 0,
        "{broken} promises of the release are gone (-), some for a changed one (+)\n\
         fix: keep them, or copy a line that breaks no program to {ACCEPTED}, with the reason"
    );
    ensure!(accepted.is_empty(), "{ACCEPTED} excuses what is not broken: {accepted:#?}");
    eprintln!("{} promises hold", released.iter().map(BTreeSet::len).sum::<usize>());
    Ok(())
}

/// Makes today's interface the one to keep.
fn freeze() -> Result<()> {
    for (package, today) in PUBLIC.iter().zip(promises(&vec![BTreeSet::new(); PUBLIC.len()])?) {
        let lines: String = today.stated.iter().map(|line| format!("{line}\n")).collect();
        let heading = "# Written by `cargo xtask release --freeze`. Do not edit.\n";
        fs::write(listing(package), format!("{heading}{lines}"))?;
    }
    Ok(())
}

fn listing(package: &str) -> PathBuf {
    root().join(format!("tests/release/api/{package}.txt"))
}

/// What each of [`PUBLIC`] promises today, with items named as in `released` where they still can be.
fn promises(released: &[BTreeSet<String>]) -> Result<Vec<Promises>> {
    let crates = document()?;
    let names = Names::new(&crates, released);
    let metadata = output(&mut cargo("metadata --no-deps --format-version 1"))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let of_package = |(package, docs): (&&str, &Crate)| {
        let mut promises = Promises::of(docs, &names);
        let manifest = list(&metadata["packages"]).iter().find(|other| other["name"] == *package);
        promises.add_features(&manifest.unwrap_or(&Value::Null)["features"]);
        promises
    };
    Ok(PUBLIC.iter().zip(&crates).map(of_package).collect())
}

/// With default features, so that an item that moves behind a feature counts as gone.
fn document() -> Result<Vec<Crate>> {
    // JSON output is unstable. Were cargo itself given the variable that allows it, some build
    // scripts would notice, and their crates would be built again.
    let rustdoc = target_dir().join("unstable-rustdoc");
    fs::write(&rustdoc, "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n")?;
    fs::set_permissions(&rustdoc, fs::Permissions::from_mode(0o755))?;
    run(cargo("doc --quiet --lib --no-deps")
        .args(PUBLIC.iter().flat_map(|package| ["--package", package]))
        .env("RUSTDOC", rustdoc)
        .env("RUSTDOCFLAGS", format!("{RUSTDOC_FLAGS} --cap-lints allow")))?;
    let file = |package: &str| target_dir().join(format!("doc/{}.json", package.replace('-', "_")));
    PUBLIC.iter().map(|package| Crate::read(&file(package))).collect()
}
