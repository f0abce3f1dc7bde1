//! Resident kernels. A function is a [`Kernel`] with its own parameters, which is never launched.

use std::time::Duration;

use half::f16;
use hsa_dispatch::{Aborter, Function, KernargPlace, QueueOptions, Result, bytemuck};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::error::{OrRaise, invalid, raise};
use crate::event::{self, Event};
use crate::launch::{Given, Kernel, as_args, with_arguments};
use crate::module::Module;
use crate::stream::priority_named;
use crate::threads::{Guarded, SlowToDrop, blocking};

/// Room for any result.
const RESULT_BYTES: usize = 32;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("RESIDENT_HEADER", hsa_dispatch::Resident::HEADER)?;
    module.add_class::<Resident>()
}

#[pyclass(frozen, module = "hsa_dispatch._native")]
#[derive(Debug)]
struct Resident {
    state: SlowToDrop<(Guarded<hsa_dispatch::Resident>, Aborter)>,
    kernel: Kernel,
    #[pyo3(get)]
    groups: u32,
}

/// The keywords of `Module.resident`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    groups: Option<u32>,
    group_size: Option<u32>,
    lds: u32,
    stack: u32,
    idle: Option<f64>,
    capacity: usize,
    priority: String,
    compute_units: Option<Vec<u32>>,
    device_requests: bool,
}

/// A ticket as Python keeps it.
type Words = [u64; 2];

impl Resident {
    fn with<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut hsa_dispatch::Resident) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.state.0.blocking(py, [], work)
    }

    /// Has `work` submit a call with these values.
    fn submit<R: Send>(
        this: &Bound<'_, Self>,
        function: &Bound<'_, Kernel>,
        values: &Bound<'_, PyTuple>,
        work: impl FnOnce(&mut hsa_dispatch::Resident, &[hsa_dispatch::Arg<'_>]) -> Result<R> + Send,
    ) -> PyResult<R> {
        with_arguments(this, function, None, &Vec::from_iter(values), |given| {
            let needs = given.iter().filter_map(Given::need).chain([function.get().need()]);
            // SAFETY: the call needs the arrays.
            let submit = |resident: &mut _| unsafe { as_args(given, |args| work(resident, args)) };
            this.get().state.0.blocking(this.py(), needs, submit)
        })
    }
}

fn function_of(kernel: &Kernel) -> PyResult<&Function> {
    kernel.function.as_deref().ok_or_else(|| raise(invalid("a kernel cannot be called")))
}

/// Has `fill` write what `function` returns, and converts that.
fn result_of(
    py: Python<'_>,
    function: &Function,
    fill: impl FnOnce(&mut [u8]) -> PyResult<()>,
) -> PyResult<Py<PyAny>> {
    let (mut room, result) = ([0; RESULT_BYTES], function.result());
    let size = result.map_or(0, |result| result.size as usize);
    fill(&mut room[..size])?;
    let [bits, ..]: [u64; 4] = bytemuck::cast(room);
    let unused = 64 - 8 * size.clamp(1, 8);
    match result.and_then(|result| result.type_name.as_deref()) {
        None => Ok(py.None()),
        Some("struct") => PyBytes::new(py, &room[..size]).into_py_any(py),
        Some("bool") => (bits != 0).into_py_any(py),
        Some("half") => f16::from_bits(bits as u16).to_f64().into_py_any(py),
        Some("float") => f32::from_bits(bits as u32).into_py_any(py),
        Some("double") => f64::from_bits(bits).into_py_any(py),
        Some("char" | "short" | "int" | "long") => {
            ((bits << unused) as i64 >> unused).into_py_any(py)
        }
        Some(_) => bits.into_py_any(py),
    }
}

#[pymethods]
impl Resident {
    #[new]
    fn new(py: Python<'_>, module: &Module, name: &str, options: Options) -> PyResult<Self> {
        let mut queue = QueueOptions::new().priority(priority_named(&options.priority).or_raise()?);
        if let Some(units) = options.compute_units {
            queue = queue.compute_units(units);
        }
        let idle = event::timeout(options.idle)?.unwrap_or(Duration::MAX);
        let place = if options.device_requests { KernargPlace::Device } else { KernargPlace::Host };
        let (resident, groups) = blocking(py, &[], || {
            let mut chosen = module.module.resident(name)?.queue(queue).request_place(place);
            chosen =
                chosen.lds(options.lds).stack(options.stack).idle(idle).capacity(options.capacity);
            if let Some(size) = options.group_size {
                chosen = chosen.group_size(size);
            }
            let groups =
                options.groups.map_or_else(|| Ok(chosen.max_groups()?.max(1)), Result::Ok)?;
            Ok((chosen.groups(groups).start()?, groups))
        })?;
        let aborter = resident.aborter();
        let state = SlowToDrop::new((Guarded::new(resident), aborter));
        Ok(Self { state, kernel: module.kernel(py, name)?, groups })
    }

    fn function_names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.with(py, |it| {
            Ok(it.functions().iter().map(|function| function.name().into()).collect())
        })
    }

    /// The function, and who calls it.
    fn function(&self, py: Python<'_>, name: &str) -> PyResult<(Kernel, String)> {
        let function = self.with(py, |resident| resident.function(name))?;
        let crew = format!("{:?}", function.crew()).to_lowercase();
        Ok((self.kernel.with_function(function), crew))
    }

    fn call(
        this: &Bound<'_, Self>,
        kernel: &Bound<'_, Kernel>,
        args: &Bound<'_, PyTuple>,
    ) -> PyResult<Py<PyAny>> {
        let function = function_of(kernel.get())?;
        result_of(this.py(), function, |result| {
            // SAFETY: the program vouches for its function.
            Self::submit(this, kernel, args, |it, args| unsafe {
                it.call_into(function, args, result)
            })
        })
    }

    fn post(
        this: &Bound<'_, Self>,
        kernel: &Bound<'_, Kernel>,
        args: &Bound<'_, PyTuple>,
    ) -> PyResult<Words> {
        let function = function_of(kernel.get())?;
        // SAFETY: the program vouches for its function.
        Self::submit(this, kernel, args, |it, args| unsafe { it.post(function, args) })
            .map(bytemuck::cast)
    }

    fn result(
        &self,
        py: Python<'_>,
        kernel: &Kernel,
        ticket: Words,
        timeout: Option<f64>,
    ) -> PyResult<Py<PyAny>> {
        let wait = event::wait_for(event::timeout(timeout)?);
        result_of(py, function_of(kernel)?, |result| {
            self.with(py, |resident| resident.wait_into(bytemuck::cast(ticket), wait, result))
        })
    }

    fn query(&self, py: Python<'_>, ticket: Words) -> PyResult<bool> {
        self.with(py, |resident| resident.query(bytemuck::cast(ticket)))
    }

    fn record(&self, py: Python<'_>) -> PyResult<Event> {
        self.with(py, |resident| resident.record()).map(Event)
    }

    fn wait(&self, py: Python<'_>, event: &Event) -> PyResult<()> {
        self.with(py, |resident| resident.wait_for_event(&event.0))
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |resident| resident.synchronize())
    }

    fn stop(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |resident| resident.stop())
    }

    fn abort(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, &[], || {
            self.state.1.abort();
            Ok(())
        })
    }

    /// Whether it runs, and how often it has been launched.
    fn status(&self, py: Python<'_>) -> PyResult<(bool, u64)> {
        self.with(py, |resident| Ok((resident.is_running(), resident.launches()?)))
    }
}
