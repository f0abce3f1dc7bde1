//! `virtual`: runs an unmodified program on the virtual GPU.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use hsa_dispatch::Device;
use hsa_sys::Library;
use virtual_gpu::Config;

use crate::device::DeviceOptions;
use crate::failure::WrongUsage;
use crate::shared_library::shared_library;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// gfx803, gfx906, gfx90a, gfx942 or gfx1030; join names with + for several GPUs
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
    program: Vec<OsString>,
}

/// Becomes the program, so that its output, signals and exit status are its own.
pub(crate) fn run(args: &Args, device: &DeviceOptions) -> Result<ExitCode> {
    let config = config(args, device).map_err(|error| WrongUsage(error.to_string()))?;
    let mut command = Command::new(&args.program[0]);
    prepare(command.args(&args.program[1..]), &config, device)?;
    Err(command.exec()).with_context(|| format!("cannot start {}", args.program[0].display()))
}

fn config(args: &Args, device: &DeviceOptions) -> Result<Config, virtual_gpu::Error> {
    let mut config = Config::from_env()?.with_options(args.options.as_deref().unwrap_or(""))?;
    if let (Some(target), _) | (_, Device::Virtual(Some(target))) = (&args.target, &device.device) {
        config = config.with_target(target)?;
    }
    if let Some(seed) = args.harsh {
        config = config.with_options(&format!("harsh={seed}"))?;
    }
    config.with_options(if args.check { "check" } else { "" })
}

/// Makes `command` and its children find the GPUs of `config`, on the runtime that was named.
pub(crate) fn prepare(
    command: &mut Command,
    config: &Config,
    device: &DeviceOptions,
) -> Result<()> {
    let mut libraries = vec![shared_library("libvirtual_gpu_preload.so")?];
    if let Some(named) = &device.runtime {
        // Once it is loaded, it satisfies the program's request for the runtime's soname.
        let runtime: PathBuf = Library::open(Some(named))?.path().into();
        command.env("HSA_DISPATCH_RUNTIME", &runtime);
        // A runtime that brings its own C++ library needs that one, not the program's older one.
        libraries.extend(Some(runtime.with_file_name("libstdc++.so.6")).filter(|own| own.exists()));
        libraries.push(runtime);
    }
    // The program's own list stays first, where a sanitizer's runtime insists on being.
    let mut preload = env::var_os("LD_PRELOAD").unwrap_or_default();
    for library in libraries {
        ensure!(
            !library.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)),
            "LD_PRELOAD cannot hold {}\nfix: move it to a path without a space or a colon",
            library.display()
        );
        preload.push(if preload.is_empty() { "" } else { ":" });
        preload.push(library);
    }
    command
        .env("LD_PRELOAD", preload)
        .env(Config::VARIABLE, config.to_string())
        // Programs that use our library attach the device themselves, and label their results.
        .env("HSA_DISPATCH_DEVICE", "virtual");
    Ok(())
}
