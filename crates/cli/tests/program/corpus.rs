//! Every gfx90a kernel of the corpus, through `run`, against results worked out on the host.

use std::fs;
use std::path::Path;

use code_object::{CodeObject, Container};
use hsa_dispatch::Pod;
use test_support::{Finished, corpus, corpus_names};

use crate::folder::Folder;

/// One kernel of one file, and a folder for its arrays.
struct Trial<'a> {
    file: &'a Path,
    kernel: &'a str,
    folder: Folder,
}

impl Trial<'_> {
    fn start(&self, arguments: &str) -> Finished {
        self.folder.run(self.file, &format!("{} {arguments}", self.kernel))
    }

    /// Runs the kernel, and returns what it left in `o.npy`.
    fn output<T: Pod>(&self, arguments: &str) -> Vec<T> {
        self.start(arguments).expect_code(0);
        self.folder.load("o.npy")
    }

    fn expect<T: Pod + PartialEq + std::fmt::Debug>(&self, arguments: &str, expected: &[T]) {
        assert_eq!(self.output::<T>(arguments), expected, "{} in {:?}", self.kernel, self.file);
    }
}

fn array<T>(length: usize, element: impl Fn(usize) -> T) -> Vec<T> {
    (0..length).map(element).collect()
}

/// Several groups, so that a wrong group size or ID shows.
const GRID: &str = "--items 256 --group-size 64";
const ONE: &str = "--items 1 --group-size 1";

/// `earlier` counts the file's kernels of this name that came before.
fn check(trial: &Trial<'_>, name: &str, earlier: usize) {
    // Small integers, whose sums and products are exact however they are rounded or ordered.
    let (a, b) = (array(1024, |i| (i % 23) as f32), array(1024, |i| (i % 7 + 1) as f32));
    let ints = array(256, |i| (i * i % 97) as i32 - 20);
    trial.folder.save("a.npy", "<f4", &a);
    trial.folder.save("b.npy", "<f4", &b);
    trial.folder.save("ints.npy", "<i4", &ints);
    match name {
        "vadd" => trial.expect(
            &format!("{GRID} in:a.npy in:b.npy out:o.npy:f32:256 u32:250"),
            &array(256, |i| if i < 250 { a[i] + b[i] } else { 0.0 }),
        ),
        "saxpy" => trial.expect(
            &format!("{GRID} inout:a.npy:o.npy in:b.npy f32:2.5 u32:250"),
            &array(1024, |i| if i < 250 { a[i] + 2.5 * b[i] } else { a[i] }),
        ),
        "local_arg" => trial.expect(
            "--items 64 --group-size 64 out:o.npy:i32:64 local:256 i8:-5 \
             bytes:01000000020000002f00000000000000",
            &[42; 64],
        ),
        "noargs" => drop(trial.start(GRID).expect_code(0)),
        "mixed" => {
            let wide = format!("{}28{}", "00".repeat(12), "00".repeat(51));
            let values = format!("i8:1 f64:200.5 i16:3000 bytes:00 bytes:{wide}");
            // The 7 is a global variable's.
            trial.expect(&format!("{ONE} {values} out:o.npy:i32:1"), &[1 + 200 + 3000 + 40 + 7]);
        }
        "dyn_lds" => {
            let found =
                trial.output::<i32>("--items 64 --group-size 64 --lds 512 out:o.npy:i32:64");
            // Work-items race to write their IDs to five bytes, so only the residue is certain.
            for id in 0..64 {
                let byte = found[id as usize] - (id ^ 1);
                assert!((0..64).contains(&byte) && byte % 5 == (id + 1) % 5, "{found:?}");
            }
        }
        "recurse" => trial.expect(&format!("{ONE} out:o.npy:i32:1 i32:10"), &[55]),
        "_Z4fillIfEvPT_S0_" => {
            trial.expect(&format!("{GRID} out:o.npy:f32:256 f32:1.5"), &[1.5_f32; 256])
        }
        "get" => trial.expect(&format!("{ONE} out:o.npy:i32:1"), &[1]),
        "store42" => trial.expect(&format!("{ONE} out:o.npy:i32:1"), &[42]),
        "_ZL9same_namePi" => {
            let file = trial.file.file_name().unwrap();
            let is_from_b = earlier == 1
                || ["genco-printf.hsaco", "host-b.o", "host-ccob-mixed.so"]
                    .iter()
                    .any(|b| file == *b);
            trial.expect(&format!("{ONE} out:o.npy:i32:1"), &[1 + i32::from(is_from_b)]);
        }
        "hello" => {
            assert_eq!(trial.start(&format!("{ONE} i32:-42")).expect_code(0).stdout, "-42\n")
        }
        "ids" => trial.expect(&format!("{GRID} out:o.npy:u64:256"), &[256_u64 + 64 + 4 + 1; 256]),
        "add" => trial.expect(
            "--groups 1 --group-size 256 in:a.npy in:b.npy out:o.npy:f32:1024 i32:1000 null null",
            &array(1024, |i| if i < 1000 { a[i] + b[i] } else { 0.0 }),
        ),
        "total" => trial.expect(
            "--groups 2 --group-size 256 --lds 16 in:a.npy null out:o.npy:f32:3 i32:1000 null null",
            &[0.0, 0.0, a[..1000].iter().sum()],
        ),
        "daxpy" => {
            trial.folder.save("x.npy", "<f8", &array(600, |i| i as f64 + 0.25));
            let expected = array(600, |i| (i as f64 + 0.25) * 4.0);
            trial.expect(&format!("{GRID} inout:x.npy:o.npy in:x.npy f64:3 i64:600"), &expected);
        }
        "reduce" => trial
            .expect(&format!("{GRID} in:ints.npy out:o.npy:i32:1"), &[ints.iter().sum::<i32>()]),
        "histogram" => {
            let bytes = array(250, |i| (i * i % 251) as u8);
            trial.folder.save("x.npy", "|u1", &bytes);
            let counts =
                array(256, |bin| bytes.iter().filter(|&&x| usize::from(x) == bin).count() as u32);
            trial.expect(&format!("{GRID} in:x.npy out:o.npy:u32:256 i32:250"), &counts);
        }
        "matmul" => trial.expect(
            "--items 16,16 --group-size 8,4 in:a.npy in:b.npy out:o.npy:f32:169 i32:13",
            &array(169, |i| (0..13).map(|k| a[i / 13 * 13 + k] * b[k * 13 + i % 13]).sum::<f32>()),
        ),
        "transpose" => trial.expect(
            &format!("{GRID} in:a.npy out:o.npy:f32:247 u32:19 u32:13"),
            &array(247, |i| a[i % 13 * 19 + i / 13]),
        ),
        "normalise" => {
            trial.folder.save(
                "x.npy",
                "<f4",
                &array(256, |i| if i % 3 == 0 { -1.0 } else { (i * i) as f32 }),
            );
            let found = trial.output::<f32>(&format!("{GRID} inout:x.npy:o.npy f32:3"));
            // The hardware's square root may be one unit off in the last place.
            assert_eq!(found.len(), 256);
            for (i, found) in found.into_iter().enumerate() {
                let exact = if i % 3 == 0 { 0.0 } else { i as f32 / 3.0 };
                assert!(found.to_bits().abs_diff(exact.to_bits()) <= 2, "{i}: {found}");
            }
        }
        // It works in place, so only one wave is free of races.
        "private_array" => trial.expect(
            "--items 64 --group-size 64 inout:ints.npy:o.npy i32:5",
            &array(256, |i| if i < 64 { ints[(i + 5) % 64] * 5 } else { ints[i] }),
        ),
        _ => panic!("no expected result for {name}"),
    }
}

