//! `run` gives the results that the host computes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use test_support::{Compile, corpus, run};

use crate::folder::Folder;

fn floats(count: usize, scale: f32) -> Vec<f32> {
    (0..count).map(|i| (i % 23) as f32 * scale - 4.0).collect()
}

fn check_vadd(folder: &Folder, file: &Path, grid: &str) {
    let (a, b) = (floats(300, 0.5), floats(300, -3.0));
    folder.save("a.npy", "<f4", &a);
    folder.save("b.npy", "<f4", &b);
    let arguments = format!("vadd {grid} in:a.npy in:b.npy out:c.npy:f32:300 u32:299");
    assert_eq!(folder.run(file, &arguments).expect_code(0).stdout, "");
    let mut sums: Vec<f32> = a.iter().zip(&b).map(|(a, b)| a + b).collect();
    sums[299] = 0.0;
    assert_eq!(folder.load::<f32>("c.npy"), sums);
}

#[test]
fn the_opencl_kernels_are_right_as_code_objects_v4_and_v5() {
    for file in ["cl19-v4-gfx90a.co", "cl19-v5-gfx90a.co"].map(corpus) {
        let folder = Folder::new();
        check_vadd(&folder, &file, "--items 320 --group-size 64");

        let int3 = "bytes:01000000020000002c01000000000000";
        let grid = "--groups 1 --group-size 128";
        let arguments = format!("local_arg {grid} out:o.npy:i32:128 local:512 i8:-7 {int3}");
        folder.run(&file, &arguments).expect_code(0);
        assert_eq!(folder.load::<i32>("o.npy"), [300 - 7; 128]);

        folder.run(&file, "noargs --groups 2 --group-size 64").expect_code(0);
    }
}

#[test]
fn everyday_hip_kernels_are_right_when_optimised() {
    check_everyday_kernels(&corpus("typical19-O2.co"));
}

#[test]
fn everyday_hip_kernels_are_right_in_a_debug_build() {
    check_everyday_kernels(&corpus("typical19-O0.co"));
}

fn check_everyday_kernels(file: &Path) {
    let folder = Folder::new();
    let launch = |arguments: &str| folder.run(file, arguments).expect_code(0);
    check_vadd(&folder, file, "--groups 5 --group-size 64");

    let x: Vec<f64> = (0..500).map(f64::from).collect();
    folder.save("x.npy", "<f8", &x);
    launch("daxpy --groups 2 --group-size 64 inout:x.npy:y.npy in:x.npy f64:-2.5 i64:500");
    assert_eq!(folder.load::<f64>("y.npy"), x.iter().map(|x| x * -1.5).collect::<Vec<_>>());

    let integers: Vec<i32> = (0..512).map(|i| i * i - 700).collect();
    folder.save("i.npy", "<i4", &integers);
    launch("reduce --groups 2 --group-size 256 in:i.npy out:sum.npy:i32:1");
    assert_eq!(folder.load::<i32>("sum.npy"), [integers.iter().sum::<i32>()]);

    let bytes: Vec<u8> = (0..700u32).map(|i| (i * i % 251) as u8).collect();
    folder.save("bytes.npy", "|u1", &bytes);
    launch("histogram --groups 3 --group-size 256 in:bytes.npy out:h.npy:u32:256 i32:700");
    let count = |value| bytes.iter().filter(|&&byte| byte == value).count() as u32;
    assert_eq!(folder.load::<u32>("h.npy"), (0..=255).map(count).collect::<Vec<_>>());

    let (a, b) = (folder.load::<f32>("a.npy"), folder.load::<f32>("b.npy"));
    launch("matmul --groups 2,3 --group-size 8,4 in:a.npy in:b.npy out:m.npy:f32:11x11 i32:11");
    let element = |at: usize| (0..11).map(|k| a[at / 11 * 11 + k] * b[k * 11 + at % 11]).sum();
    assert_eq!(folder.load::<f32>("m.npy"), (0..121).map(element).collect::<Vec<f32>>());
    assert!(folder.header("m.npy").replace(' ', "").contains("'shape':(11,11"));

    launch("transpose --groups 5 --group-size 64 in:a.npy out:t.npy:f32:300 u32:20 u32:15");
    let transposed: Vec<f32> = (0..300).map(|at| a[at % 15 * 20 + at / 15]).collect();
    assert_eq!(folder.load::<f32>("t.npy"), transposed);

    launch("normalise --items 300 --group-size 100 inout:a.npy:a.npy f32:3");
    let normalised = a.iter().map(|&v| if v > 0.0 { v.sqrt() / 3.0 } else { 0.0 });
    assert_eq!(folder.load::<f32>("a.npy"), normalised.collect::<Vec<_>>());

    // One wave, since the kernel overwrites the values that it reads.
    launch("private_array --items 64 --group-size 64 inout:i.npy:p.npy i32:5");
    let mut expected = integers.clone();
    (0..64).for_each(|i| expected[i] = integers[(i + 5) % 64] * 5);
    assert_eq!(folder.load::<i32>("p.npy"), expected);
}

#[test]
fn every_form_of_value_reaches_the_kernel() {
    let source = "
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void echo(global double *o, char a, uchar b, short c, ushort d, int e, uint f,
                         long g, ulong h, half i, float j, double k, global int *nothing) {
          o[0] = a; o[1] = b; o[2] = c; o[3] = d; o[4] = e; o[5] = f;
          o[6] = g; o[7] = h; o[8] = i; o[9] = j; o[10] = k; o[11] = (ulong)nothing == 0;
        }";
    let folder = Folder::new();
    let arguments = "echo --items 1 --group-size 1 out:o.npy:f64:12 i8:-1 u8:255 i16:-300 \
        u16:0xffff i32:-70000 u32:4000000000 i64:-5000000000 u64:9007199254740992 \
        f16:-0.375 f32:1.5 f64:1e300 null";
    folder.run(&Compile::opencl(source, "gfx90a").build(), arguments).expect_code(0);
    let expected =
        [-1., 255., -300., 65535., -7e4, 4e9, -5e9, 2f64.powi(53), -0.375, 1.5, 1e300, 1.];
    assert_eq!(folder.load::<f64>("o.npy"), expected);
}

