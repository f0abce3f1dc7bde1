//! The environment that puts the tracer into a program and its children.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use hsa_dispatch::Device;
use hsa_sys::Library;
use virtual_gpu::Config;

use crate::commands::virtual_gpu::prepare as prepare_virtual;
use crate::device::DeviceOptions;
use crate::failure::WrongUsage;
use crate::shared_library::shared_library;

pub(super) fn prepare(command: &mut Command, device: &DeviceOptions) -> Result<()> {
    let tracer = shared_library("libhsa_dispatch_tracer.so")?;
    if let Device::Virtual(target) = device.decided().device {
        let config = Config::from_env().and_then(|config| match target {
            Some(target) => config.with_target(&target),
            None => Ok(config),
        });
        prepare_virtual(command, &config.map_err(|error| WrongUsage(error.to_string()))?, device)?;
    } else {
        prepare_hardware(command, device)?;
    }
    append(command, "LD_PRELOAD", &tracer)?;
    // The last tool to load is the first to see a call, and so sees what the program did.
    append(command, "HSA_TOOLS_LIB", &tracer)?;
    // Otherwise a runtime that finds one of AMD's newer profilers ignores that list.
    command.env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
    Ok(())
}

fn prepare_hardware(command: &mut Command, device: &DeviceOptions) -> Result<()> {
    command.env("HSA_DISPATCH_DEVICE", "hardware");
    let Some(named) = &device.runtime else { return Ok(()) };
    let library = Library::open(Some(named))?;
    let own_cxx = library.path().with_file_name("libstdc++.so.6");
    if own_cxx.exists() {
        append(command, "LD_PRELOAD", &own_cxx)?;
    }
    // Once it is loaded, it satisfies the program's request for the runtime's soname.
    append(command.env("HSA_DISPATCH_RUNTIME", library.path()), "LD_PRELOAD", library.path())
}

/// Adds `library` to the end of a list, which both variables separate with spaces.
fn append(command: &mut Command, variable: &str, library: &Path) -> Result<()> {
    ensure!(
        !library.as_os_str().as_bytes().iter().any(|byte| b" :\"\\".contains(byte)),
        "{variable} cannot hold {}\nfix: move it to a path without a space, colon, quote or backslash",
        library.display()
    );
    let set = command.get_envs().find(|&(name, _)| name == variable).and_then(|(_, list)| list);
    let mut list = set.map(OsStr::to_owned).or_else(|| env::var_os(variable)).unwrap_or_default();
    list.push(if list.is_empty() { "" } else { " " });
    list.push(library);
    command.env(variable, list);
    Ok(())
}
