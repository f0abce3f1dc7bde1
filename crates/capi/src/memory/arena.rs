//! Many allocations from one: arenas and splits.

use std::ffi::c_void;

use hsa_dispatch::Arena;

use super::{Block, allocate};
use crate::boundary::required;
use crate::handle::{create, destroy, exclusive, shared};
use crate::{guard, hsad_arena, hsad_gpu, hsad_status};

/// Allocates the GPU's own memory, to cut allocations from with no call to the driver.
///
/// Any thread. Release it with hsad_arena_destroy.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_arena_create(
    gpu: Option<&hsad_gpu>,
    bytes: usize,
    arena: Option<&mut *mut hsad_arena>,
) -> hsad_status {
    guard(|| create(arena, || shared(gpu)?.gpu.arena(bytes)))
}

/// Makes an arena of the allocation that starts at `pointer`, such as pinned memory. Its contents
/// stay, and the allocation itself is gone.
///
/// Any thread, while no other call, prepared launch or graph uses the allocation. Release the arena
/// with hsad_arena_destroy.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_arena_adopt(
    pointer: *mut c_void,
    arena: Option<&mut *mut hsad_arena>,
) -> hsad_status {
    guard(|| create(arena, || Block::take_all(pointer)?.into_arena()))
}

/// The next `bytes` of an arena, at a multiple of 256, as an allocation with bounds of its own.
///
/// One thread per arena. Release it with hsad_free; the arena does not hand it out again.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_arena_take(
    arena: Option<&mut hsad_arena>,
    bytes: usize,
    pointer: Option<&mut *mut c_void>,
) -> hsad_status {
    // An empty part would have the address of the next.
    guard(|| allocate(pointer, || exclusive(arena)?.take(bytes.max(1))))
}

/// The most bytes that hsad_arena_take can still give. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_arena_remaining(
    arena: Option<&hsad_arena>,
    bytes: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        *required(bytes, "bytes")? = shared::<Arena>(arena)?.remaining();
        Ok(())
    })
}

/// Destroys an arena that no other call is using. Its memory goes with the last of its parts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_arena_destroy(arena: *mut hsad_arena) -> hsad_status {
    // SAFETY: the caller gives the handle up.
    guard(|| unsafe { destroy(arena) })
}

/// Splits an allocation in two, of which the second starts at `pointer`. Each is then checked, kept
/// and freed apart, and the memory goes with the last.
///
/// Any thread, while no other call, prepared launch or graph uses the allocation.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_split(pointer: *mut c_void) -> hsad_status {
    guard(|| Block::split(pointer))
}
