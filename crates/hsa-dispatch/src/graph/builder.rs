//! Records a graph's launches and params. Its copies and fills are in `blits`.

use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;

use super::body::Body;
use super::edges::Placement;
use super::{Graph, NodeId};
use crate::error::{Result, error};
use crate::launch::{
    Arg, Args, Argument, Binding, Describe, Grid, GridArg, Kernel, OwnedArgs, OwnedValue, Pack,
    Param, ParamValue,
};
use crate::stream::Stream;

/// Records the nodes of a [`Graph`]. Each is checked as it is added, and nothing runs.
#[derive(Debug)]
pub struct GraphBuilder {
    pub(super) graph: Graph,
}

impl Stream {
    /// Starts a graph that this stream, or any other on its GPU, can replay.
    #[doc(alias = "hipGraphCreate")]
    pub fn graph(&self) -> GraphBuilder {
        static GRAPHS: AtomicU64 = AtomicU64::new(1);
        // ORDERING: Relaxed, as the number only has to be unique.
        let id = GRAPHS.fetch_add(1, Ordering::Relaxed);
        let (body, params) = (Body::new(self), Default::default());
        let graph = Graph {
            body,
            params,
            has_own_ordering: false,
            #[cfg(feature = "pm4")]
            pm4_refusal: None,
            id,
        };
        GraphBuilder { graph }
    }
}

impl GraphBuilder {
    /// Adds a launch that runs after all nodes recorded so far, unless edges are
    /// [derived](Self::derive_edges).
    pub fn launch(
        &mut self,
        kernel: &Kernel,
        grid: impl GridArg,
        args: impl Args,
    ) -> Result<NodeId> {
        self.add_launch(None, kernel, (grid.grid(), grid.binding()), &args)
    }

    /// Adds a launch that runs after `dependencies` alone, and may overlap with the others.
    pub fn launch_after(
        &mut self,
        dependencies: &[NodeId],
        kernel: &Kernel,
        grid: impl GridArg,
        args: impl Args,
    ) -> Result<NodeId> {
        let after =
            dependencies.iter().map(|node| node.index_in(self.graph.id)).collect::<Result<_>>()?;
        self.add_launch(Some(after), kernel, (grid.grid(), grid.binding()), &args)
    }

    /// A value that [`Graph::set`] can change in all the nodes that use it.
    pub fn param<T: ParamValue>(&mut self, value: T) -> Param<T> {
        let index = self.graph.params.add(value);
        Param { value, binding: Binding { graph: self.graph.id, index, window: None } }
    }

