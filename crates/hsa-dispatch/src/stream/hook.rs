//! Callbacks around each launch, for tracers and profilers in the same program.

use super::Stream;
use crate::{Grid, Kernel};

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
    pub(super) fn before_launch(&mut self, launch: Launch<'_>) {
        if let Some(hook) = &mut self.hook {
            hook.get_mut().before(launch);
        }
    }

    pub(super) fn after_launch(&mut self, launch: Launch<'_>, packet_id: u64) {
        if let Some(hook) = &mut self.hook {
            hook.get_mut().after(launch, packet_id);
        }
    }
}
