//! A padded, strided, dilated convolution, by whichever algorithm is fastest on this GPU.
//!
//! `HSA_DISPATCH_DEVICE=auto cargo run -p hsa-dispatch-ops --example conv2d`

use hsa_dispatch::{Result, Runtime};
use hsa_dispatch_ops::{Conv2d, Operators};

pub(crate) fn main() -> Result<()> {
    let gpu = Runtime::open()?.gpu(0)?;
    let (operators, mut stream) = (Operators::load(gpu)?, gpu.stream()?);

    // Two images of 3 x 17 x 17, and eight filters of 3 x 3 x 3.
    let convolution =
        Conv2d::new([2, 3, 17, 17], [8, 3, 3, 3]).padding([2, 2]).stride([2, 2]).dilation([2, 2]);
    let [input_len, filter_len, output_len] = convolution.lengths()?;
    let (input, filter) = (gpu.upload(&vec![1.0; input_len])?, gpu.upload(&vec![1.0; filter_len])?);
    let mut output = gpu.alloc(output_len)?;
    let mut workspace = gpu.alloc(convolution.workspace_len()?)?;

    for trial in operators.find_conv2d(&mut stream, &convolution)? {
        println!("{:>6}: {:?} on {gpu}", trial.algorithm, trial.time);
    }
    let workspace = Some((&mut workspace).into());
    operators.conv2d(&mut stream, &convolution, &input, &filter, &mut output, workspace)?;

    // With ones everywhere, each output counts the taps that miss the padding.
    let (shape, values) = (convolution.output_shape()?, stream.download(&output)?);
    let (corner, edge, inside) = (values[0], values[1], values[shape[3] + 1]);
    println!("{shape:?}: {corner} in a corner, {edge} on an edge and {inside} inside");
    assert_eq!((shape, corner, edge, inside), ([2, 8, 9, 9], 12.0, 18.0, 27.0));
    Ok(())
}
