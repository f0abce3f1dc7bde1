//! A kernel that is ready to launch.

use std::fmt;
use std::sync::Arc;

use super::plan::Plan;
use crate::executable::KernelSymbol;
use crate::lifetime::{Access, Resource, Use};
use crate::runtime::Gpu;

/// A kernel of a [`Module`](crate::Module), which it keeps loaded. It is cheap to clone.
#[derive(Clone)]
pub struct Kernel(Arc<State>);

struct State {
    plan: Plan,
    code: Arc<Resource>,
    /// Holds off the module's destructors, unless this kernel is one of them.
    _owner: Option<Owner>,
}

type Owner = Arc<dyn Send + Sync>;

impl Kernel {
    pub(crate) fn new(plan: Plan, code: Arc<Resource>, owner: Option<Owner>) -> Self {
        Self(Arc::new(State { plan, code, _owner: owner }))
    }

    /// Its linker name.
    pub fn name(&self) -> &str {
        &self.metadata().name
    }

    /// Its parameters, segment sizes, limits and registers.
    pub fn metadata(&self) -> &code_object::Kernel {
        &self.0.plan.metadata
    }

    /// The GPU that it is loaded on.
    pub fn gpu(&self) -> Gpu {
        self.0.plan.gpu
    }

    /// What a packet of your own needs. Such a packet does not keep the module loaded.
    pub fn symbol(&self) -> KernelSymbol {
        self.0.plan.symbol
    }

    #[inline(always)]
    pub(crate) fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// A launch's use of the module. Launches do not conflict over it, even if they set its variables.
    #[inline(always)]
    pub(crate) fn code(&self) -> Use<'_> {
        Use { resource: &self.0.code, access: Access::Read }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name(), self.gpu())
    }
}
