//! The thread that answers one GPU's hostcalls of one protocol. It sleeps until a wave rings.

use std::sync::atomic::AtomicU64;
use std::time::Duration;
use std::{ptr, thread};

use hsa_sys::{HSA_SIGNAL_CONDITION_NE, HSA_WAIT_STATE_BLOCKED};
use parking_lot::Mutex;

use super::messages::Messages;
use super::output::{self, DeviceOutput, OutputChannel};
use super::packet::{Buffer, Slot, address_of, zeros};
use super::phase::PhaseBuffer;
use super::stack::StackBuffer;
use super::{Protocol, format, in_flight, unserved};
use crate::error::{Result, error};
use crate::raw::{Condition, QueueHandle, Signal};
use crate::runtime::health;
use crate::{Gpu, Wait, queue};

const PRINTF_SERVICE: u32 = 2;
/// The size of the allocator's own state in the device libraries.
const HEAP_BYTES: usize = 128 << 10;
/// How long after a call the thread looks for packets that killed waves have lost.
const RECOVERY_DELAY: Duration = Duration::from_millis(50);
/// The pauses between looks for calls that come without a ring. They double while none comes.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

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
    protocol: Protocol,
    pub(super) buffer: Box<dyn Buffer>,
    /// The address of an empty heap. With it `malloc` asks the host for memory, and is refused there.
    pub(super) heap: u64,
    doorbell: Signal,
    /// The latest failed assertion, until the trap that follows it is reported.
    pub(super) assertion: Mutex<Option<String>>,
}

impl Service {
    pub(super) fn running(gpu: Gpu) -> Vec<&'static Self> {
        SERVICES.lock().iter().copied().filter(|service| service.gpu == gpu).collect()
    }

    pub(super) fn start(gpu: Gpu, protocol: Protocol) -> Result<&'static Self> {
        // Not the lock of `SERVICES`, which the runtime's error callback takes.
        static STARTING: Mutex<()> = Mutex::new(());
        let _alone = STARTING.lock();
        if let Some(service) = Self::running(gpu).into_iter().find(|it| it.protocol == protocol) {
            return Ok(service);
        }
        let service = Self::new(gpu, protocol)
            .map_err(|cause| cause.during("cannot set up device printf"))?;
        let service: &'static Self = Box::leak(Box::new(service));
        let listener = Listener { service, messages: Messages::default() };
        let spawned = thread::Builder::new().name("hsa-hostcall".into()).spawn(|| listener.run());
        spawned.map_err(|cause| {
            error!(OutOfResources, "cannot start a thread for device printf: {cause}")
        })?;
        SERVICES.lock().push(service);
        Ok(service)
    }

    fn new(gpu: Gpu, protocol: Protocol) -> Result<Self> {
        let properties = gpu.properties();
        // Twice what the GPU holds: waves that were preempted or killed also keep their packets.
        let waves = 2 * (properties.compute_units * properties.max_waves_per_compute_unit) as usize;
        let (doorbell, pool) = (gpu.runtime().signal(0)?, gpu.host_pool()?);
        let handle = doorbell.as_raw().handle;
        // SAFETY: they are atomic integers.
        let words = |count| unsafe { zeros::<AtomicU64>(pool, count) };
        let heap = address_of(words(HEAP_BYTES / 8)?);
        let buffer: Box<dyn Buffer> = match protocol {
            Protocol::Phase => Box::new(PhaseBuffer::new(gpu, waves, handle)?),
            Protocol::Stack => {
                let words = words(StackBuffer::words_for(waves))?;
                // SAFETY: a handle is the address of an `amd_signal_t`, and this one is never
                // destroyed. The runtime writes its first word only when it creates the signal.
                let kind = unsafe { &*ptr::with_exposed_provenance(handle as usize) };
                Box::new(StackBuffer::new(words, waves, kind))
            }
        };
        Ok(Self { gpu, protocol, buffer, heap, doorbell, assertion: Mutex::new(None) })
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
        let (mut all_free, mut pause) = (true, LONGEST_PAUSE);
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
            pause = if was_called { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) };
            let limit = match service.protocol {
                Protocol::Stack => (!all_free).then_some(RECOVERY_DELAY),
                Protocol::Phase => Some(pause),
            };
            service.sleep(seen, limit);
            if service.doorbell.value() != seen {
                pause = SHORTEST_PAUSE;
            } else if !all_free && limit >= Some(RECOVERY_DELAY) {
                let is_idle = || service.running_queues().is_empty();
                all_free = service.buffer.recover(&is_idle);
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
        let was_called = service.buffer.serve(&mut |wanted, slot| {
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
