//! One way to write a step, for a stream or a graph.

use bytemuck::Pod;

use super::GraphBuilder;
use crate::buffer::{Slice, SliceMut};
use crate::error::Result;
use crate::launch::{Args, At, GridArg, Kernel, Param, ParamValue};
use crate::stream::{Rows, Stream};

/// A [`Stream`], which queues work, or a [`GraphBuilder`], which records it.
///
/// ```no_run
/// # use hsa_dispatch::{Buffer, Grid, Kernel, Launcher, Param, Result, Stream};
/// fn step(on: &mut impl Launcher, scale: &Kernel, x: &mut Buffer<f32>, by: Param<f32>) -> Result<()> {
///     on.fill(&mut *x, 1.0)?;
///     // SAFETY: scale(x, by) uses one value for each work-item.
///     unsafe { on.launch(scale, Grid::items(x.len()).group_size(64), (x, by)) }
/// }
///
/// # fn f(mut stream: Stream, scale: Kernel, mut x: Buffer<f32>) -> Result<()> {
/// step(&mut stream, &scale, &mut x, 2.0.into())?;
///
/// let mut builder = stream.graph();
/// let by = builder.param(2.0);
/// step(&mut builder, &scale, &mut x, by)?;
/// let mut graph = builder.build();
/// graph.set(by, 3.0)?;
/// // SAFETY: as above.
/// unsafe { stream.replay(&graph) }
/// # }
/// ```
#[expect(private_bounds, reason = "sealed, so that it can get more methods")]
pub trait Launcher: Sealed {
    /// See [`GraphBuilder::param`].
    fn param<T: ParamValue>(&mut self, value: T) -> Param<T>;

    /// See [`GraphBuilder::map`].
    fn map<T: Pod, U: ParamValue>(
        &mut self,
        source: Param<T>,
        map: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Param<U>;

    /// See [`Stream::launch`].
    ///
    /// # Safety
    /// As for [`Stream::launch`]. For a graph, whoever replays it vouches instead.
    unsafe fn launch(&mut self, kernel: &Kernel, grid: impl GridArg, args: impl Args)
    -> Result<()>;

    /// See [`Stream::copy`].
    fn copy<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        from: impl Into<At<Slice<'a, T>>>,
    ) -> Result<()>;

    /// See [`Stream::copy_2d`].
    fn copy_2d<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        from: impl Into<At<Slice<'a, T>>>,
        rows: Rows,
    ) -> Result<()>;

    /// See [`Stream::upload`] and [`GraphBuilder::upload`].
    fn upload<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        values: &[T],
    ) -> Result<()>;

    /// See [`GraphBuilder::fill`].
    fn fill<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        value: impl Into<Param<T>>,
    ) -> Result<()>;
}

trait Sealed {}

impl Sealed for Stream {}

impl Launcher for Stream {
    #[inline(always)]
    fn param<T: ParamValue>(&mut self, value: T) -> Param<T> {
        value.into()
    }

    #[inline(always)]
    fn map<T: Pod, U: ParamValue>(
        &mut self,
        source: Param<T>,
        map: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Param<U> {
        map(source.value).into()
    }

    #[inline(always)]
    unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: impl GridArg,
        args: impl Args,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe { Self::launch(self, kernel, grid.grid(), args) }
    }

    #[inline]
    fn copy<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        from: impl Into<At<Slice<'a, T>>>,
    ) -> Result<()> {
        Self::copy(self, to.into().slice, from.into().slice)
    }

    fn copy_2d<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        from: impl Into<At<Slice<'a, T>>>,
        rows: Rows,
    ) -> Result<()> {
        Self::copy_2d(self, to.into().slice, from.into().slice, rows)
    }

    #[inline]
    fn upload<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        values: &[T],
    ) -> Result<()> {
        Self::upload(self, to.into().slice, values)
    }

    #[inline]
    fn fill<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        value: impl Into<Param<T>>,
    ) -> Result<()> {
        Self::fill(self, to.into().slice, value.into().value)
    }
}

impl Sealed for GraphBuilder {}

impl Launcher for GraphBuilder {
    fn param<T: ParamValue>(&mut self, value: T) -> Param<T> {
        Self::param(self, value)
    }

    fn map<T: Pod, U: ParamValue>(
        &mut self,
        source: Param<T>,
        map: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Param<U> {
        Self::map(self, source, map)
    }

    unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: impl GridArg,
        args: impl Args,
    ) -> Result<()> {
        Self::launch(self, kernel, grid, args).map(drop)
    }

    fn copy<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        from: impl Into<At<Slice<'a, T>>>,
    ) -> Result<()> {
        Self::copy(self, to, from).map(drop)
    }

    fn copy_2d<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        from: impl Into<At<Slice<'a, T>>>,
        rows: Rows,
    ) -> Result<()> {
        Self::copy_2d(self, to, from, rows).map(drop)
    }

    fn upload<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        values: &[T],
    ) -> Result<()> {
        Self::upload(self, to, values).map(drop)
    }

    fn fill<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        value: impl Into<Param<T>>,
    ) -> Result<()> {
        Self::fill(self, to, value).map(drop)
    }
}
