//! Taking a queue off the GPU, and destroying it.
//!
//! At a trap, the runtime's handler thread suspends the driver's queue. `hsa_queue_inactivate` frees
//! that queue and does not tell the handler, which may be about to use it. Only `hsa_queue_destroy`
//! retires the handler first. But that also frees the ring, which handles can still reach.
//!
//! So a thread of ours destroys the queue, and pauses in the deallocation callback of its memory
//! until the last handle is gone. At that point the handler is retired, the queue is off the GPU,
//! and its ring and indices are still there.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hsa_sys::*;
use parking_lot::Mutex;

use super::handle::create_raw;
use super::ring::Ring;
use crate::runtime::health::Latch;
use crate::runtime::{Gpu, spawn};

/// How long a caller waits for a queue to stop. Only a blocked handler thread makes it that late.
pub(crate) const STOP_PATIENCE: Duration = Duration::from_secs(10);
/// How long a caller waits for the rest, which on ROCr 5.2 may sleep until another queue is destroyed.
const FREE_PATIENCE: Duration = Duration::from_secs(1);

/// How long stopping may take before the destroying thread is taken to have missed a wake-up.
const OVERDUE: Duration = Duration::from_millis(100);

/// A queue that a thread of ours is destroying.
pub(super) struct Destruction {
    gpu: Gpu,
    /// See [`Ring::handler_signal`].
    signal: Option<hsa_signal_t>,
    last_woken: Instant,
    is_stopped: Arc<AtomicBool>,
    /// Dropping it ends the pause.
    resume: mpsc::Sender<()>,
    finished: mpsc::Receiver<()>,
    thread: JoinHandle<()>,
}

/// The destroying thread's end of a [`Destruction`].
struct Pause {
    is_stopped: Arc<AtomicBool>,
    resume: mpsc::Receiver<()>,
}

impl Destruction {
    /// Returns `None` if no thread can start. An idle queue cannot trap, and is stopped on return.
    ///
    /// # Safety
    /// The queue is the caller's, no one rings its doorbell again, and `latch` is its error
    /// callback's data. If `is_idle`, all of its packets have completed.
    pub(super) unsafe fn begin(
        gpu: Gpu,
        ring: Ring,
        latch: Arc<Latch>,
        is_idle: bool,
    ) -> Option<Self> {
        if is_idle {
            // SAFETY: the queue is live.
            unsafe { (ring.api.hsa_queue_inactivate)(ring.as_raw()) };
        }
        gpu.note_destroyed_queue();
        let (signal, last_woken) = (ring.handler_signal(), Instant::now());
        let is_stopped = Arc::new(AtomicBool::new(is_idle));
        let ((resume, resumed), (running, finished)) = (mpsc::channel(), mpsc::channel());
        let pause = Pause { is_stopped: Arc::clone(&is_stopped), resume: resumed };
        let thread = spawn("destroy", move || {
            // SAFETY: the queue is this thread's now.
            unsafe { destroy(ring, &pause) };
            drop((latch, running));
        });
        Some(Self { gpu, signal, last_woken, is_stopped, resume, finished, thread: thread.ok()? })
    }

    /// Whether the queue is off the GPU. If that is overdue, this wakes the destroying thread.
    ///
    /// That thread sets the handler's signal, and sleeps until the handler answers. It may overwrite
    /// an answer that came early, and without event ages (ROCr 5.2, or Linux before 6.5) it may miss
    /// the wake-up. An answer or a wake-up too many only has it look once more.
    pub(super) fn has_stopped(&mut self) -> bool {
        const ASKED_TO_RETIRE: i64 = i64::MIN;
        // ORDERING: Acquire pairs with the release in `Pause::wait`.
        let is_stopped = self.is_stopped.load(Ordering::Acquire);
        if let Some(signal) =
            self.signal.filter(|_| !is_stopped && self.last_woken.elapsed() > OVERDUE)
        {
            let layout = ptr::with_exposed_provenance_mut::<amd_signal_t>(signal.handle as usize);
            // SAFETY: the runtime may be destroying the signal, but keeps the memory of all signals.
            let value = unsafe { AtomicI64::from_ptr(&raw mut (*layout).__bindgen_anon_1.value) };
            // ORDERING: Relaxed, as the sleeper reads the handler's state with an ordering of its own.
            let _ =
                value.compare_exchange(ASKED_TO_RETIRE, -1, Ordering::Relaxed, Ordering::Relaxed);
            wake_queue_sleepers(self.gpu);
            self.last_woken = Instant::now();
        }
        is_stopped
    }

