//! Graphs: recorded, built, and then patched and replayed.

mod memory;
mod params;
mod pm4;

use std::ffi::c_void;

use hsa_dispatch::{
    ArgPointers, Args, Error, Graph, GraphBuilder, Grid, Kernel, NodeId, Packed, Result,
};

use crate::boundary::{array, invalid};
use crate::handle::{create, destroy, exclusive, shared};
use crate::recorded_args::{Given, Kept};
use crate::{EventState, StreamState, guard, recorded};
use crate::{hsad_event, hsad_graph, hsad_grid, hsad_kernel, hsad_status, hsad_stream, read_grid};

/// What a `hsad_graph` holds: a builder until it is built, and then a graph.
#[derive(Debug)]
pub struct GraphState {
    builder: Option<GraphBuilder>,
    graph: Option<Graph>,
    /// A copy or a fill keeps its memory among the `known`.
    nodes: Vec<(NodeId, Option<Kept>)>,
    known: memory::Known,
    params: params::Params,
}

impl GraphState {
    /// # Safety
    /// As for [`read_grid`] and `ArgPointers::new`. `after` is null or has `after_count` indices,
    /// and `node` is null or writable.
    unsafe fn add(
        &mut self,
        kernel: &Kernel,
        grid: *const hsad_grid,
        args: Given<'_>,
        (after, after_count): (*const usize, usize),
        node: *mut usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the pointers, and `Kept` sees only what was accepted.
        unsafe {
            let (grid, indices) = (read_grid(grid)?, array(after, after_count, "after")?);
            let after = (!after.is_null()).then_some(indices);
            let id = match args {
                Given::Pointers(values) => {
                    self.record(after, kernel, grid, ArgPointers::new(values))
                }
                Given::Packed(bytes) => self.record(after, kernel, grid, Packed(bytes)),
            }?;
            self.nodes.push((id, Some(Kept::new(kernel, args))));
            // Not a reference until now, since a chain passes one variable as `after` and `node`.
            node.as_mut().into_iter().for_each(|node| *node = id.index());
            Ok(())
        }
    }

    fn record(
        &mut self,
        after: Option<&[usize]>,
        kernel: &Kernel,
        grid: Grid,
        args: impl Args,
    ) -> Result<NodeId> {
        let ids = |indices: &[usize]| indices.iter().map(|&index| self.id(index)).collect();
        let after: Option<Vec<_>> = after.map(ids).transpose()?;
        let builder = self.builder()?;
        match after {
            Some(after) => builder.launch_after(&after, kernel, grid, args),
            None => builder.launch(kernel, grid, args),
        }
    }

    fn id(&self, node: usize) -> Result<NodeId> {
        let found = self.nodes.get(node).map(|(id, _)| *id);
        found.ok_or_else(|| no_node(node, self.nodes.len()))
    }

    fn builder(&mut self) -> Result<&mut GraphBuilder> {
        self.builder.as_mut().ok_or_else(already_built)
    }
}

pub(crate) fn no_node(node: usize, count: usize) -> Error {
    invalid(format_args!("there is no node {node} among {count}"))
}

#[inline]
fn built(graph: Option<&hsad_graph>) -> Result<&Graph> {
    shared(graph)?.graph.as_ref().ok_or_else(not_built)
}

fn already_built() -> Error {
    invalid("the graph is built already").with_fix("add nodes and params before hsad_graph_build")
}

fn not_built() -> Error {
    invalid("the graph is not built yet").with_fix("call hsad_graph_build first")
}

/// Starts an empty graph, which any stream of this GPU can replay.
///
/// One thread per stream. Release the graph with hsad_graph_destroy.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_graph_create(
    stream: Option<&mut hsad_stream>,
    graph: Option<&mut *mut hsad_graph>,
) -> hsad_status {
    guard(|| {
        create(graph, || {
            let builder = Some(exclusive(stream)?.stream.graph());
            let (nodes, known, params) = Default::default();
            Ok(GraphState { builder, graph: None, nodes, known, params })
        })
    })
}

