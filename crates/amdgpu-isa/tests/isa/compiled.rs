//! Compiled kernels give what their source says, on every target, optimised and not.

use std::path::PathBuf;

use amdgpu_isa::{KernelInfo, Target};

use test_support::Compile;

use crate::gpu::Gpu;

/// The code object of `kernels/compiled.cl`.
pub(crate) fn build(target: Target, flags: &str) -> PathBuf {
    let compile = crate::llvm::opencl(target, include_str!("kernels/compiled.cl"));
    compile.flags(flags).flags("-munsafe-fp-atomics").build()
}

/// A device for each target and way of compiling.
fn each_build(test: impl Fn(&mut Gpu)) {
    let builds = Target::ALL.iter().flat_map(|&target| [(target, "-O0"), (target, "-O2")]);
    let special = [
        (Target::Gfx1030, "-O2 -mwavefrontsize64"),
        (Target::Gfx1030, "-O1 -Xclang -target-feature -Xclang +enable-flat-scratch"),
        (Target::Gfx1100, "-O2 -mwavefrontsize64"),
        (Target::Gfx1201, "-O2 -mwavefrontsize64"),
        (Target::Gfx950, "-O2 -mllvm -amdgpu-kernarg-preload-count=16"),
        (Target::Gfx90a, "-O1 -Xclang -target-feature -Xclang +enable-flat-scratch"),
        (Target::Gfx942, "-O2 -mllvm -amdgpu-kernarg-preload-count=16"),
    ];
    for (target, flags) in builds.chain(special) {
        println!("{target} {flags}");
        test(&mut Gpu::new(target, &build(target, flags)));
    }
}

fn scrambled(count: u64) -> Vec<u64> {
    (1..=count).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17)).collect()
}

#[test]
fn saxpy_stops_at_the_end_of_its_arrays() {
    each_build(|gpu| {
        let x: Vec<f32> = (0..1000).map(|index| index as f32).collect();
        let (y, x_address) = (gpu.upload(&[0.5f32; 1000]), gpu.upload(&x));
        gpu.call("saxpy", 1024, 256, &[y, x_address, 1000]);
        assert_eq!(gpu.read::<f32>(y, 1000), x.iter().map(|x| 0.5 + 3.0 * x).collect::<Vec<_>>());
    });
}

#[test]
fn every_work_item_of_a_ragged_grid_runs_once_with_its_ids() {
    each_build(|gpu| {
        let out = gpu.upload(&[0u32; 19 * 11 * 7]);
        let dispatch = gpu.dispatch("ids", [19, 11, 7], [8, 5, 3], &[out, 19, 11, 8, 5, 3]);
        gpu.run(&dispatch).unwrap();
        let ids = |at: u32, size: u32| (at / size) << 4 | (at % size);
        let expected = (0..19 * 11 * 7).map(|at| {
            ids(at % 19, 8) | ids(at / 19 % 11, 5) << 8 | ids(at / 209, 3) << 16 | 1 << 24
        });
        assert_eq!(gpu.read::<u32>(out, 19 * 11 * 7), expected.collect::<Vec<_>>());
    });
}

#[test]
fn waves_meet_at_barriers_and_share_lds() {
    each_build(|gpu| {
        let values: Vec<u32> = scrambled(768).into_iter().map(|value| value as u32).collect();
        let (out, input) = (gpu.upload(&[0u64; 3]), gpu.upload(&values));
        gpu.call("group_sum", 768, 256, &[out, input]);
        let sums = values.chunks(256).map(|group| group.iter().copied().map(u64::from).sum());
        assert_eq!(gpu.read::<u64>(out, 3), sums.collect::<Vec<u64>>());
    });
}

#[test]
fn divergent_recursion_has_a_stack_for_each_lane() {
    each_build(|gpu| {
        let out = gpu.upload(&[0u32; 96]);
        let mut dispatch = gpu.linear("recurse", 96, 96, &[out]);
        dispatch.private_segment_size = 1024;
        gpu.run(&dispatch).unwrap();
        assert_eq!(gpu.read::<u32>(out, 96), [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89].repeat(8));
    });
}

#[test]
fn one_flat_access_reaches_global_local_and_private_memory() {
    each_build(|gpu| {
        let out = gpu.upload(&[0u32; 128]);
        gpu.call("any_memory", 128, 128, &[out]);
        let expected = (0..128).map(|id| 2000 + 30 * (id % 4 + 1) + id * (id % 3 + 1));
        assert_eq!(gpu.read::<u32>(out, 128), expected.collect::<Vec<_>>());
    });
}