/// Runs the kernels of the files whose names `is_wanted` accepts, and returns how many there are.
fn check_files(is_wanted: impl Fn(&str) -> bool) -> usize {
    let gpu = ["gfx90a:sramecc+:xnack-".parse().unwrap()];
    let (newest, mut count) = (newest_version(), 0);
    for file in corpus_names().iter().filter(|name| is_wanted(name)).map(|name| corpus(name)) {
        let bytes = fs::read(&file).unwrap();
        // The tests of `inspect` account for the files that hold no code.
        let Ok(container) = Container::parse(&bytes) else { continue };
        let mut seen = Vec::new();
        for object in container.select(&gpu).flatten() {
            let code = CodeObject::parse(object.bytes()).unwrap();
            for name in code.kernels.into_iter().map(|kernel| kernel.name) {
                if name.starts_with("amdgcn.device.") {
                    continue;
                }
                let earlier = seen.iter().filter(|seen| **seen == name).count();
                let kernel = &format!("{name}#{}", earlier + 1);
                let trial = Trial { file: &file, kernel, folder: Folder::new() };
                if code.version <= newest {
                    check(&trial, &name, earlier);
                } else {
                    let message = trial.start(GRID).expect_code(1).stderr;
                    assert!(message.contains("-mcode-object-version=5"), "{message}");
                }
                seen.push(name);
                count += 1;
            }
        }
    }
    count
}

/// The newest code object version that the runtime under test accepts.
fn newest_version() -> u8 {
    // SAFETY: this is the HSA runtime, whose initialisers are sound.
    let runtime = unsafe { libloading::Library::new(test_support::runtime_library()) }.unwrap();
    // SAFETY: the function is not called. It came with ROCm 6.2, as version 6 did.
    let is_recent = unsafe { runtime.get::<fn()>(b"hsa_amd_vmem_address_reserve_align") }.is_ok();
    std::mem::forget(runtime);
    if is_recent { 6 } else { 5 }
}

fn is_typical(name: &str) -> bool {
    name.starts_with("typical")
}

#[test]
fn the_everyday_kernels_of_each_compiler_are_right_optimised_or_not() {
    assert_eq!(check_files(is_typical), 6 * 8);
}

#[test]
fn every_other_gfx90a_kernel_of_the_corpus_is_right() {
    let count = check_files(|name| !is_typical(name));
    assert!(count >= 180, "only {count} kernels were found");
}

#[test]
fn a_big_endian_fortran_array_reaches_the_kernel_as_the_plain_one() {
    let folder = Folder::new();
    let script = "import numpy as np, sys
np.save(sys.argv[1], np.asfortranarray(np.arange(6).reshape(2, 3).astype('>f4')))";
    let mut python = std::process::Command::new("python3");
    test_support::run(python.args(["-c", script]).arg(folder.path("a.npy"))).expect_code(0);
    let arguments = "vadd --items 6 --group-size 6 in:a.npy in:a.npy out:o.npy:f32:6 u32:6";
    folder.run(&corpus("cl19-v5-gfx90a.co"), arguments).expect_code(0);
    assert_eq!(folder.load::<f32>("o.npy"), [0.0, 2.0, 4.0, 6.0, 8.0, 10.0]);
}
