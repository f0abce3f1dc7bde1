//! A convolution's description, and the checks that make it a `Geometry` for the kernels.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use hsa_dispatch::Result;

use crate::{MAX_GROUPS_YZ, MAX_SIZE, invalid};

/// The workspace that is recommended for many images: 64 MiB.
const AMPLE_WORKSPACE: usize = 16 << 20;

/// A way to compute a convolution.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConvAlgorithm {
    /// One kernel that sums each window where it lies. It needs no workspace.
    Direct,
    /// Unfolds the windows into a matrix in the workspace, and multiplies that by the filters.
    #[doc(alias = "im2col")]
    Gemm,
}

impl ConvAlgorithm {
    /// Every algorithm. Later versions may add some.
    pub const ALL: &[Self] = &[Self::Direct, Self::Gemm];
}

impl fmt::Display for ConvAlgorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Direct => "direct",
            Self::Gemm => "GEMM",
        })
    }
}

/// A forward convolution as neural networks mean it: the filter is not flipped.
///
/// Tensors are dense, with the last index running fastest. Pairs are height, then width.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Conv2d {
    input: [usize; 4],
    filter: [usize; 4],
    padding: [usize; 2],
    stride: [usize; 2],
    dilation: [usize; 2],
    pub(super) algorithm: Option<ConvAlgorithm>,
}

/// `Geometry` in `kernels/conv2d.h`. The filters and each image have fewer than 2^31 values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Geometry {
    pub(super) images: u32,
    pub(super) channels: u32,
    pub(super) filters: u32,
    y: Axis,
    x: Axis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
struct Axis {
    input: u32,
    filter: u32,
    output: u32,
    padding: u32,
    stride: u32,
    dilation: u32,
}

impl Conv2d {
    /// An input of `[N, C, H, W]` and filters of `[K, C, Y, X]`, with no padding.
    pub fn new(input: [usize; 4], filter: [usize; 4]) -> Self {
        Self { input, filter, padding: [0; 2], stride: [1; 2], dilation: [1; 2], algorithm: None }
    }

    /// The zeros on each side of an image.
    pub fn padding(self, padding: [usize; 2]) -> Self {
        Self { padding, ..self }
    }

