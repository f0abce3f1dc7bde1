//! Posting calls, and waiting for their answers.

use std::convert::identity;

use bytemuck::{Pod, Zeroable};

use super::ring::{ACQUIRE, Post, RELEASE};
use super::{Function, Resident};
use crate::error::{Error, ErrorKind, Result, error};
use crate::launch::{Args, Pack, Value};
use crate::lifetime::{Origin, Use, Uses};
use crate::signal::Wait;

/// A call that has been posted. It is plain data, and may be dropped without waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Ticket {
    pub(super) number: u64,
    resident: u32,
    result_bytes: u32,
}

impl Resident {
    /// Calls a function after all that were posted, and waits for what it returns.
    ///
    /// `R` has the size of the function's result, or is `()`.
    ///
    /// # Safety
    /// As for [`post`](Self::post).
    #[inline]
    pub unsafe fn call<R: Pod>(&mut self, function: &Function, args: impl Args) -> Result<R> {
        let mut result = R::zeroed();
        // SAFETY: the caller vouches for the function.
        unsafe { self.call_into(function, args, bytemuck::bytes_of_mut(&mut result)) }?;
        Ok(result)
    }

    /// Like [`call`](Self::call), for a result whose type is known only at run time.
    ///
    /// # Safety
    /// As for [`post`](Self::post).
    #[inline]
    pub unsafe fn call_into(
        &mut self,
        function: &Function,
        args: impl Args,
        result: &mut [u8],
    ) -> Result<()> {
        check_result(function.0.result_bytes, result).map_err(|cause| refusal(function, cause))?;
        // The host is likely to use such a buffer next. A release now spares it a second trip.
        let is_shared = !args.all_uses(&mut |used| !used.resource.is_host_memory());
        // SAFETY: the caller vouches for the function.
        let ticket =
            unsafe { self.post_with(function, args, if is_shared { RELEASE } else { 0 }) }?;
        self.wait_into(ticket, self.calls.submitter.wait(), result)?;
        if is_shared && let Ok(mut inside) = self.calls.enter() {
            inside.conclude();
        }
        Ok(())
    }

    /// Checks the arguments against the function's signature, and queues the call.
    ///
    /// It runs after the calls before it, and after the work on streams that writes its buffers or
    /// reads those that it writes. It waits only for room. A post like the one before allocates
    /// nothing, takes no lock and makes no system call.
    ///
    /// # Safety
    /// With these arguments, the function keeps to what [`Stream::launch`](crate::Stream::launch)
    /// asks of a kernel. The kernel is as `HSAD_RESIDENT` makes it.
    #[inline(always)]
    pub unsafe fn post(&mut self, function: &Function, args: impl Args) -> Result<Ticket> {
        // SAFETY: the caller vouches for the function.
        unsafe { self.post_with(function, args, 0) }
    }

    /// Waits for a call, and returns its result. `R` has the size of that, or is `()`.
    ///
    /// A result is kept until [`capacity`](super::ResidentOptions::capacity) later calls are posted.
    #[inline]
    pub fn wait<R: Pod>(&mut self, ticket: Ticket) -> Result<R> {
        self.wait_with(ticket, self.calls.submitter.wait())
    }

    /// Like [`wait`](Self::wait), with another way of waiting.
    #[inline]
    pub fn wait_with<R: Pod>(&mut self, ticket: Ticket, wait: Wait) -> Result<R> {
        let mut result = R::zeroed();
        self.wait_into(ticket, wait, bytemuck::bytes_of_mut(&mut result)).map(|()| result)
    }

    /// Like [`wait_with`](Self::wait_with), for a result whose type is known only at run time.
    #[inline]
    pub fn wait_into(&mut self, ticket: Ticket, wait: Wait, result: &mut [u8]) -> Result<()> {
        check_result(ticket.result_bytes, result)?;
        if self.look(ticket, result)? {
            return Ok(());
        }
        let Self { link, keeper, calls, .. } = self;
        let is_answered = || {
            let is_answered = link.take_answer(ticket.number, result);
            // The keeper would do this too, but has to wake up first.
            if !is_answered && keeper.memory.has_ended() {
                let _the_latch_has_it = calls.enter().map(|mut inside| inside.revive());
            }
            is_answered
        };
        let waited = wait.start().poll(is_answered, || keeper.check());
        waited.map_err(|cause| self.report_wait(cause, Some(ticket.number)))
    }

    /// Whether a call is done. It fails if it never will be.
    pub fn query(&mut self, ticket: Ticket) -> Result<bool> {
        self.look(ticket, &mut [])
    }

    /// Whether the call is done, and if so fills `result`. If not, its slot is still its own.
    #[inline]
    fn look(&mut self, ticket: Ticket, result: &mut [u8]) -> Result<bool> {
        let mut inside = self.calls.enter_even_if_failed()?;
        let ring = &inside.get().ring;
        if ticket.resident != self.id || ticket.number > ring.last_posted() {
            return Err(error!(InvalidInput, "the ticket is not one of this resident kernel"));
        }
        let is_kept = ring.keeps_answer(ticket.number);
        drop(inside);
        match is_kept {
            true if self.link.take_answer(ticket.number, result) => Ok(true),
            true => self.keeper.check().map(|()| false).map_err(|it| self.report_wait(it, None)),
            false if result.is_empty() => Ok(true),
            false => Err(error!(InvalidInput, "later calls have replaced the result of this one")
                .with_fix("wait sooner, or start the kernel with a larger capacity")),
        }
    }

