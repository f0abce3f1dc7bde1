//! The host's clocks and cores, and the description of the machine.

use std::time::{Duration, Instant};
use std::{env, fs, io, mem, thread};

use anyhow::{Context as _, Result, ensure};

use crate::paths::Context;
use crate::{DeviceInfo, HostInfo, LibraryInfo, SetUp, statistics};

const VARIABLE_PREFIXES: &[&str] = &[
    "HSA_",
    "HSAKMT_",
    "ROCR_",
    "ROCM_",
    "ROC_",
    "HIP_",
    "AMD_",
    "GPU_",
    "DEBUG_CLR_",
    "DEBUG_HIP_",
    "CUDA_VISIBLE_DEVICES",
    "LD_PRELOAD",
    "LD_LIBRARY_PATH",
];

fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// A clock that all processes share.
pub(crate) fn monotonic_ns() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC).as_nanos() as u64
}

/// Reading it is a system call, so it is read around the timer and never inside.
pub(super) fn thread_cpu_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub(super) fn process_cpu_time() -> Duration {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// A set of cores for a thread to run on.
#[derive(Clone, Copy)]
pub(super) struct Cores(libc::cpu_set_t);

impl Cores {
    const CAPACITY: usize = 8 * size_of::<libc::cpu_set_t>();

    /// The core that the calling thread is on.
    pub(super) fn current() -> usize {
        // SAFETY: it takes no arguments.
        usize::try_from(unsafe { libc::sched_getcpu() }).unwrap_or(0)
    }

    /// Those of the calling thread.
    fn allowed() -> io::Result<Self> {
        let mut cores = Self::only(Self::CAPACITY);
        // SAFETY: the size is the set's.
        let status = unsafe { libc::sched_getaffinity(0, size_of_val(&cores.0), &mut cores.0) };
        if status == 0 { Ok(cores) } else { Err(io::Error::last_os_error()) }
    }

    /// It is empty if no set can hold `core`.
    pub(super) fn only(core: usize) -> Self {
        // SAFETY: all zeros is the empty set, and `core` is checked to be within it.
        unsafe {
            let mut set = mem::zeroed();
            if core < Self::CAPACITY {
                libc::CPU_SET(core, &mut set);
            }
            Self(set)
        }
    }

    /// Confines the calling thread to them.
    pub(super) fn apply(self) -> io::Result<()> {
        // SAFETY: the size is the set's.
        let status = unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), &self.0) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

/// Keeps the calling thread on one core until it drops. Threads started meanwhile inherit that.
pub(super) struct Pinned(Cores);

impl Pinned {
    pub(super) fn to(core: usize) -> Result<Self> {
        ensure!(core < Cores::CAPACITY, "there is no core {core} to pin to");
        let pin = |before| Cores::only(core).apply().map(|()| Self(before));
        Cores::allowed().and_then(pin).with_context(|| format!("cannot pin to core {core}"))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let _ = self.0.apply();
    }
}

pub(super) fn describe(context: &Context<'_>, with_hip: bool) -> Result<SetUp> {
    let (runtime, properties) = (context.gpu.runtime(), context.gpu.properties());
    // The API only gives the specification's version. The file's name has the runtime's own.
    let file = runtime.path().to_string_lossy();
    let version = match file.rsplit_once(".so.") {
        Some((_, version)) => version.to_owned(),
        None => runtime.hsa_version().map(|(major, minor)| format!("HSA {major}.{minor}"))?,
    };
    let matters = |name: &str| {
        VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            && name != super::TASK_VARIABLE
    };
    let variables = env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    Ok(SetUp {
        device: DeviceInfo {
            is_virtual: runtime.is_virtual(),
            target: properties.name.clone(),
            name: properties.product.clone(),
            compute_units: properties.compute_units,
            pci_address: properties.pci_address.map(|address| address.to_string()),
        },
        runtime: LibraryInfo::of(runtime.path(), version),
        host: describe_host(),
        environment: variables.filter(|(name, _)| matters(name)).collect(),
        hip: with_hip.then(|| context.hip().and_then(|hip| hip.describe()).ok()).flatten(),
    })
}

fn describe_host() -> HostInfo {
    let read = |path| fs::read_to_string(path).ok().map(|text| text.trim().to_owned());
    let cpu_info = read("/proc/cpuinfo").unwrap_or_default();
    let model = cpu_info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let load = read("/proc/loadavg").and_then(|text| text.split(' ').next()?.parse().ok());
    let overheads = (0..1001).map(|_| Instant::now().elapsed().as_nanos() as f32);
    HostInfo {
        cpu: model.map_or(env::consts::ARCH, |(_, model)| model.trim()).to_owned(),
        cores: thread::available_parallelism().map_or(1, usize::from),
        governor: read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
        kernel: read("/proc/sys/kernel/osrelease").unwrap_or_default(),
        load_average: load.unwrap_or_default(),
        timer_overhead_ns: statistics::median(overheads).unwrap_or_default(),
    }
}