#[test]
fn the_grid_options_reach_the_packet() {
    let source = "
        kernel void sizes(global uint *o) {
          constant uint *packet = (constant uint *)__builtin_amdgcn_dispatch_ptr();
          o[0] = packet[0] >> 16;
          for (int word = 1; word < 8; word++) o[word] = packet[word];
          o[8] = ((constant ulong *)__builtin_amdgcn_implicitarg_ptr())[6];
        }";
    let folder = Folder::new();
    let arguments = "sizes --groups 2,3 --group-size 4,5 --lds 640 --offset 8,9 out:o.npy:u32:9";
    folder.run(&Compile::opencl(source, "gfx90a").build(), arguments).expect_code(0);
    assert_eq!(folder.load::<u32>("o.npy"), [2, 5 << 16 | 4, 1, 8, 15, 1, 0, 640, 9]);
}

#[test]
fn without_a_choice_the_gpu_is_one_that_the_file_fits() {
    let folder = Folder::new();
    let mut command =
        folder.command(&corpus("cl19-v5-gfx90a.co"), "noargs --groups 1 --group-size 64");
    command.args(["--device", "virtual:gfx906+gfx90a"]);
    assert!(run(&mut command).expect_code(0).stderr.contains("on GPU 1 (virtual gfx90a)"));
    assert!(run(command.args(["--gpu", "0"])).expect_code(1).stderr.contains("gfx906"));
}

#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    let folder = Folder::new();
    fs::write(folder.path("real.npy"), "old").unwrap();
    fs::set_permissions(folder.path("real.npy"), Permissions::from_mode(0o640)).unwrap();
    symlink("real.npy", folder.path("c.npy")).unwrap();
    check_vadd(&folder, &corpus("cl19-v5-gfx90a.co"), "--items 320 --group-size 64");
    assert!(folder.path("c.npy").is_symlink());
    assert_eq!(fs::metadata(folder.path("real.npy")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(folder.names(), ["a.npy", "b.npy", "c.npy", "real.npy"]);
}

#[test]
fn an_argument_of_another_type_gets_a_warning_with_both_types_and_the_fix() {
    let opencl = "kernel void shift(global const float *x, global float4 *y, float by, uint n) {}";
    let hip = "template <class A, class B> __attribute__((global))
        void shift(const A *x, A *__restrict y, A by, B n) {}
        template __attribute__((global)) void shift(const float *, float *, float, unsigned);";
    let folder = Folder::new();
    folder.save("f32.npy", "<f4", &[1f32]);
    folder.save("f64.npy", "<f8", &[1f64]);
    folder.save("i64.npy", "<i8", &[1i64]);
    for file in [Compile::opencl(opencl, "gfx90a"), Compile::bare_hip(hip, "gfx90a")] {
        let warnings = |arguments: &str| {
            let arguments = format!("shift --items 1 --group-size 1 {arguments}");
            let stderr = folder.run(&file.build(), &arguments).expect_code(0).stderr;
            stderr.lines().filter(|line| line.starts_with("warning")).collect::<String>()
        };
        assert_eq!(warnings("in:f32.npy out:y.npy:c64:2 f32:1 i32:1"), "");
        for (arguments, phrases) in [
            ("in:f64.npy null f32:1 u32:1", ["argument 0", "float64", ".astype(numpy.float32)"]),
            ("inout:i64.npy:y.npy null f32:1 u32:1", ["int64", "`float", "numpy.float32"]),
            ("null out:y.npy:i32:4 f32:1 u32:1", ["argument 1", "i32", "out:FILE:f32:COUNT"]),
            ("null null i32:1 u32:1", ["argument 2 is a value of i32", "`float`", "f32:VALUE"]),
            ("null null f32:1 f32:1", ["argument 3 is a value of f32", "int`", "u32:VALUE"]),
        ] {
            crate::assert_says(&warnings(arguments), &phrases);
        }
    }
}

#[test]
fn a_struct_with_pointers_is_given_field_by_field() {
    let source = r#"
        struct Job { char sign; const int *from; short extra; int *to; };
        extern "C" __attribute__((global)) void job(Job j) { *j.to = j.sign * *j.from + j.extra; }"#;
    let (file, folder) = (Compile::bare_hip(source, "gfx90a").build(), Folder::new());
    folder.save("from.npy", "<i4", &[50]);
    let arguments = "job --items 1 --group-size 1 i8:-1 in:from.npy i16:8 out:to.npy:i32:1";
    crate::assert_says(&folder.run(&file, arguments).expect_code(1).stderr, &["--packed"]);
    folder.run(&file, &format!("{arguments} --packed")).expect_code(0);
    assert_eq!(folder.load::<i32>("to.npy"), [-42]);
}

#[test]
fn an_array_of_several_megabytes_arrives_whole() {
    let source = "kernel void last(global const uint *all, global uint *o) { *o = all[999999]; }";
    let folder = Folder::new();
    folder.save("all.npy", "<u4", &(0..1_000_000).collect::<Vec<u32>>());
    let arguments = "last --items 1 --group-size 1 in:all.npy out:o.npy:u32:1";
    folder.run(&Compile::opencl(source, "gfx90a").build(), arguments).expect_code(0);
    assert_eq!(folder.load::<u32>("o.npy"), [999_999]);
}
