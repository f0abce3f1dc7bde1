//! `compare`, on a stored result and on runs whose noise and change are known.

use std::fs;

use serde_json::{Value, json};
use test_support::{Finished, run};

use super::{Random, program_in};
use crate::assert_says;
use crate::folder::Folder;

/// Written by version 0.1.0. Every later version has to read it.
pub(super) const FORMAT_1: &str = include_str!("format-1.json");

fn compare(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Finished {
    let folder = Folder::new();
    fs::write(folder.path("old.json"), old).unwrap();
    fs::write(folder.path("new.json"), new).unwrap();
    run(&mut program_in(&folder, "compare old.json new.json --fail-on-regression"))
}

fn edited(change: impl FnOnce(&mut Value)) -> String {
    let mut results = serde_json::from_str(FORMAT_1).unwrap();
    change(&mut results);
    results.to_string()
}

/// 100 rows of 11 processes, whose medians scatter by `noise`. The first is slower by `factor`.
fn simulated(random: &mut Random, noise: f64, factor: f64) -> String {
    let row = |size| {
        let centre = if size == 1 { 100.0 * factor } else { 100.0 };
        let mut medians: Vec<f64> =
            (0..11).map(|_| centre * (noise * random.normal()).exp()).collect();
        medians.sort_by(f64::total_cmp);
        json!({"scenario": "chain", "path": "graph", "size": size, "executed": true,
               "p50_ns": medians[5], "process_p50_ns": medians})
    };
    json!({"format": 1, "results": (1..=100).map(row).collect::<Vec<_>>()}).to_string()
}

#[test]
fn noise_alone_seldom_raises_an_alarm() {
    let mut seed = Random(1);
    let mut noisy = || simulated(&mut seed, 0.15, 1.0);
    let reports: Vec<_> = (0..10).map(|_| compare(noisy(), noisy()).stdout).collect();
    // A threshold alone would flag many rows of each.
    assert!(reports.iter().all(|report| !report.contains(" 0 within the noise")));
    assert!(reports.iter().filter(|report| !report.contains("\n0 slower, 0 faster")).count() <= 1);
}

#[test]
fn a_slowdown_of_a_fifth_in_one_row_is_found() {
    let mut seed = Random(2);
    let (old, new) = (simulated(&mut seed, 0.04, 1.0), simulated(&mut seed, 0.04, 1.2));
    let report = compare(&old, &new).expect_code(1).stdout;
    assert_says(&report, &["Slower:\n  chain graph (1 launch) ", "\n1 slower, 0 faster"]);
    assert_says(&compare(&new, &old).expect_code(0).stdout, &["\n0 slower, 1 faster"]);
}

#[test]
fn one_paths_slowdown_is_found_in_noise_that_all_paths_share() {
    let run = |luck: [f64; 5], factor: f64| {
        let row = |(path, ns): (&str, f64)| {
            let medians = luck.map(|luck| ns * luck);
            json!({"scenario": "enqueue", "path": path, "executed": true,
                   "p50_ns": medians[2], "process_p50_ns": medians})
        };
        let rows = [("launch", 20.0), ("prepared", 10.0 * factor), ("c-inline", 9.0)].map(row);
        json!({"format": 1, "results": rows}).to_string()
    };
    let old = run([0.6, 0.8, 1.0, 1.5, 2.0], 1.0);
    let report = compare(&old, run([0.7, 0.9, 1.0, 1.3, 2.2], 1.2)).expect_code(1).stdout;
    assert_says(&report, &["Slower:\n  enqueue prepared ", "\n1 slower, 0 faster"]);
    compare(&old, run([0.7, 0.9, 1.2, 1.3, 2.2], 1.0)).expect_code(0);
}

/// The machine during one process: its clock, how crowded the core is, and what that does to times.
type State = (f64, f64, f64);
const CALM: State = (32.0, 1.0, 1.0);
const BUSY_TWIN: State = (32.0, 1.2, 1.8);
const SLOW_CLOCK: State = (40.0, 1.0, 1.25);

/// Eight rows of one path, with a process for each state. `factor` gets the row's size.
fn with_readings(cpu: &str, states: &[State], factor: impl Fn(u32) -> f64) -> String {
    let row = |size: u32| {
        let time = |(process, state): (usize, &State)| {
            let scatter = 1.0 + 0.01 * ((process + size as usize) % 5) as f64;
            100.0 * factor(size) * state.2 * scatter
        };
        let mut times: Vec<f64> = states.iter().enumerate().map(time).collect();
        let samples: Vec<_> = times.iter().map(|time| [time; 3]).collect();
        let rounds: Vec<_> = states
            .iter()
            .map(|state| json!([{"samples": 3, "clock": state.0, "core": state.1}]))
            .collect();
        let mut row = json!({"scenario": "chain", "path": "graph", "size": size, "executed": true,
                             "process_p50_ns": times, "samples_ns": samples, "rounds": rounds});
        times.sort_by(f64::total_cmp);
        row["p50_ns"] = json!(times[(times.len() - 1) / 2]);
        row
    };
    let rows: Vec<_> = (1..=8).map(row).collect();
    json!({"format": 1, "host": {"cpu": cpu}, "results": rows}).to_string()
}

fn mixed(calm: usize, busy: usize) -> Vec<State> {
    [vec![CALM; calm], vec![BUSY_TWIN; busy]].concat()
}

#[test]
fn a_disturbed_or_slower_clocked_machine_is_no_regression() {
    let old = with_readings("one", &mixed(8, 0), |_| 1.0);
    for states in [mixed(0, 8), mixed(3, 5), vec![SLOW_CLOCK; 8]] {
        let report = compare(&old, with_readings("one", &states, |_| 1.0)).expect_code(0).stdout;
        assert_says(&report, &["\n0 slower, 0 faster, 8 within the noise"]);
    }
    let report = compare(&old, with_readings("one", &mixed(2, 6), |_| 1.0)).stdout;
    assert_says(&report, &["disturbed in 0% and then 75% of the rounds"]);
}

#[test]
fn calm_rounds_show_a_slowdown_that_the_medians_hide() {
    let old = with_readings("one", &mixed(3, 5), |_| 1.0);
    let all = compare(&old, with_readings("one", &mixed(6, 2), |_| 1.2)).expect_code(1).stdout;
    assert_says(&all, &["Slower:\n  the whole run ", "\n9 slower, 0 faster", "calm rounds: +"]);
    let one = with_readings("one", &mixed(6, 2), |size| if size == 2 { 1.25 } else { 1.0 });
    let report = compare(&old, one).expect_code(1).stdout;
    assert_says(&report, &["Slower:\n  chain graph (2 launches) ", "\n1 slower, 0 faster"]);
}

#[test]
fn a_change_beyond_any_disturbance_needs_no_calm_round() {
    let old = with_readings("one", &mixed(8, 0), |_| 1.0);
    let new = with_readings("one", &mixed(0, 8), |size| if size == 2 { 3.0 } else { 1.0 });
    assert_says(&compare(old, new).expect_code(1).stdout, &["\n1 slower, 0 faster"]);
}

#[test]
fn another_processor_is_a_change_and_no_disturbance() {
    let old = with_readings("one", &mixed(8, 0), |_| 1.0);
    let report = compare(old, with_readings("two", &mixed(0, 8), |_| 1.0)).expect_code(1).stdout;
    assert_says(&report, &["new: two", "\n9 slower"]);
}

#[test]
fn more_instructions_or_a_broken_row_are_regressions() {
    let dearer = edited(|results| {
        let count = &mut results["results"][0]["instructions"];
        *count = json!(count.as_f64().unwrap() * 1.05);
    });
    assert_says(&compare(FORMAT_1, dearer).expect_code(1).stdout, &["instr.", "+5.0%"]);
    let broken = edited(|results| {
        results["results"][0] = json!({"scenario": "enqueue", "path": "launch", "executed": false,
                                       "failed": true, "note": "the GPU counted 0 of 9 launches"});
    });
    let report = compare(FORMAT_1, broken).expect_code(1).stdout;
    assert_says(&report, &["Broken:\n  enqueue launch: the GPU counted 0"]);
}

#[test]
fn it_says_what_differed_and_when_the_runtime_did_not() {
    let same = compare(FORMAT_1, FORMAT_1).expect_code(0).stdout;
    assert_says(&same, &["The set-up is the same", "Both runs loaded the same runtime"]);
    let other = edited(|results| {
        results["runtime"]["version"] = json!("1.99.0");
        results["environment"]["HSA_ENABLE_INTERRUPT"] = json!("0");
        results["a field of a later version"] = json!(true);
    });
    let report = compare(FORMAT_1, other).expect_code(0).stdout;
    assert_says(&report, &["new: 1.99.0", "HSA_ENABLE_INTERRUPT\n    old: not set\n    new: 0"]);
    assert!(!report.contains("the same runtime"));
}

#[test]
fn it_reads_a_file_that_an_editor_or_windows_has_saved_again() {
    let expected = compare(FORMAT_1, FORMAT_1).expect_code(0).stdout;
    let marked = format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"));
    for saved in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        FORMAT_1.replace(": 1,", ": 1.0,").into_bytes(),
        format!("{:#}", serde_json::from_str::<Value>(FORMAT_1).unwrap()).into_bytes(),
    ] {
        assert_eq!(compare(FORMAT_1, saved).expect_code(0).stdout, expected);
    }
}

