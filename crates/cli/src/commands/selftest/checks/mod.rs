//! The list of checks, from the most basic up, and what they share.
//!
//! Each uses as little as it can beside its subject, so that a defect fails few checks. In
//! particular, results are read from host memory, without a copy, unless copies are the subject.

mod faults;
mod kernels;
mod memory;
mod operators;
mod ordering;
mod pm4;
mod queues;
mod resident;
mod time;

use std::time::Duration;

use anyhow::Result;
use hsa_dispatch::{Buffer, Gpu, Grid, Kernel, Module, Stream, StreamOptions, Wait};

use crate::built_in;

pub(super) struct Check {
    pub(super) name: &'static str,
    /// The assumption that it tries.
    pub(super) claim: &'static str,
    pub(super) runs: Runs,
    body: fn(&Rig) -> Result<Verdict>,
}

/// When a check runs. Naming it is always enough.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Runs {
    Always,
    /// It faults the GPU on purpose.
    WithFaults,
    OnlyByName,
}

pub(super) enum Verdict {
    /// With anything that is worth knowing about the device, or nothing.
    Holds(String),
    /// With the reason.
    DoesNotApply(String),
}

const HOLDS: Result<Verdict> = Ok(Verdict::Holds(String::new()));

#[rustfmt::skip]
pub(super) const ALL: &[Check] = &[
    check("doorbells", "the GPU takes packets when their doorbell rings", queues::doorbells),
    check("interrupts", "a completion wakes a thread that sleeps on it", time::interrupts),
    check("barrier-packets", "barrier-AND and barrier-OR wait for their signals", ordering::barrier_packets),
    check("workgroups", "each work-item of a grid runs once, in partial groups too", kernels::workgroups),
    check("hidden-arguments", "kernels find their hidden arguments", kernels::hidden_arguments),
    check("lds", "a group shares its dynamic LDS", kernels::lds),
    check("scratch", "each work-item has its own scratch memory", kernels::scratch),
    check("wraparound", "each packet runs once as the packet and kernarg rings wrap", queues::wraparound),
    check("read-index", "an idle queue gives back all of its slots", queues::read_index),
    check("shared-queue", "no packet is lost when threads share a queue", queues::shared_queue),
    check("barrier-bit", "a launch sees what the one before it wrote", ordering::barrier_bit),
    check("fences", "the GPU and the host see each other's writes", ordering::fences),
    check("events", "a stream waits for another's event", ordering::events),
    check("graphs", "a replay takes the arguments that were patched for it", ordering::graphs),
    check("timestamps", "the GPU's timestamps agree with the host's clock", time::timestamps),
    check("device-kernargs", "arguments can live in device memory", memory::device_kernargs),
    check("copies", "copies and fills move exactly the bytes asked for", memory::copies),
    check("operators", "fill, vecadd, sgemm and conv2d give the host's results", operators::operators),
    check("resident", "a running kernel takes calls, and shares memory with the host", resident::resident),
    faulting("trap", "a trap stops only its queue, and is reported", faults::trap),
    faulting("abort", "a running kernel can be stopped", faults::abort),
    faulting("memory-fault", "a stray store is reported with its address", faults::memory_fault),
    Check { runs: Runs::OnlyByName, ..check("pm4", "a graph gives the same results as retained PM4", pm4::pm4) },
];

const fn check(
    name: &'static str,
    claim: &'static str,
    body: fn(&Rig) -> Result<Verdict>,
) -> Check {
    Check { name, claim, runs: Runs::Always, body }
}

const fn faulting(
    name: &'static str,
    claim: &'static str,
    body: fn(&Rig) -> Result<Verdict>,
) -> Check {
    Check { runs: Runs::WithFaults, ..check(name, claim, body) }
}

impl Check {
    pub(super) fn run(&self, gpu: Gpu, timeout: Duration) -> Result<Verdict> {
        (self.body)(&Rig { gpu, timeout })
    }
}

/// The GPU under test, and how long to wait for it.
struct Rig {
    gpu: Gpu,
    timeout: Duration,
}

impl Rig {
    fn wait(&self) -> Wait {
        Wait::default().timeout(self.timeout)
    }

    fn stream_options(&self) -> StreamOptions {
        StreamOptions::new().wait(self.wait())
    }

    fn stream(&self) -> Result<Stream> {
        Ok(self.stream_options().create(self.gpu)?)
    }

    fn module(&self) -> Result<Module> {
        built_in::load(self.gpu)
    }

    fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(self.module()?.kernel(name)?)
    }

    /// A copy of `values` in host memory that the GPU can use.
    fn host_buffer(&self, values: &[u32]) -> Result<Buffer<u32>> {
        let mut buffer = self.gpu.alloc_host(values.len())?;
        buffer.as_mut_slice()?.copy_from_slice(values);
        Ok(buffer)
    }
}

fn one_item() -> Grid {
    Grid::items(1).group_size(1)
}

/// `count` values that differ from each other and, for another `seed`, from these.
fn pattern(count: u32, seed: u32) -> Vec<u32> {
    (0..count).map(|index| (index ^ seed << 20).wrapping_mul(2_654_435_761)).collect()
}
