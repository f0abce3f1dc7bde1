//! Traps, faults, timeouts, panics and the process's exit.

use std::time::Instant;
use std::{panic, ptr};

use hsa_dispatch::ErrorKind;

use super::{NEVER_IDLE, call, options, post};
use crate::support::{
    BRIEFLY, Blocker, PATIENCE, kernels, lanes, launch, on_virtual, refused, with_virtual_options,
};

#[test]
fn a_trap_names_the_function_to_everyone_who_waits() {
    on_virtual("", |gpu, _| {
        let ([add], mut stream) = (kernels(gpu, ["add"]), gpu.stream().unwrap());
        let mut worker = options(gpu).groups(2).start().unwrap();
        let [mut spoiled, mut output] = [(); 2].map(|()| gpu.zeroed::<u32>(64).unwrap());
        let flag = gpu.alloc_host::<u32>(1).unwrap();
        let before = post(&mut worker, "fold", (3u32,)).unwrap();
        post(&mut worker, "await", (&flag,)).unwrap();
        let trapped = post(&mut worker, "trap_writing", (&mut spoiled,)).unwrap();
        let after = post(&mut worker, "fold", (4u32,)).unwrap();
        launch(&mut stream, &add, lanes(64), (&mut output, &spoiled, 1u32)).unwrap();
        crate::support::raise(&flag);

        let (kind, parts) = (ErrorKind::QueueFailed, ["trapped", "trap_writing in worker"]);
        refused(worker.wait::<()>(trapped), kind, &parts);
        refused(worker.query(after), kind, &parts);
        refused(post(&mut worker, "fold", (5u32,)), kind, &parts);
        refused(worker.synchronize(), kind, &parts);
        refused(spoiled.to_vec(), kind, &parts);
        refused(stream.synchronize(), kind, &parts);
        assert_eq!(worker.wait::<u32>(before).unwrap(), 3);
        assert!(!worker.is_running());

        let mut next = options(gpu).start().unwrap();
        spoiled.fill(2).unwrap();
        assert_eq!(call::<u32>(&mut next, "first_of", (&spoiled,)).unwrap(), 2);
        refused(
            post(&mut next, "first_of", (&output,)),
            kind,
            &["cannot call first_of", "an input"],
        );
    });
}

#[test]
fn a_memory_fault_names_the_function() {
    on_virtual("", |gpu, device| {
        let mut worker = options(gpu).start().unwrap();
        let stored = call::<()>(&mut worker, "store_at", (ptr::null_mut::<u32>(), 1024u64));
        let error = refused(stored, ErrorKind::MemoryFault, &["store_at in worker"]);
        assert_eq!(error.fault_address(), Some(4096));
        device.take_findings();
    });
}

#[test]
fn a_timeout_names_the_function_and_a_drop_then_aborts_it() {
    on_virtual("", |gpu, device| {
        let flag = gpu.alloc_host::<u32>(1).unwrap();
        let mut worker = options(gpu).capacity(1).wait(BRIEFLY).start().unwrap();
        let parts = ["await in worker"];
        refused(call::<()>(&mut worker, "await", (&flag,)), ErrorKind::Timeout, &parts);
        let full = (0..20).find_map(|_| post(&mut worker, "fold", (1u32,)).err());
        refused(full.map_or(Ok(()), Err), ErrorKind::Timeout, &["cannot call fold", parts[0]]);
        refused(worker.stop(), ErrorKind::Timeout, &parts);
        drop(worker);
        assert!(device.queues().iter().all(|queue| queue.internal));

        let (mut worker, start) = (options(gpu).start().unwrap(), Instant::now());
        let ticket = post(&mut worker, "await", (&flag,)).unwrap();
        refused(worker.wait_with::<()>(ticket, BRIEFLY), ErrorKind::Timeout, &parts);
        drop(worker);
        assert!(start.elapsed() < PATIENCE / 2, "the drop has waited again");
    });
}

#[test]
fn calls_behind_a_stream_that_fails_never_run() {
    on_virtual("", |gpu, _| {
        let ([trap], mut stream) = (kernels(gpu, ["trap"]), gpu.stream().unwrap());
        let (blocker, mut counter) = (Blocker::new(gpu), gpu.alloc_host::<u32>(1).unwrap());
        let mut worker = options(gpu).idle(NEVER_IDLE).start().unwrap();
        blocker.block(&mut stream);
        launch(&mut stream, &trap, lanes(1), ()).unwrap();
        worker.wait_for_event(&stream.record().unwrap()).unwrap();
        let ticket = post(&mut worker, "count", (&mut counter,)).unwrap();
        blocker.open();
        refused(
            worker.wait::<()>(ticket),
            ErrorKind::QueueFailed,
            &["waited for work that failed"],
        );
        drop(worker);
        // SAFETY: the buffer is alive, and its kernel is gone.
        assert_eq!(unsafe { counter.host_pointer().unwrap().read_volatile() }, 0);
    });
}

#[test]
fn an_abort_and_a_panic_stop_a_call_that_never_ends() {
    on_virtual("", |gpu, device| {
        let flag = gpu.alloc_host::<u32>(1).unwrap();
        let mut worker = options(gpu).start().unwrap();
        let ticket = post(&mut worker, "await", (&flag,)).unwrap();
        worker.abort();
        refused(
            worker.wait::<()>(ticket),
            ErrorKind::QueueFailed,
            &["was aborted", "await in worker"],
        );
        drop(worker);

        let panicked = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            let mut worker = options(gpu).idle(NEVER_IDLE).start().unwrap();
            post(&mut worker, "await", (&flag,)).unwrap();
            panic::resume_unwind(Box::new("on purpose"));
        }));
        assert!(panicked.is_err() && device.queues().iter().all(|queue| queue.internal));
        gpu.synchronize().unwrap();
    });
}

#[test]
fn the_process_exit_stops_kernels_and_no_signal_handler_is_installed() {
    /// Runs after the library's handler, as it is registered before it.
    extern "C" fn report() {
        let queues = virtual_gpu::attached().unwrap().queues();
        println!("queues at the end: {}", queues.iter().filter(|queue| !queue.internal).count());
    }
    let handled = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status.lines().find(|line| line.starts_with("SigCgt")).unwrap().to_owned()
    };
    let finished = with_virtual_options("", &[], || {
        let gpu = crate::support::gpu();
        let (flag, before) = (gpu.alloc_host::<u32>(1).unwrap(), handled());
        // SAFETY: the function only prints.
        unsafe { libc::atexit(report) };
        let mut workers = [(); 2].map(|()| options(gpu).idle(NEVER_IDLE).start().unwrap());
        call::<u32>(&mut workers[0], "fold", (1u32,)).unwrap();
        post(&mut workers[1], "await", (&flag,)).unwrap();
        assert_eq!(handled(), before);
        std::mem::forget(workers);
    });
    finished.inspect(|it| assert!(it.stdout.contains("queues at the end: 0"), "{}", it.stdout));
}
