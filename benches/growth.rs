//! `cargo bench -p hsa-dispatch-benches --bench growth`: costs that must not grow with the size of
//! something else. Each is timed at a small size and at a large one, in one run.

use std::time::{Duration, Instant};

use anyhow::Result;
use hsa_dispatch::{
    Device, Gpu, Grid, Kernel, LaunchOrdering, QueueOptions, RuntimeOptions, Scope, StreamOptions,
};

type Cost = fn(Gpu, &Kernel, usize) -> Result<Duration>;

const COSTS: [(&str, [usize; 3], Cost); 3] = [
    ("set_ordering, by nodes in the graph", [100, 10_000, 100_000], set_ordering),
    ("idle synchronize, by dropped buffers", [1, 10_000, 100_000], idle_synchronize),
    ("host read, by past aborts", [1, 1_000, 10_000], host_read),
];

/// The time of one call, in the quickest of several rounds.
fn time(mut call: impl FnMut(usize) -> hsa_dispatch::Result<()>) -> Result<Duration> {
    const CALLS: usize = 100;
    let mut best = Duration::MAX;
    for _ in 0..20 {
        let start = Instant::now();
        (0..CALLS).try_for_each(&mut call)?;
        best = best.min(start.elapsed() / CALLS as u32);
    }
    Ok(best)
}

fn one() -> Grid {
    Grid::items(1).group_size(1)
}

fn set_ordering(gpu: Gpu, tally: &Kernel, nodes: usize) -> Result<Duration> {
    let (mut total, input, mut graph) =
        (gpu.zeroed::<u64>(1)?, gpu.zeroed::<u32>(1)?, gpu.stream()?.graph());
    let launch = |_| graph.launch(tally, one(), (&mut total, &input, 1u32));
    let nodes = (0..nodes).map(launch).collect::<Result<Vec<_>, _>>()?;
    let (mut graph, ordering) = (graph.build(), LaunchOrdering::new(Scope::Agent, Scope::Agent));
    time(|node| graph.set_ordering(nodes[node], Some(ordering)))
}

fn idle_synchronize(gpu: Gpu, tally: &Kernel, dropped: usize) -> Result<Duration> {
    let options =
        StreamOptions::new().queue(QueueOptions::new().size(1 << 17)).kernarg_bytes(64 << 20);
    let (mut busy, mut idle) = (options.create(gpu)?, gpu.stream()?);
    let (mut total, input) = (gpu.zeroed::<u64>(1)?, gpu.zeroed::<u32>(1)?);
    let _hold = virtual_gpu::attached().map(virtual_gpu::Device::hold);
    // SAFETY: `tally` only adds to its first buffer, and nothing writes the input.
    (0..dropped).try_for_each(|_| unsafe {
        busy.launch(tally, one(), (&mut total, &input.alias(..)?, 1u32))
    })?;
    time(|_| idle.synchronize())
}

fn host_read(gpu: Gpu, tally: &Kernel, aborts: usize) -> Result<Duration> {
    let options = StreamOptions::new().queue(QueueOptions::new().size(64)).kernarg_bytes(4096);
    (0..aborts).try_for_each(|_| options.create(gpu).map(|mut stream| stream.abort()))?;
    let (mut total, input) = (gpu.alloc_host::<u64>(1)?, gpu.zeroed::<u32>(1)?);
    // SAFETY: as above.
    unsafe { gpu.stream()?.launch(tally, one(), (&mut total, &input, 1u32)) }?;
    time(|_| total.as_slice().map(drop))
}

fn main() -> Result<()> {
    let gpu = RuntimeOptions::new().device(Device::Virtual(None)).open()?.gpu(0)?;
    // SAFETY: the kernels are ours, and have no constructors.
    let tally = unsafe { gpu.load_bytes(hsa_dispatch_lab::KERNELS) }?.kernel("tally")?;
    println!("host time of one call, on the virtual GPU");
    for (name, sizes, cost) in COSTS {
        let mut smallest = None;
        for size in sizes {
            let time = cost(gpu, &tally, size)?;
            let ratio = time.as_secs_f64() / smallest.get_or_insert(time).as_secs_f64();
            println!("{name:<40}{size:>8}{time:>10.0?}{ratio:>7.2}x");
        }
    }
    Ok(())
}