#[test]
fn utf_32_and_unmarked_utf_16_are_refused_with_the_fix() {
    let marked = || "\u{feff}".chars().chain(FORMAT_1.chars()).map(u32::from);
    for saved in [
        marked().flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
        marked().flat_map(u32::to_be_bytes).collect(),
        FORMAT_1.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        FORMAT_1.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_says(&compare(FORMAT_1, saved).expect_code(1).stderr, &["new.json", "as UTF-8"]);
    }
}

#[test]
fn csv_quotes_the_cells_that_need_it() {
    let mut results: Value = serde_json::from_str(FORMAT_1).unwrap();
    results["results"][0]["note"] = "a, \"b\"\nc".into();
    let folder = Folder::new();
    fs::write(folder.path("run.json"), results.to_string()).unwrap();
    run(&mut program_in(&folder, "bench --from run.json --csv run.csv")).expect_code(0);
    let csv = fs::read_to_string(folder.path("run.csv")).unwrap();
    assert_says(&csv, &["note,packets,driver_calls\nenqueue,", ",\"a, \"\"b\"\"\nc\",,\n"]);
}

#[test]
fn a_stored_result_opens_whole() {
    let folder = Folder::new();
    fs::write(folder.path("old.json"), FORMAT_1).unwrap();
    run(&mut program_in(&folder, "bench --from old.json --json new.json")).expect_code(0);
    let again: Value = serde_json::from_slice(&fs::read(folder.path("new.json")).unwrap()).unwrap();
    assert_eq!(again, serde_json::from_str::<Value>(FORMAT_1).unwrap());
}

#[test]
fn what_is_no_result_is_named_with_the_reason() {
    for (text, reason) in [
        ("", "empty"),
        (&FORMAT_1[..900], "line"),
        (r#"{"format": 2, "rows": []}"#, "format 2"),
        (r#"{"format": 1, "objects": []}"#, "results"),
        (r#"{"results": []}"#, "\"format\""),
    ] {
        assert_says(&compare(FORMAT_1, text).expect_code(1).stderr, &["new.json", reason]);
    }
    let nothing = compare(FORMAT_1, r#"{"format": 1, "results": []}"#).expect_code(1);
    assert_says(&nothing.stderr, &["no figure in common"]);
}
