//! Memory faults and hardware exceptions. Without a handler the runtime aborts the process.

use std::ffi::c_void;
use std::ptr;

use hsa_sys::*;

use crate::error::{Error, Result, call, error};
use crate::runtime::{Runtime, health, registry};
use crate::{hostcall, queue};

const REASONS: [(hsa_amd_memory_fault_reason_t, &str); 7] = [
    (HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT, "nothing is mapped there"),
    (HSA_AMD_MEMORY_FAULT_READ_ONLY, "it wrote to read-only memory"),
    (HSA_AMD_MEMORY_FAULT_NX, "it executed memory that holds no code"),
    (HSA_AMD_MEMORY_FAULT_HOST_ONLY, "only the host may use that memory"),
    (HSA_AMD_MEMORY_FAULT_DRAMECC, "a DRAM ECC error"),
    (HSA_AMD_MEMORY_FAULT_SRAMECC, "an SRAM ECC error"),
    (HSA_AMD_MEMORY_FAULT_HANG, "the GPU hung"),
];

pub(super) fn watch(api: &Api) -> Result<()> {
    // SAFETY: the handler uses no data, and is valid for as long as the process.
    unsafe { call!(api, hsa_amd_register_system_event_handler(Some(on_event), ptr::null_mut())) }
}

unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: the runtime passes an event that is valid during the call.
    let event = unsafe { &*event };
    let failure = match event.event_type {
        // SAFETY: the event's type selects this member of the union.
        HSA_AMD_GPU_MEMORY_FAULT_EVENT => describe(unsafe { &event.__bindgen_anon_1.memory_fault }),
        HSA_AMD_GPU_HW_EXCEPTION_EVENT => {
            error!(QueueFailed, "the GPU hung or failed, and was reset")
                .with_fix("see `sudo dmesg`, and restart the process")
        }
        _ => return HSA_STATUS_ERROR,
    };
    // The runtime reports only the first fault, so a later one on any GPU would be a silent hang.
    health::latch_fault(failure.with_kernels(queue::kernels_in_flight()));
    HSA_STATUS_SUCCESS
}

fn describe(fault: &hsa_amd_gpu_memory_fault_info_t) -> Error {
    let address = fault.virtual_address;
    let mut gpus = Runtime::running().into_iter().flat_map(Runtime::gpus);
    let gpu = gpus.find(|gpu| gpu.agent().as_raw() == fault.agent);
    let gpu = gpu.map_or("a GPU".into(), |gpu| gpu.to_string());
    let reasons = REASONS.iter().filter(|(bit, _)| fault.fault_reason_mask & bit != 0);
    let mut facts: Vec<String> = reasons.map(|&(_, reason)| reason.into()).collect();
    facts.extend(registry::nearest_buffer(address));
    let failure = hostcall::explain_fault(address).unwrap_or_else(|| {
        error!(
            MemoryFault,
            "memory fault on {gpu} at address {address:#x}: {}",
            facts.join(", and ")
        )
        .with_fix("check the kernel's indices and pointers, then restart the process")
    });
    failure.with_address(address)
}
