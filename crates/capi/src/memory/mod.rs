//! Allocation and copies.
//!
//! A launch may hide an address anywhere, so it is not searched for any. Instead, memory that is
//! freed stays allocated until all the work that was queued before has completed.

mod blocks;

mod arena;
mod pool;

use std::ffi::c_void;
use std::ptr;

use hsa_dispatch::{Buffer, ErrorKind, Gpu, Result, Rows};

pub(crate) use blocks::{Block, check_apart, view};

use crate::boundary::{array, array_mut, invalid, null, required};
use crate::handle::{exclusive, shared};
use crate::{guard, hsad_gpu, hsad_status, hsad_stream};

/// Allocates the GPU's own memory, which holds whatever was there before.
///
/// Any thread. Release it with hsad_free.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_alloc(
    gpu: Option<&hsad_gpu>,
    bytes: usize,
    pointer: Option<&mut *mut c_void>,
) -> hsad_status {
    guard(|| allocate(pointer, || shared(gpu)?.gpu.alloc(bytes)))
}

/// Allocates zeroed, pinned host memory near the GPU, which the host and every GPU can use.
///
/// Any thread. Release it with hsad_free.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_alloc_host(
    gpu: Option<&hsad_gpu>,
    bytes: usize,
    pointer: Option<&mut *mut c_void>,
) -> hsad_status {
    guard(|| allocate(pointer, || shared(gpu)?.gpu.alloc_host(bytes)))
}

fn allocate(
    out: Option<&mut *mut c_void>,
    make: impl FnOnce() -> Result<Buffer<u8>>,
) -> Result<()> {
    let out = required(out, "pointer")?;
    *out = ptr::null_mut();
    *out = Block::add(make()?)?;
    Ok(())
}

/// Lets copies and operators use GPU memory from elsewhere, such as hipMalloc. Launches always can.
///
/// Any thread. It stays its owner's: call hsad_free, and wait for its work, before that frees it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_import(
    gpu: Option<&hsad_gpu>,
    pointer: *mut c_void,
    bytes: usize,
) -> hsad_status {
    guard(|| {
        let gpu = shared(gpu)?.gpu;
        if pointer.is_null() {
            return Err(null("pointer"));
        }
        if pointer.addr().saturating_add(bytes) > isize::MAX as usize {
            return Err(invalid(format_args!(
                "{bytes} bytes at {pointer:p} leave the address space"
            )));
        }
        // SAFETY: the caller vouches for the memory.
        Block::add(unsafe { Buffer::from_raw(gpu, pointer.cast(), bytes) }).map(drop)
    })
}

/// Gives an allocation up, without waiting. NULL is allowed.
///
/// Any thread. The memory stays until the work that any stream has queued so far is done, and for
/// as long as a prepared launch or graph has an argument that points into it.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_free(pointer: *mut c_void) -> hsad_status {
    guard(|| Block::free(pointer, None))
}

/// Lets kernels on another GPU use the allocation that `pointer` points into. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_allow_access(gpu: Option<&hsad_gpu>, pointer: *const c_void) -> hsad_status {
    guard(|| {
        let peer = shared(gpu)?.gpu;
        Block::of(pointer, "pointer")?.buffer().allow_access(peer)
    })
}

/// Queues a copy from any host memory to part of an allocation.
///
/// One thread per stream. It has taken the bytes when it returns, so `from` may change at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_upload(
    stream: Option<&mut hsad_stream>,
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
) -> hsad_status {
    guard(|| {
        let stream = &mut exclusive(stream)?.stream;
        // SAFETY: the caller orders the uses of its memory, and has `bytes` at `from`.
        let (mut to, from) = unsafe {
            (view(stream.gpu(), to, bytes, "to")?, array(from.cast::<u8>(), bytes, "from")?)
        };
        check_on_host(from, "from")?;
        stream.upload(&mut to, from)
    })
}

/// Waits for the stream, and then copies part of an allocation to any host memory.
///
/// One thread per stream. To go on without waiting, hsad_copy to memory from hsad_alloc_host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_download(
    stream: Option<&mut hsad_stream>,
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
) -> hsad_status {
    guard(|| {
        let stream = &mut exclusive(stream)?.stream;
        // SAFETY: the caller orders the uses of its memory, and has `bytes` at `to`.
        let (from, to) = unsafe {
            (view(stream.gpu(), from, bytes, "from")?, array_mut(to.cast::<u8>(), bytes, "to")?)
        };
        check_on_host(to, "to")?;
        if bytes != 0 && to.as_ptr().addr().abs_diff(from.address() as usize) < bytes {
            return Err(invalid("`to` and `from` overlap"));
        }
        stream.synchronize()?;
        from.read(to)
    })
}

