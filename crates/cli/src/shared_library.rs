//! Finds the shared libraries that some commands put into another program.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, bail};

const FOLDER_VARIABLE: &str = "HSA_DISPATCH_LIB_DIR";

/// The absolute path of our shared library `file`, or an error that says how to get it.
pub(crate) fn shared_library(file: &str) -> Result<PathBuf> {
    let folders = folders()?;
    if let Some(found) = folders.iter().find_map(|folder| folder.join(file).canonicalize().ok()) {
        return Ok(found);
    }
    let tried: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
    bail!(
        "this command needs {file}, which is not in {}\n\
         fix: `cargo install` leaves shared libraries out. Use the release tarball, or run \
         `cargo build --release` in a checkout and set {FOLDER_VARIABLE} to its target/release",
        tried.join(" or ")
    )
}

/// A folder that the user names is the only one: a fallback could take another version's library.
fn folders() -> Result<Vec<PathBuf>> {
    if let Some(folder) = env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        return Ok(vec![path::absolute(folder)?]);
    }
    let program = env::current_exe().context("cannot find this program's own path")?;
    let bin = program.parent().unwrap_or(&program);
    let lib = bin.parent().unwrap_or(bin).join("lib");
    Ok(vec![bin.into(), lib.join("hsa-dispatch"), lib])
}