/// Checks the `APPLY` macro's cells, for one width.
macro_rules! check_atomics {
    ($gpu:expr, $kernel:expr, $unsigned:ty) => {{
        let values: Vec<$unsigned> = scrambled(130).into_iter().map(|value| value as _).collect();
        let start: $unsigned = 0x7531;
        let (cells, input) = ($gpu.upload(&[start; 12]), $gpu.upload(&values));
        $gpu.call($kernel, 130, 130, &[cells, input]);
        let cells = $gpu.read::<$unsigned>(cells, 12);
        let fold =
            |step: fn($unsigned, $unsigned) -> $unsigned| values.iter().copied().fold(start, step);
        let expected = [
            fold(<$unsigned>::wrapping_add),
            fold(<$unsigned>::wrapping_sub),
            fold(|cell, value| cell & (value | !0xf0f)),
            fold(|cell, value| cell | (value & value >> 1 & value >> 2)),
            fold(|cell, value| cell ^ value),
            fold(Ord::min),
            fold(Ord::max),
            fold(|cell, value| cell.cast_signed().min(value.cast_signed()).cast_unsigned()),
            fold(|cell, value| cell.cast_signed().max(value.cast_signed()).cast_unsigned()),
        ];
        assert_eq!(cells[..9], expected, $kernel);
        // In any order, the exchanges hand on each value but the last.
        assert_eq!(cells[9].wrapping_add(cells[10]), expected[0].wrapping_add(start));
        assert_eq!(cells[11], fold(|cell, value| cell.wrapping_mul(value | 1)));
    }};
}

#[test]
fn integer_atomics_apply_once_for_each_lane() {
    each_build(|gpu| {
        check_atomics!(gpu, "global_atomics_32", u32);
        check_atomics!(gpu, "global_atomics_64", u64);
        check_atomics!(gpu, "local_atomics_32", u32);
        check_atomics!(gpu, "local_atomics_64", u64);
    });
}

#[test]
fn float_atomics_add() {
    each_build(|gpu| {
        let (single, wide) = (gpu.upload(&[0.5f32]), gpu.upload(&[0.25f64]));
        gpu.call("float_atomics", 200, 100, &[single, wide]);
        assert_eq!(
            (gpu.read::<f32>(single, 1)[0], gpu.read::<f64>(wide, 1)[0]),
            (20_098.5, 20_098.25)
        );
    });
}

#[test]
fn registers_can_be_indexed() {
    each_build(|gpu| {
        let values: Vec<u32> = (0..16 * 70).collect();
        let rows = gpu.upload(&values);
        gpu.call("indexed_registers", 70, 70, &[rows, 21, 3]);
        let expected = values.iter().map(|&value| match value % 16 {
            3 => (3 * (value + 2) + 1) ^ (3 * value),
            _ => value ^ (3 * value),
        });
        assert_eq!(gpu.read::<u32>(rows, values.len()), expected.collect::<Vec<_>>());
    });
}

#[test]
fn lanes_exchange_values() {
    each_build(|gpu| {
        let values: Vec<u32> = scrambled(128).into_iter().map(|value| value as u32 >> 6).collect();
        let address = gpu.upload(&values);
        gpu.call("shuffles", 128, 128, &[address]);
        let sums = values.chunks(32).flat_map(|lanes| [lanes.iter().sum::<u32>(); 32]);
        assert_eq!(gpu.read::<u32>(address, 128), sums.collect::<Vec<_>>());
    });
}

#[test]
fn descriptors_of_every_version_start_the_same_kernel() {
    let source = "kernel void reverse(global uint *out) {
        local uint shared[100];
        volatile uint own[5];
        uint id = __builtin_amdgcn_workitem_id_x();
        own[id % 5] = id;
        shared[id] = own[id % 5];
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, \"workgroup\");
        __builtin_amdgcn_s_barrier();
        out[id] = shared[99 - id];
    }";
    for version in 2..=6 {
        let compiler = if version < 4 { "clang-15" } else { "clang-19" };
        let flags = format!(
            "--target=amdgcn-amd-amdhsa -nogpulib -O2 -mcpu=gfx906 -mcode-object-version={version}"
        );
        let mut gpu =
            Gpu::new(Target::Gfx906, &Compile::new(compiler, "cl", source).flags(&flags).build());
        let info = KernelInfo::read(Target::Gfx906, gpu.kernel("reverse"), &mut gpu).unwrap();
        assert_eq!((info.group_segment_size, info.wave_size, info.dynamic_stack), (400, 64, false));
        assert!(
            (20..=32).contains(&info.private_segment_size) && info.kernarg_size >= 8,
            "{info:?}"
        );
        let out = gpu.upload(&[0u32; 100]);
        gpu.call("reverse", 100, 100, &[out]);
        assert_eq!(gpu.read::<u32>(out, 100), (0..100).rev().collect::<Vec<_>>(), "v{version}");
    }
}
