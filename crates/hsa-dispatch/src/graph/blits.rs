//! Records a graph's copies and fills. Each is one packet at any size, as no engine can run in a graph.

use std::mem::offset_of;

use bytemuck::Pod;

use super::node::Built;
use super::{GraphBuilder, NodeId};
use crate::buffer::{Slice, SliceMut, Span, check_lengths};
use crate::error::Result;
use crate::launch::{At, Binding, OwnedArgs, OwnedValue, Param, Value};
use crate::lifetime::Access;
use crate::signal::Wait;
use crate::stream::{Blit, Blitter, LARGEST_INLINE, Rows};

/// Where a blit's bytes come from.
enum Source<'a> {
    Buffer(Span<'a>),
    Inline(&'a [u8]),
}

impl GraphBuilder {
    /// Adds a copy between buffers or slices of the same length. It is placed as a
    /// [`launch`](Self::launch) is. Memory of another GPU has to be that of a peer.
    pub fn copy<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        from: impl Into<At<Slice<'a, T>>>,
    ) -> Result<NodeId> {
        let (to, from) = (to.into(), from.into());
        check_lengths(to.slice.len(), from.slice.len())?;
        let rows = Rows::new(1, to.slice.len());
        self.copy_2d(to, from, rows)
    }

    /// Adds a strided copy, as [`Stream::copy_2d`](crate::Stream::copy_2d) queues one.
    pub fn copy_2d<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        from: impl Into<At<Slice<'a, T>>>,
        rows: Rows,
    ) -> Result<NodeId> {
        let (At { slice: SliceMut { span: to, .. }, binding: to_binding }, from) =
            (to.into(), from.into());
        let rows = rows.within::<T>(to, from.slice.span)?;
        let blit = Blit::copy(to, Some(from.slice.span), rows);
        self.add_blit(
            blit,
            rows.target(to),
            Source::Buffer(from.slice.span),
            [&to_binding, &from.binding],
        )
    }

    /// Adds a copy of `values`, which it takes now and writes at every replay. For values that
    /// change, [`fill`](Self::fill) with a param, or [`copy`](Self::copy) from pinned memory.
    pub fn upload<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        values: &[T],
    ) -> Result<NodeId> {
        let (to, bytes) = (to.into(), bytemuck::cast_slice::<_, u8>(values));
        check_lengths(to.slice.len(), values.len())?;
        let (span, bindings, rows) =
            (to.slice.span, [&to.binding, &Binding::NONE], Rows::one(bytes.len()));
        if bytes.len() <= LARGEST_INLINE {
            return self.add_blit(
                Blit::copy(span, None, rows),
                span,
                Source::Inline(bytes),
                bindings,
            );
        }
        let mut pinned = self.graph.body.nodes.gpu.host_pool()?.alloc(bytes.len())?;
        pinned.write(bytes)?;
        self.add_blit(
            Blit::copy(span, Some(pinned.span()), rows),
            span,
            Source::Buffer(pinned.span()),
            bindings,
        )
    }

    /// Adds setting every value of a buffer or slice, to a value or to a [`Param`].
    pub fn fill<'a, T: Pod>(
        &mut self,
        to: impl Into<At<SliceMut<'a, T>>>,
        value: impl Into<Param<T>>,
    ) -> Result<NodeId> {
        let (to, value) = (to.into(), value.into());
        self.add_fill(
            to.slice.span,
            bytemuck::bytes_of(&value.value),
            [&to.binding, &value.binding],
        )
    }

    /// Like [`fill`](Self::fill), for a value whose size is known only at run time.
    pub fn fill_bytes<'a>(
        &mut self,
        to: impl Into<At<SliceMut<'a, u8>>>,
        value: &[u8],
    ) -> Result<NodeId> {
        let to = to.into();
        to.slice.span.check_whole_values(value.len())?;
        self.add_fill(to.slice.span, value, [&to.binding, &Binding::NONE])
    }

    fn add_fill(
        &mut self,
        to: Span<'_>,
        pattern: &[u8],
        bindings: [&Binding; 2],
    ) -> Result<NodeId> {
        self.add_blit(Blit::fill(to, None, pattern.len()), to, Source::Inline(pattern), bindings)
    }

    /// Its two arguments are its target and its source, so that params and edges work as for a launch.
    fn add_blit(
        &mut self,
        blit: Blit,
        to: Span<'_>,
        from: Source<'_>,
        bindings: [&Binding; 2],
    ) -> Result<NodeId> {
        let (gpu, bindings) = (self.graph.body.nodes.gpu, bindings.map(Binding::if_any));
        self.check_bindings(bindings)?;
        let blitter = Blitter::of(gpu, Wait::default()).map_err(|cause| {
            cause.during("cannot load the kernels for a graph's copies and fills")
        })?;
        to.allow_access(gpu)?;
        let (source, offset, inline) = match from {
            Source::Buffer(from) => {
                from.allow_access(gpu)?;
                (Value::tracked(from, Access::Read), offset_of!(Blit, from), &[][..])
            }
            Source::Inline(bytes) => {
                (Value::Bytes { bytes, align: 1, is_number: true }, size_of::<Blit>(), bytes)
            }
        };
        let layout = blit.segment(inline.len());
        let mut segment = vec![0u64; layout.bytes as usize / size_of::<u64>()];
        // SAFETY: the words are ours, and have the segment's size.
        let packet =
            unsafe { blitter.write(blit, inline, segment.as_mut_ptr().expose_provenance() as u64) };
        let offsets = vec![Some(offset_of!(Blit, to)), Some(offset)];
        let args =
            OwnedArgs([Value::tracked(to, Access::Store), source].map(OwnedValue::new).into());
        let built =
            Built { packet, segment, align_mask: layout.align_mask, offsets, is_opaque: false };
        self.graph.body.nodes.push(None, args, built)?;
        Ok(self.place(None, &bindings))
    }
}
