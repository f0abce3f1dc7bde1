//! Destroying a queue without the risk of a hang.
//!
//! `hsa_queue_destroy` waits, with no timeout, for the runtime's handler thread. All queues share
//! one event for that. Unless both runtime and driver keep event ages (ROCr 5.2 does not), the
//! handler thread can consume the wake-up, and the caller sleeps until another queue is destroyed.
//! Even with them, it can wait for good on a queue whose error callback has only just run.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{ptr, thread};

use hsa_sys::Api;

use super::ring::Ring;
use crate::runtime::health::{self, Latch};

const PATIENCE: Duration = Duration::from_secs(1);

/// Takes the queue off the GPU, and has another thread free what is left of it.
///
/// # Safety
/// The queue is the caller's, no one uses it again, and `latch` is its error callback's data.
pub(super) unsafe fn destroy(api: &'static Api, ring: Ring, latch: Arc<Latch>) {
    // It leaks with the queue, whose callback may still run.
    let latch = ManuallyDrop::new(latch);
    if health::alarmed() {
        return;
    }
    // SAFETY: the queue is live.
    unsafe { (api.hsa_queue_inactivate)(ring.as_raw()) };
    let (running, finished) = mpsc::channel::<()>();
    let destroyer = thread::Builder::new().name("hsa-dispatch-destroy".into()).spawn(move || {
        // SAFETY: the queue is this thread's now.
        unsafe { (api.hsa_queue_destroy)(ring.as_raw()) };
        // The wake-up that ended our sleep may have been the handler thread's, for another queue's
        // error or its request for scratch memory. This has that thread look at every queue again.
        extern "C" fn nothing(_: *mut c_void) {}
        // SAFETY: the function ignores its argument.
        unsafe { (api.hsa_amd_async_function)(Some(nothing), ptr::null_mut()) };
        drop((ManuallyDrop::into_inner(latch), running));
    });
    // Waiting keeps the destruction from racing with the process's exit.
    if let (Ok(destroyer), Err(mpsc::RecvTimeoutError::Disconnected)) =
        (destroyer, finished.recv_timeout(PATIENCE))
    {
        let _cannot_panic = destroyer.join();
    }
}
