//! What each kernel may ask of the host, so that a failure can be traced to it.

use std::collections::BTreeSet;

use code_object::{CodeObject, Hidden, Kernel};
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
    /// The functions with the hardware barrier of a grid sync, which takes no pointer.
    grid_syncs: Vec<String>,
    /// Whether one of them is not a kernel, so that any kernel might call it.
    has_callable_sync: bool,
}

impl Needs {
    pub(crate) fn of(bytes: &[u8], object: &CodeObject) -> Result<Self> {
        let grid_syncs = code_object::functions_with_grid_sync(bytes).map_err(unloadable)?;
        let is_kernel = |name: &String| object.kernels.iter().any(|kernel| kernel.name == *name);
        let has_callable_sync = !grid_syncs.iter().all(is_kernel);
        Ok(Self { uses_phases: object.has_phase_hostcalls, grid_syncs, has_callable_sync })
    }

    /// Refuses a kernel that would hang the GPU, and notes what any other may ask for.
    pub(crate) fn register(&self, kernel: &Kernel) -> Result<()> {
        if self.grid_syncs.contains(&kernel.name) {
            let ((feature, fix), name) = (Feature::GRID_SYNC.text(), kernel.demangled_name());
            return Err(error!(Unsupported, "the kernel {name} uses {feature}").with_fix(fix));
        }
        let hostcalls = kernel.declares(&Hidden::HostcallBuffer).then_some(Need::Hostcalls);
        let needs = hostcalls.into_iter().chain(self.has_callable_sync.then_some(Need::GridSync));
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
