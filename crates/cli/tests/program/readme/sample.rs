use hsa_dispatch::{Grid, Result, Runtime};

fn main() -> Result<()> {
    let gpu = Runtime::open()?.gpu(0)?;
    // SAFETY: we built this file; loading it may run its device constructors.
    let vadd = unsafe { gpu.load("vadd.hsaco") }?.kernel("vadd")?;
    let (a, b) = (gpu.upload(&[1.0f32; 1024])?, gpu.upload(&[2.0f32; 1024])?);
    let mut c = gpu.alloc::<f32>(1024)?;
    let mut stream = gpu.stream()?;
    // SAFETY: vadd touches the first 1024 elements of each buffer.
    unsafe { stream.launch(&vadd, Grid::items(1024).group_size(256), (&a, &b, &mut c, 1024u32)) }?;
    assert_eq!(stream.download(&c)?, [3.0; 1024]);
    Ok(())
}
