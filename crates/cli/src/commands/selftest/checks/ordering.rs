//! Barriers and fences: who waits for whom, and who then sees what.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hsa_dispatch::raw::{BarrierPacket, Packet};
use hsa_dispatch::{Buffer, Graph, GraphBuilder, Grid, Kernel, Stream};

use super::{HOLDS, Rig, Verdict, pattern};
use crate::built_in::compare;

/// Enough groups to spread over the compute units, each of which has a cache of its own.
const LENGTH: u32 = 4096;
const LINKS: u32 = 64;
/// How long a barrier must hold to be believed.
const HOLD: Duration = Duration::from_millis(200);

pub(super) fn barrier_packets(rig: &Rig) -> Result<Verdict> {
    let signal = || rig.gpu.runtime().signal(1);
    let (first, second, reached, done) = (signal()?, signal()?, signal()?, signal()?);
    let mut queue = rig.gpu.queue()?;
    let all = ("barrier-AND", BarrierPacket::all([&first, &second]), 0);
    let any = ("barrier-OR", BarrierPacket::any([&first, &second]), 1);
    for (name, barrier, first_value) in [all, any] {
        first.store(first_value)?;
        [&second, &reached, &done].into_iter().try_for_each(|signal| signal.store(1))?;
        let mut batch = queue.reserve(2, rig.wait())?;
        // SAFETY: the packets name only signals that outlive the queue.
        unsafe {
            batch.push(Packet::from(BarrierPacket::all([])).with_completion(&reached))?;
            batch.push(Packet::from(barrier).with_completion(&done))?;
        }
        batch.submit();
        queue.wait(&reached, rig.wait())?;
        thread::sleep(HOLD);
        ensure!(done.load()? == 1, "a {name} completed before its signals let it");
        second.store(0)?;
        queue.wait(&done, rig.wait()).with_context(|| format!("a {name} that was free to go"))?;
    }
    HOLDS
}

pub(super) fn barrier_bit(rig: &Rig) -> Result<Verdict> {
    chain(rig, &mut [rig.stream()?], |_, _| Ok(()))
}

pub(super) fn events(rig: &Rig) -> Result<Verdict> {
    chain(rig, &mut [rig.stream()?, rig.stream()?], |streams, current| {
        let event = streams[current].record()?;
        Ok(streams[1 - current].wait(&event)?)
    })
}

/// Runs links on `streams` in turn: from the host's memory, back and forth in the GPU's, and home.
fn chain(
    rig: &Rig,
    streams: &mut [Stream],
    after_link: impl Fn(&mut [Stream], usize) -> Result<()>,
) -> Result<Verdict> {
    let kernel = rig.kernel("link")?;
    let mut expected = pattern(LENGTH, 0);
    let mut home = rig.host_buffer(&expected)?;
    let (mut from, mut to) = (rig.gpu.alloc(expected.len())?, rig.gpu.alloc(expected.len())?);
    for step in 0..LINKS {
        let current = step as usize % streams.len();
        let stream = &mut streams[current];
        match step {
            0 => link(stream, &kernel, &home, &mut to, step)?,
            _ if step == LINKS - 1 => link(stream, &kernel, &from, &mut home, step)?,
            _ => link(stream, &kernel, &from, &mut to, step)?,
        }
        after_link(streams, current)?;
        (from, to) = (to, from);
        expected = linked(&expected, step);
    }
    streams.iter_mut().try_for_each(Stream::synchronize)?;
    compare("the end of a chain of launches", home.as_slice()?, &expected)?;
    HOLDS
}

/// The host rewrites what the GPU has just read, so a cache that is not refreshed shows.
pub(super) fn fences(rig: &Rig) -> Result<Verdict> {
    let kernel = rig.kernel("link")?;
    let mut stream = rig.stream()?;
    let fine = || rig.gpu.alloc_host(LENGTH as usize);
    let locked = || rig.gpu.lock(vec![0; LENGTH as usize]);
    for (memory, mut from, mut to) in
        [("pinned", fine()?, fine()?), ("locked", locked()?, locked()?)]
    {
        for round in 0..16 {
            let values = pattern(LENGTH, round);
            from.as_mut_slice()?.copy_from_slice(&values);
            link(&mut stream, &kernel, &from, &mut to, round)?;
            stream.synchronize()?;
            compare(
                &format!("round {round} in {memory} memory"),
                to.as_slice()?,
                &linked(&values, round),
            )?;
        }
    }
    HOLDS
}

pub(super) fn graphs(rig: &Rig) -> Result<Verdict> {
    patched_replays(rig, |builder| Ok(builder.build()))
}

/// Patches while earlier replays are in flight.
pub(super) fn patched_replays(
    rig: &Rig,
    build: fn(GraphBuilder) -> hsa_dispatch::Result<Graph>,
) -> Result<Verdict> {
    const STEP_ARGUMENT: usize = 3;
    let kernel = rig.kernel("link")?;
    let mut stream = rig.stream()?;
    let mut expected = pattern(LENGTH, 0);
    let mut home = rig.host_buffer(&expected)?;
    let mut away = rig.gpu.alloc::<u32>(expected.len())?;
    let mut builder = stream.graph();
    let out = builder.launch(&kernel, grid(), (&home, &mut away, LENGTH, 0u32))?;
    builder.launch(&kernel, grid(), (&away, &mut home, LENGTH, 7u32))?;
    let mut graph = build(builder)?;
    for step in 0..LINKS / 2 {
        graph.set_arg(out, STEP_ARGUMENT, step)?;
        // SAFETY: as in `link`. The host holds no slice of either buffer.
        unsafe { stream.replay(&graph) }?;
        expected = linked(&linked(&expected, step), 7);
    }
    stream.synchronize()?;
    compare("the end of the replays", home.as_slice()?, &expected)?;
    HOLDS
}

fn grid() -> Grid {
    Grid::items(LENGTH).group_size(64)
}

fn link(
    stream: &mut Stream,
    kernel: &Kernel,
    from: &Buffer<u32>,
    to: &mut Buffer<u32>,
    step: u32,
) -> Result<()> {
    // SAFETY: the kernel reads and writes `LENGTH` elements, which every buffer here has.
    Ok(unsafe { stream.launch(kernel, grid(), (from, to, LENGTH, step)) }?)
}

/// What the kernel `link` computes.
fn linked(from: &[u32], step: u32) -> Vec<u32> {
    from.iter().rev().map(|value| value.wrapping_mul(31).wrapping_add(step)).collect()
}
