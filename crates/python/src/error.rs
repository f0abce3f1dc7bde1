//! The library's errors as the exceptions of `hsa_dispatch._errors`.

use std::fmt::Display;

use hsa_dispatch::{Error, ErrorKind};
use pyo3::prelude::*;

#[cold]
pub(crate) fn raise(error: Error) -> PyErr {
    let (kind, status) = (format!("{:?}", error.kind()), error.status().map(|status| status.0));
    let facts =
        (kind, error.to_string(), error.fix(), status, error.fault_address(), error.kernels());
    Python::attach(|py| {
        let made = py.import("hsa_dispatch._errors").and_then(|it| it.call_method1("make", facts));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

#[cold]
pub(crate) fn invalid(cause: impl Display) -> Error {
    Error::new(ErrorKind::InvalidInput, cause)
}

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for hsa_dispatch::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(raise)
    }
}
