//! `doctor`: why this machine can or cannot dispatch.

use std::process::ExitCode;

use anyhow::Result;

use crate::device::DeviceOptions;

pub(super) fn run(options: &DeviceOptions) -> Result<ExitCode> {
    let library = hsa_sys::Library::open(options.runtime.as_deref())?;
    println!("runtime: {}", library.path().display());
    Ok(ExitCode::SUCCESS)
}
