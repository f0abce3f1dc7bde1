//! Streams.

use std::ffi::c_void;
use std::time::Duration;

use hsa_dispatch::raw::Queue;
use hsa_dispatch::{
    Gpu, KernargPlace, Priority, QueueOptions, Result, Stream, StreamOptions, Wait,
};

use crate::boundary::{Versioned, array, invalid, required};
use crate::handle::{create, destroy, exclusive, shared};
use crate::{guard, hsad_gpu, hsad_status, hsad_stream};

/// Spin for 100 microseconds, and then sleep until the GPU's interrupt.
pub const HSAD_WAIT_DEFAULT: u32 = 0;
/// Keep the core busy, for the lowest latency.
pub const HSAD_WAIT_SPIN: u32 = 1;
/// Sleep at once.
pub const HSAD_WAIT_BLOCK: u32 = 2;

/// A stream's flag: keep kernel arguments in the GPU's memory, which needs a large BAR.
pub const HSAD_STREAM_DEVICE_KERNARGS: u64 = 1;

/// What a `hsad_stream` holds.
#[derive(Debug)]
pub struct StreamState {
    pub(crate) stream: Stream,
    pub(crate) wait: Wait,
}

/// How to create a stream. A field that is 0 takes its default.
#[derive(Debug)]
#[repr(C)]
pub struct hsad_stream_options {
    /// The struct's sizeof.
    pub struct_size: usize,
    /// Any of the `HSAD_STREAM_` flags.
    pub flags: u64,
    /// The packets in its ring: a power of two, by default 4096.
    pub queue_size: usize,
    /// The size of its ring of kernel arguments, by default 1 MiB. One launch can use half.
    pub kernarg_bytes: usize,
    /// -1 for low, 0 for normal and 1 for high.
    pub priority: i32,
    /// One of the `HSAD_WAIT_` values, for the stream and its events.
    pub wait: u32,
    /// The limit of each such wait, also for room in a ring. By default there is none.
    pub timeout_ns: u64,
    /// The compute units that its kernels run on, by default all.
    pub compute_units: *const u32,
    /// The length of that array.
    pub compute_unit_count: usize,
    /// A `hsa_queue_t *` of this GPU to write to, instead of a new queue. It stays yours, must
    /// outlast the stream, and keeps its own size, priority and compute units.
    pub hsa_queue: *mut c_void,
    /// The most bytes that a copy to or from the host moves with a kernel in the stream's own queue,
    /// by default 16 KiB. A larger one takes a copy engine.
    pub host_copy_limit: usize,
}

// SAFETY: it begins with its size, and holds only integers and pointers, with no gaps.
unsafe impl Versioned for hsad_stream_options {
    const FIRST_SIZE: usize = 72;
}

impl hsad_stream_options {
    /// # Safety
    /// Its pointers are null, or what their documentation says.
    unsafe fn create(&self, gpu: Gpu) -> Result<StreamState> {
        let wait = self.wait()?;
        let mut options = StreamOptions::new().wait(wait);
        if self.kernarg_bytes != 0 {
            options = options.kernarg_bytes(self.kernarg_bytes);
        }
        if self.host_copy_limit != 0 {
            options = options.host_copy_limit(self.host_copy_limit);
        }
        match self.flags {
            0 => {}
            HSAD_STREAM_DEVICE_KERNARGS => options = options.kernarg_place(KernargPlace::Device),
            flags => return Err(invalid(format_args!("the flags {flags:#x} are unknown"))),
        }
        // SAFETY: the caller vouches for the pointers.
        let queue = unsafe { self.queue(gpu) }?;
        Ok(StreamState { stream: options.create_on(queue)?, wait })
    }

    pub(crate) fn wait(&self) -> Result<Wait> {
        let wait = match self.wait {
            HSAD_WAIT_DEFAULT => Wait::default(),
            HSAD_WAIT_SPIN => Wait::SPIN,
            HSAD_WAIT_BLOCK => Wait::BLOCK,
            other => return Err(invalid(format_args!("{other} is not a HSAD_WAIT_ value"))),
        };
        Ok(match self.timeout_ns {
            0 => wait,
            timeout => wait.timeout(Duration::from_nanos(timeout)),
        })
    }

