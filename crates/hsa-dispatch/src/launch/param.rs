//! Values that a graph can change in all the nodes that use them.
//!
//! A *param* is such a value. It is not a kernel's `parameter`, which is a place for an argument.

use std::borrow::Borrow;

use bytemuck::Pod;

use super::arg::{Argument, ByValue, Describe, Local, Value};
use super::grid::Grid;
use super::parameter::Class;
use crate::buffer::{Buffer, Slice, SliceMut};
use crate::error::Result;

/// A value of a step that changes from run to run, from [`Launcher::param`](crate::Launcher::param).
///
/// It can be an argument, a grid, the value of a fill, or [where a slice starts](Buffer::slice_at).
/// A stream just uses its value. A graph notes each use, and [`Graph::set`](crate::Graph::set)
/// changes them all. Any value converts to a param that belongs to no graph, and so never changes.
#[derive(Debug, Clone, Copy)]
pub struct Param<T> {
    pub(crate) value: T,
    pub(crate) binding: Binding,
}

/// Which param an argument comes from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Binding {
    /// The id of its graph. No graph has 0.
    pub(crate) graph: u64,
    pub(crate) index: usize,
    /// If the param is where a slice starts.
    pub(crate) window: Option<Window>,
}

/// The places that a slice can have in its buffer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    /// The buffer's address, and the size of its values.
    pub(crate) base: u64,
    pub(crate) step: u64,
    pub(crate) last_start: usize,
}

impl Binding {
    pub(crate) const NONE: Self = Self { graph: 0, index: 0, window: None };

    #[inline(always)]
    pub(crate) fn if_any(&self) -> Option<&Self> {
        (self.graph != 0).then_some(self)
    }
}

impl<T> From<T> for Param<T> {
    #[inline(always)]
    fn from(value: T) -> Self {
        Self { value, binding: Binding::NONE }
    }
}

/// What a [`Param`] can hold: a [`Pod`] value, a [`ByValue`], a [`Local`] or a [`Grid`].
#[expect(private_bounds, reason = "sealed, so that its methods can change")]
pub trait ParamValue: Hold + Copy + Send + Sync + 'static {}

impl<T: Hold + Copy + Send + Sync + 'static> ParamValue for T {}

pub(crate) trait Hold {
    fn held(&self) -> Held<'_>;
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Held<'a> {
    Bytes(&'a [u8]),
    Local(u32),
    Grid(&'a Grid),
}

impl<T: Pod> Hold for T {
    #[inline(always)]
    fn held(&self) -> Held<'_> {
        Held::Bytes(bytemuck::bytes_of(self))
    }
}

impl<T: Pod> Hold for ByValue<T> {
    #[inline(always)]
    fn held(&self) -> Held<'_> {
        self.0.held()
    }
}

impl Hold for Local {
    fn held(&self) -> Held<'_> {
        Held::Local(self.0)
    }
}

impl Hold for Grid {
    #[inline(always)]
    fn held(&self) -> Held<'_> {
        Held::Grid(self)
    }
}

/// The grid of a launch in a step: a [`Grid`], a reference to one, or a [`Param`] that holds one.
#[expect(private_bounds, reason = "sealed, so that its methods can change")]
pub trait GridArg: AsGrid {}

impl<G: AsGrid> GridArg for G {}

pub(crate) trait AsGrid {
    fn grid(&self) -> &Grid;

    fn binding(&self) -> Option<&Binding> {
        None
    }
}

impl<G: Borrow<Grid>> AsGrid for G {
    #[inline(always)]
    fn grid(&self) -> &Grid {
        self.borrow()
    }
}

impl AsGrid for Param<Grid> {
    #[inline(always)]
    fn grid(&self) -> &Grid {
        &self.value
    }

    fn binding(&self) -> Option<&Binding> {
        self.binding.if_any()
    }
}

/// A [`Slice`] or a [`SliceMut`] that may start at a [`Param`], from [`Buffer::slice_at`]. Buffers and
/// other slices convert to one that stays where it is.
#[derive(Debug, Clone, Copy)]
pub struct At<S> {
    pub(crate) slice: S,
    pub(crate) binding: Binding,
}

impl<'a, T: Pod> At<Slice<'a, T>> {
    /// See [`Slice::assume_mut`].
    ///
    /// # Safety
    /// As there, wherever the slice starts.
    pub unsafe fn assume_mut(self) -> At<SliceMut<'a, T>> {
        // SAFETY: the caller's promise.
        At { slice: unsafe { self.slice.assume_mut() }, binding: self.binding }
    }
}

impl<'a, T: Pod> At<SliceMut<'a, T>> {
    /// See [`SliceMut::cast`]. Its start still counts values of `T`.
    pub fn cast<U: Pod>(self) -> Result<At<SliceMut<'a, U>>> {
        self.slice.cast().map(|slice| At { slice, binding: self.binding })
    }
}

impl<T: Pod> Buffer<T> {
    /// `len` values from `start` on, to read. A graph checks each new start against the buffer.
    pub fn slice_at(&self, start: Param<usize>, len: usize) -> Result<At<Slice<'_, T>>> {
        let binding = self.binding_for(start, len);
        self.slice(start.value..start.value.saturating_add(len)).map(|slice| At { slice, binding })
    }

    /// Like [`slice_at`](Self::slice_at), to write.
    pub fn slice_mut_at(&mut self, start: Param<usize>, len: usize) -> Result<At<SliceMut<'_, T>>> {
        let binding = self.binding_for(start, len);
        let slice = self.slice_mut(start.value..start.value.saturating_add(len))?;
        Ok(At { slice, binding })
    }

    fn binding_for(&self, start: Param<usize>, len: usize) -> Binding {
        let (base, step) = (self.address(), size_of::<T>() as u64);
        let window = Window { base, step, last_start: self.len().saturating_sub(len) };
        Binding { window: Some(window), ..start.binding }
    }
}

macro_rules! fixed_slices {
    ($($from:ty => $slice:ident;)*) => {$(
        impl<'a, T: Pod> From<$from> for At<$slice<'a, T>> {
            #[inline(always)]
            fn from(slice: $from) -> Self {
                Self { slice: slice.into(), binding: Binding::NONE }
            }
        }
    )*};
}

fixed_slices! {
    &'a Buffer<T> => Slice;
    Slice<'a, T> => Slice;
    &'a mut Buffer<T> => SliceMut;
    SliceMut<'a, T> => SliceMut;
}

macro_rules! bound_arguments {
    ($($type:ident.$field:ident)*) => {$(
        impl<A: Argument> Argument for $type<A> {}
        impl<A: Argument> Describe for $type<A> {
            const CLASS: Option<Class> = A::CLASS;

            #[inline(always)]
            fn value(&self) -> Value<'_> {
                self.$field.value()
            }

            #[inline(always)]
            fn binding(&self) -> Option<&Binding> {
                self.binding.if_any()
            }
        }
    )*};
}

bound_arguments!(Param.value At.slice);
