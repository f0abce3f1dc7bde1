//! Copies by the runtime's engines, in stream order.
//!
//! A mark says when the stream's earlier packets are done, and a barrier packet holds the later ones
//! until the copy is. All streams share the engines, which work in order, so a copy that waited
//! there would hold up every other. A thread of the stream hands each over only when it can run.

use std::sync::mpsc;

use super::{Rows, Stream};
use crate::buffer::{FillPlan, Span, Transfer};
use crate::error::{ErrorKind, Result};
use crate::lifetime::{Access, Uses};
use crate::progress::{Event, Request, acquiring_barrier};
use crate::runtime::{Gpu, health, spawn};
use crate::signal::{Condition, Wait, Waiting};

/// Transfers that run one after the other, once `ready` has completed.
pub(super) struct Job {
    ready: Event,
    done: Event,
    transfers: Vec<Transfer>,
}

impl Stream {
    /// `rows` counts bytes, lies within both spans, and is not empty.
    #[cold]
    pub(super) fn copy_by_engine(
        &mut self,
        to: Span<'_>,
        from: Span<'_>,
        rows: Rows,
        waiting: &mut Waiting,
    ) -> Result<()> {
        let uses = [rows.target(to).used(Access::Store), from.used(Access::Read)];
        let pairs = (0..rows.count).map(|row| {
            (
                to.narrow(row * rows.to_pitch, rows.width),
                from.narrow(row * rows.from_pitch, rows.width),
            )
        });
        let allowed = match [to, from].map(|span| Gpu::from_agent(span.owner())) {
            [Some(to_gpu), Some(from_gpu)] if to_gpu != from_gpu => {
                to.allow_access(from_gpu).and_then(|()| from.allow_access(to_gpu))
            }
            _ => Ok(()),
        };
        match allowed {
            Ok(()) => {
                let transfers = pairs.map(|(to, from)| self.transfer(to, from)).collect();
                // SAFETY: each transfer is within the spans that are used.
                unsafe { self.queue_transfers(&uses, transfers, waiting) }
            }
            // The GPUs are not peers, so each row goes through the host.
            Err(refusal) if refusal.kind() == ErrorKind::Unsupported => {
                let stage = self.gpu().host_pool()?.alloc_as::<u8>(rows.width, Some(waiting))?;
                let stage = stage.span();
                let legs = |(to, from)| [self.transfer(stage, from), self.transfer(to, stage)];
                let (uses, transfers) =
                    ([uses[0], uses[1], stage.used(Access::Store)], pairs.flat_map(legs).collect());
                // SAFETY: each transfer is within the spans that are used.
                unsafe { self.queue_transfers(&uses, transfers, waiting) }
            }
            Err(failure) => Err(failure),
        }
    }

    /// `to` is a whole number of patterns, and is not empty.
    #[cold]
    pub(super) fn fill_by_engine(&mut self, to: Span<'_>, pattern: &[u8]) -> Result<()> {
        let plan = FillPlan::new(to.bytes, pattern.len());
        self.with_staged(
            &pattern.repeat(plan.seed_bytes / pattern.len()),
            |stream, seed, waiting| {
                let double = |(offset, bytes)| {
                    stream.transfer(to.narrow(offset, bytes), to.narrow(0, bytes))
                };
                let first = stream.transfer(to.narrow(0, plan.seed_bytes), seed);
                let transfers = [first].into_iter().chain(plan.doublings().map(double)).collect();
                let uses = [to.used(Access::Store), seed.used(Access::Read)];
                // SAFETY: each transfer is within those two.
                unsafe { stream.queue_transfers(&uses, transfers, waiting) }
            },
        )
    }

    fn transfer(&self, to: Span<'_>, from: Span<'_>) -> Transfer {
        // Between two CPUs the runtime would start a thread, which cannot see locked memory.
        let is_on_host = to.is_on_host() && from.is_on_host();
        let end =
            |span: Span<'_>| (span.address(), if is_on_host { self.agent } else { span.owner() });
        Transfer { to: end(to), from: end(from), bytes: to.bytes }
    }

    /// # Safety
    /// There is at least one transfer, and each stays within the resources of `uses`.
    unsafe fn queue_transfers(
        &mut self,
        uses: &dyn Uses,
        transfers: Vec<Transfer>,
        waiting: &mut Waiting,
    ) -> Result<()> {
        if self.copier.is_none() {
            // The thread ends with its stream.
            let (sender, jobs) = mpsc::channel::<Job>();
            spawn("copy", move || jobs.into_iter().for_each(Job::run))?;
            self.copier = Some(sender);
        }
        let done = self
            .submitter
            .event_for_engine()
            .map_err(|cause| self.submitter.report(cause, "copying"))?;
        let request = Request { awaits: Some(&done), is_for_engine: true, ..Request::new(uses) };
        // SAFETY: a barrier packet uses no memory.
        let ready = super::requested(
            unsafe { self.submitter.submit(&request, waiting, &mut |_| acquiring_barrier()) }?.1,
        )?;
        let _the_thread_outlives_its_senders =
            self.copier.as_ref().map(|jobs| jobs.send(Job { ready, done, transfers }));
        Ok(())
    }
}

impl Job {
    fn run(self) {
        if let Err(cause) = self.start() {
            self.done
                .abandon(cause.with_kind(ErrorKind::QueueFailed).during("a copy did not start"));
        }
    }

    fn start(&self) -> Result<()> {
        let Some((last, earlier)) = self.transfers.split_last() else { return Ok(()) };
        self.ready.wait_as(&mut Wait::default().start())?;
        // SAFETY: the memory is stamped with a tick that cannot complete before `done` is over or
        // abandoned, and the stream holds that mark until then.
        unsafe {
            if !earlier.is_empty() {
                let ended = self.ready.gpu().runtime().signal(1)?;
                for transfer in earlier {
                    ended.arm();
                    transfer.start(&ended)?;
                    ended.wait_while(
                        Condition::Less(1),
                        &mut Wait::default().start(),
                        health::check,
                    )?;
                }
            }
            last.start(self.done.signal())
        }
    }
}
