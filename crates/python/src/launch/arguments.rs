//! Arguments by the kernel's metadata.
//!
//! Arrays, numbers, `None`, `bytes` and pointers are read here, with no allocation. Anything else
//! goes to `_arguments.py`, which turns it into one of those or says why it does not fit.

use hsa_dispatch::{Arg, Result};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use smallvec::SmallVec;

use super::kernel::{Kernel, Kind, Parameter};
use super::number::{Scalar, suits_pointer};
use crate::memory::Memory;
use crate::threads::Need;

/// Longer lists allocate.
pub(super) const USUAL_COUNT: usize = 32;

/// An address as a kernel's argument. Nothing keeps its memory alive, or orders the work on it.
#[pyclass(frozen, eq, hash, module = "hsa_dispatch")]
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Pointer {
    /// The address on the GPU.
    #[pyo3(get)]
    address: u64,
}

#[pymethods]
impl Pointer {
    #[new]
    fn new(address: u64) -> Self {
        Self { address }
    }

    fn __repr__(&self) -> String {
        format!("Pointer({:#x})", self.address)
    }
}

/// One argument, which borrows from its Python object.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Given<'a> {
    Number { bytes: [u8; 8], size: usize },
    Bytes(&'a [u8]),
    Array { memory: &'a Memory, writes: bool },
    Pointer(u64),
    Local(u32),
}

impl Given<'_> {
    #[inline]
    pub(crate) fn need(&self) -> Option<Need> {
        match *self {
            Self::Array { memory, writes } => Some(memory.need(writes)),
            _ => None,
        }
    }

    /// # Safety
    /// A call that submits it has its [`need`](Self::need).
    #[inline(always)]
    pub(crate) unsafe fn arg(&self) -> Result<Arg<'_>> {
        Ok(match self {
            Self::Number { bytes, size } => Arg::number(&bytes[..*size]),
            Self::Bytes(bytes) => Arg::bytes(bytes),
            // SAFETY: the caller's promise.
            Self::Array { memory, writes } => unsafe { memory.arg(*writes) }?,
            Self::Pointer(address) => Arg::pointer(*address),
            Self::Local(bytes) => Arg::local(*bytes),
        })
    }
}

/// Lends `run` the arguments as the library takes them.
///
/// # Safety
/// As for [`Given::arg`].
#[inline(always)]
pub(crate) unsafe fn as_args<R>(
    given: &[Given<'_>],
    run: impl FnOnce(&[Arg<'_>]) -> Result<R>,
) -> Result<R> {
    let mut args = SmallVec::<[Arg<'_>; USUAL_COUNT]>::new();
    for argument in given {
        // SAFETY: the caller's promise.
        args.push(unsafe { argument.arg() }?);
    }
    run(&args)
}

/// Lends `run` the arguments for `kernel`: all, or with `patched` only the one at that index.
///
/// `launcher` is the stream or the recording that gets them.
#[inline(always)]
pub(crate) fn with_arguments<'py, R>(
    launcher: &Bound<'py, PyAny>,
    kernel: &Bound<'py, Kernel>,
    patched: Option<usize>,
    values: &[Bound<'py, PyAny>],
    run: impl FnOnce(&[Given<'_>]) -> PyResult<R>,
) -> PyResult<R> {
    let (native, first) = (kernel.get(), patched.unwrap_or(0));
    let converted;
    let mut given = SmallVec::<[Given<'_>; USUAL_COUNT]>::new();
    let is_miscounted = native.parameters.as_ref().is_some_and(|all| match patched {
        Some(index) => index >= all.len(),
        None => values.len() != all.len(),
    });
    if is_miscounted {
        // The library explains that, and does not look at the values.
        given.resize(values.len(), Given::Pointer(0));
    } else if !read_all(native, first, values, &mut given)? {
        converted = convert(launcher, kernel, first, values)?;
        given.clear();
        if !read_all(native, first, &converted, &mut given)? {
            return Err(native.refuse(first + given.len(), "does not fit", None));
        }
    }
    run(&given)
}

/// Returns false at the first value that only Python can read.
#[inline(always)]
fn read_all<'a>(
    kernel: &Kernel,
    first: usize,
    values: &'a [Bound<'_, PyAny>],
    given: &mut SmallVec<[Given<'a>; USUAL_COUNT]>,
) -> PyResult<bool> {
    for (offset, value) in values.iter().enumerate() {
        let Some(argument) = read(kernel, first + offset, value)? else { return Ok(false) };
        given.push(argument);
    }
    Ok(true)
}

#[cold]
fn convert<'py>(
    launcher: &Bound<'py, PyAny>,
    kernel: &Bound<'py, Kernel>,
    first: usize,
    values: &[Bound<'py, PyAny>],
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let convert_one = |(index, value): (usize, &Bound<'py, PyAny>)| {
        if read(kernel.get(), index, value)?.is_some() {
            return Ok(value.clone());
        }
        let module = value.py().import("hsa_dispatch._arguments")?;
        module.call_method1("convert", (launcher, kernel, index, value))
    };
    (first..).zip(values).map(convert_one).collect()
}

#[inline(always)]
fn read<'a>(
    kernel: &Kernel,
    index: usize,
    value: &'a Bound<'_, PyAny>,
) -> PyResult<Option<Given<'a>>> {
    let Some(parameter) = kernel.parameters.as_ref().and_then(|all| all.get(index)) else {
        return Ok(read_pointer(value, false).or_else(|| read_bytes(value)));
    };
    if let Some(given) = read_plain(parameter, value) {
        return Ok(Some(given));
    }
    if parameter.kind == Kind::Pointer {
        let has = value.cast::<Memory>().ok().and_then(|array| array.get().number);
        let Some((has, wanted)) = has.zip(parameter.number) else { return Ok(None) };
        let cause = format_args!("must be an array of {wanted}, but is one of {has}");
        let fix = "convert the values, or pass `array.view(dtype)` to keep their bits";
        return Err(kernel.refuse(index, cause, Some(fix)));
    }
    let Some(scalar) = Scalar::of(value)? else { return Ok(read_bytes(value)) };
    parameter.fit(scalar).map(Some).ok_or_else(|| {
        kernel.refuse(
            index,
            format_args!("must be {parameter}, which {value:?} does not fit"),
            None,
        )
    })
}

/// An array, a pointer, an `int` or a `float` that fits. It runs no Python code.
#[inline(always)]
pub(super) fn read_plain<'a>(
    parameter: &Parameter,
    value: &'a Bound<'_, PyAny>,
) -> Option<Given<'a>> {
    if parameter.kind != Kind::Pointer {
        return parameter.fit(Scalar::of_plain(value)?);
    }
    read_pointer(value, parameter.is_read_only).filter(|given| match (given, parameter.number) {
        (Given::Array { memory, .. }, Some(wanted)) => {
            memory.number.is_none_or(|has| suits_pointer(has, wanted))
        }
        _ => true,
    })
}

#[inline(always)]
fn read_pointer<'a>(value: &'a Bound<'_, PyAny>, is_read_only: bool) -> Option<Given<'a>> {
    if let Ok(array) = value.cast::<Memory>() {
        let memory = array.get();
        return Some(Given::Array { memory, writes: !is_read_only && !memory.is_readonly });
    }
    if value.is_none() {
        return Some(Given::Pointer(0));
    }
    value.cast_exact::<Pointer>().ok().map(|pointer| Given::Pointer(pointer.get().address))
}

fn read_bytes<'a>(value: &'a Bound<'_, PyAny>) -> Option<Given<'a>> {
    value.cast::<PyBytes>().ok().map(|bytes| Given::Bytes(bytes.as_bytes()))
}
