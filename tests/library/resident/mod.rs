//! Resident kernels. The functions are those of `functions.hip`.

mod calls;
mod compilers;
mod failures;
mod life;
mod ordering;

use std::time::Duration;

use hsa_dispatch::{Args, Gpu, Module, Pod, Resident, ResidentOptions, Result, Ticket};
use test_support::Compile;

use crate::support::PATIENTLY;

/// The kernel then ends only when it is told to.
const NEVER_IDLE: Duration = Duration::MAX;

/// The header is part of the text, so that a change to it is compiled anew.
fn with_header(source: &str) -> String {
    source.replace("#include <hsad_resident.h>", Resident::HEADER)
}

fn module(gpu: Gpu) -> Module {
    let source = with_header(include_str!("functions.hip"));
    // SAFETY: the code has no constructors.
    unsafe { gpu.load(Compile::bare_hip(&source, &gpu.properties().name).build()) }.unwrap()
}

/// Groups of several waves.
fn options_of(module: &Module) -> ResidentOptions {
    module.resident("worker").unwrap().group_size(128).wait(PATIENTLY)
}

fn options(gpu: Gpu) -> ResidentOptions {
    options_of(&module(gpu))
}

fn call<R: Pod>(worker: &mut Resident, name: &str, args: impl Args) -> Result<R> {
    // SAFETY: each test passes buffers that are long enough for the function.
    unsafe { worker.call(&worker.function(name)?, args) }
}

fn post(worker: &mut Resident, name: &str, args: impl Args) -> Result<Ticket> {
    // SAFETY: as for `call`.
    unsafe { worker.post(&worker.function(name)?, args) }
}
