//! Recording a graph.

use hsa_dispatch::{NodeId, Result};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::Graph;
use super::recording::{Recording, Slots};
use crate::error::invalid;
use crate::launch::{Grid, Kernel, as_args, with_arguments};
use crate::stream::Stream;
use crate::threads::{Guarded, SlowToDrop};

/// One launch of a graph.
#[pyclass(frozen, module = "hsa_dispatch")]
#[derive(Debug)]
pub(super) struct Node {
    pub(super) id: NodeId,
    /// The kernel that it launches.
    #[pyo3(get)]
    pub(super) kernel: Py<Kernel>,
}

#[pymethods]
impl Node {
    /// How many nodes were recorded before it.
    #[getter]
    fn index(&self) -> usize {
        self.id.index()
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.id == other.id
    }

    fn __hash__(&self) -> usize {
        self.index()
    }

    fn __repr__(&self) -> String {
        format!("<Node {}: {}>", self.index(), self.kernel.get().name())
    }
}

/// The base class of `GraphBuilder`.
#[pyclass(frozen, subclass, module = "hsa_dispatch._native")]
#[derive(Debug)]
pub(super) struct GraphBuilder(SlowToDrop<Guarded<Option<Draft>>>);

#[derive(Debug)]
struct Draft {
    builder: hsa_dispatch::GraphBuilder,
    slots: Slots,
    nodes: Vec<Node>,
}

fn unbuilt<T>(draft: Option<T>) -> Result<T> {
    draft.ok_or_else(|| invalid("the graph has been built").with_fix("start another"))
}

#[pymethods]
impl GraphBuilder {
    #[new]
    fn new(py: Python<'_>, stream: &Stream) -> PyResult<Self> {
        let builder = stream.guarded().blocking(py, [], |stream| Ok(stream.graph()))?;
        let draft = Draft { builder, slots: Slots::default(), nodes: Vec::new() };
        Ok(Self(SlowToDrop::new(Guarded::new(Some(draft)))))
    }

    /// Checks a launch and records it. Nothing runs.
    ///
    /// It follows all that was recorded before it, or else only the nodes in `after`.
    #[pyo3(signature = (kernel, grid, /, *args, after=None))]
    fn launch(
        this: &Bound<'_, Self>,
        kernel: &Bound<'_, Kernel>,
        grid: &Grid,
        args: &Bound<'_, PyTuple>,
        after: Option<Vec<Bound<'_, Node>>>,
    ) -> PyResult<Node> {
        let after = after.map(|nodes| Vec::from_iter(nodes.iter().map(|node| node.get().id)));
        let (native, kept) = (kernel.get(), kernel.clone().unbind());
        let id = with_arguments(this, kernel, None, &Vec::from_iter(args), |given| {
            this.get().0.blocking(this.py(), [], |draft| {
                let Draft { builder, slots, nodes } = unbuilt(draft.as_mut())?;
                // SAFETY: nothing is submitted before `Recording::submit` has the needs.
                let id = unsafe {
                    as_args(given, |args| match &after {
                        Some(nodes) => builder.launch_after(nodes, &native.kernel, grid.grid, args),
                        None => builder.launch(&native.kernel, grid.grid, args),
                    })
                }?;
                slots.add_launch(id.index(), native, given);
                nodes.push(Node { id, kernel: kept });
                Ok(id)
            })
        })?;
        Ok(Node { id, kernel: kernel.clone().unbind() })
    }

    /// Lays the packets out. The builder cannot be used after that.
    fn build(&self, py: Python<'_>) -> PyResult<Graph> {
        let (recording, nodes) = self.0.blocking(py, [], |draft| {
            let Draft { builder, slots, nodes } = unbuilt(draft.take())?;
            Ok((Recording::new(builder.build(), slots), nodes))
        })?;
        let nodes = nodes.into_iter().map(|node| Py::new(py, node)).collect::<PyResult<_>>()?;
        Ok(Graph { recording: SlowToDrop::new(recording), nodes })
    }
}
