//! The thread that answers one GPU's hostcalls of one protocol. It sleeps until a wave rings.

use std::ptr;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use hsa_sys::{HSA_SIGNAL_CONDITION_NE, HSA_WAIT_STATE_BLOCKED};
use parking_lot::Mutex;

use super::buffer::{HostcallBuffer, LaneWords, address_of, zeros};
use super::messages::Messages;
use super::needs::Need;
use super::output::{self, DeviceOutput, OutputChannel};
use super::phase::PhaseBuffer;
use super::stack::StackBuffer;
use super::{format, unserved};
use crate::error::Result;
use crate::queue::{self, QueueHandle};
use crate::runtime::{Gpu, health, spawn};
use crate::signal::{Condition, Signal, Wait};

const PRINTF_SERVICE: u32 = 2;
/// The size of the allocator's own state in the device libraries.
const HEAP_BYTES: usize = 128 << 10;
/// How long after a call the thread looks for packets that killed waves have lost.
const RECOVERY_DELAY: Duration = Duration::from_millis(50);
/// The pauses between looks for calls that come without a ring. They double while none comes.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Like the runtime, a server lasts as long as the process.
static SERVERS: Mutex<Vec<&'static Server>> = Mutex::new(Vec::new());

/// One GPU's buffer for one protocol, with the thread that listens to it.
pub(super) struct Server {
    gpu: Gpu,
    uses_phases: bool,
    pub(super) buffer: Box<dyn HostcallBuffer>,
    /// The address of an empty heap. With it `malloc` asks the host for memory, and is refused there.
    pub(super) heap: u64,
    doorbell: Signal,
    /// The latest failed assertion, until the trap that follows it is reported.
    pub(super) assertion: Mutex<Option<String>>,
}

impl Server {
    pub(super) fn running(gpu: Gpu) -> Vec<&'static Self> {
        SERVERS.lock().iter().copied().filter(|server| server.gpu == gpu).collect()
    }

    pub(super) fn start(gpu: Gpu, uses_phases: bool) -> Result<&'static Self> {
        // Not the lock of `SERVERS`, which the runtime's error callback takes.
        static STARTING: Mutex<()> = Mutex::new(());
        let _alone = STARTING.lock();
        if let Some(server) =
            Self::running(gpu).into_iter().find(|it| it.uses_phases == uses_phases)
        {
            return Ok(server);
        }
        let server = Self::new(gpu, uses_phases)
            .map_err(|cause| cause.during("cannot set up device printf"))?;
        let server: &'static Self = Box::leak(Box::new(server));
        spawn("hostcall", || server.listen())?;
        SERVERS.lock().push(server);
        Ok(server)
    }

    fn new(gpu: Gpu, uses_phases: bool) -> Result<Self> {
        let properties = gpu.properties();
        // Twice what the GPU holds: waves that were preempted or killed also keep their packets.
        let waves = 2 * (properties.compute_units * properties.max_waves_per_compute_unit) as usize;
        let (doorbell, pool) = (gpu.runtime().signal(0)?, gpu.host_pool()?);
        let handle = doorbell.as_raw().handle;
        // SAFETY: they are atomic integers.
        let words = |count| unsafe { zeros::<AtomicU64>(pool, count) };
        let heap = address_of(words(HEAP_BYTES / 8)?);
        let buffer: Box<dyn HostcallBuffer> = match uses_phases {
            true => Box::new(PhaseBuffer::new(gpu, waves, handle)?),
            false => {
                let words = words(StackBuffer::words_for(waves))?;
                // SAFETY: a handle is the address of an `amd_signal_t`, and this one is never
                // destroyed. The runtime writes its first word only when it creates the signal.
                let kind = unsafe { &*ptr::with_exposed_provenance(handle as usize) };
                Box::new(StackBuffer::new(words, waves, kind))
            }
        };
        Ok(Self { gpu, uses_phases, buffer, heap, doorbell, assertion: Mutex::new(None) })
    }

    /// Sleeps until the doorbell is no longer `seen`, or for `limit`.
    fn sleep(&self, seen: i64, limit: Option<Duration>) {
        if limit.is_none() && self.doorbell.interrupts() {
            // Our own waits wake now and then to look for failures, which this thread can ignore.
            let wait = self.gpu.api().hsa_signal_wait_scacquire;
            let (bell, never) = (self.doorbell.as_raw(), u64::MAX);
            // SAFETY: the signal is never destroyed.
            unsafe { wait(bell, HSA_SIGNAL_CONDITION_NE, seen, never, HSA_WAIT_STATE_BLOCKED) };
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
        // A packet does not name its queue, so every queue that might have sent it stops. If the
        // sender's launch has been overwritten in its ring, no queue looks likely, and all stop.
        let (likely, others): (Vec<_>, Vec<_>) = (self.running_queues().into_iter())
            .partition(|queue| Need::Hostcalls.is_in_flight(queue));
        let failure = unserved::refuse_service(service);
        for queue in if likely.is_empty() { others } else { likely } {
            queue::fail(&queue, failure.clone());
        }
    }

    fn listen(&self) {
        let mut messages = Messages::default();
        let (mut all_free, mut pause) = (true, LONGEST_PAUSE);
        while !health::alarmed() {
            // Read first, so that a ring during the work is not slept through.
            let seen = self.doorbell.value();
            let (was_called, mut refused) = self.serve(&mut messages);
            if refused.is_some() {
                // A new queue would be blamed for the last calls of the one that is being stopped.
                let _no_new_queue = queue::NEW_QUEUES.lock();
                while let Some(wanted) = refused {
                    self.refuse(wanted);
                    refused = self.serve(&mut messages).1;
                }
            }
            all_free &= !was_called;
            pause = if was_called { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) };
            let limit = match self.uses_phases {
                false => (!all_free).then_some(RECOVERY_DELAY),
                true => Some(pause),
            };
            self.sleep(seen, limit);
            if self.doorbell.value() != seen {
                pause = SHORTEST_PAUSE;
            } else if !all_free && limit >= Some(RECOVERY_DELAY) {
                let is_idle = || self.running_queues().is_empty();
                all_free = self.buffer.recover(&is_idle);
                // Other waves may have failed the assertion after the first one's trap was reported.
                if self.assertion.lock().is_some() && is_idle() {
                    *self.assertion.lock() = None;
                }
            }
        }
    }

    /// Answers the waiting calls. Returns whether there were any, and a service that is not offered.
    fn serve(&self, messages: &mut Messages) -> (bool, Option<u32>) {
        let mut refused = None;
        let was_called = self.buffer.serve(&mut |wanted, lane| {
            match wanted {
                PRINTF_SERVICE => self.print(messages, lane),
                _ => refused = Some(wanted),
            }
            wanted == PRINTF_SERVICE
        });
        (was_called, refused)
    }

    /// A message is a word that chooses the channel, and then the format with its arguments.
    fn print(&self, messages: &mut Messages, lane: &mut LaneWords) {
        let Some(message) = messages.receive(lane) else { return };
        let (channel, rest) = match message.split_first() {
            Some((0, rest)) => (OutputChannel::Stdout, rest),
            Some((1, rest)) => (OutputChannel::Stderr, rest),
            _ => return lane[0] = -1_i64 as u64,
        };
        let text = format::format(rest);
        if channel == OutputChannel::Stderr {
            let line = String::from_utf8_lossy(&text);
            if line.contains("assertion") {
                *self.assertion.lock() = Some(line.trim_end().trim_end_matches('.').into());
            }
        }
        output::deliver(DeviceOutput { gpu: self.gpu, channel, text: &text });
        lane[0] = text.len() as u64;
    }
}
