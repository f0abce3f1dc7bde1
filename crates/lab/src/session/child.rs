//! A worker process, seen from the run.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};

use crate::process::end_with_parent;
use crate::worker::host::monotonic_ns;
use crate::worker::protocol::{Message, TASK_VARIABLE, Task, parse_turn};

/// A worker that says nothing for this long is stuck, as a C loop on a dead queue would be.
const LONGEST_SILENCE: Duration = Duration::from_secs(180);
/// Under callgrind, HIP's start alone can take minutes, as it compiles its own kernels.
const LONGEST_COUNTED_SILENCE: Duration = Duration::from_secs(1200);
const LOOK_FOR_INTERRUPT: Duration = Duration::from_millis(100);
/// Up to this many KiB, HIP copies to and from the host with a kernel and not with an engine. HIP 7
/// does so by itself, and it makes those copies several times cheaper for HIP 6.
const BLIT_VARIABLE: &str = "GPU_FORCE_BLIT_COPY_SIZE";

pub(super) struct Worker {
    child: Child,
    messages: Receiver<Message>,
    errors: File,
    patience: Duration,
    is_stuck: bool,
    /// Just before it was started, on the monotonic clock.
    pub(super) started_ns: u64,
}

impl Worker {
    pub(super) fn start(mut command: Command, task: Task) -> Result<Self> {
        let is_counted = matches!(task, Task::Measure { count_instructions: true, .. });
        let patience = if is_counted { LONGEST_COUNTED_SILENCE } else { LONGEST_SILENCE };
        let errors = tempfile::tempfile().context("cannot create a temporary file")?;
        command.env(TASK_VARIABLE, serde_json::to_string(&task)?);
        if env::var_os(BLIT_VARIABLE).is_none() {
            command.env(BLIT_VARIABLE, "16");
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(errors.try_clone()?);
        // Ctrl-C then reaches only the run.
        end_with_parent(command.process_group(0));
        let started_ns = monotonic_ns();
        let mut child = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let output = BufReader::new(child.stdout.take().context("no output")?);
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let lines = output.split(b'\n').map_while(Result::ok);
            lines
                .filter_map(|line| Message::parse(&line))
                .try_for_each(|message| sender.send(message))
        });
        Ok(Self { child, messages, errors, patience, is_stuck: false, started_ns })
    }

    /// The next message, unless the worker has ended or is stuck, or `interrupt` is set.
    pub(super) fn next(&mut self, interrupt: &AtomicBool) -> Option<Message> {
        let since = Instant::now();
        // ORDERING: Relaxed, as the flag publishes nothing.
        while !interrupt.load(Ordering::Relaxed) && !self.is_stuck {
            match self.messages.recv_timeout(LOOK_FOR_INTERRUPT) {
                Ok(message) => return Some(message),
                Err(RecvTimeoutError::Timeout) => self.is_stuck = since.elapsed() > self.patience,
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
        let _ = self.child.kill();
        None
    }

    /// Whether it was ended for making no progress.
    pub(super) fn is_stuck(&self) -> bool {
        self.is_stuck
    }

    /// The group and case of the foreign code that had the last turn.
    pub(super) fn last_turn(&mut self) -> Option<(usize, usize)> {
        self.errors().lines().rev().find_map(parse_turn)
    }

    fn errors(&mut self) -> String {
        let mut bytes = Vec::new();
        let _ = self.errors.rewind().and_then(|()| self.errors.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Why it ended before its time. Call it once [`Worker::next`] has nothing more.
    pub(super) fn last_words(&mut self) -> String {
        let status = self.child.wait();
        if self.is_stuck {
            return format!("the worker made no progress for {:?}", self.patience);
        }
        let errors = self.errors();
        let lines = errors.lines().filter(|line| parse_turn(line).is_none());
        let text = Vec::from_iter(lines).join("\n");
        if let Some((_, message)) = text
            .split_once("error: ")
            .filter(|_| status.as_ref().is_ok_and(|status| status.code().is_some()))
        {
            return message.trim().to_owned();
        }
        let status = status.map_or_else(|cause| cause.to_string(), |status| status.to_string());
        let last_line = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no message");
        format!("the worker ended with {status}: {last_line}")
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
