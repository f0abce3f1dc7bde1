//! `demo`, `info` and `doctor`.

use serde_json::Value;
use test_support::{run, runtime_library};

use crate::failures::with_driver_failing;
use crate::{assert_says, program};

#[test]
fn the_demo_checks_its_results_and_labels_virtual_figures() {
    let finished = run(&mut program("--device virtual demo")).expect_code(0);
    assert_says(&finished.stdout, &["all 100000 sums are right", "the GPU counted all"]);
    for figure in ["enqueue", "round trip"] {
        let line = finished.stdout.lines().find_map(|line| line.strip_prefix(figure)).unwrap();
        assert!(line.split_whitespace().next().unwrap().parse::<f64>().unwrap() > 0.0);
        assert_says(line, &["virtual"]);
    }
}

#[test]
fn the_demo_fails_on_a_gpu_that_computes_wrongly() {
    let mut command = program("--device virtual demo");
    let finished = run(command.env("HSA_DISPATCH_VIRTUAL", "defect=workgroups")).expect_code(1);
    assert!(!finished.stdout.contains("enqueue"), "{}", finished.stdout);
}

#[test]
fn auto_says_when_it_takes_the_virtual_gpu() {
    if hsa_dispatch::Driver::probe() != hsa_dispatch::Driver::NoGpu {
        return test_support::skip("this machine has an AMD GPU");
    }
    let auto = run(program("info").env_remove("HSA_DISPATCH_DEVICE")).expect_code(0);
    assert_says(&auto.stderr, &["no AMD GPU", "virtual"]);
    assert_says(&auto.stdout, &["device   virtual", "GPU 0: gfx90a", "64 KiB of LDS"]);
    assert_eq!(run(&mut program("--device virtual info")).expect_code(0).stderr, "");
}

#[test]
fn info_lists_the_runtime_and_every_agent() {
    let finished = run(&mut program("--device virtual:gfx906+gfx1030 info --json")).expect_code(0);
    let info: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!((&info["format"], &info["virtual"]), (&1.into(), &true.into()));
    let library = hsa_sys::Library::open(Some(&runtime_library())).unwrap();
    assert_eq!(info["runtime"]["path"], library.path().to_str().unwrap());

    let [cpu, .., first, second] = &info["agents"].as_array().unwrap()[..] else {
        panic!("{info}")
    };
    assert_eq!((&cpu["kind"], &cpu["gpu"]), (&"cpu".into(), &Value::Null));
    assert!(cpu["pools"].as_array().unwrap().iter().any(|pool| pool["kernarg"] == true));
    for (index, gpu, name, lanes) in [(0, first, "gfx906", 64), (1, second, "gfx1030", 32)] {
        assert_eq!((&gpu["gpu"], &gpu["name"]), (&index.into(), &name.into()));
        assert_says(gpu["isas"][0].as_str().unwrap(), &["amdgcn-amd-amdhsa--", name]);
        assert_eq!((&gpu["limits"]["wavefront_size"], &gpu["dies"]), (&lanes.into(), &1.into()));
        assert!(gpu["pools"].as_array().unwrap().iter().any(|pool| pool["grain"] == "coarse"));
        assert!(gpu["regions"].as_array().unwrap().iter().any(|region| region["kernarg"] == true));
    }
}

#[test]
fn the_doctor_dispatches_on_every_gpu_and_notes_surprises() {
    let mut command = program("--device virtual:gfx90a+gfx906 doctor");
    let chart = run(command.env("HIP_VISIBLE_DEVICES", "1")).expect_code(0).stdout;
    assert_says(&chart, &["gfx90a) ran a kernel", "gfx906) ran a kernel", "can dispatch"]);
    assert_says(&chart, &["HIP_VISIBLE_DEVICES=1 has no effect"]);
}

#[test]
fn the_doctor_says_that_a_trap_may_dump_core_unless_the_limit_forbids_it() {
    let chart = |limit: &str| {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", &format!("ulimit -S -c {limit}; exec \"$0\" --device virtual doctor")]);
        run(command.arg(program("doctor").get_program())).expect_code(0).stdout
    };
    assert!(!chart("0").contains("gpucore"));
    let may_dump = run(std::process::Command::new("sh").args(["-c", "ulimit -S -c 8"]));
    assert_eq!(chart("8").contains("gpucore"), may_dump.status.success());
}

#[test]
fn the_doctor_lists_every_problem_with_its_fix() {
    let mut command = with_driver_failing("--device auto --runtime /nowhere.so doctor", "EACCES");
    let finished = run(&mut command).expect_code(1);
    assert_says(
        &finished.stdout,
        &["PROBLEM  runtime", "give the path", "PROBLEM  driver", "group"],
    );
    assert_says(&finished.stderr, &["2 problems"]);
}

#[test]
fn the_doctor_notices_a_gpu_that_fails_to_dispatch() {
    let mut command = program("--device virtual doctor");
    let finished = run(command.env("HSA_DISPATCH_VIRTUAL", "inject=trap")).expect_code(1);
    assert_says(&finished.stdout, &["PROBLEM  dispatch", "selftest"]);
}
