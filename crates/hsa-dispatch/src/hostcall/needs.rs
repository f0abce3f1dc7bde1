//! What each kernel may ask of the host, so that a failure can be traced to it.

use std::collections::BTreeSet;

use code_object::{CodeObject, Hidden, Kernel, Scan};
use parking_lot::Mutex;

use super::listener::Server;
use super::unserved::Feature;
use crate::error::{Result, error};
use crate::executable::unloadable;
use crate::queue::QueueHandle;
use crate::runtime::Gpu;

/// By the kernel's name, which is all that a queue tells of its kernels in flight.
static NEEDS: Mutex<BTreeSet<(Need, String)>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Hostcalls,
    GridSync,
}

impl Need {
    /// Whether a kernel that `queue` may be running has this need.
    pub(super) fn is_in_flight(self, queue: &QueueHandle) -> bool {
        queue.kernels_in_flight().into_iter().any(|name| NEEDS.lock().contains(&(self, name)))
    }
}

/// What one code object may ask for.
#[derive(Debug)]
pub(crate) struct Needs {
    uses_phases: bool,
    pub(crate) scan: Scan,
}

impl Needs {
    pub(crate) fn of(bytes: &[u8], object: &CodeObject) -> Result<Self> {
        Ok(Self {
            uses_phases: object.has_phase_hostcalls,
            scan: Scan::new(bytes).map_err(unloadable)?,
        })
    }

    /// Refuses a kernel that would hang the GPU, and notes what any other may ask for.
    pub(crate) fn register(&self, kernel: &Kernel) -> Result<()> {
        let effects = self.scan.of(kernel);
        if effects.has_grid_sync {
            let ((feature, fix), name) = (Feature::GRID_SYNC.text(), kernel.demangled_name());
            return Err(error!(Unsupported, "the kernel {name} uses {feature}").with_fix(fix));
        }
        let hostcalls = kernel.declares(&Hidden::HostcallBuffer).then_some(Need::Hostcalls);
        let needs =
            hostcalls.into_iter().chain(effects.may_use_grid_sync.then_some(Need::GridSync));
        let name = kernel.symbol.trim_end_matches(".kd");
        NEEDS.lock().extend(needs.map(|need| (need, name.to_owned())));
        Ok(())
    }

    /// The value of a hidden argument that points to a service of the host, and 0 for other kinds.
    pub(crate) fn address(&self, gpu: Gpu, pointer: &Hidden) -> Result<u64> {
        let lacks_atomics = || gpu.host_pool().map(|pool| !pool.has_atomics_for(gpu.agent()));
        match pointer {
            Hidden::HostcallBuffer | Hidden::Heap if lacks_atomics()? => {
                Feature::HOSTCALLS.address()
            }
            Hidden::HostcallBuffer => Ok(Server::start(gpu, self.uses_phases)?.buffer.address()),
            Hidden::Heap => Ok(Server::start(gpu, self.uses_phases)?.heap),
            Hidden::PrintfBuffer => Feature::BUFFERED_PRINTF.address(),
            Hidden::MultigridSync => Feature::GRID_SYNC.address(),
            Hidden::DefaultQueue | Hidden::CompletionAction => Feature::DEVICE_ENQUEUE.address(),
            _ => Ok(0),
        }
    }
}
