//! `hsa_dispatch._native`: the library as Python objects. The package in `python/` builds on it.
//!
//! What must be fast or sound is here: launches, bounds, lifetimes and threads. Shapes, dtypes and
//! protocols are in Python. `_native.pyi` has the types, and a test holds it against this module.
//!
//! Each module registers its own classes and functions. A call that may wait goes through `threads`.

mod dlpack;
mod error;
mod event;
mod graph;
mod hip;
mod launch;
mod memory;
mod module;
mod ops;
mod pool;
mod resident;
mod runtime;
mod stream;
mod threads;
mod virtual_device;

use pyo3::prelude::*;

// A launch relies on the GIL to exclude other threads.
#[pymodule(name = "_native", gil_used = true)]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    threads::register(module)?;
    runtime::register(module)?;
    memory::register(module)?;
    dlpack::register(module)?;
    module::register(module)?;
    event::register(module)?;
    stream::register(module)?;
    pool::register(module)?;
    hip::register(module)?;
    launch::register(module)?;
    graph::register(module)?;
    resident::register(module)?;
    ops::register(module)?;
    virtual_device::register(module)?;
    // PyO3 lists every name there, but the package chooses what is public.
    module.delattr("__all__")
}