    /// # Safety
    /// As for `create`.
    unsafe fn queue(&self, gpu: Gpu) -> Result<Queue> {
        if !self.hsa_queue.is_null() {
            if self.queue_size != 0 || self.priority != 0 || self.compute_unit_count != 0 {
                return Err(invalid("a hsa_queue keeps its size, priority and compute units")
                    .with_fix("leave those options 0"));
            }
            // SAFETY: the caller vouches for the queue.
            return unsafe { Queue::from_raw(gpu, self.hsa_queue.cast()) };
        }
        // SAFETY: the caller vouches for the array.
        unsafe { self.queue_options() }?.create(gpu)
    }

    /// # Safety
    /// As for `create`.
    pub(crate) unsafe fn queue_options(&self) -> Result<QueueOptions> {
        let mut options = QueueOptions::new().priority(match self.priority {
            -1 => Priority::Low,
            0 => Priority::Normal,
            1 => Priority::High,
            other => return Err(invalid(format_args!("the priority is {other}, not -1, 0 or 1"))),
        });
        if self.queue_size != 0 {
            let too_many = |_| invalid(format_args!("no queue has {} packets", self.queue_size));
            options = options.size(self.queue_size.try_into().map_err(too_many)?);
        }
        // SAFETY: the caller vouches for the array.
        let units = unsafe { array(self.compute_units, self.compute_unit_count, "compute_units") }?;
        if !units.is_empty() {
            options = options.compute_units(units.iter().copied());
        }
        Ok(options)
    }
}

/// Creates a stream with a queue of its own. `options` may be NULL.
///
/// Any thread. Release it with hsad_stream_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_stream_create(
    gpu: Option<&hsad_gpu>,
    options: *const hsad_stream_options,
    stream: Option<&mut *mut hsad_stream>,
) -> hsad_status {
    guard(|| {
        create(stream, || {
            let gpu = shared(gpu)?.gpu;
            if options.is_null() {
                return Ok(StreamState { stream: gpu.stream()?, wait: Wait::default() });
            }
            // SAFETY: the caller passes a struct of the size that it states, with valid pointers.
            unsafe { Versioned::read(options, "options")?.create(gpu) }
        })
    })
}

/// Waits for the work of a stream that no other call is using, and destroys it.
///
/// If that wait times out, or the last synchronization did, the work is aborted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_stream_destroy(stream: *mut hsad_stream) -> hsad_status {
    // SAFETY: the caller gives the handle up.
    guard(|| unsafe { destroy(stream) })
}

/// Waits until its work has completed and the host can read the results. One thread per stream.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_stream_synchronize(stream: Option<&mut hsad_stream>) -> hsad_status {
    guard(|| exclusive(stream)?.stream.synchronize())
}

/// Like hsad_stream_synchronize, for at most this long. One thread per stream.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_stream_synchronize_for(
    stream: Option<&mut hsad_stream>,
    timeout_ns: u64,
) -> hsad_status {
    guard(|| {
        let StreamState { stream, wait } = exclusive(stream)?;
        stream.synchronize_with(wait.timeout(Duration::from_nanos(timeout_ns)))
    })
}

/// Whether all its work has completed. It never waits. One thread per stream.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_stream_query(
    stream: Option<&mut hsad_stream>,
    done: Option<&mut bool>,
) -> hsad_status {
    guard(|| {
        let done = required(done, "done")?;
        exclusive(stream)?.stream.query().map(|is_done| *done = is_done)
    })
}

/// Takes its queue off the GPU, with any kernel that is running. The stream then only fails, and
/// so does whatever waits for it. One thread per stream; it must still be destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_stream_abort(stream: Option<&mut hsad_stream>) -> hsad_status {
    guard(|| exclusive(stream).map(|state| state.stream.abort()))
}
