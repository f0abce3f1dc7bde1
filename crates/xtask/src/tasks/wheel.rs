//! `cargo xtask wheel`

use std::fs;

use anyhow::{Result, ensure};

use super::{Task, WrongUsage};
use crate::setup::python;
use crate::shell::{command, fresh_dir, run};

pub(super) const TASK: Task = Task {
    name: "wheel",
    options: "",
    about: "Make the Python package's wheel in target/wheel",
    run: wheel,
};

fn wheel(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), WrongUsage);
    let (pip, folder) = (python::ensure()?.join("pip"), fresh_dir("wheel")?);
    // maturin then tags it with the oldest glibc that the module runs on, as an index requires.
    let options = "wheel . --no-deps --disable-pip-version-check --verbose --wheel-dir";
    run(command(pip, options).arg(&folder).env("MATURIN_PEP517_ARGS", "--compatibility pypi"))?;
    for entry in fs::read_dir(folder)? {
        println!("{}", entry?.path().display());
    }
    Ok(())
}
