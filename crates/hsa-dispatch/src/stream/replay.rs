//! Submitting what was recorded: prepared launches and graphs.

use super::admit::Request;
use super::launch::requested;
use super::mark::{Pool, Volume};
use super::{Event, Stream};
use crate::error::Result;
use crate::graph::Recording;
use crate::raw::Packet;
use crate::{Graph, Prepared};

impl Stream {
    /// Queues a prepared launch, which is little more than a copy of its packet.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), with the arguments that it has now. The host holds no slice
    /// of a buffer that it writes, and no mutable slice of one that it reads. During the call, no
    /// other thread makes such a conflicting use of them, through a stream or from the host.
    #[inline(always)]
    pub unsafe fn submit(&mut self, prepared: &Prepared) -> Result<()> {
        if let Some(mut inside) = self.enter_fast() {
            let producer = &mut *inside;
            if let Some(id) = producer.reserve_for(1, &prepared.recording) {
                let header = producer.headers[usize::from(prepared.is_opaque)];
                // SAFETY: the slot is claimed, what the packet names is stamped, and the caller
                // vouches for the kernel.
                unsafe { producer.writer.put(id, header, &prepared.packet) };
                producer.credit -= 1;
                return Ok(());
            }
        }
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.submit_slowly(prepared, None) }.map(drop)
    }

    /// Like [`submit`](Self::submit), with an event on the dispatch packet itself. Waiting for it
    /// is the shortest round trip, and its [`timing`](Event::timing) is the kernel's.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit).
    #[inline]
    pub unsafe fn submit_recorded(&mut self, prepared: &Prepared) -> Result<Event> {
        if let Some(mut inside) = self.enter_fast() {
            let producer = &mut *inside;
            if producer.has_mark(Pool::Events)
                && let Some(id) = producer.reserve_for(1, &prepared.recording)
            {
                let event = producer.end_tick_on_credit(Pool::Events, id);
                let header = producer.headers[usize::from(prepared.is_opaque)];
                let packet = event.completed_by(Packet { header, ..prepared.packet });
                // SAFETY: the slot is claimed, what the packet names is stamped, and the caller
                // vouches for the kernel.
                unsafe { producer.writer.put(id, packet.header, &packet) };
                return Ok(event);
            }
        }
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.submit_slowly(prepared, Some(self.shared.event_volume())) }
            .and_then(requested)
    }

    /// # Safety
    /// As for [`submit`](Self::submit).
    #[cold]
    #[inline(never)]
    unsafe fn submit_slowly(
        &mut self,
        prepared: &Prepared,
        mark: Option<Volume>,
    ) -> Result<Option<Event>> {
        let recording = &prepared.recording;
        let request = Request { mark, ..Request::new(recording, 1) };
        self.check_for_hook(&request).map_err(|cause| prepared.kernel().plan().refusal(cause))?;
        self.before_launch(recording.launch(0));
        let admitted = self.admit(&request, &mut self.shared.wait.start());
        let mut admitted = admitted.map_err(|cause| prepared.kernel().plan().refusal(cause))?;
        recording.note_stamped(&admitted.producer.epoch, admitted.is_repeatable);
        let (id, header) = (admitted.first, admitted.producer.take_header(prepared.is_opaque));
        // SAFETY: what the packet names is stamped, and the caller vouches for the kernel.
        let event = unsafe { admitted.submit(&[], Packet { header, ..prepared.packet }) };
        self.after_launch(recording.launch(0), id);
        Ok(event)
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
        let (recording, size) = (&graph.recording, self.queue().size() as usize);
        let mut nodes = graph.order.chunks(size);
        let mut left = graph.packets.len();
        if self.hook.is_some() && left != 0 {
            self.check_for_hook(&Request::new(recording, 1))?;
        }
        for packets in graph.packets.chunks(size) {
            left -= packets.len();
            let Some((last, leading)) = packets.split_last() else { continue };
            let nodes = nodes.next().filter(|_| self.hook.is_some()).unwrap_or_default();
            nodes.iter().for_each(|&node| self.before_launch(recording.launch(node)));
            // SAFETY: the caller vouches for the kernels.
            let first = unsafe { self.replay_part(recording, leading, last, left != 0) }?;
            nodes
                .iter()
                .zip(first..)
                .for_each(|(&node, id)| self.after_launch(recording.launch(node), id));
        }
        Ok(())
    }

    /// Returns the id of the first packet.
    ///
    /// # Safety
    /// As for [`replay`](Self::replay).
    #[inline]
    unsafe fn replay_part(
        &mut self,
        recording: &Recording,
        leading: &[Packet],
        last: &Packet,
        is_partial: bool,
    ) -> Result<u64> {
        let count = leading.len() as u64 + 1;
        if let Some(mut inside) = self.enter_fast() {
            let producer = &mut *inside;
            if count <= producer.credit
                && let Some(first) = producer.reserve_for(count, recording)
            {
                // SAFETY: the slots are reserved, and what the packets name is stamped.
                unsafe {
                    producer.writer.ring().write(first, leading);
                    producer.writer.ring().write(first + count - 1, std::slice::from_ref(last));
                }
                producer.writer.finish(first, first + count);
                producer.credit -= count;
                return Ok(first);
            }
        }
        let mut admitted = self.admit(
            &Request { is_partial, ..Request::new(recording, count) },
            &mut self.shared.wait.start(),
        )?;
        recording.note_stamped(&admitted.producer.epoch, admitted.is_repeatable);
        // The graph brings its own acquire, which is at system scope.
        let (first, _) = (admitted.first, admitted.producer.take_header(true));
        // SAFETY: what the packets name is stamped, and the caller vouches for the kernels.
        unsafe { admitted.submit(leading, *last) };
        Ok(first)
    }
}
