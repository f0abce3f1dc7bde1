//! A queue's life: creation, settings, progress and destruction. Nothing here submits packets.

use std::fmt;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use hsa_sys::*;
use parking_lot::{Mutex, MutexGuard};

use super::ring::Ring;
use super::sequencer::{Indices, Sequencer};
use super::stop::{Destruction, STOP_PATIENCE};
use super::writer::room_for_stream;
use super::{Priority, failure};
use crate::error::{Error, ErrorKind, Result, call, error};
use crate::runtime::health::{self, Latch};
use crate::runtime::{Gpu, registry};
use crate::signal::{Condition, Signal, Wait, Waiting};

/// What everyone who holds a queue can see and set: its indices, priority and compute units.
///
/// The queue is destroyed with its last handle, and packets still in it are abandoned.
#[doc(alias = "hsa_queue_t")]
#[derive(Clone)]
pub struct QueueHandle(pub(super) Arc<State>);

pub(super) struct State {
    gpu: Gpu,
    ring: Ring,
    id: u64,
    /// The runtime's error callback reads it until the queue is destroyed.
    latch: Arc<Latch>,
    pub(super) sequencer: OnceLock<Arc<Sequencer>>,
    /// Packets below this id are known to be complete. Only streams know that, from their signals.
    completed: AtomicU64,
    /// The end of the latest [`Batch`](super::Batch), which the write index has not reached while
    /// the batch is open.
    reserved: AtomicU64,
    /// From when it is being taken off the GPU.
    destruction: Mutex<Option<Destruction>>,
    /// The last CU mask that was set from here. Stopping frees the driver's record of the queue, so
    /// that and each change of a setting hold this lock.
    pub(super) mask: Mutex<Option<Vec<u32>>>,
    #[cfg(feature = "pm4")]
    pub(super) commands: super::commands::CommandLog,
    owned: bool,
    /// Names what a kernel of the queue is busy with. It is dropped after the queue is destroyed.
    work: OnceLock<Box<dyn Fn() -> Option<String> + Send + Sync>>,
}

/// A handle that does not keep its queue alive.
#[derive(Debug)]
pub(crate) struct WeakQueue(Weak<State>);

impl WeakQueue {
    pub(crate) fn upgrade(&self) -> Option<QueueHandle> {
        self.0.upgrade().map(QueueHandle)
    }

    pub(super) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

/// Whoever holds this keeps the program from getting new queues.
pub(crate) static NEW_QUEUES: Mutex<()> = Mutex::new(());

/// The value of `completed` on a queue that no stream uses.
const UNKNOWN: u64 = u64::MAX;

/// # Safety
/// The latch, which gets the queue's errors, outlives the queue.
pub(super) unsafe fn create_raw(
    gpu: Gpu,
    size: u32,
    shared: bool,
    latch: Option<&Latch>,
) -> Result<*mut hsa_queue_t> {
    // ROCr 6.3 adds each queue to a list without a lock, and two at once corrupt the heap.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    let kind = if shared { HSA_QUEUE_TYPE_MULTI } else { HSA_QUEUE_TYPE_SINGLE };
    let (agent, on_error) = (gpu.agent().as_raw(), latch.and(Some(failure::on_error as _)));
    let data = latch.map_or(ptr::null(), ptr::from_ref).cast_mut().cast();
    let (mut queue, any) = (ptr::null_mut(), u32::MAX);
    // SAFETY: the callback takes a latch as its data.
    unsafe {
        call!(gpu.api(), hsa_queue_create(agent, size, kind, on_error, data, any, any, &mut queue))
    }
    .map_err(|cause| cause.during(format_args!("cannot create a queue on {gpu}")))?;
    Ok(queue)
}

impl QueueHandle {
    pub(super) fn create(gpu: Gpu, size: u32, shared: bool) -> Result<Self> {
        health::check()?;
        drop(NEW_QUEUES.lock());
        let latch = Arc::new(Latch::default());
        // SAFETY: `State` holds the latch until the queue is gone, and destroys the queue.
        unsafe { Self::wrap(gpu, create_raw(gpu, size, shared, Some(&latch))?, latch, true) }
    }

    /// # Safety
    /// `queue` is a queue on `gpu` that outlives the handle, or that the handle is to destroy.
    pub(super) unsafe fn wrap(
        gpu: Gpu,
        queue: *mut hsa_queue_t,
        latch: Arc<Latch>,
        owned: bool,
    ) -> Result<Self> {
        health::check()?;
        // SAFETY: the caller vouches for the queue.
        let ring = NonNull::new(queue).and_then(|queue| unsafe { Ring::new(gpu.api(), queue) });
        let ring = ring.ok_or_else(|| error!(InvalidInput, "{queue:?} is not an HSA queue"))?;
        // SAFETY: as above.
        let id = unsafe { (*queue).id };
        let (sequencer, reserved, destruction, mask, work) = Default::default();
        let completed = UNKNOWN.into();
        let state = State {
            gpu,
            ring,
            id,
            latch,
            sequencer,
            completed,
            reserved,
            destruction,
            mask,
            #[cfg(feature = "pm4")]
            commands: Default::default(),
            owned,
            work,
        };
        let handle = Self(Arc::new(state));
        failure::register(&handle);
        Ok(handle)
    }

