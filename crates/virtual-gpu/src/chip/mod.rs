//! The chip: one packet-processor thread serves every queue of every GPU in turn.
//!
//! It runs dispatches itself, a slice at a time, so a short one needs no other thread and an
//! endless one blocks no other queue. Workers join those that outlast a slice.

mod aql;
pub(crate) mod clock;
mod engine;
mod harsh;
mod idle;
mod job;
mod packet;
pub(crate) mod pm4;
mod queue;
mod refusals;
mod ring;
mod sdma;
mod signal;
mod tearing;
mod units;
mod workers;

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{MutexGuard, OnceLock};
use std::time::{Duration, Instant};
use std::{hint, thread};

use amdgpu_isa::CodeCache;

pub(crate) use engine::Engine;
pub(crate) use job::kernel_info;
pub(crate) use packet::{Body, DispatchPacket, Place, RawPacket};
pub use packet::{Header, PacketKind, QueueError, Scope};
pub(crate) use queue::Role;
pub(crate) use units::Units;

use crate::driver::{Allocation, Errno, Memory, abi};
use crate::sync::{self, Alarm, Fair, Mutex};
use crate::{Config, Device};
use idle::{Backoff, SHORTEST_NAP};
use queue::{Activity, Settings};
use workers::Workers;

thread_local! {
    static LAST_CREATED_QUEUE: Cell<Option<u32>> = const { Cell::new(None) };
}

/// The driver's id for the queue that this thread created last.
pub(crate) fn take_last_created_queue() -> Option<u32> {
    LAST_CREATED_QUEUE.take()
}

pub(crate) struct Chip {
    engine: Fair<Mutex<Engine>>,
    /// Set once the packet processor's thread exists.
    started: OnceLock<()>,
    alarm: Alarm,
    /// Relaxed: a holder takes the engine's and the page table's locks after raising it.
    holds: AtomicUsize,
    workers: Workers,
    /// Each GPU's instruction cache.
    code: Vec<CodeCache>,
}

impl Chip {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            engine: Fair::new(Engine::new(config)),
            started: OnceLock::new(),
            alarm: Alarm::default(),
            holds: AtomicUsize::new(0),
            workers: Workers::new(),
            code: config.targets.iter().map(|&target| CodeCache::new(target)).collect(),
        }
    }

    pub(crate) fn engine(&self) -> MutexGuard<'_, Engine> {
        self.engine.lock()
    }

    /// Ends the packet processor's nap.
    pub(crate) fn wake(&self) {
        self.alarm.set();
    }

    pub(crate) fn hold(&self, memory: &Memory) {
        self.holds.fetch_add(1, Relaxed);
        let _between_rounds = self.engine();
        memory.quiesce();
    }

    pub(crate) fn release(&self) {
        self.holds.fetch_sub(1, Relaxed);
        self.wake();
    }

    fn is_held(&self) -> bool {
        self.holds.load(Relaxed) > 0
    }

    pub(crate) fn create_queue(
        &self,
        device: &'static Device,
        gpu: usize,
        request: &mut abi::CreateQueue,
    ) -> Result<(), Errno> {
        let mut engine = self.engine();
        if self.started.get().is_none() {
            sync::spawn(c"vgpu", move || device.chip.process(device)).map_err(|_| libc::EAGAIN)?;
            self.started.get_or_init(|| ());
        }
        engine.create_queue(device, gpu, request)?;
        LAST_CREATED_QUEUE.set(Some(request.queue_id));
        self.wake();
        Ok(())
    }

    /// Once this returns, no kernel of the queue touches memory again.
    pub(crate) fn destroy_queue(&self, memory: &Memory, id: u32) -> Result<(), Errno> {
        self.engine().destroy_queue(id)?;
        memory.quiesce();
        Ok(())
    }

    pub(crate) fn configure_queue(
        &self,
        id: u32,
        change: impl FnOnce(&mut Settings),
    ) -> Result<(), Errno> {
        self.engine().configure_queue(id, change)?;
        self.wake();
        Ok(())
    }

    /// Keeps the thread that is about to suspend a failed queue waiting, as if it had been preempted.
    ///
    /// That thread is the runtime's handler. It has read the queue's id already, and the id is free
    /// for another queue as soon as this one is destroyed.
    pub(crate) fn delay_suspension(&self, device: &Device, id: u32, delay: Duration) {
        let Some(failed) = self.engine().begin_suspension(id) else { return };
        thread::sleep(delay);
        self.engine().end_suspension(device, id, failed);
    }

    /// Drops what is remembered about freed memory.
    pub(crate) fn forget(&self, config: &Config, freed: &Allocation) {
        if freed.ran_code.load(Relaxed) {
            self.code.iter().for_each(CodeCache::invalidate);
        }
        if config.check {
            self.engine().forget(freed.range());
        }
    }

    fn process(&self, device: &'static Device) {
        // SAFETY: this only shortens the calling thread's timer slack, from 50 µs to 5.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 5_000 as libc::c_ulong) };
        let mut executors: Vec<_> = self.code.iter().map(amdgpu_isa::Executor::new).collect();
        let (mut backoff, mut idle_since) = (Backoff::default(), None);
        loop {
            let mut engine = self.engine();
            let asleep = self.is_held() || !engine.has_queues();
            let activity =
                if asleep { Activity::Idle } else { engine.round(device, &mut executors) };
            drop(engine);

            match activity {
                _ if asleep => {
                    self.alarm.sleep(None);
                    (backoff, idle_since) = (Backoff::default(), None);
                }
                Activity::Worked => {
                    backoff.found_work();
                    idle_since = None;
                }
                Activity::Delayed => self.alarm.sleep(Some(SHORTEST_NAP)),
                Activity::Idle => {
                    let idle = idle_since.get_or_insert_with(Instant::now).elapsed();
                    backoff
                        .nap(idle)
                        .map_or_else(hint::spin_loop, |nap| self.alarm.sleep(Some(nap)));
                }
            }
        }
    }
}
