//! Work that is checked once and submitted many times.

mod builder;
mod param;
mod prepared;
mod recording;

use std::slice;

use hsa_dispatch::{NodeId, Result, Stream};
use pyo3::prelude::*;

pub(crate) use prepared::Prepared;

use crate::error::{OrRaise, invalid};
use crate::launch::{Grid, Kernel, with_arguments};
use crate::threads::{Guarded, SlowToDrop};
use builder::GraphBuilder;
use param::{Changes, Param, Typed, Value};
use recording::Recording;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Prepared>()?;
    module.add_class::<GraphBuilder>()?;
    module.add_class::<Param>()?;
    module.add_class::<Node>()?;
    module.add_class::<Graph>()
}

/// One launch, copy or fill of a graph.
#[pyclass(frozen, module = "hsa_dispatch")]
#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) id: NodeId,
    /// The kernel, if it is a launch.
    #[pyo3(get)]
    kernel: Option<Py<Kernel>>,
}

impl Node {
    fn of_transfer(id: NodeId) -> Self {
        Self { id, kernel: None }
    }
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
        let work = self.kernel.as_ref().map_or("a copy or a fill", |kernel| kernel.get().name());
        format!("<Node {}: {work}>", self.index())
    }
}

/// Recorded work with its packets built, for `Stream.replay`. It keeps its arrays alive.
///
/// A patch applies from the next replay, and never disturbs one that is in flight. `str` lists the
/// packets.
#[pyclass(frozen, module = "hsa_dispatch")]
#[derive(Debug)]
pub(crate) struct Graph {
    recording: SlowToDrop<Recording<Built>>,
    /// Its nodes, in the order of their recording.
    #[pyo3(get)]
    nodes: Vec<Py<Node>>,
    /// The number of its builder.
    number: u64,
}

#[derive(Debug)]
struct Built {
    graph: hsa_dispatch::Graph,
    /// The library's params, each with its value.
    sites: Vec<(Typed, Value)>,
}

impl Built {
    /// Applies all of them or none.
    fn apply(&mut self, changes: Changes) -> Result<()> {
        let Self { graph, sites } = self;
        for (done, (site, value)) in changes.iter().enumerate() {
            if let Err(refusal) = sites[*site].0.set(graph, value) {
                for (param, old) in changes[..done].iter().map(|&(site, _)| &sites[site]) {
                    let _it_took_that_before = param.set(graph, old);
                }
                return Err(refusal);
            }
        }
        changes.into_iter().for_each(|(site, value)| sites[site].1 = value);
        Ok(())
    }
}

impl Graph {
    /// A blocking call that has the stream, the graph and all its arrays, and so may replay it.
    pub(crate) fn submit<R: Send>(
        &self,
        py: Python<'_>,
        stream: &Guarded<Stream>,
        submit: impl Fn(&mut Stream, &hsa_dispatch::Graph) -> Result<R> + Sync,
    ) -> PyResult<R> {
        self.recording.submit(py, stream, |stream, built| submit(stream, &built.graph))
    }
}

#[pymethods]
impl Graph {
    /// Gives a param a new value in every node that uses it. If one refuses it, nothing changes.
    #[pyo3(signature = (param, value, /))]
    fn set(&self, param: &Param, value: &Bound<'_, PyAny>) -> PyResult<()> {
        param.check_graph(self.number)?;
        let changes = param.changes(value)?;
        self.recording.value.briefly(value.py(), |built| built.apply(changes))
    }

    /// Replaces the argument at `index` of one launch. If that fails, nothing changes.
    fn set_arg(
        this: &Bound<'_, Self>,
        node: &Node,
        index: usize,
        value: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (py, id, value) = (this.py(), node.id, slice::from_ref(value));
        let kernel = node.kernel.as_ref().ok_or_else(|| invalid("the node is not a launch"));
        with_arguments(this, kernel.or_raise()?.bind(py), Some(index), value, |given| {
            this.get().recording.replace(py, (id.index(), index), given[0].need(), |built| {
                // SAFETY: nothing is submitted before `Recording::submit` has the needs.
                built.graph.set_arg(id, index, unsafe { given[0].arg() }?)
            })
        })
    }

    /// Replaces the grid of one launch. If that fails, nothing changes.
    fn set_grid(&self, py: Python<'_>, node: &Node, grid: &Grid) -> PyResult<()> {
        self.recording.value.briefly(py, |built| built.graph.set_grid(node.id, grid.grid))
    }

    /// Why it runs as AQL, or None if it runs as PM4.
    #[getter]
    fn pm4_refusal(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.recording
            .value
            .briefly(py, |built| Ok(built.graph.pm4().err().map(|it| it.to_string())))
    }

    /// The PM4 commands of its next replay. If it runs as AQL, the error says why.
    fn pm4_words(&self, py: Python<'_>) -> PyResult<Vec<u32>> {
        self.recording.value.briefly(py, |built| Ok(built.graph.pm4()?.words().to_vec()))
    }

    /// The same commands as text, one on each line.
    fn pm4_text(&self, py: Python<'_>) -> PyResult<String> {
        self.recording.value.briefly(py, |built| Ok(built.graph.pm4()?.to_string()))
    }

    fn __len__(&self) -> usize {
        self.nodes.len()
    }

    fn __str__(&self, py: Python<'_>) -> PyResult<String> {
        self.recording.value.briefly(py, |built| Ok(built.graph.to_string()))
    }

    fn __repr__(&self) -> String {
        format!("<Graph of {} nodes>", self.nodes.len())
    }
}
