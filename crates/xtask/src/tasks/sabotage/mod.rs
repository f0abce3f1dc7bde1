//! `cargo xtask sabotage`: shows that the suite notices a broken dispatcher.
//!
//! Each break is made in a copy of the checkout. The library's suite must pass there before any
//! break, and one of its tests must fail after each. A hang does not count.

mod pm4;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::test::SKIP_TEARING;
use super::{Task, WrongUsage};
use crate::setup::{python, rocm};
use crate::shell::{cargo, command, output, root, run, target_dir};

pub(super) const TASK: Task = Task {
    name: "sabotage",
    options: "[GROUP|BREAK...]",
    about: "Break the dispatcher on purpose in a copy, and show that the suite fails each time",
    run: sabotage,
};

const DEVICE: &str = "harsh=1,check,strict-doorbells,torn-slots";
/// The suite has hung if no test ends for this long. It is less than the tests' own deadline for a
/// child process, which would report a hang as a failure.
const SILENCE: Duration = Duration::from_secs(200);

struct Break {
    name: &'static str,
    /// Below the library's `src`.
    file: &'static str,
    /// It must occur once in the file.
    right: &'static str,
    wrong: &'static str,
}

/// Breaks, with the tests that have to notice them.
struct Group {
    name: &'static str,
    breaks: &'static [Break],
    /// The test program of `library-tests`.
    program: &'static str,
    /// Its tests would do nothing on a runtime before ROCr 6.3. The others need Python instead.
    needs_rocm_6: bool,
}

const GROUPS: [Group; 2] = [
    Group { name: "aql", breaks: BREAKS, program: "library", needs_rocm_6: false },
    Group { name: "pm4", breaks: pm4::BREAKS, program: "pm4", needs_rocm_6: true },
];

const BREAKS: &[Break] = &[
    Break {
        name: "no-full-ring-wait",
        file: "queue/writer.rs",
        right: "self.ring.read_index() + self.ring.size()",
        wrong: "u64::MAX",
    },
    Break {
        name: "kernargs-by-read-index",
        file: "progress/submit.rs",
        right: "self.kernargs.find(layout).or_else(|| {",
        wrong: "self.kernargs.find(layout).or_else(|| {
            let unread = self.queue.write_index().ok()? - self.queue.read_index().ok()?;
            let end = self.kernargs.mark();
            self.kernargs.free_until(end.saturating_sub(unread * layout.bytes));
            self.kernargs.find(layout)
        }).or_else(|| {",
    },
    Break {
        name: "dropped-fence",
        file: "progress/producer.rs",
        right: ".with_fences(Scope::System, Scope::Agent)",
        wrong: ".with_fences(Scope::System, Scope::None)",
    },
    Break {
        name: "dropped-barrier-bit",
        file: "progress/producer.rs",
        right: "Header::new(PacketKind::DISPATCH)",
        wrong: "Header::new(PacketKind::DISPATCH).with_barrier(false)",
    },
    Break {
        name: "early-doorbell",
        file: "queue/sequencer.rs",
        right: "return self.ring_while_asked(queue, 1);",
        wrong: "queue.advertise(end); return self.ring_while_asked(queue, 1);",
    },
    Break {
        name: "index-first",
        file: "queue/mod.rs",
        right: "self.handle.note_reserved(first + count);",
        wrong: "if self.writer.is_only_producer() {
            self.writer.ring().exchange_write_index(first, first + count);
        }",
    },
];

enum Outcome {
    Passed,
    /// The first test that failed, or how the suite ended.
    Failed(String),
    Hung,
}

fn sabotage(names: &[String]) -> Result<()> {
    let breaks = GROUPS.iter().flat_map(|group| group.breaks).map(|known| known.name);
    let known: Vec<_> = GROUPS.iter().map(|group| group.name).chain(breaks).collect();
    if !names.iter().all(|name| known.contains(&name.as_str())) {
        eprintln!("the groups and their breaks are {}", known.join(", "));
        bail!(WrongUsage);
    }
    let folder = target_dir().join("sabotage");
    let copy = copy_checkout(&folder)?;
    let mut unnoticed = Vec::new();
    for group in &GROUPS {
        let is_asked = |it: &&Break| names.iter().any(|name| name == it.name || name == group.name);
        let breaks: Vec<_> =
            group.breaks.iter().filter(|it| names.is_empty() || is_asked(it)).collect();
        if !breaks.is_empty() {
            (!group.needs_rocm_6).then(|| share_tools(&copy)).transpose()?;
            unnoticed.extend(try_breaks(&folder, group, &breaks)?);
        }
    }
    ensure!(unnoticed.is_empty(), "{}: see {}", unnoticed.join(", "), folder.display());
    Ok(())
}

