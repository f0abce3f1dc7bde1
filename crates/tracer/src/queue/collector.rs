//! Finds the packets that have finished, records their times and recycles their signals.
//!
//! A thread of ours does so every millisecond. So does any thread that has waited for the GPU,
//! needs a packet's times or is about to end the process.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, ptr, thread};

use hsa_dispatch_timeline::format::events;
use hsa_sys::*;
use parking_lot::{Mutex, MutexGuard};

use super::mirror::Mirror;
use super::{Flight, Interception, Queue};
use crate::hsa::{clock, real};
use crate::record::{Session, Writer};

const BUSY_PERIOD: Duration = Duration::from_millis(1);
const IDLE_PERIOD: Duration = Duration::from_millis(10);
/// A routine look gives up on a queue after this many unfinished packets.
const ROUTINE_DEPTH: usize = 64;
/// ROCr 7 sends this system event at `hsa_shut_down`. It is no fault.
const SHUTDOWN_EVENT: hsa_amd_event_type_t = 3;

type Times = hsa_amd_profiling_dispatch_time_t;

static COLLECTOR: Mutex<Collector> = Mutex::new(Collector {
    running: None,
    has_thread: false,
    queues: Vec::new(),
    writer: Writer::for_executions(),
});
/// The times of the last packet that each of the program's signals was on.
static TIMES: Mutex<BTreeMap<u64, Times>> = Mutex::new(BTreeMap::new());
/// Set in a forked child, where the locks may be held for ever and the queues are the parent's.
/// Relaxed: the child has one thread when it is set.
static FORKED: AtomicBool = AtomicBool::new(false);

struct Collector {
    /// Set while the runtime may be called.
    running: Option<(&'static Session, Interception)>,
    has_thread: bool,
    queues: Vec<Watched>,
    writer: Writer,
}

/// The collector's side of a queue.
pub(super) struct Watched {
    address: usize,
    queue: Arc<Queue>,
    _ring: Option<Mirror>,
    flights: VecDeque<Flight>,
    /// Signals that have fired, but that the barrier after the packet of this index may yet read.
    awaited: Vec<(u64, hsa_signal_t)>,
    /// Kept for their capacity.
    arrivals: Vec<Flight>,
    freed: Vec<hsa_signal_t>,
}

/// The collector, while the runtime may be called.
fn running() -> Option<MutexGuard<'static, Collector>> {
    (!FORKED.load(Relaxed))
        .then(|| COLLECTOR.lock())
        .filter(|collector| collector.running.is_some())
}

/// # Safety
/// [`real`] is ready, and stays so until [`stop`] or the end of the process.
pub(crate) unsafe fn start(session: &'static Session, interception: Interception) {
    extern "C" fn on_exit() {
        stop();
    }
    extern "C" fn on_fork() {
        FORKED.store(true, Relaxed);
    }
    if FORKED.load(Relaxed) {
        return session
            .note("packets are not traced after a fork from a process that used HSA".into());
    }
    let mut collector = COLLECTOR.lock();
    collector.running = Some((session, interception));
    // SAFETY: the handlers stay loaded. Being registered after the runtime was loaded, `on_exit`
    // runs before the runtime's own destructors.
    unsafe {
        real::hsa_amd_register_system_event_handler(Some(on_system_event), ptr::null_mut());
        if !mem::replace(&mut collector.has_thread, true) {
            libc::atexit(on_exit);
            libc::pthread_atfork(None, None, Some(on_fork));
            spawn(session);
        }
    }
}

/// Records what has finished, and calls the runtime no more.
pub(crate) fn stop() {
    if let Some(mut collector) = running() {
        collector.collect(usize::MAX);
        collector.running = None;
        // Queues that the program has not destroyed may still be used, and point to these.
        mem::forget(mem::take(&mut collector.queues));
        TIMES.lock().clear();
    }
}

fn spawn(session: &'static Session) {
    let work = move || {
        loop {
            let is_busy = running().is_some_and(|mut collector| collector.collect(ROUTINE_DEPTH));
            session.prepare();
            thread::sleep(if is_busy { BUSY_PERIOD } else { IDLE_PERIOD });
        }
    };
    // The thread inherits a full mask, so the program's signals go to its own threads.
    // SAFETY: the sets are initialised before they are read, and the mask is put back.
    let spawned = unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let spawned = thread::Builder::new().name("hsa-tracer".into()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        spawned
    };
    if let Err(error) = spawned {
        session.note(format!("GPU times are collected only when the program waits: {error}"));
    }
}

/// Notes a fault before the runtime aborts, and leaves the decision to the program's handlers.
unsafe extern "C" fn on_system_event(
    event: *const hsa_amd_event_t,
    _: *mut c_void,
) -> hsa_status_t {
    let Some(mut collector) = running() else { return HSA_STATUS_ERROR };
    // SAFETY: the runtime passes an event, whose type says which member it has.
    let text = unsafe {
        match (*event).event_type {
            HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
                let address = (*event).__bindgen_anon_1.memory_fault.virtual_address;
                format!("the GPU had a memory fault at {address:#x}")
            }
            SHUTDOWN_EVENT => return HSA_STATUS_SUCCESS,
            other => format!("the GPU reported a system event of type {other}"),
        }
    };
    if let Some((session, _)) = collector.running {
        session.note(text);
    }
    collector.queues.iter().for_each(|watched| watched.queue.mark_stopped());
    collector.collect(usize::MAX);
    HSA_STATUS_ERROR
}

