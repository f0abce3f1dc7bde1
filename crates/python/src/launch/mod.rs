//! From Python's values to a launch.

mod arguments;
mod fastcall;
mod grid;
mod kernel;
mod number;

use pyo3::prelude::*;

pub(crate) use arguments::{Given, as_args, with_arguments};
pub(crate) use grid::Grid;
pub(crate) use kernel::{Kernel, Parameter};
pub(crate) use number::number_named;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Grid>()?;
    module.add_class::<Kernel>()?;
    module.add_class::<arguments::Pointer>()?;
    fastcall::add_to_streams(module.py())
}
