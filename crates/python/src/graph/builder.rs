//! Recording a graph. `_graph.py` finds the params among the arguments, and lays copies out.

use std::sync::atomic::{AtomicU64, Ordering};

use hsa_dispatch::{At, NodeId, Pod, Result, Slice, SliceMut};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use super::param::{Form, Param, Typed, Value};
use super::recording::{Recording, Slots};
use super::{Built, Graph, Node};
use crate::error::{OrRaise, invalid};
use crate::launch::{Given, Grid, Kernel, Parameter, as_args, with_arguments};
use crate::memory::{Memory, contents};
use crate::stream::{Stream, rows};
use crate::threads::{Guarded, Need, SlowToDrop};

/// The base class of `GraphBuilder`.
#[pyclass(frozen, subclass, module = "hsa_dispatch._native")]
#[derive(Debug)]
pub(super) struct GraphBuilder {
    /// Nothing in it is submitted before [`Recording::submit`] has the needs, so a call that records
    /// an array does not need that.
    draft: SlowToDrop<Guarded<Option<Draft>>>,
    number: u64,
}

#[derive(Debug)]
struct Draft {
    builder: hsa_dispatch::GraphBuilder,
    slots: Slots,
    nodes: Vec<Node>,
    sites: Vec<(Typed, Value)>,
}

/// How a param moves a view: the param, the bytes from one index to the next, and the indices.
type Motion<'py> = (Bound<'py, Param>, isize, usize);

/// Memory, and the site of the param that says where it starts.
#[derive(Clone, Copy)]
struct Place<'a>(&'a Memory, Option<usize>);

impl Draft {
    fn add(&mut self, id: NodeId, kernel: Option<Py<Kernel>>, needs: &[Option<Need>]) -> NodeId {
        self.slots.add(id.index(), needs.iter().copied());
        self.nodes.push(Node { id, kernel });
        id
    }

    fn fill<T: Pod>(
        &mut self,
        to: At<SliceMut<'_, u8>>,
        value: hsa_dispatch::Param<T>,
    ) -> Result<NodeId> {
        self.builder.fill::<T>(to.cast()?, value)
    }

    fn start(&self, site: Option<usize>, fixed: usize) -> hsa_dispatch::Param<usize> {
        match site.map(|site| self.sites[site].0) {
            Some(Typed::Start(param)) => param,
            _ => fixed.into(),
        }
    }

    fn source<'a>(&self, Place(memory, site): Place<'a>) -> Result<At<Slice<'a, u8>>> {
        memory.slice_at(self.start(site, memory.origin()))
    }

    fn target<'a>(&self, place: Place<'a>) -> Result<At<SliceMut<'a, u8>>> {
        place.0.check_writable()?;
        // SAFETY: see `GraphBuilder::draft`. The package copies between overlapping views in two steps.
        self.source(place).map(|slice| unsafe { slice.assume_mut() })
    }
}

impl GraphBuilder {
    fn edit<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Draft) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.draft.blocking(py, [], |draft| work(unbuilt(draft.as_mut())?))
    }

    fn site(&self, param: &Bound<'_, Param>, form: Form) -> PyResult<usize> {
        param.get().check_graph(self.number)?;
        param.get().site(param.py(), form, |value| {
            self.edit(param.py(), |draft| {
                draft.sites.push((Typed::new(&mut draft.builder, form, &value), value));
                Ok(draft.sites.len() - 1)
            })
        })
    }

    fn place<'a>(&self, memory: &'a Memory, motion: Option<&Motion<'_>>) -> PyResult<Place<'a>> {
        let Some(&(ref param, step, count)) = motion else { return Ok(Place(memory, None)) };
        let index: isize = param.getattr("value")?.extract()?;
        let first = (memory.origin() as isize).wrapping_sub(index.wrapping_mul(step));
        Ok(Place(memory, Some(self.site(param, Form::Index { first, step, count })?)))
    }
}

fn unbuilt<T>(draft: Option<T>) -> Result<T> {
    draft.ok_or_else(|| invalid("the graph has been built").with_fix("start another"))
}

