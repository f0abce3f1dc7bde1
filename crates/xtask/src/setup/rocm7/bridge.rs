//! Lets libraries that were built for a newer Debian load into any program on this one.
//!
//! They ask the C and C++ libraries for a few symbols and versions that Debian 12's lack. So their
//! lists of dependencies are changed to name a small library instead, which has those and depends
//! on the system's for the rest. Their code is not changed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::shell::{command, output, run};

const SOURCE: &str = include_str!("bridge.cpp");
const BRIDGE: &str = "librocm-bridge.so";
const BRIDGED: [&str; 2] = ["libc.so.6", "libstdc++.so.6"];
const VERSION_PREFIXES: [&str; 3] = ["GLIBC_", "GLIBCXX_", "CXXABI_"];

/// Whether `folder` has a bridge that was built from today's source.
pub(super) fn is_current(folder: &Path) -> bool {
    fs::read_to_string(folder.join("bridge.cpp")).is_ok_and(|source| source == SOURCE)
}

/// Builds the bridge in `folder`, and makes the shared libraries there use it.
pub(super) fn insert(folder: &Path) -> Result<()> {
    let libraries = shared_libraries(folder)?;
    // The loader demands each version of the library that is named for it, but then takes the
    // symbols from whichever has them. So the bridge declares all the versions, and leaves them empty.
    let needs = output(command("readelf", "--version-info").args(&libraries))?;
    let words = needs.split("Name: ").skip(1).filter_map(|rest| rest.split_whitespace().next());
    let versions: BTreeSet<_> =
        words.filter(|word| VERSION_PREFIXES.iter().any(|start| word.starts_with(start))).collect();
    let script: String = versions.iter().map(|version| format!("{version} {{}};\n")).collect();
    fs::write(folder.join("bridge.map"), script)?;
    fs::write(folder.join("bridge.cpp"), SOURCE)?;
    let flags = "-shared -fPIC bridge.cpp -Wl,--version-script=bridge.map -o";
    run(command("g++", flags).arg(BRIDGE).current_dir(folder))?;

    for library in &libraries {
        let replacements = BRIDGED.iter().flat_map(|old| ["--replace-needed", old, BRIDGE]);
        run(command("patchelf", "").args(replacements).arg(library))?;
        run(command("patchelf", "--set-rpath $ORIGIN").arg(library))?;
    }
    libraries.iter().try_for_each(|library| ensure_links(library))
}

fn shared_libraries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut libraries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name().to_string_lossy().contains(".so.") {
            libraries.push(entry.path());
        }
    }
    Ok(libraries)
}

fn ensure_links(library: &Path) -> Result<()> {
    let linked = command("ldd", "-r").arg(library).output().context("cannot start ldd")?;
    let report = String::from_utf8_lossy(&[linked.stdout, linked.stderr].concat()).into_owned();
    let is_lack = |line: &&str| line.contains("not found") || line.contains("undefined symbol");
    let lacks: Vec<_> = report.lines().filter(is_lack).collect();
    ensure!(
        lacks.is_empty(),
        "Debian's newest build of {} needs more than this system and the bridge have:\n{}\n\
         fix: add a symbol to setup/rocm7/bridge.cpp, or a library to FOR_ROCM_7",
        library.display(),
        lacks.join("\n")
    );
    Ok(())
}
