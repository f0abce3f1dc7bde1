//! `run`: launches one kernel on arrays from files.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use hsa_dispatch::code_object::{Arg, ArgKind};
use hsa_dispatch::{ErrorKind, Packed, StreamOptions, Wait};

use crate::console::remark;
use crate::device::DeviceOptions;
use crate::launch::{self, Argument, GridOptions, HostArguments};

#[derive(Debug, clap::Args)]
#[command(after_help = launch::HELP)]
pub(crate) struct Args {
    /// A code object, an offload bundle, or a host program, library or archive with kernels
    file: PathBuf,

    /// The kernel's name, as in the source or mangled
    kernel: String,

    #[command(flatten)]
    grid: GridOptions,

    /// Stop the kernel and fail if it takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = launch::seconds)]
    timeout: Option<Duration>,

    /// Lay the arguments out as one C struct, whatever the metadata lists: for a kernel that takes
    /// a struct with pointers in it
    #[arg(long)]
    packed: bool,

    /// The kernel's arguments, in order
    #[arg(value_name = "ARG")]
    arguments: Vec<Argument>,
}

pub(super) fn run(args: &Args, options: &DeviceOptions) -> Result<ExitCode> {
    let arguments = HostArguments::read(&args.arguments)?;
    // SAFETY: running this file's code is what the user asked for.
    let kernel = unsafe { options.load(&args.file) }?.kernel(&args.kernel)?;
    for warning in arguments.warnings(kernel.metadata()).iter().filter(|_| !args.packed) {
        remark!("warning: {warning}");
    }
    let gpu = kernel.gpu();
    let mut arguments = arguments.upload(gpu)?;

    let wait = args.timeout.map_or(Wait::default(), |time| Wait::default().timeout(time));
    let mut stream = StreamOptions::new().wait(wait).create(gpu)?;
    // SAFETY: the user vouches for the kernel. Its buffers are ours alone, and no others exist.
    let launched = unsafe {
        match args.packed {
            true => stream.launch_recorded(&kernel, args.grid.grid(), Packed(&arguments.packed())),
            false => stream.launch_recorded(&kernel, args.grid.grid(), &arguments.args()),
        }
    };
    let done = launched.inspect_err(|refusal| {
        let may_be_struct = |arg: &Arg| arg.kind == ArgKind::ByValue && arg.size >= 8;
        let has_struct = kernel.metadata().explicit_args().any(may_be_struct);
        if refusal.kind() == ErrorKind::Arguments && has_struct && !args.packed {
            remark!("note: to give a struct field by field, with buffers among them, add --packed");
        }
    })?;
    stream.synchronize()?;

    let time = done.timing().map(|timing| format!(" in {:.1?}", timing.duration()));
    remark!("{} ran on {gpu}{}", args.kernel, time.unwrap_or_default());
    for file in arguments.save()? {
        remark!("saved {}", file.display());
    }
    Ok(ExitCode::SUCCESS)
}
