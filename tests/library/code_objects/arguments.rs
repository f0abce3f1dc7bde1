//! Explicit and hidden arguments.

use hsa_dispatch::bytemuck::cast_slice;
use hsa_dispatch::{Arg, ErrorKind, Grid, Local, Packed, StreamOptions};
use test_support::Compile;

use super::{assert_says, kernel, load, on_gfx90a, one, run};
use crate::support::gpu;

const PROBES: &str = "
    // Copies its hidden arguments. The unknown length makes the compiler declare them all.
    kernel void hidden(global uchar *o, uint n) {
      constant uchar *p = (constant uchar *)__builtin_amdgcn_implicitarg_ptr();
      for (uint i = 0; i < n; i++) o[i] = p[i];
    }
    typedef struct { uchar bytes[320]; } Filler;
    kernel void dirty(Filler filler) {}
    kernel void locals(global uint *o, local char *a, local int4 *b, local short *c) {
      volatile local char fixed[5];
      fixed[o[0]] = 1;
      o[0] = (uint)a; o[1] = (uint)b; o[2] = (uint)c;
      o[3] = ((constant uint *)__builtin_amdgcn_dispatch_ptr())[7];
    }";

fn field(bytes: &[u8], offset: usize, size: usize) -> u64 {
    bytes[offset..][..size].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

#[test]
fn v4_and_v5_builds_give_the_same_result() {
    on_gfx90a(|| {
        let a: Vec<f32> = (0..256).map(|i| i as f32).collect();
        let input = gpu().upload(&a).unwrap();
        for file in ["cl19-v4-gfx90a.co", "cl19-v5-gfx90a.co"] {
            let mut sum = gpu().zeroed::<f32>(256).unwrap();
            let grid = Grid::items(256).group_size(64);
            run(&kernel(file, "vadd"), grid, (&input, &input, &mut sum, 256_u32)).unwrap();
            assert_eq!(
                sum.to_vec().unwrap(),
                a.iter().map(|a| a + a).collect::<Vec<_>>(),
                "{file}"
            );
        }
    });
}

#[test]
fn every_hidden_argument_of_v5_has_its_value_in_a_segment_that_was_dirty() {
    on_gfx90a(|| {
        let module = load(Compile::opencl(PROBES, "gfx90a").build());
        let (hidden, dirty) = (module.kernel("hidden").unwrap(), module.kernel("dirty").unwrap());
        let mut copy = gpu().zeroed::<u8>(256).unwrap();
        let mut stream = StreamOptions::new().kernarg_bytes(4096).create(gpu()).unwrap();
        let grid = Grid::items([11, 7]).group_size([4, 3]).offset([100, 200]);
        // SAFETY: `dirty` does nothing, and `hidden` writes 256 bytes.
        unsafe {
            for _ in 0..500 {
                stream.launch(&dirty, one(), &[Arg::bytes(&[0xa5; 320])][..]).unwrap();
            }
            stream.launch(&hidden, grid, (&mut copy, 256_u32)).unwrap();
        }
        let bytes = stream.download(&copy).unwrap();
        let three = |offset, size| [0, 1, 2].map(|axis| field(&bytes, offset + axis * size, size));
        assert_eq!(three(0, 4), [2, 2, 1], "whole groups");
        assert_eq!(three(12, 2), [4, 3, 1], "group sizes");
        assert_eq!(three(18, 2), [3, 1, 0], "remainders");
        assert_eq!(three(40, 8), [100, 200, 0], "global offsets");
        assert_eq!(field(&bytes, 64, 2), 2, "dimensions");
        for reserved in [24..40, 66..80, 120..200, 208..256] {
            assert!(
                bytes[reserved.clone()].iter().all(|&byte| byte == 0),
                "{reserved:?} of {bytes:?}"
            );
        }
    });
}

#[test]
fn a_recycled_segment_does_not_become_a_global_offset() {
    on_gfx90a(|| {
        let dirty = load(Compile::opencl(PROBES, "gfx90a").build()).kernel("dirty").unwrap();
        let ids = kernel("cl15-devlibs-gfx90a.co", "ids");
        let mut stream = StreamOptions::new().kernarg_bytes(4096).create(gpu()).unwrap();
        let mut output = gpu().zeroed::<u64>(128).unwrap();
        // SAFETY: `dirty` does nothing, and `ids` writes one value for each work-item.
        unsafe {
            for _ in 0..500 {
                stream.launch(&dirty, one(), &[Arg::bytes(&[0xa5; 320])][..]).unwrap();
            }
            stream.launch(&ids, Grid::items(128).group_size(64), (&mut output,)).unwrap();
        }
        assert_eq!(stream.download(&output).unwrap(), [128 + 64 + 2 + 1; 128]);
    });
}

#[test]
fn opencl_sees_a_global_offset_and_a_partial_group() {
    on_gfx90a(|| {
        let mut output = gpu().zeroed::<u64>(128).unwrap();
        let grid = Grid::items(100).group_size(64).offset(10);
        run(&kernel("cl15-devlibs-gfx90a.co", "ids"), grid, (&mut output,)).unwrap();
        // The global size, the size of its own group, the number of groups and of dimensions.
        let expected = [&[0; 10][..], &[100 + 64 + 2 + 1; 64], &[100 + 36 + 2 + 1; 36], &[0; 18]];
        assert_eq!(output.to_vec().unwrap(), expected.concat());
    });
}

#[test]
fn local_pointers_follow_the_fixed_lds_at_their_alignments() {
    on_gfx90a(|| {
        let locals = load(Compile::opencl(PROBES, "gfx90a").build()).kernel("locals").unwrap();
        assert_eq!(locals.metadata().group_segment_size, 5);
        let mut output = gpu().zeroed::<u32>(4).unwrap();
        run(&locals, one(), (&mut output, Local(3), Local(32), Local(6))).unwrap();
        assert_eq!(output.to_vec().unwrap(), [5, 16, 48, 54]);
    });
}

#[test]
fn a_kernarg_size_of_zero_in_the_descriptor_means_unspecified() {
    on_gfx90a(|| {
        for file in ["asm.co", "nometa.co"] {
            let store = kernel(file, "store42");
            assert_eq!(store.symbol().descriptor.kernarg_size, 0);
            let mut output = gpu().zeroed::<u32>(1).unwrap();
            run(&store, one(), (&mut output,)).unwrap();
            assert_eq!(output.to_vec().unwrap(), [42], "{file}");
        }
    });
}

#[test]
fn offsets_come_from_the_metadata_and_a_wrong_list_queues_nothing() {
    on_gfx90a(|| {
        let mixed = kernel("hip19-v5-gfx90a.co", "mixed");
        let mut output = gpu().zeroed::<i32>(1).unwrap();
        let wide: [i32; 16] = std::array::from_fn(|index| 10 * index as i32);
        let mut stream = gpu().stream().unwrap();
        // SAFETY: the kernel writes one value.
        unsafe {
            let short = stream.launch(&mixed, one(), (1_i8, 200.0_f64)).unwrap_err();
            assert_says(&short, "takes 6 arguments, but got 2");
            let narrow = (1_i8, 200.0_f32, 3000_i16, 0_u8, wide, &mut output);
            assert_eq!(
                stream.launch(&mixed, one(), narrow).unwrap_err().kind(),
                ErrorKind::Arguments
            );
            assert_eq!(stream.queue().write_index().unwrap(), 0);
            stream
                .launch(&mixed, one(), (1_i8, 200.0_f64, 3000_i16, 0_u8, wide, &mut output))
                .unwrap();
        }
        assert_eq!(stream.download(&output).unwrap(), [1 + 200 + 3000 + 30 + 7]);
    });
}

#[test]
fn a_kernel_without_arguments_launches_with_an_empty_or_an_all_hidden_segment() {
    on_gfx90a(|| {
        for (file, size) in [("hip19-v5-gfx90a.co", 0), ("hip19-O0-gfx90a.co", 256)] {
            let noargs = kernel(file, "noargs");
            assert_eq!(noargs.metadata().kernarg_size, size);
            run(&noargs, one(), ()).unwrap();
        }
    });
}

#[test]
fn one_packed_struct_serves_kernels_that_declare_only_its_start() {
    on_gfx90a(|| {
        let source = "kernel void both(global uint *o, uint a, uint b) { *o = a - b; }";
        let both = load(Compile::opencl(source, "gfx90a").build()).kernel("both").unwrap();
        let hidden = load(Compile::opencl(PROBES, "gfx90a").build()).kernel("hidden").unwrap();
        let output = gpu().zeroed::<u32>(64).unwrap();
        let mut packed = [u64::MAX; 40];
        packed[..2].copy_from_slice(&[output.address(), 8 << 32 | 50]);
        for words in [2, 4, 40] {
            run(&both, one(), Packed(cast_slice(&packed[..words]))).unwrap();
            assert_eq!(output.to_vec().unwrap()[0], 42);
        }
        assert_says(&run(&both, one(), Packed(&[0; 15])).unwrap_err(), "take 16 bytes");

        // The rest of the struct lies where the hidden arguments go, and must not become them.
        run(&hidden, one(), Packed::of(&packed)).unwrap();
        let counts_sizes_and_offset = [1, 1, 1, 0x1_0001, 1, 0, 0, 0, 0, 0, 0, 0];
        assert_eq!(output.to_vec().unwrap()[..12], counts_sizes_and_offset);
    });
}
