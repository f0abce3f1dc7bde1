//! The results of a run, as they are stored.
//!
//! Readers ignore fields that they do not know and do without those that are missing, so adding one
//! needs no new format.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::conditions::Round;
use crate::{Factor, Scenario, statistics};

pub(crate) const FORMAT: u64 = 1;

/// A whole run.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    /// The version of this format.
    pub format: u64,
    /// Whether the run was cut short.
    #[serde(default)]
    pub interrupted: bool,
    /// What it ran on.
    #[serde(flatten)]
    pub set_up: SetUp,
    /// How it measured.
    #[serde(default)]
    pub method: Method,
    /// What it found.
    pub results: Vec<Row>,
}

/// What a worker process found itself running on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SetUp {
    /// The GPU.
    pub device: DeviceInfo,
    /// The HSA runtime that was really loaded.
    pub runtime: LibraryInfo,
    /// The HIP that was really loaded.
    pub hip: Option<LibraryInfo>,
    /// The machine.
    pub host: HostInfo,
    /// The variables that change what the runtime or HIP does.
    pub environment: BTreeMap<String, String>,
}

/// The GPU of a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// On the virtual GPU, every figure is a cost of the host.
    #[serde(rename = "virtual")]
    pub is_virtual: bool,
    /// Its processor, such as `gfx90a`.
    pub target: String,
    /// Its product name.
    pub name: String,
    /// Its compute units.
    pub compute_units: u32,
    /// Its place on the bus.
    pub pci_address: Option<String>,
}

/// A shared library.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LibraryInfo {
    /// Its file, with links resolved.
    pub path: PathBuf,
    /// Its version.
    pub version: String,
    /// The file's size, which tells builds of one version apart.
    pub bytes: u64,
}

impl LibraryInfo {
    pub(crate) fn of(path: &Path, version: String) -> Self {
        let bytes = fs::metadata(path).map_or(0, |metadata| metadata.len());
        Self { path: path.to_string_lossy().into_owned().into(), version, bytes }
    }
}

/// The machine of a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HostInfo {
    /// The processor's model.
    pub cpu: String,
    /// The cores that the run could use.
    pub cores: usize,
    /// The policy for the processor's clock.
    pub governor: Option<String>,
    /// The Linux release.
    pub kernel: String,
    /// Runnable threads over the minute before the run.
    pub load_average: f32,
    /// The time between two readings of the clock. Each sample has it once.
    pub timer_overhead_ns: f32,
}

/// How a run measured.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Method {
    /// The version of hsa-dispatch.
    pub version: String,
    /// Whether it was compiled with optimisation. The baselines always are.
    pub optimised: bool,
    /// When the run began, in seconds since 1970.
    pub started: u64,
    /// How long it took.
    pub seconds: f32,
    /// Processes for each row.
    pub processes: u32,
    /// Rounds in each process.
    pub rounds: u32,
    /// The time for each path in a round.
    pub round_ms: f32,
    /// The core of the measuring thread, if it was pinned.
    pub pinned_core: Option<usize>,
    /// The user's kernel and its file, if it replaced the built-in one.
    pub kernel: Option<String>,
    /// The user's dispatchers, by the names of their paths. They have no version.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub dispatchers: BTreeMap<String, LibraryInfo>,
}

/// How a row knows that its kernels ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Proof {
    /// The user's kernel changed no buffer, so there are only its completion signals.
    Completion,
    /// The user's kernel changed its output buffers.
    Outputs,
    /// A counter on the GPU equals the number of launches, or a step's hash equals the host's.
    Counter,
}

