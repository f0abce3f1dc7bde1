//! The packet processor.

use std::time::Duration;
use std::{fs, thread};

use hsa_sys::*;
use virtual_gpu::{PacketKind, Scope};

use crate::hsa::{Buffer, Hsa, Signal, call, eventually, get, ok, on, settle, where_known};
use crate::queue::{Packet, Queue};

const NONE: Buffer = Buffer::NONE;

/// Copies, LDS, scratch, and enough packets to lap the ring.
pub(crate) fn exercise(hsa: &Hsa) {
    let queue = hsa.queue();
    let (input, vram, output) = (hsa.host(256).write(0..), hsa.vram(0, 256), hsa.host(256));
    hsa.copy(vram, input, &[]).wait();
    let increment = hsa.dispatch("add", 256, vram, vram, 1);
    (0..200).for_each(|_| _ = queue.submit(increment));
    queue.run(hsa.dispatch("reverse_in_lds", 256, output, vram, 0));
    assert_eq!(output.read(), (0..256).map(|i| 200 + (i ^ 63)).collect::<Vec<_>>());
    queue.run(hsa.dispatch("use_scratch", 256, vram, NONE, 10));
    assert_eq!(vram.read(), (0..256).map(|i| 45 * i).collect::<Vec<_>>());
    queue.destroy();
    assert_eq!(hsa.findings(), []);
}

macro_rules! runs_kernels {
    ($($name:ident: $options:literal,)*) => {$(
        #[test]
        fn $name() {
            where_known($options, exercise);
        }
    )*};
}

runs_kernels! {
    the_default_device_runs_kernels: "",
    gfx803_runs_kernels: "target=gfx803,check",
    gfx906_runs_kernels: "target=gfx906,check",
    gfx942_runs_kernels: "target=gfx942,check",
    gfx1030_runs_kernels: "target=gfx1030,check",
    a_legacy_doorbell_runs_kernels: "legacy-doorbell,check",
    a_large_bar_runs_kernels: "large-bar,check",
    a_device_without_a_copy_engine_runs_kernels: "no-sdma,check",
    the_harsh_device_runs_kernels: "harsh=1,check,strict-fences",
}

#[test]
fn an_override_of_the_real_gpus_version_is_ignored() {
    let variables = [("HSA_OVERRIDE_GFX_VERSION", "10.3.0")];
    test_support::isolated_with(&variables, || exercise(&Hsa::start("")));
}

#[test]
fn the_device_runs_under_valgrind() {
    let mut valgrind = std::process::Command::new("valgrind");
    valgrind.args(["--tool=none", "--fair-sched=yes", "--trace-children=yes"]);
    // Compile the kernels first, or the compiler runs under valgrind too.
    crate::hsa::kernels("gfx90a");
    valgrind.arg(std::env::current_exe().unwrap()).arg("the_default_device_runs_kernels");
    assert!(test_support::run(&mut valgrind).expect_code(0).stdout.contains(" 1 passed"));
}

#[test]
fn the_runtime_starts_again_after_shutting_down() {
    on("check", |hsa| {
        exercise(hsa);
        ok!(hsa_shut_down());
        exercise(&Hsa::start("check"));
    });
}

#[test]
fn attaching_again_needs_the_same_options() {
    on("gpus=2", |hsa| {
        let attach = |options: &str| {
            // SAFETY: the handle is the runtime's, and this is not the first call.
            unsafe {
                virtual_gpu::attach(crate::hsa::library().handle(), &options.parse().unwrap())
            }
        };
        assert!(std::ptr::eq(attach("gpus=2").unwrap(), hsa.device));
        assert!(attach("").unwrap_err().to_string().contains("target=gfx90a+gfx90a"));
    });
}

#[test]
fn a_library_that_is_no_runtime_is_refused() {
    // SAFETY: libc is loaded already, and the handle is live.
    let refused = unsafe {
        virtual_gpu::attach(
            libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_NOW),
            &Default::default(),
        )
    };
    assert!(refused.unwrap_err().to_string().contains("no `hsa_init`"));
    assert!(virtual_gpu::attached().is_none());
}

