//! Nodes a graph.

use std::borrow::Borrow;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Graph, NodeId, Nodes, schedule};
use crate::error::Result;
use crate::launch::{Args, Grid, Kernel, Pack};
use crate::stream::Stream;

/// Records the launches of a [`Graph`]. Each is checked as it is added, and nothing runs.
#[derive(Debug)]
pub struct GraphBuilder {
    nodes: Nodes,
    /// One more than the highest level.
    depth: usize,
    id: u64,
}

impl Stream {
    /// Starts a graph that this stream, or any other on its GPU, can replay.
    #[doc(alias = "hipGraphCreate")]
    pub fn graph(&self) -> GraphBuilder {
        static GRAPHS: AtomicU64 = AtomicU64::new(0);
        // ORDERING: Relaxed, as the number only has to be unique.
        let id = GRAPHS.fetch_add(1, Ordering::Relaxed);
        GraphBuilder { nodes: Nodes::new(self), depth: 0, id }
    }
}

impl GraphBuilder {
    /// Adds a launch that runs after all those recorded so far.
    pub fn launch(
        &mut self,
        kernel: &Kernel,
        grid: impl Borrow<Grid>,
        args: impl Args,
    ) -> Result<NodeId> {
        self.add(self.depth, kernel, *grid.borrow(), &args)
    }

    /// Adds a launch that runs after `dependencies` alone, and may overlap with the others.
    pub fn launch_after(
        &mut self,
        dependencies: &[NodeId],
        kernel: &Kernel,
        grid: impl Borrow<Grid>,
        args: impl Args,
    ) -> Result<NodeId> {
        let mut level = 0;
        for dependency in dependencies {
            level = level.max(self.nodes.list[dependency.index_in(self.id)?].level + 1);
        }
        self.add(level, kernel, *grid.borrow(), &args)
    }

    /// Lays the packets out.
    #[doc(alias = "hipGraphInstantiate")]
    pub fn build(self) -> Graph {
        let (order, steps) = schedule::arrange(&self.nodes);
        let packets = schedule::packets(&self.nodes, &order, &steps);
        Graph { nodes: self.nodes, packets, order, steps, id: self.id }
    }

    fn add(
        &mut self,
        level: usize,
        kernel: &Kernel,
        grid: Grid,
        args: &dyn Pack,
    ) -> Result<NodeId> {
        self.nodes.push(level, kernel, grid, args)?;
        self.depth = self.depth.max(level + 1);
        Ok(NodeId { graph: self.id, index: self.nodes.list.len() - 1 })
    }
}