/// One path in one case of a scenario. Times are for one launch, or whatever the scenario counts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// The name of a [`Scenario`].
    pub scenario: String,
    /// The name of a [`Path`](crate::Path), or of the user's dispatcher.
    pub path: String,
    /// What a sweep has set. Crossed factors are `FACTOR=LEVEL`, joined by `, `.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub variant: String,
    /// The place on the scenario's scale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u32>,
    /// Whether its kernels provably ran in every process. If not, it has no figures.
    pub executed: bool,
    /// The weakest proof among the processes.
    pub proof: Option<Proof>,
    /// Why it did not run, or what else a reader must know.
    pub note: Option<String>,
    /// Whether it went wrong, as opposed to being unavailable.
    #[serde(default)]
    pub failed: bool,
    /// Whether the virtual GPU stood still during each sample.
    #[serde(default)]
    pub held: bool,
    /// The launches of all processes, warm-up included.
    #[serde(default)]
    pub launches: u64,
    /// The median of all samples.
    pub p50_ns: Option<f32>,
    /// The 90th percentile.
    pub p90_ns: Option<f32>,
    /// The 99th percentile.
    pub p99_ns: Option<f32>,
    /// The 99.9th percentile.
    pub p999_ns: Option<f32>,
    /// The largest sample.
    pub max_ns: Option<f32>,
    /// The 95% confidence interval of the median, across processes.
    pub p50_interval_ns: Option<[f32; 2]>,
    /// The median in each process.
    #[serde(default)]
    pub process_p50_ns: Vec<f32>,
    /// The CPU time of the launching threads.
    pub cpu_ns: Option<f32>,
    /// The instructions of the launching thread, under callgrind.
    pub instructions: Option<f32>,
    /// The AQL packets of one operation, which the virtual GPU counts in `operations` and `step`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packets: Option<f32>,
    /// The launching thread's calls of the driver, counted likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver_calls: Option<f32>,
    /// How far the host's clock may be off from the runtime's, for a stage between the two.
    pub clock_error_ns: Option<f32>,
    /// Every sample, by process.
    #[serde(default)]
    pub samples_ns: Vec<Vec<f32>>,
    /// The rounds of each process, which took its samples in order.
    #[serde(default)]
    pub(crate) rounds: Vec<Vec<Round>>,
}

impl Row {
    /// Its scenario, unless a later version added that.
    pub fn known_scenario(&self) -> Option<Scenario> {
        self.scenario.parse().ok()
    }

    pub(crate) fn is_hip(&self) -> bool {
        self.path.parse().is_ok_and(crate::Path::is_hip)
    }

    pub(crate) fn is_host_side(&self) -> bool {
        self.known_scenario().is_some_and(Scenario::is_host_side)
    }

    /// Its variant and size in words, or nothing if the scenario has one case.
    pub fn case(&self) -> String {
        let unit = self.known_scenario().map_or("", Scenario::size_unit);
        let one = unit.replace("launches", "launch");
        let size = self.size.map(|size| match size {
            1 => format!("1 {}", one.trim_end_matches('s')),
            _ => format!("{size} {unit}"),
        });
        let variant = Some(self.variant.clone()).filter(|variant| !variant.is_empty());
        size.into_iter().chain(variant).collect::<Vec<_>>().join(", ")
    }

    /// A name that no other row of the run has.
    pub fn name(&self) -> String {
        match self.case() {
            case if case.is_empty() => format!("{} {}", self.scenario, self.path),
            case => format!("{} {} ({case})", self.scenario, self.path),
        }
    }

    /// Whether `other` is of the same case, and so took turns with it in each process.
    pub(crate) fn is_beside(&self, other: &Self) -> bool {
        (&self.scenario, &self.variant, self.size) == (&other.scenario, &other.variant, other.size)
    }

    pub(crate) fn is_crossed(&self) -> bool {
        self.variant.split_once('=').is_some_and(|(name, _)| name.parse::<Factor>().is_ok())
    }

    /// The factors that its case sets, with their levels.
    pub(crate) fn levels(&self) -> Vec<(String, String)> {
        if self.is_crossed() {
            let pairs = self.variant.split(", ").filter_map(|pair| pair.split_once('='));
            return pairs.map(|(factor, level)| (factor.into(), level.into())).collect();
        }
        // A scenario that sweeps one factor has that factor's name.
        let level = match self.size {
            Some(size) => size.to_string(),
            None => self.variant.replace(", then ", "-then-"),
        };
        Vec::from_iter(self.scenario.parse::<Factor>().ok().map(|_| (self.scenario.clone(), level)))
    }

    pub(crate) fn sample_count(&self) -> usize {
        self.samples_ns.iter().map(Vec::len).sum()
    }

    /// Its p90, p99 and p99.9, as far as its samples support them.
    pub(crate) fn tails(&self) -> [Option<f32>; 3] {
        let rarest = statistics::rarest(self.sample_count());
        [(self.p90_ns, 10.0), (self.p99_ns, 100.0), (self.p999_ns, 1000.0)]
            .map(|(figure, rarity)| figure.filter(|_| rarity <= rarest))
    }

    pub(crate) fn sorted_samples(&self) -> Vec<f32> {
        statistics::sorted(self.samples_ns.iter().flatten().copied())
    }

