//! The kernels of `kernels/built_in.hip`, which are compiled into the program.

use std::fmt::Debug;

use anyhow::{Result, bail, ensure};
use hsa_dispatch::{Gpu, Grid, Module, Stream};

const BUNDLE: &[u8] = include_bytes!("../kernels/built_in.hsaco");

pub(crate) fn load(gpu: Gpu) -> Result<Module> {
    // SAFETY: the kernels are ours, and have no constructors.
    match unsafe { gpu.load_bytes(BUNDLE) } {
        Ok(module) => Ok(module),
        Err(cause) => bail!("cannot load the built-in kernels on {gpu}: {cause}"),
    }
}

/// Adds two vectors of `length` floats in the GPU's memory, and checks every sum.
pub(crate) fn check_vadd(module: &Module, stream: &mut Stream, length: u32) -> Result<()> {
    let gpu = module.gpu();
    let a: Vec<f32> = (0..length).map(|i| i as f32 * 0.25).collect();
    let b: Vec<f32> = (0..length).map(|i| 1000.0 - i as f32 * 3.0).collect();
    let expected: Vec<f32> = a.iter().zip(&b).map(|(a, b)| a + b).collect();
    let (a, b, mut c) = (gpu.upload(&a)?, gpu.upload(&b)?, gpu.zeroed::<f32>(expected.len())?);
    let grid = Grid::items(length).group_size(256);
    // SAFETY: vadd touches the first `length` elements of each buffer.
    unsafe { stream.launch(&module.kernel("vadd")?, grid, (&a, &b, &mut c, length)) }?;
    compare("the sums", &stream.download(&c)?, &expected)
}

/// Fails with the first difference between what the GPU gave and what the host computed.
pub(crate) fn compare<T: PartialEq + Debug>(
    what: &str,
    actual: &[T],
    expected: &[T],
) -> Result<()> {
    let total = expected.len();
    ensure!(actual.len() == total, "{what}: there are {} values, not {total}", actual.len());
    let mut wrong = (0..total).filter(|&index| actual[index] != expected[index]);
    let Some(first) = wrong.next() else { return Ok(()) };
    let (count, actual, expected) = (wrong.count() + 1, &actual[first], &expected[first]);
    bail!("{what}: {count} of {total} are wrong; value {first} is {actual:?}, not {expected:?}")
}
