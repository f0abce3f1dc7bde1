//! Grids, groups and segments, as the kernel finds them in its packet.

use hsa_dispatch::{ErrorKind, Grid, Local};
use test_support::Compile;

use super::{assemble, assert_says, kernel, load, on_gfx90a, on_virtual, one, run};
use crate::support::gpu;

const PROBE: &str = r#"
    extern "C" __attribute__((global)) void probe(unsigned *o) {
      static __attribute__((shared)) volatile char fixed[8];
      extern __attribute__((shared)) volatile char dynamic[];
      auto packet = (const unsigned *)__builtin_amdgcn_dispatch_ptr();
      auto hidden = (const unsigned *)__builtin_amdgcn_implicitarg_ptr();
      if (o[4]) fixed[o[4]] = dynamic[0];
      o[0] = packet[3]; o[1] = hidden[0]; o[2] = packet[7]; o[3] = hidden[30];
    }"#;

/// The packet's grid size, `hidden_block_count_x`, the packet's LDS, and `hidden_dynamic_lds_size`.
fn probe(grid: Grid) -> Vec<u32> {
    let probe = load(Compile::bare_hip(PROBE, "gfx90a").build()).kernel("probe").unwrap();
    let mut output = gpu().zeroed::<u32>(5).unwrap();
    run(&probe, grid, (&mut output,)).unwrap();
    output.to_vec().unwrap()
}

#[test]
fn the_unit_of_a_grid_is_in_its_name() {
    on_gfx90a(|| {
        assert_eq!(probe(Grid::groups(4).group_size(256))[..2], [1024, 4]);
        assert_eq!(probe(Grid::items(4).group_size(256))[..2], [4, 1]);
    });
}

#[test]
fn the_packet_has_fixed_and_dynamic_lds_and_the_hidden_argument_only_the_dynamic() {
    on_gfx90a(|| {
        assert_eq!(probe(one().lds(512))[2..4], [8 + 512, 512]);
    });
}

#[test]
fn dynamic_lds_reaches_a_kernel_that_does_not_declare_it() {
    on_gfx90a(|| {
        let input = gpu().upload(&[2.0_f32; 1024]).unwrap();
        let mut output = gpu().zeroed::<f32>(2).unwrap();
        let args = (&input, &input, &mut output, 1000, &input, &input);
        let grid = Grid::groups(1).group_size(256).lds(16);
        run(&kernel("triton-total-gfx90a.hsaco", "total"), grid, args).unwrap();
        assert_eq!(output.to_vec().unwrap(), [0.0, 2000.0]);
    });
}

#[test]
fn lds_may_fill_the_device_and_no_more() {
    on_gfx90a(|| {
        let limit = gpu().properties().lds_bytes;
        let mut output = gpu().zeroed::<i32>(64).unwrap();
        let (dyn_lds, grid) =
            (kernel("hip19-v5-gfx90a.co", "dyn_lds"), Grid::items(64).group_size(64));
        run(&dyn_lds, grid.lds(limit - 8), (&mut output,)).unwrap();
        for bytes in [limit - 7, u32::MAX] {
            assert_says(
                &run(&dyn_lds, grid.lds(bytes), (&mut output,)).unwrap_err(),
                "bytes of LDS",
            );
        }
        let args = (&mut output, Local(limit + 1), 0_i8, [0_i32; 4]);
        let refusal = run(&kernel("cl19-v5-gfx90a.co", "local_arg"), grid, args).unwrap_err();
        assert_says(&refusal, "bytes of LDS");
    });
}

#[test]
fn a_group_must_be_one_that_the_kernel_was_compiled_for() {
    on_gfx90a(|| {
        for (file, grid, words) in [
            ("cl19-v5-gfx90a.co", Grid::items(64).group_size(32), "requires groups of [64, 1, 1]"),
            ("cl19-v5-gfx90a.co", Grid::items(128).group_size(128), "limit of 64"),
            ("hip19-v5-gfx90a.co", Grid::items(100).group_size(64), "needs whole groups"),
            ("hip19-v5-gfx90a.co", Grid::items([64, 64]).group_size([64, 32]), "limit of 1024"),
            ("hip19-v5-gfx90a.co", Grid::groups(1 << 24).group_size(256), "the packet's limit"),
            ("hip19-v5-gfx90a.co", Grid::items([4, 0]).group_size(1), "is empty"),
            ("hip19-v5-gfx90a.co", one().offset(1), "global offset"),
        ] {
            let refusal = run(&kernel(file, "noargs"), grid, ()).unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::Grid);
            assert_says(&refusal, words);
        }
    });
}

