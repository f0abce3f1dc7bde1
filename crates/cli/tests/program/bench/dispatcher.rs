//! The user's own dispatcher as a path.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use test_support::{Compile, corpus, run, workspace_root};

use super::{bench, program_in, results, row, rows};
use crate::assert_says;
use crate::folder::Folder;

fn example(extension: &str) -> String {
    let file = workspace_root().join("crates/bench/examples/dispatcher").with_extension(extension);
    let source = fs::read_to_string(file).unwrap();
    assert!(source.lines().count() < 60);
    source
}

/// Builds the C example as `libNAME.so` in `folder`, with one piece of its text replaced.
fn build_c(folder: &Folder, name: &str, [old, new]: [&str; 2]) {
    let header = fs::read_to_string(workspace_root().join("crates/bench/include/hsad_bench.h"));
    let source = example("c").replace("#include <hsad_bench.h>", &header.unwrap());
    assert!(source.contains(old), "{old}");
    let library = Compile::new("cc", "c", &source.replacen(old, new, 1))
        .flags("-O2 -Wall -Werror -shared -fPIC -lhsa-runtime64");
    fs::copy(library.build(), folder.path(&format!("lib{name}.so"))).unwrap();
}

const AS_IT_IS: [&str; 2] = ["", ""];
const LOOP: &str = "while (count--) submit";

#[test]
fn the_c_example_takes_turns_and_is_in_every_output() {
    let folder = Folder::new();
    build_c(&folder, "mine", AS_IT_IS);
    let arguments = "--scenario enqueue,round-trip,burst,queues --path prepared \
                     --dispatcher libmine.so --csv run.csv --html run.html --svg .";
    let table = run(&mut bench(&folder, arguments)).expect_code(0).stdout;
    let results = results(&folder);
    for scenario in ["enqueue", "round-trip", "burst", "queues"] {
        assert_eq!(row(&results, scenario, "mine")["proof"], "counter", "{scenario}");
    }
    assert_says(&table, &["libmine.so", "\n  mine  ", ", mine "]);
    let read = |name| fs::read_to_string(folder.path(name)).unwrap();
    assert_says(&read("run.csv"), &["\nround-trip,mine,"]);
    assert_says(&read("run.html"), &[">mine</td>"]);
    assert_says(&read("queues-median.svg"), &["\nmine\n"]);
    let comparison = run(&mut program_in(&folder, "compare --all run.json run.json"));
    assert_says(&comparison.expect_code(0).stdout, &["enqueue mine"]);
}

/// Builds the Rust example as a user's own crate, which takes a minute.
fn build_rust(folder: &Folder) -> PathBuf {
    let root = workspace_root();
    let manifest = format!(
        "[package]\nname = 'mine'\nedition = '2024'\n\
         [lib]\npath = 'lib.rs'\ncrate-type = ['cdylib']\n[profile.dev]\ndebug = false\n\
         [dependencies]\nhsa-dispatch = {{ path = {:?} }}\nhsa-dispatch-bench = {{ path = {:?} }}\n",
        root.join("crates/hsa-dispatch"),
        root.join("crates/bench"),
    );
    fs::write(folder.path("Cargo.toml"), manifest).unwrap();
    fs::write(folder.path("lib.rs"), example("rs")).unwrap();
    fs::copy(root.join("Cargo.lock"), folder.path("Cargo.lock")).unwrap();
    let target = root.join("target/test-builds/dispatcher");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline", "--target-dir"]).arg(&target);
    run(cargo.current_dir(folder.path("."))).expect_code(0);
    target.join("debug/libmine.so")
}

