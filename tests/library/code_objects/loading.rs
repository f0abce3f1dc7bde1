//! From a file to a kernel.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::process::Command;
use std::sync::mpsc;
use std::{env, fs, thread};

use hsa_dispatch::raw::{Executable, Loader};
use hsa_dispatch::{ErrorKind, Grid, Kernel};
use test_support::{Compile, corpus};

use super::{alone_on_gfx90a, assert_says, kernel, load, on_gfx90a, on_virtual, one, run};
use crate::support::{PATIENCE, gpu};

fn stored_by(kernel: &Kernel) -> i32 {
    let mut output = kernel.gpu().zeroed::<i32>(1).unwrap();
    run(kernel, one(), (&mut output,)).unwrap();
    output.to_vec().unwrap()[0]
}

fn assert_fills(fill: &Kernel) {
    let mut output = fill.gpu().zeroed::<f32>(128).unwrap();
    run(fill, Grid::items(128).group_size(64), (&mut output, 1.5_f32)).unwrap();
    assert_eq!(output.to_vec().unwrap(), [1.5; 128]);
}

#[test]
fn a_kernel_is_found_by_its_source_name_in_v2_and_v3() {
    on_virtual("target=gfx906", || {
        // The corpus's own v2 and v3 files need xnack, as clang 15 sets it by default.
        let source = fs::read_to_string(corpus("../src/bare.hip")).unwrap();
        let isa = gpu().properties().isas[0].rsplit("--").next().unwrap().to_owned();
        let file = |version: u8| {
            Compile::new("clang-15", "hip", &source)
                .flags("--cuda-device-only -nogpulib -nogpuinc -O2")
                .flags(&format!("--offload-arch={isa} -mcode-object-version={version}"))
        };
        for version in [2, 3] {
            let module = load(file(version).build());
            assert_fills(&module.kernel("fill").unwrap());
            assert_says(&module.kernel("saxpi").unwrap_err(), "the file has saxpy, ");
        }
    });
}

#[test]
fn compressed_bundles_load_alone_or_several_to_a_section() {
    on_gfx90a(|| {
        for file in ["ccob18-v1.hsaco", "ccob19.hsaco", "host-ccob-mixed.so"] {
            assert_fills(&kernel(file, "fill<float>"));
        }
        let library = load(corpus("host-ccob-mixed.so"));
        assert_eq!(library.kernels().count(), 6 + 8 + 2);
        assert_eq!(stored_by(&library.kernel("same_name").unwrap()), 2);
    });
}

#[test]
fn static_kernels_of_one_name_are_told_apart() {
    on_gfx90a(|| {
        let library = load(corpus("host.so"));
        let ambiguous = library.kernel("same_name").unwrap_err();
        assert_says(&ambiguous, "#2 same_name(int*)");
        let stored =
            ["same_name#1", "same_name#2"].map(|name| stored_by(&library.kernel(name).unwrap()));
        assert_eq!(stored, [1, 2]);
    });
}

#[test]
fn only_the_object_that_holds_the_kernel_is_loaded() {
    on_gfx90a(|| {
        let trapping = r#"
        __attribute__((device, constructor)) void setup() { __builtin_trap(); }
        extern "C" __attribute__((global)) void untouched() {}"#;
        let flags = "--cuda-device-only -nogpulib -nogpuinc --offload-arch=gfx90a";
        let first = Compile::new("clang-19", "hip", trapping).flags(flags).build();
        let file = [first, corpus("ccob19.hsaco")].map(|path| fs::read(path).unwrap()).concat();
        // SAFETY: the constructor only traps.
        let library = unsafe { gpu().load_bytes(&file) }.unwrap();
        assert_fills(&library.kernel("fill").unwrap());
        assert_says(&library.kernel("untouched").unwrap_err(), "a device constructor failed");
    });
}

#[test]
fn a_real_library_loads_and_finds_a_kernel_among_hundreds() {
    on_gfx90a(|| {
        let library = load(format!("/usr/lib/{}-linux-gnu/librocrand.so.1", env::consts::ARCH));
        let last = library.kernels().last().unwrap();
        assert_eq!(library.kernel(&last.demangled_name()).unwrap().name(), last.name);
    });
}

#[test]
fn the_xnack_setting_of_the_gpu_picks_the_object() {
    on_virtual("target=gfx90a", || {
        assert!(gpu().properties().isas[0].ends_with(":xnack-"));
        assert_eq!(stored_by(&kernel("genco-multi.hsaco", "same_name")), 1);
        let file = Compile::opencl("kernel void k() {}", "gfx90a:xnack+").build();
        // SAFETY: it has no constructors.
        let refusal = unsafe { gpu().load(file) }.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::CodeObject);
        assert_says(&refusal, "gfx90a:xnack+ needs xnack on, and the GPU has it off");
    });
}

#[test]
fn a_generic_target_says_that_the_runtime_is_too_old() {
    on_virtual("target=gfx1030", || {
        let is_known = gpu().properties().isas.iter().any(|isa| isa.ends_with("gfx10-3-generic"));
        // SAFETY: it has no constructors.
        match unsafe { gpu().load(corpus("cl22-gfx10-3-generic.co")) } {
            Ok(_) => assert!(is_known),
            Err(refusal) => assert_says(&refusal, "the HSA runtime is too old"),
        }
    });
}

#[test]
fn a_module_outlives_the_bytes_that_it_came_from() {
    on_gfx90a(|| {
        // With two objects, neither is loaded until it is asked for.
        for name in ["bundle19.hsaco", "host-ccob-mixed.so"] {
            let mut bytes = fs::read(corpus(name)).unwrap();
            // SAFETY: it has no constructors.
            let module = unsafe { gpu().load_bytes(&bytes) }.unwrap();
            bytes.fill(0xa5);
            drop(std::hint::black_box(bytes));
            assert_fills(&module.kernel("fill").unwrap());
        }
    });
}

