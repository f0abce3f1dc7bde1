//! Order against a stream of HIP, in both directions, without a wait on the host.
//!
//! The two meet at a *crossing*: HIP's signal memory, which is a word to HIP and a signal to us.
//!
//! | Direction | It is 1, and then | It can be used again when |
//! |---|---|---|
//! | From HIP | HIP writes 0, for which a barrier packet of ours waits | our stream has let go of it |
//! | To HIP | a packet of ours makes it 0, for which HIP waits | HIP has also written [`PASSED`] |
//!
//! The side that sets it is always queued first. HIP puts many streams on few queues, so a wait that
//! came first could block the very write that it waits for.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;

use hsa_sys::*;
use parking_lot::Mutex;

use super::foreign::Buffers;
use super::{Stream, requested};
use crate::error::{Result, call, error};
use crate::launch::Args;
use crate::memory::is_known_memory;
use crate::progress::Event;
use crate::runtime::{Hip, Runtime, health};
use crate::signal::Signal;

/// What HIP writes once its wait is over. Arming the signal before that could hide the 0 from it.
const PASSED: i64 = -1;
const VALUE_OFFSET: usize = offset_of!(amd_signal_t, __bindgen_anon_1);

/// Oldest first. None is ever freed, as `hipFree` waits for the whole device.
static CROSSINGS: Mutex<VecDeque<Crossing>> = Mutex::new(VecDeque::new());

/// A `hipStream_t`, to order a [`Stream`] against. HIP is found in the process, and never loaded.
///
/// ```
/// # use hsa_dispatch::{Buffer, HipStream, Result, Stream};
/// # fn f(stream: &mut Stream, hip: HipStream, mut values: Buffer<f32>, run_in_hip: fn(u64)) -> Result<()> {
/// stream.fill(&mut values, 1.0)?;
/// stream.hand_to_hip(hip, (&mut values,))?;
/// run_in_hip(values.address());
/// stream.wait_for_hip(hip, (&mut values,))?;
/// let results = values.to_vec()?; // the first wait on the host
/// # Ok(()) }
/// ```
#[doc(alias = "hipStream_t")]
#[derive(Debug, Clone, Copy)]
pub struct HipStream {
    hip: &'static Hip,
    handle: *mut c_void,
}

// SAFETY: the handle is only given to HIP, whose functions are thread-safe.
unsafe impl Send for HipStream {}
// SAFETY: as above.
unsafe impl Sync for HipStream {}

impl HipStream {
    /// Borrows a stream. Null is the default stream of the calling thread's device at each use.
    ///
    /// It fails unless the process has loaded exactly one HIP.
    ///
    /// # Safety
    /// `handle` is a `hipStream_t` that outlives the result and its copies. From here on the process
    /// does not call `hipDeviceReset`, which frees memory that the library keeps.
    pub unsafe fn from_raw(handle: *mut c_void) -> Result<Self> {
        health::check_fork()?;
        Ok(Self { hip: Hip::find()?, handle })
    }

    /// The `hipStream_t`.
    pub fn as_raw(self) -> *mut c_void {
        self.handle
    }
}

impl Stream {
    /// Makes later work wait for what `hip` has queued so far, and see its results. The host does
    /// not wait.
    ///
    /// `buffers` are those that HIP's work uses, given as for a launch, or `()`. The host, other
    /// streams and a drop then wait for that work, even if this stream fails.
    pub fn wait_for_hip(&mut self, hip: HipStream, buffers: impl Args) -> Result<()> {
        let uses = Buffers::of(&buffers)?;
        self.cross(hip, |stream, crossing| {
            // SAFETY: `from_raw` vouched for the stream.
            unsafe { hip.hip.write(hip.handle, crossing.word(), 0) }?;
            crossing.last_value = 0;
            stream.submitter.await_signal(&crossing.signal, true, &uses)
        })
    }

