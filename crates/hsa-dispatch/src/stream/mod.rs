//! Streams: checked launches, copies and events, in order on one queue.
//!
//! `launch` has the fast paths, which are inlined into the caller. Whatever they cannot do in a few
//! comparisons goes to `admit`: ordering after other streams, waiting for room, and ending a tick.

mod admit;
mod bound;
mod copy;
mod engine;
mod event;
mod failure;
mod gate;
mod hook;
mod kernargs;
mod launch;
mod mark;
mod notify;
mod options;
mod producer;
mod replay;
mod shared;

use std::fmt;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{mem, thread};

use parking_lot::Mutex;

pub use bound::BoundKernel;
pub use event::Event;
pub use hook::{Launch, LaunchHook};
pub use notify::Completion;
pub use options::{LaunchOrdering, StreamOptions};
pub(crate) use producer::FastUses;
pub(crate) use shared::{end_tick_of, queued_work, wait_as, wait_for, wait_of};

use crate::error::{Error, ErrorKind, Result, error};
use crate::lifetime::Stamp;
use crate::raw::QueueHandle;
use crate::runtime::health;
use crate::signal::Waiting;
use crate::{Gpu, KernargPlace, Wait, lifetime};
use gate::{Guard, Inside};
use mark::Volume;
use producer::Producer;
use shared::Shared;

/// How long a drop during a panic waits for the GPU.
const PANIC_PATIENCE: Duration = Duration::from_secs(1);

/// `wait` as a destructor uses it. During a panic the work may be waiting for what the program
/// will now never do.
pub(crate) fn wait_in_drop(wait: Wait) -> Wait {
    if thread::panicking() { wait.at_most(PANIC_PATIENCE) } else { wait }
}

/// Work that runs in order on one queue.
///
/// A launch allocates nothing, takes no lock and makes no system call. That is why it needs
/// `&mut self`: to launch from many threads, give each a stream, on one
/// [`SharedQueue`](crate::raw::SharedQueue) if you like.
///
/// ```compile_fail,E0499
/// # fn f(mut stream: hsa_dispatch::Stream) {
/// std::thread::scope(|scope| {
///     scope.spawn(|| stream.record());
///     scope.spawn(|| stream.record());
/// });
/// # }
/// ```
///
/// Dropping a stream waits for its work, and [aborts](Self::abort) it if that times out. It aborts
/// at once if the work on which a [`synchronize`](Self::synchronize) timed out is still running.
/// During a panic it waits for at most a second. It then aborts if it is its queue's only producer,
/// and otherwise leaves its work running and is never freed.
pub struct Stream {
    shared: Arc<Shared>,
    /// Never locked. The mutex only lets a stream be shared although a hook cannot.
    hook: Option<Mutex<Box<dyn LaunchHook>>>,
    kernarg_place: KernargPlace,
    /// The work on which the last `synchronize` timed out.
    overdue: Option<Stamp>,
    /// The thread that starts its copies, from the first one on.
    copier: Option<mpsc::Sender<engine::Job>>,
}

impl Stream {
    fn new(shared: Arc<Shared>, kernarg_place: KernargPlace) -> Self {
        Self { shared, hook: None, kernarg_place, overdue: None, copier: None }
    }

    /// The GPU that it runs on.
    #[inline]
    pub fn gpu(&self) -> Gpu {
        self.shared.gpu
    }

    /// The queue that it writes to.
    pub fn queue(&self) -> &QueueHandle {
        &self.shared.queue
    }

    /// Waits until all its work has completed and the host can read the results.
    #[doc(alias = "hipStreamSynchronize")]
    pub fn synchronize(&mut self) -> Result<()> {
        self.synchronize_with(self.shared.wait)
    }

    /// Like [`synchronize`](Self::synchronize), with another way of waiting.
    pub fn synchronize_with(&mut self, wait: Wait) -> Result<()> {
        self.wait_noting_timeout(wait)
            .map_err(|cause| self.shared.report(cause, "waiting for work"))
    }

    fn wait_noting_timeout(&mut self, wait: Wait) -> Result<()> {
        let result = self.drain(wait);
        self.overdue = match &result {
            Err(failure) if failure.kind() == ErrorKind::Timeout => {
                self.enter().ok().and_then(|producer| producer.latest_work())
            }
            _ => None,
        };
        result
    }

    /// Whether all its work has completed. It never waits.
    #[doc(alias = "hipStreamQuery")]
    pub fn query(&mut self) -> Result<bool> {
        self.look().map_err(|cause| self.shared.report(cause, "querying"))
    }

    fn look(&mut self) -> Result<bool> {
        let mut producer = self.enter()?;
        if producer.has_unmarked_packets() {
            self.shared.try_mark(&mut producer, Volume::Quiet)?;
        }
        producer.reclaim(self.queue());
        Ok(producer.in_flight.is_empty() && !producer.has_unmarked_packets())
    }

    /// Takes its queue off the GPU, with any kernel that is running. Its waiters get an error, and
    /// so do the streams that share the queue or wait for its events.
    pub fn abort(&mut self) {
        self.fail();
        let _the_program_knows = self.queue().check();
    }

