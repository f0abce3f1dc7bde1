//! Features that are not served fail with their names, and only when they are used.

use hsa_dispatch::{ErrorKind, Grid};
use test_support::{Compile, isolated_with};

use super::printf::{capture, modules};
use super::{alone_on_gfx90a, assert_says, load, one, run};
use crate::support::gpu;

/// Each reads through one hidden pointer of v5, as the device libraries do, if it is told to.
const USERS: &str = r#"
    global int *hidden(int slot) { return ((global int *constant *)__builtin_amdgcn_implicitarg_ptr())[slot]; }
    global void *__printf_alloc(uint bytes) { return (global void *)(ulong)*hidden(9); }
    kernel void say(global int *o, int really) { if (really) printf("%d\n", really); }
    kernel void sync(global int *o, int really) { if (really) *o = hidden(11)[8]; }
    kernel void enqueue(global int *o, int really) { if (really) *o = *hidden(13); }"#;

fn assert_named_when_used(name: &str, feature: &str) {
    // The fault is the point, so the virtual GPU's checker is left off.
    isolated_with(
        &[("HSA_DISPATCH_DEVICE", "virtual:gfx90a"), ("HSA_DISPATCH_VIRTUAL", "")],
        || {
            let kernel = load(Compile::opencl(USERS, "gfx90a").build()).kernel(name).unwrap();
            let mut output = gpu().zeroed::<i32>(1).unwrap();
            run(&kernel, one(), (&mut output, 0)).unwrap();
            let failure = run(&kernel, one(), (&mut output, 1)).unwrap_err();
            assert_says(&failure, &format!("a kernel used {feature}"));
            assert_eq!(failure.kernels(), [name]);
        },
    );
}

#[test]
fn opencl_printf_is_named() {
    assert_named_when_used("say", "buffered printf");
}

#[test]
fn device_enqueue_is_named() {
    assert_named_when_used("enqueue", "device enqueue");
}

#[test]
fn grid_sync_through_memory_is_named() {
    assert_named_when_used("sync", "grid sync");
}

#[test]
fn hips_grid_sync_is_named() {
    alone_on_gfx90a(|| {
        for module in modules() {
            let ran = module.kernel("whole_grid").and_then(|kernel| run(&kernel, one(), ()));
            assert_says(&ran.unwrap_err(), "grid sync, which is not supported");
        }
    });
}

#[test]
fn a_grid_barrier_in_a_called_function_is_named_and_spares_other_kernels() {
    let source = "
        __attribute__((noinline)) void barrier(void) { __builtin_amdgcn_ds_gws_barrier(0, 0); }
        kernel void maybe(int really) { if (really) barrier(); }";
    // Hardware may hang on the instruction, where the virtual GPU stops the queue.
    isolated_with(&[("HSA_DISPATCH_DEVICE", "virtual:gfx90a")], || {
        let maybe = load(Compile::opencl(source, "gfx90a").build()).kernel("maybe").unwrap();
        run(&maybe, one(), (0,)).unwrap();
        assert_says(&run(&maybe, one(), (1,)).unwrap_err(), "grid sync");
    });
}

#[test]
fn device_malloc_is_named_and_printf_works_after_it() {
    alone_on_gfx90a(|| {
        let printed = capture();
        for module in modules() {
            let (heap, mut output) =
                (module.kernel("heap").unwrap(), gpu().zeroed::<u64>(1).unwrap());
            run(&heap, one(), (&mut output, 0_u64)).unwrap();
            for bytes in [16_u64, 1 << 20] {
                let mut output = gpu().zeroed::<u64>(1).unwrap();
                let failure =
                    run(&heap, Grid::groups(4).group_size(64), (&mut output, bytes)).unwrap_err();
                assert_eq!(failure.kind(), ErrorKind::Unsupported);
                assert_says(&failure, "device malloc");
            }
            run(&module.kernel("crowd").unwrap(), Grid::groups(4).group_size(64), (0,)).unwrap();
            assert_eq!(printed.try_iter().count(), 256);
        }
    });
}
