//! `cargo xtask test`: everything that CI does.

mod device;
mod lints;
mod passes;
mod steps;
mod suite;

use std::path::PathBuf;

use anyhow::Result;
use hsa_sys::Library;

use self::device::HARDWARE;
use self::passes::Rocm;
pub(super) use self::passes::SKIP_TEARING;
use self::steps::Steps;
use self::suite::Suite;
use super::{GENERATORS, Task, WrongUsage, release};
use crate::setup::{self, packages, python, rocm, rocm7};
use crate::shell::variable;

pub(super) const TASK: Task = Task {
    name: "test",
    options: "[--no-lints] [--only TEXT] [--seed N]...",
    about: "Install what is missing, then run the lints and the suite on each runtime and device",
    run: test,
};

struct Options {
    lints: bool,
    /// Runs nothing but the passes and test programs that have this in their name.
    only: Option<String>,
    /// The seeds of the harsh device. Each has passes of its own.
    seeds: Vec<u64>,
}

/// What set-up found or installed.
struct Tools {
    runtime: PathBuf,
    other_runtimes: Vec<Rocm>,
    python: PathBuf,
}

fn test(arguments: &[String]) -> Result<()> {
    let options = parse(arguments)?;
    let device = device::chosen()?;
    let mut steps = Steps::new();
    let tools = steps.require("set up", set_up)?;
    if options.lints && options.only.is_none() {
        steps.check("rustfmt", lints::rustfmt);
        steps.check("ruff and mypy", || lints::python(&tools.python));
        for task in GENERATORS {
            steps.check(&format!("{} are current", task.name), || (task.run)(&["--check".into()]));
        }
        steps.check("clippy", lints::clippy);
        steps.check("rustdoc", lints::rustdoc);
    }
    let suite = steps.require("build", || Suite::build(&tools.python))?;
    let passes = passes::all(&device, tools.runtime, &tools.other_runtimes, &options.seeds);
    if device == HARDWARE {
        // One clear reason, in place of the same failure in every test.
        steps.require("the GPU dispatches", || suite.run_doctor(&passes[0]))?;
    }
    if options.only.is_none() {
        steps.check("the release's Rust interface", release::compare);
        steps.check("the Python stubs", || lints::stubs(&tools.python, &suite.python_path));
        steps.check("doc tests", || suite.run_doc_tests(&passes[0]));
    }
    eprintln!("\n== the suite");
    steps.extend(suite.run(&passes, options.only.as_deref().unwrap_or_default())?);
    steps.finish()
}

fn parse(arguments: &[String]) -> Result<Options, WrongUsage> {
    let mut options = Options { lints: true, only: None, seeds: Vec::new() };
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--no-lints" => options.lints = false,
            "--only" => options.only = Some(arguments.next().ok_or(WrongUsage)?.clone()),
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
    let mut other_runtimes = Vec::new();
    for (major, prefix) in
        [(6, rocm::ensure()?.ok_or(rocm::WHY_MISSING.into())), (7, rocm7::ensure()?)]
    {
        match prefix {
            Ok(prefix) => other_runtimes.push(Rocm { major, runtime: prefix.join(rocm::RUNTIME) }),
            Err(reason) => eprintln!("skipped the passes on ROCr {major}: {reason}"),
        }
    }
    Ok(Tools { runtime, other_runtimes, python: python::ensure()? })
}