    fn fail(&mut self) {
        if !health::alarmed() {
            let queue = self.queue();
            let failure = error!(QueueFailed, "queue {} was aborted", queue.id())
                .with_fix("go on with a new stream");
            queue.latch().set(failure.with_kernels(queue.kernels_in_flight()));
            failure::settle();
        }
    }

    /// Replaces the barrier bit and the fences of later launches, or restores the usual ones.
    ///
    /// A packet that carries the stream's completion signal still gets the barrier bit and a
    /// system-scope release. Graphs have [their own](crate::Graph::set_ordering).
    ///
    /// # Safety
    /// Every later launch, also by safe code, must be free of races under this ordering. Without an
    /// acquire a kernel may even read the arguments of an earlier launch.
    pub unsafe fn set_ordering(&mut self, ordering: Option<LaunchOrdering>) -> Result<()> {
        self.enter().map(|mut producer| producer.set_ordering(ordering)).map_err(Error::announce)
    }

    /// Calls `hook` around each later launch, or stops doing so. Without one there is no cost.
    pub fn set_hook(&mut self, hook: Option<Box<dyn LaunchHook>>) -> Result<()> {
        self.enter().map_err(Error::announce)?.set_hooked(hook.is_some());
        self.hook = hook.map(Mutex::new);
        Ok(())
    }

    pub(crate) fn kernarg_place(&self) -> KernargPlace {
        self.kernarg_place
    }

    /// Spins on a quiet mark, and adds one that interrupts only if it comes to blocking.
    fn drain(&mut self, wait: Wait) -> Result<()> {
        let mut waiting = wait.start();
        let latest = self.enter().map(|mut producer| {
            producer.reclaim(self.queue());
            let latest = producer.in_flight.back().map(|tick| Event::new(&tick.mark));
            (producer.has_unmarked_packets(), latest)
        });
        let latest = match latest? {
            (true, _) if wait.only_blocks() => Some(self.mark(Volume::Loud, &mut waiting)?),
            (true, _) => Some(self.mark(Volume::Quiet, &mut waiting)?),
            (false, latest) => latest,
        };
        if let Some(mut event) = latest {
            if !event.interrupts() && !event.spin(&mut waiting)? {
                event = self.mark(Volume::Loud, &mut waiting)?;
            }
            event.wait_as(&mut waiting)?;
            // If the queue has failed by now, the work that was waited for has still completed.
            if let Ok(mut producer) = self.enter() {
                producer.reclaim(self.queue());
            }
        }
        lifetime::release_finished();
        Ok(())
    }

    /// Ends the tick with a barrier packet, waiting outside the gate while the ring is full.
    #[inline]
    fn mark(&self, volume: Volume, waiting: &mut Waiting) -> Result<Event> {
        loop {
            if let Some(event) = self.shared.try_mark(&mut *self.enter()?, volume)? {
                return Ok(event);
            }
            self.queue().wait_for_stream_room(1, waiting)?;
        }
    }

    /// Whether a wait that has timed out once would have to be repeated.
    fn is_overdue(&mut self) -> bool {
        // The look notices what has completed.
        self.overdue.is_some_and(|stamp| self.look().is_err() || !stamp.is_complete())
    }

    /// Waits for all work, after which no one adds any.
    fn finish(&mut self, wait: Wait) -> Result<()> {
        loop {
            self.drain(wait)?;
            let mut producer = self.enter()?;
            producer.reclaim(self.queue());
            // A visitor may have added a mark since, which another stream may be waiting for.
            if producer.in_flight.is_empty() {
                producer.epoch.now.complete();
                return Ok(());
            }
        }
    }

    /// Passes the gate, unless the queue has failed.
    ///
    /// Every public method that comes here has `&mut self`, and none enters twice.
    #[inline]
    fn enter(&self) -> Result<Guard<'_, Producer>> {
        health::check()?;
        // SAFETY: see above.
        let producer = unsafe { self.shared.gate.enter() };
        self.shared.queue.latch().check()?;
        Ok(producer)
    }

    /// Passes the gate if nothing stands in the way of one more packet but, perhaps, a full ring.
    #[inline(always)]
    fn enter_fast(&mut self) -> Option<Inside<'_, Producer>> {
        if health::alarmed() {
            return None;
        }
        // SAFETY: `&mut self` makes this the only owner, which is not inside.
        unsafe { self.shared.gate.try_enter() }.filter(|producer| producer.credit != 0)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if health::alarmed() {
            // Its work may never end, and in a forked child its locks may be held for good.
            return mem::forget((Arc::clone(&self.shared), self.copier.take()));
        }
        let is_overdue = self.is_overdue();
        if is_overdue || self.finish(wait_in_drop(self.shared.wait)).is_err() {
            let spares_others = |producer: Guard<'_, Producer>| !producer.writer.is_only_producer();
            if thread::panicking() && self.enter().is_ok_and(spares_others) {
                // It stays in the list of streams, where those that wait for its buffers find it.
                return;
            }
            // A program that was given the timeout means the drop as an abort.
            if is_overdue { self.abort() } else { self.fail() }
        }
        if !health::alarmed() {
            self.shared.unregister();
        }
        lifetime::release_finished();
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:?})", self.queue())
    }
}
