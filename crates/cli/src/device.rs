//! The global options, which choose the runtime and the GPU.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

/// The options that every command takes.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Device")]
pub(crate) struct DeviceOptions {
    /// auto, hardware or virtual[:TARGET]; auto is virtual only where there is no AMD GPU
    #[arg(long, global = true, env = "HSA_DISPATCH_DEVICE", default_value = "auto")]
    pub(crate) device: DeviceChoice,

    /// The GPU to use, as numbered by `info`
    #[arg(long, global = true, value_name = "N")]
    pub(crate) gpu: Option<usize>,

    /// The libhsa-runtime64 to load, instead of searching for one
    #[arg(long, global = true, env = "HSA_DISPATCH_RUNTIME", value_name = "PATH")]
    pub(crate) runtime: Option<PathBuf>,
}

/// The value of `--device`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum DeviceChoice {
    Auto,
    Hardware,
    Virtual(Option<String>),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.strip_prefix("virtual:")) {
            ("auto", _) => Ok(Self::Auto),
            ("hardware", _) => Ok(Self::Hardware),
            ("virtual", _) => Ok(Self::Virtual(None)),
            (_, Some(target)) => Ok(Self::Virtual(Some(target.into()))),
            _ => Err("expected auto, hardware, virtual or virtual:TARGET"),
        }
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Hardware => f.write_str("hardware"),
            Self::Virtual(None) => f.write_str("virtual"),
            Self::Virtual(Some(target)) => write!(f, "virtual:{target}"),
        }
    }
}
