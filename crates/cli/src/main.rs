//! The `hsa-dispatch` program.
//!
//! Results go to standard output, and all else to standard error.

mod built_in;
mod commands;
mod console;
mod device;
mod environment;
mod failure;
mod figures;
mod launch;
mod npy;
mod output;
mod preload;

use std::env;
use std::process::ExitCode;

use clap::Parser;

/// Run, inspect, benchmark and trace AMD GPU kernels through the HSA runtime, without HIP
#[derive(Debug, Parser)]
#[command(name = "hsa-dispatch", version)]
struct Cli {
    #[command(flatten)]
    device: device::DeviceOptions,
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    // Rust ignores SIGPIPE, which would turn `hsa-dispatch info | head` into a panic.
    // SAFETY: the default action runs none of our code, and no other thread exists yet.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    // The library takes an empty variable to be unset, and clap would take it for a value.
    for name in [device::DEVICE_VARIABLE, device::RUNTIME_VARIABLE] {
        if env::var_os(name).is_some_and(|value| value.is_empty()) {
            // SAFETY: no other thread exists yet.
            unsafe { env::remove_var(name) };
        }
    }
    let cli = Cli::parse();
    cli.command.run(&cli.device).unwrap_or_else(|error| failure::report(&error))
}
