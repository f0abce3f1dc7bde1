//! The geometry of a launch.

use hsa_dispatch::{Error, ErrorKind};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::error::raise;

/// How many work-items a launch has, how they form groups, and the memory that those get.
///
/// Give either `items`, as HSA and OpenCL count, or `groups`, as HIP and Triton do. Each size is an
/// integer, or up to three with x first. `lds` is each group's dynamic shared memory in bytes,
/// `stack` each work-item's stack for a kernel that recurses, and `offset` OpenCL's global offset.
#[pyclass(frozen, eq, module = "hsa_dispatch")]
#[derive(Debug, PartialEq)]
pub(crate) struct Grid {
    pub(crate) grid: hsa_dispatch::Grid,
    dimensions: usize,
    stack: Option<u32>,
}

type Sizes = SmallVec<[u64; 3]>;

/// Calls `$make` with `$sizes` as an array, whose length gives the library the dimensions.
macro_rules! with_array {
    ($sizes:expr, $make:expr) => {
        match $sizes[..] {
            [x] => $make([x]),
            [x, y] => $make([x, y]),
            _ => $make([$sizes[0], $sizes[1], $sizes[2]]),
        }
    };
}

#[pymethods]
impl Grid {
    #[new]
    #[pyo3(signature = (*, items=None, groups=None, group_size, lds=0, stack=None, offset=None))]
    fn new(
        items: Option<&Bound<'_, PyAny>>,
        groups: Option<&Bound<'_, PyAny>>,
        group_size: &Bound<'_, PyAny>,
        lds: i64,
        stack: Option<i64>,
        offset: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let extent = match (items, groups) {
            (Some(items), None) => sizes("items", items)?,
            (None, Some(groups)) => sizes("groups", groups)?,
            _ => return Err(PyTypeError::new_err("a Grid takes either `items` or `groups`")),
        };
        let mut grid = match items {
            Some(_) => with_array!(extent, hsa_dispatch::Grid::items),
            None => with_array!(extent, hsa_dispatch::Grid::groups),
        };
        let group = sizes("group_size", group_size)?;
        grid = with_array!(group, |size| grid.group_size(size)).lds(bytes("lds", lds)?);
        if let Some(offset) = offset {
            let offset = sizes("offset", offset)?;
            grid = with_array!(offset, |offset| grid.offset(offset));
        }
        let stack = stack.map(|stack| bytes("stack", stack)).transpose()?;
        grid = stack.map_or(grid, |stack| grid.stack(stack));
        Ok(Self { grid, dimensions: extent.len().max(group.len()), stack })
    }

    /// The work-items on each axis.
    #[getter]
    fn items<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.grid.item_counts()[..self.dimensions])
    }

    /// The size of a group on each axis.
    #[getter]
    fn group_size<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.grid.group_sizes().unwrap_or_default()[..self.dimensions])
    }

    /// The bytes of dynamic LDS for each group.
    #[getter]
    fn lds(&self) -> u32 {
        self.grid.lds_bytes()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let mut text =
            format!("Grid(items={}, group_size={}", self.items(py)?, self.group_size(py)?);
        if self.lds() != 0 {
            text += &format!(", lds={}", self.lds());
        }
        if let Some(stack) = self.stack {
            text += &format!(", stack={stack}");
        }
        if self.grid.offsets() != [0; 3] {
            text += &format!(", offset={}", PyTuple::new(py, self.grid.offsets())?);
        }
        Ok(text + ")")
    }
}

fn sizes(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Sizes> {
    let sizes: PyResult<Sizes> = match value.cast::<PyTuple>() {
        Ok(tuple) => tuple.iter_borrowed().map(|size| size.extract()).collect(),
        Err(_) => match value.extract() {
            Ok(size) => Ok([size].into_iter().collect()),
            Err(_) => value.extract::<Vec<u64>>().map(Sizes::from),
        },
    };
    sizes.ok().filter(|sizes| (1..=3).contains(&sizes.len())).ok_or_else(|| {
        refusal(format!("`{name}` must be one to three integers from 0 up, not {value:?}"))
    })
}

fn bytes(name: &str, value: i64) -> PyResult<u32> {
    value.try_into().map_err(|_| refusal(format!("`{name}` cannot be {value} bytes")))
}

fn refusal(cause: String) -> PyErr {
    raise(Error::new(ErrorKind::Grid, cause))
}
