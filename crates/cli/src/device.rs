//! The global options, which choose the runtime and the GPU.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hsa_dispatch::{Device, Driver, Gpu, Module, PciAddress, Result, Runtime, RuntimeOptions};
use virtual_gpu::Config;

use crate::console::remark;

pub(crate) const DEVICE_VARIABLE: &str = "HSA_DISPATCH_DEVICE";
pub(crate) const RUNTIME_VARIABLE: &str = "HSA_DISPATCH_RUNTIME";

/// The options that every command takes.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Device")]
pub(crate) struct DeviceOptions {
    /// auto, hardware or virtual[:TARGET]; auto is virtual only where there is no AMD GPU
    #[arg(long, global = true, env = DEVICE_VARIABLE, default_value = "auto")]
    #[arg(value_parser = device)]
    pub(crate) device: Device,

    /// The GPU to use: its number in `info`, its UUID or its PCI address
    #[arg(long, global = true, value_name = "N", value_parser = gpu_name)]
    pub(crate) gpu: Option<String>,

    /// The libhsa-runtime64 to load, instead of searching for one
    #[arg(long, global = true, env = RUNTIME_VARIABLE, value_name = "PATH")]
    pub(crate) runtime: Option<PathBuf>,
}

impl DeviceOptions {
    /// The same options with `auto` decided. It says so if that means the virtual GPU.
    pub(crate) fn decided(&self) -> Self {
        let device = match &self.device {
            Device::Auto if Driver::probe() == Driver::NoGpu => {
                remark!("note: this machine has no AMD GPU, so the virtual GPU takes its place");
                Device::Virtual(None)
            }
            Device::Auto => Device::Hardware,
            chosen => chosen.clone(),
        };
        Self { device, ..self.clone() }
    }

    /// The virtual GPU of `HSA_DISPATCH_VIRTUAL`, with the target that `--device` names.
    pub(crate) fn virtual_config(&self) -> anyhow::Result<Config> {
        let config = Config::from_env().context(Config::VARIABLE)?;
        Ok(match &self.device {
            Device::Virtual(Some(target)) => config.with_target(target)?,
            _ => config,
        })
    }

    /// Starts the runtime.
    pub(crate) fn open(&self) -> Result<Runtime> {
        let options = RuntimeOptions::new().device(self.decided().device);
        match &self.runtime {
            Some(path) => options.library(path).open(),
            None => options.open(),
        }
    }

    /// Starts the runtime, and returns the chosen GPU or the first.
    pub(crate) fn gpu(&self) -> Result<Gpu> {
        self.open()?.find_gpu(self.gpu.as_deref().unwrap_or("0"))
    }

    /// Starts the runtime, and loads `file` on the chosen GPU or on the first that it fits.
    ///
    /// # Safety
    /// As for [`Gpu::load`].
    pub(crate) unsafe fn load(&self, file: &Path) -> Result<Module> {
        // SAFETY: the caller vouches for the file.
        unsafe { if self.gpu.is_some() { self.gpu()?.load(file) } else { self.open()?.load(file) } }
    }

    /// The options as a command line, for another run of this program.
    pub(crate) fn to_arguments(&self) -> Vec<OsString> {
        let mut arguments = vec!["--device".into(), self.device.to_string().into()];
        arguments.extend(self.gpu.iter().flat_map(|gpu| ["--gpu".into(), gpu.into()]));
        arguments.extend(self.runtime.iter().flat_map(|path| ["--runtime".into(), path.into()]));
        arguments
    }
}

/// An unknown target is wrong usage, so it is refused here and not when the GPU is attached.
fn device(text: &str) -> anyhow::Result<Device> {
    let device = text.parse()?;
    if let Device::Virtual(Some(target)) = &device {
        Config::default().with_target(target)?;
    }
    Ok(device)
}

fn gpu_name(text: &str) -> Result<String, &'static str> {
    let is_uuid = text.to_uppercase().starts_with("GPU-");
    let is_name = is_uuid || text.parse::<usize>().is_ok() || text.parse::<PciAddress>().is_ok();
    is_name.then(|| text.into()).ok_or("expected a number, a UUID or a PCI address from `info`")
}