#[test]
fn opencl_2_allows_a_partial_group_and_opencl_1_does_not() {
    on_gfx90a(|| {
        let input = gpu().upload(&[1.0_f32; 128]).unwrap();
        let mut sum = gpu().zeroed::<f32>(128).unwrap();
        let grid = Grid::items(100).group_size(64);
        let mut vadd = |file| run(&kernel(file, "vadd"), grid, (&input, &input, &mut sum, 128_u32));
        assert_says(&vadd("cl19-cl12-gfx90a.co").unwrap_err(), "needs whole groups");
        vadd("cl19-v5-gfx90a.co").unwrap();
        assert_eq!(sum.to_vec().unwrap(), [&[2.0; 100][..], &[0.0; 28]].concat());
    });
}

#[test]
fn a_recursive_kernel_gets_the_stack_that_is_asked_for() {
    on_gfx90a(|| {
        let source = r#"
        __attribute__((device, noinline)) int depth(int n) {
          volatile int frame[16]; frame[n & 15] = 1;
          return n ? depth(n - 1) + frame[n & 15] : 0;
        }
        extern "C" __attribute__((global)) void deep(int *o, int n) { *o = depth(n); }"#;
        let deep = load(Compile::bare_hip(source, "gfx90a").build()).kernel("deep").unwrap();
        let mut output = gpu().zeroed::<i32>(1).unwrap();
        run(&deep, one().stack(16 << 10), (&mut output, 100)).unwrap();
        assert_eq!(output.to_vec().unwrap(), [100]);
        assert_says(&run(&deep, one().stack(1 << 30), (&mut output, 1)).unwrap_err(), "of scratch");
    });
}

/// Checks the largest group of a kernel without metadata that has these descriptor fields.
fn assert_largest_group(target: &str, fields: &str, largest: u32) {
    let source = format!(
        ".text
        .p2align 8
        hungry: s_endpgm
        .globl hungry
        .protected hungry
        .rodata
        .p2align 6
        .amdhsa_kernel hungry
          .amdhsa_next_free_sgpr 8
          .amdhsa_{}
        .end_amdhsa_kernel",
        fields.replace(", ", "\n.amdhsa_")
    );
    let hungry = load(assemble(&source, target)).kernel("hungry").unwrap();
    run(&hungry, Grid::groups(2).group_size(largest), ()).unwrap();
    // A group shrinks to the grid, and only the work-items that run need registers.
    run(&hungry, Grid::items(largest).group_size(1024), ()).unwrap();
    if largest < 1024 {
        let refusal = run(&hungry, Grid::groups(2).group_size(largest + 1), ()).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Grid, "{refusal}");
        assert_says(&refusal, "vector registers");
        assert_says(&refusal, &format!("at most {largest}"));
    }
}

#[test]
fn a_group_must_fit_in_the_registers_of_a_compute_unit() {
    on_gfx90a(|| {
        // Four SIMDs, each with 512 registers for each of 64 lanes.
        for (registers, largest) in [(128, 1024), (129, 768), (256, 512), (257, 256)] {
            let fields = format!("next_free_vgpr {registers}, accum_offset 4");
            assert_largest_group("gfx90a", &fields, largest);
        }
    });
}

#[test]
fn older_chips_have_half_the_registers() {
    on_virtual("target=gfx906", || {
        for (registers, largest) in [(64, 1024), (65, 768), (256, 256)] {
            assert_largest_group("gfx906", &format!("next_free_vgpr {registers}"), largest);
        }
    });
}

#[test]
fn from_gfx10_on_the_registers_depend_on_the_wave_size_and_the_mode() {
    on_virtual("target=gfx1030", || {
        // Each SIMD has 1024 registers for each of 32 lanes, in blocks of 16.
        for (fields, largest) in [
            ("next_free_vgpr 128, wavefront_size32 1", 1024),
            ("next_free_vgpr 136, wavefront_size32 1", 896),
            ("next_free_vgpr 256, wavefront_size32 0", 512),
            ("next_free_vgpr 128, wavefront_size32 1, workgroup_processor_mode 0", 512),
        ] {
            assert_largest_group("gfx1030", fields, largest);
        }
    });
}
