//! What the gate is built from. Its model has loom's versions of the same names.

use std::sync::LazyLock;
pub(super) use std::sync::atomic::AtomicBool;
use std::sync::atomic::{Ordering, compiler_fence};
pub(super) use std::thread::yield_now;

pub(super) use parking_lot::{Mutex, MutexGuard};

/// The owner's half of a full fence. It costs nothing, as [`heavy_fence`] pays for both.
#[inline(always)]
pub(super) fn light_fence() {
    compiler_fence(Ordering::SeqCst);
}

pub(super) fn has_heavy_fence() -> bool {
    static OFFERED: LazyLock<libc::c_long> =
        LazyLock::new(|| membarrier(libc::MEMBARRIER_CMD_QUERY));
    OFFERED.max(0) & libc::c_long::from(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0
}

/// Has every running thread of the process execute a full fence.
///
/// If a sandbox refuses that, it returns false, after a pause in which any store becomes visible.
pub(super) fn heavy_fence() -> bool {
    // Registering takes milliseconds once threads exist, so it waits for the first visitor.
    let fence = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0;
    let fenced =
        fence() || membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 && fence();
    if !fenced {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    fenced
}

fn membarrier(command: libc::c_int) -> libc::c_long {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) }
}