#[pymethods]
impl GraphBuilder {
    #[new]
    fn new(py: Python<'_>, stream: &Stream) -> PyResult<Self> {
        static BUILDERS: AtomicU64 = AtomicU64::new(0);
        let builder = stream.guarded().briefly(py, |stream| Ok(stream.graph()))?;
        let (slots, nodes, sites) = Default::default();
        let draft = SlowToDrop::new(Guarded::new(Some(Draft { builder, slots, nodes, sites })));
        // ORDERING: Relaxed, as the number only has to be unique.
        Ok(Self { draft, number: BUILDERS.fetch_add(1, Ordering::Relaxed) })
    }

    /// A value that `Graph.set` can change in all the nodes that use it: a number or a `Grid`.
    fn param(&self, value: Py<PyAny>) -> Param {
        Param::new(value, self.number, false)
    }

    /// A param that is always `function` of another, such as the grid for a length.
    ///
    /// `function` runs now, and in each `Graph.set` of its source.
    fn map(&self, source: &Bound<'_, Param>, function: &Bound<'_, PyAny>) -> PyResult<Py<Param>> {
        source.get().check_graph(self.number)?;
        let (py, value) = (source.py(), function.call1((source.getattr("value")?,))?);
        let result = Py::new(py, Param::new(value.unbind(), self.number, true))?;
        source.get().add_map(function.clone().unbind(), result.clone_ref(py));
        Ok(result)
    }

