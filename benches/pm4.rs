//! `cargo bench -p hsa-dispatch-benches --bench pm4`: instructions of the calling thread for a graph
//! that runs as PM4 on the virtual gfx1100, at two sizes. It runs itself under callgrind.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use hsa_dispatch::{Gpu, Graph, Grid, NodeId, Param, RuntimeOptions};
use hsa_dispatch_lab::callgrind;

const IS_COUNTED: &str = "HSA_DISPATCH_COUNTED";
const SIZES: [usize; 2] = [600, 6000];

type Patch = fn(&mut Graph, NodeId, Param<u32>) -> hsa_dispatch::Result<()>;

/// Each with the number of its replays. Those with a patch are all in flight, each in its own frame.
const CASES: [(&str, u32, Patch); 4] = [
    ("replay", 1024, |_, _, _| Ok(())),
    ("set and replay", 32, |graph, _, amount| graph.set(amount, 2)),
    ("set_arg and replay", 32, |graph, node, _| graph.set_arg(node, 2, 3u32)),
    ("set_grid and replay", 32, |graph, node, _| graph.set_grid(node, one())),
];

fn one() -> Grid {
    Grid::items(1).group_size(1)
}

fn count(gpu: Gpu, size: usize) -> Result<()> {
    // SAFETY: the kernels are ours, and have no constructors.
    let tally = unsafe { gpu.load_bytes(hsa_dispatch_lab::KERNELS) }?.kernel("tally")?;
    let (total, input, mut stream) = (gpu.zeroed::<u64>(1)?, gpu.zeroed::<u32>(1)?, gpu.stream()?);
    let mut builder = stream.graph();
    let amount = builder.param(1u32);
    let mut node = builder.launch(&tally, one(), (&total, &input, amount))?;
    for _ in 1..SIZES[size] {
        node = builder.launch(&tally, one(), (&total, &input, 1u32))?;
    }
    // SAFETY: the GPU is virtual.
    let mut graph = unsafe { builder.build_pm4() };
    graph.pm4()?;

    // Running so many kernels under callgrind would take minutes, so these replays are abandoned.
    let hold = virtual_gpu::attached().context("no virtual GPU")?.hold();
    for (case, &(name, replays, patch)) in CASES.iter().enumerate() {
        for is_counted in [false, true] {
            let mut stream = gpu.stream()?;
            // SAFETY: `tally` only adds its third argument to its first buffer, with an atomic.
            let mut step = || patch(&mut graph, node, amount).and(unsafe { stream.replay(&graph) });
            (0..2).try_for_each(|_| step())?;
            callgrind::instrument(is_counted);
            callgrind::count(|| (0..replays).try_for_each(|_| step()))?;
            if is_counted {
                callgrind::keep(size, case, replays, name);
            }
            callgrind::instrument(false);
            stream.abort();
        }
    }
    drop(hold);
    // SAFETY: as for the counted replays.
    unsafe { stream.replay(&graph) }.and_then(|()| stream.synchronize())?;
    let counted = total.to_vec()?[0];
    ensure!(counted == SIZES[size] as u64 + 3, "the patched graph counted {counted}");
    Ok(())
}

fn main() -> Result<()> {
    if env::var_os(IS_COUNTED).is_some() {
        let gpu = RuntimeOptions::new().device("virtual:gfx1100".parse()?).open()?.gpu(0)?;
        return (0..SIZES.len()).try_for_each(|size| count(gpu, size));
    }
    let profile = tempfile::NamedTempFile::new()?;
    let mut counted = Command::new(env::current_exe()?);
    counted.env(IS_COUNTED, "1");
    let status = callgrind::wrap(&counted, profile.path()).status().context("install valgrind")?;
    ensure!(status.success(), "the counted run ended with {status}");
    println!("instructions for each operation, on the virtual gfx1100");
    for ((size, case), mean) in callgrind::means(&fs::read_to_string(profile.path())?) {
        println!("{:<22}{:>6} nodes{mean:>8.1}", CASES[case].0, SIZES[size]);
    }
    Ok(())
}
