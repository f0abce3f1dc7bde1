//! Device `printf` and `assert`. The sink belongs to the process, so each test has its own.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, thread};

use hsa_dispatch::{ErrorKind, Grid, Module, OutputChannel};
use test_support::Compile;

use super::{alone_on_gfx90a, assert_says, hip_v5, kernel, load, one, run};
use crate::support::gpu;

pub(super) const SOURCE: &str = r#"
    #include <hip/hip_runtime.h>
    #include <hip/hip_cooperative_groups.h>
    #define KERNEL extern "C" __global__ void
    KERNEL formats(int *count, int v, const char *text) {
      *count = printf("%d|%5u|%-4x|%lld|%c|%.2f|%e|%8s|%.3s|%*d|%%|%s\n", -v, v, v, -1LL << 40, 'z',
                      v / 8.0f, 1e10, "pad", "cut off", 4, v, text);
    }
    KERNEL crowd(int tag) { printf("%d: work-item %d says hello\n", tag, blockIdx.x * blockDim.x + threadIdx.x); }
    KERNEL bare(const char *text, int length) {
      __ockl_fprintf_append_string_n(__ockl_fprintf_stderr_begin(), text, length, 1);
    }
    KERNEL check(int v) { assert(v == 1); }
    KERNEL heap(void **o, size_t bytes) { *o = bytes ? malloc(bytes) : nullptr; }
    KERNEL whole_grid() { cooperative_groups::this_grid().sync(); }"#;

/// By hipcc as code object v4, and by clang 19 as v5.
pub(super) fn modules() -> [Module; 2] {
    [Compile::hipcc(SOURCE, "gfx90a").flags("--genco"), hip_v5(SOURCE)]
        .map(|build| load(build.build()))
}

pub(super) fn capture() -> Receiver<(OutputChannel, String)> {
    let (sender, receiver) = mpsc::channel();
    gpu().runtime().set_device_output(move |output| {
        sender.send((output.channel, String::from_utf8(output.text.to_vec()).unwrap())).unwrap();
    });
    receiver
}

/// The number of times that each listener thread has gone to sleep.
fn listeners() -> Vec<u64> {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        threads.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
    let sleeps = |status: String| {
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse().unwrap()
    };
    // Linux keeps 15 bytes of the name `hsa-dispatch-hostcall`.
    statuses.filter(|status| status.contains("hsa-dispatch-ho")).map(sleeps).collect()
}

#[test]
fn hello_prints_its_number_to_standard_output() {
    let child =
        alone_on_gfx90a(|| run(&kernel("genco-printf.hsaco", "hello"), one(), (-314,)).unwrap());
    assert!(child.is_none_or(|child| child.stdout.contains("-314\n")));
}

#[test]
fn every_conversion_prints_as_in_c_and_the_kernel_gets_the_length() {
    alone_on_gfx90a(|| {
        let printed = capture();
        let long = "a string of several packets ".repeat(20);
        let text = gpu().upload(format!("{long}\0").as_bytes()).unwrap();
        let expected = format!(
            "-26|   26|1a  |-1099511627776|z|3.25|1.000000e+10|     pad|cut|  26|%|{long}\n"
        );
        for module in modules() {
            let mut count = gpu().zeroed::<i32>(1).unwrap();
            run(&module.kernel("formats").unwrap(), one(), (&mut count, 26, &text)).unwrap();
            assert_eq!(printed.try_recv(), Ok((OutputChannel::Stdout, expected.clone())));
            assert_eq!(count.to_vec().unwrap(), [expected.len() as i32]);
        }
    });
}

/// Triton's `device_assert` sends the condition's source text like this.
#[test]
fn text_without_a_final_zero_arrives_whole_at_any_length() {
    alone_on_gfx90a(|| {
        let printed = capture();
        let text = "assertion failed: n % 2 == 0 and size %d is 100% of what it should be, or 7%";
        let on_gpu = gpu().upload(text.as_bytes()).unwrap();
        for bare in modules().map(|module| module.kernel("bare").unwrap()) {
            for length in [1, 7, 8, 9, 16, 21, 56, 64, text.len()] {
                run(&bare, one(), (&on_gpu, length as i32)).unwrap();
                assert_eq!(printed.try_recv(), Ok((OutputChannel::Stderr, text[..length].into())));
            }
        }
    });
}

#[test]
fn each_work_item_of_several_streams_prints_one_whole_line() {
    alone_on_gfx90a(|| {
        let printed = capture();
        thread::scope(|scope| {
            for (tag, module) in (0..).zip(modules()) {
                let grid = Grid::groups(5).group_size(100);
                scope.spawn(move || run(&module.kernel("crowd").unwrap(), grid, (tag,)).unwrap());
            }
        });
        let mut lines: Vec<_> = printed.try_iter().map(|(_, line)| line).collect();
        let line = |n| format!("{}: work-item {} says hello\n", n / 500, n % 500);
        let mut expected: Vec<_> = (0..1000).map(line).collect();
        lines.sort();
        expected.sort();
        assert_eq!(lines, expected);
    });
}

#[test]
fn a_failed_assertion_is_printed_and_quoted_and_the_gpu_goes_on() {
    alone_on_gfx90a(|| {
        let printed = capture();
        for module in modules() {
            let check = module.kernel("check").unwrap();
            run(&check, one(), (1,)).unwrap();
            assert!(printed.try_recv().is_err());
            let failure = run(&check, one(), (2,)).unwrap_err();
            assert_eq!(failure.kind(), ErrorKind::QueueFailed);
            assert_says(&failure, "assertion `v == 1' failed");
            let (channel, text) = printed.try_recv().unwrap();
            assert!(channel == OutputChannel::Stderr && text.contains("v == 1"), "{text}");
        }
    });
}

#[test]
fn a_sink_that_panics_does_not_hang_the_kernel() {
    alone_on_gfx90a(|| {
        let hello = kernel("genco-printf.hsaco", "hello");
        gpu().runtime().set_device_output(|_| panic!("on purpose"));
        run(&hello, one(), (1,)).unwrap();
        let printed = capture();
        run(&hello, one(), (2,)).unwrap();
        assert_eq!(printed.try_recv().unwrap().1, "2\n");
    });
}

#[test]
fn the_listener_starts_with_the_first_kernel_that_declares_it_and_sleeps_when_idle() {
    alone_on_gfx90a(|| {
        let _printed = capture();
        run(&kernel("hip19-v5-gfx90a.co", "noargs"), one(), ()).unwrap();
        assert_eq!(listeners(), []);
        // A debug build declares the buffer and never uses it.
        run(&kernel("hip19-O0-gfx90a.co", "noargs"), one(), ()).unwrap();
        run(&kernel("genco-printf.hsaco", "hello"), one(), (1,)).unwrap();
        assert_eq!(listeners().len(), 1);
        let is_quiet_for_a_while = |_| {
            let before = listeners();
            thread::sleep(Duration::from_millis(400));
            listeners() == before
        };
        assert!((0..50).any(is_quiet_for_a_while));
    });
}
