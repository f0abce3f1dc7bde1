//! The calls that have to do more than be recorded, once queues are intercepted.
//!
//! Each has the contract of the HSA function that it replaces, and passes its arguments on to it.

use std::ffi::{c_char, c_int};

use hsa_sys::*;

use super::calls::Id;
use super::{kernels, real};
use crate::queue;

pub(super) fn all() -> [(Id, *const ()); 10] {
    [
        (Id::hsa_queue_create, queue::create as _),
        (Id::hsa_amd_queue_create, queue::create_described as _),
        (Id::hsa_queue_destroy, queue::destroy as _),
        (Id::hsa_queue_inactivate, queue_inactivate as _),
        (Id::hsa_executable_freeze, executable_freeze as _),
        (Id::hsa_executable_destroy, executable_destroy as _),
        (Id::hsa_amd_profiling_set_profiler_enabled, set_profiler_enabled as _),
        (Id::hsa_amd_profiling_get_dispatch_time, get_dispatch_time as _),
        (Id::hsa_signal_silent_store_relaxed, signal_reset as _),
        (Id::hsa_signal_destroy, signal_destroy as _),
    ]
}

unsafe extern "C" fn queue_inactivate(raw: *mut hsa_queue_t) -> hsa_status_t {
    if let Some(queue) = queue::find(raw) {
        queue.mark_stopped();
    }
    // SAFETY: see the module.
    unsafe { real::hsa_queue_inactivate(raw) }
}

unsafe extern "C" fn executable_freeze(
    executable: hsa_executable_t,
    options: *const c_char,
) -> hsa_status_t {
    // SAFETY: see the module. It is frozen if the call succeeds.
    unsafe {
        let status = real::hsa_executable_freeze(executable, options);
        if status == HSA_STATUS_SUCCESS {
            kernels::learn(executable);
        }
        status
    }
}

unsafe extern "C" fn executable_destroy(executable: hsa_executable_t) -> hsa_status_t {
    kernels::forget(executable);
    // SAFETY: see the module.
    unsafe { real::hsa_executable_destroy(executable) }
}

/// The program cannot switch off the timestamps that we need.
unsafe extern "C" fn set_profiler_enabled(raw: *mut hsa_queue_t, enable: c_int) -> hsa_status_t {
    let is_timed = queue::find(raw).is_some_and(|queue| queue.is_timed());
    // SAFETY: see the module.
    unsafe { real::hsa_amd_profiling_set_profiler_enabled(raw, if is_timed { 1 } else { enable }) }
}

/// The program's signal holds the times of the barrier that completed it, not of its own packet.
unsafe extern "C" fn get_dispatch_time(
    agent: hsa_agent_t,
    signal: hsa_signal_t,
    time: *mut hsa_amd_profiling_dispatch_time_t,
) -> hsa_status_t {
    // SAFETY: see the module. `time` is writable, since the call has just written it.
    unsafe {
        let status = real::hsa_amd_profiling_get_dispatch_time(agent, signal, time);
        if status == HSA_STATUS_SUCCESS
            && let Some(own) = queue::times_of(signal)
        {
            time.write(own);
        }
        status
    }
}

/// This is how HIP readies a signal for its next packet, which may go to a queue that we don't see.
unsafe extern "C" fn signal_reset(signal: hsa_signal_t, value: hsa_signal_value_t) {
    queue::forget_times(signal);
    // SAFETY: see the module.
    unsafe { real::hsa_signal_silent_store_relaxed(signal, value) }
}

unsafe extern "C" fn signal_destroy(signal: hsa_signal_t) -> hsa_status_t {
    // Its times would otherwise be noted after it is gone, and stay for good.
    queue::collect_all();
    queue::forget_times(signal);
    // SAFETY: see the module.
    unsafe { real::hsa_signal_destroy(signal) }
}
