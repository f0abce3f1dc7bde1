//! The packet log: what the device saw, for tests to assert on.

use std::sync::{Arc, Weak};

use crate::Header;
use crate::sync::Mutex;

/// An AQL packet as the packet processor launched it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Packet {
    /// The address of its queue's `hsa_queue_t`.
    pub queue: u64,
    /// Whether the runtime made that queue for its own copies and cache flushes.
    pub internal: bool,
    /// Its index in the queue.
    pub index: u64,
    /// Its first two bytes, decoded.
    pub header: Header,
    /// The whole packet.
    pub bytes: [u8; 64],
    /// For a dispatch, the kernel's name.
    pub kernel: Option<String>,
    /// For a dispatch, as many bytes of arguments as the kernel's descriptor declares.
    pub kernargs: Vec<u8>,
}

/// A value found in a doorbell. The device polls, so it misses values that are soon overwritten.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Doorbell {
    /// The address of the queue's `hsa_queue_t`.
    pub queue: u64,
    /// The index of the packet that was rung, whatever the doorbell's type.
    pub value: u64,
}

/// Collects what all queues do, from [`Device::record`](crate::Device::record) until it drops.
#[derive(Debug)]
pub struct Recording(Arc<Mutex<Log>>);

#[derive(Debug, Default)]
struct Log {
    packets: Vec<Packet>,
    doorbells: Vec<Doorbell>,
}

impl Recording {
    /// The packets so far, in the order in which they were launched.
    pub fn packets(&self) -> Vec<Packet> {
        self.0.lock().packets.clone()
    }

    /// The doorbell values so far, in the order in which they were seen.
    pub fn doorbells(&self) -> Vec<Doorbell> {
        self.0.lock().doorbells.clone()
    }
}

/// The device's end of every live [`Recording`].
#[derive(Debug, Default)]
pub(crate) struct Recorders(Vec<Weak<Mutex<Log>>>);

impl Recorders {
    pub(crate) fn start(&mut self) -> Recording {
        let log = Arc::default();
        self.0.push(Arc::downgrade(&log));
        Recording(log)
    }

    pub(crate) fn packet(&mut self, describe: impl Fn() -> Packet) {
        self.each(|log| log.packets.push(describe()));
    }

    pub(crate) fn doorbell(&mut self, queue: u64, value: u64) {
        self.each(|log| log.doorbells.push(Doorbell { queue, value }));
    }

    fn each(&mut self, write: impl Fn(&mut Log)) {
        self.0.retain(|log| log.upgrade().map(|log| write(&mut log.lock())).is_some());
    }
}
