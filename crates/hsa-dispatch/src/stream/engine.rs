//! Copies by the runtime's engines, in stream order.
//!
//! A mark says when the stream's earlier packets are done, and a barrier packet holds the later ones
//! until the copy is. All streams share the engines, which work in order, so a copy that waited
//! there would hold up every other. A thread of the stream hands each over only when it can run.

use std::sync::{Arc, mpsc};
use std::thread;

use super::admit::Request;
use super::mark::Mark;
use super::producer::BARRIER;
use super::{Event, Stream, failure};
use crate::error::{ErrorKind, Result, error};
use crate::lifetime::Uses;
use crate::memory::Transfer;
use crate::raw::{BarrierPacket, Condition};
use crate::runtime::health;
use crate::signal::Waiting;
use crate::{Scope, Wait};

/// Transfers that run one after the other, once `ready` has completed.
pub(super) struct Job {
    ready: Event,
    done: Arc<Mark>,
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
        let jobs = match self.copier.take() {
            Some(jobs) => jobs,
            None => start_copier()?,
        };
        let jobs = self.copier.insert(jobs).clone();
        let mut admitted =
            self.admit(&Request { is_copy: true, ..Request::new(uses, 1) }, waiting)?;
        let Some((ready, done)) = admitted.copy_marks.clone() else { unreachable!("it is a copy") };
        admitted.producer.hold(&done);
        admitted.producer.note_outside_writes();
        let header = BARRIER.with_acquire(Scope::System);
        let packet = BarrierPacket { header, ..BarrierPacket::all([&done.signal]) };
        // SAFETY: the signal is held until the packet has completed.
        unsafe { admitted.submit(&[], packet.into()) };
        let _the_thread_outlives_its_senders = jobs.send(Job { ready, done, transfers });
        Ok(())
    }
}

/// The thread ends with its stream.
fn start_copier() -> Result<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let thread = thread::Builder::new().name("hsa-dispatch-copy".into());
    let started = thread.spawn(move || jobs.into_iter().for_each(Job::run));
    started
        .map(|_| sender)
        .map_err(|cause| error!(OutOfResources, "cannot start a thread for copies: {cause}"))
}

impl Job {
    fn run(self) {
        if let Err(cause) = self.start() {
            // The destination is not written, so the stream must not go on.
            self.done
                .latch
                .set(cause.with_kind(ErrorKind::QueueFailed).during("a copy did not start"));
            self.done.abandon();
            failure::settle();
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
            last.start(&self.done.signal)
        }
    }
}
