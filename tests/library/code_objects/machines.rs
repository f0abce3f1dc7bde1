//! Chips and limits that change what a launch or a queue may ask for.

use std::path::Path;
use std::{env, fs, process};

use hsa_dispatch::{ErrorKind, Runtime};
use test_support::{Compile, isolated_with};

use super::{assert_says, load, on_virtual, one, run};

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
