//! `cargo xtask test`: everything that CI does.

mod device;
mod lints;
mod steps;
mod suite;

use std::path::PathBuf;

use anyhow::Result;
use hsa_sys::Library;

use self::device::HARDWARE;
use self::steps::Steps;
use self::suite::{Pass, Suite};
use super::{GENERATORS, Task, WrongUsage};
use crate::setup::{self, packages, python, rocm};
use crate::shell::variable;

pub(super) const TASK: Task = Task {
    name: "test",
    options: "[--no-lints] [--seed N]...",
    about: "Install what is missing, then run the lints and the suite on each runtime and device",
    run: test,
};

struct Options {
    lints: bool,
    /// The seeds of the harsh device. Each costs a pass.
    seeds: Vec<u64>,
}

/// What set-up found or installed.
struct Tools {
    runtime: PathBuf,
    second_runtime: Option<PathBuf>,
    python: PathBuf,
}

fn test(arguments: &[String]) -> Result<()> {
    let options = parse(arguments)?;
    let device = device::chosen()?;
    let mut steps = Steps::default();
    let tools = steps.require("set up", set_up)?;
    if options.lints {
        steps.check("rustfmt", lints::rustfmt);
        steps.check("ruff and mypy", || lints::python(&tools.python));
        for task in GENERATORS {
            steps.check(&format!("{} are current", task.name), || (task.run)(&["--check".into()]));
        }
        steps.check("clippy", lints::clippy);
        steps.check("rustdoc", lints::rustdoc);
    }
    let suite = steps.require("build", || Suite::build(&tools.python))?;
    let passes = passes(&tools, &options, device);
    if passes[0].device == HARDWARE {
        // One clear reason, in place of the same failure in every test.
        steps.require("the GPU dispatches", || suite.run_doctor(&passes[0]))?;
    }
    steps.check("doc tests", || suite.run_doc_tests(&passes[0]));
    for pass in &passes {
        steps.check(&pass.name, || suite.run(pass));
    }
    steps.finish()
}

fn parse(arguments: &[String]) -> Result<Options, WrongUsage> {
    let mut options = Options { lints: true, seeds: Vec::new() };
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--no-lints" => options.lints = false,
            "--seed" => {
                let seed = arguments.next().and_then(|seed| seed.parse().ok());
                options.seeds.push(seed.ok_or(WrongUsage)?);
            }
            _ => return Err(WrongUsage),
        }
    }
    if options.seeds.is_empty() {
        options.seeds.push(1);
    }
    Ok(options)
}

fn set_up() -> Result<Tools> {
    use packages::{FOR_BINDINGS, FOR_DEMO, FOR_KERNELS, FOR_TESTS};
    packages::ensure(&[FOR_DEMO, FOR_KERNELS, FOR_BINDINGS, FOR_TESTS])?;
    setup::rust_components()?;
    let named = variable("HSA_DISPATCH_RUNTIME").map(PathBuf::from);
    let runtime = Library::open(named.as_deref())?.path().to_owned();
    let second_runtime = rocm::ensure()?.map(|prefix| prefix.join(rocm::RUNTIME));
    Ok(Tools { runtime, second_runtime, python: python::ensure()? })
}

/// The first pass runs every test. The others repeat those that depend on the runtime or device.
fn passes(tools: &Tools, options: &Options, device: String) -> Vec<Pass> {
    let file = tools.runtime.file_name().unwrap_or_default().display();
    let first = Pass {
        name: format!("suite: {device}, {file}"),
        runtime: tools.runtime.clone(),
        device,
        virtual_options: None,
        everything: true,
    };
    let mut repeat = Pass { everything: false, ..first.clone() };
    let mut passes = vec![first];
    // A real GPU may be newer than the second runtime, and has no harsh mode.
    if repeat.device == HARDWARE {
        return passes;
    }
    if let Some(runtime) = &tools.second_runtime {
        repeat.runtime.clone_from(runtime);
        let name = format!("suite: {}, ROCr {}", repeat.device, rocm::VERSION);
        passes.push(Pass { name, ..repeat.clone() });
    } else {
        eprintln!("skipped the second runtime: {}", rocm::WHY_MISSING);
    }
    passes.extend(options.seeds.iter().map(|seed| Pass {
        name: format!("suite: harsh device with the checker, seed {seed}"),
        virtual_options: Some(format!("harsh={seed},check,strict-doorbells")),
        ..repeat.clone()
    }));
    passes
}
