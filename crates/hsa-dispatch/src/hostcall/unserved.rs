//! Features that are not served, and how a use of each gets its name.

use std::ptr;
use std::sync::OnceLock;

use code_object::{CodeObject, Kernel};

use crate::error::{Error, ErrorKind, Result, error};

/// Each feature's share of the reserved addresses. It is larger than any record that a kernel expects.
const SPAN: u64 = 1 << 20;

/// The start of addresses at which nothing will ever be mapped, unless there was no room for them.
static RESERVED: OnceLock<Option<u64>> = OnceLock::new();

/// A feature that a kernel reaches through a pointer. The address of its fault tells which.
#[derive(Clone, Copy)]
pub(super) enum Feature {
    BufferedPrintf,
    DeviceEnqueue,
    GridSync,
    /// On a machine that cannot serve them.
    Hostcalls,
}

impl Feature {
    const ALL: [Self; 4] =
        [Self::BufferedPrintf, Self::DeviceEnqueue, Self::GridSync, Self::Hostcalls];

    pub(super) fn address(self) -> Result<u64> {
        let start = RESERVED.get_or_init(|| {
            let (size, flags) =
                (SPAN as usize * Self::ALL.len(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            // SAFETY: this maps new addresses, and touches no existing ones.
            let start = unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
            (start != libc::MAP_FAILED).then_some(start.addr() as u64)
        });
        let start = start.ok_or_else(|| error!(OutOfResources, "the address space is full"))?;
        Ok(start + SPAN * self as u64)
    }

    fn name_and_fix(self) -> (&'static str, &'static str) {
        match self {
            Self::BufferedPrintf => (
                "buffered printf (OpenCL's, or -mprintf-kind=buffered), which is not supported",
                "use HIP's default printf, or write the values to a buffer",
            ),
            Self::DeviceEnqueue => {
                ("device enqueue, which is not supported", "launch the child kernel from the host")
            }
            Self::GridSync => (
                "grid sync, which is not supported",
                "split the kernel into two launches at the sync",
            ),
            Self::Hostcalls => (
                "printf, assert or device malloc, which need PCIe atomics that this machine lacks",
                "remove the call, or put the GPU in a slot that has atomics",
            ),
        }
    }
}

/// The error for a memory fault, if a kernel caused it by using one of these features.
pub(crate) fn explain_fault(address: u64) -> Option<Error> {
    let index = address.checked_sub((*RESERVED.get()?)?)? / SPAN;
    let (name, fix) = Feature::ALL.get(usize::try_from(index).ok()?)?.name_and_fix();
    Some(
        error!(MemoryFault, "a kernel used {name}")
            .with_fix(format_args!("{fix}, then restart the process")),
    )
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

/// Where a code object has the hardware barrier of a grid sync, which takes no pointer.
#[derive(Debug)]
pub(crate) struct GridSyncs {
    functions: Vec<String>,
    /// Whether one of them is not a kernel, so that any kernel might call it.
    is_callable: bool,
}

impl GridSyncs {
    pub(crate) fn find(bytes: &[u8], object: &CodeObject) -> Result<Self> {
        let functions = code_object::functions_with_grid_sync(bytes);
        let functions = functions.map_err(|cause| Error::new(ErrorKind::CodeObject, cause))?;
        let is_kernel = |name: &String| object.kernels.iter().any(|kernel| kernel.name == *name);
        Ok(Self { is_callable: !functions.iter().all(is_kernel), functions })
    }

    /// Fails if the kernel's own code has the barrier. Otherwise says whether it might reach one.
    pub(super) fn check(&self, kernel: &Kernel) -> Result<bool> {
        if !self.functions.contains(&kernel.name) {
            return Ok(self.is_callable);
        }
        let (name, fix) = Feature::GridSync.name_and_fix();
        Err(error!(Unsupported, "the kernel {} uses {name}", kernel.demangled_name()).with_fix(fix))
    }
}
