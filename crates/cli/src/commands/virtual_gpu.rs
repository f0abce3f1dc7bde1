//! `virtual`: runs an unmodified program on the virtual GPU.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use virtual_gpu::Config;

use crate::device::DeviceOptions;
use crate::failure::WrongUsage;
use crate::preload;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// gfx803, gfx906, gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1151 or gfx1201; join names
    /// with + for several GPUs
    #[arg(long)]
    target: Option<String>,

    /// Report dispatch mistakes, and exit with status 1 if there are any
    #[arg(long)]
    check: bool,

    /// Delay and reorder whatever the specification allows, as this seed decides
    #[arg(long, value_name = "SEED")]
    harsh: Option<u64>,

    /// More options, added to those in HSA_DISPATCH_VIRTUAL, such as gpus=2,large-bar
    #[arg(long, value_name = "LIST")]
    options: Option<String>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    program: Vec<OsString>,
}

/// Becomes the program, so that its output, signals and exit status are its own.
pub(super) fn run(args: &Args, options: &DeviceOptions) -> Result<ExitCode> {
    preload::refuse_gpu_option(options)?;
    let config = args.apply_to(options.virtual_config()?);
    let config = config.map_err(|error| WrongUsage(error.to_string()))?;
    let mut command = preload::command(&args.program, Some(&config), options.runtime.as_deref())?;
    Err(command.exec()).with_context(|| format!("cannot start {}", args.program[0].display()))
}

impl Args {
    fn apply_to(&self, config: Config) -> Result<Config, virtual_gpu::Error> {
        let mut config = config.with_options(self.options.as_deref().unwrap_or(""))?;
        if let Some(target) = &self.target {
            config = config.with_target(target)?;
        }
        if let Some(seed) = self.harsh {
            config = config.with_options(&format!("harsh={seed}"))?;
        }
        config.with_options(if self.check { "check" } else { "" })
    }
}
