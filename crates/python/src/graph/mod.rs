//! Work that is checked once and submitted many times.

mod builder;
mod prepared;
mod recording;

use std::slice;

use pyo3::prelude::*;

pub(crate) use prepared::Prepared;

use crate::launch::{Grid, with_arguments};
use crate::threads::{Guarded, SlowToDrop};
use builder::{GraphBuilder, Node};
use recording::Recording;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Prepared>()?;
    module.add_class::<GraphBuilder>()?;
    module.add_class::<Node>()?;
    module.add_class::<Graph>()
}

/// Recorded work with its packets built, for `Stream.replay`. It keeps its arrays alive.
///
/// A patch applies from the next replay, and never disturbs one that is in flight. `str` lists the
/// packets.
#[pyclass(frozen, module = "hsa_dispatch")]
#[derive(Debug)]
pub(crate) struct Graph {
    recording: SlowToDrop<Recording<hsa_dispatch::Graph>>,
    /// Its nodes, in the order of their recording.
    #[pyo3(get)]
    nodes: Vec<Py<Node>>,
}

impl Graph {
    pub(crate) fn replay(
        &self,
        py: Python<'_>,
        stream: &Guarded<hsa_dispatch::Stream>,
    ) -> PyResult<()> {
        // SAFETY: the call has all that the graph uses, and the program vouches for its kernels.
        self.recording.submit(py, stream, |stream, graph| unsafe { stream.replay(graph) })
    }
}

#[pymethods]
impl Graph {
    /// Replaces the argument at `index` of one launch. If that fails, nothing changes.
    fn set_arg(
        this: &Bound<'_, Self>,
        node: &Node,
        index: usize,
        value: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (py, id, value) = (this.py(), node.id, slice::from_ref(value));
        with_arguments(this, node.kernel.bind(py), Some(index), value, |given| {
            this.get().recording.replace(py, (id.index(), index), given[0].need(), |graph| {
                // SAFETY: nothing is submitted before `Recording::submit` has the needs.
                graph.set_arg(id, index, unsafe { given[0].arg() }?)
            })
        })
    }

    /// Replaces the grid of one launch. If that fails, nothing changes.
    fn set_grid(&self, py: Python<'_>, node: &Node, grid: &Grid) -> PyResult<()> {
        self.recording.value.briefly(py, |graph| graph.set_grid(node.id, grid.grid))
    }

    fn __len__(&self) -> usize {
        self.nodes.len()
    }

    fn __str__(&self, py: Python<'_>) -> PyResult<String> {
        self.recording.value.briefly(py, |graph| Ok(graph.to_string()))
    }

    fn __repr__(&self) -> String {
        format!("<Graph of {} nodes>", self.nodes.len())
    }
}
