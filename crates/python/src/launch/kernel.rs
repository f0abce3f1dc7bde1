//! A kernel, with what each of its parameters takes.

use std::fmt::{self, Display};

use hsa_dispatch::code_object::{ArgKind, Number};
use hsa_dispatch::{Error, ErrorKind, Function, OccupancyLimit, code_object};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::number::Scalar;
use super::{Given, Grid, number_named};
use crate::error::{invalid, raise};
use crate::module::Variables;
use crate::threads::{Need, SlowToDrop};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A number, a vector or a struct.
    Value,
    Pointer,
    /// OpenCL's `local` pointer, which is given as a size.
    Local,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub(super) kind: Kind,
    pub(crate) size: usize,
    /// What it is, is a vector of, or points to, if that is known.
    pub(super) number: Option<Number>,
    pub(super) is_read_only: bool,
}

impl Parameter {
    pub(crate) fn of_number(number: Number) -> Self {
        Self { kind: Kind::Value, size: number.size(), number: Some(number), is_read_only: false }
    }

    pub(crate) fn is_local(self) -> bool {
        self.kind == Kind::Local
    }

    /// `value` as this parameter takes it, if it is a number that fits.
    pub(crate) fn read_number(self, value: &Bound<'_, PyAny>) -> PyResult<Option<Given<'static>>> {
        Ok(Scalar::of(value)?.and_then(|scalar| self.fit(scalar)))
    }

    #[inline(always)]
    pub(super) fn fit(self, scalar: Scalar) -> Option<Given<'static>> {
        let Self { kind, size, number, .. } = self;
        match (kind, scalar) {
            (Kind::Local, Scalar::Integer(bytes)) => bytes.try_into().ok().map(Given::Local),
            (Kind::Value, _) if number.is_none_or(|number| number.size() == size) => {
                let bytes = scalar.bits(size, number)?.to_le_bytes();
                Some(Given::Number { bytes, size })
            }
            _ => None,
        }
    }
}

impl Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, self.size, self.number) {
            (Kind::Pointer, ..) => f.write_str("an array"),
            (Kind::Local, ..) => f.write_str("a size of local memory"),
            (_, size, Some(number)) if number.size() == size => number.fmt(f),
            (_, size, Some(number)) => write!(f, "a vector of {} {number}", size / number.size()),
            (_, size, None) => write!(f, "a value of {size} bytes"),
        }
    }
}

/// The base class of `Kernel`.
#[pyclass(frozen, subclass, module = "hsa_dispatch._native")]
#[derive(Debug)]
pub(crate) struct Kernel {
    pub(crate) kernel: SlowToDrop<hsa_dispatch::Kernel>,
    /// Unless it has no metadata.
    pub(super) parameters: Option<Vec<Parameter>>,
    variables: Variables,
    /// The function of a resident kernel that it stands for, and whose parameters it has.
    pub(crate) function: Option<SlowToDrop<Function>>,
}

impl Kernel {
    pub(crate) fn of(kernel: hsa_dispatch::Kernel, variables: Variables) -> Self {
        Self::with(kernel, variables, None)
    }

    pub(crate) fn with_function(&self, function: Function) -> Self {
        Self::with((*self.kernel).clone(), self.variables.clone(), Some(function))
    }

    fn with(
        kernel: hsa_dispatch::Kernel,
        variables: Variables,
        function: Option<Function>,
    ) -> Self {
        let metadata = function.as_ref().map_or(kernel.metadata(), Function::metadata);
        let parameters =
            metadata.explicit_args().zip(metadata.parameter_types()).map(|(arg, it)| {
                let kind = match arg.kind {
                    ArgKind::ByValue | ArgKind::Unknown(_) => Kind::Value,
                    ArgKind::DynamicSharedPointer => Kind::Local,
                    _ => Kind::Pointer,
                };
                let (size, number, is_read_only) = (arg.size as usize, it.number, it.is_read_only);
                Parameter { kind, size, number, is_read_only }
            });
        let parameters = metadata.args.is_some().then(|| parameters.collect());
        Self {
            kernel: SlowToDrop::new(kernel),
            parameters,
            variables,
            function: function.map(SlowToDrop::new),
        }
    }

    fn metadata(&self) -> &code_object::Kernel {
        self.function.as_deref().map_or(self.kernel.metadata(), Function::metadata)
    }

    pub(crate) fn need(&self) -> Need {
        self.variables.need(false)
    }

    pub(crate) fn parameter_for_param(&self, index: usize) -> PyResult<Parameter> {
        let parameter = self.parameters.as_ref().and_then(|all| all.get(index).copied());
        let cause = "cannot be a param, as the file has no metadata";
        parameter.ok_or_else(|| self.refuse(index, cause, Some("patch it with `Graph.set_arg`")))
    }

