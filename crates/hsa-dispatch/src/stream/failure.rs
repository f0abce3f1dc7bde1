//! What happens to streams when a queue fails.
//!
//! The signals of a failed queue never complete, yet other queues and the runtime's copy engines may
//! be waiting for them. So the queue is stopped, every stream that waits for it fails in turn, and
//! only then are those signals set by hand. Once the copies that this releases have run, the
//! streams' stamps complete and their buffers can be used again.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;

use parking_lot::Mutex;

use super::mark::Mark;
use super::shared::Shared;
use crate::Wait;
use crate::error::Result;
use crate::lifetime::{Epoch, Stamp};
use crate::runtime::health;

/// Held while a stream's work is given up, and while a healthy stream gives its timeline back.
pub(super) static SETTLING: Mutex<()> = Mutex::new(());

/// What is left of a stream whose queue has been stopped.
struct Remains {
    epoch: Epoch,
    /// If not, it is someone else's queue that runs on, and what it may use is never released.
    stopped: bool,
    abandoned: Vec<Arc<Mark>>,
    /// What its barrier packets waited for, each with the packet's stamp. That includes the two
    /// signals of each copy, which the engine has yet to use.
    held: Vec<(Stamp, Arc<Mark>)>,
}

/// Deals with every stream whose queue has failed. It does not wait for the GPU.
pub(super) fn settle() {
    if health::alarmed() {
        return;
    }
    let _settling = SETTLING.lock();
    let mut remains = Vec::new();
    // If a gate cannot be passed, its stream stays as it is, and its waiters still get the error.
    while stop_failed_streams(&mut remains).unwrap_or(false) {}
    let in_order = remains.iter().any(Remains::has_copies);
    remains.into_iter().for_each(|remains| remains.release(in_order));
}

/// Returns whether there were any, in which case those that waited for them have now failed too.
fn stop_failed_streams(remains: &mut Vec<Remains>) -> Result<bool> {
    let streams = Shared::all().into_iter().filter(|stream| !stream.is_settled());
    let (failed, healthy): (Vec<_>, Vec<_>) =
        streams.partition(|stream| stream.queue.latch().get().is_some());
    if failed.is_empty() {
        return Ok(false);
    }
    for stream in &failed {
        stream.gate.visit()?.withhold_credit();
    }
    for stream in &failed {
        // SAFETY: the latch is set, and without credit a stream checks it before each packet.
        remains.push(abandon_work(stream, unsafe { stream.queue.stop() })?);
    }
    for stream in &healthy {
        let producer = stream.gate.visit()?;
        let abandoned = producer.held.iter().find(|(_, mark)| mark.is_abandoned());
        if let Some(cause) = abandoned.and_then(|(_, mark)| mark.latch.get()) {
            let id = stream.queue.id();
            stream
                .queue
                .latch()
                .set(cause.clone().during(format_args!("queue {id} waited for work that failed")));
        }
    }
    Ok(true)
}

fn abandon_work(stream: &Shared, stopped: bool) -> Result<Remains> {
    let mut producer = stream.gate.visit()?;
    producer.reclaim(&stream.queue);
    if let Some(failure) = stream.queue.latch().get() {
        producer.epoch.now.fail(failure.clone(), stopped);
    }
    // ORDERING: Relaxed; see `Shared::is_settled`.
    stream.settled.store(true, Ordering::Relaxed);
    let abandoned: Vec<_> = producer.in_flight.drain(..).map(|tick| tick.mark).collect();
    abandoned.iter().for_each(|mark| mark.abandon());
    let held = producer.held.to_vec();
    Ok(Remains { epoch: producer.epoch, stopped, abandoned, held })
}

impl Remains {
    fn has_copies(&self) -> bool {
        self.held.iter().any(|(_, mark)| mark.stamp() == Stamp::NONE && !mark.is_over())
    }

    /// A copy cannot be called back, so if there are any, each signal is set only `in_order`: after
    /// what its packet waited for. Otherwise the copy could overtake a healthy stream's kernel.
    fn release(self, in_order: bool) {
        // It leaks if it cannot be finished, as an engine may still use its signals.
        let remains = ManuallyDrop::new(self);
        let finish = move || {
            if remains.set_signals(in_order).is_ok() && remains.stopped {
                ManuallyDrop::into_inner(remains).epoch.end();
            }
        };
        if in_order {
            // This may take as long as another stream's work.
            let _ = thread::Builder::new().name("hsa-dispatch-failure".into()).spawn(finish);
        } else {
            finish();
        }
    }

    fn set_signals(&self, in_order: bool) -> Result<()> {
        let mut held = self.held.iter().filter(|_| in_order).peekable();
        let wait_for = |(_, mark): &(Stamp, Arc<Mark>)| {
            Wait::BLOCK.start().poll(|| mark.is_over(), health::check)
        };
        for mark in &self.abandoned {
            while let Some(earlier) = held.next_if(|(stamp, _)| *stamp <= mark.stamp()) {
                wait_for(earlier)?;
            }
            mark.signal.store(0)?;
        }
        // What comes after the last copy no longer matters.
        held.filter(|(_, mark)| mark.stamp() == Stamp::NONE).try_for_each(wait_for)
    }
}
