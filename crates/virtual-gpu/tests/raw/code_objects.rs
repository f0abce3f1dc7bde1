//! Every version of the code object, loaded by the runtime and launched from its descriptor.

use std::fs;

use test_support::Compile;

use crate::hsa::{Hsa, on, rocm};
use crate::queue::Packet;

/// It needs its arguments, scratch and its packet, so each kind of initial register matters.
const SOURCE: &str = "kernel void mix(global uint *to, global uint *from, uint n) {
    uint item = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
    volatile uint stack[8];
    stack[n] = from[item] + ((constant uint *)__builtin_amdgcn_dispatch_ptr())[3];
    to[item] = stack[n] + n;
}";

fn runs(hsa: &Hsa, compiler: &str, flags: &str, symbol: &str) {
    let compile = Compile::new(compiler, "cl", SOURCE).flags(flags);
    let code = compile.flags("-cl-std=CL2.0 --target=amdgcn-amd-amdhsa -nogpulib -O2").build();
    let kernel = hsa.symbol(hsa.load_code(0, fs::read(code).unwrap().leak()), 0, symbol);
    let (to, from) = (hsa.host(128), hsa.host(128).write(0..));
    hsa.queue().run(Packet::dispatch(kernel, 128, hsa.kernargs(to, from, 5)));
    assert_eq!(to.read(), (133..261).collect::<Vec<_>>(), "{compiler} {flags}");
}

#[test]
fn versions_2_to_6_run() {
    on("target=gfx906,check", |hsa| {
        let flags =
            |version| format!("-mcpu=gfx906:sramecc-:xnack- -mcode-object-version={version}");
        runs(hsa, "clang-15", &flags(2), "mix");
        runs(hsa, "clang-15", &flags(3), "mix.kd");
        runs(hsa, "clang-19", &flags(4), "mix.kd");
        runs(hsa, "clang-19", &flags(5), "mix.kd");
        // Runtimes before ROCm 6 refuse version 6.
        if rocm() >= 6 {
            runs(hsa, "clang-19", &flags(6), "mix.kd");
        }
    });
}

#[test]
fn preloaded_kernargs_arrive() {
    on("check", |hsa| {
        runs(hsa, "clang-19", "-mcpu=gfx90a -mllvm -amdgpu-kernarg-preload-count=3", "mix.kd");
    });
}
