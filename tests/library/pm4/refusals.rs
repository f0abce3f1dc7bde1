//! What stays with AQL, and says why.

use std::fs;

use hsa_dispatch::ErrorKind::{self, Unsupported};

use super::*;

/// Asks for PM4 for one launch, which must stay with AQL for this reason, and still run.
#[track_caller]
fn assert_stays_with_aql(gpu: Gpu, kind: ErrorKind, parts: &[&str]) {
    let ([set], mut stream) = (kernels(gpu, ["set"]), gpu.stream().unwrap());
    let (mut builder, mut out) = (stream.graph(), gpu.zeroed::<u32>(1).unwrap());
    builder.launch(&set, lanes(1), (&mut out, 7u32)).unwrap();
    let graph = try_pm4(builder);
    refused(graph.pm4(), kind, parts);
    let log = virtual_gpu::attached().unwrap().record();
    replay(&mut stream, &graph).and_then(|()| stream.synchronize()).unwrap();
    assert_eq!(log.packets()[0].kernel.as_deref(), Some("set"));
    assert_eq!(out.to_vec().unwrap(), [7]);
}

#[test]
fn another_gpu_and_an_old_runtime() {
    on_virtual("target=gfx90a", |gpu, _| {
        assert_stays_with_aql(gpu, Unsupported, &["gfx90a", "no gfx1100, gfx1151 or gfx1201"]);
        let reason = try_pm4(gpu.stream().unwrap().graph()).pm4().unwrap_err().to_string();
        assert_eq!(reason.contains("before ROCr 6.3"), !runtime_knows("gfx1201"), "{reason}");
        refused(gpu.stream().unwrap().graph().build().pm4(), Unsupported, &["not built for PM4"]);
    });
}

#[test]
fn a_gpu_that_may_go_by_another_name() {
    let Some(options) = device_options("target=gfx1100") else { return };
    with_virtual_options(&options, &[("HSA_OVERRIDE_GFX_VERSION", "11.0.0")], || {
        assert_stays_with_aql(gpu(), Unsupported, &["HSA_OVERRIDE_GFX_VERSION"]);
    });
}

#[test]
fn a_switch_with_a_wrong_value() {
    let Some(options) = device_options("") else { return };
    with_virtual_options(&options, &[("HSA_DISPATCH_PM4_PRIV", "yes")], || {
        assert_stays_with_aql(gpu(), ErrorKind::InvalidInput, &["\"yes\"", "0 or 1"]);
    });
}

fn fails_the_trial(defect: &str) {
    let Some(options) = device_options(defect) else { return };
    on_virtual(&options, |gpu, device| {
        let parts = ["the trial of PM4", "differ from those of AQL"];
        assert_stays_with_aql(gpu, ErrorKind::Runtime, &parts);
        // The checker blames the commands for what the defect does.
        device.take_findings();
        let log = device.record();
        assert_stays_with_aql(gpu, ErrorKind::Runtime, &parts);
        assert!(log.packets().iter().all(|packet| packet.dispatches().count() == 0));
    });
}

#[test]
fn a_gpu_that_completes_the_commands_and_runs_nothing() {
    fails_the_trial("defect=pm4-launches");
}

#[test]
fn a_gpu_whose_drains_do_not_wait() {
    fails_the_trial("defect=pm4-drains");
}

#[test]
fn graphs_that_are_empty_or_too_long_or_need_scratch() {
    on_pm4("", |gpu, _| {
        let ([nothing], mut stream) = (kernels(gpu, ["nothing"]), gpu.stream().unwrap());
        let of_length = |length| {
            let mut builder = stream.graph();
            (0..length).for_each(|_| _ = builder.launch(&nothing, lanes(1), ()).unwrap());
            try_pm4(builder)
        };
        refused(of_length(0).pm4(), Unsupported, &["has 0"]);
        refused(of_length(26_886).pm4(), Unsupported, &["1 to 26885 nodes"]);

        let [with_scratch] = own_kernels(gpu, "", ["with_scratch"]);
        let (mut to, from) = (gpu.zeroed::<u32>(1).unwrap(), gpu.upload(&[9u32; 64]).unwrap());
        let mut builder = stream.graph();
        builder.launch(&nothing, lanes(1), ()).unwrap();
        builder.launch(&with_scratch, lanes(1), (&mut to, &from, 3u32)).unwrap();
        let graph = try_pm4(builder);
        refused(graph.pm4(), Unsupported, &["with_scratch", "node 1", "scratch memory"]);
        replay(&mut stream, &graph).unwrap();
        assert_eq!(to.to_vec().unwrap(), [9]);
    });
}

#[test]
fn kernels_whose_descriptors_ask_for_more() {
    on_pm4("", |gpu, _| {
        let source = "kernel void k(global uint *out) { out[0] = 1; out[*out] = 2; }";
        let code = Compile::opencl(source, &gpu.properties().name).flags("-mcode-object-version=5");
        let code = fs::read(code.build()).unwrap();
        let (stream, mut out) = (gpu.stream().unwrap(), gpu.zeroed::<u32>(2).unwrap());
        // SAFETY: the kernel has no constructors, and never runs.
        let load = |code: &[u8]| unsafe { gpu.load_bytes(code) }.unwrap().kernel("k").unwrap();
        let resources = load(&code).symbol().descriptor.resources;
        let is_ours = |bytes: &[u8]| bytes == bytemuck::bytes_of(&resources);
        let descriptor = code.windows(8).position(is_ours).unwrap() - 48;
        // The offset of a byte in the descriptor, the bits to set there, and the reason.
        for (offset, bits, reason) in [
            (4, 4, "scratch memory"),
            (52, 1, "scratch memory"),
            (57, 8, "scratch memory"),
            (56, 1, "private segment buffer"),
            (56, 4, "queue's address"),
            (56, 16, "dispatch id"),
            (56, 32, "flat scratch"),
            (56, 64, "size of its scratch"),
            (58, 2, "preloads arguments"),
            (52, 17 << 1, "user SGPRs"),
            (16, 4, "not a multiple of 256"),
        ] {
            let (mut code, mut builder) = (code.clone(), stream.graph());
            code[descriptor + offset] |= bits;
            builder.launch(&load(&code), lanes(1), (&mut out,)).unwrap();
            refused(try_pm4(builder).pm4(), Unsupported, &["cannot launch k", reason]);
        }
    });
}
