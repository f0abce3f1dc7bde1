//! Copies by the runtime's engines, in stream order.
//!
//! A mark says when the stream's earlier packets are done, and a barrier packet holds the later ones
//! until the copy is. All streams share the engines, which work in order, so a copy that waited
//! there would hold up every other. A thread of the stream hands each over only when it can run.

use std::sync::mpsc;

use super::Stream;
use crate::buffer::Transfer;
use crate::error::{ErrorKind, Result};
use crate::lifetime::Uses;
use crate::packet::{Packet, Scope};
use crate::progress::{Event, Request, barrier_packet};
use crate::runtime::{health, spawn};
use crate::signal::{Condition, Wait, Waiting};

/// Transfers that run one after the other, once `ready` has completed.
pub(super) struct Job {
    ready: Event,
    done: Event,
    transfers: Vec<Transfer>,
}

impl Stream {
    /// # Safety
    /// There is at least one transfer, and each stays within the resources of `uses`.
    pub(super) unsafe fn queue_transfers(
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
        let packet = Packet {
            header: barrier_packet().header.with_acquire(Scope::System),
            ..barrier_packet()
        };
        // SAFETY: a barrier packet uses no memory.
        let ready = super::requested(
            unsafe { self.submitter.submit(&request, waiting, &mut |_| packet) }?.1,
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
