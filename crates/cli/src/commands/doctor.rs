//! `doctor`: why this machine can or cannot dispatch.
//!
//! It looks at each layer that it can, even after another has failed, and ends with a real dispatch.

use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use hsa_dispatch::{Device, Driver, Gpu, StreamOptions, Wait};
use hsa_sys::Library;

use crate::console::say;
use crate::device::DeviceOptions;
use crate::{built_in, environment, failure};

const PATIENCE: Duration = Duration::from_secs(20);

/// Variables that often surprise, and how.
const SURPRISES: &[(&str, &str)] = &[
    ("ROCR_VISIBLE_DEVICES", "hides every GPU that it does not list"),
    ("HIP_VISIBLE_DEVICES", "has no effect without HIP; use --gpu or ROCR_VISIBLE_DEVICES"),
    ("CUDA_VISIBLE_DEVICES", "has no effect without HIP; use --gpu or ROCR_VISIBLE_DEVICES"),
    ("HSA_OVERRIDE_GFX_VERSION", "makes GPUs claim another target, so their own code is refused"),
    ("HSA_TOOLS_LIB", "loads a tool, which may intercept queues and slow every launch"),
    ("HSA_ENABLE_INTERRUPT", "if 0, makes waits spin and memory faults go unreported"),
    ("HSA_XNACK", "decides whether code built for xnack+ or for xnack- is accepted"),
];

pub(super) fn run(options: &DeviceOptions) -> Result<ExitCode> {
    let mut chart = Chart::default();
    let options = options.decided();
    let wants_hardware = options.device == Device::Hardware;

    let library = Library::open(options.runtime.as_deref());
    chart.record("runtime", library.map(|library| library.path().display().to_string()))?;
    let driver = Driver::probe();
    match driver.check() {
        Ok(()) if driver == Driver::Wsl => print("ok", "driver", "WSL's /dev/dxg is there"),
        Ok(()) => print("ok", "driver", "/dev/kfd opens"),
        Err(cause) if wants_hardware => chart.problem("driver", cause),
        Err(_) => print("note", "driver", "none is usable, and the virtual GPU needs none"),
    }?;
    if wants_hardware && driver == Driver::Ready {
        note_closed_render_nodes(Path::new("/dev/dri"))?;
    }
    note_environment()?;
    if chart.problems == 0 {
        try_gpus(&options, &mut chart)?;
    }

    match (chart.problems, wants_hardware) {
        (0, true) => {
            say!("\nThis machine can dispatch. `hsa-dispatch selftest` checks it in depth.")?
        }
        (0, false) => say!("\nThis machine can dispatch on the virtual GPU.")?,
        (1, _) => bail!("found a problem; its fix is above"),
        (count, _) => bail!("found {count} problems; their fixes are above"),
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(Default)]
struct Chart {
    problems: usize,
}

impl Chart {
    fn record(
        &mut self,
        subject: &str,
        result: Result<String, impl Into<anyhow::Error>>,
    ) -> io::Result<()> {
        match result {
            Ok(text) => print("ok", subject, text),
            Err(cause) => self.problem(subject, cause),
        }
    }

    fn problem(&mut self, subject: &str, cause: impl Into<anyhow::Error>) -> io::Result<()> {
        self.problems += 1;
        print("PROBLEM", subject, failure::describe(&cause.into()))
    }
}

fn print(verdict: &str, subject: &str, text: impl Display) -> io::Result<()> {
    let indented = text.to_string().replace('\n', &format!("\n{:21}", ""));
    say!("{verdict:<8} {subject:<11} {indented}")
}

/// A closed node may be another vendor's, or withheld on purpose, so it is no problem by itself.
fn note_closed_render_nodes(folder: &Path) -> io::Result<()> {
    let nodes = fs::read_dir(folder).into_iter().flatten().flatten();
    let nodes = nodes.filter(|node| node.file_name().as_encoded_bytes().starts_with(b"renderD"));
    let mut nodes: Vec<PathBuf> = nodes.map(|node| node.path()).collect();
    nodes.sort();
    if nodes.is_empty() {
        let fix = "a container also needs `--device /dev/dri`";
        print("note", "driver", format_args!("{} has no render node; {fix}", folder.display()))?;
    }
    for node in nodes {
        let opened = OpenOptions::new().read(true).write(true).open(&node);
        if opened.is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied) {
            let fix = "to use that GPU, join the group that owns it and log in again";
            print(
                "note",
                "driver",
                format_args!("no permission to open {}; {fix}", node.display()),
            )?;
        }
    }
    Ok(())
}

fn note_environment() -> io::Result<()> {
    let variables = environment::runtime_variables();
    for (name, effect) in SURPRISES {
        if let Some(value) = variables.get(*name) {
            print("note", "environment", format_args!("{name}={value} {effect}"))?;
        }
    }
    if limit(libc::RLIMIT_CORE) != Some(0) {
        let effect = "from ROCm 6 on, the first trap may stall the GPU's queues to write \
                      gpucore.PID into the current folder; `ulimit -c 0` prevents that";
        print("note", "environment", format_args!("core dumps are on: {effect}"))?;
    }
    if let Some(bytes) = limit(libc::RLIMIT_AS) {
        let fix = "the runtime reserves over 4 GiB for each GPU, so if it fails, run `ulimit -v unlimited`";
        print(
            "note",
            "environment",
            format_args!("addresses are limited to {} MiB; {fix}", bytes >> 20),
        )?;
    }
    Ok(())
}

/// `None` if there is none.
fn limit(resource: libc::__rlimit_resource_t) -> Option<u64> {
    let mut limit = MaybeUninit::uninit();
    // SAFETY: getrlimit fills the structure when it returns 0.
    let limit = unsafe {
        (libc::getrlimit(resource, limit.as_mut_ptr()) == 0).then(|| limit.assume_init())?
    };
    Some(limit.rlim_cur).filter(|&bytes| bytes != libc::RLIM_INFINITY)
}

fn try_gpus(options: &DeviceOptions, chart: &mut Chart) -> io::Result<()> {
    let gpus = match options.gpu() {
        Ok(chosen) if options.gpu.is_some() => vec![chosen],
        Ok(first) => first.runtime().gpus().collect(),
        Err(cause) => return chart.problem("GPUs", cause),
    };
    gpus.into_iter().try_for_each(|gpu| chart.record("dispatch", dispatch(gpu)))
}

fn dispatch(gpu: Gpu) -> Result<String> {
    let attempt = || {
        let mut stream =
            StreamOptions::new().wait(Wait::default().timeout(PATIENCE)).create(gpu)?;
        built_in::check_vadd(&built_in::load(gpu)?, &mut stream, 1000)
    };
    match attempt() {
        Ok(()) => Ok(format!("{gpu} ran a kernel with the right result")),
        Err(cause) => bail!("{gpu}: {cause}\n`hsa-dispatch selftest` can narrow it down"),
    }
}
