//! Values that a graph can change in all the nodes that use them.
//!
//! A Python number has no type, and the library's params have one. So a [`Param`] has a *site* for
//! each form in which nodes take it: 7 may be an `int32` here, a `float` there, and a row elsewhere.

use hsa_dispatch::{Local, NodeId, Result};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;

use crate::error::{invalid, raise};
use crate::launch::{Given, Grid, Parameter};

/// A value that `Graph.set` changes in all the nodes that use it. `GraphBuilder.param` makes one.
///
/// A number can be an argument, the value of a fill or an index of an array, and a `Grid` a grid.
#[pyclass(frozen, module = "hsa_dispatch")]
#[derive(Debug)]
pub(super) struct Param {
    /// The value that it was recorded with.
    #[pyo3(get)]
    value: Py<PyAny>,
    /// The number of its builder.
    graph: u64,
    is_mapped: bool,
    /// It is locked only with the GIL, and while no Python code runs.
    uses: Mutex<Uses>,
}

#[derive(Debug, Default)]
struct Uses {
    /// Each form, with its index among the graph's sites.
    sites: SmallVec<[(Form, usize); 2]>,
    /// Each function, with the param that is its result.
    maps: Vec<(Py<PyAny>, Py<Param>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Argument(Parameter),
    Grid,
    /// An index below `count`, of a view that starts at the byte `first + index * step`.
    Index {
        first: isize,
        step: isize,
        count: usize,
    },
}

/// A value in one form. A grid is large, and is boxed so that numbers move cheaply.
#[derive(Debug, Clone)]
pub(super) enum Value {
    Bits(u64),
    Grid(Box<hsa_dispatch::Grid>),
}

/// For each site, its new value.
pub(super) type Changes = SmallVec<[(usize, Value); 4]>;

impl Form {
    fn read(self, value: &Bound<'_, PyAny>) -> PyResult<Value> {
        let found = match self {
            Self::Argument(parameter) => match parameter.read_number(value)? {
                Some(Given::Number { bytes, .. }) => Some(Value::Bits(u64::from_le_bytes(bytes))),
                Some(Given::Local(bytes)) => Some(Value::Bits(bytes.into())),
                _ => None,
            },
            Self::Grid => value.cast::<Grid>().ok().map(|grid| Value::Grid(grid.get().grid.into())),
            Self::Index { first, step, count } => {
                let index = value.extract::<isize>().ok();
                let index = index.filter(|&index| (0..count).contains(&(index as usize)));
                index.map(|index| Value::Bits(first.wrapping_add(index.wrapping_mul(step)) as u64))
            }
        };
        found.ok_or_else(|| {
            let wanted = match self {
                Self::Argument(parameter) => parameter.to_string(),
                Self::Grid => "a Grid".into(),
                Self::Index { count, .. } => format!("an index from 0 below {count}"),
            };
            raise(invalid(format_args!(
                "the param is used as {wanted}, which {value:?} does not fit"
            )))
        })
    }
}

impl Param {
    pub(super) fn new(value: Py<PyAny>, graph: u64, is_mapped: bool) -> Self {
        Self { value, graph, is_mapped, uses: Mutex::default() }
    }

    pub(super) fn check_graph(&self, graph: u64) -> PyResult<()> {
        if self.graph == graph {
            Ok(())
        } else {
            Err(raise(invalid("the param belongs to another graph")))
        }
    }

    pub(super) fn add_map(&self, function: Py<PyAny>, result: Py<Self>) {
        self.uses.lock().maps.push((function, result));
    }

    /// Its site for `form`. If it has none, `add` makes one with this value and returns the index.
    pub(super) fn site(
        &self,
        py: Python<'_>,
        form: Form,
        add: impl FnOnce(Value) -> PyResult<usize>,
    ) -> PyResult<usize> {
        let known = self.uses.lock().sites.iter().find(|(other, _)| *other == form).map(|it| it.1);
        known.map_or_else(
            || {
                add(form.read(self.value.bind(py))?)
                    .inspect(|&site| self.uses.lock().sites.push((form, site)))
            },
            Ok,
        )
    }

    /// What setting it to `value` changes, in it and in the params that are mapped from it.
    pub(super) fn changes(&self, value: &Bound<'_, PyAny>) -> PyResult<Changes> {
        if self.is_mapped {
            return Err(raise(
                invalid("the param is mapped from another").with_fix("set that one"),
            ));
        }
        let (mut changes, mut mapped) = (Changes::new(), Vec::new());
        self.add_changes(value, &mut changes, &mut mapped)?;
        // A list and not recursion, as a chain of maps may be longer than the stack allows.
        while let Some((function, param, source)) = mapped.pop() {
            let value = function.bind(value.py()).call1((source,))?;
            param.get().add_changes(&value, &mut changes, &mut mapped)?;
        }
        Ok(changes)
    }

