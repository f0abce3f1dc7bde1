//! Futures and callbacks. One thread waits for all their events, and ends when there are none.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{ptr, thread};

use hsa_sys::*;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Event;
use crate::error::{Result, error};
use crate::lifetime::Stamp;
use crate::raw::Signal;
use crate::runtime::health;

/// How long the thread stays for more work.
const LINGER: Duration = Duration::from_secs(1);
/// How often it looks at events that raise no interrupt, or that another thread sleeps on.
const NAP: Duration = Duration::from_millis(1);
/// How often it looks for a memory fault, which completes no signal. The fraction covers the time
/// that the runtime spins before it sleeps for whole milliseconds.
const SLICE: Duration = Duration::from_micros(100_300);

type Callback = Box<dyn FnOnce(Result<()>) + Send>;

struct Watch {
    /// By stamp and then by arrival, so that those of one stream are adjacent and in order.
    pending: BTreeMap<(Stamp, u64), (Event, Callback)>,
    arrivals: u64,
    /// While the thread runs, the signal that wakes it from the runtime's wait.
    bell: Option<Arc<Signal>>,
}

static WATCH: Mutex<Watch> =
    Mutex::new(Watch { pending: BTreeMap::new(), arrivals: 0, bell: None });
static ARRIVAL: Condvar = Condvar::new();

impl Event {
    /// Calls `callback` once the event has completed or failed.
    ///
    /// One thread of the library runs all callbacks, each stream's in order. So keep them short,
    /// and do not wait in one for another.
    #[doc(alias = "hipStreamAddCallback")]
    pub fn on_completion(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        health::check_fork()?;
        let mut watch = WATCH.lock();
        if let Some(bell) = &watch.bell {
            bell.store(0)?;
            ARRIVAL.notify_one();
        } else {
            let bell = Arc::new(self.gpu().runtime().signal(0)?);
            let its_bell = Arc::clone(&bell);
            let thread = thread::Builder::new().name("hsa-dispatch-events".into());
            let started = thread.spawn(move || watch_events(&its_bell));
            started.map_err(|cause| {
                error!(OutOfResources, "cannot start a thread for callbacks: {cause}")
            })?;
            watch.bell = Some(bell);
        }
        watch.arrivals += 1;
        let key = (self.0.stamp(), watch.arrivals);
        watch.pending.insert(key, (self.clone(), Box::new(callback)));
        Ok(())
    }
}

fn watch_events(bell: &Signal) {
    let mut watch = WATCH.lock();
    loop {
        if watch.pending.is_empty()
            && ARRIVAL.wait_for(&mut watch, LINGER).timed_out()
            && watch.pending.is_empty()
        {
            watch.bell = None;
            return;
        }
        bell.arm();
        let oldest = watch.oldest_of_each_stream();
        let over = MutexGuard::unlocked(&mut watch, || {
            let outcomes = oldest.iter().map(|(key, event)| (*key, event.query()));
            outcomes.filter(|(_, outcome)| !matches!(outcome, Ok(false))).collect::<Vec<_>>()
        });
        if !over.is_empty() {
            let due: Vec<_> = over
                .into_iter()
                .filter_map(|(key, outcome)| Some((watch.pending.remove(&key)?, outcome)))
                .collect();
            MutexGuard::unlocked(&mut watch, || {
                for ((_, callback), outcome) in due {
                    // One callback's panic must not silence the others.
                    let _ = panic::catch_unwind(AssertUnwindSafe(|| callback(outcome.map(drop))));
                }
            });
        } else if !MutexGuard::unlocked(&mut watch, || block_on_any(bell, &oldest)) {
            ARRIVAL.wait_for(&mut watch, NAP);
        }
    }
}

impl Watch {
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

/// Sleeps in the runtime until one of the signals is 0, or returns false if it would spin instead.
fn block_on_any(bell: &Signal, events: &[((Stamp, u64), Event)]) -> bool {
    let all = || events.iter().map(|(_, event)| event.signal()).chain([bell]);
    let sleepers: Option<Vec<_>> = all().map(Signal::become_sleeper).collect();
    let (Some(_sleepers), Some((_, first))) = (sleepers, events.first()) else { return false };
    let runtime = first.gpu().runtime();
    let mut signals: Vec<_> = all().map(Signal::as_raw).collect();
    let count = signals.len();
    let (mut conditions, mut values) = (vec![HSA_SIGNAL_CONDITION_LT; count], vec![1; count]);
    let (signals, conditions, values) =
        (signals.as_mut_ptr(), conditions.as_mut_ptr(), values.as_mut_ptr());
    let (wait_any, ticks) = (runtime.api().hsa_amd_signal_wait_any, runtime.to_ticks(SLICE));
    // SAFETY: the three lists have `count` entries, and the events and the bell keep the signals.
    unsafe {
        wait_any(
            count as u32,
            signals,
            conditions,
            values,
            ticks,
            HSA_WAIT_STATE_BLOCKED,
            ptr::null_mut(),
        )
    };
    true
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
            self.event.on_completion(move |_| {
                let latest = waker.lock().clone();
                latest.wake();
            })?;
        }
        Poll::Pending
    }
}
