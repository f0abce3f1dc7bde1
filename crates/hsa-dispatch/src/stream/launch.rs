//! Launches whose arguments go into the stream's kernarg ring.

use std::borrow::Borrow;

use super::admit::Request;
use super::mark::Volume;
use super::{Event, Launch, Stream};
use crate::error::{Result, error};
use crate::launch::{Checked, Pack};
use crate::lifetime::{Use, Uses};
use crate::raw::Packet;
use crate::{Args, Grid, Kernel};

impl Stream {
    /// Checks a launch against the kernel's metadata, and queues it after the stream's other work.
    ///
    /// It also runs after the work on other streams that writes its buffers, or reads those that
    /// it writes. It waits only if the ring is full.
    ///
    /// # Safety
    /// With this grid and these arguments, the kernel:
    /// - stays within the buffers that it is given;
    /// - writes only those passed as `&mut`. It may update others with atomics, if the host keeps no
    ///   slice of them and synchronizes before it reads them;
    /// - uses pointers that are not tracked only while they are valid and nothing races with it.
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
            if self.launch_fast(kernel, grid.borrow(), &args) {
                return Ok(());
            }
            // Copies, so that the fast path can keep the originals in registers.
            let (grid, args) = (*grid.borrow(), args);
            self.launch_slowly(kernel, &grid, &args, None).map(drop)
        }
    }

    /// Like [`launch`](Self::launch), with an event on the dispatch packet itself. Waiting for it
    /// needs no second packet, and its [`timing`](Event::timing) is the kernel's.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_recorded(
        &mut self,
        kernel: &Kernel,
        grid: impl Borrow<Grid>,
        args: impl Args,
    ) -> Result<Event> {
        let volume = self.shared.event_volume();
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.launch_slowly(kernel, grid.borrow(), &args, Some(volume)) }
            .and_then(requested)
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline(always)]
    unsafe fn launch_fast(&mut self, kernel: &Kernel, grid: &Grid, args: &impl Pack) -> bool {
        let plan = kernel.plan();
        if !plan.is_routine(grid, args) {
            return false;
        }
        let Some(mut inside) = self.enter_fast() else { return false };
        let producer = &mut *inside;
        let Some(address) = producer.kernargs.peek(plan.segment) else { return false };
        if !(kernel.code().claim(&producer.epoch) && args.claim(&producer.epoch)) {
            return false;
        }
        // SAFETY: the launch is routine, the segment is free, and what the packet names is stamped.
        unsafe {
            let packet = plan.write_routine(grid, args, address).into();
            if !producer.writer.push(producer.headers[usize::from(args.are_opaque(plan))], &packet)
            {
                return false;
            }
        }
        producer.kernargs.take(address, plan.segment);
        producer.credit -= 1;
        true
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
        mark: Option<Volume>,
    ) -> Result<Option<Event>> {
        let checked = Checked::new(kernel.plan(), grid, args)?;
        let launch = Launch { kernel, grid };
        self.before_launch(launch);
        let uses = LaunchUses { kernel, args };
        let request = Request { kernargs: Some(checked.segment), mark, ..Request::new(&uses, 1) };
        let mut admitted = self.admit(&request).map_err(|cause| kernel.plan().refusal(cause))?;
        let (id, address) = (admitted.first, admitted.kernargs);
        // SAFETY: the segment is this launch's, what the packet names is stamped, and the caller
        // vouches for the kernel.
        let event = unsafe {
            let mut packet = Packet::from(checked.write(address, Some(self.queue())));
            admitted.producer.kernarg_memory.publish();
            packet.header = admitted.producer.take_header(checked.is_opaque);
            admitted.submit(&[], packet)
        };
        self.after_launch(launch, id);
        Ok(event)
    }
}

/// The event of a submission that asked for a mark.
pub(super) fn requested(event: Option<Event>) -> Result<Event> {
    event.ok_or_else(|| error!(Runtime, "the packet got no completion signal"))
}

struct LaunchUses<'a> {
    kernel: &'a Kernel,
    args: &'a dyn Pack,
}

impl Uses for LaunchUses<'_> {
    fn all(&self, visit: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        let mut go_on = visit(self.kernel.code());
        let _already_checked = self.args.visit(self.kernel.plan(), &mut |value| {
            go_on = go_on && value.used().is_none_or(&mut *visit);
            Ok(())
        });
        go_on
    }
}
