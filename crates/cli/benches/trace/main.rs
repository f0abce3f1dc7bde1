//! What tracing costs a HIP launch, and whether a long trace needs more memory than a short one.
//!
//! `cargo bench -p hsa-dispatch-cli --bench trace [-- instructions|time|memory]` runs on the virtual
//! GPU. It uses the HIP that lies beside `HSA_DISPATCH_RUNTIME`, or else the system's.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use hsa_dispatch_lab::Results;
use test_support::{Compile, hip_link_flags, run, runtime_library};

const PROGRAM: &str = env!("CARGO_BIN_EXE_hsa-dispatch");
const PLAIN: &str = "virtual";
const TRACED: &str = "trace";
/// The launches that the program makes before it starts to measure.
const WARM_UP: u32 = 500;

struct Bench {
    program: PathBuf,
    folder: tempfile::TempDir,
}

/// What one run of the program measured.
struct Sample {
    median_ns: f64,
    cpu_ns: f64,
    program_kib: f64,
    converter_kib: f64,
}

impl Bench {
    fn new() -> Self {
        let object = Compile::hipcc(include_str!("launches.hip"), "gfx90a").flags("-O2 -fPIC -c");
        let flags = format!("{} {}", object.build().display(), hip_link_flags());
        let program = Compile::new("g++", "cpp", "").flags(&flags).build();
        Self { program, folder: tempfile::tempdir().unwrap() }
    }

    /// `hsa-dispatch MODE --`, up to the name of the program.
    fn command(&self, mode: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(mode.split(' ')).arg("--").current_dir(&self.folder);
        command.env("HSA_DISPATCH_LIB_DIR", env::current_exe().unwrap().parent().unwrap());
        command.env("HSA_DISPATCH_DEVICE", "virtual:gfx90a").env_remove("HSA_DISPATCH_VIRTUAL");
        command
    }

    /// The instructions of a HIP launch, as `bench` counts them.
    fn count_launch(&self, mode: &str) -> f64 {
        let bench =
            "bench --instructions --processes 0 --scenario enqueue --path hip --json run.json";
        run(self.command(mode).arg(PROGRAM).args(bench.split(' '))).expect_code(0);
        let results = Results::read(&self.folder.path().join("run.json")).unwrap();
        results.results[0].instructions.expect("a count").into()
    }

    /// The instructions that the tracer takes, on any thread, to collect the times of one launch.
    fn count_collecting(&self) -> f64 {
        const LAUNCHES: u32 = 2000;
        let callgrind = "valgrind --tool=callgrind --fair-sched=yes --callgrind-out-file=counts.%p \
                         --instr-atstart=no --toggle-collect=*::Collector::collect";
        let mut command = self.command(TRACED);
        command.args(callgrind.split(' ')).arg(&self.program).arg(LAUNCHES.to_string());
        let report = run(&mut command).expect_code(0).stderr;
        let count =
            report.split("Collected :").nth(1).and_then(|rest| rest.split_whitespace().next());
        let count: f64 = count.expect("callgrind's total").parse().unwrap();
        assert!(count > 0.0, "callgrind never saw the collector");
        count / f64::from(LAUNCHES)
    }

    fn sample(&self, mode: &str, launches: u32) -> Sample {
        let mut command = self.command(mode);
        command.arg(&self.program).arg(launches.to_string());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let status = PathBuf::from(format!("/proc/{}/status", child.id()));
        let mut converter_kib = 0.0;
        while child.try_wait().unwrap().is_none() {
            converter_kib = peak_kib(&status).unwrap_or(converter_kib);
            thread::sleep(Duration::from_millis(20));
        }
        let output = child.wait_with_output().unwrap();
        let [printed, summary] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.success() && !summary.contains("warning"), "{summary}");
        if mode == TRACED {
            let kernel = summary.lines().find(|line| line.ends_with("empty()")).expect("a kernel");
            assert!(kernel.trim().starts_with(&format!("{} ", launches + WARM_UP)), "{kernel}");
        }
        let figures: Vec<f64> =
            printed.split_whitespace().map(|word| word.parse().unwrap()).collect();
        Sample { median_ns: figures[0], cpu_ns: figures[1], program_kib: figures[2], converter_kib }
    }

    fn instructions(&self) {
        let [plain, traced] = [PLAIN, TRACED].map(|mode| self.count_launch(mode));
        row("instructions in a launch", plain, traced);
        row("  with the collecting of its times", plain, traced + self.count_collecting());
    }

    fn time(&self) {
        let modes = [PLAIN, TRACED, "trace --skip signals,indices"];
        let rounds: Vec<_> = (0..7).map(|_| modes.map(|mode| self.sample(mode, 25_000))).collect();
        let median = |mode: usize, figure: fn(&Sample) -> f64| {
            let mut figures: Vec<_> = rounds.iter().map(|round| figure(&round[mode])).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        for (mode, name) in [(1, "ns a launch"), (2, "ns with --skip signals,indices")] {
            let (wall, cpu) = (|sample: &Sample| sample.median_ns, |sample: &Sample| sample.cpu_ns);
            row(&format!("{name}, median"), median(0, wall), median(mode, wall));
            row("  the thread's CPU time, mean", median(0, cpu), median(mode, cpu));
        }
    }

    fn memory(&self) {
        let [plain, traced] =
            [PLAIN, TRACED].map(|mode| [100_000, 1_000_000].map(|count| self.sample(mode, count)));
        println!(
            "\n{:<40}{:>10}{:>10}{:>8}",
            "peak KiB at this many launches", "100,000", "1,000,000", "ratio"
        );
        row("the program, untraced", plain[0].program_kib, plain[1].program_kib);
        row("the program, traced", traced[0].program_kib, traced[1].program_kib);
        row("hsa-dispatch trace", traced[0].converter_kib, traced[1].converter_kib);
        let bytes = fs::metadata(self.folder.path().join("trace.pftrace")).unwrap().len();
        println!("the long trace takes {} MiB on disk", bytes >> 20);
    }
}

fn peak_kib(status: &Path) -> Option<f64> {
    let status = fs::read_to_string(status).ok()?;
    status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()
}

fn row(name: &str, base: f64, other: f64) {
    println!("{name:<40}{base:>10.0}{other:>10.0}{:>8.2}", other / base);
}

fn main() {
    let chosen: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|word| word == part);
    let bench = Bench::new();
    println!("virtual gfx90a, on {}", runtime_library().display());
    println!("{:<40}{:>10}{:>10}{:>8}", "", "untraced", "traced", "ratio");
    if wants("instructions") {
        bench.instructions();
    }
    if wants("time") {
        bench.time();
    }
    if wants("memory") {
        bench.memory();
    }
}
