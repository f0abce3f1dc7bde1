//! Intercepts the queues of `hsa_amd_queue_create`, which takes a list of descriptions.
//!
//! The runtime has no intercepting form of that call. So it first makes the queues as asked, and
//! thereby judges the descriptions. Each queue for AQL packets is then exchanged for an intercepted
//! one with the same size, callback, priority and compute units.

use std::ffi::c_void;
use std::ptr;

use hsa_sys::*;

use super::create::{self, Request};
use super::{ErrorCallback, collector};
use crate::hsa::real;

const VERSION: u16 = 1;
const COMPUTE_ENGINE: u8 = 0;
const PACKET_BYTES: u32 = 64;

/// Version 1 of `hsa_amd_queue_create_desc_t`. `cu_mask` to `cu_mask_bits` are the compute engine's.
#[repr(C)]
pub(crate) struct Description {
    version: u16,
    /// Where the ring is to lie. That of an intercepted queue is always in the host's memory.
    _placement: u16,
    engine: u8,
    ring_bytes: u32,
    priority: hsa_amd_queue_priority_t,
    callback: Option<ErrorCallback>,
    data: *mut c_void,
    /// The result, or null.
    queue: *mut hsa_queue_t,
    cu_mask: *const u32,
    kind: hsa_queue_type32_t,
    private_bytes: u32,
    cu_mask_bits: u32,
    _reserved: [u32; 9],
}

const _: () = assert!(size_of::<Description>() == 96);

/// Stands in for `hsa_amd_queue_create`.
///
/// # Safety
/// As for that function.
pub(crate) unsafe extern "C" fn create_described(
    agent: hsa_agent_t,
    descriptions: *mut Description,
    count: u32,
) -> hsa_status_t {
    // Another version may have another size, so nothing is known of it or of what follows it.
    // SAFETY: there are `count` descriptions, and those before this one had our size.
    let is_known = |&index: &usize| unsafe { (*descriptions.add(index)).version } == VERSION;
    let listed = if descriptions.is_null() { 0 } else { count as usize };
    let known = (0..listed).take_while(is_known).count();
    // SAFETY: the first `known` descriptions are writable, and the call gets its caller's arguments.
    let status = unsafe {
        // A call that fails early may leave the results as they were.
        (0..known).for_each(|index| (*descriptions.add(index)).queue = ptr::null_mut());
        real::hsa_amd_queue_create(agent, descriptions.cast(), count)
    };
    let Some((session, _)) = collector::interception() else { return status };
    let mut has_missed = known < listed && status == HSA_STATUS_SUCCESS;
    for index in 0..known {
        // SAFETY: as above. The runtime has accepted each description that has a queue.
        unsafe {
            let description = &mut *descriptions.add(index);
            if !description.queue.is_null() && description.engine == COMPUTE_ENGINE {
                has_missed |= !exchange(agent, description);
            }
        }
    }
    if has_missed {
        let note = "hsa_amd_queue_create made a queue whose packets are not traced: it is \
                    cooperative or of an unknown version, or no queue was left to intercept it";
        session.note(note.into());
    }
    status
}

/// Returns false if the program has to keep its plain queue.
///
/// # Safety
/// The runtime has just made `description.queue` from this description.
unsafe fn exchange(agent: hsa_agent_t, description: &mut Description) -> bool {
    let Description {
        kind, callback, data, private_bytes, priority, cu_mask, cu_mask_bits, ..
    } = *description;
    let size = description.ring_bytes / PACKET_BYTES;
    let request =
        Request { agent, size, kind, callback, data, private_bytes, group_bytes: u32::MAX };
    // The runtime says this when it had to reduce a mask to the units that the process may use.
    let is_set = |status| [HSA_STATUS_SUCCESS, HSA_STATUS_CU_MASK_REDUCED].contains(&status);
    // SAFETY: the callback and the mask are the program's, and no one else knows either queue yet.
    unsafe {
        let Some(Ok(queue)) = create::intercepted(request) else { return false };
        let is_alike = (priority == HSA_AMD_QUEUE_PRIORITY_NORMAL
            || is_set(real::hsa_amd_queue_set_priority(queue, priority)))
            && (cu_mask_bits == 0
                || is_set(real::hsa_amd_queue_cu_set_mask(queue, cu_mask_bits, cu_mask)));
        create::destroy(if is_alike { ptr::replace(&mut description.queue, queue) } else { queue });
        is_alike
    }
}
