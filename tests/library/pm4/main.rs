//! Graphs that run as retained PM4, on the harsh virtual GPU with its checker.
//!
//! They are a program of their own, so that `cargo xtask sabotage` has little to build for each break.

mod random;
mod refusals;
mod replays;
#[expect(dead_code, reason = "the rest is for the other tests")]
#[path = "../support.rs"]
mod support;
#[expect(dead_code, reason = "the other tests run its `main`")]
#[path = "../../../crates/hsa-dispatch/examples/transformer/main.rs"]
mod transformer;
mod words;

use std::env;

use hsa_dispatch::{Gpu, Graph, GraphBuilder, Kernel};
use test_support::Compile;
use virtual_gpu::Device;

use crate::support::*;

const TARGETS: [&str; 3] = ["gfx1100", "gfx1151", "gfx1201"];

/// The options for a GPU that takes PM4: that of this pass if it does, and otherwise a gfx1100.
/// There are none on a runtime that is too old for any.
fn device_options(further: &str) -> Option<String> {
    let inherited = env::var("HSA_DISPATCH_VIRTUAL").unwrap_or_default();
    let target = TARGETS.into_iter().find(|target| inherited.contains(target));
    let harsh = if inherited.contains("harsh") { "" } else { "harsh," };
    let options = format!("target={},{harsh}check,{further}", target.unwrap_or(TARGETS[0]));
    runtime_knows("gfx1201").then(|| options.trim_end_matches(',').into())
}

/// Runs `body` in a process of its own, on such a GPU, whose checker must find nothing. The fences
/// of the vendor packet do not count there, so the commands have to do without.
#[track_caller]
fn on_pm4(options: &str, body: impl FnOnce(Gpu, &'static Device)) {
    let Some(options) = device_options(&format!("strict-fences,{options}")) else { return };
    on_virtual(&options, |gpu, device| {
        body(gpu, device);
        let findings = device.take_findings();
        assert!(findings.is_empty(), "{findings:#?}");
    });
}

fn try_pm4(builder: GraphBuilder) -> Graph {
    // SAFETY: the GPU is virtual.
    unsafe { builder.build_pm4() }
}

#[track_caller]
fn as_pm4(builder: GraphBuilder) -> Graph {
    let graph = try_pm4(builder);
    graph.pm4().unwrap();
    graph
}

/// Kernels of this folder's `kernels.hip`.
fn own_kernels<const N: usize>(gpu: Gpu, flags: &str, names: [&str; N]) -> [Kernel; N] {
    let code = Compile::bare_hip(include_str!("kernels.hip"), &gpu.properties().name);
    // SAFETY: the kernels have no constructors.
    let module = unsafe { gpu.load(code.flags("-fno-offload-uniform-block").flags(flags).build()) };
    let module = module.unwrap();
    names.map(|name| module.kernel(name).unwrap())
}