    /// Records a launch with the values that its params have, and then binds those.
    fn _launch(
        this: &Bound<'_, Self>,
        kernel: &Bound<'_, Kernel>,
        grid: (Bound<'_, Grid>, Option<Bound<'_, Param>>),
        args: Vec<Bound<'_, PyAny>>,
        params: Vec<(usize, Bound<'_, Param>)>,
        motions: Vec<(usize, Motion<'_>)>,
        after: Option<Vec<Bound<'_, Node>>>,
    ) -> PyResult<Node> {
        let after = after.map(|nodes| Vec::from_iter(nodes.iter().map(|node| node.get().id)));
        let (native, kept, own) = (kernel.get(), kernel.clone().unbind(), this.get());
        let id = with_arguments(this, kernel, None, &args, |given| {
            // All that can be refused comes before the node.
            let (mut bound, mut moving) = (Vec::new(), Vec::new());
            if let Some(param) = &grid.1 {
                bound.push((0, own.site(param, Form::Grid)?));
            }
            for (index, param) in &params {
                let parameter = native.parameter_for_param(*index)?;
                bound.push((*index, own.site(param, Form::Argument(parameter))?));
            }
            for (index, motion) in &motions {
                if let Some(&Given::Array { memory, writes }) = given.get(*index) {
                    moving.push((*index, own.place(memory, Some(motion))?, writes));
                }
            }
            let (grid, code) = (grid.0.get().grid, &*native.kernel);
            own.edit(this.py(), |draft| {
                // SAFETY: see `GraphBuilder::draft`.
                let id = unsafe {
                    as_args(given, |args| match &after {
                        Some(nodes) => draft.builder.launch_after(nodes, code, grid, args),
                        None => draft.builder.launch(code, grid, args),
                    })
                }?;
                let needs = given.iter().map(Given::need).chain([Some(native.need())]);
                draft.add(id, Some(kept), &Vec::from_iter(needs));
                for (index, site) in bound {
                    draft.sites[site].0.bind(&mut draft.builder, id, index)?;
                }
                for (index, place, writes) in moving {
                    match writes {
                        true => draft.builder.set_arg(id, index, draft.target(place)?),
                        false => draft.builder.set_arg(id, index, draft.source(place)?),
                    }?;
                }
                Ok(id)
            })
        })?;
        Ok(Node { id, kernel: Some(kernel.clone().unbind()) })
    }

    fn _copy(
        &self,
        py: Python<'_>,
        to: &Memory,
        source: &Memory,
        shape: [usize; 4],
        motions: [Option<Motion<'_>>; 2],
    ) -> PyResult<Node> {
        let (to, source) =
            (self.place(to, motions[0].as_ref())?, self.place(source, motions[1].as_ref())?);
        self.edit(py, |draft| {
            let id =
                draft.builder.copy_2d(draft.target(to)?, draft.source(source)?, rows(shape))?;
            Ok(draft.add(id, None, &[Some(to.0.need(true)), Some(source.0.need(false))]))
        })
        .map(Node::of_transfer)
    }

    fn _upload(
        &self,
        py: Python<'_>,
        to: &Memory,
        values: PyBuffer<u8>,
        motion: Option<Motion<'_>>,
    ) -> PyResult<Node> {
        let (to, values) = (self.place(to, motion.as_ref())?, contents(&values)?);
        self.edit(py, |draft| {
            let id = draft.builder.upload(draft.target(to)?, values)?;
            Ok(draft.add(id, None, &[Some(to.0.need(true))]))
        })
        .map(Node::of_transfer)
    }

    fn _fill(
        &self,
        py: Python<'_>,
        to: &Memory,
        pattern: &[u8],
        motion: Option<Motion<'_>>,
    ) -> PyResult<Node> {
        let to = self.place(to, motion.as_ref())?;
        self.edit(py, |draft| {
            let target = draft.target(to)?;
            let id = draft.builder.fill_bytes(target, pattern)?;
            Ok(draft.add(id, None, &[Some(to.0.need(true))]))
        })
        .map(Node::of_transfer)
    }

    fn _fill_with(
        &self,
        to: &Memory,
        param: &Bound<'_, Param>,
        motion: Option<Motion<'_>>,
    ) -> PyResult<Node> {
        let number = to.number.ok_or_else(|| invalid("a param can only fill an array of numbers"));
        let site = self.site(param, Form::Argument(Parameter::of_number(number.or_raise()?)))?;
        let to = self.place(to, motion.as_ref())?;
        self.edit(param.py(), |draft| {
            let target = draft.target(to)?;
            let id = match draft.sites[site].0 {
                Typed::U8(value) => draft.fill(target, value),
                Typed::U16(value) => draft.fill(target, value),
                Typed::U32(value) => draft.fill(target, value),
                Typed::U64(value) => draft.fill(target, value),
                _ => Err(invalid("the param is no number")),
            }?;
            Ok(draft.add(id, None, &[Some(to.0.need(true))]))
        })
        .map(Node::of_transfer)
    }

    /// Has each node wait only for the earlier ones that write what it uses, or read what it writes.
    ///
    /// A launch with access that its arguments do not show, such as through a `Pointer`, a struct,
    /// a global variable or another framework's tensor, waits for all unless that is `declare`d.
    fn derive_edges(&self, py: Python<'_>) -> PyResult<()> {
        self.edit(py, |draft| {
            draft.builder.derive_edges();
            Ok(())
        })
    }

    /// States all that a node uses beyond its arguments. An array is written unless it is `readonly()`.
    #[pyo3(signature = (node, /, *arrays))]
    fn declare(&self, py: Python<'_>, node: &Node, arrays: Vec<Bound<'_, Memory>>) -> PyResult<()> {
        let given = arrays.iter().map(Bound::get);
        let given = Vec::from_iter(
            given.map(|memory| Given::Array { memory, writes: !memory.is_readonly }),
        );
        self.edit(py, |draft| {
            // SAFETY: see `GraphBuilder::draft`.
            unsafe { as_args(&given, |args| draft.builder.declare(node.id, args)) }?;
            given.iter().filter_map(Given::need).for_each(|need| draft.slots.keep(need));
            Ok(())
        })
    }

    /// Lays the packets out. The builder cannot be used after that.
    ///
    /// With `unsafe_pm4`, the graph is replayed as one packet of PM4 commands. That has never run on
    /// hardware, and a mistake can reset the GPU. If anything speaks against it, the graph runs as
    /// AQL, and its `pm4_refusal` tells why.
    #[pyo3(signature = (*, unsafe_pm4=false))]
    fn build(&self, py: Python<'_>, unsafe_pm4: bool) -> PyResult<Graph> {
        let (recording, nodes) = self.draft.blocking(py, [], |draft| {
            let Draft { builder, slots, nodes, sites } = unbuilt(draft.take())?;
            // SAFETY: the program has accepted the risk by name.
            let graph = if unsafe_pm4 { unsafe { builder.build_pm4() } } else { builder.build() };
            Ok((Recording::new(Built { graph, sites }, slots), nodes))
        })?;
        let nodes = nodes.into_iter().map(|node| Py::new(py, node)).collect::<PyResult<_>>()?;
        Ok(Graph { recording: SlowToDrop::new(recording), nodes, number: self.number })
    }
}
