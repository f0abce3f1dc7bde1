//! What to measure, and for how long.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use hsa_dispatch::Grid;

use crate::catalogue::{self, Group};
use crate::{Cross, Factor, Path, Scenario, worker};

/// The choices for one run. Its workers must be given the same.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The scenarios to run, or none for the usual ones.
    pub scenarios: Vec<Scenario>,
    /// The paths to measure, or none for all.
    pub paths: Vec<Path>,
    /// Factors to vary against each other, in place of each scenario's own cases.
    pub cross: Option<Cross>,
    /// The user's dispatchers, which take part whatever `paths` says.
    pub dispatchers: Vec<UserDispatcher>,
    /// Fewer sizes in each scenario.
    pub quick: bool,
    /// How many processes take timings. Confidence intervals need at least two.
    pub processes: u32,
    /// After the first three, no process starts unless it is likely to end within this time.
    pub time_limit: Option<Duration>,
    /// How often each process comes back to each path.
    pub rounds: u32,
    /// How long a path is sampled in a round. It gets at least one sample.
    pub round_time: Duration,
    /// Whether to count the instructions of host-side scenarios under callgrind.
    pub count_instructions: bool,
    /// Where to keep callgrind's profile.
    pub profile: Option<PathBuf>,
    /// The core for the measuring thread.
    pub pin: Option<usize>,
    /// The HIP library, instead of the one beside the HSA runtime.
    pub hip: Option<PathBuf>,
    /// Our C library, for the path `hsad`.
    pub c_library: Option<PathBuf>,
    /// A kernel to measure instead of the built-in one.
    pub kernel: Option<UserKernel>,
}

impl Settings {
    /// A run to publish.
    pub fn full() -> Self {
        Self {
            scenarios: Vec::new(),
            paths: Vec::new(),
            cross: None,
            dispatchers: Vec::new(),
            quick: false,
            processes: 11,
            time_limit: None,
            rounds: 6,
            round_time: Duration::from_millis(6),
            count_instructions: false,
            profile: None,
            pin: None,
            hip: None,
            c_library: None,
            kernel: None,
        }
    }

    /// A run of under half a minute.
    pub fn quick() -> Self {
        Self {
            quick: true,
            // The machine's state seldom changes within a process, so more of those beat more rounds.
            processes: 15,
            time_limit: Some(Duration::from_secs(25)),
            rounds: 1,
            round_time: Duration::from_millis(3),
            ..Self::full()
        }
    }

    /// Says what is wrong with these choices, whatever the machine.
    pub fn check(&self) -> Result<(), String> {
        if self.kernel.is_some() {
            let crosses_size = self.cross.iter().any(|cross| cross.has(Factor::KernargSize));
            let size = crosses_size.then_some(&Scenario::KernargSize);
            for scenario in self.scenarios.iter().chain(size) {
                if let Some(reason) = scenario.refuses_user_kernel() {
                    return Err(format!("{scenario} only runs the built-in kernels: {reason}"));
                }
            }
        }
        for (index, UserDispatcher { name, .. }) in self.dispatchers.iter().enumerate() {
            let repeats = self.dispatchers[..index].iter().any(|other| other.name == *name);
            if repeats || name.parse::<Path>().is_ok() {
                return Err(format!("there is another path {name:?}: use --dispatcher NAME=FILE"));
            }
        }
        if self.paths.contains(&Path::Dispatcher) && self.dispatchers.is_empty() {
            return Err("the path dispatcher needs --dispatcher FILE".into());
        }
        let groups = catalogue::groups(self);
        if let Some(cross) = &self.cross {
            cross.check(&self.scenarios, groups.iter().map(Vec::len).sum())?;
        }
        let is_counted = |group: &Group| self.count_instructions && worker::takes_part(group, true);
        if groups.is_empty() {
            Err("none of those paths takes part in those scenarios".into())
        } else if self.processes == 0 && !groups.iter().any(is_counted) {
            Err("without a process or instructions to count, nothing would be measured".into())
        } else {
            Ok(())
        }
    }
}

/// A shared library with the functions of `hsad_bench.h`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UserDispatcher {
    /// The path's name in the results.
    pub name: String,
    /// The library.
    pub file: PathBuf,
}

impl UserDispatcher {
    /// From `NAME=FILE`, or from a file such as `libmine.so`, which gives the name `mine`.
    pub fn parse(text: &OsStr) -> Self {
        let bytes = text.as_bytes();
        let name = bytes.split(|&byte| byte == b'=').next().unwrap_or_default();
        if (1..bytes.len()).contains(&name.len()) && !name.contains(&b'/') {
            let file = OsStr::from_bytes(&bytes[name.len() + 1..]).into();
            return Self { name: String::from_utf8_lossy(name).into(), file };
        }
        let file = PathBuf::from(text);
        let whole = file.file_name().unwrap_or(text).to_string_lossy();
        let stem = whole.split(".so").next().filter(|stem| !stem.is_empty()).unwrap_or(&whole);
        let name = stem.strip_prefix("lib").filter(|name| !name.is_empty()).unwrap_or(stem);
        Self { name: name.into(), file }
    }
}

/// The user's own kernel with its launch. It runs many times on the same buffers.
#[derive(Debug, Clone)]
pub struct UserKernel {
    /// The file that holds it.
    pub file: PathBuf,
    /// Its name.
    pub name: String,
    /// Its grid and group size.
    pub grid: Grid,
    /// Its explicit arguments.
    pub arguments: Vec<KernelArgument>,
}

/// One explicit argument of a kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum KernelArgument {
    /// A number, in little-endian bytes.
    Number(Vec<u8>),
    /// A struct or vector by value.
    Bytes(Vec<u8>),
    /// A buffer that the kernel reads, with its contents.
    Input(Vec<u8>),
    /// A buffer that the kernel may write, with its first contents.
    Output(Vec<u8>),
    /// An OpenCL local pointer to this many bytes.
    Local(u32),
    /// A null pointer.
    Null,
}
