//! The test programs: built once, then run in each pass, as many at a time as there are cores.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, mem};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::passes::{PYTEST, Pass};
use super::steps::Step;
use crate::parallel;
use crate::setup::python;
use crate::shell::{cargo, command, output, root, run, target_dir};

/// Far above any program's need. Without it, a test that hangs would hide the results of the rest.
const DEADLINE: &str = "15m";

pub(super) struct Suite {
    programs: Vec<TestProgram>,
    search_path: OsString,
    /// The folder that holds the Python package, with the module of this build.
    pub(super) python_path: PathBuf,
}

struct TestProgram {
    name: String,
    executable: PathBuf,
    crate_dir: PathBuf,
}

/// One test program in one pass.
struct Job<'a> {
    name: String,
    pass: &'a Pass,
    program: &'a TestProgram,
    filter: &'a str,
}

impl Suite {
    /// Builds the tests and all that they run: the program, the examples, the shared libraries.
    pub(super) fn build(python_bin: &Path) -> Result<Self> {
        let messages = output(&mut cargo(
            "build --workspace --lib --bins --examples --tests \
             --message-format json-render-diagnostics",
        ))?;
        let mut programs: Vec<_> = messages.lines().filter_map(test_program).collect();
        ensure!(!programs.is_empty(), "cargo built no tests");
        programs.sort_by(|one, other| one.name.cmp(&other.name));
        let (executable, crate_dir) = (python_bin.join("pytest"), root().to_owned());
        programs.insert(0, TestProgram { name: PYTEST.into(), executable, crate_dir });
        let python_path = python::link_package("debug")?;
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders = [python_bin.to_owned()].into_iter().chain(env::split_paths(&inherited));
        Ok(Self { programs, search_path: env::join_paths(folders)?, python_path })
    }

    /// Runs the jobs whose name, `PASS: PROGRAM`, contains `only`. Returns a step for each pass.
    pub(super) fn run(&self, passes: &[Pass], only: &str) -> Result<Vec<Step>> {
        let mut jobs = Vec::new();
        for pass in passes {
            for program in &self.programs {
                let name = format!("{}: {}", pass.name, program.name);
                let filter = pass.filter(&program.name).filter(|_| name.contains(only));
                jobs.extend(filter.map(|filter| Job { name, pass, program, filter }));
            }
        }
        ensure!(!jobs.is_empty(), "no pass or test program has {only:?} in its name");
        let results = parallel::map(&jobs, |job| {
            self.run_job(job).unwrap_or_else(|error| {
                eprintln!("-- {}: {error:#}", job.name);
                Step { name: job.name.clone(), ..Step::default() }
            })
        });
        let step_of = |pass: &Pass| {
            let own = jobs.iter().zip(&results).filter(|(job, _)| job.pass.name == pass.name);
            let mut sum =
                Step { name: format!("suite: {}", pass.name), passed: true, ..Step::default() };
            for (job, result) in own {
                (sum.time, sum.cpu_time) = (sum.time + result.time, sum.cpu_time + result.cpu_time);
                if !result.passed {
                    sum.name += if mem::take(&mut sum.passed) { ", in " } else { " and " };
                    sum.name += &job.program.name;
                }
            }
            sum
        };
        let is_run = |pass: &&Pass| jobs.iter().any(|job| job.pass.name == pass.name);
        Ok(passes.iter().filter(is_run).map(step_of).collect())
    }

    /// Prints the program's output in one piece, since other jobs run beside it.
    fn run_job(&self, Job { name, pass, program, filter }: &Job<'_>) -> Result<Step> {
        let mut test = command("timeout", &format!("--verbose --foreground {DEADLINE}"));
        test.arg(&program.executable).arg("--quiet").args(filter.split_whitespace());
        test.stdin(Stdio::null());
        test.current_dir(&program.crate_dir).env("CARGO_MANIFEST_DIR", &program.crate_dir);
        if program.name == PYTEST {
            self.configure_python(&mut test, pass);
        }
        // A file, because a pipe would stay open for as long as any process that a test left behind.
        let log = tempfile::NamedTempFile::new()?;
        test.stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
        let start = Instant::now();
        let child = self.configure(&mut test, pass).spawn().context("cannot start it")?;
        let mut step = Step::of_child(name, child, start)?;
        let mut bytes = Vec::new();
        log.reopen()?.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        // A filter that has fallen behind a test's name must not pass for success.
        step.passed &= filter.is_empty() || !text.contains("running 0 tests");
        let is_news = |line: &&str| {
            !step.passed
                || line.contains("skipped:")
                || line.starts_with("test result")
                || line.starts_with("SKIPPED")
                || line.contains(" passed")
        };
        let lines: Vec<_> = text.lines().filter(is_news).collect();
        eprintln!("-- {name}{}\n{}", if step.passed { "" } else { " FAILED" }, lines.join("\n"));
        Ok(step)
    }

    pub(super) fn run_doc_tests(&self, pass: &Pass) -> Result<()> {
        run(self.configure(&mut cargo("test --quiet --workspace --doc --no-fail-fast"), pass))
    }

    pub(super) fn run_doctor(&self, pass: &Pass) -> Result<()> {
        run(self.configure(&mut command(target_dir().join("debug/hsa-dispatch"), "doctor"), pass))
    }

    fn configure_python(&self, pytest: &mut Command, pass: &Pass) {
        // An installed package would bring its plugin along.
        pytest
            .env("PYTHONPATH", &self.python_path)
            .env("PYTEST_PLUGINS", "hsa_dispatch.pytest_plugin");
        // NumPy loads the system's C++ library, which is too old for a runtime that brings its own.
        let own_cxx = pass.runtime.with_file_name("libstdc++.so.6");
        if own_cxx.exists() {
            pytest.env("LD_PRELOAD", own_cxx);
        }
    }

    fn configure<'a>(&self, command: &'a mut Command, pass: &Pass) -> &'a mut Command {
        if let Some(options) = &pass.virtual_options {
            command.env("HSA_DISPATCH_VIRTUAL", options);
        }
        command
            .env("PATH", &self.search_path)
            .env("HSA_DISPATCH_RUNTIME", &pass.runtime)
            .env("HSA_DISPATCH_DEVICE", &pass.device)
            .env("HSA_DISPATCH_LIB_DIR", target_dir().join("debug"))
    }
}

/// Reads one of cargo's JSON messages, if it announces a test program.
fn test_program(message: &str) -> Option<TestProgram> {
    let message: Value = serde_json::from_str(message).ok()?;
    if message["profile"]["test"] != true {
        return None;
    }
    let crate_dir = Path::new(message["manifest_path"].as_str()?).parent()?.to_owned();
    let name =
        format!("{}/{}", crate_dir.file_name()?.display(), message["target"]["name"].as_str()?);
    Some(TestProgram { name, executable: message["executable"].as_str()?.into(), crate_dir })
}