/// Spares the host the crash of touching device memory.
pub(crate) fn check_on_host(bytes: &[u8], name: &str) -> Result<()> {
    let start = bytes.as_ptr().addr();
    let block = Block::around(start);
    let is_on_device = |buffer: &Buffer<u8>| {
        buffer.host_pointer().is_none() && start < buffer.address() as usize + buffer.len()
    };
    if block.is_some_and(|block| is_on_device(block.buffer())) {
        return Err(invalid(format_args!("`{name}` is device memory")).with_fix("use hsad_copy"));
    }
    Ok(())
}

/// Queues a copy between parts of allocations, on the host or on any GPU. They must not overlap.
///
/// One thread per stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_copy(
    stream: Option<&mut hsad_stream>,
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
) -> hsad_status {
    guard(|| {
        let stream = &mut exclusive(stream)?.stream;
        // SAFETY: the caller orders the uses of its memory.
        let [mut to, from] = unsafe { ends_of_copy(stream.gpu(), [to, from], [bytes; 2]) }?;
        check_apart([&to, &from], ["to", "from"])?;
        stream.copy(&mut to, &from)
    })
}

/// Queues a copy of `rows` of `width` bytes, as hipMemcpy2DAsync. A pitch is the bytes from one row's
/// start to the next, and a `from_pitch` of 0 repeats a row. No row of `to` may overlap one of `from`.
///
/// One thread per stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_copy_2d(
    stream: Option<&mut hsad_stream>,
    to: *mut c_void,
    to_pitch: usize,
    from: *const c_void,
    from_pitch: usize,
    width: usize,
    rows: usize,
) -> hsad_status {
    guard(|| {
        let stream = &mut exclusive(stream)?.stream;
        let (rows, bytes) = strided([to_pitch, from_pitch], width, rows);
        // SAFETY: the caller keeps the rows apart, and orders the uses of its memory.
        let [mut to, from] = unsafe { ends_of_copy(stream.gpu(), [to, from], bytes) }?;
        stream.copy_2d(&mut to, &from, rows)
    })
}

/// The rows of a copy, and the bytes that they span on each side. A size that is too large saturates.
pub(crate) fn strided(pitches: [usize; 2], width: usize, count: usize) -> (Rows, [usize; 2]) {
    let span = |pitch: usize| match width.min(count) {
        0 => 0,
        _ => pitch.saturating_mul(count - 1).saturating_add(width),
    };
    (Rows::new(count, width).target_pitch(pitches[0]).source_pitch(pitches[1]), pitches.map(span))
}

/// The views of a copy's target and source.
///
/// # Safety
/// As for [`view`].
unsafe fn ends_of_copy(
    gpu: Gpu,
    [to, from]: [*const c_void; 2],
    bytes: [usize; 2],
) -> Result<[Buffer<u8>; 2]> {
    // SAFETY: the caller rules out races.
    unsafe {
        if bytes == [0; 2] {
            return Ok([view(gpu, to, 0, "to")?, view(gpu, from, 0, "from")?]);
        }
        let blocks = [Block::of(to, "to")?, Block::of(from, "from")?];
        let only_on =
            (!map_for_each_other(blocks.each_ref().map(|block| block.buffer()))?).then_some(gpu);
        Ok([
            blocks[0].view(only_on, to, bytes[0], "to")?,
            blocks[1].view(only_on, from, bytes[1], "from")?,
        ])
    }
}

/// A copy between GPUs would map only its views, and the allocations would not learn of it.
/// Returns whether it is such a copy.
fn map_for_each_other([a, b]: [&Buffer<u8>; 2]) -> Result<bool> {
    let gpus = Gpu::from_agent(a.owner()).zip(Gpu::from_agent(b.owner()));
    let Some((of_a, of_b)) = gpus.filter(|(of_a, of_b)| of_a != of_b) else { return Ok(false) };
    match a.allow_access(of_b).and_then(|()| b.allow_access(of_a)) {
        // The copy then goes through the host.
        Err(refusal) if refusal.kind() == ErrorKind::Unsupported => Ok(true),
        mapped => mapped.map(|()| true),
    }
}
