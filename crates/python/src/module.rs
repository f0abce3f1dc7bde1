//! Modules, with their kernels and variables.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::launch::Kernel;
use crate::runtime;
use crate::threads::{Need, SlowToDrop, blocking};

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Module>()?;
    module.add_class::<Variable>()
}

/// Stands for a module's variables in a [`Need`]. To the host's access, every launch is a reader.
#[derive(Debug, Clone, Default)]
pub(crate) struct Variables(Arc<u8>);

impl Variables {
    pub(crate) fn need(&self, is_for_host: bool) -> Need {
        Need::of(&*self.0, is_for_host)
    }
}

#[pyclass(frozen, module = "hsa_dispatch._native")]
#[derive(Debug)]
pub(crate) struct Module {
    pub(crate) module: SlowToDrop<hsa_dispatch::Module>,
    variables: Variables,
}

#[derive(FromPyObject)]
enum Source<'py> {
    Bytes(Bound<'py, PyBytes>),
    Path(PathBuf),
}

#[pymethods]
impl Module {
    #[new]
    fn new(py: Python<'_>, gpu: usize, source: Source<'_>) -> PyResult<Self> {
        let gpu = runtime::gpu(gpu)?;
        let module = match source {
            Source::Bytes(bytes) => {
                let bytes = bytes.as_bytes();
                // SAFETY: the program vouches for its kernels, and so for their constructors.
                blocking(py, &[], || unsafe { gpu.load_bytes(bytes) })
            }
            // SAFETY: as above.
            Source::Path(path) => blocking(py, &[], || unsafe { gpu.load(path) }),
        }?;
        Ok(Self { module: SlowToDrop::new(module), variables: Variables::default() })
    }

    fn kernel_names(&self) -> Vec<String> {
        self.module.kernels().map(|kernel| kernel.demangled_name()).collect()
    }

    pub(crate) fn kernel(&self, py: Python<'_>, name: &str) -> PyResult<Kernel> {
        let kernel = blocking(py, &[], || self.module.kernel(name))?;
        Ok(Kernel::of(kernel, self.variables.clone()))
    }

    fn variable(&self, py: Python<'_>, name: &str) -> PyResult<Variable> {
        let variable = SlowToDrop::new(blocking(py, &[], || self.module.variable(name))?);
        Ok(Variable { variable, all: self.variables.clone() })
    }
}

#[pyclass(frozen, module = "hsa_dispatch._native")]
#[derive(Debug)]
struct Variable {
    variable: SlowToDrop<hsa_dispatch::Variable>,
    all: Variables,
}

#[pymethods]
impl Variable {
    #[getter]
    fn address(&self) -> u64 {
        self.variable.address()
    }

    #[getter]
    fn size(&self) -> usize {
        self.variable.size()
    }

    fn read<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, self.size(), |bytes| {
            blocking(py, &[self.all.need(true)], || self.variable.read(bytes))
        })
    }

    fn write(&self, py: Python<'_>, bytes: &[u8]) -> PyResult<()> {
        blocking(py, &[self.all.need(true)], || self.variable.write(bytes))
    }
}
