//! Allocation and copies.
//!
//! A launch may hide an address anywhere, so it is not searched for any. Instead, memory that is
//! freed stays allocated until all the work that was queued before has completed.

mod blocks;

use std::ffi::c_void;
use std::ptr;

use hsa_dispatch::{Buffer, ErrorKind, Gpu, Result};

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
    guard(|| if pointer.is_null() { Ok(()) } else { Block::free(pointer) })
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
fn check_on_host(bytes: &[u8], name: &str) -> Result<()> {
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
        if bytes != 0 {
            let blocks = [Block::of(to, "to")?, Block::of(from, "from")?];
            map_for_each_other(blocks.each_ref().map(|block| block.buffer()))?;
        }
        let gpu = stream.gpu();
        // SAFETY: the caller orders the uses of its memory.
        let (mut to, from) =
            unsafe { (view(gpu, to, bytes, "to")?, view(gpu, from, bytes, "from")?) };
        check_apart([&to, &from], ["to", "from"])?;
        stream.copy(&mut to, &from)
    })
}

/// A copy between GPUs would map only its views, and the allocations would not learn of it.
fn map_for_each_other([a, b]: [&Buffer<u8>; 2]) -> Result<()> {
    let Some((of_a, of_b)) = Gpu::from_agent(a.owner()).zip(Gpu::from_agent(b.owner())) else {
        return Ok(());
    };
    match a.allow_access(of_b).and_then(|()| b.allow_access(of_a)) {
        // The copy then goes through the host.
        Err(refusal) if refusal.kind() == ErrorKind::Unsupported => Ok(()),
        mapped => mapped,
    }
}