#[test]
fn the_rust_example_can_be_crossed() {
    let folder = Folder::new();
    example("rs");
    let library = match env::var("HSA_DISPATCH_SOAK").is_ok_and(|soak| soak == "full") {
        true => build_rust(&folder),
        false => env::current_exe().unwrap().with_file_name("libexample_dispatcher.so"),
    };
    let arguments = "--scenario chain --cross barrier-bit,wait-mode=spin,block --path dispatcher";
    let mut command = bench(&folder, arguments);
    run(command.arg("--dispatcher").arg(format!("mine={}", library.display()))).expect_code(0);
    let results = results(&folder);
    assert_eq!(rows(&results).len(), 4);
    for row in rows(&results) {
        let spins = row["variant"].as_str().unwrap().ends_with("=spin");
        assert_eq!((&row["path"], &row["executed"]), (&"mine".into(), &spins.into()), "{row}");
        assert!(spins || row["note"].as_str().unwrap().contains("follows wait-mode"), "{row}");
    }
}

#[test]
fn a_lazy_dispatcher_is_caught() {
    let folder = Folder::new();
    build_c(&folder, "thin", [LOOP, "while (count--) if (count % 50 != 49) submit"]);
    let tires = "static int calls; if (++calls < 14) while (count--) submit";
    build_c(&folder, "tired", [LOOP, tires]);
    build_c(&folder, "hasty", ["while (hsa_signal_load_scacquire(m->done)) {}", ""]);
    let all =
        "--scenario round-trip --path prepared --dispatcher libthin.so --dispatcher libhasty.so";
    run(&mut bench(&folder, &format!("{all} --dispatcher libtired.so"))).expect_code(1);
    let is_caught = |path| {
        let results = results(&folder);
        let row = row(&results, "round-trip", path);
        assert!(row["failed"] == true && row["p50_ns"].is_null(), "{row}");
        assert_says(row["note"].as_str().unwrap(), &["counted"]);
    };
    ["thin", "tired", "hasty"].into_iter().for_each(is_caught);
    assert_eq!(row(&results(&folder), "round-trip", "prepared")["executed"], true);

    // This kernel gives the same outputs however often it runs.
    folder.save("a.npy", "<f4", &[1.5f32; 64]);
    let mut command = bench(&folder, &format!("{all} --device virtual:gfx90a"));
    let launch = "vadd --items 64 --group-size 64 in:a.npy in:a.npy out:c.npy:f32:64 u32:64";
    run(command.arg(corpus("cl19-v4-gfx90a.co")).args(launch.split(' '))).expect_code(1);
    ["thin", "hasty"].into_iter().for_each(is_caught);
}

#[test]
fn a_crash_or_a_fault_in_a_dispatcher_fails_only_its_rows() {
    let folder = Folder::new();
    build_c(&folder, "sound", AS_IT_IS);
    let crash = "static int calls; if (++calls == 14) abort(); while (count--) submit";
    build_c(&folder, "crashing", [LOOP, crash]);
    build_c(
        &folder,
        "faulting",
        [
            "memcpy(slot + 1, packet + 1, 60);",
            "memcpy(slot + 1, packet + 1, 60); if ((packet[0] & 255) == 2) slot[11] = 0;",
        ],
    );
    build_c(
        &folder,
        "partial",
        ["void hsad_bench_close(void *state) {", "void other(void *state) {"],
    );
    let arguments = "--device virtual --scenario enqueue,round-trip --path prepared,hip \
        --dispatcher libcrashing.so --dispatcher libsound.so --dispatcher libfaulting.so \
        --dispatcher libpartial.so";
    run(&mut bench(&folder, arguments)).expect_code(1);
    let results = results(&folder);
    for scenario in ["enqueue", "round-trip"] {
        for path in ["prepared", "hip", "sound"] {
            let row = row(&results, scenario, path);
            assert_eq!(row["executed"], true, "{row}");
        }
        for (path, reason) in
            [("crashing", "SIGABRT"), ("faulting", "fault"), ("partial", "hsad_bench_close")]
        {
            let row = row(&results, scenario, path);
            assert_eq!(row["failed"], true, "{row}");
            assert_says(row["note"].as_str().unwrap(), &[reason]);
        }
    }
}
