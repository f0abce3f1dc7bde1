//! Metadata that older compilers and hand-written assembly really have. The runtime reads none of
//! it, so these kernels run under other launchers.

use std::fs;

use hsa_dispatch::{ArgPointers, Kernel, Packed};
use test_support::Compile;

use super::{assemble, load, on_gfx90a, on_virtual, one, run};
use crate::support::gpu;

fn assert_stores_its_second_argument(kernel: &Kernel) {
    let mut output = gpu().zeroed::<u32>(1).unwrap();
    run(kernel, one(), (&mut output, 7_u32)).unwrap();
    assert_eq!(output.to_vec().unwrap(), [7]);
    run(kernel, one(), Packed::of(&[output.address(), 9, 0, 0])).unwrap();
    assert_eq!(output.to_vec().unwrap(), [9]);
}

#[test]
fn a_v2_kernel_runs_whatever_its_yaml_understates() {
    on_virtual("target=gfx906", || {
        let source = "kernel void put(global uint *o, uint value) { *o = value; }";
        let isa = gpu().properties().isas[0].rsplit("--").next().unwrap();
        let flags =
            &format!("--target=amdgcn-amd-amdhsa -mcpu={isa} -nogpulib -mcode-object-version=2");
        let file = fs::read(Compile::new("clang-15", "cl", source).flags(flags).build()).unwrap();
        for (key, odd) in [
            ("WavefrontSize:", "6"),
            ("KernargSegmentAlign:", "3"),
            ("KernargSegmentSize:", "0"),
            ("NumSGPRs:", "~"),
            (" Align:", "0"),
        ] {
            let mut file = file.clone();
            let start = file.windows(key.len()).position(|text| text == key.as_bytes()).unwrap();
            let line = file[start + key.len()..].split_mut(|&byte| byte == b'\n').next().unwrap();
            line.copy_from_slice(format!("{odd:>width$}", width = line.len()).as_bytes());
            // SAFETY: it has no constructors.
            let module = unsafe { gpu().load_bytes(&file) }.unwrap();
            assert_stores_its_second_argument(&module.kernel("put").unwrap());
        }
    });
}

/// A kernel `put(o, value)` whose entry in the metadata has `entry`, after `others`.
fn put(others: &str, entry: &str) -> Kernel {
    let required = ".kernarg_segment_size: 12, .kernarg_segment_align: 8, .wavefront_size: 64, \
        .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .sgpr_count: 8, \
        .vgpr_count: 4, .max_flat_workgroup_size: 64";
    let others = others.replace("REQUIRED", required);
    let source = format!(
        ".text
        .p2align 8
        put:
          s_load_dword s2, s[0:1], 8
          s_load_dwordx2 s[0:1], s[0:1], 0
          v_mov_b32 v0, 0
          s_waitcnt lgkmcnt(0)
          v_mov_b32 v1, s2
          global_store_dword v0, v1, s[0:1]
          s_endpgm
        .globl put
        .protected put
        .rodata
        .p2align 6
        .amdhsa_kernel put
          .amdhsa_user_sgpr_kernarg_segment_ptr 1
          .amdhsa_next_free_vgpr 4
          .amdhsa_next_free_sgpr 8
          .amdhsa_accum_offset 4
        .end_amdhsa_kernel
        .amdgpu_metadata
{{ amdhsa.version: [1, 0], amdhsa.kernels: [{others} {{ .name: put, {entry}, {required} }}] }}
        .end_amdgpu_metadata"
    );
    load(assemble(&source, "gfx90a")).kernel("put").unwrap()
}

const ARGS: &str = ".args: [{ .offset: 0, .size: 8, .value_kind: global_buffer }, \
    { .offset: 8, .size: 4, .value_kind: by_value }]";

#[test]
fn a_kernel_that_lists_no_arguments_for_its_segment_takes_any() {
    on_gfx90a(|| {
        let put = put("", ".symbol: put.kd");
        assert_stores_its_second_argument(&put);
        // SAFETY: there are no pointers.
        let none = unsafe { ArgPointers::new(&[]) };
        gpu().stream().unwrap().prepare(&put, one(), none).unwrap();
    });
}

#[test]
fn a_misspelt_symbol_or_a_kernel_that_was_left_out_spoils_nothing() {
    on_gfx90a(|| {
        assert_stores_its_second_argument(&put("", &format!(".symbol: put, {ARGS}")));
        let gone = "{ .name: gone, .symbol: gone.kd, REQUIRED },";
        assert_stores_its_second_argument(&put(gone, &format!(".symbol: put.kd, {ARGS}")));
    });
}

#[test]
fn a_required_group_size_may_leave_unused_axes_zero() {
    on_gfx90a(|| {
        let entry = format!(".symbol: put.kd, .reqd_workgroup_size: [1, 0, 0], {ARGS}");
        assert_stores_its_second_argument(&put("", &entry));
    });
}