/// Returns what became of those that no test noticed.
fn try_breaks(folder: &Path, group: &Group, breaks: &[&Break]) -> Result<Vec<String>> {
    let intact = run_suite(folder, group, &format!("intact-{}", group.name))?;
    ensure!(matches!(intact, Outcome::Passed), "the intact suite fails: see {}", folder.display());
    println!("intact: the suite passes");

    let mut unnoticed = Vec::new();
    for &&Break { name, file, right, wrong } in breaks {
        let path = folder.join("checkout/crates/hsa-dispatch/src").join(file);
        let source = fs::read_to_string(&path).with_context(|| format!("cannot read {file}"))?;
        ensure!(source.matches(right).count() == 1, "{name} is out of date: {file} has changed");
        fs::write(&path, source.replace(right, wrong))?;
        let outcome = run_suite(folder, group, name);
        fs::write(&path, source)?;
        match outcome? {
            Outcome::Failed(test) => println!("{name}: noticed by {test}"),
            Outcome::Passed => unnoticed.push(format!("{name} passed")),
            Outcome::Hung => unnoticed.push(format!("{name} hung")),
        }
    }
    Ok(unnoticed)
}

/// Leaves unchanged files alone, so that a second run builds little.
fn copy_checkout(folder: &Path) -> Result<PathBuf> {
    let copy = folder.join("checkout");
    let files = output(&mut command("git", "ls-files -z --cached --others --exclude-standard"))?;
    for file in files.split_terminator('\0') {
        // A file that git still lists may have been deleted.
        let Ok(contents) = fs::read(root().join(file)) else { continue };
        let path = copy.join(file);
        if fs::read(&path).ok().as_ref() != Some(&contents) {
            fs::create_dir_all(path.parent().unwrap_or(&copy))?;
            fs::write(path, contents)?;
        }
    }
    Ok(copy)
}

/// The tests look for Python under their own checkout's `target`.
fn share_tools(copy: &Path) -> Result<()> {
    python::ensure()?;
    let link = copy.join("target/tools");
    if !link.is_symlink() {
        fs::create_dir_all(copy.join("target"))?;
        symlink(target_dir().join("tools"), link)?;
    }
    Ok(())
}

fn suite(folder: &Path, group: &Group) -> Command {
    let mut suite = cargo(&format!("test --package library-tests --test {}", group.program));
    suite
        .current_dir(folder.join("checkout"))
        .env_remove("CARGO_TARGET_DIR")
        .env("HSA_DISPATCH_DEVICE", "virtual")
        .env("HSA_DISPATCH_VIRTUAL", DEVICE);
    suite
}

/// Runs the suite up to its first failure. Its output goes to `NAME.log`.
fn run_suite(folder: &Path, group: &Group, name: &str) -> Result<Outcome> {
    // A break that does not compile must not pass for one that was noticed.
    run(suite(folder, group).args(["--quiet", "--no-run"]))?;

    let mut log = File::create(folder.join(format!("{name}.log")))?;
    let mut command = suite(folder, group);
    command.arg("--").args(SKIP_TEARING.split(' '));
    if group.needs_rocm_6 {
        let prefix = rocm::ensure()?.context(rocm::WHY_MISSING)?;
        command.env("HSA_DISPATCH_RUNTIME", prefix.join(rocm::RUNTIME));
    }
    command.stdout(Stdio::piped()).stderr(log.try_clone()?).process_group(0);
    let mut child = command.spawn().context("cannot start cargo")?;
    let stdout = BufReader::new(child.stdout.take().context("cargo has no output")?);
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|l| sender.send(l)));

    let outcome = loop {
        match lines.recv_timeout(SILENCE) {
            Ok(line) => {
                writeln!(log, "{line}")?;
                let failed = line.strip_prefix("test ").and_then(|l| l.strip_suffix(" ... FAILED"));
                if let Some(test) = failed {
                    break Outcome::Failed(test.into());
                }
            }
            Err(RecvTimeoutError::Timeout) => break Outcome::Hung,
            Err(RecvTimeoutError::Disconnected) if child.wait()?.success() => {
                return Ok(Outcome::Passed);
            }
            Err(RecvTimeoutError::Disconnected) => {
                return Ok(Outcome::Failed("the exit status of the suite".into()));
            }
        }
    };
    // Other tests may hang on the broken queue.
    // SAFETY: `kill` takes any numbers, and this group is that of our own live child.
    unsafe { libc::kill(-(child.id() as i32), libc::SIGKILL) };
    child.wait()?;
    Ok(outcome)
}
