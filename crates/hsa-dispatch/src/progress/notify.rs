//! Futures and callbacks. One thread waits for all their events, and ends when there are none.
//!
//! The runtime's handler thread wakes it. `hsa_amd_signal_wait_any` would save that step, but in
//! ROCr 7 it reads out of bounds when it times out, and writes out of bounds for later signals.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::pin::Pin;
use std::ptr;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use hsa_sys::*;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Event;
use crate::error::{Error, Result, call, outlast_panic};
use crate::lifetime::Stamp;
use crate::runtime::{health, spawn};

/// How long the thread stays for more work.
const LINGER: Duration = Duration::from_secs(1);
/// How often it looks at events that raise no interrupt, or that another thread sleeps on.
const NAP: Duration = Duration::from_millis(1);
/// How often it looks for a memory fault, which completes no signal.
const SLICE: Duration = Duration::from_millis(100);

type Callback = Box<dyn FnOnce(Result<()>) + Send>;

struct Watch {
    /// By stamp and then by arrival, so that those of one stream are adjacent and in order.
    pending: BTreeMap<(Stamp, u64), (Event, Callback)>,
    arrivals: u64,
    /// Events that the runtime will report. Until then it is the sleeper on their signals.
    hooked: Vec<Event>,
    /// A callback has arrived, or an event was reported, since the thread last looked.
    has_news: bool,
    has_thread: bool,
}

static WATCH: Mutex<Watch> = Mutex::new(Watch {
    pending: BTreeMap::new(),
    arrivals: 0,
    hooked: Vec::new(),
    has_news: false,
    has_thread: false,
});
static NEWS: Condvar = Condvar::new();

impl Event {
    /// Calls `callback` once the event has completed or failed.
    ///
    /// One thread of the library runs all callbacks, each stream's in order. So keep them short,
    /// and do not wait in one for another.
    #[doc(alias = "hipStreamAddCallback")]
    pub fn on_completion(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        self.watch(|outcome| callback(outcome.map_err(Error::announce)))
    }

    fn watch(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        health::check_fork()?;
        let mut watch = WATCH.lock();
        if !watch.has_thread {
            spawn("events", watch_events)?;
            watch.has_thread = true;
        }
        watch.announce();
        watch.arrivals += 1;
        let key = (self.0.stamp(), watch.arrivals);
        watch.pending.insert(key, (self.clone(), Box::new(callback)));
        Ok(())
    }
}

fn watch_events() {
    let mut watch = WATCH.lock();
    loop {
        if watch.pending.is_empty()
            && NEWS.wait_for(&mut watch, LINGER).timed_out()
            && watch.pending.is_empty()
        {
            watch.has_thread = false;
            return;
        }
        watch.has_news = false;
        let oldest = watch.oldest_of_each_stream();
        let over = MutexGuard::unlocked(&mut watch, || {
            let outcomes = oldest.iter().map(|(key, event)| (*key, event.look()));
            outcomes.filter(|(_, outcome)| !matches!(outcome, Ok(false))).collect::<Vec<_>>()
        });
        if !over.is_empty() {
            let due: Vec<_> = over
                .into_iter()
                .filter_map(|(key, outcome)| Some((watch.pending.remove(&key)?, outcome)))
                .collect();
            MutexGuard::unlocked(&mut watch, || {
                for ((_, callback), outcome) in due {
                    if outcome.is_err() {
                        super::failure::settle();
                    }
                    outlast_panic(|| callback(outcome.map(drop)));
                }
            });
        } else {
            let unhooked = oldest.iter().filter(|(_, event)| !hook(&mut watch, event)).count();
            let pause = if unhooked == 0 { SLICE } else { NAP };
            if !watch.has_news && !watch.pending.is_empty() {
                NEWS.wait_for(&mut watch, pause);
            }
        }
    }
}

impl Watch {
    fn announce(&mut self) {
        self.has_news = true;
        NEWS.notify_one();
    }

    fn position_of(&self, signal: u64) -> Option<usize> {
        self.hooked.iter().position(|event| event.as_raw().handle == signal)
    }

    fn unhook(&mut self, signal: u64) {
        if let Some(position) = self.position_of(signal) {
            self.hooked.swap_remove(position).signal().leave_sleepers();
        }
    }

    fn oldest_of_each_stream(&self) -> Vec<((Stamp, u64), Event)> {
        let mut oldest = Vec::new();
        let mut from = Stamp::NONE;
        while let Some((&key, (event, _))) = self.pending.range((from, 0)..).next() {
            oldest.push((key, event.clone()));
            from = key.0.after_timeline();
        }
        oldest
    }
}

/// Has the runtime report the end of `event`, or returns false if it would spin for that.
fn hook(watch: &mut MutexGuard<'_, Watch>, event: &Event) -> bool {
    let signal = event.as_raw();
    if watch.position_of(signal.handle).is_some() {
        return true;
    }
    if !event.signal().become_sleeper() {
        return false;
    }
    watch.hooked.push(event.clone());
    let (api, below) = (event.gpu().api(), HSA_SIGNAL_CONDITION_LT);
    let data = ptr::without_provenance_mut(signal.handle as usize);
    // SAFETY: `hooked` keeps the signal until the handler has run, and the data is only a number.
    let hooked = MutexGuard::unlocked(watch, || unsafe {
        call!(api, hsa_amd_signal_async_handler(signal, below, 1, Some(on_end), data))
    });
    hooked.inspect_err(|_| watch.unhook(signal.handle)).is_ok()
}

/// Returns false, so that the runtime calls it only once.
extern "C" fn on_end(_: hsa_signal_value_t, signal: *mut c_void) -> bool {
    let mut watch = WATCH.lock();
    watch.unhook(signal.addr() as u64);
    watch.announce();
    false
}

/// An [`Event`] as a future, for any executor. `event.await` makes one.
#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct Completion {
    event: Event,
    /// The latest waker, once the callback that wakes it is registered.
    waker: Option<Arc<Mutex<Waker>>>,
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion { event: self, waker: None }
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        // Before the query, or the callback could run in between and wake the previous waker.
        if let Some(waker) = &self.waker {
            waker.lock().clone_from(context.waker());
        }
        if self.event.query()? {
            return Poll::Ready(Ok(()));
        }
        if self.waker.is_none() {
            let waker = Arc::new(Mutex::new(context.waker().clone()));
            self.waker = Some(Arc::clone(&waker));
            self.event.watch(move |_| {
                let latest = waker.lock().clone();
                latest.wake();
            })?;
        }
        Poll::Pending
    }
}
