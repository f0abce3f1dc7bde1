//! Copies and fills in stream order: as a `blit` where that can be, and otherwise by an `engine`.

use bytemuck::Pod;

use super::blit::{Blit, Blitter, Job, LARGEST_INLINE};
use super::{Rows, Stream};
use crate::buffer::{Buffer, BufferPool, Slice, SliceMut, Span, check_lengths};
use crate::error::Result;
use crate::lifetime::Access;
use crate::signal::Waiting;

impl Stream {
    /// Queues a copy between buffers or slices of the same length, on the host or on any GPU.
    ///
    /// Within the stream's GPU, and up to [a limit](super::StreamOptions::host_copy_limit) to or from
    /// the host, it is one packet in the stream's queue. The runtime's engines do the others.
    #[doc(alias = "hipMemcpyAsync")]
    #[inline]
    pub fn copy<'a, T: Pod>(
        &mut self,
        to: impl Into<SliceMut<'a, T>>,
        from: impl Into<Slice<'a, T>>,
    ) -> Result<()> {
        let (to, from) = (to.into(), from.into());
        check_lengths(to.len(), from.len())?;
        self.copy_rows(to.span, from.span, Rows::one(to.span.bytes))
    }

    /// Queues a strided copy, whose first row is at the start of each side. What lies between the
    /// target's rows stays as it is.
    ///
    /// To or from the host it is one packet at any size, as an engine would take the rows one by one.
    #[doc(alias = "hipMemcpy2DAsync")]
    pub fn copy_2d<'a, T: Pod>(
        &mut self,
        to: impl Into<SliceMut<'a, T>>,
        from: impl Into<Slice<'a, T>>,
        rows: Rows,
    ) -> Result<()> {
        let (to, from) = (to.into().span, from.into().span);
        self.copy_rows(to, from, rows.within::<T>(to, from)?)
    }

    /// Queues a copy of `values`, which it takes now, to a buffer or slice of the same length.
    ///
    /// They wait in pinned memory, of which a stream keeps up to 64 MiB. When that is full, the call
    /// waits for earlier uploads, unless the stream stands still.
    #[inline]
    pub fn upload<'a, T: Pod>(
        &mut self,
        to: impl Into<SliceMut<'a, T>>,
        values: &[T],
    ) -> Result<()> {
        let to = to.into();
        check_lengths(to.len(), values.len())?;
        if to.span.bytes == 0 {
            return self.queue().check();
        }
        let (to, bytes) = (to.span, bytemuck::cast_slice(values));
        match self.blitter_for(to, bytes.len() <= self.host_copy_limit) {
            Some(blitter) if bytes.len() <= LARGEST_INLINE => {
                self.blit_inline(blitter, Blit::copy(to, None, Rows::one(to.bytes)), to, bytes)
            }
            blitter => self.upload_staged(blitter, to, bytes),
        }
    }

    /// Waits for the stream, and returns the values of a buffer or slice.
    ///
    /// To go on without waiting, [`copy`](Self::copy) to a buffer from
    /// [`Gpu::alloc_host`](crate::Gpu::alloc_host).
    pub fn download<'a, T: Pod>(&mut self, from: impl Into<Slice<'a, T>>) -> Result<Vec<T>> {
        const LARGEST_PIECE: usize = 4 << 20;
        let from = from.into();
        let (span, usage) = (from.span, &from.span.used(Access::Read).resource.usage);
        let is_on_gpu = !span.is_on_host() && span.bytes != 0;
        // A stream that waited for another would fail with it, and the caller only wants the error.
        let is_ours =
            usage.writer().is_complete() || usage.writer().timeline() == self.submitter.timeline();
        if !(is_on_gpu && is_ours && usage.failure().is_none()) {
            self.synchronize()?;
            span.wait_to_read(Some(self.submitter.wait()))?;
        }
        if !is_on_gpu {
            return from.to_vec();
        }
        let mut values = from.zeros()?;
        let pieces = bytemuck::cast_slice_mut::<_, u8>(&mut values).chunks_mut(LARGEST_PIECE);
        for (piece, offset) in pieces.zip((0..).step_by(LARGEST_PIECE)) {
            self.with_stage(piece.len(), |stream, stage, _| {
                stream.copy_rows(
                    stage.span(),
                    span.narrow(offset, piece.len()),
                    Rows::one(piece.len()),
                )?;
                stream.synchronize()?;
                stage.span().copy_to_host(piece)
            })?;
        }
        Ok(values)
    }

    /// Queues setting every value of a buffer or slice. That is one packet in the stream's queue,
    /// unless the memory is another GPU's.
    #[doc(alias = "hipMemsetAsync")]
    #[inline]
    pub fn fill<'a, T: Pod>(&mut self, to: impl Into<SliceMut<'a, T>>, value: T) -> Result<()> {
        self.fill_span(to.into().span, bytemuck::bytes_of(&value))
    }

    /// Like [`fill`](Self::fill), for a value whose size is known only at run time.
    pub fn fill_bytes<'a>(&mut self, to: impl Into<SliceMut<'a, u8>>, value: &[u8]) -> Result<()> {
        let to = to.into().span;
        to.check_whole_values(value.len()).and_then(|()| self.fill_span(to, value))
    }

    #[inline(always)]
    fn fill_span(&mut self, to: Span<'_>, pattern: &[u8]) -> Result<()> {
        if to.bytes == 0 {
            return self.queue().check();
        }
        match self.blitter_for(to, true) {
            Some(blitter) if pattern.len() <= LARGEST_INLINE => {
                self.blit_inline(blitter, Blit::fill(to, None, pattern.len()), to, pattern)
            }
            Some(blitter) => self.with_staged(pattern, |stream, stage, waiting| {
                stream.blit_staged(
                    blitter,
                    Blit::fill(to, Some(stage), stage.bytes),
                    [to, stage],
                    waiting,
                )
            }),
            None => self.fill_by_engine(to, pattern),
        }
    }

    /// `len` values from `pool`, for this stream to use at once. They hold whatever was there before.
    ///
    /// The memory may be that of a dropped buffer which this stream is still using. Any other user
    /// of the new buffer comes after that work.
    #[doc(alias = "hipMallocAsync", alias = "hipMallocFromPoolAsync")]
    #[inline]
    pub fn alloc<T: Pod>(&self, pool: &BufferPool, len: usize) -> Result<Buffer<T>> {
        pool.take(len, self.submitter.timeline(), || self.submitter.wait())
    }

    /// `rows` counts bytes, and lies within both spans.
    #[inline(always)]
    fn copy_rows(&mut self, to: Span<'_>, from: Span<'_>, rows: Rows) -> Result<()> {
        if rows.width == 0 {
            return self.queue().check();
        }
        let (is_from_host, is_to_host) = (from.is_on_host(), to.is_on_host());
        let is_large =
            (is_from_host | is_to_host) && rows.width > self.host_copy_limit && rows.count == 1;
        let Some(blitter) = self.blitter_for(to, !is_large && self.reaches(from)) else {
            return self.copy_by_engine(to, from, rows, &mut self.submitter.wait().start());
        };
        let uses = [rows.target(to).used(Access::Store), from.used(Access::Read)];
        let job = Job {
            blit: Blit::copy(to, Some(from), rows),
            inline: &[],
            uses,
            is_from_host,
            is_to_host,
        };
        // SAFETY: the rows lie within both spans.
        unsafe { self.blit(blitter, job, None) }
    }

    #[inline(never)]
    fn upload_staged(
        &mut self,
        blitter: Option<&Blitter>,
        to: Span<'_>,
        bytes: &[u8],
    ) -> Result<()> {
        let rows = Rows::one(to.bytes);
        self.with_staged(bytes, |stream, stage, waiting| match blitter {
            Some(blitter) => {
                stream.blit_staged(blitter, Blit::copy(to, Some(stage), rows), [to, stage], waiting)
            }
            None => stream.copy_by_engine(to, stage, rows, waiting),
        })
    }

    /// Lends `queue` a stage that holds `bytes`.
    pub(super) fn with_staged(
        &mut self,
        bytes: &[u8],
        queue: impl FnOnce(&mut Self, Span<'_>, &mut Waiting) -> Result<()>,
    ) -> Result<()> {
        self.with_stage(bytes.len(), |stream, stage, waiting| {
            stage.span().copy_from_host(bytes)?;
            queue(stream, stage.span(), waiting)
        })
    }

    /// `blit` writes `to` from the `inline` bytes.
    #[inline(always)]
    fn blit_inline(
        &mut self,
        blitter: &Blitter,
        blit: Blit,
        to: Span<'_>,
        inline: &[u8],
    ) -> Result<()> {
        let uses = [to.used(Access::Store)];
        let job = Job { blit, inline, uses, is_from_host: false, is_to_host: to.is_on_host() };
        // SAFETY: the blit uses nothing else.
        unsafe { self.blit(blitter, job, None) }
    }

    /// `blit` writes `to` from the `stage`.
    fn blit_staged(
        &mut self,
        blitter: &Blitter,
        blit: Blit,
        [to, stage]: [Span<'_>; 2],
        waiting: &mut Waiting,
    ) -> Result<()> {
        let uses = [to.used(Access::Store), stage.used(Access::Read)];
        let job = Job { blit, inline: &[], uses, is_from_host: false, is_to_host: to.is_on_host() };
        // SAFETY: the blit uses nothing else.
        unsafe { self.blit(blitter, job, Some(waiting)) }
    }

    /// The blitter, if a blit `is_wanted` and can use `span`.
    #[inline(always)]
    fn blitter_for(&mut self, span: Span<'_>, is_wanted: bool) -> Option<&'static Blitter> {
        if is_wanted && self.reaches(span) { self.blitter() } else { None }
    }

    /// Whether every kernel on its GPU can use `span`.
    #[inline(always)]
    fn reaches(&self, span: Span<'_>) -> bool {
        span.owner() == self.agent || span.is_on_host()
    }
}
