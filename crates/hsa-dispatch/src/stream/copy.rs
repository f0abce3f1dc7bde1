//! Copies and fills in stream order.
//!
//! The runtime's copy engines do the work. A mark tells them when the stream's earlier packets are
//! done, and a barrier packet holds the later ones until the copy is.

use bytemuck::Pod;
use parking_lot::{Mutex, MutexGuard};

use super::admit::Request;
use super::mark::Volume;
use super::producer::BARRIER;
use super::{Event, Stream};
use crate::error::{ErrorKind, Result};
use crate::lifetime::{Access, Stamp, Use};
use crate::memory::{FillPlan, Span, check_lengths, start_copy};
use crate::raw::BarrierPacket;
use crate::{Gpu, Scope, Slice, SliceMut};

/// Held from a copy's barrier packet until the runtime has the copy. An engine works in order, so a
/// copy that overtook one whose barrier it waits behind would wait for ever.
static STARTING: Mutex<()> = Mutex::new(());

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
        self.copy_bytes(to.span, from.span)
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
        let mut stage = self.gpu().host_pool()?.alloc(values.len())?;
        stage.write(values)?;
        self.copy_bytes(to.span, stage.span())
    }

    /// Waits for the stream, and returns the values of a buffer or slice.
    ///
    /// To go on without waiting, [`copy`](Self::copy) to a buffer from [`Gpu::alloc_host`].
    pub fn download<'a, T: Pod>(&mut self, from: impl Into<Slice<'a, T>>) -> Result<Vec<T>> {
        self.synchronize()?;
        from.into().to_vec()
    }

    /// Queues setting every value of a buffer or slice.
    #[doc(alias = "hipMemsetAsync")]
    pub fn fill<'a, T: Pod>(&mut self, to: impl Into<SliceMut<'a, T>>, value: T) -> Result<()> {
        let to = to.into().span;
        let plan = FillPlan::new(to.bytes, size_of::<T>());
        let mut seed = self.gpu().host_pool()?.alloc(plan.seed_bytes / size_of::<T>().max(1))?;
        seed.fill(value)?;
        self.copy_bytes(to.narrow(0, plan.seed_bytes), seed.span())?;
        plan.doublings().try_for_each(|(offset, bytes)| {
            self.copy_bytes(to.narrow(offset, bytes), to.narrow(0, bytes))
        })
    }

    /// The spans have the same length, and do not overlap.
    fn copy_bytes(&mut self, to: Span<'_>, from: Span<'_>) -> Result<()> {
        if to.bytes == 0 {
            return self.queue().check();
        }
        let [to_agent, from_agent] = match [to, from].map(|span| Gpu::from_agent(span.owner())) {
            // Between two CPUs the runtime would start a thread, which cannot see locked memory.
            [None, None] => [self.gpu().agent(); 2],
            [Some(to_gpu), Some(from_gpu)] if to_gpu != from_gpu => {
                match to.allow_access(from_gpu).and_then(|()| from.allow_access(to_gpu)) {
                    Err(refusal) if refusal.kind() == ErrorKind::Unsupported => {
                        return self.copy_through_host(to, from);
                    }
                    allowed => allowed.map(|()| [to.owner(), from.owner()])?,
                }
            }
            _ => [to.owner(), from.owner()],
        };
        let (ready, done, _in_order) =
            self.queue_copy(&[to.used(Access::Write), from.used(Access::Read)])?;
        // Outside the gate, as the runtime waits when its own queue is full.
        // SAFETY: both buffers are stamped with a tick that cannot complete before the copy, and
        // the stream holds both signals until then.
        let started = unsafe {
            start_copy(
                (to.address(), to_agent),
                (from.address(), from_agent),
                to.bytes,
                Some(ready.signal()),
                done.signal(),
            )
        };
        started.or_else(|cause| done.signal().store(0).and(Err(cause)))
    }

    fn copy_through_host(&mut self, to: Span<'_>, from: Span<'_>) -> Result<()> {
        let stage = self.gpu().host_pool()?.alloc::<u8>(to.bytes)?;
        self.copy_bytes(stage.span(), from)?;
        self.copy_bytes(to, stage.span())
    }

    /// Queues the two packets around a copy, and returns the signals that start and end it.
    fn queue_copy(&self, uses: &[Use<'_>; 2]) -> Result<(Event, Event, MutexGuard<'static, ()>)> {
        // The copy must also follow other streams, so their barriers go before its mark.
        self.order_after_others(uses, false)?;
        let ready = self.mark(Volume::Quiet, &mut self.shared.wait.start())?;
        let done = {
            let mut producer = self.enter()?;
            let pool = producer.prepare_mark(Volume::Quiet, self.queue())?;
            producer.take_mark(pool, Stamp::NONE)
        };
        // So that the lock is rarely held through a wait for the GPU.
        self.shared.wait_for_room(1, &mut self.shared.wait.start())?;
        let in_order = STARTING.lock();
        let mut admitted = self.admit(&Request { is_ordered: true, ..Request::new(uses, 1) })?;
        admitted.producer.hold(&ready.0);
        admitted.producer.hold(&done);
        admitted.producer.note_outside_writes();
        let header = BARRIER.with_acquire(Scope::System);
        // SAFETY: the signal is held until the packet has completed.
        unsafe {
            admitted
                .submit(&[], BarrierPacket { header, ..BarrierPacket::all([&done.signal]) }.into())
        };
        Ok((ready, Event(done), in_order))
    }
}
