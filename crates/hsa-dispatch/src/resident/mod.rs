//! Resident kernels, which stay on the GPU and take calls through memory.
//!
//! A `call` of a `function` is a request in the `ring`. The `server` launches the kernel when a
//! request needs it, and the `keeper` notices when it has ended. Buffers, events and failures are
//! those of a stream, whose barrier packets have become requests too.

mod call;
mod function;
mod keeper;
mod options;
mod ring;
mod room;
mod server;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::{fmt, mem};

pub use call::Ticket;
pub use function::{Crew, Function};
pub use options::ResidentOptions;

use crate::error::{Result, error};
use crate::launch::Kernel;
use crate::lifetime;
use crate::progress::{self, Detoured, Event};
use crate::runtime::{Gpu, health};
use crate::signal::{Wait, Waiting};
use crate::stream::Aborter;
use keeper::Keeper;
use ring::Link;
use room::Share;
use server::Server;

/// A kernel that stays on the GPU, and runs the functions that were compiled into it on request.
///
/// A call costs one trip across the link, where a launch and its wait take several.
///
/// ```no_run
/// # fn f(module: hsa_dispatch::Module, a: hsa_dispatch::Buffer<f32>) -> hsa_dispatch::Result<()> {
/// // HSAD_RESIDENT(worker, dot)
/// let mut worker = module.resident("worker")?.group_size(256).start()?;
/// let dot = worker.function("dot")?;
/// // SAFETY: dot(a, b, n) reads n values of each buffer.
/// let squares: f32 = unsafe { worker.call(&dot, (&a, &a, a.len() as u32)) }?;
/// # Ok(()) }
/// ```
///
/// The kernel ends by itself when it is idle, and starts again with the next call. Dropping this
/// waits for the posted calls and stops the kernel, with the limits that a
/// [`Stream`](crate::Stream)'s drop has.
pub struct Resident {
    calls: Detoured<Server>,
    /// It borrows from the keeper's memory.
    link: Link<'static>,
    kernel_object: u64,
    /// The fences of every call: an acquire, once one has used memory with unseen writers.
    fences: u32,
    id: u32,
    /// The request on which the last wait timed out.
    overdue: Option<u64>,
    keeper: Arc<Keeper>,
    functions: Vec<Function>,
    kernel: Kernel,
    share: Option<Share>,
}

impl Resident {
    /// The text of `hsad_resident.h`, for a build script to write or for a compiler's input.
    pub const HEADER: &str = include_str!("../../include/hsad_resident.h");

    /// The GPU that it runs on.
    pub fn gpu(&self) -> Gpu {
        self.kernel.gpu()
    }

    /// Its functions, in the order of their list.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The function with this name, as the list of `HSAD_RESIDENT` has it. Spaces do not count.
    pub fn function(&self, name: &str) -> Result<Function> {
        let plain = |name: &str| name.replace(' ', "");
        let found = self.functions.iter().find(|function| plain(function.name()) == plain(name));
        found.cloned().ok_or_else(|| {
            let names: Vec<_> = self.functions.iter().map(Function::name).collect();
            error!(NotFound, "the resident kernel {} has no function {name:?}", self.kernel.name())
                .with_fix(format_args!("it has {}", names.join(", ")))
        })
    }

    /// An event for all the calls so far. It raises no interrupt, and has no timing.
    pub fn record(&mut self) -> Result<Event> {
        let recorded = self.calls.record(&mut self.waiting());
        recorded.map_err(|cause| self.calls.submitter.report(cause, "recording"))
    }

    /// Makes later calls wait for `event`, which may be another GPU's. The host does not wait.
    ///
    /// If the event's stream fails first, so does this kernel.
    pub fn wait_for_event(&mut self, event: &Event) -> Result<()> {
        let queued = self.calls.wait_for(event, &mut self.waiting());
        queued.map_err(|cause| self.calls.submitter.report(cause, "posting"))
    }

    /// Waits until all calls are done and the host can read what they wrote. The kernel stays.
    pub fn synchronize(&mut self) -> Result<()> {
        self.drain(&mut self.waiting())
    }

    /// Waits for all calls, and then for the kernel to end. The next call starts it again.
    pub fn stop(&mut self) -> Result<()> {
        self.stop_as(self.calls.submitter.wait())
    }

    /// Takes the kernel off the GPU, with any call that is running. It takes no more calls, and
    /// whoever waits for one gets an error.
    pub fn abort(&mut self) {
        self.keeper.fail("was aborted");
        let _the_program_knows = self.calls.submitter.queue().check();
    }

    /// Lets another thread abort it, while this one waits for a call.
    pub fn aborter(&self) -> Aborter {
        Aborter(self.calls.submitter.queue().clone())
    }

    /// Whether the kernel is on the GPU, or on its way there.
    pub fn is_running(&self) -> bool {
        self.keeper.check().is_ok() && !self.keeper.memory.has_ended()
    }

    /// How often the kernel has been launched. If that keeps growing, its idle time is too short.
    pub fn launches(&mut self) -> Result<u64> {
        self.calls.enter_even_if_failed().map(|mut inside| inside.get().launches)
    }

    fn waiting(&self) -> Waiting {
        self.calls.submitter.wait().start()
    }

    fn drain(&mut self, waiting: &mut Waiting) -> Result<()> {
        let mut drain = || {
            if self.calls.submitter.latest_work()?.is_some() {
                self.calls.record(waiting)?.wait_as(waiting)?;
            }
            Ok(())
        };
        drain().map(|()| lifetime::release_finished()).map_err(|cause| {
            let last = self.calls.enter().map(|mut inside| inside.get().ring.last_posted());
            self.report_wait(cause, last.ok())
        })
    }

    fn stop_as(&mut self, wait: Wait) -> Result<()> {
        let waiting = &mut wait.start();
        // With every stamp complete, no other thread has a reason to post after the last request.
        self.drain(waiting)?;
        let Self { calls, keeper, .. } = self;
        let asked = calls.enter_with_room(waiting).map(|mut inside| inside.leave());
        let is_at_rest =
            || keeper.memory.has_ended() && calls.enter().is_ok_and(|mut it| it.revive());
        let stopped = asked.and_then(|()| waiting.poll(is_at_rest, || keeper.check()));
        stopped.map_err(|cause| self.report_wait(cause, None))
    }

    /// Whether a wait that has timed out once would have to be repeated.
    fn is_overdue(&mut self) -> bool {
        let (Some(number), Ok(mut inside)) = (self.overdue, self.calls.enter()) else {
            return false;
        };
        inside.get().ring.keeps_answer(number) && !self.link.is_answered(number)
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        if self.is_overdue() {
            // A program that was given the timeout means the drop as an abort.
            self.abort();
        } else if self.stop_as(progress::wait_in_drop(self.calls.submitter.wait())).is_err() {
            self.keeper.fail("was dropped while a call was running");
        }
        if health::alarmed() {
            // Its kernel may never end, and in a forked child any lock may be held for good.
            return mem::forget((Arc::clone(&self.keeper), self.share.take()));
        }
        self.keeper.dismiss();
        self.calls.submitter.unregister();
        lifetime::release_finished();
    }
}

impl fmt::Debug for Resident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resident({} on {:?})", self.kernel.name(), self.calls.submitter.queue())
    }
}
