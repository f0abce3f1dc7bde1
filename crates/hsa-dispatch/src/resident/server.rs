//! The kernel that serves the ring: its memory, and launching it whenever it is needed.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread::Thread;
use std::{mem, ptr, slice};

use hsa_sys::amd_signal_t;

use super::ring::{self, ACQUIRE, AWAIT, GROUPS_MEMORY_WORDS, LEAVE, Link, Ring, SIGNAL, Shape};
use crate::buffer::{Buffer, patiently};
use crate::error::{Result, error};
use crate::launch::{Checked, Grid, Kernel};
use crate::lifetime::Resource;
use crate::memory::{KernargMemory, KernargPlace, drain_write_combining};
use crate::packet::Packet;
use crate::progress::{Detour, Inside, barrier_packet};
use crate::queue::Queue;
use crate::runtime::{Gpu, Grain, Pool};
use crate::signal::Signal;

/// A request names a signal by the address of its value.
const VALUE_OFFSET: u64 = mem::offset_of!(amd_signal_t, __bindgen_anon_1) as u64;

/// What the kernel uses. Its queue keeps this until it is destroyed.
pub(super) struct Memory {
    requests: KernargMemory,
    answers: KernargMemory,
    kernargs: KernargMemory,
    groups: Buffer<u64>,
    /// 0 unless the kernel is queued or running.
    pub(super) ended: Signal,
    _code: Arc<Resource>,
}

impl Memory {
    pub(super) fn new(kernel: &Kernel, shape: Shape, place: KernargPlace) -> Result<Self> {
        let gpu = kernel.gpu();
        let block = |pool, bytes| patiently(None, || KernargMemory::on_host(pool, bytes));
        let bytes = 8 * shape.request_words();
        let requests = match place {
            KernargPlace::Host => block(gpu.host_pool()?, bytes),
            KernargPlace::Device => {
                KernargMemory::on_device(gpu, coherent_device_pool(gpu)?, bytes)
            }
        };
        Ok(Self {
            requests: requests?,
            answers: block(gpu.host_pool()?, 8 * shape.answer_words())?,
            kernargs: block(gpu.kernarg_pool()?, kernel.plan().segment.bytes as usize)?,
            groups: gpu.upload(&[0; GROUPS_MEMORY_WORDS])?,
            ended: gpu.runtime().signal(0)?,
            _code: Arc::clone(kernel.code().resource),
        })
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.value() <= 0
    }
}

/// A running kernel would keep the words of coarse-grained memory in its cache.
fn coherent_device_pool(gpu: Gpu) -> Result<Pool> {
    let is_fine = |pool: &Pool| {
        pool.properties().allocatable
            && pool.properties().grain.is_some_and(|it| it != Grain::Coarse)
    };
    gpu.agent().pools().find(is_fine).ok_or_else(|| {
        error!(Unsupported, "the runtime offers no fine-grained memory on {gpu}")
            .with_fix("set HSA_FORCE_FINE_GRAIN_PCIE=1, or keep requests in host memory")
    })
}

/// It lives behind the gate, so one thread at a time posts or launches.
pub(super) struct Server {
    /// It borrows from `memory`.
    pub(super) ring: Ring<'static>,
    queue: Queue,
    dispatch: Packet,
    pub(super) launches: u64,
    /// Has to hear of each launch.
    pub(super) keeper: Option<Thread>,
    memory: Arc<Memory>,
}

impl Server {
    pub(super) fn new(
        kernel: &Kernel,
        grid: &Grid,
        idle_ticks: u64,
        shape: Shape,
        memory: Arc<Memory>,
        queue: Queue,
    ) -> Result<Self> {
        let words = |block: &KernargMemory| {
            let start = ptr::with_exposed_provenance::<AtomicU64>(block.address() as usize);
            // SAFETY: the block is mapped and aligned. Whoever has a `Link` to it keeps `memory`.
            unsafe { slice::from_raw_parts(start, block.bytes() as usize / 8) }
        };
        let ring = Ring::new(shape, words(&memory.requests), words(&memory.answers));
        memory.requests.publish();
        let [items, size] = [grid.item_counts()[0], grid.group_sizes().map_or(1, |size| size[0])];
        let sizes = [(items / size) as u32, size as u32];
        let args = (ring.link().argument(memory.groups.address(), idle_ticks, sizes),);
        let checked = Checked::new(kernel.plan(), grid, &args)?;
        // SAFETY: the block has the size of the kernel's segment, and no launch has used it.
        let dispatch = unsafe { checked.write(memory.kernargs.address(), Some(&queue)) };
        let dispatch = Packet::from(dispatch).with_completion(&memory.ended);
        Ok(Self { ring, queue, dispatch, launches: 0, keeper: None, memory })
    }

