//! The thread that notices when a kernel has ended, and the end of all kernels at the process's exit.
//!
//! A post may cross the kernel's decision to end. Settling that between the two would cost each post
//! a fence, or with requests in device memory a trip across the link. So the keeper looks afterwards.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use super::server::{Memory, Server};
use crate::error::{Result, error};
use crate::progress::{self, Detour, Visitor};
use crate::queue::QueueHandle;
use crate::runtime::{health, spawn};
use crate::signal::{Condition, Wait};

/// How long the process's exit waits for the calls of one kernel.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

static KEEPERS: Mutex<Vec<Weak<Keeper>>> = Mutex::new(Vec::new());

pub(super) struct Keeper {
    server: Visitor<Server>,
    queue: QueueHandle,
    pub(super) memory: Arc<Memory>,
    // ORDERING: Relaxed throughout. The thread is unparked after the store, which orders the two.
    is_dismissed: AtomicBool,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Keeper {
    pub(super) fn new(
        server: Visitor<Server>,
        queue: QueueHandle,
        memory: Arc<Memory>,
    ) -> Arc<Self> {
        Arc::new(Self {
            server,
            queue,
            memory,
            is_dismissed: false.into(),
            thread: Mutex::default(),
        })
    }

    pub(super) fn start(self: &Arc<Self>) -> Result<thread::Thread> {
        static REGISTERED: Once = Once::new();
        // SAFETY: the runtime's own destructors run after this one, as they were registered first.
        REGISTERED.call_once(|| _ = unsafe { libc::atexit(at_exit) });
        let this = Arc::clone(self);
        let thread = spawn("resident", move || _ = this.keep())?;
        let mut keepers = KEEPERS.lock();
        keepers.retain(|keeper| keeper.strong_count() > 0);
        keepers.push(Arc::downgrade(self));
        Ok(self.thread.lock().insert(thread).thread().clone())
    }

    /// Fails if the kernel has.
    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        self.queue.latch().check()
    }

    /// Runs until it is dismissed or the queue fails.
    fn keep(&self) -> Result<()> {
        loop {
            // Each launch unparks it.
            thread::park();
            if self.is_dismissed.load(Ordering::Relaxed) {
                return Ok(());
            }
            let (ended, waiting) = (&self.memory.ended, &mut Wait::BLOCK.start());
            ended.wait_while(Condition::Less(1), waiting, || self.check())?;
            self.server.enter()?.revive();
        }
    }

    /// Ends the thread, once the kernel has ended or its queue has failed.
    pub(super) fn dismiss(&self) {
        self.is_dismissed.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.lock().take() {
            thread.thread().unpark();
            if self.queue.has_stopped() {
                let _wakes_it_sooner = self.memory.ended.store(0);
            }
            let _cannot_panic = thread.join();
        }
    }

    /// Takes the kernel off the GPU, whatever it is doing.
    pub(super) fn fail(&self, reason: &str) {
        if !health::alarmed() {
            let failure =
                error!(QueueFailed, "the resident kernel on queue {} {reason}", self.queue.id())
                    .with_fix("start another one");
            self.queue.latch().set(failure.with_kernels(self.queue.kernels_in_flight()));
            progress::settle();
        }
    }

    fn stop_for_exit(&self) -> Result<()> {
        let mut has_asked = false;
        let is_at_rest = || {
            self.server.enter().is_ok_and(|mut inside| {
                if !has_asked && inside.get().has_room(2) {
                    inside.leave();
                    has_asked = true;
                }
                inside.revive()
            })
        };
        Wait::BLOCK.timeout(EXIT_PATIENCE).start().poll(is_at_rest, || self.check())
    }
}

extern "C" fn at_exit() {
    if health::alarmed() {
        return;
    }
    let keepers: Vec<_> = KEEPERS.lock().iter().filter_map(Weak::upgrade).collect();
    for keeper in keepers {
        // Another thread may go on posting, so from here on the kernel must not start again.
        let _stopped_below = keeper.stop_for_exit();
        keeper.fail("was stopped by the process's exit");
        keeper.dismiss();
    }
}
