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
        let request = Request { wants_event, ..Request::new(&prepared.nodes) };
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
        let request = Request { wants_event, ..Request::new(&prepared.nodes as &dyn Uses) };
        let launches = [prepared.nodes.launch(0)].into_iter();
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
        let (nodes, size) = (&graph.nodes, self.queue().size() as usize);
        let mut queued = 0;
        for packets in graph.packets.chunks(size) {
            let Some((last, leading)) = packets.split_last() else { continue };
            // SAFETY: the caller vouches for the kernels.
            if unsafe {
                self.submitter
                    .try_submit(Request { leading, ..Request::new(nodes) }, |_| (last.header, last))
            }
            .is_none()
            {
                let is_partial = queued + packets.len() < graph.packets.len();
                let request = Request { leading, is_partial, ..Request::new(nodes as &dyn Uses) };
                let launches =
                    graph.order.iter().skip(queued).take(size).map(|&node| nodes.launch(node));
                // SAFETY: the caller vouches for the kernels.
                unsafe { self.submit_launches(launches, &request, &mut |_| *last) }?;
            }
            queued += packets.len();
        }
        Ok(())
    }
}
