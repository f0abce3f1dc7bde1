//! The thread that answers one GPU's hostcalls. It sleeps in the driver until a wave rings.

use std::sync::atomic::AtomicU64;
use std::time::Duration;
use std::{ptr, slice, thread};

use hsa_sys::{HSA_SIGNAL_CONDITION_NE, HSA_WAIT_STATE_BLOCKED};
use parking_lot::Mutex;

use super::buffer::{Buffer, Slot};
use super::messages::Messages;
use super::output::{self, DeviceOutput, OutputChannel};
use super::{format, in_flight, unserved};
use crate::error::{Result, error};
use crate::memory::Allocation;
use crate::raw::{Condition, QueueHandle, Signal};
use crate::runtime::health;
use crate::{Gpu, Wait, queue};

const PRINTF_SERVICE: u32 = 2;
/// The size of the allocator's own state in the device libraries.
const HEAP_BYTES: usize = 128 << 10;
/// How long after a call the thread looks for packets that killed waves have lost.
const RECOVERY_DELAY: Duration = Duration::from_millis(50);

/// Like the runtime, a service lasts as long as the process.
static SERVICES: Mutex<Vec<&'static Service>> = Mutex::new(Vec::new());

/// Held until the last calls of a stopped kernel's waves are discarded.
static REFUSING: Mutex<()> = Mutex::new(());

/// Keeps a new queue from being blamed for the calls of one that is being stopped.
pub(crate) fn wait_for_refusals() {
    drop(REFUSING.lock());
}

pub(super) struct Service {
    gpu: Gpu,
    pub(super) buffer: Buffer,
    /// The address of an empty heap. With it `malloc` asks the host for memory, and is refused there.
    pub(super) heap: u64,
    doorbell: Signal,
    /// The latest failed assertion, until the trap that follows it is reported.
    pub(super) assertion: Mutex<Option<String>>,
}

impl Service {
    pub(super) fn running(gpu: Gpu) -> Option<&'static Self> {
        SERVICES.lock().iter().copied().find(|service| service.gpu == gpu)
    }

    pub(super) fn start(gpu: Gpu) -> Result<&'static Self> {
        // Not the lock of `SERVICES`, which the runtime's error callback takes.
        static STARTING: Mutex<()> = Mutex::new(());
        let _alone = STARTING.lock();
        if let Some(service) = Self::running(gpu) {
            return Ok(service);
        }
        let service =
            Self::new(gpu).map_err(|cause| cause.during("cannot set up device printf"))?;
        let service: &'static Self = Box::leak(Box::new(service));
        let listener = Listener { service, messages: Messages::default() };
        let spawned = thread::Builder::new().name("hsa-hostcall".into()).spawn(|| listener.run());
        spawned.map_err(|cause| {
            error!(OutOfResources, "cannot start a thread for device printf: {cause}")
        })?;
        SERVICES.lock().push(service);
        Ok(service)
    }

    fn new(gpu: Gpu) -> Result<Self> {
        let properties = gpu.properties();
        // Twice what the GPU holds: waves that were preempted or killed also keep their packets.
        let waves = 2 * (properties.compute_units * properties.max_waves_per_compute_unit) as usize;
        let words = Buffer::words_for(waves);
        let doorbell = gpu.runtime().signal(0)?;
        let memory = Allocation::from_pool(gpu.host_pool()?, HEAP_BYTES + words * 8)?;
        let heap = memory.location.address;
        std::mem::forget(memory);
        let start = ptr::with_exposed_provenance_mut::<u8>(heap as usize);
        // SAFETY: this is page-aligned host memory of that size, which is never freed, and which the
        // host uses only through these atomics from here on.
        let words = unsafe {
            start.write_bytes(0, HEAP_BYTES);
            slice::from_raw_parts(start.add(HEAP_BYTES).cast::<AtomicU64>(), words)
        };
        let buffer = Buffer::new(words, waves, doorbell.as_raw().handle);
        Ok(Self { gpu, buffer, heap, doorbell, assertion: Mutex::new(None) })
    }

    /// Sleeps until the doorbell is no longer `seen`, or for `limit`.
    fn sleep(&self, seen: i64, limit: Option<Duration>) {
        if limit.is_none() && self.doorbell.interrupts() {
            // Our own waits wake now and then to look for failures, which this thread can ignore.
            let (wait, doorbell) =
                (self.gpu.api().hsa_signal_wait_scacquire, self.doorbell.as_raw());
            // SAFETY: the signal is never destroyed.
            unsafe {
                wait(doorbell, HSA_SIGNAL_CONDITION_NE, seen, u64::MAX, HSA_WAIT_STATE_BLOCKED)
            };
        } else {
            let wait = limit.map_or(Wait::BLOCK, |limit| Wait::BLOCK.timeout(limit));
            let _timed_out = self.doorbell.wait(Condition::NotEqual(seen), wait);
        }
    }

    fn running_queues(&self) -> Vec<QueueHandle> {
        let mut queues = queue::live_queues();
        queues.retain(|queue| queue.gpu() == self.gpu && queue.may_be_running());
        queues
    }

    /// Stops the queue that asked for `service`. A null answer would only lead to a memory fault.
    fn refuse(&self, service: u32) {
        // A packet does not name its queue, so every queue that might have sent it stops. Later
        // packets can have overwritten the sender's, and then that is any queue.
        let (likely, others): (Vec<_>, Vec<_>) = (self.running_queues().into_iter())
            .partition(|queue| in_flight(queue, |needs| needs.hostcalls));
        let failure = unserved::refuse_service(service);
        for queue in if likely.is_empty() { others } else { likely } {
            queue::fail(&queue, failure.clone());
        }
    }
}

