//! The user's own kernel, described as for `run`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use hsa_dispatch_lab::{KernelArgument, UserKernel};

use crate::launch::{Argument, GridOptions, read_array};

#[derive(Debug, clap::Args)]
#[command(
    next_help_heading = "Your own kernel",
    mut_group("extent", |group| group.required(false)),
    mut_group("GridOptions", |group| group.requires("file")),
    mut_arg("group_size", |argument| argument.required(false)),
)]
pub(super) struct KernelOptions {
    /// A file with a kernel to measure instead of the built-in one
    #[arg(requires_all = ["kernel", "extent", "group_size"])]
    file: Option<PathBuf>,

    /// The kernel's name, as in the source or mangled
    kernel: Option<String>,

    #[command(flatten)]
    grid: Option<GridOptions>,

    /// Its arguments, in order; it runs many times on the same buffers, and none is saved
    #[arg(value_name = "ARG")]
    arguments: Vec<Argument>,
}

impl KernelOptions {
    pub(super) fn read(&self) -> Result<Option<UserKernel>> {
        let (Some(file), Some(name), Some(grid)) = (&self.file, &self.kernel, &self.grid) else {
            return Ok(None);
        };
        Ok(Some(UserKernel {
            file: file.clone(),
            name: name.clone(),
            grid: grid.grid(),
            arguments: self.arguments.iter().map(read).collect::<Result<_>>()?,
        }))
    }
}

fn read(argument: &Argument) -> Result<KernelArgument> {
    Ok(match argument {
        Argument::Value(_, bytes) => KernelArgument::Number(bytes.clone()),
        Argument::Bytes(bytes) => KernelArgument::Bytes(bytes.clone()),
        Argument::Local(bytes) => KernelArgument::Local(*bytes),
        Argument::Null => KernelArgument::Null,
        Argument::In(path) => KernelArgument::Input(read_array(path)?.data),
        Argument::InOut { from, .. } => KernelArgument::Output(read_array(from)?.data),
        Argument::Out { dtype, shape, .. } => {
            // The parser has checked that this does not overflow.
            let size = shape.iter().fold(dtype.size(), |size, length| size * length);
            let mut zeros = Vec::new();
            zeros.try_reserve_exact(size).with_context(|| format!("an output of {size} bytes"))?;
            zeros.resize(size, 0);
            KernelArgument::Output(zeros)
        }
    })
}
