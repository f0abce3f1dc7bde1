//! `bench` and `compare`. These tests check what is measured and how it is reported, never how fast.

mod answer;
mod compare;
mod cross;
mod dispatcher;
mod figures;
mod page;

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use hsa_dispatch_lab::{Path, Scenario};
use serde_json::Value;
use test_support::{Compile, corpus, run};

use crate::folder::Folder;
use crate::{assert_says, program};

/// The program in `folder`.
fn program_in(folder: &Folder, arguments: &str) -> Command {
    let mut command = program(arguments);
    command.current_dir(folder.path("."));
    command
}

/// A `bench` with one sample for each row, which writes `run.json`.
fn bench(folder: &Folder, arguments: &str) -> Command {
    let least = "bench --quick --rounds 1 --round-ms 0 --json run.json";
    let processes = if arguments.contains("--processes") { "" } else { "--processes 1" };
    let mut command = program_in(folder, &format!("{least} {processes} {arguments}"));
    // The harsh device naps at random, and the checker would also judge the baselines.
    command.env_remove("HSA_DISPATCH_VIRTUAL");
    command.env("HSA_DISPATCH_LIB_DIR", std::env::current_exe().unwrap().parent().unwrap());
    command
}

/// A seeded source of noise.
struct Random(u64);

impl Random {
    fn normal(&mut self) -> f64 {
        let uniform = |_| {
            self.0 = self
                .0
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            (self.0 >> 11) as f64 / (1u64 << 53) as f64
        };
        (0..12).map(uniform).sum::<f64>() - 6.0
    }
}

fn results(folder: &Folder) -> Value {
    serde_json::from_slice(&fs::read(folder.path("run.json")).unwrap()).unwrap()
}

fn rows(results: &Value) -> &[Value] {
    results["results"].as_array().unwrap()
}

#[track_caller]
fn row<'a>(results: &'a Value, scenario: &str, path: &str) -> &'a Value {
    let is_it = |row: &&Value| row["scenario"] == scenario && row["path"] == path;
    rows(results).iter().find(is_it).expect("such a row")
}

fn usual_paths(scenario: &str) -> impl Iterator<Item = &Path> {
    let takes_part = move |path: &&Path| path.takes_part_in(scenario.parse().unwrap());
    Path::ALL.iter().filter(|path| path.is_usual()).filter(takes_part)
}

#[test]
fn every_scenario_runs_and_proves_it() {
    let folder = Folder::new();
    let names: Vec<_> = Scenario::ALL.iter().map(|scenario| scenario.name()).collect();
    let arguments = format!("--scenario {} --csv run.csv", names.join(","));
    let table = run(&mut bench(&folder, &arguments)).expect_code(0).stdout;
    let results = results(&folder);

    assert_eq!(results["format"], 1);
    let runtime = results["runtime"]["path"].as_str().unwrap();
    assert!(runtime.starts_with('/') && runtime.contains("libhsa-runtime64"), "{runtime}");
    let hip = std::path::Path::new(results["hip"]["path"].as_str().unwrap());
    assert_eq!(hip.parent(), std::path::Path::new(runtime).parent());
    for scenario in ["enqueue", "round-trip", "first-dispatch"] {
        for path in usual_paths(scenario) {
            assert_eq!(row(&results, scenario, path.name())["executed"], true, "{scenario} {path}");
        }
    }
    let mut seen = BTreeSet::new();
    for row in rows(&results) {
        if row["executed"] == true {
            assert_eq!(row["proof"], "counter", "{row}");
            assert!(row["launches"].as_u64() > Some(0), "{row}");
            assert!(row["p50_ns"].as_f64().unwrap() <= row["p99_ns"].as_f64().unwrap(), "{row}");
            let rounds = row["rounds"][0].as_array().unwrap();
            let samples = rounds.iter().map(|round| round["samples"].as_u64().unwrap());
            assert_eq!(samples.sum::<u64>(), row["samples_ns"][0].as_array().unwrap().len() as u64);
            assert!(rounds.iter().all(|round| round["core"].as_f64() > Some(0.0)), "{row}");
            seen.insert(row["scenario"].as_str().unwrap());
        } else {
            // It needs a large BAR.
            assert_eq!(row["variant"], "device", "{row}");
        }
    }
    assert_eq!(seen, names.into_iter().collect());

    let csv = fs::read_to_string(folder.path("run.csv")).unwrap();
    assert_eq!(csv.lines().count(), rows(&results).len() + 1);
    if results["device"]["virtual"] == true {
        assert!(csv.lines().skip(1).all(|line| line.contains("virtual (host costs only)")));
        assert_says(&table, &["every figure is a cost of the host"]);
        for row in rows(&results).iter().filter(|row| row["scenario"] == "operations") {
            // A stream's marks ride on its packets, so one is one exactly.
            let is_ours = row["path"] != "hip";
            assert!(!is_ours || row["packets"] == 1.0 && row["driver_calls"].is_number(), "{row}");
        }
        assert_eq!(row(&results, "step", "launch")["packets"], 43.0);
        let heading = |scenario: &str| {
            table.lines().skip_while(|line| !line.starts_with(scenario)).nth(1).unwrap()
        };
        assert!(
            heading("enqueue:").contains("HIP/p50") && !heading("round-trip:").contains("HIP/")
        );
    }
}

