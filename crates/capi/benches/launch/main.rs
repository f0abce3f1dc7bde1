//! The instructions of a launch through `libhsad.so`, beside HIP's in the same process.
//!
//! `cargo bench -p hsa-dispatch-capi` fails if a prepared launch takes more than 1/25 of HIP's.

#[path = "../../tests/installed/prefix.rs"]
#[expect(dead_code, reason = "the tests use more of it")]
mod prefix;

use std::fs;

use prefix::{Prefix, SHARED};
use test_support::{Compile, run};

const TARGET_RATIO: f64 = 25.0;

fn main() {
    let prefix = Prefix::with(&["benches/launch/count.c"]);
    prefix.shell(&format!("cc -O2 count.c {SHARED} -ldl -o count"));
    // Version 4 is the newest that HIP 5.2 loads.
    let kernels = Compile::bare_hip(include_str!("kernels.hip"), &prefix.target());
    let kernels = kernels.flags("-mcode-object-version=4").build();

    let mut callgrind = prefix.command("valgrind");
    callgrind.env_remove("HSA_DISPATCH_VIRTUAL");
    callgrind.args(["--tool=callgrind", "--quiet", "--fair-sched=yes", "--combine-dumps=yes"]);
    callgrind.args(["--instr-atstart=no", "--collect-atstart=no", "--callgrind-out-file=profile"]);
    let hip = run(callgrind.arg("./count").arg(kernels)).expect_code(0).stdout;

    let profile = fs::read_to_string(prefix.path("profile")).unwrap();
    let means: Vec<_> = profile.split("Trigger: Client Request: ").skip(1).map(mean).collect();
    let [(_, prepared), _, (_, baseline)] = means[..] else { panic!("{means:?}") };
    print!("Instructions of the calling thread for each launch, {hip}");
    for (path, instructions) in means {
        println!("{path:22} {instructions:7.1}  1/{:.1} of HIP's", baseline / instructions);
    }
    assert!(prepared * TARGET_RATIO <= baseline, "the target is 1/{TARGET_RATIO}");
}

/// The path and its instructions per launch, from a part that begins with `PATH LAUNCHES`.
fn mean(part: &str) -> (&str, f64) {
    let (path, launches) = part.lines().next().and_then(|label| label.split_once(' ')).unwrap();
    let total = part.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap();
    (path, total.trim().parse::<f64>().unwrap() / launches.parse::<f64>().unwrap())
}
