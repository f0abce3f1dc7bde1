//! One code object on the GPU, from its constructors to its destructors.

use std::sync::Arc;
use std::time::Duration;

use code_object::{CodeObject, KernelKind};

use crate::error::Result;
use crate::executable::{Executable, Loader};
use crate::hostcall::Needs;
use crate::launch::{Grid, Kernel, Plan};
use crate::lifetime::{Access, Resource};
use crate::progress::{wait_for, wait_in_drop, wait_of};
use crate::runtime::{Gpu, health};
use crate::signal::Wait;
use crate::stream::StreamOptions;

/// Constructors and destructors run inside calls that have no timeout of their own.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Loaded {
    pub(super) gpu: Gpu,
    pub(super) executable: Arc<Executable>,
    /// Keeps the executable until its launches are done.
    pub(super) resource: Arc<Resource>,
    needs: Needs,
    destructors: Vec<Kernel>,
}

impl Loaded {
    pub(super) fn new(gpu: Gpu, bytes: Box<[u8]>, object: &CodeObject) -> Result<Arc<Self>> {
        let needs = Needs::of(&bytes, object)?;
        let executable = Arc::new(Executable::load(gpu, bytes, object, Loader::Reader)?);
        let resource = Resource::new(Arc::clone(&executable), Some(gpu));
        resource.usage.finish_host_write();
        let mut loaded = Self { gpu, executable, resource, needs, destructors: Vec::new() };
        let of_kind = |kind| -> Result<Vec<Kernel>> {
            let kernels = object.kernels.iter().filter(|kernel| kernel.kind == kind);
            kernels.map(|kernel| loaded.bind(kernel, None)).collect()
        };
        let (constructors, destructors) = (of_kind(KernelKind::Init)?, of_kind(KernelKind::Fini)?);
        run_once(gpu, &constructors)
            .map_err(|cause| cause.during("a device constructor failed"))?;
        loaded.destructors = destructors;
        Ok(Arc::new(loaded))
    }

    pub(super) fn kernel(self: &Arc<Self>, metadata: &code_object::Kernel) -> Result<Kernel> {
        self.bind(metadata, Some(Arc::clone(self)))
    }

    fn bind(&self, metadata: &code_object::Kernel, owner: Option<Arc<Self>>) -> Result<Kernel> {
        let symbol = self.executable.kernel(&metadata.symbol)?;
        self.needs.register(metadata)?;
        let plan = Plan::new(self.gpu, metadata, symbol, &self.needs)?;
        Ok(Kernel::new(plan, Arc::clone(&self.resource), owner.map(|owner| owner as _)))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if self.destructors.is_empty() || health::alarmed() {
            return;
        }
        // No one is left to tell of a failure.
        let launches = self.resource.usage.pending(Access::Write);
        let wait = |stamp| wait_for(stamp, Some(&mut wait_in_drop(wait_of(stamp)).start()));
        let _ = launches
            .into_iter()
            .try_for_each(wait)
            .and_then(|()| run_once(self.gpu, &self.destructors));
    }
}

/// Runs each kernel with one work-item, as HIP does.
fn run_once(gpu: Gpu, kernels: &[Kernel]) -> Result<()> {
    if kernels.is_empty() {
        return Ok(());
    }
    let mut stream = StreamOptions::new().wait(Wait::default().timeout(PATIENCE)).create(gpu)?;
    for kernel in kernels {
        // SAFETY: whoever loaded the module vouched for its constructors and destructors.
        unsafe { stream.launch(kernel, Grid::items(1).group_size(1), ()) }?;
    }
    stream.synchronize()
}
