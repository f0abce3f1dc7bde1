//! The lines that a report opens with, on runs whose truth is known.

use std::fs;

use serde_json::{Value, json};
use test_support::run;

use super::compare::FORMAT_1;
use super::{Random, bench, program_in};
use crate::assert_says;
use crate::folder::Folder;

const NOTHING: &str = "None made a difference";

/// All that is printed for a stored run.
fn report(results: &Value) -> String {
    let folder = Folder::new();
    fs::write(folder.path("run.json"), results.to_string()).unwrap();
    run(&mut program_in(&folder, "bench --from run.json")).expect_code(0).stdout
}

fn answer(is_virtual: bool, rows: Vec<Value>) -> String {
    let results = json!({"format": 1, "device": {"virtual": is_virtual}, "results": rows});
    report(&results).split("\n\n").next().unwrap().to_owned()
}

fn row(scenario: &str, path: &str, variant: &str, ns: f64) -> Value {
    json!({"scenario": scenario, "path": path, "variant": variant, "executed": true, "p50_ns": ns})
}

/// Fence scope crossed with two other factors, in 11 processes that each have their own luck.
fn crossed(random: &mut Random, noise: f64, factor: impl Fn(&str) -> f64) -> Vec<Value> {
    let luck: Vec<f64> = (0..11).map(|_| (0.3 * random.normal()).exp()).collect();
    let mut rows = Vec::new();
    for scope in ["none", "agent", "system"] {
        for (place, bit) in
            [("host", "set"), ("host", "clear"), ("device", "set"), ("device", "clear")]
        {
            let variant = format!("fence-scope={scope}, kernarg-place={place}, barrier-bit={bit}");
            let centre = 1000.0 * factor(&variant);
            let medians = luck.iter().map(|luck| centre * luck * (noise * random.normal()).exp());
            let mut row = row("chain", "prepared", &variant, centre);
            row["process_p50_ns"] = medians.collect();
            rows.push(row);
        }
    }
    rows
}

#[test]
fn it_gives_the_cost_beside_hip_the_stages_and_the_floor() {
    let rows = vec![
        row("enqueue", "launch", "", 25.0),
        row("enqueue", "hip", "", 1000.0),
        row("round-trip", "prepared", "", 6000.0),
        row("round-trip", "hip", "", 8000.0),
        row("round-trip", "echo", "", 1500.0),
        row("stages", "prepared", "submit", 1000.0),
        row("stages", "prepared", "run", 3000.0),
    ];
    let both =
        ["launch 25.0 ns (1/40 of HIP's)", "run 3.00 µs (75%)", "prepared takes 4.00 times that"];
    let (hardware, interpreted) = (answer(false, rows.clone()), answer(true, rows));
    assert!(hardware.starts_with("Launch "), "{hardware}");
    assert_says(&hardware, &both);
    assert_says(&hardware, &["prepared 6.00 µs (0.75 times HIP's)"]);
    assert_says(&interpreted, &both);
    assert_says(&interpreted, &["an interpreter as the GPU: prepared 6.00 µs."]);
}

#[test]
fn noise_alone_seldom_makes_a_finding() {
    let mut random = Random(3);
    let finds = |index: &u32| {
        let noise = [0.05, 0.15, 0.4][*index as usize % 3];
        !answer(false, crossed(&mut random, noise, |_| 1.0)).contains(NOTHING)
    };
    assert!((0..20).filter(finds).count() <= 1);
}

#[test]
fn a_setting_that_wins_on_hardware_comes_as_code_and_on_the_virtual_gpu_does_not() {
    let gains = |variant: &str| if variant.contains("=device") { 0.7 } else { 1.0 };
    let rows = crossed(&mut Random(4), 0.03, gains);
    let finding = "kernarg-place=device is faster than host for prepared in chain: 0.7";
    let (hardware, interpreted) = (answer(false, rows.clone()), answer(true, rows));
    assert_says(&hardware, &[finding, ".kernarg_place(KernargPlace::Device)"]);
    assert!(!hardware.contains("fence-scope") && !hardware.contains("set_ordering"), "{hardware}");
    assert_says(&interpreted, &[finding, "nothing is recommended"]);
    assert!(!interpreted.contains("StreamOptions"), "{interpreted}");
}

#[test]
fn a_setting_that_also_loses_is_not_recommended() {
    let depends = |variant: &str| match (variant.contains("=device"), variant.contains("=system")) {
        (true, true) => 1.6,
        (true, false) => 0.7,
        _ => 1.0,
    };
    let answer = answer(false, crossed(&mut Random(5), 0.03, depends));
    assert_says(&answer, &["is slower than", "None beats the library's defaults throughout"]);
}

#[test]
fn a_virtual_device_that_is_slow_for_one_setting_is_found_out() {
    for (slow, factors, finding) in [
        ("system-acquire", "fence-scope=agent,system", "fence-scope=system is slower than agent"),
        ("host-kernargs", "kernarg-place", "kernarg-place=device is faster than host"),
    ] {
        let arguments = format!(
            "--device virtual --processes 9 --scenario round-trip --cross {factors},wait-mode=block"
        );
        let folder = Folder::new();
        let mut command = bench(&folder, &arguments);
        // Far more than any disturbance of a round trip.
        command.env("HSA_DISPATCH_VIRTUAL", format!("large-bar,slow={slow}@50000"));
        assert_says(&run(&mut command).expect_code(0).stdout, &[finding, "nothing is recommended"]);
    }
}

#[test]
fn a_percentile_is_shown_only_with_ten_samples_beyond_it() {
    let mut results: Value = serde_json::from_str(FORMAT_1).unwrap();
    results["results"] = json!([results["results"][2]]);
    for (samples, shown) in [(27, 0), (99, 0), (100, 1), (999, 1), (1000, 2), (10_000, 3)] {
        results["results"][0]["samples_ns"] = json!([vec![5; samples]]);
        let table = report(&results);
        let heading = table.lines().find(|line| line.contains("p50")).unwrap();
        let tails: Vec<_> = heading.split(' ').filter(|word| word.starts_with("p9")).collect();
        assert_eq!(tails, ["p90", "p99", "p99.9"][..shown], "{samples}");
    }
}