#[test]
fn barriers_wait_for_their_signals_and_block_no_other_queue() {
    on("check", |hsa| {
        let [first, second, number] = [1, 1, 0x13].map(Signal::new);
        let packets = [
            Packet::barrier_and(&[first, second]),
            Packet::barrier_or(&[first, second]),
            Packet::barrier_value(number, 0xf, HSA_SIGNAL_CONDITION_GTE, 5),
        ];
        let [all, any, value] = packets.map(|packet| hsa.queue().start(packet));
        hsa.queue().drain();
        settle();
        assert_eq!([all, any, value].map(Signal::value), [1, 1, 1]);

        second.set(0);
        number.set(0x15);
        any.wait();
        value.wait();
        settle();
        assert_eq!(all.value(), 1);
        first.set(0);
        all.wait();
    });
}

#[test]
fn the_slot_is_free_before_the_kernel_reads_its_arguments_or_its_packet() {
    on("", |hsa| {
        let (queue, sizes) = (hsa.queue(), hsa.host(2));
        hsa.device.inject(virtual_gpu::Injection::Stall(Duration::from_millis(20)));
        let packet = hsa.dispatch("grid_size", 192, sizes, NONE, 0);
        // A CU mask of nothing keeps the waves from starting for as long as we need.
        let set_mask = |mask: u32| _ = call!(hsa_amd_queue_cu_set_mask(queue.raw, 32, &mask));
        set_mask(0);
        let done = queue.start(packet);
        eventually(|| queue.read_index() == 1);
        packet.kernargs().skip(4).write([1]);
        queue.write(
            Queue::SLOTS,
            packet.with(|packet| (packet.header, packet.grid_size_x) = (1, 7)),
        );
        set_mask(1);
        done.wait();
        assert_eq!(sizes.read(), [0, 192]);
    });
}

#[test]
fn a_held_device_does_nothing_and_the_log_has_what_was_sent() {
    on("", |hsa| {
        let (queue, buffer) = (hsa.queue(), hsa.host(128));
        let packet =
            hsa.dispatch("add", 128, buffer, buffer, 9).fences(Scope::Agent, Scope::System);
        let recording = hsa.device.record();
        let hold = hsa.device.hold();
        let done = queue.start(packet);
        settle();
        assert_eq!((queue.read_index(), done.value()), (0, 1));
        drop(hold);
        done.wait();

        let [logged] = &recording.packets()[..] else { panic!("{recording:?}") };
        let header = logged.header;
        assert_eq!((header.kind, header.barrier), (PacketKind::Dispatch, true));
        assert_eq!((header.acquire, header.release), (Scope::Agent, Scope::System));
        assert_eq!((logged.queue, logged.index, logged.internal), (queue.raw as u64, 0, false));
        assert_eq!(logged.kernel.as_deref(), Some("add"));
        assert_eq!(logged.bytes[56..], done.0.handle.to_le_bytes());
        assert_eq!(logged.kernargs[16..20], [9, 0, 0, 0]);
        assert_eq!(recording.doorbells().iter().map(|rung| rung.value).collect::<Vec<_>>(), [0]);
        let counters = hsa.device.counters();
        assert_eq!(
            (counters.dispatches, counters.global_loads, counters.global_stores),
            (1, 128, 128)
        );
    });
}

#[test]
fn timestamps_are_in_the_devices_clock_and_convert_to_the_systems() {
    on("", |hsa| {
        let (queue, buffer) = (hsa.queue(), hsa.vram(0, 1 << 16));
        ok!(hsa_amd_profiling_set_profiler_enabled(queue.raw, 1));
        let now = || get!(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP) -> u64);
        let packet = hsa.dispatch("fill", 1 << 16, buffer, NONE, 1);
        let before = now();
        let done = queue.start(packet);
        done.wait();
        let after = now();

        let time = get!(hsa_amd_profiling_get_dispatch_time(hsa.gpus[0], done.0)
            -> hsa_amd_profiling_dispatch_time_t);
        // The conversion may be off by some ticks of the slower clock.
        assert!(before < time.start + 1000 && time.start < time.end && time.end < after + 1000);
        // SAFETY: a signal's handle points to 64 bytes, with the raw start time at byte 32.
        let raw_start = unsafe { (done.0.handle as *const u64).add(4).read() };
        assert!(!(before..after).contains(&raw_start));
    });
}

