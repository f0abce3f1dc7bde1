//! Order against HIP's streams and other people's signals, and packets of the caller's own.

use std::ffi::c_void;
use std::sync::Arc;

use hsa_dispatch::raw::sys::{amd_signal_t, hsa_signal_t};
use hsa_dispatch::raw::{Packet, Signal};
use hsa_dispatch::{Event, HipStream, Result, Stream, bytemuck};

use crate::boundary::{array, invalid};
use crate::handle::exclusive;
use crate::{guard, hsad_event, hsad_status, hsad_stream, recorded};

/// Makes the stream's later work wait for what a hipStream_t has queued so far. The host does not
/// wait. NULL is HIP's default stream.
///
/// One thread per stream. HIP is found in the process, which must not call hipDeviceReset afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_stream_wait_for_hip(
    stream: Option<&mut hsad_stream>,
    hip_stream: *mut c_void,
) -> hsad_status {
    // SAFETY: the caller passes one of HIP's streams.
    let hip = || unsafe { HipStream::from_raw(hip_stream) };
    guard(|| exclusive(stream)?.stream.wait_for_hip(hip()?, ()))
}

/// Makes the later work of a hipStream_t wait for this stream's so far, as hsad_stream_wait_for_hip
/// does the other way. If this stream fails, HIP's goes on with whatever the memory holds.
///
/// One thread per stream. `event` may be NULL; otherwise it gets an event that tells of such a
/// failure, to release with hsad_event_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_stream_hand_to_hip(
    stream: Option<&mut hsad_stream>,
    hip_stream: *mut c_void,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller passes one of HIP's streams.
    let hip = || unsafe { HipStream::from_raw(hip_stream) };
    guard(|| with_event(stream, event, |stream| stream.hand_to_hip(hip()?, ())))
}

/// Makes the stream's later work wait until the hsa_signal_t with this handle is 0. The host does not
/// wait.
///
/// One thread per stream. Keep the signal, and keep it at 0, until later work has completed or the
/// stream has failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_stream_wait_signal(
    stream: Option<&mut hsad_stream>,
    signal: u64,
) -> hsad_status {
    guard(|| {
        let stream = &mut exclusive(stream)?.stream;
        // SAFETY: the caller passes a signal, and keeps it.
        stream.wait_signal(&unsafe { borrow(stream, signal) }?, ())
    })
}

/// Decrements the hsa_signal_t with this handle once the stream's work so far has completed, or has
/// failed.
///
/// One thread per stream. `event` may be NULL; otherwise it gets an event that tells the two apart, to
/// release with hsad_event_destroy. Keep the signal until that point has completed or failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_stream_set_signal(
    stream: Option<&mut hsad_stream>,
    signal: u64,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller passes a signal, and keeps it.
    let set = |stream: &mut Stream| stream.set_signal(&unsafe { borrow(stream, signal) }?, ());
    guard(|| with_event(stream, event, set))
}

/// Queues a copy of an AQL packet of 64 bytes, with its own header and completion signal. If it has no
/// signal it may carry the stream's, and then gets the barrier bit and a system-scope release.
///
/// One thread per stream. Keep its kernel and its signals until it has completed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_stream_submit_packet(
    stream: Option<&mut hsad_stream>,
    packet: *const c_void,
) -> hsad_status {
    // SAFETY: the caller has a packet there, and vouches for what it does.
    guard(|| unsafe {
        let bytes = array(packet.cast::<u8>(), size_of::<Packet>(), "packet")?;
        exclusive(stream)?.stream.submit_packet(bytemuck::pod_read_unaligned::<Packet>(bytes), ())
    })
}

fn with_event(
    stream: Option<&mut hsad_stream>,
    event: Option<&mut *mut hsad_event>,
    record: impl FnOnce(&mut Stream) -> Result<Event>,
) -> Result<()> {
    match event {
        Some(_) => recorded(stream, event, record),
        None => record(&mut exclusive(stream)?.stream).map(drop),
    }
}

/// # Safety
/// If `handle` could be a signal's, it is one that outlasts the stream's use of it.
unsafe fn borrow(stream: &Stream, handle: u64) -> Result<Arc<Signal>> {
    if handle == 0 || !(handle as *const amd_signal_t).is_aligned() {
        return Err(invalid(format_args!("{handle:#x} is not the handle of a signal")));
    }
    // SAFETY: the caller vouches for it.
    Ok(Arc::new(unsafe { Signal::from_raw(stream.gpu().runtime(), hsa_signal_t { handle }) }))
}
