//! Queue errors, traps and memory faults, real and injected.

use std::ffi::c_void;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, ptr};

use hsa_sys::*;
use virtual_gpu::{Injection, QueueError};

use crate::hsa::{Buffer, Hsa, call, eventually, ok, on, settle};
use crate::queue::Packet;

const NONE: Buffer = Buffer::NONE;

/// Keeps the runtime from aborting on a memory fault. The result waits for one, and returns its
/// agent and address.
pub(crate) fn catch_memory_fault() -> impl Fn() -> (u64, u64) {
    static FAULT: OnceLock<(u64, u64)> = OnceLock::new();
    unsafe extern "C" fn keep(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
        // SAFETY: the runtime passes an event, and memory faults are the only kind that occurs.
        let fault = unsafe { (*event).__bindgen_anon_1.memory_fault };
        FAULT.get_or_init(|| (fault.agent.handle, fault.virtual_address));
        0
    }
    ok!(hsa_amd_register_system_event_handler(Some(keep), ptr::null_mut()));
    || {
        eventually(|| FAULT.get().is_some());
        *FAULT.wait()
    }
}

#[test]
fn each_bad_packet_stops_only_its_own_queue() {
    on("", stops_only_its_own_queue);
}

pub(crate) fn stops_only_its_own_queue(hsa: &Hsa) {
    let good = hsa.dispatch("nothing", 64, NONE, NONE, 0);
    let cases = [
        (good.with(|p| p.setup = 0), HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS),
        (good.with(|p| p.group_segment_size = 161 << 10), HSA_STATUS_ERROR_INVALID_ALLOCATION),
        (good.with(|p| p.kernel_object = 0), HSA_STATUS_ERROR_INVALID_CODE_OBJECT),
        (good.with(|p| p.workgroup_size_x = 1025), HSA_STATUS_ERROR_INVALID_ARGUMENT),
        (good.with(|p| p.header = 4), HSA_STATUS_ERROR_INVALID_PACKET_FORMAT),
        (good.with(|p| (p.header, p.setup) = (0, 9)), HSA_STATUS_ERROR_INVALID_PACKET_FORMAT),
        (hsa.dispatch("trap", 1, NONE, NONE, 0), HSA_STATUS_ERROR_EXCEPTION),
        (hsa.dispatch("illegal", 1, NONE, NONE, 0), HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION),
    ];
    for (packet, status) in cases {
        let queue = hsa.queue();
        let signals = [queue.start(packet), queue.start(good)];
        assert_eq!(queue.error(), status);
        assert_eq!(virtual_gpu::why_stopped(queue.raw as u64), hsa.device.faults().pop());
        hsa.queue().run(good);
        assert_eq!(signals.map(|signal| signal.value()), [1, 1]);
        queue.destroy();
    }
    let log = hsa.device.faults();
    assert!(log[7].contains("instruction") && log[7].contains("`illegal`"), "{log:?}");
}

#[test]
fn ordinary_host_memory_faults() {
    on("", |hsa| {
        let (fault, mut values) = (catch_memory_fault(), vec![0_u32; 64]);
        let plain = Buffer { start: values.as_mut_ptr(), length: 64 };
        let done = hsa.queue().start(hsa.dispatch("fill", 64, plain, NONE, 1));
        assert_eq!(fault(), (hsa.gpus[0].handle, plain.address() & !0xfff));
        assert_eq!((done.value(), values), (1, vec![0; 64]));
    });
}

#[test]
fn a_peers_memory_faults_until_it_is_shared() {
    on("gpus=2", |hsa| {
        let (fault, foreign) = (catch_memory_fault(), hsa.vram(0, 64));
        let fill = hsa.kernel_in(hsa.executables[1], 1, "fill");
        let queue = hsa.queue_on(1, HSA_QUEUE_TYPE_SINGLE);
        queue.submit(Packet::dispatch(fill, 64, hsa.kernargs(foreign, NONE, 1)));
        assert_eq!(fault(), (hsa.gpus[1].handle, foreign.address()));
    });
}

