//! Forward convolution.

use std::ffi::c_void;

use hsa_dispatch::Result;
use hsa_dispatch_ops::{Conv2d, ConvAlgorithm};

use super::Floats;
use crate::boundary::{Versioned, array_mut, invalid, required};
use crate::handle::exclusive;
use crate::{guard, hsad_status, hsad_stream, operators_on};

/// The winner of hsad_conv2d_find, or else a guess; but the direct one if the workspace is too small.
pub const HSAD_CONV_AUTO: u32 = 0;
/// One kernel, and no workspace.
pub const HSAD_CONV_DIRECT: u32 = 1;
/// Unfolds the windows into the workspace, and multiplies that matrix by the filters.
pub const HSAD_CONV_GEMM: u32 = 2;

const ALGORITHMS: [(u32, ConvAlgorithm); 2] =
    [(HSAD_CONV_DIRECT, ConvAlgorithm::Direct), (HSAD_CONV_GEMM, ConvAlgorithm::Gemm)];

/// A forward convolution of dense float tensors. The filter is not flipped.
#[derive(Debug)]
#[repr(C)]
pub struct hsad_conv2d_shape {
    /// The struct's sizeof.
    pub struct_size: usize,
    /// N, C, H and W.
    pub input: [usize; 4],
    /// K, C, Y and X.
    pub filter: [usize; 4],
    /// The zeros on each side of an image: height, then width.
    pub padding: [usize; 2],
    /// The step from one window to the next, at least 1.
    pub stride: [usize; 2],
    /// The step from one tap of a filter to the next, at least 1.
    pub dilation: [usize; 2],
}

// SAFETY: it is nothing but `usize`s, with its size first.
unsafe impl Versioned for hsad_conv2d_shape {
    const FIRST_SIZE: usize = 120;
}

/// # Safety
/// `shape` is null or has the size that it states.
unsafe fn read_convolution(shape: *const hsad_conv2d_shape, algorithm: u32) -> Result<Conv2d> {
    // SAFETY: the caller vouches for it.
    let hsad_conv2d_shape { input, filter, padding, stride, dilation, .. } =
        unsafe { Versioned::read(shape, "shape") }?;
    let convolution = Conv2d::new(input, filter).padding(padding).stride(stride).dilation(dilation);
    match ALGORITHMS.iter().find(|(code, _)| *code == algorithm) {
        Some(&(_, algorithm)) => Ok(convolution.algorithm(algorithm)),
        None if algorithm == HSAD_CONV_AUTO => Ok(convolution),
        None => Err(invalid(format_args!("{algorithm} is not a HSAD_CONV_ value"))),
    }
}

/// Checks a convolution, and writes its output's N, K, height and width to the four `sizes`.
///
/// Any thread. It needs no GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_conv2d_output_shape(
    shape: *const hsad_conv2d_shape,
    sizes: *mut usize,
) -> hsad_status {
    // SAFETY: the caller passes a shape, and room for four sizes.
    guard(|| unsafe {
        let output = read_convolution(shape, HSAD_CONV_AUTO)?.output_shape()?;
        array_mut(sizes, output.len(), "sizes").map(|sizes| sizes.copy_from_slice(&output))
    })
}

/// The workspace to give one of the `HSAD_CONV_` algorithms. Any thread. It needs no GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_conv2d_workspace_bytes(
    shape: *const hsad_conv2d_shape,
    algorithm: u32,
    bytes: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        // SAFETY: the caller passes a shape of the size that it states.
        let len = unsafe { read_convolution(shape, algorithm) }?.workspace_len()?;
        *required(bytes, "bytes")? = len * size_of::<f32>();
        Ok(())
    })
}

/// Times each algorithm with tensors of its own, waits for the stream, and gives the fastest.
///
/// One thread per stream. The GPU remembers the winner for `HSAD_CONV_AUTO` and for the next such
/// call, which runs nothing. `time_ns` gets the winner's time, and may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_conv2d_find(
    stream: Option<&mut hsad_stream>,
    shape: *const hsad_conv2d_shape,
    algorithm: Option<&mut u32>,
    time_ns: Option<&mut u64>,
) -> hsad_status {
    guard(|| {
        let (stream, algorithm) =
            (&mut exclusive(stream)?.stream, required(algorithm, "algorithm")?);
        // SAFETY: the caller passes a shape of the size that it states.
        let convolution = unsafe { read_convolution(shape, HSAD_CONV_AUTO) }?;
        let winner = operators_on(stream.gpu())?.find_conv2d(stream, &convolution)?[0];
        let named = ALGORITHMS.iter().find(|(_, algorithm)| *algorithm == winner.algorithm);
        *algorithm = named.map_or(HSAD_CONV_AUTO, |(code, _)| *code);
        time_ns.into_iter().for_each(|time| *time = winner.time.as_nanos() as u64);
        Ok(())
    })
}

/// Queues a convolution by one of the `HSAD_CONV_` algorithms. A workspace of 0 bytes may be NULL.
///
/// One thread per stream. The output and the workspace must overlap nothing else.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_conv2d(
    stream: Option<&mut hsad_stream>,
    shape: *const hsad_conv2d_shape,
    algorithm: u32,
    input: *const f32,
    filter: *const f32,
    output: *mut f32,
    workspace: *mut c_void,
    workspace_bytes: usize,
) -> hsad_status {
    guard(|| {
        let stream = &mut exclusive(stream)?.stream;
        // SAFETY: the caller passes a shape of the size that it states.
        let convolution = unsafe { read_convolution(shape, algorithm) }?;
        let (gpu, [input_len, filter_len, output_len]) = (stream.gpu(), convolution.lengths()?);
        // SAFETY: the caller orders the uses of its memory, and overlap is ruled out below.
        let floats = |start, len, name| unsafe { Floats::new(gpu, start, len, name) };
        let input = floats(input, input_len, "input")?;
        let filter = floats(filter, filter_len, "filter")?;
        let mut output = floats(output, output_len, "output")?;
        let mut room = floats(workspace.cast(), workspace_bytes / size_of::<f32>(), "workspace")?;
        [&input, &filter, &room].into_iter().try_for_each(|other| output.check_apart(other))?;
        [&input, &filter].into_iter().try_for_each(|other| room.check_apart(other))?;
        let (input, filter, room) = (input.read()?, filter.read()?, Some(room.write()?));
        operators_on(gpu)?.conv2d(stream, &convolution, input, filter, output.write()?, room)
    })
}