struct Listener {
    service: &'static Service,
    messages: Messages,
}

impl Listener {
    fn run(mut self) {
        let service = self.service;
        let (mut all_free, mut round) = (true, 0_u16);
        while !health::alarmed() {
            // Read first, so that a ring during the work is not slept through.
            let seen = service.doorbell.value();
            let (was_called, mut refused) = self.serve();
            if refused.is_some() {
                let _no_new_queue = REFUSING.lock();
                while let Some(wanted) = refused {
                    service.refuse(wanted);
                    refused = self.serve().1;
                }
            }
            all_free &= !was_called;
            service.sleep(seen, (!all_free).then_some(RECOVERY_DELAY));
            if !all_free && service.doorbell.value() == seen {
                round = round.wrapping_add(1);
                let is_idle = || service.running_queues().is_empty();
                all_free = service.buffer.recover(round, is_idle);
                // Other waves may have failed the assertion after the first one's trap was reported.
                if service.assertion.lock().is_some() && is_idle() {
                    *service.assertion.lock() = None;
                }
            }
        }
    }

    /// Answers the waiting calls. Returns whether there were any, and a service that is not offered.
    fn serve(&mut self) -> (bool, Option<u32>) {
        let (service, mut refused) = (self.service, None);
        let was_called = service.buffer.serve(|wanted, slot| {
            match wanted {
                PRINTF_SERVICE => self.print(slot),
                _ => refused = Some(wanted),
            }
            wanted == PRINTF_SERVICE
        });
        (was_called, refused)
    }

    /// A message is a word that chooses the channel, and then the format with its arguments.
    fn print(&mut self, slot: &mut Slot) {
        let Some(message) = self.messages.receive(slot) else { return };
        let (channel, rest) = match message.split_first() {
            Some((0, rest)) => (OutputChannel::Stdout, rest),
            Some((1, rest)) => (OutputChannel::Stderr, rest),
            _ => return slot[0] = -1_i64 as u64,
        };
        let text = format::format(rest);
        if channel == OutputChannel::Stderr {
            let line = String::from_utf8_lossy(&text);
            if line.contains("assertion") {
                *self.service.assertion.lock() = Some(line.trim_end().trim_end_matches('.').into());
            }
        }
        output::deliver(DeviceOutput { gpu: self.service.gpu, channel, text: &text });
        slot[0] = text.len() as u64;
    }
}