    fn add_changes<'py>(
        &self,
        value: &Bound<'py, PyAny>,
        changes: &mut Changes,
        mapped: &mut Vec<(Py<PyAny>, Py<Self>, Bound<'py, PyAny>)>,
    ) -> PyResult<()> {
        let (py, uses) = (value.py(), self.uses.lock());
        let sites = SmallVec::<[_; 2]>::from_slice(&uses.sites);
        for (function, param) in &uses.maps {
            mapped.push((function.clone_ref(py), param.clone_ref(py), value.clone()));
        }
        drop(uses);
        sites
            .into_iter()
            .try_for_each(|(form, site)| form.read(value).map(|it| changes.push((site, it))))
    }
}

#[pymethods]
impl Param {
    fn __repr__(&self, py: Python<'_>) -> String {
        format!("<Param {:?}>", self.value.bind(py))
    }

    /// A map's function often refers to the object that holds its param.
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.value)?;
        let Some(uses) = self.uses.try_lock() else { return Ok(()) };
        uses.maps
            .iter()
            .try_for_each(|(function, param)| visit.call(function).and_then(|()| visit.call(param)))
    }

    fn __clear__(&self) {
        let _dropped_unlocked = std::mem::take(&mut self.uses.lock().maps);
    }
}

/// One param of the library.
#[derive(Debug, Clone, Copy)]
pub(super) enum Typed {
    U8(hsa_dispatch::Param<u8>),
    U16(hsa_dispatch::Param<u16>),
    U32(hsa_dispatch::Param<u32>),
    U64(hsa_dispatch::Param<u64>),
    Local(hsa_dispatch::Param<Local>),
    Grid(hsa_dispatch::Param<hsa_dispatch::Grid>),
    Start(hsa_dispatch::Param<usize>),
}

impl Typed {
    pub(super) fn new(builder: &mut hsa_dispatch::GraphBuilder, form: Form, value: &Value) -> Self {
        match (form, value.clone()) {
            (_, Value::Grid(grid)) => Self::Grid(builder.param(*grid)),
            (Form::Argument(parameter), Value::Bits(bits)) => match parameter.size {
                _ if parameter.is_local() => Self::Local(builder.param(Local(bits as u32))),
                1 => Self::U8(builder.param(bits as u8)),
                2 => Self::U16(builder.param(bits as u16)),
                4 => Self::U32(builder.param(bits as u32)),
                _ => Self::U64(builder.param(bits)),
            },
            (_, Value::Bits(start)) => Self::Start(builder.param(start as usize)),
        }
    }

    /// Makes it the argument at `index` of a launch, or its grid.
    pub(super) fn bind(
        self,
        builder: &mut hsa_dispatch::GraphBuilder,
        node: NodeId,
        index: usize,
    ) -> Result<()> {
        match self {
            Self::U8(param) => builder.set_arg(node, index, param),
            Self::U16(param) => builder.set_arg(node, index, param),
            Self::U32(param) => builder.set_arg(node, index, param),
            Self::U64(param) => builder.set_arg(node, index, param),
            Self::Local(param) => builder.set_arg(node, index, param),
            Self::Grid(param) => builder.set_grid(node, param),
            Self::Start(_) => Err(invalid("an index is no argument by itself")),
        }
    }

    #[inline]
    pub(super) fn set(&self, graph: &mut hsa_dispatch::Graph, value: &Value) -> Result<()> {
        match (*self, value) {
            (Self::U8(param), &Value::Bits(bits)) => graph.set(param, bits as u8),
            (Self::U16(param), &Value::Bits(bits)) => graph.set(param, bits as u16),
            (Self::U32(param), &Value::Bits(bits)) => graph.set(param, bits as u32),
            (Self::U64(param), &Value::Bits(bits)) => graph.set(param, bits),
            (Self::Local(param), &Value::Bits(bytes)) => graph.set(param, Local(bytes as u32)),
            (Self::Start(param), &Value::Bits(start)) => graph.set(param, start as usize),
            (Self::Grid(param), Value::Grid(grid)) => graph.set(param, **grid),
            _ => Err(invalid("the value is not of the param's form")),
        }
    }
}
