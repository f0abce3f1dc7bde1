//! Runs this program again, with a time limit.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hsa_dispatch_lab::process::end_with_parent;
use wait_timeout::ChildExt;

use crate::device::DeviceOptions;

/// The exit status of a check that does not apply to the device, as in Automake.
pub(super) const SKIPPED: u8 = 77;

/// Names the check that a child is to run. A flag would show in the shells' completions.
pub(super) const CHECK_VARIABLE: &str = "HSA_DISPATCH_SELFTEST_CHECK";

/// A process that is stuck inside the driver outlives SIGKILL, so that wait is bounded too.
const TIME_TO_DIE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Passed,
    Skipped,
    Failed,
    Crashed,
    Hung,
}

impl Outcome {
    pub(super) fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped)
    }

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Passed => "ok",
            Self::Skipped => "skipped",
            Self::Failed => "FAILED",
            Self::Crashed => "CRASHED",
            Self::Hung => "HUNG",
        }
    }
}

/// What a child left behind.
#[derive(Debug)]
pub(super) struct Ended {
    pub(super) outcome: Outcome,
    pub(super) time: Duration,
    pub(super) stdout: String,
    pub(super) stderr: String,
    status: Option<ExitStatus>,
}

impl Ended {
    /// What a check measured, why it was skipped, or why it failed.
    pub(super) fn explanation(&self) -> String {
        let complaint = self.stderr.trim();
        let text = match (self.outcome, self.status) {
            (Outcome::Passed | Outcome::Skipped, _) => self.stdout.clone(),
            (Outcome::Failed, _) => complaint.replacen("error: ", "", 1),
            (_, Some(status)) => format!("the process ended with {status}\n{complaint}"),
            (_, None) => format!("the process was killed after {:.0?}\n{complaint}", self.time),
        };
        text.trim().into()
    }
}

/// What `info --json` prints.
pub(super) fn info(options: &DeviceOptions, limit: Duration) -> Result<Ended> {
    let ended = supervise(this_program(options)?.args(["info", "--json"]), limit);
    ended.context("cannot run `info` in a process of its own")
}

/// Runs the check `name`, which waits for the GPU for up to `timeout`.
pub(super) fn check(
    options: &DeviceOptions,
    name: &str,
    timeout: Duration,
    limit: Duration,
) -> Result<Ended> {
    let mut command = this_program(options)?;
    command.args(["selftest", "--timeout", &timeout.as_secs_f64().to_string()]);
    let ended = supervise(command.env(CHECK_VARIABLE, name), limit);
    ended.context("cannot run a check in a process of its own")
}

fn this_program(options: &DeviceOptions) -> Result<Command> {
    let mut command = Command::new(env::current_exe().context("cannot find this program")?);
    command.args(options.to_arguments());
    Ok(command)
}

fn supervise(command: &mut Command, limit: Duration) -> io::Result<Ended> {
    // Files, because a pipe that nobody reads would stop a talkative runtime.
    let (stdout, stderr) = (file_in_memory()?, file_in_memory()?);
    let start = Instant::now();
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    // If we are killed, nobody else would end a check that hangs.
    let mut child = end_with_parent(without_core_dumps(command)).spawn()?;
    let status = child.wait_timeout(limit)?;
    let time = start.elapsed();
    if status.is_none() {
        child.kill()?;
        child.wait_timeout(TIME_TO_DIE)?;
    }
    let outcome = match status.map(|status| status.code()) {
        Some(Some(0)) => Outcome::Passed,
        Some(Some(1)) => Outcome::Failed,
        Some(Some(code)) if code == i32::from(SKIPPED) => Outcome::Skipped,
        Some(_) => Outcome::Crashed,
        None => Outcome::Hung,
    };
    Ok(Ended { outcome, time, stdout: text_of(stdout)?, stderr: text_of(stderr)?, status })
}

/// The checks trap on purpose, which the runtime would answer with a file in the current folder.
fn without_core_dumps(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes one system call, which is safe after a fork.
    unsafe {
        command.pre_exec(|| {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            Ok(())
        })
    }
}

/// It needs no folder, so the self-test also runs in a read-only container.
fn file_in_memory() -> io::Result<File> {
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    unsafe {
        match libc::memfd_create(c"selftest".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> Ended {
        supervise(Command::new("sh").args(["-c", script]), limit).unwrap()
    }

    #[test]
    fn a_crash_is_reported_with_its_signal_and_last_words() {
        let ended = shell("echo out of luck >&2; kill -KILL $$", Duration::from_secs(300));
        assert_eq!(ended.outcome, Outcome::Crashed);
        let explanation = ended.explanation();
        assert!(explanation.contains("SIGKILL") && explanation.ends_with("out of luck"));
    }

    #[test]
    fn a_check_may_not_dump_core() {
        assert_eq!(shell("ulimit -H -c", Duration::from_secs(300)).explanation(), "0");
    }

    #[test]
    fn a_process_that_hangs_is_killed() {
        assert_eq!(shell("exec sleep 600", Duration::from_millis(20)).outcome, Outcome::Hung);
    }
}
