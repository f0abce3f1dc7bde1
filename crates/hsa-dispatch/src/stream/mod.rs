//! Streams: checked launches, copies and events, in order on one queue.

mod blit;
mod bound;
mod copy;
mod engine;
mod foreign;
mod hip;
mod hook;
mod launch;
mod once;
mod options;
mod rows;
mod staging;

use std::sync::mpsc;
use std::{fmt, mem, thread};

use parking_lot::Mutex;

pub(crate) use blit::{Blit, Blitter, LARGEST_INLINE};
pub use bound::BoundKernel;
pub use hip::HipStream;
pub use hook::{Launch, LaunchHook};
pub(crate) use launch::requested;
#[cfg(feature = "pm4")]
pub(crate) use once::OncePerGpu;
pub use options::{LaunchOrdering, StreamOptions};
pub use rows::Rows;

use crate::error::{Error, ErrorKind, Result, error};
use crate::lifetime::{self, Stamp};
use crate::memory::KernargPlace;
use crate::packet::{Header, PacketKind};
use crate::progress::{self, Event, Submitter};
use crate::queue::QueueHandle;
use crate::runtime::{Agent, Gpu, health};
use crate::signal::Wait;

/// Work that runs in order on one queue.
///
/// A launch like the one before allocates nothing, takes no lock and makes no system call. That is
/// why it needs `&mut self`: to launch from many threads, give each a stream, on one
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
    pub(crate) submitter: Submitter,
    /// Never locked. The mutex only lets a stream be shared although a hook cannot.
    hook: Option<Mutex<Box<dyn LaunchHook>>>,
    pub(crate) kernarg_place: KernargPlace,
    /// The work on which the last `synchronize` timed out.
    overdue: Option<Stamp>,
    /// The ordering that the program has chosen for its launches.
    ordering: Option<LaunchOrdering>,
    /// Since the last blit, launches may have run with an ordering of the program's own.
    pub(crate) has_had_own_ordering: bool,
    /// Its GPU once more, in the form that a buffer's owner is compared with.
    agent: Agent,
    /// From its first copy or fill on.
    blitter: Option<&'static Blitter>,
    host_copy_limit: usize,
    staging: staging::Staging,
    /// The thread that starts its copies by an engine, from the first one on.
    copier: Option<mpsc::Sender<engine::Job>>,
}

impl Stream {
    /// The GPU that it runs on.
    #[inline]
    pub fn gpu(&self) -> Gpu {
        self.submitter.gpu
    }

    /// The queue that it writes to.
    pub fn queue(&self) -> &QueueHandle {
        self.submitter.queue()
    }

    /// An event for all the work so far.
    #[doc(alias = "hipEventRecord")]
    #[inline(always)]
    pub fn record(&mut self) -> Result<Event> {
        requested(self.submitter.submit_barrier(None)?)
    }

    /// Makes later work wait for `event`, which may be another GPU's. The host does not wait.
    ///
    /// If the event's stream fails first, so does this one.
    #[doc(alias = "hipStreamWaitEvent")]
    #[inline(always)]
    pub fn wait(&mut self, event: &Event) -> Result<()> {
        self.submitter.submit_barrier(Some(event)).map(drop)
    }

    /// Waits until all its work has completed and the host can read the results.
    #[doc(alias = "hipStreamSynchronize")]
    pub fn synchronize(&mut self) -> Result<()> {
        self.synchronize_with(self.submitter.wait())
    }

    /// Like [`synchronize`](Self::synchronize), with another way of waiting.
    pub fn synchronize_with(&mut self, wait: Wait) -> Result<()> {
        self.drain(wait).map_err(|cause| self.submitter.report(cause, "waiting for work"))
    }

    /// Whether all its work has completed. It never waits for that work.
    #[doc(alias = "hipStreamQuery")]
    pub fn query(&mut self) -> Result<bool> {
        self.submitter.is_idle().map_err(|cause| self.submitter.report(cause, "querying"))
    }

    /// Takes its queue off the GPU, with any kernel that is running. Its waiters get an error, and
    /// so do the streams that share the queue or wait for its events.
    pub fn abort(&mut self) {
        self.aborter().abort();
    }

    /// A handle with which another thread can [`abort`](Self::abort) it, even while it waits.
    pub fn aborter(&self) -> Aborter {
        Aborter(self.queue().clone())
    }

    /// Replaces the barrier bit and the fences of later launches, or restores the usual ones.
    ///
    /// A packet that carries the stream's completion signal still gets the barrier bit and a
    /// system-scope release. Copies and fills stay in order, at the price of barrier packets around
    /// them. Graphs have [their own](crate::Graph::set_ordering).
    ///
    /// # Safety
    /// Every later launch, also by safe code, must be free of races under this ordering. Without an
    /// acquire a kernel may even read the arguments of an earlier launch.
    pub unsafe fn set_ordering(&mut self, ordering: Option<LaunchOrdering>) -> Result<()> {
        let header = ordering.map(|ordering| ordering.apply(Header::new(PacketKind::DISPATCH)));
        self.submitter.choose_header(header).map_err(Error::announce)?;
        self.ordering = ordering;
        self.has_had_own_ordering |= ordering.is_some();
        Ok(())
    }

    fn drain(&mut self, wait: Wait) -> Result<()> {
        let result = self.submitter.drain(wait);
        let has_timed_out = result.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::Timeout);
        self.overdue =
            if has_timed_out { self.submitter.latest_work().unwrap_or(None) } else { None };
        result
    }

    /// Whether a wait that has timed out once would have to be repeated.
    fn is_overdue(&mut self) -> bool {
        self.overdue.is_some_and(|stamp| self.submitter.is_idle().is_err() || !stamp.is_complete())
    }
}

/// Aborts a [`Stream`] from any thread, such as a watchdog. It keeps the stream's queue alive.
#[derive(Debug, Clone)]
pub struct Aborter(pub(crate) QueueHandle);

impl Aborter {
    /// See [`Stream::abort`].
    pub fn abort(&self) {
        self.fail();
        let _the_program_knows = self.0.check();
    }

    fn fail(&self) {
        if !health::alarmed() {
            let failure = error!(QueueFailed, "queue {} was aborted", self.0.id())
                .with_fix("go on with a new stream");
            self.0.latch().set(failure.with_kernels(self.0.kernels_in_flight()));
            progress::settle();
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let is_overdue = self.is_overdue();
        if is_overdue
            || self.submitter.finish(progress::wait_in_drop(self.submitter.wait())).is_err()
        {
            if thread::panicking() && self.submitter.shares_healthy_queue() {
                // It stays in the list of streams, where those that wait for its buffers find it.
                return;
            }
            // A program that was given the timeout means the drop as an abort.
            if is_overdue { self.abort() } else { self.aborter().fail() }
        }
        if health::alarmed() {
            // Its work may never end, and in a forked child any lock may be held for good.
            return mem::forget(self.copier.take());
        }
        self.submitter.unregister();
        lifetime::release_finished();
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:?})", self.queue())
    }
}
