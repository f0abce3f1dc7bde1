//! Submitting what was recorded: prepared launches and graphs.

use super::{Graph, Prepared};
use crate::error::Result;
use crate::lifetime::Uses;
use crate::packet::{Header, Packet};
use crate::progress::{Event, Given, Request};
use crate::stream::{Stream, requested};

impl Prepared {
    #[inline(always)]
    fn header(&self, given: Given<'_>) -> Header {
        given.headers[usize::from(self.is_opaque)]
    }
}

impl Stream {
    /// Queues a prepared launch, which is little more than a copy of its packet.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), with the arguments that it has now. The host holds no slice
    /// of a buffer that it writes, and no mutable slice of one that it reads. During the call, no
    /// other thread makes such a conflicting use of them, through a stream or from the host.
    #[inline(always)]
    pub unsafe fn submit(&mut self, prepared: &Prepared) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe {
            match self.submit_fast(prepared, false) {
                Some(_) => Ok(()),
                None => self.submit_slowly(prepared, false).map(drop),
            }
        }
    }

    /// Like [`try_launch`](Self::try_launch), for a prepared launch.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit).
    #[inline(always)]
    #[must_use]
    pub unsafe fn try_submit(&mut self, prepared: &Prepared) -> bool {
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.submit_fast(prepared, false) }.is_some()
    }

    /// Like [`submit`](Self::submit), with an event on the dispatch packet itself. Waiting for it
    /// is the shortest round trip, and its [`timing`](Event::timing) is the kernel's.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit).
    #[inline]
    pub unsafe fn submit_recorded(&mut self, prepared: &Prepared) -> Result<Event> {
        // SAFETY: the caller vouches for the kernel.
        requested(unsafe {
            self.submit_fast(prepared, true).map_or_else(|| self.submit_slowly(prepared, true), Ok)
        }?)
    }

    /// # Safety
    /// As for [`submit`](Self::submit).
    #[inline(always)]
    unsafe fn submit_fast(
        &mut self,
        prepared: &Prepared,
        wants_event: bool,
    ) -> Option<Option<Event>> {
        let request = Request { wants_event, ..Request::new(prepared) };
        // SAFETY: the caller vouches for the kernel.
        unsafe {
            self.submitter.try_submit(request, |given| (prepared.header(given), &prepared.packet))
        }
    }

    /// # Safety
    /// As for [`submit`](Self::submit).
    #[cold]
    #[inline(never)]
    unsafe fn submit_slowly(
        &mut self,
        prepared: &Prepared,
        wants_event: bool,
    ) -> Result<Option<Event>> {
        let request = Request { wants_event, ..Request::new(prepared as &dyn Uses) };
        let launches = [prepared.nodes.list[0].launch()].into_iter();
        // SAFETY: the caller vouches for the kernel.
        let submitted = unsafe {
            self.submit_launches(launches, &request, &mut |given| Packet {
                header: prepared.header(given),
                ..prepared.packet
            })
        };
        submitted.map_err(|cause| prepared.kernel().plan().refusal(cause))
    }

    /// Queues a graph, with one reservation and one doorbell for each ring of packets.
    ///
    /// If a wait for room times out between two such parts, the first has been queued.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit), for each of its launches. Those that no dependency orders
    /// do not race, also under any ordering that was set by hand.
    #[doc(alias = "hipGraphLaunch")]
    pub unsafe fn replay(&mut self, graph: &Graph) -> Result<()> {
        // SAFETY: the caller vouches for the kernels.
        unsafe { self.replay_as(graph, false) }.map(drop)
    }

    /// Like [`replay`](Self::replay), with an event on the graph's last packet.
    ///
    /// # Safety
    /// As for [`replay`](Self::replay).
    pub unsafe fn replay_recorded(&mut self, graph: &Graph) -> Result<Event> {
        // SAFETY: the caller vouches for the kernels.
        unsafe { self.replay_as(graph, true) }?.map_or_else(|| self.record(), Ok)
    }

    /// An empty graph has no packet, and so gets no event.
    ///
    /// # Safety
    /// As for [`replay`](Self::replay).
    #[inline(always)]
    unsafe fn replay_as(&mut self, graph: &Graph, wants_event: bool) -> Result<Option<Event>> {
        #[cfg(feature = "pm4")]
        if let Some(retained) = &graph.body.pm4 {
            // SAFETY: the caller vouches for the kernels.
            return unsafe { self.replay_pm4(&graph.body, retained, wants_event) };
        }
        let packets = &graph.body.schedule().packets;
        let Some((last, leading)) = packets.split_last() else { return Ok(None) };
        self.has_had_own_ordering |= graph.has_own_ordering;
        let request = Request { leading, wants_event, ..Request::new(&graph.body) };
        // SAFETY: the caller vouches for the kernels.
        unsafe {
            if let Some(event) = self.submitter.try_submit(request, |_| (last.header, last)) {
                return Ok(event);
            }
            let parts = packets.chunks(self.queue().size() as usize).map(|part| (part, part.len()));
            self.replay_in_parts(graph, &graph.body, parts, wants_event)
        }
    }

    /// The slow path. Each part is packets that fit the ring, and how many of them are the graph's.
    ///
    /// # Safety
    /// As for [`replay`](Self::replay), and `uses` are those of the packets.
    #[cold]
    pub(super) unsafe fn replay_in_parts<'a>(
        &mut self,
        graph: &Graph,
        uses: &dyn Uses,
        parts: impl ExactSizeIterator<Item = (&'a [Packet], usize)>,
        wants_event: bool,
    ) -> Result<Option<Event>> {
        let (mut order, count) = (&graph.body.schedule().order[..], parts.len());
        self.has_had_own_ordering |= graph.has_own_ordering;
        let mut event = None;
        for (number, (packets, own)) in parts.enumerate() {
            let Some((last, leading)) = packets.split_last() else { continue };
            let (nodes, is_partial);
            ((nodes, order), is_partial) =
                (order.split_at(own.min(order.len())), number + 1 < count);
            let launches = nodes.iter().map(|&node| graph.body.nodes.list[node].launch());
            let request = Request {
                leading,
                is_partial,
                wants_event: wants_event && !is_partial,
                ..Request::new(uses)
            };
            // SAFETY: the caller vouches for the kernels.
            event = unsafe { self.submit_launches(launches, &request, &mut |_| *last) }?;
        }
        Ok(event)
    }
}
