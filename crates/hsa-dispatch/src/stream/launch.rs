//! Launches whose arguments go into the stream's kernarg ring.

use std::borrow::Borrow;
use std::ptr;

use super::{Launch, Stream};
use crate::error::{Result, error};
use crate::launch::{Args, Checked, Grid, Kernel, Pack};
use crate::lifetime::{Epoch, Use, Uses};
use crate::packet::Packet;
use crate::progress::{Event, Given, Request};

/// Room for the hidden arguments, and as many explicit ones.
const SMALL_SEGMENT: usize = 512;

/// How the slow path has checked a launch.
enum Form<'a> {
    /// Its segment is written, and only has to be copied.
    Routine {
        is_opaque: bool,
    },
    Checked(Checked<'a>),
}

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
    /// or launches with a copy of an [`Arg`](crate::Arg) that it writes. The buffers of an
    /// [`ArgList`](crate::ArgList) are not borrowed, so for them it needs what
    /// [`submit`](Self::submit) does.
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
            if self.launch_fast(kernel, grid.borrow(), &args, false, args.is_list()).is_some() {
                return Ok(());
            }
            // Copies, so that the fast path can keep the originals in registers.
            let (grid, args) = (*grid.borrow(), args);
            if args.is_list() {
                return self.launch_list(kernel, &grid, args);
            }
            self.launch_slowly(kernel, &grid, &args, false).map(drop)
        }
    }

    /// The whole fast path, for a list that the lean one has given up on.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[cold]
    #[inline(never)]
    unsafe fn launch_list(&mut self, kernel: &Kernel, grid: &Grid, args: impl Args) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe {
            match self.launch_fast(kernel, grid, &args, false, false) {
                Some(_) => Ok(()),
                None => self.launch_slowly(kernel, grid, &args, false).map(drop),
            }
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
        unsafe { self.launch_fast(kernel, grid, &args, false, false) }.is_some()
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
        requested(match unsafe { self.launch_fast(kernel, grid, &args, true, false) } {
            Some(event) => event,
            // SAFETY: the caller vouches for the kernel.
            None => unsafe { self.launch_slowly(kernel, grid, &args, true) }?,
        })
    }

    /// Returns what `launch_slowly` would, or `None` if that has to do the launch. One that
    /// [is lean](Request::is_lean) wants no event.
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
        is_lean: bool,
    ) -> Option<Option<Event>> {
        let (plan, code) = (kernel.plan(), kernel.code());
        if is_lean && !plan.is_lean || !plan.may_be_routine(grid, args) {
            return None;
        }
        let uses = LaunchUses { kernel, args };
        let request =
            Request { kernargs: Some(plan.segment), wants_event, is_lean, ..Request::new(&uses) };
        // SAFETY: the segment is this launch's, and the caller vouches for the kernel.
        unsafe {
            self.submitter.try_fill_and_submit(
                request,
                #[inline(always)]
                |given, epoch| {
                    let segment = match is_lean {
                        true => plan.write_hidden_inline(grid, given.kernargs),
                        false => plan.write_hidden(grid, given.kernargs, given.queue),
                    };
                    let written = args.write(plan, segment, epoch, is_lean)?;
                    Some((written.are_current() && code.is_current(epoch), written.is_opaque()))
                },
                #[inline(always)]
                |given, is_opaque| {
                    let packet = plan.routine_packet(grid, given.kernargs);
                    (given.headers[usize::from(is_opaque)], Packet::from(packet))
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
        let (plan, mut image) = (kernel.plan(), [0u64; SMALL_SEGMENT / 8]);
        let (image, bytes) = (image.as_mut_ptr(), plan.segment.bytes as usize);
        // Most launches come here only for the stream's sake, and need not go through the rules.
        let written = (bytes <= SMALL_SEGMENT && plan.may_be_routine(grid, args)).then(|| {
            // SAFETY: the image has room for the segment.
            unsafe {
                let segment =
                    plan.write_hidden(grid, image.expose_provenance() as u64, self.queue());
                args.write(plan, segment, &Epoch::NONE, false)
            }
        });
        let form = match written.flatten() {
            Some(written) => Form::Routine { is_opaque: written.is_opaque() },
            None => Form::Checked(Checked::new(plan, grid, args)?),
        };
        let segment =
            if let Form::Checked(checked) = &form { checked.segment } else { plan.segment };
        let uses = LaunchUses { kernel, args };
        let request =
            Request { kernargs: Some(segment), wants_event, ..Request::new(&uses as &dyn Uses) };
        let mut last = |given: Given<'_>| {
            // SAFETY: the segment is this launch's, and has the size of the image.
            let (is_opaque, packet) = unsafe {
                match &form {
                    Form::Checked(checked) => {
                        (checked.is_opaque, checked.write(given.kernargs, Some(given.queue)))
                    }
                    &Form::Routine { is_opaque } => {
                        let segment =
                            ptr::with_exposed_provenance_mut::<u8>(given.kernargs as usize);
                        segment.copy_from_nonoverlapping(image.cast(), bytes);
                        (is_opaque, plan.routine_packet(grid, given.kernargs))
                    }
                }
            };
            Packet { header: given.headers[usize::from(is_opaque)], ..packet.into() }
        };
        let launches = [Some(Launch { kernel, grid })].into_iter();
        // SAFETY: the caller vouches for the kernel.
        let submitted = unsafe { self.submit_launches(launches, &request, &mut last) };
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
