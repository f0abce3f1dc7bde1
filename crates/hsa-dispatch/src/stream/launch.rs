//! Launches whose arguments go into the stream's kernarg ring.

use std::borrow::Borrow;

use super::{Launch, Stream};
use crate::error::{Result, error};
use crate::launch::{Args, Checked, Grid, Kernel, Pack};
use crate::lifetime::{Use, Uses};
use crate::packet::Packet;
use crate::progress::{Event, Request};

impl Stream {
    /// Checks a launch against the kernel's metadata, and queues it after the stream's other work.
    ///
    /// It also runs after the work on other streams that writes its buffers, or reads those that
    /// it writes. It waits only for room: in the ring, for its arguments, or in the ring of a
    /// stream that it has to follow.
    ///
    /// # Safety
    /// With this grid and these arguments, the kernel:
    /// - stays within the buffers that it is given;
    /// - writes only those passed as `&mut`. It may update others with atomics, if the host keeps no
    ///   slice of them and synchronizes before it reads them;
    /// - uses pointers that are not tracked only while they are valid and nothing races with it.
    ///
    /// During the call, no other thread reads or writes a variable of its module that it uses,
    /// or launches with a copy of an [`Arg`](crate::Arg) that it writes.
    #[doc(alias = "hipModuleLaunchKernel")]
    #[inline(always)]
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: impl Borrow<Grid>,
        args: impl Args,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe {
            if self.launch_fast(kernel, grid.borrow(), &args, false).is_some() {
                return Ok(());
            }
            // Copies, so that the fast path can keep the originals in registers.
            let (grid, args) = (*grid.borrow(), args);
            self.launch_slowly(kernel, &grid, &args, false).map(drop)
        }
    }

    /// Launches if that takes no wait and no system call, as for a launch like the one before.
    ///
    /// Otherwise it changes nothing and returns false, and only [`launch`](Self::launch) can do it or
    /// say what is wrong. So an interpreter can keep its lock for most launches.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline(always)]
    #[must_use]
    pub unsafe fn try_launch(&mut self, kernel: &Kernel, grid: &Grid, args: impl Args) -> bool {
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.launch_fast(kernel, grid, &args, false) }.is_some()
    }

    /// Like [`launch`](Self::launch), with an event on the dispatch packet itself. Waiting for it
    /// needs no second packet, and its [`timing`](Event::timing) is the kernel's.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline]
    pub unsafe fn launch_recorded(
        &mut self,
        kernel: &Kernel,
        grid: impl Borrow<Grid>,
        args: impl Args,
    ) -> Result<Event> {
        let grid = grid.borrow();
        // SAFETY: the caller vouches for the kernel.
        requested(match unsafe { self.launch_fast(kernel, grid, &args, true) } {
            Some(event) => event,
            // SAFETY: the caller vouches for the kernel.
            None => unsafe { self.launch_slowly(kernel, grid, &args, true) }?,
        })
    }

    /// Returns what `launch_slowly` would, or `None` if that has to do the launch.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline(always)]
    unsafe fn launch_fast(
        &mut self,
        kernel: &Kernel,
        grid: &Grid,
        args: &impl Pack,
        wants_event: bool,
    ) -> Option<Option<Event>> {
        let plan = kernel.plan();
        if !plan.is_routine(grid, args) {
            return None;
        }
        let uses = LaunchUses { kernel, args };
        let request = Request { kernargs: Some(plan.segment), wants_event, ..Request::new(&uses) };
        // SAFETY: the launch is routine, the segment is its own, and the caller vouches for the kernel.
        unsafe {
            self.submitter.try_submit(
                request,
                #[inline(always)]
                |given| {
                    let header = given.headers[usize::from(args.are_opaque(plan))];
                    (
                        header,
                        Packet::from(plan.write_routine(grid, args, given.kernargs, given.queue)),
                    )
                },
            )
        }
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    #[cold]
    #[inline(never)]
    unsafe fn launch_slowly(
        &mut self,
        kernel: &Kernel,
        grid: &Grid,
        args: &dyn Pack,
        wants_event: bool,
    ) -> Result<Option<Event>> {
        let checked = Checked::new(kernel.plan(), grid, args)?;
        let uses = LaunchUses { kernel, args };
        let request = Request {
            kernargs: Some(checked.segment),
            wants_event,
            ..Request::new(&uses as &dyn Uses)
        };
        // SAFETY: the segment is this launch's, and the caller vouches for the kernel.
        let submitted = unsafe {
            self.submit_launches(
                [Some(Launch { kernel, grid })].into_iter(),
                &request,
                &mut |given| Packet {
                    header: given.headers[usize::from(checked.is_opaque)],
                    ..checked.write(given.kernargs, Some(given.queue)).into()
                },
            )
        };
        submitted.map_err(|cause| kernel.plan().refusal(cause))
    }
}

/// The event of a submission that wanted one.
#[inline]
pub(crate) fn requested(event: Option<Event>) -> Result<Event> {
    event.ok_or_else(|| error!(Runtime, "the packet got no completion signal"))
}

struct LaunchUses<'a, A: ?Sized> {
    kernel: &'a Kernel,
    args: &'a A,
}

impl<A: Pack + ?Sized> Uses for LaunchUses<'_, A> {
    #[inline(always)]
    fn all(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        test(self.kernel.code()) && self.args.all_uses(test)
    }
}
