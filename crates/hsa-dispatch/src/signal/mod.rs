//! Signals: 64-bit values that the host and the GPUs change and wait on.

mod ticks;
mod wait;

use std::fmt;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use hsa_sys::*;

pub use wait::Wait;
pub(crate) use wait::Waiting;

use crate::error::{Result, call, error};
use crate::runtime::{Gpu, Runtime, health};

/// What a signal's value is compared with. HSA has these four conditions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// The value equals this.
    Equal(i64),
    /// The value differs from this.
    NotEqual(i64),
    /// The value is below this.
    Less(i64),
    /// The value is this or more.
    AtLeast(i64),
}

impl Condition {
    /// Whether `value` meets the condition.
    #[inline]
    pub fn holds(self, value: i64) -> bool {
        match self {
            Self::Equal(other) => value == other,
            Self::NotEqual(other) => value != other,
            Self::Less(other) => value < other,
            Self::AtLeast(other) => value >= other,
        }
    }

    pub(crate) fn to_raw(self) -> (hsa_signal_condition_t, i64) {
        match self {
            Self::Equal(value) => (HSA_SIGNAL_CONDITION_EQ, value),
            Self::NotEqual(value) => (HSA_SIGNAL_CONDITION_NE, value),
            Self::Less(value) => (HSA_SIGNAL_CONDITION_LT, value),
            Self::AtLeast(value) => (HSA_SIGNAL_CONDITION_GTE, value),
        }
    }
}

/// When the GPU began and finished a packet, on the clock of [`Runtime::now_ns`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Timing {
    /// The start, in nanoseconds.
    pub start_ns: u64,
    /// The end, in nanoseconds.
    pub end_ns: u64,
}

impl Timing {
    /// The time between two readings of that clock.
    pub const fn new(start_ns: u64, end_ns: u64) -> Self {
        Self { start_ns, end_ns }
    }

    /// The time from the start to the end.
    pub fn duration(self) -> Duration {
        Duration::from_nanos(self.end_ns.saturating_sub(self.start_ns))
    }
}

/// An HSA signal. A packet decrements its completion signal when it finishes.
#[doc(alias = "hsa_signal_t")]
pub struct Signal {
    runtime: Runtime,
    handle: hsa_signal_t,
    /// The value, if the signal has the layout of `amd_signal_t`. Otherwise the API is used.
    inline: Option<NonNull<AtomicI64>>,
    interrupts: bool,
    /// Whether a thread sleeps in the runtime, which would make a second one spin.
    has_sleeper: AtomicBool,
    owned: bool,
}

// SAFETY: the pointer is to an atomic that lives as long as the signal, and the runtime's signal
// functions are thread-safe.
unsafe impl Send for Signal {}
// SAFETY: as above.
unsafe impl Sync for Signal {}

impl Runtime {
    /// A signal that interrupts the host when a GPU changes it, so that a waiter can sleep.
    #[doc(alias = "hsa_signal_create")]
    pub fn signal(self, value: i64) -> Result<Signal> {
        Signal::create(self, value, 0)
    }

    /// A signal that raises no interrupt. It is cheaper, and a blocking wait on it has to poll.
    #[doc(alias = "HSA_AMD_SIGNAL_AMD_GPU_ONLY")]
    pub fn quiet_signal(self, value: i64) -> Result<Signal> {
        Signal::create(self, value, HSA_AMD_SIGNAL_AMD_GPU_ONLY.into())
    }
}

impl Signal {
    fn create(runtime: Runtime, value: i64, attributes: u64) -> Result<Self> {
        health::check_fork()?;
        let mut handle = hsa_signal_t::default();
        // SAFETY: an empty list of consumers may be null, and the new signal is ours.
        unsafe {
            call!(
                runtime.api(),
                hsa_amd_signal_create(value, 0, ptr::null(), attributes, &mut handle)
            )?;
            let mut signal = Self::from_raw(runtime, handle);
            signal.owned = true;
            Ok(signal)
        }
    }

