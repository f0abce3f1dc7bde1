//! Chips and limits that change what a launch or a queue may ask for.

use std::path::Path;
use std::{env, fs, process};

use hsa_dispatch::{ErrorKind, KernargPlace, QueueOptions, Runtime, StreamOptions};
use test_support::{Compile, isolated_with, runtime_knows};

use super::{assert_says, load, on_virtual, one, run};
use crate::support::{PATIENTLY, gpu, kernels, launch, runtime};

#[test]
fn an_address_limit_that_the_runtime_cannot_start_under_is_named() {
    // Enough for one GPU, and not for two.
    let variables = [("HSA_DISPATCH_DEVICE", "virtual"), ("HSA_DISPATCH_VIRTUAL", "gpus=2")];
    isolated_with(&variables, || {
        let limit = libc::rlimit { rlim_cur: 7 << 30, rlim_max: 7 << 30 };
        // SAFETY: the call only reads the limit.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
        let refusal = Runtime::open().unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::OutOfResources);
        assert_says(&refusal, "ulimit -v");
    });
}

#[test]
fn the_error_of_a_trap_names_the_core_dump_that_the_runtime_left() {
    on_virtual("target=gfx90a", || {
        let source = Compile::opencl("kernel void stop(void) { __builtin_trap(); }", "gfx90a");
        let (stop, folder) = (load(source.build()).kernel("stop").unwrap(), tempfile::tempdir());
        env::set_current_dir(folder.as_ref().unwrap()).unwrap();
        let dump = format!("gpucore.{}", process::id());
        let mentions_it = || run(&stop, one(), ()).unwrap_err().to_string().contains(&dump);
        assert_eq!(mentions_it(), Path::new(&dump).exists());
        fs::write(&dump, "").unwrap();
        assert!(mentions_it());
    });
}

#[test]
fn a_mask_must_reach_every_die() {
    // ROCr 5.2 knows no chip of several dies, and reports one.
    let has_dies = runtime_knows(runtime().path(), "gfx942");
    on_virtual(if has_dies { "target=gfx942,dies=4" } else { "target=gfx90a" }, || {
        let (granule, [set]) = (gpu().properties().compute_unit_granule, kernels(gpu(), ["set"]));
        assert_eq!([gpu().properties().dies, granule], [if has_dies { 4 } else { 1 }; 2]);
        let units = QueueOptions::new().compute_units(granule..2 * granule);
        let mut stream = StreamOptions::new().queue(units).wait(PATIENTLY).create(gpu()).unwrap();
        if has_dies {
            let refusal = stream.queue().set_compute_units([0, 1, 3, 4, 5, 7]).unwrap_err();
            assert_says(&refusal, "leaves die 2");
        }
        let mut value = gpu().zeroed::<u32>(1).unwrap();
        launch(&mut stream, &set, one(), (&mut value, 7_u32)).unwrap();
        assert_eq!(stream.download(&value).unwrap(), [7]);
    });
}

#[test]
fn the_flush_register_is_written_for_each_launch_and_never_read() {
    on_virtual("target=gfx90a,large-bar,watch-flushes", || {
        let ([set], mut value) = (kernels(gpu(), ["set"]), gpu().zeroed::<u32>(1).unwrap());
        let mut stream =
            StreamOptions::new().kernarg_place(KernargPlace::Device).create(gpu()).unwrap();
        let device = virtual_gpu::attached().unwrap();
        let before = device.counters();
        (0..5_u32).for_each(|n| launch(&mut stream, &set, one(), (&mut value, n)).unwrap());
        let after = device.counters();
        assert_eq!(after.flush_writes - before.flush_writes, 5);
        assert_eq!(after.flush_reads, before.flush_reads);
        assert_eq!(stream.download(&value).unwrap(), [4]);
    });
}
