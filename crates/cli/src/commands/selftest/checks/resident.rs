//! A kernel that stays on the GPU, and the memory that it shares with the host and with a stream.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hsa_dispatch::{ErrorKind, Grid, KernargPlace, Resident};

use super::{Rig, Verdict, pattern};
use crate::built_in::compare;

const GROUP_SIZE: u32 = 128;

pub(super) fn resident(rig: &Rig) -> Result<Verdict> {
    // SAFETY: the kernels are ours, and have no constructors.
    let module = unsafe { rig.gpu.load_bytes(hsa_dispatch_lab::RESIDENT_KERNELS) }?;
    let options = module.resident("worker")?.group_size(GROUP_SIZE).wait(rig.wait());
    // A short ring wraps often. With the most groups, the check hangs if they do not all fit.
    let options = options.capacity(8).idle(Duration::from_millis(20));
    let groups = options.max_groups()?;
    exercise(rig, options.clone().groups(groups).start()?, groups)?;
    let place = match options.request_place(KernargPlace::Device).start() {
        Err(cause) if cause.kind() == ErrorKind::Unsupported => "host memory only",
        worker => exercise(rig, worker?, 1)
            .context("with requests in device memory")
            .map(|()| "host or device memory")?,
    };
    Ok(Verdict::Holds(format!(
        "{groups} groups of {GROUP_SIZE} stay resident, with requests in {place}"
    )))
}

fn exercise(rig: &Rig, mut worker: Resident, groups: u32) -> Result<()> {
    let (mirror, count) = (worker.function("mirror")?, groups * GROUP_SIZE);
    let (link, mut stream) = (rig.kernel("link")?, rig.stream()?);
    let mirrored = |values: &[u32], step: u32| -> Vec<u32> {
        values.iter().rev().map(|value| value.wrapping_mul(31).wrapping_add(step)).collect()
    };
    let mut shared = rig.host_buffer(&pattern(count, 0))?;
    let [mut a, mut b] = [rig.gpu.alloc::<u32>(count as usize)?, rig.gpu.alloc(count as usize)?];
    for round in 0..4 {
        // The host, two calls, a launch and a call each take what the one before has written.
        let mut expected = pattern(count, round);
        shared.as_mut_slice()?.copy_from_slice(&expected);
        // SAFETY: the function and the kernel use `count` values of each buffer.
        let last: u32 = unsafe {
            worker.post(&mirror, (&shared, &mut a, 1u32))?;
            worker.post(&mirror, (&a, &mut b, 2u32))?;
            stream.launch(
                &link,
                Grid::items(count).group_size(GROUP_SIZE),
                (&b, &mut a, count, 3u32),
            )?;
            worker.call(&mirror, (&a, &mut shared, 4u32))?
        };
        (1..=4).for_each(|step| expected = mirrored(&expected, step));
        compare(&format!("the values of round {round}"), shared.as_slice()?, &expected)?;
        compare("the result of the call", &[last], &expected[count as usize - 1..])?;

        let start = Instant::now();
        while round == 2 && worker.is_running() {
            ensure!(start.elapsed() < rig.timeout, "the kernel has not ended when idle");
            thread::sleep(Duration::from_millis(1));
        }
    }

    let (function, input, mut total) =
        (worker.function("link")?, rig.host_buffer(&[0])?, rig.gpu.alloc_host::<u64>(1)?);
    for step in 1..=1000u32 {
        // SAFETY: the function uses one value of each buffer.
        unsafe { worker.post(&function, (&mut total, &input, step)) }?;
    }
    compare("the sum of the calls' steps", total.as_slice()?, &[500_500])?;
    Ok(worker.stop()?)
}
