//! Forward convolution, by two algorithms.

mod find;
mod shape;

use hsa_dispatch::{Arg, Grid, Result, Slice, SliceMut, Stream};

pub use find::Trial;
pub(crate) use shape::Geometry;
pub use shape::{Conv2d, ConvAlgorithm};

use crate::sgemm::Batch;
use crate::{MAX_GROUPS_YZ, Operators, Sgemm, invalid};

/// `CONV_GROUP` and `FILTERS_PER_ITEM` in `kernels/conv2d.h`.
const GROUP_SIZE: usize = 64;
const FILTERS_PER_ITEM: usize = 4;
/// With fewer filters, three quarters of each tile of the product would be idle.
const FILTERS_FOR_GEMM: u32 = 16;

/// Buffers that have the lengths of a geometry.
struct Tensors<'a> {
    input: Slice<'a, f32>,
    filter: Slice<'a, f32>,
    output: SliceMut<'a, f32>,
}

impl Operators {
    /// Queues a convolution. The buffers have exactly the [`Conv2d::lengths`].
    ///
    /// Unless `convolution` names an algorithm, it takes the winner of an earlier
    /// [`find_conv2d`](Self::find_conv2d), or else GEMM for 16 filters or more. Without
    /// [enough workspace](Conv2d::workspace_len) for that, it takes the direct one.
    pub fn conv2d<'a>(
        &self,
        stream: &mut Stream,
        convolution: &Conv2d,
        input: impl Into<Slice<'a, f32>>,
        filter: impl Into<Slice<'a, f32>>,
        output: impl Into<SliceMut<'a, f32>>,
        workspace: Option<SliceMut<'_, f32>>,
    ) -> Result<()> {
        self.check_stream(stream)?;
        let geometry = convolution.geometry()?;
        let tensors = Tensors { input: input.into(), filter: filter.into(), output: output.into() };
        tensors.check(&geometry)?;
        if tensors.output.is_empty() {
            return Ok(());
        }
        let (has, needs) = (workspace.as_ref().map_or(0, SliceMut::len), geometry.unfolded_len());
        let choose = || if has < needs { ConvAlgorithm::Direct } else { self.favourite(&geometry) };
        match convolution.algorithm.unwrap_or_else(choose) {
            ConvAlgorithm::Direct => self.convolve_directly(stream, &geometry, tensors),
            ConvAlgorithm::Gemm if has < needs => Err(invalid(format_args!(
                "conv2d: the workspace has {has} values, but the GEMM algorithm needs {needs}"
            ))
            .with_fix("give it the workspace that it asks for, or use the direct algorithm")),
            ConvAlgorithm::Gemm => {
                self.convolve_by_gemm(stream, &geometry, tensors, workspace.filter(|_| needs != 0))
            }
        }
    }

    fn favourite(&self, geometry: &Geometry) -> ConvAlgorithm {
        match self.trials.lock().get(geometry).and_then(|trials| trials.first()) {
            Some(winner) => winner.algorithm,
            None if geometry.filters >= FILTERS_FOR_GEMM => ConvAlgorithm::Gemm,
            None => ConvAlgorithm::Direct,
        }
    }

    fn convolve_directly(
        &self,
        stream: &mut Stream,
        geometry: &Geometry,
        Tensors { input, filter, output }: Tensors<'_>,
    ) -> Result<()> {
        let sets = (geometry.filters as usize).div_ceil(FILTERS_PER_ITEM);
        let grid = grid(geometry, sets, geometry.images as usize);
        let args = (input, filter, output, by_value(geometry));
        // SAFETY: the kernel stays within tensors of the geometry's lengths.
        unsafe { stream.launch(&self.conv2d_direct, grid, args) }
    }

    /// Column-major, an output image is positions x filters: its unfolded input times the filters.
    ///
    /// There is a workspace, with room for an image, if and only if the input has to be unfolded.
    fn convolve_by_gemm(
        &self,
        stream: &mut Stream,
        geometry: &Geometry,
        Tensors { input, filter, mut output }: Tensors<'_>,
        mut workspace: Option<SliceMut<'_, f32>>,
    ) -> Result<()> {
        let (images, filters) = (geometry.images as usize, geometry.filters as usize);
        let product = Sgemm::new(geometry.positions(), filters, geometry.window_len());
        product.lengths()?;
        let per_pass = geometry.images_per_pass(workspace.as_ref().map_or(0, SliceMut::len));
        for first in (0..images).step_by(per_pass) {
            let count = per_pass.min(images - first);
            let part = |image_len| first * image_len..(first + count) * image_len;
            let mut matrices = input.slice(part(geometry.input_image_len()))?;
            if let Some(workspace) = &mut workspace {
                let grid = grid(geometry, geometry.channels as usize, count);
                let args = (matrices, workspace.reborrow(), by_value(geometry));
                // SAFETY: the kernel reads `count` images, and the workspace holds them unfolded.
                unsafe { stream.launch(&self.conv2d_unfold, grid, args) }?;
                matrices = workspace.as_slice();
            }
            let results = output.slice_mut(part(geometry.output_image_len()))?;
            self.sgemm_batch(stream, &product, Batch(count), matrices, filter, results)?;
        }
        Ok(())
    }
}

impl Tensors<'_> {
    fn check(&self, geometry: &Geometry) -> Result<()> {
        let has = [self.input.len(), self.filter.len(), self.output.len()];
        let tensors = ["input", "filter", "output"].into_iter().zip(has).zip(geometry.lengths());
        for ((name, has), needs) in tensors {
            if has != needs {
                return Err(invalid(format_args!(
                    "conv2d: the {name} has {has} values, but its shape has {needs}"
                )));
            }
        }
        Ok(())
    }
}

/// A work-item for each position, times `y` and `z`, over whose excess the kernels loop.
fn grid(geometry: &Geometry, y: usize, z: usize) -> Grid {
    let x = geometry.positions().div_ceil(GROUP_SIZE);
    Grid::groups([x, y.min(MAX_GROUPS_YZ), z.min(MAX_GROUPS_YZ)]).group_size([GROUP_SIZE, 1, 1])
}

/// As a number, so that the stream knows that it hides no pointer and needs no wider fence.
fn by_value(geometry: &Geometry) -> Arg<'_> {
    Arg::number(bytemuck::bytes_of(geometry))
}