    /// A param that is always `map` of another, such as a grid or an offset for a position.
    ///
    /// `map` runs now, and in each [`Graph::set`] of its source.
    pub fn map<T: Pod, U: ParamValue>(
        &mut self,
        source: Param<T>,
        map: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Param<U> {
        let (value, mut binding) = (map(source.value), source.binding);
        // That of another graph stays so, and is refused where it is used.
        if binding.graph == self.graph.id {
            binding.index = self.graph.params.add_mapped(binding.index, map);
        }
        Param { value, binding }
    }

    /// Replaces an argument of a recorded launch, as if it had been recorded so. That gives a param
    /// to a launch whose arguments were pointers or packed.
    pub fn set_arg(&mut self, node: NodeId, index: usize, argument: impl Argument) -> Result<()> {
        self.check_bindings([argument.binding()])?;
        let Graph { body, params, id, .. } = &mut self.graph;
        let node = node.index_in(*id)?;
        body.patch(node, |nodes| nodes.set_arg(node, index, argument.value()))?;
        argument.binding().inspect(|binding| params.bind_arg(body, node, index, binding));
        Ok(())
    }

    /// Replaces the grid of a recorded launch, as if it had been recorded so.
    pub fn set_grid(&mut self, node: NodeId, grid: impl GridArg) -> Result<()> {
        self.check_bindings([grid.binding()])?;
        self.graph.set_grid(node, grid.grid())?;
        let Graph { body, params, .. } = &mut self.graph;
        grid.binding().inspect(|binding| params.bind_grid(body, node.index, binding));
        Ok(())
    }

    /// Has each node wait only for the earlier ones that write what it uses, or read what it writes,
    /// and for the dependencies that it names. That holds for all nodes, also those recorded so far.
    ///
    /// Buffers count whole, whichever slices are used. A launch with access that its arguments do not
    /// show comes after all earlier nodes and before all later ones, unless that access is
    /// [declared](Self::declare). It has such access with:
    /// - a raw pointer, or a struct, an array or untyped bytes large enough to hold one;
    /// - a buffer from [`from_raw`](crate::Buffer::from_raw), or one that is or has an alias;
    /// - a kernel that may use a variable of its module;
    /// - a kernel with atomics and a buffer passed as `&`.
    ///
    /// An address that is passed as a number, or stored in a buffer, cannot be told from other data,
    /// and has to be declared. A patch that changes a node's buffers has the edges derived again.
    pub fn derive_edges(&mut self) -> &mut Self {
        self.graph.body.derives_edges = true;
        self
    }

    /// States all that a node uses beyond what its arguments show: `&buffer` for what it reads, and
    /// `&mut buffer` for what it writes, with atomics too. The list may be empty, and adds to any
    /// earlier one. The graph owns and tracks these buffers like its arguments.
    ///
    /// It only lets [derived](Self::derive_edges) nodes overlap, and whoever replays the graph
    /// vouches that those do not race.
    pub fn declare(&mut self, node: NodeId, buffers: &[Arg<'_>]) -> Result<()> {
        let (node, body) = (node.index_in(self.graph.id)?, &mut self.graph.body);
        let values = || buffers.iter().map(Describe::value);
        if let Some(position) = values().position(|value| value.used().is_none()) {
            return Err(error!(
                InvalidInput,
                "entry {position} of the declaration is not a buffer or a slice"
            ));
        }
        values().filter_map(|value| value.used()).for_each(|used| body.nodes.uses.add(used));
        let declared = body.placements[node].declared.get_or_insert(OwnedArgs(Vec::new()));
        declared.0.extend(values().map(OwnedValue::new));
        Ok(())
    }

    /// Lays the packets out.
    #[doc(alias = "hipGraphInstantiate")]
    pub fn build(self) -> Graph {
        self.graph.body.schedule();
        self.graph
    }

    fn add_launch(
        &mut self,
        after: Option<Vec<usize>>,
        kernel: &Kernel,
        (grid, grid_binding): (&Grid, Option<&Binding>),
        args: &dyn Pack,
    ) -> Result<NodeId> {
        let bindings = args.bindings();
        self.check_bindings(bindings.iter().copied().chain([grid_binding]))?;
        self.graph.body.nodes.push_launch(kernel, *grid, args)?;
        let node = self.place(after, &bindings);
        let Graph { body, params, .. } = &mut self.graph;
        grid_binding.inspect(|binding| params.bind_grid(body, node.index, binding));
        Ok(node)
    }

    /// Completes the node that was just pushed, whose arguments have these checked `bindings`.
    pub(super) fn place(
        &mut self,
        after: Option<Vec<usize>>,
        bindings: &[Option<&Binding>],
    ) -> NodeId {
        let Graph { body, params, id, .. } = &mut self.graph;
        let node = body.placements.len();
        body.placements.push(Placement { after, ..Placement::default() });
        for (index, binding) in bindings.iter().enumerate() {
            binding.inspect(|binding| params.bind_arg(body, node, index, binding));
        }
        NodeId { graph: *id, index: node }
    }

    pub(super) fn check_bindings<'a>(
        &self,
        bindings: impl IntoIterator<Item = Option<&'a Binding>>,
    ) -> Result<()> {
        bindings.into_iter().flatten().try_for_each(|binding| self.graph.check_owns(binding))
    }
}