    #[cold]
    pub(super) fn report_wait(&mut self, cause: Error, number: Option<u64>) -> Error {
        if cause.kind() == ErrorKind::Timeout {
            self.overdue = number;
        }
        self.calls.submitter.report(cause, "waiting for a call")
    }

    /// # Safety
    /// As for [`post`](Self::post).
    #[inline(always)]
    unsafe fn post_with(
        &mut self,
        function: &Function,
        args: impl Args,
        fences: u32,
    ) -> Result<Ticket> {
        let state = &*function.0;
        let ticket =
            |number, resident| Ticket { number, resident, result_bytes: state.result_bytes };
        if state.kernel_object == self.kernel_object
            && args.are_routine(&state.plan)
            && let Some(mut inside) = self.calls.try_spend(&ArgUses(&args))
        {
            let header =
                state.header | self.fences | fences | fences_for(args.are_opaque(&state.plan));
            // SAFETY: the credit counts requests that end within the lap, and the function is this
            // kernel's, with arguments of the sizes that it declares.
            let post = unsafe { inside.get().ring.begin::<true>(header) };
            return Ok(ticket(write(post, function, &args), self.id));
        }
        // A copy, so that the fast path can keep the original in registers.
        let args = args;
        self.post_slowly(function, &args, fences).map(|number| ticket(number, self.id))
    }

    #[cold]
    #[inline(never)]
    fn post_slowly(&mut self, function: &Function, args: &dyn Pack, fences: u32) -> Result<u64> {
        let (state, name) = (&*function.0, self.kernel.name());
        if state.kernel_object != self.kernel_object {
            let cause = error!(InvalidInput, "it is a function of another kernel than {name}");
            return Err(refusal(function, cause));
        }
        if !args.are_routine(&state.plan) {
            state.plan.check_arguments(args).map_err(|cause| refusal(function, cause))?;
        }
        let header = state.header | fences | fences_for(args.are_opaque(&state.plan));
        let (uses, mut number) = (CallUses(self.kernel.code(), args), 0);
        // The host has written a variable of the module, which the kernel may hold in a register.
        let is_stale = self.calls.enter().is_ok_and(|inside| !inside.has_used(uses.0));
        let waiting = &mut self.calls.submitter.wait().start();
        let submitted = self.calls.submit(&uses, waiting, |server, origin| {
            self.fences |= if origin == Some(Origin::Unknown) { ACQUIRE } else { 0 };
            let header = header | self.fences | if origin.is_some() { ACQUIRE } else { 0 };
            is_stale.then(|| server.leave());
            // SAFETY: it may leave the lap.
            number = server
                .deliver(|ring| write(unsafe { ring.begin::<false>(header) }, function, args));
            server.credit()
        });
        let report = |cause| refusal(function, self.calls.submitter.report(cause, "posting"));
        submitted.map(|()| number).map_err(report)
    }
}

/// The host may have written what an untracked pointer points to, and may read it after the answer.
#[inline(always)]
fn fences_for(is_opaque: bool) -> u32 {
    if is_opaque { ACQUIRE | RELEASE } else { 0 }
}

/// The arguments have been checked.
#[inline(always)]
fn write<const IN_LAP: bool>(
    mut post: Post<'_, '_, IN_LAP>,
    function: &Function,
    args: &(impl Pack + ?Sized),
) -> u64 {
    // Only an argument can have the attribute, without which a tuple's values are not constants.
    let mut push = identity(
        #[inline(always)]
        |value: Value<'_>| {
            match value {
                Value::Bytes { bytes, .. } | Value::Untyped(bytes) => post.push_bytes(bytes),
                Value::Pointer { address, .. } => post.push_bytes(&address.to_le_bytes()),
                Value::Local(_) => {}
            }
            Ok(())
        },
    );
    let _already_checked = args.visit(&function.0.plan, &mut push);
    post.finish()
}

#[inline(always)]
fn check_result(bytes: u32, result: &[u8]) -> Result<()> {
    match result.len() {
        wanted if wanted == 0 || wanted == bytes as usize => Ok(()),
        wanted => Err(error!(Arguments, "the result has {bytes} bytes, not {wanted}")
            .with_fix("ask for the type that the function returns, or for `()`")),
    }
}

#[cold]
fn refusal(function: &Function, cause: Error) -> Error {
    cause.during(format_args!("cannot call {}", function.name()))
}

/// The fast path leaves out the module, which the first call of each tick has stamped.
struct ArgUses<'a, A>(&'a A);

impl<A: Pack> Uses for ArgUses<'_, A> {
    #[inline(always)]
    fn all(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        self.0.all_uses(test)
    }
}

struct CallUses<'a>(Use<'a>, &'a dyn Pack);

impl Uses for CallUses<'_> {
    fn all(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        test(self.0) && self.1.all_uses(test)
    }
}
