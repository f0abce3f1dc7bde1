//! Allocation and release in stream order.

use std::ffi::c_void;
use std::ptr;

use super::Block;
use crate::boundary::required;
use crate::handle::{create, destroy, exclusive, shared};
use crate::{guard, hsad_buffer_pool, hsad_gpu, hsad_status, hsad_stream};

/// An empty pool of the GPU's own memory, for hsad_stream_alloc. It keeps what it has allocated until
/// it is trimmed or destroyed, or any allocation runs short.
///
/// Any thread. Release it with hsad_buffer_pool_destroy.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_buffer_pool_create(
    gpu: Option<&hsad_gpu>,
    buffer_pool: Option<&mut *mut hsad_buffer_pool>,
) -> hsad_status {
    guard(|| create(buffer_pool, || shared(gpu)?.gpu.buffer_pool()))
}

/// The bytes of all its blocks, free or not. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_buffer_pool_held_bytes(
    buffer_pool: Option<&hsad_buffer_pool>,
    bytes: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let bytes = required(bytes, "bytes")?;
        shared(buffer_pool)?.held_bytes().map(|held| *bytes = held)
    })
}

/// Gives free blocks back to the driver, until it holds at most `bytes` or none is free. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_buffer_pool_trim(
    buffer_pool: Option<&hsad_buffer_pool>,
    bytes: usize,
) -> hsad_status {
    guard(|| shared(buffer_pool)?.trim(bytes))
}

/// Destroys a pool that no other call is using. Its allocations stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_buffer_pool_destroy(
    buffer_pool: *mut hsad_buffer_pool,
) -> hsad_status {
    // SAFETY: the caller gives the handle up.
    guard(|| unsafe { destroy(buffer_pool) })
}

/// Memory from a pool for the stream's later work, as hipMallocAsync gives it. Earlier work may still
/// be using it, so other streams and the host first have to wait for this point of the stream.
///
/// One thread per stream. Release it with hsad_stream_free, or with hsad_free.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_stream_alloc(
    stream: Option<&mut hsad_stream>,
    buffer_pool: Option<&hsad_buffer_pool>,
    bytes: usize,
    pointer: Option<&mut *mut c_void>,
) -> hsad_status {
    guard(|| {
        let pointer = required(pointer, "pointer")?;
        *pointer = ptr::null_mut();
        let stream = &mut exclusive(stream)?.stream;
        let mut buffer = stream.alloc(shared(buffer_pool)?, bytes)?;
        // A launch from C would not wait for the block's last user.
        stream.track((&mut buffer,))?;
        Block::add_pooled(buffer).map(|start| *pointer = start)
    })
}

/// Like hsad_free, for memory whose every use comes before this point of the stream. A pool's memory
/// can then go to the stream's next allocation at once, and no other stream is disturbed.
///
/// One thread per stream. NULL is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_stream_free(
    stream: Option<&mut hsad_stream>,
    pointer: *mut c_void,
) -> hsad_status {
    guard(|| Block::free(pointer, Some(&mut exclusive(stream)?.stream)))
}