    /// Works the figures out from the samples.
    pub(crate) fn summarise(&mut self) {
        let sorted = self.sorted_samples();
        [self.p50_ns, self.p90_ns, self.p99_ns, self.p999_ns, self.max_ns] =
            [0.5, 0.9, 0.99, 0.999, 1.0].map(|fraction| statistics::percentile(&sorted, fraction));
        let median = |samples: &Vec<f32>| statistics::median(samples.iter().copied());
        self.process_p50_ns = self.samples_ns.iter().filter_map(median).collect();
        self.p50_interval_ns =
            self.p50_ns.and_then(|centre| statistics::interval(centre, &self.process_p50_ns));
    }
}

impl Results {
    /// Reads a stored run, in UTF-8 or, after a byte order mark, in UTF-16.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&bytes).with_context(|| {
            format!("{} is not a result of `hsa-dispatch bench --json`", path.display())
        })
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0']);
        ensure!(!text.trim().is_empty(), "it is empty");
        ensure!(
            !text.contains('\0'),
            "it has NUL characters, like UTF-32 or UTF-16 without a byte order mark: save it as UTF-8"
        );
        #[derive(Deserialize)]
        struct Version {
            format: Option<f64>,
        }
        match serde_json::from_str::<Version>(text)?.format {
            Some(format) if format == FORMAT as f64 => {
                // The first attempt's error is the one that has a line number.
                let again = |cause| {
                    let mut value = serde_json::from_str(text)?;
                    drop_zero_fractions(&mut value);
                    serde_json::from_value(value).map_err(|_| cause)
                };
                Ok(serde_json::from_str(text).or_else(again)?)
            }
            Some(other) => bail!("it has format {other}, and this version reads {FORMAT}: upgrade"),
            None => bail!("it has no \"format\" field"),
        }
    }

    /// Writes it as JSON with a row on each line, which keeps a diff readable.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let head = Self {
            results: Vec::new(),
            set_up: self.set_up.clone(),
            method: self.method.clone(),
            ..*self
        };
        let head = serde_json::to_string_pretty(&head)?;
        let (before_rows, after_rows) = head.split_at(head.rfind(']').unwrap_or(0));
        out.write_all(before_rows.as_bytes())?;
        for (index, row) in self.results.iter().enumerate() {
            out.write_all(if index == 0 { b"\n    " } else { b",\n    " })?;
            serde_json::to_writer(&mut *out, row)?;
        }
        writeln!(out, "\n  {after_rows}")
    }

    /// The rows that went wrong.
    pub fn failures(&self) -> impl Iterator<Item = &Row> {
        self.results.iter().filter(|row| row.failed)
    }

    /// The set-up and the method, as labelled lines.
    pub fn facts(&self) -> Vec<(String, String)> {
        let SetUp { device, runtime, hip, host, environment } = &self.set_up;
        let Method { version, optimised, processes, rounds, round_ms, .. } = &self.method;
        let library = |LibraryInfo { path, version, bytes }: &LibraryInfo| {
            format!("{version}, {} ({bytes} bytes)", path.display())
        };
        let kind = if device.is_virtual { "virtual" } else { "hardware" };
        let build = if *optimised { "optimised" } else { "not optimised" };
        let pinned =
            self.method.pinned_core.map(|core| format!(", on core {core}")).unwrap_or_default();
        let governor =
            host.governor.as_ref().map(|name| format!(", governor {name}")).unwrap_or_default();
        let fixed = [
            (
                "device",
                format!("{kind} {}, {}, {} CUs", device.target, device.name, device.compute_units),
            ),
            ("runtime", library(runtime)),
            ("HIP", hip.as_ref().map_or("not loaded".into(), library)),
            ("CPU", format!("{}, {} cores{governor}", host.cpu, host.cores)),
            ("Linux", host.kernel.clone()),
            ("hsa-dispatch", format!("{version}, {build}")),
            ("kernel", self.method.kernel.clone().unwrap_or("built in".into())),
            ("processes", processes.to_string()),
            ("rounds", format!("{rounds} of {round_ms} ms{pinned}")),
        ];
        let fixed = fixed.into_iter().map(|(name, value)| (name.to_owned(), value));
        let dispatchers = self.method.dispatchers.iter().map(|(name, library)| {
            (
                format!("path {name}"),
                format!("{} ({} bytes)", library.path.display(), library.bytes),
            )
        });
        fixed.chain(dispatchers).chain(environment.clone()).collect()
    }
}

/// Some tools save every number as a float, such as `1.0`.
fn drop_zero_fractions(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| *number == *number as u64 as f64) {
                *value = Value::from(whole as u64);
            }
        }
    }
}