    /// Makes what `hip` queues from now on wait for all work so far, and see its results. The host
    /// does not wait.
    ///
    /// `buffers` are those that HIP will use, given as for a launch, or `()`. HIP also waits for the
    /// work on other streams that conflicts with that. Keep them until
    /// [`wait_for_hip`](Self::wait_for_hip) has taken them back.
    ///
    /// HIP cannot be told of a failure. If this stream fails, HIP's goes on once our queue has
    /// stopped, with whatever the buffers hold. The event tells whether that happened.
    pub fn hand_to_hip(&mut self, hip: HipStream, buffers: impl Args) -> Result<Event> {
        let uses = Buffers::of(&buffers)?;
        self.cross(hip, |stream, crossing| {
            let event = stream.submitter.set_signal(&crossing.signal, &uses)?;
            crossing.last_value = 0;
            // SAFETY: `from_raw` vouched for the stream.
            unsafe {
                hip.hip.wait_for_zero(hip.handle, crossing.word())?;
                crossing.last_value = PASSED;
                hip.hip.write(hip.handle, crossing.word(), PASSED)?;
            }
            requested(event)
        })
    }

    /// Lends `queue` an armed crossing, whose `last_value` it keeps up to date.
    fn cross<R>(
        &mut self,
        hip: HipStream,
        queue: impl FnOnce(&mut Self, &mut Crossing) -> Result<R>,
    ) -> Result<R> {
        // This also has the stream let go of the crossings that it has passed.
        self.submitter.latest_work().map_err(|cause| self.submitter.report(cause, "submitting"))?;
        // SAFETY: `from_raw` vouched for the stream.
        unsafe { hip.hip.check_not_capturing(hip.handle) }?;
        let new = || Crossing::new(self.gpu().runtime(), hip.hip);
        let mut crossing = Crossing::take_idle().map_or_else(new, Ok)?;
        crossing.signal.arm();
        crossing.last_value = 1;
        let result = queue(self, &mut crossing);
        CROSSINGS.lock().push_back(crossing);
        result
    }
}

struct Crossing {
    signal: Arc<Signal>,
    /// The value that it has once all that was queued for it has run.
    last_value: i64,
}

impl Crossing {
    /// That signal memory is a signal's value is no documented interface, so the runtime confirms it.
    fn new(runtime: Runtime, hip: &Hip) -> Result<Self> {
        let (word, api) = (hip.allocate_signal_memory()?, runtime.api());
        if !is_known_memory(api, word) {
            let path = runtime.path().display();
            return Err(error!(Unsupported, "HIP runs on another HSA runtime than {path}")
                .with_fix("load HIP first, or name its runtime in HSA_DISPATCH_RUNTIME"));
        }
        let start = word.wrapping_byte_sub(VALUE_OFFSET).cast::<amd_signal_t>();
        let (handle, mut value) = (hsa_signal_t { handle: start as u64 }, ptr::null_mut());
        // SAFETY: an aligned signal lies in the page of `word`. The runtime checks a handle's magic
        // number, and HIP destroys the signal only with the memory.
        unsafe {
            if start.is_aligned()
                && (*start).kind == i64::from(AMD_SIGNAL_KIND_USER)
                && call!(api, hsa_amd_signal_value_pointer(handle, &mut value)).is_ok()
                && value.cast() == word
            {
                let signal = Arc::new(Signal::from_raw(runtime, handle));
                return Ok(Self { signal, last_value: 1 });
            }
        }
        Err(error!(Unsupported, "the signal memory of this HIP is not an HSA signal")
            .with_fix("synchronize the streams on the host"))
    }

    /// Those that are busy go to the back, so a stream that stands still does not hide the others'.
    fn take_idle() -> Option<Self> {
        const LOOKS: usize = 3;
        let mut crossings = CROSSINGS.lock();
        for _ in 0..LOOKS.min(crossings.len()) {
            let mut oldest = crossings.pop_front()?;
            let is_held = Arc::get_mut(&mut oldest.signal).is_none();
            if !is_held && oldest.signal.value() == oldest.last_value {
                return Some(oldest);
            }
            crossings.push_back(oldest);
        }
        None
    }

    fn word(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.signal.as_raw().handle as usize + VALUE_OFFSET)
    }
}
