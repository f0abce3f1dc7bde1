//! Callbacks around each launch, for tracers and profilers in the same program.

use parking_lot::Mutex;

use super::Stream;
use crate::error::{Error, Result};
use crate::launch::{Grid, Kernel};
use crate::lifetime::Uses;
use crate::packet::Packet;
use crate::progress::{Event, Given, Request};

/// A launch, as a [`LaunchHook`] sees it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// The kernel.
    pub kernel: &'a Kernel,
    /// Its geometry.
    pub grid: &'a Grid,
}

/// Sees each launch of a [`Stream`], prepared ones and those of graphs too, on the launching thread.
pub trait LaunchHook: Send {
    /// The launch has passed its checks, and is about to be queued.
    fn before(&mut self, _launch: Launch<'_>) {}

    /// The doorbell has been rung for its packet, which has this id in the stream's queue.
    fn after(&mut self, _launch: Launch<'_>, _packet_id: u64) {}
}

impl Stream {
    /// Calls `hook` around each later launch, or stops doing so. Without one there is no cost.
    pub fn set_hook(&mut self, hook: Option<Box<dyn LaunchHook>>) -> Result<()> {
        self.submitter.set_hooked(hook.is_some()).map_err(Error::announce)?;
        self.hook = hook.map(Mutex::new);
        Ok(())
    }

    /// The slow path of `launches`, which are the request's first packets, with the hook around it.
    /// A copy among them is `None`.
    ///
    /// # Safety
    /// The caller vouches for what the packets do.
    pub(crate) unsafe fn submit_launches<'a>(
        &mut self,
        launches: impl Iterator<Item = Option<Launch<'a>>> + Clone,
        request: &Request<'_, dyn Uses + '_>,
        last: &mut dyn FnMut(Given<'_>) -> Packet,
    ) -> Result<Option<Event>> {
        let mut hook = self.hook.as_mut().map(Mutex::get_mut);
        if let Some(hook) = &mut hook {
            self.submitter.check(request)?;
            launches.clone().flatten().for_each(|launch| hook.before(launch));
        }
        let mut waiting = self.submitter.wait().start();
        // SAFETY: the caller vouches for the packets.
        let (first, event) = unsafe { self.submitter.submit(request, &mut waiting, last) }?;
        if let Some(hook) = hook {
            // All launches of a PM4 graph are in its one packet.
            let ids = (first..).map(|id| id.min(first + request.leading.len() as u64));
            launches.zip(ids).for_each(|(launch, id)| _ = launch.map(|it| hook.after(it, id)));
        }
        Ok(event)
    }
}
