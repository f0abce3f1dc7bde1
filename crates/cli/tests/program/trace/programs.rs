//! Whole programs: one that hipcc built, and one of our examples.

use std::env;
use std::path::PathBuf;

use test_support::{Compile, hip_link_flags, run};

use super::{Trace, command, kernels, names, printed};
use crate::assert_says;
use crate::folder::Folder;

#[path = "../../../../hsa-dispatch/examples/decode_graph.rs"]
mod decode_graph;

/// The program, linked with the HIP that goes with the runtime under test.
fn hip_program(flags: &str) -> PathBuf {
    let object =
        Compile::hipcc(include_str!("streams.hip"), "gfx90a").flags("-O2 -fPIC -c").build();
    let hip = hip_link_flags();
    Compile::new("g++", "cpp", "").flags(&format!("{} {hip} {flags}", object.display())).build()
}

#[test]
fn a_hip_program_keeps_its_results_and_its_trace_holds_what_it_did() {
    let folder = Folder::new();
    let launch = |subcommand| {
        run(command(&folder, subcommand).arg(hip_program("")).arg(kernels())).expect_code(0)
    };
    let (plain, traced) = (launch("virtual"), launch("trace --top 99"));
    // Three rounds multiply by 7 each, `mark` adds 1 to the first, and the graph runs twice.
    assert_eq!(printed(&traced, "result"), [format!("25 {} {}", 343 * 25, 255 * 343 * 25)]);
    for word in ["call", "result", "refusal"] {
        assert_eq!(printed(&traced, word), printed(&plain, word));
    }

    let trace = Trace::read(&folder.path("trace.pftrace"));
    let own_calls: Vec<_> =
        trace.of("hip").into_iter().filter(|call| call.parent.is_none()).collect();
    assert_eq!(names(own_calls.clone()), printed(&traced, "call"));
    let refused: Vec<_> = own_calls.iter().filter(|call| call.args["status"] != 0).collect();
    let statuses: Vec<_> = refused.iter().map(|call| call.args["status"].to_string()).collect();
    assert_eq!(statuses, printed(&traced, "refusal"));
    let allocation = trace.named("hipMalloc")[1];
    assert_eq!(allocation.number("bytes"), 1024);
    assert_eq!([allocation.args["output"].to_string()], *printed(&traced, "address"));
    assert_eq!(trace.named("hipModuleGetFunction")[0].args["name"], "mark");
    let launch = trace.named("hipLaunchKernel")[0];
    assert_eq!([&launch.args["blocks"], &launch.args["threads"]], ["4x1x1", "64x1x1"]);
    let is_in_malloc = |call: &&super::Slice| {
        call.parent.is_some_and(|parent| trace.slices[parent].name == "hipMalloc")
    };
    assert_eq!(
        trace.named("hsa_amd_memory_pool_allocate").iter().copied().filter(is_in_malloc).count(),
        2
    );

    trace.assert_valid_order();
    let (scale, accumulate) = ("scale(int*, int)", "void accumulate<int>(int*, int const*)");
    let mut expected = [scale, scale, accumulate].map(|name| (name, "hipLaunchKernel")).repeat(3);
    expected.push(("mark", "hipModuleLaunchKernel"));
    expected.extend([(scale, "hipGraphLaunch"); 2]);
    // HIP has kernels of its own for copies. The order is the GPU's, across both streams.
    let (hips, own): (Vec<_>, Vec<_>) =
        trace.kernels().into_iter().partition(|kernel| kernel.name.starts_with("__amd_rocclr_"));
    let cause = |kernel| &*trace.causes(kernel).last().unwrap().name;
    assert_eq!(
        own.iter().map(|&kernel| (&*kernel.name, cause(kernel))).collect::<Vec<_>>(),
        expected
    );
    assert!(hips.iter().all(|&kernel| !cause(kernel).contains("Launch")));
    for kernel in &own {
        let causes = trace.causes(kernel);
        assert!(causes[0].name.starts_with("hsa_signal_store"));
        assert_eq!(kernel.args["launched_by"], cause(kernel));
        assert_eq!(
            kernel.number("launch_to_start_ns"),
            kernel.start - causes.last().unwrap().start
        );
    }
    assert_eq!([&own[0].args["grid"], &own[0].args["workgroup"]], ["256x1x1", "64x1x1"]);
    assert_ne!(own[0].track, own[2].track);
    assert_says(&traced.stderr, &["hipStreamWaitEvent", accumulate, "idle gaps", "are virtual"]);
    assert!(!traced.stderr.contains("warning"), "{}", traced.stderr);
}

#[test]
fn hip_is_found_when_a_plug_in_brings_it_in() {
    let host = "#include <dlfcn.h>
        int main(int count, char **words) {
            int (*run)(int, char **) = dlsym(dlopen(words[1], RTLD_NOW | RTLD_LOCAL), \"main\");
            return run(count - 1, words + 1);
        }";
    let host = Compile::new("cc", "c", host).flags("-ldl").build();
    let folder = Folder::new();
    let mut command = command(&folder, "trace --skip hsa,signals,indices,packets");
    let finished = run(command.args([host, hip_program("-shared"), kernels()])).expect_code(0);
    let trace = Trace::read(&folder.path("trace.pftrace"));
    let own_calls = trace.slices.iter().filter(|call| call.parent.is_none());
    assert_eq!(names(own_calls), printed(&finished, "call"));
}

/// The example checks its own results. This test runs itself under `trace` to become it.
#[test]
fn our_graph_example_keeps_its_results_and_its_trace_holds_every_launch() {
    if env::var_os("HSA_DISPATCH_TRACE").is_some() {
        return decode_graph::main().unwrap();
    }
    let folder = Folder::new();
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = command(&folder, "trace");
    command.arg(env::current_exe().unwrap()).args([&test, "--exact", "--nocapture"]);
    assert_says(&run(&mut command).expect_code(0).stdout, &["6 tokens agree"]);

    let trace = Trace::read(&folder.path("trace.pftrace"));
    trace.assert_valid_order();
    let step = [&["embed"][..], &["layer"; 598], &["emit"]].concat();
    let steps_and_download = [step.repeat(6), vec!["hsad_copy"]].concat();
    assert_eq!(names(trace.kernels()), steps_and_download.repeat(2));
    // One by one each launch rings the doorbell, and as a graph a whole step shares one ring.
    let doorbells: Vec<_> =
        trace.kernels().iter().map(|kernel| trace.causes(kernel)[0].start).collect();
    let batches: Vec<_> = doorbells.chunk_by(|one, next| one == next).map(<[_]>::len).collect();
    assert_eq!(batches, [&[1; 6 * 600 + 1][..], &[600; 6], &[1]].concat());
}
