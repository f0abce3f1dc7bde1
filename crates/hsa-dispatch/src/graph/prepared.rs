//! One launch, checked once.

use std::borrow::Borrow;

use super::nodes::{Change, Nodes};
use super::use_set::{Levelled, UseSet};
use crate::error::Result;
use crate::launch::{Args, Argument, Grid, Kernel};
use crate::lifetime::Use;
use crate::memory::KernargPlace;
use crate::packet::Packet;
use crate::stream::Stream;

/// A launch with its packet and arguments built, for [`Stream::submit`].
///
/// It owns its buffers and module. A patch never disturbs a submission that is in flight, and
/// applies from the next.
#[derive(Debug)]
pub struct Prepared {
    pub(super) packet: Packet,
    pub(super) is_opaque: bool,
    kernel: Kernel,
    pub(super) nodes: Nodes,
}

impl Stream {
    /// Checks a launch that this stream, or any other on its GPU, can then submit. Nothing runs.
    pub fn prepare(
        &self,
        kernel: &Kernel,
        grid: impl Borrow<Grid>,
        args: impl Args,
    ) -> Result<Prepared> {
        let mut nodes = Nodes::new(self);
        nodes.push_launch(kernel, *grid.borrow(), &args)?;
        let mut prepared =
            Prepared { packet: Packet::NOTHING, is_opaque: false, kernel: kernel.clone(), nodes };
        prepared.refresh(Ok(Change::Uses)).map(|()| prepared)
    }
}

impl Levelled for Prepared {
    #[inline(always)]
    fn use_set(&self) -> &UseSet {
        &self.nodes.uses
    }

    fn each_by_level(&self, visit: &mut dyn FnMut(usize, Use<'_>)) {
        self.nodes.list[0].args.uses().for_each(|used| visit(0, used));
    }
}

impl Prepared {
    /// The kernel that it launches.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Its packet. The stream chooses the fences as it submits, and may add its signal.
    pub fn packet(&self) -> &Packet {
        &self.packet
    }

    /// Replaces the explicit argument at `index`. If that fails, nothing changes.
    #[inline]
    pub fn set_arg(&mut self, index: usize, argument: impl Argument) -> Result<()> {
        let change = self.nodes.set_arg(0, index, argument.value());
        self.refresh(change)
    }

    /// Replaces the grid. If that fails, nothing changes.
    pub fn set_grid(&mut self, grid: impl Borrow<Grid>) -> Result<()> {
        let change = self.nodes.set_grid(0, grid.borrow());
        self.refresh(change)
    }

    #[inline(always)]
    fn refresh(&mut self, change: Result<Change>) -> Result<()> {
        let Nodes { list, frames, .. } = &self.nodes;
        if let Ok(Change::Segment) = change {
            *self.packet.kernargs() = frames.address() + list[0].offset() as u64;
        } else {
            // Even a patch that failed may have moved to another frame.
            self.packet = self.nodes.packet(0);
            self.is_opaque = list[0].is_opaque || frames.place == KernargPlace::Device;
        }
        change.map(drop)
    }
}
