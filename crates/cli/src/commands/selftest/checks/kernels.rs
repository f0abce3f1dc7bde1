//! What a kernel finds when it starts: its place in the grid, its hidden arguments, LDS and scratch.

use anyhow::Result;
use hsa_dispatch::Grid;

use super::{HOLDS, Rig, Verdict, pattern};
use crate::built_in::compare;

/// No axis is a multiple of its group size, and no two numbers are alike.
const ITEMS: [u32; 3] = [45, 14, 7];
const GROUP: [u32; 3] = [8, 4, 3];

/// Runs `geometry`, and returns the visits to each point and the kernel's report.
fn survey(rig: &Rig) -> Result<(Vec<u32>, Vec<u32>)> {
    let mut visits = rig.gpu.alloc_host::<u32>(ITEMS.iter().product::<u32>() as usize)?;
    let mut report = rig.gpu.alloc_host::<u32>(13)?;
    let grid = Grid::items(ITEMS).group_size(GROUP).offset([100, 200, 300]);
    let mut stream = rig.stream()?;
    // SAFETY: the kernel writes one element for each work-item, and 13 of the report.
    unsafe { stream.launch(&rig.kernel("geometry")?, grid, (&mut visits, &mut report)) }?;
    stream.synchronize()?;
    Ok((visits.as_slice()?.into(), report.as_slice()?.into()))
}

pub(super) fn workgroups(rig: &Rig) -> Result<Verdict> {
    let (visits, _) = survey(rig)?;
    compare("the runs of each work-item", &visits, &vec![1; visits.len()])?;
    HOLDS
}

pub(super) fn hidden_arguments(rig: &Rig) -> Result<Verdict> {
    let (_, report) = survey(rig)?;
    compare("the counts of whole groups", &report[..3], &[5, 3, 2])?;
    compare("the group sizes", &report[3..6], &GROUP)?;
    compare("the remainders", &report[6..9], &[5, 2, 1])?;
    compare("the global offsets", &report[9..12], &[100, 200, 300])?;
    compare("the number of dimensions", &report[12..], &[3])?;
    HOLDS
}

pub(super) fn lds(rig: &Rig) -> Result<Verdict> {
    const GROUP_SIZE: u32 = 256;
    let mut expected = pattern(8 * GROUP_SIZE, 0);
    let mut values = rig.host_buffer(&expected)?;
    let grid = Grid::groups(8).group_size(GROUP_SIZE).lds(4 * GROUP_SIZE);
    let mut stream = rig.stream()?;
    // SAFETY: the kernel touches one element, and four bytes of LDS, for each work-item.
    unsafe { stream.launch(&rig.kernel("reverse")?, grid, (&mut values,)) }?;
    stream.synchronize()?;
    expected.chunks_mut(GROUP_SIZE as usize).for_each(<[u32]>::reverse);
    compare("the values that went through LDS", values.as_slice()?, &expected)?;
    HOLDS
}

pub(super) fn scratch(rig: &Rig) -> Result<Verdict> {
    let kernel = rig.kernel("private_table")?;
    let mut stream = rig.stream()?;
    // The first launch makes the runtime allocate scratch, and the second may make it grow.
    for items in [64, 8192] {
        let mut out = rig.gpu.alloc_host::<u32>(items as usize)?;
        // SAFETY: the kernel writes one element for each work-item.
        unsafe { stream.launch(&kernel, Grid::items(items).group_size(64), (&mut out,)) }?;
        stream.synchronize()?;
        let expected: Vec<u32> = (0..items).map(|item| item * 64 + item * 7 % 64).collect();
        compare("the values that went through scratch", out.as_slice()?, &expected)?;
    }
    HOLDS
}