    /// Lets the runtime free the queue. Waiting keeps that from racing with the process's exit.
    pub(super) fn finish(self) {
        drop(self.resume);
        if self.finished.recv_timeout(FREE_PATIENCE) == Err(mpsc::RecvTimeoutError::Disconnected) {
            let _cannot_panic = self.thread.join();
        }
    }
}

impl Pause {
    fn wait(&self) {
        // ORDERING: Release pairs with the acquire in `has_stopped`.
        self.is_stopped.store(true, Ordering::Release);
        let _last_handle_is_gone = self.resume.recv();
    }
}

/// # Safety
/// The queue is the caller's.
unsafe fn destroy(ring: Ring, pause: &Pause) {
    extern "C" fn on_free(_: *mut c_void, pause: *mut c_void) {
        // SAFETY: this runs inside `hsa_queue_destroy` below, which the pause outlives.
        unsafe { &*pause.cast::<Pause>() }.wait();
    }
    let (api, data) = (ring.api, ptr::from_ref(pause).cast_mut().cast());
    // SAFETY: the queue is live until the last call, and `on_free` takes that data.
    unsafe {
        // ROCr 7 frees the indices first, and earlier versions the ring.
        let will_pause = ring.handler_signal().is_some()
            && [ring.start(), ring.as_raw().cast()].into_iter().all(|memory| {
                (api.hsa_amd_register_deallocation_callback)(memory, Some(on_free), data) == 0
            });
        if !will_pause {
            // A tool's proxy frees its ring before it stops the real queue. Stopping it between two
            // of the handler's calls is safe, except from a trap that arrives in that very moment.
            let (done, inactivated) = mpsc::channel::<()>();
            on_handler_thread(api, move || {
                (api.hsa_queue_inactivate)(ring.as_raw());
                drop(done);
            });
            let _ = inactivated.recv();
            pause.wait();
        }
        (api.hsa_queue_destroy)(ring.as_raw());
    }
    // All queues share one event, so the wake-up that ended our sleep may have been the handler
    // thread's, for another queue's error. This has that thread look at every queue again.
    on_handler_thread(api, || {});
}

/// Sets the event that all queues share, through a queue that is kept for this and is not on the GPU.
fn wake_queue_sleepers(gpu: Gpu) {
    static SIGNAL: Mutex<Option<hsa_signal_t>> = Mutex::new(None);
    let (api, mut signal) = (gpu.api(), SIGNAL.lock());
    // SAFETY: the queue has no callback and no packets, and is never destroyed. Its signal is 0.
    unsafe {
        if signal.is_none()
            && let Ok(queue) = create_raw(gpu, gpu.properties().min_queue_size, false, None)
        {
            (api.hsa_queue_inactivate)(queue);
            *signal = Some((*queue.cast::<amd_queue_t>()).queue_inactive_signal);
        }
        signal.inspect(|&signal| (api.hsa_signal_store_relaxed)(signal, 0));
    }
}

/// Has the runtime's handler thread run `work` soon. If the runtime refuses, this thread runs it.
fn on_handler_thread<F: FnOnce() + Send + 'static>(api: &Api, work: F) {
    extern "C" fn run<F: FnOnce()>(work: *mut c_void) {
        // SAFETY: it is the box below, which is run once.
        (unsafe { Box::from_raw(work.cast::<F>()) })();
    }
    let work = Box::into_raw(Box::new(work)).cast();
    // SAFETY: `run` takes that pointer.
    if unsafe { (api.hsa_amd_async_function)(Some(run::<F>), work) } != HSA_STATUS_SUCCESS {
        run::<F>(work);
    }
}