#[test]
fn a_row_whose_kernels_fail_gets_no_figures() {
    let folder = Folder::new();
    let mut command = bench(&folder, "--device virtual --scenario enqueue --path prepared");
    let finished = run(command.env("HSA_DISPATCH_VIRTUAL", "inject=trap@100")).expect_code(1);
    assert_says(&finished.stderr, &["enqueue prepared", "tally"]);
    let results = results(&folder);
    let row = row(&results, "enqueue", "prepared");
    assert!(row["executed"] == false && row["p50_ns"].is_null(), "{row}");
}

#[test]
fn copies_that_go_wrong_fail_their_proofs() {
    // HIP's copies within the GPU do nothing, and say that they did.
    let source = "int hipMemcpyDtoDAsync(void) { return 0; }";
    let folder = Folder::new();
    let mut command = bench(&folder, "--scenario operations,step --path hip");
    command.env("LD_PRELOAD", Compile::new("cc", "c", source).flags("-shared -fPIC").build());
    let failures = run(&mut command).expect_code(1).stderr;
    assert_says(&failures, &["hip (copy 4 KiB): the GPU counted 0 of", "hash is not the host's"]);
    assert_eq!(rows(&results(&folder)).iter().filter(|row| row["failed"] == true).count(), 2);
}

#[test]
fn a_worker_that_dies_fails_its_row_and_the_run_goes_on() {
    // The worker that begins with the first group dies as it starts.
    let source = r#"
        #include <signal.h>
        #include <stdlib.h>
        #include <string.h>
        __attribute__((constructor)) static void die(void) {
          const char *task = getenv("HSA_DISPATCH_BENCH_TASK");
          if (task && strstr(task, "\"first\":0,")) raise(SIGKILL);
        }"#;
    let folder = Folder::new();
    let mut command = bench(&folder, "--scenario enqueue,round-trip --path prepared");
    command.env("LD_PRELOAD", Compile::new("cc", "c", source).flags("-shared -fPIC").build());
    assert_says(&run(&mut command).expect_code(1).stderr, &["enqueue prepared", "SIGKILL"]);
    let results = results(&folder);
    assert_eq!(row(&results, "enqueue", "prepared")["failed"], true);
    assert_eq!(row(&results, "round-trip", "prepared")["executed"], true);
}

#[test]
fn without_hip_its_rows_say_so() {
    let folder = Folder::new();
    let arguments = "--scenario round-trip --path hip,launch --hip /nowhere/libamdhip64.so";
    let table = run(&mut bench(&folder, arguments)).expect_code(0).stdout;
    assert_says(&table, &["not loaded", "/nowhere/libamdhip64.so"]);
    let results = results(&folder);
    assert_eq!(row(&results, "round-trip", "hip")["executed"], false);
    assert_eq!(row(&results, "round-trip", "launch")["executed"], true);
}

