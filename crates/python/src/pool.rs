//! Memory that comes without a call to the driver: pools and arenas.

use hsa_dispatch::{BufferPool, Gpu};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::memory::Memory;
use crate::runtime;
use crate::stream::Stream;
use crate::threads::{Guarded, blocking};

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Pool>()?;
    module.add_class::<Arena>()
}

#[pyclass(frozen, module = "hsa_dispatch._native")]
#[derive(Debug)]
struct Pool(BufferPool);

#[pymethods]
impl Pool {
    #[new]
    fn new(gpu: usize) -> PyResult<Self> {
        runtime::gpu(gpu)?.buffer_pool().map(Self).or_raise()
    }

    fn allocate(&self, py: Python<'_>, stream: &Stream, bytes: usize) -> PyResult<Memory> {
        let buffer = stream.guarded().blocking(py, [], |stream| stream.alloc(&self.0, bytes))?;
        Ok(Memory::whole(buffer, self.0.gpu(), false))
    }

    fn held_bytes(&self) -> PyResult<usize> {
        self.0.held_bytes().or_raise()
    }

    fn trim(&self, py: Python<'_>, bytes: usize) -> PyResult<()> {
        blocking(py, &[], || self.0.trim(bytes))
    }
}

#[pyclass(frozen, module = "hsa_dispatch._native")]
#[derive(Debug)]
struct Arena {
    arena: Guarded<hsa_dispatch::Arena>,
    gpu: Gpu,
}

#[pymethods]
impl Arena {
    #[new]
    fn new(py: Python<'_>, gpu: usize, bytes: usize) -> PyResult<Self> {
        let gpu = runtime::gpu(gpu)?;
        Ok(Self { arena: Guarded::new(blocking(py, &[], || gpu.arena(bytes))?), gpu })
    }

    fn allocate(&self, py: Python<'_>, bytes: usize) -> PyResult<Memory> {
        let buffer = self.arena.blocking(py, [], |arena| arena.take(bytes))?;
        Ok(Memory::whole(buffer, self.gpu, false))
    }

    fn remaining(&self, py: Python<'_>) -> PyResult<usize> {
        self.arena.briefly(py, |arena| Ok(arena.remaining()))
    }
}