#[test]
fn priority_and_cu_mask_reach_the_driver() {
    on("", |hsa| {
        let queue = hsa.queue();
        ok!(hsa_amd_queue_set_priority(queue.raw, HSA_AMD_QUEUE_PRIORITY_HIGH));
        _ = call!(hsa_amd_queue_cu_set_mask(queue.raw, 32, &0b0110));
        let queues = hsa.device.queues();
        let info = queues.iter().find(|info| info.address == queue.raw as u64).unwrap();
        assert!(info.priority > 7 && info.cu_mask == 0b0110 && !info.internal, "{info:?}");
        queue.drain();
    });
}

#[test]
fn scratch_that_is_good_for_one_dispatch_is_requested_again() {
    on("check", |hsa| {
        let (queue, sums) = (hsa.queue(), hsa.host(64));
        for n in [3, 4, 5] {
            let packet = hsa.dispatch("use_scratch", 64, sums, NONE, n);
            queue.run(packet.with(|packet| packet.private_segment_size = 16 << 10));
            assert_eq!(sums.read()[2], n * (n - 1));
        }
    });
}

#[test]
fn a_kernel_can_wake_a_sleeping_host_thread() {
    on("", |hsa| {
        let (queue, signal) = (hsa.queue(), Signal::new(1));
        hsa.device.inject(virtual_gpu::Injection::Stall(Duration::from_millis(50)));
        let handle = Buffer { start: signal.0.handle as *mut u32, length: 16 };
        queue.submit(hsa.dispatch("interrupt", 1, NONE, handle, 0));
        signal.wait();
    });
}

#[test]
fn kernels_on_two_queues_run_at_the_same_time() {
    on("check", |hsa| {
        let (flag, received) = (hsa.host(2), hsa.host(1));
        let waiter = hsa.queue().start(hsa.dispatch("wait_for_flag", 1, received, flag, 0));
        settle();
        hsa.queue().run(hsa.dispatch("raise_flag", 1, flag, NONE, 42));
        waiter.wait();
        assert_eq!(received.read(), [42]);
        assert_eq!(hsa.findings(), []);
    });
}

#[test]
fn an_endless_kernel_blocks_nothing_and_ends_with_its_queue() {
    on("check", |hsa| {
        let (queue, buffer) = (hsa.queue(), hsa.host(512));
        let done = queue.start(hsa.dispatch("forever", 512, buffer, NONE, 1));
        eventually(|| buffer.read()[0] > 0);
        hsa.queue().run(hsa.dispatch("nothing", 1, NONE, NONE, 0));
        queue.destroy();
        let last = buffer.read();
        settle();
        assert_eq!((buffer.read(), done.value()), (last, 1));
        buffer.free();
    });
}

#[test]
fn an_idle_device_wakes_rarely() {
    on("", |hsa| {
        let wake_ups = || {
            let mut threads = fs::read_dir("/proc/self/task")
                .unwrap()
                .map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap());
            let status = threads.find(|status| status.starts_with("Name:\tvgpu\n")).unwrap();
            let count =
                status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
            (std::time::Instant::now(), count.unwrap().trim().parse::<u128>().unwrap())
        };
        hsa.queue().drain();
        thread::sleep(Duration::from_millis(500));
        let (start, before) = wake_ups();
        thread::sleep(Duration::from_millis(500));
        let (end, after) = wake_ups();
        // It naps, rather than spinning, and for 20 ms at a time.
        assert!(
            (1..=(end - start).as_millis() / 10).contains(&(after - before)),
            "{before} {after}"
        );
    });
}
