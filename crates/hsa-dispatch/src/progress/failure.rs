//! What happens to streams when a queue fails.
//!
//! The signals of a failed queue never complete, yet other queues may be waiting for them. So the
//! queue is stopped, every stream that waits for it fails and is stopped in turn, and only then are
//! those signals set by hand, with those that they owed to other people. Once the copies and HIP's
//! work that were under way have ended, the streams' stamps complete and their buffers can be used again.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::foreign::Foreign;
use super::mark::Mark;
use super::streams::Progress;
use crate::error::Result;
use crate::lifetime::Stamp;
use crate::queue::STOP_PATIENCE;
use crate::runtime::{health, spawn};
use crate::signal::Wait;

/// Held while failed streams are stopped, so that whoever reports a failure finds that done.
static SETTLING: Mutex<()> = Mutex::new(());

/// The work that a failed stream has given up.
struct Remains {
    /// Its queue may read kernargs and set signals until it has stopped.
    stream: Arc<Progress>,
    /// If not, it is someone else's queue that runs on, and what it may use is never released.
    can_stop: bool,
    last: Stamp,
    abandoned: Vec<Arc<Mark>>,
    /// The marks that end its copies.
    copies: Vec<Arc<Mark>>,
    foreign: Vec<(Stamp, Foreign)>,
}

/// Deals with every stream whose queue has failed. It does not wait for the GPU's work.
pub(crate) fn settle() {
    if health::alarmed() {
        return;
    }
    let _settling = SETTLING.lock();
    let mut remains = Vec::new();
    while give_up_failed_streams(&mut remains) {}
    let is_late = wait_until_stopped(&remains, Wait::default().timeout(STOP_PATIENCE)).is_err();
    let is_under_way = remains.iter().any(Remains::has_work_under_way);
    if is_late {
        remains.iter().for_each(|remains| remains.last.give_up_waiting());
    } else {
        // At once, as the program may destroy its signals when it has the error.
        remains.iter_mut().for_each(Remains::let_go_of_signals);
    }
    let finish = move || {
        let is_over = wait_until_stopped(&remains, Wait::BLOCK)
            .inspect(|()| remains.iter_mut().for_each(Remains::let_go_of_signals))
            .and_then(|()| set_signals(&remains))
            .is_ok();
        for remains in remains {
            // Otherwise the GPU may still use them.
            if is_over && remains.can_stop { remains.last.complete() } else { mem::forget(remains) }
        }
    };
    if is_late || is_under_way {
        let _leaks_without_one = spawn("failure", finish);
    } else {
        finish();
    }
}

/// Returns whether there were any, in which case those that waited for them have now failed too.
fn give_up_failed_streams(remains: &mut Vec<Remains>) -> bool {
    let streams =
        Progress::all().into_iter().filter(|stream| !stream.is_settled.load(Ordering::Relaxed));
    let (failed, healthy): (Vec<_>, Vec<_>) =
        streams.partition(|stream| stream.queue.latch().get().is_some());
    if failed.is_empty() {
        return false;
    }
    // All of them first, as they may share a queue.
    failed.iter().for_each(|stream| stream.gate.visit().withhold_credit());
    remains.extend(failed.into_iter().map(Remains::of));
    for stream in &healthy {
        let producer = stream.gate.visit();
        let abandoned = producer.held.iter().find(|(_, mark)| mark.is_abandoned());
        if let Some(cause) = abandoned.and_then(|(_, mark)| mark.latch.get()) {
            let id = stream.queue.id();
            stream
                .queue
                .latch()
                .set(cause.clone().during(format_args!("queue {id} waited for work that failed")));
        }
    }
    true
}

fn wait_until_stopped(remains: &[Remains], wait: Wait) -> Result<()> {
    let is_running = |remains: &&Remains| remains.can_stop && !remains.stream.queue.has_stopped();
    // Each is asked each time, as asking hurries it along.
    wait.start_uninterrupted()
        .poll(|| remains.iter().filter(is_running).count() == 0, health::check)
}

fn set_signals(remains: &[Remains]) -> Result<()> {
    remains
        .iter()
        .flat_map(|remains| &remains.abandoned)
        .try_for_each(|mark| mark.signal.store(0))?;
    // A copy cannot be called back. One that has not begun is abandoned by whoever was to start it.
    remains.iter().flat_map(|remains| &remains.copies).try_for_each(|mark| {
        Wait::BLOCK.start().poll(|| mark.is_over() || mark.is_abandoned(), health::check)?;
        mark.signal.store(0)
    })?;
    remains
        .iter()
        .flat_map(|remains| &remains.foreign)
        .try_for_each(|(_, foreign)| foreign.outlast())
}

impl Remains {
    fn of(stream: Arc<Progress>) -> Self {
        let mut producer = stream.gate.visit();
        producer.reclaim();
        let last = producer.epoch.now;
        stream.queue.latch().get().inspect(|&failure| last.fail(failure.clone()));
        stream.is_settled.store(true, Ordering::Relaxed);
        let abandoned: Vec<_> = producer.in_flight.drain(..).map(|tick| tick.mark).collect();
        abandoned.iter().for_each(|mark| mark.abandon());
        let held = producer.held.iter().map(|(_, mark)| mark);
        let copies = held.filter(|mark| mark.stamp() == Stamp::NONE && !mark.is_over());
        let copies = copies.cloned().collect();
        let foreign = producer.foreign.drain(..).collect();
        drop(producer);
        // SAFETY: the latch is set, and without credit a stream checks it before each packet.
        let can_stop = unsafe { stream.queue.stop() };
        if !can_stop {
            last.give_up_waiting();
        }
        Self { stream, can_stop, last, abandoned, copies, foreign }
    }

    /// Its queue has stopped, if it can. One that runs on sets and needs the signals itself.
    fn let_go_of_signals(&mut self) {
        if self.can_stop {
            self.foreign.retain(|(stamp, foreign)| {
                foreign.make_good(*stamp, &self.abandoned);
                foreign.is_under_way()
            });
        }
    }

    fn has_work_under_way(&self) -> bool {
        !self.copies.is_empty() || self.foreign.iter().any(|(_, foreign)| foreign.is_under_way())
    }
}
