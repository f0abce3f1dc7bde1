//! What a run and its workers say to each other: a task in the environment, and lines of JSON back.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::conditions::Round;
use crate::{Proof, SetUp};

pub(crate) const TASK_VARIABLE: &str = "HSA_DISPATCH_BENCH_TASK";
/// Starts each message, as the runtime and the user's kernel may print too.
const MARK: &str = "@hsa-dispatch ";
const TURN: &str = "@hsa-dispatch turn ";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Task {
    Describe,
    /// Measures the groups from `first` on, without the cases that have crashed a worker.
    Measure {
        first: usize,
        /// Each is a group and a case.
        without: Vec<(usize, usize)>,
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
    /// Packets and driver calls for each operation.
    pub(crate) traffic: Option<[f32; 2]>,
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

/// Leaves word that a case with foreign code is about to run, in case that ends the process. It
/// goes to standard error, which is a file, and so wakes no reader in the middle of a round.
pub(crate) fn announce_turn(group: usize, case: usize) {
    let _ = io::stderr().write_all(format!("\n{TURN}{group} {case}\n").as_bytes());
}

/// The group and case of a line from [`announce_turn`].
pub(crate) fn parse_turn(line: &str) -> Option<(usize, usize)> {
    let (group, case) = line.strip_prefix(TURN)?.split_once(' ')?;
    group.parse().ok().zip(case.parse().ok())
}
