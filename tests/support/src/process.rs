//! Child processes with a deadline.

use std::env;
use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use wait_timeout::ChildExt;

/// Far above any test's need, so that only a hang reaches it.
const DEADLINE: Duration = Duration::from_secs(300);
const ISOLATED_TEST: &str = "TEST_SUPPORT_ISOLATED";

/// What a child process left behind.
#[derive(Debug)]
pub struct Finished {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Asserts that the process exited with `code`.
    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        let Self { status, stdout, stderr } = &self;
        assert_eq!(status.code(), Some(code), "{status}\n-- stdout\n{stdout}\n-- stderr\n{stderr}");
        self
    }
}

/// Runs `command` to its end, and fails the test if it hangs.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    let capture = || tempfile::tempfile().expect("a temporary file");
    let share = |file: &File| file.try_clone().expect("a second descriptor");
    let (stdout, stderr) = (capture(), capture());
    command.stdin(Stdio::null()).stdout(share(&stdout)).stderr(share(&stderr));
    let mut child = command.spawn().unwrap_or_else(|e| panic!("cannot start {command:?}: {e}"));
    let Some(status) = child.wait_timeout(DEADLINE).expect("a child to wait for") else {
        child.kill().and_then(|()| child.wait()).expect("the child ends");
        panic!("{command:?} hung\n-- stdout\n{}\n-- stderr\n{}", text_of(stdout), text_of(stderr));
    };
    Finished { status, stdout: text_of(stdout), stderr: text_of(stderr) }
}

fn text_of(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("captured output");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Runs the calling test's `body` in a process of its own.
///
/// The choice of device, a held device and a memory fault all affect a whole process.
#[track_caller]
pub fn isolated(body: impl FnOnce()) {
    isolated_with(&[], body);
}

/// Like [`isolated`], with more environment variables. Returns the child's output in the parent.
#[track_caller]
pub fn isolated_with(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Finished> {
    let test = thread::current().name().expect("the harness names each test's thread").to_owned();
    if env::var(ISOLATED_TEST).is_ok_and(|name| name == test) {
        body();
        return None;
    }
    let mut command = Command::new(env::current_exe().expect("the test binary's path"));
    command.args([&test, "--exact", "--nocapture"]).env(ISOLATED_TEST, &test);
    let finished = run(command.envs(variables.iter().copied())).expect_code(0);
    assert!(finished.stdout.contains(" 1 passed"), "{test} did not run:\n{}", finished.stdout);
    Some(finished)
}