#[test]
fn the_users_kernel_runs_on_every_path_and_saves_nothing() {
    let folder = Folder::new();
    folder.save("a.npy", "<f4", &[1.5f32; 64]);
    let launch = |arguments: &str| {
        let mut command = bench(&folder, "--device virtual:gfx90a --scenario round-trip");
        run(command.arg(corpus("cl19-v4-gfx90a.co")).args(arguments.split(' ')))
    };
    launch("vadd --items 64 --group-size 64 in:a.npy in:a.npy out:c.npy:f32:64 u32:64")
        .expect_code(0);
    let results = results(&folder);
    for path in ["launch", "prepared", "graph", "hip", "hip-graph", "c-api", "c-inline"] {
        assert_eq!(row(&results, "round-trip", path)["proof"], "outputs", "{path}");
    }
    assert_eq!(folder.names(), ["a.npy", "run.json"]);

    let refusal = launch("vadd --items 64 --group-size 64 in:a.npy").expect_code(1);
    assert_says(&refusal.stderr, &["4 arguments"]);
    assert_eq!(self::results(&folder), results);
}

#[test]
fn instruction_counts_tell_the_c_loops_apart() {
    let folder = Folder::new();
    let arguments = "--instructions --processes 0 --scenario enqueue --path c-api,c-inline";
    run(&mut bench(&folder, arguments)).expect_code(0);
    let results = results(&folder);
    let count = |path| row(&results, "enqueue", path)["instructions"].as_f64().unwrap();
    // A packet takes a dozen stores, and the device's thread would add thousands.
    assert!((12.0..100.0).contains(&count("c-inline")), "{}", count("c-inline"));
    assert!(count("c-api") > count("c-inline") + 20.0);
}

#[test]
fn an_interrupted_run_keeps_what_it_measured() {
    let folder = Folder::new();
    let mut command = bench(&folder, "--processes 1000 --scenario round-trip --path prepared");
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    // The first worker describes the machine, so a third means that one has measured.
    let (list, mut workers) = (format!("/proc/{0}/task/{0}/children", child.id()), BTreeSet::new());
    while workers.len() < 3 {
        let children = fs::read_to_string(&list).unwrap();
        workers.extend(children.split_whitespace().map(String::from));
        assert!(!folder.path("run.json").exists(), "the run ended too soon");
        thread::sleep(Duration::from_millis(5));
    }
    // SAFETY: the process is our child, and has not been reaped.
    unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGINT) };
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&output.stderr), &["interrupted"]);
    let results = results(&folder);
    assert_eq!(results["interrupted"], true);
    assert!(row(&results, "round-trip", "prepared")["p50_ns"].as_f64() > Some(0.0));
}

#[test]
fn wrong_choices_are_refused_before_anything_is_written() {
    for (arguments, code, phrase) in [
        ("--scenario latency", 2, "round-trip"),
        ("--scenario stages --path hip", 2, "none of those paths"),
        ("--processes 0", 2, "nothing would be measured"),
        ("--csv run.json", 2, "overwrite each other"),
        ("--html missing/run.html", 1, "missing/run.html"),
        ("--pin 900", 1, "core 900"),
        ("--items 64", 2, "FILE"),
        ("k.co k", 2, "--group-size"),
        ("--scenario event-wait k.co k --items 1 --group-size 1", 2, "times events"),
        ("--cross kernarg-size k.co k --items 1 --group-size 1", 2, "size of its own arguments"),
        ("--cross fence-scope=gpu", 2, "none, agent, system"),
        ("--cross queues --scenario idle", 2, "cannot be crossed"),
        ("--cross path,fence-scope,wait-mode,kernarg-size,queues", 2, "fewer levels"),
        ("--dispatcher libmine.so", 1, "libmine.so"),
        ("--dispatcher hip=/dev/null", 2, "another path"),
        ("--path dispatcher", 2, "--dispatcher FILE"),
        ("k.co k --items 1 --group-size 1", 1, "k.co"),
    ] {
        let folder = Folder::new();
        assert_says(&run(&mut bench(&folder, arguments)).expect_code(code).stderr, &[phrase]);
        assert_eq!(folder.names(), [""; 0], "{arguments}");
    }
}
