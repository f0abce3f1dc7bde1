//! Launches that are checked once and submitted many times.

use std::ffi::c_void;

use hsa_dispatch::{ArgPointers, Packed, Prepared, Result};

use crate::boundary::array;
use crate::handle::{create, destroy, exclusive, shared};
use crate::recorded_args::{Given, Kept};
use crate::{guard, read_grid, recorded};
use crate::{hsad_event, hsad_grid, hsad_kernel, hsad_prepared, hsad_status, hsad_stream};

/// What a `hsad_prepared` holds.
#[derive(Debug)]
pub struct PreparedState {
    prepared: Prepared,
    kept: Kept,
}

/// Checks a launch as hsad_launch does, for any stream of this GPU to submit. Nothing runs.
///
/// One thread per stream. The result keeps its kernel, and the allocations that its arguments point
/// into. Release it with hsad_prepared_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_prepare(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const *mut c_void,
    arg_count: usize,
    prepared: Option<&mut *mut hsad_prepared>,
) -> hsad_status {
    // SAFETY: the caller passes a grid, and a pointer to each argument.
    let make = || unsafe { prepare(stream, kernel, grid, Given::pointers(args, arg_count)?) };
    guard(|| create(prepared, make))
}

/// Like hsad_prepare, with the arguments in one buffer.
///
/// One thread per stream. Release the result with hsad_prepared_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_prepare_packed(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const c_void,
    bytes: usize,
    prepared: Option<&mut *mut hsad_prepared>,
) -> hsad_status {
    // SAFETY: the caller passes a grid, and has `bytes` at `args`.
    let make = || unsafe { prepare(stream, kernel, grid, Given::packed(args, bytes)?) };
    guard(|| create(prepared, make))
}

/// # Safety
/// As for [`read_grid`] and `ArgPointers::new`.
unsafe fn prepare(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: Given<'_>,
) -> Result<PreparedState> {
    let (stream, kernel) = (&exclusive(stream)?.stream, &shared(kernel)?.kernel);
    // SAFETY: the caller vouches for the pointers, and `Kept` sees only what was accepted.
    unsafe {
        let grid = read_grid(grid)?;
        let prepared = match args {
            Given::Pointers(pointers) => stream.prepare(kernel, grid, ArgPointers::new(pointers)),
            Given::Packed(bytes) => stream.prepare(kernel, grid, Packed(bytes)),
        }?;
        Ok(PreparedState { prepared, kept: Kept::new(kernel, args) })
    }
}

/// Queues a prepared launch, which is little more than a copy of its packet.
///
/// One thread per stream; several streams may submit it at once. `event` may be NULL; otherwise it
/// gets an event that times this kernel, to release with hsad_event_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_submit(
    stream: Option<&mut hsad_stream>,
    prepared: Option<&hsad_prepared>,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller vouches for the kernel.
    guard(|| unsafe {
        if event.is_some() {
            return recorded(stream, event, move |stream| {
                stream.submit_recorded(&shared(prepared)?.prepared)
            });
        }
        exclusive(stream)?.stream.submit(&shared(prepared)?.prepared)
    })
}

/// Replaces the argument at `index` with a copy of `value`, from the next submission on.
///
/// One thread per prepared launch. Submissions in flight keep the old value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_prepared_set_arg(
    prepared: Option<&mut hsad_prepared>,
    index: usize,
    value: *const c_void,
    bytes: usize,
) -> hsad_status {
    guard(|| {
        let PreparedState { prepared, kept } = exclusive(prepared)?;
        // SAFETY: the caller has `bytes` at `value`.
        let value = unsafe { array(value.cast(), bytes, "value") }?;
        kept.replace(index, value, |arg| prepared.set_arg(index, arg))
    })
}

/// Replaces the grid, from the next submission on. One thread per prepared launch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_prepared_set_grid(
    prepared: Option<&mut hsad_prepared>,
    grid: *const hsad_grid,
) -> hsad_status {
    // SAFETY: the caller passes a grid of the size that it states.
    guard(|| exclusive(prepared)?.prepared.set_grid(unsafe { read_grid(grid) }?))
}

/// Destroys a prepared launch that no other call is using. Its submissions still run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_prepared_destroy(prepared: *mut hsad_prepared) -> hsad_status {
    // SAFETY: the caller gives the handle up.
    guard(|| unsafe { destroy(prepared) })
}
