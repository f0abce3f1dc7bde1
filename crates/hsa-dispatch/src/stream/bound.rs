//! A kernel with its geometry and its stream, called like a function.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::fmt;

use super::Stream;
use crate::error::Result;
use crate::launch::{Args, Grid, Kernel};
use crate::progress::Event;
use crate::signal::Timing;

/// A kernel whose grid and stream are fixed, so that each call gives only the arguments.
///
/// It borrows the stream, so nothing else can come between its launches:
///
/// ```compile_fail,E0499
/// # fn f(mut stream: hsa_dispatch::Stream, kernel: hsa_dispatch::Kernel, grid: hsa_dispatch::Grid) -> hsa_dispatch::Result<()> {
/// let mut bound = stream.bind(&kernel, grid)?;
/// stream.record()?;
/// bound.synchronize()
/// # }
/// ```
pub struct BoundKernel<'a> {
    stream: &'a mut Stream,
    kernel: Kernel,
    grid: Grid,
    on_timing: Option<Box<dyn FnMut(Timing) + Send + 'a>>,
    unreported: VecDeque<Event>,
}

impl Stream {
    /// Fixes a kernel and its grid, which is checked now.
    pub fn bind(&mut self, kernel: &Kernel, grid: impl Borrow<Grid>) -> Result<BoundKernel<'_>> {
        let grid = *grid.borrow();
        kernel.plan().check_geometry(&grid)?;
        Ok(BoundKernel {
            stream: self,
            kernel: kernel.clone(),
            grid,
            on_timing: None,
            unreported: VecDeque::new(),
        })
    }
}

impl<'a> BoundKernel<'a> {
    /// Reports the start and end of each later dispatch, from the GPU's timestamps, in order.
    ///
    /// The callback runs on this thread: in a later [`invoke`](Self::invoke) if the dispatch has
    /// completed by then, and otherwise in [`synchronize`](Self::synchronize) or on drop.
    #[must_use]
    pub fn on_timing(mut self, callback: impl FnMut(Timing) + Send + 'a) -> Self {
        self.on_timing = Some(Box::new(callback));
        self
    }

    /// Launches the kernel.
    ///
    /// # Safety
    /// As for [`Stream::launch`].
    #[inline]
    pub unsafe fn invoke(&mut self, args: impl Args) -> Result<()> {
        if self.on_timing.is_none() {
            // SAFETY: the caller vouches for the kernel.
            return unsafe { self.stream.launch(&self.kernel, self.grid, args) };
        }
        self.report_completed()
            .map_err(|cause| self.stream.submitter.report(cause, "submitting"))?;
        // SAFETY: as above.
        let event = unsafe { self.stream.launch_recorded(&self.kernel, self.grid, args) }?;
        self.unreported.push_back(event);
        Ok(())
    }

    /// Waits for the stream, and reports the remaining timings.
    pub fn synchronize(&mut self) -> Result<()> {
        let finished = self.stream.synchronize();
        // After a failure, the dispatches before it still have their timings.
        finished.and(self.report_completed())
    }

    fn report_completed(&mut self) -> Result<()> {
        while let Some((oldest, callback)) = self.unreported.front().zip(self.on_timing.as_mut())
            && oldest.look()?
        {
            let timing = oldest.timing()?;
            self.unreported.pop_front();
            callback(timing);
        }
        Ok(())
    }
}

impl Drop for BoundKernel<'_> {
    fn drop(&mut self) {
        if !self.unreported.is_empty() && !std::thread::panicking() && !self.stream.is_overdue() {
            // A failure stays latched in the stream.
            let _ = self.stream.drain(self.stream.submitter.wait());
            let _ = self.report_completed();
        }
    }
}

impl fmt::Debug for BoundKernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BoundKernel({:?} on {:?})", self.kernel, self.stream)
    }
}
