//! One launch, checked once.

use std::borrow::Borrow;

use super::Recording;
use crate::raw::Packet;
use crate::{Args, Argument, Grid, Kernel, Result, Stream};

/// A launch with its packet and arguments built, for [`Stream::submit`].
///
/// It owns its buffers and module. A patch never disturbs a submission that is in flight, and
/// applies from the next.
#[derive(Debug)]
pub struct Prepared {
    pub(crate) packet: Packet,
    pub(crate) is_opaque: bool,
    pub(crate) recording: Recording,
}

impl Stream {
    /// Checks a launch that this stream, or any other on its GPU, can then submit. Nothing runs.
    pub fn prepare(
        &self,
        kernel: &Kernel,
        grid: impl Borrow<Grid>,
        args: impl Args,
    ) -> Result<Prepared> {
        let mut recording = Recording::new(self);
        recording.push(0, kernel, *grid.borrow(), &args)?;
        Ok(Prepared { packet: recording.packet(0), is_opaque: recording.is_opaque(0), recording })
    }
}

impl Prepared {
    /// The kernel that it launches.
    pub fn kernel(&self) -> &Kernel {
        self.recording.launch(0).kernel
    }

    /// Its packet. The stream chooses the fences as it submits, and may add its signal.
    pub fn packet(&self) -> &Packet {
        &self.packet
    }

    /// Replaces the explicit argument at `index`. If that fails, nothing changes.
    pub fn set_arg(&mut self, index: usize, argument: impl Argument) -> Result<()> {
        self.recording.set_arg(0, index, argument.value()).map(|()| self.refresh())
    }

    /// Replaces the grid. If that fails, nothing changes.
    pub fn set_grid(&mut self, grid: impl Borrow<Grid>) -> Result<()> {
        self.recording.set_grid(0, grid.borrow()).map(|()| self.refresh())
    }

    #[inline]
    fn refresh(&mut self) {
        (self.packet, self.is_opaque) = (self.recording.packet(0), self.recording.is_opaque(0));
    }
}
