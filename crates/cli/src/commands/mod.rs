//! The list of commands. Each has a file or folder with its `Args` and its `run`.

mod bench;
mod compare;
mod demo;
mod doctor;
mod generate;
mod info;
mod inspect;
mod report;
mod run;
mod selftest;
mod trace;
mod virtual_gpu;

use std::process::ExitCode;

use anyhow::Result;

use crate::device::DeviceOptions;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Dispatch the built-in kernels, check them and print the latency
    Demo,
    /// Show the runtime that was loaded, and its agents, memory and limits
    Info(info::Args),
    /// Say why this machine can or cannot dispatch, and how to fix it
    Doctor,
    /// List the targets, kernels and arguments in a file; needs no runtime
    Inspect(inspect::Args),
    /// Launch one kernel on values and .npy files
    Run(run::Args),
    /// Measure dispatch latency beside HIP and plain C
    Bench(Box<bench::Args>),
    /// Say what changed between two results of `bench`, beyond their noise
    Compare(compare::Args),
    /// Record the HIP calls, HSA calls and packets of an unmodified program
    Trace(trace::Args),
    /// Run an unmodified HSA or HIP program on the virtual GPU
    Virtual(virtual_gpu::Args),
    /// Check every assumption that the library makes about a GPU, and write a report
    Selftest(selftest::Args),
    /// Run `doctor`, `selftest` and `bench`, and write one archive to attach to a report
    Report(report::Args),
    /// Print the man page, completions for a shell, or the header of resident kernels
    Generate(generate::Args),
}

impl Command {
    pub(crate) fn run(&self, device: &DeviceOptions) -> Result<ExitCode> {
        match self {
            Self::Demo => demo::run(device),
            Self::Info(args) => info::run(args, device),
            Self::Doctor => doctor::run(device),
            Self::Inspect(args) => inspect::run(args),
            Self::Run(args) => run::run(args, device),
            Self::Bench(args) => bench::run(args, device),
            Self::Compare(args) => compare::run(args),
            Self::Trace(args) => trace::run(args, device),
            Self::Virtual(args) => virtual_gpu::run(args, device),
            Self::Selftest(args) => selftest::run(args, device),
            Self::Report(args) => report::run(args, device),
            Self::Generate(args) => generate::run(args),
        }
    }
}
