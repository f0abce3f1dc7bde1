//! The test programs: built once, then run under each setting.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::shell::{cargo, command, output, run, target_dir};

/// Prefixes of the test programs that never load a runtime, so that one pass says all about them.
const WITHOUT_RUNTIME: &[&str] =
    &["amdgpu-isa/", "code-object/", "hsa-dispatch/hsa_dispatch", "xtask/"];

/// Far above any program's need. Without it, a test that hangs would hide the results of the rest.
const DEADLINE: &str = "15m";

/// One run of the suite.
#[derive(Clone)]
pub(super) struct Pass {
    pub(super) name: String,
    pub(super) runtime: PathBuf,
    pub(super) device: String,
    pub(super) virtual_options: Option<String>,
    /// Whether to run the tests that need no runtime too.
    pub(super) everything: bool,
}

pub(super) struct Suite {
    programs: Vec<TestProgram>,
    search_path: OsString,
}

struct TestProgram {
    name: String,
    executable: PathBuf,
    crate_dir: PathBuf,
}

impl Suite {
    /// Builds the tests and all that they run: the program, the examples, the shared libraries.
    pub(super) fn build(python_bin: &Path) -> Result<Self> {
        let messages = output(&mut cargo(
            "build --workspace --lib --bins --examples --tests \
             --message-format json-render-diagnostics",
        ))?;
        let programs: Vec<_> = messages.lines().filter_map(test_program).collect();
        ensure!(!programs.is_empty(), "cargo built no tests");
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders = [python_bin.to_owned()].into_iter().chain(env::split_paths(&inherited));
        Ok(Self { programs, search_path: env::join_paths(folders)? })
    }

    pub(super) fn run(&self, pass: &Pass) -> Result<()> {
        let mut failed = Vec::new();
        for TestProgram { name, executable, crate_dir } in &self.programs {
            if !pass.everything && WITHOUT_RUNTIME.iter().any(|prefix| name.starts_with(prefix)) {
                continue;
            }
            eprintln!("-- {name}");
            let mut test = command("timeout", &format!("--verbose --foreground {DEADLINE}"));
            test.arg(executable).arg("--quiet");
            test.current_dir(crate_dir).env("CARGO_MANIFEST_DIR", crate_dir);
            if let Err(error) = run(self.configure(&mut test, pass)) {
                eprintln!("error: {error:#}");
                failed.push(name.as_str());
            }
        }
        ensure!(failed.is_empty(), "tests failed in {}", failed.join(", "));
        Ok(())
    }

    pub(super) fn run_doc_tests(&self, pass: &Pass) -> Result<()> {
        run(self.configure(&mut cargo("test --quiet --workspace --doc --no-fail-fast"), pass))
    }

    pub(super) fn run_doctor(&self, pass: &Pass) -> Result<()> {
        run(self.configure(&mut command(target_dir().join("debug/hsa-dispatch"), "doctor"), pass))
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
