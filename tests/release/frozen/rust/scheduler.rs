//! A small scheduler: two partitions of the GPU, dependencies between them, and a timeline.

mod kernels;

use std::error::Error;

use hsa_dispatch::{
    Buffer, Event, Gpu, Grid, Priority, QueueOptions, Result, Runtime, Stream, StreamOptions, Wait,
};

const WIDTH: usize = 64;

/// Adds two earlier results. Result 0 is all ones, and job `n` gives result `n + 1`.
struct Job {
    inputs: [usize; 2],
    cost: u32,
}

const JOBS: [Job; 6] = [
    Job { inputs: [0, 0], cost: 4000 },
    Job { inputs: [0, 0], cost: 1000 },
    Job { inputs: [1, 2], cost: 1000 },
    Job { inputs: [2, 0], cost: 3000 },
    Job { inputs: [3, 4], cost: 1000 },
    Job { inputs: [5, 1], cost: 1000 },
];

/// Some of the compute units, with a queue of their own.
struct Partition {
    stream: Stream,
    load: u32,
}

impl Partition {
    fn new(gpu: Gpu, units: std::ops::Range<u32>, priority: Priority) -> Result<Self> {
        let queue = QueueOptions::new().size(64).priority(priority).compute_units(units);
        Ok(Self { stream: StreamOptions::new().queue(queue).create(gpu)?, load: 0 })
    }
}

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Runtime::open()?.gpu(0)?;
    let code = kernels::compile("hip", include_str!("kernels/jobs.hip"), &gpu.properties().name)?;
    // SAFETY: the code has no constructors or destructors.
    let kernel = unsafe { gpu.load_bytes(&code) }?.kernel("job")?;

    let units = gpu.properties().compute_units;
    let mut partitions = [
        Partition::new(gpu, 0..units / 2, Priority::High)?,
        Partition::new(gpu, units / 2..units, Priority::Normal)?,
    ];

    let mut results: Vec<Buffer<u32>> = vec![gpu.upload(&[1; WIDTH])?];
    let mut placed: Vec<(usize, Event)> = Vec::new();
    for job in &JOBS {
        let chosen = usize::from(partitions[1].load < partitions[0].load);
        let Partition { stream, load } = &mut partitions[chosen];
        *load += job.cost;
        for (_, event) in job.producers(&placed).filter(|(partition, _)| *partition != chosen) {
            stream.wait(event)?;
        }
        let (mut sum, [a, b]) = (gpu.alloc(WIDTH)?, job.inputs.map(|input| &results[input]));
        let grid = Grid::items(WIDTH).group_size(WIDTH);
        // SAFETY: the kernel uses WIDTH values of each buffer.
        placed.push((chosen, unsafe {
            stream.launch_recorded(&kernel, grid, (&mut sum, a, b, job.cost))
        }?));
        results.push(sum);
    }

    placed.iter().try_for_each(|(_, event)| event.wait(Wait::default()))?;
    let origin = placed[0].1.timing()?.start_ns;
    println!("timeline on {gpu}");
    for (number, (job, (partition, event))) in JOBS.iter().zip(&placed).enumerate() {
        let timing = event.timing()?;
        let units = partitions[*partition].stream.queue().compute_units()?;
        let start = timing.start_ns as i64 - origin as i64;
        println!(
            "job {number} on units {units:?}: starts at {start} ns, takes {:?}",
            timing.duration()
        );
        for (_, input) in job.producers(&placed) {
            // The runtime converts each time on its own, which can be off by about a microsecond.
            assert!(
                input.timing()?.end_ns <= timing.start_ns + 5_000,
                "job {number} started early"
            );
        }
    }
    assert_eq!(results[JOBS.len()].to_vec()?, [9; WIDTH]);
    Ok(())
}

impl Job {
    /// The partition and the event of each job that this one needs.
    fn producers<'a>(
        &self,
        placed: &'a [(usize, Event)],
    ) -> impl Iterator<Item = &'a (usize, Event)> {
        self.inputs.into_iter().filter_map(|input| placed.get(input.checked_sub(1)?))
    }
}
