//! Order against the streams of HIP.

use std::ffi::c_void;
use std::ptr;

use hsa_dispatch::HipStream;
use pyo3::prelude::*;

use crate::launch::{Given, as_args};
use crate::memory::Memory;
use crate::stream::Stream;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(is_hip_loaded, module)?)?;
    module.add_function(wrap_pyfunction!(cross, module)?)
}

#[pyfunction]
fn is_hip_loaded() -> bool {
    // SAFETY: null is HIP's default stream, and it is not used.
    unsafe { HipStream::from_raw(ptr::null_mut()) }.is_ok()
}

/// Has HIP's stream wait for ours, or else ours for HIP's. Each array says whether HIP writes it.
#[pyfunction]
fn cross(
    stream: &Bound<'_, Stream>,
    handle: usize,
    arrays: Vec<(Bound<'_, Memory>, bool)>,
    to_hip: bool,
) -> PyResult<()> {
    let given =
        arrays.iter().map(|(it, writes)| Given::Array { memory: it.get(), writes: *writes });
    let given = Vec::from_iter(given);
    stream.get().guarded().blocking(stream.py(), given.iter().filter_map(Given::need), |stream| {
        // SAFETY: the program vouches for its raw handle, and the call needs the arrays.
        unsafe {
            let hip = HipStream::from_raw(handle as *mut c_void)?;
            as_args(&given, |arrays| match to_hip {
                true => stream.hand_to_hip(hip, arrays).map(drop),
                false => stream.wait_for_hip(hip, arrays),
            })
        }
    })
}
