//! The operators, on flat memory. `ops.py` works out their sizes from the arrays' shapes.

use hsa_dispatch::{Result, Slice, SliceMut};
use hsa_dispatch_ops::{Conv2d, ConvAlgorithm, Sgemm};
use pyo3::prelude::*;

use crate::error::{OrRaise, invalid};
use crate::memory::Memory;
use crate::runtime;
use crate::stream::Stream;
use crate::threads::blocking;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Operators>()?;
    module.add_class::<Convolution>()
}

fn floats(memory: &Memory) -> Result<Slice<'_, f32>> {
    memory.slice()?.cast()
}

/// # Safety
/// The call has the memory's need to write.
unsafe fn floats_mut(memory: &Memory) -> Result<SliceMut<'_, f32>> {
    // SAFETY: the caller's promise. It is a kernel that writes it, and not a copy.
    unsafe { memory.slice_mut() }?.cast()
}

#[pyclass(frozen, module = "hsa_dispatch._native")]
#[derive(Debug)]
struct Convolution(Conv2d);

#[pymethods]
impl Convolution {
    #[new]
    fn new(
        input: [usize; 4],
        filters: [usize; 4],
        padding: [usize; 2],
        stride: [usize; 2],
        dilation: [usize; 2],
        algorithm: Option<&str>,
    ) -> PyResult<Self> {
        let plain = Conv2d::new(input, filters).padding(padding).stride(stride).dilation(dilation);
        let Some(name) = algorithm else { return Ok(Self(plain)) };
        let named = ConvAlgorithm::ALL.iter().find(|it| it.to_string().to_lowercase() == name);
        let unknown = || invalid(format_args!("{name:?} is not an algorithm"));
        let named = named.ok_or_else(|| unknown().with_fix("use \"direct\" or \"gemm\""));
        Ok(Self(plain.algorithm(*named.or_raise()?)))
    }

    fn output_shape(&self) -> PyResult<[usize; 4]> {
        self.0.output_shape().or_raise()
    }

    fn workspace_size(&self) -> PyResult<usize> {
        self.0.workspace_len().or_raise()
    }
}

#[pyclass(frozen, module = "hsa_dispatch._native")]
#[derive(Debug)]
struct Operators(hsa_dispatch_ops::Operators);

#[pymethods]
impl Operators {
    #[new]
    fn new(py: Python<'_>, gpu: usize) -> PyResult<Self> {
        let gpu = runtime::gpu(gpu)?;
        blocking(py, &[], || hsa_dispatch_ops::Operators::load(gpu)).map(Self)
    }

    fn vecadd(
        &self,
        py: Python<'_>,
        stream: &Stream,
        a: &Memory,
        b: &Memory,
        out: &Memory,
    ) -> PyResult<()> {
        stream.guarded().blocking(py, [a.need(false), b.need(false), out.need(true)], |stream| {
            // SAFETY: the call needs the output.
            self.0.vecadd(stream, floats(a)?, floats(b)?, unsafe { floats_mut(out) }?)
        })
    }

    /// `matrices` are A, B and C, column-major. `sizes` are m, n and k, and `factors` alpha and beta.
    fn sgemm(
        &self,
        stream: &Bound<'_, Stream>,
        matrices: [Bound<'_, Memory>; 3],
        sizes: [usize; 3],
        transposed: [bool; 2],
        leading: [usize; 3],
        factors: [f32; 2],
    ) -> PyResult<()> {
        let ([m, n, k], [lda, ldb, ldc], [alpha, beta]) = (sizes, leading, factors);
        let product = Sgemm::new(m, n, k).alpha(alpha).beta(beta).leading_dimensions(lda, ldb, ldc);
        let product = product.transpose_a(transposed[0]).transpose_b(transposed[1]);
        let [a, b, c] = matrices.each_ref().map(Bound::get);
        let needs = [a.need(false), b.need(false), c.need(true)];
        stream.get().guarded().blocking(stream.py(), needs, |stream| {
            // SAFETY: the call needs the output.
            self.0.sgemm(stream, &product, floats(a)?, floats(b)?, unsafe { floats_mut(c) }?)
        })
    }

    /// `tensors` are the input, the filters, the output and the workspace.
    fn conv2d(
        &self,
        stream: &Bound<'_, Stream>,
        convolution: &Convolution,
        tensors: [Bound<'_, Memory>; 4],
    ) -> PyResult<()> {
        let [input, filters, out, room] = tensors.each_ref().map(Bound::get);
        let needs = [input.need(false), filters.need(false), out.need(true), room.need(true)];
        stream.get().guarded().blocking(stream.py(), needs, |stream| {
            // SAFETY: the call needs both.
            let (out, room) = unsafe { (floats_mut(out)?, floats_mut(room)?) };
            self.0.conv2d(stream, &convolution.0, floats(input)?, floats(filters)?, out, Some(room))
        })
    }

    /// Each algorithm with its seconds, fastest first.
    fn find_conv2d(
        &self,
        py: Python<'_>,
        stream: &Stream,
        convolution: &Convolution,
    ) -> PyResult<Vec<(String, f64)>> {
        let find = |stream: &mut _| self.0.find_conv2d(stream, &convolution.0);
        let trials = stream.guarded().blocking(py, [], find)?.into_iter();
        Ok(trials
            .map(|it| (it.algorithm.to_string().to_lowercase(), it.time.as_secs_f64()))
            .collect())
    }
}
