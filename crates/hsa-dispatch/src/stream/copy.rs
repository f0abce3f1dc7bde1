//! Copies and fills in stream order.

use bytemuck::Pod;

use super::Stream;
use crate::buffer::{Buffer, FillPlan, Slice, SliceMut, Span, Transfer, check_lengths};
use crate::error::{ErrorKind, Result};
use crate::lifetime::Access;
use crate::runtime::Gpu;
use crate::signal::Waiting;

impl Stream {
    /// Queues a copy between buffers or slices of the same length, on the host or on any GPU.
    #[doc(alias = "hipMemcpyAsync")]
    pub fn copy<'a, T: Pod>(
        &mut self,
        to: impl Into<SliceMut<'a, T>>,
        from: impl Into<Slice<'a, T>>,
    ) -> Result<()> {
        let (to, from) = (to.into(), from.into());
        check_lengths(to.len(), from.len())?;
        self.copy_bytes(to.span, from.span, &mut self.submitter.wait().start())
    }

    /// Queues a copy of `values`, which it takes now, to a buffer or slice of the same length.
    ///
    /// Each call pins memory for them. In a loop, [`copy`](Self::copy) from a buffer of
    /// [`Gpu::alloc_host`] instead.
    pub fn upload<'a, T: Pod>(
        &mut self,
        to: impl Into<SliceMut<'a, T>>,
        values: &[T],
    ) -> Result<()> {
        let to = to.into();
        check_lengths(to.len(), values.len())?;
        let mut waiting = self.submitter.wait().start();
        let mut stage = self.stage(values.len(), &mut waiting)?;
        stage.write(values)?;
        self.copy_bytes(to.span, stage.span(), &mut waiting)
    }

    /// Waits for the stream, and returns the values of a buffer or slice.
    ///
    /// To go on without waiting, [`copy`](Self::copy) to a buffer from [`Gpu::alloc_host`].
    pub fn download<'a, T: Pod>(&mut self, from: impl Into<Slice<'a, T>>) -> Result<Vec<T>> {
        self.synchronize()?;
        from.into().to_vec_as(Some(self.submitter.wait()))
    }

    /// Queues setting every value of a buffer or slice.
    #[doc(alias = "hipMemsetAsync")]
    pub fn fill<'a, T: Pod>(&mut self, to: impl Into<SliceMut<'a, T>>, value: T) -> Result<()> {
        let to = to.into().span;
        if to.bytes == 0 {
            return self.queue().check();
        }
        let (plan, mut waiting) =
            (FillPlan::new(to.bytes, size_of::<T>()), self.submitter.wait().start());
        let mut seed = self.stage(plan.seed_bytes / size_of::<T>(), &mut waiting)?;
        seed.fill(value)?;
        let doublings = plan
            .doublings()
            .map(|(offset, bytes)| self.transfer(to.narrow(offset, bytes), to.narrow(0, bytes)));
        let first = self.transfer(to.narrow(0, plan.seed_bytes), seed.span());
        let transfers = [first].into_iter().chain(doublings).collect();
        let uses = [to.used(Access::Store), seed.span().used(Access::Read)];
        // SAFETY: each transfer is within those two.
        unsafe { self.queue_transfers(&uses, transfers, &mut waiting) }
    }

    /// The spans have the same length, and do not overlap.
    fn copy_bytes(&mut self, to: Span<'_>, from: Span<'_>, waiting: &mut Waiting) -> Result<()> {
        if to.bytes == 0 {
            return self.queue().check();
        }
        let uses = [to.used(Access::Store), from.used(Access::Read)];
        let allowed = match [to, from].map(|span| Gpu::from_agent(span.owner())) {
            [Some(to_gpu), Some(from_gpu)] if to_gpu != from_gpu => {
                to.allow_access(from_gpu).and_then(|()| from.allow_access(to_gpu))
            }
            _ => Ok(()),
        };
        // SAFETY: each transfer is within the spans that are used.
        unsafe {
            match allowed {
                Ok(()) => self.queue_transfers(&uses, vec![self.transfer(to, from)], waiting),
                Err(refusal) if refusal.kind() == ErrorKind::Unsupported => {
                    let stage = self.stage::<u8>(to.bytes, waiting)?;
                    let stage = stage.span();
                    let transfers = vec![self.transfer(stage, from), self.transfer(to, stage)];
                    self.queue_transfers(
                        &[uses[0], uses[1], stage.used(Access::Store)],
                        transfers,
                        waiting,
                    )
                }
                Err(failure) => Err(failure),
            }
        }
    }

    fn stage<T: Pod>(&self, len: usize, waiting: &mut Waiting) -> Result<Buffer<T>> {
        self.gpu().host_pool()?.alloc_as(len, Some(waiting))
    }

    fn transfer(&self, to: Span<'_>, from: Span<'_>) -> Transfer {
        let [to_agent, from_agent] = match [to, from].map(|span| Gpu::from_agent(span.owner())) {
            // Between two CPUs the runtime would start a thread, which cannot see locked memory.
            [None, None] => [self.gpu().agent(); 2],
            _ => [to.owner(), from.owner()],
        };
        Transfer {
            to: (to.address(), to_agent),
            from: (from.address(), from_agent),
            bytes: to.bytes,
        }
    }
}
