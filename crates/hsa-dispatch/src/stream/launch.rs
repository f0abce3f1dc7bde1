//! Launches whose arguments go into the stream's kernarg ring.

use std::borrow::Borrow;

use super::admit::Request;
use super::mark::{Pool, Volume};
use super::{Event, FastUses, Launch, Stream};
use crate::error::{Result, error};
use crate::launch::{Checked, Pack};
use crate::lifetime::{Epoch, Use, Uses};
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
            if self.launch_fast(kernel, grid.borrow(), &args, None).is_some() {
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
    #[inline]
    pub unsafe fn launch_recorded(
        &mut self,
        kernel: &Kernel,
        grid: impl Borrow<Grid>,
        args: impl Args,
    ) -> Result<Event> {
        let grid = grid.borrow();
        // SAFETY: the caller vouches for the kernel.
        requested(unsafe {
            match self.launch_fast(kernel, grid, &args, Some(Pool::Events)) {
                Some(event) => event,
                None => {
                    self.launch_slowly(kernel, grid, &args, Some(self.shared.event_volume()))?
                }
            }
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
        mark: Option<Pool>,
    ) -> Option<Option<Event>> {
        let plan = kernel.plan();
        if !plan.is_routine(grid, args) {
            return None;
        }
        let producer = &mut *self.enter_fast()?;
        if !(mark.is_none_or(|pool| producer.has_mark(pool))
            && producer.kernargs.has_room(plan.segment))
        {
            return None;
        }
        // The slot comes first, so that the packet goes from its sources straight into the ring.
        let id = producer.reserve_for(1, LaunchUses { kernel, args })?;
        let address = producer.kernargs.take_next(plan.segment);
        // SAFETY: the launch is routine, and the segment is its own.
        let mut packet = Packet::from(unsafe { plan.write_routine(grid, args, address) });
        packet.header = producer.headers[usize::from(args.are_opaque(plan))];
        let event = mark.map(|pool| producer.end_tick_on_credit(pool, id));
        if let Some(event) = &event {
            packet = event.completed_by(packet);
        }
        // SAFETY: the slot is claimed, what the packet names is stamped, and the caller vouches for
        // the kernel.
        unsafe { producer.writer.put(id, packet.header, &packet) };
        if mark.is_none() {
            producer.credit -= 1;
        }
        Some(event)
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
        let uses = LaunchUses { kernel, args };
        let request = Request { kernargs: Some(checked.segment), mark, ..Request::new(&uses, 1) };
        self.check_for_hook(&request).map_err(|cause| kernel.plan().refusal(cause))?;
        self.before_launch(launch);
        let admitted = self.admit(&request, &mut self.shared.wait.start());
        let mut admitted = admitted.map_err(|cause| kernel.plan().refusal(cause))?;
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
#[inline]
pub(super) fn requested(event: Option<Event>) -> Result<Event> {
    event.ok_or_else(|| error!(Runtime, "the packet got no completion signal"))
}

struct LaunchUses<'a, A: ?Sized> {
    kernel: &'a Kernel,
    args: &'a A,
}

impl Uses for LaunchUses<'_, dyn Pack + '_> {
    fn each(&self, visit: &mut dyn FnMut(Use<'_>)) {
        visit(self.kernel.code());
        let _already_checked = self.args.visit(self.kernel.plan(), &mut |value| {
            value.used().into_iter().for_each(&mut *visit);
            Ok(())
        });
    }
}

impl<A: Pack> FastUses for LaunchUses<'_, A> {
    #[inline(always)]
    fn are_current(&self, epoch: &Epoch) -> bool {
        self.kernel.code().is_current(epoch) && self.args.all_uses(&|used| used.is_current(epoch))
    }

    #[inline(always)]
    fn are_renewable(&self, epoch: &Epoch) -> bool {
        self.kernel.code().is_renewable(epoch)
            && self.args.all_uses(&|used| used.is_renewable(epoch))
    }

    #[inline(always)]
    fn renew(&self, epoch: &Epoch) {
        self.kernel.code().renew(epoch);
        self.args.all_uses(&|used| (used.renew(epoch), true).1);
    }
}
