//! The operators' machine code for this GPU, against plain loops on the host.
//!
//! The inputs are small integers, so every order of summation gives the same floats.

use anyhow::Result;
use hsa_dispatch::Stream;
use hsa_dispatch_ops::{Conv2d, ConvAlgorithm, Operators, Sgemm};

use super::{HOLDS, Rig, Verdict, pattern};
use crate::built_in::compare;

pub(super) fn operators(rig: &Rig) -> Result<Verdict> {
    let (operators, mut stream) = (Operators::load(rig.gpu)?, rig.stream()?);
    elementwise(&operators, &mut stream)?;
    sgemm(&operators, &mut stream)?;
    conv2d(&operators, &mut stream)?;
    HOLDS
}

fn small_integers(count: usize, seed: u32) -> Vec<f32> {
    pattern(count as u32, seed).iter().map(|word| (word >> 28) as f32 - 8.0).collect()
}

fn elementwise(operators: &Operators, stream: &mut Stream) -> Result<()> {
    let (gpu, a) = (stream.gpu(), small_integers(10_007, 1));
    let (mut b, mut sum) = (gpu.alloc(a.len())?, gpu.alloc(a.len())?);
    operators.fill(stream, &mut b, 0.5f32)?;
    operators.vecadd(stream, &gpu.upload(&a)?, &b, &mut sum)?;
    let expected: Vec<f32> = a.iter().map(|a| a + 0.5).collect();
    compare("fill and vecadd", &stream.download(&sum)?, &expected)
}

fn sgemm(operators: &Operators, stream: &mut Stream) -> Result<()> {
    let (gpu, m, n, k) = (stream.gpu(), 70, 33, 19);
    let (a, b, c) = (small_integers(m * k, 1), small_integers(k * n, 2), small_integers(m * n, 3));
    for (a_turned, b_turned) in [(false, false), (false, true), (true, false), (true, true)] {
        let product = Sgemm::new(m, n, k).transpose_a(a_turned).transpose_b(b_turned);
        let mut result = gpu.upload(&c)?;
        operators.sgemm(
            stream,
            &product.alpha(2.0).beta(-1.0),
            &gpu.upload(&a)?,
            &gpu.upload(&b)?,
            &mut result,
        )?;

        let a = |row, inner| a[if a_turned { inner + row * k } else { row + inner * m }];
        let b = |inner, column| b[if b_turned { column + inner * n } else { inner + column * k }];
        let dot = |at: usize| (0..k).map(|inner| a(at % m, inner) * b(inner, at / m)).sum::<f32>();
        let expected: Vec<f32> = (0..m * n).map(|at| 2.0 * dot(at) - c[at]).collect();
        let what = format!("sgemm (A transposed: {a_turned}, B transposed: {b_turned})");
        compare(&what, &stream.download(&result)?, &expected)?;
    }
    Ok(())
}

/// One square image and 3 x 3 filters, with a padding of 1, so that the output is as large.
fn conv2d(operators: &Operators, stream: &mut Stream) -> Result<()> {
    let (gpu, channels, filters, side) = (stream.gpu(), 3, 5, 13);
    let image = small_integers(channels * side * side, 1);
    let weights = small_integers(filters * channels * 9, 2);
    let pixel = |channel: usize, y: usize, x: usize| {
        let inside = (1..=side).contains(&y) && (1..=side).contains(&x);
        if inside { image[(channel * side + y - 1) * side + x - 1] } else { 0.0 }
    };
    let output = |at: usize| {
        let (filter, y, x) = (at / (side * side), at / side % side, at % side);
        let taps = weights[filter * channels * 9..][..channels * 9].iter().enumerate();
        taps.map(|(tap, weight)| weight * pixel(tap / 9, y + tap / 3 % 3, x + tap % 3)).sum()
    };
    let expected: Vec<f32> = (0..filters * side * side).map(output).collect();

    let (input, filter) = (gpu.upload(&image)?, gpu.upload(&weights)?);
    for &algorithm in ConvAlgorithm::ALL {
        let shape = Conv2d::new([1, channels, side, side], [filters, channels, 3, 3]);
        let shape = shape.padding([1, 1]).algorithm(algorithm);
        let (mut result, mut workspace) =
            (gpu.zeroed(expected.len())?, gpu.alloc(shape.workspace_len()?)?);
        operators.conv2d(
            stream,
            &shape,
            &input,
            &filter,
            &mut result,
            Some((&mut workspace).into()),
        )?;
        compare(&format!("conv2d ({algorithm})"), &stream.download(&result)?, &expected)?;
    }
    Ok(())
}
