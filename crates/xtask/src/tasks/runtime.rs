//! `cargo xtask runtime`

use anyhow::{Context, Error, Result, bail};

use super::{Task, WrongUsage};
use crate::setup::{rocm, rocm7};

pub(super) const TASK: Task = Task {
    name: "runtime",
    options: "6|7",
    about: "Put that ROCm under target if it is missing, and print the path for HSA_DISPATCH_RUNTIME",
    run: runtime,
};

fn runtime(arguments: &[String]) -> Result<()> {
    let prefix = match arguments {
        [version] if version == "6" => rocm::ensure()?.context(rocm::WHY_MISSING)?,
        [version] if version == "7" => rocm7::ensure()?.map_err(Error::msg)?,
        _ => bail!(WrongUsage),
    };
    println!("{}", prefix.join(rocm::RUNTIME).display());
    Ok(())
}
