//! Starting the runtime, and what it says of its GPUs. Python names a GPU by its index.

use std::path::PathBuf;
use std::sync::OnceLock;

use hsa_dispatch::{Gpu, Runtime, RuntimeOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{OrRaise, invalid};
use crate::threads::blocking;

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(start, module)?)?;
    module.add_function(wrap_pyfunction!(is_running, module)?)?;
    module.add_function(wrap_pyfunction!(find_gpu, module)?)?;
    module.add_function(wrap_pyfunction!(properties, module)?)?;
    module.add_function(wrap_pyfunction!(has_large_bar, module)?)?;
    module.add_function(wrap_pyfunction!(synchronize, module)?)?;
    module.add_function(wrap_pyfunction!(now_ns, module)?)
}

pub(crate) fn running() -> Option<Runtime> {
    RUNTIME.get().copied()
}

pub(crate) fn runtime() -> PyResult<Runtime> {
    Runtime::check_process().or_raise()?;
    running().ok_or_else(|| invalid("the runtime has not started")).or_raise()
}

pub(crate) fn gpu(index: usize) -> PyResult<Gpu> {
    runtime()?.gpu(index).or_raise()
}

/// Starts the runtime, or checks the choices against the one that runs. Returns its library's path,
/// whether it is virtual, and the number of GPUs.
#[pyfunction]
fn start(
    py: Python<'_>,
    device: Option<&str>,
    library: Option<PathBuf>,
) -> PyResult<(PathBuf, bool, usize)> {
    let runtime = match running().filter(|_| device.is_none() && library.is_none()) {
        // The environment may say otherwise than the call that started it.
        Some(_) => runtime()?,
        None => blocking(py, &[], || {
            let mut options = RuntimeOptions::new();
            if let Some(device) = device {
                options = options.device(device.parse()?);
            }
            if let Some(library) = library {
                options = options.library(library);
            }
            options.open()
        })?,
    };
    RUNTIME.get_or_init(|| runtime);
    Ok((runtime.path().into(), runtime.is_virtual(), runtime.gpus().len()))
}

#[pyfunction]
fn is_running() -> bool {
    running().is_some()
}

/// The index of the GPU with this index, UUID or PCI address.
#[pyfunction]
fn find_gpu(name: &str) -> PyResult<usize> {
    runtime()?.find_gpu(name).map(Gpu::index).or_raise()
}

/// The fields of `Properties`, and the agent's `handle`.
#[pyfunction]
fn properties(py: Python<'_>, gpu: usize) -> PyResult<Bound<'_, PyDict>> {
    let (gpu, facts) = (self::gpu(gpu)?, PyDict::new(py));
    macro_rules! copy {
        ($($field:ident)*) => { $(facts.set_item(stringify!($field), &gpu.properties().$field)?;)* };
    }
    copy!(name product uuid isas compute_units dies max_clock_mhz wavefront_size);
    copy!(max_waves_per_compute_unit max_group_size lds_bytes);
    facts.set_item("pci_address", gpu.properties().pci_address.map(|it| it.to_string()))?;
    facts.set_item("handle", gpu.agent().as_raw().handle)?;
    Ok(facts)
}

/// Whether the host can reach the GPU's own memory.
#[pyfunction]
fn has_large_bar(gpu: usize) -> PyResult<bool> {
    let gpu = self::gpu(gpu)?;
    gpu.device_pool().and_then(|pool| pool.is_accessible_to(gpu.nearest_cpu())).or_raise()
}

#[pyfunction]
fn synchronize(py: Python<'_>, gpu: usize) -> PyResult<()> {
    let gpu = self::gpu(gpu)?;
    blocking(py, &[], || gpu.synchronize())
}

#[pyfunction]
fn now_ns() -> PyResult<u64> {
    runtime()?.now_ns().or_raise()
}
