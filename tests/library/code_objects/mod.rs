//! Whatever compilers produce, loaded and launched. Most tests are faults that people have reported
//! against other launchers. The program's tests run every kernel of the corpus.

mod arguments;
mod geometry;
mod loading;
mod machines;
mod oddities;
mod phases;
mod printf;
mod routes;
mod unserved;

use std::env;
use std::path::{Path, PathBuf};

use hsa_dispatch::{Args, Error, Grid, Kernel, Module, Result};
use test_support::{Compile, Finished, corpus, isolated_with};

use crate::support::gpu;

/// The corpus is built for gfx90a. On any other GPU, `body` runs on a virtual one instead.
fn on_gfx90a(body: impl FnOnce()) {
    if gpu().properties().name == "gfx90a" { body() } else { drop(alone_on_gfx90a(body)) }
}

/// Like [`on_gfx90a`], always in a process of its own.
fn alone_on_gfx90a(body: impl FnOnce()) -> Option<Finished> {
    let fits = gpu().properties().name == "gfx90a";
    isolated_with(if fits { &[] } else { &[("HSA_DISPATCH_DEVICE", "virtual:gfx90a")] }, body)
}

/// Runs `body` on virtual GPUs with these options.
fn on_virtual(options: &str, body: impl FnOnce()) {
    isolated_with(&[("HSA_DISPATCH_DEVICE", "virtual"), ("HSA_DISPATCH_VIRTUAL", options)], body);
}

fn load(path: impl AsRef<Path>) -> Module {
    // SAFETY: the tests' files have sound constructors.
    unsafe { gpu().load(path) }.unwrap()
}

fn kernel(file: &str, name: &str) -> Kernel {
    load(corpus(file)).kernel(name).unwrap()
}

/// Launches on a new stream, and waits.
fn run(kernel: &Kernel, grid: Grid, args: impl Args) -> Result<()> {
    let mut stream = kernel.gpu().stream()?;
    // SAFETY: each test passes buffers that are large enough for its grid.
    unsafe { stream.launch(kernel, grid, args) }?;
    stream.synchronize()
}

fn one() -> Grid {
    Grid::items(1).group_size(1)
}

#[track_caller]
fn assert_says(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "`{words}` is not in: {error}");
}

/// HIP with its headers, by clang 19 as code object v5. `HIP_DEVICE_LIB_PATH` names other libraries.
fn hip_v5(source: &str) -> Compile {
    Compile::new("clang-19", "hip", source)
        .flags("--cuda-device-only --offload-arch=gfx90a --rocm-path=/usr -O2")
        .flags(&device_libraries())
}

fn assemble(source: &str, target: &str) -> PathBuf {
    let flags = format!("--target=amdgcn-amd-amdhsa -mcpu={target} -mcode-object-version=4");
    Compile::new("clang-19", "s", source).flags(&flags).build()
}

fn device_libraries() -> String {
    let debian = format!("/usr/lib/{}-linux-gnu/amdgcn/bitcode", env::consts::ARCH);
    format!("--rocm-device-lib-path={}", env::var("HIP_DEVICE_LIB_PATH").unwrap_or(debian))
}
