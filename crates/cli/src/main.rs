//! The `hsa-dispatch` program.
//!
//! Results go to standard output, and all else to standard error.

// Until every command has landed.
#![allow(dead_code)]

mod commands;
mod device;
mod failure;
mod npy;
mod output;
mod shared_library;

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
    let cli = Cli::parse();
    cli.command.run(&cli.device).unwrap_or_else(|error| failure::report(&error))
}
