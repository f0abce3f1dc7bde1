//! Records a decode step of 600 launches once, and replays it for each token with two patches.

mod kernels;

use std::error::Error;
use std::time::{Duration, Instant};

use hsa_dispatch::{Buffer, Gpu, Grid, Kernel, Result, Runtime};

pub(crate) const SOURCE: &str = include_str!("kernels/decode.hip");
const WIDTH: usize = 64;
/// With the first and the last launch, 600.
const LAYERS: u32 = 598;
const TOKENS: [u32; 6] = [101, 7, 2048, 33, 7, 90210];

struct Model {
    embed: Kernel,
    layer: Kernel,
    emit: Kernel,
    weights: Buffer<u32>,
    grid: Grid,
}

/// Each layer reads one half of the state and writes the other.
struct State {
    current: Buffer<u32>,
    next: Buffer<u32>,
    history: Buffer<u32>,
}

impl State {
    fn new(gpu: Gpu) -> Result<Self> {
        Ok(Self {
            current: gpu.zeroed(WIDTH)?,
            next: gpu.zeroed(WIDTH)?,
            history: gpu.zeroed(TOKENS.len() * WIDTH)?,
        })
    }
}

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Runtime::open()?.gpu(0)?;
    run(gpu, &kernels::compile("hip", SOURCE, &gpu.properties().name)?)?;
    Ok(())
}

/// Returns the state after each token.
pub(crate) fn run(gpu: Gpu, code: &[u8]) -> Result<Vec<u32>> {
    // SAFETY: the code has no constructors or destructors.
    let module = unsafe { gpu.load_bytes(code) }?;
    let model = Model {
        embed: module.kernel("embed")?,
        layer: module.kernel("layer")?,
        emit: module.kernel("emit")?,
        weights: gpu.upload(&(0..WIDTH as u32).map(|lane| 2 * lane + 3).collect::<Vec<_>>())?,
        grid: Grid::items(WIDTH).group_size(WIDTH),
    };
    let (expected, launching) = one_by_one(gpu, &model)?;
    let (history, replaying) = as_a_graph(gpu, &model)?;
    assert_eq!(history, expected);
    println!(
        "{gpu}: {} tokens agree; host time {launching:?} one by one, {replaying:?} as a graph",
        TOKENS.len()
    );
    Ok(history)
}

fn one_by_one(gpu: Gpu, model: &Model) -> Result<(Vec<u32>, Duration)> {
    let State { mut current, mut next, mut history } = State::new(gpu)?;
    let mut stream = gpu.stream()?;
    let start = Instant::now();
    for (position, token) in (0u32..).zip(TOKENS) {
        // SAFETY: each kernel uses WIDTH values of each buffer, and `emit` one row of the history.
        unsafe {
            stream.launch(&model.embed, model.grid, (&mut current, token))?;
            for number in 0..LAYERS {
                stream.launch(
                    &model.layer,
                    model.grid,
                    (&mut next, &current, &model.weights, number),
                )?;
                std::mem::swap(&mut current, &mut next);
            }
            stream.launch(&model.emit, model.grid, (&mut history, &current, position))?;
        }
    }
    let host_time = start.elapsed();
    Ok((stream.download(&history)?, host_time))
}

fn as_a_graph(gpu: Gpu, model: &Model) -> Result<(Vec<u32>, Duration)> {
    let State { mut current, mut next, mut history } = State::new(gpu)?;
    let mut stream = gpu.stream()?;

    let mut graph = stream.graph();
    let embed = graph.launch(&model.embed, model.grid, (&mut current, 0u32))?;
    for number in 0..LAYERS {
        graph.launch(&model.layer, model.grid, (&mut next, &current, &model.weights, number))?;
        std::mem::swap(&mut current, &mut next);
    }
    let emit = graph.launch(&model.emit, model.grid, (&mut history, &current, 0u32))?;
    let mut graph = graph.build();

    let start = Instant::now();
    for (position, token) in (0u32..).zip(TOKENS) {
        // Earlier replays may still be running. They keep the arguments that they were given.
        graph.set_arg(embed, 1, token)?;
        graph.set_arg(emit, 2, position)?;
        // SAFETY: as in `one_by_one`.
        unsafe { stream.replay(&graph) }?;
    }
    let host_time = start.elapsed();
    Ok((stream.download(&history)?, host_time))
}
