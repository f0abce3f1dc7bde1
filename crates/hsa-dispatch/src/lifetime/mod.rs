//! What the GPU may still use, and when it is done with it.
//!
//! A stream counts its work in ticks, each of which ends with a packet that has a completion signal.
//! A launch stamps every [`Resource`] that it uses with the stream's current tick. The host and
//! other streams wait for the stamps that conflict with them, and a resource that is dropped early
//! is retired until all its stamps have completed.

mod retired;
mod spoiled;
mod stamp;
mod usage;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use parking_lot::Mutex;

pub(crate) use retired::{
    follow_up_with, release_finished, release_finished_with_others, releasing, stamps_of_retired,
};
pub(crate) use spoiled::Spoiled;
pub(crate) use stamp::{Epoch, Stamp, Stamps};
pub(crate) use usage::{Access, Origin, Usage, host_writes, note};

use crate::error::Result;
use crate::runtime::{Gpu, health};

/// What is released. The parts and aliases of a resource share it, and each retires its own share.
type Payload = Arc<dyn Send + Sync>;

/// Memory or code that is released only after the launches that use it.
pub(crate) struct Resource {
    pub(crate) usage: Usage,
    /// The GPUs that can reach it, or `None` for all of them. Parts and aliases share it.
    reach: Arc<Mutex<Option<Vec<Gpu>>>>,
    payload: Option<Payload>,
    /// One of its references is a buffer pool's.
    is_pooled: bool,
}

impl Resource {
    pub(crate) fn new(payload: impl Send + Sync + 'static, only_on: Option<Gpu>) -> Arc<Self> {
        Self::create(Arc::new(payload), only_on, false)
    }

    pub(crate) fn pooled(payload: impl Send + Sync + 'static, only_on: Option<Gpu>) -> Arc<Self> {
        Self::create(Arc::new(payload), only_on, true)
    }

    fn create(payload: Payload, only_on: Option<Gpu>, is_pooled: bool) -> Arc<Self> {
        let reach = Arc::new(Mutex::new(only_on.map(|gpu| vec![gpu])));
        Arc::new(Self { usage: Usage::default(), reach, payload: Some(payload), is_pooled })
    }

    /// The same memory, with no uses so far.
    pub(crate) fn alias(&self) -> Arc<Self> {
        let alias = self.sharing(Usage::spoiled_by(self.usage.failure()));
        alias.usage.expect_unseen_writers();
        self.usage.expect_unseen_writers();
        alias
    }

    /// A resource for bytes that this one gives up, unless something else could still use those.
    pub(crate) fn part(self: &Arc<Self>) -> Option<Arc<Self>> {
        is_held_by(self, 1 + usize::from(self.is_pooled))
            .then(|| self.sharing(self.usage.inherit()))
    }

    /// Whether the caller has the only way to its memory. Work that uses it may still be pending.
    #[inline]
    pub(crate) fn is_unshared(self: &Arc<Self>) -> bool {
        is_held_by(self, 1) && self.payload.as_ref().is_some_and(|payload| is_held_by(payload, 1))
    }

    fn sharing(&self, usage: Usage) -> Arc<Self> {
        let (reach, payload) = (Arc::clone(&self.reach), self.payload.clone());
        Arc::new(Self { usage, reach, payload, is_pooled: false })
    }

    pub(crate) fn is_reachable_from(&self, gpu: Gpu) -> bool {
        self.reach.lock().as_ref().is_none_or(|gpus| gpus.contains(&gpu))
    }

    pub(crate) fn is_host_memory(&self) -> bool {
        self.reach.lock().is_none()
    }

    /// Adds `gpu` to those that reach it, if `map` succeeds for the longer list.
    pub(crate) fn extend_reach(
        &self,
        gpu: Gpu,
        map: impl FnOnce(&[Gpu]) -> Result<()>,
    ) -> Result<()> {
        if let Some(gpus) = self.reach.lock().as_mut().filter(|gpus| !gpus.contains(&gpu)) {
            let wider = [gpus, &[gpu][..]].concat();
            map(&wider)?;
            *gpus = wider;
        }
        Ok(())
    }
}

#[inline(always)]
fn is_held_by<T: ?Sized>(shared: &Arc<T>, holders: usize) -> bool {
    let is_so = Arc::strong_count(shared) == holders;
    // ORDERING: Acquire pairs with the release in each other holder's drop.
    fence(Ordering::Acquire);
    is_so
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
    /// See [`Usage::is_current`].
    #[inline(always)]
    pub(crate) fn is_current(self, epoch: &Epoch) -> bool {
        self.resource.usage.is_current(self.access, epoch)
    }

    /// See [`Usage::is_renewable`].
    #[inline(always)]
    pub(crate) fn is_renewable(self, epoch: &Epoch) -> bool {
        self.resource.usage.is_renewable(self.access, epoch)
    }

    /// Stamps it for a stream on `gpu` that has ordered itself after what conflicts with it.
    pub(crate) fn stamp(self, epoch: &Epoch, gpu: Gpu) -> Origin {
        let Self { resource, access } = self;
        if self.is_renewable(epoch) {
            resource.usage.renew(access, epoch);
            return Origin::ThisGpu;
        }
        resource.usage.stamp(access, epoch, gpu.index(), resource.is_reachable_from(gpu))
    }
}

/// Everything that one submission uses.
///
/// The fast path has a concrete type, whose inlined `all` compiles to a few comparisons.
pub(crate) trait Uses {
    /// Whether each use passes `test`. Several uses of one resource may come as one.
    fn all(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool;

    /// Calls `visit` with each single use and its level. A level runs after all lower ones.
    fn each_by_level(&self, visit: &mut dyn FnMut(usize, Use<'_>)) {
        self.all(&mut |used| (visit(0, used), true).1);
    }

    /// Whether all carry the stamp of the current tick.
    #[inline(always)]
    fn are_current(&self, epoch: &Epoch) -> bool {
        self.all(&mut |used| used.is_current(epoch))
    }

    #[inline(always)]
    fn are_renewable(&self, epoch: &Epoch) -> bool {
        self.all(&mut |used| used.is_renewable(epoch))
    }

    #[inline(always)]
    fn renew(&self, epoch: &Epoch) {
        self.all(&mut |used| (used.resource.usage.renew(used.access, epoch), true).1);
    }

    /// Hears that the slow path has stamped them. Unless `is_repeatable`, they do not count as current.
    fn note_stamped(&self, _epoch: &Epoch, _is_repeatable: bool) {}
}

impl<const N: usize> Uses for [Use<'_>; N] {
    #[inline(always)]
    fn all(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        self.iter().copied().all(test)
    }
}
