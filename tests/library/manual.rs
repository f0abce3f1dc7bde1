//! The code in the library's manual, which is run here and must match the pages.

use hsa_dispatch::raw::{BarrierPacket, Packet};
use hsa_dispatch::{
    Buffer, Gpu, Grid, Kernel, Launcher, Param, QueueOptions, Result, StreamOptions, Wait,
};

use crate::support::{gpu, kernels};

fn pipeline(gpu: Gpu, add: &Kernel, values: &[u32; 64]) -> Result<Vec<u32>> {
    let (mut uploads, mut compute) = (gpu.stream()?, gpu.stream()?);
    let (mut input, mut output) = (gpu.alloc::<u32>(64)?, gpu.alloc::<u32>(64)?);
    uploads.upload(&mut input, values)?;
    compute.wait(&uploads.record()?)?;
    let grid = Grid::items(64).group_size(64);
    // SAFETY: add(out, in, amount) uses 64 values of each buffer.
    let done = unsafe { compute.launch_recorded(add, grid, (&mut output, &input, 1u32)) }?;
    drop(input); // freed once the kernel is done
    done.wait(Wait::default())?;
    println!("the kernel took {:?} on {gpu}", done.timing()?.duration());
    output.to_vec()
}

fn steps(gpu: Gpu, add: &Kernel, a: &mut Buffer<u32>, b: &mut Buffer<u32>) -> Result<()> {
    let mut stream = gpu.stream()?;
    let grid = Grid::items(64).group_size(64);
    let mut graph = stream.graph();
    let first = graph.launch(add, grid, (&mut *b, &*a, 0u32))?;
    graph.launch(add, grid, (&mut *a, &*b, 100u32))?;
    let mut graph = graph.build();
    for step in 0..10u32 {
        graph.set_arg(first, 2, step)?;
        // SAFETY: both launches use 64 values of each buffer.
        unsafe { stream.replay(&graph) }?;
    }
    stream.synchronize()
}

fn from_four_threads(gpu: Gpu, count: &Kernel, counter: &Buffer<u64>) -> Result<()> {
    let queue = QueueOptions::new().size(256).create_shared(gpu)?;
    let work = || {
        let mut stream = StreamOptions::new().create_on(queue.producer())?;
        // SAFETY: the kernel adds to the counter with an atomic.
        unsafe { stream.launch(count, Grid::items(1).group_size(1), (counter,)) }?;
        stream.synchronize()
    };
    std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(work));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

fn two_packets(gpu: Gpu) -> Result<()> {
    let (go, done) = (gpu.runtime().signal(1)?, gpu.runtime().signal(1)?);
    let mut queue = gpu.queue()?;
    let mut batch = queue.reserve(2, Wait::default())?;
    // SAFETY: both signals outlive the queue.
    unsafe {
        batch.push(BarrierPacket::all([&go]))?;
        batch.push(Packet::NOTHING.with_completion(&done))?;
    }
    batch.submit(); // one doorbell
    go.store(0)?;
    queue.wait(&done, Wait::default())
}

fn step(
    on: &mut impl Launcher,
    add: &Kernel,
    rows: &mut Buffer<u32>,
    x: &Buffer<u32>,
    position: Param<u32>,
) -> Result<()> {
    let start = on.map(position, |position| 64 * position as usize);
    let grid = Grid::items(64).group_size(64);
    // SAFETY: add(out, in, amount) uses 64 values of each buffer.
    unsafe { on.launch(add, grid, (rows.slice_mut_at(start, 64)?, x, position)) }
}

fn four_steps(gpu: Gpu, add: &Kernel, rows: &mut Buffer<u32>, x: &Buffer<u32>) -> Result<()> {
    let mut stream = gpu.stream()?;
    step(&mut stream, add, rows, x, 0.into())?;

    let mut builder = stream.graph();
    let position = builder.param(0);
    step(builder.derive_edges(), add, rows, x, position)?;
    let mut graph = builder.build();
    for next in 1..4 {
        graph.set(position, next)?;
        // SAFETY: as in `step`.
        unsafe { stream.replay(&graph) }?;
    }
    stream.synchronize()
}

#[test]
fn the_manuals_code_gives_the_right_results() {
    let gpu = gpu();
    let [add, count] = kernels(gpu, ["add", "count"]);
    assert_eq!(pipeline(gpu, &add, &[4; 64]).unwrap(), [5; 64]);

    let (mut a, mut b) = (gpu.zeroed(64).unwrap(), gpu.zeroed(64).unwrap());
    steps(gpu, &add, &mut a, &mut b).unwrap();
    assert_eq!(a.to_vec().unwrap(), [45 + 1000; 64]);

    let counter = gpu.zeroed(1).unwrap();
    from_four_threads(gpu, &count, &counter).unwrap();
    assert_eq!(counter.to_vec().unwrap(), [4]);
    two_packets(gpu).unwrap();

    let mut rows = gpu.zeroed(4 * 64).unwrap();
    four_steps(gpu, &add, &mut rows, &gpu.upload(&[7; 64]).unwrap()).unwrap();
    assert_eq!(rows.to_vec().unwrap(), [[7; 64], [8; 64], [9; 64], [10; 64]].concat());
}

#[test]
fn the_manual_shows_this_code() {
    let pages = [include_str!("../../docs/library.md"), include_str!("../../docs/steps.md")];
    let blocks: Vec<_> = pages.iter().flat_map(|page| page.split("```rust\n").skip(1)).collect();
    assert_eq!(blocks.len(), 5);
    for block in blocks {
        let code = block.split("```").next().unwrap();
        assert!(include_str!("manual.rs").contains(code), "not tested:\n{code}");
    }
}