pub(super) fn interception() -> Option<(&'static Session, Interception)> {
    running()?.running
}

pub(super) fn watch(raw: *mut hsa_queue_t, queue: Arc<Queue>, ring: Option<Mirror>) {
    let (flights, awaited, arrivals, freed) = Default::default();
    let address = raw.addr();
    let watched = Watched { address, queue, _ring: ring, flights, awaited, arrivals, freed };
    COLLECTOR.lock().queues.push(watched);
}

pub(super) fn unwatch(raw: *mut hsa_queue_t) -> Option<Watched> {
    let mut collector = running()?;
    let position = collector.queues.iter().position(|watched| watched.address == raw.addr())?;
    let mut watched = collector.queues.remove(position);
    watched.collect(&mut collector.writer, usize::MAX);
    Some(watched)
}

pub(crate) fn find(raw: *mut hsa_queue_t) -> Option<Arc<Queue>> {
    let collector = running()?;
    let watched = collector.queues.iter().find(|watched| watched.address == raw.addr())?;
    Some(watched.queue.clone())
}

pub(crate) fn collect_all() {
    if let Some(mut collector) = running() {
        collector.collect(ROUTINE_DEPTH);
    }
}

/// Looks at every packet. Returns false if nothing will be collected any more.
pub(super) fn collect_all_thoroughly() -> bool {
    running().map(|mut collector| collector.collect(usize::MAX)).is_some()
}

/// When the packet that completed the program's `signal` ran, in the runtime's own clock.
pub(crate) fn times_of(signal: hsa_signal_t) -> Option<Times> {
    collect_all_thoroughly().then(|| TIMES.lock().get(&signal.handle).copied())?
}

pub(crate) fn forget_times(signal: hsa_signal_t) {
    if !FORKED.load(Relaxed) {
        TIMES.lock().remove(&signal.handle);
    }
}

impl Collector {
    /// Returns whether any queue had packets in flight.
    #[inline(never)] // The benchmark counts its instructions by name.
    fn collect(&mut self, depth: usize) -> bool {
        let mut is_busy = false;
        for watched in &mut self.queues {
            is_busy |= watched.collect(&mut self.writer, depth);
        }
        is_busy
    }
}

impl Watched {
    /// Looks past at most `depth` unfinished packets. Returns whether any were in flight.
    fn collect(&mut self, writer: &mut Writer, depth: usize) -> bool {
        mem::swap(&mut self.arrivals, &mut self.queue.inbox.lock().submitted);
        self.flights.extend(self.arrivals.drain(..));
        if self.flights.is_empty() {
            return false;
        }
        let mut consumed = self.queue.consumed.load(Relaxed);
        let mut unfinished = 0;
        while let Some(&flight) = self.flights.get(unfinished) {
            // SAFETY: the signal is ours and live, and the collector is running.
            if unsafe { real::hsa_signal_load_scacquire(flight.signal) } < 1 {
                self.flights.remove(unfinished);
                self.finish(&flight, writer);
                consumed = consumed.max(flight.index() + 1);
                continue;
            }
            let packet = flight.packet();
            let holds_back_the_rest = !flight.timed
                || packet.is_barrier()
                || flight.is_forwarded()
                || (packet.barrier_bit() && unfinished > 0);
            unfinished += 1;
            if holds_back_the_rest || unfinished >= depth {
                break;
            }
        }
        // No packet starts before an earlier barrier has completed.
        let is_passed = |&mut (index, _): &mut (u64, hsa_signal_t)| index + 1 < consumed;
        self.freed.extend(self.awaited.extract_if(.., is_passed).map(|(_, signal)| signal));
        for &signal in &self.freed {
            // SAFETY: the signal is ours and live. The release of its next packet publishes this.
            unsafe { real::hsa_signal_silent_store_relaxed(signal, 1) };
        }
        self.queue.inbox.lock().free_signals.append(&mut self.freed);
        self.queue.consumed.store(consumed, Relaxed);
        true
    }

    fn finish(&mut self, flight: &Flight, writer: &mut Writer) {
        if flight.timed {
            let mut times = Times { start: 0, end: 0 };
            let agent = self.queue.agent;
            // SAFETY: the signal is ours and live, and `times` is writable.
            unsafe { real::hsa_amd_profiling_get_dispatch_time(agent, flight.signal, &mut times) };
            let [start, end] = [times.start, times.end].map(clock::convert);
            let mut record = [0; 14];
            record[..10].copy_from_slice(&flight.record);
            record[10..].copy_from_slice(&[flight.cause.start, flight.submitted, start, end]);
            writer.write(events::EXECUTION, flight.cause.function, 0, &record);
            if flight.is_forwarded() {
                TIMES.lock().insert(flight.packet().completion_signal(), times);
                return self.awaited.push((flight.index(), flight.signal));
            }
        }
        self.freed.push(flight.signal);
    }

    /// # Safety
    /// The queue has been destroyed.
    pub(super) unsafe fn destroy_signals(self) {
        let inbox = self.queue.inbox.lock();
        let in_flight = self.flights.iter().chain(&inbox.submitted).map(|flight| flight.signal);
        let awaited = self.awaited.iter().map(|&(_, signal)| signal);
        for signal in in_flight.chain(awaited).chain(inbox.free_signals.iter().copied()) {
            // SAFETY: the signal is ours, and the caller vouches that no packet can touch it.
            unsafe { real::hsa_signal_destroy(signal) };
        }
    }
}
