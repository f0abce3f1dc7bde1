//! `trace`: real programs on the virtual GPU, and their traces as Perfetto's own schema reads them.

mod calls;
mod later;
mod options;
mod process;
mod programs;
mod stored;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use test_support::{Compile, Finished, run, runtime_library};

use crate::folder::Folder;
use crate::program;

/// A slice or an instant, as `read_trace.py` prints it.
#[derive(Debug, PartialEq, Deserialize)]
struct Slice {
    name: String,
    category: String,
    pid: u32,
    tid: u32,
    track: String,
    start: u64,
    end: u64,
    args: BTreeMap<String, Value>,
    parent: Option<usize>,
    arrow_from: Option<usize>,
}

#[derive(Debug, Deserialize)]
struct Trace {
    labels: Vec<String>,
    open_slices: usize,
    /// In the order of their starts.
    slices: Vec<Slice>,
}

impl Trace {
    fn read(path: &Path) -> Self {
        let trace = Self::read_unfinished(path);
        assert_eq!(trace.open_slices, 0);
        trace
    }

    fn read_unfinished(path: &Path) -> Self {
        let mut command = Command::new("python3");
        let printed = run(command.args(["-c", include_str!("read_trace.py")]).arg(path));
        serde_json::from_str(&printed.expect_code(0).stdout).unwrap()
    }

    fn of(&self, category: &str) -> Vec<&Slice> {
        self.slices.iter().filter(|slice| slice.category == category).collect()
    }

    fn named(&self, name: &str) -> Vec<&Slice> {
        self.slices.iter().filter(|slice| slice.name == name).collect()
    }

    /// Without the calls that ROCr 6.3 itself makes through its table while it loads code.
    fn hsa_calls(&self) -> Vec<&Slice> {
        let is_hsa = |slice: &&Slice| ["hsa", "signals", "indices"].contains(&&*slice.category);
        let is_the_runtimes = |slice: &Slice| {
            slice.parent.is_some_and(|parent| self.slices[parent].name == "hsa_executable_freeze")
        };
        self.slices.iter().filter(is_hsa).filter(|slice| !is_the_runtimes(slice)).collect()
    }

    /// The dispatches that the GPU ran.
    fn kernels(&self) -> Vec<&Slice> {
        self.of("gpu").into_iter().filter(|slice| slice.args["type"] == "dispatch").collect()
    }

    /// The calls that an execution's arrow starts in, innermost first.
    fn causes(&self, execution: &Slice) -> Vec<&Slice> {
        let packet = &self.slices[execution.arrow_from.expect("an arrow")];
        let parent = |slice: &&Slice| slice.parent.map(|index| &self.slices[index]);
        std::iter::successors(parent(&packet), parent).collect()
    }

    /// Every packet is there once, ran after its submission, and kept to its barrier bit.
    fn assert_valid_order(&self) {
        let mut queues = BTreeMap::<_, Vec<_>>::new();
        for execution in self.of("gpu") {
            let packet = &self.slices[execution.arrow_from.expect("an arrow")];
            assert!(packet.args.iter().all(|(name, value)| execution.args[name] == *value));
            assert!(packet.start < execution.start && execution.parent.is_none());
            queues.entry(execution.number("queue")).or_default().push(execution);
        }
        assert_eq!(self.of("gpu").len(), self.of("packet").len());
        for mut executions in queues.into_values() {
            executions.sort_by_key(|execution| execution.number("index"));
            let mut busy_until = 0;
            for (index, execution) in executions.into_iter().enumerate() {
                assert_eq!(execution.number("index"), index as u64);
                if execution.args["barrier"] == true {
                    assert!(execution.end + CLOCK_SLACK >= busy_until, "{execution:?}");
                    let is_dispatch = execution.args["type"] == "dispatch";
                    assert!(!is_dispatch || execution.start + CLOCK_SLACK >= busy_until);
                }
                let correction = execution.args.get("correction_ns").and_then(Value::as_u64);
                busy_until = busy_until.max(execution.end - correction.unwrap_or(0));
            }
        }
    }
}

/// How far the runtime's conversions of two GPU times may disagree, in nanoseconds.
const CLOCK_SLACK: u64 = 5_000;

impl Slice {
    fn number(&self, name: &str) -> u64 {
        self.args[name].as_u64().unwrap()
    }
}

fn names<'a>(slices: impl IntoIterator<Item = &'a Slice>) -> Vec<&'a str> {
    slices.into_iter().map(|slice| &*slice.name).collect()
}

/// The rest of each line of the program's output that starts with `word`.
fn printed<'a>(finished: &'a Finished, word: &str) -> Vec<&'a str> {
    finished.stdout.lines().filter_map(|line| line.strip_prefix(word)?.strip_prefix(' ')).collect()
}

/// `subcommand` up to the program's name, in `folder`, with the checker on.
fn command(folder: &Folder, subcommand: &str) -> Command {
    let mut command = program(&format!("{subcommand} --"));
    let options = env::var("HSA_DISPATCH_VIRTUAL").unwrap_or_else(|_| "check".into());
    // Cargo puts both libraries, which are dev-dependencies, beside this test.
    command.env("HSA_DISPATCH_LIB_DIR", env::current_exe().unwrap().parent().unwrap());
    command.env("HSA_DISPATCH_DEVICE", "virtual:gfx90a").env("HSA_DISPATCH_VIRTUAL", options);
    command.env("HSA_DISPATCH_RUNTIME", runtime_library()).current_dir(folder.path(""));
    command
}

fn kernels() -> PathBuf {
    let kernels = Compile::bare_hip(include_str!("kernels.hip"), "gfx90a");
    kernels.flags("-mcode-object-version=4").build()
}

const DESCRIPTION: &str = include_str!("description.h");

fn raw_program() -> PathBuf {
    let source = format!("{DESCRIPTION}#line 1\n{}", include_str!("raw.cpp"));
    Compile::new("g++", "cpp", &source).flags("-pthread -lhsa-runtime64").build()
}

/// `trace` with `options`, on a scene of `raw.cpp`.
fn scene(folder: &Folder, options: &str, scene: &str) -> Command {
    let mut command = command(folder, &format!("trace {options}"));
    command.arg(raw_program()).arg(kernels()).args(scene.split(' '));
    command
}

/// Traces a scene that succeeds.
fn traced(options: &str, name: &str) -> (Finished, Trace) {
    let folder = Folder::new();
    let mut finished = run(&mut scene(&folder, options, name)).expect_code(0);
    // Debian's build of ROCr 7 says this of its own signals, with or without the tracer.
    let lines = finished.stderr.split_inclusive('\n');
    finished.stderr = lines.filter(|line| !line.starts_with("Warning: Resource leak")).collect();
    assert_eq!(folder.names(), ["trace.pftrace"]);
    (finished, Trace::read(&folder.path("trace.pftrace")))
}
