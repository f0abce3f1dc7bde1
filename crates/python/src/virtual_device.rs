//! The controls of the virtual GPU.

use hsa_dispatch::Runtime;
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use virtual_gpu::Device;

use crate::error::{OrRaise, invalid};
use crate::threads::blocking;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<VirtualDevice>()
}

#[pyclass(frozen, module = "hsa_dispatch._native")]
#[derive(Debug)]
struct VirtualDevice {
    device: &'static Device,
    holds: Mutex<Vec<virtual_gpu::Hold<'static>>>,
}

#[pymethods]
impl VirtualDevice {
    #[new]
    fn new() -> PyResult<Self> {
        Runtime::check_process().or_raise()?;
        let device = virtual_gpu::attached().ok_or_else(|| {
            invalid("this package has not attached a virtual GPU").with_fix(
                "call `hsa_dispatch.virtual.start()` first, and not under `hsa-dispatch virtual`",
            )
        });
        Ok(Self { device: device.or_raise()?, holds: Mutex::default() })
    }

    /// As `HSA_DISPATCH_VIRTUAL` would spell them.
    fn options(&self) -> String {
        self.device.config().to_string()
    }

    /// The fields of each `Finding`.
    #[expect(clippy::type_complexity, reason = "Python names the fields")]
    fn take_findings(
        &self,
        py: Python<'_>,
    ) -> PyResult<Vec<(String, String, Option<String>, Option<u64>)>> {
        let findings = blocking(py, &[], || Ok(self.device.take_findings()))?.into_iter();
        Ok(findings
            .map(|it| (format!("{:?}", it.kind), it.to_string(), it.kernel, it.address))
            .collect())
    }

    /// The fields of `Counters`.
    fn counters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (counters, facts) =
            (blocking(py, &[], || Ok(self.device.counters()))?, PyDict::new(py));
        macro_rules! copy {
            ($($field:ident)*) => { $(facts.set_item(stringify!($field), counters.$field)?;)* };
        }
        copy!(packets dispatches instructions global_loads global_stores);
        Ok(facts)
    }

    fn hold(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, &[], || {
            let hold = self.device.hold();
            self.holds.lock().push(hold);
            Ok(())
        })
    }

    fn release(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, &[], || {
            let _released = self.holds.lock().pop();
            Ok(())
        })
    }
}