/// Checks a launch as hsad_launch does, and records it as the next node. Nodes count from 0.
///
/// If `after` is NULL, it runs after all nodes so far, unless edges are derived. Otherwise it runs after
/// just those `after_count` nodes, and may overlap with the rest. `node` gets its number, and may be
/// NULL.
///
/// One thread per graph. The graph keeps the kernel, and the allocations that `args` point into.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_add(
    graph: Option<&mut hsad_graph>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const *mut c_void,
    arg_count: usize,
    after: *const usize,
    after_count: usize,
    node: *mut usize,
) -> hsad_status {
    // SAFETY: the caller passes a grid, a pointer to each argument, and `after_count` indices.
    guard(|| unsafe {
        let (kernel, args) = (&shared(kernel)?.kernel, Given::pointers(args, arg_count)?);
        exclusive(graph)?.add(kernel, grid, args, (after, after_count), node)
    })
}

/// Like hsad_graph_add, with the arguments in one buffer. One thread per graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_add_packed(
    graph: Option<&mut hsad_graph>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const c_void,
    bytes: usize,
    after: *const usize,
    after_count: usize,
    node: *mut usize,
) -> hsad_status {
    // SAFETY: the caller passes a grid, `bytes` at `args`, and `after_count` indices.
    guard(|| unsafe {
        let (kernel, args) = (&shared(kernel)?.kernel, Given::packed(args, bytes)?);
        exclusive(graph)?.add(kernel, grid, args, (after, after_count), node)
    })
}

/// Lays the packets out. The graph can then be patched and replayed, but no longer grow.
///
/// One thread per graph.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_graph_build(graph: Option<&mut hsad_graph>) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        state.graph = Some(state.builder.take().ok_or_else(already_built)?.build());
        Ok(())
    })
}

/// Queues a built graph, with one reservation and one doorbell.
///
/// One thread per stream; several streams may replay it at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_replay(
    stream: Option<&mut hsad_stream>,
    graph: Option<&hsad_graph>,
) -> hsad_status {
    guard(|| {
        let graph = built(graph)?;
        // SAFETY: the caller vouches for the kernels.
        unsafe { exclusive(stream)?.stream.replay(graph) }
    })
}

/// Like hsad_replay, with an event on the graph's last packet, to release with hsad_event_destroy.
///
/// One thread per stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_replay_recorded(
    stream: Option<&mut hsad_stream>,
    graph: Option<&hsad_graph>,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller vouches for the kernels.
    guard(|| recorded(stream, event, |stream| unsafe { stream.replay_recorded(built(graph)?) }))
}

/// Like hsad_replay_recorded, and the event has the times for hsad_event_node_timing. That costs a
/// call to the runtime for each node. One thread per stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_replay_timed(
    stream: Option<&mut hsad_stream>,
    graph: Option<&hsad_graph>,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    guard(|| {
        create(event, || {
            let (StreamState { stream, wait }, graph) = (exclusive(stream)?, built(graph)?);
            // SAFETY: the caller vouches for the kernels.
            let times = unsafe { stream.replay_timed(graph) }?;
            let mut state = EventState::new(times.event().clone(), *wait);
            state.nodes = Some(Box::new((times, graph.nodes().collect())));
            Ok(state)
        })
    })
}

/// Replaces a node's argument at `index` with a copy of `value`, from the next replay on.
///
/// One thread per graph. Replays in flight keep the old value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_set_arg(
    graph: Option<&mut hsad_graph>,
    node: usize,
    index: usize,
    value: *const c_void,
    bytes: usize,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        let (id, graph) = (state.id(node)?, state.graph.as_mut().ok_or_else(not_built)?);
        // SAFETY: the caller has `bytes` at `value`.
        let value = unsafe { array(value.cast(), bytes, "value") }?;
        let kept = state.nodes[node].1.as_mut().ok_or_else(|| {
            invalid(format_args!("node {node} is a copy or a fill")).with_fix("give it a param")
        })?;
        kept.replace(index, value, |arg| graph.set_arg(id, index, arg))
    })
}

/// Replaces a node's grid, from the next replay on. One thread per graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_set_grid(
    graph: Option<&mut hsad_graph>,
    node: usize,
    grid: *const hsad_grid,
) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        let (id, graph) = (state.id(node)?, state.graph.as_mut().ok_or_else(not_built)?);
        // SAFETY: the caller passes a grid of the size that it states.
        graph.set_grid(id, unsafe { read_grid(grid) }?)
    })
}

/// Destroys a graph that no other call is using. Its replays still run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_destroy(graph: *mut hsad_graph) -> hsad_status {
    // SAFETY: the caller gives the handle up.
    guard(|| unsafe { destroy(graph) })
}
