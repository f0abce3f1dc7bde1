//! The first use of PM4 on a GPU: a short chain must give the result that it gives as AQL.
//!
//! Wrong commands may complete and run nothing, or run out of order, without any error.

use std::time::Duration;

use super::chip::Chip;
use crate::error::{Result, error};
use crate::graph::GraphBuilder;
use crate::launch::Grid;
use crate::runtime::Gpu;
use crate::signal::Wait;
use crate::stream::{OncePerGpu, StreamOptions};

const CODE: &[u8] = include_bytes!("../../../kernels/trial.hsaco");
const LINKS: u32 = 12;
const GROUP_SIZE: u32 = 128;
/// The last group is partial. The buffers have whole groups, so that a work-item too many shows.
const ITEMS: u32 = 2 * GROUP_SIZE + 37;
/// The GPU may be busy with the work of others.
const PATIENCE: Duration = Duration::from_secs(30);

/// The verdict on `gpu`, which is reached once.
pub(super) fn verdict(gpu: Gpu) -> Result<()> {
    static VERDICTS: OncePerGpu<()> = OncePerGpu::new("trial", 2 * PATIENCE.as_secs(), run);
    let verdict = VERDICTS.get(gpu, Wait::default());
    verdict.copied().map_err(|cause| cause.during(format_args!("the trial of PM4 on {gpu} failed")))
}

fn run(gpu: Gpu) -> Result<()> {
    // SAFETY: the code has no constructors or destructors.
    let link = unsafe { gpu.load_bytes(CODE) }?.kernel("hsad_trial_link")?;
    let mut stream = StreamOptions::new().wait(Wait::default().timeout(PATIENCE)).create(gpu)?;
    let len = ITEMS.next_multiple_of(GROUP_SIZE);
    let (mut even, mut odd) = (gpu.alloc::<u32>(len as usize)?, gpu.alloc::<u32>(len as usize)?);
    let grid = Grid::items(ITEMS).group_size(GROUP_SIZE).lds(4 * GROUP_SIZE);
    let mut record = |builder: &mut GraphBuilder| -> Result<_> {
        let step = builder.param(0u32);
        for _ in 0..LINKS / 2 {
            builder.launch(&link, grid, (&mut odd, &even, step))?;
            builder.launch(&link, grid, (&mut even, &odd, step))?;
        }
        Ok(step)
    };
    let [mut aql, mut pm4] = [stream.graph(), stream.graph()];
    let steps = [record(&mut aql)?, record(&mut pm4)?];
    pm4.retain(Chip::of(gpu)?, || Ok(()))?;
    let mut graphs = [aql.build(), pm4.graph];

    // The second round has a patch, and shows that firmware goes on with AQL after a buffer.
    for round in 1..=2 {
        let mut results = Vec::new();
        for (graph, step) in graphs.iter_mut().zip(steps) {
            stream.upload(&mut even, &Vec::from_iter(0..len))?;
            stream.fill(&mut odd, 0)?;
            graph.set(step, round)?;
            // SAFETY: a link uses one value of each buffer for each work-item. Whoever asked for
            // PM4 has accepted its risk.
            unsafe { stream.replay(graph) }?;
            results.push(stream.download(&even)?);
        }
        let wrong = results[0].iter().zip(&results[1]).filter(|(aql, pm4)| aql != pm4).count();
        if wrong != 0 {
            return Err(error!(Runtime, "{wrong} of {len} values differ from those of AQL")
                .with_fix("please report it, with the output of `hsa-dispatch doctor`"));
        }
    }
    Ok(())
}
