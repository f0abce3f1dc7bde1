//! The instructions of a launch through `libhsad.so`, beside `hsa-dispatch bench`'s count for HIP.
//!
//! `cargo bench -p hsa-dispatch-capi` fails if a prepared launch takes more than 1/25 of HIP's, or a
//! checked one more than 1/20. The targets are for HIP 6 and later, whose launch is longer than 5's.

#[path = "../../tests/installed/prefix.rs"]
#[expect(dead_code, reason = "the tests use more of it")]
mod prefix;

use std::sync::atomic::AtomicBool;
use std::{env, fs};

use hsa_dispatch::Runtime;
use hsa_dispatch_lab::{self as lab, Path, Scenario, Settings, callgrind};
use prefix::{Prefix, SHARED};
use test_support::{Compile, run};

/// In the order of `count.c`, as are the targets.
const CALLS: [&str; 2] = ["hsad_submit", "hsad_launch"];
const TARGET_RATIOS: [f32; 2] = [25.0, 20.0];

fn main() {
    let mut settings = Settings::full();
    (settings.scenarios, settings.paths) = (vec![Scenario::Enqueue], vec![Path::Hip]);
    (settings.count_instructions, settings.processes) = (true, 0);
    if lab::is_worker() {
        return lab::serve(Runtime::open().unwrap().gpu(0).unwrap(), &settings).unwrap();
    }
    let prefix = Prefix::with(&["benches/launch/count.c"]);
    let command = |program| {
        let mut command = prefix.command(program);
        command.env_remove("HSA_DISPATCH_VIRTUAL");
        command
    };
    let worker = || command(env::current_exe().unwrap());
    let hip = lab::run(&settings, &worker, &AtomicBool::new(false), &mut |_| {}).unwrap();
    let baseline =
        hip.results[0].instructions.unwrap_or_else(|| panic!("{:?}", hip.results[0].note));

    prefix.shell(&format!("cc -O2 count.c {SHARED} -ldl -o count"));
    let kernels = Compile::bare_hip(include_str!("kernels.hip"), &prefix.target()).build();
    let profile = prefix.path("profile");
    run(&mut callgrind::wrap(command(prefix.path("count")).arg(kernels), &profile)).expect_code(0);
    let ours: Vec<_> =
        callgrind::means(&fs::read_to_string(profile).unwrap()).into_values().collect();

    println!("Instructions of the calling thread for each launch");
    for (name, value) in hip.facts().iter().take(3) {
        println!("{name:8} {value}");
    }
    for (call, count) in CALLS.iter().zip(&ours).chain([(&"hipModuleLaunchKernel", &baseline)]) {
        println!("{call:22} {count:7.1}  1/{:.1} of HIP's", baseline / count);
    }
    if hip.set_up.hip.as_ref().is_some_and(|library| library.version.starts_with("5.")) {
        return println!("The targets were not checked: they need HIP 6 or later.");
    }
    for ((call, count), ratio) in CALLS.iter().zip(ours).zip(TARGET_RATIOS) {
        assert!(count * ratio <= baseline, "the target for {call} is 1/{ratio}");
    }
}
