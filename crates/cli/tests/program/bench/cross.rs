//! Crossed factors, and the user's kernel in each scenario.

use hsa_dispatch_lab::Scenario;
use test_support::{corpus, run};

use super::{bench, results, rows};
use crate::assert_says;
use crate::folder::Folder;

#[test]
fn every_factor_can_be_crossed_with_the_path_and_with_another() {
    for (arguments, count) in [
        ("--scenario round-trip --cross path=launch,graph,hip,c-api,fence-scope,kernarg-place", 24),
        ("--scenario chain --cross barrier-bit --cross queues=1,3 --path launch,graph,hip", 12),
        ("--scenario enqueue --cross kernarg-size=64,1024,queues=2,queue-size=64", 2),
        ("--cross wait-mode=block,barrier-bit=clear", 2),
    ] {
        let folder = Folder::new();
        let mut command = bench(&folder, &format!("--device virtual {arguments}"));
        run(command.env("HSA_DISPATCH_VIRTUAL", "large-bar")).expect_code(0);
        let results = results(&folder);
        assert_eq!(rows(&results).len(), count, "{arguments}");
        for row in rows(&results) {
            let has = |level| row["variant"].as_str().unwrap().contains(level);
            let refusal = match row["path"].as_str().unwrap() {
                "launch" | "c-api" if has("=none") && !has("=device") => Some("need an acquire"),
                "launch" if has("=device") && !has("=system") => Some("acquire"),
                "hip" | "c-api" if has("=device") => Some("cannot set kernarg-place"),
                "hip" if has("=none") || has("=system") => Some("cannot set fence-scope"),
                _ => None,
            };
            assert_eq!(row["executed"], refusal.is_none(), "{row}");
            assert_says(row["note"].as_str().unwrap_or_default(), refusal.as_slice());
        }
    }
}

#[test]
fn the_users_kernel_runs_in_every_scenario_that_has_no_reason_against_it() {
    let folder = Folder::new();
    folder.save("a.npy", "<f4", &[1.5f32; 64]);
    let launch = |scenarios: &str| {
        let arguments = "--device virtual:gfx90a --path launch,prepared,graph --scenario";
        let mut command = bench(&folder, &format!("{arguments} {scenarios}"));
        let launch = "vadd --items 64 --group-size 64 in:a.npy in:a.npy out:c.npy:f32:64 u32:64";
        run(command.arg(corpus("cl19-v4-gfx90a.co")).args(launch.split(' ')))
    };
    let refusing = ["enqueue-v5", "event-wait", "kernarg-size", "operations", "step"];
    let (refusing, taking): (Vec<_>, Vec<_>) = Scenario::ALL
        .iter()
        .map(|scenario| scenario.name())
        .partition(|name| refusing.contains(name));
    for name in refusing {
        assert_says(&launch(name).expect_code(2).stderr, &[name, "built-in kernels: "]);
    }
    // That one ages a stream for long, and is otherwise `enqueue`.
    let taking: Vec<_> = taking.into_iter().filter(|name| *name != "launch-count").collect();
    launch(&taking.join(",")).expect_code(0);
    let results = results(&folder);
    for name in taking {
        let mut of_it = rows(&results).iter().filter(|row| row["scenario"] == name);
        assert!(of_it.any(|row| row["proof"] == "outputs"), "{name}");
    }
    assert!(rows(&results).iter().all(|row| row["proof"] == "outputs" || row["note"].is_string()));
}
