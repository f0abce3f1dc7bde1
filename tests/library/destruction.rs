//! Destroying queues on a driver that loses the wake-up which `hsa_queue_destroy` waits for.

use std::ffi::c_void;
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::time::Duration;
use std::{fs, ptr, thread};

use hsa_dispatch::raw::sys::HSA_QUEUE_TYPE_SINGLE;
use hsa_dispatch::{ErrorKind, Gpu};

use crate::support::*;

/// A crowded machine can spoil the timing of the race, so it is set up until it strikes.
const ATTEMPTS: usize = 20;

/// Keeps the runtime's handler thread busy for a while, as a program's callback would. Only then
/// does a thread that destroys a queue go to sleep.
pub(crate) fn occupy_handler_thread(gpu: Gpu) {
    extern "C" fn occupy(started: *mut c_void) {
        // SAFETY: this is the box below, and the runtime calls once.
        drop(unsafe { Box::from_raw(started.cast::<mpsc::Sender<()>>()) });
        thread::sleep(Duration::from_millis(100));
    }
    let (started, start) = mpsc::channel::<()>();
    let started = Box::into_raw(Box::new(started)).cast();
    // SAFETY: the function takes that pointer.
    assert_eq!(unsafe { (gpu.runtime().api().hsa_amd_async_function)(Some(occupy), started) }, 0);
    start.recv().unwrap_err();
}

/// Whether `work`, on a thread of its own, ends within `time`.
fn ends_within(time: Duration, work: impl FnOnce() + Send + 'static) -> bool {
    let (ended, end) = mpsc::channel();
    let worker = thread::spawn(move || (work(), ended.send(())));
    end.recv_timeout(time) != Err(Timeout) && worker.join().is_ok()
}

fn threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

/// Whether the runtime's own function fails to return while its handler thread is busy.
fn the_runtime_hangs(gpu: Gpu, patience: Duration) -> bool {
    let (api, agent, mut queue) = (gpu.runtime().api(), gpu.agent().as_raw(), ptr::null_mut());
    let (kind, no_data) = (HSA_QUEUE_TYPE_SINGLE, ptr::null_mut());
    // SAFETY: the agent is live, and there is no callback.
    let status =
        unsafe { (api.hsa_queue_create)(agent, 64, kind, None, no_data, 0, 0, &mut queue) };
    assert_eq!(status, 0);
    let queue = queue as usize;
    occupy_handler_thread(gpu);
    // SAFETY: nothing else uses the queue.
    !ends_within(patience, move || assert_eq!(unsafe { (api.hsa_queue_destroy)(queue as _) }, 0))
}

#[test]
fn the_runtime_hangs_when_the_driver_loses_a_wake_up() {
    on_virtual("lost-wakeups", |gpu, _| {
        assert!((0..ATTEMPTS).any(|_| the_runtime_hangs(gpu, Duration::from_secs(2))));
    });
}

#[test]
fn by_default_the_driver_loses_none() {
    on_virtual("", |gpu, _| assert!(!the_runtime_hangs(gpu, PATIENCE)));
}

#[test]
fn dropping_a_stream_outlasts_a_lost_wake_up() {
    on_virtual("lost-wakeups", |gpu, device| {
        let ([fold], mut state) = (kernels(gpu, ["fold"]), gpu.alloc_host::<u32>(1).unwrap());
        let mut launches = 0;
        let mut used_stream = || {
            let mut stream = gpu.stream().unwrap();
            launch(&mut stream, &fold, lanes(1), (&mut state, 1u32)).unwrap();
            launches += 1;
            stream
        };
        let strands_a_thread = |_| {
            let stream = used_stream();
            let (address, before) = (stream.queue().as_raw() as u64, threads());
            occupy_handler_thread(gpu);
            assert!(ends_within(PATIENCE, move || drop(stream)));
            assert!(device.queues().iter().all(|queue| queue.address != address));
            thread::sleep(A_WHILE);
            threads() > before
        };
        assert!((0..ATTEMPTS).any(strands_a_thread), "no wake-up was lost");
        used_stream().synchronize().unwrap();
        assert_eq!(state.as_slice().unwrap(), [folded(vec![1; launches])]);
    });
}

#[test]
fn a_stranded_thread_does_not_swallow_another_queues_failure() {
    on_virtual("lost-wakeups", |gpu, _| {
        let [trap] = kernels(gpu, ["trap"]);
        let strands_a_thread = |_| {
            let (stream, before) = (gpu.stream().unwrap(), threads());
            occupy_handler_thread(gpu);
            drop(stream);
            thread::sleep(A_WHILE);
            threads() > before
        };
        assert!((0..ATTEMPTS).any(strands_a_thread), "no wake-up was lost");
        // A new queue sends the handler thread round, so it is between two waits at the trap.
        let mut stream = small_stream(gpu, PATIENTLY);
        thread::sleep(Duration::from_millis(5));
        launch(&mut stream, &trap, lanes(1), ()).unwrap();
        refused(stream.synchronize(), ErrorKind::QueueFailed, &["a kernel trapped"]);
    });
}
