//! Work that is checked once and submitted many times: prepared launches and graphs.
//!
//! Both are a recording of `nodes`, whose kernargs lie in `frames` and whose resources form a
//! `use_set`. A graph's `body` adds the `edges` between its nodes, and the `schedule` of packets that
//! follows from them. Its `params` patch many nodes at once.

mod blits;
mod blocks;
mod body;
mod builder;
mod edges;
mod frames;
mod launcher;
mod node;
mod nodes;
mod params;
#[cfg(feature = "pm4")]
mod pm4;
mod prepared;
mod replay;
mod schedule;
mod times;
mod use_set;

use std::borrow::Borrow;
use std::fmt;

pub use builder::GraphBuilder;
pub use launcher::Launcher;
#[cfg(feature = "pm4")]
pub use pm4::Pm4;
pub use prepared::Prepared;
pub use times::NodeTimes;

use crate::error::{Error, Result, error};
use crate::launch::{Argument, Binding, Grid, Param, ParamValue};
use crate::packet::Packet;
use crate::stream::LaunchOrdering;

/// One launch, copy or fill of a [`Graph`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId {
    graph: u64,
    index: usize,
}

impl NodeId {
    /// How many nodes were recorded before it.
    pub fn index(self) -> usize {
        self.index
    }

    #[inline]
    fn index_in(self, graph: u64) -> Result<usize> {
        if self.graph == graph { Ok(self.index) } else { Err(foreign("node")) }
    }
}

/// Launches, copies and fills with their packets and arguments built, for [`Stream::replay`](crate::Stream::replay).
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
    body: body::Body,
    params: params::Params,
    /// A node has had an ordering of the program's own.
    has_own_ordering: bool,
    /// Why it runs as AQL, if PM4 was asked for.
    #[cfg(feature = "pm4")]
    pm4_refusal: Option<Error>,
    id: u64,
}

impl Graph {
    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.body.placements.len()
    }

    /// Whether it has no nodes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The nodes, in the order of their recording.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        let graph = self.id;
        (0..self.len()).map(move |index| NodeId { graph, index })
    }

    /// The AQL packets that a replay copies into the queue, unless the graph runs as PM4. The stream
    /// may add its signal to the last.
    pub fn packets(&self) -> &[Packet] {
        &self.body.schedule().packets
    }

    /// Gives a param a new value, in every node that uses it or a param mapped from it. If one
    /// refuses the value, nothing changes.
    #[inline(always)]
    pub fn set<T: ParamValue>(&mut self, param: Param<T>, value: T) -> Result<()> {
        self.check_owns(&param.binding)?;
        self.params.set(&mut self.body, param.binding.index, value)
    }

    /// Replaces the explicit argument at `index` of one launch, unless it comes from a param. If
    /// that fails, nothing changes.
    #[inline]
    pub fn set_arg(&mut self, node: NodeId, index: usize, argument: impl Argument) -> Result<()> {
        let node = node.index_in(self.id)?;
        if argument.binding().is_some() {
            return Err(error!(
                InvalidInput,
                "a graph that is built takes no more uses of a param"
            )
            .with_fix("pass it to the builder"));
        }
        self.body.patch(node, |nodes| nodes.set_arg(node, index, argument.value()))
    }

    /// Replaces the grid of one launch, unless it comes from a param. If that fails, nothing changes.
    pub fn set_grid(&mut self, node: NodeId, grid: impl Borrow<Grid>) -> Result<()> {
        let node = node.index_in(self.id)?;
        if self.body.nodes.list[node].is_grid_bound {
            return Err(error!(InvalidInput, "the grid of node {node} comes from a param")
                .with_fix("set the param"));
        }
        self.body.patch(node, |nodes| nodes.set_grid(node, grid.borrow()))
    }

    /// Replaces the barrier bit and fences of one launch, or restores those of its dependencies.
    ///
    /// Without an acquire, a kernel may read the arguments that it had before a patch.
    pub fn set_ordering(&mut self, node: NodeId, ordering: Option<LaunchOrdering>) -> Result<()> {
        let node = node.index_in(self.id)?;
        #[cfg(feature = "pm4")]
        if self.body.pm4.is_some() {
            self.body.open()?;
            self.body.nodes.frames.publish();
            self.body.pm4.iter_mut().for_each(|retained| retained.forget());
        }
        self.body.placements[node].ordering = ordering;
        self.has_own_ordering |= ordering.is_some();
        if let Some(schedule) = self.body.schedule.get_mut() {
            schedule.set_header(node, ordering);
            schedule.join();
        }
        Ok(())
    }

    #[inline(always)]
    fn check_owns(&self, binding: &Binding) -> Result<()> {
        if binding.graph == self.id { Ok(()) } else { Err(foreign("param")) }
    }
}

#[cold]
fn foreign(what: &str) -> Error {
    error!(InvalidInput, "the {what} belongs to another graph")
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schedule = self.body.schedule();
        schedule.packets.iter().enumerate().try_for_each(|(position, packet)| {
            match schedule.order.get(position) {
                Some(node) => writeln!(f, "node {node}: {packet}"),
                None => writeln!(f, "join: {packet}"),
            }
        })
    }
}
