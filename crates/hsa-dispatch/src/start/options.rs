//! Which runtime library to load, and which device to put under it.

use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fmt};

use hsa_sys::{HSA_STATUS_SUCCESS, HSA_SYSTEM_INFO_VERSION_MAJOR, Library};

use crate::error::{Error, Result, error};
use crate::runtime::{Driver, Runtime, driver, health};

/// What runs below the HSA runtime. As text: `auto`, `hardware` or `virtual[:TARGET]`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The machine's AMD GPUs.
    #[default]
    Hardware,
    /// The virtual GPU, with this target. It needs the `virtual-gpu` feature, and takes the rest
    /// from `HSA_DISPATCH_VIRTUAL`, where the default target is gfx90a.
    Virtual(Option<String>),
    /// The virtual GPU if the machine has no AMD GPU. One that is unusable stays an error.
    Auto,
}

impl Device {
    /// Attaches the virtual GPU if this choice calls for it, and returns its target.
    pub(super) fn attach(&self, library: &Library) -> Result<Option<String>> {
        match self {
            Self::Virtual(target) => attach_virtual(library, target.as_deref()).map(Some),
            Self::Auto if Driver::probe() == Driver::NoGpu => {
                attach_virtual(library, None).map(Some)
            }
            Self::Auto | Self::Hardware => {
                check_room(library, driver::visible_gpus()).map(|()| None)
            }
        }
    }
}

/// Fails if the runtime has yet to start, and would run out of addresses.
fn check_room(library: &Library, gpus: usize) -> Result<()> {
    let (get, mut version) = (library.api().hsa_system_get_info, 0_u16);
    // SAFETY: the attribute is a `uint16_t`. A runtime that has not started only says so.
    let status = unsafe { get(HSA_SYSTEM_INFO_VERSION_MAJOR, (&raw mut version).cast()) };
    let needs_room = gpus != 0 && status != HSA_STATUS_SUCCESS;
    if needs_room { driver::check_address_space(gpus) } else { Ok(()) }
}

#[cfg(feature = "virtual-gpu")]
fn attach_virtual(library: &Library, target: Option<&str>) -> Result<String> {
    let refused = |cause: virtual_gpu::Error| match cause {
        virtual_gpu::Error::Runtime { .. } => error!(InvalidInput, "{cause}").with_source(cause),
        _ => error!(InvalidInput, "cannot attach the virtual GPU: {cause}").with_source(cause),
    };
    let mut config = virtual_gpu::Config::from_env().map_err(refused)?;
    if let Some(target) = target {
        config = config.with_target(target).map_err(refused)?;
    }
    check_room(library, config.targets().len())?;
    // SAFETY: the handle is the HSA runtime's, which stays loaded. This library has not started it.
    unsafe { virtual_gpu::attach_or_join(library.handle(), &config) }.map_err(refused)?;
    let mut names: Vec<_> = config.targets().iter().map(|target| target.name()).collect();
    if names.iter().all(|name| *name == names[0]) {
        names.truncate(1);
    }
    Ok(target.map_or_else(|| names.join("+"), str::to_owned))
}

#[cfg(not(feature = "virtual-gpu"))]
fn attach_virtual(_: &Library, _: Option<&str>) -> Result<String> {
    Err(error!(Unsupported, "this program was built without the virtual GPU")
        .with_fix("enable the `virtual-gpu` feature of hsa-dispatch"))
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.strip_prefix("virtual:")) {
            ("auto", _) => Ok(Self::Auto),
            ("hardware", _) => Ok(Self::Hardware),
            ("virtual", _) => Ok(Self::Virtual(None)),
            (_, Some(target)) if !target.is_empty() => Ok(Self::Virtual(Some(target.into()))),
            _ => Err(error!(InvalidInput, "{text:?} is not a device")
                .with_fix("use auto, hardware, virtual or virtual:TARGET")),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Hardware => f.write_str("hardware"),
            Self::Virtual(None) => f.write_str("virtual"),
            Self::Virtual(Some(target)) => write!(f, "virtual:{target}"),
        }
    }
}

/// How to start the [`Runtime`]. What is set here wins over the environment.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct RuntimeOptions {
    device: Option<Device>,
    library: Option<PathBuf>,
}

impl RuntimeOptions {
    /// The choices of `HSA_DISPATCH_DEVICE` and `HSA_DISPATCH_RUNTIME`, or else the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses hardware or the virtual GPU.
    pub fn device(mut self, device: Device) -> Self {
        self.device = Some(device);
        self
    }

    /// Loads this `libhsa-runtime64`, and no other.
    pub fn library(mut self, path: impl Into<PathBuf>) -> Self {
        self.library = Some(path.into());
        self
    }

    /// Starts the runtime. If it is running, its device and library must be the ones chosen.
    pub fn open(self) -> Result<Runtime> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let device = match (self.device, variable("HSA_DISPATCH_DEVICE")) {
            (None, Some(text)) => {
                let device = text.to_string_lossy().parse::<Device>();
                Some(device.map_err(|cause| cause.during("HSA_DISPATCH_DEVICE"))?)
            }
            (device, _) => device,
        };
        let library = self.library.or_else(|| variable("HSA_DISPATCH_RUNTIME").map(PathBuf::from));
        super::open(device, library.as_deref())
    }
}

impl Runtime {
    /// Fails in a forked child of the process that started the runtime. It takes no lock, so code
    /// that builds on this crate can ask before it takes one that a lost thread may hold.
    pub fn check_process() -> Result<()> {
        health::check_fork()
    }
}
