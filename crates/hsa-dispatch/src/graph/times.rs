//! When the GPU ran each node of one replay.

use std::sync::Arc;

use super::body::Body;
use super::{Graph, NodeId};
use crate::error::Result;
use crate::lifetime::{Access, Epoch, Resource, Use, Uses};
use crate::progress::{Event, barrier_packet};
use crate::signal::{Signal, Timing};
use crate::stream::Stream;

/// The GPU's timestamps for each node of one [timed replay](Stream::replay_timed).
#[derive(Debug)]
pub struct NodeTimes {
    event: Event,
    /// By node.
    signals: Arc<[Signal]>,
    graph: u64,
}

impl NodeTimes {
    /// The end of the replay.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// When the GPU ran one node. The whole replay must be complete.
    pub fn timing(&self, node: NodeId) -> Result<Timing> {
        let node = node.index_in(self.graph)?;
        self.event.check_complete()?;
        self.signals[node].timing(self.event.gpu())
    }
}

impl Stream {
    /// Like [`replay`](Self::replay), with a signal of its own on each node. That costs the host a
    /// call to the runtime for each, and the GPU a little time, but leaves the fences as they are.
    ///
    /// # Safety
    /// As for [`replay`](Self::replay).
    pub unsafe fn replay_timed(&mut self, graph: &Graph) -> Result<NodeTimes> {
        let (schedule, runtime) = (graph.body.schedule(), self.gpu().runtime());
        let signals: Arc<[Signal]> =
            graph.nodes().map(|_| runtime.quiet_signal(1)).collect::<Result<_>>()?;
        let mut packets = schedule.packets.clone();
        for (packet, &node) in packets.iter_mut().zip(&schedule.order) {
            *packet = packet.with_completion(&signals[node]);
        }
        // The stream may put its own signal on the last packet of each part.
        let parts: Vec<_> = packets
            .chunks(self.queue().size() as usize - 1)
            .map(|part| [part, &[barrier_packet()]].concat())
            .collect();
        let uses =
            WithSignals { body: &graph.body, signals: Resource::new(Arc::clone(&signals), None) };
        uses.signals.usage.hold_kernargs();
        let parts = parts.iter().map(|part| (&part[..], part.len() - 1));
        // SAFETY: the caller vouches for the kernels, and the signals are among the uses.
        let event = unsafe { self.replay_in_parts(graph, &uses, parts, true) }?;
        Ok(NodeTimes { event: event.map_or_else(|| self.record(), Ok)?, signals, graph: graph.id })
    }
}

/// The uses of a graph, and signals that have to outlast the replay.
struct WithSignals<'a> {
    body: &'a Body,
    signals: Arc<Resource>,
}

impl Uses for WithSignals<'_> {
    fn all(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        test(Use { resource: &self.signals, access: Access::Read }) && self.body.all(test)
    }

    fn each_by_level(&self, visit: &mut dyn FnMut(usize, Use<'_>)) {
        Uses::each_by_level(self.body, visit);
    }

    // The graph has to hear of each submission, and only the path that stamps anew tells it.
    fn are_current(&self, _: &Epoch) -> bool {
        false
    }

    fn are_renewable(&self, _: &Epoch) -> bool {
        false
    }

    fn note_stamped(&self, epoch: &Epoch, is_repeatable: bool) {
        self.body.note_stamped(epoch, is_repeatable);
    }
}
