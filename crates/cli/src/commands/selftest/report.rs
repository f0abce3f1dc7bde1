//! The JSON report. It holds no user or host name.

use std::collections::BTreeMap;
use std::fs;

use serde::Serialize;

use super::checks::Check;
use super::child::{Ended, Outcome};
use crate::environment;

#[derive(Debug, Serialize)]
pub(super) struct Report {
    format: u32,
    program_version: &'static str,
    pub(super) passed: bool,
    pub(super) error: Option<String>,
    host: Host,
    environment: BTreeMap<String, String>,
    /// The number, in `info`, of the GPU that was checked.
    pub(super) gpu: Option<u64>,
    /// What `info --json` prints, or null if the runtime does not start.
    pub(super) info: serde_json::Value,
    pub(super) checks: Vec<CheckReport>,
}

#[derive(Debug, Serialize)]
struct Host {
    cpu: Option<String>,
    kernel: Option<String>,
    /// Only AMD's separately packaged driver has a version of its own.
    amdgpu_version: Option<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct CheckReport {
    pub(super) name: &'static str,
    claim: &'static str,
    pub(super) outcome: Outcome,
    detail: String,
    seconds: f64,
    stderr: String,
}

impl Report {
    pub(super) fn new() -> Self {
        Self {
            format: 1,
            program_version: env!("CARGO_PKG_VERSION"),
            passed: false,
            error: None,
            host: Host::read(),
            environment: environment::runtime_variables(),
            gpu: None,
            info: serde_json::Value::Null,
            checks: Vec::new(),
        }
    }
}

impl Host {
    fn read() -> Self {
        let read = |path| fs::read_to_string(path).ok().map(|text| text.trim().to_owned());
        let cpu = read("/proc/cpuinfo").and_then(|text| {
            let line = text.lines().find(|line| line.starts_with("model name"))?;
            Some(line.split_once(':')?.1.trim().to_owned())
        });
        Self {
            cpu,
            kernel: read("/proc/sys/kernel/osrelease"),
            amdgpu_version: read("/sys/module/amdgpu/version"),
        }
    }
}

impl CheckReport {
    pub(super) fn new(check: &Check, ended: Ended) -> Self {
        Self {
            name: check.name,
            claim: check.claim,
            outcome: ended.outcome,
            detail: ended.explanation(),
            seconds: ended.time.as_secs_f64(),
            stderr: ended.stderr,
        }
    }
}
