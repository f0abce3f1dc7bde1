//! The list of commands. Each has a file or folder with its `Args` and its `run`.

mod doctor;
mod inspect;
pub(crate) mod virtual_gpu;

use std::process::ExitCode;

use anyhow::Result;

use crate::device::DeviceOptions;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Say why this machine can or cannot dispatch, and how to fix it
    Doctor,
    /// List the targets, kernels and arguments in a file; needs no runtime
    Inspect(inspect::Args),
    /// Run an unmodified HSA or HIP program on the virtual GPU
    Virtual(virtual_gpu::Args),
}

impl Command {
    pub(crate) fn run(&self, device: &DeviceOptions) -> Result<ExitCode> {
        match self {
            Self::Doctor => doctor::run(device),
            Self::Inspect(args) => inspect::run(args),
            Self::Virtual(args) => virtual_gpu::run(args, device),
        }
    }
}