#[test]
fn on_the_harsh_device_a_fault_stops_every_queue() {
    on("harsh=1", |hsa| {
        let (fault, bystander) = (catch_memory_fault(), hsa.queue());
        hsa.device.inject(Injection::MemoryFault { address: 0x7000 });
        hsa.queue().submit(hsa.dispatch("nothing", 1, NONE, NONE, 0));
        assert_eq!(fault().1, 0x7000);
        let done = bystander.start(Packet::barrier_and(&[]));
        settle();
        assert_eq!(done.value(), 1);
    });
}

#[test]
fn injected_failures_strike_once() {
    on("inject=trap@2", |hsa| {
        let (queue, packet) = (hsa.queue(), hsa.dispatch("nothing", 1, NONE, NONE, 0));
        queue.run(packet);
        queue.run(packet);
        queue.submit(packet);
        assert_eq!(queue.error(), HSA_STATUS_ERROR_EXCEPTION);

        let queue = hsa.queue();
        hsa.device.inject(Injection::QueueError(QueueError::ApertureViolation));
        queue.submit(packet);
        assert_eq!(queue.error(), HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION);

        hsa.device.inject(Injection::Stall(Duration::MAX));
        let stalled = hsa.queue().start(packet);
        eventually(|| hsa.device.queues().len() == 4);
        settle();
        assert_eq!(stalled.value(), 1);
    });
}

#[test]
fn the_driver_can_refuse_memory_and_queues() {
    on("", |hsa| {
        hsa.device.inject(Injection::QueueCreationFailures(1));
        let (gpu, null) = (hsa.gpus[0], ptr::null_mut());
        // ROCr 7 fails an assertion as it cleans up after a queue that asked for no scratch.
        let status = call!(hsa_queue_create(gpu, 64, 0, None, null, 16, 0, &mut ptr::null_mut()));
        assert_eq!(status, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
        hsa.queue().drain();

        let pool = hsa.pool(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
        let allocate =
            || call!(hsa_amd_memory_pool_allocate(pool, 8 << 20, 0, &mut ptr::null_mut()));
        hsa.device.inject(Injection::AllocationFailures(u32::MAX));
        assert_eq!(allocate(), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
        hsa.device.clear_injections();
        assert_eq!(allocate(), 0);
    });
}

#[test]
fn a_forked_child_does_not_wait_for_its_parents_busy_device() {
    on("check", |hsa| {
        let (queue, counter) = (hsa.queue(), hsa.host(1).write([0]));
        queue.submit(hsa.dispatch("forever", 1, counter, NONE, 1));
        eventually(|| counter.read() != [0]);
        for _ in 0..10 {
            // SAFETY: the child makes one call, which touches none of the runtime's memory.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(60);
                    libc::_exit(call!(hsa_amd_memory_pool_free(ptr::null_mut())) as i32);
                }
                let mut status = -1;
                assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
            }
        }
    });
}

/// Runs the calling test again, as `child`, and returns its standard error after it exited with 1.
pub(crate) fn fails_as_child(options: &str, child: impl FnOnce(&Hsa)) -> Option<String> {
    if env::var_os("FAILING_CHILD").is_some() {
        child(&Hsa::start(options));
        return None;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact"]).env("FAILING_CHILD", "1");
    Some(test_support::run(&mut command).expect_code(1).stderr)
}

#[test]
fn findings_that_nobody_took_fail_the_process() {
    let overrun = |hsa: &Hsa| hsa.queue().run(hsa.dispatch("fill", 64, hsa.host(60), NONE, 1));
    if let Some(report) = fails_as_child("check", overrun) {
        assert!(report.contains("writes at offset 240 of the 240-byte buffer"), "{report}");
    }
}

#[test]
fn an_unhandled_fault_names_its_kernel_before_the_runtime_aborts() {
    let fault = |hsa: &Hsa| hsa.queue().run(hsa.dispatch("fill", 64, NONE, NONE, 1));
    if let Some(report) = fails_as_child("check", fault) {
        assert!(report.contains("unmapped address 0x0") && report.contains("`fill`"), "{report}");
    }
}
