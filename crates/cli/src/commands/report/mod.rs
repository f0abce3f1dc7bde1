//! `report`: runs `doctor`, `selftest` and `bench`, and packs what they say for a bug report.
//!
//! Each runs in a process of its own, so that the archive is written whatever becomes of them.

mod names;

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use hsa_dispatch_lab::process::end_with_parent;
use hsa_dispatch_lab::{Results, report};
use wait_timeout::ChildExt;

use self::names::Names;
use super::bench::catch_interrupts;
use crate::console::remark;
use crate::device::DeviceOptions;
use crate::output::{OutputFile, write_json};

/// Far above what a part takes on a GPU that works.
const PATIENCE: Duration = Duration::from_secs(30 * 60);
/// For a part that has been asked to stop, to save what it has.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The archive to write
    #[arg(short, long, value_name = "FILE", default_value = "hsa-dispatch-report.tar.gz")]
    output: PathBuf,

    /// Run the full benchmark, which takes minutes, and not the quick one
    #[arg(long)]
    full: bool,

    /// Run only this check of `selftest`; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = super::selftest::check_names())]
    check: Vec<String>,

    /// Run only this scenario of `bench`; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    scenario: Vec<hsa_dispatch_lab::Scenario>,
}

/// The archive in the making.
struct Collection {
    device: DeviceOptions,
    folder: tempfile::TempDir,
    names: Names,
    interrupt: &'static AtomicBool,
    files: Vec<(String, Vec<u8>)>,
    /// How each part ended.
    summary: String,
    has_failed: bool,
}

pub(super) fn run(args: &Args, device: &DeviceOptions) -> Result<ExitCode> {
    let mut archive = OutputFile::create(&args.output)?;
    let mut all = Collection {
        device: device.decided(),
        folder: tempfile::tempdir().context("cannot create a temporary folder")?,
        names: Names::of_this_machine(),
        interrupt: catch_interrupts(),
        files: Vec::new(),
        summary: format!("hsa-dispatch {}\n", env!("CARGO_PKG_VERSION")),
        has_failed: false,
    };
    let can_dispatch = all.run("doctor", [])?;
    // Even without a GPU that works, it records what the runtime finds.
    let checks = args.check.iter().map(|name| format!("--check={name}"));
    all.run("selftest", checks)?;
    all.keep_json("selftest")?;
    if can_dispatch {
        let scenarios = args.scenario.iter().map(|name| format!("--scenario={name}"));
        all.run("bench", scenarios.chain((!args.full).then(|| "--quick".into())))?;
        all.keep_json("bench")?;
        all.keep_page()?;
    } else {
        all.note("bench", "not run");
    }

    archive.write(|out| all.pack(out))?;
    archive.commit()?;
    let output = args.output.display();
    remark!("wrote {output}, without user or host names; attach it to your report");
    ensure!(!all.has_failed, "a part did not pass; its output is in the archive");
    Ok(ExitCode::SUCCESS)
}

impl Collection {
    fn path(&self, part: &str, extension: &str) -> PathBuf {
        self.folder.path().join(part).with_extension(extension)
    }

    fn is_interrupted(&self) -> bool {
        // ORDERING: Relaxed, as the flag publishes nothing.
        self.interrupt.load(Ordering::Relaxed)
    }

    fn note(&mut self, part: &str, outcome: &str) {
        remark!("{part}: {outcome}");
        self.summary += &format!("{part}: {outcome}\n");
    }

    /// Runs one command, keeps what it prints, and says whether it passed.
    fn run(&mut self, part: &str, arguments: impl IntoIterator<Item = String>) -> Result<bool> {
        if self.is_interrupted() {
            self.note(part, "not run");
            self.has_failed = true;
            return Ok(false);
        }
        remark!("running {part}");
        let mut command = Command::new(env::current_exe().context("cannot find this program")?);
        command.args(self.device.to_arguments()).arg(part).args(arguments);
        if part != "doctor" {
            command.arg("--json").arg(self.path(part, "json"));
        }
        let log = self.path(part, "txt");
        let status =
            self.supervise(&mut command, &log).with_context(|| format!("cannot run {part}"))?;
        let text = self.names.hide(&String::from_utf8_lossy(&fs::read(log)?));
        self.files.push((format!("{part}.txt"), text.into()));
        let has_passed = status.is_some_and(|status| status.success());
        self.has_failed |= !has_passed;
        match status {
            _ if has_passed => self.note(part, "passed"),
            Some(status) => self.note(part, &format!("FAILED, with {status}")),
            None => self.note(part, "FAILED, as it did not end"),
        }
        Ok(has_passed)
    }

    fn supervise(&self, command: &mut Command, log: &Path) -> io::Result<Option<ExitStatus>> {
        let log = File::create(log)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let (mut child, start) = (end_with_parent(command).spawn()?, Instant::now());
        while !self.is_interrupted() && start.elapsed() < PATIENCE {
            if let Some(status) = child.wait_timeout(Duration::from_millis(100))? {
                return Ok(Some(status));
            }
        }
        // SAFETY: the process is our child, and has not been reaped.
        unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
        let status = child.wait_timeout(GRACE)?;
        if status.is_none() {
            child.kill()?;
        }
        Ok(status)
    }

    /// A part that failed early has written none.
    fn keep_json(&mut self, part: &str) -> Result<()> {
        let path = self.path(part, "json");
        let Ok(bytes) = fs::read(&path) else { return Ok(()) };
        let (mut value, mut hidden) = (serde_json::from_slice(&bytes)?, Vec::new());
        self.names.hide_in(&mut value);
        write_json(&mut hidden, &value)?;
        if part == "bench" {
            fs::write(&path, std::mem::take(&mut hidden))?;
            Results::read(&path)?.write_json(&mut hidden)?;
        }
        self.files.push((format!("{part}.json"), hidden));
        Ok(())
    }

    /// It is made from the results that have lost their names.
    fn keep_page(&mut self) -> Result<()> {
        let (path, mut page) = (self.path("bench", "json"), Vec::new());
        if path.exists() {
            report::write_html(&Results::read(&path)?, &mut page)?;
            self.files.push(("bench.html".into(), page));
        }
        Ok(())
    }

    fn pack(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::default()));
        let files = self.files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()));
        for (name, bytes) in [("summary.txt", self.summary.as_bytes())].into_iter().chain(files) {
            // A new header names no owner.
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
            archive.append_data(&mut header, format!("hsa-dispatch-report/{name}"), bytes)?;
        }
        archive.into_inner()?.finish().map(drop)
    }
}
