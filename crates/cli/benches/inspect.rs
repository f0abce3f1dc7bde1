//! Lists a real library with `inspect` and with LLVM's tools, side by side.
//!
//! `cargo bench -p hsa-dispatch-cli --bench inspect [-- LIBRARY]`. The library must hold one bundle;
//! the default is Debian's librocrand1. It fails if a target is missed.

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs};

use test_support::run;

const PROGRAM: &str = env!("CARGO_BIN_EXE_hsa-dispatch");
const ROUNDS: usize = 15;

fn main() -> ExitCode {
    let default = format!("/usr/lib/{}-linux-gnu/librocrand.so.1", env::consts::ARCH);
    let library = env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or(default);
    let library = fs::canonicalize(&library).expect("the library").display().to_string();
    let folder = tempfile::tempdir().expect("a temporary folder");
    env::set_current_dir(&folder).expect("the temporary folder");

    let llvm = llvm_commands(&library);
    let mut section = fs::read("x1").expect("the section");
    section.resize(section.len().next_multiple_of(4096), 0);
    fs::write("x10", section.repeat(10)).expect("the larger file");
    let inspect = |file: &str| vec![vec![PROGRAM.to_owned(), "inspect".into(), file.into()]];
    let [theirs, ours, once, tenfold] =
        medians([llvm, inspect(&library), inspect("x1"), inspect("x10")]);
    let (heap, heap_tenfold) = (peak_heap("x1"), peak_heap("x10"));

    println!("{library}, medians of {ROUNDS} interleaved rounds");
    println!("{:<28}{:>10}{:>10}{:>12}", "", "wall ms", "CPU ms", "heap KiB");
    let row = |name: &str, time: Time, heap: &str| {
        println!("{name:<28}{:>10.1}{:>10.1}{heap:>12}", time.wall * 1e3, time.cpu * 1e3);
    };
    row("objcopy, bundler, readelf", theirs, "");
    row("inspect", ours, "");
    row(
        &format!("its section ({} MB)", section.len() / 1_000_000),
        once,
        &(heap >> 10).to_string(),
    );
    row("ten of them in a row", tenfold, &(heap_tenfold >> 10).to_string());
    let (speed, growth) = (theirs.cpu / ours.cpu, tenfold.cpu / once.cpu);
    let heap_growth = heap_tenfold as f64 / heap as f64;
    println!("{speed:.1} times faster than LLVM's tools, by CPU time (target: 3 or more)");
    println!("ten times the file: {growth:.1} times the time, {heap_growth:.2} times the heap");
    if speed >= 3.0 && growth <= 11.0 && heap_growth <= 1.1 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// LLVM's shortest route: each tool starts once. The targets are listed beforehand, for free.
fn llvm_commands(library: &str) -> Vec<Vec<String>> {
    let words = |line: String| line.split_whitespace().map(String::from).collect::<Vec<_>>();
    let dump = words(format!("llvm-objcopy-19 -O binary --only-section=.hip_fatbin {library} x1"));
    run(Command::new(&dump[0]).args(&dump[1..])).expect_code(0);
    let bundler = "clang-offload-bundler-19";
    let list = run(Command::new(bundler).args(["--type=o", "--list", "--input=x1"])).expect_code(0);
    let targets: Vec<_> = list.stdout.lines().filter(|target| target.contains("gfx")).collect();
    let each = |prefix| (0..targets.len()).map(|n| format!(" {prefix}{n}.co")).collect::<String>();
    let (targets, outputs, inputs) = (targets.join(","), each("--output="), each(""));
    let unbundle =
        format!("{bundler} --type=o --unbundle --input=x1 --targets={targets} {outputs}");
    vec![dump, words(unbundle), words(format!("llvm-readelf-19 --notes {inputs}"))]
}

#[derive(Clone, Copy)]
struct Time {
    wall: f64,
    cpu: f64,
}

fn medians<const N: usize>(jobs: [Vec<Vec<String>>; N]) -> [Time; N] {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| jobs.each_ref().map(|job| time(job))).collect();
    std::array::from_fn(|job| {
        let median = |part: fn(&Time) -> f64| {
            let mut values: Vec<_> = rounds.iter().map(|round| part(&round[job])).collect();
            values.sort_by(f64::total_cmp);
            values[ROUNDS / 2]
        };
        Time { wall: median(|time| time.wall), cpu: median(|time| time.cpu) }
    })
}

fn time(commands: &[Vec<String>]) -> Time {
    let (start, cpu_before) = (Instant::now(), cpu_of_children());
    for words in commands {
        let status = Command::new(&words[0]).args(&words[1..]).stdout(Stdio::null()).status();
        assert!(status.is_ok_and(|status| status.success()), "{words:?} failed");
    }
    Time { wall: start.elapsed().as_secs_f64(), cpu: cpu_of_children() - cpu_before }
}

fn cpu_of_children() -> f64 {
    // SAFETY: all zeros is a valid `rusage`, which `getrusage` then fills.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6;
    seconds(usage.ru_utime) + seconds(usage.ru_stime)
}

/// The most bytes that `inspect` has allocated at once, by Valgrind's massif.
fn peak_heap(file: impl AsRef<Path>) -> u64 {
    let options = ["--tool=massif", "--peak-inaccuracy=0", "--massif-out-file=massif.out"];
    run(Command::new("valgrind").args(options).args([PROGRAM, "inspect"]).arg(file.as_ref()))
        .expect_code(0);
    let profile = fs::read_to_string("massif.out").expect("massif's output");
    let sizes = profile.lines().filter_map(|line| line.strip_prefix("mem_heap_B=")?.parse().ok());
    sizes.max().expect("a snapshot")
}
