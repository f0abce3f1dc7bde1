//! Lets `hsa-dispatch bench` measure a dispatcher of your own, in turns with its other paths.
//!
//! Implement [`Dispatcher`] in a crate of type `cdylib`, name it in [`export!`], and run
//! `hsa-dispatch bench --dispatcher target/release/libmine.so`. `examples/dispatcher.rs` is a whole
//! one. The benchmark owns the kernel and its buffers, and counts on the GPU what really ran.

pub mod raw;

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;
use std::time::Duration;

/// An error fails the row, with its text as the note.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One queue's worth of a dispatcher. All calls come from one thread, and several may exist at once.
pub trait Dispatcher: Sized {
    /// Makes a queue and whatever else the launches need. This is not timed.
    ///
    /// What `work` names lives until the dispatcher has been dropped.
    fn open(work: &Work<'_>) -> Result<Self>;

    /// Queues `count` launches, which may be more than the ring holds, and does not wait for them.
    fn enqueue(&mut self, count: u32) -> Result;

    /// Waits until all launches have completed, and the host can see what they wrote.
    fn finish(&mut self) -> Result;

    /// Both as one, where that is quicker. `count` is at least 1.
    fn run(&mut self, count: u32) -> Result {
        self.enqueue(count)?;
        self.finish()
    }

    /// Whether it does as the work says for `fence-scope`, `barrier-bit`, `kernarg-place`,
    /// `wait-mode` or `queue-size`. If not, the cases that set this factor are left out.
    fn follows(_factor: &str) -> bool {
        false
    }
}

/// The launch to repeat.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Work<'a> {
    /// The `libhsa-runtime64` that is running.
    pub runtime_path: &'a Path,
    /// The handle of the GPU.
    pub agent: u64,
    /// The handle of a memory pool for kernel arguments.
    pub kernarg_pool: u64,
    /// A dispatch packet that is ready to be copied into a queue. Its header has the barrier bit
    /// and fences of the case, and it has no completion signal. Its kernel is loaded, and its
    /// arguments are written; acquire them at system scope once, before the first launch.
    pub packet: [u32; 16],
    /// The size of those arguments, with the hidden ones.
    pub kernarg_bytes: usize,
    /// The code object, for a dispatcher that loads its own.
    pub code: &'a [u8],
    /// The kernel's name in it.
    pub kernel_name: &'a CStr,
    /// The packets in a ring.
    pub queue_size: u32,
    /// How long a wait spins before it blocks, or `None` if it never blocks.
    pub spin: Option<Duration>,
}

impl<'a> Work<'a> {
    /// # Safety
    /// The pointers in `work` are as `hsad_bench.h` describes them.
    unsafe fn from_raw(work: &'a raw::Work) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                runtime_path: OsStr::from_bytes(CStr::from_ptr(work.runtime_path).to_bytes())
                    .as_ref(),
                agent: work.agent,
                kernarg_pool: work.kernarg_pool,
                packet: work.packet,
                kernarg_bytes: work.kernarg_bytes,
                code: slice::from_raw_parts(work.code.cast(), work.code_bytes),
                kernel_name: CStr::from_ptr(work.kernel_name),
                queue_size: work.queue_size,
                spin: (work.spin_ns != u64::MAX).then(|| Duration::from_nanos(work.spin_ns)),
            }
        }
    }
}

/// Exports the functions of `hsad_bench.h` for a [`Dispatcher`]. A panic in it fails its row.
#[macro_export]
macro_rules! export {
    ($dispatcher:ty) => {
        $crate::export!(@each $dispatcher,
            hsad_bench_open open(work: *const $crate::raw::Work, state: *mut $crate::raw::State)
                -> $crate::raw::Message;
            hsad_bench_enqueue enqueue(state: $crate::raw::State, count: u32)
                -> $crate::raw::Message;
            hsad_bench_finish finish(state: $crate::raw::State) -> $crate::raw::Message;
            hsad_bench_run run(state: $crate::raw::State, count: u32) -> $crate::raw::Message;
            hsad_bench_follows follows(factor: *const ::std::ffi::c_char) -> bool;
            hsad_bench_close close(state: $crate::raw::State) -> ();
        );
    };
    (@each $dispatcher:ty, $($symbol:ident $glue:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $symbol($($name: $type),*) -> $result {
                // SAFETY: the benchmark calls it as `hsad_bench.h` says.
                unsafe { $crate::raw::glue::$glue::<$dispatcher>($($name),*) }
            }
        )*
    };
}