    /// An error that names the argument. `cause` goes on from there.
    #[cold]
    pub(super) fn refuse(&self, index: usize, cause: impl Display, fix: Option<&str>) -> PyErr {
        let (metadata, verb) =
            (self.metadata(), if self.function.is_some() { "call" } else { "launch" });
        let name = metadata.explicit_args().nth(index).and_then(|arg| arg.name.as_ref());
        let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
        let cause = format!("cannot {verb} {}: argument {index}{name} {cause}", metadata.name);
        let error = Error::new(ErrorKind::Arguments, cause);
        raise(match fix {
            Some(fix) => error.with_fix(fix),
            None => error.with_fix(format_args!("pass those of {}", metadata.signature())),
        })
    }
}

/// What the program says of a parameter: whether it is a pointer, its dtype, and whether it is `const`.
type Declared = (bool, Option<String>, bool);

#[pymethods]
impl Kernel {
    /// `kernel` with the types of its first parameters replaced, except where they are `None`.
    #[new]
    fn new(kernel: &Self, types: Vec<Option<Declared>>) -> PyResult<Self> {
        let mut parameters = kernel.parameters.clone();
        for (index, declared) in types.into_iter().enumerate() {
            let Some((is_pointer, dtype, is_const)) = declared else { continue };
            let (name, number) = (kernel.name(), dtype.as_deref().and_then(number_named));
            let kind = if is_pointer { Kind::Pointer } else { Kind::Value };
            let fits = |it: &&mut Parameter| {
                it.kind == kind
                    && (is_pointer || number.is_none_or(|of| it.size.is_multiple_of(of.size())))
            };
            let parameter = parameters.as_mut().and_then(|all| all.get_mut(index)).filter(fits);
            let parameter = parameter.ok_or_else(|| {
                raise(
                    invalid(format_args!("type {index} does not fit a parameter of {name}"))
                        .with_fix(format_args!("give those of {}", kernel.signature())),
                )
            })?;
            (parameter.number, parameter.is_read_only) =
                (number, parameter.is_read_only || is_const);
        }
        let function = kernel.function.as_deref().cloned().map(SlowToDrop::new);
        let (variables, kernel) = (kernel.variables.clone(), (*kernel.kernel).clone());
        Ok(Self { kernel: SlowToDrop::new(kernel), parameters, variables, function })
    }

    /// Its linker name.
    #[getter]
    pub(crate) fn name(&self) -> &str {
        &self.metadata().name
    }

    /// Its name with its parameters: their types where the file has them, else their sizes.
    #[getter]
    fn signature(&self) -> String {
        self.metadata().signature()
    }

    /// The `kernel_object` of a dispatch packet. It is valid while this kernel is alive.
    #[getter]
    fn handle(&self) -> u64 {
        self.kernel.symbol().object
    }

    #[getter]
    fn _gpu(&self) -> usize {
        self.kernel.gpu().index()
    }

    /// The fields of `Resources`.
    fn _resources<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (metadata, facts) = (self.kernel.metadata(), PyDict::new(py));
        macro_rules! copy {
            ($($field:ident)*) => { $(facts.set_item(stringify!($field), metadata.$field)?;)* };
        }
        copy!(kernarg_size group_segment_size private_segment_size max_group_size wavefront_size);
        copy!(sgpr_count vgpr_count sgpr_spill_count vgpr_spill_count);
        Ok(facts)
    }

    /// The fields of `Occupancy`.
    fn _occupancy(&self, grid: &Grid) -> PyResult<(u32, u32, u32, &str)> {
        let found = self.kernel.occupancy(grid.grid).map_err(raise)?;
        let limit = match found.limit {
            OccupancyLimit::Waves => "waves",
            OccupancyLimit::VectorRegisters => "vector registers",
            OccupancyLimit::ScalarRegisters => "scalar registers",
            OccupancyLimit::Lds => "LDS",
            OccupancyLimit::Barriers => "barriers",
            _ => "other",
        };
        Ok((found.groups, found.waves_per_simd, found.max_waves_per_simd, limit))
    }

    /// The fields of each `Parameter`, or `None` without metadata.
    #[expect(clippy::type_complexity, reason = "Python names the fields")]
    fn _parameters(&self) -> Option<Vec<(Option<String>, &str, usize, Option<String>, bool)>> {
        let all = self.parameters.as_ref()?.iter().zip(self.metadata().explicit_args());
        let described = all.map(|(parameter, arg)| {
            let kind = match parameter.kind {
                Kind::Value => "value",
                Kind::Pointer => "pointer",
                Kind::Local => "local",
            };
            let dtype = parameter.number.map(|number| number.to_string());
            (arg.name.clone(), kind, parameter.size, dtype, parameter.is_read_only)
        });
        Some(described.collect())
    }

    /// The exception for an argument that does not fit.
    fn _refusal(&self, index: usize, cause: &str, fix: Option<&str>) -> PyErr {
        self.refuse(index, cause, fix)
    }
}
