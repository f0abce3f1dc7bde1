//! Queue errors. The runtime reports them on a thread of its own, and aborts if no one listens.

use std::ffi::c_void;
use std::sync::OnceLock;

use hsa_sys::*;
use parking_lot::Mutex;

use super::handle::{QueueHandle, WeakQueue};
use crate::error::{Error, Status, error};
use crate::runtime::{health::Latch, spawn};

static QUEUES: Mutex<Vec<WeakQueue>> = Mutex::new(Vec::new());
static HOOK: OnceLock<FailureHook> = OnceLock::new();

/// What the later layers do when a queue fails.
pub(crate) struct FailureHook {
    /// Adds what they know to the runtime's report.
    pub(crate) explain: fn(&QueueHandle, Error) -> Error,
    /// Runs afterwards, on a thread that may block.
    pub(crate) clean_up: fn(),
}

pub(super) fn register(queue: &QueueHandle) {
    let mut queues = QUEUES.lock();
    queues.retain(WeakQueue::is_alive);
    queues.push(queue.downgrade());
}

pub(crate) fn on_failure(hook: FailureHook) {
    HOOK.get_or_init(|| hook);
}

/// All live queues. Not for the runtime's handler thread, which may not drop the last handle.
pub(crate) fn live_queues() -> Vec<QueueHandle> {
    QUEUES.lock().iter().filter_map(WeakQueue::upgrade).collect()
}

/// Fails `queue` as if the runtime had reported `failure`.
pub(crate) fn fail(queue: &QueueHandle, failure: Error) {
    queue.latch().set(stopped(queue, failure));
    HOOK.get().inspect(|hook| (hook.clean_up)());
}

fn stopped(queue: &QueueHandle, failure: Error) -> Error {
    failure
        .during(format_args!("queue {} on {} stopped", queue.id(), queue.gpu()))
        .with_kernels(queue.kernels_in_flight())
}

/// Runs `look` on all live queues, from the runtime's handler thread.
fn with_live_queues<R>(look: impl FnOnce(&[QueueHandle]) -> R) -> R {
    let queues = live_queues();
    let result = look(&queues);
    // One of these may be the last handle by now. Destroying a queue waits for the handler thread,
    // so another thread lets go of them.
    let _ = spawn("failure", move || {
        drop(queues);
        HOOK.get().inspect(|hook| (hook.clean_up)());
    });
    result
}

/// The kernels in flight on any queue.
pub(crate) fn kernels_in_flight() -> Vec<String> {
    let mut names = Vec::new();
    with_live_queues(|queues| {
        for name in queues.iter().flat_map(QueueHandle::kernels_in_flight) {
            names.extend(Some(name).filter(|name| !names.contains(name)));
        }
    });
    names
}

pub(super) unsafe extern "C" fn on_error(
    status: hsa_status_t,
    _: *mut hsa_queue_t,
    latch: *mut c_void,
) {
    // SAFETY: the queue was created with its latch as the data, and keeps it until destroyed.
    let latch = unsafe { &*latch.cast::<Latch>() };
    with_live_queues(|queues| {
        let failure = describe(Status(status));
        let queue = queues.iter().find(|queue| std::ptr::eq(&**queue.latch(), latch));
        latch.set(match queue.zip(HOOK.get()) {
            Some((queue, hook)) => stopped(queue, (hook.explain)(queue, failure)),
            None => failure,
        });
    });
}

/// The runtime reuses general codes for the packet processor's complaints.
fn describe(status: Status) -> Error {
    let (cause, fix) = match status.0 {
        HSA_STATUS_ERROR_EXCEPTION => {
            ("a kernel trapped", "look for a failed assert or an abort in it")
        }
        HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION => {
            ("a kernel ran an illegal instruction", "check the target that it was compiled for")
        }
        HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION => (
            "a kernel used an address outside every aperture",
            "check its pointers, stack and LDS size",
        ),
        HSA_STATUS_ERROR_OUT_OF_RESOURCES => (
            "there is no room for a kernel's scratch memory",
            "use a smaller stack or fewer work-items",
        ),
        HSA_STATUS_ERROR_INVALID_ALLOCATION => {
            ("a packet asks for more LDS than the GPU has", "lower its group segment size")
        }
        HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS => {
            ("a packet has bad dimensions", "check its setup field and grid size")
        }
        HSA_STATUS_ERROR_INVALID_ARGUMENT => {
            ("a packet has a bad group size", "check it against the GPU's limit")
        }
        HSA_STATUS_ERROR_INVALID_CODE_OBJECT => {
            ("a packet names no kernel", "set its kernel object")
        }
        HSA_STATUS_ERROR_INVALID_PACKET_FORMAT => {
            ("a packet is malformed", "check its type and format")
        }
        HSA_STATUS_ERROR_OUT_OF_REGISTERS | HSA_STATUS_ERROR_INVALID_ISA => {
            ("a group needs more registers than a compute unit has", "use smaller groups")
        }
        Status::INVALID_DISPATCH_PARAMETERS => {
            ("a packet exceeds the GPU's limits, usually in registers", "use smaller groups")
        }
        _ => ("the runtime reported an error", "see `sudo dmesg`"),
    };
    error!(QueueFailed, "{cause} ({status})")
        .with_status(status)
        .with_fix(format_args!("{fix}, and go on with a new stream or queue"))
}
