//! What a run and its workers say to each other: a task in the environment, and lines of JSON back.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::conditions::Round;
use crate::{Proof, SetUp};

pub(crate) const TASK_VARIABLE: &str = "HSA_DISPATCH_BENCH_TASK";
/// Starts each message, as the runtime and the user's kernel may print too.
const MARK: &str = "@hsa-dispatch ";

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Task {
    Describe,
    /// Measures the groups from `first` on, and in `first` perhaps without HIP, which crashed there.
    Measure {
        first: usize,
        without_hip: bool,
        process: u32,
        count_instructions: bool,
    },
    FirstDispatch {
        group: usize,
        case: usize,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    SetUp(Box<SetUp>),
    Alive,
    /// An outcome for each case of a group.
    Group(usize, Vec<Outcome>),
    /// When the first kernel had completed, on the monotonic clock.
    Dispatched(u64, Outcome),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Measured(Measured),
    Unavailable(String),
    Failed(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Measured {
    pub(crate) samples_ns: Vec<f32>,
    pub(crate) rounds: Vec<Round>,
    pub(crate) cpu_ns: Option<f32>,
    pub(crate) clock_error_ns: Option<f32>,
    pub(crate) launches: u64,
    pub(crate) proof: Proof,
    pub(crate) held: bool,
    pub(crate) note: Option<String>,
}

impl Message {
    /// If the run has gone, the worker is about to be killed, so a failure is of no interest.
    pub(crate) fn send(&self) {
        if let Ok(json) = serde_json::to_string(self) {
            let _ = io::stdout().write_all(format!("\n{MARK}{json}\n").as_bytes());
        }
    }

    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line.strip_prefix(MARK.as_bytes())?).ok()
    }
}
