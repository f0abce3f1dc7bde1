//! Launches that are checked once and submitted many times: prepared launches and graphs.

mod blocks;
mod builder;
mod node;
mod nodes;
mod prepared;
mod replay;
mod schedule;
mod use_set;

use std::borrow::Borrow;
use std::fmt;

pub use builder::GraphBuilder;
pub use prepared::Prepared;

use crate::error::{Result, error};
use crate::launch::{Argument, Grid};
use crate::packet::Packet;
use crate::stream::LaunchOrdering;
use nodes::Nodes;
use schedule::Step;

/// One launch of a [`Graph`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId {
    graph: u64,
    index: usize,
}

impl NodeId {
    /// How many launches were recorded before it.
    pub fn index(self) -> usize {
        self.index
    }

    #[inline]
    fn index_in(self, graph: u64) -> Result<usize> {
        if self.graph == graph {
            Ok(self.index)
        } else {
            Err(error!(InvalidInput, "the node belongs to another graph"))
        }
    }
}

/// Launches with their packets and arguments built, for [`Stream::replay`](crate::Stream::replay).
///
/// It owns its buffers and modules. A patch never disturbs a replay that is in flight, and applies
/// from the next. Printing a graph lists its packets.
///
/// ```compile_fail,E0502
/// # fn f(mut graph: hsa_dispatch::Graph, node: hsa_dispatch::NodeId) -> hsa_dispatch::Result<()> {
/// let packets = graph.packets();
/// graph.set_arg(node, 0, 7u32)?; // would change them under the reader
/// println!("{packets:?}");
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Graph {
    nodes: Nodes,
    /// One for each node, and perhaps a barrier that joins the last ones.
    packets: Vec<Packet>,
    /// The node of each packet.
    order: Vec<usize>,
    steps: Vec<Step>,
    id: u64,
}

impl Graph {
    /// The number of launches.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether it has no launches.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The launches, in the order of their recording.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        let graph = self.id;
        (0..self.len()).map(move |index| NodeId { graph, index })
    }

    /// The packets that a replay copies into the queue. The stream may add its signal to the last.
    pub fn packets(&self) -> &[Packet] {
        &self.packets
    }

    /// Replaces the explicit argument at `index` of one launch. If that fails, nothing changes.
    pub fn set_arg(&mut self, node: NodeId, index: usize, argument: impl Argument) -> Result<()> {
        let node = node.index_in(self.id)?;
        self.nodes.set_arg(node, index, argument.value())?;
        self.refresh(node);
        Ok(())
    }

    /// Replaces the grid of one launch. If that fails, nothing changes.
    pub fn set_grid(&mut self, node: NodeId, grid: impl Borrow<Grid>) -> Result<()> {
        let node = node.index_in(self.id)?;
        self.nodes.set_grid(node, grid.borrow())?;
        self.refresh(node);
        Ok(())
    }

    /// Replaces the barrier bit and fences of one launch, or restores those of its dependencies.
    ///
    /// Without an acquire, a kernel may read the arguments that it had before a patch.
    pub fn set_ordering(&mut self, node: NodeId, ordering: Option<LaunchOrdering>) -> Result<()> {
        let step = &mut self.steps[node.index_in(self.id)?];
        step.ordering = ordering;
        let position = step.position;
        self.packets[position].header =
            schedule::header(&self.nodes, &self.order, &self.steps, position);
        self.packets.truncate(self.order.len());
        schedule::join(&mut self.packets);
        Ok(())
    }

    #[inline]
    fn refresh(&mut self, node: usize) {
        let packet = &mut self.packets[self.steps[node].position];
        *packet = Packet { header: packet.header, ..self.nodes.packet(node) };
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.packets.iter().enumerate().try_for_each(|(position, packet)| {
            match self.order.get(position) {
                Some(node) => writeln!(f, "node {node}: {packet}"),
                None => writeln!(f, "join: {packet}"),
            }
        })
    }
}
