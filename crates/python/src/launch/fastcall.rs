//! `Stream.launch` and `Stream.submit`, which read their arguments where the interpreter has them.
//!
//! PyO3 would copy `*args` into a tuple, and its bookkeeping costs more than the launch itself. So
//! each first makes an [attempt](Method::attempt) that needs neither, and that leaves whatever is
//! unusual to the [full call](Method::call).

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

use hsa_dispatch::Arg;
use pyo3::exceptions::{PySystemError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;

use super::arguments::{USUAL_COUNT, read_plain};
use super::{Given, Grid, Kernel, as_args, with_arguments};
use crate::error::OrRaise;
use crate::graph::Prepared;
use crate::stream::Stream;
use crate::threads::{Needs, are_free, is_anyone_waiting};

trait Method {
    const NAME: &CStr;
    /// It begins with the signature, as CPython expects.
    const DOC: &CStr;

    /// Does the call, or nothing. It runs no Python code, and makes and drops no Python object.
    ///
    /// # Safety
    /// No other call is under way, so that all needs are free.
    unsafe fn attempt(stream: &Stream, values: &[Bound<'_, PyAny>]) -> Option<()>;

    fn call(stream: &Bound<'_, Stream>, values: &[Bound<'_, PyAny>]) -> PyResult<()>;
}

pub(super) fn add_to_streams(py: Python<'_>) -> PyResult<()> {
    add::<Launch>(py).and_then(|()| add::<Submit>(py))
}

fn add<M: Method>(py: Python<'_>) -> PyResult<()> {
    let definition = Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: M::NAME.as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFast: entry::<M> },
        ml_flags: ffi::METH_FASTCALL,
        ml_doc: M::DOC.as_ptr(),
    }));
    let class = py.get_type::<Stream>();
    // SAFETY: the definition is never freed, and the result is a new reference or null.
    let method = unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyDescr_NewMethod(class.as_type_ptr(), definition))
    }?;
    class.setattr(M::NAME.to_string_lossy(), method)
}

unsafe extern "C" fn entry<M: Method>(
    stream: *mut ffi::PyObject,
    values: *mut *mut ffi::PyObject,
    count: ffi::Py_ssize_t,
) -> *mut ffi::PyObject {
    // SAFETY: the interpreter is calling, so this thread has the GIL. The descriptor has checked the
    // class, the caller keeps all objects alive, and a `Bound` is a pointer to one.
    let (py, stream, values) = unsafe {
        let py = Python::assume_attached();
        let values = match count {
            0 => &[],
            _ => slice::from_raw_parts(values.cast::<Bound<'_, PyAny>>(), count as usize),
        };
        (py, Borrowed::from_ptr(py, stream).cast_unchecked::<Stream>(), values)
    };
    let succeeds = || {
        // SAFETY: no call is in the line, and none can join it while this one keeps the GIL.
        !is_anyone_waiting(py) && unsafe { M::attempt(stream.get(), values) }.is_some()
            || call_in_full::<M>(&stream, values)
    };
    match panic::catch_unwind(AssertUnwindSafe(succeeds)) {
        Ok(true) => return py.None().into_ptr(),
        Ok(false) => {}
        Err(_) => PySystemError::new_err("hsa-dispatch panicked").restore(py),
    }
    ptr::null_mut()
}

/// Returns false if it has set an exception.
#[inline(never)]
fn call_in_full<M: Method>(stream: &Bound<'_, Stream>, values: &[Bound<'_, PyAny>]) -> bool {
    let call = |py: Python<'_>| M::call(stream, values).map_err(|cause| cause.restore(py)).is_ok();
    // SAFETY: this thread has the GIL, which PyO3 has yet to be told.
    unsafe { Python::attach_unchecked(call) }
}

struct Submit;

impl Method for Submit {
    const NAME: &CStr = c"submit";
    const DOC: &CStr = c"submit($self, prepared, /)
--

Queues a prepared launch, which is little more than a copy of its packet.";

    #[inline(always)]
    unsafe fn attempt(stream: &Stream, values: &[Bound<'_, PyAny>]) -> Option<()> {
        // SAFETY: the caller's promise.
        unsafe { prepared_in(values)?.try_submit(stream.guarded()) }.then_some(())
    }

    fn call(stream: &Bound<'_, Stream>, values: &[Bound<'_, PyAny>]) -> PyResult<()> {
        let prepared = prepared_in(values);
        let prepared = prepared.ok_or_else(|| PyTypeError::new_err("submit() takes one Prepared"));
        prepared?.submit(stream.py(), stream.get().guarded())
    }
}

#[inline(always)]
fn prepared_in<'a>(values: &'a [Bound<'_, PyAny>]) -> Option<&'a Prepared> {
    let [value] = values else { return None };
    value.cast_exact::<Prepared>().ok().map(Bound::get)
}

struct Launch;

impl Method for Launch {
    const NAME: &CStr = c"launch";
    const DOC: &CStr = c"launch($self, kernel, grid, /, *args)
--

Checks a launch against the kernel's metadata, and queues it after the stream's other work.

It also runs after the work on other streams that writes its arrays, or reads those that it writes.
An array counts as written, unless its parameter is `const` or it comes from `Array.readonly()`.";

    #[inline(always)]
    unsafe fn attempt(stream: &Stream, values: &[Bound<'_, PyAny>]) -> Option<()> {
        let (kernel, grid, values) = parts(values)?;
        let (kernel, count) = (kernel.get(), values.len());
        let parameters = kernel.parameters.as_ref().filter(|all| all.len() == count)?;
        let mut given = [const { MaybeUninit::<Given<'_>>::uninit() }; USUAL_COUNT];
        let mut args = [const { MaybeUninit::<Arg<'_>>::uninit() }; USUAL_COUNT];
        let places = given.get_mut(..count)?.iter_mut().zip(&mut args);
        // SAFETY: the loop fills the first `count` of `args`. The caller has the stream and the arrays
        // to itself, and the program vouches for its kernel.
        unsafe {
            for ((given, arg), (parameter, value)) in places.zip(parameters.iter().zip(values)) {
                arg.write(given.write(read_plain(parameter, value)?).arg().ok()?);
            }
            let args = slice::from_raw_parts(args.as_ptr().cast::<Arg<'_>>(), count);
            stream.guarded().write().try_launch(&kernel.kernel, &grid.grid, args).then_some(())
        }
    }

    fn call(stream: &Bound<'_, Stream>, values: &[Bound<'_, PyAny>]) -> PyResult<()> {
        let Some((kernel, grid, values)) = parts(values) else {
            return Err(PyTypeError::new_err("launch() takes a Kernel, a Grid and the arguments"));
        };
        with_arguments(stream, kernel, None, values, |given| {
            launch(stream.py(), stream.get(), kernel.get(), &grid.grid, given)
        })
    }
}

/// A launch's kernel, its grid and its arguments.
type Parts<'a, 'py> = (&'a Bound<'py, Kernel>, &'a Grid, &'a [Bound<'py, PyAny>]);

#[inline(always)]
fn parts<'a, 'py>(values: &'a [Bound<'py, PyAny>]) -> Option<Parts<'a, 'py>> {
    let ([kernel, grid], values) = values.split_first_chunk()?;
    Some((kernel.cast().ok()?, grid.cast_exact::<Grid>().ok()?.get(), values))
}

fn launch(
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
