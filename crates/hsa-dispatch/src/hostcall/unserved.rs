//! Features that are not served, and how a use of each gets its name.

use std::ptr;
use std::sync::OnceLock;

use crate::error::{Error, Result, error};

/// Each feature's share of the reserved addresses. It is larger than any record that a kernel expects.
const SPAN: u64 = 1 << 20;

/// The start of addresses at which nothing will ever be mapped, unless there was no room for them.
static RESERVED: OnceLock<Option<u64>> = OnceLock::new();

/// Each feature's name, and what to do instead.
const FEATURES: [(&str, &str); 4] = [
    (
        "buffered printf (OpenCL's, or -mprintf-kind=buffered), which is not supported",
        "use HIP's default printf, or write the values to a buffer",
    ),
    ("device enqueue, which is not supported", "launch the child kernel from the host"),
    ("grid sync, which is not supported", "split the kernel into two launches at the sync"),
    (
        "printf, assert or device malloc, which need PCIe atomics that this machine lacks",
        "remove the call, or put the GPU in a slot that has atomics",
    ),
];

/// A feature that a kernel reaches through a pointer. The address of its fault tells which.
#[derive(Clone, Copy)]
pub(super) struct Feature(usize);

impl Feature {
    pub(super) const BUFFERED_PRINTF: Self = Self(0);
    pub(super) const DEVICE_ENQUEUE: Self = Self(1);
    pub(super) const GRID_SYNC: Self = Self(2);
    pub(super) const HOSTCALLS: Self = Self(3);

    pub(super) fn address(self) -> Result<u64> {
        let start = RESERVED.get_or_init(|| {
            let (size, flags) =
                (SPAN as usize * FEATURES.len(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            // SAFETY: this maps new addresses, and touches no existing ones.
            let start = unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
            (start != libc::MAP_FAILED).then_some(start.addr() as u64)
        });
        let start = start.ok_or_else(|| error!(OutOfResources, "the address space is full"))?;
        Ok(start + SPAN * self.0 as u64)
    }

    pub(super) fn text(self) -> (&'static str, &'static str) {
        FEATURES[self.0]
    }
}

/// The error for a memory fault, if a kernel caused it by using one of these features.
pub(crate) fn explain_fault(address: u64) -> Option<Error> {
    let index = address.checked_sub((*RESERVED.get()?)?)? / SPAN;
    let (name, fix) = FEATURES.get(usize::try_from(index).ok()?)?;
    let fix = format!("{fix}, then restart the process");
    Some(error!(MemoryFault, "a kernel used {name}").with_fix(fix))
}

/// The error for a hostcall other than `printf`.
pub(super) fn refuse_service(service: u32) -> Error {
    let (name, fix) = match service {
        1 => ("a host function call".into(), "call the function between two launches"),
        3 => ("device malloc".into(), "allocate on the host, and pass the buffer as an argument"),
        4 => ("the address sanitizer's report".into(), "run it under HIP to see the report"),
        _ => (format!("hostcall service {service}"), "run it under HIP"),
    };
    error!(Unsupported, "a kernel used {name}, which is not supported").with_fix(fix)
}
