//! The second hostcall protocol, which newer device libraries speak.

use std::process::Command;
use std::thread;
use std::time::Duration;

use hsa_dispatch::{ErrorKind, Grid, Kernel, Module, Result, StreamOptions, Wait};
use test_support::Compile;

use super::printf::capture;
use super::{alone_on_gfx90a, assert_says, kernel, load, on_virtual, one, run};
use crate::support::{PATIENCE, gpu};

fn source() -> Compile {
    Compile::opencl(include_str!("phases.cl"), "gfx90a")
}

/// Has `groups` waves print their numbers, with a ring after `rings` of the two calls of each.
fn count(kernel: &Kernel, groups: usize, rings: u32) -> Result<Vec<u32>> {
    let mut lengths = gpu().zeroed(groups)?;
    let mut stream = StreamOptions::new().wait(Wait::BLOCK.timeout(PATIENCE)).create(gpu())?;
    // SAFETY: the kernel writes one value for each group.
    unsafe { stream.launch(kernel, Grid::groups(groups).group_size(37), (&mut lengths, rings)) }?;
    stream.download(&lengths)
}

fn assert_counts(module: &Module, rings: u32) {
    let printed = capture();
    let lengths = count(&module.kernel("count").unwrap(), 12, rings).unwrap();
    assert_eq!(lengths, [2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3]);
    let mut lines: Vec<_> = printed.try_iter().map(|(_, line)| line).collect();
    lines.sort_by_key(|line| (line.len(), line.clone()));
    assert_eq!(lines, (0..12).map(|group| format!("#{group}")).collect::<Vec<_>>());
}

#[test]
fn both_protocols_are_served_in_one_process() {
    alone_on_gfx90a(|| {
        let (module, hello) = (load(source().build()), kernel("genco-printf.hsaco", "hello"));
        for _ in 0..2 {
            assert_counts(&module, 2);
            let printed = capture();
            run(&hello, one(), (5,)).unwrap();
            assert_eq!(printed.try_recv().unwrap().1, "5\n");
        }
    });
}

#[test]
fn a_call_without_a_ring_is_answered() {
    alone_on_gfx90a(|| {
        let module = load(source().build());
        assert_counts(&module, 1);
        assert_counts(&module, 0);
    });
}

#[test]
fn an_unserved_call_is_named_once_and_printf_works_after_it() {
    alone_on_gfx90a(|| {
        let module = load(source().build());
        assert_counts(&module, 2);
        for _ in 0..2 {
            let grid = Grid::groups(3).group_size(1);
            let failure = run(&module.kernel("allocate").unwrap(), grid, ()).unwrap_err();
            assert_says(&failure, "device malloc");
            assert_counts(&module, 2);
        }
    });
}

#[test]
fn the_packets_of_killed_waves_come_back() {
    alone_on_gfx90a(|| {
        let module = load(source().build());
        assert_counts(&module, 2);
        assert_says(&run(&module.kernel("hoard").unwrap(), one(), ()).unwrap_err(), "trapped");
        // They come back while the GPU is idle.
        thread::sleep(Duration::from_secs(2));
        assert_counts(&module, 2);
    });
}

#[test]
fn a_stripped_file_hides_its_protocol_and_fails_by_name_without_harm() {
    // The stray access is the point, so the virtual GPU's checker is left off.
    on_virtual("target=gfx90a", || {
        let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut objcopy = Command::new("llvm-objcopy-19");
        test_support::run(objcopy.arg("--strip-all").arg(source().build()).arg(&file))
            .expect_code(0);
        let stripped = load(&file).kernel("count").unwrap();
        for _ in 0..2 {
            let failure = count(&stripped, 5, 2).unwrap_err();
            assert_eq!(failure.kind(), ErrorKind::QueueFailed, "{failure}");
            assert_says(&failure, "phase protocol");
            let printed = capture();
            run(&kernel("genco-printf.hsaco", "hello"), one(), (5,)).unwrap();
            assert_eq!(printed.try_recv().unwrap().1, "5\n");
        }
    });
}