    /// The step from one window to the next.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// The step from one tap of a filter to the next.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { dilation, ..self }
    }

    /// Uses this algorithm, instead of the fastest that is known and fits the workspace.
    pub fn algorithm(self, algorithm: ConvAlgorithm) -> Self {
        Self { algorithm: Some(algorithm), ..self }
    }

    /// Checks the convolution, and returns its output's `[N, K, height, width]`.
    pub fn output_shape(&self) -> Result<[usize; 4]> {
        let Geometry { images, filters, y, x, .. } = self.geometry()?;
        Ok([images, filters, y.output, x.output].map(|size| size as usize))
    }

    /// Checks the convolution, and returns how many values its input, filters and output have.
    pub fn lengths(&self) -> Result<[usize; 3]> {
        self.geometry().map(|geometry| geometry.lengths())
    }

    /// The values of workspace to give the algorithm that was set, or else whichever is chosen.
    ///
    /// [`ConvAlgorithm::Gemm`] accepts less, down to what one image needs, and then takes more passes.
    pub fn workspace_len(&self) -> Result<usize> {
        let geometry = self.geometry()?;
        Ok(match (self.algorithm, geometry.unfolded_len()) {
            (Some(ConvAlgorithm::Direct), _) | (_, 0) => 0,
            (_, image) => image * geometry.images_per_pass(AMPLE_WORKSPACE.max(image)),
        })
    }

    pub(super) fn geometry(&self) -> Result<Geometry> {
        let ([images, channels, ..], [filters, filter_channels, ..]) = (self.input, self.filter);
        if channels != filter_channels {
            return Err(invalid(format_args!(
                "conv2d: the input has {channels} channels, but the filters have {filter_channels}"
            ))
            .with_fix("give the input as NCHW and the filters as KCYX"));
        }
        let (y, x) = (self.axis(0, "height")?, self.axis(1, "width")?);
        let output = [filters, y.output as usize, x.output as usize];
        for (what, sizes) in [
            ("the batch", &[images][..]),
            ("an input image", &self.input[1..]),
            ("the filter tensor", &self.filter),
            ("an output image", &output),
        ] {
            // An empty tensor's other sizes are multiplied too.
            if sizes.iter().fold(1, |len, &size| size.max(1).saturating_mul(len)) > MAX_SIZE {
                return Err(invalid(format_args!("conv2d: {what} of {sizes:?} is too large"))
                    .with_fix("split it into parts of fewer than 2^31 values"));
            }
        }
        let [images, channels, filters] = [images, channels, filters].map(|size| size as u32);
        Ok(Geometry { images, channels, filters, y, x })
    }

    fn axis(&self, axis: usize, name: &str) -> Result<Axis> {
        let (input, filter) = (self.input[2 + axis], self.filter[2 + axis]);
        let (padding, stride, dilation) =
            (self.padding[axis], self.stride[axis], self.dilation[axis]);
        for (what, value) in [("filter", filter), ("stride", stride), ("dilation", dilation)] {
            if !(1..=MAX_SIZE).contains(&value) {
                return Err(invalid(format_args!("conv2d: the {what}'s {name} is {value}"))
                    .with_fix("make it at least 1, and below 2^31"));
            }
        }
        let padded = padding.saturating_mul(2).saturating_add(input);
        if padded > MAX_SIZE {
            return Err(invalid(format_args!(
                "conv2d: a {name} of {input} with a padding of {padding} reaches 2^31"
            )));
        }
        let window = (filter - 1) * dilation + 1;
        let room = padded.checked_sub(window).ok_or_else(|| {
            invalid(format_args!(
                "conv2d: the dilated filter's {name} of {window} exceeds the padded input's {padded}"
            ))
            .with_fix("pad the input more, or use a smaller filter")
        })?;
        let [input, filter, output, padding, stride, dilation] =
            [input, filter, room / stride + 1, padding, stride, dilation].map(|size| size as u32);
        Ok(Axis { input, filter, output, padding, stride, dilation })
    }
}

impl Geometry {
    /// The positions of the filter in one image.
    pub(super) fn positions(&self) -> usize {
        (self.y.output * self.x.output) as usize
    }

    /// The values of one filter.
    pub(super) fn window_len(&self) -> usize {
        (self.channels * self.y.filter * self.x.filter) as usize
    }

    pub(super) fn input_image_len(&self) -> usize {
        (self.channels * self.y.input * self.x.input) as usize
    }

    pub(super) fn output_image_len(&self) -> usize {
        self.filters as usize * self.positions()
    }

    pub(super) fn lengths(&self) -> [usize; 3] {
        let (images, filters) = (self.images as usize, self.filters as usize);
        let filter_len = filters * self.window_len();
        [images * self.input_image_len(), filter_len, images * self.output_image_len()]
    }

    /// The values of one unfolded image. With dense 1 x 1 windows an image is that matrix already.
    pub(super) fn unfolded_len(&self) -> usize {
        let is_dense = |axis: Axis| axis.filter == 1 && axis.stride == 1 && axis.padding == 0;
        let is_empty = self.images == 0 || self.filters == 0;
        if is_empty || is_dense(self.y) && is_dense(self.x) {
            return 0;
        }
        self.positions() * self.window_len()
    }

    /// How many images one launch of the GEMM algorithm takes.
    pub(super) fn images_per_pass(&self, workspace_len: usize) -> usize {
        let fitting = workspace_len.checked_div(self.unfolded_len()).unwrap_or(usize::MAX);
        fitting.min(self.images as usize).min(MAX_GROUPS_YZ)
    }
}