    /// The GPU that runs its packets.
    pub fn gpu(&self) -> Gpu {
        self.0.gpu
    }

    /// The runtime's number for it, which errors quote.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The number of packets that its ring holds.
    pub fn size(&self) -> u32 {
        self.0.ring.size() as u32
    }

    /// The id of the first packet whose slot the GPU still holds. Earlier ones may still be running.
    pub fn read_index(&self) -> Result<u64> {
        health::check_fork().map(|()| self.0.ring.read_index())
    }

    /// The id that the next packet will get. It counts slots that are reserved but not yet written,
    /// which the index that the GPU reads does only on a queue from [`SharedQueue::from_raw`].
    ///
    /// [`SharedQueue::from_raw`]: super::SharedQueue::from_raw
    pub fn write_index(&self) -> Result<u64> {
        health::check_fork()?;
        // ORDERING: Relaxed; see `note_reserved`.
        let reserved = self.0.reserved.load(Ordering::Relaxed);
        let reserved = self.0.sequencer.get().map_or(reserved, |sequencer| sequencer.next_id());
        Ok(reserved.max(self.0.ring.write_index()))
    }

    /// Whether indices and doorbell are written directly. If not, the runtime's functions do it.
    pub fn is_inline(&self) -> bool {
        self.0.ring.is_inline()
    }

    /// The runtime's pointer to it.
    pub fn as_raw(&self) -> *mut hsa_queue_t {
        self.0.ring.as_raw()
    }

    /// Fails if the queue has stopped, or the process can no longer use a GPU.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.0.latch.check().map_err(Error::announce)
    }

    /// Whether it has stopped, and some call has given the program that error. Code that replaces a
    /// failed queue can ask first, so that no failure goes unreported.
    pub fn has_reported_failure(&self) -> bool {
        self.0.latch.get().is_some_and(Error::is_announced)
    }

    /// Waits until `signal` is 0 or less, and fails as soon as this queue does.
    pub fn wait(&self, signal: &Signal, wait: Wait) -> Result<()> {
        match signal.wait_while(Condition::Less(1), &mut wait.start(), || self.check()) {
            Ok(_) => Ok(()),
            Err(cause) => Err(self.explain_timeout(cause, "waiting for a signal")),
        }
    }

    /// Changes its priority.
    #[doc(alias = "hsa_amd_queue_set_priority")]
    pub fn set_priority(&self, priority: Priority) -> Result<()> {
        let _not_stopped = self.lock_settings()?;
        // SAFETY: the queue is live.
        unsafe {
            call!(self.gpu().api(), hsa_amd_queue_set_priority(self.as_raw(), priority.to_raw()))
        }
    }

    /// Makes the GPU note each packet's start and end in its signal, for [`Signal::timing`].
    /// Call it before the first packet.
    #[doc(alias = "hsa_amd_profiling_set_profiler_enabled")]
    pub fn enable_timestamps(&self) -> Result<()> {
        health::check_fork()?;
        let _not_stopping = self.0.mask.lock();
        if self.0.latch.get().is_some() {
            return Ok(());
        }
        // SAFETY: the queue is live.
        unsafe { call!(self.gpu().api(), hsa_amd_profiling_set_profiler_enabled(self.as_raw(), 1)) }
    }

