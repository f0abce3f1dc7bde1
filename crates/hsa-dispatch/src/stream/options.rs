//! How a stream is created, and how its launches are ordered.

use super::Stream;
use crate::buffer::patiently;
use crate::error::{Result, error};
use crate::memory::{KernargMemory, KernargPlace};
use crate::packet::{Header, Scope};
use crate::progress::Submitter;
use crate::queue::{Queue, QueueOptions};
use crate::runtime::Gpu;
use crate::signal::Wait;

const SMALLEST_KERNARG_RING: usize = 4096;

/// A launch's barrier bit and fences, for those who would rather choose them.
///
/// ```
/// # use hsa_dispatch::{LaunchOrdering, Scope};
/// let overlapping = LaunchOrdering::new(Scope::Agent, Scope::None).with_barrier(false);
/// assert!(!overlapping.barrier && overlapping.acquire == Scope::Agent);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[must_use]
pub struct LaunchOrdering {
    /// Whether it starts only after all earlier packets have completed.
    pub barrier: bool,
    /// The fence before it.
    pub acquire: Scope,
    /// The fence after it.
    pub release: Scope,
}

impl LaunchOrdering {
    /// The barrier bit, with these fences before and after the launch.
    pub const fn new(acquire: Scope, release: Scope) -> Self {
        Self { barrier: true, acquire, release }
    }

    /// Sets whether it starts only after all earlier packets have completed.
    pub const fn with_barrier(self, barrier: bool) -> Self {
        Self { barrier, ..self }
    }

    pub(crate) fn apply(self, header: Header) -> Header {
        header.with_barrier(self.barrier).with_fences(self.acquire, self.release)
    }
}

/// The queue, the kernarg ring and the way of waiting of a new [`Stream`].
#[derive(Debug, Clone)]
#[must_use]
pub struct StreamOptions {
    queue: QueueOptions,
    wait: Wait,
    kernarg_place: KernargPlace,
    kernarg_bytes: usize,
    host_copy_limit: usize,
}

impl Default for StreamOptions {
    fn default() -> Self {
        Self {
            queue: QueueOptions::new(),
            wait: Wait::default(),
            kernarg_place: KernargPlace::Host,
            kernarg_bytes: 1 << 20,
            host_copy_limit: 16 << 10,
        }
    }
}

impl StreamOptions {
    /// The default queue and wait, and 1 MiB of kernargs in host memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// The size, priority and compute units of the queue that [`create`](Self::create) makes.
    pub fn queue(self, queue: QueueOptions) -> Self {
        Self { queue, ..self }
    }

    /// How to wait for this stream: in `synchronize`, on a full ring, for its buffers and on drop.
    ///
    /// With [`Wait::SPIN`], its events raise no interrupt either.
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }

    /// Where the arguments of its launches, prepared launches and graphs are kept.
    pub fn kernarg_place(self, kernarg_place: KernargPlace) -> Self {
        Self { kernarg_place, ..self }
    }

    /// The size of its kernarg ring, at least 4 KiB. One launch can use up to half of it.
    pub fn kernarg_bytes(self, kernarg_bytes: usize) -> Self {
        Self { kernarg_bytes, ..self }
    }

    /// The most bytes that a copy to or from the host moves with a kernel in the stream's own
    /// queue, 16 KiB by default. A larger one takes an engine, which starts later and leaves the
    /// compute units free.
    pub fn host_copy_limit(self, host_copy_limit: usize) -> Self {
        Self { host_copy_limit, ..self }
    }

    /// Creates a stream with a queue of its own.
    pub fn create(&self, gpu: Gpu) -> Result<Stream> {
        self.create_on(self.queue.create(gpu)?)
    }

    /// Creates a stream on a queue that exists: one of your own, a producer of a
    /// [`SharedQueue`](crate::raw::SharedQueue), or someone else's from [`Queue::from_raw`].
    ///
    /// It turns the queue's timestamps on. Streams that share a queue also fail together.
    pub fn create_on(&self, queue: Queue) -> Result<Stream> {
        if self.kernarg_bytes < SMALLEST_KERNARG_RING {
            return Err(error!(
                InvalidInput,
                "a kernarg ring of {} bytes is too small", self.kernarg_bytes
            )
            .with_fix(format_args!("give it at least {SMALLEST_KERNARG_RING}")));
        }
        queue.check()?;
        queue.enable_timestamps()?;
        let (gpu, &Self { wait, kernarg_place, kernarg_bytes, .. }) = (queue.gpu(), self);
        let allocate = || KernargMemory::new(gpu, kernarg_place, kernarg_bytes);
        let submitter = Submitter::new(queue, patiently(Some(&mut wait.start()), allocate)?, wait)?;
        Ok(Stream {
            submitter,
            hook: None,
            kernarg_place,
            overdue: None,
            ordering: None,
            has_had_own_ordering: false,
            agent: gpu.agent(),
            blitter: None,
            host_copy_limit: self.host_copy_limit,
            staging: Default::default(),
            copier: None,
        })
    }
}

impl Gpu {
    /// A stream with a queue of its own and the default [`StreamOptions`].
    #[doc(alias = "hipStreamCreate")]
    pub fn stream(self) -> Result<Stream> {
        StreamOptions::new().create(self)
    }
}
