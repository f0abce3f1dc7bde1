//! Puts our shared libraries, and the chosen runtime, into another program and its children.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use hsa_sys::Library;
use virtual_gpu::Config;

use crate::device::{DEVICE_VARIABLE, DeviceOptions, RUNTIME_VARIABLE};
use crate::failure::WrongUsage;

const FOLDER_VARIABLE: &str = "HSA_DISPATCH_LIB_DIR";
const VIRTUAL_GPU: &str = "libvirtual_gpu_preload.so";
/// Where that library, as the loader's auditor, finds the runtime to give out for every name.
const ONLY_RUNTIME_VARIABLE: &str = "HSA_DISPATCH_ONLY_RUNTIME";

/// What `LD_PRELOAD` or `HSA_TOOLS_LIB` takes for a separator or a quote.
const SPECIAL_IN_LISTS: &[u8] = b" :\"\\";

/// Refuses the global option that cannot reach another program.
pub(crate) fn refuse_gpu_option(options: &DeviceOptions) -> Result<()> {
    let message = "the program chooses its own GPU, so --gpu does not apply\n\
                   fix: set ROCR_VISIBLE_DEVICES to limit its choice";
    ensure!(options.gpu.is_none(), WrongUsage(message.into()));
    Ok(())
}

/// `program` and its arguments, on the virtual GPU of `config` or else on hardware.
pub(crate) fn command(
    program: &[OsString],
    config: Option<&Config>,
    runtime: Option<&Path>,
) -> Result<Command> {
    let mut command = Command::new(&program[0]);
    // Programs that use our library attach the device themselves, and label their results.
    let device = if config.is_some() { "virtual" } else { "hardware" };
    command.args(&program[1..]).env(DEVICE_VARIABLE, device);
    if let Some(config) = config {
        command.env(Config::VARIABLE, config.to_string());
        add_ours(&mut command, "LD_PRELOAD", VIRTUAL_GPU)?;
    }
    if runtime.is_some() {
        add_runtime(&mut command, Library::open(runtime)?.path())?;
    }
    Ok(command)
}

/// Preloads the tracer, and has the runtime load it as a tool.
pub(crate) fn add_tracer(command: &mut Command) -> Result<()> {
    let tracer = add_ours(command, "LD_PRELOAD", "libhsa_dispatch_tracer.so")?;
    // The last tool to load is the first to see a call, and so sees what the program did.
    append(command, "HSA_TOOLS_LIB", " ", &tracer);
    // Otherwise a runtime that finds one of AMD's newer profilers ignores that list.
    command.env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
    Ok(())
}

/// Makes `runtime` the only one that the program can load.
fn add_runtime(command: &mut Command, runtime: &Path) -> Result<()> {
    ensure!(
        !holds_any(runtime, b" :"),
        "LD_PRELOAD cannot hold {}\nfix: move it to a path without a space or a colon",
        runtime.display()
    );
    // A runtime that brings its own C++ library needs that one, not the program's older one.
    let own_cxx = runtime.with_file_name("libstdc++.so.6");
    if own_cxx.exists() {
        append(command, "LD_PRELOAD", ":", &own_cxx);
    }
    append(command.env(RUNTIME_VARIABLE, runtime), "LD_PRELOAD", ":", runtime);
    add_ours(command.env(ONLY_RUNTIME_VARIABLE, runtime), "LD_AUDIT", VIRTUAL_GPU).map(drop)
}

/// Adds our library `file` to the loader's `list`, and returns the name that the loader finds it by.
fn add_ours(command: &mut Command, list: &str, file: &str) -> Result<PathBuf> {
    let folder = folder_with(file)?;
    let mut name = folder.join(file);
    // The search path can hold spaces. It is the second choice, since programs replace it.
    if holds_any(&folder, SPECIAL_IN_LISTS) {
        ensure!(
            !holds_any(&folder, b":;"),
            "the loader cannot be told of {}\nfix: move it to a path without a colon or a semicolon",
            name.display()
        );
        append(command, "LD_LIBRARY_PATH", ":", &folder);
        name = file.into();
    }
    append(command, list, ":", &name);
    Ok(name)
}

fn holds_any(path: &Path, bytes: &[u8]) -> bool {
    path.as_os_str().as_bytes().iter().any(|byte| bytes.contains(byte))
}

/// The program's own list stays first, where a sanitizer's runtime insists on being.
fn append(command: &mut Command, variable: &str, separator: &str, entry: &Path) {
    let set = command.get_envs().find(|&(name, _)| name == variable).and_then(|(_, list)| list);
    let mut list = set.map(OsStr::to_owned).or_else(|| env::var_os(variable)).unwrap_or_default();
    list.push(if list.is_empty() { "" } else { separator });
    list.push(entry);
    command.env(variable, list);
}

/// The absolute path of the folder that holds `file`, or an error that says how to get it.
pub(crate) fn folder_with(file: &str) -> Result<PathBuf> {
    let folders = folders()?;
    if let Some(found) = folders.iter().find(|folder| folder.join(file).is_file()) {
        return Ok(found.clone());
    }
    let tried: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
    bail!(
        "this command needs {file}, which is not in {}\n\
         fix: `cargo install` leaves shared libraries out. Use the release tarball, or run \
         `cargo build --release` in a checkout and set {FOLDER_VARIABLE} to its target/release",
        tried.join(" or ")
    )
}

/// A folder that the user names is the only one: a fallback could take another version's library.
fn folders() -> Result<Vec<PathBuf>> {
    if let Some(folder) = env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        return Ok(vec![path::absolute(folder)?]);
    }
    let program = env::current_exe().context("cannot find this program's own path")?;
    let bin = program.parent().unwrap_or(&program);
    let lib = bin.parent().unwrap_or(bin).join("lib");
    Ok(vec![bin.into(), lib.join("hsa-dispatch"), lib])
}