    /// Borrows a signal that someone else created and will destroy.
    ///
    /// # Safety
    /// `handle` is a signal of `runtime`, not a doorbell, and outlives the result.
    pub unsafe fn from_raw(runtime: Runtime, handle: hsa_signal_t) -> Self {
        let layout = ptr::with_exposed_provenance_mut::<amd_signal_t>(handle.handle as usize);
        // SAFETY: a signal's handle is the address that the GPU reads these fields from.
        let (inline, interrupts) = unsafe {
            let is_plain = (*layout).kind == i64::from(AMD_SIGNAL_KIND_USER);
            let value = NonNull::new((&raw mut (*layout).__bindgen_anon_1.value).cast());
            // The driver has about 4096 events, and later signals get none.
            (value.filter(|_| is_plain), !is_plain || (*layout).event_mailbox_ptr != 0)
        };
        Self { runtime, handle, inline, interrupts, has_sleeper: false.into(), owned: false }
    }

    /// Its HSA handle, as packets hold it.
    #[inline]
    pub fn as_raw(&self) -> hsa_signal_t {
        self.handle
    }

    /// Its value, with acquire ordering.
    #[inline]
    pub fn load(&self) -> Result<i64> {
        health::check_fork()?;
        Ok(self.value())
    }

    /// Sets its value with release ordering, and wakes its waiters.
    pub fn store(&self, value: i64) -> Result<()> {
        health::check_fork()?;
        // SAFETY: the signal is live.
        unsafe { (self.runtime.api().hsa_signal_store_screlease)(self.handle, value) };
        Ok(())
    }

    /// Adds to its value with release ordering, and wakes its waiters.
    pub fn add(&self, amount: i64) -> Result<()> {
        health::check_fork()?;
        // SAFETY: the signal is live.
        unsafe { (self.runtime.api().hsa_signal_add_screlease)(self.handle, amount) };
        Ok(())
    }

    /// Waits until the value meets `condition`, and returns it.
    ///
    /// A signal does not know its queue. To wait for a packet, use
    /// [`QueueHandle::wait`](crate::raw::QueueHandle::wait), which also ends when the queue fails.
    #[doc(alias = "hsa_signal_wait_scacquire")]
    pub fn wait(&self, condition: Condition, wait: Wait) -> Result<i64> {
        self.wait_while(condition, &mut wait.start(), health::check).map_err(|cause| {
            match self.load() {
                Ok(value) => cause
                    .during(format_args!("waiting for {condition:?} on a signal that is {value}")),
                Err(_) => cause,
            }
        })
    }

    /// When `gpu` ran the packet that completed this signal. Its queue must have timestamps on.
    #[doc(alias = "hsa_amd_profiling_get_dispatch_time")]
    pub fn timing(&self, gpu: Gpu) -> Result<Timing> {
        health::check_fork()?;
        let layout = ptr::with_exposed_provenance::<amd_signal_t>(self.handle.handle as usize);
        // The runtime would convert a missing timestamp like any other.
        // SAFETY: the signal has that layout, and the GPU's write to it is one aligned word.
        if self.inline.is_some() && unsafe { (&raw const (*layout).end_ts).read_volatile() } == 0 {
            return Err(error!(InvalidInput, "the GPU has written no timestamps to this signal")
                .with_fix("enable them before the queue's first packet, and wait for the packet"));
        }
        let mut time = hsa_amd_profiling_dispatch_time_t::default();
        let agent = gpu.agent().as_raw();
        // SAFETY: the agent and the signal are live.
        unsafe {
            call!(gpu.api(), hsa_amd_profiling_get_dispatch_time(agent, self.handle, &mut time))
        }?;
        // The runtime has converted the GPU's ticks to those of the system.
        let [start_ns, end_ns] =
            [time.start, time.end].map(|ticks| self.runtime.ticks_to_ns(ticks));
        Ok(Timing { start_ns, end_ns })
    }

