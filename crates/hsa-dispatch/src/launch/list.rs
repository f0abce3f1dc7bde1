//! A list of arguments that can be kept.

use super::arg::{Argument, Value};
use super::args::{Args, Pack, Written};
use super::owned::{OwnedArgs, OwnedValue};
use super::param::Binding;
use super::plan::Plan;
use super::walk::write_list;
use crate::error::{Result, error};
use crate::lifetime::{Epoch, Use};

/// Arguments that borrow nothing, for a program that keeps a list of launches or sends one to
/// another thread. It holds copies of its values, and keeps its buffers allocated.
///
/// Unlike a [`Prepared`](crate::Prepared) launch, it has no kernel or grid, and is checked at each launch.
///
/// ```
/// # use hsa_dispatch::{ArgList, Buffer, Grid, Kernel, Result, Stream};
/// # fn f(stream: &mut Stream, add: &Kernel, grid: Grid, mut out: Buffer<u32>, input: Buffer<u32>) -> Result<()> {
/// let mut args = ArgList::new();
/// args.push(&mut out).push(&input).push(0u32);
/// for amount in 1..10u32 {
///     args.set(2, amount)?;
///     // SAFETY: add(out, in, amount) stays within the buffers, and nothing else uses them meanwhile.
///     unsafe { stream.launch(add, grid, &args) }?;
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
pub struct ArgList {
    values: OwnedArgs,
    /// For each value.
    bindings: Vec<Option<Binding>>,
}

impl ArgList {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends an argument.
    pub fn push(&mut self, argument: impl Argument) -> &mut Self {
        self.values.0.push(OwnedValue::new(argument.value()));
        self.bindings.push(argument.binding().copied());
        self
    }

    /// Replaces the argument at `index`, with one of any kind.
    pub fn set(&mut self, index: usize, argument: impl Argument) -> Result<()> {
        let len = self.len();
        let value = self.values.0.get_mut(index);
        *value.ok_or_else(|| error!(InvalidInput, "there is no argument {index} among {len}"))? =
            OwnedValue::new(argument.value());
        self.bindings[index] = argument.binding().copied();
        Ok(())
    }

    /// Removes all arguments, and lets go of their buffers.
    pub fn clear(&mut self) {
        self.values.0.clear();
        self.bindings.clear();
    }

    /// The number of arguments.
    pub fn len(&self) -> usize {
        self.values.0.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<A: Argument> FromIterator<A> for ArgList {
    fn from_iter<I: IntoIterator<Item = A>>(arguments: I) -> Self {
        let mut list = Self::new();
        arguments.into_iter().for_each(|argument| _ = list.push(argument));
        list
    }
}

impl Args for &ArgList {}

impl Pack for &ArgList {
    fn visit(&self, plan: &Plan, each: &mut dyn FnMut(Value<'_>) -> Result<()>) -> Result<()> {
        self.values.visit(plan, each)
    }

    fn bindings(&self) -> Vec<Option<&Binding>> {
        self.bindings.iter().map(Option::as_ref).collect()
    }

    #[inline(always)]
    fn may_fit(&self, plan: &Plan) -> bool {
        plan.slots.len() == self.values.0.len()
    }

    fn are_routine(&self, plan: &Plan) -> bool {
        plan.takes(self.values.0.iter().map(OwnedValue::value))
    }

    fn are_opaque(&self, _: &Plan) -> bool {
        self.values.0.iter().any(|it| it.value().is_opaque())
    }

    #[inline(always)]
    fn is_list(&self) -> bool {
        true
    }

    fn all_uses(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        self.values.uses().all(test)
    }

    fn owns_buffers(&self) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn write(
        &self,
        plan: &Plan,
        segment: *mut u8,
        epoch: &Epoch,
        is_lean: bool,
    ) -> Option<Written> {
        // SAFETY: the caller vouches for the segment, and `may_fit` has compared the count.
        unsafe { write_list(&self.values.0, plan, segment, epoch, is_lean) }
    }
}
