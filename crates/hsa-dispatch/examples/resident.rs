//! A loop in which the host decides each step from the last result: by launches, and by calls to a
//! resident kernel. It finds the median of a buffer by bisection.

mod kernels;

use std::error::Error;
use std::time::Instant;

use hsa_dispatch::{Grid, Resident, Runtime};

const VALUES: u32 = 1001;
const GROUP_SIZE: u32 = 128;

/// The largest limit that at most half of the values are below, and the count of each step.
fn median(
    name: &str,
    mut count_below: impl FnMut(u32) -> hsa_dispatch::Result<u32>,
) -> hsa_dispatch::Result<(u32, Vec<u32>)> {
    let (mut limit, mut counts, start) = (0, Vec::new(), Instant::now());
    for bit in (0..32).rev() {
        let count = count_below(limit | 1 << bit)?;
        limit |= u32::from(count <= VALUES / 2) << bit;
        counts.push(count);
    }
    println!("by {name}: {limit}, at {:.1?} for each step", start.elapsed() / 32);
    Ok((limit, counts))
}

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Runtime::open()?.gpu(0)?;
    println!("on {gpu}");
    let source = [Resident::HEADER, include_str!("kernels/search.hip")].concat();
    let code = kernels::compile("hip", &source, &gpu.properties().name)?;
    // SAFETY: the code has no constructors.
    let module = unsafe { gpu.load_bytes(&code) }?;
    let mut numbers: Vec<u32> = (0..VALUES).map(|i| i.wrapping_mul(2_654_435_761)).collect();
    let values = gpu.upload(&numbers)?;

    let (kernel, mut stream) = (module.kernel("launched")?, gpu.stream()?);
    let (grid, mut out) = (Grid::groups(1).group_size(GROUP_SIZE), gpu.alloc_host::<u32>(1)?);
    let by_launches = median("launches", |limit| {
        // SAFETY: the kernel reads that many values, and writes one.
        unsafe { stream.launch(&kernel, grid, (&mut out, &values, VALUES, limit)) }?;
        stream.synchronize()?;
        Ok(out.as_slice()?[0])
    })?;

    let mut worker = module.resident("worker")?.group_size(GROUP_SIZE).start()?;
    let count_below = worker.function("count_below")?;
    // SAFETY: the function reads that many values.
    let by_calls =
        median("calls", |limit| unsafe { worker.call(&count_below, (&values, VALUES, limit)) })?;

    numbers.sort_unstable();
    assert_eq!(by_calls.0, numbers[numbers.len() / 2]);
    assert_eq!(by_calls, by_launches);
    Ok(())
}
