//! Intercepts the program's queues, to record each packet and time it on the GPU.
//!
//! The runtime gives the program a proxy queue, and calls us at each doorbell with the packets to
//! pass on to the real one.
//!
//! Timing: the GPU stamps only a packet's completion signal, so each packet gets one of ours. If it
//! had its own, a barrier follows that waits for ours and completes the program's. So the GPU still
//! completes it, and no thread of ours is on that path.
//!
//! Room: the proxy is emptied at once, so the program cannot see that the real queue is full. The
//! runtime would then pass packets on later from its own thread, which loses their cause, and in
//! 5.2 aborts or reorders them. So the real queue is [`HEADROOM`] times as large, and the doorbell
//! waits when it holds more than could be waiting in the program's own.
//!
//! Locks, in the order of taking: the runtime's for a doorbell, the collector, a queue's inbox.

mod collector;
mod create;
mod described;
mod mirror;
mod submit;

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use hsa_dispatch_timeline::Packet;
use hsa_sys::{hsa_agent_t, hsa_queue_t, hsa_signal_t, hsa_status_t};
use parking_lot::Mutex;

pub(crate) use self::collector::{collect_all, find, forget_times, start, stop, times_of};
pub(crate) use self::create::{Interception, create, destroy};
pub(crate) use self::described::create_described;
use crate::hsa::kernels::LastKernel;
use crate::record::{Cause, Session};

/// Each packet may become two, and as many again may have started and so left the ring.
const HEADROOM: u32 = 4;

type ErrorCallback = unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void);

/// An intercepted queue.
pub(crate) struct Queue {
    session: &'static Session,
    id: u32,
    agent: hsa_agent_t,
    /// The program's error callback, and the address that it is to be given.
    on_error: (Option<ErrorCallback>, usize),
    /// As in [`Interception`].
    may_write_often: bool,
    /// How many of the program's packets the real queue may hold.
    capacity: u64,
    /// All packets before this index have left the real ring. It only grows, and orders nothing:
    /// the runtime checks the ring's own read index before it writes.
    consumed: AtomicU64,
    /// The queue may never run another packet. It guards no data.
    stopped: AtomicBool,
    /// The doorbell has given up waiting for room, and drops packets while there is none.
    abandoned: AtomicBool,
    inbox: Mutex<Inbox>,
}

/// What the submitting thread and the collector hand each other.
#[derive(Default)]
struct Inbox {
    submitted: Vec<Flight>,
    /// Signals of ours that hold 1 and that no packet refers to.
    free_signals: Vec<hsa_signal_t>,
    last_kernel: LastKernel,
}

/// A packet that has not been seen to finish.
#[derive(Clone, Copy)]
struct Flight {
    /// Ours.
    signal: hsa_signal_t,
    /// The words of its packet record.
    record: [u64; 10],
    submitted: u64,
    cause: Cause,
    /// Whether `signal` is on the packet itself, rather than on a barrier before it.
    timed: bool,
}

impl Flight {
    fn index(&self) -> u64 {
        self.record[1]
    }

    fn packet(&self) -> Packet {
        let [_, _, words @ ..] = self.record;
        Packet(words)
    }

    /// Whether a barrier follows that completes the program's signal.
    fn is_forwarded(&self) -> bool {
        self.timed && self.packet().completion_signal() != 0
    }
}

impl Queue {
    pub(crate) fn is_timed(&self) -> bool {
        self.session.settings.times
    }

    pub(crate) fn mark_stopped(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}
