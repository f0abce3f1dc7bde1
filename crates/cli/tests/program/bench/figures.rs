//! Figures as files, and the manual's way to one.

use std::fs;

use serde_json::Value;
use test_support::{run, workspace_root};

use super::compare::FORMAT_1;
use super::program_in;
use crate::assert_says;
use crate::folder::Folder;
use crate::readme::{folder_with_kernel, shell};

fn read(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path(name)).unwrap()
}

#[test]
fn the_manual_goes_from_a_kernel_to_a_figure_in_two_commands() {
    let manual = fs::read_to_string(workspace_root().join("docs/own-benchmarks.md")).unwrap();
    let block = manual.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let commands = block.replace("\\\n", "");
    assert_eq!(commands.lines().count(), 2, "{commands}");

    let folder = folder_with_kernel();
    fs::remove_file(folder.path("vadd.hsaco")).unwrap();
    let few = "--processes 2 --rounds 1 --round-ms 0";
    shell(
        &folder,
        &format!("export HSA_DISPATCH_VIRTUAL=large-bar\n{} {few}", commands.trim_end()),
    );
    let name = "figures/chain-fence-scope-by-kernarg-place";
    assert_says(&manual, &[name]);
    let data = read(&folder, &format!("{name}.csv"));
    let points = data.lines().skip(1).map(|line| line.rsplitn(4, ',').last().unwrap());
    let places = ["host", "device"].into_iter();
    let expected = places.flat_map(|place| {
        ["none", "agent", "system"].map(|scope| format!("kernarg-place={place},{scope}"))
    });
    assert_eq!(Vec::from_iter(points), Vec::from_iter(expected));
    assert_says(
        &read(&folder, &format!("{name}.svg")),
        &[&data, "virtual gfx90a", r#"width="85mm""#],
    );
}

#[test]
fn a_stored_run_gives_figures_with_its_own_numbers_and_other_files_stay() {
    let folder = Folder::new();
    let mut results: Value = serde_json::from_str(FORMAT_1).unwrap();
    // A name from a file must not lead out of the folder.
    results["results"][3]["scenario"] = "../../up".into();
    fs::write(folder.path("run.json"), results.to_string()).unwrap();
    let draw = |to| run(&mut program_in(&folder, &format!("bench --from run.json --svg {to}")));
    draw("paper/figures").expect_code(0);
    fs::write(folder.path("paper/figures/mine.svg"), "mine").unwrap();
    draw("paper/figures/").expect_code(0);

    assert_eq!(read(&folder, "paper/figures/mine.svg"), "mine");
    assert_eq!(folder.names(), ["paper", "run.json"]);
    assert!(folder.path("paper/figures/up-distribution.svg").exists());
    let queues = read(&folder, "paper/figures/queues-median.csv");
    assert_says(
        &queues,
        &["series,queues,median time (ns),low,high\nprepared,1,1305.88,447.98944,3806.6133\n"],
    );
    // None of its rows has the samples for a tail.
    assert!(!folder.path("paper/figures/round-trip-tail.svg").exists());
    assert_says(&draw("run.json/figures").expect_code(1).stderr, &["run.json is not a folder"]);
}

#[test]
fn a_page_does_not_replace_a_run() {
    let folder = Folder::new();
    fs::write(folder.path("run.json"), FORMAT_1).unwrap();
    for command in ["compare run.json run.json", "bench --from run.json"] {
        let refusal = run(&mut program_in(&folder, &format!("{command} --html ./run.json")));
        assert_says(&refusal.expect_code(2).stderr, &["would overwrite"]);
    }
    assert_eq!(read(&folder, "run.json"), FORMAT_1);
}
