//! What the GPU may still use, and when it is done with it.
//!
//! A stream counts its work in ticks, each of which ends with a packet that has a completion signal.
//! A launch stamps every [`Resource`] that it uses with the stream's current tick. The host and
//! other streams wait for the stamps that conflict with them, and a resource that is dropped early
//! is retired until all its stamps have completed.

mod retired;
mod stamp;
mod usage;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use retired::{release_all_finished, release_some_finished, stamps_of_retired};
pub(crate) use stamp::{Epoch, Stamp, Stamps};
pub(crate) use usage::{Access, Origin, Usage};

use crate::Gpu;
use crate::runtime::health;

/// Memory or code that is released only after the launches that use it.
pub(crate) struct Resource {
    pub(crate) usage: Usage,
    /// The GPUs that can reach it, or `None` for all of them. Aliases share it.
    reach: Arc<Mutex<Option<Vec<Gpu>>>>,
    payload: Option<Box<dyn Send + Sync>>,
}

impl Resource {
    pub(crate) fn new(payload: impl Send + Sync + 'static, only_on: Option<Gpu>) -> Arc<Self> {
        let reach = Arc::new(Mutex::new(only_on.map(|gpu| vec![gpu])));
        Arc::new(Self { usage: Usage::default(), reach, payload: Some(Box::new(payload)) })
    }

    /// The same memory, with no uses so far.
    pub(crate) fn alias(self: &Arc<Self>) -> Arc<Self> {
        let (usage, reach) = (Usage::default(), Arc::clone(&self.reach));
        usage.expect_unseen_writers();
        self.usage.expect_unseen_writers();
        Arc::new(Self { usage, reach, payload: Some(Box::new(Arc::clone(self))) })
    }

    pub(crate) fn is_reachable_from(&self, gpu: Gpu) -> bool {
        self.reach.lock().as_ref().is_none_or(|gpus| gpus.contains(&gpu))
    }

    /// Adds `gpu` to those that reach it, if `map` succeeds for the longer list.
    pub(crate) fn extend_reach(
        &self,
        gpu: Gpu,
        map: impl FnOnce(&[Gpu]) -> crate::Result<()>,
    ) -> crate::Result<()> {
        if let Some(gpus) = self.reach.lock().as_mut().filter(|gpus| !gpus.contains(&gpu)) {
            let wider = [gpus, &[gpu][..]].concat();
            map(&wider)?;
            *gpus = wider;
        }
        Ok(())
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        match self.payload.take() {
            // A lock may have been held at the fork, and the memory is not the child's to release.
            payload if health::forked() => std::mem::forget(payload),
            Some(payload) => retired::retire(payload, self.usage.pending(Access::Write)),
            None => {}
        }
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resource").finish_non_exhaustive()
    }
}

/// One launch's or copy's use of a resource.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Use<'a> {
    pub(crate) resource: &'a Arc<Resource>,
    pub(crate) access: Access,
}

impl Use<'_> {
    /// See [`Usage::claim`].
    #[inline(always)]
    pub(crate) fn claim(self, epoch: &Epoch) -> bool {
        self.resource.usage.claim(self.access, epoch)
    }
}

/// Everything that one submission uses.
pub(crate) trait Uses {
    /// Calls `visit` for each use, until it returns false. Returns whether it never did.
    fn all(&self, visit: &mut dyn FnMut(Use<'_>) -> bool) -> bool;
}

impl<const N: usize> Uses for [Use<'_>; N] {
    fn all(&self, visit: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        self.iter().all(|&used| visit(used))
    }
}