    /// Keeps the queue from being stopped, unless it has failed.
    pub(super) fn lock_settings(&self) -> Result<MutexGuard<'_, Option<Vec<u32>>>> {
        health::check_fork()?;
        let settings = self.0.mask.lock();
        self.check().map(|()| settings)
    }

    pub(crate) fn latch(&self) -> &Arc<Latch> {
        &self.0.latch
    }

    pub(super) fn ring(&self) -> &Ring {
        &self.0.ring
    }

    pub(crate) fn downgrade(&self) -> WeakQueue {
        WeakQueue(Arc::downgrade(&self.0))
    }

    /// Waits until a stream could submit `count` packets.
    pub(crate) fn wait_for_stream_room(&self, count: u64, waiting: &mut Waiting) -> Result<()> {
        self.wait_for_room(room_for_stream(count, &self.0.ring), waiting)
    }

    /// Waits until `count` slots are free. Another producer may take them first.
    pub(super) fn wait_for_room(&self, count: u64, waiting: &mut Waiting) -> Result<()> {
        let ring = &self.0.ring;
        let has_room = || match self.0.sequencer.get() {
            Some(sequencer) => sequencer.has_room(ring, count),
            None => ring.write_index() + count <= ring.read_index() + ring.size(),
        };
        self.0.latch.check()?;
        let waited = waiting.poll(has_room, || self.0.latch.check());
        waited.map_err(|cause| self.explain_timeout(cause, "waiting for room in a full ring"))
    }

    /// Adds the state of the queue to a timeout, and leaves other errors alone.
    #[cold]
    pub(crate) fn explain_timeout(&self, cause: Error, action: &str) -> Error {
        if cause.kind() != ErrorKind::Timeout {
            return cause;
        }
        let (id, read, write) = (self.id(), self.0.ring.read_index(), self.0.ring.write_index());
        cause
            .during(format_args!("{action} on queue {id} (read index {read}, write index {write})"))
            .with_kernels(self.kernels_in_flight())
    }

    #[inline]
    pub(super) fn note_reserved(&self, end: u64) {
        // ORDERING: Relaxed, as the number is only reported.
        self.0.reserved.store(end, Ordering::Relaxed);
    }

    /// Notes that a stream will report this queue's progress from here on.
    pub(crate) fn note_followed(&self) {
        // ORDERING: Relaxed; see `note_completed`.
        let _already_followed = self.0.completed.compare_exchange(
            UNKNOWN,
            // The last packet that the read index has passed may still be running.
            self.0.ring.read_index().saturating_sub(1),
            Ordering::Relaxed,
            Ordering::Relaxed,
        );
    }

    /// Notes that all packets below `id` are complete, which narrows [`Self::kernels_in_flight`].
    #[inline]
    pub(crate) fn note_completed(&self, id: u64) {
        // ORDERING: Relaxed, as any value that a reader sees was true, and stays so.
        self.0.completed.store(id, Ordering::Relaxed);
    }

    /// The names in the ring's slots that may not have completed, oldest first, each once.
    pub(crate) fn kernels_in_flight(&self) -> Vec<String> {
        let ring = &self.0.ring;
        let end = ring.write_index();
        // ORDERING: Relaxed; see `note_completed`.
        let start = match self.0.completed.load(Ordering::Relaxed) {
            UNKNOWN => ring.read_index().saturating_sub(1),
            completed => completed,
        };
        let mut names = Vec::new();
        for id in start.max(end.saturating_sub(ring.size()))..end {
            let objects = [ring.kernel_object(id)].into_iter();
            #[cfg(feature = "pm4")]
            let objects = objects.chain(self.0.commands.kernels(id));
            for name in objects.map(registry::kernel_name) {
                names.extend(name.filter(|name| !names.contains(name)));
            }
        }
        names.extend(self.0.work.get().and_then(|name| name()));
        names
    }

    /// Has errors name what `name` returns along with the kernels in flight.
    pub(crate) fn name_work_with(&self, name: impl Fn() -> Option<String> + Send + Sync + 'static) {
        self.0.work.get_or_init(|| Box::new(name));
    }

    /// Begins to take a failed queue off the GPU, or returns false if that cannot be done from here.
    ///
    /// # Safety
    /// The latch is set, and no sole producer is writing to the queue or will do so again.
    pub(crate) unsafe fn stop(&self) -> bool {
        if !self.0.owned {
            return false;
        }
        if let Some(sequencer) = self.0.sequencer.get() {
            sequencer.close();
        }
        let _no_new_settings = self.0.mask.lock();
        let mut destruction = self.0.destruction.lock();
        if destruction.is_none() {
            // SAFETY: the queue is ours, and no one will ring its doorbell again.
            *destruction = unsafe { self.0.begin_destruction() };
        }
        destruction.is_some()
    }

    /// Whether [`Self::stop`] has taken effect, so that none of its packets can run any more.
    pub(crate) fn has_stopped(&self) -> bool {
        self.0.destruction.lock().as_mut().is_some_and(Destruction::has_stopped)
    }

    /// Whether a wave of this queue may be running.
    pub(crate) fn may_be_running(&self) -> bool {
        !self.has_stopped() && !self.kernels_in_flight().is_empty()
    }
}

impl State {
    /// # Safety
    /// The queue is ours, and no one will ring its doorbell again.
    unsafe fn begin_destruction(&self) -> Option<Destruction> {
        // ORDERING: Relaxed; see `QueueHandle::note_completed`.
        let (end, completed) = (self.ring.write_index(), self.completed.load(Ordering::Relaxed));
        // SAFETY: the caller vouches for the queue, and a stream saw those packets complete.
        unsafe {
            Destruction::begin(
                self.gpu,
                self.ring,
                Arc::clone(&self.latch),
                end == 0 || end == completed,
            )
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        let begun = self.destruction.get_mut().take();
        if !self.owned || health::alarmed() {
            // After a fault the runtime would wait for ever, so the queue stays with its latch.
            return std::mem::forget((begun, self.owned.then(|| Arc::clone(&self.latch))));
        }
        // SAFETY: the queue is ours, and this was its last handle.
        if let Some(mut destruction) = begun.or_else(|| unsafe { self.begin_destruction() }) {
            let mut waiting = Wait::default().timeout(STOP_PATIENCE).start_uninterrupted();
            let _stops_later = waiting.poll(|| destruction.has_stopped(), health::check);
            destruction.finish();
        }
    }
}

impl fmt::Debug for QueueHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({} of {} packets on {})", self.id(), self.size(), self.gpu())
    }
}