#[test]
fn constructors_and_variables_work_however_the_file_is_stripped() {
    on_gfx90a(|| {
        for option in ["--strip-debug", "--strip-all", "--strip-sections"] {
            let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
            let mut objcopy = Command::new("llvm-objcopy-19");
            test_support::run(objcopy.arg(option).arg(corpus("hip19-ctor-gfx90a.co")).arg(&file))
                .expect_code(0);
            let module = load(&file);
            let (get, variable) = (module.kernel("get").unwrap(), module.variable("g").unwrap());
            assert_eq!((stored_by(&get), variable.get::<i32>().unwrap()), (1, 1), "{option}");
            variable.set(77).unwrap();
            assert_eq!(stored_by(&get), 77, "{option}");
        }
    });
}

const MANAGED: &str = r#"
    __attribute__((managed)) int score = 7;
    namespace game { __attribute__((managed)) long bonus[3]; }
    extern "C" __attribute__((global)) void play(int *o) { *o = score += 5 + game::bonus[2]++; }"#;

#[test]
fn managed_variables_start_from_their_initialisers_and_are_shared_with_the_host() {
    on_gfx90a(|| {
        let module = load(Compile::bare_hip(MANAGED, "gfx90a").build());
        let (play, score) = (module.kernel("play").unwrap(), module.variable("score").unwrap());
        assert_eq!([stored_by(&play), stored_by(&play)], [12, 18]);
        assert_eq!(score.get::<i32>().unwrap(), 18);
        score.set(100).unwrap();
        assert_eq!(stored_by(&play), 107);
        assert_eq!(module.variable("game::bonus").unwrap().get::<[i64; 3]>().unwrap(), [0, 0, 3]);
    });
}

#[test]
fn a_raw_executable_gives_the_value_of_a_managed_variable_and_not_its_pointer() {
    on_gfx90a(|| {
        let file = Compile::bare_hip(MANAGED, "gfx90a").build();
        let executable = Executable::from_file(gpu(), file, Loader::Deserialize).unwrap();
        assert_eq!(executable.variable("score").unwrap().size, 4);
    });
}

#[test]
fn a_file_without_end_is_refused_by_its_first_bytes() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    // The pipe stays open, so whoever reads to its end waits for ever.
    writer.write_all(&[0; 8192]).unwrap();
    let (gpu, path) = (gpu(), format!("/proc/self/fd/{}", reader.as_raw_fd()));
    let (sender, refusal) = mpsc::channel();
    // SAFETY: it is no code.
    thread::spawn(move || sender.send(unsafe { gpu.load(path) }.unwrap_err()));
    assert_says(&refusal.recv_timeout(PATIENCE).unwrap(), "not a code object");
}

#[test]
fn a_destructor_runs_when_the_last_kernel_goes() {
    on_gfx90a(|| {
        let source = r#"
        __attribute__((device)) int *report;
        __attribute__((device, destructor)) void finish() { *report = 5; }
        extern "C" __attribute__((global)) void k() {}"#;
        let module = load(Compile::bare_hip(source, "gfx90a").build());
        let report = gpu().alloc_host::<i32>(1).unwrap();
        module.variable("report").unwrap().set(report.address()).unwrap();
        let kernel = module.kernel("k").unwrap();
        drop(module);
        assert_eq!(report.to_vec().unwrap(), [0]);
        drop(kernel);
        assert_eq!(report.to_vec().unwrap(), [5]);
    });
}

#[test]
fn an_undefined_symbol_is_named() {
    on_gfx90a(|| {
        let source = "extern global int outside; kernel void k(global int *o) { *o = outside; }";
        let file =
            Compile::opencl(source, "gfx90a").flags("-fvisibility=default -Wl,-z,undefs").build();
        // SAFETY: it has no constructors.
        assert_says(&unsafe { gpu().load(file) }.unwrap_err(), "outside");
    });
}

/// The loader trusts its input, so this dies of a signal if a check is missing.
/// `LOADER_MUTANTS` raises the number of damaged copies.
#[test]
fn the_runtimes_loader_survives_every_damaged_file_that_we_pass() {
    alone_on_gfx90a(|| {
        let count = env::var("LOADER_MUTANTS").map_or(1500, |count| count.parse().unwrap());
        let names = ["hip19-ctor-gfx90a.co", "nometa.co", "cl19-nosections.co"];
        let files = names.map(|name| fs::read(corpus(name)).unwrap());
        let mut random = fastrand::Rng::with_seed(1);
        let mut loaded = 0;
        for round in 0..count {
            let mut file = files[round % files.len()].clone();
            for _ in 0..random.usize(1..4) {
                let offset = random.usize(..file.len());
                file[offset] = [0, 0xff, random.u8(..20), random.u8(..)][random.usize(..4)];
            }
            // Damage can ask for gigabytes of zeros, which is valid, and slow.
            if !spans_gigabytes(&file) {
                loaded += usize::from(Executable::from_bytes(gpu(), &file, Loader::Reader).is_ok());
            }
        }
        assert!((count / 10..count * 9 / 10).contains(&loaded), "{loaded} of {count} loaded");
    });
}

/// Whether one of the first segments has an address or size in memory of 16 MiB or more.
fn spans_gigabytes(file: &[u8]) -> bool {
    let is_large = |field: &[u8]| field[3..5] != [0; 2];
    file[64..]
        .chunks(56)
        .take(5)
        .any(|segment| is_large(&segment[16..]) || is_large(&segment[40..]))
}