    /// The value. The caller has ruled out a forked child, where the memory is not mapped.
    #[inline]
    pub(crate) fn value(&self) -> i64 {
        match self.inline {
            // ORDERING: Acquire pairs with the release by the packet that completes the signal,
            // so that its results are visible.
            // SAFETY: the value lives as long as the signal.
            Some(value) => unsafe { value.as_ref() }.load(Ordering::Acquire),
            // SAFETY: the signal is live.
            None => unsafe { (self.runtime.api().hsa_signal_load_scacquire)(self.handle) },
        }
    }

    /// Sets the value to 1 for the next packet, and wakes no one.
    #[inline]
    pub(crate) fn arm(&self) {
        match self.inline {
            // ORDERING: Relaxed, as the release of the packet's header publishes it.
            // SAFETY: the value lives as long as the signal.
            Some(value) => unsafe { value.as_ref() }.store(1, Ordering::Relaxed),
            // SAFETY: the signal is live.
            None => unsafe { (self.runtime.api().hsa_signal_silent_store_relaxed)(self.handle, 1) },
        }
    }

    /// Does what a packet's completion would, unless the value is 0 or less.
    pub(crate) fn decrement_above_zero(&self) {
        let (exchange, mut seen) = (self.runtime.api().hsa_signal_cas_screlease, self.value());
        while seen > 0 {
            // SAFETY: the signal is live.
            match unsafe { exchange(self.handle, seen, seen - 1) } {
                old if old == seen => return,
                old => seen = old,
            }
        }
    }

    pub(crate) fn interrupts(&self) -> bool {
        self.interrupts
    }

    /// Waits for `condition` for as long as `healthy` succeeds.
    #[inline]
    pub(crate) fn wait_while(
        &self,
        condition: Condition,
        waiting: &mut Waiting,
        healthy: impl Fn() -> Result<()>,
    ) -> Result<i64> {
        health::check_fork()?;
        let mut seen = 0;
        let mut ready = || {
            seen = self.value();
            condition.holds(seen)
        };
        if !waiting.spin(&mut ready, &healthy)? {
            waiting.sleep(ready, healthy, |time| self.block(condition, time))?;
        }
        Ok(seen)
    }

    /// Sleeps in the runtime for up to `time`, or returns false if the runtime would spin instead.
    fn block(&self, condition: Condition, time: Duration) -> bool {
        // The runtime spins for 200 µs, sleeps for whole milliseconds and spins through the rest.
        const OWN_SPIN: Duration = Duration::from_micros(300);
        if !self.become_sleeper() {
            return false;
        }
        let ticks = self.runtime.to_ticks(time + OWN_SPIN);
        let (condition, value) = condition.to_raw();
        let wait = self.runtime.api().hsa_signal_wait_scacquire;
        // SAFETY: the signal is live.
        unsafe { wait(self.handle, condition, value, ticks, HSA_WAIT_STATE_BLOCKED) };
        self.leave_sleepers();
        true
    }

    /// Takes the right to sleep on this signal in the runtime, unless another thread has it or the
    /// signal would never wake anyone.
    pub(crate) fn become_sleeper(&self) -> bool {
        // ORDERING: Relaxed, as the flag guards no data; it only chooses who sleeps where.
        self.interrupts && !self.has_sleeper.swap(true, Ordering::Relaxed)
    }

    pub(crate) fn leave_sleepers(&self) {
        // ORDERING: Relaxed; see `become_sleeper`.
        self.has_sleeper.store(false, Ordering::Relaxed);
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        if self.owned && !health::alarmed() {
            // SAFETY: the signal is ours. Whoever put it in a packet vouched for its lifetime.
            unsafe { (self.runtime.api().hsa_signal_destroy)(self.handle) };
        }
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Signal({:#x} = {:?})", self.handle.handle, self.load().ok())
    }
}
