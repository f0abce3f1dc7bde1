//! PM4 in `selftest` and `bench`, each of which uses it only when it is named.

use std::fs;
use std::process::Command;

use serde_json::Value;
use test_support::{run, runtime_knows, runtime_library};

use crate::folder::Folder;
use crate::{assert_says, program};

fn has_pm4() -> bool {
    runtime_knows(hsa_sys::Library::open(Some(&runtime_library())).unwrap().path(), "gfx1201")
}

fn on_virtual(options: &str, arguments: &str) -> Command {
    let mut command = program(arguments);
    command.env("HSA_DISPATCH_DEVICE", "virtual").env("HSA_DISPATCH_VIRTUAL", options);
    command
}

#[test]
fn selftest_passes_fails_or_says_why_it_does_not_apply() {
    let cases = [
        ("target=gfx90a", 0, &["0 passed", "no gfx1100"][..]),
        ("target=gfx1201,harsh,check", 0, &["1 passed"]),
        ("target=gfx1100,defect=pm4-launches", 1, &["1 failed", "differ from those of AQL"]),
    ];
    for (options, code, parts) in cases.into_iter().take(if has_pm4() { 3 } else { 1 }) {
        let finished = run(&mut on_virtual(options, "selftest --check pm4")).expect_code(code);
        assert_says(&finished.stdout, parts);
    }
}

#[test]
fn a_traced_program_stays_with_aql() {
    if !has_pm4() {
        return;
    }
    let folder = Folder::new();
    let mut command = on_virtual("target=gfx1100", "trace");
    command.current_dir(folder.path(".")).args(["--", env!("CARGO_BIN_EXE_hsa-dispatch")]);
    let finished = run(command.args(["selftest", "--check", "pm4"])).expect_code(0);
    assert_says(&finished.stdout, &["1 do not apply", "a tool intercepts the queue"]);
}

#[test]
fn bench_measures_it_or_says_why_it_cannot() {
    let arguments = "bench --quick --rounds 1 --round-ms 0 --processes 1 --json run.json \
        --scenario graph-replay,step --path pm4";
    for target in ["gfx90a", "gfx1151"].into_iter().take(1 + usize::from(has_pm4())) {
        let folder = Folder::new();
        let mut command = on_virtual(&format!("target={target}"), arguments);
        run(command.current_dir(folder.path("."))).expect_code(0);
        let run: Value =
            serde_json::from_slice(&fs::read(folder.path("run.json")).unwrap()).unwrap();
        let rows = run["results"].as_array().unwrap();
        assert!(
            ["graph-replay", "step"].iter().all(|it| rows.iter().any(|row| row["scenario"] == *it))
        );
        for row in rows {
            assert_eq!(row["path"], "pm4");
            assert_eq!(row.to_string().contains("no gfx1100"), target == "gfx90a", "{row}");
        }
    }
}