    /// The caller keeps the memory for as long as it uses this.
    pub(super) fn link(&self) -> Link<'static> {
        self.ring.link()
    }

    /// How many calls may take the fast path, which neither wraps nor flushes.
    pub(super) fn credit(&self) -> u64 {
        match self.memory.requests.place() {
            KernargPlace::Host => (self.ring.known_room() - 1).min(self.ring.room_in_lap()),
            KernargPlace::Device => 0,
        }
    }

    /// Posts with `write`, and sees to it that the kernel will read that.
    pub(super) fn deliver<R>(&mut self, write: impl FnOnce(&mut Ring<'static>) -> R) -> R {
        let is_on_device = self.memory.requests.place() == KernargPlace::Device;
        // Stores to device memory can overtake earlier ones, whatever their ordering.
        is_on_device.then(drain_write_combining);
        let result = write(&mut self.ring);
        self.memory.requests.send();
        self.launch_if_needed();
        result
    }

    /// Has the kernel end after the requests so far, unless it has ended already.
    pub(super) fn leave(&mut self) {
        if !self.is_at_rest() {
            self.deliver(|ring| ring.post(ring::header(LEAVE, 0), &[]));
        }
    }

    /// Whether the kernel has ended with every request done.
    pub(super) fn is_at_rest(&self) -> bool {
        self.memory.has_ended() && self.ring.is_drained()
    }

    fn launch_if_needed(&mut self) {
        // In this order, so that the answers are all that the kernel will ever write.
        if !self.memory.has_ended() || self.ring.is_drained() || self.queue.latch().check().is_err()
        {
            return;
        }
        self.memory.ended.arm();
        // A long wait for a stream is the packet processor's, and leaves the GPU to that stream.
        if let Some((AWAIT, value)) = self.ring.link().first_unanswered() {
            let mut barrier = barrier_packet();
            bytemuck::cast_mut::<_, [u64; 8]>(&mut barrier)[1] = value - VALUE_OFFSET;
            // SAFETY: the signal is held until its request is done.
            let _the_latch_has_it = unsafe { self.queue.submit(barrier) };
        }
        // SAFETY: the queue keeps what the packet names, and each call's poster vouched for it.
        let _the_latch_has_it = unsafe { self.queue.submit(self.dispatch) };
        self.launches += 1;
        self.keeper.iter().for_each(Thread::unpark);
    }

    fn post_for(&mut self, signal: &Signal, header: u32) {
        let value = signal.as_raw().handle + VALUE_OFFSET;
        self.deliver(|ring| ring.post(header, &value.to_le_bytes()));
    }
}

impl Detour for Server {
    fn has_room(&mut self, requests: u64) -> bool {
        // Looking at the answers costs cache misses, so it waits until half of the room is used.
        self.ring.known_room() > self.ring.slots() / 2 + requests || {
            self.launch_if_needed();
            self.ring.room() >= requests
        }
    }

    fn set_later(&mut self, signal: &Signal) {
        self.post_for(signal, ring::header(SIGNAL, 2));
    }

    fn wait_for(&mut self, signal: &Signal) {
        self.post_for(signal, ring::header(AWAIT, 2) | ACQUIRE);
    }
}

impl Inside<'_, Server> {
    /// [`Server::leave`], which takes a slot that the credit has counted on.
    pub(super) fn leave(&mut self) {
        self.withhold_credit();
        self.get().leave();
    }

    /// Deals with a kernel that may have ended, and returns whether it stays so.
    pub(super) fn revive(&mut self) -> bool {
        self.get().launch_if_needed();
        let is_at_rest = self.get().is_at_rest();
        if is_at_rest {
            // The fast path would not launch it. Its end was a release, so its buffers are free.
            self.withhold_credit();
            self.conclude();
            let queue = &self.get().queue;
            queue.write_index().into_iter().for_each(|end| queue.note_completed(end));
        }
        is_at_rest
    }
}
