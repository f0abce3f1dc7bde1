//! One launch, checked once.

use std::borrow::Borrow;

use super::Nodes;
use crate::error::Result;
use crate::launch::{Args, Argument, Grid, Kernel};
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
        nodes.push(0, kernel, *grid.borrow(), &args)?;
        Ok(Prepared { packet: nodes.packet(0), is_opaque: nodes.is_opaque(0), nodes })
    }
}

impl Prepared {
    /// The kernel that it launches.
    pub fn kernel(&self) -> &Kernel {
        self.nodes.launch(0).kernel
    }

    /// Its packet. The stream chooses the fences as it submits, and may add its signal.
    pub fn packet(&self) -> &Packet {
        &self.packet
    }

    /// Replaces the explicit argument at `index`. If that fails, nothing changes.
    pub fn set_arg(&mut self, index: usize, argument: impl Argument) -> Result<()> {
        self.nodes.set_arg(0, index, argument.value()).map(|()| self.refresh())
    }

    /// Replaces the grid. If that fails, nothing changes.
    pub fn set_grid(&mut self, grid: impl Borrow<Grid>) -> Result<()> {
        self.nodes.set_grid(0, grid.borrow()).map(|()| self.refresh())
    }

    #[inline]
    fn refresh(&mut self) {
        (self.packet, self.is_opaque) = (self.nodes.packet(0), self.nodes.is_opaque(0));
    }
}
