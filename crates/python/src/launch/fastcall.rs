//! `Stream.launch`, which reads its arguments where the interpreter has them.
//!
//! PyO3 would first copy `*args` into a tuple.

use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

use pyo3::exceptions::{PySystemError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;

use super::{Given, Grid, Kernel, as_args, with_arguments};
use crate::error::OrRaise;
use crate::stream::Stream;
use crate::threads::{Needs, are_free, is_anyone_waiting};

const DOC: &std::ffi::CStr = c"launch($self, kernel, grid, /, *args)
--

Checks a launch against the kernel's metadata, and queues it after the stream's other work.

It also runs after the work on other streams that writes its arrays, or reads those that it writes.
An array counts as written, unless its parameter is `const` or it comes from `Array.readonly()`.";

pub(super) fn add_launch_to_streams(py: Python<'_>) -> PyResult<()> {
    let definition = Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: c"launch".as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFast: entry },
        ml_flags: ffi::METH_FASTCALL,
        ml_doc: DOC.as_ptr(),
    }));
    let class = py.get_type::<Stream>();
    // SAFETY: the definition is never freed, and the result is a new reference or null.
    let method = unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyDescr_NewMethod(class.as_type_ptr(), definition))
    }?;
    class.setattr("launch", method)
}

unsafe extern "C" fn entry(
    stream: *mut ffi::PyObject,
    values: *mut *mut ffi::PyObject,
    count: ffi::Py_ssize_t,
) -> *mut ffi::PyObject {
    let call = |py: Python<'_>| {
        // SAFETY: the descriptor has checked the class. The caller keeps all objects alive, and a
        // `Bound` is a pointer to one.
        let (stream, values) = unsafe {
            let values = match count {
                0 => &[],
                _ => slice::from_raw_parts(values.cast::<Bound<'_, PyAny>>(), count as usize),
            };
            (Borrowed::from_ptr(py, stream).cast_unchecked::<Stream>(), values)
        };
        let result = panic::catch_unwind(AssertUnwindSafe(|| launch(&stream, values)));
        match result.unwrap_or_else(|_| Err(PySystemError::new_err("Stream.launch panicked"))) {
            Ok(()) => py.None().into_ptr(),
            Err(failure) => {
                failure.restore(py);
                ptr::null_mut()
            }
        }
    };
    // SAFETY: the interpreter is calling, so this thread has the GIL.
    unsafe { Python::attach_unchecked(call) }
}

#[inline(always)]
fn launch(stream: &Bound<'_, Stream>, values: &[Bound<'_, PyAny>]) -> PyResult<()> {
    let parts = values.split_first_chunk().and_then(|([kernel, grid], values)| {
        Some((kernel.cast::<Kernel>().ok()?, grid.cast_exact::<Grid>().ok()?, values))
    });
    let Some((kernel, grid, values)) = parts else {
        return Err(PyTypeError::new_err("launch() takes a Kernel, a Grid and the arguments"));
    };
    with_arguments(stream, kernel, None, values, |given| {
        submit(stream.py(), stream.get(), kernel.get(), &grid.get().grid, given)
    })
}

#[inline(always)]
fn submit(
    py: Python<'_>,
    stream: &Stream,
    kernel: &Kernel,
    grid: &hsa_dispatch::Grid,
    given: &[Given<'_>],
) -> PyResult<()> {
    let (stream, code) = (stream.guarded(), &*kernel.kernel);
    let needs = || given.iter().filter_map(Given::need).chain([kernel.need()]);
    let is_free = !is_anyone_waiting(py)
        || are_free(py, &needs().chain([stream.to_write()]).collect::<Needs>());
    // SAFETY: each branch has the stream and the arrays to itself, and the program vouches for its kernel.
    unsafe {
        if is_free
            && as_args(given, |args| Ok(stream.write().try_launch(code, grid, args))).or_raise()?
        {
            return Ok(());
        }
        stream
            .blocking(py, needs(), |stream| as_args(given, |args| stream.launch(code, grid, args)))
    }
}
