//! Loads a code object from memory, and launches its kernel with the arguments in one struct.

mod kernels;

use std::error::Error;

use hsa_dispatch::{Grid, Packed, Runtime};

/// The parameters of `test(int n, float *dest, float *a)`, as the kernel lays them out.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Arguments {
    n: i32,
    padding: u32,
    dest: u64,
    a: u64,
}

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Runtime::open()?.gpu(0)?;
    let code = kernels::compile("hip", include_str!("kernels/test.hip"), &gpu.properties().name)?;
    // SAFETY: the code has no constructors or destructors.
    let test = unsafe { gpu.load_bytes(&code) }?.kernel("test")?;

    let values: Vec<f32> = (0..128u8).map(f32::from).collect();
    let (a, dest) = (gpu.upload(&values)?, gpu.alloc::<f32>(values.len())?);
    let arguments = Arguments { n: 128, padding: 0, dest: dest.address(), a: a.address() };

    let mut stream = gpu.stream()?;
    // SAFETY: the kernel uses 128 floats of each buffer. A packed struct hides them from the
    // stream, so they have to outlive it, and `download` waits for the whole stream.
    unsafe { stream.launch(&test, Grid::items(128).group_size(64), Packed::of(&arguments)) }?;

    assert_eq!(stream.download(&dest)?, values.iter().map(|value| 3.0 * value).collect::<Vec<_>>());
    println!("{gpu} computed {} values", values.len());
    Ok(())
}
