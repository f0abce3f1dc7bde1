//! A launch as the command line describes it: the grid, and the arguments with their files.

mod argument;
mod buffers;
mod grid;
mod types;

use std::time::Duration;

pub(crate) use argument::{Argument, HELP};
pub(crate) use buffers::{HostArguments, read_array};
pub(crate) use grid::GridOptions;

/// Parses the value of a `--timeout`.
pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a positive number of seconds, such as 2.5")
}
